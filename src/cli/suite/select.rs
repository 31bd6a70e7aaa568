//! `regminer tests select`

use std::path::PathBuf;

use clap::Args;

use super::{Answer, CliError, Context, ListFormat, ProjectDirArgs, RunnerArgs, conclude, summary};
use crate::{service::suite, suite::Mode};

/// List the tests that the changes since the last run can affect, and why; all of them the first time
///
/// Only --run updates the record. Uncommitted edits count, and nothing is written among your files.
#[derive(Args)]
#[command(after_help = "Examples:\n  regminer tests select --run --junit results.xml\n  \
    mvn test $(regminer tests select --format maven)\n\n\
    Exits with 1 if a test that was run fails.")]
pub struct SelectArgs {
    #[command(flatten)]
    folder: ProjectDirArgs,
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    mode: Mode,
    /// Run them, and record what they depend on
    #[arg(long)]
    run: bool,
    /// Write the results as JUnit XML
    #[arg(long, value_name = "FILE", requires = "run")]
    junit: Option<PathBuf>,
    #[arg(long, value_enum, default_value_t, ignore_case = true, conflicts_with = "run")]
    format: ListFormat,
    #[command(flatten)]
    running: RunnerArgs,
}

impl SelectArgs {
    pub fn run(self, context: &Context) -> Result<Answer, CliError> {
        if self.mode == Mode::Static {
            context.control.note("The static mode misses what tests reach by reflection or read from files.");
        }
        let target = self.running.target(self.folder, self.junit)?;
        let selection = suite::select(&context.service, &target, self.mode, self.run, &context.control)?;
        context.print(&selection, || {
            let reasons = selection.reasons.iter().map(|(test, reason)| format!("{test}  {reason}\n"));
            let text = || reasons.chain(selection.results.as_deref().map(summary)).collect();
            self.format.arguments(&selection.filters).unwrap_or_else(text)
        })?;
        conclude(selection.results.as_deref(), &target)
    }
}
