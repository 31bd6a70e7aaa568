//! The threads that work through the candidates, and the one that tells how far they are.

use std::{
    collections::BTreeSet,
    panic,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    thread,
    time::{Duration, Instant},
};

use parking_lot::{Condvar, Mutex};

use super::{
    MineError, Options,
    candidates::Candidate,
    context::WorkerContext,
    effort::Effort,
    potential::Churn,
    queue::{MiningTask, Queue},
    record::Recorder,
    selection::validate_candidate,
    sweep::{Ended, Sweep},
    validate::Validated,
};
use crate::{
    git::{History, Repo},
    model::{
        CandidateReport, CommitId, Control, CpuSeconds, Digest, ErrorKind, Event, Funnel, MiningProgress, Phase,
        RegressionId, Scope,
    },
    probe::Engine,
    sandbox::thread_cpu_time,
    store::Store,
};

const PROGRESS_INTERVAL: Duration = Duration::from_millis(250);
/// How much of a candidate's work is done, on average, once it is validated.
const VALIDATED: f64 = 0.3;

/// What has become of the candidates so far.
#[derive(Debug, Default)]
pub struct Tally {
    pub funnel: Funnel,
    pub reports: Vec<CandidateReport>,
    pub regressions: BTreeSet<RegressionId>,
    pub cpu_seconds: CpuSeconds,
    /// How many regressions the work of this run was expected to give, by the potential of its candidates.
    pub expected: f64,
}

impl Tally {
    pub(super) fn count(&mut self, report: CandidateReport) {
        self.funnel.count(&report);
        // A merge and the commit on its branch may lead to the same one.
        self.regressions.extend(report.regressions());
        self.funnel.regressions = self.regressions.len() as u64;
        // The logs are in the store, and would add up to much memory here.
        self.reports.push(CandidateReport { build_logs: Default::default(), ..report });
    }
}

pub(super) struct WorkerPool<'a> {
    pub engine: &'a Arc<Engine>,
    pub store: &'a Store,
    pub repo: &'a Repo,
    pub history: &'a History,
    pub churn: Churn<'a>,
    pub options: &'a Options,
    /// When the budget began.
    pub start: Instant,
}

/// What the workers share.
struct PoolState<'a> {
    work: Mutex<Workload>,
    queue_changed: Condvar,
    probes: AtomicU64,
    recorder: Recorder<'a>,
    /// Of the Maven repositories in use.
    repositories: Digest,
    control: Control,
}

struct Workload {
    queue: Queue,
    tally: Tally,
    /// In candidates.
    done: f64,
    /// The candidates that an error has left pending.
    interrupted: Vec<(CommitId, MineError)>,
}

