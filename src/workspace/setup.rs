//! Chooses the test sources of a version: as many as compile there, with the regression's tests among them.

use std::{
    collections::{BTreeMap, BTreeSet},
    io,
    sync::Arc,
};

use serde::{Deserialize, Serialize};

use super::{Suite, WorkspaceError, enclosing, merge::merge_test_members, test_files};
use crate::{
    build,
    git::{File, Tree},
    java::Name,
    model::{Control, FileRef, Listing, Recipe, Version},
    package::Replay,
    probe::{BuildError, CoverageKind, Executor, Flakiness, Run, RunnableVersion, jdk},
    store::Blobs,
};

/// How a version with its whole test suite differs from the commit, and how that suite is run.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SuiteSetup {
    /// The version's recipe, with the JDK that the whole suite needs.
    pub recipe: Recipe,
    written: Listing,
    removed: BTreeSet<String>,
    /// Test sources that do not compile at this version, in any form.
    pub left_out: BTreeSet<String>,
    /// Test sources that do not compile whole, or not as the fix wrote them, and so hold other tests.
    pub reduced: BTreeSet<String>,
    /// The project's classes that the regression's tests load.
    pub loaded_classes: BTreeSet<String>,
    /// The test classes and helpers that the regression's tests load.
    pub loaded_tests: BTreeSet<String>,
}

impl SuiteSetup {
    /// The version with its suite among its files.
    pub fn runnable(&self, replay: &Replay, version: Version) -> RunnableVersion {
        let recorded = replay.runnable(version);
        let mut files = recorded.files.filter(|path| !self.removed.contains(path));
        files.overlay(&replay.tree_of(&self.written));
        RunnableVersion { files, tests: Tree::default(), recipe: self.recipe.clone(), ..recorded }
    }

    /// Compiles the suite.
    pub fn suite(
        &self,
        replay: &Replay,
        version: Version,
        executor: &mut Executor,
        control: &Control,
    ) -> Result<Suite, WorkspaceError> {
        replay.provide_jars(version, &executor.engine)?;
        Suite::build(executor, &self.runnable(replay, version), control).map_err(WorkspaceError::building(version))
    }

    fn note_loaded_classes(&mut self, suite: &Suite, runs: &[Run]) {
        let compiled = &suite.prepared().tests;
        let is_ours = |name: &&str| compiled.class(Name::of(name)).is_some();
        for class in
            runs.iter().filter_map(|run| run.report.recording.as_ref()).flat_map(|recording| &recording.classes)
        {
            let outer = enclosing(class).find(is_ours).unwrap_or(class).to_owned();
            if compiled.classes.contains_key(&Name::of(class)) {
                self.loaded_tests.insert(outer);
            } else if is_ours(&class.as_str()) {
                self.loaded_classes.insert(outer);
            }
        }
    }
}

/// For each test source, the forms that it may take, worst first. Past the worst it is left out.
pub type SourceForms = BTreeMap<Arc<str>, Vec<File>>;

/// A way to add the regression's tests to a suite. Each is tried if the one before it does not compile, or changes what
/// those tests do.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Strategy {
    /// The migrated tests are merged into whole files.
    Merged,
    /// The migrated files are taken as they are.
    Cut,
    /// Only the migrated files.
    Alone,
}

