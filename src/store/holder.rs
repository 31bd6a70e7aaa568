//! The one process that has sled and the index open.

use std::{
    fs::File,
    io::{BufWriter, Write},
    path::{Path, PathBuf},
    sync::{Mutex, PoisonError},
};

use jiff::{SignedDuration, Timestamp};

use super::{
    At, Batch, Blobs, REGRESSIONS, StoreError,
    layout::{DATABASE, INDEX},
    protocol::{Request, Response},
    search::{INDEX_ROWS, Index, STALE},
    table::to_json,
    unique_name,
};

const RECEIPTS: &str = "receipts/";
/// Far longer than a client takes to repeat a request.
const RECEIPT_LIFE: SignedDuration = SignedDuration::from_hours(24);

pub(super) struct Holder {
    dir: PathBuf,
    db: sled::Db,
    /// sled's log. sled only starts its write-back, which does not outlast a power cut.
    log: (File, PathBuf),
    /// Makes checking a batch's expectations and applying it one step.
    writing: Mutex<()>,
    index: Index,
}

impl Holder {
    pub fn open(dir: &Path, blobs: Blobs) -> Result<Self, StoreError> {
        let db = sled::Config::new().path(dir.join(DATABASE)).cache_capacity(32 << 20).open()?;
        let log = dir.join(DATABASE).join("db");
        let index = Index::new(dir.join(INDEX), db.clone(), blobs);
        let log = (File::open(&log).at(&log)?, log);
        Ok(Self { dir: dir.to_owned(), db, log, writing: Mutex::default(), index })
    }

    pub fn answer(&self, request: &Request) -> Result<Response, StoreError> {
        Ok(match request {
            Request::Get(keys) => {
                let row = |key: &String| self.db.get(key).map(|found| found.map(|json| (key.clone(), text(json))));
                Response::Rows(keys.iter().filter_map(|key| row(key).transpose()).collect::<Result<_, _>>()?)
            }
            Request::Scan { prefix, limit } => {
                let rows = self.db.scan_prefix(prefix).take(*limit);
                Response::Rows(
                    rows.map(|row| row.map(|(key, json)| (text(key), text(json)))).collect::<Result<_, _>>()?,
                )
            }
            Request::Write { batch, receipt } => {
                let written = self.apply(batch, receipt.as_deref())?;
                self.db.flush()?;
                self.log.0.sync_data().at(&self.log.1)?;
                Response::Written(written)
            }
            Request::Search(selection) => Response::Matches(self.index.search(selection)?),
            Request::Export { name } => Response::Exported(self.export(&self.dir.join(name))?),
            Request::Reindex => self.index.renew().map(|()| Response::Written(true))?,
        })
    }

    fn export(&self, path: &Path) -> Result<usize, StoreError> {
        let _writing = self.writing.lock().unwrap_or_else(PoisonError::into_inner);
        let (mut file, mut count) = (BufWriter::new(File::create(path).at(path)?), 0);
        for row in self.db.iter() {
            let (key, json) = row?;
            if ![RECEIPTS, INDEX_ROWS].iter().any(|own| key.starts_with(own.as_bytes())) {
                writeln!(file, "{}", to_json(&[key, json].map(text))).at(path)?;
                count += 1;
            }
        }
        file.flush().at(path).map(|()| count)
    }

    fn apply(&self, batch: &Batch, receipt: Option<&str>) -> Result<bool, StoreError> {
        let _writing = self.writing.lock().unwrap_or_else(PoisonError::into_inner);
        let mut changes = sled::Batch::default();
        if let Some(receipt) = receipt {
            let key = format!("{RECEIPTS}{receipt}");
            if self.db.contains_key(&key)? {
                return Ok(true);
            }
            changes.insert(key.as_str(), "");
            let expired = format!("{RECEIPTS}{:016x}", (Timestamp::now() - RECEIPT_LIFE).as_microsecond());
            for old in self.db.range(RECEIPTS..expired.as_str()).keys() {
                changes.remove(old?);
            }
        }
        for (key, expected) in &batch.expected {
            if self.db.get(key)?.as_deref() != expected.as_deref().map(str::as_bytes) {
                return Ok(false);
            }
        }
        let regressions = REGRESSIONS.key("");
        for (key, json) in &batch.writes {
            match json {
                Some(json) => changes.insert(key.as_str(), json.as_str()),
                None => changes.remove(key.as_str()),
            }
            // In the same batch, so that no crash leaves the index behind without a trace.
            if let Some(id) = key.strip_prefix(&regressions) {
                changes.insert(format!("{STALE}{id}").as_str(), unique_name().as_str());
            }
        }
        self.db.apply_batch(changes)?;
        Ok(true)
    }
}

fn text(bytes: sled::IVec) -> String {
    String::from_utf8_lossy(&bytes).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_write_repeated_to_the_next_holder_is_acknowledged_and_not_applied_again() {
        let dir = tempfile::tempdir().unwrap();
        let holder = Holder::open(dir.path(), Blobs::open(dir.path().join("blobs")).unwrap()).unwrap();
        let set = |from: Option<&str>, to: &str| Batch {
            expected: vec![("t/k".into(), from.map(Into::into))],
            writes: vec![("t/k".into(), Some(to.into()))],
        };
        let receipt = unique_name();
        assert!(holder.apply(&set(None, "1"), Some(&receipt)).unwrap());
        assert!(holder.apply(&set(Some("1"), "2"), Some(&unique_name())).unwrap());
        assert!(holder.apply(&set(None, "1"), Some(&receipt)).unwrap());
        assert!(!holder.apply(&set(None, "1"), Some(&unique_name())).unwrap());
        assert_eq!(holder.db.get("t/k").unwrap().unwrap(), "2");
    }
}
