//! `regminer grade`

use std::{
    num::NonZeroUsize,
    path::{Path, PathBuf},
};

use clap::Args;

use super::{Answer, CliError, Context, options};
use crate::{
    grading::{GradeOutcome, GradeTests},
    model::spelling,
    service::{
        grades,
        predictions::{self, GradedPrediction, GradingOptions, GradingReport, Tally},
        regressions,
    },
};

/// Apply a candidate fix to the buggy version, and grade it with the tests that pass after the real fix
#[derive(Args)]
#[command(after_help = "Examples:\n  regminer grade 3fa9 --patch candidate.diff\n  \
    git -C bug diff | regminer grade 3fa9 --patch -\n  regminer grade --predictions preds.json\n\n\
    Exits with 0 for `fixes`, and with 1 for does-not-apply, does-not-compile, still-fails, breaks-others and hangs. \
    With --predictions, exits with 0 if every row was graded.")]
pub struct GradeArgs {
    /// The regression's id, or a unique prefix of it
    #[arg(required_unless_present = "predictions")]
    id: Option<String>,
    /// A unified diff, or - for standard input. Changes to tests and to the build are ignored
    #[arg(long, value_name = "FILE", required_unless_present = "predictions")]
    patch: Option<PathBuf>,
    /// Grade many patches: SWE-bench's or mini-swe-agent's file, in JSON or JSON lines
    #[arg(long, value_name = "FILE", conflicts_with_all = ["id", "patch"])]
    predictions: Option<PathBuf>,
    /// Which tests to run besides the regression's own
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    tests: GradeTests,
    /// How many predictions to grade at once [default: the number of cores]
    #[arg(long, value_name = "N", value_parser = options::jobs, conflicts_with = "patch")]
    jobs: Option<NonZeroUsize>,
    /// Grade predictions again that an earlier run has graded
    #[arg(long, conflicts_with = "patch")]
    again: bool,
}

impl GradeArgs {
    pub fn run(self, context: &Context) -> Result<Answer, CliError> {
        match (&self.predictions, &self.id, &self.patch) {
            (Some(predictions), ..) => self.grade_predictions(predictions, context),
            (_, Some(id), Some(patch)) => self.grade_patch(id, patch, context),
            _ => Err(CliError::Usage("name a regression and its --patch, or --predictions")),
        }
    }

    fn grade_patch(&self, id: &str, patch: &Path, context: &Context) -> Result<Answer, CliError> {
        let patch = grades::read_patch(patch)?;
        let id = regressions::resolve(&context.service, id)?;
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

    fn grade_predictions(&self, path: &Path, context: &Context) -> Result<Answer, CliError> {
        let options = GradingOptions { tests: self.tests, jobs: options::jobs_or_cores(self.jobs), again: self.again };
        let report = predictions::grade(&context.service, path, options, &context.control)?;
        context.print(&report, || describe(&report))?;
        CliError::of_sources(report.errors).map_or(Ok(Answer::Yes), Err)
    }
}

fn describe(report: &GradingReport) -> String {
    let mut text = String::new();
    for GradedPrediction { instance_id, result, .. } in &report.results {
        let detail = result.detail().lines().next().unwrap_or_default();
        text += &format!("{:<16}  {instance_id}  {detail:.200}\n", result.outcome());
    }
    let models = Some(("model", &report.models)).filter(|(_, models)| models.len() > 1);
    for (by, tallies) in [("project", &report.projects), ("kind", &report.kinds)].into_iter().chain(models) {
        let width = tallies.keys().map(|name| name.chars().count()).max().unwrap_or(0);
        text += &format!("\nBy {by}:\n");
        text.extend(tallies.iter().map(|(name, tally)| format!("  {name:<width$}  {}\n", sum_up(tally))));
    }
    format!("{text}\nIn all: {}", sum_up(&report.total))
}

fn sum_up(Tally { predictions, resolved, outcomes }: &Tally) -> String {
    let others = outcomes.iter().filter(|(outcome, _)| **outcome != spelling(&GradeOutcome::Fixes));
    let others: String = others.map(|(outcome, count)| format!(", {count} {outcome}")).collect();
    format!("{resolved} of {predictions} resolved ({:.1}%){others}", 100.0 * *resolved as f64 / *predictions as f64)
}
