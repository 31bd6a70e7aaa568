//! Work that outlasts a request, and a restart.

mod feed;
mod job_store;

use std::{
    collections::{BTreeMap, VecDeque},
    marker::PhantomData,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
    thread::{self, JoinHandle},
};

use jiff::Timestamp;
use parking_lot::{Condvar, Mutex};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;
use tokio::sync::watch;

pub use feed::Feed;
use job_store::JobStore;
pub use job_store::{Job, JobFailure, JobId, JobState};

use super::{Service, ServiceError, error::JobError};
use crate::model::{Control, ErrorKind};

/// How many finished jobs keep their events.
const FEEDS_KEPT: usize = 50;
/// How many jobs of the kind [`JobHandler::BACKLOG`] may be unfinished.
const BACKLOG_JOBS: usize = 1000;

/// A request that can be run as a job. After a restart an unfinished job is run again from the
/// top, so it must be safe to repeat.
pub trait JobHandler: Serialize + DeserializeOwned + 'static {
    /// The kinds of which only one job runs at once, so that workers are left for the others.
    const ONE_AT_A_TIME: &[&str] = &[];

    /// The kind whose jobs wait in a long queue of their own, so that they keep no others out.
    const BACKLOG: Option<&str> = None;

    fn run(&self, service: &Service, control: &Control) -> Result<Value, ServiceError>;
}

#[derive(Debug, Clone, Copy)]
pub struct Capacity {
    pub workers: usize,
    /// How many jobs may wait for a worker.
    pub queue: usize,
}

impl Default for Capacity {
    /// At least three workers, so that a rerun need not wait for hours of mining and analysis.
    fn default() -> Self {
        Self { workers: thread::available_parallelism().map_or(3, |cores| cores.get().clamp(3, 8)), queue: 64 }
    }
}

/// A durable queue of jobs with its worker threads. Dropping it stops them, and leaves their jobs for the next start.
pub struct Jobs<W: JobHandler> {
    scheduler: Arc<Scheduler>,
    workers: Vec<JoinHandle<()>>,
    queue: usize,
    work: PhantomData<fn(W)>,
}

struct Scheduler {
    service: Service,
    store: JobStore,
    table: Mutex<JobTable>,
    changed: Condvar,
}

#[derive(Default)]
struct JobTable {
    /// The queued and running jobs by id, and so by age.
    unfinished: BTreeMap<JobId, TrackedJob>,
    finished: VecDeque<TrackedJob>,
    is_stopping: bool,
}

struct TrackedJob {
    job: Job,
    control: Control,
    feed: watch::Sender<Feed>,
}

impl JobTable {
    fn add(&mut self, job: Job) {
        let feed = watch::Sender::new(Feed::default());
        let listener = feed.clone();
        let control = Control::new(move |event| listener.send_modify(|feed| feed.push(event)));
        self.unfinished.insert(job.id.clone(), TrackedJob { job, control, feed });
    }

    fn find(&self, id: &JobId) -> Option<&TrackedJob> {
        self.unfinished.get(id).or_else(|| self.finished.iter().find(|tracked| tracked.job.id == *id))
    }

    fn finish(&mut self, job: Job) {
        let Some(tracked) = self.unfinished.remove(&job.id) else { return };
        tracked.control.cancel();
        tracked.feed.send_modify(|feed| feed.is_closed = true);
        self.finished.push_front(TrackedJob { job, ..tracked });
        self.finished.truncate(FEEDS_KEPT);
    }
}

