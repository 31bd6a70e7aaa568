//! One mining thread's view of a project: any commit with its build plan, and the JVMs that compile and run it.

use std::{
    io,
    rc::Rc,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use jiff::Timestamp;

use super::{
    candidates::CandidateTest,
    commit_plans::CommitPlans,
    jvm_settings::ClassAtOrigin,
    prober::{Build, JvmSettings, Prober, Setback, TestModule, TestSelection, TestSource, if_built},
    race_progress::RaceProgress,
    shortcuts::Shortcuts,
    turn::Turn,
};
use crate::{
    build::plan::Module,
    git::{self, CommitIndex, ContentId, File, FileChange, History, Repo, Tree},
    impact::{Footprint, FootprintState},
    java::{self, Sources},
    model::{CommitId, Conditions, Control, Digest, EngineKind, Launch, Recipe, Repair, Schedule, TestId, Verdict},
    probe::{
        Base, Breadth, BuildError, BuildFailure, Compile, Dependencies, Engine, EngineChoice, Executor, Focus, JvmKind,
        MigratedTests, PlannedTree, Prepared, ProbeError, Run, RunSpec, RunnableVersion, Sampler, TestIndex,
        TestMigrator, jdk,
        race::{self, Candidates, CodeChange},
    },
};

pub(super) struct WorkerContext<'a> {
    pub executor: Executor,
    pub plans: CommitPlans<'a>,
    pub repo: &'a Repo,
    pub history: &'a History,
    pub control: &'a Control,
    pub shortcuts: Shortcuts,
    /// If set, a run that fails in any other way may have done so by chance, and is repeated a few times.
    pub only_failure: Option<Verdict>,
    pub race_progress: Option<RaceProgress<'a>>,
    /// How much longer tests may run. After that, the next run is cancelled.
    pub turn: Turn,
    /// How the files of a package are compiled for confirmation.
    pub rebuilding: Compile,
    /// The tests of a sweep ask for those of one commit in turn.
    last_changes: Option<(CommitIndex, Vec<FileChange>)>,
    probes: &'a AtomicU64,
    /// The tests of one class ask for the same one many times.
    last_origin: Option<Rc<Origin>>,
}

/// A compiled module at the commit from which tests are taken.
pub(super) struct Origin {
    pub commit: CommitIndex,
    pub planned: Rc<PlannedTree>,
    pub module: Module,
    pub base: Rc<Base>,
    pub index: TestIndex,
    /// The file that stands in for one of the module's own in `index`.
    written: Option<ContentId>,
    focus: Focus,
    /// The JDK that was asked for.
    jdk: Option<u32>,
}

pub(super) struct Migrator {
    pub test_migrator: TestMigrator,
    /// The folder of the module at the origin.
    pub module_dir: String,
    /// What the tests need of other commits.
    focus: Focus,
    origin: CommitIndex,
    jdk: u32,
    date: Option<Timestamp>,
}

pub(super) struct CommitBuild {
    pub commit: CommitIndex,
    id: CommitId,
    pub planned: Rc<PlannedTree>,
    pub migrated: MigratedTests,
    spin_limit: Option<Duration>,
}

impl CommitBuild {
    fn runnable(&self) -> RunnableVersion {
        self.planned.runnable(self.migrated.files.clone(), self.migrated.prepared.recipe.clone())
    }

    fn with_prepared(&self, prepared: Prepared) -> Self {
        Self {
            commit: self.commit,
            id: self.id,
            planned: self.planned.clone(),
            migrated: MigratedTests { prepared, ..self.migrated.clone() },
            spin_limit: None,
        }
    }
}

impl<'a> WorkerContext<'a> {
    /// `probes` counts its runs.
    pub fn new(
        engine: &Arc<Engine>,
        repo: &'a Repo,
        history: &'a History,
        choice: EngineChoice,
        probes: &'a AtomicU64,
        control: &'a Control,
    ) -> Result<Self, ProbeError> {
        Ok(Self {
            executor: Executor::new(engine)?,
            plans: CommitPlans::new(engine.clone(), repo, history, choice, control),
            repo,
            history,
            control,
            only_failure: None,
            race_progress: None,
            turn: Turn::Endless,
            rebuilding: Compile::Clean,
            last_changes: None,
            shortcuts: Shortcuts::ALL,
            probes,
            last_origin: None,
        })
    }

