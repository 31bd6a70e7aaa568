use std::{io, path::PathBuf};

use crate::model::{Cancelled, ErrorKind};

/// Why the gateway could not answer.
#[derive(Debug, thiserror::Error)]
pub enum GatewayError {
    #[error("{0:?} is not the path of a file in a Maven repository")]
    BadPath(String),
    #[error("cannot use the Maven settings in {}: {cause}; correct that file", path.display())]
    Settings { path: PathBuf, cause: String },
    #[error(
        "cannot download {url}: {cause}; check the network, and the mirrors, proxies and servers in Maven's settings.xml"
    )]
    Network { url: String, cause: String },
    #[error("cannot write to {}: {source}; make it writable, or set REGMINER_CACHE to another folder", path.display())]
    Cache { path: PathBuf, source: io::Error },
    #[error("cannot serve dependencies on {}: {source}", socket.display())]
    Serve { socket: PathBuf, source: io::Error },
    #[error(transparent)]
    Cancelled(#[from] Cancelled),
}

impl GatewayError {
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::BadPath(_) | Self::Settings { .. } => ErrorKind::BadInput,
            Self::Network { .. } | Self::Cache { .. } | Self::Serve { .. } => ErrorKind::Environment,
            Self::Cancelled(_) => ErrorKind::Cancelled,
        }
    }

    pub(super) fn cache(path: impl Into<PathBuf>) -> impl FnOnce(io::Error) -> Self {
        |source| Self::Cache { path: path.into(), source }
    }
}
