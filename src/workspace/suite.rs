//! All the tests of a module, compiled and ready to run.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    io,
    time::Duration,
};

use super::is_within;
use crate::{
    build,
    git::Tree,
    java::{self, Sources},
    jvm::{CaseStatus, Ending},
    model::{Control, Framework, Recipe, TestId},
    probe::{Bench, Compile, Jvm, Prepared, ProbeError, Refusal, Run, TestIndex},
};

/// The least time that a whole class is given, where nobody has measured it.
const CLASS_LIMIT: Duration = Duration::from_secs(120);

#[derive(Clone)]
pub struct TestClass {
    pub framework: Framework,
    /// Its own and those that it inherits.
    pub methods: BTreeSet<String>,
}

/// The classes that have tests and are not abstract, by their binary names.
pub fn test_classes(recipe: &Recipe, tree: &Tree, sources: &Sources) -> io::Result<BTreeMap<String, TestClass>> {
    let index = TestIndex::new(&recipe.tests, tree, sources)?;
    let classes: Vec<_> = index.files.iter().flat_map(|file| file.source.classes()).collect();
    let mut named = HashMap::<_, Vec<_>>::new();
    classes.iter().for_each(|entry| named.entry(entry.1.name()).or_default().push(entry));
    let mut found = BTreeMap::new();
    for (name, class) in classes.iter().filter(|(_, class)| !class.is_abstract) {
        let (mut methods, mut pending, mut seen) = (BTreeSet::new(), vec![class], HashSet::new());
        while let Some(class) = pending.pop() {
            methods.extend(class.tests().map(|test| test.name().to_owned()));
            let bases = class.supertypes.iter().filter(|base| seen.insert(*base)).filter_map(|base| named.get(&**base));
            let is_near = |other: &str| java::package_of(other) == java::package_of(name);
            pending.extend(bases.filter_map(|all| Some(&all.iter().max_by_key(|(other, _)| is_near(other))?.1)));
        }
        if !methods.is_empty() {
            found.insert(name.clone(), TestClass { framework: index.framework(name, &recipe.tests), methods });
        }
    }
    Ok(found)
}

#[derive(Clone)]
pub struct Suite {
    /// The recipe's own framework comes first.
    frameworks: Vec<Prepared>,
    classes: BTreeMap<String, TestClass>,
}

impl Suite {
    /// Compiles every test source that the tree has.
    pub fn build(
        bench: &mut Bench,
        tree: &Tree,
        recipe: &Recipe,
        control: &Control,
    ) -> Result<Result<Self, Refusal>, ProbeError> {
        let classes = test_classes(recipe, tree, &bench.engine.classes.sources)?;
        Self::of_classes(bench, tree, recipe, classes, control)
    }

    /// As `build`, but only these count as tests.
    pub fn of_classes(
        bench: &mut Bench,
        tree: &Tree,
        recipe: &Recipe,
        mut classes: BTreeMap<String, TestClass>,
        control: &Control,
    ) -> Result<Result<Self, Refusal>, ProbeError> {
        let base = match bench.base(tree, recipe.jdk, &recipe.prerequisites, Compile::Cached, control)? {
            Ok(base) => base,
            Err(refusal) => return Ok(Err(refusal)),
        };
        let test_files: Vec<_> = build::sources(&recipe.tests, tree).iter().map(|(path, _)| path.to_string()).collect();
        let mut prepare = |framework| {
            let recipe = Recipe { framework, test_files: test_files.clone(), ..recipe.clone() };
            bench.prepare(&base, &Tree::default(), recipe, Compile::Cached, control)
        };
        let mut frameworks = match prepare(recipe.framework)? {
            Ok(prepared) => vec![prepared],
            Err(refusal) => return Ok(Err(refusal)),
        };
        let others: HashSet<_> = classes.values().map(|class| class.framework).collect();
        for framework in others.into_iter().filter(|framework| *framework != recipe.framework) {
            match prepare(framework)? {
                Ok(prepared) => frameworks.push(prepared),
                // The build lacks that framework's runner, so it does not run these classes either.
                Err(_) => classes.retain(|_, class| class.framework != framework),
            }
        }
        Ok(Ok(Self { frameworks, classes }))
    }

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
        self.method_limit().max(CLASS_LIMIT)
    }

    pub fn method_limit(&self) -> Duration {
        Duration::from_millis(self.prepared().recipe.launch.timeout_ms)
    }

    /// The regression's own tests, once.
    pub fn triggers(&self, bench: &mut Bench, jvm: Jvm, control: &Control) -> Result<Vec<(TestId, Run)>, ProbeError> {
        let runs = bench.run_recipe(self.prepared(), jvm, &control.without_console())?;
        Ok(self.prepared().recipe.test_names.iter().cloned().zip(runs).collect())
    }

    /// Runs classes or methods, each under `limit`, and gives each run with its class.
    pub fn run(
        &self,
        bench: &mut Bench,
        tests: &[String],
        jvm: Jvm,
        limit: Duration,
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
            let results = bench.run(prepared, &names, jvm, limit, &control.without_console())?;
            runs.extend(names.into_iter().map(str::to_owned).zip(results));
        }
        runs.sort_by(|a, b| a.0.cmp(&b.0));
        Ok(runs)
    }

    /// As `run` in a fresh JVM, but a class that hangs or ends the JVM is run again method by method.
    pub fn run_to_the_end(
        &self,
        bench: &mut Bench,
        tests: &[String],
        limit: Duration,
        control: &Control,
    ) -> Result<Vec<(String, Run)>, ProbeError> {
        let mut runs = Vec::new();
        for (test, run) in self.run(bench, tests, Jvm::Fresh, limit, control)? {
            match self.classes.get(&test).filter(|_| run.trial.ending != Ending::Finished) {
                None => runs.push((test, run)),
                Some(class) => {
                    let methods: Vec<_> = class.methods.iter().map(|method| format!("{test}#{method}")).collect();
                    runs.extend(self.run(bench, &methods, Jvm::Fresh, self.method_limit(), control)?);
                }
            }
        }
        Ok(runs)
    }

    /// What fails, hangs or ends its JVM: methods, and classes that do so as a whole.
    pub fn failing(&self, bench: &mut Bench, control: &Control) -> Result<BTreeSet<String>, ProbeError> {
        let mut failing = BTreeSet::new();
        for (name, run) in self.run_to_the_end(bench, &self.classes(), self.class_limit(), control)? {
            let class = TestId::class_of(&name);
            let failed = run.trial.cases.iter().filter(|case| case.status == CaseStatus::Failed);
            failing.extend(failed.map(|case| case.method.as_ref().map_or(class.into(), |it| format!("{class}#{it}"))));
            failing.extend((run.trial.ending != Ending::Finished).then_some(name));
        }
        Ok(failing)
    }

    /// The test classes that load one of `classes` when they run.
    pub fn loading(&self, bench: &mut Bench, classes: &[String], control: &Control) -> Result<Vec<String>, ProbeError> {
        let runs = self.run(bench, &self.classes(), Jvm::Resident, self.class_limit(), control)?;
        // Of a class that hangs or ends the JVM nothing is known, so it counts.
        let loads = |run: &Run| {
            run.trial.touched.as_ref().is_none_or(|touched| touched.classes.iter().any(|name| is_within(name, classes)))
        };
        Ok(runs.into_iter().filter(|(_, run)| loads(run)).map(|(class, _)| class).collect())
    }
}
