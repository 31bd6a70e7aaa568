//! Runs tests, and enters in the record what they did.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    thread,
    time::Duration,
};

use parking_lot::Mutex;
use serde::Serialize;

use super::{
    CompiledModule, TestRecord, TestStatus,
    record::RecordedTest,
    run_dependencies::{OwnDependencies, RunDependencies},
};
use crate::{
    impact,
    jvm::{Case, CaseStatus, Ending},
    model::{Control, ErrorKind, TestId},
    probe::{CoverageKind, Executor, ProbeError, Run, RunSpec, Sampler},
    workspace::ANY_METHOD,
};

/// Tests of one class that run together.
#[derive(Debug, Clone)]
pub struct TestBatch {
    pub part: usize,
    pub class: String,
    pub methods: BTreeSet<String>,
}

/// What one test did.
#[derive(Debug, Clone, Serialize)]
pub struct TestOutcome {
    pub test: TestId,
    pub status: TestStatus,
    pub millis: u64,
    /// The class of the exception with which it failed.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub exception: String,
    /// Why it failed or was skipped.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub trace: String,
    #[serde(skip)]
    has_cases: bool,
}

/// Runs batches of tests side by side.
pub struct Runner<'a> {
    pub parts: &'a [CompiledModule],
    pub jobs: usize,
    /// The time limit for the tests of one class together.
    pub class_limit: Duration,
    /// The time limit for each test, once its class has hung.
    pub method_limit: Duration,
    /// Whether lines are recorded as well as methods.
    pub records_lines: bool,
}

/// The runs of whole classes in a JVM without instrumentation, by module and class.
type PlainRuns = Mutex<BTreeMap<(usize, String), Arc<Run>>>;

/// What one start of a framework gave.
struct BatchResult {
    part: usize,
    seen: RunDependencies,
    /// The outcome of each test, and whether something that it did went unseen.
    outcomes: Vec<(TestOutcome, bool)>,
    is_whole: bool,
}

impl TestBatch {
    /// One batch for each class. The slowest come first, so that the jobs end together.
    pub fn by_class(tests: impl IntoIterator<Item = (usize, TestId)>, record: &TestRecord) -> Vec<Self> {
        let mut classes = BTreeMap::<_, (u64, BTreeSet<_>)>::new();
        for (part, id) in tests {
            let (millis, methods) = classes.entry((part, id.class().to_owned())).or_default();
            *millis += record.modules[part].tests.get(&id).map_or(1, |test| test.millis);
            methods.insert(id.method().to_owned());
        }
        let mut classes = Vec::from_iter(classes);
        classes.sort_by_key(|(_, (millis, _))| std::cmp::Reverse(*millis));
        classes.into_iter().map(|((part, class), (_, methods))| Self { part, class, methods }).collect()
    }

    pub fn single((part, id): &(usize, TestId)) -> Self {
        Self { part: *part, class: id.class().into(), methods: [id.method().into()].into() }
    }
}

