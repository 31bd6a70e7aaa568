//! A regression that is being checked: its files, its critical changes, and the means to run them.

use crate::{
    critical::{CriticalError, Subject},
    git::Tree,
    model::{Control, LineChange, Reduction, Side, Sides, Verdict, Version, Versions},
    package::Replay,
    probe::{
        BuildError, Compile, EngineChoice, Executor, Flakiness, Prepared, ProbeError, RunSpec, RunnableVersion,
        Sampler, Timeouts,
        race::{self, CodeChange, ExecutorRunner, Exposure},
    },
};

pub(super) struct Case<'a> {
    pub replay: &'a Replay,
    /// The project, as committed.
    pub files: Versions<Tree>,
    pub executor: &'a mut Executor,
    pub control: &'a Control,
    inducing: CriticalPart,
    fixing: CriticalPart,
}

/// The critical part of a change.
pub(super) struct CriticalPart {
    pub changes: Vec<LineChange>,
    /// wc or buggy, with it applied.
    pub applied: Tree,
    /// False if it is the whole change, as that could not be reduced.
    pub is_reduced: bool,
}

impl CriticalPart {
    /// How many lines it adds and removes.
    pub fn lines(&self) -> u32 {
        self.changes.iter().map(|change| change.old.count + change.new.count).sum()
    }

    fn new(replay: &Replay, side: Side, reduction: Option<&Reduction>) -> Result<Self, CriticalError> {
        let change = Subject::new(replay, side).change(reduction.is_some_and(|it| it.verbatim))?;
        let units = reduction.map_or_else(|| change.all(), |it| change.units_of(&it.critical.changes));
        Ok(Self { changes: change.lines(&units), applied: change.apply(&units), is_reduced: reduction.is_some() })
    }
}

impl<'a> Case<'a> {
    pub fn new(
        replay: &'a Replay,
        reductions: &Sides<Reduction>,
        executor: &'a mut Executor,
        control: &'a Control,
    ) -> Result<Self, CriticalError> {
        Version::ALL.into_iter().try_for_each(|version| replay.provide_jars(version, &executor.engine))?;
        Ok(Self {
            replay,
            files: Versions::from_fn(|version| replay.files(version)),
            executor,
            control,
            inducing: CriticalPart::new(replay, Side::Ric, reductions.ric.as_ref())?,
            fixing: CriticalPart::new(replay, Side::Rfc, reductions.rfc.as_ref())?,
        })
    }

    pub fn critical(&self, side: Side) -> &CriticalPart {
        if side == Side::Ric { &self.inducing } else { &self.fixing }
    }

    /// Compiles a version with `files` in place of its own. None if it does not compile.
    pub fn build(&mut self, version: &RunnableVersion, files: &Tree) -> Result<Option<Prepared>, ProbeError> {
        let Self { executor, control, .. } = self;
        let mut build = || -> Result<_, BuildError> {
            let edited = version.with_edits(files.clone(), &executor.engine, control)?;
            executor.build(&edited, Compile::Transient, EngineChoice::Auto, control)
        };
        build().map(Some).or_else(|error| error.into_failure().map(|_| None))
    }

    /// What the first test does at a version with `files` in place of its own. It is run in fresh JVMs, and as often as
    /// it takes to trust a pass. None if it does not compile.
    pub fn verdict_with(&mut self, version: Version, files: &Tree) -> Result<Option<Verdict>, ProbeError> {
        let Some(prepared) = self.build(&self.replay.runnable(version), files)? else { return Ok(None) };
        let spec = RunSpec::fresh(Timeouts::recorded(&prepared.recipe));
        let first = &prepared.test_names()[..1];
        let sampler = Sampler::deciding(Flakiness::of(&self.replay.record));
        let sample = sampler.run(|| self.executor.run(&prepared, first, &spec, self.control))?;
        let has_bug = if matches!(version, Version::Wc | Version::Ric) { Version::Ric } else { Version::Buggy };
        let Some(known) = Exposure::recorded(&self.replay.record, has_bug) else {
            return Ok(Some(sample.deciding_run().verdict.clone()));
        };
        let changes = &[(&self.files[version], files), (&self.files.buggy, &self.files.rfc)]
            .map(|(old, new)| CodeChange { old: old.clone(), new: new.clone() });
        let Self { executor, control, .. } = self;
        let runner = &mut ExecutorRunner { executor, changes, jvm: spec.jvm, limit: spec.limit, control };
        Ok(Some(race::verdict_of_edited(runner, &prepared, &known, sample.deciding_run())?))
    }
}
