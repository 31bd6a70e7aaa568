//! How a command ends.

use std::io::{self, Write};

use super::text::printable;
use crate::{
    cluster::ClusterError, logging::FilterError, model::ErrorKind, server::ServerError, service::ServiceError,
};

pub const INTERRUPTED: u8 = 130;

/// `No` is exit code 1: the command worked, and a version or a patch did not behave as hoped.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Answer {
    Yes,
    No,
}

impl From<bool> for Answer {
    fn from(yes: bool) -> Self {
        if yes { Self::Yes } else { Self::No }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum CliError {
    #[error(transparent)]
    Service(ServiceError),
    #[error("there were {count} errors, and this is one of them: {worst}")]
    Sources { count: usize, worst: Box<ServiceError> },
    #[error(transparent)]
    Server(#[from] ServerError),
    #[error(transparent)]
    Cluster(#[from] ClusterError),
    #[error("this account has no home folder; name a folder with --{0}")]
    NoFolder(&'static str),
    #[error("{} is a file, and --{option} takes a folder", path.display())]
    NotAFolder { option: &'static str, path: std::path::PathBuf },
    #[error("{0}")]
    Usage(&'static str),
    #[error(transparent)]
    Log(FilterError),
    #[error("cannot {0}: {1}")]
    Io(&'static str, io::Error),
}

impl<E: Into<ServiceError>> From<E> for CliError {
    fn from(error: E) -> Self {
        Self::Service(error.into())
    }
}

impl CliError {
    /// What ends a command after the errors of some sources. One that repeating the command may cure goes first.
    pub fn of_sources(errors: Vec<ServiceError>) -> Option<Self> {
        let count = errors.len();
        let worst = errors.into_iter().min_by_key(|error| error.kind() != ErrorKind::Environment)?;
        Some(if count == 1 { Self::Service(worst) } else { Self::Sources { count, worst: worst.into() } })
    }

    fn kind(&self) -> ErrorKind {
        match self {
            Self::Service(error) => error.kind(),
            Self::Sources { worst, .. } => worst.kind(),
            Self::Server(error) => error.kind(),
            Self::Cluster(error) => error.kind(),
            Self::NotAFolder { .. } | Self::Usage(_) | Self::Log(_) => ErrorKind::BadInput,
            Self::NoFolder(_) | Self::Io(..) => ErrorKind::Environment,
        }
    }

    /// Prints the message, and gives the exit code.
    pub fn report(&self) -> u8 {
        writeln!(io::stderr(), "error: {}", printable(&self.to_string())).ok();
        match self.kind() {
            // The answer is no: the regression did not do what its catalogue says.
            _ if matches!(self, Self::Service(ServiceError::Verification(_))) => 1,
            ErrorKind::BadInput | ErrorKind::NotFound => 2,
            ErrorKind::Environment => 3,
            ErrorKind::Cancelled => INTERRUPTED,
        }
    }
}
