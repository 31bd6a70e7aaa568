//! The contents of opened packages, in one nameless file: no stranger's path is ever written to disk,
//! and nothing is left behind by a process that is killed.

use std::{
    collections::HashMap,
    fs::{self, File},
    io::{self, Read},
    ops::Range,
    os::unix::fs::FileExt,
    path::Path,
    sync::Arc,
};

use sha2::{Digest as _, Sha256};

use super::{Contents, PackageError};
use crate::model::Digest;

pub struct Spool {
    file: Arc<File>,
    places: HashMap<Digest, Range<u64>>,
    /// The content being added. What lies before it is kept.
    open: Range<u64>,
    hasher: Sha256,
}

pub fn scratch_file(cache: &Path) -> Result<File, PackageError> {
    fs::create_dir_all(cache).and_then(|()| tempfile::tempfile_in(cache)).map_err(PackageError::Scratch)
}

impl Spool {
    pub fn new(cache: &Path) -> Result<Self, PackageError> {
        Ok(Self { file: Arc::new(scratch_file(cache)?), places: HashMap::new(), open: 0..0, hasher: Sha256::new() })
    }

    pub(super) fn append(&mut self, bytes: &[u8]) -> Result<(), PackageError> {
        self.file.write_all_at(bytes, self.open.end).map_err(PackageError::Scratch)?;
        self.hasher.update(bytes);
        self.open.end += bytes.len() as u64;
        Ok(())
    }

    /// Ends a content. If it is known already, the next one takes its place.
    pub(super) fn seal(&mut self) -> Digest {
        let digest = Digest(std::mem::take(&mut self.hasher).finalize().into());
        let next = self.places.entry(digest).or_insert(self.open.clone()).end.max(self.open.start);
        self.open = next..next;
        digest
    }
}

impl Contents for Spool {
    fn open(&self, digest: Digest) -> io::Result<Box<dyn Read>> {
        let range = self.places.get(&digest).ok_or(io::ErrorKind::NotFound)?.clone();
        Ok(Box::new(Slice { file: self.file.clone(), range }))
    }
}

/// Reads part of a file that other threads read too.
pub struct Slice {
    pub file: Arc<File>,
    pub range: Range<u64>,
}

impl Read for Slice {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let most = (self.range.end - self.range.start).min(buffer.len() as u64) as usize;
        let count = self.file.read_at(&mut buffer[..most], self.range.start)?;
        self.range.start += count as u64;
        Ok(count)
    }
}
