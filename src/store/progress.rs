//! Mining progress: what became of each candidate fix. A commit is the same in any clone or fork.

use super::{error::StoreError, handle::Store, table::Table};
use crate::model::{CandidateReport, CommitId};

pub const REPORTS: Table<CandidateReport> = Table::new("reports", 1);

impl Store {
    pub fn report(&self, commit: CommitId) -> Result<Option<CandidateReport>, StoreError> {
        self.get(&REPORTS, commit)
    }

    /// The reports of those commits that have one.
    pub fn reports(&self, commits: impl IntoIterator<Item = CommitId>) -> Result<Vec<CandidateReport>, StoreError> {
        self.get_many(&REPORTS, commits)
    }

    pub fn all_reports(&self) -> Result<Vec<CandidateReport>, StoreError> {
        Ok(self.scan(&REPORTS, "")?.into_iter().map(|(_, report)| report).collect())
    }

    /// Stores reports. A report says that its commit needs no more work, so store its regressions first.
    pub fn put_reports(&self, reports: &[CandidateReport]) -> Result<(), StoreError> {
        self.transact(|transaction| {
            reports.iter().for_each(|report| transaction.put(&REPORTS, report.commit, report));
            Ok(())
        })
    }
}
