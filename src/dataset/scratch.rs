//! Temporary files for data that may be too large for memory.

use std::{
    fs,
    io::{BufWriter, Seek, Write},
    path::Path,
};

use serde::Serialize;
use sha2::{Digest as _, Sha256};

use super::DatasetError;
use crate::model::Digest;

/// Up to this size, a scratch file stays in memory.
const MEMORY_BYTES: usize = 1 << 20;

/// A temporary file without a name, so that even a process that is killed leaves nothing behind.
pub type ScratchFile = tempfile::SpooledTempFile;

pub fn scratch_file(cache: &Path) -> ScratchFile {
    // A small file never needs the folder, and the write that does need it reports the failure.
    fs::create_dir_all(cache).ok();
    tempfile::spooled_tempfile_in(MEMORY_BYTES, cache)
}

/// JSON values, one per line, in a scratch file.
pub struct JsonLines {
    pub file: ScratchFile,
    pub count: usize,
    /// The SHA-256 of the file.
    pub digest: Digest,
}

pub struct JsonLinesWriter {
    file: BufWriter<ScratchFile>,
    count: usize,
    hasher: Sha256,
}

impl JsonLinesWriter {
    pub fn new(cache: &Path) -> Self {
        Self { file: BufWriter::new(scratch_file(cache)), count: 0, hasher: Sha256::new() }
    }

    pub fn push(&mut self, value: &impl Serialize) -> Result<(), DatasetError> {
        self.push_json(&serde_json::to_string(value).map_err(DatasetError::scratch)?)
    }

    pub fn push_json(&mut self, json: &str) -> Result<(), DatasetError> {
        self.hasher.update(json);
        self.hasher.update("\n");
        self.count += 1;
        writeln!(self.file, "{json}").map_err(DatasetError::Scratch)
    }

    /// The lines, ready to be read from the start.
    pub fn finish(self) -> Result<JsonLines, DatasetError> {
        let mut file = self.file.into_inner().map_err(DatasetError::scratch)?;
        file.rewind().map_err(DatasetError::Scratch)?;
        Ok(JsonLines { file, count: self.count, digest: Digest(self.hasher.finalize().into()) })
    }
}
