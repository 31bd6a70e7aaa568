//! Runs compiled tests, in a resident JVM or a fresh one, in a work folder that is restored each time.

use std::{collections::HashSet, sync::Arc, time::Duration};

use super::{
    CoverageKind, Ending, JvmError, JvmKind, Jvms, RunReport, RunSpec, UserOptions,
    agent::UNVERIFIED,
    agent_argument, driver_class,
    user_options::SHUTDOWN_LIMIT,
    wire::{IdleJvms, Reply, Request, Wire},
};
use crate::{
    git::Tree,
    model::{ClasspathEntry, Conditions, Control, Event, Jar, Launch, Recipe, TestId},
    sandbox::{Exit, Folder, Spec, Timer, retry_faults},
    toolchain::Jdk,
};

/// The time that a JVM gets beyond the test's limit, to start and to report. It enforces that limit itself.
const GRACE: Duration = Duration::from_secs(30);
/// How many bytes of one JVM's output are passed on as it comes.
const MAX_CONSOLE_BYTES: usize = 1 << 20;
/// How many are kept for a user who asks for that.
const MAX_KEPT_BYTES: usize = 256 << 20;

/// A project whose tests are compiled.
pub struct TestProgram<'a> {
    pub recipe: &'a Recipe,
    /// The project with all its outputs in place.
    pub layout: &'a Tree,
    pub driver: &'a Jar,
}

/// One thread's test JVMs and their work folder.
pub struct TestRunner {
    jvms: Arc<Jvms>,
    /// Resident JVMs, by their JDK and how they were launched.
    running: IdleJvms<(u32, Launch)>,
    /// The test classes whose last run made its JVM unusable. They get a new one, so that the others keep a warm one.
    polluting_classes: HashSet<String>,
    folder: Folder,
    /// The paths in the folder that the last run accessed, if it is known to have accessed no others.
    accessed_paths: Option<Vec<String>>,
    /// They apply to fresh JVMs. Resident ones only prepare the runs that the user has asked for.
    options: UserOptions,
    /// Holds the user's agents, once the options have been checked.
    agents: Option<Folder>,
}

impl TestRunner {
    pub fn new(jvms: Arc<Jvms>) -> Result<Self, JvmError> {
        let folder = jvms.sandbox.folder()?;
        Ok(Self {
            folder,
            jvms,
            running: IdleJvms::new(),
            polluting_classes: HashSet::new(),
            accessed_paths: None,
            options: UserOptions::default(),
            agents: None,
        })
    }

    pub fn options(&self) -> &UserOptions {
        &self.options
    }

    pub fn set_options(&mut self, options: UserOptions) {
        self.options = options;
        self.agents = None;
    }

    /// Checks the user's options, and puts their agents where a JVM can see them.
    fn provide_agents(&mut self, jdk: &Jdk, control: &Control) -> Result<(), JvmError> {
        if self.agents.is_none() && self.options.concerns_jvm() {
            self.options.check(&self.jvms, jdk, &self.jvms.sandbox.folder()?, control)?;
            self.agents.insert(self.jvms.sandbox.folder()?).sync(&self.options.agent_files()?)?;
        }
        Ok(())
    }

    /// Runs each test once: `pkg.Class`, `pkg.Class#method`, `pkg.Class#one+other` or `pkg.Class#method[case]`.
    ///
    /// Fresh runs share a JVM, unless our agent records them: a test would then miss the classes and initialisers that
    /// an earlier one had loaded. What a fresh JVM prints is passed on as it comes.
    pub fn run(
        &mut self,
        program: &TestProgram,
        tests: &[&str],
        spec: &RunSpec,
        control: &Control,
    ) -> Result<Vec<RunReport>, JvmError> {
        let launch = self.launch(program.recipe, spec, control)?;
        // A JVM whose working folder is about to be removed could not find its way back into it.
        self.running.retain(|(_, other)| other.working_dir == launch.working_dir);
        let mut reports = Vec::new();
        // A test that hangs or ends its JVM leaves the rest to another.
        while reports.len() < tests.len() {
            let rest = &tests[reports.len()..];
            reports.extend(retry_faults(|| match spec.jvm {
                JvmKind::Resident => Ok(vec![self.run_resident(program, rest[0], spec, &launch, control)?]),
                JvmKind::Fresh if spec.coverage.needs_agent() => {
                    self.run_fresh(program, &rest[..1], spec, &launch, control)
                }
                JvmKind::Fresh => self.run_fresh(program, rest, spec, &launch, control),
            })?);
        }
        Ok(reports)
    }

