//! Reads files from a folder, or from below a URL.

use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom, Write},
    ops::Range,
    path::{Path, PathBuf},
    time::Duration,
};

use reqwest::{StatusCode, blocking::Client, header};
use sha2::{Digest as _, Sha256};
use url::Url;

use crate::{
    dataset::DatasetError,
    model::{Control, Digest, Event, root_cause},
    package::{self, MAX_BYTES},
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
/// For each read. A server makes a package before it sends the first byte.
const TIMEOUT: Duration = Duration::from_secs(300);
const CHUNK_BYTES: u64 = 1 << 20;

pub struct Host {
    place: Place,
    cache: PathBuf,
}

enum Place {
    Folder(PathBuf),
    /// The URL ends in a slash.
    Web(Url, Client),
}

/// A file that is being read.
pub(super) struct Download {
    pub reader: Box<dyn Read>,
    /// The offset of the next byte.
    pub position: u64,
    /// Whether it goes on to the file's end, as from a host that ignores ranges.
    pub is_whole: bool,
    size: Option<u64>,
    /// What a regminer server says that its SHA-256 is.
    announced: Option<Digest>,
}

impl Host {
    /// The text as a URL, if it is one of the web.
    pub fn url(text: &str) -> Option<Url> {
        Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
    }

    /// `location` is a URL or a folder.
    pub fn new(location: &str, cache: &Path) -> Result<Self, DatasetError> {
        let unreachable = |cause| DatasetError::Unreachable { location: location.into(), cause };
        let place = match Self::url(location) {
            None => Place::Folder(std::path::absolute(location).map_err(|error| unreachable(error.to_string()))?),
            Some(url) if !url.username().is_empty() || url.password().is_some() || url.query().is_some() => {
                return Err(DatasetError::Credentials);
            }
            Some(mut url) => {
                url.set_fragment(None);
                url.set_path(&format!("{}/", url.path().trim_end_matches('/')));
                let builder = Client::builder().timeout(TIMEOUT).connect_timeout(CONNECT_TIMEOUT);
                let builder = builder.user_agent(concat!("regminer/", env!("CARGO_PKG_VERSION")));
                let is_local = matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"));
                let client = if is_local { builder.no_proxy() } else { builder }.build();
                Place::Web(url, client.map_err(|error| unreachable(root_cause(&error)))?)
            }
        };
        Ok(Self { place, cache: cache.to_owned() })
    }

    /// What [`Self::new`] takes, from any folder.
    pub fn location(&self) -> String {
        match &self.place {
            Place::Folder(dir) => dir.display().to_string(),
            Place::Web(url, _) => url.to_string(),
        }
    }

    /// A file's path or URL.
    pub fn name_of(&self, name: &str) -> PathBuf {
        Path::new(&self.location()).join(name)
    }

    /// An error about a file. `cause` completes a sentence that starts with its name.
    pub fn fault(&self, name: &str, cause: impl Into<String>) -> DatasetError {
        DatasetError::File { path: self.name_of(name), cause: cause.into() }
    }

    pub(super) fn altered(&self, name: &str) -> DatasetError {
        self.fault(name, "does not match its SHA-256: it was altered, or published anew; import the dataset again")
    }

    pub(super) fn broke_off(&self, name: &str, error: impl std::error::Error) -> DatasetError {
        DatasetError::Unreachable { location: self.name_of(name).display().to_string(), cause: root_cause(&error) }
    }

    /// Copies a file to a scratch file, and gives that with its digest. It must have the `expected` digest, or else the one
    /// that its server announces.
    pub fn copy(
        &self,
        name: &str,
        expected: Option<Digest>,
        control: &Control,
    ) -> Result<(File, Digest), DatasetError> {
        let Download { mut reader, size, announced, .. } = self.open(name, None)?;
        let mut file =
            package::scratch_file(&self.cache).map_err(|error| DatasetError::Scratch(io::Error::other(error)))?;
        let mut hasher = Sha256::new();
        let mut chunk = Vec::new();
        let mut done = 0;
        loop {
            control.check()?;
            if done.max(size.unwrap_or(0)) > MAX_BYTES {
                return Err(self.fault(name, "is larger than the limit of 4 GiB"));
            }
            chunk.clear();
            match reader
                .by_ref()
                .take(CHUNK_BYTES)
                .read_to_end(&mut chunk)
                .map_err(|error| self.broke_off(name, error))?
            {
                0 => break,
                count => done += count as u64,
            }
            hasher.update(&chunk);
            file.write_all(&chunk).map_err(DatasetError::Scratch)?;
            if let Some(total) = size.filter(|size| *size > CHUNK_BYTES) {
                control.emit(Event::Transfer { what: "Downloading".into(), done, total });
            }
        }
        let digest = Digest(hasher.finalize().into());
        if expected.or(announced).is_some_and(|expected| expected != digest) {
            return Err(self.altered(name));
        }
        file.rewind().map_err(DatasetError::Scratch)?;
        Ok((file, digest))
    }

    /// Starts to read a file, at the start of `range` or before it.
    pub(super) fn open(&self, name: &str, range: Option<Range<u64>>) -> Result<Download, DatasetError> {
        let start = range.as_ref().map_or(0, |range| range.start);
        match &self.place {
            Place::Folder(dir) => {
                let open = || -> io::Result<_> {
                    let mut file = File::open(dir.join(name))?;
                    let position = file.seek(SeekFrom::Start(start))?;
                    let size = Some(file.metadata()?.len());
                    Ok(Download {
                        reader: Box::new(io::BufReader::new(file)),
                        position,
                        is_whole: false,
                        size,
                        announced: None,
                    })
                };
                open().map_err(|error| match error.kind() {
                    io::ErrorKind::NotFound => DatasetError::Absent(self.name_of(name)),
                    _ => self.broke_off(name, error),
                })
            }
            Place::Web(url, client) => {
                let mut request = client.get(format!("{url}{name}"));
                if let Some(range) = range {
                    request = request.header(header::RANGE, format!("bytes={start}-{}", range.end.saturating_sub(1)));
                }
                let response = request.send().map_err(|error| self.broke_off(name, error))?;
                let is_whole = response.status() != StatusCode::PARTIAL_CONTENT;
                match response.status() {
                    StatusCode::NOT_FOUND | StatusCode::GONE => return Err(DatasetError::Absent(self.name_of(name))),
                    StatusCode::RANGE_NOT_SATISFIABLE => return Err(self.altered(name)),
                    status if !status.is_success() => {
                        return Err(self.broke_off(name, io::Error::other(format!("the server answers {status}"))));
                    }
                    _ => {}
                }
                Ok(Download {
                    position: if is_whole { 0 } else { start },
                    is_whole,
                    size: response.content_length(),
                    announced: announced_digest(response.headers()),
                    reader: Box::new(io::BufReader::new(response)),
                })
            }
        }
    }
}

/// The `Repr-Digest` of RFC 9530.
fn announced_digest(headers: &header::HeaderMap) -> Option<Digest> {
    use base64::{Engine, prelude::BASE64_STANDARD};
    let encoded = headers.get("repr-digest")?.to_str().ok()?.strip_prefix("sha-256=:")?.strip_suffix(':')?;
    Some(Digest(BASE64_STANDARD.decode(encoded).ok()?.try_into().ok()?))
}
