//! What a user may add to the JVMs that run a regression's tests, and what is kept of their runs.

use std::{
    fs, io,
    path::{Path, PathBuf},
    time::Duration,
};

use super::{JvmError, Jvms, agent::MANIFEST};
use crate::{
    git::{File, Tree},
    model::Control,
    sandbox::{Exit, Folder},
    toolchain::Jdk,
};

/// How long the shutdown hooks of a user's agents may take, before the scale for time limits.
pub(super) const SHUTDOWN_LIMIT: Duration = Duration::from_secs(10);
/// Follows our default of the first tier alone.
pub const OPTIMIZING_COMPILER: &str = "-XX:TieredStopAtLevel=4";

/// These name the user's own files and run the user's code, so no request to a server can hold them.
#[derive(Debug, Clone, Default, PartialEq, clap::Args)]
#[command(next_help_heading = "Your own tools")]
pub struct UserOptions {
    /// An argument for the JVM of the tests; may be repeated
    #[arg(long = "jvm-arg", value_name = "ARG", allow_hyphen_values = true)]
    pub jvm_args: Vec<String>,
    /// A Java agent for the JVM of the tests; may be repeated
    #[arg(long = "agent", value_name = "JAR[=OPTIONS]")]
    pub agents: Vec<UserAgent>,
    /// Save each run's output, and the files that it wrote, in this folder
    #[arg(long, value_name = "DIR")]
    pub keep: Option<PathBuf>,
    /// Multiply regminer's time limits by this
    #[arg(long, value_name = "FACTOR", value_parser = time_scale)]
    pub time_scale: Option<f64>,
    /// Turn on the JVM's optimising compiler, under which bugs of visibility show
    #[arg(long)]
    pub optimize: bool,
    /// Run a race without its schedule
    #[arg(long)]
    pub no_schedule: bool,
}

fn time_scale(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|scale| (0.01..=1000.0).contains(scale)).ok_or("give a number from 0.01 to 1000")
}

#[derive(Debug, Clone, PartialEq)]
pub struct UserAgent {
    jar: PathBuf,
    /// With the `=` before them, or empty.
    options: String,
}

impl From<&str> for UserAgent {
    fn from(text: &str) -> Self {
        let (jar, options) = text.split_at(text.find('=').unwrap_or(text.len()));
        Self { jar: jar.into(), options: options.into() }
    }
}

impl UserOptions {
    /// Whether the tests run as recorded, so that what they do may decide a status.
    pub fn changes_nothing(&self) -> bool {
        *self == Self { keep: self.keep.clone(), ..Self::default() }
    }

    /// Whether anything is asked of the JVM itself. A project's build tool starts its own.
    pub fn concerns_jvm(&self) -> bool {
        *self != Self { no_schedule: self.no_schedule, ..Self::default() }
    }

    /// The options as they are typed, each word after a space.
    pub fn words(&self) -> impl Iterator<Item = String> {
        let mut words: Vec<_> = self.jvm_args.iter().map(|arg| format!("--jvm-arg={arg}")).collect();
        words.extend(self.agents.iter().map(|agent| format!("--agent={}{}", agent.jar.display(), agent.options)));
        words.extend(self.keep.iter().map(|dir| format!("--keep={}", dir.display())));
        words.extend(self.time_scale.map(|scale| format!("--time-scale={scale}")));
        words.extend(self.optimize.then(|| "--optimize".into()));
        words.extend(self.no_schedule.then(|| "--no-schedule".into()));
        words.into_iter().map(|word| format!(" {}", shlex::try_quote(&word).unwrap_or_default()))
    }

    pub(super) fn scaled(&self, limit: Duration) -> Duration {
        limit.mul_f64(self.time_scale.unwrap_or(1.0)).max(Duration::from_millis(1))
    }

    /// Whether something of the user's may be in the JVM, and have output to write as that ends.
    pub(super) fn needs_shutdown(&self) -> bool {
        !self.jvm_args.is_empty() || !self.agents.is_empty()
    }

    /// The agents' jars, each in a folder of its own and under its own name, which its manifest may rely on.
    pub(super) fn agent_files(&self) -> Result<Tree, JvmError> {
        let read = |agent: &UserAgent| agent.read().map_err(JvmError::at(&agent.jar));
        self.agents.iter().enumerate().map(|(at, agent)| Ok((agent.place(at), File::of(read(agent)?)))).collect()
    }

    /// The arguments for a JVM, given the folder that holds the [agents' files](Self::agent_files).
    pub(super) fn arguments(&self, agents: &Path) -> Vec<String> {
        let attach = |(at, agent): (usize, &UserAgent)| {
            format!("-javaagent:{}{}", agents.join(agent.place(at)).display(), agent.options)
        };
        let mut arguments = Vec::from_iter(self.optimize.then(|| OPTIMIZING_COMPILER.to_owned()));
        arguments.extend(self.agents.iter().enumerate().map(attach).chain(self.jvm_args.iter().cloned()));
        if self.needs_shutdown() {
            arguments.push(format!("-Dregminer.shutdownMillis={}", self.scaled(SHUTDOWN_LIMIT).as_millis()));
        }
        arguments
    }

    /// Fails if the JVM refuses the user's arguments, which would otherwise look like a crash of the test.
    pub(super) fn check(&self, jvms: &Jvms, jdk: &Jdk, folder: &Folder, control: &Control) -> Result<(), JvmError> {
        if self.jvm_args.is_empty() {
            return Ok(());
        }
        let mut java = jvms.tool("java", jdk, folder);
        java.args(&self.jvm_args).args(["-version"]);
        let finished = jvms.sandbox.run(&java, self.scaled(SHUTDOWN_LIMIT), control, |_| {})?;
        match finished.exit {
            Exit::Code(1..) => Err(JvmError::BadArguments { jdk: jdk.major, log: finished.log.trim().into() }),
            _ => Ok(()),
        }
    }

    /// Saves a run that has ended, as the next numbered folder, if the user wants runs kept.
    pub(super) fn keep_run(&self, output: &str, folder: &Folder) -> Result<(), JvmError> {
        let Some(keep) = &self.keep else { return Ok(()) };
        let mut files = folder.all_written()?;
        files.insert("output.txt", File::of(output));
        let save = || {
            fs::create_dir_all(keep)?;
            let mut number = 1;
            while fs::create_dir(keep.join(number.to_string()))
                .is_err_and(|it| it.kind() == io::ErrorKind::AlreadyExists)
            {
                number += 1;
            }
            files.iter().try_for_each(|(path, file)| {
                let path = keep.join(number.to_string()).join(&**path);
                path.parent().map_or(Ok(()), fs::create_dir_all)?;
                fs::write(path, file.read()?)
            })
        };
        save().map_err(JvmError::at(keep))
    }
}

impl UserAgent {
    fn read(&self) -> io::Result<Vec<u8>> {
        let bytes = fs::read(&self.jar)?;
        let manifest = io::read_to_string(zip::ZipArchive::new(io::Cursor::new(&bytes))?.by_name(MANIFEST)?)?;
        if !manifest.contains("Premain-Class:") {
            return Err(io::Error::other("it is no Java agent, as its manifest has no Premain-Class"));
        }
        Ok(bytes)
    }

    fn place(&self, number: usize) -> String {
        format!("{number}/{}", self.jar.file_name().unwrap_or_default().display())
    }
}
