//! Candidates that were dropped because something did not build. Other Maven repositories may cure that.

use std::collections::HashSet;

use crate::{
    model::{CandidateReport, CommitId, Digest, DropReason},
    store::{REPORTS, Store, StoreError, Table},
};

/// The Maven repositories that each candidate was tried with.
const TRIED_WITH: Table<(CommitId, Digest)> = Table::new("unbuilt", 1);

fn is_unbuilt(report: &CandidateReport) -> bool {
    report.drop_reason().is_some_and(|reason| reason.is_failed_build() || reason == DropReason::HistoryUnbuildable)
}

/// Forgets the reports of those commits that did not build, unless they were tried with these very repositories.
pub(super) fn reopen(store: &Store, commits: Vec<CommitId>, repositories: Digest) -> Result<(), StoreError> {
    let unbuilt: Vec<_> = store.reports(commits)?.into_iter().filter(is_unbuilt).map(|report| report.commit).collect();
    let tried: HashSet<_> = store.get_many(&TRIED_WITH, unbuilt.iter().copied())?.into_iter().collect();
    store.transact(|batch| {
        for commit in unbuilt.iter().filter(|commit| !tried.contains(&(**commit, repositories))) {
            batch.delete(&REPORTS, commit);
        }
        Ok(())
    })
}

/// Notes the repositories with which these reports came about.
pub(super) fn note(store: &Store, reports: &[CandidateReport], repositories: Digest) -> Result<(), StoreError> {
    store.transact(|batch| {
        for report in reports.iter().filter(|report| is_unbuilt(report)) {
            batch.put(&TRIED_WITH, report.commit, &(report.commit, repositories));
        }
        Ok(())
    })
}