impl WorkerPool<'_> {
    /// Ends when the queue is empty or the budget is spent. Each candidate is stored as it ends.
    pub fn run(&self, queue: Queue, tally: Tally, control: &Control) -> Result<Tally, MineError> {
        let shared = PoolState {
            work: Mutex::new(Workload { queue, tally, done: 0.0, interrupted: Vec::new() }),
            queue_changed: Condvar::new(),
            probes: AtomicU64::new(0),
            recorder: Recorder::new(self.store),
            repositories: self.engine.planner.repositories(),
            control: control.without_console(),
        };
        let span = tracing::Span::current();
        let errors: Vec<_> = thread::scope(|scope| {
            // After a panic too, or the others would wait for its candidates for ever.
            let work_or_stop_all = || {
                let worked = panic::catch_unwind(panic::AssertUnwindSafe(|| span.in_scope(|| self.work(&shared))));
                if !matches!(worked, Ok(Ok(()))) {
                    shared.control.cancel();
                }
                worked.unwrap_or_else(|cause| panic::resume_unwind(cause))
            };
            let workers: Vec<_> = (0..self.options.jobs).map(|_| scope.spawn(work_or_stop_all)).collect();
            self.supervise(&shared, control, || workers.iter().all(|worker| worker.is_finished()));
            let results = workers.into_iter().map(|it| it.join().unwrap_or_else(|cause| panic::resume_unwind(cause)));
            results.filter_map(Result::err).collect()
        });
        control.check()?;
        if let Some(error) = errors.into_iter().find(|error| error.kind() != ErrorKind::Cancelled) {
            return Err(error);
        }
        let Workload { tally, interrupted, .. } = shared.work.into_inner();
        let count = interrupted.len();
        match interrupted.into_iter().next() {
            None => Ok(tally),
            Some((first, cause)) => {
                Err(MineError::Unfinished { project: self.repo.project.clone(), count, first, cause: cause.into() })
            }
        }
    }

    /// Reports progress, and stops the workers when the budget is spent.
    fn supervise(&self, shared: &PoolState, control: &Control, is_over: impl Fn() -> bool) {
        let begun = Instant::now();
        let total = shared.work.lock().tally.funnel.pending as f64;
        while !is_over() {
            let budget_left = self.options.budget.map(|budget| budget.saturating_sub(self.start.elapsed()));
            if budget_left == Some(Duration::ZERO) {
                shared.control.cancel();
            }
            let work = shared.work.lock();
            let estimate =
                (work.done > total / 20.0).then(|| begun.elapsed().mul_f64((total / work.done - 1.0).max(0.0)));
            let progress = MiningProgress {
                project: self.repo.project.clone(),
                funnel: work.tally.funnel.clone(),
                probes: shared.probes.load(Ordering::Relaxed),
                seconds_spent: self.start.elapsed().as_secs(),
                seconds_left: estimate.into_iter().chain(budget_left).min().map(|left| left.as_secs()),
            };
            drop(work);
            control.emit(Event::Mining { progress });
            thread::sleep(PROGRESS_INTERVAL);
        }
    }

    fn work(&self, shared: &PoolState) -> Result<(), MineError> {
        let Self { engine, repo, history, churn, options, .. } = self;
        let mut context =
            WorkerContext::new(engine, repo, history, churn, options.engine, &shared.probes, &shared.control)?;
        context.migrates = options.shortcuts.migration;
        while let Some(task) = shared.next_task()? {
            let start = Instant::now();
            match task {
                MiningTask::Validate(candidates) => {
                    for candidate in &candidates {
                        shared.measure(Phase::Validate, || self.validate(&mut context, candidate, shared))?;
                    }
                    shared.work.lock().queue.end_validation(start.elapsed());
                    shared.queue_changed.notify_all();
                }
                MiningTask::Sweep(fixes) => {
                    self.sweep(&mut context, fixes, shared)?;
                    shared.work.lock().queue.end_sweep(start.elapsed());
                }
            }
        }
        Ok(())
    }

    fn validate(
        &self,
        context: &mut WorkerContext,
        candidate: &Candidate,
        shared: &PoolState,
    ) -> Result<(), MineError> {
        let commit = self.history[candidate.commit].id;
        let _span = tracing::info_span!("candidate", commit = commit.short()).entered();
        match validate_candidate(context, candidate, self.options) {
            Ok(validated) if validated.triggering.is_empty() => shared.end(Ended::Finished(validated.report), 1.0),
            Ok(validated) => {
                tracing::info!(tests = validated.triggering.len(), "a real fix");
                let mut work = shared.work.lock();
                work.queue.add(validated);
                work.done += VALIDATED;
                Ok(())
            }
            Err(error) if error.scope() == Scope::Commit => shared.end(Ended::Interrupted(commit, error), 1.0),
            Err(error) => Err(error),
        }
    }

    fn sweep(&self, context: &mut WorkerContext, fixes: Vec<Validated>, shared: &PoolState) -> Result<(), MineError> {
        let effort = Effort::new(self.options.quick);
        let mut sweep = Sweep::new(self.history, fixes, effort, self.options.shortcuts.skipping);
        while !sweep.is_over() {
            let without_run = shared.measure(Phase::Sweep, || sweep.probe_next_commit(context))?;
            shared.probes.fetch_add(without_run, Ordering::Relaxed);
            shared.measure(Phase::Confirm, || {
                let record = |context: &mut WorkerContext, confirmed| shared.recorder.record(context, confirmed);
                sweep.conclude(context, record, |ended| shared.end(ended, 1.0 - VALIDATED))
            })?;
        }
        Ok(())
    }
}

impl PoolState<'_> {
    /// Waits while other workers may yet bring fixes to sweep.
    fn next_task(&self) -> Result<Option<MiningTask>, MineError> {
        let mut work = self.work.lock();
        loop {
            self.control.check()?;
            match work.queue.next() {
                None if work.queue.is_validating() => drop(self.queue_changed.wait_for(&mut work, PROGRESS_INTERVAL)),
                task => return Ok(task),
            }
        }
    }

    /// `share` is the part of the candidate's work that had not been counted as done.
    fn end(&self, ended: Ended, share: f64) -> Result<(), MineError> {
        match ended {
            Ended::Finished(mut report) => {
                report.repositories = report.lacks_build().then_some(self.repositories);
                self.recorder.finish(&report)?;
                tracing::info!(commit = report.commit.short(), dropped = ?report.drop_reason(), "candidate finished");
                let tally = &mut self.work.lock().tally;
                tally.expected += report.potential;
                tally.count(report);
            }
            Ended::Interrupted(commit, error) => {
                tracing::warn!(commit = commit.short(), %error, "candidate left pending");
                self.work.lock().interrupted.push((commit, error));
            }
        }
        self.work.lock().done += share;
        Ok(())
    }

    /// Adds the CPU time of `work`, and of the processes that it uses, to a phase.
    fn measure<T>(&self, phase: Phase, work: impl FnOnce() -> T) -> T {
        let before = thread_cpu_time();
        let result = work();
        let spent = thread_cpu_time().saturating_sub(before);
        *self.work.lock().tally.cpu_seconds.of(phase) += spent.as_secs_f64();
        result
    }
}
