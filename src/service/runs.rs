//! Rerunning and verifying stored regressions.

use std::{num::NonZeroU32, str::FromStr, sync::Arc};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::{Service, ServiceError, jobs::Work};
use crate::{
    build::plan::BuildTool,
    git::Checkout,
    model::{Control, Digest, Mark, Record, RegressionId, Status, Version},
    package::{Outcomes, Replay, Rerun},
    probe::{Compile, Engine, EngineChoice},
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
pub struct Means {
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
    pub means: Means,
}

impl Work for RunRequest {
    fn run(&self, service: &Service, control: &Control) -> Result<Value, ServiceError> {
        let replayed = service.run(&self.regression.to_string(), self.at, self.times, self.means, control)?;
        Ok(serde_json::json!(replayed.outcomes))
    }
}

pub struct Replayed {
    pub record: Record,
    pub outcomes: Outcomes,
}

impl Service {
    /// Reruns through the class cache. All four versions, run often enough, verify an imported regression.
    pub fn run(
        &self,
        id: &str,
        at: At,
        times: Option<Times>,
        means: Means,
        control: &Control,
    ) -> Result<Replayed, ServiceError> {
        let rerun = Rerun {
            versions: at.versions(),
            times: times.map(Times::get),
            compile: Compile::Cached,
            engine: means.engine,
        };
        // A status tells whether the package replays, which the build tool has no say in.
        let is_in_question = |status| status != Status::Verified && means.engine == EngineChoice::Auto;
        self.rerun(id, rerun, means.build, is_in_question, control)
    }

    /// Compiles every source afresh, runs all four versions, and sets the status by what they do.
    pub fn verify(&self, id: &str, control: &Control) -> Result<Replayed, ServiceError> {
        self.rerun(id, Rerun::THOROUGH, BuildTool::default(), |_| true, control)
    }

    fn rerun(
        &self,
        id: &str,
        rerun: Rerun,
        tool: BuildTool,
        is_in_question: impl Fn(Status) -> bool,
        control: &Control,
    ) -> Result<Replayed, ServiceError> {
        let replay = self.replay(id, control)?;
        let engine = match rerun.engine {
            EngineChoice::Auto => self.engine_for(&replay)?,
            EngineChoice::BuildTool => self.engine_preferring(tool)?,
        };
        let outcomes = rerun.run(&replay, &engine, control)?;
        let Replay { mut record, bundle, .. } = replay;
        let is_full = rerun.times.is_none_or(|times| times >= record.runs_needed)
            && record.jdk.iter().all(|(version, jdk)| outcomes.0.get(&version).is_some_and(|ran| ran.jdk == *jdk));
        if is_full && is_in_question(record.status) {
            let reason = outcomes.discrepancy(&record);
            let status = if reason.is_some() { Status::Broken } else { Status::Verified };
            let store = self.store()?;
            let updated = store.update_regression(record.id, |stored| {
                // Another import may have replaced what was run.
                if store.bundle(stored).is_ok_and(|present| present.as_ref() == Some(&bundle)) {
                    (stored.record.status, stored.record.status_reason) = (status, reason.clone());
                }
            })?;
            record = updated.record;
        }
        Ok(Replayed { record, outcomes })
    }

    /// The engine that may run this stored regression: without a sandbox, one only for the sample's.
    pub fn engine_for(&self, replay: &Replay) -> Result<Arc<Engine>, ServiceError> {
        match self.engine() {
            Err(_) if self.is_of_sample(replay)? => self.engine_for_sample(),
            engine => engine,
        }
    }

    /// A package can claim the sample's commits and files, and still bring its own tests, jars and options.
    fn is_of_sample(&self, replay: &Replay) -> Result<bool, ServiceError> {
        let Replay { record, bundle, .. } = replay;
        let is_foreign = |mark: &Mark| matches!(mark, Mark::NeighbouringTest | Mark::ModelWrittenTest);
        if self.regression(&record.id.to_string())?.is_imported || record.marks.iter().any(is_foreign) {
            return Ok(false);
        }
        let repo = self.sample()?;
        Ok(bundle.versions.iter().all(|(version, snapshot)| {
            let Ok(Checkout { tree, .. }) = repo.checkout(record.commit(version)) else { return false };
            let ours = tree.iter().map(|(path, file)| (&**path, file.read().ok().map(Digest::of)));
            ours.eq(snapshot.files.iter().map(|(path, file)| (path.as_str(), Some(file.sha256))))
        }))
    }
}
