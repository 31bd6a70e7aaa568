//! Where a build tool runs: a work folder, a folder for its downloads, and a way to the gateway.

use std::{collections::BTreeMap, ffi::OsString, path::PathBuf, sync::LazyLock, time::Duration};

use parking_lot::Mutex;
use regex::Regex;

use super::{
    PlanError,
    failure::FailedBuild,
    progress::Progress,
    report::{BuildReport, BuildStep},
};
use crate::{
    git::{File, Tree},
    model::{Control, Event},
    sandbox::{
        self, Exit, Folder, Isolation, Log, MachineFault, Output, Process, Relay, Sandbox, Spec, Timer, retry_faults,
    },
    toolchain::{Gateway, GatewayServer, Jdk},
};

/// The file, at the root of the work folder, to which the report is written.
pub(super) const REPORT: &str = ".regminer-report.json";
/// The time limit of one build. It is generous, as a first run also downloads.
const TIME_LIMIT: Duration = Duration::from_secs(20 * 60);
/// How much of a build's output is shown or kept, beside its end.
const MAX_OUTPUT_BYTES: usize = 1 << 20;
/// Options for JVMs that live a few seconds.
pub(super) const QUICK_JVM: [&str; 6] = [
    "-XX:TieredStopAtLevel=1",
    "-XX:+UseSerialGC",
    "-XX:-UsePerfData",
    "-Xverify:none",
    "-Xmx2g",
    "-XX:MetaspaceSize=256m",
];

/// What a resident tool prints after each build.
const DONE: &str = "regminer: the build is over";
/// After this many builds a resident tool is replaced, as the classes of plugins pile up in it.
const MAX_BUILDS: u32 = 40;
/// How many resident tools a session keeps. A search goes to and fro between commits that need different JDKs.
const MAX_RESIDENTS: usize = 3;

/// Whether a build tool's process ends after one build.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Lifetime {
    Once,
    /// It builds once for each byte of input, and then prints the property `regminer.done`.
    Resident,
}

/// What a build tool's process was started with.
#[derive(PartialEq)]
struct Command {
    program: PathBuf,
    args: Vec<OsString>,
    working_dir: PathBuf,
}

/// A build tool's process, with its way to the gateway.
struct ToolProcess {
    /// The process is reused only for the same.
    command: Command,
    builds: u32,
    process: Process,
    server: GatewayServer,
    _sockets: tempfile::TempDir,
}

/// What a run of a build tool gave.
pub(super) enum ToolAnswer {
    Reported(Box<BuildReport>),
    Failed(FailedBuild),
}

/// What Maven or Gradle is asked to do.
#[derive(Clone, Copy)]
pub(super) struct ToolJob<'a> {
    pub tree: &'a Tree,
    /// The folder of the topmost build file.
    pub root: &'a str,
    /// The JDK that the project is built for.
    pub jdk: u32,
    pub request: &'a BuildRequest,
}

/// How a build tool is run.
#[derive(Clone, Copy)]
pub(super) struct Invocation<'a> {
    /// The JDK that the tool itself runs on.
    pub jdk: &'a Jdk,
    pub lifetime: Lifetime,
    pub request: &'a BuildRequest,
    /// Finds the cause in the log of a failed build.
    pub cause_in: fn(&str) -> String,
}

/// What the tool is to compile and run, as lists of lines by name. If it is empty, the tool reports a plan.
pub(super) type BuildRequest = BTreeMap<&'static str, Vec<String>>;

/// The idle sessions. They are kept so that neither trees nor downloads are copied afresh for each plan.
pub(super) struct SessionPool {
    sandbox: Sandbox,
    gateway: Gateway,
    idle: Mutex<Vec<BuildToolSession>>,
}

impl SessionPool {
    pub fn new(sandbox: Sandbox, gateway: Gateway) -> Self {
        Self { sandbox, gateway, idle: Mutex::default() }
    }

    /// Does `work` in a session. After an error the session is discarded, as the tool may have noted a failed download
    /// as a missing file. After a fault of the machine, the work starts again in another.
    pub fn with<T>(&self, work: impl Fn(&mut BuildToolSession) -> Result<T, PlanError>) -> Result<T, PlanError> {
        retry_faults(|| self.with_one(&work))
    }

