//! Runs compiled tests, in a resident JVM or a fresh one, in a work folder that is restored each time.

use std::{collections::HashSet, sync::Arc, time::Duration};

use serde::Deserialize;

use super::{
    JvmError, Jvms, driver_class,
    wire::{IdleJvms, Reply, Request, Wire},
};
use crate::{
    git::Tree,
    model::{ClasspathEntry, Control, Event, Jar, Launch, Recipe, TestId},
    sandbox::{Exit, Folder, MachineFault, Spec, Timer, retry_faults},
    toolchain::Jdk,
};

/// The JVM enforces the test's limit. This much more is allowed for it to start and to report.
const GRACE: Duration = Duration::from_secs(30);
/// How many bytes of one JVM's output are passed on as it comes.
const MAX_CONSOLE_BYTES: usize = 1 << 20;
/// A test that is refused a thread while it has fewer than this is far from our own limit.
const FEW_THREADS: u32 = 1000;

pub struct TrialSpec<'a> {
    pub recipe: &'a Recipe,
    /// The project with all its outputs in place.
    pub layout: &'a Tree,
    pub driver: &'a Jar,
    pub limit: Duration,
    pub detail: Detail,
}

/// What a resident JVM tells of the code that ran. `Instrumenter.java` has the same names.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    Methods,
    /// Also lines, and which of them ran on several threads.
    Lines,
    /// Methods and lines, for each test of the class.
    ByTest,
}

/// What came of running one class, method or case.
#[derive(Debug, Default, Deserialize)]
pub struct Trial {
    pub cases: Vec<Case>,
    #[serde(rename = "hung", deserialize_with = "Ending::of_hung")]
    pub ending: Ending,
    /// The test's own time, without what it lost to a busy machine.
    pub millis: u64,
    /// Likewise, with the start of its JVM if it needed one.
    #[serde(skip)]
    pub total_time: Duration,
    /// How many threads the test had at its end.
    #[serde(default)]
    pub live_threads: u32,
    #[serde(default)]
    pub output: String,
    /// Stack traces, reasons for skipping, and the thread dump of a hang.
    pub traces: String,
    /// Only a resident JVM tells.
    #[serde(rename = "footprint")]
    pub touched: Option<Touched>,
    /// JaCoCo's execution data in hexadecimal, from a fresh JVM with its agent and `-Dregminer.coverage=true`.
    pub coverage: Option<String>,
    /// Whether the resident JVM had to be replaced afterwards.
    #[serde(default)]
    pub spent: bool,
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    #[default]
    Finished,
    Hung,
    Died(Exit),
}

impl Ending {
    fn of_hung<'de, D: serde::Deserializer<'de>>(hung: D) -> Result<Self, D::Error> {
        Ok(if bool::deserialize(hung)? { Self::Hung } else { Self::Finished })
    }
}

#[derive(Debug, Deserialize)]
pub struct Case {
    pub status: CaseStatus,
    /// None for the class as a whole.
    pub method: Option<String>,
    pub case: Option<String>,
    /// It is skipped because the framework cannot run the class at all.
    #[serde(default)]
    pub is_refusal: bool,
    #[serde(default)]
    pub millis: u64,
    #[serde(default)]
    pub exception: String,
    #[serde(default)]
    pub message: String,
    /// As Java prints it.
    #[serde(default)]
    pub trace: String,
    /// As `pkg.Class.method`, innermost first.
    #[serde(default)]
    pub frames: Vec<String>,
}

impl Case {
    /// Whether the test framework ended the test for taking too long.
    pub fn is_framework_timeout(&self) -> bool {
        match self.exception.as_str() {
            "org.junit.runners.model.TestTimedOutException" | "org.testng.internal.thread.ThreadTimeoutException" => {
                true
            }
            // JUnit before 4.12.
            "java.lang.Exception" => self.message.starts_with("test timed out after"),
            _ => false,
        }
    }

