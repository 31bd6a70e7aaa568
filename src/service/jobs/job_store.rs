//! Jobs as the store keeps them. Several servers may share a data folder: each job names its
//! runner, and each runner holds a lock for as long as it lives.

use std::{fmt, fs, path::PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use crate::{
    model::{Digest, ErrorKind},
    store::{Store, StoreError, Table, try_lock, unique_name},
};

/// The jobs by id, and so by age.
const JOBS: Table<StoredJob> = Table::new("jobs", 1);
const FINISHED_KEPT: usize = 1000;
/// A larger result becomes a blob, as sled is slow with large values.
const INLINE_BYTES: usize = 32 * 1024;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum JobState {
    Queued,
    Running,
    Done,
    Failed,
    Cancelled,
}

impl JobState {
    pub fn is_finished(self) -> bool {
        !matches!(self, Self::Queued | Self::Running)
    }
}

/// The id of a job. Ids sort by the time at which they were made.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct JobId(String);

impl JobId {
    pub(super) fn unique() -> Self {
        Self(unique_name())
    }
}

impl fmt::Display for JobId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Job {
    #[schema(value_type = String)]
    pub id: JobId,
    pub state: JobState,
    /// What was asked for. Its `kind` says which other fields it has.
    #[schema(value_type = Object)]
    pub request: Value,
    /// In RFC 3339.
    #[schema(value_type = String)]
    pub created: Timestamp,
    /// If `done`, what the command of the same name prints with `--json`.
    pub result: Option<Value>,
    /// If `failed`, why.
    pub error: Option<JobFailure>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct JobFailure {
    pub kind: ErrorKind,
    pub message: String,
}

#[derive(Serialize, Deserialize)]
struct StoredJob {
    job: Job,
    runner: String,
    large_result: Option<Digest>,
}

pub(super) struct JobStore {
    store: Store,
    runners: PathBuf,
    runner: String,
    _alive: Option<fs::File>,
}

impl JobStore {
    pub fn open(store: Store, runners: PathBuf) -> Result<Self, StoreError> {
        fs::create_dir_all(&runners).map_err(|source| StoreError::Io { path: runners.clone(), source })?;
        let runner = unique_name();
        Ok(Self { store, _alive: try_lock(&runners.join(&runner))?, runners, runner })
    }

    /// Takes over the unfinished jobs of runners that have ended, oldest first.
    pub fn adopt(&self) -> Result<Vec<Job>, StoreError> {
        let mut adopted = Vec::new();
        for (id, found) in self.store.scan(&JOBS, "")? {
            let lock = self.runners.join(&found.runner);
            if found.job.state.is_finished() || try_lock(&lock)?.is_none() {
                continue;
            }
            fs::remove_file(lock).ok();
            adopted.extend(self.store.transact(|batch| {
                let unclaimed = self.store.watch(batch, &JOBS, &id)?.filter(|now| now.runner == found.runner);
                let Some(mut stored) = unclaimed else { return Ok::<_, StoreError>(None) };
                stored.runner.clone_from(&self.runner);
                stored.job.state = JobState::Queued;
                batch.put(&JOBS, &id, &stored);
                Ok(Some(stored.job))
            })?);
        }
        Ok(adopted)
    }

    pub fn get(&self, id: &JobId) -> Result<Option<Job>, StoreError> {
        let Some(mut stored) = self.store.get(&JOBS, id)? else { return Ok(None) };
        if let Some(digest) = stored.large_result {
            stored.job.result = Some(self.store.blobs().get_json(digest)?);
        }
        Ok(Some(stored.job))
    }

    /// The latest jobs that are wanted, newest first. Large results are left out.
    pub fn latest(&self, is_wanted: impl Fn(&Job) -> bool, count: usize) -> Result<Vec<Job>, StoreError> {
        let jobs = self.store.scan(&JOBS, "")?.into_iter().rev().map(|(_, stored)| stored.job);
        Ok(jobs.filter(is_wanted).take(count).collect())
    }

    pub fn put(&self, job: &Job) -> Result<(), StoreError> {
        let mut stored = StoredJob { job: job.clone(), runner: self.runner.clone(), large_result: None };
        if let Some(result) = stored.job.result.take_if(|result| result.to_string().len() > INLINE_BYTES) {
            stored.large_result = Some(self.store.keep_json(&result)?);
        }
        self.store.put(&JOBS, &job.id, &stored)
    }

    pub fn forget_old(&self) -> Result<(), StoreError> {
        let jobs = self.store.scan(&JOBS, "")?;
        self.store.transact(|batch| {
            let finished = jobs.iter().rev().filter(|(_, stored)| stored.job.state.is_finished());
            finished.skip(FINISHED_KEPT).for_each(|(id, _)| batch.delete(&JOBS, id));
            Ok(())
        })
    }
}

impl Drop for JobStore {
    fn drop(&mut self) {
        fs::remove_file(self.runners.join(&self.runner)).ok();
    }
}
