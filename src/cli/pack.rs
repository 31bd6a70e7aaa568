//! `regminer pack`

use std::path::PathBuf;

use clap::Args;
use indicatif::DecimalBytes;

use super::{Answer, CliError, Context};
use crate::{
    package,
    service::{
        packages::{self, Saved},
        regressions,
    },
    store::IdPrefix,
};

/// Write a regression's package, or a folder of the packages that match a query
#[derive(Args)]
#[command(after_help = "Examples:\n  regminer pack 3fa9 -o bug.tar.zst\n  regminer pack date:2024 -o bugs/\n\n\
    Exits with 1 if a catalogued match could not be verified, and so has no package.")]
pub struct PackArgs {
    /// A regression's id or a unique prefix of it; or a query as for `search`, where '' matches all
    #[arg(value_name = "ID|QUERY")]
    what: String,
    /// The file for an id, or the folder for a query [default: the current folder]
    #[arg(short, long, value_name = "FILE|DIR")]
    output: Option<PathBuf>,
}

impl PackArgs {
    pub fn run(self, context: &Context) -> Result<Answer, CliError> {
        let Context { service, control, .. } = context;
        let output = self.output.unwrap_or_else(|| ".".into());
        let is_folder = output.is_dir() || output.as_os_str().as_encoded_bytes().ends_with(b"/");
        let is_file = !is_folder && output.extension().is_some_and(|extension| extension == "zst");
        // Words such as `add` and `face` are hexadecimal too, but name no regression.
        let found = self.what.parse::<IdPrefix>().ok().map(|_| regressions::resolve(service, &self.what));
        let is_word =
            found.as_ref().is_none_or(|found| found.is_err() && self.what.trim().chars().all(char::is_alphabetic));
        if found.is_none() && is_file {
            return Err(CliError::Usage(
                "that is not an id, and a query gives a package for each match; name a folder with -o",
            ));
        }
        if is_word && !is_file {
            let written = packages::pack_matching(service, &self.what, &output, control)?;
            context.print(&written, || {
                let skipped =
                    written.skipped.iter().map(|skipped| format!("Skipped {}: {}\n", skipped.id, skipped.reason));
                written.packages.iter().map(describe).chain(skipped).collect()
            })?;
            return Ok(written.skipped.is_empty().into());
        }
        let id = found.unwrap_or_else(|| regressions::resolve(service, &self.what))?;
        let file = if is_folder { output.join(package::file_name(id)) } else { output };
        let saved = packages::pack(service, id, &file, control)?;
        context.print(&saved, || describe(&saved))?;
        Ok(Answer::Yes)
    }
}

fn describe(saved: &Saved) -> String {
    format!("{}  {}  sha256 {}\n", saved.path, DecimalBytes(saved.packed.bytes), saved.packed.sha256)
}
