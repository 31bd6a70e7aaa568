//! Rerunning and verifying stored regressions.

use std::{num::NonZeroU32, str::FromStr};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::{Service, ServiceError, engines, jobs::JobHandler, origins, regressions, replay, verification};
use crate::{
    build::plan::BuildTool,
    mine::{ConfirmingRuns, Rigour},
    model::{Control, Event, Record, RegressionId, Status, StatusEvent, Version},
    package::{Outcome, Outcomes, Replay, Rerun},
    probe::{Compile, EngineChoice, Flakiness, UserOptions},
};

/// One version, or all four.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum At {
    Wc,
    Ric,
    Buggy,
    Rfc,
    #[default]
    All,
}

impl At {
    fn versions(self) -> &'static [Version] {
        match self {
            Self::Wc => &[Version::Wc],
            Self::Ric => &[Version::Ric],
            Self::Buggy => &[Version::Buggy],
            Self::Rfc => &[Version::Rfc],
            Self::All => &Version::ALL,
        }
    }
}

/// A number of runs that is neither none nor endless.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "u32")]
pub struct Times(NonZeroU32);

impl Times {
    pub fn get(self) -> u32 {
        self.0.get()
    }
}

impl TryFrom<u32> for Times {
    type Error = String;
    fn try_from(times: u32) -> Result<Self, String> {
        let most = crate::package::MAX_TIMES;
        NonZeroU32::new(times).filter(|_| times <= most).map(Self).ok_or(format!("give a number from 1 to {most}"))
    }
}

impl FromStr for Times {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        text.trim().parse().unwrap_or(0).try_into()
    }
}

/// What a regression is rerun with.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize, clap::Args)]
#[serde(default)]
pub struct EngineOptions {
    /// What runs the tests
    #[arg(long, value_enum, ignore_case = true, default_value_t)]
    pub engine: EngineChoice,
    /// The build that `--engine build-tool` uses where a version has both
    #[arg(long, value_enum, ignore_case = true, default_value_t, value_name = "TOOL")]
    pub build: BuildTool,
}

/// The job of rerunning a regression.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RunRequest {
    pub regression: RegressionId,
    pub at: At,
    pub times: Option<Times>,
    #[serde(flatten)]
    pub options: EngineOptions,
}

impl JobHandler for RunRequest {
    fn run(&self, service: &Service, control: &Control) -> Result<Value, ServiceError> {
        let replayed =
            run(service, self.regression, self.at, self.times, self.options, &UserOptions::default(), control)?;
        Ok(serde_json::json!(replayed.outcomes))
    }
}

pub struct Replayed {
    pub record: Record,
    pub outcomes: Outcomes,
}

/// Reruns through the class cache. All four versions, run often enough, verify an imported regression.
pub fn run(
    service: &Service,
    id: RegressionId,
    at: At,
    times: Option<Times>,
    options: EngineOptions,
    user: &UserOptions,
    control: &Control,
) -> Result<Replayed, ServiceError> {
    let rerun = Rerun {
        versions: at.versions(),
        times: times.map(Times::get),
        compile: Compile::Cached,
        engine: options.engine,
        options: Some(user),
    };
    // A status tells whether the package replays, which neither the build tool nor a user's own tools have a say in.
    let is_as_packaged = options.engine == EngineChoice::Auto && user.changes_nothing();
    let is_usual = is_as_packaged && at == At::All && times.is_none() && user.keep.is_none();
    if is_usual
        && regressions::get(service, id)?.origin.is_none()
        && let Some(replayed) = first_run(service, id, Rigour::Brief, control)?
    {
        return Ok(replayed);
    }
    let is_in_question = |status| status != Status::Verified && is_as_packaged;
    rerun_and_set_status(service, id, rerun, options.build, is_in_question, control)
}

/// Compiles every source afresh, runs all four versions, and sets the status by what they do. A catalogued entry
/// that was marked as broken is tried again.
pub fn verify(service: &Service, id: RegressionId, control: &Control) -> Result<Replayed, ServiceError> {
    verification::reopen(service, id)?;
    origins::try_download(service, id, control)?;
    match first_run(service, id, Rigour::Thorough, control)? {
        Some(replayed) => Ok(replayed),
        None => rerun_and_set_status(service, id, Rerun::THOROUGH, BuildTool::default(), |_| true, control),
    }
}

/// Verifies a catalogued regression, which runs all four versions. None if those have still to be run.
fn first_run(
    service: &Service,
    id: RegressionId,
    rigour: Rigour,
    control: &Control,
) -> Result<Option<Replayed>, ServiceError> {
    let Some(runs) = verification::verify_catalogued(service, id, rigour, control)? else { return Ok(None) };
    let record = regressions::get(service, id)?.record;
    if runs.wc.count.min(runs.rfc.count) < Flakiness::of(&record).runs_needed() {
        return Ok(None);
    }
    let outcomes = runs.iter().map(|(version, ConfirmingRuns { count, log })| {
        control.note(format!("Ran {version} ({}) on JDK {}", record.commit(version).short(), record.jdk[version]));
        if !log.is_empty() {
            control.emit(Event::Console { text: log.clone() });
        }
        (version, Outcome::recorded(&record, version, *count))
    });
    let outcomes = Outcomes(outcomes.collect());
    Ok(Some(Replayed { record, outcomes }))
}

fn rerun_and_set_status(
    service: &Service,
    id: RegressionId,
    rerun: Rerun,
    tool: BuildTool,
    is_in_question: impl Fn(Status) -> bool,
    control: &Control,
) -> Result<Replayed, ServiceError> {
    let replay = replay::load(service, id, control)?;
    let engine = match rerun.engine {
        EngineChoice::Auto => engines::for_replay(service, &replay)?,
        EngineChoice::BuildTool => service.engine_preferring(tool)?,
    };
    let outcomes = rerun.run(&replay, &engine, control)?;
    let Replay { mut record, bundle, .. } = replay;
    let is_full = rerun.times.is_none_or(|times| times >= Flakiness::of(&record).runs_needed())
        && record.jdk.iter().all(|(version, jdk)| outcomes.0.get(&version).is_some_and(|ran| ran.jdk == *jdk));
    let discrepancy = outcomes.discrepancy(&record);
    let is_conclusive = discrepancy.is_some() || outcomes.are_as_recorded();
    if is_full && is_conclusive && is_in_question(record.status) {
        let event = discrepancy.map_or(StatusEvent::ReplayAgreed, StatusEvent::ReplayDiffered);
        let store = service.store()?;
        let updated = store.update_regression(record.id, |stored| {
            // Another import may have replaced what was run.
            if store.bundle(stored).is_ok_and(|present| present.as_ref() == Some(&bundle)) {
                stored.record.apply(event.clone());
            }
        })?;
        record = updated.record;
    }
    Ok(Replayed { record, outcomes })
}
