//! The limit on what a program writes in all. The kernel limits only single files.

use std::{
    iter,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

const MAX_FOLDER_BYTES: u64 = 2 << 30;
/// For each further writable folder. Gradle keeps several copies of every plugin that it downloads.
pub const MAX_DOWNLOAD_BYTES: u64 = 8 << 30;
const INTERVAL: Duration = Duration::from_millis(100);
/// Adding up a folder is slow, so that waits until the disk has lost this much.
const STEP_BYTES: u64 = 64 << 20;
/// A disk with less room than this counts as full.
const MIN_FREE_BYTES: u64 = 4 << 20;

pub(super) struct Quota {
    /// The work folder comes first.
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

    /// The limit that is exceeded, in bytes.
    pub fn exceeded(&mut self) -> Option<u64> {
        if self.checked.elapsed() < INTERVAL {
            return None;
        }
        let now = free(&self.folders);
        (self.checked, self.free) = (Instant::now(), self.free.max(now));
        if self.free - now < STEP_BYTES {
            return None;
        }
        self.free = now;
        let limits = iter::once(MAX_FOLDER_BYTES).chain(iter::repeat(MAX_DOWNLOAD_BYTES));
        limits.zip(&self.folders).find(|(limit, folder)| disk_usage(folder) > *limit).map(|(limit, _)| limit)
    }
}

/// The disk space of a file, or of a folder with all that it holds.
pub fn disk_usage(path: &Path) -> u64 {
    let sizes = walkdir::WalkDir::new(path)
        .into_iter()
        .flatten()
        .filter_map(|entry| std::fs::symlink_metadata(entry.path()).ok());
    sizes.map(|meta| meta.blocks() * 512).sum()
}

/// Work folders share a disk.
fn free(folders: &[PathBuf]) -> u64 {
    let disk = folders.first().and_then(|folder| rustix::fs::statvfs(folder).ok());
    disk.map_or(u64::MAX, |disk| disk.f_bavail * disk.f_frsize)
}
