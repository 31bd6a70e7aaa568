//! Regressions in the formats of other tools: tasks for agents, spectra for fault localisation, and SZZ's ground truth.

mod failure;
mod fix;
mod folder;
pub mod gzoltar;
pub mod harbor;
mod statement;
pub mod swe_bench;
pub mod szz;
mod task;

use std::{io, path::PathBuf};

pub use failure::Failure;
pub use fix::{FixedLine, fixed_lines, production_change};
pub use folder::{ExportFolder, ExportFormat, Exported};
pub use statement::StatementKind;
pub use task::{Task, TaskFacts};

use crate::{git::GitError, model::ErrorKind};

#[derive(Debug, thiserror::Error)]
pub enum ExportError {
    /// One regression cannot be given in the format. It holds the cause.
    #[error("{0}")]
    Unsuitable(&'static str),
    #[error("{} holds files and is not an earlier export in this format; name a new or empty folder", .0.display())]
    Occupied(PathBuf),
    #[error("cannot write {}: {source}", path.display())]
    Write { path: PathBuf, source: io::Error },
    #[error("cannot read a regression's files: {0}; `regminer doctor` checks the store")]
    Read(#[from] io::Error),
    #[error(transparent)]
    Git(#[from] GitError),
}

impl ExportError {
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Unsuitable(_) | Self::Occupied(_) => ErrorKind::BadInput,
            Self::Write { source, .. } => match source.kind() {
                io::ErrorKind::NotADirectory | io::ErrorKind::AlreadyExists => ErrorKind::BadInput,
                _ => ErrorKind::Environment,
            },
            Self::Read(_) => ErrorKind::Environment,
            Self::Git(error) => error.kind(),
        }
    }
}

/// One line for each item.
pub fn lines(items: impl IntoIterator<Item = impl std::fmt::Display>) -> String {
    items.into_iter().map(|item| format!("{item}\n")).collect()
}
