//! Keeps the index in step with the store. It is only ever a copy: when in doubt, it is rebuilt.
//!
//! A write leaves a mark for each regression it touches, and the next search indexes the marked
//! ones. Each commit of the index has a stamp that the store keeps too; if the two differ, the
//! index belongs to another state of the store.

use std::{
    fs, io,
    path::{Path, PathBuf},
    sync::{Mutex, PoisonError},
};

use tantivy::{IndexReader, IndexWriter, ReloadPolicy, Searcher};

use super::{
    Matches, Selection,
    collect::Tally,
    compile::Compiler,
    document::{Fields, LAYOUT, TOKENIZER},
    filter, words,
};
use crate::store::{At, Blobs, IdPrefix, REGRESSIONS, StoreError, StoredRegression, regressions::IDS, unique_name};

/// What the keys of the index's own rows start with.
pub(in crate::store) const INDEX_ROWS: &str = "index/";
/// Followed by an id.
pub(in crate::store) const STALE: &str = "index/stale/";
const STAMP: &str = "index/stamp";
const WRITER_BYTES: usize = 64 << 20;

pub(in crate::store) struct Index {
    dir: PathBuf,
    db: sled::Db,
    blobs: Blobs,
    fields: Fields,
    /// Opened by the first search, which most commands never make.
    open: Mutex<Option<Open>>,
}

struct Open {
    index: tantivy::Index,
    reader: IndexReader,
}

impl Open {
    fn new(index: tantivy::Index) -> tantivy::Result<Self> {
        index.tokenizers().register(TOKENIZER, words::indexing());
        Ok(Self { reader: index.reader_builder().reload_policy(ReloadPolicy::Manual).try_into()?, index })
    }
}

type Marks = Vec<(sled::IVec, sled::IVec)>;

impl Index {
    pub fn new(dir: PathBuf, db: sled::Db, blobs: Blobs) -> Self {
        Self { dir, db, blobs, fields: Fields::new(), open: Mutex::default() }
    }

    pub fn search(&self, selection: &Selection) -> Result<Matches, StoreError> {
        let searcher = self.searcher()?;
        let regression = &|id: &IdPrefix| self.regression(id);
        let compiler = Compiler { fields: &self.fields, searcher: &searcher, blobs: &self.blobs, regression };
        let query = compiler.compile(&filter::standing(selection.query.root.as_ref()))?;
        Ok(searcher.search(&query, &Tally(selection))?)
    }

    pub fn renew(&self) -> Result<(), StoreError> {
        let mut slot = self.open.lock().unwrap_or_else(PoisonError::into_inner);
        *slot = None;
        *slot = Some(self.rebuild(&self.marks()?)?);
        Ok(())
    }

    fn marks(&self) -> sled::Result<Marks> {
        self.db.scan_prefix(STALE).collect()
    }

    fn regression(&self, prefix: &IdPrefix) -> Result<StoredRegression, StoreError> {
        let rows = self.db.scan_prefix(IDS.key(prefix)).values().take(100);
        let ids = rows.map(|json| IDS.decode(&IDS.key(prefix), &json?)).collect::<Result<Vec<_>, _>>()?;
        self.read(&REGRESSIONS.key(prefix.choose(ids)?))?.ok_or_else(|| StoreError::UnknownId(prefix.clone()))
    }

    fn read(&self, key: &str) -> Result<Option<StoredRegression>, StoreError> {
        self.db.get(key)?.map(|json| REGRESSIONS.decode(key, &json)).transpose()
    }

    fn searcher(&self) -> Result<Searcher, StoreError> {
        let mut slot = self.open.lock().unwrap_or_else(PoisonError::into_inner);
        let marks = self.marks()?;
        let current = slot.take().or_else(|| self.reopen()).filter(|open| self.catch_up(open, &marks).is_ok());
        let open = current.map_or_else(|| self.rebuild(&marks), Ok)?;
        Ok(slot.insert(open).reader.searcher())
    }

