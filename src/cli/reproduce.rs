//! `regminer reproduce`

use std::{fmt::Write, path::PathBuf};

use clap::{ArgGroup, Args};

use super::{
    Answer, CliError, Context,
    model::{GenerationArgs, ModelOptions},
};
use crate::{
    package::Destination,
    reproduce::{self, BugReport, Reproduction},
    service::{
        Service, ServiceSettings,
        reproduction::{self, Bug},
    },
};

/// How many tests are printed. `--json` and `--output` have all.
const SHOWN: usize = 3;

/// Have a language model write tests for a bug report, and rank those that fail
///
/// Nothing is sent anywhere but to --endpoint. Replies are kept in the cache, so a second call asks only for what is missing.
#[derive(Args)]
#[command(group(ArgGroup::new("writer").args(["endpoint", "candidates"]).required(true).multiple(true)))]
#[command(after_help = "Examples:\n  \
    regminer reproduce --report issue.json --endpoint http://localhost:8000/v1 --model NAME -o tests\n  \
    regminer reproduce --repo ../my-project --report bug.md --candidates replies --fix 1a2b3c4\n\n\
    Exits with 1 if no test is shown.")]
pub struct ReproduceArgs {
    /// A path, a Git URL, or owner/name on GitHub
    #[arg(long, value_name = "DIR", default_value = ".")]
    repo: String,
    /// Text, Markdown, or an issue's JSON from GitHub or Jira; - for standard input
    #[arg(long, value_name = "FILE")]
    report: PathBuf,
    /// A stack trace that the report lacks
    #[arg(long, value_name = "FILE")]
    stack_trace: Option<PathBuf>,
    /// The commit with the bug [default: the parent of --fix, or else the current one]
    #[arg(long, value_name = "COMMIT")]
    at: Option<String>,
    /// Keep only the tests that pass at this commit, and mine it with the best of them
    #[arg(long, value_name = "COMMIT")]
    fix: Option<String>,
    /// Use the files of this folder as the model's replies
    #[arg(long, value_name = "DIR", conflicts_with = "samples")]
    candidates: Option<PathBuf>,
    /// Show tests only if more than this many fail in the same way [default: 1, or 0 with --fix]
    #[arg(long, value_name = "N")]
    threshold: Option<u32>,
    /// Ask the model afresh, and do not use the replies in the cache
    #[arg(long)]
    again: bool,
    /// Write the tests into this folder, as 1.patch, 2.patch and so on
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
    #[command(flatten)]
    model: ModelOptions,
    #[command(flatten)]
    generation: GenerationArgs,
}

impl ReproduceArgs {
    pub fn run(self, context: &Context) -> Result<Answer, CliError> {
        let Self {
            repo: repository,
            at,
            fix,
            threshold,
            again,
            generation: GenerationArgs { samples, with_class, repair },
            ..
        } = self;
        let report = BugReport::read_text(&self.report)?;
        let stack_trace = self.stack_trace.map(|path| BugReport::read_text(&path)).transpose()?;
        let ready_made = self.candidates.map(|dir| reproduce::ready_made(&dir)).transpose()?;
        let patch = |number: usize| self.output.as_ref().map(|dir| dir.join(format!("{number}.patch")));
        if (1..=reproduce::MAX_SAMPLES as usize).map_while(patch).any(|path| path.exists()) {
            return Err(CliError::Usage("--output holds the patches of an earlier run; remove them, or name another"));
        }
        patch(1).map(|path| Destination::new(&path)).transpose()?;

        let service = Service::new(ServiceSettings { model: self.model.model(), ..context.service.settings().clone() });
        let samples = Some(samples);
        let bug = Bug { repository, report, stack_trace, at, fix, samples, with_class, repair, threshold, again };
        let found = reproduction::reproduce(&service, &bug, ready_made.as_deref(), &context.control)?;
        for (test, path) in found.tests.iter().zip((1..).map_while(patch)) {
            Destination::new(&path)?.finish(test.patch.as_bytes())?;
        }
        context.print(&found, || summary(&found))?;
        Ok(found.selected.into())
    }
}

fn summary(found: &Reproduction) -> String {
    let mut text = String::new();
    for (number, test) in (1..).zip(found.tests.iter().take(SHOWN)) {
        let agreement = if test.agrees { ", as in the report" } else { "" };
        let name = &test.test;
        let failure = &test.failure;
        let size = test.cluster_size;
        let _ =
            writeln!(text, "{number}. {name}\n   {failure}\n   {size} fail in this way{agreement}\n\n{}", test.patch);
    }
    let _ = writeln!(text, "Of the {}.", found.counts.describe());
    let _ = match (found.tests.len().saturating_sub(SHOWN), found.counts.largest_cluster) {
        (_, size @ 1..) if !found.selected => {
            writeln!(
                text,
                "No more than {size} fail in the same way, which is too few to trust; --threshold 0 shows them."
            )
        }
        (0, _) => Ok(()),
        (more, _) => writeln!(text, "--output DIR and --json also give the {more} that rank lower."),
    };
    for record in &found.regressions {
        let _ = writeln!(text, "It is a regression since {}: `regminer show {}`", record.ric.short(), record.id);
    }
    text
}
