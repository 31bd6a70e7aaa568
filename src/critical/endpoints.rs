//! How is a tree that lies between two versions built, and which tests are laid over it?

use std::sync::Arc;

use super::CriticalError;
use crate::{
    build::{self, is_in_source_folder, plan::is_build_file},
    git::Tree,
    java,
    model::{Control, Recipe, Side, Version},
    package::Replay,
    probe::{BuildError, Engine, RunnableVersion},
};

/// The versions before and after a change, from which those in between are made.
pub(super) struct Endpoints<'a> {
    replay: &'a Replay,
    /// Before and after the change, as in every pair that follows.
    versions: [Version; 2],
    /// Each has as its tests the files that either version's migration lays over its tree.
    pub ends: [RunnableVersion; 2],
    /// The production sources of both.
    sources: Tree,
    /// The changed files that the difference between the two builds may be owed to.
    build_inputs: Vec<Arc<str>>,
}

impl<'a> Endpoints<'a> {
    pub fn new(replay: &'a Replay, side: Side) -> Self {
        let versions = [side.base(), side.target()];
        let recorded = versions.map(|version| replay.runnable(version));
        let is_migrated = |path: &str| recorded.iter().any(|end| end.tests.contains(path));
        let ends =
            recorded.each_ref().map(|end| RunnableVersion { tests: end.tree().filter(is_migrated), ..end.clone() });
        let is_prebuilt = ends.iter().any(RunnableVersion::is_prebuilt);
        let mut sources = Tree::default();
        for RunnableVersion { files, recipe, .. } in &ends {
            recipe.prerequisites.iter().for_each(|set| sources.overlay(&build::sources(set, files)));
            if is_prebuilt {
                sources.overlay(&files.filter(|path| !java::is_test_path(path)));
            }
        }

        let [old, new] = &ends;
        let [old_build, new_build] =
            [&old.recipe, &new.recipe].map(|it| (it.jdk, &it.prerequisites, &it.tests, &it.launch));
        // Prebuilt classes differ with any change of the sources, so they do not show that a generator's input changed.
        let generated_differs = old.generated != new.generated && !is_prebuilt;
        let mut build_inputs = [old.changed_build_inputs(&new.files), new.changed_build_inputs(&old.files)].concat();
        build_inputs.retain(|path| generated_differs || is_build_file(path) && old_build != new_build);
        Self { replay, versions, ends, sources, build_inputs }
    }

    /// Whether the change of this file may change the build, or what it generates.
    pub fn is_build_input(&self, path: &str) -> bool {
        self.build_inputs.iter().any(|own| **own == *path)
    }

    /// Whether a reduction may vary this file. The regression's own tests are the same on both sides, whatever the
    /// change does to them.
    pub fn is_open(&self, path: &str) -> bool {
        !self.ends.iter().any(|end| end.tests.contains(path))
    }

    /// Whether the build or a test can be expected to read this file.
    pub fn is_used(&self, path: &str) -> bool {
        let is_data = !path.ends_with(".java") && (is_in_source_folder(path) || path.ends_with(".jar"));
        self.is_open(path) && (self.sources.contains(path) || self.is_build_input(path) || is_data)
    }

    pub fn provide_jars(&self, engine: &Engine) -> Result<(), CriticalError> {
        Ok(self.versions.iter().try_for_each(|version| self.replay.provide_jars(*version, engine))?)
    }

    /// The ways to run the tests on `files`: as migrated before the change and, if that is another way, after it.
    pub fn runnable(
        &self,
        files: &Tree,
        engine: &Engine,
        control: &Control,
    ) -> Result<Vec<RunnableVersion>, BuildError> {
        let [old, new] = &self.ends;
        let builds_like =
            |end: &&RunnableVersion| self.build_inputs.iter().all(|path| files.get(path) == end.files.get(path));
        let nearest = match [new, old].into_iter().find(builds_like) {
            // The two ends have shown that no other file changes the build, so those do not count as edits.
            Some(end) => RunnableVersion { files: files.clone(), ..end.clone() },
            None => new.clone(),
        };
        let edited = nearest.with_edits(files.clone(), engine, control)?;
        let with_tests_of = |end: &RunnableVersion| {
            let Recipe { test_files, test_names, .. } = end.recipe.clone();
            let recipe = Recipe { test_files, test_names, ..edited.recipe.clone() };
            RunnableVersion { tests: end.tests.clone(), recipe, ..edited.clone() }
        };
        let ways = if old.tests == new.tests { 1 } else { 2 };
        Ok(self.ends[..ways].iter().map(with_tests_of).collect())
    }
}
