//! Builds a patched version, runs its tests, and tells the outcome.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{
    Baseline,
    apply::{ApplyError, apply},
    measure,
};
use crate::{
    jvm::Ending,
    model::{Control, Side, TestId, Verdict, Version},
    package::Replay,
    probe::{
        Compile, EngineChoice, Executor, Flakiness, JvmKind, RunSpec, Sampler, Timeouts,
        race::{self, CodeChange, ExecutorRunner, Exposure, ScheduleRunner},
    },
    workspace::{Suite, SuiteSetup, WorkspaceError},
};

/// Which of the suite's tests a patch is graded by.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum GradeTests {
    /// The whole suite
    #[default]
    All,
    /// Only the tests that the patch can affect, based on what they ran at buggy
    Affected,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum GradeOutcome {
    DoesNotApply,
    DoesNotCompile,
    /// A test that the real fix makes pass does not.
    StillFails,
    /// A test that passes both before and after the real fix does not.
    BreaksOthers,
    Hangs,
    Fixes,
}

/// The result of grading a patch.
#[derive(Debug, Clone, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Grade {
    pub outcome: GradeOutcome,
    pub detail: String,
    /// The tests that decided against the patch.
    pub failing: BTreeSet<TestId>,
    /// The files whose changes were not applied, as they are not production code.
    pub ignored: BTreeSet<String>,
    /// How many tests were not run because the patch cannot affect them. It is 0 unless that was asked for.
    pub skipped: usize,
    /// The test files, classes and methods that cannot judge a patch, each with the reason. It is empty unless the
    /// regression's own tests pass.
    pub not_run: BTreeMap<String, String>,
}

/// What is known of the suite before it runs with a patch.
pub struct Expectations {
    pub baseline: Baseline,
    /// The tests to skip, as the patch cannot affect them.
    pub unaffected: BTreeSet<TestId>,
}

/// Grades a patch against buggy. `expect` is given the patched suite, and is called only once the regression's own
/// tests pass, since its first call runs the whole suite several times.
pub fn grade<E: From<WorkspaceError>>(
    replay: &Replay,
    buggy: &SuiteSetup,
    patch: &[u8],
    executor: &mut Executor,
    expect: impl FnOnce(&Suite) -> Result<Expectations, E>,
    control: &Control,
) -> Result<Grade, E> {
    let mut grade = Grade {
        outcome: GradeOutcome::Fixes,
        detail: String::new(),
        failing: BTreeSet::new(),
        ignored: BTreeSet::new(),
        skipped: 0,
        not_run: BTreeMap::new(),
    };
    if let Some(suite) = grade.build(replay, buggy, patch, executor, control)?
        && grade.passes_triggers(&suite, Flakiness::of(&replay.record), executor, control)?
        && grade.withstands_search(replay, &suite, executor, control)?
    {
        grade.run_others(&suite, expect(&suite)?, executor, control)?;
    }
    Ok(grade)
}

impl Grade {
    /// The patched suite. None if the patch does not apply or compile, which is then the outcome.
    fn build(
        &mut self,
        replay: &Replay,
        buggy: &SuiteSetup,
        patch: &[u8],
        executor: &mut Executor,
        control: &Control,
    ) -> Result<Option<Suite>, WorkspaceError> {
        control.note("Applying the patch and compiling.");
        replay.provide_jars(Version::Buggy, &executor.engine)?;
        let before = buggy.runnable(replay, Version::Buggy);
        let files = match apply(patch, &before.files, &before.recipe, &executor.engine.jvms.jars, &mut self.ignored) {
            Ok(files) => files,
            Err(ApplyError::Io(error)) => return Err(error.into()),
            Err(ApplyError::Rejected(cause)) => {
                self.conclude(GradeOutcome::DoesNotApply, cause);
                return Ok(None);
            }
        };
        // Buggy's classes are in the cache, so only what the patch reaches is compiled.
        buggy.suite(replay, Version::Buggy, executor, control)?;
        let patched = before.with_edits(files, &executor.engine, control);
        match patched.and_then(|patched| Suite::build(executor, &patched, control)) {
            Ok(suite) => Ok(Some(suite)),
            Err(error) => {
                self.conclude(GradeOutcome::DoesNotCompile, error.into_failure()?.cause());
                Ok(None)
            }
        }
    }

    fn conclude(&mut self, outcome: GradeOutcome, detail: String) {
        self.outcome = outcome;
        self.detail = detail;
    }

