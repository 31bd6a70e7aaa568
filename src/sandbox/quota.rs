//! The limit on what a program writes in all. The kernel limits only single files.

use std::{
    os::unix::fs::MetadataExt,
    path::PathBuf,
    time::{Duration, Instant},
};

pub const MAX_FOLDER_BYTES: u64 = 2 << 30;
const INTERVAL: Duration = Duration::from_millis(100);
/// Adding up a folder is slow, so that waits until the disk has lost this much.
const STEP_BYTES: u64 = 64 << 20;
/// A disk with less room than this counts as full.
const MIN_FREE_BYTES: u64 = 4 << 20;

pub(super) struct Quota {
    folders: Vec<PathBuf>,
    checked: Instant,
    /// The most that was free since the folders were last added up.
    free: u64,
}

impl Quota {
    pub fn new(folders: Vec<PathBuf>) -> Self {
        Self { checked: Instant::now(), free: free(&folders), folders }
    }

    pub fn is_disk_full(&self) -> bool {
        free(&self.folders) < MIN_FREE_BYTES
    }

    pub fn is_exceeded(&mut self) -> bool {
        if self.checked.elapsed() < INTERVAL {
            return false;
        }
        let now = free(&self.folders);
        (self.checked, self.free) = (Instant::now(), self.free.max(now));
        if self.free - now < STEP_BYTES {
            return false;
        }
        self.free = now;
        let entries = self.folders.iter().flat_map(walkdir::WalkDir::new).flatten();
        let sizes = entries.filter_map(|entry| std::fs::symlink_metadata(entry.path()).ok());
        sizes.map(|meta| meta.blocks() * 512).sum::<u64>() > MAX_FOLDER_BYTES
    }
}

/// Work folders share a disk.
fn free(folders: &[PathBuf]) -> u64 {
    let disk = folders.first().and_then(|folder| rustix::fs::statvfs(folder).ok());
    disk.map_or(u64::MAX, |disk| disk.f_bavail * disk.f_frsize)
}
