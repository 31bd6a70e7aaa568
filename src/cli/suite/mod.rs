//! `regminer tests`

mod evaluate;
mod export;
mod prioritize;
mod reduce;
mod select;

use std::{fmt::Write, num::NonZeroUsize, path::PathBuf, time::Duration};

use clap::{Args, Subcommand, ValueEnum};

use super::{Answer, CliError, Context, options::jobs_or_cores};
use crate::{
    build::plan::BuildTool,
    mine::limits,
    package::Destination,
    service::suite::Target,
    suite::{self, Filters, TestOutcome, TestStatus},
};

/// Run fewer tests: select, reduce and order them, and score such techniques on regressions
#[derive(Args)]
#[command(after_help = "Example:\n  regminer tests select --run")]
pub struct TestsArgs {
    #[command(subcommand)]
    command: SuiteCommand,
}

#[derive(Subcommand)]
enum SuiteCommand {
    Select(select::SelectArgs),
    Reduce(reduce::ReduceArgs),
    #[command(alias = "prioritise")]
    Prioritize(prioritize::PrioritizeArgs),
    Evaluate(evaluate::EvaluateArgs),
    Export(export::MatrixExportArgs),
}

impl TestsArgs {
    pub fn run(self, context: &Context) -> Result<Answer, CliError> {
        match self.command {
            SuiteCommand::Select(command) => command.run(context),
            SuiteCommand::Reduce(command) => command.run(context),
            SuiteCommand::Prioritize(command) => command.run(context),
            SuiteCommand::Evaluate(command) => command.run(context),
            SuiteCommand::Export(command) => command.run(context),
        }
    }
}

#[derive(Args)]
struct ProjectDirArgs {
    /// The top of a Maven or Gradle project, or a checkout
    #[arg(short = 'C', long, value_name = "DIR", default_value = ".")]
    dir: PathBuf,
    /// The record of earlier runs [default: .git/regminer-tests, or without Git .regminer-tests]
    #[arg(long, value_name = "FILE")]
    state: Option<PathBuf>,
}

#[derive(Args)]
struct RunnerArgs {
    /// The build to use where there are both
    #[arg(long, value_enum, default_value_t)]
    build: BuildTool,
    /// How many test classes run at once [default: the number of cores]
    #[arg(long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// The time limit for each test class
    #[arg(long, value_name = "TIME", default_value = "5m", value_parser = limits::budget)]
    timeout: Duration,
}

impl RunnerArgs {
    /// Fails at once if the report could not be written.
    fn target(
        self,
        ProjectDirArgs { dir, state }: ProjectDirArgs,
        report: Option<PathBuf>,
    ) -> Result<Target, CliError> {
        report.as_deref().map(Destination::new).transpose()?;
        Ok(Target { dir, state, report, build: self.build, jobs: jobs_or_cores(self.jobs), timeout: self.timeout })
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
enum ListFormat {
    /// One test per line
    #[default]
    Text,
    /// Arguments for `mvn test`
    Maven,
    /// Arguments for `gradle`
    Gradle,
}

impl ListFormat {
    fn arguments(self, filters: &Filters) -> Option<String> {
        match self {
            Self::Text => None,
            Self::Maven => Some(filters.maven.join(" ")),
            Self::Gradle => Some(filters.gradle.join(" ")),
        }
    }
}

/// Writes the XML, and tells whether no test failed.
fn conclude(results: Option<&[TestOutcome]>, target: &Target) -> Result<Answer, CliError> {
    let results = results.unwrap_or_default();
    target
        .report
        .as_deref()
        .map(|path| Destination::new(path)?.finish(suite::junit_xml(results).as_bytes()))
        .transpose()?;
    Ok(results.iter().all(|outcome| outcome.status != TestStatus::Failed).into())
}

fn summary(results: &[TestOutcome]) -> String {
    let mut text = String::new();
    let with = |status| results.iter().filter(move |it: &&TestOutcome| it.status == status);
    for outcome in with(TestStatus::Failed).chain(with(TestStatus::Flaky)) {
        let cause = [&outcome.exception, &outcome.message].into_iter().filter(|it| !it.is_empty());
        let cause = Vec::from_iter(cause.map(|it| it.lines().next().unwrap_or(it))).join(": ");
        let label = if outcome.status == TestStatus::Flaky { "FLAKY" } else { "FAILED" };
        let _ = writeln!(text, "{label} {}\n  {cause:.300}", outcome.test);
        let own =
            outcome.trace.lines().find(|line| line.trim_start().starts_with(&format!("at {}.", outcome.test.class())));
        text.extend(own.map(|frame| format!("  {}\n", frame.trim())));
    }
    let [passed, failed, skipped] =
        [TestStatus::Passed, TestStatus::Failed, TestStatus::Skipped].map(|it| with(it).count());
    let flaky = match with(TestStatus::Flaky).count() {
        0 => String::new(),
        count => format!(", {count} flaky"),
    };
    format!("{text}{passed} passed, {failed} failed, {skipped} skipped{flaky}\n")
}
