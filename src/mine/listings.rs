//! Stores the files of trees as blobs.

use std::collections::HashMap;

use parking_lot::Mutex;

use super::MineError;
use crate::{
    git::{ContentId, Tree},
    model::{Digest, FileRef, Listing},
    store::Blobs,
};

pub(super) struct ListingWriter<'a> {
    blobs: &'a Blobs,
    /// The contents stored so far, which most of the next tree's are too.
    stored: Mutex<HashMap<ContentId, Digest>>,
}

impl<'a> ListingWriter<'a> {
    pub fn new(blobs: &'a Blobs) -> Self {
        Self { blobs, stored: Mutex::default() }
    }

    pub fn store(&self, tree: &Tree) -> Result<Listing, MineError> {
        let mut stored = self.stored.lock();
        let entries = tree.iter().map(|(path, file)| {
            let sha256 = match stored.get(&file.id) {
                Some(digest) => *digest,
                None => self.blobs.put(&file.read()?)?,
            };
            stored.insert(file.id, sha256);
            Ok((path.to_string(), FileRef { sha256, mode: file.mode }))
        });
        entries.collect()
    }
}
