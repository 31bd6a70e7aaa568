//! Reads the text files that users give: without a byte-order mark, with `\n` for every line end, and up to a limit.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Cursor, Read},
    path::{Path, PathBuf},
};

use super::DatasetError;

pub(super) const MAX_BYTES: u64 = 256 << 20;
/// How much of a file's start is looked at to tell its kind and its header.
const HEAD_BYTES: usize = 64 << 10;
const BYTE_ORDER_MARK: &str = "\u{feff}";

/// A file's whole text, and its name for messages.
pub struct Document {
    pub path: PathBuf,
    /// Every line ends in `\n` alone.
    pub(super) text: String,
}

impl Document {
    pub fn read(path: &Path) -> Result<Self, DatasetError> {
        let TextStream { head, mut input } = TextStream::open(path)?;
        let mut bytes = Vec::new();
        input.read_to_end(&mut bytes).map_err(|error| head.read_error(error))?;
        Ok(Self { path: head.path, text: decode(bytes) })
    }

    pub fn new(path: impl Into<PathBuf>, text: &str) -> Self {
        let text = text.trim_start_matches(BYTE_ORDER_MARK).replace("\r\n", "\n").replace('\r', "\n");
        Self { path: path.into(), text }
    }

    pub fn into_text(self) -> String {
        self.text
    }

    pub fn stream(&self) -> TextStream<'_> {
        let head = self.text[..self.text.floor_char_boundary(HEAD_BYTES)].to_owned();
        TextStream { head: Self { path: self.path.clone(), text: head }, input: Box::new(self.text.as_bytes()) }
    }

    /// An error about the file. `cause` completes a sentence that starts with its name.
    pub fn fault(&self, cause: impl Into<String>) -> DatasetError {
        DatasetError::File { path: self.path.clone(), cause: cause.into() }
    }

    /// An error about one line of the file.
    pub fn fault_at(&self, line: usize, cause: impl ToString) -> DatasetError {
        DatasetError::Line { path: self.path.clone(), line, cause: cause.to_string() }
    }

    pub(super) fn read_error(&self, error: io::Error) -> DatasetError {
        read_error(&self.path, error)
    }
}

/// A file's text that is read as it is needed.
pub struct TextStream<'a> {
    /// The start of the text.
    pub(super) head: Document,
    /// All of the text, including the head. It may hold bytes that are not UTF-8.
    pub(super) input: Box<dyn BufRead + 'a>,
}

impl TextStream<'_> {
    pub fn open(path: &Path) -> Result<Self, DatasetError> {
        let file = File::open(path).map_err(|error| read_error(path, error))?;
        Self::from_file(BufReader::new(file), path)
    }

    pub fn from_file(file: BufReader<File>, path: &Path) -> Result<Self, DatasetError> {
        let start = || -> io::Result<Self> {
            check_size(file.get_ref().metadata()?.len())?;
            let mut input = BufReader::new(Normalizer { input: file, size: 0, follows_return: false });
            let mut head = Vec::new();
            input.by_ref().take(HEAD_BYTES as u64).read_to_end(&mut head)?;
            while head.starts_with(BYTE_ORDER_MARK.as_bytes()) {
                head.drain(..BYTE_ORDER_MARK.len());
            }
            let document = Document { path: path.to_owned(), text: decode(head.clone()) };
            Ok(Self { head: document, input: Box::new(Cursor::new(head).chain(input)) })
        };
        start().map_err(|error| read_error(path, error))
    }

    pub fn path(&self) -> &Path {
        &self.head.path
    }

    pub fn is_json(&self) -> bool {
        let mut first = self.head.text.lines().map(str::trim).filter(|line| has_content(line)).take(2);
        first.any(|line| line.trim_start_matches('[').starts_with('{'))
    }
}

/// The lines that are not blank, comments or Markdown's fences, trimmed, with their numbers.
pub(super) fn content_lines(input: impl BufRead) -> impl Iterator<Item = io::Result<(usize, String)>> {
    (1..).zip(input.split(b'\n')).filter_map(|(number, bytes)| {
        let content = |line: String| has_content(line.trim()).then(|| (number, line.trim().to_owned()));
        bytes.map(decode).map(content).transpose()
    })
}

fn has_content(line: &str) -> bool {
    !line.is_empty() && !["#", "// ", "```"].iter().any(|mark| line.starts_with(mark))
}

fn decode(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned())
}

/// Why a file that can be read is refused. It travels inside an [`io::Error`].
#[derive(Debug, thiserror::Error)]
enum UnsuitableFile {
    #[error("is larger than the limit of 256 MiB for a table or a catalogue; split it")]
    TooLarge,
    #[error("is not UTF-8 text; save a table as \"CSV UTF-8\", and other text as UTF-8")]
    NotText,
}

fn check_size(size: u64) -> io::Result<()> {
    if size > MAX_BYTES { Err(io::Error::other(UnsuitableFile::TooLarge)) } else { Ok(()) }
}

fn read_error(path: &Path, error: io::Error) -> DatasetError {
    match error.downcast::<UnsuitableFile>() {
        Ok(cause) => DatasetError::File { path: path.to_owned(), cause: cause.to_string() },
        Err(source) => DatasetError::Read { path: path.to_owned(), source },
    }
}

/// A reader that turns `\r\n` and `\r` into `\n`, and fails at a NUL or past the size limit.
struct Normalizer<R> {
    input: R,
    size: u64,
    follows_return: bool,
}

impl<R: Read> Read for Normalizer<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let count = self.input.read(buffer)?;
            self.size += count as u64;
            check_size(self.size)?;
            if buffer[..count].contains(&0) {
                return Err(io::Error::other(UnsuitableFile::NotText));
            }
            if count == 0 || !self.follows_return && !buffer[..count].contains(&b'\r') {
                return Ok(count);
            }
            let mut kept = 0;
            for at in 0..count {
                let byte = buffer[at];
                if !(self.follows_return && byte == b'\n') {
                    buffer[kept] = if byte == b'\r' { b'\n' } else { byte };
                    kept += 1;
                }
                self.follows_return = byte == b'\r';
            }
            if kept > 0 {
                return Ok(kept);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_end_that_is_split_between_two_reads_counts_once() {
        let input = b"a\r".chain(&b"\n"[..]).chain(&b"\nb\r"[..]).chain(&b"c\r\n"[..]);
        let text = io::read_to_string(Normalizer { input, size: 0, follows_return: false }).unwrap();
        assert_eq!(text, "a\n\nb\nc\n");
    }
}
