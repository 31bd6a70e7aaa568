//! One thread's compiler and test JVMs, and the steps from a recipe to a run.

use std::{sync::Arc, time::Duration};

use super::{Engine, EngineChoice, ProbeError, Refusal, Timeouts, judge};
use crate::{
    build::{
        self, Builder, Compiled, Job, Outcome, Upstream,
        plan::{BuildToolResult, BuildToolRun},
    },
    git::Tree,
    java::Name,
    jvm::{Compiler, Detail, Tester, Trial, TrialSpec},
    model::{ClasspathEntry, Control, Jar, Recipe, SourceSet, TestId, Verdict},
};

#[derive(Debug, Clone, Copy)]
pub enum Compile {
    /// Through the class cache, and incrementally.
    Cached,
    /// For trees that are tried once, and often do not compile: each from the last, and none into the cache. An error
    /// is believed at once.
    Passing,
    /// Every source, with no cache read or written.
    Clean,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Jvm {
    /// A fresh class loader in a JVM that stays. It tells what the test touched.
    Resident,
    /// As `Resident`, and it also tells which lines ran.
    Watched,
    /// As `Resident`, but it tells which methods and lines each test of a class ran.
    Recorded,
    Fresh,
}

/// A tree with everything compiled that some module's tests need.
pub struct Base {
    pub sets: Vec<SourceSet>,
    compiled: Vec<Arc<Compiled>>,
    /// The tree, with those classes and their resources in place.
    layout: Tree,
}

impl Base {
    /// The compiled sets that are on the class path of `set`.
    pub fn upstream(&self, set: &SourceSet) -> Upstream {
        let find = |entry: &ClasspathEntry| {
            let mut sets = self.sets.iter().zip(&self.compiled);
            sets.find(|(set, _)| matches!(entry, ClasspathEntry::Output(output) if *output == set.output))
        };
        Upstream(set.classpath.iter().filter_map(find).map(|(_, compiled)| compiled.clone()).collect())
    }
}

/// Tests that are ready to run.
#[derive(Clone)]
pub struct Prepared {
    pub recipe: Recipe,
    /// The project with all its outputs in place.
    pub layout: Tree,
    pub tests: Arc<Compiled>,
    /// If set, the build tool runs the tests, unless they are to be watched.
    pub tool_run: Option<BuildToolRun>,
    driver: Jar,
}

pub struct Run {
    pub verdict: Verdict,
    pub trial: Trial,
}

impl Run {
    /// How long the test took.
    pub fn time(&self) -> Duration {
        Duration::from_millis(self.trial.millis)
    }

    /// Only a resident JVM tells.
    pub fn starts_threads(&self) -> bool {
        self.trial.touched.as_ref().is_some_and(|touched| touched.threads)
    }

    pub fn log(&self) -> String {
        format!("{}{}", self.trial.output, self.trial.traces)
    }
}

pub struct Bench {
    pub engine: Arc<Engine>,
    /// For the stages that are made with this bench.
    pub choice: EngineChoice,
    builder: Builder,
    tester: Tester,
}

impl Bench {
    /// JVMs start when first needed, and end with the bench.
    pub fn new(engine: &Arc<Engine>) -> Result<Self, ProbeError> {
        let builder = Builder::new(Compiler::new(engine.jvms.clone())?, engine.classes.clone());
        Ok(Self {
            builder,
            tester: Tester::new(engine.jvms.clone())?,
            engine: engine.clone(),
            choice: EngineChoice::Auto,
        })
    }

    /// Compiles a recipe's prerequisites.
    pub fn base(
        &mut self,
        tree: &Tree,
        jdk: u32,
        sets: &[SourceSet],
        compile: Compile,
        control: &Control,
    ) -> Result<Result<Base, Refusal>, ProbeError> {
        let mut base = Base { sets: sets.to_vec(), compiled: Vec::new(), layout: tree.clone() };
        for set in sets {
            base.layout.overlay(&build::resources(set, tree));
            let job = Job::new(jdk, set, &base.layout, build::sources(set, tree), base.upstream(set));
            match self.compile(&job, compile, control)? {
                Ok(compiled) => {
                    base.layout.overlay(&compiled.files);
                    base.compiled.push(compiled);
                }
                Err(errors) => return Ok(Err(Refusal::of(errors, |reason| Verdict::Unbuildable { reason }))),
            }
        }
        Ok(Ok(base))
    }

    /// Lays `overlay` over the base, and compiles the recipe's test files.
    pub fn prepare(
        &mut self,
        base: &Base,
        overlay: &Tree,
        recipe: Recipe,
        compile: Compile,
        control: &Control,
    ) -> Result<Result<Prepared, Refusal>, ProbeError> {
        self.prepare_by(base, overlay, recipe, control, |bench, job| bench.compile(job, compile, control))
    }

