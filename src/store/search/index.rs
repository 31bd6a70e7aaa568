//! Keeps the index in step with the store. It is only ever a copy: when in doubt, it is rebuilt.
//!
//! A write leaves a mark with the ids of the regressions it touches, and the next search indexes
//! those. Each commit of the index has a stamp that the store keeps too; if the two differ, the
//! index belongs to another state of the store.

use std::{
    collections::BTreeSet,
    fs, io,
    path::{Path, PathBuf},
};

use parking_lot::Mutex;
use tantivy::{IndexReader, IndexWriter, ReloadPolicy, Searcher, TantivyDocument, query::TermSetQuery, schema::Value};

use super::{
    collect::MatchCollector,
    compile::QueryCompiler,
    document::{Fields, LAYOUT, TOKENIZER},
    filter,
    hints::hints,
    request::{Matches, SearchRequest},
    words,
};
use crate::{
    model::RegressionId,
    store::{
        blobs::Blobs,
        changes::ChangeSet,
        database,
        error::{IoContext, StoreError},
        id_prefix::IdPrefix,
        stored::{self, IDS, REGRESSIONS, StoredRegression},
        table::to_json,
        unique::unique_name,
    },
};

/// What the keys of the index's own rows start with.
pub(in crate::store) const INDEX_ROWS: &str = "index/";
/// What the keys of marks start with. A mark's value is a list of ids.
const STALE: &str = "index/stale/";
const STAMP: &str = "index/stamp";
/// The memory in which one of tantivy's threads builds a segment.
const SEGMENT_BYTES: usize = 32 << 20;
/// Splitting and stemming text is most of the work, so a large job gets more threads. Each leaves segments of its own.
const MAX_THREADS: usize = 2;
const DOCUMENTS_FOR_THREAD: usize = 1000;
/// The size up to which a document needs no other bound than tantivy's queue of 10,000.
const SMALL_DOCUMENT_BYTES: usize = 4 << 10;
/// How much text beyond that may wait in the queue. Each commit starts a thread, whose memory the allocator keeps.
const QUEUE_BYTES: usize = 32 << 20;

/// The row to write together with these changes, so that no crash leaves the index behind without a trace.
pub(in crate::store) fn stale_mark(changes: &ChangeSet) -> Option<(String, Option<String>)> {
    let prefix = REGRESSIONS.key("");
    let ids: Vec<_> = changes.writes.iter().filter_map(|(key, _)| key.strip_prefix(&prefix)).collect();
    (!ids.is_empty()).then(|| (format!("{STALE}{}", unique_name()), Some(to_json(&ids))))
}

pub(in crate::store) struct Index {
    dir: PathBuf,
    db: sled::Db,
    blobs: Blobs,
    fields: Fields,
    /// The index on disk. It is opened by the first search, which most commands never make.
    open: Mutex<Option<OpenIndex>>,
}

struct OpenIndex {
    index: tantivy::Index,
    reader: IndexReader,
}

impl OpenIndex {
    fn new(index: tantivy::Index) -> tantivy::Result<Self> {
        index.tokenizers().register(TOKENIZER, words::indexing());
        Ok(Self { reader: index.reader_builder().reload_policy(ReloadPolicy::Manual).try_into()?, index })
    }
}

/// A writer whose memory is bounded whatever the size of the documents.
struct BoundedWriter {
    writer: IndexWriter,
    queued_bytes: usize,
}

impl BoundedWriter {
    fn new(open: &OpenIndex, documents: usize) -> tantivy::Result<Self> {
        let threads = (documents / DOCUMENTS_FOR_THREAD).clamp(1, MAX_THREADS);
        Ok(Self { writer: open.index.writer_with_num_threads(threads, threads * SEGMENT_BYTES)?, queued_bytes: 0 })
    }

    fn add(&mut self, document: TantivyDocument) -> tantivy::Result<()> {
        let size: usize = document.field_values().filter_map(|(_, value)| value.as_str()).map(str::len).sum();
        self.queued_bytes += size.saturating_sub(SMALL_DOCUMENT_BYTES);
        self.writer.add_document(document)?;
        if self.queued_bytes > QUEUE_BYTES {
            // This commit has no stamp, so an index that is interrupted here is rebuilt.
            self.writer.commit()?;
            self.queued_bytes = 0;
        }
        Ok(())
    }
}

/// The keys of marks.
type Marks = Vec<sled::IVec>;

impl Index {
    pub fn new(dir: PathBuf, db: sled::Db, blobs: Blobs) -> Self {
        Self { dir, db, blobs, fields: Fields::new(), open: Mutex::default() }
    }

