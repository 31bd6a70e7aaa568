//! The one process that has sled and the index open.

use std::{
    fs::File,
    io::{BufWriter, Write},
    path::{Path, PathBuf},
};

use jiff::{SignedDuration, Timestamp};
use parking_lot::{Mutex, RwLock, RwLockReadGuard, RwLockWriteGuard};

use super::{
    blobs::Blobs,
    changes::{ChangeSet, RECEIPTS},
    database,
    error::{IoContext, StoreError},
    journal,
    layout::{DATABASE, INDEX},
    protocol::{StoreRequest, StoreResponse},
    search::{self, INDEX_ROWS, Index},
    table::to_json,
};

/// How long a receipt is kept: far longer than a client takes to repeat a request.
const RECEIPT_LIFE: SignedDuration = SignedDuration::from_hours(24);
pub(super) struct Holder {
    dir: PathBuf,
    db: sled::Db,
    /// sled's log. sled only starts its write-back, which does not outlast a power cut.
    log: File,
    /// Makes checking a transaction's expectations and writing it one step.
    writing: Mutex<()>,
    /// Whether a committed journal may still have to be written. Requests share the lock, and a journal takes it alone.
    has_journal: RwLock<bool>,
    index: Index,
}

impl Holder {
    pub fn open(dir: &Path, blobs: Blobs) -> Result<Self, StoreError> {
        let db = database::open(dir)?;
        let log = File::open(dir.join(DATABASE).join("db")).at(dir)?;
        let index = Index::new(dir.join(INDEX), db.clone(), blobs);
        journal::remove_abandoned_drafts(dir).ok();
        Ok(Self { dir: dir.to_owned(), db, log, writing: Mutex::default(), has_journal: RwLock::new(true), index })
    }

    pub fn answer(&self, request: &StoreRequest) -> Result<StoreResponse, StoreError> {
        let settled = self.settle()?;
        Ok(match request {
            StoreRequest::Get(keys) => StoreResponse::Rows(self.get(keys)?),
            StoreRequest::Page { prefix, start, limit } => StoreResponse::Rows(self.page(prefix, start, *limit)?),
            StoreRequest::Write { changes, receipt } => {
                let is_written = self.write(changes, receipt.as_deref())?;
                self.sync()?;
                StoreResponse::Written(is_written)
            }
            StoreRequest::WriteJournal { name } => {
                drop(settled);
                StoreResponse::Written(self.write_journal(name)?)
            }
            StoreRequest::Search(request) => StoreResponse::Matches(self.index.search(request)?),
            StoreRequest::Export { name } => StoreResponse::Exported(self.export(&self.dir.join(name))?),
            StoreRequest::Reindex => self.index.renew().map(|()| StoreResponse::Written(true))?,
        })
    }

    fn get(&self, keys: &[String]) -> sled::Result<Vec<(String, String)>> {
        let mut rows = Vec::new();
        for key in keys {
            rows.extend(database::get(&self.db, key)?.map(|json| (key.clone(), text(json))));
        }
        Ok(rows)
    }

    fn page(&self, prefix: &str, start: &str, limit: usize) -> sled::Result<Vec<(String, String)>> {
        let mut rows = Vec::new();
        for row in database::rows(&self.db, self.db.range(start..)).take(limit) {
            let (key, json) = row?;
            if !key.starts_with(prefix.as_bytes()) {
                break;
            }
            rows.push((text(key), text(json)));
        }
        Ok(rows)
    }

    fn export(&self, path: &Path) -> Result<usize, StoreError> {
        let _writing = self.writing.lock();
        let mut file = BufWriter::new(File::create(path).at(path)?);
        let mut count = 0;
        for row in database::rows(&self.db, self.db.iter()) {
            let (key, json) = row?;
            if ![RECEIPTS, INDEX_ROWS].iter().any(|own| key.starts_with(own.as_bytes())) {
                writeln!(file, "{}", to_json(&[key, json].map(text))).at(path)?;
                count += 1;
            }
        }
        file.flush().at(path).map(|()| count)
    }

    /// Writes a transaction as one of sled's batches, unless a row that it read has changed.
    fn write(&self, changes: &ChangeSet, receipt: Option<&str>) -> Result<bool, StoreError> {
        let _writing = self.writing.lock();
        let mut atomic = sled::Batch::default();
        if let Some(receipt) = receipt {
            let key = format!("{RECEIPTS}{receipt}");
            if self.db.contains_key(&key)? {
                return Ok(true);
            }
            atomic.insert(key.as_str(), "");
            let expired = format!("{RECEIPTS}{:016x}", (Timestamp::now() - RECEIPT_LIFE).as_microsecond());
            for old in self.db.range(RECEIPTS..expired.as_str()).keys() {
                atomic.remove(old?);
            }
        }
        if !self.is_as_expected(changes)? {
            return Ok(false);
        }
        for (key, json) in changes.writes.iter().chain(&search::stale_mark(changes)) {
            match json {
                Some(json) => atomic.insert(key.as_str(), json.as_str()),
                None => atomic.remove(key.as_str()),
            }
        }
        self.db.apply_batch(atomic)?;
        Ok(true)
    }

