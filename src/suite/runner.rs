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
    observe::{RunDependencies, observe},
    record::RecordedTest,
};
use crate::{
    impact,
    jvm::{Case, CaseStatus, Ending},
    model::{Control, ErrorKind, TestId},
    probe::{Executor, Jvm, ProbeError, Run},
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
        let once = |executor: &mut Executor, name: &String, jvm, limit| {
            let runs = part.suite.run(executor, std::slice::from_ref(name), jvm, limit, control)?;
            Ok::<_, ProbeError>(runs.into_iter().next().expect("a class of the suite has a framework").1)
        };
        let run = once(executor, &name, Jvm::Recorded, limit)?;
        if run.trial.ending != Ending::Finished && batch.methods.len() > 1 {
            let mut results = Vec::new();
            for method in &batch.methods {
                let single = TestBatch { methods: [method.clone()].into(), ..batch.clone() };
                results.extend(self.run_batch(&single, self.method_limit, plain, executor, control)?);
            }
            mark_flaky(&mut results, batch, &run);
            return Ok(results);
        }
        let reported = run.trial.cases.iter().filter_map(|case| case.method.as_ref());
        let methods = BTreeSet::from_iter(batch.methods.iter().chain(reported));
        let is_open = run.trial.touched.as_ref().is_none_or(|touched| !touched.complete);
        let mut outcomes: Vec<_> =
            methods.iter().map(|it| (TestOutcome::of(TestId::new(class, it), &run), is_open)).collect();

        // A failure may be owed to being watched, or to a sibling that did not run. A test that then passes
        // with its whole class in a plain JVM is flaky.
        if run.trial.ending == Ending::Finished && outcomes.iter().any(|(it, _)| it.status == TestStatus::Failed) {
            let key = (batch.part, class.clone());
            let runs = || plain.lock();
            let known = runs().get(&key).cloned();
            match known.map_or_else(|| once(executor, class, Jvm::Fresh, self.class_limit).map(Arc::new), Ok) {
                // Without a second run, the failure stands.
                Err(error) if error.kind() == ErrorKind::Cancelled => {}
                Err(error) => return Err(error),
                Ok(run) => {
                    for (outcome, is_open) in outcomes.iter_mut().filter(|(it, _)| it.status == TestStatus::Failed) {
                        let second = TestOutcome::of(outcome.test.clone(), &run);
                        if run.trial.ending == Ending::Finished && second.status != TestStatus::Failed {
                            outcome.status = TestStatus::Flaky;
                            *is_open = true;
                        }
                    }
                    runs().insert(key, run);
                }
            }
        }
        let seen = run.trial.touched.as_ref().map(|touched| observe(part, class, touched)).transpose()?;
        let is_whole = is_whole && run.trial.ending == Ending::Finished;
        Ok(vec![BatchResult { part: batch.part, seen: seen.unwrap_or_default(), outcomes, is_whole }])
    }
}

/// Compares a class's run that did not finish with the runs of its methods one by one, and reports what went wrong only
/// in the former as flaky.
fn mark_flaky(singles: &mut Vec<BatchResult>, batch: &TestBatch, together: &Run) {
    let mut is_explained = false;
    for (outcome, _) in singles.iter_mut().flat_map(|single| &mut single.outcomes) {
        is_explained |= outcome.status == TestStatus::Failed;
        let mut failures = together.trial.cases.iter().filter(|case| case.status == CaseStatus::Failed);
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
        let (own, of_class): (Vec<_>, Vec<_>) = (run.trial.cases.iter())
            .filter(|case| case.method.as_deref().is_none_or(|method| method == test.method()))
            .partition(|case| case.method.is_some());
        let cases = || own.iter().chain(&of_class).copied();
        // A class that only might have had tests is not to blame for having none.
        let is_failure =
            |case: &&Case| case.status == CaseStatus::Failed || case.is_refusal && test.method() != ANY_METHOD;
        let (status, telling) = match cases().find(is_failure) {
            Some(case) => (TestStatus::Failed, Some(case)),
            None if own.iter().any(|case| case.status == CaseStatus::Passed) => (TestStatus::Passed, None),
            None => (TestStatus::Skipped, cases().next()),
        };
        let text = |field: fn(&Case) -> &String| telling.map(field).cloned().unwrap_or_default();
        let outcome = Self {
            status,
            millis: own.iter().map(|case| case.millis).sum(),
            exception: text(|case| &case.exception),
            message: text(|case| &case.message),
            trace: text(|case| &case.trace),
            has_cases: own.iter().any(|case| case.case.is_some()),
            test,
        };
        if run.trial.ending == Ending::Finished {
            return outcome;
        }
        let message = run.verdict.to_string();
        let trace = run.trial.traces.clone();
        Self { status: TestStatus::Failed, millis: run.trial.millis, message, trace, ..outcome }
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
            let share = self.seen.shares.remove(id.method());
            // A test that only the framework knew of is gone once its whole class says nothing of it.
            if share.is_none() && !is_declared && self.is_whole {
                module.tests.remove(&id);
                continue;
            }
            let (own, shared_fields) = share.unwrap_or_default();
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