    pub fn search(&self, request: &SearchRequest) -> Result<Matches, StoreError> {
        let searcher = self.searcher()?;
        let regression = &|id: &IdPrefix| self.regression(id);
        let compiler = QueryCompiler { fields: &self.fields, searcher: &searcher, blobs: &self.blobs, regression };
        let query = compiler.compile(&filter::without_withdrawn(request.query.root.as_ref()))?;
        let mut matches = searcher.search(&query, &MatchCollector(request))?;
        if let Some(root) = request.query.root.as_ref().filter(|_| searcher.num_docs() > 0) {
            matches.hints = hints(root, matches.total > 0, &self.fields, &searcher)?;
        }
        Ok(matches)
    }

    pub fn renew(&self) -> Result<(), StoreError> {
        let mut slot = self.open.lock();
        *slot = None;
        *slot = Some(self.rebuild(&self.marks()?)?);
        Ok(())
    }

    fn marks(&self) -> sled::Result<Marks> {
        self.db.scan_prefix(STALE).keys().collect()
    }

    fn regression(&self, prefix: &IdPrefix) -> Result<StoredRegression, StoreError> {
        let key = IDS.key(prefix);
        let ids = self.db.scan_prefix(&key).values().map(|json| IDS.decode(&key, &json?));
        self.read(&REGRESSIONS.key(stored::resolve(prefix, ids)?))?.ok_or_else(|| StoreError::UnknownId(prefix.clone()))
    }

    fn read(&self, key: &str) -> Result<Option<StoredRegression>, StoreError> {
        database::get(&self.db, key)?.map(|json| REGRESSIONS.decode(key, &json)).transpose()
    }

    fn searcher(&self) -> Result<Searcher, StoreError> {
        let mut slot = self.open.lock();
        let marks = self.marks()?;
        let current = slot.take().or_else(|| self.reopen()).filter(|open| self.catch_up(open, &marks).is_ok());
        let open = current.map_or_else(|| self.rebuild(&marks), Ok)?;
        Ok(slot.insert(open).reader.searcher())
    }

    /// Opens the index on disk. `None` if it is missing, damaged, or not this store's.
    fn reopen(&self) -> Option<OpenIndex> {
        let index = tantivy::Index::open_in_dir(&self.dir).ok()?;
        let stamp = index.load_metas().ok()?.payload?;
        let fits = index.schema() == self.fields.schema
            && stamp.starts_with(&format!("{LAYOUT}:"))
            && self.db.get(STAMP).ok()?? == stamp.as_bytes();
        // tantivy trusts its files, and may panic on damaged ones.
        (fits && index.validate_checksum().ok()?.is_empty()).then(|| OpenIndex::new(index).ok())?
    }

    fn catch_up(&self, open: &OpenIndex, marks: &Marks) -> Result<(), StoreError> {
        if marks.is_empty() {
            return Ok(());
        }
        let mut ids = BTreeSet::new();
        for mark in marks {
            let json = self.db.get(mark)?.unwrap_or_default();
            let unreadable = |source| StoreError::Unreadable { what: "a mark of the search index".into(), source };
            ids.extend(serde_json::from_slice::<Vec<RegressionId>>(&json).map_err(unreadable)?);
        }
        let mut writer = BoundedWriter::new(open, ids.len())?;
        // tantivy keeps a kilobyte for each deletion, so many ids share one.
        for some in Vec::from_iter(&ids).chunks(10_000) {
            writer.writer.delete_query(Box::new(TermSetQuery::new(some.iter().map(|id| self.fields.id(**id)))))?;
        }
        for id in ids {
            if let Some(stored) = self.read(&REGRESSIONS.key(id))? {
                writer.add(self.fields.document(&stored, &self.blobs))?;
            }
        }
        self.commit(open, writer.writer, marks)
    }

    fn rebuild(&self, marks: &Marks) -> Result<OpenIndex, StoreError> {
        clear(&self.dir)?;
        let open = OpenIndex::new(tantivy::Index::create_in_dir(&self.dir, self.fields.schema.clone())?)?;
        let documents = self.db.scan_prefix(IDS.key("")).take(MAX_THREADS * DOCUMENTS_FOR_THREAD).count();
        let mut writer = BoundedWriter::new(&open, documents)?;
        for row in database::rows(&self.db, self.db.scan_prefix(REGRESSIONS.key(""))) {
            let (key, json) = row?;
            let stored = REGRESSIONS.decode(&String::from_utf8_lossy(&key), &json)?;
            writer.add(self.fields.document(&stored, &self.blobs))?;
        }
        self.commit(&open, writer.writer, marks)?;
        Ok(open)
    }

    fn commit(&self, open: &OpenIndex, mut writer: IndexWriter, marks: &Marks) -> Result<(), StoreError> {
        let stamp = format!("{LAYOUT}:{}", unique_name());
        let mut commit = writer.prepare_commit()?;
        commit.set_payload(&stamp);
        commit.commit()?;
        self.db.insert(STAMP, stamp.as_str())?;
        for mark in marks {
            self.db.remove(mark)?;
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