    fn is_as_expected(&self, changes: &ChangeSet) -> sled::Result<bool> {
        for (key, expected) in &changes.expected {
            if database::get(&self.db, key)?.as_deref() != expected.as_deref().map(str::as_bytes) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Commits and writes a draft journal, unless a row that it read has changed.
    fn write_journal(&self, name: &str) -> Result<bool, StoreError> {
        let mut has_journal = self.has_journal.write();
        self.replay_journal(&mut has_journal)?;
        if self.db.contains_key(format!("{RECEIPTS}{name}"))? {
            return Ok(true);
        }
        for changes in journal::read(&journal::draft_path(&self.dir, name))? {
            if !self.is_as_expected(&changes?)? {
                return Ok(false);
            }
        }
        *has_journal = true;
        journal::commit(&self.dir, name)?;
        self.replay_journal(&mut has_journal).map(|()| true)
    }

    /// Finishes a journal that a kill or a full disk has interrupted. No other starts while the guard is held.
    fn settle(&self) -> Result<RwLockReadGuard<'_, bool>, StoreError> {
        let has_journal = self.has_journal.read();
        if !*has_journal {
            return Ok(has_journal);
        }
        drop(has_journal);
        let mut has_journal = self.has_journal.write();
        self.replay_journal(&mut has_journal)?;
        Ok(RwLockWriteGuard::downgrade(has_journal))
    }

    /// Writes the rows of the committed journal, if there is one. Writing them again changes nothing.
    fn replay_journal(&self, has_journal: &mut bool) -> Result<(), StoreError> {
        let path = journal::committed_path(&self.dir);
        if *has_journal && path.try_exists().at(&path)? {
            for changes in journal::read(&path)? {
                let changes = changes?;
                for (key, json) in changes.writes.iter().chain(&search::stale_mark(&changes)) {
                    match json {
                        Some(json) => self.db.insert(key.as_str(), json.as_str())?,
                        None => self.db.remove(key)?,
                    };
                }
            }
            self.sync()?;
            journal::remove(&self.dir)?;
        }
        *has_journal = false;
        Ok(())
    }

    /// Waits until all writes are on disk.
    fn sync(&self) -> Result<(), StoreError> {
        self.db.flush()?;
        self.log.sync_data().at(&self.dir)
    }
}

fn text(bytes: sled::IVec) -> String {
    String::from_utf8_lossy(&bytes).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::{journal::JournalWriter, unique_name};

    fn set(from: Option<&str>, to: &str) -> ChangeSet {
        ChangeSet {
            expected: vec![("t/k".into(), from.map(Into::into))],
            writes: vec![("t/k".into(), Some(to.into()))],
        }
    }

    #[test]
    fn a_journal_is_written_once_and_not_at_all_if_any_part_of_it_read_a_changed_row() {
        let dir = tempfile::tempdir().unwrap();
        let holder = Holder::open(dir.path(), Blobs::open(dir.path().join("blobs")).unwrap()).unwrap();
        let draft = |last: ChangeSet| {
            let mut journal = JournalWriter::create(dir.path()).unwrap();
            journal
                .append(&ChangeSet { expected: Vec::new(), writes: vec![("t/first".into(), Some("1".into()))] })
                .unwrap();
            journal.append(&last).unwrap();
            journal.finish().unwrap()
        };
        assert!(!holder.write_journal(&draft(set(Some("0"), "1")).name).unwrap());
        assert!(holder.db.is_empty());

        let good = draft(set(None, "1"));
        assert!(journal::remove_abandoned_drafts(dir.path()).is_err());
        assert!(holder.write_journal(&good.name).unwrap());
        assert!(holder.write(&set(Some("1"), "2"), None).unwrap());
        assert!(holder.write_journal(&good.name).unwrap());
        assert_eq!(holder.page("t/", "t/", 9).unwrap(), [("t/first".into(), "1".into()), ("t/k".into(), "2".into())]);
    }

    #[test]
    fn a_write_repeated_to_the_next_holder_is_acknowledged_and_not_applied_again() {
        let dir = tempfile::tempdir().unwrap();
        let holder = Holder::open(dir.path(), Blobs::open(dir.path().join("blobs")).unwrap()).unwrap();
        let receipt = unique_name();
        assert!(holder.write(&set(None, "1"), Some(&receipt)).unwrap());
        assert!(holder.write(&set(Some("1"), "2"), Some(&unique_name())).unwrap());
        assert!(holder.write(&set(None, "1"), Some(&receipt)).unwrap());
        assert!(!holder.write(&set(None, "1"), Some(&unique_name())).unwrap());
        assert_eq!(holder.db.get("t/k").unwrap().unwrap(), "2");
    }
}
