//! Does a candidate patch fix the bug?

use std::{collections::BTreeSet, fs, io};

use serde::Serialize;

use super::{Baseline, measure, patch};
use crate::{
    build::{self, plan::Planned},
    git::{self, File, Tree},
    java::{self, Source},
    jvm::{Ending, Jars},
    model::{ClasspathEntry, Control, Recipe, TestId, Verdict, Version},
    package::Replay,
    probe::{Bench, Jvm},
    workspace::{Fitting, Suite, WorkspaceError, production},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, utoipa::ToSchema)]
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

#[derive(Debug, Clone, Serialize, utoipa::ToSchema)]
pub struct Grade {
    pub outcome: GradeOutcome,
    pub detail: String,
    /// The tests that decided against the patch.
    pub failing: BTreeSet<TestId>,
    /// The files whose changes were not applied, as they are not production code.
    pub ignored: BTreeSet<String>,
    /// How many tests count as passing without a run, as the patch cannot affect them.
    pub skipped: usize,
}

/// `known` is asked only once the regression's own tests pass. Given the patched suite, it tells the baseline, and the
/// tests that are sure to pass.
pub fn grade<E: From<WorkspaceError>>(
    replay: &Replay,
    buggy: &Fitting,
    patch: &[u8],
    bench: &mut Bench,
    known: impl FnOnce(Suite) -> Result<(Baseline, BTreeSet<TestId>), E>,
    control: &Control,
) -> Result<Grade, E> {
    let mut grade = Grade {
        outcome: GradeOutcome::Fixes,
        detail: String::new(),
        failing: BTreeSet::new(),
        ignored: BTreeSet::new(),
        skipped: 0,
    };
    if let Some(suite) = grade.build(replay, buggy, patch, bench, control)?
        && grade.passes_triggers(&suite, replay.record.runs_needed, bench, control)?
    {
        let (baseline, sure) = known(suite.clone())?;
        grade.run_others(&suite, &baseline, &sure, bench, control)?;
    }
    Ok(grade)
}

impl Grade {
    fn build(
        &mut self,
        replay: &Replay,
        buggy: &Fitting,
        patch: &[u8],
        bench: &mut Bench,
        control: &Control,
    ) -> Result<Option<Suite>, WorkspaceError> {
        let (recipe, before) = (replay.recipe(Version::Buggy), buggy.files(replay, Version::Buggy));
        replay.provide_jars(Version::Buggy, &bench.engine)?;
        let mut tree = match self.apply(patch, &before, recipe, &bench.engine.jvms.jars)? {
            Ok(tree) => tree,
            Err(cause) => return Ok(self.ends(GradeOutcome::DoesNotApply, cause)),
        };
        let mut generated = replay.generated(Version::Buggy);
        // A grammar, a template or a filtered resource takes effect only through the build tool.
        let sources = production(recipe, &tree).filter(|path| path.ends_with(".java"));
        let is_input = |path: &str| tree.contains(path) && !sources.contains(path);
        if !generated.is_empty() && before.differences(&tree).into_iter().any(|path| is_input(path)) {
            generated = match bench.engine.planner.plan(&tree, replay.record.dates.buggy, Some(recipe.jdk), control)? {
                Planned::Plan(plan) => plan.generated.clone(),
                Planned::Unbuildable(cause) => return Ok(self.ends(GradeOutcome::DoesNotCompile, cause)),
            };
        }
        tree.overlay(&generated);
        Ok(match Suite::build(bench, &tree, recipe, control)? {
            Ok(suite) => Some(suite),
            Err(refusal) => self.ends(GradeOutcome::DoesNotCompile, refusal.log().trim_end().into()),
        })
    }

    fn ends(&mut self, outcome: GradeOutcome, detail: String) -> Option<Suite> {
        (self.outcome, self.detail) = (outcome, detail);
        None
    }

    fn apply(&mut self, patch: &[u8], before: &Tree, recipe: &Recipe, jars: &Jars) -> io::Result<Result<Tree, String>> {
        let mut tree = before.clone();
        let files = match patch::parse(patch, before) {
            Ok(files) => files,
            Err(cause) => return Ok(Err(cause)),
        };
        for file in files {
            let paths = || file.old.iter().chain(&file.new);
            if let Some(path) = paths().find(|path| path.split('/').any(|part| matches!(part, "" | "." | ".."))) {
                return Ok(Err(format!("{path} is not a path within the project")));
            }
            let is_open = paths().all(|path| is_open(path, recipe));
            let old = match file.old.as_ref().map(|path| (path, tree.get(path))) {
                // With a wrong path, a real fix would be passed over as if it were a test.
                Some((path, None)) if !java::is_test_path(path) && (is_open || path.ends_with(".java")) => {
                    return Ok(Err(format!("buggy has no file {path}")));
                }
                _ if !is_open => {
                    self.ignored.extend(paths().cloned());
                    continue;
                }
                Some((_, Some(old))) => old.read()?,
                _ => Vec::new(),
            };
            let new = match file.apply(&old) {
                Ok(new) => new,
                Err(cause) => return Ok(Err(format!("{}: {cause}", paths().next().map_or("", String::as_str)))),
            };
            if let Some(path) = &file.new {
                let is_taken = file.old != file.new && tree.contains(path) || tree.under(path).next().is_some();
                if is_taken || path.match_indices('/').any(|(end, _)| tree.contains(&path[..end])) {
                    return Ok(Err(format!("{path} cannot be created, as buggy has a file in its way")));
                }
                if path.ends_with(".java") && hides_library(&old, &new, recipe, jars)? {
                    self.ignored.insert(path.clone());
                    continue;
                }
            }
            file.old.iter().filter(|_| !file.keeps_old).for_each(|path| drop(tree.remove(path)));
            file.new.iter().for_each(|path| tree.insert(path.as_str(), File::of(new.clone())));
        }
        Ok(Ok(tree))
    }

