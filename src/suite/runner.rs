//! Runs tests, and enters in the record what they did.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Mutex, PoisonError},
    thread,
    time::Duration,
};

use serde::Serialize;

use super::{
    Part, Record, Status,
    observe::{Observation, observe},
    record::Test,
};
use crate::{
    impact,
    jvm::{Case, CaseStatus, Ending},
    model::{Control, ErrorKind, TestId},
    probe::{Bench, Jvm, ProbeError, Run},
    workspace::ANY_METHOD,
};

/// Tests of one class that run together.
#[derive(Debug, Clone)]
pub struct Batch {
    pub part: usize,
    pub class: String,
    pub methods: BTreeSet<String>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Outcome {
    pub test: TestId,
    pub status: Status,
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

pub struct Runner<'a> {
    pub parts: &'a [Part],
    pub jobs: usize,
    /// For the tests of one class together.
    pub class_limit: Duration,
    /// For each of them, once the class has hung.
    pub method_limit: Duration,
}

/// By part and class, a run of the whole class in a JVM that nothing watches.
type Plain = Mutex<BTreeMap<(usize, String), Arc<Run>>>;

/// What one start of a framework gave.
struct Lesson {
    part: usize,
    seen: Observation,
    /// Each with whether something went unseen.
    outcomes: Vec<(Outcome, bool)>,
    is_whole: bool,
}

impl Batch {
    /// One for each class, those that took longest first, so that the jobs end together.
    pub fn by_class(tests: impl IntoIterator<Item = (usize, TestId)>, record: &Record) -> Vec<Self> {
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
    /// Starts the batches in order. `record` has to be told against `parts`. What has run by the time of an error is
    /// in `record` and `outcomes` all the same.
    pub fn run(
        &self,
        batches: &[Batch],
        (record, outcomes): (&mut Record, &mut Vec<Outcome>),
        bench: &mut Bench,
        control: &Control,
    ) -> Result<(), ProbeError> {
        let (queue, lessons) = (Mutex::new(batches.iter().enumerate()), Mutex::new(BTreeMap::new()));
        let (engine, failure, control) = (bench.engine.clone(), Mutex::new(None), control.child());
        let plain = Plain::default();
        let next = || queue.lock().unwrap_or_else(PoisonError::into_inner).next();
        let work = |bench: &mut Bench| {
            while let Some((number, batch)) = next() {
                control.check()?;
                let learnt = self.attend(batch, self.class_limit, &plain, bench, &control)?;
                lessons.lock().unwrap_or_else(PoisonError::into_inner).insert(number, learnt);
            }
            Ok(())
        };
        let end = |result: Result<(), ProbeError>| {
            if let Err(error) = result {
                failure.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert(error);
                control.cancel();
            }
        };
        thread::scope(|scope| {
            for _ in 1..self.jobs.min(batches.len()) {
                scope.spawn(|| end(Bench::new(&engine).and_then(|mut bench| work(&mut bench))));
            }
            end(work(bench));
        });
        for lesson in lessons.into_inner().unwrap_or_else(PoisonError::into_inner).into_values().flatten() {
            let told = lesson.outcomes.iter().map(|(outcome, _)| outcome);
            outcomes.extend(told.filter(|it| it.test.method() != ANY_METHOD || it.status.has_failed()).cloned());
            lesson.enter(record, self.parts);
        }
        record.modules.iter_mut().for_each(|module| module.tidy());
        failure.into_inner().unwrap_or_else(PoisonError::into_inner).map_or(Ok(()), Err)
    }

    fn attend(
        &self,
        batch: &Batch,
        limit: Duration,
        plain: &Plain,
        bench: &mut Bench,
        control: &Control,
    ) -> Result<Vec<Lesson>, ProbeError> {
        let (part, class) = (&self.parts[batch.part], &batch.class);
        let is_whole = part.suite.class(class).is_some_and(|known| known.methods.is_subset(&batch.methods));
        let some = || format!("{class}#{}", Vec::from_iter(batch.methods.iter().map(String::as_str)).join("+"));
        let name = if is_whole { class.clone() } else { some() };
        let once = |bench: &mut Bench, name: &String, jvm, limit| {
            let runs = part.suite.run(bench, std::slice::from_ref(name), jvm, limit, control)?;
            Ok::<_, ProbeError>(runs.into_iter().next().expect("a class of the suite has a framework").1)
        };
        let run = once(bench, &name, Jvm::Recorded, limit)?;
        if run.trial.ending != Ending::Finished && batch.methods.len() > 1 {
            let mut lessons = Vec::new();
            for method in &batch.methods {
                let single = Batch { methods: [method.clone()].into(), ..batch.clone() };
                lessons.extend(self.attend(&single, self.method_limit, plain, bench, control)?);
            }
            mark_flaky(&mut lessons, batch, &run);
            return Ok(lessons);
        }
        let reported = run.trial.cases.iter().filter_map(|case| case.method.as_ref());
        let methods = BTreeSet::from_iter(batch.methods.iter().chain(reported));
        let is_open = run.trial.touched.as_ref().is_none_or(|touched| !touched.complete);
        let mut outcomes: Vec<_> =
            methods.iter().map(|it| (Outcome::of(TestId::new(class, it), &run), is_open)).collect();

        // A failure may be owed to being watched, or to a sibling that did not run. A test that then passes
        // with its whole class in a plain JVM is flaky.
        if run.trial.ending == Ending::Finished && outcomes.iter().any(|(it, _)| it.status == Status::Failed) {
            let (key, runs) = ((batch.part, class.clone()), || plain.lock().unwrap_or_else(PoisonError::into_inner));
            let known = runs().get(&key).cloned();
            match known.map_or_else(|| once(bench, class, Jvm::Fresh, self.class_limit).map(Arc::new), Ok) {
                // Without a second run, the failure stands.
                Err(error) if error.kind() == ErrorKind::Cancelled => {}
                Err(error) => return Err(error),
                Ok(run) => {
                    for (outcome, is_open) in outcomes.iter_mut().filter(|(it, _)| it.status == Status::Failed) {
                        let second = Outcome::of(outcome.test.clone(), &run);
                        if run.trial.ending == Ending::Finished && second.status != Status::Failed {
                            outcome.status = Status::Flaky;
                            *is_open = true;
                        }
                    }
                    runs().insert(key, run);
                }
            }
        }
        let seen = run.trial.touched.as_ref().map(|touched| observe(part, class, touched)).transpose()?;
        let is_whole = is_whole && run.trial.ending == Ending::Finished;
        Ok(vec![Lesson { part: batch.part, seen: seen.unwrap_or_default(), outcomes, is_whole }])
    }
}

/// Compares a class's run that did not finish with the runs of its methods one by one, and reports what went wrong only
/// in the former as flaky.
fn mark_flaky(singles: &mut Vec<Lesson>, batch: &Batch, together: &Run) {
    let mut is_explained = false;
    for (outcome, _) in singles.iter_mut().flat_map(|single| &mut single.outcomes) {
        is_explained |= outcome.status == Status::Failed;
        let mut failures = together.trial.cases.iter().filter(|case| case.status == CaseStatus::Failed);
        let failure = failures.find(|case| case.method.as_deref() == Some(outcome.test.method()));
        if let Some(case) = failure.filter(|_| outcome.status == Status::Passed) {
            outcome.status = Status::Flaky;
            outcome.exception = case.exception.clone();
            outcome.message = case.message.clone();
            outcome.trace = case.trace.clone();
        }
    }
    if !is_explained {
        // No one test is to blame, so the class as a whole is reported.
        let outcome = Outcome { status: Status::Flaky, ..Outcome::of(TestId::new(&batch.class, ANY_METHOD), together) };
        let outcomes = vec![(outcome, true)];
        singles.push(Lesson { part: batch.part, seen: Observation::default(), outcomes, is_whole: true });
    }
}

impl Outcome {
    fn of(test: TestId, run: &Run) -> Self {
        let (own, of_class): (Vec<_>, Vec<_>) = (run.trial.cases.iter())
            .filter(|case| case.method.as_deref().is_none_or(|method| method == test.method()))
            .partition(|case| case.method.is_some());
        let cases = || own.iter().chain(&of_class).copied();
        // A class that only might have had tests is not to blame for having none.
        let is_failure =
            |case: &&Case| case.status == CaseStatus::Failed || case.is_refusal && test.method() != ANY_METHOD;
        let (status, telling) = match cases().find(is_failure) {
            Some(case) => (Status::Failed, Some(case)),
            None if own.iter().any(|case| case.status == CaseStatus::Passed) => (Status::Passed, None),
            None => (Status::Skipped, cases().next()),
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
        let (message, trace) = (run.verdict.to_string(), run.trial.traces.clone());
        Self { status: Status::Failed, millis: run.trial.millis, message, trace, ..outcome }
    }
}

impl Lesson {
    fn enter(mut self, record: &mut Record, parts: &[Part]) {
        let (module, part) = (&mut record.modules[self.part], &parts[self.part]);
        let run = module.runs.len() as u32;
        for (outcome, is_open) in self.outcomes {
            let Outcome { test: id, status, millis, has_cases, .. } = outcome;
            let (runs, failures) = module.tests.get(&id).map_or((0, 0), |test| (test.runs, test.failures));
            let (runs, failures) = (runs + 1, failures + u32::from(status.has_failed()));
            let is_declared = part.suite.class(id.class()).is_some_and(|class| class.methods.contains(id.method()));
            let share = self.seen.shares.remove(id.method());
            // A test that only the framework knew of is gone once its whole class says nothing of it.
            if share.is_none() && !is_declared && self.is_whole {
                module.tests.remove(&id);
                continue;
            }
            let (own, carriers) = share.unwrap_or_default();
            let is_outdated = false;
            let test = Test {
                run,
                own,
                carriers,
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
