//! Why a list, a catalogue or a table cannot be read or written.

use std::{io, path::PathBuf};

use crate::model::ErrorKind;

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
}

impl DatasetError {
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Read { .. } | Self::File { .. } | Self::Line { .. } => ErrorKind::BadInput,
            Self::Scratch(_) => ErrorKind::Environment,
        }
    }

    pub(super) fn scratch(error: impl Into<io::Error>) -> Self {
        Self::Scratch(error.into())
    }
}
