//! Work that outlasts a request, and a restart.

mod feed;
mod ledger;
mod request;

use std::{
    collections::{BTreeMap, VecDeque},
    marker::PhantomData,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError},
    thread::{self, JoinHandle},
};

use jiff::Timestamp;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;
use tokio::sync::watch;

pub use feed::Feed;
use ledger::Ledger;
pub use ledger::{Job, JobFailure, JobState};
pub use request::{JobRequest, UpdateIndex};

use super::{Service, ServiceError};
use crate::{
    model::{Control, ErrorKind},
    store::unique_name,
};

/// How many finished jobs keep their events.
const FEEDS_KEPT: usize = 50;

/// A request for a job. After a restart an unfinished one is run again from the top, so it must
/// be safe to repeat.
pub trait Work: Serialize + DeserializeOwned + 'static {
    /// The kinds of which only one job runs at once, so that workers are left for the others.
    const ONE_AT_A_TIME: &[&str] = &[];

    fn run(&self, service: &Service, control: &Control) -> Result<Value, ServiceError>;
}

#[derive(Debug, thiserror::Error)]
pub enum JobError {
    #[error("{0} jobs are already waiting; try again when some have finished")]
    Busy(usize),
    #[error("no job has the id {0:?}; submit the request again")]
    Unknown(String),
    #[error("the job {0} belongs to another server on this data folder; ask that one")]
    Elsewhere(String),
    #[error("cannot start a thread for jobs: {0}; raise the limit on processes")]
    NoThread(std::io::Error),
    #[error("the request cannot be stored ({0}); name paths in UTF-8")]
    Unstorable(serde_json::Error),
}

impl JobError {
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Unknown(_) => ErrorKind::NotFound,
            Self::Elsewhere(_) | Self::Unstorable(_) => ErrorKind::BadInput,
            Self::Busy(_) | Self::NoThread(_) => ErrorKind::Environment,
        }
    }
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

/// Dropping it stops the workers, and leaves their jobs for the next start.
pub struct Jobs<W: Work = JobRequest> {
    shared: Arc<Shared>,
    workers: Vec<JoinHandle<()>>,
    queue: usize,
    work: PhantomData<fn(W)>,
}

struct Shared {
    service: Service,
    ledger: Ledger,
    board: Mutex<Board>,
    changed: Condvar,
}

#[derive(Default)]
struct Board {
    /// By id, and so by age.
    unfinished: BTreeMap<String, Live>,
    finished: VecDeque<Live>,
    is_stopping: bool,
}

struct Live {
    job: Job,
    control: Control,
    feed: watch::Sender<Feed>,
}

impl Board {
    fn add(&mut self, job: Job) {
        let feed = watch::Sender::new(Feed::default());
        let listener = feed.clone();
        let control = Control::new(move |event| listener.send_modify(|feed| feed.push(event)));
        self.unfinished.insert(job.id.clone(), Live { job, control, feed });
    }

    fn find(&self, id: &str) -> Option<&Live> {
        self.unfinished.get(id).or_else(|| self.finished.iter().find(|live| live.job.id == id))
    }

    fn finish(&mut self, job: Job) {
        let Some(live) = self.unfinished.remove(&job.id) else { return };
        live.control.cancel();
        live.feed.send_modify(|feed| feed.is_closed = true);
        self.finished.push_front(Live { job, ..live });
        self.finished.truncate(FEEDS_KEPT);
    }
}

impl<W: Work> Jobs<W> {
    /// Starts the workers, first on the jobs that an earlier run left unfinished.
    pub fn start(service: &Service, capacity: Capacity) -> Result<Self, ServiceError> {
        let ledger = Ledger::open(service.store()?, service.data().join("runners"))?;
        ledger.forget_old()?;
        let mut board = Board::default();
        ledger.adopt()?.into_iter().for_each(|job| board.add(job));
        let shared = Shared { service: service.clone(), ledger, board: Mutex::new(board), changed: Condvar::new() };
        let mut jobs = Self { shared: Arc::new(shared), workers: Vec::new(), queue: capacity.queue, work: PhantomData };
        for _ in 0..capacity.workers {
            let shared = jobs.shared.clone();
            let worker = thread::Builder::new().name("job".into()).spawn(move || shared.work::<W>());
            jobs.workers.push(worker.map_err(JobError::NoThread)?);
        }
        Ok(jobs)
    }

    /// Queues a job, or gives the unfinished one with the same request.
    pub fn submit(&self, request: &W) -> Result<Job, ServiceError> {
        let request = serde_json::to_value(request).map_err(JobError::Unstorable)?;
        let mut board = self.shared.board();
        if let Some(same) = board.unfinished.values().find(|live| live.job.request == request) {
            return Ok(same.job.clone());
        }
        if board.unfinished.len() >= self.workers.len() + self.queue {
            return Err(JobError::Busy(self.queue).into());
        }
        let (id, created) = (unique_name(), Timestamp::now());
        let job = Job { id, state: JobState::Queued, request, created, result: None, error: None };
        self.shared.ledger.put(&job)?;
        board.add(job.clone());
        self.shared.changed.notify_all();
        Ok(job)
    }

