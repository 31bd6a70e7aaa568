//! What miners on other machines have finished.

use super::{Service, ServiceError};
use crate::{
    model::{CandidateReport, CommitId, ErrorKind, RegressionId, Status},
    store::StoreError,
};

#[derive(Debug, thiserror::Error)]
#[error("the report names the regression {0}, of which there is no package here; import that first")]
pub struct UnknownRegression(RegressionId);

impl UnknownRegression {
    pub fn kind(&self) -> ErrorKind {
        ErrorKind::BadInput
    }
}

impl Service {
    /// Of those commits that have one, and whose regressions are still whole.
    pub fn finished_candidates(&self, commits: Vec<CommitId>) -> Result<Vec<CandidateReport>, ServiceError> {
        let mut finished = Vec::new();
        for report in self.store()?.reports(commits)? {
            if self.present_ids(&report)?.is_ok() {
                finished.push(report);
            }
        }
        Ok(finished)
    }

    /// A package alone proves nothing, but its miner's report says that it has been confirmed.
    pub fn accept_report(&self, report: &CandidateReport) -> Result<(), ServiceError> {
        let store = self.store()?;
        for id in self.present_ids(report)?? {
            let stored = store.update_regression(id, |stored| {
                if stored.record.status == Status::Packaged {
                    stored.record.status = Status::Verified;
                }
            })?;
            self.absorb_listed(&stored.record)?;
        }
        Ok(store.put_reports(std::slice::from_ref(report))?)
    }

    fn present_ids(
        &self,
        report: &CandidateReport,
    ) -> Result<Result<Vec<RegressionId>, UnknownRegression>, ServiceError> {
        let (store, mut ids) = (self.store()?, Vec::new());
        for id in report.regressions() {
            match store.regression(&id.into()) {
                Ok(stored) if stored.bundle.is_some() => ids.push(stored.record.id),
                Ok(_) | Err(StoreError::UnknownId(_)) => return Ok(Err(UnknownRegression(id))),
                Err(error) => return Err(error.into()),
            }
        }
        Ok(Ok(ids))
    }
}