    fn passes_triggers(
        &mut self,
        suite: &Suite,
        flakiness: Flakiness,
        executor: &mut Executor,
        control: &Control,
    ) -> Result<bool, WorkspaceError> {
        control.note("Running the regression's own tests.");
        let sample = Sampler::deciding(flakiness).run(|| suite.run_triggers(executor, control))?;
        let verdicts = suite.prepared().recipe.test_names.iter().zip(sample.last_round());
        let failing: Vec<_> = verdicts.filter(|(_, verdict)| !verdict.is_pass()).collect();
        let Some(&(test, verdict)) = failing.iter().max_by_key(|(_, verdict)| **verdict == Verdict::Hang) else {
            return Ok(true);
        };
        let outcome = if *verdict == Verdict::Hang { GradeOutcome::Hangs } else { GradeOutcome::StillFails };
        self.conclude(outcome, format!("{test}: {verdict}"));
        self.failing = failing.into_iter().map(|(test, _)| test.clone()).collect();
        Ok(false)
    }

    /// A patch may only have moved the place where a delay shows the race, so the patched code gets a search of its own.
    fn withstands_search(
        &mut self,
        replay: &Replay,
        suite: &Suite,
        executor: &mut Executor,
        control: &Control,
    ) -> Result<bool, WorkspaceError> {
        let Some(known) = Exposure::recorded(&replay.record, Version::Buggy) else { return Ok(true) };
        control.note("Searching the patched code for a schedule that still shows the race");
        replay.provide_jars(Version::Rfc, &executor.engine)?;
        let fixed = executor.build(&replay.runnable(Version::Rfc), Compile::Cached, EngineChoice::Auto, control);
        let fixed = fixed.map_err(WorkspaceError::building(Version::Rfc))?;
        let patched = suite.prepared();
        let changes =
            [CodeChange { old: replay.files(Version::Buggy), new: patched.layout.clone() }, replay.change(Side::Rfc)];
        let control = &control.without_console();
        let limit = Timeouts::recorded(&patched.recipe);
        let mut runner = ExecutorRunner { executor, changes: &changes, jvm: JvmKind::Resident, limit, control };
        // Some tests pass only in a JVM of their own.
        if !runner.run(&fixed, &known.schedule)?.verdict.is_pass() {
            runner.jvm = JvmKind::Fresh;
        }
        let Some(Exposure { schedule, failure, .. }) = race::unique_to(&mut runner, [patched, &fixed], &known)? else {
            return Ok(true);
        };
        let test = &patched.recipe.test_names[0];
        let outcome = if failure == Verdict::Hang { GradeOutcome::Hangs } else { GradeOutcome::StillFails };
        self.conclude(outcome, format!("{test}: {failure}, under another schedule. {schedule}"));
        self.failing = BTreeSet::from([test.clone()]);
        Ok(false)
    }

    fn run_others(
        &mut self,
        suite: &Suite,
        Expectations { baseline, unaffected }: Expectations,
        executor: &mut Executor,
        control: &Control,
    ) -> Result<(), WorkspaceError> {
        let triggers = &suite.prepared().recipe.test_names;
        let mut missing = &baseline.fail_to_pass | &baseline.pass_to_pass;
        missing.retain(|test| !triggers.contains(test));
        self.skipped = missing.intersection(&unaffected).count();
        self.not_run = baseline.not_run;
        missing = &missing - &unaffected;
        let total = missing.len() + triggers.len();
        control.note(format!("Running the other tests: {}.", missing.len()));
        let mut runs = Vec::new();
        let spec = RunSpec::fresh(baseline.class_limit);
        let mut not_passing = |tests: &BTreeSet<TestId>| -> Result<_, WorkspaceError> {
            runs = suite.run(executor, &measure::classes_of(tests), &spec, control)?;
            Ok(tests - &measure::passed(&runs, &baseline.failing_fixtures))
        };
        // A patch is not blamed for a test that fails at random.
        missing = Sampler::consistent(not_passing(&missing)?, not_passing)?;
        let is_blamed = |class: &String| missing.iter().any(|test| test.class() == class);
        let blamed = runs.iter().filter(|(class, _)| is_blamed(class));
        match blamed.max_by_key(|(_, run)| run.report.ending == Ending::Hung) {
            None => self.conclude(GradeOutcome::Fixes, self.summary(total)),
            Some((class, run)) if run.report.ending == Ending::Hung => {
                self.conclude(GradeOutcome::Hangs, format!("{class}: hang"));
            }
            Some((class, run)) => {
                let breaks = missing.iter().any(|test| baseline.pass_to_pass.contains(test));
                let outcome = if breaks { GradeOutcome::BreaksOthers } else { GradeOutcome::StillFails };
                self.conclude(outcome, format!("{class}: {}", run.verdict));
            }
        }
        self.failing = missing;
        Ok(())
    }

    /// The detail of a patch with which `passed` tests ran and none failed.
    fn summary(&self, passed: usize) -> String {
        let mut summary = format!("{passed} of {} tests pass", passed + self.skipped);
        if self.skipped > 0 {
            summary += &format!("; {} skipped as unaffected", self.skipped);
        }
        if !self.not_run.is_empty() {
            summary += &format!("; {} more could not be run", self.not_run.len());
        }
        summary
    }
}
