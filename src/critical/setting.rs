//! How is a tree that lies between two versions built, and which tests are laid over it?

use super::CriticalError;
use crate::{
    build::{
        self,
        plan::{Module, Planned, is_build_file},
    },
    git::Tree,
    java,
    model::{ClasspathEntry, Control, Recipe, Side, Version},
    package::Replay,
    probe::{Engine, ProbeError},
};

/// One way to run the tests on a tree.
pub(super) struct Layout {
    pub generated: Tree,
    pub tests: Tree,
    pub recipe: Recipe,
}

pub(super) struct Setting<'a> {
    replay: &'a Replay,
    /// Before and after the change, as all that follow.
    versions: [Version; 2],
    pub files: [Tree; 2],
    generated: [Tree; 2],
    /// What either version's migration lays over its tree.
    tests: [Tree; 2],
    sources: Tree,
    /// The changed files that the difference between the two builds may be owed to.
    steering: Vec<String>,
}

impl<'a> Setting<'a> {
    pub fn new(replay: &'a Replay, side: Side) -> Self {
        let versions = [side.base(), side.target()];
        let (files, generated) = (versions.map(|it| replay.files(it)), versions.map(|it| replay.generated(it)));
        let migrated = versions.map(|it| replay.migrated(it));
        let tests = versions.map(|it| replay.tree(it).filter(|path| migrated.iter().any(|tree| tree.contains(path))));
        let mut sources = Tree::default();
        for (version, files) in versions.iter().zip(&files) {
            replay.recipe(*version).prerequisites.iter().for_each(|set| sources.overlay(&build::sources(set, files)));
        }
        let [old, new] =
            versions.map(|it| replay.recipe(it)).map(|it| (it.jdk, &it.prerequisites, &it.tests, &it.launch));
        let is_prebuilt = old.1.iter().chain(new.1).any(|set| set.prebuilt.is_some());
        // The probe has prebuilt classes made again by itself.
        let generates = generated[0] != generated[1] && !is_prebuilt;
        let steers = |path: &str| match is_build_file(path) {
            true => old != new || generates,
            false => generates && is_in_source_folder(path) && !path.ends_with(".java"),
        };
        let steering = files[0].differences(&files[1]).into_iter().filter(|path| steers(path));
        let steering = steering.map(ToString::to_string).collect();
        if is_prebuilt {
            files.iter().for_each(|files| sources.overlay(&files.filter(|path| !java::is_test_path(path))));
        }
        Self { replay, versions, files, generated, tests, sources, steering }
    }

    pub fn steers(&self, path: &str) -> bool {
        self.steering.iter().any(|own| own == path)
    }

    /// The regression's own tests are the same on both sides, whatever the change does to them.
    pub fn is_open(&self, path: &str) -> bool {
        !self.tests.iter().any(|tests| tests.contains(path))
    }

    /// Whether the build or a test can be expected to read this file.
    pub fn is_used(&self, path: &str) -> bool {
        let is_data = !path.ends_with(".java") && (is_in_source_folder(path) || path.ends_with(".jar"));
        self.is_open(path) && (self.sources.contains(path) || self.steers(path) || is_data)
    }

    pub fn provide_jars(&self, engine: &Engine) -> Result<(), CriticalError> {
        Ok(self.versions.iter().try_for_each(|version| self.replay.provide_jars(*version, engine))?)
    }

    /// With the tests as fitted before the change and, if that is another way, after it. Or why there is no build.
    pub fn layouts(
        &self,
        files: &Tree,
        engine: &Engine,
        control: &Control,
    ) -> Result<Result<Vec<Layout>, String>, ProbeError> {
        let recipes = self.versions.map(|version| self.replay.recipe(version));
        let is_as = |side: &usize| self.steering.iter().all(|path| files.get(path) == self.files[*side].get(path));
        let (generated, build) = match [1, 0].into_iter().find(is_as) {
            Some(side) => (self.generated[side].clone(), recipes[side].clone()),
            None => {
                let date = self.replay.record.dates[self.versions[1]];
                let plan = match engine.planner.plan(files, date, Some(recipes[1].jdk), control)? {
                    Planned::Plan(plan) => plan,
                    Planned::Unbuildable(cause) => return Ok(Err(cause)),
                };
                let module = recipes.iter().find_map(|recipe| plan.module_testing(recipe.test_files.first()?));
                let Some(module) = module else { return Ok(Err("no module of the build has this test".into())) };
                let recipe = Recipe { prerequisites: plan.prerequisites(module), ..recipes[1].clone() };
                (plan.generated.clone(), with_libraries_of(module, recipe))
            }
        };
        let ways = if self.tests[0] == self.tests[1] { 0..1 } else { 0..2 };
        let layout = |side: usize| {
            let Recipe { test_files, test_names, .. } = recipes[side].clone();
            let recipe = Recipe { test_files, test_names, ..build.clone() };
            Layout { generated: generated.clone(), tests: self.tests[side].clone(), recipe }
        };
        Ok(Ok(ways.map(layout).collect()))
    }
}

fn is_in_source_folder(path: &str) -> bool {
    path.split('/').rev().skip(1).any(|folder| matches!(folder, "src" | "test" | "tests" | "resources"))
}

/// The tests keep the libraries that were carried with them, and production code gets those of its build.
fn with_libraries_of(module: &Module, mut recipe: Recipe) -> Recipe {
    let classpath = &mut recipe.tests.classpath;
    for entry in &module.main.classpath {
        let is_same = |own: &&mut ClasspathEntry| match (own.jar(), entry.jar()) {
            (Some(own), Some(jar)) => own.artifact == jar.artifact,
            _ => *own == entry,
        };
        match classpath.iter_mut().find(is_same) {
            Some(own) => own.clone_from(entry),
            None => classpath.push(entry.clone()),
        }
    }
    recipe
}
