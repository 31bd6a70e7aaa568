//! `regminer tests prioritize`

use std::{path::PathBuf, time::Duration};

use clap::Args;

use super::{Answer, CliError, Context, ProjectDirArgs, RunnerArgs, conclude, summary};
use crate::{
    dataset::Document,
    mine::limits,
    service::suite::{self, Priority},
    suite::{Level, OrderStrategy},
};

/// List all tests, in the order that should find a fault soonest
#[derive(Args)]
#[command(after_help = "Examples:\n  regminer tests prioritize --by retrieval\n  \
    regminer tests prioritize --run --budget 30s\n\n\
    Exits with 1 if a test that was run fails.")]
pub struct PrioritizeArgs {
    #[command(flatten)]
    folder: ProjectDirArgs,
    #[arg(long, value_enum, default_value_t, ignore_case = true, value_name = "ORDER")]
    by: OrderStrategy,
    /// The unit of coverage
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    level: Level,
    /// The random seed for adaptive-random
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// For retrieval: a patch or any text [default: what changed since the last run]
    #[arg(long, value_name = "FILE")]
    change: Option<PathBuf>,
    /// Run them in that order, and record what they depend on
    #[arg(long)]
    run: bool,
    /// Stop when the tests have run this long
    #[arg(long, value_name = "TIME", value_parser = limits::budget, requires = "run")]
    budget: Option<Duration>,
    /// Write the results as JUnit XML
    #[arg(long, value_name = "FILE", requires = "run")]
    junit: Option<PathBuf>,
    #[command(flatten)]
    running: RunnerArgs,
}

impl PrioritizeArgs {
    pub fn run(self, context: &Context) -> Result<Answer, CliError> {
        let Self { by: order, level, seed, run, budget, .. } = self;
        if self.change.is_some() && order != OrderStrategy::Retrieval {
            return Err(CliError::Usage("--change is read only with --by retrieval"));
        }
        let change = self.change.map(|path| Document::read(&path)).transpose()?.map(Document::into_text);
        let target = self.running.target(self.folder, self.junit)?;
        let priority = Priority { order, level, seed, change, run, budget };
        let ordered = suite::prioritize(&context.service, &target, priority, &context.control)?;
        context.print(&ordered, || match &ordered.results {
            None => ordered.order.iter().map(|test| format!("{test}\n")).collect(),
            Some(results) => match ordered.order.len().saturating_sub(results.len()) {
                0 => summary(results),
                left => format!("{}{left} not reached within the budget", summary(results)),
            },
        })?;
        conclude(ordered.results.as_deref(), &target)
    }
}
