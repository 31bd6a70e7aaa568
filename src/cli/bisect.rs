//! `regminer bisect`

use std::{fmt::Write, path::PathBuf, time::Duration};

use clap::Args;

use super::{Answer, CliError, Context};
use crate::{
    build::plan::BuildTool,
    critical::DEFAULT_BUDGET,
    mine::limits,
    model::TestId,
    service::bisection::{self, BisectRequest, BisectResult},
};

/// Find the commit that broke a failing test, and the lines in it that did
///
/// The test may be uncommitted. Your files are only read. The exit code is 1 if the test never passed.
#[derive(Args)]
#[command(after_help = "Examples:\n  regminer bisect --test com.example.CartTest#addsTax\n  \
    regminer bisect -C ../my-project --test CartTest#addsTax --good v1.2")]
pub struct BisectArgs {
    /// The working copy, or a folder in it
    #[arg(short = 'C', value_name = "DIR", default_value = ".")]
    dir: PathBuf,
    /// The failing test, as pkg.Class#method; the package may be left out
    #[arg(long, value_name = "TEST")]
    test: TestId,
    /// A commit at which the test passes. It is checked first; without it, the last such commit is found
    #[arg(long, value_name = "REV")]
    good: Option<String>,
    /// Spend at most this long on finding the lines [default: 10m]
    #[arg(long, value_name = "TIME", value_parser = limits::budget)]
    budget: Option<Duration>,
    /// Halve the history instead of trying every commit; this may name a break that was repaired later
    #[arg(long)]
    quick: bool,
    /// Find only the commit
    #[arg(long, conflicts_with = "budget")]
    no_critical: bool,
    /// The build to use where a commit has both
    #[arg(long, value_enum, ignore_case = true, default_value_t, value_name = "TOOL")]
    build: BuildTool,
}

impl BisectArgs {
    pub fn run(self, context: &Context) -> Result<Answer, CliError> {
        let Self { dir, test, good, quick, build, .. } = self;
        let budget = (!self.no_critical).then(|| self.budget.unwrap_or(DEFAULT_BUDGET));
        let request = BisectRequest { dir, test, good, quick, build, budget };
        let result = bisection::bisect(&context.service, &request, &context.control)?;
        context.print(&result, || text(&result))?;
        Ok(result.wc.is_some().into())
    }
}

fn text(result: &BisectResult) -> String {
    let reason = result.reason.as_deref().unwrap_or_default();
    let (Some(wc), Some(verdict)) = (result.wc, &result.verdict) else {
        return format!("The test passes at no earlier commit: {reason}.\n");
    };
    let mut text = match result.ric {
        Some(ric) => format!("Broken by  {ric}  {}\n", result.subject.as_deref().unwrap_or_default()),
        None => "Broken by  your uncommitted changes\n".into(),
    };
    for other in result.ric_candidates.iter().filter(|commit| Some(**commit) != result.ric) {
        let _ = writeln!(text, "    or by  {other}, where the test cannot run");
    }
    let _ = writeln!(text, "Passes at  {wc}\nFailure    {verdict}");
    match &result.critical {
        Some(reduction) => {
            let rest = if reduction.critical.minimal { "" } else { " The search was cut short, so fewer may do." };
            let counts = format!("{} of its {}", reduction.critical.lines, reduction.whole_lines);
            let _ = write!(text, "\n{counts} changed lines break the test.{rest}\n\n{}", reduction.patch);
        }
        None if !reason.is_empty() => drop(writeln!(text, "\nThe lines are not known: {reason}.")),
        None => {}
    }
    text
}
