//! How far a server is with mining a repository, as the store keeps it.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{jobs::JobId, project_spec::ProjectSpec};
use crate::{
    model::{MiningProgress, RegressionId},
    store::{Store, StoreError, Table},
};

/// The projects by id.
pub(super) const PROJECTS: Table<Project> = Table::new("projects", 1);
/// How many of its latest regressions a project lists.
pub const FOUND_KEPT: usize = 200;
pub const BUDGET_SPENT: &str = "Its time budget has run out.";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum ProjectState {
    Queued,
    Running,
    /// On request, or as its budget is spent. Starting it goes on from there.
    Stopped,
    Done,
    Failed,
}

impl ProjectState {
    pub fn is_active(self) -> bool {
        matches!(self, Self::Queued | Self::Running)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Project {
    pub id: String,
    #[serde(flatten)]
    pub spec: ProjectSpec,
    /// In RFC 3339.
    #[schema(value_type = String)]
    pub added: Timestamp,
    pub state: ProjectState,
    /// While it is queued or running.
    #[schema(value_type = Option<String>)]
    pub job: Option<JobId>,
    /// Its `seconds_spent` are those of all its runs.
    pub progress: Option<MiningProgress>,
    /// What it is doing besides mining, why it failed, or what kept much of it from being mined.
    pub message: Option<String>,
    /// The latest 200, newest first.
    pub found: Vec<RegressionId>,
}

impl Project {
    pub(super) fn add_found(&mut self, id: RegressionId) {
        if !self.found.contains(&id) {
            self.found.insert(0, id);
            self.found.truncate(FOUND_KEPT);
        }
    }
}

/// Changes a stored project. One that has been removed meanwhile stays removed.
pub(super) fn update(store: &Store, id: &str, change: impl Fn(&mut Project)) -> Result<Option<Project>, StoreError> {
    store.transact(|batch| {
        let mut project = store.watch(batch, &PROJECTS, id)?;
        if let Some(project) = &mut project {
            change(project);
            batch.put(&PROJECTS, id, project);
        }
        Ok(project)
    })
}
