//! One thread's compiler and test JVMs, and the steps from a recipe to a run.

use std::{borrow::Cow, fs, sync::Arc, time::Duration};

use super::{BuildError, Engine, EngineChoice, ProbeError, RunnableVersion, Timeouts, judge, sites::ProductionSources};
use crate::{
    build::{
        self, Builder, CompileJob, Compiled, Upstream,
        plan::{BuildToolResult, BuildToolRun},
    },
    git::{File, Tree},
    impact,
    java::Name,
    jvm::{
        AgentJars, Compiler, CoverageKind, Jars, JavacError, JvmKind, OPTIMIZING_COMPILER, RunReport, RunSpec,
        TestProgram, TestRunner, UserOptions, agent_argument,
    },
    model::{ClasspathEntry, Conditions, Control, Jar, Launch, Recipe, Schedule, SourceSet, TestId, Verdict},
};

/// How sources are compiled.
#[derive(Debug, Clone, Copy)]
pub enum Compile {
    /// Through the class cache, and incrementally.
    Cached,
    /// For trees that are tried once, and often do not compile: each from the last, and none into the cache. An error
    /// is believed at once.
    Transient,
    /// Every source, with no cache read or written.
    Clean,
}

/// A tree with everything compiled that some module's tests need.
pub struct Base {
    pub sets: Vec<SourceSet>,
    compiled: Vec<Arc<Compiled>>,
    /// The tree, with those classes and their resources in place.
    layout: Tree,
}

impl Base {
    pub fn layout(&self) -> &Tree {
        &self.layout
    }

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
    /// What the build tool needs, if it is to run the tests.
    tool_run: Option<BuildToolRun>,
    driver: Jar,
}

impl Prepared {
    /// The names of the recipe's own tests.
    pub fn test_names(&self) -> Vec<&str> {
        self.recipe.test_names.iter().map(TestId::as_str).collect()
    }

    /// Has the project's Maven or Gradle compile and run the tests of `version` from now on. The classes that are
    /// compiled already then only tell the project's code from that of libraries. We cannot have the tool use the
    /// module path or a jar, so tests that need those stay with our runner.
    pub fn use_build_tool(&mut self, version: RunnableVersion) {
        let RunnableVersion { files, tests, recipe, date, .. } = version;
        self.tool_run = (!recipe.launch.needs_fresh_jvm()).then_some(BuildToolRun { files, migrated: tests, date });
        self.recipe = recipe;
    }
}

/// One run of a class, a method or a case.
pub struct Run {
    pub verdict: Verdict,
    pub report: RunReport,
}

impl Run {
    /// How long the test took.
    pub fn time(&self) -> Duration {
        Duration::from_millis(self.report.millis)
    }

    /// Whether the test started threads. Only a recorded run tells.
    pub fn starts_threads(&self) -> bool {
        self.report.recording.as_ref().is_some_and(|recording| recording.starts_threads)
    }

    /// Whether the test may have asked for the date. Only a recorded run rules that out.
    pub fn may_read_date(&self) -> bool {
        self.report.recording.as_ref().is_none_or(|recording| recording.reads_date)
    }

    pub fn log(&self) -> String {
        format!("{}{}", self.report.output, self.report.traces)
    }
}

/// Compiles versions and runs their tests.
pub struct Executor {
    pub engine: Arc<Engine>,
    builder: Builder,
    runner: TestRunner,
}

impl Executor {
    /// Makes an executor. Its JVMs start when first needed, and end with it.
    pub fn new(engine: &Arc<Engine>) -> Result<Self, ProbeError> {
        let builder = Builder::new(Compiler::new(engine.jvms.clone())?, engine.classes.clone());
        Ok(Self { builder, runner: TestRunner::new(engine.jvms.clone())?, engine: engine.clone() })
    }