impl<W: JobHandler> Jobs<W> {
    /// Starts the workers, first on the jobs that an earlier run left unfinished.
    pub fn start(service: &Service, capacity: Capacity) -> Result<Self, ServiceError> {
        let store = JobStore::open(service.store()?, service.data().join("runners"))?;
        store.forget_old()?;
        let mut table = JobTable::default();
        store.adopt()?.into_iter().for_each(|job| table.add(job));
        let scheduler =
            Scheduler { service: service.clone(), store, table: Mutex::new(table), changed: Condvar::new() };
        let mut jobs =
            Self { scheduler: Arc::new(scheduler), workers: Vec::new(), queue: capacity.queue, work: PhantomData };
        for _ in 0..capacity.workers {
            let scheduler = jobs.scheduler.clone();
            let worker = thread::Builder::new().name("job".into()).spawn(move || scheduler.work::<W>());
            jobs.workers.push(worker.map_err(JobError::NoThread)?);
        }
        Ok(jobs)
    }

    /// Queues a job, or gives the unfinished one with the same request.
    pub fn submit(&self, request: &W) -> Result<Job, ServiceError> {
        let request = serde_json::to_value(request).map_err(JobError::Unstorable)?;
        let mut table = self.scheduler.table.lock();
        if let Some(same) = table.unfinished.values().find(|tracked| tracked.job.request == request) {
            return Ok(same.job.clone());
        }
        let is_backlog = |request: &Value| W::BACKLOG.is_some_and(|kind| request["kind"] == kind);
        let (running, waiting) =
            if is_backlog(&request) { (0, BACKLOG_JOBS) } else { (self.workers.len(), self.queue) };
        let ahead =
            table.unfinished.values().filter(|tracked| is_backlog(&tracked.job.request) == is_backlog(&request));
        if ahead.count() >= running + waiting {
            return Err(JobError::Busy(waiting).into());
        }
        let id = JobId::unique();
        let created = Timestamp::now();
        let job = Job { id, state: JobState::Queued, request, created, result: None, error: None };
        self.scheduler.store.put(&job)?;
        table.add(job.clone());
        self.scheduler.changed.notify_all();
        Ok(job)
    }

    pub fn get(&self, id: &JobId) -> Result<Job, ServiceError> {
        if let Some(tracked) = self.scheduler.table.lock().find(id) {
            return Ok(tracked.job.clone());
        }
        Ok(self.scheduler.store.get(id)?.ok_or_else(|| JobError::Unknown(format!("{id:.100}")))?)
    }

    /// The queued and running jobs, oldest first.
    pub fn unfinished(&self) -> Vec<Job> {
        self.scheduler.table.lock().unfinished.values().map(|tracked| tracked.job.clone()).collect()
    }

    /// The latest jobs that are wanted, finished or not, newest first. Large results are left out.
    pub fn latest(&self, is_wanted: impl Fn(&Job) -> bool, count: usize) -> Result<Vec<Job>, ServiceError> {
        let table = self.scheduler.table.lock();
        let states: BTreeMap<_, _> = table.unfinished.iter().map(|(id, it)| (id.clone(), it.job.state)).collect();
        drop(table);
        let jobs = self.scheduler.store.latest(is_wanted, count)?.into_iter();
        // Only the table knows whether a job of an earlier start is queued again.
        let state = |job: &Job| states.get(&job.id).filter(|_| !job.state.is_finished()).copied();
        Ok(jobs.map(|job| Job { state: state(&job).unwrap_or(job.state), ..job }).collect())
    }

    /// The job's events. Those of a job that finished long ago are gone, and its feed is closed.
    pub fn subscribe(&self, id: &JobId) -> Result<watch::Receiver<Feed>, ServiceError> {
        if let Some(tracked) = self.scheduler.table.lock().find(id) {
            return Ok(tracked.feed.subscribe());
        }
        self.finished_earlier(id)?;
        Ok(watch::channel(Feed::closed()).1)
    }

    /// Cancels a job. One that has already finished stays as it is.
    pub fn cancel(&self, id: &JobId) -> Result<Job, ServiceError> {
        let mut table = self.scheduler.table.lock();
        let Some(tracked) = table.unfinished.get(id) else {
            drop(table);
            return self.finished_earlier(id);
        };
        let job = Job { state: JobState::Cancelled, ..tracked.job.clone() };
        self.scheduler.store.put(&job)?;
        table.finish(job.clone());
        self.scheduler.changed.notify_all();
        Ok(job)
    }

