//! `regminer check`, and the checks that follow `mine` and `verify`.

use std::{num::NonZeroUsize, time::Duration};

use clap::Args;
use serde_json::json;

use super::{
    Answer, CliError, Context,
    options::{jobs, jobs_or_cores},
};
use crate::{
    critical::DEFAULT_BUDGET,
    model::{Quality, Record, spelling},
    service::analysis::{self, Batch, Redo},
};

/// Check by experiment whether entries are regressions, and compute their critical changes, faulty lines and tags
///
/// An entry that is catalogued or imported is verified first. Results are stored as they arrive, so after Ctrl-C the
/// same command does only the remaining work.
#[derive(Args)]
#[command(after_help = "Examples:\n  regminer check id:3fa9\n  regminer check project:jsoup --jobs 4\n  \
    regminer search quality:core")]
pub struct CheckArgs {
    /// A query [default: all regressions, also those that are only catalogued]
    query: Vec<String>,
    /// Spend at most this long on a critical change [default: 10m]
    #[arg(long, value_name = "TIME", value_parser = crate::mine::limits::budget)]
    budget: Option<Duration>,
    /// How many entries are checked at once [default: one for each core]
    #[arg(long, value_name = "N", value_parser = jobs)]
    jobs: Option<NonZeroUsize>,
    /// Also repeat the experiments of entries that have been checked
    #[arg(long)]
    again: bool,
}

/// The option of commands that check what they have stored.
#[derive(Args)]
pub struct CheckAfterwards {
    /// Do not check the regressions afterwards; `regminer check` or a running server does so later
    #[arg(long, env = "REGMINER_NO_CHECK", value_parser = clap::builder::FalseyValueParser::new())]
    pub no_check: bool,
}

impl CheckArgs {
    pub fn run(self, context: &Context) -> Result<Answer, CliError> {
        let Context { service, control, .. } = context;
        let redo = if self.again { Redo::Checks } else { Redo::Nothing };
        let ids = analysis::to_check(service, &self.query.join(" "), redo)?;
        let jobs = jobs_or_cores(self.jobs);
        let batch = Batch { budget: self.budget.unwrap_or(DEFAULT_BUDGET), jobs, redo };
        let done = batch.run(service, &ids, control);
        control.check()?;
        let failed = done.errors.iter().map(|(id, error)| json!({ "id": id, "error": error.to_string() }));
        let result = json!({ "regressions": done.records, "failed": Vec::from_iter(failed) });
        context.print(&result, || done.records.iter().map(line).collect::<String>() + &counts(&done.records))?;
        CliError::of_sources(done.errors.into_iter().map(|(_, error)| error).collect()).map_or(Ok(Answer::Yes), Err)
    }
}

fn line(record: &Record) -> String {
    let doubts: Vec<_> = record.doubts.iter().map(ToString::to_string).collect();
    format!("{}  {:<9}  {}  {}\n", record.id, spelling(&record.quality), record.project, doubts.join(", "))
}

/// How many regressions have each quality.
pub(super) fn counts(records: &[Record]) -> String {
    let [core, doubtful, unchecked] = [Quality::Core, Quality::Doubtful, Quality::Unchecked]
        .map(|quality| records.iter().filter(|record| record.quality == quality).count());
    match records.len() {
        0 => "No match is left to check.\n".into(),
        _ => format!("Core: {core}. Doubtful: {doubtful}. Unchecked: {unchecked}.\n"),
    }
}
