//! Finding and reading the critical part of a regression's changes.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Service, ServiceError, engines, jobs::JobHandler, locks, regressions, replay, tagging};
use crate::{
    critical::{Edited, Method, SplitDiff, Subject},
    model::{Control, Reduction, RegressionId, Side},
    probe::Executor,
    store::StoredRegression,
};

/// The job of reducing one change.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CriticalRequest {
    pub regression: RegressionId,
    pub of: Side,
    #[serde(flatten)]
    pub method: Method,
    pub budget: Duration,
    /// Whether to search even if a minimal result is stored.
    pub again: bool,
}

impl JobHandler for CriticalRequest {
    fn run(&self, service: &Service, control: &Control) -> Result<Value, ServiceError> {
        let reduction = reduce(service, self, control)?;
        control.check()?;
        Ok(json!(reduction))
    }
}

/// Finds a critical change. The stored result is reused, unless it was cut short or another is asked for. If `control`
/// is cancelled during the search, the best result so far is stored and returned.
pub fn reduce(service: &Service, request: &CriticalRequest, control: &Control) -> Result<Reduction, ServiceError> {
    let replay = replay::load(service, request.regression, control)?;
    let side = request.of;
    let id = replay.record.id;
    let _lock = locks::acquire(service, format!("{id}-{side}"), control)?;
    let known = service.store()?.reduction(&regressions::get(service, id)?, side)?;
    if let Some(known) = known.filter(|it| it.is_final() && !request.again && request.method == Method::default()) {
        return Ok(known);
    }
    let mut executor = Executor::new(&engines::for_replay(service, &replay)?)?;
    let reduction = Subject::new(&replay, side).reduce(request.method, request.budget, &mut executor, control)?;
    keep_reduction(service, id, &reduction)?;
    if control.check().is_ok() {
        tagging::retag(service, &replay, &mut executor, control)?;
    }
    Ok(reduction)
}

/// Stores a reduction, unless a better one is stored.
pub(super) fn keep_reduction(service: &Service, id: RegressionId, reduction: &Reduction) -> Result<(), ServiceError> {
    let store = service.store()?;
    let side = reduction.of;
    let known = store.reduction(&regressions::get(service, id)?, side)?;
    if known.is_none_or(|known| reduction.is_as_good_as(&known)) {
        let blob = store.keep_json(reduction)?;
        store.update_regression(id, |stored| {
            stored.record.set_critical(side, Some(reduction.critical.clone()));
            stored.analysis.reductions[side] = Some(blob);
            stored.analysis.obstacles[side] = None;
        })?;
    }
    Ok(())
}

/// The change of one side, cut into the same units as for the stored result.
pub(super) fn change_of(
    service: &Service,
    subject: &Subject,
    stored: &StoredRegression,
    side: Side,
) -> Result<SplitDiff, ServiceError> {
    Ok(subject.change(service.store()?.reduction(stored, side)?.is_some_and(|it| it.verbatim))?)
}

/// The recommended changes as annotations have edited them.
pub fn edited(service: &Service, id: RegressionId, side: Side, control: &Control) -> Result<Edited, ServiceError> {
    let replay = replay::load(service, id, control)?;
    let stored = regressions::get(service, id)?;
    Ok(change_of(service, &Subject::new(&replay, side), &stored, side)?.edited(
        &stored.record,
        &stored.curation,
        side,
    )?)
}
