//! The threads that work through the candidates, and the one that tells how far they are.

use std::{
    collections::HashMap,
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
    MineError, Tally,
    candidates::Candidate,
    confirm::Confirmed,
    context::WorkerContext,
    history_search::Depth,
    journal::Journal,
    queue::{MiningTask, Queue},
    record::{Overwrite, Recorder},
    resume::{Journals, RealFix},
    sweep::{Ended, Sweep},
    turn::Turn,
};
use crate::{
    build::plan::PlanError,
    git::Repo,
    model::{CommitId, Control, ErrorKind, Event, MiningProgress, Phase, Scope},
    probe::{Engine, ProbeError},
    sandbox::thread_cpu_time,
};

const PROGRESS_INTERVAL: Duration = Duration::from_millis(250);
const END_POLL: Duration = Duration::from_millis(25);
/// After failed downloads at so many candidates in a row, the cause is taken to be an outage, and the rest is left for later.
const MAX_FAILED_DOWNLOADS: usize = 20;
/// Of a real fix, the share of the work that comes before filling in, and the share of the regressions.
const COARSE_WORK: f64 = 0.5;
const COARSE_YIELD: f64 = 0.9;

pub(super) struct WorkerPool<'a> {
    pub engine: &'a Arc<Engine>,
    pub repo: &'a Repo,
    pub journals: Journals<'a>,
    /// When mining began.
    pub start: Instant,
}

/// What the workers share.
struct PoolState<'a> {
    work: Mutex<Workload>,
    queue_changed: Condvar,
    probes: AtomicU64,
    recorder: Recorder<'a>,
    control: Control,
}

struct Workload {
    queue: Queue,
    tally: Tally,
    /// In candidates.
    done: f64,
    /// The candidates that an error has left pending.
    interrupted: Vec<(CommitId, MineError)>,
    /// Since a candidate last got any further.
    failed_downloads: usize,
}

