use std::{io, path::PathBuf};

use crate::model::{Cancelled, ErrorKind};

/// Why a JDK or a build tool cannot be had.
#[derive(Debug, thiserror::Error)]
pub enum ToolchainError {
    #[error("cannot write to {}: {source}; make it writable, or set REGMINER_CACHE to another folder", path.display())]
    Cache { path: PathBuf, source: io::Error },
    #[error("REGMINER_CONDA_CHANNEL is not a channel ({0}); set it to a channel's name, URL or folder")]
    Channel(String),
    #[error("{what} is neither on this machine nor in the conda channel; install it yourself")]
    Unavailable { what: String },
    #[error("cannot install {what}: {cause}; check the network, or set REGMINER_CONDA_CHANNEL to a mirror")]
    Install { what: String, cause: String },
    #[error("cannot download {what}: {cause}; check the network, or set REGMINER_GRADLE_DISTRIBUTIONS to a mirror")]
    Distribution { what: String, cause: String },
    #[error("{} does not hold {what}; delete that folder and try again", prefix.display())]
    Damaged { what: String, prefix: PathBuf },
    #[error("{} was not made by regminer, which needs that name; move it away, or name another folder with --cache", .0.display())]
    Foreign(PathBuf),
    #[error(transparent)]
    Cancelled(#[from] Cancelled),
}

impl ToolchainError {
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Channel(_) | Self::Foreign(_) => ErrorKind::BadInput,
            Self::Cancelled(_) => ErrorKind::Cancelled,
            Self::Cache { .. }
            | Self::Unavailable { .. }
            | Self::Install { .. }
            | Self::Distribution { .. }
            | Self::Damaged { .. } => ErrorKind::Environment,
        }
    }

    pub(super) fn cache(path: impl Into<PathBuf>) -> impl FnOnce(io::Error) -> Self {
        |source| Self::Cache { path: path.into(), source }
    }
}
