//! What every use case is given: the settings, the store and the engines.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use parking_lot::Mutex;

use super::ServiceError;
use crate::{
    build::plan::BuildTool,
    probe::{self, Engine},
    reproduce::Model,
    sandbox::Isolation,
    store::{Store, StoreError},
};

#[derive(Debug, Clone)]
pub struct ServiceSettings {
    pub data: PathBuf,
    /// Toolchains and downloads, shared by all data folders.
    pub cache: PathBuf,
    /// A folder of clones, to be used in place of the repositories that records name.
    pub mirror: Option<PathBuf>,
    /// The only hosts that projects may come from, over https. If it is set, paths are refused too.
    pub allowed_hosts: Option<Vec<String>>,
    pub git_credentials: GitCredentials,
    /// The only model that is ever asked for tests.
    pub model: Option<Model>,
    pub isolation: Isolation,
    /// The `regminer` binary, which sandboxed programs start through.
    pub launcher: PathBuf,
}

/// Whose credentials repositories are cloned with.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum GitCredentials {
    /// Those of the user who typed the command.
    User,
    /// Nobody's, as the request may come from someone else.
    None,
}

/// The context of every use case. It opens nothing until it is needed, so that a request with bad input leaves no trace.
#[derive(Clone)]
pub struct Service(Arc<ServiceState>);

struct ServiceState {
    settings: ServiceSettings,

    store: Lazy<Store>,
    /// An engine for each tool that may be preferred.
    engines: Arc<[Lazy<Arc<Engine>>; 2]>,
}

impl Service {
    pub fn new(settings: ServiceSettings) -> Self {
        Self(Arc::new(ServiceState { settings, store: Lazy::default(), engines: Default::default() }))
    }

    /// A service on another data folder. It shares the engines, so the cache and the sandbox stay as they are.
    pub fn in_folder(&self, data: PathBuf) -> Self {
        let settings = ServiceSettings { data, ..self.settings().clone() };
        let engines = self.0.engines.clone();
        Self(Arc::new(ServiceState { settings, store: Lazy::default(), engines }))
    }

    pub fn settings(&self) -> &ServiceSettings {
        &self.0.settings
    }

    pub fn data(&self) -> &Path {
        &self.settings().data
    }

    /// The store, which is created if there is none. Check the input first.
    pub fn store(&self) -> Result<Store, ServiceError> {
        self.0.store.get(|| Ok(Store::open(self.data())?))
    }

    /// The store, if there is one. Use cases that only read take a missing store for an empty one.
    pub fn existing_store(&self) -> Result<Option<Store>, ServiceError> {
        if Store::is_absent(self.data()) { Ok(None) } else { self.store().map(Some) }
    }

    /// The store that an export or a backup is made from. An empty file from a mistyped folder must not replace a
    /// good one, so a missing store is an error.
    pub(super) fn source_store(&self) -> Result<Store, ServiceError> {
        self.existing_store()?.ok_or_else(|| StoreError::Absent(self.data().to_owned()).into())
    }

    /// The engine that builds and runs tests. Fails if there is no working sandbox and none was waived.
    pub fn engine(&self) -> Result<Arc<Engine>, ServiceError> {
        self.engine_preferring(BuildTool::Maven)
    }

    /// As `engine`, with the tool for trees that have both builds.
    pub fn engine_preferring(&self, preferred_tool: BuildTool) -> Result<Arc<Engine>, ServiceError> {
        let settings = probe::Settings { preferred_tool, ..self.engine_settings() };
        self.0.engines[preferred_tool as usize].get(|| Ok(Engine::new(&settings)?))
    }

    /// Lets go of the engines. Each ends with its last user, and a new one is made when one is needed.
    pub(super) fn release_engines(&self) {
        self.0.engines.iter().for_each(|engine| *engine.0.lock() = None);
    }

    pub(super) fn engine_settings(&self) -> probe::Settings {
        let ServiceSettings { cache, isolation, launcher, .. } = self.settings().clone();
        probe::Settings { cache, isolation, launcher, preferred_tool: BuildTool::Maven }
    }
}

/// A value that is made on first use. A failure is not remembered, so a server recovers when its cause is fixed.
struct Lazy<T>(Mutex<Option<T>>);

impl<T> Default for Lazy<T> {
    fn default() -> Self {
        Self(Mutex::new(None))
    }
}

impl<T: Clone> Lazy<T> {
    fn get(&self, make: impl FnOnce() -> Result<T, ServiceError>) -> Result<T, ServiceError> {
        let mut slot = self.0.lock();
        let value = slot.take().map_or_else(make, Ok)?;
        Ok(slot.insert(value).clone())
    }
}
