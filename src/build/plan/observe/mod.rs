//! Asks the test JVM itself how it was started. The project's own test task runs a witness in place of its tests.
//!
//! This needs nothing of a build tool but a request to run a test, and holds for whatever settings and plugins it has.

mod launch;
mod products;
mod witness;

use std::{collections::BTreeSet, sync::Arc};

use jiff::Timestamp;

use self::{
    launch::LaunchReader,
    products::Products,
    witness::{FACTS, Facts, Witness},
};
use super::{
    Module, NO_BUILD, Plan, PlanError, Planned, Planner,
    assemble::inside,
    cache::PlanOutcome,
    failure::FailedBuild,
    inputs::Inputs,
    is_build_file,
    report::{BuildReport, BuildStep},
    session::{BuildToolSession, ToolAnswer},
    test_run::{repairs, with_only_tests, without_module_info},
};
use crate::{
    git::{self, Tree},
    java,
    model::{Control, Digest, Framework, Launch, spelling},
};

/// The time limit of the witness, with the start of its JVM.
const LIMIT_SECONDS: u32 = 300;

/// A test class whose JVM is to be observed.
#[derive(Clone, Copy)]
pub struct ObservedTest<'a> {
    pub tree: &'a Tree,
    pub date: Timestamp,
    pub plan: &'a Plan,
    pub module: &'a Module,
    pub class: &'a str,
    pub framework: Framework,
}

/// A test JVM as the project's own build starts it.
#[derive(Debug, Clone)]
pub struct TestJvm {
    pub launch: Launch,
    /// What the build had put in place by then. None of the project's classes is among it.
    pub files: Tree,
}

impl TestJvm {
    /// Whether a test can tell it from the JVM of a plan's launch.
    pub fn differs_from(&self, planned: &Launch) -> bool {
        let Launch { working_dir, jvm_args, environment, paths, .. } = &self.launch;
        !self.files.is_empty()
            || !paths.is_plain()
            || (working_dir, environment) != (&planned.working_dir, &planned.environment)
            || BTreeSet::from_iter(jvm_args) != BTreeSet::from_iter(&planned.jvm_args)
    }
}

/// What came of observing a test JVM.
#[derive(Debug, Clone)]
pub enum Observation {
    Seen(TestJvm),
    Failed(FailedBuild),
}

impl Planner {
    /// Observes the JVM of the task that runs a test class. The tool runs once for each distinct build and task.
    pub fn observe(&self, test: ObservedTest, control: &Control) -> Result<Observation, PlanError> {
        let ObservedTest { tree, plan, module, framework, .. } = test;
        let Some(definition) = self.define(tree, test.date)? else {
            return Ok(Observation::Failed(FailedBuild::without_log(NO_BUILD)));
        };
        // A plan's key leaves out the plugins that pack jars, and the project's version, which is in their names.
        let own_files = tree.filter(|path| {
            let (dir, name) = git::split(path);
            let is_above = dir == module.dir || git::relative(dir, &module.dir).is_some();
            name == "module-info.java" || is_above && is_build_file(path)
        });
        let files = [&own_files, &plan.generated, &plan.placed].map(Tree::digest);
        let task = module.task_of(test.class);
        let key = Digest::of_json(&(witness::SOURCE, definition.digest, plan.jdk, module, task, framework, files));
        let key = Digest::of_json(&(key, self.repositories));
        let fingerprint = |inputs: &Inputs| inputs.fingerprint(tree, &definition.versions, &self.placeholders);
        let outcome = self.cache.get_or_make(key, fingerprint, control, || {
            let witness = Witness { package: java::package_of(test.class), framework };
            let sets = plan.prerequisites(module);
            let mut request = repairs(plan);
            request.extend([
                ("outputs", sets.iter().chain([&module.tests]).map(|set| set.output.clone()).collect()),
                ("tested", vec![module.tests.output.clone()]),
                ("tests", vec![witness.class()]),
                ("observedTask", vec![task.to_string()]),
                ("framework", vec![spelling(&framework)]),
                ("testLevel", vec![module.tests.level.max(8).to_string()]),
                ("seconds", vec![LIMIT_SECONDS.to_string()]),
            ]);
            let control = &control.without_console();
            self.sessions.with(|session| {
                let mut observe_in = |tree: &Tree| {
                    let tree = with_witness(tree, test, &witness, &session.project().path().display().to_string());
                    match self.ask(session, &tree, &definition, plan.jdk, &request, control)? {
                        ToolAnswer::Reported(report) => read(test, &report, session),
                        ToolAnswer::Failed(failure) => Ok((Inputs::default(), PlanOutcome::Unbuildable(failure))),
                    }
                };
                let alone = observe_in(&with_only_tests(tree, module, &[]))?;
                if matches!(alone.1, PlanOutcome::Plan { .. }) {
                    return Ok(alone);
                }
                // A service file or a setting may name a class among the tests, such as a listener.
                let among_tests = observe_in(tree)?;
                Ok(if matches!(among_tests.1, PlanOutcome::Plan { .. }) { among_tests } else { alone })
            })
        })?;
        Ok(match outcome.planned(plan.jdk) {
            Planned::Plan(seen) => {
                Observation::Seen(TestJvm { launch: seen.modules[0].launch.clone(), files: seen.placed.clone() })
            }
            Planned::Unbuildable(failure) => Observation::Failed(failure),
        })
    }
}

/// The tree with the witness among the module's tests.
fn with_witness(tree: &Tree, test: ObservedTest, witness: &Witness, root: &str) -> Tree {
    let file = java::source_file_of(test.class);
    let dirs = || test.module.tests.sources.iter().map(|set| set.dir.as_str());
    let dir = dirs().find(|dir| test.tree.contains(&git::join(dir, &file))).or(dirs().next()).unwrap_or_default();
    let mut tree = tree.clone();
    tree.overlay(&witness.sources(dir, root));
    if test.plan.jdk > 8 { tree } else { without_module_info(&tree) }
}

/// What the witness saw, as a plan of its module alone.
fn read(
    test: ObservedTest,
    report: &BuildReport,
    session: &BuildToolSession,
) -> Result<(Inputs, PlanOutcome), PlanError> {
    let folder = session.project();
    let Ok(facts) = folder.read(FACTS) else {
        let failure = report.work.failure.as_ref();
        let cause = failure.map_or("the test task ran no test", |failure| &failure.cause);
        // Sources that do not compile say nothing about other trees with the same build.
        let is_of_tree = failure.is_some_and(|failure| failure.step == BuildStep::Main);
        let inputs = if is_of_tree { Inputs::whole_tree() } else { Inputs::default() };
        return Ok((inputs, PlanOutcome::Unbuildable(report.failed_build(cause, folder))));
    };
    let products = Products::read(test, report, folder)?;
    let TestJvm { launch, files } = LaunchReader::new(test, products, session).read(&Facts::parse(&facts))?;
    let sets = test.plan.modules.iter().flat_map(|module| [&module.main, &module.tests]);
    let inputs = Inputs {
        reads: report.reads.iter().filter_map(|path| inside(folder, path)).collect(),
        source_roots: sets.flat_map(|set| &set.sources).map(|files| files.dir.clone()).collect::<BTreeSet<_>>(),
        ..Inputs::default()
    };
    let modules = vec![Module { launch, ..test.module.clone() }];
    let plan = Plan { modules, generated: Tree::default(), placed: files, ..test.plan.clone() };
    Ok((inputs, PlanOutcome::Plan { level: plan.jdk, plan: Arc::new(plan) }))
}
