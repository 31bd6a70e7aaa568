//! The threads that work through the candidates, and the one that tells how far they are.

use std::{
    collections::BTreeSet,
    panic,
    sync::{
        Arc, Condvar, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicU64, Ordering},
    },
    thread,
    time::{Duration, Instant},
};

use super::{
    MineError, Options,
    potential::Churn,
    queue::{Queue, Task},
    record::Recorder,
    site::Site,
    sweep::sweep,
    validate::validate,
};
use crate::{
    git::{History, Repo},
    model::{CandidateReport, Control, ErrorKind, Event, Funnel, MiningProgress, RegressionId},
    probe::{Bench, Engine},
    store::Store,
};

const TICK: Duration = Duration::from_millis(250);
/// How much of a candidate's work is done, on average, once it is validated.
const VALIDATED: f64 = 0.3;

/// What has become of the candidates so far.
#[derive(Debug, Default)]
pub struct Tally {
    pub funnel: Funnel,
    pub reports: Vec<CandidateReport>,
    pub regressions: BTreeSet<RegressionId>,
}

impl Tally {
    pub(super) fn count(&mut self, report: CandidateReport) {
        self.funnel.count(&report);
        // A merge and the commit on its branch may lead to the same one.
        self.regressions.extend(report.regressions());
        self.funnel.regressions = self.regressions.len() as u64;
        self.reports.push(report);
    }
}

struct State {
    queue: Queue,
    tally: Tally,
    /// In candidates.
    work_done: f64,
}

pub(super) struct Crew<'a> {
    pub engine: &'a Arc<Engine>,
    pub store: &'a Store,
    pub repo: &'a Repo,
    pub history: &'a History,
    pub churn: Churn<'a>,
    pub options: &'a Options,
    pub start: Instant,
}

struct Shift<'a> {
    state: Mutex<State>,
    changed: Condvar,
    probes: AtomicU64,
    recorder: Recorder<'a>,
    control: Control,
}

impl Shift<'_> {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Crew<'_> {
    /// Ends when the queue is empty or the budget is spent. Each candidate is stored as it ends.
    pub fn run(&self, queue: Queue, tally: Tally, control: &Control) -> Result<Tally, MineError> {
        let (work, begun) = (tally.funnel.pending as f64, Instant::now());
        let shift = Shift {
            state: Mutex::new(State { queue, tally, work_done: 0.0 }),
            changed: Condvar::new(),
            probes: AtomicU64::new(0),
            recorder: Recorder::new(self.store),
            control: control.without_console(),
        };
        let results: Vec<_> = thread::scope(|scope| {
            // After a panic too, or the others would wait for its candidates for ever.
            let work_or_stop_all = || {
                let worked = panic::catch_unwind(panic::AssertUnwindSafe(|| self.work(&shift)));
                if !matches!(worked, Ok(Ok(()))) {
                    shift.control.cancel();
                }
                worked.unwrap_or_else(|cause| panic::resume_unwind(cause))
            };
            let threads: Vec<_> = (0..self.options.jobs).map(|_| scope.spawn(work_or_stop_all)).collect();
            while !threads.iter().all(|thread| thread.is_finished()) {
                let budget_left = self.options.budget.map(|budget| budget.saturating_sub(self.start.elapsed()));
                if budget_left == Some(Duration::ZERO) {
                    shift.control.cancel();
                }
                let state = shift.state();
                let estimate = (state.work_done > work / 20.0)
                    .then(|| begun.elapsed().mul_f64((work / state.work_done - 1.0).max(0.0)));
                let progress = MiningProgress {
                    project: self.repo.project.clone(),
                    funnel: state.tally.funnel.clone(),
                    probes: shift.probes.load(Ordering::Relaxed),
                    seconds_spent: self.start.elapsed().as_secs(),
                    seconds_left: estimate.into_iter().chain(budget_left).min().map(|left| left.as_secs()),
                };
                drop(state);
                control.emit(Event::Mining { progress });
                thread::sleep(TICK);
            }
            threads
                .into_iter()
                .map(|thread| thread.join().unwrap_or_else(|cause| panic::resume_unwind(cause)))
                .collect()
        });
        control.check()?;
        match results.into_iter().filter_map(Result::err).find(|error| error.kind() != ErrorKind::Cancelled) {
            Some(error) => Err(error),
            None => Ok(std::mem::take(&mut shift.state().tally)),
        }
    }

    fn work(&self, shift: &Shift) -> Result<(), MineError> {
        let mut bench = Bench::new(self.engine)?;
        bench.choice = self.options.engine;
        let mut site = Site::new(bench, self.repo, self.history, self.options.shortcuts, &shift.probes, &shift.control);
        let finish = |report: CandidateReport, work: f64| {
            self.store.put_reports(std::slice::from_ref(&report))?;
            let mut state = shift.state();
            state.tally.count(report);
            state.work_done += work;
            Ok(())
        };
        loop {
            shift.control.check()?;
            let mut state = shift.state();
            let task = match state.queue.next() {
                Some(task) => task,
                None if state.queue.validating == 0 => return Ok(()),
                None => {
                    drop(shift.changed.wait_timeout(state, TICK));
                    continue;
                }
            };
            drop(state);
            let start = Instant::now();
            match task {
                Task::Validate(candidates) => {
                    for candidate in candidates {
                        let validated = validate(&mut site, &candidate, &self.churn, self.options)?;
                        if validated.leads.is_empty() {
                            finish(validated.report, 1.0)?;
                        } else {
                            let mut state = shift.state();
                            state.queue.add(validated);
                            state.work_done += VALIDATED;
                        }
                    }
                    let queue = &mut shift.state().queue;
                    queue.validating -= 1;
                    queue.time_validating += start.elapsed();
                    shift.changed.notify_all();
                }
                Task::Sweep(fixes) => {
                    sweep(&mut site, fixes, self.options.quick, &shift.recorder, |report| {
                        finish(report, 1.0 - VALIDATED)
                    })?;
                    shift.state().queue.time_sweeping += start.elapsed();
                }
            }
        }
    }
}
