//! What can keep mining from going on, and how much of the work that concerns.

use std::{io, panic};

use crate::{
    git::GitError,
    model::{Cancelled, CommitId, ErrorKind, Scope, Verdict},
    probe::ProbeError,
    reproduce::ReproduceError,
    store::StoreError,
};

#[derive(Debug, thiserror::Error)]
pub enum MineError {
    #[error(
        "{0} has no Maven or Gradle build: there is no pom.xml or build.gradle at its top or one folder down; \
         if another branch has one, name it with --rev"
    )]
    NoBuild(String),
    #[error("{0} is a first commit, so it has no parent at which a test could fail; name a later commit")]
    NoParent(CommitId),
    #[error(
        "{count} of the candidates of {project} could not be finished, and the same command tries them again. \
         At {}: {cause}", first.short()
    )]
    Unfinished { project: String, count: usize, first: CommitId, cause: Box<MineError> },
    #[error(transparent)]
    Bisect(#[from] BisectError),
    #[error("an internal error; please report it with the log")]
    Panic,
    #[error(transparent)]
    Git(#[from] GitError),
    #[error(transparent)]
    Probe(#[from] ProbeError),
    #[error(transparent)]
    Reproduce(#[from] ReproduceError),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("cannot read a file of the project: {0}")]
    Io(#[from] io::Error),
    #[error(transparent)]
    Cancelled(#[from] Cancelled),
}

impl MineError {
    /// Does work on one candidate. A bug of ours that it meets then costs that candidate alone.
    pub(super) fn catch<T>(work: impl FnOnce() -> Result<T, Self>) -> Result<T, Self> {
        panic::catch_unwind(panic::AssertUnwindSafe(work)).unwrap_or(Err(Self::Panic))
    }

    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::NoBuild(_) | Self::NoParent(_) => ErrorKind::BadInput,
            Self::Bisect(error) => error.kind(),
            Self::Git(error) => error.kind(),
            Self::Probe(error) => error.kind(),
            Self::Reproduce(error) => error.kind(),
            Self::Store(error) => error.kind(),
            Self::Unfinished { .. } | Self::Panic | Self::Io(_) => ErrorKind::Environment,
            Self::Cancelled(_) => ErrorKind::Cancelled,
        }
    }

    pub fn scope(&self) -> Scope {
        match self {
            _ if self.kind() == ErrorKind::Cancelled => Scope::Machine,
            Self::Probe(error) | Self::Reproduce(ReproduceError::Probe(error)) => error.scope(),
            Self::Panic => Scope::Commit,
            Self::NoBuild(_)
            | Self::NoParent(_)
            | Self::Bisect(_)
            | Self::Unfinished { .. }
            | Self::Git(_)
            | Self::Io(_) => Scope::Repository,
            Self::Reproduce(_) | Self::Store(_) | Self::Cancelled(_) => Scope::Machine,
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum BisectError {
    #[error("no test source of the project declares the class {0}")]
    NoClass(String),
    #[error("both {0} and {1} declare the class; name it with its package, or run bisect in its module's folder")]
    AmbiguousClass(String, String),
    #[error("the test does not compile in the working copy: {0}")]
    NotBuilt(String),
    #[error("the test does not fail in the working copy, so there is nothing to bisect; it gave {0} in {1} runs")]
    NotFailing(Verdict, u32),
    #[error("--good must name an earlier commit of this branch, and {0} is none")]
    NotAnAncestor(CommitId),
    #[error("the test does not pass at the commit given as --good: {0}")]
    NotGood(Verdict),
    #[error("no result could be confirmed in a new JVM; at {}: {verdict}", commit.short())]
    NotConfirmed { commit: CommitId, verdict: Verdict },
}

impl BisectError {
    pub fn kind(&self) -> ErrorKind {
        if let Self::NotConfirmed { .. } = self { ErrorKind::Environment } else { ErrorKind::BadInput }
    }
}
