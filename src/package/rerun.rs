//! Runs a regression's versions again, and compares them with its record.

use std::{
    collections::BTreeMap,
    panic,
    sync::{Arc, mpsc},
    thread,
};

use parking_lot::Mutex;
use serde::Serialize;

use super::Replay;
use crate::{
    model::{Control, Event, Recipe, Record, Verdict, Version},
    probe::{
        Compile, Engine, EngineChoice, Executor, Flakiness, ProbeError, RunnableVersion, Sample, Sampler, UserOptions,
        jdk,
    },
    sandbox::Isolation,
};

/// The most runs of one version that a user or a package may ask for.
pub const MAX_TIMES: u32 = 10_000;

#[derive(Debug, Clone, Copy)]
pub struct Rerun<'a> {
    pub versions: &'a [Version],
    /// Exactly this many runs. Else as many as the record needs, or until the bug has shown.
    pub times: Option<u32>,
    pub compile: Compile,
    /// `Auto` is the recipe, whose prebuilt classes make up for whatever javac cannot do.
    pub engine: EngineChoice,
    pub options: Option<&'a UserOptions>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Outcome {
    #[serde(flatten)]
    pub verdict: Verdict,
    /// It passes as the record says, or fails in the recorded kind of way: by the same exception, a hang or a crash.
    pub as_recorded: bool,
    /// It fails as recorded, but with another message or in another method.
    pub signature_differs: bool,
    /// It is a race that stayed hidden, which says nothing against the record.
    pub inconclusive: bool,
    /// How many runs were made.
    pub times: u32,
    /// The major version of the JDK that it ran under.
    pub jdk: u32,
}

impl Outcome {
    fn of(sample: &Sample, record: &Record, version: Version, jdk: u32) -> Self {
        let mut verdicts = sample.verdicts();
        // A race stops at the first test's failure, when its other tests may not have shown theirs yet.
        let may_be_hidden = |verdict: &Verdict| record.runs_needed > 1 && verdict.is_pass();
        let surprise = verdicts.iter().position(|verdict| !version.expects(verdict) && !may_be_hidden(verdict));
        let verdict = if version.has_bug() { verdicts.swap_remove(surprise.unwrap_or(0)) } else { sample.verdict() };
        let recorded = &record.verdicts[version];
        let as_recorded = version.expects(&verdict) && (!version.has_bug() || sample.has_failed_like(recorded));
        let way = |verdict: &Verdict| verdict.way(record.runs_needed == 1);
        let signature_differs = as_recorded && way(&verdict.as_detailed_as(recorded)) != way(recorded);
        let inconclusive = record.is_race() && version.has_bug() && sample.verdicts().first() == Some(&Verdict::Pass);
        Self { verdict, as_recorded, signature_differs, inconclusive, times: sample.counts().runs, jdk }
    }

    /// That of the runs from which a record was just made.
    pub fn recorded(record: &Record, version: Version, times: u32) -> Self {
        let verdict = record.verdicts[version].clone();
        Self {
            verdict,
            as_recorded: true,
            signature_differs: false,
            inconclusive: false,
            times,
            jdk: record.jdk[version],
        }
    }

    fn not_built(verdict: Verdict, jdk: u32) -> Self {
        Self { verdict, as_recorded: false, signature_differs: false, inconclusive: false, times: 0, jdk }
    }
}

#[derive(Debug, Clone, Default, Serialize)]
#[serde(transparent)]
pub struct Outcomes(pub BTreeMap<Version, Outcome>);

impl Outcomes {
    pub fn are_as_recorded(&self) -> bool {
        self.0.values().all(|outcome| outcome.as_recorded)
    }

    /// In one sentence, the first version that behaved otherwise than recorded. A hidden race does not count.
    pub fn discrepancy(&self, record: &Record) -> Option<String> {
        let (version, outcome) = self.0.iter().find(|(_, outcome)| !outcome.as_recorded && !outcome.inconclusive)?;
        Some(format!("{version} gave {} where the record has {}", outcome.verdict, record.verdicts[*version]))
    }
}

