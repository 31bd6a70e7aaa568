//! Why a version's tests cannot be run.

use std::sync::Arc;

use super::ProbeError;
use crate::{
    build::plan::FailedBuild,
    jvm::{CompileError, JavacError},
    model::Verdict,
};

const MAX_LOGGED_ERRORS: usize = 20;
const MAX_REASON_CHARS: usize = 300;

/// A project or its tests do not build. This is a result, unlike a [`ProbeError`].
#[derive(Debug, Clone)]
pub struct BuildFailure {
    /// `unbuildable` or `unfit`.
    pub verdict: Verdict,
    /// What javac reported. Empty if the build failed before it.
    pub errors: Arc<Vec<CompileError>>,
    /// What the build tool printed. Empty unless it was the one that failed.
    pub tool_log: Arc<str>,
}

impl BuildFailure {
    pub fn unbuildable(reason: String) -> Self {
        Self { verdict: Verdict::Unbuildable { reason }, errors: Arc::default(), tool_log: Arc::default() }
    }

    pub(super) fn of(errors: Arc<Vec<CompileError>>, verdict: impl FnOnce(String) -> Verdict) -> Self {
        let first = errors.first().map(CompileError::to_string).unwrap_or_default();
        Self { verdict: verdict(first.chars().take(MAX_REASON_CHARS).collect()), errors, tool_log: Arc::default() }
    }

    /// This failure, with the limits of ours that may be its cause.
    pub fn with_limits(mut self, limits: &[String]) -> Self {
        if let Verdict::Unbuildable { reason } | Verdict::Unfit { reason } = &mut self.verdict {
            limits.iter().for_each(|limit| reason.extend(["; ", limit]));
        }
        if !self.errors.is_empty() {
            Arc::make_mut(&mut self.errors).extend(limits.iter().cloned().map(CompileError::general));
        }
        self
    }

    /// Whether the project itself failed, and not only the tests.
    pub fn is_unbuildable(&self) -> bool {
        matches!(self.verdict, Verdict::Unbuildable { .. })
    }

    /// The first compile errors, one per line.
    pub fn log(&self) -> String {
        self.errors.iter().take(MAX_LOGGED_ERRORS).map(|error| format!("{error}\n")).collect()
    }

    /// All that the build tool printed, and every compile error.
    pub fn full_log(&self) -> String {
        self.errors.iter().fold(self.tool_log.to_string(), |log, error| log + &format!("{error}\n"))
    }

    /// The compile errors or, if there are none, the build tool's reason.
    pub fn cause(&self) -> String {
        match &self.verdict {
            Verdict::Unbuildable { reason } if self.errors.is_empty() => reason.clone(),
            _ => self.log().trim_end().to_owned(),
        }
    }
}

impl From<FailedBuild> for BuildFailure {
    fn from(failure: FailedBuild) -> Self {
        Self { tool_log: failure.log, ..Self::unbuildable(failure.cause) }
    }
}

/// Why building gave no tests to run.
#[derive(Debug)]
pub enum BuildError {
    /// The code does not build.
    Failed(BuildFailure),
    /// The build could not be tried, or not be finished. This says nothing about the code.
    Probe(ProbeError),
}

impl BuildError {
    /// `verdict` says what it means that javac rejects these sources.
    pub(super) fn of(error: JavacError, verdict: impl FnOnce(String) -> Verdict) -> Self {
        match error {
            JavacError::Rejected(errors) => BuildFailure::of(errors, verdict).into(),
            JavacError::Jvm(error) => error.into(),
        }
    }

    /// The failure of the build. Any other error is given back, to be passed on with `?`.
    pub fn into_failure(self) -> Result<BuildFailure, ProbeError> {
        match self {
            Self::Failed(failure) => Ok(failure),
            Self::Probe(error) => Err(error),
        }
    }
}

impl From<BuildFailure> for BuildError {
    fn from(failure: BuildFailure) -> Self {
        Self::Failed(failure)
    }
}

impl<E: Into<ProbeError>> From<E> for BuildError {
    fn from(error: E) -> Self {
        Self::Probe(error.into())
    }
}
