//! A version of a project with all that it takes to compile and run its tests, and what an edit does to it.

use std::sync::Arc;

use jiff::Timestamp;

use super::{BuildError, BuildFailure, Engine, ProbeError};
use crate::{
    build::{
        self,
        plan::{self, Module, Plan, PlanError, Planned},
    },
    git::{self, Tree},
    java::{self, Sources},
    model::{ClasspathEntry, Control, FileSet, Recipe},
};

/// A project's files in three layers, and the recipe that compiles and runs them.
#[derive(Debug, Clone)]
pub struct RunnableVersion {
    /// The project, as committed or as edited.
    pub files: Tree,
    /// What the build tool makes from `files` before compiling: sources, filtered resources and prebuilt classes.
    pub generated: Tree,
    /// Tests from another version, with their helpers and resources.
    pub tests: Tree,
    pub recipe: Recipe,
    /// The date of the commit. It chooses the version of Gradle for a build that names none.
    pub date: Timestamp,
}

impl RunnableVersion {
    /// The three layers as one tree.
    pub fn tree(&self) -> Tree {
        let mut tree = self.files.clone();
        tree.overlay(&self.generated);
        tree.overlay(&self.tests);
        tree
    }

    /// This version with other files. If the edits can change what the build tool makes, it is asked again.
    pub fn with_edits(&self, files: Tree, engine: &Engine, control: &Control) -> Result<Self, BuildError> {
        let inputs = self.changed_build_inputs(&files);
        let mut edited = Self { files, ..self.clone() };
        let has_other_classes = self.generated.iter().any(|(path, _)| path.ends_with(".class"));
        let parsed = &engine.classes.sources;
        let gains_other_classes =
            !has_other_classes && plan::do_edits_name_other_languages(&self.files, &edited.files, parsed)?;
        let is_stale = !inputs.is_empty()
            || gains_other_classes
            || plan::is_prebuilt_stale(&edited.tree(), &self.recipe.prerequisites)?
            || has_other_classes && self.declarations_differ(&edited.files, parsed);
        if !is_stale {
            return Ok(edited);
        }
        let mut plan = match edited.plan(engine, control) {
            // A version whose plan was borrowed has no build of its own to ask, with or without the edits.
            Err(BuildError::Failed(_)) if self.test_patterns(engine, control)?.is_none() => return Ok(edited),
            plan => plan?,
        };
        let files = edited.build_tree(engine)?;
        if plan.needs_build_tool.is_some() || self.is_prebuilt() {
            plan = usable(engine.planner.prebuild(&files, self.date, &plan, control)?)?;
        } else if has_other_classes || gains_other_classes {
            plan = usable(engine.planner.compile_other_languages(&files, self.date, &plan, parsed, control)?)?;
        }
        let module = self.module_in(&plan)?;
        let sets = plan.prerequisites(module);
        let is_made = |output: &str| sets.iter().any(|set| set.output == output && set.prebuilt.is_some());
        let mut prebuilt = self.recipe.prerequisites.iter().filter(|set| set.prebuilt.is_some());
        if let Some(set) = prebuilt.find(|set| !is_made(&set.output)) {
            return Err(BuildFailure::unbuildable(format!("the build tool did not make {}", set.output)).into());
        }

        edited.generated = plan.generated.clone();
        if inputs.iter().any(|path| plan::is_build_file(path)) {
            edited.recipe.prerequisites = sets;
            take_main_libraries(&mut edited.recipe.tests.classpath, module);
        } else {
            // The recorded libraries stay, even if the build would resolve others today.
            for set in &mut edited.recipe.prerequisites {
                if let Some(new) = sets.iter().find(|new| new.output == set.output) {
                    set.resources = new.resources.clone();
                    set.prebuilt = new.prebuilt.clone();
                }
            }
        }
        Ok(edited)
    }

    /// The paths at which `files` differ from this version's, and which the build tool may read: build files and, if
    /// the build generates anything, all that a generator could take as input.
    pub fn changed_build_inputs(&self, files: &Tree) -> Vec<Arc<str>> {
        let is_input = |path: &str| match (self.files.get(path), files.get(path)) {
            (Some(old), Some(new)) if old.id == new.id => false,
            (old, _) => is_build_input(path, old.is_none(), &self.recipe, &self.generated),
        };
        self.files.differences(files).into_iter().filter(|path| is_input(path)).cloned().collect()
    }

    /// Whether the build tool, and not javac, made some of the classes.
    pub fn is_prebuilt(&self) -> bool {
        self.recipe.prerequisites.iter().any(|set| set.prebuilt.is_some())
    }

    /// Asks the build tool for the patterns of the test classes that it runs. None if it cannot build this version.
    pub fn test_patterns(&self, engine: &Engine, control: &Control) -> Result<Option<Vec<FileSet>>, ProbeError> {
        let patterns = self.plan(engine, control).and_then(|plan| Ok(self.module_in(&plan)?.test_classes.clone()));
        match patterns {
            Ok(patterns) => Ok(Some(patterns)),
            Err(BuildError::Failed(_)) => Ok(None),
            Err(BuildError::Probe(error)) => Err(error),
        }
    }

