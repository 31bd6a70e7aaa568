//! Which of buggy's tests pass before the real fix, which after it, and which cannot judge a patch.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use serde::{Deserialize, Serialize};

use crate::{
    build,
    git::{self, Tree},
    jvm::{Case, CaseStatus, Ending},
    model::{Control, Recipe, TestId, Version},
    package::Replay,
    probe::{Executor, Run, RunSpec, RunnableVersion, Sampler, Timeouts},
    workspace::{ANY_METHOD, Suite, SuiteSetup, WorkspaceError, settle, test_files},
};

/// The endings of test sources that only the project's own build could compile.
const OTHER_LANGUAGES: [&str; 3] = [".groovy", ".kt", ".scala"];

/// The tests that a patch is judged by. They are methods, as the names of a method's cases may differ from run to run.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Baseline {
    /// The tests that the real fix makes pass. The regression's own are among them, unless the fix changed the names
    /// that they use.
    pub fail_to_pass: BTreeSet<TestId>,
    pub pass_to_pass: BTreeSet<TestId>,
    /// The classes whose own set-up or tear-down fails after the real fix, so that a patch is not blamed for it.
    pub failing_fixtures: BTreeSet<String>,
    /// The test files, classes and methods that cannot judge a patch, each with the reason.
    pub not_run: BTreeMap<String, String>,
    pub class_limit: Duration,
}

/// Runs the very same test files before and after the real fix. A test counts only if it passes twice after it.
pub fn measure(
    replay: &Replay,
    buggy: &SuiteSetup,
    executor: &mut Executor,
    control: &Control,
) -> Result<Baseline, WorkspaceError> {
    let mut not_run = incomplete_sources(replay, buggy);
    let after = suite_after_fix(replay, buggy, &mut not_run, executor, control)?;

    let runs = after.run(executor, &after.classes(), &RunSpec::fresh(after.class_limit()), control)?;
    let finished = runs.iter().filter(|(_, run)| run.report.ending == Ending::Finished);
    let slowest = finished.map(|(_, run)| Duration::from_millis(run.report.millis)).max().unwrap_or_default();
    let class_limit = Timeouts::timed_class(&after.prepared().recipe, slowest);
    let spec = RunSpec::fresh(class_limit);
    let failing_fixtures: BTreeSet<_> =
        runs.iter().filter(|(_, run)| fails_as_a_whole(run)).map(|(class, _)| class.clone()).collect();
    let first = passed(&runs, &failing_fixtures);
    let classes = classes_of(&first);
    let mut passing = Sampler::consistent(first, |tests| {
        after.run(executor, &classes_of(tests), &spec, control).map(|runs| passed(&runs, &failing_fixtures))
    })?;
    for (class, run) in &runs {
        not_run.extend(tests_that_do_not_count(&after, class, run, &passing));
    }

    let before = buggy.suite(replay, Version::Buggy, executor, control)?;
    // A race may well pass this once; that it fails has been shown over many runs.
    let triggers = &after.prepared().recipe.test_names;
    let trigger_runs = after.run_triggers(executor, control)?;
    for trigger in triggers {
        passing.remove(trigger);
        not_run.remove(trigger.as_str());
    }
    let runs_before = before.run_to_the_end(executor, &classes, &spec, control)?;
    let pass_to_pass = &passing & &passed(&runs_before, &failing_fixtures);
    let mut fail_to_pass = &passing - &pass_to_pass;
    fail_to_pass.extend(
        triggers.iter().zip(trigger_runs).filter(|(_, run)| run.verdict.is_pass()).map(|(test, _)| test.clone()),
    );
    Ok(Baseline { fail_to_pass, pass_to_pass, failing_fixtures, not_run, class_limit })
}

/// Those of `tests` that pass in one run of a suite: the regression's own by themselves, and the others with their classes.
pub fn passing(
    suite: &Suite,
    tests: &BTreeSet<TestId>,
    baseline: &Baseline,
    executor: &mut Executor,
    control: &Control,
) -> Result<BTreeSet<TestId>, WorkspaceError> {
    let triggers = &suite.prepared().recipe.test_names;
    let others = tests - &triggers.iter().cloned().collect();
    let runs = suite.run(executor, &classes_of(&others), &RunSpec::fresh(baseline.class_limit), control)?;
    let mut passing = &others & &passed(&runs, &baseline.failing_fixtures);
    let own = triggers.iter().zip(suite.run_triggers(executor, control)?);
    passing.extend(own.filter(|(test, run)| tests.contains(test) && run.verdict.is_pass()).map(|it| it.0.clone()));
    Ok(passing)
}

/// The test sources of the fix that buggy's suite lacks, in whole or in part.
fn incomplete_sources(replay: &Replay, buggy: &SuiteSetup) -> BTreeMap<String, String> {
    let recipe = replay.recipe(Version::Rfc);
    let is_resource =
        |path: &str| recipe.tests.resources.iter().any(|set| git::relative(&set.files.dir, path).is_some());
    let foreign = test_files(recipe, &replay.files(Version::Rfc))
        .filter(|path| OTHER_LANGUAGES.iter().any(|ending| path.ends_with(ending)) && !is_resource(path));
    let foreign = foreign.iter().map(|(path, _)| (path.to_string(), "it is not written in Java"));
    let left_out = buggy.left_out.iter().map(|path| (path.clone(), "it does not compile at buggy"));
    let reduced = buggy.reduced.iter().map(|path| (path.clone(), "only some of its tests work at buggy"));
    foreign.chain(left_out).chain(reduced).map(|(path, reason)| (path, reason.to_owned())).collect()
}

