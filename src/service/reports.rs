//! What miners on other machines have finished.

use super::{Service, ServiceError, error::UnknownRegression, verification};
use crate::{
    model::{CandidateReport, CommitId, RegressionId, StatusEvent},
    store::StoreError,
};

/// The reports of those commits that have one, and whose regressions are still whole.
pub fn finished_candidates(service: &Service, commits: Vec<CommitId>) -> Result<Vec<CandidateReport>, ServiceError> {
    let mut finished = Vec::new();
    for report in service.store()?.reports(commits)? {
        match present_ids(service, &report) {
            Ok(_) => finished.push(report),
            Err(ServiceError::Report(_)) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(finished)
}

/// Stores the report of a worker. A package alone proves nothing, but the report says that it has been confirmed.
pub fn accept_report(service: &Service, report: &CandidateReport) -> Result<(), ServiceError> {
    let store = service.store()?;
    for id in present_ids(service, report)? {
        let stored = store.update_regression(id, |stored| stored.record.apply(StatusEvent::ConfirmedByWorker))?;
        verification::replace_listed(service, &stored.record)?;
    }
    Ok(store.put_reports(std::slice::from_ref(report))?)
}

/// The present ids of a report's regressions. Fails if one of them has no package here.
fn present_ids(service: &Service, report: &CandidateReport) -> Result<Vec<RegressionId>, ServiceError> {
    let store = service.store()?;
    let mut ids = Vec::new();
    for id in report.regressions() {
        match store.regression(&id.into()) {
            Ok(stored) if stored.bundle.is_some() => ids.push(stored.record.id),
            Ok(_) | Err(StoreError::UnknownId(_)) => return Err(UnknownRegression(id).into()),
            Err(error) => return Err(error.into()),
        }
    }
    Ok(ids)
}
