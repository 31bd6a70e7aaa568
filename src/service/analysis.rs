//! Computing whatever regressions lack of their critical changes, tags and checks. Each result is stored as it comes.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    thread,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    Service, ServiceError, checks, critical_changes, engines,
    error::VerificationError,
    jobs::JobHandler,
    locks, origins,
    regressions::{self, parse_query},
    replay,
    runs::{self, Replayed},
    tagging, verification,
};
use crate::{
    critical::{CriticalError, DEFAULT_BUDGET, Method, Subject},
    mine::Rigour,
    model::{AnalysisStage, Control, Event, Record, RegressionId, Side, Status},
    package::Replay,
    probe::Executor,
    store::StoredRegression,
};

/// The name under which a batch counts its regressions.
pub(super) const PROGRESS: &str = "Checking";

/// The job that follows mining: it analyses whatever waits for that.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct AnalyseAll {}

impl JobHandler for AnalyseAll {
    fn run(&self, service: &Service, control: &Control) -> Result<Value, ServiceError> {
        Ok(json!({ "analysed": analyse_all(service, "", DEFAULT_BUDGET, control)? }))
    }
}

/// Analyses the matches that wait for it, also those that come meanwhile. Gives the ids of those that it
/// has finished.
pub fn analyse_all(
    service: &Service,
    query: &str,
    budget: Duration,
    control: &Control,
) -> Result<Vec<RegressionId>, ServiceError> {
    let mut tried = Vec::new();
    let mut finished = Vec::new();
    let mut failure = None;
    loop {
        let mut waiting = awaiting(service, query)?;
        waiting.retain(|id| !tried.contains(id));
        if waiting.is_empty() {
            return failure.map_or(Ok(finished), Err);
        }
        let done = Batch { budget, jobs: 1, redo: Redo::Nothing }.run(service, &waiting, control);
        control.check()?;
        finished.extend(done.records.iter().filter(|record| record.is_checked()).map(|record| record.id));
        failure = failure.or(done.errors.into_iter().map(|(_, error)| error).next());
        tried.extend(waiting);
    }
}

/// The matches that lack an analysis, by project and in the order of their fixes, so that each is compiled from a
/// neighbour. Only verified ones count, as imported code is not run unasked.
pub fn awaiting(service: &Service, query: &str) -> Result<Vec<RegressionId>, ServiceError> {
    let query = parse_query(query)?.narrowed("status:verified (analysed:no OR checked:no)");
    regressions::ids_by_fix(service, &query)
}

/// The matches that a user means by asking for their checks, in the same order.
pub fn to_check(service: &Service, query: &str, redo: Redo) -> Result<Vec<RegressionId>, ServiceError> {
    let filter = if redo == Redo::Checks { "-status:broken" } else { "-status:broken checked:no" };
    regressions::ids_by_fix(service, &parse_query(query)?.narrowed(filter))
}

/// What is computed although it is stored.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Redo {
    Nothing,
    Checks,
}

/// How some regressions are analysed.
pub struct Batch {
    /// For each critical change.
    pub budget: Duration,
    /// How many regressions at once.
    pub jobs: usize,
    pub redo: Redo,
}

/// What became of the regressions that a batch reached, in the order given.
#[derive(Default)]
pub struct Analysed {
    pub records: Vec<Record>,
    pub errors: Vec<(RegressionId, ServiceError)>,
}

impl Batch {
    /// One that cannot be analysed does not keep the others waiting. Once `control` is cancelled, the rest is left.
    pub fn run(&self, service: &Service, ids: &[RegressionId], control: &Control) -> Analysed {
        let next = AtomicUsize::new(0);
        let results = Mutex::new(Vec::new());
        let progress = |done: usize| {
            control.emit(Event::Transfer { what: PROGRESS.into(), done: done as u64, total: ids.len() as u64 })
        };
        let work = || {
            let mut executor = None;
            while let place = next.fetch_add(1, Ordering::Relaxed)
                && let Some(&id) = ids.get(place)
            {
                progress(results.lock().len());
                let result = self.analyse(service, id, &mut executor, control);
                match &result {
                    Err(_) if control.check().is_err() => break,
                    Err(error) => control.note(format!("{id}: {error}")),
                    Ok(_) => {}
                }
                results.lock().push((place, result));
            }
        };
        thread::scope(|scope| (0..self.jobs.min(ids.len())).for_each(|_| drop(scope.spawn(work))));
        if !ids.is_empty() {
            progress(ids.len());
        }
        let mut results = results.into_inner();
        results.sort_by_key(|(place, _)| *place);
        let mut analysed = Analysed::default();
        for (place, result) in results {
            match result {
                Ok(stored) => analysed.records.push(stored.record),
                Err(error) => analysed.errors.push((ids[place], error)),
            }
        }
        analysed
    }

