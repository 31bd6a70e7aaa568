//! Why a list, a catalogue or a table cannot be read or written.

use std::{io, path::PathBuf};

use crate::model::{Cancelled, ErrorKind};

#[derive(Debug, thiserror::Error)]
pub enum DatasetError {
    #[error("cannot read {}: {source}", path.display())]
    Read { path: PathBuf, source: io::Error },
    #[error("{} {cause}", path.display())]
    File { path: PathBuf, cause: String },
    #[error("{}, line {line}: {cause}", path.display())]
    Line { path: PathBuf, line: usize, cause: String },
    #[error("cannot use a scratch file in the cache folder: {0}; check its permissions and free space")]
    Scratch(#[source] io::Error),
    #[error("cannot write to {}: {source}; check its permissions and free space, or name another folder", path.display())]
    Write { path: PathBuf, source: io::Error },
    #[error("{} does not exist", .0.display())]
    Absent(PathBuf),
    #[error("cannot get {location}: {cause}")]
    Unreachable { location: String, cause: String },
    #[error(
        "the URL holds a name, a password or a query, which would be stored and shown; download the files, and import those"
    )]
    Credentials,
    #[error(transparent)]
    Cancelled(#[from] Cancelled),
}

impl DatasetError {
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Read { .. } | Self::File { .. } | Self::Line { .. } | Self::Absent(_) | Self::Credentials => {
                ErrorKind::BadInput
            }
            Self::Scratch(_) | Self::Write { .. } | Self::Unreachable { .. } => ErrorKind::Environment,
            Self::Cancelled(_) => ErrorKind::Cancelled,
        }
    }

    pub(super) fn scratch(error: impl Into<io::Error>) -> Self {
        Self::Scratch(error.into())
    }
}
