//! `regminer mine`

use std::{fmt::Write, num::NonZeroUsize, path::PathBuf, sync::Arc, time::Duration};

use clap::Args;
use jiff::Timestamp;

use super::{
    Answer, CliError, Context,
    cluster::DispatchArgs,
    model::{GenerationArgs, ModelOptions},
    options::jobs,
    text::funnel_text,
};
use crate::{
    build::plan::BuildTool,
    mine::{Options, Synthesis, Written, limits},
    probe::EngineChoice,
    reproduce::{GenerationOptions, Replies, Tracker},
    service::{
        analysis, lists,
        mining::{self, Mined},
        project_spec::ProjectSpec,
        sources::SAMPLE,
    },
};

/// Find the regressions in Git histories
///
/// Results are stored as they arrive. After Ctrl-C or new commits, the same command does only the remaining work.
#[derive(Args)]
#[command(
    after_help = "Examples:\n  regminer mine ../my-project\n  regminer mine owner/name --since 2020-01-01 --budget 30m --quick\n  \
    regminer mine ../my-project --fix 1a2b3c4\n  regminer mine ../my-project --fixes active-bugs.csv"
)]
pub struct MineArgs {
    /// A path, a Git URL, or owner/name on GitHub [default: the current folder]
    #[arg(value_name = "SOURCE")]
    sources: Vec<String>,
    /// Also mine the repositories in this file: one per line, or a table with a column for them
    #[arg(long, value_name = "FILE")]
    list: Option<PathBuf>,
    /// Mine only this commit, on any branch or tag; may be repeated
    #[arg(long, value_name = "COMMIT")]
    fix: Vec<String>,
    /// Mine only the commits in this file: one per line, or a table with the columns rfc and, optionally, repository
    #[arg(long, value_name = "FILE")]
    fixes: Option<PathBuf>,
    /// Start from this commit, branch or tag instead of the current one
    #[arg(long, value_name = "REV")]
    rev: Option<String>,
    /// Also mine every other branch and tag
    #[arg(long)]
    all_refs: bool,
    /// Only fixes committed on or after this day (UTC) or time
    #[arg(long, value_name = "DATE", value_parser = limits::since)]
    since: Option<Timestamp>,
    /// Only fixes committed on or before this day (UTC) or time
    #[arg(long, value_name = "DATE", value_parser = limits::until)]
    until: Option<Timestamp>,
    /// Spend at most this long on each source, such as 90s or 1h, trying the most likely fixes first
    #[arg(long, value_name = "TIME", value_parser = limits::budget)]
    budget: Option<Duration>,
    /// Skip slow and unchanged tests, and most commits far from a fix. A later run without --quick tries them
    #[arg(long, conflicts_with = "again")]
    quick: bool,
    /// How many probes run at once [default: one for each core]
    #[arg(long, value_name = "N", value_parser = jobs)]
    jobs: Option<NonZeroUsize>,
    /// Also mine the candidates that an earlier run has finished
    #[arg(long)]
    again: bool,
    /// What compiles and runs the tests
    #[arg(long, value_enum, ignore_case = true, default_value_t)]
    engine: EngineChoice,
    /// The build to use where a commit has both
    #[arg(long, value_enum, ignore_case = true, default_value_t, value_name = "TOOL")]
    build: BuildTool,
    /// Afterwards, compute the critical changes of what was found; a running server does so by itself
    #[arg(long)]
    critical: bool,
    /// Mine the built-in sample
    #[arg(long, conflicts_with_all = ["sources", "list", "fix", "fixes", "engine", "synthesize"])]
    sample: bool,
    /// Have a model write tests for fixes that have none, from their commit messages and linked issues
    #[arg(long, requires = "endpoint")]
    synthesize: bool,
    /// Where to find those issues: a folder of files such as 12.json or IO-12.md, or a URL with {id} in it
    #[arg(long, value_name = "PLACE", requires = "synthesize")]
    reports: Option<String>,
    #[command(flatten)]
    model: ModelOptions,
    #[command(flatten)]
    generation: GenerationArgs,
    #[command(flatten)]
    dispatch: DispatchArgs,
}

impl MineArgs {
    pub fn run(self, context: &Context) -> Result<Answer, CliError> {
        let Context { service, control, .. } = context;
        if self.since.zip(self.until).is_some_and(|(since, until)| since > until) {
            return Err(CliError::Usage("--since is later than --until, so no fix can match; swap them"));
        }
        let mut sources = self.sources;
        sources.extend(self.list.map(|list| lists::listed_repositories(&list)).transpose()?.into_iter().flatten());
        if sources.is_empty() && self.fixes.is_none() {
            sources.push(if self.sample { SAMPLE } else { "." }.into());
        }
        if self.dispatch.cluster.is_some() {
            let [since, until] = [self.since, self.until].map(|time| time.map(|time| time.to_string()));
            let budget = self.budget.map(|budget| humantime::format_duration(budget).to_string());
            let limits =
                ProjectSpec { source: String::new(), since, until, budget, all_refs: self.all_refs, quick: self.quick };
            return self.dispatch.run(sources, limits, self.critical, context);
        }
        let written = match self.model.model() {
            None => Written::None,
            Some(_) if !self.synthesize => return Err(CliError::Usage("only --synthesize uses a model; add it")),
            Some(model) => {
                let GenerationArgs { samples, with_class, repair } = self.generation;
                Written::OnDemand(Arc::new(Synthesis {
                    model: Replies::new(model, &service.settings().cache),
                    generation: GenerationOptions { samples, with_class, repair, threshold: None },
                    tracker: self.reports.as_deref().map(Tracker::parse).transpose()?,
                }))
            }
        };
        let defaults = Options { written, ..Options::default() };
        let jobs = self.jobs.map_or(defaults.jobs, usize::from);
        let Self { fix: fixes, rev, all_refs, since, until, budget, quick, again, engine, build, .. } = self;
        let options =
            Options { fixes, rev, all_refs, since, until, budget, quick, jobs, again, engine, build, ..defaults };
        let mut mined = if self.sample {
            mining::mine_sample(service, options, control)?
        } else {
            let minings = if let Some(fixes) = &self.fixes {
                lists::prepare_fixes(service, fixes, &sources, &options, control)?
            } else {
                let minings = sources.iter().map(|source| mining::prepare(service, source, options.clone(), control));
                minings.collect::<Result<_, _>>()?
            };
            mining::mine(service, &minings, control)?
        };
        let mut executor = None;
        for record in mined.regressions.iter_mut().filter(|_| self.critical) {
            *record =
                analysis::analyse(service, record.id, crate::critical::DEFAULT_BUDGET, &mut executor, control)?.record;
        }
        mined.warnings.iter().for_each(|warning| control.note(format!("Warning: {warning}")));
        context.print(&mined, || summary(&mined))?;
        Ok(Answer::Yes)
    }
}

fn summary(mined: &Mined) -> String {
    let mut text = String::new();
    for record in &mined.regressions {
        let _ = writeln!(
            text,
            "{}  {}  {} .. {}  {}",
            record.id,
            record.project,
            record.ric.short(),
            record.rfc.short(),
            record.title()
        );
    }
    (text + &funnel_text(&mined.funnel)).trim_start_matches('\n').to_owned()
}
