//! What can keep mining from going on, and how much of the work that concerns.

use std::io;

use crate::{
    git::GitError,
    model::{Cancelled, CommitId, ErrorKind, Scope},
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
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::NoBuild(_) | Self::NoParent(_) => ErrorKind::BadInput,
            Self::Git(error) => error.kind(),
            Self::Probe(error) => error.kind(),
            Self::Reproduce(error) => error.kind(),
            Self::Store(error) => error.kind(),
            Self::Unfinished { .. } | Self::Io(_) => ErrorKind::Environment,
            Self::Cancelled(_) => ErrorKind::Cancelled,
        }
    }

    pub fn scope(&self) -> Scope {
        match self {
            _ if self.kind() == ErrorKind::Cancelled => Scope::Machine,
            Self::Probe(error) | Self::Reproduce(ReproduceError::Probe(error)) => error.scope(),
            Self::NoBuild(_) | Self::NoParent(_) | Self::Unfinished { .. } | Self::Git(_) | Self::Io(_) => {
                Scope::Repository
            }
            Self::Reproduce(_) | Self::Store(_) | Self::Cancelled(_) => Scope::Machine,
        }
    }
}
