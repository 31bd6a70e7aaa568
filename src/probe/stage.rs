//! One tree with its build plan, compiled module by module as tests come to need it.

use std::{cell::RefCell, collections::HashMap, rc::Rc, sync::Arc};

use jiff::Timestamp;

use super::{Base, Bench, Compile, EngineChoice, ProbeError, Refusal};
use crate::{
    build::{
        self,
        plan::{BuildToolRun, Module, Plan, Planned},
    },
    git::{Checkout, Tree},
    model::{Control, EngineKind, Repair},
};

pub struct Stage {
    pub checkout: Checkout,
    /// The checkout with what its build generates.
    pub tree: Tree,
    pub plan: Arc<Plan>,
    /// What probes it.
    pub engine: EngineKind,
    date: Timestamp,
    bases: RefCell<HashMap<String, Result<Rc<Base>, Refusal>>>,
}

impl Stage {
    /// Plans for `jdk`, or else for the JDK that suits the tree.
    pub fn new(
        bench: &Bench,
        checkout: Checkout,
        date: Timestamp,
        jdk: Option<u32>,
        control: &Control,
    ) -> Result<Result<Self, Refusal>, ProbeError> {
        let (planner, is_asked) = (&bench.engine.planner, bench.choice == EngineChoice::BuildTool);
        let mut planned = planner.plan(&checkout.tree, date, jdk, control)?;
        if let Planned::Plan(plan) = &planned {
            // A plugin that a plan skips may be the very reason for asking.
            let skips = plan.repairs.iter().any(|repair| matches!(repair, Repair::PluginSkipped { .. }));
            if plan.needs_build_tool.is_some() || is_asked && skips {
                planned = planner.prebuild(&checkout.tree, date, plan, control)?;
            }
        }
        let plan = match planned {
            Planned::Plan(plan) => plan,
            Planned::Unbuildable(failure) => return Ok(Err(Refusal::from(failure))),
        };
        let engine =
            if is_asked || plan.needs_build_tool.is_some() { EngineKind::BuildTool } else { EngineKind::Resident };
        let mut tree = checkout.tree.clone();
        tree.overlay(&plan.generated);
        Ok(Ok(Self { checkout, tree, plan, engine, date, bases: RefCell::default() }))
    }

    /// The module that has this file among its test sources.
    pub fn module_testing(&self, path: &str) -> Option<&Module> {
        self.plan.module_testing(path)
    }

    pub fn has_code(&self, module: &Module) -> bool {
        let mut files =
            module.main.sources.iter().chain(&module.tests.sources).flat_map(|set| build::matching(set, &self.tree));
        module.main.prebuilt.is_some() || files.any(|(path, _)| path.ends_with(".java"))
    }

    /// Compiles all that the module's tests need.
    pub fn base(
        &self,
        bench: &mut Bench,
        module: &Module,
        control: &Control,
    ) -> Result<Result<Rc<Base>, Refusal>, ProbeError> {
        if let Some(base) = self.bases.borrow().get(&module.tests.output) {
            return Ok(base.clone());
        }
        let base = bench
            .base(&self.tree, self.plan.jdk, &self.plan.prerequisites(module), Compile::Cached, control)?
            .map(Rc::new);
        self.bases.borrow_mut().insert(module.tests.output.clone(), base.clone());
        Ok(base)
    }

    pub fn repairs(&self) -> impl Iterator<Item = Repair> {
        let missing = self.checkout.missing.iter().map(|path| Repair::FileMissing { path: path.clone() });
        self.plan.repairs.iter().cloned().chain(missing)
    }

    /// What the build tool needs to run the `migrated` tests here, if it is to.
    pub fn tool_run(&self, migrated: &Tree) -> Option<BuildToolRun> {
        let tool_run =
            || BuildToolRun { files: self.checkout.tree.clone(), migrated: migrated.clone(), date: self.date };
        (self.engine == EngineKind::BuildTool).then(tool_run)
    }
}
