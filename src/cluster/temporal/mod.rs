//! The client's side: starting, stopping and reading runs.

mod workflow;

use std::{
    error::Error,
    time::{Duration, Instant},
};

use futures_util::{StreamExt, TryStreamExt, future::try_join_all};
use jiff::Timestamp;
use parking_lot::Mutex;
use temporalio_client::{
    Client, ClientOptions, ConnectionOptions, WorkflowExecutionDescription, WorkflowExecutionStatus as Status,
    WorkflowHandle, WorkflowIdConflictPolicy, WorkflowListOptions, WorkflowStartOptions,
    errors::{WorkflowGetResultError, WorkflowInteractionError},
};
use temporalio_common::{
    MemoValues,
    envconfig::load_client_config_profile,
    protos::temporal::api::{enums::v1::PendingActivityState, failure::v1::Failure},
};
use tokio::runtime::Runtime;

use self::workflow::{MineRepository, TASK_QUEUE, WORKFLOW_TYPE};
use super::{Assignment, Cluster, ClusterError, Overview, RunProgress, WINDOW, Worker};
use crate::{
    model::{Control, root_cause},
    service::project_state::{BUDGET_SPENT, Project, ProjectState},
};

const ID_PREFIX: &str = "regminer-";
/// A memo can be read without the workflow's history, which holds the same as its input.
const MEMO: &str = "assignment";
const TIMEOUT: Duration = Duration::from_secs(20);
/// How long an overview is reused, as every open dashboard asks each second.
const OVERVIEW_KEPT: Duration = Duration::from_secs(2);

type Handle = WorkflowHandle<Client, MineRepository>;

pub struct Temporal {
    client: Client,
    address: String,
    /// The latest overview or why there is none, and when it came.
    overview: Mutex<Option<(Instant, Result<Overview, String>)>>,
    /// Held while a new one is asked for.
    asking: Mutex<()>,
    runtime: Runtime,
}

impl Temporal {
    /// Connects to Temporal. The namespace, TLS and the API key come from Temporal's own variables and `temporal.toml`.
    pub fn connect(address: &str) -> Result<Self, ClusterError> {
        let unusable = |error: &dyn Error| ClusterError::Settings(error.to_string());
        let mut profile = load_client_config_profile(Default::default(), None).map_err(|error| unusable(&error))?;
        profile.address = Some(address.trim().to_owned());
        let options = ClientOptions::new(profile.namespace.clone().unwrap_or("default".into())).build();
        let mut connection = ConnectionOptions::try_from(profile).map_err(|error| unusable(&error))?;
        let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
        connection.identity = format!("{}@{host}", std::process::id());
        connection.connect_timeout = Some(TIMEOUT);

        let failed = |error: &dyn Error| ClusterError::Temporal { address: address.into(), cause: root_cause(error) };
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build();
        let runtime = runtime.map_err(|error| failed(&error))?;
        let client = runtime.block_on(Client::connect(connection, options)).map_err(|error| failed(&error))?;

        let temporal =
            Self { client, address: address.into(), overview: Mutex::new(None), asking: Mutex::new(()), runtime };
        // Connecting tries neither the namespace nor the key.
        temporal.wait(temporal.ids("", 1))?;
        Ok(temporal)
    }

    fn failed(&self, error: &dyn Error) -> ClusterError {
        ClusterError::Temporal { address: self.address.clone(), cause: root_cause(error) }
    }

    fn wait<T>(&self, call: impl Future<Output = Result<T, ClusterError>>) -> Result<T, ClusterError> {
        self.runtime.block_on(async { tokio::time::timeout(TIMEOUT, call).await }).map_err(|late| self.failed(&late))?
    }

    fn forget_overview(&self) {
        *self.overview.lock() = None;
    }

    fn fetch_overview(&self) -> Result<Overview, ClusterError> {
        let unfinished = self.wait(self.ids("AND ExecutionStatus = 'Running'", usize::MAX))?;
        let mut ids: Vec<_> = unfinished.iter().rev().take(WINDOW).cloned().collect();
        for id in self.wait(self.ids("AND ExecutionStatus != 'Running'", WINDOW))? {
            // A repository is listed once for each time that it was started.
            if !ids.contains(&id) && !unfinished.contains(&id) {
                ids.push(id);
            }
        }
        Ok(Overview { unfinished: unfinished.len(), runs: self.runs(&ids)? })
    }

    /// The ids of the runs that meet a condition, newest first.
    async fn ids(&self, condition: &str, most: usize) -> Result<Vec<String>, ClusterError> {
        let query = format!("WorkflowType = '{WORKFLOW_TYPE}' {condition}");
        let listed = self.client.list_workflows(query, WorkflowListOptions::builder().build()).take(most);
        listed.map_ok(|run| run.id().to_owned()).try_collect().await.map_err(|error| self.failed(&error))
    }

    /// Finds a run of ours. An id may come from a request, and the namespace may hold other programs' workflows.
    async fn find(&self, id: &str) -> Result<(Handle, WorkflowExecutionDescription, Assignment), ClusterError> {
        let unknown = || ClusterError::UnknownRun(id.chars().take(100).collect());
        let is_ours = id.strip_prefix(ID_PREFIX).is_some_and(|hash| hash.len() == 12 && hex::decode(hash).is_ok());
        let handle: Handle = self.client.get_workflow_handle(is_ours.then_some(id).ok_or_else(unknown)?);
        let about = handle.describe(Default::default()).await.map_err(|error| match error {
            WorkflowInteractionError::NotFound(_) => unknown(),
            error => self.failed(&error),
        })?;
        let assignment = about.memo().get(MEMO).ok().flatten().ok_or_else(unknown)?;
        Ok((handle, about, assignment))
    }

