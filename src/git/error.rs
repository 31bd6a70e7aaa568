//! Why a repository cannot be read.

use crate::model::{Cancelled, ErrorKind};

#[derive(Debug, thiserror::Error)]
pub enum GitError {
    #[error("{0} does not exist; give the path of a clone, a Git URL, or owner/name for GitHub")]
    Missing(String),
    #[error("{0} is not a Git repository; give the top folder of a clone, or a Git URL")]
    NotARepository(String),
    #[error("{0} has no commits on its current branch, so there is no history to mine; commit first, or pass --rev")]
    Empty(String),
    #[error("{0} is a shallow clone, which hides its history; run `git fetch --unshallow` in it first")]
    Shallow(String),
    #[error(
        "{path} cannot be opened ({cause}); partial clones, reftable and SHA-256 repositories are not \
         supported, so make a plain `git clone` of it as this user"
    )]
    Unsupported { path: String, cause: String },
    #[error("{project} has no commit {revision:?}; give a hash, branch or tag that `git log` shows there")]
    UnknownRevision { project: String, revision: String },
    #[error(
        "cannot clone {url} ({cause}); check the name, the network and your Git credentials, or clone it yourself and \
         give the path"
    )]
    Clone { url: String, cause: String },
    #[error("cannot read the repository ({}); `git fsck` will tell whether the clone is damaged", .0.message())]
    Read(#[from] git2::Error),
    #[error("cannot read a file of the project: {0}")]
    Io(#[from] std::io::Error),
    #[error(transparent)]
    Cancelled(#[from] Cancelled),
}

impl GitError {
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Clone { .. } | Self::Read(_) | Self::Io(_) => ErrorKind::Environment,
            Self::Cancelled(_) => ErrorKind::Cancelled,
            _ => ErrorKind::BadInput,
        }
    }
}
