//! All the tests of a module, compiled and ready to run.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    time::Duration,
};

use super::{ANY_METHOD, TestClass, is_within, test_classes};
use crate::{
    build,
    git::Tree,
    jvm::{CaseStatus, Ending},
    model::{Control, Recipe, TestId},
    probe::{BuildError, Compile, Executor, Prepared, ProbeError, Run, RunSpec, RunnableVersion, Timeouts},
};

/// The compiled tests of one module.
#[derive(Clone)]
pub struct Suite {
    /// The tests, ready for each framework that they use. The recipe's own framework comes first.
    frameworks: Vec<Prepared>,
    classes: BTreeMap<String, TestClass>,
    classes_without_runner: Vec<String>,
}

impl Suite {
    /// Compiles every test source that the version has.
    pub fn build(executor: &mut Executor, version: &RunnableVersion, control: &Control) -> Result<Self, BuildError> {
        let recipe = &version.recipe;
        let tree = &version.tree();
        let mut classes = test_classes(recipe, tree, &executor.engine.classes.sources)?;
        let base = executor.base(tree, recipe.jdk, &recipe.prerequisites, Compile::Cached, control)?;
        let test_files: Vec<_> = build::sources(&recipe.tests, tree).iter().map(|(path, _)| path.to_string()).collect();
        let mut prepare = |framework| {
            let recipe = Recipe { framework, test_files: test_files.clone(), ..recipe.clone() };
            executor.prepare(&base, &Tree::default(), recipe, Compile::Cached, control)
        };
        let mut frameworks = vec![prepare(recipe.framework)?];
        let mut classes_without_runner = Vec::new();
        let others: HashSet<_> = classes.values().map(|class| class.framework).collect();
        for framework in others.into_iter().filter(|framework| *framework != recipe.framework) {
            match prepare(framework) {
                Ok(prepared) => frameworks.push(prepared),
                Err(BuildError::Failed(_)) => {
                    let lost = classes.extract_if(.., |_, class| class.framework == framework);
                    classes_without_runner.extend(lost.map(|(name, _)| name));
                }
                Err(error) => return Err(error),
            }
        }
        Ok(Self { frameworks, classes, classes_without_runner })
    }

    /// The test classes that are left out because the class path lacks the runner of their framework.
    pub fn classes_without_runner(&self) -> &[String] {
        &self.classes_without_runner
    }

    /// The tests, ready for the recipe's own framework.
    pub fn prepared(&self) -> &Prepared {
        &self.frameworks[0]
    }

    pub fn classes(&self) -> Vec<String> {
        self.classes.keys().cloned().collect()
    }

    /// Every test method, by class and then by name.
    pub fn tests(&self) -> impl Iterator<Item = TestId> {
        self.classes.iter().flat_map(|(name, class)| class.methods.iter().map(move |method| TestId::new(name, method)))
    }

    pub fn class(&self, name: &str) -> Option<&TestClass> {
        self.classes.get(name)
    }

    pub fn class_limit(&self) -> Duration {
        Timeouts::untimed_class(&self.prepared().recipe)
    }

    pub fn method_limit(&self) -> Duration {
        Timeouts::recorded(&self.prepared().recipe)
    }

    /// Runs the regression's own tests once, in a fresh JVM.
    pub fn run_triggers(&self, executor: &mut Executor, control: &Control) -> Result<Vec<Run>, ProbeError> {
        executor.run_recipe(self.prepared(), &control.without_console())
    }

    /// Runs classes or methods once each, and gives each run with its name.
    pub fn run(
        &self,
        executor: &mut Executor,
        tests: &[String],
        spec: &RunSpec,
        control: &Control,
    ) -> Result<Vec<(String, Run)>, ProbeError> {
        let framework = |test: &str| {
            let class = self.classes.get(TestId::class_of(test));
            class.map_or(self.prepared().recipe.framework, |class| class.framework)
        };
        let mut runs = Vec::new();
        for prepared in &self.frameworks {
            let names = tests.iter().map(String::as_str).filter(|test| framework(test) == prepared.recipe.framework);
            let names: Vec<_> = names.collect();
            let results = executor.run(prepared, &names, spec, &control.without_console())?;
            runs.extend(names.into_iter().map(str::to_owned).zip(results));
        }
        runs.sort_by(|a, b| a.0.cmp(&b.0));
        Ok(runs)
    }

    /// As `run`, but a class that hangs or ends the JVM is run again method by method.
    pub fn run_to_the_end(
        &self,
        executor: &mut Executor,
        tests: &[String],
        spec: &RunSpec,
        control: &Control,
    ) -> Result<Vec<(String, Run)>, ProbeError> {
        let mut runs = Vec::new();
        for (test, run) in self.run(executor, tests, spec, control)? {
            let class = self.classes.get(&test).filter(|class| !class.methods.contains(ANY_METHOD));
            match class.filter(|_| run.report.ending != Ending::Finished) {
                None => runs.push((test, run)),
                Some(class) => {
                    let methods: Vec<_> = class.methods.iter().map(|method| format!("{test}#{method}")).collect();
                    let spec = RunSpec { limit: self.method_limit(), ..spec.clone() };
                    runs.extend(self.run(executor, &methods, &spec, control)?);
                }
            }
        }
        Ok(runs)
    }

    /// What fails, hangs or ends its JVM: methods, and classes that do so as a whole.
    pub fn failing(&self, executor: &mut Executor, control: &Control) -> Result<BTreeSet<String>, ProbeError> {
        let mut failing = BTreeSet::new();
        let spec = RunSpec::fresh(self.class_limit());
        for (name, run) in self.run_to_the_end(executor, &self.classes(), &spec, control)? {
            let class = TestId::class_of(&name);
            let failed = run.report.cases.iter().filter(|case| case.status == CaseStatus::Failed);
            failing.extend(failed.map(|case| case.method.as_ref().map_or(class.into(), |it| format!("{class}#{it}"))));
            failing.extend((run.report.ending != Ending::Finished).then_some(name));
        }
        Ok(failing)
    }

    /// The test classes that load one of `classes` when they run.
    pub fn loading(
        &self,
        executor: &mut Executor,
        classes: &[String],
        control: &Control,
    ) -> Result<Vec<String>, ProbeError> {
        let runs = self.run(executor, &self.classes(), &RunSpec::resident(self.class_limit()), control)?;
        // Of a class that hangs or ends the JVM nothing is known, so it counts.
        let loads = |run: &Run| {
            run.report
                .recording
                .as_ref()
                .is_none_or(|recording| recording.classes.iter().any(|name| is_within(name, classes)))
        };
        Ok(runs.into_iter().filter(|(_, run)| loads(run)).map(|(class, _)| class).collect())
    }
}