    /// The module that `choose` picks at a commit, compiled. None if it picks none. Of two builds one is often neglected,
    /// so the second is tried if the first fails.
    pub fn origin(
        &mut self,
        commit: CommitIndex,
        jdk: Option<u32>,
        focus: &Focus,
        choose: &dyn Fn(&PlannedTree) -> Option<&Module>,
    ) -> Result<Option<Origin>, BuildError> {
        let _span = self.span(commit).entered();
        let attempt = |context: &mut Self, takes_other_build| {
            let chosen = Focus { takes_other_build, ..focus.clone() };
            let plan = |context: &mut Self, jdk| context.plans.get(commit, jdk, &chosen);
            jdk::build_on_first_that_works(context, jdk, plan, |context, planned| {
                let Some(module) = choose(&planned).cloned() else { return Ok(None) };
                let base = planned.base(&mut context.executor, &module, context.control)?;
                let index = TestIndex::new(&module.tests, &planned.tree, context.sources())?;
                Ok(Some(Origin { commit, planned, module, base, index, focus: focus.clone(), written: None, jdk }))
            })
        };
        match attempt(self, false) {
            Err(BuildError::Failed(failure)) if self.plans.has_two_builds(commit)? => match attempt(self, true) {
                Ok(None) | Err(BuildError::Failed(_)) => Err(failure.into()),
                Err(error) if error.is_missing_toolchain() => Err(failure.into()),
                second => second,
            },
            first => first,
        }
    }

    /// The module that has the test's file.
    fn origin_of(
        &mut self,
        test: &CandidateTest,
        jdk: Option<u32>,
        settings: JvmSettings,
    ) -> Result<Option<Rc<Origin>>, BuildError> {
        let focus = Focus { paths: vec![test.path.clone()], languages: settings.languages(), ..Focus::default() };
        let written = test.written.as_ref().map(|file| file.id);
        let serves = |origin: &&Rc<Origin>| {
            (origin.commit, origin.written) == (test.origin, written)
                && (jdk == origin.jdk || jdk == Some(origin.planned.plan.jdk))
                && (origin.focus == focus || !origin.planned.depends_on_focus)
                && origin.planned.module_testing(&test.path) == Some(&origin.module)
        };
        if let Some(origin) = self.last_origin.as_ref().filter(serves) {
            return Ok(Some(origin.clone()));
        }
        let Some(mut origin) = self.origin(test.origin, jdk, &focus, &|planned| planned.module_testing(&test.path))?
        else {
            let planned = self.plans.get(test.origin, jdk, &focus)?;
            let skipped = planned.plan.repairs.iter().find(|repair| {
                matches!(repair, Repair::SubprojectSkipped { dir, .. } if git::relative(dir, &test.path).is_some())
            });
            return skipped.map_or(Ok(None), |repair| Err(BuildFailure::unbuildable(repair.to_string()).into()));
        };
        if let Some(file) = &test.written {
            origin.index =
                TestIndex::with(&origin.module.tests, &origin.planned.tree, (&test.path, file), self.sources())?;
            origin.written = written;
        }
        Ok(Some(self.last_origin.insert(origin.into()).clone()))
    }

    fn required_origin(&mut self, test: &TestSource) -> Result<Rc<Origin>, BuildError> {
        let origin = self.origin_of(&test.candidate, Some(test.jdk), test.settings)?;
        Ok(origin.ok_or_else(|| BuildFailure::unbuildable("no module of the build has this test".into()))?)
    }