impl Rerun<'_> {
    /// All four versions, from their sources alone.
    pub const THOROUGH: Self = Self {
        versions: &Version::ALL,
        times: None,
        compile: Compile::Clean,
        engine: EngineChoice::Auto,
        options: None,
    };

    /// The console comes in the order of the versions, even where they run side by side.
    pub fn run(&self, replay: &Replay, engine: &Arc<Engine>, control: &Control) -> Result<Outcomes, ProbeError> {
        let mut recipes = Vec::new();
        for &version in self.versions {
            replay.provide_jars(version, engine)?;
            let recipe = replay.recipe(version);
            let known = recipes.iter().find(|(earlier, _)| replay.recipe(*earlier).jdk == recipe.jdk);
            let jdk = match known {
                Some((_, Recipe { jdk, .. })) => *jdk,
                None => jdk::for_replay(recipe.jdk, engine, control)?,
            };
            recipes.push((version, Recipe { jdk, ..recipe.clone() }));
        }
        // One compiler for all, so that each version is compiled from its neighbour.
        let compiler = Mutex::new(Executor::new(engine)?);
        let run_each = |recipes: &[(Version, Recipe)], control: &Control| {
            let mut tester = Executor::new(engine)?;
            let outcomes = recipes.iter().map(|(version, recipe)| {
                Ok((*version, self.run_one(replay, *version, recipe, &compiler, &mut tester, control)?))
            });
            outcomes.collect::<Result<BTreeMap<_, _>, ProbeError>>()
        };
        // A race needs the cores to itself, and unconfined tests would contend for ports and files.
        let is_shareable = self.times.unwrap_or(1).max(replay.record.runs_needed) == 1
            && engine.jvms.sandbox.isolation() == Isolation::Bubblewrap;
        if !is_shareable || recipes.len() == 1 {
            return run_each(&recipes, control).map(Outcomes);
        }

        let (earlier, later) = recipes.split_at(recipes.len() / 2);
        let (sender, held_back) = mpsc::channel();
        let stop = control.child();
        let aside = stop.heard_by(move |event| drop(sender.send(event)));
        thread::scope(|scope| {
            let run_each = &run_each;
            let second = thread::Builder::new().name("replay".into());
            let second = second.spawn_scoped(scope, move || run_each(later, &aside))?;
            let mut outcomes = run_each(earlier, control).inspect_err(|_| stop.cancel())?;
            held_back.iter().for_each(|event| control.emit(event));
            outcomes.extend(second.join().unwrap_or_else(|payload| panic::resume_unwind(payload))?);
            Ok(Outcomes(outcomes))
        })
    }

    fn run_one(
        &self,
        replay: &Replay,
        version: Version,
        recipe: &Recipe,
        compiler: &Mutex<Executor>,
        tester: &mut Executor,
        control: &Control,
    ) -> Result<Outcome, ProbeError> {
        let record = &replay.record;
        let mut options = self.options.cloned().unwrap_or_default();
        options.keep = options.keep.map(|dir| dir.join(version.name()));
        let exact = self.times.or((options.no_schedule && record.is_race()).then(Sampler::runs_for_rate));
        tester.set_options(options);
        let flakiness = Flakiness::of(record);
        let times = exact.unwrap_or(flakiness.runs_allowed(version));
        let stops_early = exact.is_none() && version.has_bug();
        let count = if times == 1 {
            String::new()
        } else {
            format!(", {}{times} runs", if stops_early { "up to " } else { "" })
        };
        control.note(format!("Running {version} ({}) on JDK {}{count}", record.commit(version).short(), recipe.jdk));

        let runnable = RunnableVersion { recipe: recipe.clone(), ..replay.runnable(version) };
        let built = compiler.lock().build(&runnable, self.compile, self.engine, control);
        let prepared = match built {
            Ok(prepared) => prepared,
            Err(error) => {
                let failure = error.into_failure()?;
                control.emit(Event::Console { text: failure.log() });
                return Ok(Outcome::not_built(failure.verdict, recipe.jdk));
            }
        };
        let mut sampler = match exact {
            Some(times) => Sampler::exactly(times),
            None => Sampler::replaying(version, flakiness).until_failure_like(&record.verdicts[version]),
        };
        while sampler.wants_run() {
            sampler.report(tester.run_recipe(&prepared, control)?);
            let counts = sampler.counts();
            if times > 1 {
                control.emit(Event::Repeating {
                    version,
                    counts,
                    most: Some(if sampler.wants_run() { times } else { counts.runs }),
                });
            }
        }
        Ok(Outcome::of(&sampler.into_sample(), record, version, recipe.jdk))
    }
}
