//! `regminer doctor`

use std::path::PathBuf;

use clap::Args;

use super::{Answer, CliError, Context};
use crate::{
    model::spelling,
    service::doctor::{self, DoctorMode},
};

/// Check the machine, the store and the cache
#[derive(Args)]
#[command(after_help = "Examples:\n  regminer doctor\n  regminer doctor --repair --from store.tar.zst\n\n\
    Exits with 1 if a problem remains.")]
pub struct DoctorArgs {
    /// Delete what is damaged, so that it is made again when needed; records and annotations stay
    #[arg(long)]
    repair: bool,
    /// First restore damaged and missing blobs from this backup
    #[arg(long, value_name = "FILE", requires = "repair")]
    from: Option<PathBuf>,
}

impl DoctorArgs {
    pub fn run(self, context: &Context) -> Result<Answer, CliError> {
        let mode = if self.repair { DoctorMode::Repair(self.from.as_deref()) } else { DoctorMode::CheckOnly };
        let found = doctor::check_all(&context.service, mode, &context.control)?;
        let lines = found.checks.iter().map(|it| format!("{:8}  {:7}  {}\n", spelling(&it.state), it.name, it.detail));
        context.print(&found, || lines.collect())?;
        Ok(found.healthy.into())
    }
}
