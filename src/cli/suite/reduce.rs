//! `regminer tests reduce`

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use clap::Args;

use super::{Answer, CliError, Context, ListFormat, ProjectDirArgs, RunnerArgs};
use crate::{
    dataset::Document,
    mine::limits,
    service::suite,
    suite::{Level, Matrix, ReductionAlgorithm},
};

/// Find fewer tests that cover the same code, or meet the same requirements of a matrix
///
/// Tests whose coverage has not been recorded are run first.
#[derive(Args)]
#[command(after_help = "Examples:\n  regminer tests reduce --algorithm exact --level line\n  \
    regminer tests reduce --matrix coverage.csv --loss-matrix kills.csv")]
pub struct ReduceArgs {
    #[command(flatten)]
    folder: ProjectDirArgs,
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    algorithm: ReductionAlgorithm,
    /// What counts as a requirement
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    level: Level,
    /// Reduce this CSV file instead of a project. Each row has a test's name, then 1 or 0 for each requirement
    #[arg(long, value_name = "FILE", conflicts_with_all = ["dir", "state", "level", "format"])]
    matrix: Option<PathBuf>,
    /// Also measure the loss on this matrix, such as one of killed mutants
    #[arg(long, value_name = "FILE")]
    loss_matrix: Option<PathBuf>,
    /// After this long, the exact algorithm returns its best result so far
    #[arg(long, value_name = "TIME", default_value = "1m", value_parser = limits::budget)]
    time_limit: Duration,
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: ListFormat,
    #[command(flatten)]
    running: RunnerArgs,
}

impl ReduceArgs {
    pub fn run(self, context: &Context) -> Result<Answer, CliError> {
        let read = |path: &Path| Matrix::read(&Document::read(path)?);
        let second = self.loss_matrix.as_deref().map(read).transpose()?;
        let (mut reduced, arguments) = match &self.matrix {
            Some(path) => (read(path)?.reduce(self.algorithm, self.time_limit)?, None),
            None => {
                let target = self.running.target(self.folder, None)?;

                let (reduced, filters) = suite::reduce(
                    &context.service,
                    &target,
                    self.algorithm,
                    self.time_limit,
                    self.level,
                    &context.control,
                )?;
                (reduced, self.format.arguments(&filters))
            }
        };
        let kept = reduced.kept.len();
        let total = reduced.total;
        let met = reduced.requirements.met;
        let proof = match self.algorithm {
            ReductionAlgorithm::Exact if reduced.minimum => " This is the minimum.",
            ReductionAlgorithm::Exact => " A smaller set may exist.",
            _ => "",
        };
        let lost = reduced.requirements.lost.len();
        context.control.note(format!("Kept {kept} of {total} tests, which lose {lost} of {met} requirements.{proof}"));
        if let Some(second) = second {
            match reduced.kept.iter().filter(|test| !second.tests.contains(test)).count() {
                0 => {}
                all if all == kept => {
                    return Err(CliError::Usage(
                        "--loss-matrix has none of the kept tests; both matrices must use the same test names",
                    ));
                }
                some => context.control.note(format!("The second matrix has no row for {some} of the kept tests.")),
            }
            let loss = reduced.loss.insert(second.loss(&reduced.kept));
            context.control.note(format!("In the second matrix they lose {} of {}.", loss.lost.len(), loss.met));
        }
        context.print(&reduced, || arguments.unwrap_or_else(|| reduced.kept.join("\n")))?;
        Ok(Answer::Yes)
    }
}
