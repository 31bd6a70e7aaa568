//! What can a user ask for? Each use case is written once, as methods of [`Service`] in a file of
//! its own, and the command line and the server only translate.

mod error;
pub mod jobs;
pub mod regressions;
pub mod tokens;

use std::{
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError},
};

pub use error::ServiceError;

use crate::{
    sandbox::{Isolation, Sandbox},
    store::Store,
};

#[derive(Debug, Clone)]
pub struct Settings {
    pub data: PathBuf,
    /// Toolchains and downloads, shared by all data folders.
    pub cache: PathBuf,
    pub isolation: Isolation,
    /// The `regminer` binary, which sandboxed programs start through.
    pub launcher: PathBuf,
}

/// Opens nothing until it is needed, so that a request with bad input leaves no trace.
#[derive(Clone)]
pub struct Service(Arc<Shared>);

struct Shared {
    settings: Settings,
    store: Lazy<Store>,
    sandbox: Lazy<Sandbox>,
}

impl Service {
    pub fn new(settings: Settings) -> Self {
        Self(Arc::new(Shared { settings, store: Lazy::default(), sandbox: Lazy::default() }))
    }

    pub fn settings(&self) -> &Settings {
        &self.0.settings
    }

    pub fn data(&self) -> &Path {
        &self.settings().data
    }

    /// Creates the store if there is none. Check the input first.
    pub fn store(&self) -> Result<Store, ServiceError> {
        self.0.store.get(|| Ok(Store::open(self.data())?))
    }

    /// For use cases that only read: a missing store is an empty one, and is not created.
    pub fn existing_store(&self) -> Result<Option<Store>, ServiceError> {
        if Store::is_absent(self.data()) { Ok(None) } else { self.store().map(Some) }
    }

    pub fn sandbox(&self) -> Result<Sandbox, ServiceError> {
        let Settings { cache, isolation, launcher, .. } = self.settings();
        self.0.sandbox.get(|| Ok(Sandbox::new(cache, *isolation, launcher)?))
    }
}

/// Made once. A failure is not remembered, so a server recovers when its cause is mended.
struct Lazy<T>(Mutex<Option<T>>);

impl<T> Default for Lazy<T> {
    fn default() -> Self {
        Self(Mutex::new(None))
    }
}

impl<T: Clone> Lazy<T> {
    fn get(&self, make: impl FnOnce() -> Result<T, ServiceError>) -> Result<T, ServiceError> {
        let mut slot = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let value = slot.take().map_or_else(make, Ok)?;
        Ok(slot.insert(value).clone())
    }
}
