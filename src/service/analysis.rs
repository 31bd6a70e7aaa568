//! Computing whatever regressions lack of their critical changes and tags.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    Service, ServiceError, critical_changes, engines,
    jobs::JobHandler,
    locks,
    regressions::{self, parse_query},
    replay, tagging,
};
use crate::{
    critical::{CriticalError, DEFAULT_BUDGET, Method, Subject},
    model::{Control, Event, RegressionId, Side},
    probe::Executor,
    store::StoredRegression,
};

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
    let mut done = Vec::new();
    let mut finished = Vec::new();
    let mut executor = None;
    let mut failure = None;
    loop {
        let waiting = awaiting(service, query)?;
        let waiting: Vec<_> = waiting.into_iter().filter(|id| !done.contains(id)).collect();
        let total = (done.len() + waiting.len()) as u64;
        if waiting.is_empty() {
            return failure.map_or(Ok(finished), Err);
        }
        for id in waiting {
            control.emit(Event::Transfer { what: "Finding critical changes".into(), done: done.len() as u64, total });
            // One that cannot be analysed must not keep the later ones waiting.
            match analyse(service, id, budget, &mut executor, control) {
                Ok(stored) => finished.extend(stored.is_fully_analysed().then_some(id)),
                Err(error) => {
                    control.check()?;
                    control.note(format!("{id}: {error}"));
                    failure.get_or_insert(error);
                }
            }
            done.push(id);
        }
    }
}

/// The matches that lack an analysis, by project and in the order of their fixes, so that each is compiled from a
/// neighbour. Only verified ones count, as imported code is not run unasked.
pub fn awaiting(service: &Service, query: &str) -> Result<Vec<RegressionId>, ServiceError> {
    let query = parse_query(query)?.narrowed("status:verified analysed:no");
    regressions::ids_by_fix(service, &query)
}

/// Computes what a regression lacks of its critical changes, each within the budget, and then its tags.
/// `executor` keeps the JVMs for the next one.
pub fn analyse(
    service: &Service,
    id: RegressionId,
    budget: Duration,
    executor: &mut Option<Executor>,
    control: &Control,
) -> Result<StoredRegression, ServiceError> {
    let replay = replay::load(service, id, control)?;
    let id = replay.record.id;
    let engine = engines::for_replay(service, &replay)?;
    let own = executor.take().filter(|executor| std::sync::Arc::ptr_eq(&executor.engine, &engine));
    let executor = executor.insert(own.map_or_else(|| Executor::new(&engine), Ok)?);
    for side in Side::ALL {
        let _lock = locks::acquire(service, format!("{id}-{side}"), control)?;
        let stored = regressions::get(service, id)?;
        if stored.is_analysed(side) {
            continue;
        }
        if stored.analysis.spent_budgets[side].is_some_and(|spent| spent >= budget) {
            control.note(format!("{id}: reducing {side} did not end within the budget; give a larger --budget"));
            continue;
        }
        let reduced = Subject::new(&replay, side).reduce(Method::default(), budget, executor, control);
        // Stopped and not out of time, it is left for the next start.
        control.check()?;
        match reduced {
            Ok(reduction) => {
                critical_changes::keep_reduction(service, id, &reduction)?;
                if !reduction.critical.minimal {
                    service
                        .store()?
                        .update_regression(id, |stored| stored.analysis.spent_budgets[side] = Some(budget))?;
                }
            }
            Err(CriticalError::Probe(error)) => return Err(error.into()),
            Err(error) => {
                control.note(format!("{id}: {error}"));
                let obstacle = Some(error.to_string());
                service
                    .store()?
                    .update_regression(id, |stored| stored.analysis.obstacles[side].clone_from(&obstacle))?;
            }
        }
    }
    tagging::retag(service, &replay, executor, control)
}
