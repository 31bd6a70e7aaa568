//! Sets of regressions as files: lists of commits, catalogues, snapshots and tables.

pub mod catalogue;
pub mod list;
mod shipped;
pub mod table;

use std::{
    fs::File,
    io::{self, BufReader, Read},
    path::{Path, PathBuf},
};

pub use shipped::shipped;

use crate::model::ErrorKind;

const MAX_BYTES: u64 = 256 << 20;

#[derive(Debug, thiserror::Error)]
pub enum DatasetError {
    #[error("cannot read {}: {source}", path.display())]
    Read { path: PathBuf, source: io::Error },
    #[error("{} {cause}", path.display())]
    File { path: PathBuf, cause: String },
    #[error("{}, line {line}: {cause}", path.display())]
    Line { path: PathBuf, line: usize, cause: String },
}

impl DatasetError {
    pub fn kind(&self) -> ErrorKind {
        ErrorKind::BadInput
    }
}

/// A file's text, and its name for messages.
pub struct Document {
    pub path: PathBuf,
    /// Every line ends in `\n` alone.
    text: String,
}

impl Document {
    pub fn read(path: &Path) -> Result<Self, DatasetError> {
        let file = File::open(path).map_err(|source| DatasetError::Read { path: path.to_owned(), source })?;
        Self::from_file(BufReader::new(file), path)
    }

    pub fn from_file(file: BufReader<File>, path: &Path) -> Result<Self, DatasetError> {
        let unreadable = |source| DatasetError::Read { path: path.to_owned(), source };
        let refused = |cause: &str| DatasetError::File { path: path.to_owned(), cause: cause.into() };
        let (size, mut bytes) = (file.get_ref().metadata().map_err(unreadable)?.len(), Vec::new());
        if size > MAX_BYTES || file.take(MAX_BYTES + 1).read_to_end(&mut bytes).map_err(unreadable)? as u64 > MAX_BYTES
        {
            return Err(refused("is larger than the limit of 256 MiB for a table or a catalogue; split it"));
        }
        if bytes.contains(&0) {
            return Err(refused("is not UTF-8 text; save a table as \"CSV UTF-8\", and other text as UTF-8"));
        }
        Ok(Self::new(path, &String::from_utf8_lossy(&bytes)))
    }

    pub fn new(path: impl Into<PathBuf>, text: &str) -> Self {
        Self { path: path.into(), text: text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n") }
    }

    pub fn into_text(self) -> String {
        self.text
    }

    pub fn is_json(&self) -> bool {
        self.lines().take(2).any(|(_, line)| line.trim_start_matches('[').starts_with('{'))
    }

    pub fn fault(&self, cause: impl Into<String>) -> DatasetError {
        DatasetError::File { path: self.path.clone(), cause: cause.into() }
    }

    pub fn fault_at(&self, line: usize, cause: impl ToString) -> DatasetError {
        DatasetError::Line { path: self.path.clone(), line, cause: cause.to_string() }
    }

    /// The lines that are not blank, comments or Markdown's fences, trimmed, with their numbers.
    fn lines(&self) -> impl Iterator<Item = (usize, &str)> {
        let says_nothing =
            |line: &str| line.is_empty() || ["#", "// ", "```"].iter().any(|mark| line.starts_with(mark));
        (1..).zip(self.text.lines().map(str::trim)).filter(move |(_, line)| !says_nothing(line))
    }
}
