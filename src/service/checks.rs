//! Checking a regression whose critical changes are known, and storing what was found.

use super::{Service, ServiceError, regressions, sources};
use crate::{
    doubts, mine,
    model::{CommitId, Control, Mark, Side, Sides},
    package::Replay,
    probe::Executor,
    store::StoredRegression,
};

/// Runs the experiments. The caller holds the lock on the checks.
pub(super) fn check(
    service: &Service,
    replay: &Replay,
    executor: &mut Executor,
    control: &Control,
) -> Result<StoredRegression, ServiceError> {
    let store = service.store()?;
    let stored = regressions::get(service, replay.record.id)?;
    let reductions = Sides { ric: store.reduction(&stored, Side::Ric)?, rfc: store.reduction(&stored, Side::Rfc)? };
    let replay = &Replay { record: stored.record.clone(), ..replay.clone() };
    let checked = doubts::check(replay, &reductions, executor, control)?;
    let failure_since = failure_since(service, &stored, executor, control).or_else(|error| {
        control.check()?;
        control.note(format!("{}: the commit where the failure changes is not known: {error}", stored.record.id));
        Ok::<_, ServiceError>(None)
    })?;
    Ok(store.update_regression(stored.record.id, |present| {
        // Another process may have stored a smaller critical change meanwhile.
        if present.record.critical == stored.record.critical {
            present.record.checks = Some(checked.checks.clone());
            present.record.faulty_lines.clone_from(&checked.faulty_lines);
            present.record.failure_since = failure_since;
        }
    })?)
}

/// Searches the project's history, unless mining or a catalogue has the answer. A package from elsewhere names a
/// repository that nobody asked to clone.
fn failure_since(
    service: &Service,
    StoredRegression { record, is_imported, .. }: &StoredRegression,
    executor: &Executor,
    control: &Control,
) -> Result<Option<CommitId>, ServiceError> {
    if record.failure_since.is_some() || *is_imported || !record.marks.contains(&Mark::DifferentSignature) {
        return Ok(record.failure_since);
    }
    let repo = sources::clone_of(service, record.repository.as_deref(), &record.project, control)?;
    Ok(mine::find_onset(record, &repo, &executor.engine, control)?)
}