    /// Whether it failed because something took too long, by anyone's limit.
    pub fn is_timeout(&self) -> bool {
        self.is_framework_timeout()
            || self.exception.contains("Timeout")
            || ["execution timed out after", "execution exceeded timeout"].iter().any(|it| self.message.contains(it))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CaseStatus {
    Passed,
    Failed,
    Skipped,
}

#[derive(Debug, Default, Deserialize)]
pub struct Touched {
    /// The project's classes that were loaded, and classes looked for in vain.
    pub classes: Vec<String>,
    /// As `pkg.Class name(descriptor)`.
    pub methods: Vec<String>,
    /// As `pkg.Class:12`, if lines were watched.
    pub lines: Vec<String>,
    /// The classes whose lines ran on several threads.
    pub shared: Vec<String>,
    /// With `Detail::ByTest`, this stands in for `methods` and `lines`.
    pub shares: Option<Shares>,
    pub reflected: Vec<String>,
    /// Paths in the tree that were read, listed, written or looked for.
    pub files: Vec<String>,
    pub threads: bool,
    /// False if something went unseen, such as what a child process did.
    pub complete: bool,
}

/// What ran, shared out among the tests of a class. A share has a `1` or a `0` for each of the names.
#[derive(Debug, Deserialize)]
pub struct Shares {
    /// Of methods and lines.
    pub names: Vec<String>,
    /// What ran outside any test.
    pub common: String,
    /// What static initialisers ran, within a test or not.
    pub initialising: String,
    pub tests: Vec<Share>,
}

#[derive(Debug, Deserialize)]
pub struct Share {
    pub method: String,
    pub ran: String,
}

pub struct Tester {
    jvms: Arc<Jvms>,
    running: IdleJvms<(u32, Launch)>,
    /// Test classes that last used up their JVM. They get one of their own, so that the others keep a warm one.
    spoilers: HashSet<String>,
    folder: Folder,
    /// The paths in the folder that the last run touched, if it could touch no others.
    touched: Option<Vec<String>>,
}

impl Tester {
    pub fn new(jvms: Arc<Jvms>) -> Result<Self, JvmError> {
        let folder = jvms.sandbox.folder()?;
        Ok(Self { folder, jvms, running: IdleJvms::new(), spoilers: HashSet::new(), touched: None })
    }

    /// Runs `pkg.Class`, `pkg.Class#method`, `pkg.Class#one+other` or `pkg.Class#method[case]` in a fresh class loader.
    pub fn resident(&mut self, spec: &TrialSpec, test: &str, control: &Control) -> Result<Trial, JvmError> {
        retry_faults(|| self.resident_once(spec, test, control))
    }

    fn resident_once(&mut self, spec: &TrialSpec, test: &str, control: &Control) -> Result<Trial, JvmError> {
        let mut key = (spec.recipe.jdk, Launch { timeout_ms: 0, ..spec.recipe.launch.clone() });
        if spec.detail == Detail::ByTest {
            // A suite's time goes to its few long tests, which repay the optimising compiler.
            key.1.jvm_args.push("-XX:TieredStopAtLevel=4".into());
        }
        // A JVM whose working folder is about to be removed could not find its way back into it.
        self.running.retain(|(_, launch)| launch.working_dir == key.1.working_dir);
        self.lay_out(spec)?;
        let class = TestId::class_of(test);
        let warm = if self.spoilers.remove(class) { None } else { self.running.take(&key) };
        let mut wire = match warm {
            Some(wire) => wire,
            None => {
                let jdk = self.jvms.jdk(spec.recipe.jdk, control)?;
                let jars = self.jvms.resident_jars(&jdk, control)?;
                let path = |jar| self.jvms.jars.path(jar).display().to_string();
                let mut java = self.java(&jdk, &key.1);
                java.args([
                    format!("-Xbootclasspath/a:{}", path(&jars.trace)),
                    format!("-javaagent:{}", path(&jars.agent)),
                ]);
                // Confirmation, in a fresh JVM, does verify.
                java.args(["-XX:+UnlockDiagnosticVMOptions", "-XX:-BytecodeVerificationRemote"]);
                // The JDK's caches would keep old loaders alive, and JDK 8 does not grow its table of classes.
                java.args(["-XX:SoftRefLRUPolicyMSPerMB=0", "-XX:MetaspaceSize=128m"]);
                java.args(["-XX:+UnlockExperimentalVMOptions", "-XX:PredictedLoadedClassCount=20000"]);
                java.args(["-cp", &path(&jars.asm), "regminer.Resident"]);
                Wire::start(&self.jvms.sandbox, &java, control)?
            }
        };
        let mut request = request(spec, &[test]);
        request.add("--classpath", self.classpath(spec)).add("--root", [self.folder.path().display()]);
        wire.send(request.add("--detail", [format!("{:?}", spec.detail)]));
        let trial = self.await_trial(&mut wire, spec, control, |_| {})?;
        if trial.spent {
            self.spoilers.insert(class.to_owned());
        } else {
            let warmest = self.running.take(&key).unwrap_or(wire);
            self.running.keep(key, warmest);
            self.touched = trial.touched.as_ref().filter(|it| it.complete).map(|it| it.files.clone());
        }
        Ok(trial)
    }

    /// Runs the tests one after another in a new JVM, with nothing of ours between them and the class path.
    /// What they print is passed on as it comes.
    pub fn fresh(&mut self, spec: &TrialSpec, tests: &[&str], control: &Control) -> Result<Vec<Trial>, JvmError> {
        let mut trials: Vec<Trial> = Vec::new();
        self.running.retain(|(_, launch)| launch.working_dir == spec.recipe.launch.working_dir);
        // A test that hangs or ends its JVM leaves the rest to another.
        while trials.len() < tests.len() {
            let rest = &tests[trials.len()..];
            trials.extend(retry_faults(|| self.in_one_fresh_jvm(spec, rest, control))?);
        }
        Ok(trials)
    }

    /// Stops after a test that hangs or ends the JVM.
    fn in_one_fresh_jvm(
        &mut self,
        spec: &TrialSpec,
        tests: &[&str],
        control: &Control,
    ) -> Result<Vec<Trial>, JvmError> {
        let jdk = self.jvms.jdk(spec.recipe.jdk, control)?;
        let core = self.jvms.jars.path(&self.jvms.core_jar(&jdk, control)?).display().to_string();
        self.lay_out(spec)?;
        let classpath = [self.classpath(spec), vec![core]].concat().join(":");
        let mut java = self.java(&jdk, &spec.recipe.launch);
        java.args(["-cp", &classpath, "regminer.Once"]);
        let mut wire = Wire::start(&self.jvms.sandbox, &java, control)?;
        wire.send(&request(spec, tests));
        let mut trials: Vec<Trial> = Vec::new();
        let mut passed_on = 0;
        while trials.len() < tests.len() && trials.last().is_none_or(|trial| trial.ending == Ending::Finished) {
            let trial = self.await_trial(&mut wire, spec, control, |line| {
                passed_on += line.len() + 1;
                if passed_on < MAX_CONSOLE_BYTES {
                    control.emit(Event::Console { text: format!("{line}\n") });
                }
            })?;
            if !trial.traces.is_empty() {
                control.emit(Event::Console { text: trial.traces.clone() });
            }
            trials.push(trial);
        }
        Ok(trials)
    }

    fn lay_out(&mut self, spec: &TrialSpec) -> Result<(), JvmError> {
        match self.touched.take() {
            Some(paths) => self.folder.restore_if_changed(&paths)?,
            None => self.folder.restore()?,
        }
        self.folder.sync(spec.layout)?;
        let dir = &spec.recipe.launch.working_dir;
        // One that holds nothing of the tree is cleaned away, and a running JVM would not see the new one.
        if !self.folder.path().join(dir).is_dir() {
            self.running.retain(|_| false);
        }
        Ok(self.folder.make_dir(dir)?)
    }

    fn classpath(&self, spec: &TrialSpec) -> Vec<String> {
        let own = [ClasspathEntry::Output(spec.recipe.tests.output.clone()), ClasspathEntry::Jar(spec.driver.clone())];
        let entries = own[..1].iter().chain(&spec.recipe.tests.classpath).chain(&own[1..]);
        entries.map(|entry| self.jvms.locate(entry, &self.folder)).collect()
    }

    fn java(&self, jdk: &Jdk, launch: &Launch) -> Spec<'_> {
        let root = self.folder.path().display().to_string();
        let mut java = self.jvms.tool("java", jdk, &self.folder);
        java.working_dir.push(&launch.working_dir);
        java.env
            .extend(launch.environment.iter().map(|(name, value)| (name.clone(), value.replace(Launch::ROOT, &root))));
        java.args(default_options(launch));
        java.args([format!("-Djava.io.tmpdir={}", self.folder.tmp().display())]);
        java.args(launch.jvm_args.iter().map(|arg| arg.replace(Launch::ROOT, &root)));
        java
    }

    fn await_trial(
        &self,
        wire: &mut Wire,
        spec: &TrialSpec,
        control: &Control,
        on_line: impl FnMut(&str),
    ) -> Result<Trial, JvmError> {
        let mut timer = Timer::start(spec.limit + GRACE);
        let (reply, log) = wire.receive::<Trial>(&mut timer, control, on_line)?;
        let mut trial = match reply {
            Reply::Answer(trial) => trial,
            Reply::Ended(Exit::TimedOut) => Trial { ending: Ending::Hung, spent: true, ..Trial::default() },
            Reply::Ended(exit) => Trial { ending: Ending::Died(exit), spent: true, ..Trial::default() },
        };
        if trial.ending != Ending::Finished || trial.failures().next().is_some() {
            wire.check_disk()?;
            trial.fault(&timer).map_or(Ok(()), Err)?;
        }
        trial.total_time = timer.spent();
        trial.millis = trial.millis.min(trial.total_time.as_millis() as u64);
        trial.output.push_str(&log);
        trial.forget_folder(&self.folder);
        Ok(trial)
    }
}

impl Trial {
    pub fn failures(&self) -> impl Iterator<Item = &Case> {
        self.cases.iter().filter(|case| case.status == CaseStatus::Failed)
    }

