//! `run.sh`, and what it needs to do with a shell and a JDK what the probe does with a recipe.
//!
//! The package carries its own copy of our Java, so that no later release has a say in how it replays.

use std::{collections::BTreeMap, io};

use super::{Replay, manifest::place_of_jar};
use crate::{
    build,
    git::{self, Tree},
    jvm::{self, AgentKit, CORE_SOURCES},
    model::{ClasspathEntry, Conditions, Framework, Jar, Launch, Recipe, Schedule, SourceSet, Version},
    probe::{Flakiness, RunnableVersion, Sampler},
};

pub(super) const SCRIPT: &str = "run.sh";
/// Keeps a command well within any system's limit on arguments.
const FILES_A_COPY: usize = 50;
/// Places beside the tree, as seen from its root.
const CORE_CLASSES: &str = "../runner";
const DRIVER_CLASSES: &str = "../runner/driver";

/// Paths in the package, and their contents.
pub(super) fn files(replay: &Replay) -> io::Result<Vec<(String, Vec<u8>)>> {
    let mut files = common_files(replay)?;
    for version in Version::ALL {
        let script =
            VersionScript::new(replay, version, &replay.runnable(version), &[replay.recipe(version).framework]);
        files.extend(script.files.into_iter().map(|(path, text)| (path, text.into_bytes())));
        files.push((script.path, script.text.into_bytes()));
    }
    Ok(files)
}

/// The files that all versions share: `run.sh`, our runner, and our agent if a version needs it.
pub fn common_files(replay: &Replay) -> io::Result<Vec<(String, Vec<u8>)>> {
    let mut files = vec![(SCRIPT.to_owned(), include_str!("run.sh").into())];
    files.extend(CORE_SOURCES.map(|(name, text)| (format!("runner/core/{name}"), text.into())));
    if let Some(asm) = Version::ALL.iter().find_map(|version| replay.recipe(*version).conditions.asm.as_ref()) {
        let AgentKit { sources, jar } = AgentKit::new(replay.contents.read(asm.sha256)?)?;
        files.extend(sources.into_iter().map(|(name, text)| (format!("runner/agent/{name}"), text.into_bytes())));
        files.push(("runner/agent.jar".into(), jar));
    }
    Ok(files)
}

/// What `run.sh` reads to build and run one version.
pub struct VersionScript {
    pub path: String,
    pub text: String,
    /// The drivers and the requests to javac, by their paths in the package.
    pub files: Vec<(String, String)>,
    /// By the output folder of a source set, the path of the request that compiles it.
    pub requests: BTreeMap<String, String>,
}

impl VersionScript {
    /// The script compiles a driver for each of `frameworks`.
    pub fn new(replay: &Replay, version: Version, runnable: &RunnableVersion, frameworks: &[Framework]) -> Self {
        let mut script = Script {
            version,
            recipe: &runnable.recipe,
            steps: Vec::new(),
            requests: Vec::new(),
            files: Vec::new(),
            request_paths: BTreeMap::new(),
        };
        script.build(runnable, frameworks);
        let text = script.text(replay);
        Self { path: format!("runner/{version}.sh"), text, files: script.files, requests: script.request_paths }
    }
}

/// A shell word for the class path of the tests and our runner.
pub fn test_classpath(recipe: &Recipe) -> String {
    joined(recipe.runtime_classpath().iter().flat_map(locate).chain([DRIVER_CLASSES, CORE_CLASSES].map(String::from)))
}

/// The shell functions that build and run one version, and the files that they need.
struct Script<'a> {
    version: Version,
    recipe: &'a Recipe,
    /// Commands, run at the root of the tree.
    steps: Vec<String>,
    /// Source sets that wait to be compiled. They share a JVM, since starting javac is most of its cost.
    requests: Vec<String>,
    files: Vec<(String, String)>,
    request_paths: BTreeMap<String, String>,
}

