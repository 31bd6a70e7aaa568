//! `regminer tests export`

use std::{io, path::PathBuf};

use clap::{Args, ValueEnum};
use serde_json::json;

use super::{Answer, CliError, Context, ProjectDirArgs, RunnerArgs};
use crate::{
    package::Destination,
    service::suite,
    suite::{Level, SuiteError, WorkingCopy},
};

/// Write what each test depended on when it last ran
///
/// JSON and --level line hold lines, so tests that were recorded without them are run again first.
#[derive(Args)]
#[command(
    after_help = "Examples:\n  regminer tests export -o tests.json\n  regminer tests export --level line -o spectrum.csv"
)]
pub struct MatrixExportArgs {
    #[command(flatten)]
    folder: ProjectDirArgs,
    /// [default: from the extension of FILE, or else json]
    #[arg(long, value_enum, ignore_case = true)]
    format: Option<MatrixFormat>,
    /// What the matrix has a column for
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    level: Level,
    /// [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    running: RunnerArgs,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum MatrixFormat {
    /// Classes, files, methods and lines for each test
    Json,
    /// A matrix of the coverage of production code, with each test's status
    Csv,
}

impl MatrixExportArgs {
    pub fn run(self, context: &Context) -> Result<Answer, CliError> {
        let output = self.output.as_deref();
        let by_ending = || MatrixFormat::from_str(output?.extension()?.to_str()?, true).ok();
        let format = self.format.or_else(by_ending).unwrap_or(MatrixFormat::Json);
        if context.json && format == MatrixFormat::Csv && output.is_none() {
            return Err(CliError::Usage("with --json, a matrix needs -o FILE"));
        }
        let target = self.running.target(self.folder, None)?;
        let record = if format == MatrixFormat::Json || self.level == Level::Line {
            suite::record_with_lines(&context.service, &target, &context.control)?
        } else {
            WorkingCopy::open(&target.dir, target.state.as_deref())?.record().map_err(SuiteError::NoRecord)?
        };
        let bytes = || -> io::Result<_> {
            match format {
                MatrixFormat::Json => Ok([serde_json::to_vec(&record.dependencies()?)?, vec![b'\n']].concat()),
                MatrixFormat::Csv => record.matrix_csv(self.level),
            }
        };
        let bytes = bytes().map_err(|error| CliError::Io("export the record", error))?;
        context.deliver(output.map(Destination::new).transpose()?, &bytes)?;
        if let Some(path) = output.map(|path| path.display().to_string()) {
            context.print(&json!({ "path": path }), || path.clone())?;
        }
        Ok(Answer::Yes)
    }
}
