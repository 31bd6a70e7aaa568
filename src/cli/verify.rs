//! `regminer verify`

use std::path::PathBuf;

use clap::Args;

use super::{Answer, CliError, Context, check::CheckAfterwards, run::report};
use crate::{
    critical::DEFAULT_BUDGET,
    model::Status,
    service::{
        analysis::{Batch, Redo},
        packages, regressions, runs,
    },
    store::IdPrefix,
};

/// Verify a stored regression or a package file, by compiling and running all four versions from source
///
/// A stored regression that replays is then checked, as by `regminer check`.
#[derive(Args)]
#[command(after_help = "Examples:\n  regminer verify 3fa9\n  regminer verify bug.tar.zst\n\n\
    Exits with 1 if a version does not behave as recorded.")]
pub struct VerifyArgs {
    /// A regression's id or a unique prefix of it, or a package
    #[arg(value_name = "ID|FILE")]
    what: PathBuf,
    #[command(flatten)]
    check: CheckAfterwards,
}

impl VerifyArgs {
    pub fn run(self, context: &Context) -> Result<Answer, CliError> {
        let what = self.what.to_string_lossy();
        let replayed = if what.parse::<IdPrefix>().is_ok() && !self.what.is_file() {
            let id = regressions::resolve(&context.service, &what)?;
            let replayed = runs::verify(&context.service, id, &context.control)?;
            let record = &replayed.record;
            if !self.check.no_check && record.status == Status::Verified && !record.is_checked() {
                // The exit code tells of the replay alone, so an error here is only noted.
                let batch = Batch { budget: DEFAULT_BUDGET, jobs: 1, redo: Redo::Nothing };
                batch.run(&context.service, &[record.id], &context.control);
                context.control.check()?;
            }
            replayed
        } else {
            packages::verify_file(&context.service, &self.what, &context.control)?
        };
        report(context, &replayed, &format!("regminer verify {}", shlex::try_quote(&what).unwrap_or_default()))
    }
}