    fn finished_earlier(&self, id: &JobId) -> Result<Job, ServiceError> {
        let job = self.get(id)?;
        if job.state.is_finished() { Ok(job) } else { Err(JobError::Elsewhere(job.id.to_string()).into()) }
    }

    /// Interrupts the running jobs and closes every feed, without waiting. They all stay unfinished.
    pub fn stop(&self) {
        let mut table = self.scheduler.table.lock();
        table.is_stopping = true;
        for tracked in table.unfinished.values() {
            tracked.control.cancel();
            tracked.feed.send_modify(|feed| feed.is_closed = true);
        }
        self.scheduler.changed.notify_all();
    }
}

impl<W: JobHandler> Drop for Jobs<W> {
    fn drop(&mut self) {
        self.stop();
        for worker in self.workers.drain(..) {
            worker.join().ok();
        }
    }
}

impl Scheduler {
    fn work<W: JobHandler>(&self) {
        while let Some((mut job, control)) = self.claim(W::ONE_AT_A_TIME) {
            let outcome = self.run::<W>(&job, &control);
            let mut table = self.table.lock();
            // Ctrl-C reaches child processes too, so a failure while stopping is not the job's own.
            if !table.unfinished.contains_key(&job.id) || table.is_stopping && outcome.is_err() {
                continue;
            }
            (job.state, job.result, job.error) = match outcome {
                Ok(result) => (JobState::Done, Some(result), None),
                Err(JobFailure { kind: ErrorKind::Cancelled, .. }) => (JobState::Cancelled, None, None),
                Err(failure) => (JobState::Failed, None, Some(failure)),
            };
            if let Err(error) = self.store.put(&job) {
                let failure = JobFailure { kind: error.kind(), message: error.to_string() };
                job.state = JobState::Failed;
                job.result = None;
                job.error = Some(failure);
            }
            table.finish(job);
            drop(table);
            self.changed.notify_all();
            // What is not forgotten now is the next time.
            self.store.forget_old().ok();
        }
    }

    /// Waits for the oldest queued job that may run. `None` when stopping.
    fn claim(&self, one_at_a_time: &[&str]) -> Option<(Job, Control)> {
        let mut table = self.table.lock();
        while !table.is_stopping {
            let is_running = |kind: &&&str| {
                table
                    .unfinished
                    .values()
                    .any(|tracked| tracked.job.state == JobState::Running && tracked.job.request["kind"] == **kind)
            };
            let busy: Vec<_> = one_at_a_time.iter().filter(is_running).collect();
            let is_due =
                |job: &Job| job.state == JobState::Queued && busy.iter().all(|kind| job.request["kind"] != **kind);
            if let Some(tracked) = table.unfinished.values_mut().find(|tracked| is_due(&tracked.job)) {
                tracked.job.state = JobState::Running;
                // Only other servers read this: a restart treats queued and running alike.
                self.store.put(&tracked.job).ok();
                return Some((tracked.job.clone(), tracked.control.clone()));
            }
            self.changed.wait(&mut table);
        }
        None
    }

    fn run<W: JobHandler>(&self, job: &Job, control: &Control) -> Result<Value, JobFailure> {
        let broken = |message: String| JobFailure { kind: ErrorKind::Environment, message };
        let work = W::deserialize(&job.request)
            .map_err(|error| broken(format!("this regminer cannot run the job ({error}); upgrade regminer")))?;
        catch_unwind(AssertUnwindSafe(|| work.run(&self.service, control)))
            .map_err(|_| broken("the job had an internal error; please report it with the server's output".into()))?
            .map_err(|error| JobFailure { kind: error.kind(), message: error.to_string() })
    }
}
