//! One stretch of mining on one repository. However it ends, it tells what has become of the candidates.

use std::{
    collections::{BTreeSet, HashMap},
    panic::{AssertUnwindSafe, catch_unwind},
    path::PathBuf,
    sync::Arc,
};

use parking_lot::Mutex;

use crate::{
    mine::{Mining, Tally},
    model::{CandidateReport, CommitId, Control, Event, Funnel},
    probe::Engine,
    service::{Service, ServiceError, error::ProjectError, mining},
    store::Store,
};

pub(super) struct Slice {
    pub tally: Tally,
    /// How many of the tally's regressions are new.
    pub found: usize,
    pub error: Option<ServiceError>,
    pub log: Option<PathBuf>,
}

/// Makes an error of a panic, so that a bug that one repository brings out costs no other.
pub(super) fn contain<T>(work: impl FnOnce() -> Result<T, ServiceError>) -> Result<T, ServiceError> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err(ProjectError::Panicked.into()))
}

pub(super) fn run(
    service: &Service,
    engine: &Arc<Engine>,
    mining: &Mining,
    store: &Store,
    control: &Control,
) -> Result<Slice, ServiceError> {
    let commits = commits_in_scope(mining)?;
    let before = store.reports(commits.iter().copied())?;
    let known: BTreeSet<_> = before.iter().flat_map(CandidateReport::regressions).collect();
    let outdated = before.into_iter().filter(|report| !mining.is_final(report, engine));
    let outdated: HashMap<_, _> = outdated.map(|report| (report.commit, report)).collect();

    let scanned = Arc::new(Mutex::new(Funnel::default()));
    let latest = scanned.clone();
    let listener = control.clone();
    let control = control.heard_by(move |event| {
        if let Event::Mining { progress } = &event {
            latest.lock().clone_from(&progress.funnel);
        }
        listener.emit(event);
    });
    let (result, log) = mining::run_logged(service, engine, mining, store, &control);
    let (tally, error) = match result {
        Ok(tally) => (tally, None),
        Err(error) => {
            let mut reports = store.reports(commits)?;
            reports.retain(|report| outdated.get(&report.commit) != Some(report));
            (recount(&scanned.lock(), reports), Some(error))
        }
    };
    Ok(Slice { found: tally.regressions.difference(&known).count(), tally, error, log })
}

fn commits_in_scope(mining: &Mining) -> Result<Vec<CommitId>, ServiceError> {
    let Mining { repo, options, .. } = mining;
    let named = options.fixes.iter().map(|fix| repo.resolve(fix)).collect::<Result<BTreeSet<_>, _>>()?;
    let mut commits = Vec::new();
    for commit in if named.is_empty() { mining.commits()? } else { named.into_iter().collect() } {
        let date = repo.date(commit)?;
        if options.since.is_none_or(|since| date >= since) && options.until.is_none_or(|until| date <= until) {
            commits.push(commit);
        }
    }
    Ok(commits)
}

/// The tally of a run that has not returned one, from its last progress and the reports that it has stored.
fn recount(last: &Funnel, reports: Vec<CandidateReport>) -> Tally {
    let candidates = last.candidates.max(reports.len() as u64);
    let regressions: BTreeSet<_> = reports.iter().flat_map(CandidateReport::regressions).collect();
    let mut funnel = Funnel { commits: last.commits, candidates, pending: candidates, ..Funnel::default() };
    funnel.regressions = regressions.len() as u64;
    reports.iter().for_each(|report| funnel.count(report));
    Tally { funnel, reports, regressions, ..Tally::default() }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::ErrorKind;

    #[test]
    fn a_panic_becomes_an_error() {
        assert_eq!(contain::<()>(|| panic!("on purpose")).unwrap_err().kind(), ErrorKind::Environment);
    }
}
