//! What runs on a worker: the workflow of a repository, and its one activity.

use std::{
    sync::{Arc, mpsc},
    time::Duration,
};

use parking_lot::Mutex;
use temporalio_client::{Client, RetryPolicy};
use temporalio_macros::{activities, workflow, workflow_methods};
use temporalio_sdk::{
    ActivityOptions, ApplicationFailure, Runtime, WorkerOptions, WorkflowContext, WorkflowResult, WorkflowTermination,
    activities::{ActivityContext, ActivityError},
    runtime::worker_tuner::{FixedSizeSlotSupplier, TunerHolder},
};

use crate::{
    cluster::{Assignment, ClusterError, RunProgress, Worker},
    model::{Control, ErrorKind},
};

pub const TASK_QUEUE: &str = "regminer";
pub const WORKFLOW_TYPE: &str = "MineRepository";
/// A worker learns only from the answer to a heartbeat that its run was stopped.
const HEARTBEAT: Duration = Duration::from_secs(1);
/// Temporal demands a limit. Heartbeats find dead workers, and a budget ends long runs.
const LONGEST_ATTEMPT: Duration = Duration::from_secs(365 * 86_400);

#[workflow]
#[derive(Default)]
pub struct MineRepository;

#[workflow_methods]
impl MineRepository {
    #[run]
    pub async fn run(context: &mut WorkflowContext<Self>, assignment: Assignment) -> WorkflowResult<RunProgress> {
        let retries = RetryPolicy::builder().maximum_attempts(assignment.attempts).build();
        let options = ActivityOptions::with_start_to_close_timeout(LONGEST_ATTEMPT)
            .heartbeat_timeout(assignment.patience)
            .retry_policy(retries)
            .build();
        match context.execute_activity(Miner::mine, assignment, options).await {
            Err(error) if error.as_cancelled().is_some() => Err(WorkflowTermination::cancelled()),
            ended => Ok(ended?),
        }
    }
}

struct Miner {
    worker: Worker,
    control: Control,
    unfit: mpsc::Sender<ClusterError>,
}

impl Miner {
    /// Stops taking work if the fault is this worker's own.
    fn leave_if_unfit(&self) {
        if let Err(error @ (ClusterError::NoToken | ClusterError::NoSpace)) = self.worker.check() {
            self.unfit.send(error).ok();
            self.control.cancel();
        }
    }
}

#[activities]
impl Miner {
    #[activity]
    async fn mine(
        self: Arc<Self>,
        context: ActivityContext,
        assignment: Assignment,
    ) -> Result<RunProgress, ActivityError> {
        let earlier: RunProgress = context.heartbeat_details().deserialize()?.unwrap_or_default();
        let state = Arc::new(Mutex::new(earlier));
        let control = self.control.child();
        let source = assignment.spec.source.clone();
        let shared = state.clone();
        let own = control.clone();
        let mut attempt = tokio::task::spawn_blocking(move || {
            self.worker.attempt(&assignment, &shared, &own).inspect_err(|error| {
                if error.kind() == ErrorKind::Environment {
                    self.leave_if_unfit();
                }
            })
        });
        let ended = loop {
            let now = state.lock().clone();
            context.record_heartbeat(now).await?;
            if context.is_cancelled() {
                control.cancel();
            }
            if let Ok(ended) = tokio::time::timeout(HEARTBEAT, &mut attempt).await {
                break ended?;
            }
        };
        control.note(format!("{source}: {}.", ended.as_ref().map_or_else(ToString::to_string, |()| "done".into())));
        match ended.map_err(|error| (error.kind(), error.to_string())) {
            Ok(()) => Ok(state.lock().clone()),
            Err((ErrorKind::BadInput, reason)) => Err(ApplicationFailure::non_retryable(reason).into()),
            // If the run itself was stopped, Temporal no longer listens.
            Err((ErrorKind::Cancelled, _)) => Err(ApplicationFailure::new("its worker was stopped").into()),
            Err((_, reason)) => Err(ApplicationFailure::new(reason).into()),
        }
    }
}

/// Takes work until it is cancelled. Returns why the worker can no longer work, if that has ended it.
pub async fn work(
    client: Client,
    worker: Worker,
    control: &Control,
) -> Result<Option<ClusterError>, Box<dyn std::error::Error>> {
    let control = control.child();
    let (unfit, reasons) = mpsc::channel();
    let runtime = Runtime::from_current_tokio(Default::default())?;
    // One repository takes all the cores, and a second would only be kept from other workers.
    let slots = TunerHolder::builder()
        .activity_task_slot_supplier(FixedSizeSlotSupplier::new(1))
        .workflow_task_slot_supplier(FixedSizeSlotSupplier::new(8))
        .local_activity_task_slot_supplier(FixedSizeSlotSupplier::new(1))
        .nexus_task_slot_supplier(FixedSizeSlotSupplier::new(1))
        .build();
    let options = WorkerOptions::new(TASK_QUEUE)
        .tuner(slots)
        // A cached workflow's next step would wait for a worker that has died.
        .max_cached_workflows(0)
        .max_heartbeat_throttle_interval(HEARTBEAT)
        .register_workflow::<MineRepository>()?
        .register_activities(Miner { worker, control: control.clone(), unfit })
        .build();
    let mut poller = temporalio_sdk::Worker::new(&runtime, client, options)?;
    let shut_down = poller.shutdown_handle();
    let watch = async {
        while control.check().is_ok() {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        shut_down();
        std::future::pending().await
    };
    tokio::select! {
        ended = poller.run() => Ok(ended.map(|()| reasons.try_recv().ok())?),
        never = watch => never,
    }
}
