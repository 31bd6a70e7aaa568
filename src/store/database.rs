//! Opens and reads sled so that its cache keeps to its size.
//!
//! sled 0.34 evicts from each of its 256 cache shards only once in 64 accesses to that shard. A scan accesses each page
//! once, and so keeps up to 16,384 pages, which is all of a store of 100,000 regressions. More accesses to each page
//! make it evict in time, and cost little beside parsing the row.

use std::path::Path;

use sled::IVec;

use super::layout::DATABASE;

/// How often a row that is read is accessed.
const ACCESSES: usize = 4;
/// sled counts its cache by sizes on disk, and takes a multiple of this in memory.
const CACHE_BYTES: u64 = 32 << 20;

/// Opens the database of the data folder `dir`.
pub(super) fn open(dir: &Path) -> sled::Result<sled::Db> {
    sled::Config::new().path(dir.join(DATABASE)).cache_capacity(CACHE_BYTES).open()
}

pub(super) fn get(db: &sled::Db, key: impl AsRef<[u8]>) -> sled::Result<Option<IVec>> {
    let value = db.get(&key)?;
    if value.is_some() {
        for _ in 1..ACCESSES {
            db.get(&key)?;
        }
    }
    Ok(value)
}

/// The rows of a scan.
pub(super) fn rows(db: &sled::Db, scan: sled::Iter) -> impl Iterator<Item = sled::Result<(IVec, IVec)>> {
    scan.map(|row| row.and_then(|(key, value)| get(db, &key).map(|_| (key, value))))
}
