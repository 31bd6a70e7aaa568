//! `regminer dump`

use std::{
    io::{self, IsTerminal},
    path::{Path, PathBuf},
};

use clap::{Args, ValueEnum};
use serde_json::json;

use super::{Answer, CliError, Context};
use crate::{package::Destination, service::dump::DumpFormat};

/// Write the regressions that match a query as a table
#[derive(Args)]
#[command(after_help = "Examples:\n  regminer dump -o regressions.parquet\n  \
    regminer dump withdrawn:any -o everything.jsonl\n  \
    regminer dump 'date:>2024-06' --format swe-bench -o recent.jsonl\n\n\
    Exits with 1 if a match could not be made a SWE-bench instance.")]
pub struct Dump {
    /// A query as for `search`; none matches all
    query: Vec<String>,
    /// [default: by the ending of FILE, else jsonl]
    #[arg(long, value_enum, ignore_case = true)]
    format: Option<Format>,
    /// [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Format {
    /// One record a line
    Jsonl,
    Csv,
    Parquet,
    /// One instance a line; this runs each regression's suite, once
    SweBench,
    /// As jsonl, with facts only, and with bug numbers; an existing FILE is extended
    Catalogue,
}

impl Dump {
    pub fn run(self, context: &Context) -> Result<Answer, CliError> {
        let (service, query, output) = (&context.service, self.query.join(" "), self.output.as_deref());
        let by_ending = || Format::from_str(output?.extension()?.to_str()?, true).ok();
        let format = self.format.or_else(by_ending).unwrap_or(Format::Jsonl);
        if output.is_none() && context.json {
            return Err(CliError::Usage(
                "with --json, dump needs -o FILE; `search --json` prints records as one value",
            ));
        }
        if output.is_none() && format == Format::Parquet && io::stdout().is_terminal() {
            return Err(CliError::Usage("Parquet is not text; name a file with -o"));
        }
        let file = output.map(Destination::new).transpose()?;
        let dump = match format {
            Format::Jsonl => service.dump(&query, DumpFormat::Jsonl, &context.control),
            Format::Csv => service.dump(&query, DumpFormat::Csv, &context.control),
            Format::Parquet => service.dump(&query, DumpFormat::Parquet, &context.control),
            Format::Catalogue => service.dump_catalogue(&query, output.filter(|path| path.is_file()), &context.control),
            Format::SweBench => service.swe_bench(&query, &context.control),
        }?;
        context.deliver_from(file, dump.file.content)?;
        if let Some(path) = output.map(Path::display) {
            let plural = if dump.count == 1 { "" } else { "s" };
            let summary = json!({ "path": path.to_string(), "count": dump.count, "left_out": dump.left_out });
            context.print(&summary, || format!("{path}: {} regression{plural}", dump.count))?;
        } else if dump.count + dump.left_out == 0 {
            context.control.note("No regression matches.");
        }
        Ok((dump.left_out == 0).into())
    }
}
