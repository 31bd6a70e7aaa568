//! One tree with its build plan, compiled module by module as tests come to need it.

use std::{cell::RefCell, collections::HashMap, rc::Rc, sync::Arc};

use jiff::Timestamp;

use super::{Base, BuildError, BuildFailure, Compile, Engine, Executor, ProbeError, RunnableVersion};
use crate::{
    build::{
        self,
        plan::{Language, Module, Observation, ObservedTest, Plan},
    },
    git::{self, CommitFiles, Tree},
    model::{Conditions, Control, EngineKind, Framework, Recipe, Repair},
};

/// When main sources in Kotlin, Groovy and Scala are compiled.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum OtherLanguages {
    #[default]
    Always,
    /// If the main sources in Java name one of their classes, or the files in focus do.
    IfNamed,
}

/// The files of a commit or a working copy, and the plan of their build.
pub struct PlannedTree {
    pub checkout: CommitFiles,
    /// The checkout with what its build generates.
    pub tree: Tree,
    /// The checkout as the build tool is given it: without the modules that are out of focus, or with borrowed files.
    build_tree: Tree,
    pub plan: Arc<Plan>,
    /// What runs its tests.
    pub engine: EngineKind,
    /// `Always` if sources in other languages have been compiled.
    pub languages: OtherLanguages,
    /// Whether another focus may give another plan.
    pub depends_on_focus: bool,
    /// Where the plan departs from the build in a way that may keep a test from running.
    pub limits: Vec<String>,
    /// If the plan is borrowed, what the build tool printed about the tree's own build.
    pub(super) own_build_log: Arc<str>,
    pub date: Timestamp,
    /// What has been compiled for each module, by the output folder of its tests.
    bases: RefCell<HashMap<String, Result<Rc<Base>, BuildFailure>>>,
}

impl PlannedTree {
    pub(super) fn with_plan(
        checkout: CommitFiles,
        build_tree: Tree,
        plan: Arc<Plan>,
        date: Timestamp,
        limits: Vec<String>,
    ) -> Self {
        let mut tree = checkout.tree.clone();
        tree.overlay(&plan.generated);
        Self {
            checkout,
            tree,
            build_tree,
            plan,
            engine: EngineKind::Resident,
            languages: OtherLanguages::IfNamed,
            depends_on_focus: false,
            limits,
            own_build_log: Arc::default(),
            date,
            bases: RefCell::default(),
        }
    }

    /// The module that has this file among its test sources.
    pub fn module_testing(&self, path: &str) -> Option<&Module> {
        self.plan.module_testing(path)
    }

    /// Whether a module has Java sources or prebuilt classes.
    pub fn has_code(&self, module: &Module) -> bool {
        let mut files =
            module.main.sources.iter().chain(&module.tests.sources).flat_map(|set| build::matching(set, &self.tree));
        module.main.prebuilt.is_some() || files.any(|(path, _)| path.ends_with(".java"))
    }

    /// Compiles all that the module's tests need.
    pub fn base(&self, executor: &mut Executor, module: &Module, control: &Control) -> Result<Rc<Base>, BuildError> {
        if let Some(base) = self.bases.borrow().get(&module.tests.output) {
            return Ok(base.clone()?);
        }
        let base = match executor.base(
            &self.tree,
            self.plan.jdk,
            &self.plan.prerequisites(module),
            Compile::Cached,
            control,
        ) {
            Ok(base) => Ok(Rc::new(base)),
            Err(error) => {
                let failure = error.into_failure()?.with_limits(&self.limits);
                Err(BuildFailure { tool_log: self.own_build_log.clone(), ..failure })
            }
        };
        self.bases.borrow_mut().insert(module.tests.output.clone(), base.clone());
        Ok(base?)
    }

    /// Compiles the first module that has code, as a cheap check that the tree builds at all.
    pub fn check(&self, executor: &mut Executor, control: &Control) -> Result<(), BuildError> {
        let first = self.plan.modules.iter().find(|module| self.has_code(module));
        first.map_or(Ok(()), |module| self.base(executor, module, control).map(drop))
    }

    /// Observes the JVM that the project's own build starts for a test class. What `base` has is not among its files.
    pub fn observe(
        &self,
        engine: &Engine,
        (module, base): (&Module, &Base),
        class: &str,
        framework: Framework,
        control: &Control,
    ) -> Result<Observation, ProbeError> {
        let test = ObservedTest { tree: &self.build_tree, date: self.date, plan: &self.plan, module, class, framework };
        let mut observation = engine.planner.observe(test, control)?;
        if let Observation::Seen(jvm) = &mut observation {
            // Annotation processors write their files again at each version.
            jvm.files = jvm.files.filter(|path| self.tree.contains(path) || !base.layout().contains(path));
        }
        Ok(observation)
    }

    /// The limits that may keep the tests of the module in `dir` from compiling.
    pub fn limits_of_tests(&self, dir: &str) -> Vec<String> {
        let other = self.tree.under(&git::join(dir, "src/test")).find_map(|(path, _)| Language::of_file(path));
        let other = other.map(|language| format!("regminer compiles no test helpers in {}", language.name()));
        self.limits.iter().cloned().chain(other).collect()
    }

    /// All that had to be changed or left out to build this tree.
    pub fn repairs(&self) -> impl Iterator<Item = Repair> {
        let missing = self.checkout.missing.iter().map(|path| Repair::FileMissing { path: path.clone() });
        self.plan.repairs.iter().cloned().chain(missing)
    }

    /// The recipe of a module as its build defines it. It names no test yet.
    pub fn recipe(&self, module: &Module, framework: Framework) -> Recipe {
        Recipe {
            jdk: self.plan.jdk,
            prerequisites: self.plan.prerequisites(module),
            tests: module.tests.clone(),
            test_files: Vec::new(),
            test_names: Vec::new(),
            test_patterns: Some(module.test_classes.clone()),
            framework,
            launch: module.launch.clone(),
            conditions: Conditions::default(),
            ignored_build_files: self.plan.ignored_build_files().to_vec(),
        }
    }

    /// This tree with `tests` laid over it, to be run by `recipe`.
    pub fn runnable(&self, tests: Tree, recipe: Recipe) -> RunnableVersion {
        let files = self.checkout.tree.clone();
        RunnableVersion { files, generated: self.plan.generated.clone(), tests, recipe, date: self.date }
    }
}
