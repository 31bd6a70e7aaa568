//! One repository to mine: its candidates, less those that earlier runs have finished.

use std::{collections::HashMap, sync::Arc, time::Instant};

use super::{
    MineError, Options,
    candidates::Scanner,
    changes::Changes,
    pool::{Tally, WorkerPool},
    potential::Churn,
    queue::Queue,
    written::Written,
};
use crate::{
    build::plan::has_build,
    git::{CommitIndex, History, Repo},
    model::{CandidateReport, CommitId, Control},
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

    /// Goes on from where earlier runs stopped. The tally covers their candidates too.
    pub fn run(&self, engine: &Arc<Engine>, store: &Store, control: &Control) -> Result<Tally, MineError> {
        let Self { repo, options, .. } = self;
        let start = Instant::now();
        let cpu_at_start = thread_cpu_time();
        let history = &self.history()?;
        let scope: Vec<_> = history.indices().filter(|commit| self.is_in_scope(history, *commit)).collect();
        let reports = store.reports(scope.iter().map(|commit| history[*commit].id))?;
        let finished = reports.into_iter().filter(|report| self.is_final(report, engine));
        let finished: HashMap<_, _> = finished.map(|report| (report.commit, report)).collect();

        let changes = Changes::read(repo, history, control)?;
        let sources = &engine.classes.sources;
        let scanner = Scanner { repo, history, changes: &changes, sources, expected: &options.expected_tests };
        let mut candidates = Vec::new();
        for &commit in &scope {
            control.check()?;
            candidates.extend(scanner.candidate(commit, self.has_named_fixes())?);
        }
        scanner.find_twins(&mut candidates);
        candidates.retain(|candidate| !finished.contains_key(&history[candidate.commit].id));
        tracing::info!(commits = scope.len(), candidates = candidates.len(), finished = finished.len(), "scanned");

        let mut tally = Tally::default();
        tally.funnel.commits = scope.len() as u64;
        tally.funnel.candidates = (candidates.len() + finished.len()) as u64;
        tally.funnel.pending = tally.funnel.candidates;
        finished.into_values().for_each(|report| tally.count(report));
        tally.cpu_seconds.candidates = thread_cpu_time().saturating_sub(cpu_at_start).as_secs_f64();
        let queue = Queue::new(candidates, options.budget.is_some(), options.jobs);
        let churn = Churn::new(history, &changes);
        WorkerPool { engine, store, repo, history, churn, options, start }.run(queue, tally, control)
    }

    fn has_named_fixes(&self) -> bool {
        !self.options.fixes.is_empty()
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
        let options = &self.options;
        // Naming a fix asks for a closer look than a pass over the whole history gave it.
        let wants_closer_look =
            self.has_named_fixes() && report.drop_reason().is_some() || report.quick && !options.quick;
        let may_build_now = report.lacks_build() && report.repositories != Some(engine.planner.repositories());
        let is_retried = options.again || report.drop_reason().is_some_and(|reason| options.retry.contains(&reason));
        !is_retried && !may_build_now && !wants_closer_look && !options.written.reopens(report)
    }
}
