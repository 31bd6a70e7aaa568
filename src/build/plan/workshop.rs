//! Where a build tool runs: a work folder, a folder for its downloads, and a way to the gateway.

use std::{collections::BTreeMap, sync::Mutex, time::Duration};

use super::{PlanError, memo::locked, report::Report};
use crate::{
    git::{File, Tree},
    model::{Control, Event},
    sandbox::{Exit, Finished, Folder, Isolation, Relay, Sandbox, Spec},
    toolchain::{Gateway, Jdk},
};

/// The file, at the root of the work folder, to which the report is written.
pub(super) const REPORT: &str = ".regminer-report.json";
/// Generous, as a first run also downloads.
const TIME_LIMIT: Duration = Duration::from_secs(20 * 60);
const MAX_CONSOLE_BYTES: usize = 1 << 20;
/// For JVMs that live a few seconds.
pub(super) const QUICK_JVM: [&str; 5] =
    ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-Xverify:none", "-Xmx1g"];

/// A report, or in one line why the build gave none.
pub(super) type Answer = Result<Report, String>;

/// What the tool is to compile and run, as lists of lines by name. If it is empty, the tool reports a plan.
pub(super) type Order = BTreeMap<&'static str, Vec<String>>;

/// Idle workshops are kept, so that neither trees nor downloads are copied afresh for each plan.
pub(super) struct Workshops {
    sandbox: Sandbox,
    gateway: Gateway,
    idle: Mutex<Vec<Workshop>>,
}

impl Workshops {
    pub fn new(sandbox: Sandbox, gateway: Gateway) -> Self {
        Self { sandbox, gateway, idle: Mutex::default() }
    }

    /// After an error the workshop is discarded: the tool may have noted a failed download as a missing file.
    pub fn with<T>(&self, work: impl FnOnce(&mut Workshop) -> Result<T, PlanError>) -> Result<T, PlanError> {
        let idle = locked(&self.idle).pop();
        let mut workshop = match idle {
            Some(workshop) => workshop,
            None => Workshop {
                project: self.sandbox.folder()?,
                downloads: self.sandbox.folder()?,
                port: None,
                sandbox: self.sandbox.clone(),
                gateway: self.gateway.clone(),
            },
        };
        let result = work(&mut workshop)?;
        locked(&self.idle).push(workshop);
        Ok(result)
    }
}

pub(super) struct Workshop {
    pub sandbox: Sandbox,
    gateway: Gateway,
    project: Folder,
    downloads: Folder,
    /// Gradle files its downloads under the address of their repository, so that is kept where it can be.
    port: Option<u16>,
}

impl Workshop {
    pub fn project(&self) -> &Folder {
        &self.project
    }

    pub fn downloads(&self) -> &Folder {
        &self.downloads
    }

    /// Runs `java` on a tree, with `files` laid over it and the gateway's address in `REGMINER_GATEWAY`.
    /// A build that fails gives its log, in which paths are those of the tree.
    pub fn ask(
        &mut self,
        tree: &Tree,
        files: impl IntoIterator<Item = (String, File)>,
        jdk: &Jdk,
        order: &Order,
        control: &Control,
        complete: impl FnOnce(&mut Spec),
    ) -> Result<Result<Report, String>, PlanError> {
        let mut tree = tree.clone();
        tree.remove(REPORT);
        files.into_iter().for_each(|(path, file)| tree.insert(path, file));
        self.project.restore()?;
        self.project.sync(&tree)?;

        let sockets = tempfile::tempdir().map_err(PlanError::io("create a temporary folder"))?;
        let mut relay = Relay::to(&sockets.path().join("gateway"))?;
        if self.sandbox.isolation() == Isolation::Bubblewrap {
            relay.port = *self.port.get_or_insert(relay.port);
        }
        let guard = self.gateway.serve(&relay.socket, control)?;
        let mut spec = Spec::new(jdk.home.join("bin/java"), &self.project);
        spec.env.extend(
            [
                ("REGMINER_GATEWAY", format!("http://127.0.0.1:{}/", relay.port)),
                ("JAVA_HOME", jdk.home.display().to_string()),
                ("LC_ALL", "C.UTF-8".into()),
                ("TZ", "UTC".into()),
            ]
            .map(|(name, value)| (name.to_owned(), value)),
        );
        spec.relay = Some(relay);
        spec.readable.extend(jdk.mounts.iter().cloned());
        spec.writable.push(&self.downloads);
        spec.args(QUICK_JVM).args([format!("-Duser.home={}", self.project.home().display())]);
        spec.args(order.iter().map(|(name, lines)| format!("-Dregminer.order.{name}={}", lines.join("\n"))));
        complete(&mut spec);
        let root = format!("{}/", self.project.path().display());
        let mut passed_on = 0;
        let show = |line: &str| {
            passed_on += line.len() + 1;
            if order.contains_key("tests") && passed_on < MAX_CONSOLE_BYTES {
                control.emit(Event::Console { text: format!("{}\n", line.replace(&root, "")) });
            }
        };
        let Finished { exit, log } = self.sandbox.run(&spec, TIME_LIMIT, control, show)?;
        if let Some(failure) = guard.network_failure() {
            return Err(PlanError::Network(failure));
        }

        let log = log.replace(&root, "");
        // A generator that fails makes the run fail, but leaves a report.
        let written = self.project.read(REPORT).ok();
        if let Some(report) = written.as_ref().and_then(|bytes| serde_json::from_slice(bytes).ok()) {
            return Ok(Ok(Report { log, ..report }));
        }
        // Higher codes stand for signals, as when memory runs out.
        if written.is_some() && matches!(exit, Exit::Code(..128)) {
            return Ok(Err(log));
        }
        let lines: Vec<_> = log.lines().filter(|line| !line.is_empty() && !line.starts_with('\t')).collect();
        let cause = format!("{exit}: {}", lines[lines.len().saturating_sub(8)..].join(" "));
        Err(PlanError::Tool { tool: "the build tool".into(), cause })
    }
}
