//! How are sources compiled and tests run? Resident and fresh JVMs, and our own Java that runs in them.

mod agent;
mod compiler;
mod jars;
mod recording;
mod report;
mod runner;
mod spec;
mod threads;
mod user_options;
mod wire;
mod worker;

use std::{
    collections::HashMap,
    io,
    path::{Path, PathBuf},
};

pub use agent::{AgentJars, AgentKit, agent_argument};
pub use compiler::{CompileError, CompiledClass, Compiler, JavacError, PROCESSOR_SERVICE, Products, processor_files};
pub use jars::{Jars, pack, write_shared};
use parking_lot::Mutex;
pub use recording::{CodeUnit, Extent, Recording, Spectrum};
pub use report::{Case, CaseStatus, Ending, RunReport};
pub use runner::{TestProgram, TestRunner, default_options};
pub use spec::{CoverageKind, JvmKind, RunSpec};
pub use threads::{Frame, Pause, ThreadReport, Visit, VisitedSite, WaitingThread};
pub use user_options::{OPTIMIZING_COMPILER, UserOptions};
pub use worker::{CORE_SOURCES, JavaFile, driver_class, driver_source};

use crate::{
    model::{Cancelled, ClasspathEntry, Control, ErrorKind},
    sandbox::{Folder, MachineFault, MaybeFault, Sandbox, SandboxError, Spec},
    toolchain::{Gateway, GatewayError, Jdk, ToolchainError, Toolchains},
};

#[derive(Debug, thiserror::Error)]
pub enum JvmError {
    #[error(transparent)]
    Sandbox(#[from] SandboxError),
    #[error(transparent)]
    Toolchain(#[from] ToolchainError),
    #[error(transparent)]
    Gateway(#[from] GatewayError),
    #[error("the Maven repositories do not have {0}, which regminer needs; check the mirrors in ~/.m2/settings.xml")]
    MissingLibrary(&'static str),
    #[error("JDK {jdk} cannot build or start regminer's own Java worker; check that JDK. It said: {log}")]
    Worker { jdk: u32, log: String },
    #[error(
        "JDK {jdk} does not start with your --jvm-arg. It sees none of your files but those of --agent. It said: {log}"
    )]
    BadArguments { jdk: u32, log: String },
    #[error("cannot use {}: {source}", path.display())]
    UserFile { path: PathBuf, source: io::Error },
    #[error("cannot read or write the cache or a project's files: {0}")]
    Io(#[from] io::Error),
    #[error(transparent)]
    Cancelled(#[from] Cancelled),
}

impl From<MachineFault> for JvmError {
    fn from(fault: MachineFault) -> Self {
        Self::Sandbox(fault.into())
    }
}

impl MaybeFault for JvmError {
    fn fault(&self) -> Option<MachineFault> {
        if let Self::Sandbox(error) = self { error.fault() } else { None }
    }
}

impl JvmError {
    fn at(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::UserFile { path: path.to_owned(), source }
    }

    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Sandbox(error) => error.kind(),
            Self::Toolchain(error) => error.kind(),
            Self::Gateway(error) => error.kind(),
            Self::Cancelled(_) => ErrorKind::Cancelled,
            Self::BadArguments { .. } => ErrorKind::BadInput,
            Self::UserFile { source, .. } if source.kind() != io::ErrorKind::StorageFull => ErrorKind::BadInput,
            Self::UserFile { .. } | Self::MissingLibrary(_) | Self::Worker { .. } | Self::Io(_) => {
                ErrorKind::Environment
            }
        }
    }
}

/// What all compilers and test runners of a process share.
pub struct Jvms {
    pub sandbox: Sandbox,
    pub jars: Jars,
    toolchains: Toolchains,
    gateway: Gateway,
    /// Notes which jars were built from which of our Java sources.
    workers_dir: PathBuf,
    jdks: Mutex<HashMap<u32, Jdk>>,
    building: Mutex<()>,
}

impl Jvms {
    pub fn new(cache: &Path, sandbox: Sandbox, toolchains: Toolchains, gateway: Gateway, jars: Jars) -> Self {
        let workers_dir = cache.join("workers");
        Self { sandbox, jars, toolchains, gateway, workers_dir, jdks: Mutex::default(), building: Mutex::default() }
    }

    pub fn jdk(&self, major: u32, control: &Control) -> Result<Jdk, JvmError> {
        let mut jdks = self.jdks.lock();
        if let Some(jdk) = jdks.get(&major) {
            return Ok(jdk.clone());
        }
        let jdk = self.toolchains.jdk(major, control)?;
        jdks.insert(major, jdk.clone());
        Ok(jdk)
    }

    pub fn installed_jdks(&self) -> Vec<Jdk> {
        self.toolchains.installed_jdks()
    }

    /// One of the JDK's programs, set up to see the JDK and the jars.
    pub fn tool<'a>(&self, name: &str, jdk: &Jdk, folder: &'a Folder) -> Spec<'a> {
        let mut spec = Spec::new(jdk.home.join("bin").join(name), folder);
        spec.readable.extend(jdk.mounts.iter().cloned().chain([self.jars.dir().to_owned()]));
        spec.env.insert("JAVA_HOME".into(), jdk.home.display().to_string());
        spec.env.insert("PATH".into(), format!("{}/bin:/usr/local/bin:/usr/bin:/bin", jdk.home.display()));
        spec.env.insert("LC_ALL".into(), "C.UTF-8".into());
        spec
    }

    /// Where the files of a class path entry are, for a tree that lies in `folder`.
    pub fn locate(&self, entry: &ClasspathEntry, jdk: &Jdk, folder: &Folder) -> Vec<String> {
        let paths = match entry {
            ClasspathEntry::JdkTools => ClasspathEntry::JDK_TOOLS.map(|jar| jdk.home.join("lib").join(jar)).into(),
            ClasspathEntry::Jar(jar) => vec![self.jars.path(jar)],
            ClasspathEntry::Output(path) | ClasspathEntry::File(path) => vec![folder.path().join(path)],
        };
        paths.iter().map(|path| path.display().to_string()).collect()
    }
}
