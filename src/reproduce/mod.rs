//! Which test reproduces this bug report? The method is LIBRO's (Kang, Yoon and Yoo, ICSE 2023).
//!
//! A `report` becomes a `prompt` for a `model`. Each reply gives a `candidate`, which is put into one of the project's
//! test classes (`hosts`, `inject`, `imports`) and run (`runner`). Those that fail are put in order by `rank`, helped
//! by their `agreement` with the report.

pub mod agreement;
mod candidate;
mod host;
mod hosts;
mod imports;
mod inject;
mod linked;
mod model;
mod outcome;
mod prompt;
pub mod rank;
mod replies;
mod report;
mod request;
mod runner;

use std::{io, path::PathBuf};

pub use candidate::{TestCandidate, Unusable};
pub use inject::Injected;
pub use linked::Tracker;
pub use model::{Api, Model, ModelError};
pub use outcome::{RankedTest, ReplyCounts, Reproduction};
pub use replies::{Replies, ready_made};
pub use report::{BugReport, MAX_REPORT_BYTES};
pub use runner::{CandidateResult, CandidateRunner};
use serde::{Deserialize, Serialize};

use crate::{
    git::GitError,
    model::{Cancelled, Control, ErrorKind, Verdict},
    probe::ProbeError,
};

pub const MAX_SAMPLES: u32 = 1000;

/// Why a bug report could not be turned into tests.
#[derive(Debug, thiserror::Error)]
pub enum ReproduceError {
    #[error("cannot read {}: {source}", path.display())]
    Read { path: PathBuf, source: io::Error },
    #[error("the report {0}")]
    Report(String),
    #[error("{} {cause}", path.display())]
    Candidates { path: PathBuf, cause: String },
    #[error("ask for 1 to {MAX_SAMPLES} samples")]
    Samples,
    #[error("{0:?} is neither a folder nor an http or https URL with {{id}} in it")]
    Tracker(String),
    #[error("the project does not build at that commit: {0}")]
    Unbuildable(String),
    #[error("the project has no test class at that commit, so there is none to add a test to; commit one")]
    NoHost,
    #[error("this server has no model; its operator names one with `regminer serve --endpoint URL --model NAME`")]
    NoModel,
    #[error(transparent)]
    Model(#[from] ModelError),
    #[error(transparent)]
    Probe(#[from] ProbeError),
    #[error(transparent)]
    Git(#[from] GitError),
    #[error("cannot read or write the cache or a project's files: {0}")]
    Io(#[from] io::Error),
    #[error(transparent)]
    Cancelled(#[from] Cancelled),
}

impl ReproduceError {
    /// The error for a project that has to build before any test can be tried.
    pub fn building(error: crate::probe::BuildError) -> Self {
        error.into_failure().map_or_else(Self::from, |failure| Self::Unbuildable(failure.verdict.to_string()))
    }

    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Model(error) => error.kind(),
            Self::Probe(error) => error.kind(),
            Self::Git(error) => error.kind(),
            Self::Io(_) => ErrorKind::Environment,
            Self::Cancelled(_) => ErrorKind::Cancelled,
            _ => ErrorKind::BadInput,
        }
    }
}

/// How tests are asked for, and which are shown.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct GenerationOptions {
    pub samples: u32,
    /// Whether the prompt shows the likeliest test class.
    pub with_class: bool,
    /// Whether the compiler's errors go back to the model, once.
    pub repair: bool,
    /// Tests are shown if the largest cluster is larger. By default that is 1, or 0 where a fix vouches for them.
    pub threshold: Option<u32>,
}

impl GenerationOptions {
    pub const SAMPLES: u32 = 20;

    pub fn check(&self) -> Result<(), ReproduceError> {
        (1..=MAX_SAMPLES).contains(&self.samples).then_some(()).ok_or(ReproduceError::Samples)
    }
}

/// Turns one bug report into ranked tests that fail as it describes.
pub struct Reproducer<'a> {
    pub report: &'a BugReport,
    pub generation: GenerationOptions,
    /// If there are any, the model is asked only for repairs.
    pub ready_made: Option<&'a [String]>,
    pub model: Option<&'a Replies>,
}

impl Reproducer<'_> {
    pub fn run(&self, runner: &mut CandidateRunner, control: &Control) -> Result<Reproduction, ReproduceError> {
        let Self { report, generation, .. } = *self;
        let class = generation.with_class.then(|| runner.hosts.context_for(report)).transpose()?;
        let prompt = prompt::Prompt::new(report, class.as_deref());
        let replies = match (self.ready_made, self.model) {
            (Some(replies), _) => replies.to_vec(),
            (None, Some(model)) => model.get(&prompt, generation.samples as usize, control)?,
            (None, None) => return Err(ReproduceError::NoModel),
        };
        let mut counts = ReplyCounts { replies: replies.len(), ..ReplyCounts::default() };
        let mut candidates = Vec::new();
        for reply in &replies {
            match TestCandidate::extract(reply) {
                Ok(candidate) => candidates.push(candidate),
                Err(Unusable::CutOff) => counts.cut_off += 1,
                Err(Unusable::NoTest) => counts.without_test += 1,
            }
        }
        let mut tried = runner.run_all(&candidates, control)?;
        let is_repairable = |attempt: &CandidateResult| matches!(attempt.verdict, Verdict::Unfit { .. });
        if let Some(model) = self.model.filter(|_| generation.repair) {
            for (place, attempt) in tried.iter_mut().enumerate().filter(|(_, attempt)| is_repairable(attempt)) {
                control.note(format!("Asking for a repair of candidate {}.", place + 1));
                let class = runner.hosts.outline(&attempt.injected.path)?;
                let prompt = prompt.repairing(&attempt.injected.source, &attempt.log, &class);
                let reply = match model.get(&prompt, 1, control) {
                    Err(ReproduceError::Model(error)) if error.kind() != ErrorKind::Cancelled => {
                        control.note(format!("Continuing without repairs: {error}."));
                        break;
                    }
                    replies => replies?.remove(0),
                };
                if let Ok(candidate) = TestCandidate::extract(&reply) {
                    *attempt = runner.run_one(&candidate, control)?;
                    counts.repaired += usize::from(attempt.compiles());
                }
            }
        }
        let errors: Vec<_> = tried.iter().filter(|attempt| !attempt.compiles()).map(|it| &it.verdict).collect();
        if let Some(commonest) = errors.iter().max_by_key(|error| errors.iter().filter(|other| other == error).count())
        {
            control.note(format!("The most common compile error is {commonest}"));
        }
        Reproduction::of(&tried, counts, report, generation.threshold, runner)
    }
}