    /// Compiles a recipe's prerequisites.
    pub fn base(
        &mut self,
        tree: &Tree,
        jdk: u32,
        sets: &[SourceSet],
        compile: Compile,
        control: &Control,
    ) -> Result<Base, BuildError> {
        let mut base = Base { sets: sets.to_vec(), compiled: Vec::new(), layout: tree.clone() };
        for set in sets {
            base.layout.overlay(&build::resources(set, tree));
            let job = CompileJob::new(jdk, set, &base.layout, build::sources(set, tree), base.upstream(set));
            let unbuildable = |error| BuildError::of(error, |reason| Verdict::Unbuildable { reason });
            let compiled = self.compile(&job, compile, control).map_err(unbuildable)?;
            base.layout.overlay(&compiled.files);
            base.compiled.push(compiled);
        }
        Ok(base)
    }

    /// Lays `overlay` over the base, and compiles the recipe's test files.
    pub fn prepare(
        &mut self,
        base: &Base,
        overlay: &Tree,
        recipe: Recipe,
        compile: Compile,
        control: &Control,
    ) -> Result<Prepared, BuildError> {
        self.prepare_by(base, overlay, recipe, control, |executor, job| executor.compile(job, compile, control))
    }

    /// Compiles tests as `prepare` does, but keeps what is still valid of `neighbour`, and leaves the cache alone.
    pub(super) fn prepare_from(
        &mut self,
        base: &Base,
        overlay: &Tree,
        recipe: Recipe,
        neighbour: Option<&Compiled>,
        control: &Control,
    ) -> Result<Prepared, BuildError> {
        self.prepare_by(base, overlay, recipe, control, |executor, job| {
            executor.builder.private(job, neighbour, control)
        })
    }

    fn prepare_by(
        &mut self,
        base: &Base,
        overlay: &Tree,
        recipe: Recipe,
        control: &Control,
        compile: impl FnOnce(&mut Self, &CompileJob) -> Result<Arc<Compiled>, JavacError>,
    ) -> Result<Prepared, BuildError> {
        let unfit = |error| BuildError::of(error, |reason| Verdict::Unfit { reason });
        let mut layout = base.layout.clone();
        layout.overlay(overlay);
        layout.overlay(&build::resources(&recipe.tests, &layout));
        let sources = recipe.test_files.iter().filter_map(|path| Some((&**path, layout.get(path)?.clone()))).collect();
        let job = CompileJob::new(recipe.jdk, &recipe.tests, &layout, sources, base.upstream(&recipe.tests));
        let tests = compile(self, &job).map_err(unfit)?;
        let driver = self
            .builder
            .compiler
            .driver(recipe.jdk, recipe.framework, &recipe.tests, &base.layout, control)
            .map_err(unfit)?;
        layout.overlay(&tests.files);
        build::package(&recipe, &mut layout, &mut self.builder.compiler, &self.engine.jvms.jars, control)
            .map_err(|error| BuildError::of(error, |reason| Verdict::Unbuildable { reason }))?;
        Ok(Prepared { recipe, layout, tests, tool_run: None, driver })
    }

    fn compile(&mut self, job: &CompileJob, compile: Compile, control: &Control) -> Result<Arc<Compiled>, JavacError> {
        match compile {
            Compile::Cached => self.builder.shared(job, control),
            Compile::Transient => self.builder.transient(job, control),
            Compile::Clean => self.builder.clean(job, control),
        }
    }

    /// Compiles a version and the test files of its recipe. `choice` says what is to run them.
    pub fn build(
        &mut self,
        version: &RunnableVersion,
        compile: Compile,
        choice: EngineChoice,
        control: &Control,
    ) -> Result<Prepared, BuildError> {
        let recipe = &version.recipe;
        let base = self.base(&version.tree(), recipe.jdk, &recipe.prerequisites, compile, control)?;
        let mut prepared = self.prepare(&base, &Tree::default(), recipe.clone(), compile, control)?;
        if choice == EngineChoice::BuildTool {
            prepared.use_build_tool(version.clone());
        }
        Ok(prepared)
    }