    async fn run(&self, id: &str) -> Result<Project, ClusterError> {
        let (handle, about, assignment) = self.find(id).await?;
        let (state, reported, message) = if matches!(about.status(), Status::Running | Status::Paused) {
            describe_running(&about)
        } else {
            match handle.get_result(Default::default()).await {
                Ok(reported) if reported.progress.as_ref().is_some_and(|it| it.funnel.pending > 0) => {
                    let message = reported.warning.iter().fold(BUDGET_SPENT.into(), |a: String, b| a + " " + b);
                    (ProjectState::Stopped, reported, Some(message))
                }
                Ok(mut reported) => {
                    let warning = reported.warning.take();
                    (ProjectState::Done, reported, warning)
                }
                Err(WorkflowGetResultError::Failed(error)) => {
                    (ProjectState::Failed, RunProgress::default(), Some(reason(error.failure()).to_owned()))
                }
                Err(error) if error.is_workflow_outcome() => (ProjectState::Stopped, RunProgress::default(), None),
                Err(error) => return Err(self.failed(&error)),
            }
        };
        let added = about.start_time().and_then(|time| Timestamp::try_from(time).ok()).unwrap_or_default();
        let RunProgress { progress, found, .. } = reported;
        Ok(Project { id: id.to_owned(), spec: assignment.spec, added, state, job: None, progress, message, found })
    }
}

fn describe_running(about: &WorkflowExecutionDescription) -> (ProjectState, RunProgress, Option<String>) {
    let Some(activity) = about.raw().pending_activities.first() else {
        return (ProjectState::Queued, RunProgress::default(), None);
    };
    let details = activity.heartbeat_details.as_ref().and_then(|details| details.payloads.first());
    let reported = details.and_then(|payload| serde_json::from_slice(&payload.data).ok()).unwrap_or_default();
    let before = activity.last_failure.as_ref();
    let before = before.map(|failure| format!("Attempt {} ended: {}.", activity.attempt - 1, reason(failure)));
    if activity.state() == PendingActivityState::Scheduled {
        return (ProjectState::Queued, reported, before);
    }
    let message = format!("On worker {}. {}", activity.last_worker_identity, before.unwrap_or_default());
    (ProjectState::Running, reported, Some(message.trim_end().to_owned()))
}

/// Why an attempt failed. Temporal wraps that in failures of its own.
fn reason(failure: &Failure) -> &str {
    match &failure.cause {
        _ if failure.is_timeout().is_some() => "its worker stopped answering",
        Some(cause) => reason(cause),
        None => &failure.message,
    }
}

impl Cluster for Temporal {
    fn start(&self, assignment: &Assignment) -> Result<String, ClusterError> {
        let id = format!("{ID_PREFIX}{}", assignment.spec.id());
        let mut memo = MemoValues::new();
        memo.insert(MEMO, assignment.clone());
        let options = WorkflowStartOptions::new(TASK_QUEUE, id.clone())
            .id_conflict_policy(WorkflowIdConflictPolicy::UseExisting)
            .memo(memo)
            .build();
        let started = self.client.start_workflow(MineRepository::run, assignment.clone(), options);
        self.wait(async { started.await.map_err(|error| self.failed(&error)) })?;
        self.forget_overview();
        Ok(id)
    }

    fn resume(&self, id: &str) -> Result<(), ClusterError> {
        self.start(&self.wait(self.find(id))?.2).map(drop)
    }

    fn stop(&self, id: &str) -> Result<(), ClusterError> {
        self.wait(async {
            match self.find(id).await?.0.cancel(Default::default()).await {
                // It has ended by itself.
                Ok(()) | Err(WorkflowInteractionError::NotFound(_)) => Ok(()),
                Err(error) => Err(self.failed(&error)),
            }
        })?;
        self.forget_overview();
        Ok(())
    }

    fn runs(&self, ids: &[String]) -> Result<Vec<Project>, ClusterError> {
        self.wait(try_join_all(ids.iter().map(|id| self.run(id))))
    }

    fn overview(&self) -> Result<Overview, ClusterError> {
        let kept = || self.overview.lock();
        // While Temporal is slow, one request waits for it, and the others do not hold the server's threads.
        let asking = self.asking.try_lock();
        let known = kept().clone();
        let overview = match known {
            Some((made, overview)) if asking.is_none() || made.elapsed() < OVERVIEW_KEPT => overview,
            _ => {
                let overview = self.fetch_overview().map_err(|error| match error {
                    ClusterError::Temporal { cause, .. } => cause,
                    error => error.to_string(),
                });
                kept().insert((Instant::now(), overview)).1.clone()
            }
        };
        overview.map_err(|cause| ClusterError::Temporal { address: self.address.clone(), cause })
    }

    fn work(&self, worker: Worker, control: &Control) -> Result<(), ClusterError> {
        let unfit = self.runtime.block_on(workflow::work(self.client.clone(), worker, control));
        unfit.map_err(|error| self.failed(&*error))?.map_or(Ok(()), Err)
    }
}
