//! Selecting, reducing and ordering the tests of a folder.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    time::Duration,
};

use serde::Serialize;

use super::{Service, ServiceError};
use crate::{
    build::plan::BuildTool,
    model::{Control, ErrorKind, TestId},
    probe::{Executor, ProbeError},
    suite::{
        CompiledModule, Filters, Level, Mode, OrderStrategy, Ordering, ProjectChanges, Reason, Reduced,
        ReductionAlgorithm, Runner, SuiteError, TestBatch, TestOutcome, TestRecord, WorkingCopy,
    },
};

/// A folder, and how its tests are run.
pub struct Target {
    pub dir: PathBuf,
    /// The file of the record, if not the usual one.
    pub state: Option<PathBuf>,
    /// Where results will be written.
    pub report: Option<PathBuf>,
    /// The tool to use in a folder that has both builds.
    pub build: BuildTool,
    pub jobs: usize,
    /// The time limit for each class.
    pub timeout: Duration,
}

#[derive(Debug, Serialize)]
pub struct Selection {
    pub mode: Mode,
    pub total: usize,
    pub selected: Vec<TestId>,
    pub reasons: BTreeMap<TestId, Reason>,
    pub filters: Filters,
    /// Why everything is selected, if that is because there is no record.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub notice: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub results: Option<Vec<TestOutcome>>,
}

pub struct Priority {
    pub order: OrderStrategy,
    pub level: Level,
    pub seed: u64,
    /// The text of the change, if it is not what differs from the record.
    pub change: Option<String>,
    pub run: bool,
    pub budget: Option<Duration>,
}

#[derive(Debug, Serialize)]
pub struct Prioritized {
    pub by: OrderStrategy,
    pub order: Vec<TestId>,
    /// The results of the tests that ran within the budget.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub results: Option<Vec<TestOutcome>>,
}

/// A folder as it is now, and as it was.
struct OpenedFolder<'a> {
    target: &'a Target,
    copy: WorkingCopy,
    executor: Executor,
    parts: Vec<CompiledModule>,
    record: TestRecord,
    /// Why the record is empty.
    why_empty: Option<String>,
    /// Whether runs record lines. Probes on lines slow a test down far more than those on methods.
    records_lines: bool,
}

impl OpenedFolder<'_> {
    /// Keeps the record, also of a run that is cut short. A spent budget is no error.
    fn run(
        &mut self,
        batches: &[TestBatch],
        record: &mut TestRecord,
        budget: Option<Duration>,
        control: &Control,
    ) -> Result<Vec<TestOutcome>, SuiteError> {
        let destination = self.copy.destination()?;
        let mut outcomes = Vec::new();
        let Target { jobs, timeout, .. } = *self.target;
        let records_lines = self.records_lines;
        let runner = Runner { parts: &self.parts, jobs, class_limit: timeout, method_limit: timeout, records_lines };
        let within = budget.map_or(control.child(), |budget| control.with_budget(budget));
        let ended = runner.run(batches, record, &mut outcomes, &mut self.executor, &within);
        destination.finish(&record.encode()?)?;
        let is_spent = |error: &ProbeError| error.kind() == ErrorKind::Cancelled && control.check().is_ok();
        ended.or_else(|error| if is_spent(&error) { Ok(()) } else { Err(error) })?;
        Ok(outcomes)
    }

    fn run_classes(
        &mut self,
        tests: Vec<(usize, TestId)>,
        record: &mut TestRecord,
        control: &Control,
    ) -> Result<Vec<TestOutcome>, SuiteError> {
        let mut outcomes = self.run(&TestBatch::by_class(tests, record), record, None, control)?;
        outcomes.sort_by(|a, b| a.test.cmp(&b.test));
        Ok(outcomes)
    }

    /// The record for the files as they are now. The tests whose coverage is not known are run.
    fn current_record(&mut self, control: &Control) -> Result<TestRecord, SuiteError> {
        let changes = ProjectChanges::between(&self.record, &self.parts)?;
        let mut record = changes.advance()?;
        let mut unknown = if self.records_lines { record.tests_without_lines() } else { BTreeSet::new() };
        unknown.extend(changes.select(Mode::Statement).into_iter().map(|it| (it.part, it.test)));
        if !unknown.is_empty() {
            control.note(format!("Running {} tests to learn what they cover.", unknown.len()));
            self.run_classes(Vec::from_iter(unknown), &mut record, control)?;
        }
        Ok(record)
    }

    /// Runs tests again if they were recorded without lines.
    fn add_lines(&mut self, record: &mut TestRecord, control: &Control) -> Result<(), SuiteError> {
        let tests = Vec::from_iter(record.tests_without_lines());
        if !tests.is_empty() {
            control.note(format!("Running {} tests to learn which lines they cover.", tests.len()));
            self.run_classes(tests, record, control)?;
        }
        Ok(())
    }
}

