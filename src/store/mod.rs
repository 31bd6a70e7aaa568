//! The data folder: small records in sled, contents in blobs, and a search index made from both.
//!
//! sled admits one process. Whichever opens the folder first holds it and answers the others over
//! a socket, and [`Store`] hides which of the two a process is.

mod backup;
mod blobs;
mod damage;
mod error;
mod holder;
mod layout;
mod link;
mod progress;
mod protocol;
mod regressions;
pub mod search;
mod table;

use std::{
    fs,
    io::Write,
    path::{Path, PathBuf},
    sync::Arc,
};

use serde::{Deserialize, Serialize};

pub use backup::Copied;
pub use blobs::{BlobReader, Blobs};
use error::At;
pub use error::StoreError;
use layout::FORMAT_FILE;
use link::Link;
pub use link::try_lock;
pub use progress::REPORTS;
pub use regressions::{IDS, IdPrefix, REGRESSIONS, StoredRegression};
pub use table::{Batch, Table};

/// The layout of the data folder that this program reads and writes.
pub const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Format {
    format: u32,
}

/// A handle on a data folder. Every call blocks, and a write is on disk when it returns.
#[derive(Clone)]
pub struct Store {
    link: Arc<Link>,
    blobs: Blobs,
}

impl Store {
    /// Opens the store in `dir`, and creates it if there is none.
    pub fn open(dir: impl AsRef<Path>) -> Result<Self, StoreError> {
        let dir = std::path::absolute(&dir).at(&dir)?;
        check_format(&dir)?;
        let blobs = Blobs::open(dir.join(layout::BLOBS))?;
        let store = Self { link: Arc::new(Link::new(dir, blobs.clone())), blobs };
        store.ping()?;
        Ok(store)
    }

    /// Whether `dir` surely holds no store. Where that cannot be told, opening it says why.
    pub fn is_absent(dir: &Path) -> bool {
        matches!(dir.join(FORMAT_FILE).try_exists(), Ok(false))
    }

    /// Fails if the holder of the store cannot be reached.
    pub fn ping(&self) -> Result<(), StoreError> {
        self.link.call(protocol::Request::Get(Vec::new())).map(drop)
    }

    pub fn blobs(&self) -> &Blobs {
        &self.blobs
    }
}

/// Comes before anything else is opened, because sled writes to whatever it opens.
fn check_format(dir: &Path) -> Result<(), StoreError> {
    let path: PathBuf = dir.join(FORMAT_FILE);
    // Another process may be making the store. It writes the format file first, so that is looked for last.
    let vacancy = if layout::has_database(dir) { Ok(()) } else { layout::check_vacant(dir) };
    if Store::is_absent(dir) {
        vacancy?;
        fs::create_dir_all(dir).at(dir)?;
        let mut file = blobs::scratch_file(dir)?;
        file.write_all(&table::to_json(&Format { format: FORMAT }).into_bytes()).at(&path)?;
        file.as_file().sync_all().at(&path)?;
        file.persist(&path).map_err(|failed| failed.error).at(&path)?;
    }
    let Format { format } = serde_json::from_slice(&fs::read(&path).at(&path)?)
        .map_err(|source| StoreError::Unreadable { what: path.display().to_string(), source })?;
    if format > FORMAT {
        return Err(StoreError::Newer {
            what: format!("the store in {}", dir.display()),
            found: format,
            known: FORMAT,
        });
    }
    Ok(())
}

/// A name that no other call, in any process, gives: 32 hexadecimal digits that sort by time.
pub fn unique_name() -> String {
    use std::hash::{BuildHasher, RandomState};
    format!("{:016x}{:016x}", jiff::Timestamp::now().as_microsecond(), RandomState::new().hash_one(std::process::id()))
}