impl Runner<'_> {
    /// Runs the batches in order. `record` must be up to date with the modules. What has run by the time of an error is
    /// in `record` and `outcomes` all the same.
    pub fn run(
        &self,
        batches: &[TestBatch],
        record: &mut TestRecord,
        outcomes: &mut Vec<TestOutcome>,
        executor: &mut Executor,
        control: &Control,
    ) -> Result<(), ProbeError> {
        let queue = Mutex::new(batches.iter().enumerate());
        let results = Mutex::new(BTreeMap::new());
        let engine = executor.engine.clone();
        let failure = Mutex::new(None);
        let control = control.child();
        let plain = PlainRuns::default();
        let next = || queue.lock().next();
        let work = |executor: &mut Executor| {
            while let Some((number, batch)) = next() {
                control.check()?;
                let result = self.run_batch(batch, self.class_limit, &plain, executor, &control)?;
                results.lock().insert(number, result);
            }
            Ok(())
        };
        let end = |result: Result<(), ProbeError>| {
            if let Err(error) = result {
                failure.lock().get_or_insert(error);
                control.cancel();
            }
        };
        thread::scope(|scope| {
            for _ in 1..self.jobs.min(batches.len()) {
                scope.spawn(|| end(Executor::new(&engine).and_then(|mut executor| work(&mut executor))));
            }
            end(work(executor));
        });
        for result in results.into_inner().into_values().flatten() {
            let told = result.outcomes.iter().map(|(outcome, _)| outcome);
            outcomes.extend(told.filter(|it| it.test.method() != ANY_METHOD || it.status.has_failed()).cloned());
            result.enter(record, self.parts);
        }
        record.modules.iter_mut().for_each(|module| module.tidy());
        failure.into_inner().map_or(Ok(()), Err)
    }

    /// Runs one batch. If it does not finish, its tests are run one by one.
    fn run_batch(
        &self,
        batch: &TestBatch,
        limit: Duration,
        plain: &PlainRuns,
        executor: &mut Executor,
        control: &Control,
    ) -> Result<Vec<BatchResult>, ProbeError> {
        let part = &self.parts[batch.part];
        let class = &batch.class;
        let is_whole = part.suite.class(class).is_some_and(|known| known.methods.is_subset(&batch.methods));
        let some = || format!("{class}#{}", Vec::from_iter(batch.methods.iter().map(String::as_str)).join("+"));
        let name = if is_whole { class.clone() } else { some() };
        let spec = RunSpec {
            coverage: if self.records_lines { CoverageKind::ByTest } else { CoverageKind::MethodsByTest },
            // A suite's time goes to its few long tests, which repay the optimising compiler.
            jvm_args: vec!["-XX:TieredStopAtLevel=4".into()],
            ..RunSpec::resident(limit)
        };
        let run = run_once(part, name, &spec, executor, control)?;
        if run.report.ending != Ending::Finished && batch.methods.len() > 1 {
            let mut results = Vec::new();
            for method in &batch.methods {
                let single = TestBatch { methods: [method.clone()].into(), ..batch.clone() };
                results.extend(self.run_batch(&single, self.method_limit, plain, executor, control)?);
            }
            mark_flaky(&mut results, batch, &run);
            return Ok(results);
        }
        let reported = run.report.cases.iter().filter_map(|case| case.method.as_ref());
        let methods = BTreeSet::from_iter(batch.methods.iter().chain(reported));
        let is_open = run.report.recording.as_ref().is_none_or(|recording| !recording.is_complete);
        let mut outcomes: Vec<_> =
            methods.iter().map(|it| (TestOutcome::of(TestId::new(class, it), &run), is_open)).collect();

        let has_finished = run.report.ending == Ending::Finished;
        if has_finished {
            let failed =
                outcomes.iter().filter(|(it, _)| it.status == TestStatus::Failed).map(|(it, _)| it.test.clone());
            let failing = Sampler::consistent(failed.collect(), |tests| {
                self.failing_in_plain_jvm(batch, tests, plain, executor, control)
            })?;
            for (outcome, is_open) in &mut outcomes {
                if outcome.status == TestStatus::Failed && !failing.contains(&outcome.test) {
                    outcome.status = TestStatus::Flaky;
                    *is_open = true;
                }
            }
        }
        let seen = run.report.recording.map(|recording| RunDependencies::of(part, class, recording)).transpose()?;
        let is_whole = is_whole && has_finished;
        Ok(vec![BatchResult { part: batch.part, seen: seen.unwrap_or_default(), outcomes, is_whole }])
    }

    /// Those of `tests` that also fail with their whole class in a fresh JVM. The first failure may have been owed to the
    /// instrumentation, or to a test of the class that did not run.
    fn failing_in_plain_jvm(
        &self,
        batch: &TestBatch,
        tests: &BTreeSet<TestId>,
        plain: &PlainRuns,
        executor: &mut Executor,
        control: &Control,
    ) -> Result<BTreeSet<TestId>, ProbeError> {
        let key = (batch.part, batch.class.clone());
        let known = plain.lock().get(&key).cloned();
        let spec = RunSpec::fresh(self.class_limit);
        let mut run_class = || run_once(&self.parts[batch.part], batch.class.clone(), &spec, executor, control);
        let run = match known.map(Ok).unwrap_or_else(|| run_class().map(Arc::new)) {
            // Without a second run, the failures stand.
            Err(error) if error.kind() == ErrorKind::Cancelled => return Ok(tests.clone()),
            other => other?,
        };
        plain.lock().insert(key, run.clone());
        let fails = |test: &TestId| TestOutcome::of(test.clone(), &run).status == TestStatus::Failed;
        Ok(tests.iter().filter(|test| fails(test)).cloned().collect())
    }
}