impl Script<'_> {
    /// Adds the steps that lay out and compile a version.
    fn build(&mut self, version: &RunnableVersion, frameworks: &[Framework]) {
        let recipe = self.recipe;
        let tree = version.tree();
        for (part, layer) in [("generated", &version.generated), ("migrated", &version.tests)] {
            self.copy(layer.iter().map(|(path, _)| (path.to_string(), format!("../layers/{part}/{path}"))));
        }
        for set in &recipe.prerequisites {
            let sources = build::sources(set, &tree);
            self.source_set(set, &tree, sources.iter().map(|(path, _)| &**path));
        }
        let test_files = recipe.test_files.iter().map(String::as_str).filter(|path| tree.contains(path));
        self.source_set(&recipe.tests, &tree, test_files);

        self.steps.push(format!("mkdir -p {}", in_tree(&recipe.launch.working_dir)));

        let drivers = Vec::from_iter(frameworks.iter().map(|framework| jvm::driver_source(*framework)));
        self.files.extend(drivers.iter().map(|(name, text)| (format!("runner/drivers/{name}"), (*text).to_owned())));
        let drivers = Vec::from_iter(drivers.iter().map(|(name, _)| format!("../runner/drivers/{name}")));
        let core = ClasspathEntry::Output(CORE_CLASSES.into());
        let driver = SourceSet {
            output: DRIVER_CLASSES.into(),
            level: 8,
            encoding: "UTF-8".into(),
            classpath: recipe.tests.classpath.iter().cloned().chain([core]).collect(),
            ..SourceSet::default()
        };
        self.source_set(&driver, &tree, drivers.iter().map(String::as_str));
        self.compile();
        self.package();
    }

    /// Adds the steps of [`build::package`].
    fn package(&mut self) {
        let recipe = self.recipe;
        for (jar, place) in recipe.module_libraries() {
            let source = in_tree(&locate_jar(jar));
            self.steps.push(format!("mkdir -p {} && cp {source} {}", in_tree(git::split(&place).0), in_tree(&place)));
        }
        for (_, args) in recipe.descriptor_commands() {
            self.steps.push(format!("start \"$root\" javac {}", words(&args)));
        }
        for archive in &recipe.launch.paths.archives {
            for output in archive.outputs.iter().map(|output| in_tree(output)) {
                self.steps.push(format!("start {output} jar uf {} .", in_tree(&archive.path)));
            }
        }
    }

    fn compile(&mut self) {
        if !self.requests.is_empty() {
            self.steps.push(format!("compile {}", std::mem::take(&mut self.requests).join(" ")));
        }
    }

    fn source_set<'a>(&mut self, set: &SourceSet, tree: &Tree, sources: impl Iterator<Item = &'a str>) {
        self.copy(set.resources.iter().flat_map(|resources| {
            let target = git::join(&set.output, &resources.target);
            build::matching(&resources.files, tree).map(move |(path, _)| {
                (git::join(target.trim_end_matches('/'), path), format!("./{}", git::join(&resources.files.dir, path)))
            })
        }));
        if set.prebuilt.is_some() {
            return;
        }

        let mut request = format!("--level\n{}\n--encoding\n{}\n--output\n{}\n", set.level, set.encoding, set.output);
        let mut add = |option: &str, value: &str| request += &format!("{option}\n{value}\n");
        classpath(set).for_each(|entry| add("--classpath", &entry));
        set.processor_path.iter().flat_map(locate).for_each(|entry| add("--processor", &entry));
        set.compiler_args.iter().for_each(|arg| add("--arg", arg));
        sources.for_each(|path| add("--source", path));
        let name = format!("{}-{}.javac", self.version, self.files.len() + 1);
        self.requests.push(in_tree(&format!("../runner/{name}")));
        self.files.push((format!("runner/{name}"), request));
        self.request_paths.insert(set.output.clone(), format!("runner/{name}"));

        for weave in &set.weaves {
            self.compile();
            let dir = in_tree(&weave.working_dir);
            let classpath = joined(classpath(set));
            let words = words([&weave.main_class].into_iter().chain(&weave.args));
            self.steps.push(format!("start {dir} java -cp {classpath} {words}"));
        }
    }

    /// Adds steps that copy files, given as destination and source, which end in the same name. Of two for one place, the
    /// later wins.
    fn copy(&mut self, copies: impl Iterator<Item = (String, String)>) {
        let copies: BTreeMap<_, _> = copies.filter(|(to, from)| from.strip_prefix("./") != Some(to)).collect();
        let mut by_folder: BTreeMap<&str, Vec<String>> = BTreeMap::new();
        for (to, from) in &copies {
            by_folder.entry(git::split(to).0).or_default().push(quote(from));
        }
        for (folder, sources) in by_folder {
            let folder = quote(&format!("./{folder}"));
            self.steps.extend(sources.chunks(FILES_A_COPY).map(|some| format!("copy {folder} {}", some.join(" "))));
        }
    }

    fn text(&self, replay: &Replay) -> String {
        let Recipe { jdk, test_names, framework, launch, conditions, .. } = self.recipe;
        let variables: Vec<_> = launch.environment.iter().map(|(name, value)| format!("{name}={value}")).collect();
        let places = r#""-Duser.home=$work/home" -Duser.name=regminer "-Djava.io.tmpdir=$work/tmp""#;
        let classpath = test_classpath(self.recipe);
        let tests: Vec<_> = test_names.iter().map(|test| quote(test.as_str())).collect();
        let is_optimized = conditions.schedule.as_ref().is_some_and(|schedule| schedule.optimizing_compiler);
        let delay = conditions.schedule.as_ref().map(Schedule::longest).unwrap_or_default();
        let lines = [
            "# Read by run.sh.".to_owned(),
            format!("jdk={jdk}"),
            format!("times={}", Flakiness::of(&replay.record).runs_allowed(self.version)),
            format!("natural_times={}", Sampler::runs_for_rate()),
            format!("natural_conditions={}", quote(&jvm::agent_argument(&Conditions::at(conditions.date)))),
            format!("schedule_option={}", if is_optimized { jvm::OPTIMIZING_COMPILER } else { "" }),
            format!("conditions={}", quote(&jvm::agent_argument(conditions))),
            format!("recorded={}", quote(&replay.record.verdicts[self.version].to_string())),
            format!("\nbuild() {{\n  {}\n}}", self.steps.join(" || return\n  ")),
            format!(
                "\nlaunch() {{\n  start {} {} java ${{conditions:+\"-javaagent:$work/runner/agent.jar=$conditions\"}} {} {places} {} \"$@\"\n}}",
                in_tree(&launch.working_dir),
                words(&variables),
                jvm::default_options(launch).join(" "),
                words(launch.jvm_args.iter().chain(&self.recipe.module_options())),
            ),
            format!(
                "\nrun_tests() {{\n  launch \"$@\" -cp {classpath} regminer.Once {} {} {}\n}}\n",
                jvm::driver_class(*framework),
                u128::from(launch.timeout_ms) + delay.as_millis(),
                tests.join(" "),
            ),
        ];
        lines.join("\n")
    }
}

