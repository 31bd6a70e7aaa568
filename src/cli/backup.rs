//! `regminer backup` and `regminer restore`

use std::path::PathBuf;

use clap::Args;

use super::{Answer, CliError, Context};
use crate::service::backup;

/// Copy the whole store into one file, also while it is in use
#[derive(Args)]
#[command(after_help = "Example:\n  regminer backup store.tar.zst\n\n\
    Exits with 1 if damaged blobs had to be left out.")]
pub struct BackupArgs {
    /// The file to write
    file: PathBuf,
}

impl BackupArgs {
    pub fn run(self, context: &Context) -> Result<Answer, CliError> {
        let copied = backup::back_up(&context.service, &self.file, &context.control)?;
        if !copied.damaged.is_empty() {
            let count = copied.damaged.len();
            context.control.note(format!("Damaged blobs were left out ({count}); run `regminer doctor` for details."));
        }
        let file = self.file.display();
        context.print(&copied, || format!("Wrote {} rows and {} blobs to {file}.", copied.rows, copied.blobs))?;
        Ok(copied.damaged.is_empty().into())
    }
}

/// Make a data folder from a backup
#[derive(Args)]
#[command(after_help = "Example:\n  regminer --data restored restore store.tar.zst")]
pub struct RestoreArgs {
    /// A file that `backup` wrote
    file: PathBuf,
}

impl RestoreArgs {
    pub fn run(self, context: &Context) -> Result<Answer, CliError> {
        let copied = backup::restore(&context.service, &self.file, &context.control)?;
        let data = context.service.data().display();
        context.print(&copied, || format!("Restored {} rows and {} blobs to {data}.", copied.rows, copied.blobs))?;
        Ok(Answer::Yes)
    }
}