    fn with_one<T>(&self, work: impl FnOnce(&mut BuildToolSession) -> Result<T, PlanError>) -> Result<T, PlanError> {
        let idle = self.idle.lock().pop();
        let mut session = match idle {
            Some(session) => session,
            None => BuildToolSession {
                project: self.sandbox.folder()?,
                downloads: self.sandbox.folder()?,
                port: None,
                residents: Vec::new(),
                sandbox: self.sandbox.clone(),
                gateway: self.gateway.clone(),
            },
        };
        let result = work(&mut session)?;
        // What earlier builds have downloaded counts against the limit of the next.
        if sandbox::disk_usage(session.downloads.path()) < sandbox::MAX_DOWNLOAD_BYTES / 4 {
            self.idle.lock().push(session);
        }
        Ok(result)
    }
}

/// A work folder and a download folder for a build tool, with those of its processes that are resident.
pub(super) struct BuildToolSession {
    pub sandbox: Sandbox,
    gateway: Gateway,
    /// The longest unused comes first. They are before the folders, so that they end before those are deleted.
    residents: Vec<ToolProcess>,
    project: Folder,
    downloads: Folder,
    /// Gradle files its downloads under the address of their repository, so that is kept where it can be.
    port: Option<u16>,
}

impl BuildToolSession {
    pub fn project(&self) -> &Folder {
        &self.project
    }

    pub fn downloads(&self) -> &Folder {
        &self.downloads
    }

    /// Puts a file of ours in the download folder, in place of the last one.
    pub fn put_among_downloads(&mut self, path: &str, file: File) -> Result<(), PlanError> {
        Ok(self.downloads.sync(&Tree::from_iter([(path, file)]))?)
    }

    /// Runs a build tool with the gateway's address in `REGMINER_GATEWAY`. `complete` adds the tool's own arguments. In
    /// the log, paths are those of the tree.
    pub fn ask(
        &mut self,
        tree: &Tree,
        files: impl IntoIterator<Item = (String, File)>,
        Invocation { jdk, lifetime, request, cause_in }: Invocation,
        control: &Control,
        complete: impl FnOnce(&mut Spec),
    ) -> Result<ToolAnswer, PlanError> {
        let mut tree = tree.clone();
        tree.remove(REPORT);
        files.into_iter().for_each(|(path, file)| tree.insert(path, file));
        self.project.restore()?;
        self.project.sync(&tree)?;

        let mut spec = Spec::new(jdk.home.join("bin/java"), &self.project);
        let variables =
            [("JAVA_HOME", jdk.home.display().to_string()), ("LC_ALL", "C.UTF-8".into()), ("TZ", "UTC".into())];
        spec.env.extend(variables.map(|(name, value)| (name.to_owned(), value)));
        spec.readable.extend(jdk.mounts.iter().cloned());
        spec.writable.push(&self.downloads);
        spec.args(QUICK_JVM).args([format!("-Duser.home={}", self.project.home().display())]);
        spec.args((lifetime == Lifetime::Resident).then(|| format!("-Dregminer.done={DONE}")));
        spec.args(request.iter().map(|(name, lines)| format!("-Dregminer.request.{name}={}", lines.join("\n"))));
        complete(&mut spec);

        let command =
            Command { program: spec.program.clone(), args: spec.args.clone(), working_dir: spec.working_dir.clone() };
        // A tool's own folder may have been deleted for another's tree.
        self.residents.retain(|it| it.command.working_dir == command.working_dir);
        let mut same = self.residents.extract_if(.., |it| it.command == command).next();
        let mut running = match same.take_if(|it| it.builds < MAX_BUILDS && it.process.resume()) {
            Some(running) => running,
            None => {
                drop(same);
                let sockets = tempfile::tempdir().map_err(PlanError::io("create a temporary folder"))?;
                let mut relay = Relay::to(&sockets.path().join("gateway"))?;
                if self.sandbox.isolation() == Isolation::Bubblewrap {
                    relay.port = *self.port.get_or_insert(relay.port);
                }
                let server = self.gateway.serve(&relay.socket, control)?;
                spec.env.insert("REGMINER_GATEWAY".into(), format!("http://127.0.0.1:{}/", relay.port));
                spec.relay = Some(relay);
                ToolProcess {
                    command,
                    builds: 0,
                    process: self.sandbox.spawn(&spec, control)?,
                    server,
                    _sockets: sockets,
                }
            }
        };
        let root = format!("{}/", self.project.path().display());
        let mut printed = String::new();
        let mut is_cut = false;
        let mut timer = Timer::start(TIME_LIMIT).excluding(self.gateway.throttled_time());
        let (exit, log) = running.build(lifetime, &mut timer, control, |line| {
            is_cut |= printed.len() + line.len() >= MAX_OUTPUT_BYTES;
            if !is_cut {
                let text = format!("{}\n", line.replace(&root, ""));
                printed += &text;
                if request.contains_key("tests") {
                    control.emit(Event::Console { text });
                }
            }
        })?;
        if let Some(failure) = running.server.network_failure() {
            return Err(PlanError::Network(failure));
        }
        running.process.check_disk()?;
        running.process.park();
        self.residents.extend(exit.is_none().then_some(running));
        self.residents.drain(..self.residents.len().saturating_sub(MAX_RESIDENTS));
        let exit = exit.unwrap_or(Exit::Code(1));

        let log = log.replace(&root, "");
        // A generator that fails makes the run fail, but leaves a report.
        let written = self.project.read(REPORT).ok();
        let report: Option<BuildReport> = written.as_ref().and_then(|bytes| serde_json::from_slice(bytes).ok());
        if let Some(fault) = fault_of_build(exit, &log, report.as_ref(), &timer) {
            return Err(fault.into());
        }
        if let Some(report) = report {
            return Ok(ToolAnswer::Reported(Box::new(BuildReport { log, ..report })));
        }
        // Higher codes stand for signals, as when the JVM crashes.
        if written.is_some() && matches!(exit, Exit::Code(..128)) {
            let whole = if is_cut { format!("{printed}[...]\n{log}") } else { printed };
            tracing::debug!("the build failed:\n{whole}");
            return Ok(ToolAnswer::Failed(FailedBuild::new(&cause_in(&log), &whole)));
        }
        let lines: Vec<_> = log.lines().filter(|line| !line.is_empty() && !line.starts_with('\t')).collect();
        let cause = format!("{exit}: {}", lines[lines.len().saturating_sub(8)..].join(" "));
        if exit == Exit::TimedOut {
            return Err(PlanError::TimedOut(cause));
        }
        Err(PlanError::Tool { tool: "the build tool".into(), cause })
    }
}

