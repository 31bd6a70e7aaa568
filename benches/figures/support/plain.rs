//! Runs tests with plain Maven or Gradle: their own launchers and JVM settings, on a clean tree.
//!
//! The build is a stranger's, so it runs in the sandbox and downloads through the gateway.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use regminer::{
    build::{
        self,
        plan::{BuildTool, tool_of},
    },
    git::{self, File, Tree},
    model::{Control, Recipe, TestId, Verdict, Version},
    package::Replay,
    sandbox::{Exit, Finished, Folder, Relay, Sandbox, Spec},
    toolchain::{Gateway, Toolchains, gradle_jdks},
};

use super::{Result, meter::Cost, results};

const DOWNLOAD_LIMIT: Duration = Duration::from_secs(20 * 60);
const BUILD_LIMIT: Duration = Duration::from_secs(5 * 60);
/// Fixed, because Gradle files its downloads under the repository's address. Only the sandbox sees it.
const GATEWAY_PORT: u16 = 18_080;
const GRADLE_FILES: [&str; 4] = ["build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"];
const OLD_SUREFIRE: &str = "org.apache.maven.plugins:maven-surefire-plugin:2.22.2:test";
const QUICK_START: &str = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC";
/// Plugins that only find fault, or want a `.git` folder. Skipping them can only make Maven faster.
const SKIPPED: [&str; 8] =
    ["rat", "enforcer", "checkstyle", "animal.sniffer", "license", "maven.buildNumber", "maven.gitcommitid", "jacoco"];

/// Tests to run on a tree that holds them.
#[derive(Clone)]
pub struct Job {
    pub tree: Tree,
    pub jdk: u32,
    /// The folder of the tests' module, if known. Several may share one folder of tests.
    pub module: Option<String>,
    pub tests: Vec<TestId>,
    /// The module's test sources that these tests do not need.
    pub other_tests: Vec<String>,
    /// Whether Surefire is given methods, which its old versions cannot take, and not classes.
    pub names_methods: bool,
    /// Tests that take longer hang.
    pub limit: Duration,
}

impl Job {
    /// `tree` is the project as committed: the build tool generates the rest by itself.
    pub fn new(mut tree: Tree, migrated: &Tree, recipe: &Recipe) -> Self {
        tree.overlay(migrated);
        let sources = build::sources(&recipe.tests, &tree);
        let others = sources.iter().map(|(path, _)| path.to_string()).filter(|path| !recipe.test_files.contains(path));
        let limit = Duration::from_millis(recipe.launch.timeout_ms);
        let module = Some(recipe.launch.working_dir.clone()).filter(|dir| tree.contains(&git::join(dir, "pom.xml")));
        Self {
            jdk: recipe.jdk,
            module,
            tests: recipe.test_names.clone(),
            other_tests: others.collect(),
            names_methods: false,
            limit,
            tree,
        }
    }

    pub fn of_version(replay: &Replay, version: Version) -> Self {
        Self::new(replay.files(version), &replay.migrated(version), replay.recipe(version))
    }

    pub fn without_other_tests(mut self) -> Self {
        self.other_tests.drain(..).for_each(|path| drop(self.tree.remove(&path)));
        self
    }

