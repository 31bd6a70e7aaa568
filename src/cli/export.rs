//! `regminer export`

use std::{num::NonZeroUsize, path::PathBuf};

use clap::Args;
use serde_json::json;

use super::{Answer, CliError, Context, options};
use crate::{
    export::{ExportFormat, StatementKind},
    service::export::{self, ExportOptions, ExportOutcome},
};

/// Write the regressions that match a query as a folder that another tool reads
#[derive(Args)]
#[command(after_help = "Examples:\n  regminer export quality:core --format harbor -o tasks\n  \
    regminer export project:jsoup --format defects4j -o defects4j\n  regminer export --format szz -o szz\n\n\
    All formats but szz run each regression's suite; the results are stored. Exits with 1 if a match was left out.")]
pub struct ExportArgs {
    /// A query as for `search` [default: all regressions]
    query: Vec<String>,
    #[arg(long, value_enum, ignore_case = true)]
    format: ExportFormat,
    /// A new or empty folder, or an earlier export in this format
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// What the statement of a harbor task shows [default: tests]
    #[arg(long, value_enum, ignore_case = true)]
    statement: Option<StatementKind>,
    /// How many regressions to measure at once [default: the number of cores]
    #[arg(long, value_name = "N", value_parser = options::jobs)]
    jobs: Option<NonZeroUsize>,
}

impl ExportArgs {
    pub fn run(self, context: &Context) -> Result<Answer, CliError> {
        let Self { query, format, output, statement, jobs } = self;
        if statement.is_some() && format != ExportFormat::Harbor {
            return Err(CliError::Usage("only --format harbor has a --statement"));
        }
        let options =
            ExportOptions { format, statement: statement.unwrap_or_default(), jobs: options::jobs_or_cores(jobs) };
        let ExportOutcome { regressions, left_out } =
            export::export(&context.service, &query.join(" "), &output, options, &context.control)?;
        let path = output.display().to_string();
        let count = regressions.len();
        let summary = json!({ "path": path, "count": count, "regressions": regressions, "left_out": left_out });
        context.print(&summary, || format!("{path}: {count} regression{}", if count == 1 { "" } else { "s" }))?;
        Ok((count > 0 && left_out.is_empty()).into())
    }
}