    fn plan(&self, engine: &Engine, control: &Control) -> Result<Arc<Plan>, BuildError> {
        usable(engine.planner.plan(&self.build_tree(engine)?, self.date, Some(self.recipe.jdk), control)?)
    }

    /// The files, with only the modules that the tests need.
    fn build_tree(&self, engine: &Engine) -> Result<Tree, PlanError> {
        engine.planner.build_tree(&self.files, &self.recipe)
    }

    /// Whether a main source in Java may declare something else in `files`. The old text is not always at hand.
    fn declarations_differ(&self, files: &Tree, parsed: &Sources) -> bool {
        let heads = |tree: &Tree, path: &str| {
            Some(Vec::from_iter(parsed.get(tree.get(path)?).ok()?.declarations().map(|it| it.head)))
        };
        let mut changed = self.files.differences(files).into_iter();
        changed.any(|path| {
            path.ends_with(".java") && !java::is_test_path(path) && heads(&self.files, path) != heads(files, path)
        })
    }

    /// The module of the plan that has the recipe's tests.
    fn module_in<'a>(&self, plan: &'a Plan) -> Result<&'a Module, BuildFailure> {
        let by_output = plan.modules.iter().find(|module| module.tests.output == self.recipe.tests.output);
        let module = by_output.or_else(|| plan.module_testing(self.recipe.test_files.first()?));
        module.ok_or_else(|| BuildFailure::unbuildable("no module of the build has this test".into()))
    }
}

/// Whether the build tool may read a file, in a build that has this recipe and generates these files.
pub(super) fn is_build_input(path: &str, is_new: bool, recipe: &Recipe, generated: &Tree) -> bool {
    let is_plain_source = || {
        let mut folders = recipe.source_sets().flat_map(|set| &set.sources);
        let is_in_recipe = folders.any(|files| git::relative(&files.dir, path).is_some());
        // The recipe does not name the folders of modules that its tests do not need.
        let is_in_usual_folder = ["src/main/java/", "src/test/java/"].iter().any(|dir| path.contains(dir));
        path.ends_with(".java") && (is_in_recipe || is_in_usual_folder)
    };
    // A generator may rewrite a file in place. New files elsewhere are mostly notes, logs and the output of tools.
    let may_feed_generator =
        || generated.contains(path) || !is_plain_source() && (!is_new || build::is_in_source_folder(path));
    plan::is_build_file(path) || !generated.is_empty() && may_feed_generator()
}

/// The plan, or why there is none as a failure of the build.
pub(super) fn usable(planned: Planned) -> Result<Arc<Plan>, BuildError> {
    match planned {
        Planned::Plan(plan) => Ok(plan),
        Planned::Unbuildable(failure) => Err(BuildFailure::from(failure).into()),
    }
}

/// Gives a test class path the libraries of the module's production code. Libraries that only tests use stay.
fn take_main_libraries(classpath: &mut Vec<ClasspathEntry>, module: &Module) {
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
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        git::File,
        model::{Framework, SourceSet},
    };

    fn version(generated: &[&str]) -> RunnableVersion {
        let tree = |paths: &[&str]| paths.iter().map(|path| (*path, File::of(""))).collect();
        let main =
            SourceSet { sources: vec![FileSet { dir: "code".into(), ..FileSet::default() }], ..SourceSet::default() };
        let recipe = Recipe {
            jdk: 8,
            prerequisites: vec![main],
            tests: SourceSet::default(),
            test_files: Vec::new(),
            test_names: Vec::new(),
            test_patterns: None,
            framework: Framework::Junit4,
            launch: Default::default(),
            conditions: Default::default(),
            ignored_build_files: Vec::new(),
        };
        let files = tree(&["pom.xml", "Lexer.jj", "code/A.java", "code/Stamp.java", "other/src/main/java/B.java"]);
        RunnableVersion {
            files,
            generated: tree(generated),
            tests: Tree::default(),
            recipe,
            date: Timestamp::UNIX_EPOCH,
        }
    }

    fn needs_build_tool(version: &RunnableVersion, written: &str) -> bool {
        let mut files = version.files.clone();
        files.insert(written, File::of("new"));
        !version.changed_build_inputs(&files).is_empty()
    }

    #[test]
    fn only_what_the_build_tool_may_read_makes_it_run_again() {
        let generating = version(&["target/Lexer.java", "code/Stamp.java"]);
        for path in ["pom.xml", "Lexer.jj", "code/Stamp.java", "src/main/java-templates/New.java"] {
            assert!(needs_build_tool(&generating, path), "{path}");
        }
        for path in ["code/A.java", "code/New.java", "other/src/main/java/B.java", "notes.txt"] {
            assert!(!needs_build_tool(&generating, path), "{path}");
        }
        let plain = version(&[]);
        assert!(needs_build_tool(&plain, "pom.xml") && !needs_build_tool(&plain, "Lexer.jj"));
    }
}