/// Chooses the suite of a version, to be run by `recipe`. New files go to `blobs`, which must be where the replay's
/// contents are.
pub fn choose_suite(
    replay: &Replay,
    version: Version,
    recipe: &Recipe,
    executor: &mut Executor,
    blobs: &Blobs,
    control: &Control,
) -> Result<SuiteSetup, WorkspaceError> {
    replay.provide_jars(version, &executor.engine)?;
    let recorded = replay.runnable(version);
    // As in Defects4J, the buggy version is judged by the tests of the fixed one.
    let origin = if version == Version::Buggy { Version::Rfc } else { version };
    let wanted = test_files(replay.recipe(origin), &replay.files(origin));
    let own_sources = build::sources(&recipe.tests, &recorded.files);
    let wanted_sources = build::sources(&recipe.tests, &wanted);
    let mut rest = recorded.files.filter(|path| !own_sources.contains(path));
    rest.overlay(&wanted.filter(|path| !path.ends_with(".java")));
    rest.overlay(&recorded.tests.filter(|path| !recipe.test_files.iter().any(|needed| needed == path)));

    let jdks = jdk::for_whole_suite(recipe, &executor.engine).into_iter();
    let attempts = jdks.flat_map(|jdk| [(jdk, Strategy::Merged), (jdk, Strategy::Cut)]);
    let mut reason = String::new();
    for (jdk, strategy) in attempts.chain([(recipe.jdk, Strategy::Alone)]) {
        let mut forms = source_forms(strategy, recipe, &own_sources, &wanted_sources, &recorded.tests)?;
        let best = best_forms(&forms);
        let without_tests = RunnableVersion {
            files: rest.clone(),
            tests: Tree::default(),
            recipe: Recipe { jdk, ..recipe.clone() },
            ..recorded.clone()
        };
        let (suite, files) = match settle(&mut forms, &without_tests, executor, control) {
            Ok(settled) => settled,
            Err(error) => {
                reason = error.into_failure()?.verdict.to_string();
                continue;
            }
        };
        let prepared = suite.prepared();
        let tests = prepared.test_names();
        let expected = &replay.record.verdicts[version];
        let runs = executor.run_for_coverage(
            prepared,
            &tests,
            CoverageKind::Methods,
            suite.method_limit(),
            expected,
            control,
        )?;
        let is_race = Flakiness::needing(replay.record.runs_needed).is_race();
        let agrees = |run: &Run| version.expects(&run.verdict) || is_race && run.verdict.is_pass();
        if strategy != Strategy::Alone && !runs.iter().all(agrees) {
            continue;
        }

        let is_whole = |path: &str, file: &File| {
            wanted_sources.get(path) == Some(file) || strategy == Strategy::Merged && best.get(path) == Some(file)
        };
        let sources = || wanted_sources.iter().map(|(path, _)| path.to_string());
        let changed = recorded.files.differences(&files);
        let mut suite_setup = SuiteSetup {
            recipe: without_tests.recipe,
            written: store_files(changed.iter().filter_map(|path| Some((&***path, files.get(path)?))), blobs)?,
            removed: changed.iter().filter(|path| !files.contains(path)).map(ToString::to_string).collect(),
            left_out: sources().filter(|path| !files.contains(path)).collect(),
            reduced: sources().filter(|path| files.get(path).is_some_and(|file| !is_whole(path, file))).collect(),
            loaded_classes: BTreeSet::new(),
            loaded_tests: BTreeSet::new(),
        };
        suite_setup.note_loaded_classes(&suite, &runs);
        return Ok(suite_setup);
    }
    Err(WorkspaceError::Unbuildable { version, reason })
}

fn store_files<'a>(files: impl Iterator<Item = (&'a str, &'a File)>, blobs: &Blobs) -> io::Result<Listing> {
    let store = |(path, file): (&str, &File)| {
        let sha256 = blobs.put(&file.read()?).map_err(io::Error::other)?;
        Ok((path.to_owned(), FileRef { sha256, mode: file.mode }))
    };
    files.map(store).collect()
}

fn source_forms(
    strategy: Strategy,
    recipe: &Recipe,
    own: &Tree,
    wanted: &Tree,
    migrated: &Tree,
) -> io::Result<SourceForms> {
    let wholes = |path: &str| [own.get(path), wanted.get(path)].into_iter().flatten().cloned().collect::<Vec<_>>();
    let others = wanted.iter().filter(|_| strategy != Strategy::Alone);
    let mut forms: SourceForms = others.map(|(path, _)| (path.clone(), wholes(path))).collect();
    for (path, cut) in recipe.test_files.iter().filter_map(|path| Some((path, migrated.get(path)?))) {
        let mut merged = vec![cut.clone()];
        for whole in wholes(path).into_iter().filter(|_| strategy == Strategy::Merged) {
            merged.push(File::of(merge_test_members(&whole.read()?, &cut.read()?)));
        }
        forms.insert(path.as_str().into(), merged);
    }
    forms.values_mut().for_each(Vec::dedup);
    Ok(forms)
}

fn best_forms(forms: &SourceForms) -> Tree {
    forms.iter().filter_map(|(path, forms)| Some((path.clone(), forms.last()?.clone()))).collect()
}

/// Adds test sources to a version, and takes each that has errors down to its next form until all compile. Gives the
/// suite, and the version's files with those sources.
pub fn settle(
    forms: &mut SourceForms,
    without_tests: &RunnableVersion,
    executor: &mut Executor,
    control: &Control,
) -> Result<(Suite, Tree), BuildError> {
    loop {
        let mut version = without_tests.clone();
        version.files.overlay(&best_forms(forms));
        let failure = match Suite::build(executor, &version, control) {
            Ok(suite) => return Ok((suite, version.files)),
            Err(error) => error.into_failure()?,
        };
        let faulty: BTreeSet<_> = failure.errors.iter().filter_map(|error| error.path.as_deref()).collect();
        let mut has_changed = false;
        for path in faulty {
            let least = usize::from(version.recipe.test_files.iter().any(|needed| needed == path));
            if let Some(forms) = forms.get_mut(path).filter(|forms| forms.len() > least) {
                has_changed |= forms.pop().is_some();
            }
        }
        if !has_changed {
            return Err(failure.into());
        }
    }
}