/// The fault of the machine that ended the tool or a JVM that it started, or that may have failed its tests.
fn fault_of_build(exit: Exit, log: &str, report: Option<&BuildReport>, timer: &Timer) -> Option<MachineFault> {
    /// How Surefire, Maven's other plugins and Gradle report the end of a process.
    static EXIT_CODE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"[Ee]xit (?:[Cc]ode|value):? (\d+)").expect("the pattern is fixed"));
    let work = report.map(|report| &report.work);
    let failure = work.and_then(|work| work.failure.as_ref());
    let failed_run = failure.filter(|failure| failure.step == BuildStep::Run).map(|failure| &failure.cause);
    // What tests print is in the log too, and may be anything.
    let has_run_tests = failed_run.is_some() || work.is_some_and(|work| !work.cases.is_empty());
    let said = if has_run_tests { failed_run.map_or("", String::as_str) } else { log };
    // The tool itself kills a test JVM that is out of time.
    let is_overdue = failed_run.is_some_and(|cause| cause.to_lowercase().contains("timeout"));
    let codes = EXIT_CODE.captures_iter(said).filter(|_| !is_overdue).filter_map(|found| found[1].parse().ok());
    let ended = [exit].into_iter().chain(codes.map(Exit::Code)).find_map(|exit| MachineFault::of_exit(exit, said));
    let is_starved = failed_run.is_some() && timer.was_paused() || is_overdue && timer.was_starved();
    ended.or(is_starved.then_some(MachineFault::Starved))
}

impl ToolProcess {
    /// How the process ended, if it did, and the end of what it printed.
    fn build(
        &mut self,
        lifetime: Lifetime,
        timer: &mut Timer,
        control: &Control,
        mut on_line: impl FnMut(&str),
    ) -> Result<(Option<Exit>, String), PlanError> {
        self.builds += 1;
        self.server.renew(control);
        match lifetime {
            Lifetime::Once => self.process.close_input(),
            Lifetime::Resident => self.process.send(b"\n"),
        }
        let mut log = Log::default();
        let mut progress = Progress::new(control);
        loop {
            match self.process.next(timer, control)? {
                Output::Line(line) if lifetime == Lifetime::Resident && line == DONE => {
                    tracing::trace!(pid = self.process.id(), wall_ms = timer.spent().as_millis(), "build tool replied");
                    self.process.cpu_time();
                    return Ok((None, log.into_text()));
                }
                Output::Line(line) if progress.show(&line) => {}
                Output::Line(line) => {
                    on_line(&line);
                    log.push(&line);
                }
                Output::Ended(exit) => return Ok((Some(exit), log.into_text())),
            }
        }
    }
}
