//! `regminer dump`

use std::{
    io::{self, IsTerminal},
    num::NonZeroUsize,
    path::{Path, PathBuf},
};

use clap::{Args, ValueEnum};
use serde_json::json;

use super::{Answer, CliError, Context, options};
use crate::{
    export::StatementKind,
    package::Destination,
    service::{
        dump::{self, DumpFormat},
        swe_bench,
    },
};

/// Write the regressions that match a query as a table
#[derive(Args)]
#[command(after_help = "Examples:\n  regminer dump -o regressions.parquet\n  \
    regminer dump withdrawn:any -o everything.jsonl\n  \
    regminer dump 'date:>2024-06' --format swe-bench -o recent.jsonl\n\n\
    Exits with 1 if a match could not be made a SWE-bench instance.")]
pub struct DumpArgs {
    /// A query as for `search` [default: all regressions]
    query: Vec<String>,
    /// [default: from the extension of FILE, or else jsonl]
    #[arg(long, value_enum, ignore_case = true)]
    format: Option<FileFormat>,
    /// [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// What the statement of a SWE-bench instance shows [default: tests]
    #[arg(long, value_enum, ignore_case = true)]
    statement: Option<StatementKind>,
    /// How many SWE-bench instances to measure at once [default: the number of cores]
    #[arg(long, value_name = "N", value_parser = options::jobs)]
    jobs: Option<NonZeroUsize>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum FileFormat {
    /// One record per line
    Jsonl,
    Csv,
    Parquet,
    /// One instance per line; this runs each regression's suite, once
    SweBench,
    /// As jsonl, with facts only, and with bug numbers; an existing FILE is extended
    Catalogue,
}

impl DumpArgs {
    pub fn run(self, context: &Context) -> Result<Answer, CliError> {
        let service = &context.service;
        let query = self.query.join(" ");
        let output = self.output.as_deref();
        let by_ending = || FileFormat::from_str(output?.extension()?.to_str()?, true).ok();
        let format = self.format.or_else(by_ending).unwrap_or(FileFormat::Jsonl);
        if output.is_none() && context.json {
            return Err(CliError::Usage(
                "with --json, dump needs -o FILE; `search --json` prints records as one value",
            ));
        }
        if output.is_none() && format == FileFormat::Parquet && io::stdout().is_terminal() {
            return Err(CliError::Usage("Parquet is not text; name a file with -o"));
        }
        if self.statement.is_some() && format != FileFormat::SweBench {
            return Err(CliError::Usage("only --format swe-bench has a --statement"));
        }
        let file = output.map(Destination::new).transpose()?;
        let dump = match format {
            FileFormat::Jsonl => dump::dump(service, &query, DumpFormat::Jsonl, &context.control),
            FileFormat::Csv => dump::dump(service, &query, DumpFormat::Csv, &context.control),
            FileFormat::Parquet => dump::dump(service, &query, DumpFormat::Parquet, &context.control),
            FileFormat::Catalogue => {
                dump::dump_catalogue(service, &query, output.filter(|path| path.is_file()), &context.control)
            }
            FileFormat::SweBench => {
                let jobs = options::jobs_or_cores(self.jobs);
                swe_bench::dump(service, &query, self.statement.unwrap_or_default(), jobs, &context.control)
            }
        }?;
        context.deliver_from(file, dump.file.content)?;
        if let Some(path) = output.map(Path::display) {
            let plural = if dump.count == 1 { "" } else { "s" };
            let summary = json!({ "path": path.to_string(), "count": dump.count, "left_out": dump.left_out });
            context.print(&summary, || format!("{path}: {} regression{plural}", dump.count))?;
        }
        if dump.count + dump.left_out == 0 {
            super::search::note_no_match(context, &query)?;
        }
        Ok((dump.left_out == 0).into())
    }
}
