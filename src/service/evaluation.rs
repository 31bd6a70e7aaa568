//! Test selection on the store's regressions: scoring techniques, and sparing a grade the tests that a patch leaves alone.

use std::{collections::BTreeSet, time::Duration};

use super::{Service, ServiceError, measurements, regressions, replay};
use crate::{
    model::{Control, ErrorKind, RegressionId, Status, TestId, Version},
    package::Replay,
    probe::Executor,
    suite::{
        CompiledModule, Evaluation, EvaluationCase, LeftOut, Level, ProjectChanges, Proposal, Runner, Score, Scored,
        SuiteError, TestBatch, TestRecord,
    },
    workspace::{Suite, SuiteSetup, WorkspaceError},
};

pub struct EvaluationOptions {
    pub query: String,
    pub limit: usize,
    pub level: Level,
    pub seed: u64,
    pub solver_limit: Duration,
    pub jobs: usize,
    pub proposals: Vec<Proposal>,
}

pub fn evaluate(service: &Service, options: &EvaluationOptions, control: &Control) -> Result<Evaluation, ServiceError> {
    let mut matches = Vec::new();
    for stored in regressions::load(service, regressions::matching_ids(service, &options.query)?)? {
        if matches.len() == options.limit {
            break;
        }
        let record = stored?.record;
        matches.extend((record.status != Status::Broken).then_some((record.id, record.project)));
    }
    let mut evaluation = Evaluation::default();
    for (number, (id, project)) in (1..).zip(matches.iter().cloned()) {
        control.note(format!("Scoring {id} of {project} ({number} of {}).", matches.len()));
        let reason = match score(service, id, options, control) {
            Ok(Some((tests, scores))) => {
                evaluation.regressions.push(Scored { id, project, tests, scores });
                continue;
            }
            Ok(None) => "with the rest of its class, its test does not pass at wc under the name it has at ric".into(),
            Err(error) if error.kind() == ErrorKind::Cancelled || matches.len() == 1 => return Err(error),
            Err(error) => error.to_string(),
        };
        control.note(format!("Left out {id}: {reason}."));
        evaluation.left_out.push(LeftOut { id, reason });
    }
    evaluation.sum_up();
    if evaluation.regressions.is_empty() { Err(SuiteError::NothingScored.into()) } else { Ok(evaluation) }
}

fn score(
    service: &Service,
    id: RegressionId,
    options: &EvaluationOptions,
    control: &Control,
) -> Result<Option<(usize, Vec<Score>)>, ServiceError> {
    let replay = replay::load(service, id, control)?;
    let wc = measurements::suite_setup(service, &replay, Version::Wc, control)?;
    let record = &test_record(service, &replay, Version::Wc, &wc, options.jobs, control)?;
    let mut executor = Executor::new(&service.engine()?)?;
    let ric = &part(measurements::suite_setup(service, &replay, Version::Ric, control)?.suite(
        &replay,
        Version::Ric,
        &mut executor,
        control,
    )?)?;
    let EvaluationOptions { level, seed, solver_limit, ref proposals, .. } = *options;
    Ok(EvaluationCase {
        id,
        record,
        ric,
        sources: &executor.engine.classes.sources,
        level,
        seed,
        solver_limit,
        proposals,
    }
    .score(control)?)
}

/// The tests that pass at buggy, and that a patched suite would run just as they ran there.
pub(super) fn unaffected(
    service: &Service,
    replay: &Replay,
    buggy: &SuiteSetup,
    patched: &Suite,
    control: &Control,
) -> Result<BTreeSet<TestId>, ServiceError> {
    let record = test_record(service, replay, Version::Buggy, buggy, 1, control)?;
    Ok(ProjectChanges::between(&record, &[part(patched.clone())?])?.still_passing())
}

/// What each test of a version runs, by method and by line.
pub(super) fn test_record(
    service: &Service,
    replay: &Replay,
    version: Version,
    suite_setup: &SuiteSetup,
    jobs: usize,
    control: &Control,
) -> Result<TestRecord, ServiceError> {
    let text = measurements::measure_once(
        service,
        replay,
        ("record", TestRecord::FORMAT, version, suite_setup),
        control,
        |executor| {
            let suite = suite_setup.suite(replay, version, executor, control)?;
            let id = replay.record.id;
            control.note(format!(
                "Running the suite of {id} at {version} to learn what each test needs; this is done once."
            ));
            let class_limit = suite.class_limit();
            let method_limit = suite.method_limit();
            let nothing = TestRecord::default();
            let parts = &[part(suite)?];
            let changes = ProjectChanges::between(&nothing, parts)?;
            let mut record = changes.advance().map_err(WorkspaceError::from)?;
            let batches = TestBatch::by_class(changes.tests(), &record);
            Runner { parts, jobs, class_limit, method_limit, records_lines: true }.run(
                &batches,
                &mut record,
                &mut Vec::new(),
                executor,
                control,
            )?;
            Ok(record.to_text().map_err(WorkspaceError::from)?)
        },
    )?;
    Ok(TestRecord::from_text(&text).map_err(WorkspaceError::from)?)
}

fn part(suite: Suite) -> Result<CompiledModule, WorkspaceError> {
    Ok(CompiledModule::new(String::new(), suite)?)
}