/// The paths of an entry, relative to the root of the tree.
fn locate(entry: &ClasspathEntry) -> Vec<String> {
    match entry {
        ClasspathEntry::Jar(jar) => vec![locate_jar(jar)],
        ClasspathEntry::JdkTools => ClasspathEntry::JDK_TOOLS.map(|jar| format!("../jdk-lib/{jar}")).into(),
        ClasspathEntry::Output(path) | ClasspathEntry::File(path) => vec![path.clone()],
    }
}

fn locate_jar(jar: &Jar) -> String {
    format!("../{}", place_of_jar(jar))
}

fn classpath(set: &SourceSet) -> impl Iterator<Item = String> {
    [set.output.clone()].into_iter().chain(set.classpath.iter().flat_map(locate))
}

fn joined(classpath: impl Iterator<Item = String>) -> String {
    classpath.map(|path| in_tree(&path)).collect::<Vec<_>>().join(":")
}

/// A shell word for the whole path of a place that is given relative to the root of the tree.
fn in_tree(path: &str) -> String {
    match path.strip_prefix("../") {
        Some(beside) => format!("\"$work\"/{}", quote(beside)),
        None => format!("\"$root\"/{}", quote(path)),
    }
}

/// Shell words in which nothing is expanded but [`Launch::ROOT`].
fn words<'a>(texts: impl IntoIterator<Item = &'a String>) -> String {
    let word = |text: &String| text.split(Launch::ROOT).map(quote).collect::<Vec<_>>().join("\"$root\"");
    texts.into_iter().map(word).collect::<Vec<_>>().join(" ")
}

/// Quotes text for the shell. NULs are dropped: no shell word can hold one, and no program could be given one.
pub fn quote(text: &str) -> String {
    shlex::try_quote(&text.replace('\0', "")).unwrap_or_default().into_owned()
}
