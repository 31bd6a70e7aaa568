//! The names in a data folder, and the rule that a new store takes over nothing that is there already.

use std::{fs, path::Path};

use super::error::StoreError;

pub(super) const FORMAT_FILE: &str = "format.json";
pub(super) const LOCK: &str = "store.lock";
pub(super) const SOCKET: &str = "store.sock";
pub(super) const BLOBS: &str = "blobs";
pub(super) const DATABASE: &str = "db";
pub(super) const UNFINISHED: &str = "unfinished";
pub(super) const INDEX: &str = "index";

/// Whether a store's database is in `dir`, with or without its format file.
pub(super) fn has_database(dir: &Path) -> bool {
    [LOCK, "db/conf", "db/db"].iter().all(|path| dir.join(path).exists())
}

/// Fails if a name that a new store would replace or write to is in use. An empty folder holds nothing to lose.
pub(super) fn check_vacant(dir: &Path) -> Result<(), StoreError> {
    let is_empty_folder = |path: &Path| fs::read_dir(path).is_ok_and(|mut entries| entries.next().is_none());
    let mut paths = [FORMAT_FILE, SOCKET, BLOBS, DATABASE, INDEX].into_iter().map(|name| dir.join(name));
    match paths.find(|path| path.symlink_metadata().is_ok() && !is_empty_folder(path)) {
        Some(path) => Err(StoreError::Foreign(path)),
        None => Ok(()),
    }
}