    /// As `prepare`, but what is still valid of `neighbour` is kept, and the cache is left alone.
    pub(super) fn prepare_from(
        &mut self,
        base: &Base,
        overlay: &Tree,
        recipe: Recipe,
        neighbour: Option<&Compiled>,
        control: &Control,
    ) -> Result<Result<Prepared, Refusal>, ProbeError> {
        self.prepare_by(base, overlay, recipe, control, |bench, job| {
            Ok(bench.builder.private(job, neighbour, control)?)
        })
    }

    fn prepare_by(
        &mut self,
        base: &Base,
        overlay: &Tree,
        recipe: Recipe,
        control: &Control,
        compile: impl FnOnce(&mut Self, &Job) -> Result<Outcome, ProbeError>,
    ) -> Result<Result<Prepared, Refusal>, ProbeError> {
        let unfit = |errors| Ok(Err(Refusal::of(errors, |reason| Verdict::Unfit { reason })));
        let mut layout = base.layout.clone();
        layout.overlay(overlay);
        layout.overlay(&build::resources(&recipe.tests, &layout));
        let sources = recipe.test_files.iter().filter_map(|path| Some((&**path, layout.get(path)?.clone()))).collect();
        let tests = match compile(
            self,
            &Job::new(recipe.jdk, &recipe.tests, &layout, sources, base.upstream(&recipe.tests)),
        )? {
            Ok(tests) => tests,
            Err(errors) => return unfit(errors),
        };
        match self.builder.compiler.driver(recipe.jdk, recipe.framework, &recipe.tests, &base.layout, control)? {
            Ok(driver) => {
                layout.overlay(&tests.files);
                Ok(Ok(Prepared { recipe, layout, tests, tool_run: None, driver }))
            }
            Err(errors) => unfit(Arc::new(errors)),
        }
    }

    fn compile(&mut self, job: &Job, compile: Compile, control: &Control) -> Result<Outcome, ProbeError> {
        Ok(match compile {
            Compile::Cached => self.builder.shared(job, control)?,
            Compile::Passing => self.builder.passing(job, control)?,
            Compile::Clean => self.builder.private(job, None, control)?,
        })
    }

    /// Compiles all of a recipe on a tree that already holds its tests.
    pub fn build(
        &mut self,
        tree: &Tree,
        recipe: &Recipe,
        compile: Compile,
        control: &Control,
    ) -> Result<Result<Prepared, Refusal>, ProbeError> {
        match self.base(tree, recipe.jdk, &recipe.prerequisites, compile, control)? {
            Ok(base) => self.prepare(&base, &Tree::default(), recipe.clone(), compile, control),
            Err(refusal) => Ok(Err(refusal)),
        }
    }

    /// Runs each of `tests` once: a class, a method or a case. Fresh runs share one JVM.
    pub fn run(
        &mut self,
        prepared: &Prepared,
        tests: &[&str],
        jvm: Jvm,
        limit: Duration,
        control: &Control,
    ) -> Result<Vec<Run>, ProbeError> {
        let Prepared { recipe, layout, driver, .. } = prepared;
        let detail = match jvm {
            Jvm::Resident | Jvm::Fresh => Detail::Methods,
            Jvm::Watched => Detail::Lines,
            Jvm::Recorded => Detail::ByTest,
        };
        let spec = TrialSpec { recipe, layout, driver, limit, detail };
        let trials = match (prepared.tool_run.as_ref().filter(|_| detail == Detail::Methods), jvm) {
            (Some(tool_run), _) => match self.engine.planner.test(tool_run, &prepared.recipe, tests, limit, control)? {
                BuildToolResult::Ran(trials) => trials,
                BuildToolResult::NotBuilt { verdict, log } => {
                    let run =
                        |_| Run { verdict: verdict.clone(), trial: Trial { output: log.clone(), ..Trial::default() } };
                    return Ok(tests.iter().map(run).collect());
                }
            },
            (None, Jvm::Fresh) => self.tester.fresh(&spec, tests, control)?,
            (None, _) => {
                tests.iter().map(|test| self.tester.resident(&spec, test, control)).collect::<Result<_, _>>()?
            }
        };
        let is_ours = |class: &str| prepared.tests.class(Name::of(class)).is_some();
        Ok(trials.into_iter().map(|trial| Run { verdict: judge::verdict(&trial, is_ours), trial }).collect())
    }

    /// Runs the recipe's own tests once, under its own time limit.
    pub fn run_recipe(&mut self, prepared: &Prepared, jvm: Jvm, control: &Control) -> Result<Vec<Run>, ProbeError> {
        let tests: Vec<_> = prepared.recipe.test_names.iter().map(TestId::as_str).collect();
        self.run(prepared, &tests, jvm, Timeouts::recorded(&prepared.recipe), control)
    }
}