/// Compiles buggy's tests against the fixed code. What cannot run there is added to `not_run`.
fn suite_after_fix(
    replay: &Replay,
    buggy: &SuiteSetup,
    not_run: &mut BTreeMap<String, String>,
    executor: &mut Executor,
    control: &Control,
) -> Result<Suite, WorkspaceError> {
    replay.provide_jars(Version::Rfc, &executor.engine)?;
    let tests = test_files(&buggy.recipe, &buggy.runnable(replay, Version::Buggy).files);
    let sources = build::sources(&buggy.recipe.tests, &tests);
    let fixed = replay.runnable(Version::Rfc);
    let fixed_sources = build::sources(&fixed.recipe.tests, &fixed.files);
    let mut files = fixed.files.filter(|path| !fixed_sources.contains(path));
    files.overlay(&tests.filter(|path| !sources.contains(path)));
    let recipe = Recipe {
        jdk: fixed.recipe.jdk.max(buggy.recipe.jdk),
        test_files: Vec::new(),
        test_names: buggy.recipe.test_names.clone(),
        test_patterns: buggy.recipe.test_patterns.clone(),
        ..fixed.recipe
    };
    let without_tests = RunnableVersion { files, tests: Tree::default(), recipe, ..fixed };

    let mut forms = sources.iter().map(|(path, file)| (path.clone(), vec![file.clone()])).collect();
    let (suite, files) =
        settle(&mut forms, &without_tests, executor, control).map_err(WorkspaceError::building(Version::Rfc))?;
    for (path, _) in sources.iter().filter(|(path, _)| !files.contains(path)) {
        not_run.insert(path.to_string(), "it does not compile after the real fix".into());
    }
    for class in suite.classes_without_runner() {
        not_run.insert(class.clone(), "the build has no runner for its test framework".into());
    }
    Ok(suite)
}

/// The tests of a class that are not among `passing`, each with what its run after the real fix shows of it.
fn tests_that_do_not_count(suite: &Suite, class: &str, run: &Run, passing: &BTreeSet<TestId>) -> Vec<(String, String)> {
    let declared = suite.class(class).into_iter().flat_map(|class| &class.methods);
    let reported = run.report.cases.iter().filter_map(|case| case.method.as_ref());
    let methods: BTreeSet<_> = declared.chain(reported).filter(|method| *method != ANY_METHOD).collect();
    if methods.is_empty() {
        // A helper that only looks like a test class has lost nothing.
        let has_no_tests = run.report.cases.iter().all(|case| case.message.contains("No runnable methods"));
        let is_helper = has_no_tests && run.report.ending == Ending::Finished;
        return Vec::from_iter((!is_helper).then(|| (class.to_owned(), why_it_does_not_count(run, ANY_METHOD))));
    }
    let tests = methods.into_iter().map(|method| TestId::new(class, method)).filter(|test| !passing.contains(test));
    tests.map(|test| (test.to_string(), why_it_does_not_count(run, test.method()))).collect()
}

fn why_it_does_not_count(run: &Run, method: &str) -> String {
    if run.report.ending != Ending::Finished {
        return format!("its class does not finish after the real fix ({})", run.verdict);
    }
    let concerns = |case: &&Case| case.method.as_deref().is_none_or(|name| name == method);
    let first = |status| run.report.cases.iter().filter(concerns).find(|case| case.status == status);
    match (first(CaseStatus::Failed), first(CaseStatus::Passed), first(CaseStatus::Skipped)) {
        (Some(case), ..) => format!("it fails after the real fix too ({})", case.exception),
        (_, Some(_), _) => "it passes only sometimes after the real fix".into(),
        (.., Some(case)) => format!("its framework skips it ({:.200})", case.message.lines().next().unwrap_or("")),
        _ => "its framework does not run it".into(),
    }
}

pub(super) fn classes_of(tests: &BTreeSet<TestId>) -> Vec<String> {
    BTreeSet::from_iter(tests.iter().map(TestId::class)).into_iter().map(str::to_owned).collect()
}

/// Whether something failed outside any test method, such as the tear-down of the class.
fn fails_as_a_whole(run: &Run) -> bool {
    run.report.cases.iter().any(|case| case.method.is_none() && case.status == CaseStatus::Failed)
}

/// The methods of which a case passed and none failed. No method passes in a run that does not finish, or that fails
/// as a whole although its class is not among `failing_fixtures`.
pub(super) fn passed(runs: &[(String, Run)], failing_fixtures: &BTreeSet<String>) -> BTreeSet<TestId> {
    let is_sound = |(name, run): &&(String, Run)| {
        run.report.ending == Ending::Finished
            && (!fails_as_a_whole(run) || failing_fixtures.contains(TestId::class_of(name)))
    };
    let with = |status| {
        let of_run = runs.iter().filter(is_sound).flat_map(|(name, run)| {
            let class = TestId::class_of(name);
            let cases = run.report.cases.iter().filter(move |case| case.status == status);
            cases.filter_map(move |case| Some(TestId::new(class, case.method.as_ref()?)))
        });
        of_run.collect::<BTreeSet<_>>()
    };
    &with(CaseStatus::Passed) - &with(CaseStatus::Failed)
}