    /// The recipe's launch, with what `spec` adds to it in either kind of JVM.
    fn launch(&self, recipe: &Recipe, spec: &RunSpec, control: &Control) -> Result<Launch, JvmError> {
        let mut launch = Launch { timeout_ms: 0, ..recipe.launch.clone() };
        launch.jvm_args.extend(recipe.module_options());
        launch.jvm_args.extend_from_slice(&spec.jvm_args);
        if let CoverageKind::Branches(classes) = &spec.coverage {
            launch.jvm_args.push(self.jvms.jacoco_option(classes, control)?);
        }
        Ok(launch)
    }

    fn run_resident(
        &mut self,
        program: &TestProgram,
        test: &str,
        spec: &RunSpec,
        launch: &Launch,
        control: &Control,
    ) -> Result<RunReport, JvmError> {
        self.lay_out(program)?;
        let key = (program.recipe.jdk, launch.clone());
        let class = TestId::class_of(test);
        let warm = if self.polluting_classes.remove(class) { None } else { self.running.take(&key) };
        let mut wire = match warm {
            Some(wire) => wire,
            None => self.start_resident(program.recipe.jdk, launch, control)?,
        };
        let mut request = request(program, &[test], spec);
        request.add("--conditions", [agent_argument(&program.recipe.conditions)]);
        request.add("--spin-limit", [spec.spin_limit.unwrap_or_default().as_millis()]);
        let classpath = self.classpath(program, &self.jvms.jdk(program.recipe.jdk, control)?);
        wire.send(request.add("--classpath", classpath).add("--root", [self.folder.path().display()]));
        let report = self.await_report(&mut wire, spec, control, |_| {})?;
        if report.needs_new_jvm {
            self.polluting_classes.insert(class.to_owned());
        } else {
            let warmest = self.running.take(&key).unwrap_or(wire);
            self.running.keep(key, warmest);
            self.accessed_paths = report.recording.as_ref().filter(|it| it.is_complete).map(|it| it.files.clone());
        }
        Ok(report)
    }

    fn start_resident(&self, jdk: u32, launch: &Launch, control: &Control) -> Result<Wire, JvmError> {
        let jdk = self.jvms.jdk(jdk, control)?;
        let mut java = self.java(&jdk, launch);
        java.args([self.agent_option(&jdk, &Conditions::default(), control)?]).args(UNVERIFIED);
        // The JDK's caches would keep old loaders alive, and JDK 8 does not grow its tables of classes and names.
        java.args(["-XX:SoftRefLRUPolicyMSPerMB=0", "-XX:MetaspaceSize=128m"]);
        java.args(["-XX:+UnlockExperimentalVMOptions", "-XX:PredictedLoadedClassCount=20000"]);
        java.args(["-XX:SymbolTableSize=300007"]);
        java.args(["-cp", &self.core_path(&jdk, control)?, "regminer.Resident"]);
        Wire::start(&self.jvms.sandbox, &java, control)
    }

    /// Runs tests in one new JVM, up to the first that hangs or ends it.
    fn run_fresh(
        &mut self,
        program: &TestProgram,
        tests: &[&str],
        spec: &RunSpec,
        launch: &Launch,
        control: &Control,
    ) -> Result<Vec<RunReport>, JvmError> {
        let jdk = self.jvms.jdk(program.recipe.jdk, control)?;
        let classpath = [self.classpath(program, &jdk), vec![self.core_path(&jdk, control)?]].concat().join(":");
        self.provide_agents(&jdk, control)?;
        self.lay_out(program)?;
        let spec = &RunSpec { limit: self.options.scaled(spec.limit), ..spec.clone() };
        let mut java = self.java(&jdk, launch);
        if let Some(agents) = &self.agents {
            java.readable.push(agents.path().to_owned());
            java.args(self.options.arguments(agents.path()));
        }
        let conditions = &program.recipe.conditions;
        let mut options = Vec::from_iter(conditions.needs_agent().then(|| agent_argument(conditions)));
        if spec.coverage.needs_agent() {
            options.push(format!("coverage={},root={}", spec.coverage.java_name(), self.folder.path().display()));
            java.args(UNVERIFIED);
            if launch.needs_fresh_jvm() {
                let outputs = program.recipe.source_sets().map(|set| self.folder.path().join(&set.output));
                let outputs = Vec::from_iter(outputs.map(|path| path.display().to_string()));
                java.args([format!("-Dregminer.outputs={}", outputs.join(":"))]);
            }
        }
        if !options.is_empty() {
            // Ours is the first agent, since another would load classes of the JDK before they can be rewritten.
            java.args
                .insert(0, format!("{}={}", self.agent_option(&jdk, conditions, control)?, options.join(",")).into());
        }
        java.args(["-cp", &classpath, "regminer.Once"]);
        let mut wire = Wire::start(&self.jvms.sandbox, &java, control)?;
        wire.send(&request(program, tests, spec));
        let mut reports: Vec<RunReport> = Vec::new();
        let mut console = Console { control, passed_on: 0, kept: self.options.keep.as_ref().map(|_| String::new()) };
        while reports.len() < tests.len() && reports.last().is_none_or(|report| report.ending == Ending::Finished) {
            let report = self.await_report(&mut wire, spec, control, |line| console.print_line(line))?;
            console.print(&report.traces);
            reports.push(report);
        }
        let is_alive = reports.iter().all(|report| !report.needs_new_jvm);
        if self.options.needs_shutdown() && is_alive {
            wire.send(&Request::default());
            let mut timer = Timer::start(self.options.scaled(SHUTDOWN_LIMIT) + GRACE);
            wire.receive::<()>(&mut timer, control, |line| console.print_line(line))?;
        }
        drop(wire);
        self.options.keep_run(&console.kept.unwrap_or_default(), &self.folder)?;
        Ok(reports)
    }

