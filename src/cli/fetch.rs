//! `regminer fetch`

use clap::Args;

use super::{Answer, CliError, Context, search::note_no_match};
use crate::service::fetch::{self, FetchFailure, FetchReport};

/// Add the commit messages, diffs and files of catalogued regressions, by cloning their projects; nothing is built
#[derive(Args)]
#[command(after_help = "Examples:\n  regminer fetch tag:concurrency\n  regminer fetch --mirror clones/\n\n\
    If a project cannot be cloned, the others are still fetched, and the exit code is 3.")]
pub struct FetchArgs {
    /// A query as for `search` [default: all regressions]
    query: Vec<String>,
}

impl FetchArgs {
    pub fn run(self, context: &Context) -> Result<Answer, CliError> {
        let query = self.query.join(" ");
        let report = fetch::fetch(&context.service, &query, &context.control)?;
        if report.fetched.is_empty() && report.kept.is_empty() && report.failed.is_empty() {
            note_no_match(context, &query)?;
        }
        context.print(&report, || describe(&report))?;
        let errors = report.failed.into_iter().map(|failure| failure.error);
        CliError::of_sources(errors.collect()).map_or(Ok(Answer::Yes), Err)
    }
}

fn describe(FetchReport { fetched, kept, failed }: &FetchReport) -> String {
    let failure = |FetchFailure { ids, reason, .. }: &FetchFailure| {
        // The only reason is the command's error.
        let reason = if failed.len() == 1 { String::new() } else { format!(": {reason}") };
        match &ids[..] {
            [id] => format!("Not fetched: {id}{reason}\n"),
            ids => format!("Not fetched: {} regressions{reason}\n", ids.len()),
        }
    };
    let failures: String = failed.iter().map(failure).collect();
    format!("{failures}Regressions: {} fetched, {} had their files already.", fetched.len(), kept.len())
}
