//! What can a user ask for? Each use case is written once, as methods of [`Service`] in a file of
//! its own, and the command line and the server only translate.

pub mod analysis;
pub mod annotations;
mod backup;
pub mod browsing;
mod catalogues;
pub mod curation;
pub mod d4j;
pub mod doctor;
pub mod dump;
mod error;
pub mod evaluation;
pub mod import;
pub mod jobs;
mod lists;
mod merge;
pub mod mining;
mod numbers;
pub mod packages;
pub mod projects;
pub mod regressions;
pub mod replay;
pub mod reports;
pub mod reproduction;
mod run_log;
pub mod runs;
pub mod sources;
pub mod statistics;
pub mod suite;
mod swe_bench;
pub mod tokens;
mod turns;
mod unbuilt;
pub mod verification;
pub mod workspaces;

use std::{
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError},
};

pub use error::ServiceError;

use crate::{
    build::plan::BuildTool,
    probe::{self, Engine},
    reproduce::Model,
    sandbox::Isolation,
    store::{Store, StoreError},
};

#[derive(Debug, Clone)]
pub struct Settings {
    pub data: PathBuf,
    /// Toolchains and downloads, shared by all data folders.
    pub cache: PathBuf,
    /// A folder of clones, to be used in place of the repositories that records name.
    pub mirror: Option<PathBuf>,
    /// If set, projects come only over https from these hosts, and never from a path.
    pub allowed_hosts: Option<Vec<String>>,
    /// The only model that is ever asked for tests.
    pub model: Option<Model>,
    pub isolation: Isolation,
    /// The `regminer` binary, which sandboxed programs start through.
    pub launcher: PathBuf,
}

/// Opens nothing until it is needed, so that a request with bad input leaves no trace.
#[derive(Clone)]
pub struct Service(Arc<Shared>);

struct Shared {
    settings: Settings,
    downloads: packages::Downloads,
    store: Lazy<Store>,
    /// One for each tool that may be preferred.
    engines: Arc<[Lazy<Arc<Engine>>; 2]>,
}

impl Service {
    pub fn new(settings: Settings) -> Self {
        Self(Arc::new(Shared {
            settings,
            downloads: Default::default(),
            store: Lazy::default(),
            engines: Default::default(),
        }))
    }

    /// On another data folder. It shares the engines, so the cache and the sandbox stay as they are.
    pub fn in_folder(&self, data: PathBuf) -> Self {
        let (settings, engines) = (Settings { data, ..self.settings().clone() }, self.0.engines.clone());
        Self(Arc::new(Shared { settings, downloads: Default::default(), store: Lazy::default(), engines }))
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

    /// The store that an export or a backup is made from. An empty file from a mistyped folder must not replace a
    /// good one, so a missing store is an error.
    fn source_store(&self) -> Result<Store, ServiceError> {
        self.existing_store()?.ok_or_else(|| StoreError::Absent(self.data().to_owned()).into())
    }

    /// Fails if there is no working sandbox and none was waived.
    pub fn engine(&self) -> Result<Arc<Engine>, ServiceError> {
        self.engine_preferring(BuildTool::Maven)
    }

    /// As `engine`, with the tool for trees that have both builds.
    pub fn engine_preferring(&self, preferred_tool: BuildTool) -> Result<Arc<Engine>, ServiceError> {
        let settings = probe::Settings { preferred_tool, ..self.engine_settings() };
        self.0.engines[preferred_tool as usize].get(|| Ok(Engine::new(&settings)?))
    }

    fn engine_settings(&self) -> probe::Settings {
        let Settings { cache, isolation, launcher, .. } = self.settings().clone();
        probe::Settings { cache, isolation, launcher, preferred_tool: BuildTool::Maven }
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
