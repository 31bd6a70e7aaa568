//! Why a package cannot be made or opened.

use std::{io, path::PathBuf};

use super::{FORMAT, MAX_ENTRIES};
use crate::model::{Cancelled, ErrorKind};

#[derive(Debug, thiserror::Error)]
pub enum PackageError {
    #[error("{} {flaw}", file.display())]
    Refused { file: PathBuf, flaw: Flaw },
    #[error("cannot read {}: {source}; name a package file", file.display())]
    Unreadable { file: PathBuf, source: io::Error },
    #[error("cannot write {}: {source}; name a place that can be written with -o", path.display())]
    Destination { path: PathBuf, source: io::Error },
    #[error("cannot use a scratch file in the cache folder: {0}; check its permissions and free space")]
    Scratch(io::Error),
    #[error("cannot make the package: {0}")]
    Packing(io::Error),
    #[error(transparent)]
    Cancelled(#[from] Cancelled),
}

impl PackageError {
    pub fn kind(&self) -> ErrorKind {
        use io::ErrorKind::{FileTooLarge, QuotaExceeded, StorageFull};
        match self {
            Self::Destination { source, .. } if matches!(source.kind(), StorageFull | QuotaExceeded | FileTooLarge) => {
                ErrorKind::Environment
            }
            Self::Refused { .. } | Self::Unreadable { .. } | Self::Destination { .. } => ErrorKind::BadInput,
            Self::Scratch(_) | Self::Packing(_) => ErrorKind::Environment,
            Self::Cancelled(_) => ErrorKind::Cancelled,
        }
    }
}

/// What is wrong with a file that was given as a package. Each completes a sentence about that file.
#[derive(Debug, thiserror::Error)]
pub enum Flaw {
    #[error("is not a package ({0}); give a .tar.zst that `regminer pack` or a download made")]
    Foreign(&'static str),
    #[error("is truncated; download or copy it again")]
    Truncated,
    #[error("is damaged ({0}); download or copy it again")]
    Damaged(io::Error),
    #[error("has format {0}, and this regminer reads up to {FORMAT}; upgrade regminer")]
    Newer(u64),
    #[error("has a manifest that is not valid ({0}); get the package again from its source")]
    Manifest(String),
    #[error("was altered: {path:?} {how}; get the package again from its source")]
    Altered { path: String, how: &'static str },
    #[error("is unsafe: {path:?} {how}; do not unpack it")]
    Unsafe { path: String, how: &'static str },
    #[error("exceeds the limit of {0}; no package may be larger")]
    TooLarge(&'static str),
    #[error("has more than {MAX_ENTRIES} entries; no package may have more")]
    TooMany,
}

impl Flaw {
    pub(super) fn altered(path: &str, how: &'static str) -> Self {
        Self::Altered { path: path.chars().take(300).collect(), how }
    }

    pub(super) fn hazard(path: &str, how: &'static str) -> Self {
        Self::Unsafe { path: path.chars().take(300).collect(), how }
    }
}

/// An error in reading the archive.
impl From<io::Error> for Flaw {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::UnexpectedEof => Self::Truncated,
            io::ErrorKind::FileTooLarge => Self::TooLarge("64 KiB for a name, a header or padding"),
            _ => Self::Damaged(error),
        }
    }
}
