//! One repository to mine: its candidates, less those that earlier runs have finished.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::{Duration, Instant},
};

use super::{
    MineError, Options, Tally,
    blame::Blame,
    candidates::{Candidate, Scanner},
    changes::Changes,
    pool::{WorkerPool, enqueue},
    queue::Queue,
    resume::{Journals, Resumed},
    written::Written,
};
use crate::{
    build::plan::has_build,
    git::{Commit, CommitIndex, History, Repo},
    model::{CandidateReport, CommitId, Control, Outcome},
    probe::Engine,
    sandbox::thread_cpu_time,
    store::Store,
};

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

    /// The commits within its limits, newest first.
    pub fn scope(&self) -> Result<Vec<Commit>, MineError> {
        let history = History::read(&self.repo, &self.tips)?;
        Ok(history.indices().filter(|it| self.is_in_scope(&history, *it)).map(|it| history[it].clone()).collect())
    }

    /// Goes on from where earlier runs stopped. The tally covers their candidates too.
    pub fn run(&self, engine: &Arc<Engine>, store: &Store, control: &Control) -> Result<Tally, MineError> {
        let mut tally = Tally::default();
        self.run_into(&mut tally, engine, store, control)?;
        Ok(tally)
    }

    /// As `run`, into an empty tally, which also tells what was done before an error.
    pub fn run_into(
        &self,
        tally: &mut Tally,
        engine: &Arc<Engine>,
        store: &Store,
        control: &Control,
    ) -> Result<(), MineError> {
        let Self { repo, options, .. } = self;
        let start = Instant::now();
        let cpu_at_start = thread_cpu_time();
        let history = &self.history()?;
        let scope: Vec<_> = history.indices().filter(|commit| self.is_in_scope(history, *commit)).collect();
        let reports = store.reports(scope.iter().map(|commit| history[*commit].id))?;
        let mut earlier: HashMap<_, _> = reports.into_iter().map(|report| (report.commit, report)).collect();

        let changes = Changes::read(repo, history, control)?;
        let sources = &engine.classes.sources;
        let scanner = Scanner { repo, history, changes: &changes, sources, expected: &options.expected_tests };
        let mut candidates = Vec::new();
        for &commit in &scope {
            control.check()?;
            candidates.extend(scanner.candidate(commit, self.looks_closer())?);
        }
        scanner.find_twins(&mut candidates);

        tally.funnel.commits = scope.len() as u64;
        let is_known =
            |commit: &CommitId, outcome: &Outcome| !earlier.contains_key(commit) && self.is_settled(outcome, false);
        let known_outcome = |commit: CommitId| options.known.get(&commit).filter(|it| is_known(&commit, it));
        let known: Vec<_> = scope.iter().filter_map(|commit| known_outcome(history[*commit].id)).collect();
        let is_open = |candidate: &Candidate| {
            let commit = history[candidate.commit].id;
            earlier.get(&commit).map_or(known_outcome(commit).is_none(), |report| {
                !self.is_final(report, engine)
                    || has_untried_test(candidate, report) && self.may_replace(&Outcome::of(report))
            })
        };
        candidates.retain(is_open);
        let mut reopened: HashMap<_, _> =
            candidates.iter().filter_map(|candidate| earlier.remove_entry(&history[candidate.commit].id)).collect();
        earlier.retain(|_, report| self.is_final(report, engine));
        tracing::info!(commits = scope.len(), candidates = candidates.len(), finished = earlier.len(), "scanned");
        tally.funnel.candidates = (candidates.len() + earlier.len() + known.len()) as u64;
        tally.funnel.pending = tally.funnel.candidates;
        earlier.into_values().for_each(|report| tally.count(report));
        known.into_iter().for_each(|outcome| tally.count_known(outcome));

        let blame = Blame::new(history, &changes);
        let journals = Journals { store, history, blame, options, repositories: engine.planner.repositories() };
        let mut queue = Queue::default();
        for candidate in candidates {
            control.check()?;
            match journals.resume(&candidate)? {
                Resumed { fix, had_error: true } => {
                    fix.iter().for_each(|fix| tally.count_unfinished(&fix.report, fix.unfinished()));
                    queue.add_last(candidate);
                }
                Resumed { fix: Some(fix), .. } => enqueue(candidate, &fix, &mut queue, tally),
                Resumed { fix: None, .. } => queue.add_coarse(candidate, Duration::ZERO),
            }
        }
        tally.cpu_seconds.candidates = thread_cpu_time().saturating_sub(cpu_at_start).as_secs_f64();
        let pool = WorkerPool { engine, repo, journals, start };
        let before = tally.regressions.len();
        let result = pool.run(queue, tally, control);
        tally.found = tally.regressions.len() - before;
        // What an earlier run found stands until its candidate is finished again.
        tally.reports.iter().for_each(|report| drop(reopened.remove(&report.commit)));
        reopened.values().for_each(|report| tally.add_regressions(report));
        result
    }

    fn has_named_fixes(&self) -> bool {
        !self.options.fixes.is_empty()
    }

    fn looks_closer(&self) -> bool {
        self.has_named_fixes() && self.options.shortcuts.widening
    }

    fn history(&self) -> Result<History, MineError> {
        let mut tips = self.tips.clone();
        // A named fix may have its test in a later commit.
        if self.has_named_fixes() {
            tips.extend(self.repo.tips()?);
        }
        if let Written::Given { at, .. } = self.options.written {
            tips.push(at);
        }
        Ok(History::read(&self.repo, &tips)?)
    }

    fn is_in_scope(&self, history: &History, commit: CommitIndex) -> bool {
        let commit = &history[commit];
        self.options.since.is_none_or(|since| commit.date >= since)
            && self.options.until.is_none_or(|until| commit.date <= until)
            && (!self.has_named_fixes() || self.tips.contains(&commit.id))
    }

    /// Whether what an earlier run stored of a candidate is all that this run could find.
    pub fn is_final(&self, report: &CandidateReport, engine: &Engine) -> bool {
        let may_build_now = report.lacks_build() && report.repositories != Some(engine.planner.repositories());
        self.is_settled(&Outcome::of(report), may_build_now || self.options.written.reopens(report))
    }

    /// Whether an outcome is all that this run could find. `has_new_chance` is what only a whole report can tell.
    fn is_settled(&self, outcome: &Outcome, has_new_chance: bool) -> bool {
        let options = &self.options;
        // Naming a fix asks for a closer look than a pass over the whole history gave it, and so does naming its tests.
        let is_looked_into = outcome.named && options.expected_tests.is_empty();
        let wants_closer_look =
            self.looks_closer() && !is_looked_into && outcome.dropped.is_some() || outcome.quick && !options.quick;
        let is_retried = options.again || outcome.dropped.is_some_and(|reason| options.retry.contains(&reason));
        let is_outdated = outcome.revision < CandidateReport::REVISION;
        let is_open = is_retried || is_outdated || has_new_chance || wants_closer_look;
        !is_open || !self.may_replace(outcome) || options.finished.contains(&outcome.commit)
    }

    /// Quick mining might not find again what a full search has found.
    fn may_replace(&self, outcome: &Outcome) -> bool {
        !self.options.quick || outcome.quick || outcome.dropped.is_some()
    }
}

/// Whether a candidate has gained a test since its report, as a fix at the tip does when its test is committed later.
fn has_untried_test(candidate: &Candidate, report: &CandidateReport) -> bool {
    // A test is reported under the classes that run it, which need not be the one that declares it.
    let tried: HashSet<_> = report.tests.iter().map(|it| it.test.method()).collect();
    candidate.twin_of.is_none() && candidate.tests.iter().any(|it| !tried.contains(it.test.method()))
}
