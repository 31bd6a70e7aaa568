//! Runs a regression's versions again, and compares them with its record.

use std::{
    collections::BTreeMap,
    panic,
    sync::{Arc, Mutex, PoisonError, mpsc},
    thread,
};

use serde::Serialize;

use super::Replay;
use crate::{
    build::plan::Errand,
    model::{Control, ErrorKind, Event, Recipe, Record, Verdict, Version},
    probe::{Bench, Compile, Engine, EngineChoice, Jvm, ProbeError},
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
}

#[derive(Debug, Clone, Serialize)]
pub struct Outcome {
    #[serde(flatten)]
    pub verdict: Verdict,
    /// It passes, or shows a bug, as the record says.
    pub as_recorded: bool,
    /// It shows a bug as recorded, but in another way.
    pub signature_differs: bool,
    /// How many runs were made.
    pub times: u32,
    /// The major version of the JDK that it ran under.
    pub jdk: u32,
}

impl Outcome {
    fn new(record: &Record, version: Version, verdict: Verdict, times: u32, jdk: u32) -> Self {
        let (as_recorded, recorded) = (version.expects(&verdict), &record.verdicts[version]);
        let way = |verdict: &Verdict| verdict.way(record.runs_needed == 1);
        Self { signature_differs: as_recorded && way(&verdict) != way(recorded), as_recorded, verdict, times, jdk }
    }
}

#[derive(Debug, Clone, Default, Serialize)]
#[serde(transparent)]
pub struct Outcomes(pub BTreeMap<Version, Outcome>);

impl Outcomes {
    /// In one sentence, the first version that behaved otherwise than recorded.
    pub fn discrepancy(&self, record: &Record) -> Option<String> {
        let (version, outcome) = self.0.iter().find(|(_, outcome)| !outcome.as_recorded)?;
        Some(format!("{version} gave {} where the record has {}", outcome.verdict, record.verdicts[*version].name()))
    }
}

impl Rerun<'_> {
    /// All four versions, from their sources alone.
    pub const THOROUGH: Self =
        Self { versions: &Version::ALL, times: None, compile: Compile::Clean, engine: EngineChoice::Auto };

    /// The console comes in the order of the versions, even where they run side by side.
    pub fn run(&self, replay: &Replay, engine: &Arc<Engine>, control: &Control) -> Result<Outcomes, ProbeError> {
        let mut recipes = Vec::new();
        for &version in self.versions {
            replay.provide_jars(version, engine)?;
            let recipe = replay.recipe(version);
            let known = recipes.iter().find(|(earlier, _)| replay.recipe(*earlier).jdk == recipe.jdk);
            let jdk = match known {
                Some((_, Recipe { jdk, .. })) => *jdk,
                None => obtain_jdk(recipe.jdk, engine, control)?,
            };
            recipes.push((version, Recipe { jdk, ..recipe.clone() }));
        }
        // One compiler for all, so that each version is compiled from its neighbour.
        let compiler = Mutex::new(Bench::new(engine)?);
        let run_each = |recipes: &[(Version, Recipe)], control: &Control| {
            let mut tester = Bench::new(engine)?;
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
        compiler: &Mutex<Bench>,
        tester: &mut Bench,
        control: &Control,
    ) -> Result<Outcome, ProbeError> {
        let record = &replay.record;
        let times = self.times.unwrap_or(record.runs_allowed(version)).max(1);
        let stops_early = self.times.is_none() && version.has_bug();
        let count = if times == 1 {
            String::new()
        } else {
            format!(", {}{times} runs", if stops_early { "up to " } else { "" })
        };
        control.note(format!("Running {version} ({}) on JDK {}{count}", record.commit(version).short(), recipe.jdk));

        let tree = replay.tree(version);
        let built =
            compiler.lock().unwrap_or_else(PoisonError::into_inner).build(&tree, recipe, self.compile, control)?;
        let mut prepared = match built {
            Ok(prepared) => prepared,
            Err(refusal) => {
                control.emit(Event::Console { text: refusal.log() });
                return Ok(Outcome::new(record, version, refusal.verdict, 0, recipe.jdk));
            }
        };
        if self.engine == EngineChoice::BuildTool {
            let (files, migrated) = (replay.files(version), replay.migrated(version));
            prepared.errand = Some(Errand { files, migrated, date: record.dates[version] });
        }
        let mut verdicts = Vec::new();
        while verdicts.len() < times as usize {
            let tests = tester.run_recipe(&prepared, Jvm::Fresh, control)?.into_iter().map(|run| run.verdict);
            // A test that did not run outweighs one that failed, and that outweighs one that passed.
            let Some(verdict) = tests.min_by_key(|verdict| (verdict.is_pass(), verdict.shows_bug())) else { break };
            let is_last = !verdict.is_pass() && (stops_early || !verdict.shows_bug());
            verdicts.push(verdict);
            if is_last {
                break;
            }
        }
        Ok(Outcome::new(record, version, Verdict::of_runs(&verdicts), verdicts.len() as u32, recipe.jdk))
    }
}

/// The recorded JDK or, where that can be neither found nor installed, the nearest later one.
fn obtain_jdk(recorded: u32, engine: &Engine, control: &Control) -> Result<u32, ProbeError> {
    let error = match engine.jvms.jdk(recorded, control) {
        Ok(_) => return Ok(recorded),
        Err(error) if error.kind() == ErrorKind::Cancelled => return Err(error.into()),
        Err(error) => error,
    };
    let installed = engine.jvms.installed_jdks().into_iter().map(|jdk| jdk.major);
    let Some(other) = installed.filter(|major| *major > recorded).min() else { return Err(error.into()) };
    control.note(format!("Using JDK {other} for the recorded JDK {recorded}, so verdicts may differ: {error}"));
    Ok(other)
}
