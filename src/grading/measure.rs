//! Which of buggy's tests pass before the real fix, and which after it.

use std::{collections::BTreeSet, time::Duration};

use serde::{Deserialize, Serialize};

use crate::{
    build,
    git::Tree,
    jvm::{CaseStatus, Ending},
    model::{Control, Recipe, TestId, Version},
    package::Replay,
    probe::{Bench, Jvm, Run},
    workspace::{Fitting, WorkspaceError, settle, test_files},
};

/// A class hangs if it takes this many times as long as the slowest did after the fix.
const PATIENCE: u32 = 10;

/// Of methods, as the names of a method's cases may differ from run to run.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Baseline {
    /// It holds the regression's own tests, unless the fix changed the names that they use.
    pub fail_to_pass: BTreeSet<TestId>,
    pub pass_to_pass: BTreeSet<TestId>,
    pub class_limit: Duration,
}

/// Both sides run the very same test files. A test counts only if it passes twice after the fix.
pub fn measure(
    replay: &Replay,
    buggy: &Fitting,
    bench: &mut Bench,
    control: &Control,
) -> Result<Baseline, WorkspaceError> {
    replay.provide_jars(Version::Rfc, &bench.engine)?;
    let (recipe, before) = (replay.recipe(Version::Buggy), buggy.files(replay, Version::Buggy));
    let fixed_recipe =
        Recipe { test_files: Vec::new(), test_names: recipe.test_names.clone(), ..replay.recipe(Version::Rfc).clone() };
    let (tests, fixed) = (test_files(recipe, &before), replay.files(Version::Rfc));
    let (sources, fixed_sources) = (build::sources(&recipe.tests, &tests), build::sources(&fixed_recipe.tests, &fixed));
    let mut rest: Tree = fixed.filter(|path| !fixed_sources.contains(path));
    rest.overlay(&tests.filter(|path| !sources.contains(path)));
    let mut choices = sources.iter().map(|(path, file)| (path.clone(), vec![file.clone()])).collect();
    let after = settle(&mut choices, &rest, &replay.generated(Version::Rfc), &fixed_recipe, bench, control)?;
    let (after, _) = after.map_err(|refusal| WorkspaceError::Unbuildable {
        version: Version::Rfc,
        reason: refusal.verdict.to_string(),
    })?;

    let mut runs = after.run(bench, &after.classes(), Jvm::Fresh, after.class_limit(), control)?;
    runs.retain(|(_, run)| run.trial.ending == Ending::Finished);
    let slowest = runs.iter().map(|(_, run)| Duration::from_millis(run.trial.millis)).max().unwrap_or_default();
    let class_limit = (slowest * PATIENCE).max(after.method_limit());
    let first = passed(&runs);
    let classes = classes_of(&first);
    let mut passing = &first & &passed(&after.run(bench, &classes, Jvm::Fresh, class_limit, control)?);

    let before = buggy.suite(replay, Version::Buggy, bench, control)?;
    // A race may well pass this once; that it fails has been shown over many runs.
    let triggers = after.triggers(bench, Jvm::Fresh, control)?;
    passing.retain(|test| !triggers.iter().any(|(own, _)| own == test));
    let pass_to_pass = &passing & &passed(&before.run_to_the_end(bench, &classes, class_limit, control)?);
    let mut fail_to_pass = &passing - &pass_to_pass;
    fail_to_pass.extend(triggers.into_iter().filter(|(_, run)| run.verdict.is_pass()).map(|(test, _)| test));
    Ok(Baseline { fail_to_pass, pass_to_pass, class_limit })
}

pub(super) fn classes_of(tests: &BTreeSet<TestId>) -> Vec<String> {
    BTreeSet::from_iter(tests.iter().map(TestId::class)).into_iter().map(str::to_owned).collect()
}

/// The methods of which a case passed and none failed.
pub(super) fn passed(runs: &[(String, Run)]) -> BTreeSet<TestId> {
    let with = |status| {
        let of_run = runs.iter().flat_map(|(name, run)| {
            let class = TestId::class_of(name);
            let cases = run.trial.cases.iter().filter(move |case| case.status == status);
            cases.filter_map(move |case| Some(TestId::new(class, case.method.as_ref()?)))
        });
        of_run.collect::<BTreeSet<_>>()
    };
    &with(CaseStatus::Passed) - &with(CaseStatus::Failed)
}