impl WorkerPool<'_> {
    /// Ends when no work is left or the budget is spent. Each candidate is stored as it ends.
    pub fn run(&self, queue: Queue, tally: &mut Tally, control: &Control) -> Result<(), MineError> {
        let so_far = std::mem::take(tally);
        let shared = PoolState {
            work: Mutex::new(Workload {
                queue,
                tally: so_far,
                done: 0.0,
                interrupted: Vec::new(),
                failed_downloads: 0,
            }),
            queue_changed: Condvar::new(),
            probes: AtomicU64::new(0),
            recorder: Recorder::new(self.journals.store),
            control: control.without_console().with_budget(self.journals.options.budget.unwrap_or(Duration::MAX)),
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
            let workers: Vec<_> = (0..self.journals.options.jobs).map(|_| scope.spawn(work_or_stop_all)).collect();
            self.supervise(&shared, control, || workers.iter().all(|worker| worker.is_finished()));
            let results = workers.into_iter().map(|it| it.join().unwrap_or_else(|cause| panic::resume_unwind(cause)));
            results.filter_map(Result::err).collect()
        });
        let Workload { tally: at_end, interrupted, .. } = shared.work.into_inner();
        *tally = at_end;
        control.check()?;
        if let Some(error) = errors.into_iter().find(|error| error.kind() != ErrorKind::Cancelled) {
            return Err(error);
        }
        let count = interrupted.len();
        match interrupted.into_iter().next() {
            None => Ok(()),
            Some((first, cause)) => {
                Err(MineError::Unfinished { project: self.repo.project.clone(), count, first, cause: cause.into() })
            }
        }
    }

    /// Reports progress.
    fn supervise(&self, shared: &PoolState, control: &Control, is_over: impl Fn() -> bool) {
        let begun = Instant::now();
        let total = shared.work.lock().tally.funnel.pending as f64;
        while !is_over() {
            let budget_left = self.journals.options.budget.map(|budget| budget.saturating_sub(begun.elapsed()));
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
            let next_report = Instant::now() + PROGRESS_INTERVAL;
            while !is_over() && Instant::now() < next_report {
                thread::sleep(END_POLL);
            }
        }
    }

    fn work(&self, shared: &PoolState) -> Result<(), MineError> {
        let Self { engine, repo, journals: Journals { history, options, .. }, .. } = self;
        let mut context = WorkerContext::new(engine, repo, history, options.engine, &shared.probes, &shared.control)?;
        context.shortcuts = options.shortcuts;
        while let Some(task) = shared.next_task(options.jobs)? {
            self.do_task(&mut context, task, shared)?;
            shared.work.lock().queue.end_task();
            shared.queue_changed.notify_all();
        }
        Ok(())
    }

    fn do_task<'c>(
        &'c self,
        context: &mut WorkerContext<'c>,
        MiningTask { depth, candidates }: MiningTask,
        shared: &PoolState,
    ) -> Result<(), MineError> {
        let mut fixes = Vec::new();
        let mut by_commit = HashMap::new();
        for candidate in candidates {
            let commit = self.journals.history[candidate.commit].id;
            context.turn = Turn::after(shared.work.lock().queue.turns_of(&candidate), self.journals.options.first_turn);
            let validate = || MineError::catch(|| self.journals.resume_or_validate(context, &candidate));
            let validated = shared.measure(Phase::Validate, validate);
            if std::mem::replace(&mut context.turn, Turn::Endless) == Turn::Over {
                shared.work.lock().queue.postpone(candidate);
                continue;
            }
            let fix = match validated {
                Err(error) if error.scope() == Scope::Commit => {
                    self.interrupt(&candidate, error, shared)?;
                    continue;
                }
                fix => fix?,
            };
            let mut work = shared.work.lock();
            if depth == Depth::Coarse && work.queue.has_better(&candidate, fix.time_per_commit()) {
                work.tally.count_unfinished(&fix.report, fix.unfinished());
                work.queue.add_coarse(candidate, fix.time_per_commit());
            } else {
                by_commit.insert(commit, candidate);
                fixes.push(fix);
            }
        }
        let mut sweep = Sweep::new(fixes, depth);
        let mut swept = Ok(());
        while swept.is_ok() && !sweep.fixes().is_empty() {
            swept = self.advance(context, &mut sweep, shared);
            for ended in sweep.take_ended() {
                let candidate = by_commit.remove(&ended.fix.report.commit).expect("each fix ends once");
                self.end(candidate, ended, depth, shared)?;
            }
            let left = Vec::from_iter(sweep.fixes().iter().map(|fix| (&fix.report, fix.unfinished())));
            let tally = &mut shared.work.lock().tally;
            left.into_iter().for_each(|(report, left)| tally.count_unfinished(report, left));
        }
        swept
    }

    /// Probes one commit, and stores the regressions that are ready then.
    fn advance<'c>(
        &self,
        context: &mut WorkerContext<'c>,
        sweep: &mut Sweep<WorkerContext<'c>>,
        shared: &PoolState,
    ) -> Result<(), MineError> {
        let without_run = shared.measure(Phase::Sweep, || sweep.probe_next_commit(context))?;
        shared.probes.fetch_add(without_run, Ordering::Relaxed);
        let mut record =
            |context: &mut WorkerContext<'c>, journal: &mut Journal, confirmed: Confirmed<_>, candidate| {
                let is_own = self.journals.history[confirmed.tests[0].rfc].id == candidate;
                let overwrite =
                    if is_own || self.journals.options.again { Overwrite::Always } else { Overwrite::Never };
                shared.recorder.record(context, journal, confirmed, overwrite)
            };
        shared.measure(Phase::Confirm, || sweep.conclude(context, &mut record))
    }

    /// Leaves a candidate pending. A later run tries it after all others.
    fn interrupt(&self, candidate: &Candidate, error: MineError, shared: &PoolState) -> Result<(), MineError> {
        let commit = self.journals.history[candidate.commit].id;
        tracing::warn!(commit = commit.short(), %error, "candidate left pending");
        self.journals.note_error(candidate)?;
        let mut work = shared.work.lock();
        work.failed_downloads +=
            usize::from(matches!(error, MineError::Probe(ProbeError::Plan(PlanError::Network(_)))));
        work.interrupted.push((commit, error));
        if work.failed_downloads == MAX_FAILED_DOWNLOADS {
            shared.control.cancel();
        }
        Ok(())
    }

    /// Stores a candidate that has left a sweep, or queues what is left of it.
    fn end<'c>(
        &self,
        candidate: Candidate,
        Ended { mut fix, error }: Ended<'c, WorkerContext<'c>>,
        depth: Depth,
        shared: &PoolState,
    ) -> Result<(), MineError> {
        if let Some(error) = error {
            shared.work.lock().tally.count_unfinished(&fix.report, fix.unfinished());
            return self.interrupt(&candidate, error, shared);
        }
        if self.journals.options.quick {
            fix.give_up_all()?;
        }
        let (done, yielded) = match depth {
            Depth::Coarse if fix.is_finished() => (1.0, 1.0),
            Depth::Coarse => (COARSE_WORK, COARSE_YIELD),
            Depth::Fine => (1.0 - COARSE_WORK, 1.0 - COARSE_YIELD),
        };
        let expected = candidate.potential * yielded;
        if fix.is_finished() {
            let mut report = fix.report;
            report.repositories = report.lacks_build().then_some(self.journals.repositories);
            shared.recorder.finish(&report)?;
            tracing::info!(commit = report.commit.short(), dropped = ?report.drop_reason(), "candidate finished");
            shared.work.lock().tally.count(report);
        } else {
            let Workload { queue, tally, .. } = &mut *shared.work.lock();
            enqueue(candidate, &fix, queue, tally);
        }
        let mut work = shared.work.lock();
        work.failed_downloads = 0;
        work.done += done;
        work.tally.expected += expected;
        Ok(())
    }
}

/// Queues a real fix for the work that it has left.
pub(super) fn enqueue(candidate: Candidate, fix: &RealFix, queue: &mut Queue, tally: &mut Tally) {
    let left = fix.unfinished();
    tally.count_unfinished(&fix.report, left);
    // Quick mining gives up on a fix at the end of its coarse work.
    if fix.is_finished() || fix.report.quick || fix.has_work(Depth::Coarse) {
        queue.add_coarse(candidate, fix.time_per_commit());
    } else {
        queue.add_fine(candidate, fix.time_per_commit(), left.tests as usize);
    }
}

impl PoolState<'_> {
    /// Waits while other workers may yet bring work.
    fn next_task(&self, jobs: usize) -> Result<Option<MiningTask>, MineError> {
        let mut work = self.work.lock();
        loop {
            self.control.check()?;
            match work.queue.next(jobs) {
                None if work.queue.is_active() => drop(self.queue_changed.wait_for(&mut work, PROGRESS_INTERVAL)),
                task => return Ok(task),
            }
        }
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
