//! `regminer verify`

use std::path::PathBuf;

use clap::Args;

use super::{Answer, CliError, Context, run::report};
use crate::{
    service::{packages, regressions, runs},
    store::IdPrefix,
};

/// Check a stored regression or a package file, by compiling and running all four versions from source
#[derive(Args)]
#[command(after_help = "Examples:\n  regminer verify 3fa9\n  regminer verify bug.tar.zst\n\n\
    Exits with 1 if a version does not behave as recorded.")]
pub struct VerifyArgs {
    /// A regression's id or a unique prefix of it, or a package
    #[arg(value_name = "ID|FILE")]
    what: PathBuf,
}

impl VerifyArgs {
    pub fn run(self, context: &Context) -> Result<Answer, CliError> {
        let what = self.what.to_string_lossy();
        let replayed = if what.parse::<IdPrefix>().is_ok() && !self.what.is_file() {
            let id = regressions::resolve(&context.service, &what)?;
            runs::verify(&context.service, id, &context.control)?
        } else {
            packages::verify_file(&context.service, &self.what, &context.control)?
        };
        report(context, &replayed, &format!("regminer verify {}", shlex::try_quote(&what).unwrap_or_default()))
    }
}
