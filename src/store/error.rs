//! What can go wrong with a data folder.

use std::{
    io,
    path::{Path, PathBuf},
};

use super::{
    id_prefix::{IdPrefix, MalformedId},
    query_error::QueryError,
};
use crate::model::{Cancelled, Digest, ErrorKind, RegressionId};

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("cannot use {}: {source}; check its permissions and free space, or name another folder with --data", path.display())]
    Io { path: PathBuf, source: io::Error },
    #[error("cannot read what was to be stored: {0}")]
    Source(io::Error),
    #[error(
        "the store's database failed: {0}; check the data folder's permissions and free space, or restore a backup"
    )]
    Database(#[from] sled::Error),
    #[error("the search index failed: {0}; check the data folder's permissions and free space")]
    Index(#[from] tantivy::TantivyError),
    #[error("{what} has format {found}, and this regminer reads up to {known}; upgrade regminer")]
    Newer { what: String, found: u32, known: u32 },
    #[error("{what} is damaged ({source}); `regminer restore` makes a new data folder from a backup")]
    Unreadable { what: String, source: serde_json::Error },
    #[error("the blob {0} is missing from the store; run `regminer doctor --repair`, or import its package")]
    MissingBlob(Digest),
    #[error("the blob {0} is damaged; run `regminer doctor --repair`, or import its package")]
    DamagedBlob(Digest),
    #[error("{} cannot be read as a backup: {cause}; name a complete file from `regminer backup`", path.display())]
    UnsoundBackup { path: PathBuf, cause: io::Error },
    #[error("{} holds a store already; restore into a new folder with --data, or move this one away", .0.display())]
    Occupied(PathBuf),
    #[error("{} was not made by regminer, which needs that name; move it away, or name another folder with --data", .0.display())]
    Foreign(PathBuf),
    #[error("{} holds no store; name the data folder with --data", .0.display())]
    Absent(PathBuf),
    #[error("another regminer holds {} and does not answer ({source}); resume or end that process", dir.display())]
    Unanswered { dir: PathBuf, source: io::Error },
    #[error(transparent)]
    MalformedId(#[from] MalformedId),
    #[error("no regression has the id {0}; `regminer search` lists them")]
    UnknownId(IdPrefix),
    #[error("both {first} and {second} start with {prefix}; give more digits of the id")]
    AmbiguousId { prefix: IdPrefix, first: RegressionId, second: RegressionId },
    #[error(transparent)]
    Query(#[from] QueryError),
    #[error(transparent)]
    Cancelled(#[from] Cancelled),
    /// One of the above, in the process that holds the store.
    #[error("{message}")]
    Remote { kind: ErrorKind, message: String },
}

impl StoreError {
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::MalformedId(_)
            | Self::AmbiguousId { .. }
            | Self::Query(_)
            | Self::UnsoundBackup { .. }
            | Self::Occupied(_)
            | Self::Foreign(_)
            | Self::Absent(_) => ErrorKind::BadInput,
            Self::Cancelled(_) => ErrorKind::Cancelled,
            Self::UnknownId(_) => ErrorKind::NotFound,
            Self::Remote { kind, .. } => *kind,
            Self::Io { .. }
            | Self::Source(_)
            | Self::Database(_)
            | Self::Index(_)
            | Self::Newer { .. }
            | Self::Unreadable { .. }
            | Self::MissingBlob(_)
            | Self::DamagedBlob(_)
            | Self::Unanswered { .. } => ErrorKind::Environment,
        }
    }
}

/// Names the path that an I/O error is about.
pub(super) trait IoContext<T> {
    fn at(self, path: impl AsRef<Path>) -> Result<T, StoreError>;
}

impl<T, E: Into<io::Error>> IoContext<T> for Result<T, E> {
    fn at(self, path: impl AsRef<Path>) -> Result<T, StoreError> {
        self.map_err(|source| StoreError::Io { path: path.as_ref().to_owned(), source: source.into() })
    }
}