    fn passes_triggers(
        &mut self,
        suite: &Suite,
        times: u32,
        bench: &mut Bench,
        control: &Control,
    ) -> Result<bool, WorkspaceError> {
        for _ in 0..times.max(1) {
            let mut runs = suite.triggers(bench, Jvm::Fresh, control)?;
            runs.retain(|(_, run)| !run.verdict.is_pass());
            if let Some((test, run)) = runs.iter().max_by_key(|(_, run)| run.verdict == Verdict::Hang) {
                let outcome = if run.verdict == Verdict::Hang { GradeOutcome::Hangs } else { GradeOutcome::StillFails };
                self.ends(outcome, format!("{test}: {}", run.verdict));
                self.failing = runs.into_iter().map(|(test, _)| test).collect();
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn run_others(
        &mut self,
        suite: &Suite,
        baseline: &Baseline,
        sure: &BTreeSet<TestId>,
        bench: &mut Bench,
        control: &Control,
    ) -> Result<(), WorkspaceError> {
        let triggers = &suite.prepared().recipe.test_names;
        let mut missing = &baseline.fail_to_pass | &baseline.pass_to_pass;
        missing.retain(|test| !triggers.contains(test));
        let total = missing.len() + triggers.len();
        self.skipped = missing.intersection(sure).count();
        missing = &missing - sure;
        let mut runs = Vec::new();
        // What fails is run once more, so that a patch is not blamed for a test that fails at random.
        for _ in 0..2 {
            runs = suite.run(bench, &measure::classes_of(&missing), Jvm::Fresh, baseline.class_limit, control)?;
            missing = &missing - &measure::passed(&runs);
        }
        let is_blamed = |class: &String| missing.iter().any(|test| test.class() == class);
        let blamed = runs.iter().filter(|(class, _)| is_blamed(class));
        (self.outcome, self.detail) = match blamed.max_by_key(|(_, run)| run.trial.ending == Ending::Hung) {
            None => (GradeOutcome::Fixes, format!("{total} of {total} tests pass")),
            Some((class, run)) if run.trial.ending == Ending::Hung => (GradeOutcome::Hangs, format!("{class}: hang")),
            Some((class, run)) => {
                let breaks = missing.iter().any(|test| baseline.pass_to_pass.contains(test));
                let outcome = if breaks { GradeOutcome::BreaksOthers } else { GradeOutcome::StillFails };
                (outcome, format!("{class}: {}", run.verdict))
            }
        };
        self.failing = missing;
        Ok(())
    }
}

/// Whether a patch may change this file: production code, and nothing that steers a test framework.
fn is_open(path: &str, recipe: &Recipe) -> bool {
    let name = git::split(path).1;
    let steers =
        name == "junit-platform.properties" || ["org.junit.", "org.testng."].iter().any(|it| name.starts_with(it));
    let is_library =
        recipe.tests.classpath.contains(&ClasspathEntry::File(path.to_owned())) || name.ends_with(".class");
    let feeds_generator =
        format!("/{path}").contains("/src/main/") && !java::is_test_path(path) && !build::plan::is_build_file(path);
    let is_production = !production(recipe, &Tree::from_iter([(path, File::of(""))])).is_empty();
    (is_production || feeds_generator) && !steers && !is_library
}

/// Production classes come before jars on the class path, so a new `org.junit.Assert` would be believed.
fn hides_library(old: &[u8], new: &[u8], recipe: &Recipe, jars: &Jars) -> io::Result<bool> {
    let classes = |bytes| {
        let source = Source::parse(bytes);
        source.types.iter().map(|class| java::qualify(&source.package, class.name())).collect::<BTreeSet<_>>()
    };
    for class in classes(new).difference(&classes(old)) {
        if class.starts_with("regminer.") {
            return Ok(true);
        }
        for jar in recipe.tests.jars() {
            let Ok(archive) = zip::ZipArchive::new(fs::File::open(jars.path(jar))?) else { continue };
            if archive.index_for_name(&format!("{}.class", class.replace('.', "/"))).is_some() {
                return Ok(true);
            }
        }
    }
    Ok(false)
}