    /// The folders above the first test that have one of these files, innermost first.
    fn builds(&self, names: &[&str]) -> Vec<&str> {
        let class = self.tests.first().and_then(|test| test.class().split('$').next()).unwrap_or_default();
        let ending = format!("/{}.java", class.replace('.', "/"));
        let path = self.tree.iter().map(|(path, _)| &**path).find(|path| path.ends_with(&ending)).unwrap_or_default();
        let above = path.rmatch_indices('/').map(|(end, _)| &path[..end]).chain([""]);
        above.filter(|dir| names.iter().any(|name| self.tree.contains(&git::join(dir, name)))).collect()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Calls {
    /// `mvn test -Dtest=...`
    Test,
    /// The same, in the folder as the last call left it.
    TestAgain,
    /// `mvn compile test-compile` and, if that works, `mvn test -Dtest=...`
    CompileThenTest,
}

pub struct Outcome {
    /// One for each test of the job.
    pub verdicts: Vec<Verdict>,
    /// Of the offline calls that gave the verdicts.
    pub cost: Cost,
}

pub struct PlainBuild {
    sandbox: Sandbox,
    toolchains: Toolchains,
    gateway: Gateway,
    project: Folder,
    /// What the last call built.
    built: Tree,
    downloads: Folder,
    /// A POM that names no version of Surefire gets today's, which refuses the JUnit of its day.
    pins_surefire: bool,
    is_timed: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Network {
    Offline,
    Gateway,
}

impl PlainBuild {
    pub fn new(cache: &Path, sandbox: &Sandbox) -> Result<Self> {
        let (project, mut downloads) = (sandbox.folder()?, sandbox.folder()?);
        let settings = [
            ("settings.xml", include_str!("../../../src/build/plan/maven/settings.xml")),
            ("gateway.gradle", include_str!("gateway.gradle")),
        ];
        downloads.sync(&settings.into_iter().map(|(name, text)| (name, File::of(text))).collect())?;
        let (toolchains, gateway) = (Toolchains::new(cache), Gateway::new(cache)?);
        let (sandbox, built) = (sandbox.clone(), Tree::default());
        Ok(Self { sandbox, toolchains, gateway, project, built, downloads, pins_surefire: false, is_timed: true })
    }

    /// For verdicts alone: the build downloads as it goes, and its own JVM is set up to start quickly.
    pub fn untimed(self) -> Self {
        Self { is_timed: false, ..self }
    }

    /// Only the last attempt is counted: not downloads, nor other tests that a carried one keeps from compiling.
    pub fn run(&mut self, job: &Job, calls: Calls) -> Result<Outcome> {
        let network = if self.is_timed { Network::Offline } else { Network::Gateway };
        let (mut outcome, mut log) = self.attempt(job, calls, network)?;
        let is_unbuildable = |outcome: &Outcome| matches!(outcome.verdicts[..], [Verdict::Unbuildable { .. }, ..]);
        let lacks_download = ["offline", "could not resolve plugin", "Error resolving version for plugin"];
        if self.is_timed && is_unbuildable(&outcome) && lacks_download.iter().any(|words| log.contains(words)) {
            self.attempt(job, Calls::Test, Network::Gateway)?;
            (outcome, log) = self.attempt(job, calls, Network::Offline)?;
        }
        if is_unbuildable(&outcome) && log.contains("is not supported anymore") && !self.pins_surefire {
            self.pins_surefire = true;
            let outcome = self.run(job, calls);
            self.pins_surefire = false;
            return outcome;
        }
        let is_in_the_way = |path: &String| log.contains(path) || log.contains("duplicate class");
        if is_unbuildable(&outcome) && job.other_tests.iter().any(is_in_the_way) {
            return self.run(&job.clone().without_other_tests(), calls);
        }
        Ok(outcome)
    }

    /// A folder dates its files back, and Maven compiles only what is newer than its classes.
    fn edit(&mut self, tree: &Tree) -> Result<()> {
        self.project.sync(tree)?;
        for path in self.built.differences(tree).into_iter().map(|path| self.project.path().join(&**path)) {
            if path.symlink_metadata().is_ok_and(|meta| meta.is_file()) {
                std::fs::File::open(path)?.set_modified(SystemTime::now())?;
            }
        }
        self.built = tree.clone();
        Ok(())
    }

    fn attempt(&mut self, job: &Job, calls: Calls, network: Network) -> Result<(Outcome, String)> {
        let control = Control::silent();
        if calls == Calls::TestAgain {
            // An earlier call's report would pass for this one's.
            for (path, _) in self.project.written(results::is_report)?.iter() {
                std::fs::remove_file(self.project.path().join(&**path))?;
            }
        } else {
            self.project.restore()?;
        }
        self.edit(&job.tree)?;
        let has_maven = tool_of(&job.tree, BuildTool::Maven) != Some(BuildTool::Gradle);
        let (mut spec, compile, test) = match job.builds(if has_maven { &["pom.xml"] } else { &[] })[..] {
            [] => self.gradle(job, &control)?,
            [module] => self.maven(job, module, module, &control)?,
            [module, .., root] => self.maven(job, job.module.as_deref().unwrap_or(module), root, &control)?,
        };
        let sockets = tempfile::tempdir()?;
        let guard = if network == Network::Gateway {
            let relay = spec.relay.insert(Relay { port: GATEWAY_PORT, socket: sockets.path().join("gateway") });
            Some(self.gateway.serve(&relay.socket, &control)?)
        } else {
            spec.args(["--offline"]);
            None
        };
        let limit = if self.is_timed && guard.is_some() { DOWNLOAD_LIMIT } else { BUILD_LIMIT + job.limit };
        let options = spec.args.clone();
        let mut call = |goals: &[String]| -> Result<Finished> {
            spec.args.clone_from(&options);
            Ok(self.sandbox.run(spec.args(goals), limit, &control, |_| {})?)
        };
        let (finished, cost) = Cost::of(|| match (calls == Calls::CompileThenTest).then(|| call(&compile)) {
            None | Some(Ok(Finished { exit: Exit::Code(0), .. })) => call(&test),
            Some(failed) => failed,
        })?;
        if let Some(failure) = guard.and_then(|guard| guard.network_failure()) {
            return Err(format!("the build's dependencies could not be downloaded: {failure}").into());
        }

        let cases = results::cases(&self.project.written(results::is_report)?)?;
        let log = finished.log.replace(&format!("{}/", self.project.path().display()), "");
        let verdict = |test| results::verdict(test, &cases).unwrap_or_else(|| unreported(finished.exit, &log, &cases));
        Ok((Outcome { verdicts: job.tests.iter().map(verdict).collect(), cost }, log))
    }

    fn spec(&self, program: PathBuf, jdk: u32, dir: &str, control: &Control) -> Result<Spec<'_>> {
        let (jdk, mut spec) = (self.toolchains.jdk(jdk, control)?, Spec::new(program, &self.project));
        spec.env.insert("JAVA_HOME".into(), jdk.home.display().to_string());
        spec.env.insert("PATH".into(), format!("{}/bin:/usr/bin:/bin", jdk.home.display()));
        let gateway = format!("http://127.0.0.1:{GATEWAY_PORT}/");
        let pins = [("REGMINER_GATEWAY", &*gateway), ("LC_ALL", "C.UTF-8"), ("TZ", "UTC")];
        spec.env.extend(pins.map(|(name, value)| (name.to_owned(), value.to_owned())));
        if !self.is_timed {
            spec.env.extend(["MAVEN_OPTS", "GRADLE_OPTS"].map(|name| (name.to_owned(), QUICK_START.to_owned())));
        }
        spec.writable.push(&self.downloads);
        spec.readable.extend(jdk.mounts);
        spec.working_dir = self.project.path().join(dir);
        Ok(spec)
    }

    /// Runs one goal of Maven's on the folder as the last call left it. Gives the test classes that Surefire started.
    pub fn goal(&mut self, tree: &Tree, jdk: u32, goal: &str) -> Result<(BTreeSet<String>, Cost)> {
        let (control, sockets, mut classes) = (Control::silent(), tempfile::tempdir()?, BTreeSet::new());
        self.edit(tree)?;
        let mut spec = self.mvn(jdk, "", &control)?;
        let relay = spec.relay.insert(Relay { port: GATEWAY_PORT, socket: sockets.path().join("gateway") });
        let _gateway = self.gateway.serve(&relay.socket, &control)?;
        spec.args(["-Dmaven.test.failure.ignore", goal]);
        let listen = |line: &str| {
            classes.extend(line.trim_start_matches("[INFO] ").strip_prefix("Running ").map(|it| it.trim().to_owned()));
        };
        let (finished, cost) = Cost::of(|| Ok(self.sandbox.run(&spec, DOWNLOAD_LIMIT, &control, listen)?))?;
        if finished.exit != Exit::Code(0) {
            return Err(format!("mvn {goal}: {}", unreported(finished.exit, &finished.log, &[])).into());
        }
        Ok((classes, cost))
    }

    fn mvn(&self, jdk: u32, root: &str, control: &Control) -> Result<Spec<'_>> {
        let (maven, downloads) = (self.toolchains.maven(control)?, self.downloads.path().display());
        let mut spec = self.spec(maven.home.join("bin/mvn"), jdk, root, control)?;
        spec.readable.extend(maven.mounts);
        spec.args(["--batch-mode", "-s", &format!("{downloads}/settings.xml")]);
        spec.args([format!("-Dmaven.repo.local={downloads}/maven")]).args(SKIPPED.map(|it| format!("-D{it}.skip")));
        Ok(spec)
    }

    /// The call, the goals that compile, and those that test.
    fn maven(&self, job: &Job, module: &str, root: &str, control: &Control) -> Result<Call<'_>> {
        let mut spec = self.mvn(job.jdk, root, control)?;
        if let Some(module) = git::relative(root, module).filter(|_| module != root) {
            spec.args(["-pl", module, "-am", "-DfailIfNoTests=false", "-Dsurefire.failIfNoSpecifiedTests=false"]);
        }
        let timeout = format!("-Dsurefire.timeout={}", job.limit.as_secs());
        let goals = if self.pins_surefire { &["process-test-classes", OLD_SUREFIRE][..] } else { &["test"] };
        let names = if job.names_methods { job.tests.iter().map(TestId::as_str).collect() } else { classes(job) };
        let test =
            goals.iter().map(ToString::to_string).chain([format!("-Dtest={}", names.join(",")), timeout]).collect();
        Ok((spec, vec!["compile".into(), "test-compile".into()], test))
    }