    fn class_at<'s>(&'s self, origin: &'s Origin, test: &'s TestSource) -> ClassAtOrigin<'s> {
        let Origin { planned, module, base, index, .. } = origin;
        ClassAtOrigin {
            engine: &self.executor.engine,
            planned,
            module,
            base,
            index,
            class: test.test().class(),
            control: self.control,
        }
    }

    fn sources(&self) -> &Sources {
        &self.executor.engine.classes.sources
    }

    fn span(&self, commit: CommitIndex) -> tracing::Span {
        tracing::info_span!("commit", id = self.history[commit].id.short())
    }
}

/// The file of an abstract test class, with its path among the test sources of the first module that has a subclass.
fn copy_beside_subclass(tree: &Tree, test: &CandidateTest, sources: &Sources) -> io::Result<Option<(String, File)>> {
    let index = TestIndex::of(&tree.filter(|path| path.ends_with(".java") && java::is_test_path(path)), sources)?;
    let subclass = index.runners(test.test.class()).iter().find_map(|runner| index.file_of(runner));
    let base = index.files.iter().find(|file| *file.path == test.path);
    Ok(subclass.map(|file| &index.files[file]).zip(base).and_then(|(subclass, base)| {
        let folder = subclass.path.strip_suffix(&subclass.relative_path())?;
        Some((format!("{folder}{}", base.relative_path()), base.file.clone()))
    }))
}