    /// Makes the tests run under these conditions. Their recipe then names all that a package needs for that.
    pub fn set_conditions(
        &self,
        prepared: &mut Prepared,
        mut conditions: Conditions,
        control: &Control,
    ) -> Result<(), ProbeError> {
        if let Some(schedule) = &mut conditions.schedule {
            *schedule = ProductionSources::of(&prepared.tests).locate(schedule)?;
        }
        let known = conditions.asm.take().or_else(|| prepared.recipe.conditions.asm.clone());
        if conditions.needs_agent() {
            conditions.asm = Some(known.map_or_else(|| self.engine.jvms.asm(control), Ok)?);
        }
        prepared.recipe.conditions = conditions;
        Ok(())
    }

    /// The same tests at the same date, under another schedule or none.
    pub fn with_schedule(
        &self,
        prepared: &Prepared,
        schedule: Option<&Schedule>,
        control: &Control,
    ) -> Result<Prepared, ProbeError> {
        let mut scheduled = prepared.clone();
        let conditions = Conditions { schedule: schedule.cloned(), ..Conditions::at(prepared.recipe.conditions.date) };
        self.set_conditions(&mut scheduled, conditions, control)?;
        Ok(scheduled)
    }

    /// Adds what a user has asked for to the runs that follow.
    pub fn set_options(&mut self, options: UserOptions) {
        self.runner.set_options(options);
    }