/// Runs a class, or some of its methods.
fn run_once(
    part: &CompiledModule,
    name: String,
    spec: &RunSpec,
    executor: &mut Executor,
    control: &Control,
) -> Result<Run, ProbeError> {
    let (_, run) =
        part.suite.run(executor, &[name], spec, control)?.pop().expect("a class of the suite has a framework");
    Ok(run)
}

/// Compares a class's run that did not finish with the runs of its methods one by one, and reports what went wrong only
/// in the former as flaky.
fn mark_flaky(singles: &mut Vec<BatchResult>, batch: &TestBatch, together: &Run) {
    let mut is_explained = false;
    for (outcome, _) in singles.iter_mut().flat_map(|single| &mut single.outcomes) {
        is_explained |= outcome.status == TestStatus::Failed;
        let mut failures = together.report.cases.iter().filter(|case| case.status == CaseStatus::Failed);
        let failure = failures.find(|case| case.method.as_deref() == Some(outcome.test.method()));
        if let Some(case) = failure.filter(|_| outcome.status == TestStatus::Passed) {
            outcome.status = TestStatus::Flaky;
            outcome.exception = case.exception.clone();
            outcome.message = case.message.clone();
            outcome.trace = case.trace.clone();
        }
    }
    if !is_explained {
        // No one test is to blame, so the class as a whole is reported.
        let outcome = TestOutcome {
            status: TestStatus::Flaky,
            ..TestOutcome::of(TestId::new(&batch.class, ANY_METHOD), together)
        };
        let outcomes = vec![(outcome, true)];
        singles.push(BatchResult { part: batch.part, seen: RunDependencies::default(), outcomes, is_whole: true });
    }
}

impl TestOutcome {
    fn of(test: TestId, run: &Run) -> Self {
        let (own, of_class): (Vec<_>, Vec<_>) = (run.report.cases.iter())
            .filter(|case| case.method.as_deref().is_none_or(|method| method == test.method()))
            .partition(|case| case.method.is_some());
        let cases = || own.iter().chain(&of_class).copied();
        // A class that only might have had tests is not to blame for having none.
        let is_failure =
            |case: &&Case| case.status == CaseStatus::Failed || case.is_refusal && test.method() != ANY_METHOD;
        let (status, deciding) = match cases().find(is_failure) {
            Some(case) => (TestStatus::Failed, Some(case)),
            None if own.iter().any(|case| case.status == CaseStatus::Passed) => (TestStatus::Passed, None),
            None => (TestStatus::Skipped, cases().next()),
        };
        let text = |field: fn(&Case) -> &String| deciding.map(field).cloned().unwrap_or_default();
        let outcome = Self {
            status,
            millis: own.iter().map(|case| case.millis).sum(),
            exception: text(|case| &case.exception),
            message: text(|case| &case.message),
            trace: text(|case| &case.trace),
            has_cases: own.iter().any(|case| case.case.is_some()),
            test,
        };
        if run.report.ending == Ending::Finished {
            return outcome;
        }
        let message = run.verdict.to_string();
        let trace = run.report.traces.clone();
        Self { status: TestStatus::Failed, millis: run.report.millis, message, trace, ..outcome }
    }
}

impl BatchResult {
    fn enter(mut self, record: &mut TestRecord, parts: &[CompiledModule]) {
        let module = &mut record.modules[self.part];
        let part = &parts[self.part];
        let run = module.runs.len() as u32;
        for (outcome, is_open) in self.outcomes {
            let TestOutcome { test: id, status, millis, has_cases, .. } = outcome;
            let (runs, failures) = module.tests.get(&id).map_or((0, 0), |test| (test.runs, test.failures));
            let runs = runs + 1;
            let failures = failures + u32::from(status.has_failed());
            let is_declared = part.suite.class(id.class()).is_some_and(|class| class.methods.contains(id.method()));
            let own = self.seen.by_method.remove(id.method());
            // A test that only the framework knew of is gone once its whole class says nothing of it.
            if own.is_none() && !is_declared && self.is_whole {
                module.tests.remove(&id);
                continue;
            }
            let OwnDependencies { code: own, shared_fields } = own.unwrap_or_default();
            let is_outdated = false;
            let test = RecordedTest {
                run,
                own,
                shared_fields,
                status,
                is_open,
                is_outdated,
                is_declared,
                has_cases,
                millis,
                runs,
                failures,
            };
            module.tests.insert(id, test);
        }
        let files = self.seen.run.files.iter().map(|path| (path.clone(), impact::file_state(part.layout(), path)));
        module.files.extend(files);
        module.runs.push(self.seen.run);
    }
}