    /// `None` if the index is missing, damaged, or not this store's.
    fn reopen(&self) -> Option<Open> {
        let index = tantivy::Index::open_in_dir(&self.dir).ok()?;
        let stamp = index.load_metas().ok()?.payload?;
        let fits = index.schema() == self.fields.schema
            && stamp.starts_with(&format!("{LAYOUT}:"))
            && self.db.get(STAMP).ok()?? == stamp.as_bytes();
        // tantivy trusts its files, and may panic on damaged ones.
        (fits && index.validate_checksum().ok()?.is_empty()).then(|| Open::new(index).ok())?
    }

    fn catch_up(&self, open: &Open, marks: &Marks) -> Result<(), StoreError> {
        if marks.is_empty() {
            return Ok(());
        }
        let writer = open.index.writer_with_num_threads(1, WRITER_BYTES)?;
        for (mark, _) in marks {
            let Ok(id) = String::from_utf8_lossy(&mark[STALE.len()..]).parse() else { continue };
            writer.delete_term(self.fields.id(id));
            if let Some(stored) = self.read(&REGRESSIONS.key(id))? {
                writer.add_document(self.fields.document(&stored, &self.blobs))?;
            }
        }
        self.commit(open, writer, marks)
    }

    fn rebuild(&self, marks: &Marks) -> Result<Open, StoreError> {
        clear(&self.dir)?;
        let open = Open::new(tantivy::Index::create_in_dir(&self.dir, self.fields.schema.clone())?)?;
        let writer = open.index.writer_with_num_threads(1, WRITER_BYTES)?;
        for row in self.db.scan_prefix(REGRESSIONS.key("")) {
            let (key, json) = row?;
            let stored = REGRESSIONS.decode(&String::from_utf8_lossy(&key), &json)?;
            writer.add_document(self.fields.document(&stored, &self.blobs))?;
        }
        self.commit(&open, writer, marks)?;
        Ok(open)
    }

    fn commit(&self, open: &Open, mut writer: IndexWriter, marks: &Marks) -> Result<(), StoreError> {
        let stamp = format!("{LAYOUT}:{}", unique_name());
        let mut commit = writer.prepare_commit()?;
        commit.set_payload(&stamp);
        commit.commit()?;
        self.db.insert(STAMP, stamp.as_str())?;
        for (mark, seen) in marks {
            // A mark that was renewed meanwhile stays for the next search.
            self.db.compare_and_swap(mark, Some(seen), None::<&[u8]>)?.ok();
        }
        self.db.flush()?;
        writer.wait_merging_threads()?;
        Ok(open.reader.reload()?)
    }
}

/// Leaves a folder without an index. Only files with tantivy's names are deleted.
fn clear(dir: &Path) -> Result<(), StoreError> {
    fs::create_dir_all(dir).at(dir)?;
    let entries = fs::read_dir(dir).and_then(Iterator::collect::<io::Result<Vec<_>>>).at(dir)?;
    let is_ours = |name: &str| {
        let is_segment = |stem: &str| stem.len() == 32 && stem.bytes().all(|byte| byte.is_ascii_hexdigit());
        let is_segment_file = name.split_once('.').is_some_and(|(stem, ending)| {
            is_segment(stem)
                && ["idx", "pos", "term", "store", "fast", "fieldnorm", "del"].iter().any(|it| ending.ends_with(it))
        });
        name == ".managed.json" || name.starts_with(".tantivy-") || is_segment_file
    };
    let ours: Vec<_> = entries.iter().filter(|entry| is_ours(&entry.file_name().to_string_lossy())).collect();
    // Anyone may call a file that. It goes first, so that it is never left here alone.
    let meta = dir.join("meta.json");
    if meta.exists() {
        if ours.is_empty() {
            return Err(StoreError::Foreign(meta));
        }
        fs::remove_file(&meta).at(&meta)?;
    }
    ours.iter().try_for_each(|entry| fs::remove_file(entry.path()).at(entry.path()))
}
