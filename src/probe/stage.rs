//! One tree with its build plan, compiled module by module as tests come to need it.

use std::{cell::RefCell, collections::HashMap, rc::Rc, sync::Arc};

use jiff::Timestamp;

use super::{Base, Bench, Compile, ProbeError, Refusal};
use crate::{
    build::{
        self,
        plan::{Module, Plan, Planned},
    },
    git::{self, Checkout, Tree},
    model::{ClasspathEntry, Control, Repair, SourceSet},
};

pub struct Stage {
    pub checkout: Checkout,
    /// The checkout with what its build generates.
    pub tree: Tree,
    pub plan: Arc<Plan>,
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
        let plan = match bench.engine.planner.plan(&checkout.tree, date, jdk, control)? {
            Planned::Plan(plan) => plan,
            Planned::Unbuildable(cause) => return Ok(Err(Refusal::unbuildable(cause))),
        };
        let mut tree = checkout.tree.clone();
        tree.overlay(&plan.generated);
        Ok(Ok(Self { checkout, tree, plan, bases: RefCell::default() }))
    }

    /// The module that has this file among its test sources.
    pub fn module_testing(&self, path: &str) -> Option<&Module> {
        let holds = |module: &&Module| module.tests.sources.iter().any(|set| git::relative(&set.dir, path).is_some());
        self.plan.modules.iter().filter(holds).max_by_key(|module| module.dir.len())
    }

    pub fn has_code(&self, module: &Module) -> bool {
        let mut files =
            module.main.sources.iter().chain(&module.tests.sources).flat_map(|set| build::matching(set, &self.tree));
        files.any(|(path, _)| path.ends_with(".java"))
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
        let base =
            bench.base(&self.tree, self.plan.jdk, &self.prerequisites(module), Compile::Cached, control)?.map(Rc::new);
        self.bases.borrow_mut().insert(module.tests.output.clone(), base.clone());
        Ok(base)
    }

    pub fn repairs(&self) -> impl Iterator<Item = Repair> {
        let missing = self.checkout.missing.iter().map(|path| Repair::FileMissing { path: path.clone() });
        self.plan.repairs.iter().cloned().chain(missing)
    }

    fn prerequisites(&self, module: &Module) -> Vec<SourceSet> {
        let mut needed = vec![&module.tests];
        // A set comes after all that it needs, so one pass backwards finds everything.
        for set in self.plan.modules.iter().rev().flat_map(|module| [&module.tests, &module.main]) {
            let mut entries = needed.iter().flat_map(|set| set.classpath.iter().chain(&set.processor_path));
            if entries.any(|entry| matches!(entry, ClasspathEntry::Output(output) if *output == set.output)) {
                needed.push(set);
            }
        }
        needed[1..].iter().rev().map(|set| (*set).clone()).collect()
    }
}