    pub fn get(&self, id: &str) -> Result<Job, ServiceError> {
        if let Some(live) = self.shared.board().find(id) {
            return Ok(live.job.clone());
        }
        Ok(self.shared.ledger.get(id)?.ok_or_else(|| JobError::Unknown(id.chars().take(100).collect()))?)
    }

    /// The queued and running jobs, oldest first.
    pub fn unfinished(&self) -> Vec<Job> {
        self.shared.board().unfinished.values().map(|live| live.job.clone()).collect()
    }

    /// The job's events. Those of a job that finished long ago are gone, and its feed is closed.
    pub fn subscribe(&self, id: &str) -> Result<watch::Receiver<Feed>, ServiceError> {
        if let Some(live) = self.shared.board().find(id) {
            return Ok(live.feed.subscribe());
        }
        self.finished_earlier(id)?;
        Ok(watch::channel(Feed::closed()).1)
    }

    /// A job that has already finished stays as it is.
    pub fn cancel(&self, id: &str) -> Result<Job, ServiceError> {
        let mut board = self.shared.board();
        let Some(live) = board.unfinished.get(id) else {
            drop(board);
            return self.finished_earlier(id);
        };
        let job = Job { state: JobState::Cancelled, ..live.job.clone() };
        self.shared.ledger.put(&job)?;
        board.finish(job.clone());
        self.shared.changed.notify_all();
        Ok(job)
    }

    fn finished_earlier(&self, id: &str) -> Result<Job, ServiceError> {
        let job = self.get(id)?;
        if job.state.is_finished() { Ok(job) } else { Err(JobError::Elsewhere(job.id).into()) }
    }

    /// Interrupts the running jobs and closes every feed, without waiting. They all stay unfinished.
    pub fn stop(&self) {
        let mut board = self.shared.board();
        board.is_stopping = true;
        for live in board.unfinished.values() {
            live.control.cancel();
            live.feed.send_modify(|feed| feed.is_closed = true);
        }
        self.shared.changed.notify_all();
    }
}

impl<W: Work> Drop for Jobs<W> {
    fn drop(&mut self) {
        self.stop();
        for worker in self.workers.drain(..) {
            worker.join().ok();
        }
    }
}

impl Shared {
    fn board(&self) -> MutexGuard<'_, Board> {
        self.board.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn work<W: Work>(&self) {
        while let Some((mut job, control)) = self.claim(W::ONE_AT_A_TIME) {
            let outcome = self.run::<W>(&job, &control);
            let mut board = self.board();
            // Ctrl-C reaches child processes too, so a failure while stopping is not the job's own.
            if !board.unfinished.contains_key(&job.id) || board.is_stopping && outcome.is_err() {
                continue;
            }
            (job.state, job.result, job.error) = match outcome {
                Ok(result) => (JobState::Done, Some(result), None),
                Err(JobFailure { kind: ErrorKind::Cancelled, .. }) => (JobState::Cancelled, None, None),
                Err(failure) => (JobState::Failed, None, Some(failure)),
            };
            if let Err(error) = self.ledger.put(&job) {
                let failure = JobFailure { kind: error.kind(), message: error.to_string() };
                (job.state, job.result, job.error) = (JobState::Failed, None, Some(failure));
            }
            board.finish(job);
            drop(board);
            self.changed.notify_all();
            // What is not forgotten now is the next time.
            self.ledger.forget_old().ok();
        }
    }

    /// Waits for the oldest queued job that may run. `None` when stopping.
    fn claim(&self, one_at_a_time: &[&str]) -> Option<(Job, Control)> {
        let mut board = self.board();
        while !board.is_stopping {
            let is_running = |kind: &&&str| {
                board
                    .unfinished
                    .values()
                    .any(|live| live.job.state == JobState::Running && live.job.request["kind"] == **kind)
            };
            let busy: Vec<_> = one_at_a_time.iter().filter(is_running).collect();
            let is_due =
                |job: &Job| job.state == JobState::Queued && busy.iter().all(|kind| job.request["kind"] != **kind);
            if let Some(live) = board.unfinished.values_mut().find(|live| is_due(&live.job)) {
                live.job.state = JobState::Running;
                // Only other servers read this: a restart treats queued and running alike.
                self.ledger.put(&live.job).ok();
                return Some((live.job.clone(), live.control.clone()));
            }
            board = self.changed.wait(board).unwrap_or_else(PoisonError::into_inner);
        }
        None
    }

    fn run<W: Work>(&self, job: &Job, control: &Control) -> Result<Value, JobFailure> {
        let broken = |message: String| JobFailure { kind: ErrorKind::Environment, message };
        let work = W::deserialize(&job.request)
            .map_err(|error| broken(format!("this regminer cannot run the job ({error}); upgrade regminer")))?;
        catch_unwind(AssertUnwindSafe(|| work.run(&self.service, control)))
            .map_err(|_| broken("the job met a fault in regminer; please report it with the server's output".into()))?
            .map_err(|error| JobFailure { kind: error.kind(), message: error.to_string() })
    }
}
