//! How do many machines mine together?
//!
//! Temporal holds one workflow for each repository, and hands it to a worker. The worker sends what it finishes to a
//! dataset server, where the next attempt finds it. Only `temporal` needs the cargo feature `cluster`.

mod assignment;
mod dataset;
#[cfg(feature = "cluster")]
mod temporal;

use std::{collections::HashSet, sync::Arc, time::Duration};

pub use assignment::{Assignment, RunProgress, Worker};
pub use dataset::Dataset;

use crate::{
    model::{Cancelled, Control, ErrorKind, Event},
    service::{
        ServiceError,
        project_state::{Project, ProjectState},
    },
};

/// How many unfinished runs, and how many finished ones, are looked at closely at one time.
const WINDOW: usize = 50;
const POLL: Duration = Duration::from_secs(1);

#[derive(Debug, thiserror::Error)]
pub enum ClusterError {
    #[error("this regminer was built without the cluster; install it with `--features cluster`")]
    NotBuilt,
    #[error("Temporal's address or settings cannot be used: {0}; write the address as host:7233")]
    Settings(String),
    #[error("Temporal at {address} cannot be used: {cause}")]
    Temporal { address: String, cause: String },
    #[error("no run on the cluster has the id {0:?}; Temporal forgets those that ended long ago")]
    UnknownRun(String),
    #[error("the dataset server at {url} does not answer: {cause}")]
    Silent { url: String, cause: String },
    #[error("the dataset server refuses: {0}")]
    Refused(String),
    #[error("the dataset server needs a valid token in REGMINER_TOKEN; its operator runs `regminer token create`")]
    NoToken,
    #[error("less than 1 GiB is free for the cache; free some space, or delete the cache")]
    NoSpace,
    #[error(transparent)]
    Service(ServiceError),
}

impl<E: Into<ServiceError>> From<E> for ClusterError {
    fn from(error: E) -> Self {
        Self::Service(error.into())
    }
}

impl ClusterError {
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Settings(_) => ErrorKind::BadInput,
            Self::UnknownRun(_) => ErrorKind::NotFound,
            Self::Service(error) => error.kind(),
            _ => ErrorKind::Environment,
        }
    }
}

/// A queue of repositories for workers. Every call blocks. A run is described as a [`Project`] of a server is.
pub trait Cluster: Send + Sync {
    /// Gives the run's id. If the repository has an unfinished run, that one stands, with its own limits.
    fn start(&self, assignment: &Assignment) -> Result<String, ClusterError>;
    /// Starts a run that has ended once more.
    fn resume(&self, id: &str) -> Result<(), ClusterError>;
    fn stop(&self, id: &str) -> Result<(), ClusterError>;
    fn runs(&self, ids: &[String]) -> Result<Vec<Project>, ClusterError>;
    fn overview(&self) -> Result<Overview, ClusterError>;
    /// Takes one repository after another, until `control` is cancelled or the worker can no longer work.
    fn work(&self, worker: Worker, control: &Control) -> Result<(), ClusterError>;
}

#[derive(Debug, Clone, Default, serde::Serialize, utoipa::ToSchema)]
pub struct Overview {
    /// How many runs are queued or running.
    pub unfinished: usize,
    /// The 50 oldest of those, which workers take first, and then the 50 that ended last.
    pub runs: Vec<Project>,
}

#[cfg(feature = "cluster")]
pub fn connect(address: &str) -> Result<Arc<dyn Cluster>, ClusterError> {
    Ok(Arc::new(temporal::Temporal::connect(address)?))
}

#[cfg(not(feature = "cluster"))]
pub fn connect(_: &str) -> Result<Arc<dyn Cluster>, ClusterError> {
    Err(ClusterError::NotBuilt)
}

/// Reports on the runs until all have ended, and gives them in the order in which they did. Those that Temporal has
/// forgotten are left out.
pub fn follow(cluster: &dyn Cluster, mut ids: Vec<String>, control: &Control) -> Result<Vec<Project>, Cancelled> {
    let mut ended = Vec::new();
    let mut told = HashSet::new();
    let mut tell_once = |text: String| {
        if told.insert(text.clone()) {
            control.note(text);
        }
    };
    while !ids.is_empty() {
        // The runs outlast a restart of Temporal, and so does the wait for them.
        let before = ids.len();
        let runs = cluster.runs(&ids[..ids.len().min(WINDOW)]).unwrap_or_else(|error| {
            if let ClusterError::UnknownRun(forgotten) = &error {
                ids.retain(|id| id != forgotten);
                tell_once(format!("Warning: {error}. Repeat the command to start it again."));
            } else {
                tell_once(format!("Warning: {error}; still waiting."));
            }
            Vec::new()
        });
        for run in runs {
            run.message.iter().for_each(|message| tell_once(format!("{}: {message}", run.spec.source)));
            if !run.state.is_active() {
                ids.retain(|id| *id != run.id);
                ended.push(run);
            } else if let Some(progress) = run.progress.filter(|_| run.state == ProjectState::Running) {
                control.emit(Event::Mining { progress });
            }
        }
        control.pause(if ids.len() < before { Duration::ZERO } else { POLL })?;
    }
    Ok(ended)
}
