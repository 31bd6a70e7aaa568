//! The journal: a transaction that is too large for one of sled's batches, which are held in memory several times over.
//!
//! Any process writes it as a draft. The holder of the store checks the draft, and commits it by renaming it. Only then
//! does it write the rows, and it answers nothing else until they are all written. If it is killed meanwhile, the next
//! holder writes them again. So a transaction is seen whole or not at all.
//!
//! The file is a zstd stream of [`ChangeSet`] in postcard's format, each after its length in eight bytes.

use std::{
    fs::{self, File},
    io::{self, BufRead, BufReader, Read, Write},
    path::{Path, PathBuf},
};

use super::{
    changes::{ChangeSet, RECEIPTS},
    error::{IoContext, StoreError},
    layout::DATABASE,
    unique::unique_name,
};

/// Both are in the database's folder.
const DRAFTS: &str = "drafts";
const COMMITTED: &str = "journal";

pub(super) fn draft_path(dir: &Path, name: &str) -> PathBuf {
    dir.join(DATABASE).join(DRAFTS).join(name)
}

pub(super) fn committed_path(dir: &Path) -> PathBuf {
    dir.join(DATABASE).join(COMMITTED)
}

/// A journal that is not committed. It is deleted when dropped.
pub(super) struct JournalDraft {
    /// The file's name, which is also the transaction's receipt.
    pub name: String,
    path: PathBuf,
    /// A shared lock on the folder of drafts, which says that not all of them are abandoned.
    _lock: File,
}

impl Drop for JournalDraft {
    fn drop(&mut self) {
        fs::remove_file(&self.path).ok();
    }
}

pub(super) struct JournalWriter {
    encoder: zstd::Encoder<'static, File>,
    draft: JournalDraft,
}

impl JournalWriter {
    /// Starts a draft in the data folder `dir`.
    pub fn create(dir: &Path) -> Result<Self, StoreError> {
        let folder = dir.join(DATABASE).join(DRAFTS);
        fs::create_dir_all(&folder).at(&folder)?;
        let lock = File::open(&folder).at(&folder)?;
        lock.lock_shared().at(&folder)?;
        let name = unique_name();
        let draft = JournalDraft { path: draft_path(dir, &name), name, _lock: lock };
        let mut encoder = File::create_new(&draft.path).and_then(|file| zstd::Encoder::new(file, 1)).at(&draft.path)?;
        encoder.include_checksum(true).at(&draft.path)?;
        Ok(Self { encoder, draft })
    }

    pub fn append(&mut self, changes: &ChangeSet) -> Result<(), StoreError> {
        let path = &self.draft.path;
        let bytes = postcard::to_stdvec(changes).map_err(io::Error::other).at(path)?;
        self.encoder.write_all(&(bytes.len() as u64).to_le_bytes()).at(path)?;
        self.encoder.write_all(&bytes).at(path)
    }

    /// Adds the receipt, and waits until the draft is on disk.
    pub fn finish(mut self) -> Result<JournalDraft, StoreError> {
        let receipt = (format!("{RECEIPTS}{}", self.draft.name), Some(String::new()));
        self.append(&ChangeSet { expected: Vec::new(), writes: vec![receipt] })?;
        self.encoder.finish().and_then(|file| file.sync_all()).at(&self.draft.path)?;
        Ok(self.draft)
    }
}

/// The parts of a journal, in order.
pub(super) fn read(path: &Path) -> Result<impl Iterator<Item = Result<ChangeSet, StoreError>>, StoreError> {
    let mut input = BufReader::new(File::open(path).and_then(zstd::Decoder::new).at(path)?);
    Ok(std::iter::from_fn(move || read_part(&mut input).at(path).transpose()))
}

fn read_part(input: &mut impl BufRead) -> io::Result<Option<ChangeSet>> {
    if input.fill_buf()?.is_empty() {
        return Ok(None);
    }
    let mut length = [0; 8];
    input.read_exact(&mut length)?;
    let mut bytes = Vec::new();
    input.take(u64::from_le_bytes(length)).read_to_end(&mut bytes)?;
    postcard::from_bytes(&bytes).map(Some).map_err(io::Error::other)
}

/// Makes a draft the committed journal.
pub(super) fn commit(dir: &Path, name: &str) -> Result<(), StoreError> {
    fs::rename(draft_path(dir, name), committed_path(dir)).at(dir)?;
    sync_folder(dir)
}

/// Deletes the committed journal, once its rows are on disk. It must never come back and undo later writes.
pub(super) fn remove(dir: &Path) -> Result<(), StoreError> {
    fs::remove_file(committed_path(dir)).at(dir)?;
    sync_folder(dir)
}

fn sync_folder(dir: &Path) -> Result<(), StoreError> {
    File::open(dir.join(DATABASE)).and_then(|folder| folder.sync_all()).at(dir)
}

/// Deletes the drafts of processes that were killed. It fails if there are none, or while any draft is in use.
pub(super) fn remove_abandoned_drafts(dir: &Path) -> io::Result<()> {
    let folder = dir.join(DATABASE).join(DRAFTS);
    let lock = File::open(&folder)?;
    lock.try_lock()?;
    fs::read_dir(&folder)?.try_for_each(|entry| fs::remove_file(entry?.path()))
}
