//! How is a stranger's program run? Every child process starts here, under bubblewrap.

mod bubblewrap;
mod diagnosis;
mod enter;
mod exit;
mod fault;
mod folder;
mod memory;
mod process;
mod quota;
mod timer;
mod usage;
mod user_git;

use std::{
    collections::BTreeMap,
    ffi::OsString,
    fs, io,
    net::{Ipv4Addr, TcpListener},
    path::{Path, PathBuf},
    process::Command,
    sync::Arc,
    time::Duration,
};

pub use enter::enter_if_asked;
pub use exit::Exit;
pub use fault::{MachineFault, MaybeFault, retry_faults};
pub use folder::Folder;
pub use process::{Finished, Log, MAX_LINE_BYTES, Output, Process};
pub use quota::{MAX_DOWNLOAD_BYTES, disk_usage};
pub use timer::Timer;
pub use usage::thread_cpu_time;
pub use user_git::run_user_git;

use self::memory::{BUDGET_VARIABLE, MemoryPool};
use crate::model::{Cancelled, Control, ErrorKind};

#[derive(Debug, thiserror::Error)]
pub enum SandboxError {
    #[error(
        "the sandbox does not work here ({cause}).\n{advice}\n\
         If you trust the project, --no-sandbox runs its code without a sandbox."
    )]
    Unavailable { cause: String, advice: String },
    #[error("{BUDGET_VARIABLE} must be a number of mebibytes, such as 4096")]
    BadBudget,
    #[error("cannot {doing}: {source}")]
    Io { doing: String, source: io::Error },
    #[error(transparent)]
    Fault(#[from] MachineFault),
    #[error(transparent)]
    Cancelled(#[from] Cancelled),
}

impl MaybeFault for SandboxError {
    fn fault(&self) -> Option<MachineFault> {
        if let Self::Fault(fault) = self { Some(*fault) } else { None }
    }
}

impl SandboxError {
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Cancelled(_) => ErrorKind::Cancelled,
            Self::BadBudget => ErrorKind::BadInput,
            Self::Unavailable { .. } | Self::Io { .. } | Self::Fault(_) => ErrorKind::Environment,
        }
    }

    fn unavailable(cause: String) -> Self {
        Self::Unavailable { advice: diagnosis::Host::current().advice(&cause), cause }
    }

    fn io(doing: impl Into<String>) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::Io { doing: doing.into(), source }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Isolation {
    Bubblewrap,
    /// Limits still apply, but the program sees what the user sees.
    None,
}

/// What to run. Paths are the same inside the sandbox as outside it.
pub struct Spec<'a> {
    pub program: PathBuf,
    pub args: Vec<OsString>,
    /// The whole environment, but for defaults for `PATH`, `HOME` and `TMPDIR`.
    pub env: BTreeMap<String, String>,
    /// The work folder, which is writable, and supplies the home and temporary folders.
    pub folder: &'a Folder,
    pub working_dir: PathBuf,
    /// Visible besides `/usr` and the system's libraries.
    pub readable: Vec<PathBuf>,
    pub writable: Vec<&'a Folder>,
    pub relay: Option<Relay>,
}

impl<'a> Spec<'a> {
    pub fn new(program: impl Into<PathBuf>, folder: &'a Folder) -> Self {
        Self {
            program: program.into(),
            args: Vec::new(),
            env: BTreeMap::new(),
            folder,
            working_dir: folder.path().to_owned(),
            readable: Vec::new(),
            writable: Vec::new(),
            relay: None,
        }
    }

    pub fn args(&mut self, args: impl IntoIterator<Item = impl Into<OsString>>) -> &mut Self {
        self.args.extend(args.into_iter().map(Into::into));
        self
    }
}

/// A port on the program's loopback that leads to a Unix socket outside: its only way out.
#[derive(Debug, Clone, serde::Serialize, serde::Deserialize)]
pub struct Relay {
    pub port: u16,
    pub socket: PathBuf,
}

impl Relay {
    pub fn to(socket: &Path) -> Result<Self, SandboxError> {
        // Any port is free in a sandbox; without one, it must be free on the host.
        let free = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).and_then(|listener| listener.local_addr());
        Ok(Self { port: free.map_err(SandboxError::io("find a free port"))?.port(), socket: socket.to_owned() })
    }
}

#[derive(Clone)]
pub struct Sandbox(Arc<SandboxInner>);