    /// Computes what a regression lacks of its critical changes, then its tags, and then its checks. `executor` keeps
    /// the JVMs for the next one.
    pub fn analyse(
        &self,
        service: &Service,
        id: RegressionId,
        executor: &mut Option<Executor>,
        control: &Control,
    ) -> Result<StoredRegression, ServiceError> {
        let replay = load_verified(service, id, control)?;
        let id = replay.record.id;
        let engine = engines::for_replay(service, &replay)?;
        let own = executor.take().filter(|executor| Arc::ptr_eq(&executor.engine, &engine));
        let executor = executor.insert(own.map_or_else(|| Executor::new(&engine), Ok)?);
        for side in Side::ALL {
            control.emit(Event::Analysing { id, stage: side.into() });
            self.reduce(service, &replay, side, executor, control)?;
        }
        control.emit(Event::Analysing { id, stage: AnalysisStage::Tags });
        tagging::retag(service, &replay, executor, control)?;
        let _lock = locks::acquire(service, format!("{id}-checks"), control)?;
        let stored = regressions::get(service, id)?;
        // A reduction that ran out of time says nothing yet about the size of a fix, or about its cause.
        if !stored.is_fully_analysed() || stored.record.is_checked() && self.redo == Redo::Nothing {
            return Ok(stored);
        }
        control.emit(Event::Analysing { id, stage: AnalysisStage::Checks });
        checks::check(service, &replay, executor, control)
    }

    fn reduce(
        &self,
        service: &Service,
        replay: &Replay,
        side: Side,
        executor: &mut Executor,
        control: &Control,
    ) -> Result<(), ServiceError> {
        let id = replay.record.id;
        let store = service.store()?;
        let _lock = locks::acquire(service, format!("{id}-{side}"), control)?;
        let stored = regressions::get(service, id)?;
        if stored.is_analysed(side) && !store.reduction(&stored, side)?.is_some_and(|known| known.is_outdated()) {
            return Ok(());
        }
        let out_of_time = format!("{id}: reducing {side} did not end within the budget; give a larger --budget");
        if stored.analysis.spent_budgets[side].is_some_and(|spent| spent >= self.budget) {
            control.note(out_of_time);
            return Ok(());
        }
        let start = Instant::now();
        let reduced = Subject::new(replay, side).reduce(Method::default(), self.budget, executor, control);
        // Stopped and not out of time, it is left for the next start.
        control.check()?;
        match reduced {
            Ok(reduction) => {
                critical_changes::keep_reduction(service, id, &reduction)?;
                if reduction.critical.minimal {
                    return Ok(());
                }
                if start.elapsed() < self.budget {
                    let probes = reduction.probe_count();
                    store.update_regression(id, |stored| stored.analysis.spent_probes[side] = Some(probes))?;
                } else {
                    control.note(out_of_time);
                    store.update_regression(id, |stored| stored.analysis.spent_budgets[side] = Some(self.budget))?;
                }
            }
            Err(CriticalError::Probe(error)) => return Err(error.into()),
            Err(error) => {
                control.note(format!("{id}: {error}"));
                store.update_regression(id, |stored| stored.analysis.obstacles[side] = Some(error.to_string()))?;
            }
        }
        Ok(())
    }
}

/// The contents of a regression. One that came in a package has to replay first.
fn load_verified(service: &Service, id: RegressionId, control: &Control) -> Result<Replay, ServiceError> {
    origins::download(service, id, control)?;
    verification::verify_catalogued(service, id, Rigour::Thorough, control)?;
    if regressions::get(service, id)?.record.status == Status::Packaged {
        let Replayed { record, outcomes } = runs::verify(service, id, &control.without_console())?;
        if let Some(reason) = record.status_reason {
            return Err(VerificationError::Broken { id, reason }.into());
        }
        if let Some((&version, _)) = outcomes.0.iter().find(|(_, outcome)| outcome.inconclusive) {
            return Err(VerificationError::Inconclusive { id, version }.into());
        }
    }
    replay::load(service, id, control)
}
