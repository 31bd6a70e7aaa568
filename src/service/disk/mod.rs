//! What may take how much disk space while mining runs: the cache without its toolchains, and unreferenced blobs.

mod entries;

use std::{
    env,
    ffi::OsString,
    path::Path,
    time::{Duration, Instant},
};

use indicatif::HumanBytes;

pub(super) use self::entries::{is_artifact, is_clone};
use super::{Service, ServiceError, error::ProjectError};
use crate::{
    build::ClassCache,
    model::Control,
    probe::ProbeError,
    sandbox::disk_usage,
    store::{Store, Table},
};

const VARIABLE: &str = "REGMINER_DISK_BUDGET";
const DEFAULT_BYTES: u64 = 20 << 30;
/// Measuring reads every folder. It is repeated after this many times its own duration, within the bounds below.
const PAUSE_PER_MEASUREMENT: u32 = 100;
const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(5 * 60);
/// The size of the blobs when the unreferenced ones were last deleted. What was added since may be unreferenced.
const KEPT_BLOB_BYTES: Table<u64> = Table::new("kept-blob-bytes", 1);

/// The free space on the disk where the folder is, or would be.
pub fn free_bytes(dir: &Path) -> u64 {
    dir.ancestors().find_map(|dir| rustix::fs::statvfs(dir).ok()).map_or(0, |disk| disk.f_bavail * disk.f_frsize)
}

/// The budget that the user has set, in bytes.
pub(super) fn configured_bytes() -> Result<Option<u64>, ProjectError> {
    let bytes = |mebibytes: OsString| mebibytes.to_str()?.trim().parse::<u64>().ok()?.checked_mul(1 << 20);
    let unreadable = ProjectError::BadLimit(VARIABLE, "write a number of mebibytes, such as 20480");
    env::var_os(VARIABLE).map(|value| bytes(value).ok_or(unreadable)).transpose()
}

/// Watches the disk space that mining uses, and frees it.
pub(super) struct DiskBudget {
    service: Service,
    store: Store,
    budget: u64,
    /// Above the budget while the last cleaning could not free enough.
    limit: u64,
    wasted_slices: u32,
    last: Measurement,
}

#[derive(Clone, Copy)]
struct Measurement {
    cache: u64,
    new_blobs: u64,
    expiry: Instant,
}

impl Measurement {
    fn take(service: &Service, store: &Store) -> Self {
        let start = Instant::now();
        let kept = store.get(&KEPT_BLOB_BYTES, "").ok().flatten().unwrap_or(0);
        Self {
            cache: entries::cache_bytes(&service.settings().cache),
            new_blobs: disk_usage(store.blobs().dir()).saturating_sub(kept),
            expiry: Instant::now() + (start.elapsed() * PAUSE_PER_MEASUREMENT).clamp(SHORTEST_PAUSE, LONGEST_PAUSE),
        }
    }

    fn used(&self) -> u64 {
        self.cache + self.new_blobs
    }
}

impl DiskBudget {
    pub fn new(service: &Service, store: &Store, configured: Option<u64>) -> Self {
        let last = Measurement::take(service, store);
        let budget = configured.unwrap_or(DEFAULT_BYTES.min((last.cache + free_bytes(&service.settings().cache)) / 2));
        Self { service: service.clone(), store: store.clone(), budget, limit: budget, wasted_slices: 0, last }
    }

    /// Whether it is time to [`Self::clean`]. This is cheap enough to be asked several times a second.
    pub fn is_exceeded(&mut self) -> bool {
        if Instant::now() >= self.last.expiry {
            self.last = Measurement::take(&self.service, &self.store);
        }
        self.last.used() > self.limit
    }

    /// Notes whether a slice of mining was stopped for cleaning before it had finished anything. If that recurs, one
    /// candidate needs more than the budget, and gets more each time.
    pub fn end_slice(&mut self, is_wasted: bool) {
        self.wasted_slices = if is_wasted { self.wasted_slices + 1 } else { 0 };
    }

    /// Frees space, down to half the budget. The caller must hold no engine.
    pub fn clean(&mut self, control: &Control) -> Result<(), ServiceError> {
        let before = self.last.used();
        // Their work folders and the build tools' copies of downloads go with them.
        self.service.release_engines();
        if self.last.new_blobs > 0 {
            match self.store.delete_unreferenced_blobs(control) {
                Ok(()) => self.store.put(&KEPT_BLOB_BYTES, "", &disk_usage(self.store.blobs().dir()))?,
                Err(error) => {
                    control.check()?;
                    control.note(format!("Warning: unreferenced blobs were not deleted: {error}"));
                }
            }
        }
        let cache = &self.service.settings().cache;
        let is_shared = match ClassCache::lock_if_unused(cache).map_err(ProbeError::from)? {
            Some(_lock) => entries::trim(cache, self.budget / 2, control).map(|()| false)?,
            None => true,
        };
        self.last = Measurement::take(&self.service, &self.store);
        let used = self.last.used();
        let growth = 4_u64.saturating_pow(self.wasted_slices.saturating_sub(1));
        let allowance = (self.budget / 2).max(1 << 20).saturating_mul(growth);
        self.limit = self.budget.max(used.saturating_add(allowance));
        let [before, after, budget] = [before, used, self.budget].map(HumanBytes);
        control.note(if used <= self.budget {
            format!("Freed disk space, from {before} down to {after}, to keep to the budget of {budget}.")
        } else {
            let why = if is_shared { "another process or job uses the cache" } else { "the rest is in use" };
            format!("Warning: the cache takes {after}, and its budget is {budget}, but {why}. {VARIABLE} sets it.")
        });
        Ok(())
    }
}
