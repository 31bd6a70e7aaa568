//! Which regressions does a history hold?
//!
//! `candidates` finds the commits that may be fixes; `validate` keeps the real ones; `sweep` follows their
//! tests back, each on a `trail` that a `search` and a `stride` steer; `confirm` checks what was found without any
//! shortcut; `record` stores it. `crew` and `queue` spread that over the cores, `quick` says what may be left out,
//! and `claim` where a catalogue says to look.

mod candidates;
mod claim;
mod confirm;
mod crew;
mod existing;
mod lead;
pub mod limits;
mod potential;
mod queue;
mod quick;
mod record;
pub mod sample;
mod search;
mod site;
mod stride;
mod sweep;
mod trail;
mod validate;
mod written;

use std::{
    collections::HashMap,
    io,
    sync::Arc,
    time::{Duration, Instant},
};

pub use claim::Claim;
pub use crew::Tally;
use jiff::Timestamp;
pub use written::{Synthesis, Written};

use self::{
    candidates::{Changes, Scanner},
    crew::Crew,
    potential::Churn,
    queue::Queue,
};
use crate::{
    build::plan::{BuildTool, has_build},
    git::{GitError, History, Repo},
    model::{Cancelled, CommitId, Control, ErrorKind},
    probe::{Engine, EngineChoice, ProbeError},
    reproduce::ReproduceError,
    store::{Store, StoreError},
};

#[derive(Debug, thiserror::Error)]
pub enum MineError {
    #[error(
        "{0} has no Maven or Gradle build: there is no pom.xml or build.gradle at its top or one folder down; \
         if another branch has one, name it with --rev"
    )]
    NoBuild(String),
    #[error("{0} is a first commit, so it has no parent at which a test could fail; name a later commit")]
    NoParent(CommitId),
    #[error(transparent)]
    Git(#[from] GitError),
    #[error(transparent)]
    Probe(#[from] ProbeError),
    #[error(transparent)]
    Reproduce(#[from] ReproduceError),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("cannot read a file of the project: {0}")]
    Io(#[from] io::Error),
    #[error(transparent)]
    Cancelled(#[from] Cancelled),
}

impl MineError {
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::NoBuild(_) | Self::NoParent(_) => ErrorKind::BadInput,
            Self::Git(error) => error.kind(),
            Self::Probe(error) => error.kind(),
            Self::Reproduce(error) => error.kind(),
            Self::Store(error) => error.kind(),
            Self::Io(_) => ErrorKind::Environment,
            Self::Cancelled(_) => ErrorKind::Cancelled,
        }
    }
}

/// What makes mining fast or thorough. They are only ever switched off to measure what each is worth.
#[derive(Debug, Clone, Copy)]
pub struct Shortcuts {
    /// Undoing renames and mending compile errors.
    pub migration: bool,
    /// Visiting every commit, as against bisecting.
    pub sweeping: bool,
    /// Inferring a verdict where nothing in the test's footprint differs.
    pub skipping: bool,
}

#[derive(Debug, Clone)]
pub struct Options {
    /// Only these commits are looked into, whatever they change and wherever they are.
    pub fixes: Vec<String>,
    /// What a catalogue says of those commits.
    pub claim: Claim,
    /// The newest commit; by default, that of the current branch.
    pub rev: Option<String>,
    pub all_refs: bool,
    /// Limits on the committer date of a fix. Its test is followed as far back as the history goes.
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
    pub budget: Option<Duration>,
    pub jobs: usize,
    /// Also look into candidates that an earlier run has finished.
    pub again: bool,
    /// Leave out slow and unchanged tests, and most commits far from a fix.
    pub quick: bool,
    pub engine: EngineChoice,
    /// For trees that have both builds.
    pub build: BuildTool,
    pub shortcuts: Shortcuts,
    pub written: Written,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            fixes: Vec::new(),
            claim: Claim::default(),
            rev: None,
            all_refs: false,
            since: None,
            until: None,
            budget: None,
            jobs: std::thread::available_parallelism().map_or(1, usize::from),
            again: false,
            quick: false,
            engine: EngineChoice::Auto,
            build: BuildTool::Maven,
            shortcuts: Shortcuts { migration: true, sweeping: true, skipping: true },
            written: Written::None,
        }
    }
}

