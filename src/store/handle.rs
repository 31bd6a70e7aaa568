//! Opening a store.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{
    blobs::Blobs,
    error::{IoContext, StoreError},
    format::{self, check_format},
    layout,
    link::Link,
    protocol::StoreRequest,
};

/// A handle on a data folder. Every call blocks, and a write is on disk when it returns.
#[derive(Clone)]
pub struct Store {
    pub(super) link: Arc<Link>,
    pub(super) blobs: Blobs,
    /// The folder for the journals of candidates.
    pub(super) unfinished: PathBuf,
}

impl Store {
    /// Opens the store in `dir`, and creates it if there is none.
    pub fn open(dir: impl AsRef<Path>) -> Result<Self, StoreError> {
        let dir = std::path::absolute(&dir).at(&dir)?;
        check_format(&dir)?;
        let blobs = Blobs::open(dir.join(layout::BLOBS))?;
        let unfinished = dir.join(layout::UNFINISHED);
        let store = Self { link: Arc::new(Link::new(dir, blobs.clone())), blobs, unfinished };
        store.ping()?;
        Ok(store)
    }

    /// Whether `dir` surely holds no store. Where that cannot be told, opening it says why.
    pub fn is_absent(dir: &Path) -> bool {
        format::is_absent(dir)
    }

    /// Fails if the holder of the store cannot be reached.
    pub fn ping(&self) -> Result<(), StoreError> {
        self.link.call(StoreRequest::Get(Vec::new())).map(drop)
    }

    pub fn blobs(&self) -> &Blobs {
        &self.blobs
    }
}
