//! Which tests have to run, and which first? Selection, reduction and ordering, over one record of what each test
//! depends on.

mod advance;
mod change;
mod evaluate;
mod export;
mod filters;
mod folder;
mod junit;
mod linked_tests;
mod matrix;
mod module;
mod prioritize;
mod reason;
mod record;
mod reduce;
mod retrieve;
mod run_dependencies;
mod runner;
mod select;
mod shared_fields;
mod spectrum;

use std::{io, path::PathBuf};

pub use change::ProjectChanges;
pub use evaluate::{Evaluation, EvaluationCase, LeftOut, Proposal, Score, Scored, TechniqueSummary};
pub use export::{Dependencies, Level};
pub use filters::Filters;
pub use folder::WorkingCopy;
pub use junit::junit_xml;
pub use matrix::Matrix;
pub use module::CompiledModule;
pub use prioritize::{OrderStrategy, Ordering};
pub use reason::Reason;
pub use record::{TestRecord, TestStatus};
pub use reduce::{Loss, Reduced, ReductionAlgorithm};
pub use runner::{Runner, TestBatch, TestOutcome};
pub use select::{Chosen, Mode};
pub use spectrum::{ExecutableLine, TestLines};

use crate::{model::ErrorKind, package::PackageError, workspace::WorkspaceError};

#[derive(Debug, thiserror::Error)]
pub enum SuiteError {
    #[error("{} is not a folder; name the top of a Maven or Gradle project with -C", .0.display())]
    NoFolder(PathBuf),
    #[error("{} does not build: {cause}", dir.display())]
    Unbuildable { dir: PathBuf, cause: String },
    #[error("{} has no tests in Java that its build runs", .0.display())]
    NoTests(PathBuf),
    #[error("{0}; `regminer tests select --run` makes one")]
    NoRecord(String),
    #[error("{} is not a record of tests, and is left as it is; name another file with --state", .0.display())]
    ForeignState(PathBuf),
    #[error("no regression that matches could be scored")]
    NothingScored,
    #[error("cannot rank the tests by their words: {0}")]
    Index(#[from] tantivy::TantivyError),
    #[error("the integer program cannot be solved ({0}); try --algorithm gre")]
    Solver(#[from] microlp::Error),
    #[error(transparent)]
    Write(#[from] PackageError),
    #[error(transparent)]
    Workspace(WorkspaceError),
}

impl<E: Into<WorkspaceError>> From<E> for SuiteError {
    fn from(error: E) -> Self {
        Self::Workspace(error.into())
    }
}

impl SuiteError {
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::NoFolder(_) | Self::Unbuildable { .. } | Self::NoTests(_) | Self::ForeignState(_) => {
                ErrorKind::BadInput
            }
            Self::NoRecord(_) | Self::NothingScored => ErrorKind::NotFound,
            Self::Index(_) | Self::Solver(_) => ErrorKind::Environment,
            Self::Write(error) => error.kind(),
            Self::Workspace(error) => error.kind(),
        }
    }
}

fn unreadable(error: impl ToString) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, error.to_string())
}
