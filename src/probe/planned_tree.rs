//! One tree with its build plan, compiled module by module as tests come to need it.

use std::{cell::RefCell, collections::HashMap, rc::Rc, sync::Arc};

use jiff::Timestamp;

use super::{
    Base, BuildError, BuildFailure, Compile, Engine, EngineChoice, Executor, RunnableVersion, version::usable,
};
use crate::{
    build::{
        self,
        plan::{Module, Plan},
    },
    git::{CommitFiles, Repo, Tree},
    model::{CommitId, Conditions, Control, EngineKind, Framework, Recipe, Repair},
};

/// The files of a commit or a working copy, and the plan of their build.
pub struct PlannedTree {
    pub checkout: CommitFiles,
    /// The checkout with what its build generates.
    pub tree: Tree,
    pub plan: Arc<Plan>,
    /// What runs its tests.
    pub engine: EngineKind,
    pub date: Timestamp,
    /// What has been compiled for each module, by the output folder of its tests.
    bases: RefCell<HashMap<String, Result<Rc<Base>, BuildFailure>>>,
}

impl PlannedTree {
    /// Plans a tree for `jdk`, or else for its own.
    pub fn new(
        engine: &Engine,
        checkout: CommitFiles,
        date: Timestamp,
        jdk: Option<u32>,
        choice: EngineChoice,
        control: &Control,
    ) -> Result<Self, BuildError> {
        let is_tool_asked = choice == EngineChoice::BuildTool;
        let mut plan = usable(engine.planner.plan(&checkout.tree, date, jdk, control)?)?;
        // A plugin that a plan skips may be the very reason for asking.
        let skips_plugin = plan.repairs.iter().any(|repair| matches!(repair, Repair::PluginSkipped { .. }));
        if plan.needs_build_tool.is_some() || is_tool_asked && skips_plugin {
            plan = usable(engine.planner.prebuild(&checkout.tree, date, &plan, control)?)?;
        }
        let engine =
            if is_tool_asked || plan.needs_build_tool.is_some() { EngineKind::BuildTool } else { EngineKind::Resident };
        let mut tree = checkout.tree.clone();
        tree.overlay(&plan.generated);
        Ok(Self { checkout, tree, plan, engine, date, bases: RefCell::default() })
    }

    /// Plans a commit for `jdk`, or else for its own. The build tool is to do only what javac cannot.
    pub fn of_commit(
        engine: &Engine,
        repo: &Repo,
        commit: CommitId,
        jdk: Option<u32>,
        control: &Control,
    ) -> Result<Self, BuildError> {
        Self::new(engine, repo.checkout(commit)?, repo.date(commit)?, jdk, EngineChoice::Auto, control)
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
            Err(error) => Err(error.into_failure()?),
        };
        self.bases.borrow_mut().insert(module.tests.output.clone(), base.clone());
        Ok(base?)
    }

    /// Compiles the first module that has code, as a cheap check that the tree builds at all.
    pub fn check(&self, executor: &mut Executor, control: &Control) -> Result<(), BuildError> {
        let first = self.plan.modules.iter().find(|module| self.has_code(module));
        first.map_or(Ok(()), |module| self.base(executor, module, control).map(drop))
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
        }
    }

    /// This tree with `tests` laid over it, to be run by `recipe`.
    pub fn runnable(&self, tests: Tree, recipe: Recipe) -> RunnableVersion {
        let files = self.checkout.tree.clone();
        RunnableVersion { files, generated: self.plan.generated.clone(), tests, recipe, date: self.date }
    }
}