struct SandboxInner {
    isolation: Isolation,
    launcher: PathBuf,
    memory: Arc<MemoryPool>,
    scratch: tempfile::TempDir,
    /// Held while this process lives, so that others can tell a scratch folder that was left behind.
    _alive: fs::File,
    /// The id that programs run under when we are root, which is exempt from process limits.
    drop_to: Option<u32>,
}

impl Sandbox {
    /// Checks that programs can be run. `launcher` is the `regminer` binary.
    pub fn new(cache: &Path, isolation: Isolation, launcher: &Path) -> Result<Self, SandboxError> {
        let drop_to = (isolation == Isolation::Bubblewrap && rustix::process::geteuid().is_root())
            .then(|| fastrand::u32(62_000..64_000));
        if drop_to.is_some() {
            // That id has to read the toolchains and jars that we go on to write.
            rustix::process::umask(rustix::fs::Mode::from_raw_mode(0o022));
        }
        let parent = cache.join("scratch");
        let (scratch, alive) =
            folder::claim_scratch(&parent).map_err(SandboxError::io(format!("write to {}", parent.display())))?;
        let memory = MemoryPool::shared().ok_or(SandboxError::BadBudget)?;
        let sandbox = Self(Arc::new(SandboxInner {
            isolation,
            launcher: launcher.to_owned(),
            memory,
            scratch,
            _alive: alive,
            drop_to,
        }));

        let folder = sandbox.folder()?;
        let mut spec = Spec::new("/bin/sh", &folder);
        spec.args(["-c", ": > writable"]);
        match sandbox.run(&spec, Duration::from_secs(60), &Control::silent(), |_| {}) {
            Ok(Finished { exit: Exit::Code(0), .. }) => Ok(sandbox),
            Ok(Finished { exit, log }) => Err(SandboxError::unavailable(format!("{exit}: {}", log.trim()))),
            Err(fault @ SandboxError::Fault(_)) => Err(fault),
            Err(error) => Err(SandboxError::unavailable(error.to_string())),
        }
    }

    pub fn isolation(&self) -> Isolation {
        self.0.isolation
    }

    /// A new, empty work folder. It is deleted when dropped.
    pub fn folder(&self) -> Result<Folder, SandboxError> {
        Folder::create(self.clone()).map_err(SandboxError::io("create a work folder"))
    }

    /// Starts a program that takes requests on its standard input, once there is memory for it. It is killed when
    /// dropped.
    pub fn spawn(&self, spec: &Spec, control: &Control) -> Result<Process, SandboxError> {
        let lease = self.0.memory.admit(control)?;
        let mut command = match self.0.isolation {
            Isolation::Bubblewrap => bubblewrap::command(&self.0.launcher, spec, self.0.drop_to)
                .map_err(SandboxError::io("set up the sandbox"))?,
            Isolation::None => {
                let mut command = Command::new(&self.0.launcher);
                command.args(enter::arguments(None, spec.relay.clone())).current_dir(&spec.working_dir);
                command
            }
        };
        command.arg(&spec.program).args(&spec.args).env_clear();
        command
            .env("PATH", "/usr/local/bin:/usr/bin:/bin")
            .env("HOME", spec.folder.home())
            .env("TMPDIR", spec.folder.tmp());
        // The launcher hands these on once it is confined: `LD_PRELOAD` must not reach it or bubblewrap.
        command.envs(spec.env.iter().map(|(name, value)| (format!("{}{name}", enter::ENV_PREFIX), value)));
        let name = command.get_program().display().to_string();
        let folders = [&spec.folder].into_iter().chain(&spec.writable).map(|folder| folder.private().to_owned());
        let process = Process::start(command, quota::Quota::new(folders.collect()), lease)
            .map_err(SandboxError::io(format!("start {name}")))?;
        tracing::debug!(pid = process.id(), program = %spec.program.display(), args = ?spec.args, "process started");
        Ok(process)
    }

    /// Runs a program to its end, handing each line that it prints to `on_line`. After a fault of the machine it is
    /// started again, so it must be able to go over its own unfinished work.
    pub fn run(
        &self,
        spec: &Spec,
        limit: Duration,
        control: &Control,
        mut on_line: impl FnMut(&str),
    ) -> Result<Finished, SandboxError> {
        retry_faults(|| self.run_once(spec, limit, control, &mut on_line))
    }

    /// As [`Self::run`], but a fault of the machine is returned at once.
    pub fn run_once(
        &self,
        spec: &Spec,
        limit: Duration,
        control: &Control,
        on_line: impl FnMut(&str),
    ) -> Result<Finished, SandboxError> {
        self.spawn(spec, control)?.finish(limit, control, on_line)
    }
}
