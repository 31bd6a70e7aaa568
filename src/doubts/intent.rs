//! Did ric's author mean to change this behaviour? The project's own tests tell.
//!
//! Most commits that change a test mean to change something, and a regression is often a side effect of that. So it is
//! not enough that ric's critical change breaks a test which ric then changed. That test also has to fail just as the
//! regression's does, or be broken again by the fix.

use std::collections::{BTreeMap, BTreeSet};

use super::case::Case;
use crate::{
    git::Tree,
    java::{self, Sources},
    model::{Finding, Recipe, Side, TestId, Verdict, Version},
    probe::{ProbeError, RunSpec, RunnableVersion, TestIndex, Timeouts},
};

/// A commit that changes more tests than this is tidying them.
const MAX_CLASSES: usize = 6;
const MAX_TESTS_OF_CLASS: usize = 30;

/// Nobody means code to throw these, even if a test was changed to get around one.
const ACCIDENTS: [&str; 5] = [
    "java.lang.NullPointerException",
    "java.lang.ArrayIndexOutOfBoundsException",
    "java.lang.StringIndexOutOfBoundsException",
    "java.lang.ClassCastException",
    "java.lang.ArithmeticException",
];

/// Test methods by their classes.
type Tests = BTreeMap<String, BTreeSet<String>>;

pub(super) fn check(case: &mut Case) -> Result<Vec<Finding>, ProbeError> {
    let engine = case.executor.engine.clone();
    let sources = &engine.classes.sources;
    let before = tests_only_in(&case.files.wc, &case.files.ric, sources)?;
    let after = tests_only_in(&case.files.ric, &case.files.wc, sources)?;
    for (class, methods) in before.iter().take(MAX_CLASSES) {
        let broken = broken_by(case, Side::Ric, class, methods)?;
        if let Some((test, _)) = broken.iter().find(|(_, failure)| is_failure_of_ric(case, failure)) {
            return Ok(vec![Finding::RicAcceptsFailure { test: test.clone() }]);
        }
        let Some(written) = after.get(class) else { continue };
        // A test that is to expect the opposite often gets another name.
        let is_renamed = broken.iter().any(|(test, _)| !written.contains(test.method()));
        let is_heir = |method: &&String| match methods.contains(*method) {
            true => broken.iter().any(|(test, _)| test.method() == *method),
            false => is_renamed,
        };
        let heirs = written.iter().filter(is_heir).cloned().collect();
        if let Some((test, _)) = broken_by(case, Side::Rfc, class, &heirs)?.into_iter().next() {
            return Ok(vec![Finding::FixReversesTest { test }]);
        }
    }
    Ok(Vec::new())
}

/// Whether the project's own code threw it on purpose, just as for the regression's test at ric.
fn is_failure_of_ric(case: &Case, failure: &Verdict) -> bool {
    let class_of = |frame: &str| frame.rsplit_once('.').map(|(class, _)| java::source_file_of(class));
    let thrown = failure.signature().filter(|signature| !ACCIDENTS.contains(&&*signature.exception));
    let file = thrown.and_then(|signature| class_of(signature.frame.as_ref()?));
    let is_production =
        |file: String| case.files.ric.iter().any(|(it, _)| it.ends_with(&file) && !java::is_test_path(it));
    let recorded = &case.replay.record.verdicts.ric;
    file.is_some_and(is_production) && failure.as_detailed_as(recorded).signature() == recorded.signature()
}

/// The tests of `tree` that `other` does not have in the same form, in any file.
fn tests_only_in(tree: &Tree, other: &Tree, sources: &Sources) -> Result<Tests, ProbeError> {
    let mut paths = tree.differences(other);
    paths.retain(|path| path.ends_with(".java") && java::is_test_path(path));
    let parse = |tree: &Tree| -> Result<Vec<_>, _> {
        paths.iter().filter_map(|path| tree.get(path)).map(|file| sources.get(file)).collect()
    };
    let theirs = parse(other)?;
    let unchanged: BTreeSet<_> = theirs.iter().flat_map(|source| source.declarations()).map(|it| it.checksum).collect();
    let mut tests = Tests::new();
    for source in parse(tree)? {
        for (name, class) in source.classes() {
            for test in class.tests().filter(|test| !unchanged.contains(&test.checksum)) {
                tests.entry(name.clone()).or_default().insert(test.name().to_owned());
            }
        }
    }
    Ok(tests)
}

/// Those of a class's tests at wc or buggy that pass there, and fail with the critical change. Each has its failure.
fn broken_by(
    case: &mut Case,
    side: Side,
    class: &str,
    methods: &BTreeSet<String>,
) -> Result<Vec<(TestId, Verdict)>, ProbeError> {
    let tests: Vec<_> = methods.iter().take(MAX_TESTS_OF_CLASS).map(|method| TestId::new(class, method)).collect();
    if tests.is_empty() {
        return Ok(Vec::new());
    }
    let Some(version) = with_own_class(case, side.base(), class)? else { return Ok(Vec::new()) };
    let mut changed = case.critical(side).applied.clone();
    // What is asked is how the tests of that time take the change.
    changed.overlay(&version.files.filter(java::is_test_path));
    let mut failures = verdicts(case, &version, &changed, tests)?;
    failures.retain(|(_, verdict)| verdict.shows_bug());
    let without = verdicts(case, &version, &version.files, failures.iter().map(|(test, _)| test.clone()).collect())?;
    failures.retain(|(test, _)| without.iter().any(|(other, verdict)| other == test && verdict.is_pass()));
    Ok(failures)
}

/// A version with one of its own test classes, and all that this uses, in place of the regression's tests.
fn with_own_class(case: &Case, version: Version, class: &str) -> Result<Option<RunnableVersion>, ProbeError> {
    let runnable = RunnableVersion { tests: Tree::default(), ..case.replay.runnable(version) };
    let index = TestIndex::new(&runnable.recipe.tests, &runnable.tree(), &case.executor.engine.classes.sources)?;
    let Some(first) = index.file_of(class) else { return Ok(None) };
    let mut needed = BTreeSet::new();
    let mut pending = vec![first];
    while let Some(file) = pending.pop() {
        if needed.insert(file) {
            let source = &index.files[file].source;
            pending.extend(source.names.iter().flat_map(|name| index.resolve(source, name)));
        }
    }
    let test_files = needed.into_iter().map(|file| index.files[file].path.to_string()).collect();
    let framework = index.framework(class, &runnable.recipe.tests);
    Ok(Some(RunnableVersion { recipe: Recipe { test_files, framework, ..runnable.recipe }, ..runnable }))
}

/// Empty if the tests do not compile with these files.
fn verdicts(
    case: &mut Case,
    version: &RunnableVersion,
    files: &Tree,
    tests: Vec<TestId>,
) -> Result<Vec<(TestId, Verdict)>, ProbeError> {
    if tests.is_empty() {
        return Ok(Vec::new());
    }
    let Some(prepared) = case.build(version, files)? else { return Ok(Vec::new()) };
    let names: Vec<_> = tests.iter().map(TestId::as_str).collect();
    let runs = case.executor.run(&prepared, &names, &RunSpec::resident(Timeouts::SCREENING), case.control)?;
    Ok(tests.into_iter().zip(runs.into_iter().map(|run| run.verdict)).collect())
}
