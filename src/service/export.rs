//! The matches of a query, as a folder for another tool.

use std::{collections::HashSet, path::Path};

use parking_lot::Mutex;
use serde::Serialize;

use super::{
    Service, ServiceError,
    analysis::{Batch, Redo},
    d4j,
    error::ReplayError,
    evaluation, measurements, parallel, regressions, replay,
};
use crate::{
    critical::DEFAULT_BUDGET,
    export::{
        ExportError, ExportFolder, ExportFormat, Exported, StatementKind, Task, TaskFacts, gzoltar, harbor,
        szz::{self, GroundTruth},
    },
    model::{Control, RegressionId, Version},
    package::Replay,
    workspace::WorkspaceError,
};

#[derive(Debug, Clone, Copy)]
pub struct ExportOptions {
    pub format: ExportFormat,
    pub statement: StatementKind,
    /// How many regressions are measured at once.
    pub jobs: usize,
}

#[derive(Debug, Default, Serialize)]
pub struct ExportOutcome {
    pub regressions: Vec<Exported>,
    /// The matches that could not be given in the format.
    pub left_out: Vec<LeftOut>,
}

#[derive(Debug, Serialize)]
pub struct LeftOut {
    pub id: RegressionId,
    pub reason: String,
}

/// Writes the matches to `dir`. If none can be written, the folder stays as it is.
pub fn export(
    service: &Service,
    query: &str,
    dir: &Path,
    ExportOptions { format, statement, jobs }: ExportOptions,
    control: &Control,
) -> Result<ExportOutcome, ServiceError> {
    let ids = matches(service, query)?;
    if ids.is_empty() {
        return Err(ReplayError::NoMatch(query.into()).into());
    }
    let folder = ExportFolder::create(dir, format)?;
    let outcome = match format {
        ExportFormat::Harbor => convert_each(service, &ids, jobs, control, |replay| {
            Ok(harbor::write(&folder, &task(service, replay, statement, control)?)?)
        })?,
        ExportFormat::Gzoltar => {
            convert_each(service, &ids, jobs, control, |replay| write_spectrum(service, &folder, replay, control))?
        }
        ExportFormat::Defects4j => {
            let home = d4j::Home::new(service, &folder);
            let outcome = convert_each(service, &ids, jobs, control, |replay| home.add(&replay, control))?;
            home.finish()?;
            outcome
        }
        ExportFormat::Szz => write_ground_truth(service, &folder, ids, control)?,
    };
    if !outcome.regressions.is_empty() {
        folder.finish(&outcome.regressions)?;
    }
    Ok(outcome)
}

/// The ids of the matches by project, oldest fix first.
pub(super) fn matches(service: &Service, query: &str) -> Result<Vec<RegressionId>, ServiceError> {
    service.source_store()?;
    regressions::ids_by_fix(service, query)
}

/// Hands each regression to `convert`, which gives the path that it has written. One that does not suit the format or
/// no longer works is left out. Any other error ends the work.
pub(super) fn convert_each(
    service: &Service,
    ids: &[RegressionId],
    jobs: usize,
    control: &Control,
    convert: impl Fn(Replay) -> Result<String, ServiceError> + Sync,
) -> Result<ExportOutcome, ServiceError> {
    let seen = Mutex::new(HashSet::new());
    let failure = Mutex::new(None);
    let queue = control.child();
    let results = parallel::map(ids, jobs, "Exporting", &queue, |&id, (): &mut ()| {
        let converted = replay::load(service, id, control).and_then(|replay| {
            let (id, project) = (replay.record.id, replay.record.project.clone());
            // Two rows of a list may turn out to be one regression.
            let is_first = seen.lock().insert(id);
            is_first.then(|| Ok(Exported { id, project, path: convert(replay)? })).transpose()
        });
        match converted {
            Ok(exported) => exported.map(Ok),
            Err(
                error @ (ServiceError::Verification(_)
                | ServiceError::Workspace(WorkspaceError::Unbuildable { .. })
                | ServiceError::Export(ExportError::Unsuitable(_))),
            ) => {
                control.note(format!("Left out {id}: {error}."));
                Some(Err(LeftOut { id, reason: error.to_string() }))
            }
            Err(error) => {
                failure.lock().get_or_insert(error);
                queue.cancel();
                None
            }
        }
    });
    failure.into_inner().map_or(Ok(()), Err)?;
    let mut outcome = ExportOutcome::default();
    for result in results?.into_iter().flatten() {
        match result {
            Ok(exported) => outcome.regressions.push(exported),
            Err(left_out) => outcome.left_out.push(left_out),
        }
    }
    Ok(outcome)
}

/// A regression as a task, with all that has to be measured for that.
pub(super) fn task(
    service: &Service,
    replay: Replay,
    statement: StatementKind,
    control: &Control,
) -> Result<Task, ServiceError> {
    let buggy = measurements::suite_setup(service, &replay, Version::Buggy, control)?;
    let baseline = measurements::baseline(service, &replay, &buggy, control)?;
    let facts = measurements::measure_once(service, &replay, ("task", &buggy, &baseline), control, |executor| {
        Ok(TaskFacts::measure(&replay, &buggy, &baseline, executor, control)?)
    })?;
    let failures = measurements::failures(service, &replay, &buggy, control)?;
    Ok(Task::new(replay, buggy, baseline, facts, &failures, statement)?)
}

fn write_spectrum(
    service: &Service,
    folder: &ExportFolder,
    mut replay: Replay,
    control: &Control,
) -> Result<String, ServiceError> {
    if !replay.record.is_checked() {
        let batch = Batch { budget: DEFAULT_BUDGET, jobs: 1, redo: Redo::Nothing };
        replay.record = batch.analyse(service, replay.record.id, &mut None, control)?.record;
    }
    let buggy = measurements::suite_setup(service, &replay, Version::Buggy, control)?;
    let baseline = measurements::baseline(service, &replay, &buggy, control)?;
    let record = evaluation::test_record(service, &replay, Version::Buggy, &buggy, 1, control)?;
    let failures = measurements::failures(service, &replay, &buggy, control)?;
    Ok(gzoltar::write(folder, &replay, &record, &baseline, &failures)?)
}

/// This needs the records alone, so nothing is cloned or run.
fn write_ground_truth(
    service: &Service,
    folder: &ExportFolder,
    mut ids: Vec<RegressionId>,
    control: &Control,
) -> Result<ExportOutcome, ServiceError> {
    ids.sort_unstable();
    let mut truth = GroundTruth::default();
    let mut outcome = ExportOutcome::default();
    let mut unproven = 0;
    for stored in regressions::load(service, ids)? {
        control.check()?;
        let record = stored?.record;
        if truth.add(&record) {
            outcome.regressions.push(Exported { id: record.id, project: record.project, path: szz::FILE.into() });
        } else {
            unproven += 1;
        }
    }
    if unproven > 0 {
        control.note(format!(
            "Skipped {unproven} whose inducing commit is not exact, not verified, or of a broken entry."
        ));
    }
    truth.write(folder)?;
    Ok(outcome)
}
