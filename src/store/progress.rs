//! Mining progress: what became of each candidate fix. A commit is the same in any clone or fork.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use super::{
    error::{IoContext, StoreError},
    handle::Store,
    layout,
    table::Table,
};
use crate::model::{CandidateReport, CommitId, Digest};

pub(super) const REPORTS: Table<CandidateReport> = Table::new("reports", 1);
/// By candidate, the blob with the log of the failed build that it was dropped for.
const BUILD_LOGS: Table<Digest> = Table::new("build-logs", 1);

impl Store {
    /// The folder for the journals of a candidate that is not finished. It need not exist.
    pub fn unfinished_dir(&self, commit: CommitId) -> PathBuf {
        self.unfinished.join(commit.to_string())
    }

    /// This store, with those folders in another data folder, where they outlast it.
    pub fn with_unfinished_in(self, data: &Path) -> Self {
        Self { unfinished: data.join(layout::UNFINISHED), ..self }
    }

    /// Removes that folder.
    pub fn forget_unfinished(&self, commit: CommitId) -> Result<(), StoreError> {
        let dir = self.unfinished_dir(commit);
        match fs::remove_dir_all(&dir) {
            // Another process may be mining the same commit.
            Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::DirectoryNotEmpty) => Ok(()),
            removed => removed.at(&dir),
        }
    }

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
        let keep_log = |report: &CandidateReport| {
            let log = report.drop_reason().and_then(|reason| report.build_logs.get(&reason));
            log.filter(|log| !log.is_empty()).map(|log| self.keep_json(log)).transpose()
        };
        let logs = reports.iter().map(keep_log).collect::<Result<Vec<_>, _>>()?;
        self.transact(|transaction| {
            for (report, log) in reports.iter().zip(&logs) {
                transaction.put(&REPORTS, report.commit, report);
                match log {
                    Some(log) => transaction.put(&BUILD_LOGS, report.commit, log),
                    None => transaction.delete(&BUILD_LOGS, report.commit),
                }
            }
            Ok(())
        })
    }

    /// The log of the failed build that a candidate was dropped for. `None` also if its blob is lost.
    pub fn build_log(&self, commit: CommitId) -> Result<Option<String>, StoreError> {
        Ok(self.get(&BUILD_LOGS, commit)?.and_then(|log| self.blobs.get_json(log).ok()))
    }
}
