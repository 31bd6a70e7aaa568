//! What does this test do on this tree? From a tree and a test to a verdict, with migration and caching.

mod dependencies;
mod executor;
mod failure;
pub mod jdk;
mod judge;
pub mod limits;
mod migrate;
mod planned_tree;
mod planning;
pub mod race;
mod sampler;
mod sites;
mod state;
mod timeouts;
mod version;

use std::{
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

pub use dependencies::Dependencies;
pub use executor::{Base, Compile, Executor, Prepared, Run};
pub use failure::{BuildError, BuildFailure};
pub use judge::verdict;
pub use migrate::{Breadth, MigratedTests, TestFile, TestIndex, TestMigrator, cut_to};
pub use planned_tree::{OtherLanguages, PlannedTree};
pub use planning::{Focus, Lender, Planning};
pub use sampler::{Flakiness, Sample, Sampler, Suspicion};
use serde::{Deserialize, Serialize};
pub use timeouts::Timeouts;
use utoipa::ToSchema;
pub use version::RunnableVersion;

pub use crate::jvm::{CoverageKind, JvmKind, RunSpec, UserOptions};
use crate::{
    build::{
        ClassCache,
        plan::{BuildTool, PlanError, Planner},
    },
    git::GitError,
    jvm::{Jars, JvmError, Jvms},
    model::{Cancelled, ErrorKind, Scope},
    sandbox::{Isolation, MachineFault, MaybeFault, Sandbox, SandboxError},
    toolchain::{Gateway, GatewayError, Toolchains},
};

/// A failure that says nothing about the project or its test. Those are verdicts.
#[derive(Debug, thiserror::Error)]
pub enum ProbeError {
    #[error(transparent)]
    Sandbox(#[from] SandboxError),
    #[error(transparent)]
    Gateway(#[from] GatewayError),
    #[error(transparent)]
    Jvm(#[from] JvmError),
    #[error(transparent)]
    Plan(#[from] PlanError),
    #[error(transparent)]
    Git(#[from] GitError),
    #[error("cannot read or write the cache or a project's files: {0}")]
    Io(#[from] io::Error),
    #[error(transparent)]
    Cancelled(#[from] Cancelled),
}

impl ProbeError {
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Sandbox(error) => error.kind(),
            Self::Gateway(error) => error.kind(),
            Self::Jvm(error) => error.kind(),
            Self::Plan(error) => error.kind(),
            Self::Git(error) => error.kind(),
            Self::Io(_) => ErrorKind::Environment,
            Self::Cancelled(_) => ErrorKind::Cancelled,
        }
    }

    pub fn scope(&self) -> Scope {
        let fault = match self {
            Self::Sandbox(error) => error.fault(),
            Self::Jvm(error) => error.fault(),
            Self::Plan(PlanError::Tool { .. } | PlanError::Network { .. }) => return Scope::Commit,
            Self::Plan(error) => error.fault(),
            Self::Git(_) => return Scope::Repository,
            Self::Gateway(_) | Self::Io(_) | Self::Cancelled(_) => None,
        };
        // One commit's tests may be what exhausts the machine.
        if fault.is_some_and(|fault| fault != MachineFault::DiskFull) { Scope::Commit } else { Scope::Machine }
    }
}

/// What runs the tests.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum EngineChoice {
    /// javac and the test framework, and the build tool only for what they cannot do
    #[default]
    Auto,
    /// The project's own Maven or Gradle
    BuildTool,
}

pub struct Settings {
    /// The folder for toolchains, downloads and classes.
    pub cache: PathBuf,
    pub isolation: Isolation,
    /// The `regminer` binary.
    pub launcher: PathBuf,
    /// For trees that have both builds.
    pub preferred_tool: BuildTool,
}

/// What all executors of a process share. Making one checks that the sandbox works, and downloads nothing.
pub struct Engine {
    pub jvms: Arc<Jvms>,
    pub classes: Arc<ClassCache>,
    pub planner: Planner,
}

impl Engine {
    pub fn new(settings: &Settings) -> Result<Arc<Self>, ProbeError> {
        let cache: &Path = &std::path::absolute(&settings.cache)?;
        let sandbox = Sandbox::new(cache, settings.isolation, &settings.launcher)?;
        let toolchains = Toolchains::new(cache);
        let gateway = Gateway::new(cache)?;
        let jars = Jars::new(cache)?;
        let planner = Planner::new(cache, sandbox.clone(), toolchains.clone(), gateway.clone(), jars.clone());
        Ok(Arc::new(Self {
            planner: planner.prefer(settings.preferred_tool),
            jvms: Arc::new(Jvms::new(cache, sandbox, toolchains, gateway, jars)),
            classes: Arc::new(ClassCache::open(cache)?),
        }))
    }
}