/// A request that has been checked against its repository. Making one touches no store and runs nothing.
pub struct Mining {
    pub repo: Repo,
    pub options: Options,
    tips: Vec<CommitId>,
}

impl Mining {
    pub fn new(repo: Repo, options: Options) -> Result<Self, MineError> {
        let mut tips = options.fixes.iter().map(|fix| repo.resolve(fix)).collect::<Result<Vec<_>, _>>()?;
        if tips.is_empty() {
            tips.push(options.rev.as_ref().map_or_else(|| repo.head(), |rev| repo.resolve(rev))?);
            tips.extend(if options.all_refs { repo.tips()? } else { Vec::new() });
        } else if let Some(&first) = tips.iter().find(|fix| repo.resolve(&format!("{fix}^")).is_err()) {
            return Err(MineError::NoParent(first));
        }
        for &tip in &tips {
            if has_build(&repo.checkout(tip)?.tree) {
                return Ok(Self { repo, options, tips });
            }
        }
        Err(MineError::NoBuild(repo.project))
    }

    /// Those that lead to its tips.
    pub fn commits(&self) -> Result<Vec<CommitId>, MineError> {
        Ok(History::read(&self.repo, &self.tips)?.commits.iter().map(|commit| commit.id).collect())
    }

    /// Goes on from where earlier runs stopped. The tally covers their candidates too.
    pub fn run(&self, engine: &Arc<Engine>, store: &Store, control: &Control) -> Result<Tally, MineError> {
        let (start, repo, options) = (Instant::now(), &self.repo, &self.options);
        let are_named = !options.fixes.is_empty();
        // A named fix may have its test in a later commit.
        let mut later = if are_named { repo.tips()? } else { Vec::new() };
        if let Written::Given { at, .. } = options.written {
            later.push(at);
        }
        let history = History::read(repo, &[&self.tips[..], &later].concat())?;
        let in_scope = |commit: &usize| {
            let about = &history.commits[*commit];
            let is_in_time = options.since.is_none_or(|since| about.date >= since)
                && options.until.is_none_or(|until| about.date <= until);
            is_in_time && (!are_named || self.tips.contains(&about.id))
        };
        let scope: Vec<usize> = (0..history.commits.len()).filter(in_scope).collect();

        let known = store.reports(scope.iter().map(|&commit| history.commits[commit].id))?;
        // Naming a fix asks for a closer look than a pass over the whole history gave it.
        let known = known.into_iter().filter(|report| !options.again && (!are_named || report.drop_reason().is_none()));
        let known = known.filter(|report| !options.written.reopens(report) && (options.quick || !report.quick));
        let known: HashMap<_, _> = known.map(|report| (report.commit, report)).collect();

        let changes = Changes::read(repo, &history, control)?;
        let (sources, expected) = (&engine.classes.sources, &options.claim.tests);
        let scanner = Scanner { repo, history: &history, changes: &changes, sources, expected };
        let mut candidates = Vec::new();
        for &commit in &scope {
            control.check()?;
            candidates.extend(scanner.candidate(commit, are_named)?);
        }
        scanner.find_twins(&mut candidates);
        candidates.retain(|candidate| !known.contains_key(&history.commits[candidate.commit].id));

        let mut tally = Tally::default();
        tally.funnel.commits = scope.len() as u64;
        tally.funnel.candidates = (candidates.len() + known.len()) as u64;
        tally.funnel.pending = tally.funnel.candidates;
        known.into_values().for_each(|report| tally.count(report));
        let queue = Queue::new(candidates, options.budget.is_some(), options.jobs);
        Crew { engine, store, repo, history: &history, churn: Churn::new(&history, &changes), options, start }
            .run(queue, tally, control)
    }
}
