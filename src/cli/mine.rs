//! `regminer mine`

use std::{
    fmt::Write,
    num::NonZeroUsize,
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use clap::Args;
use jiff::Timestamp;

use super::{
    Answer, CliError, Context,
    check::{self, CheckAfterwards},
    cluster::DispatchArgs,
    model::{GenerationArgs, ModelOptions},
    options::jobs,
    text::funnel_text,
};
use crate::{
    build::plan::BuildTool,
    critical::DEFAULT_BUDGET,
    mine::{Options, Synthesis, Written, limits},
    model::{Control, DropReason, spelling},
    probe::EngineChoice,
    reproduce::{GenerationOptions, Replies, Tracker},
    service::{
        Service, ServiceError,
        analysis::{Batch, Redo},
        campaign::{Campaign, Mined, OutcomeFile, SourceState},
        lists,
        sources::SAMPLE,
        target::Target,
    },
};

/// Find the regressions in Git histories
///
/// Results are stored as they arrive. After Ctrl-C or new commits, the same command does only the remaining work.
/// Once mining is done, each regression is checked, as by `regminer check`.
#[derive(Args)]
#[command(
    after_help = "Examples:\n  regminer mine ../my-project\n  regminer mine owner/name --since 2020-01-01 --budget 30m --quick\n  \
    regminer mine ../my-project --fix 1a2b3c4\n  regminer mine ../my-project --fixes active-bugs.csv\n  \
    regminer mine --list repositories.txt --total-budget 12h"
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
    /// Spend at most this long on each source, such as 90s or 1h; the most likely fixes are tried first
    #[arg(long, value_name = "TIME", value_parser = limits::budget)]
    budget: Option<Duration>,
    /// Spend at most this long on all sources together, where it is expected to give the most regressions
    #[arg(long, value_name = "TIME", value_parser = limits::budget)]
    total_budget: Option<Duration>,
    /// Skip slow and unchanged tests, and those that pass at none of a few guessed commits. A later run without --quick tries them
    #[arg(long, conflicts_with = "again")]
    quick: bool,
    /// How many probes run at once [default: one for each core]
    #[arg(long, value_name = "N", value_parser = jobs)]
    jobs: Option<NonZeroUsize>,
    /// Also mine the candidates that an earlier run has finished
    #[arg(long)]
    again: bool,
    /// Also mine the candidates that were dropped for this reason; may be repeated
    #[arg(long, value_enum, value_name = "REASON", value_delimiter = ',')]
    retry: Vec<DropReason>,
    /// Skip the candidates that this CSV file has an outcome for, and add those that are finished; it need not exist
    #[arg(long, value_name = "FILE", conflicts_with_all = ["cluster", "synthesize"])]
    outcomes: Option<PathBuf>,
    /// What compiles and runs the tests
    #[arg(long, value_enum, ignore_case = true, default_value_t)]
    engine: EngineChoice,
    /// The build to use where a commit has both
    #[arg(long, value_enum, ignore_case = true, default_value_t, value_name = "TOOL")]
    build: BuildTool,
    /// Check what was found and compute its critical changes, even beyond a budget, and on a cluster's workers
    #[arg(long)]
    critical: bool,
    #[command(flatten)]
    check: CheckAfterwards,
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
        let Self { fix: fixes, rev, all_refs, since, until, budget, quick, again, retry, engine, build, .. } = self;
        let options = Options {
            fixes,
            rev,
            all_refs,
            since,
            until,
            budget,
            quick,
            jobs,
            again,
            retry,
            engine,
            build,
            ..defaults
        };
        let mut sources = self.sources;
        let mut bad_rows = Vec::new();
        if let Some(list) = &self.list {
            sources.extend(lists::listed_repositories(list, &mut bad_rows)?);
        }
        if sources.is_empty() && self.fixes.is_none() {
            sources.push(if self.sample { SAMPLE } else { "." }.into());
        }
        let mut targets = match &self.fixes {
            Some(fixes) => lists::listed_fixes(fixes, sources, &options, &mut bad_rows, control)?,
            None => sources.into_iter().map(|source| Target::new(source, options.clone())).collect(),
        };
        bad_rows.iter().for_each(|row| control.note(format!("Warning: {}; the row is skipped.", row.error)));
        if self.dispatch.cluster.is_some() {
            return self.dispatch.run(targets, bad_rows, self.critical, context);
        }
        let outcomes = self.outcomes.map(|path| OutcomeFile::open(&path, &mut targets)).transpose()?;
        let start = Instant::now();
        let for_all_sources = budget.map(|budget| budget.saturating_mul(targets.len() as u32));
        let mut mined = Campaign::mine(service, targets, self.total_budget, outcomes, control)?;
        bad_rows.into_iter().for_each(|row| mined.add_bad_row(row.place, row.error.into()));
        if self.critical || !self.check.no_check {
            let allowed = self.total_budget.into_iter().chain(for_all_sources).min().filter(|_| !self.critical);
            let left = allowed.map_or(Duration::MAX, |allowed| allowed.saturating_sub(start.elapsed()));
            let errors = check_found(service, &mut mined, jobs, &control.with_budget(left));
            control.check()?;
            // Unless checks were asked for, the exit code tells of mining alone.
            mined.errors.extend(errors.into_iter().filter(|_| self.critical));
        }
        mined.warnings.iter().for_each(|warning| control.note(format!("Warning: {warning}")));
        context.print(&mined, || summary(&mined))?;
        CliError::of_sources(mined.errors).map_or(Ok(Answer::Yes), Err)
    }
}

/// Checks the regressions that this run or an earlier one left unchecked, oldest fix first. Gives the errors.
fn check_found(service: &Service, mined: &mut Mined, jobs: usize, control: &Control) -> Vec<ServiceError> {
    let unchecked = mined.regressions.iter().rev().filter(|record| !record.is_checked());
    let ids: Vec<_> = unchecked.map(|record| record.id).collect();
    let done = Batch { budget: DEFAULT_BUDGET, jobs, redo: Redo::Nothing }.run(service, &ids, control);
    for record in done.records {
        mined.regressions.iter_mut().filter(|it| it.id == record.id).for_each(|it| it.clone_from(&record));
    }
    mined.warnings.extend(done.errors.iter().map(|(id, error)| format!("{id} was not checked: {error}")));
    done.errors.into_iter().map(|(_, error)| error).collect()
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
    if mined.regressions.iter().any(|record| record.checks.is_some()) {
        text += &check::counts(&mined.regressions);
    }
    (text + &funnel_text(&mined.funnel) + &sources_text(mined)).trim_start_matches('\n').to_owned()
}

/// The sources that are not done, with what is left of each.
fn sources_text(Mined { sources, .. }: &Mined) -> String {
    let left: Vec<_> = sources.iter().filter(|source| source.state != SourceState::Done).collect();
    if left.is_empty() {
        return String::new();
    }
    let mut text = format!("\nSources done: {} of {}.\n", sources.len() - left.len(), sources.len());
    for source in left {
        let work = match source.funnel.as_ref().filter(|funnel| funnel.pending > 0) {
            Some(funnel) => format!("  {} of {} candidates are left.", funnel.pending, funnel.candidates),
            None if source.error.is_none() => "  It was not reached.".into(),
            None => String::new(),
        };
        let error = source.error.as_ref().map(|error| format!("  {error}")).unwrap_or_default();
        let _ = writeln!(text, "{:<10}  {}{work}{error}", spelling(&source.state), source.source);
    }
    text
}