impl Prober for WorkerContext<'_> {
    type Migrator = Migrator;
    type Build = CommitBuild;

    fn module_of(&mut self, test: &CandidateTest) -> Result<Option<TestModule>, BuildError> {
        let Some(origin) = self.origin_of(test, None, JvmSettings::Usual)? else { return Ok(None) };
        let runners = origin.index.runners(test.test.class());
        if runners.is_empty()
            && test.written.is_none()
            && let Some((path, file)) = copy_beside_subclass(&origin.planned.checkout.tree, test, self.sources())?
            && let Some(module) = self.module_of(&test.copied_to(&path, &file))?
        {
            return Ok(Some(TestModule { copy: Some((path, file)), ..module }));
        }
        Ok(Some(TestModule { jdk: origin.planned.plan.jdk, runners, copy: None }))
    }

    fn migrator(&mut self, tests: &[&TestSource]) -> Result<Migrator, BuildError> {
        let newest = tests.iter().max_by_key(|test| test.jdk).expect("a migrator has tests");
        let settings = tests.iter().map(|test| test.settings).max().unwrap_or_default();
        let origin = self.required_origin(&TestSource { settings, ..(*newest).clone() })?;
        let breadth = tests.iter().map(|test| test.breadth.clone()).fold(Breadth::Narrow, Breadth::union);
        let names: Vec<_> = tests.iter().map(|source| source.test().clone()).collect();
        let test_migrator =
            TestMigrator::new(&origin.planned, &origin.module, &origin.base, &origin.index, &names, &breadth)?;
        let mut test_migrator =
            test_migrator.ok_or_else(|| BuildFailure::unbuildable("no test source declares its class".into()))?;
        if let Some(jvm) = self.class_at(&origin, tests[0]).observed_jvm(settings)? {
            test_migrator.use_jvm(jvm, &origin.planned.tree);
        }
        if !self.shortcuts.migration {
            test_migrator.stop_adapting();
        }
        if let Some(paths) = tests.iter().map(|test| test.resources.clone()).collect::<Option<Vec<_>>>() {
            test_migrator.narrow_resources(&paths.into_iter().flatten().collect());
        }
        let focus = Focus {
            paths: vec![git::join(&origin.module.dir, "")],
            languages: origin.planned.languages,
            // Other commits get the same build, so that a difference between the two is not taken for a change.
            takes_other_build: !origin.planned.plan.ignored_build_files().is_empty(),
        };
        Ok(Migrator {
            test_migrator,
            module_dir: origin.module.dir.clone(),
            focus,
            origin: origin.commit,
            jdk: newest.jdk,
            date: tests.iter().find_map(|test| test.date),
        })
    }

    fn other_settings(&mut self, test: &TestSource, setback: Setback) -> Result<Option<JvmSettings>, ProbeError> {
        if test.settings != JvmSettings::Usual {
            return Ok(None);
        }
        let Some(origin) = if_built(self.required_origin(test))? else { return Ok(None) };
        let class = self.class_at(&origin, test);
        match (setback, self.history.parents(origin.commit).first()) {
            (Setback::NoPassAtFix, _) => class.after_failure(),
            (Setback::PassAtParent, Some(&parent)) if class.may_lack_module_path()? => {
                class.after_pass(&self.repo.changes(self.history[parent].id, self.history[origin.commit].id)?)
            }
            (Setback::PassAtParent, _) => Ok(None),
        }
    }

    fn limits(&mut self, test: &TestSource) -> Result<Vec<String>, ProbeError> {
        let origin = if_built(self.required_origin(test))?;
        origin.map_or(Ok(Vec::new()), |origin| self.class_at(&origin, test).limits())
    }

    fn reset(&self, migrator: &mut Migrator) {
        migrator.test_migrator.start_over();
    }

    fn is_concurrent(&self, migrator: &Migrator) -> Result<bool, ProbeError> {
        for (_, file) in migrator.test_migrator.written.iter() {
            if self.sources().get(file)?.is_concurrent {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn build(&mut self, migrator: &mut Migrator, commit: CommitIndex) -> Result<CommitBuild, BuildError> {
        let _span = self.span(commit).entered();
        let focus = migrator.focus.clone();
        let plan = |context: &mut Self, jdk| context.plans.get(commit, jdk, &focus);
        jdk::build_on_first_that_works(self, Some(migrator.jdk), plan, |context, planned| {
            let migrated = match migrator.test_migrator.migrate(&mut context.executor, &planned, context.control) {
                Err(BuildError::Failed(failure)) if commit == migrator.origin && !failure.is_unbuildable() => {
                    return Err(failure.with_limits(&planned.limits_of_tests(&migrator.module_dir)).into());
                }
                migrated => migrated?,
            };
            let mut build = CommitBuild { commit, id: context.history[commit].id, planned, migrated, spin_limit: None };
            context.executor.set_conditions(
                &mut build.migrated.prepared,
                Conditions::at(migrator.date),
                context.control,
            )?;
            if build.planned.engine == EngineKind::BuildTool {
                let version = build.runnable();
                build.migrated.prepared.use_build_tool(version);
            }
            Ok(build)
        })
    }

    fn rebuild(&mut self, build: &CommitBuild) -> Result<CommitBuild, BuildError> {
        let _span = self.span(build.commit).entered();
        let prepared = self.executor.build(&build.runnable(), self.rebuilding, EngineChoice::Auto, self.control)?;
        Ok(build.with_prepared(prepared))
    }

    fn build_uncut(&mut self, test: &TestSource, cut: &CommitBuild) -> Result<CommitBuild, BuildError> {
        let origin = self.required_origin(test)?;
        let test_files = origin.index.files.iter().map(|file| file.path.to_string()).collect();
        let recipe = Recipe { test_files, ..cut.migrated.prepared.recipe.clone() };
        let prepared = self.executor.prepare(&origin.base, &Tree::default(), recipe, Compile::Cached, self.control)?;
        Ok(cut.with_prepared(prepared))
    }

    fn under(&mut self, build: &CommitBuild, conditions: Conditions) -> Result<CommitBuild, ProbeError> {
        let mut prepared = build.migrated.prepared.clone();
        self.executor.set_conditions(&mut prepared, conditions, self.control)?;
        Ok(build.with_prepared(prepared))
    }

    fn schedules(
        &mut self,
        build: &CommitBuild,
        changes: &[[CommitIndex; 2]],
        hint: Option<&Schedule>,
        jvm: JvmKind,
    ) -> Result<Candidates, ProbeError> {
        if !self.shortcuts.scheduling {
            return Ok(Candidates::default());
        }
        let _span = self.span(build.commit).entered();
        let tree = |commit: CommitIndex| self.repo.checkout(self.history[commit].id).map(|checkout| checkout.tree);
        let changes = changes.iter().map(|&[old, new]| Ok(CodeChange { old: tree(old)?, new: tree(new)? }));
        let changes = changes.collect::<Result<Vec<_>, ProbeError>>()?;
        race::candidates_for(&mut self.executor, &build.migrated.prepared, &changes, hint, jvm, self.control)
    }

    fn date_of(&self, test: &TestSource, fix: CommitIndex) -> Timestamp {
        self.history[fix].date.max(self.history[test.candidate.origin].date)
    }

    fn run(
        &mut self,
        build: &CommitBuild,
        tests: TestSelection,
        jvm: JvmKind,
        limit: Duration,
    ) -> Result<Vec<Run>, ProbeError> {
        let _span = self.span(build.commit).entered();
        self.turn.begin_run()?;
        self.probes.fetch_add(1, Ordering::Relaxed);
        let names = build.test_names();
        let names = match tests {
            TestSelection::All => names.iter().map(TestId::as_str).collect(),
            TestSelection::One(place) => vec![names[place].as_str()],
            TestSelection::Class => vec![names[0].class()],
        };
        let spec = RunSpec { spin_limit: build.spin_limit, ..RunSpec::new(jvm, limit) };
        let mut run = || self.executor.run(&build.migrated.prepared, &names, &spec, self.control);
        let runs = match &self.only_failure {
            Some(failure) => Sampler::past_noise(failure, run)?,
            None => run()?,
        };
        self.turn.spend(runs.iter().map(Run::time).sum());
        if let Some(progress) = &mut self.race_progress {
            progress.add(build.commit, &runs);
        }
        Ok(runs)
    }

    fn dependencies(&self, build: &CommitBuild, footprint: &Arc<Footprint>) -> Option<Arc<Dependencies>> {
        Dependencies::of_run(&build.migrated.prepared, build.planned.plan.clone(), footprint).map(Arc::new)
    }

    fn blockers(&self, migrator: &Migrator) -> Option<Arc<Dependencies>> {
        migrator.test_migrator.blockers()
    }

    fn may_change(&mut self, dependencies: &Dependencies, commit: CommitIndex) -> Result<bool, ProbeError> {
        self.control.check()?;
        let history = self.history;
        let changes = match self.last_changes.take().filter(|(last, _)| *last == commit) {
            Some((_, changes)) => changes,
            None => self.repo.changes(history[history.parents(commit)[0]].id, history[commit].id)?,
        };
        let may_change = dependencies.may_change(&changes, self.sources())?;
        self.last_changes = Some((commit, changes));
        Ok(may_change)
    }
}

impl Build for CommitBuild {
    fn key(&self) -> Digest {
        let Prepared { tests, recipe, .. } = &self.migrated.prepared;
        let launch = Launch { timeout_ms: 0, ..recipe.launch.clone() };
        let files = self.migrated.files.digest();
        Digest::of_json(&(self.id, tests.key, files, &recipe.test_names, &recipe.conditions, launch))
    }

    fn date(&self) -> Option<Timestamp> {
        self.migrated.prepared.recipe.conditions.date
    }

    fn test_names(&self) -> &[TestId] {
        &self.migrated.prepared.recipe.test_names
    }

    fn is_test_class(&self, class: &str) -> bool {
        let mut classes = self.migrated.prepared.tests.units.values().flat_map(|unit| &unit.classes);
        classes.any(|own| own.info.name == class)
    }

    fn set_timeout(&mut self, limit: Duration) {
        self.migrated.prepared.recipe.launch.timeout_ms = limit.as_millis() as u64;
    }

    fn set_spin_limit(&mut self, limit: Duration) {
        self.spin_limit = Some(limit);
    }

    fn state_of(&self, footprint: &Footprint) -> FootprintState {
        self.migrated.prepared.state_of(footprint)
    }

    fn is_same_as(&self, other: &Self) -> bool {
        self.migrated.prepared.recipe == other.migrated.prepared.recipe
            && self.runnable().tree() == other.runnable().tree()
    }
}