    /// The recipe as it holds for these tests. Its schedule is for the regression's own, at the lines that its sites
    /// have in this code, which may have been edited.
    fn recipe_for<'a>(&self, prepared: &'a Prepared, tests: &[&str]) -> Result<Cow<'a, Recipe>, ProbeError> {
        let mut recipe = Cow::Borrowed(&prepared.recipe);
        let Some(schedule) = &prepared.recipe.conditions.schedule else { return Ok(recipe) };
        let method = |test: &str| test.split('[').next().map(str::to_owned);
        let is_own = |test: &&str| prepared.test_names().into_iter().any(|own| method(own) == method(test));
        let Recipe { conditions, launch, .. } = recipe.to_mut();
        conditions.schedule = None;
        if tests.iter().all(is_own) && !self.runner.options().no_schedule {
            launch.jvm_args.extend(schedule.optimizing_compiler.then(|| OPTIMIZING_COMPILER.into()));
            conditions.schedule = Some(ProductionSources::of(&prepared.tests).locate(schedule)?);
        }
        Ok(recipe)
    }

    /// Runs each of `tests` once: a class, a method or a case.
    pub fn run(
        &mut self,
        prepared: &Prepared,
        tests: &[&str],
        spec: &RunSpec,
        control: &Control,
    ) -> Result<Vec<Run>, ProbeError> {
        let Prepared { layout, driver, .. } = prepared;
        let recipe = &*self.recipe_for(prepared, tests)?;
        let delay = recipe.conditions.schedule.as_ref().map(Schedule::longest).unwrap_or_default();
        let spec = &RunSpec { limit: spec.limit + delay, ..spec.clone() };
        // The build tool reports no coverage. Those who ask for methods can do without.
        let allows_tool = matches!(spec.coverage, CoverageKind::None | CoverageKind::Methods);
        let spec = &spec.suited_to(&recipe.launch);
        let mut reports = match prepared.tool_run.as_ref().filter(|_| allows_tool) {
            None => self.runner.run(&TestProgram { recipe, layout, driver }, tests, spec, control)?,
            Some(tool_run) => match self.run_by_tool(tool_run, recipe, tests, spec.limit, control)? {
                BuildToolResult::Ran(reports) => reports,
                BuildToolResult::NotBuilt { verdict, log } => {
                    let report = || RunReport { output: log.clone(), ..RunReport::default() };
                    return Ok(tests.iter().map(|_| Run { verdict: verdict.clone(), report: report() }).collect());
                }
            },
        };
        for recording in reports.iter_mut().filter_map(|report| report.recording.as_mut()) {
            recording.uses_chance = impact::uses_chance(recording, &prepared.tests);
            // The agent does not see which resources are read from jars and modules.
            recording.is_complete &= !recipe.launch.needs_fresh_jvm();
        }
        let is_ours = |class: &str| prepared.tests.class(Name::of(class)).is_some();
        Ok(reports.into_iter().map(|report| Run { verdict: judge::verdict(&report, is_ours), report }).collect())
    }

    /// The build tool sees nothing but its project, so our agent goes into that if the tests need it.
    fn run_by_tool(
        &self,
        tool_run: &BuildToolRun,
        recipe: &Recipe,
        tests: &[&str],
        limit: Duration,
        control: &Control,
    ) -> Result<BuildToolResult, ProbeError> {
        let mut tool_run = tool_run.clone();
        let mut recipe = recipe.clone();
        if recipe.conditions.needs_agent() {
            let jvms = &self.engine.jvms;
            let AgentJars { agent, boot } =
                jvms.agent_jars(&jvms.jdk(recipe.jdk, control)?, &recipe.conditions, control)?;
            let place = |jar| format!(".regminer-agent/{}", Jars::file_name(jar));
            for jar in [&agent, &boot] {
                tool_run.migrated.insert(place(jar), File::of(fs::read(jvms.jars.path(jar))?));
            }
            let option =
                format!("-javaagent:{}/{}={}", Launch::ROOT, place(&agent), agent_argument(&recipe.conditions));
            recipe.launch.jvm_args.insert(0, option);
        }
        Ok(self.engine.planner.test(&tool_run, &recipe, tests, limit, control)?)
    }

    /// Runs the recipe's own tests once as a replay does: in a fresh JVM, under the recipe's time limit.
    pub fn run_recipe(&mut self, prepared: &Prepared, control: &Control) -> Result<Vec<Run>, ProbeError> {
        self.run(prepared, &prepared.test_names(), &RunSpec::fresh(Timeouts::recorded(&prepared.recipe)), control)
    }

    /// Runs tests whose verdict is known, to learn their coverage. If they do something else in a resident JVM, they
    /// are run in a fresh one too, and the runs that come closer to `expected` are given.
    pub fn run_for_coverage(
        &mut self,
        prepared: &Prepared,
        tests: &[&str],
        coverage: CoverageKind,
        limit: Duration,
        expected: &Verdict,
        control: &Control,
    ) -> Result<Vec<Run>, ProbeError> {
        let control = &control.without_console();
        let spec = RunSpec::resident(limit).with_coverage(coverage);
        let resident = self.run(prepared, tests, &spec, control)?;
        if Likeness::of(&resident, expected) == Likeness::Same {
            return Ok(resident);
        }
        let fresh = self.run(prepared, tests, &RunSpec { jvm: JvmKind::Fresh, ..spec }, control)?;
        Ok(if Likeness::of(&fresh, expected) > Likeness::of(&resident, expected) { fresh } else { resident })
    }
}

/// How close the runs of a regression's tests come to its recorded verdict.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Likeness {
    Different,
    SameKindOfFailure,
    Same,
}

impl Likeness {
    fn of(runs: &[Run], expected: &Verdict) -> Self {
        // A recorded failure is that of the first test.
        let Some(Run { verdict: first, .. }) = runs.first() else { return Self::Same };
        match expected {
            Verdict::Pass if runs.iter().all(|run| run.verdict.is_pass()) => Self::Same,
            Verdict::Pass => Self::Different,
            Verdict::Flaky { .. } if first.is_pass() || first.fails_like(expected) => Self::Same,
            _ if first.as_detailed_as(expected) == *expected => Self::Same,
            _ if first.fails_like(expected) => Self::SameKindOfFailure,
            _ => Self::Different,
        }
    }
}