    /// The fault of the machine that may be why the test did not pass.
    fn fault(&self, timer: &Timer) -> Option<MachineFault> {
        let lacks_thread = |case: &Case| {
            case.exception == "java.lang.OutOfMemoryError"
                && case.frames.first().is_some_and(|frame| frame == "java.lang.Thread.start0")
        };
        if self.live_threads < FEW_THREADS && self.failures().any(lacks_thread) {
            return Some(MachineFault::OutOfMemory);
        }
        (timer.was_paused() || timer.was_starved() && self.failures().any(Case::is_timeout))
            .then_some(MachineFault::Starved)
    }

    /// Each run has a folder of another name, which must not make two failures differ.
    pub fn forget_folder(&mut self, folder: &Folder) {
        let scratch = folder.path().parent().unwrap_or(folder.path()).display().to_string();
        let cases = self.cases.iter_mut().flat_map(|case| [&mut case.message, &mut case.trace]);
        for text in cases.chain([&mut self.output, &mut self.traces]) {
            *text = text.replace(&scratch, "");
        }
    }
}

/// What a test JVM is started with, before the launch's own arguments.
pub fn default_options(launch: &Launch) -> Vec<&'static str> {
    let mut options =
        vec!["-XX:+IgnoreUnrecognizedVMOptions", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData", "-Xshare:auto"];
    // Most of a test's code is gone with its loader or its JVM before compiling it has paid.
    options.extend(["-XX:Tier3InvocationThreshold=2000", "-XX:Tier3MinInvocationThreshold=1000"]);
    if !launch.jvm_args.iter().any(|arg| arg.starts_with("-XX:+Use") && arg.ends_with("GC")) {
        options.push("-XX:+UseSerialGC");
    }
    if !launch.jvm_args.iter().any(|arg| arg.starts_with("-Xmx") || arg.starts_with("-Xms")) {
        options.extend(["-Xms96m", "-Xmx1g"]);
    }
    options
}

fn request(spec: &TrialSpec, tests: &[&str]) -> Request {
    let mut request = Request::default();
    request
        .add("--driver", [driver_class(spec.recipe.framework)])
        .add("--limit", [spec.limit.as_millis()])
        .add("--test", tests);
    request
}