    fn agent_option(&self, jdk: &Jdk, conditions: &Conditions, control: &Control) -> Result<String, JvmError> {
        let jars = self.jvms.agent_jars(jdk, conditions, control)?;
        Ok(format!("-javaagent:{}", self.jvms.jars.path(&jars.agent).display()))
    }

    fn core_path(&self, jdk: &Jdk, control: &Control) -> Result<String, JvmError> {
        Ok(self.jvms.jars.path(&self.jvms.core_jar(jdk, control)?).display().to_string())
    }

    fn lay_out(&mut self, program: &TestProgram) -> Result<(), JvmError> {
        match self.accessed_paths.take() {
            Some(paths) => self.folder.restore_if_changed(&paths)?,
            None => self.folder.restore()?,
        }
        self.folder.sync(program.layout)?;
        let dir = &program.recipe.launch.working_dir;
        // A working folder that holds nothing of the tree is cleaned away, and a running JVM would not see the new one.
        if !self.folder.path().join(dir).is_dir() {
            self.running.retain(|_| false);
        }
        Ok(self.folder.make_dir(dir)?)
    }

    fn classpath(&self, program: &TestProgram, jdk: &Jdk) -> Vec<String> {
        let entries =
            program.recipe.runtime_classpath().into_iter().chain([ClasspathEntry::Jar(program.driver.clone())]);
        entries.flat_map(|entry| self.jvms.locate(&entry, jdk, &self.folder)).collect()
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

    fn await_report(
        &self,
        wire: &mut Wire,
        spec: &RunSpec,
        control: &Control,
        on_line: impl FnMut(&str),
    ) -> Result<RunReport, JvmError> {
        let mut timer = Timer::start(spec.limit + GRACE);
        let (reply, log) = wire.receive::<RunReport>(&mut timer, control, on_line)?;
        let mut report = match reply {
            Reply::Answer(report) => report,
            Reply::Ended(Exit::TimedOut) => {
                RunReport { ending: Ending::Hung, needs_new_jvm: true, ..RunReport::default() }
            }
            Reply::Ended(exit) => RunReport { ending: Ending::Died(exit), needs_new_jvm: true, ..RunReport::default() },
        };
        if report.ending != Ending::Finished || report.failures().next().is_some() {
            wire.check_disk()?;
            report.fault(&timer).map_or(Ok(()), Err)?;
        }
        report.total_time = timer.spent();
        report.millis = report.millis.min(report.total_time.as_millis() as u64);
        report.output.push_str(&log);
        report.forget_folder(&self.folder);
        Ok(report)
    }
}

/// Where the output of one fresh JVM goes.
struct Console<'a> {
    control: &'a Control,
    passed_on: usize,
    /// Some if the user wants it kept.
    kept: Option<String>,
}

impl Console<'_> {
    fn print_line(&mut self, line: &str) {
        self.passed_on += line.len() + 1;
        if self.passed_on < MAX_CONSOLE_BYTES {
            self.print(&format!("{line}\n"));
        } else if let Some(kept) = self.kept.as_mut().filter(|kept| kept.len() < MAX_KEPT_BYTES) {
            kept.extend([line, "\n"]);
        }
    }

    fn print(&mut self, text: &str) {
        if !text.is_empty() {
            self.kept.iter_mut().for_each(|kept| kept.push_str(text));
            self.control.emit(Event::Console { text: text.into() });
        }
    }
}

/// The options that a test JVM is started with, before the launch's own arguments.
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

fn request(program: &TestProgram, tests: &[&str], spec: &RunSpec) -> Request {
    let mut request = Request::default();
    request
        .add("--driver", [driver_class(program.recipe.framework)])
        .add("--limit", [spec.limit.as_millis()])
        .add("--coverage", [spec.coverage.java_name()])
        .add("--test", tests);
    request
}