/// The folder's record, with the lines of every test in it.
pub fn record_with_lines(service: &Service, target: &Target, control: &Control) -> Result<TestRecord, ServiceError> {
    let record = WorkingCopy::open(&target.dir, target.state.as_deref())?.record().map_err(SuiteError::NoRecord)?;
    if record.tests_without_lines().is_empty() {
        return Ok(record);
    }
    let mut folder = open_tests(service, target, true, control)?;
    let mut record = ProjectChanges::between(&folder.record, &folder.parts)?.advance().map_err(SuiteError::from)?;
    folder.add_lines(&mut record, control)?;
    Ok(record)
}

/// Selects the tests that the changes can affect. The record is updated only if they are `run`.
pub fn select(
    service: &Service,
    target: &Target,
    mode: Mode,
    run: bool,
    control: &Control,
) -> Result<Selection, ServiceError> {
    let mut folder = open_tests(service, target, mode == Mode::Statement, control)?;
    let notice = folder.why_empty.as_ref().map(|why_empty| format!("Every test is selected, as {why_empty}."));
    notice.iter().for_each(|notice| control.note(notice));
    let changes = ProjectChanges::between(&folder.record, &folder.parts)?;
    let chosen = changes.select(mode);
    let tests: Vec<_> = chosen.iter().map(|it| (it.part, it.test.clone())).collect();
    let total = changes.tests().len();
    let filters = changes.filters(&tests);
    control.note(format!("Selected {} of {total} tests.", tests.len()));
    let record = run.then(|| changes.advance()).transpose().map_err(SuiteError::from)?;
    let results = record.map(|mut record| folder.run_classes(tests, &mut record, control)).transpose()?;
    let reasons: BTreeMap<_, _> = chosen.into_iter().map(|it| (it.test, it.reason)).collect();
    Ok(Selection { mode, total, selected: reasons.keys().cloned().collect(), reasons, filters, notice, results })
}

/// Finds a small suite with the same coverage. The tests whose coverage is not known are run first.
pub fn reduce(
    service: &Service,
    target: &Target,
    algorithm: ReductionAlgorithm,
    limit: Duration,
    level: Level,
    control: &Control,
) -> Result<(Reduced, Filters), ServiceError> {
    let mut folder = open_tests(service, target, level == Level::Line, control)?;
    let record = folder.current_record(control)?;
    let mut reduced = record.matrix(level).map_err(SuiteError::from)?.reduce(algorithm, limit)?;
    let doubtful: Vec<_> = record.doubtful().map(TestId::to_string).filter(|it| !reduced.kept.contains(it)).collect();
    if !doubtful.is_empty() {
        control.note(format!("Also keeping {} tests that fail, or whose coverage cannot be seen.", doubtful.len()));
        reduced.minimum = false;
        reduced.kept.extend(doubtful);
        reduced.kept.sort();
    }
    let now = ProjectChanges::between(&record, &folder.parts)?;
    let kept: Vec<_> =
        now.tests().into_iter().filter(|(_, test)| reduced.kept.iter().any(|it| it == test.as_str())).collect();
    Ok((reduced, now.filters(&kept)))
}

pub fn prioritize(
    service: &Service,
    target: &Target,
    priority: Priority,
    control: &Control,
) -> Result<Prioritized, ServiceError> {
    let Priority { order: by, level, seed, change, run, budget } = priority;
    let mut folder = open_tests(service, target, level == Level::Line, control)?;
    let changes = ProjectChanges::between(&folder.record, &folder.parts)?;
    let change = match change {
        None if by == OrderStrategy::Retrieval => changes.patch()?,
        change => change.unwrap_or_default(),
    };
    match &folder.why_empty {
        _ if by == OrderStrategy::Retrieval && !change.is_empty() => {}
        Some(why_empty) => control.note(format!("The order is by name, as {why_empty}.")),
        None if by == OrderStrategy::Retrieval => {
            control.note("The order is by name, as no source has changed since the last run; see --change.");
        }
        None => {}
    }
    let mut record = changes.advance().map_err(SuiteError::from)?;
    if level == Level::Line {
        folder.add_lines(&mut record, control)?;
    }
    let sources = &folder.executor.engine.classes.sources;
    let order = Ordering { record: &record, parts: &folder.parts, sources, level, seed, change: &change }.by(by)?;
    let batches: Vec<_> = order.iter().map(TestBatch::single).collect();
    let results = run.then(|| folder.run(&batches, &mut record, budget, control)).transpose()?;
    Ok(Prioritized { by, order: order.into_iter().map(|(_, test)| test).collect(), results })
}

fn open_tests<'a>(
    service: &Service,
    target: &'a Target,
    records_lines: bool,
    control: &Control,
) -> Result<OpenedFolder<'a>, ServiceError> {
    let mut copy = WorkingCopy::open(&target.dir, target.state.as_deref())?;
    copy.report = target.report.as_ref().and_then(|path| path.canonicalize().ok());
    let mut executor = Executor::new(&service.engine_preferring(target.build)?)?;
    let parts = copy.build(&mut executor, control)?;
    let (record, why_empty) =
        copy.record().map_or_else(|why_empty| (TestRecord::default(), Some(why_empty)), |record| (record, None));
    Ok(OpenedFolder { target, copy, executor, parts, record, why_empty, records_lines })
}