    fn gradle(&self, job: &Job, control: &Control) -> Result<Call<'_>> {
        let builds = job.builds(&GRADLE_FILES);
        let [module, root] = [builds.first(), builds.last()].map(|dir| dir.copied().unwrap_or_default());
        let wrapper = job.tree.get(&git::join(root, "gradle/wrapper/gradle-wrapper.properties"));
        let wrapper = String::from_utf8_lossy(&wrapper.map(File::read).transpose()?.unwrap_or_default()).into_owned();
        let wanted = wrapper.split_once("/gradle-").and_then(|(_, rest)| rest.split('-').next()).unwrap_or("9.1");
        let (gradle, downloads) = (self.toolchains.gradle(wanted, control)?, self.downloads.path().display());
        let able = gradle_jdks(&gradle.version);
        let hosts = [job.jdk, 8, 11, 17, 21].into_iter().filter(|host| able.contains(host));
        let jdk = hosts.min_by_key(|host| host.abs_diff(job.jdk)).unwrap_or(job.jdk);
        let mut spec = self.spec(gradle.home.join("bin/gradle"), jdk, module, control)?;
        spec.readable.extend(gradle.mounts);
        spec.args(["--no-daemon", "--no-build-cache", "--console=plain"]);
        spec.args((!self.is_timed).then(|| format!("-Dorg.gradle.jvmargs={QUICK_START} -Xmx2g")));
        spec.args(["-g", &format!("{downloads}/gradle"), "-I", &format!("{downloads}/gateway.gradle")]);
        let filters = classes(job).into_iter().flat_map(|class| ["--tests", class]);
        Ok((spec, vec!["testClasses".into()], ["test"].into_iter().chain(filters).map(String::from).collect()))
    }
}

type Call<'a> = (Spec<'a>, Vec<String>, Vec<String>);

fn classes(job: &Job) -> Vec<&str> {
    job.tests.iter().map(TestId::class).collect::<BTreeSet<_>>().into_iter().collect()
}

/// For a test that is in no report. Surefire tells of a JVM that it lost in words alone.
fn unreported(exit: Exit, log: &str, cases: &[results::Case]) -> Verdict {
    let error = log.lines().find(|line| line.starts_with("[ERROR]") && !line.contains("COMPILATION ERROR"));
    let error = error.or_else(|| log.split_once("* What went wrong:\n")?.1.split("\n* Try:").next());
    let reason = error.map_or_else(|| exit.to_string(), |text| text.replace('\n', " ").chars().take(300).collect());
    if log.contains("There was a timeout") {
        Verdict::Hang
    } else if log.contains("The forked VM terminated") && log.contains("Running ") {
        Verdict::Crash { reason }
    } else if exit == Exit::Code(0) || !cases.is_empty() {
        Verdict::NotRun { reason: "no report names the test".into() }
    } else {
        Verdict::Unbuildable { reason }
    }
}
