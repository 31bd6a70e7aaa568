//! `regminer grade`

use std::path::PathBuf;

use clap::Args;

use super::{Answer, CliError, Context};
use crate::{
    grading::{GradeOutcome, GradeTests},
    model::spelling,
    service::{grades, regressions},
};

/// Apply a candidate fix to the buggy version, and grade it with the tests that pass after the real fix
#[derive(Args)]
#[command(after_help = "Examples:\n  regminer grade 3fa9 --patch candidate.diff\n  \
    git -C bug diff | regminer grade 3fa9 --patch -\n\n\
    Exits with 0 for `fixes`, and with 1 for does-not-apply, does-not-compile, still-fails, breaks-others and hangs.")]
pub struct GradeArgs {
    /// The regression's id, or a unique prefix of it
    id: String,
    /// A unified diff, or - for standard input. Changes to tests and to the build are ignored
    #[arg(long, value_name = "FILE")]
    patch: PathBuf,
    /// Which tests to run besides the regression's own
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    tests: GradeTests,
}

impl GradeArgs {
    pub fn run(self, context: &Context) -> Result<Answer, CliError> {
        let patch = grades::read_patch(&self.patch)?;
        let id = regressions::resolve(&context.service, &self.id)?;
        let grade = grades::grade(&context.service, id, &patch, self.tests, &context.control)?;
        context.print(&grade, || {
            let failing = grade.failing.iter().map(|test| format!("  fails    {test}\n"));
            let ignored = grade.ignored.iter().map(|path| format!("  ignored  {path}\n"));
            let not_run = grade.not_run.iter().map(|(test, reason)| format!("  not run  {test}: {reason}\n"));
            let lines: String = failing.chain(ignored).chain(not_run).collect();
            format!("{}: {}\n{lines}", spelling(&grade.outcome), grade.detail)
        })?;
        Ok((grade.outcome == GradeOutcome::Fixes).into())
    }
}
