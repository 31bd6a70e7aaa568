//! How to compile and run tests on a source tree with a JDK alone.
//!
//! Paths are relative to the root of the tree, with `/` between folders; the root is `""`.

use std::collections::BTreeMap;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Digest, Schedule, TestId, TestPaths};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Recipe {
    /// The major version of the JDK.
    pub jdk: u32,
    /// What the tests need compiled before them, in order.
    pub prerequisites: Vec<SourceSet>,
    /// The module's tests. They run on their own output and its class path, as changed by the launch's `paths`.
    pub tests: SourceSet,
    /// The sources of `tests` that the regression's tests need. The others may not compile.
    pub test_files: Vec<String>,
    /// The regression's tests, in the record's order, by the names they have at this version.
    pub test_names: Vec<TestId>,
    /// Which classes the build runs as tests: those that one of these sets has as `pkg/Name`, or any if there is no
    /// set. Older packages lack it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub test_patterns: Option<Vec<FileSet>>,
    pub framework: Framework,
    pub launch: Launch,
    #[serde(default, skip_serializing_if = "Conditions::is_empty")]
    pub conditions: Conditions,
    /// If the version has two builds and compiles only with the second, the files of the first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ignored_build_files: Vec<String>,
}

impl Recipe {
    pub fn source_sets(&self) -> impl Iterator<Item = &SourceSet> {
        self.prerequisites.iter().chain([&self.tests])
    }

    /// Every jar named, some more than once.
    pub fn jars(&self) -> impl Iterator<Item = &Jar> {
        self.source_sets().flat_map(SourceSet::jars).chain(&self.conditions.asm)
    }
}

/// Sources that one call of javac compiles, and the resources that go beside their classes.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SourceSet {
    pub sources: Vec<FileSet>,
    pub resources: Vec<ResourceSet>,
    /// The folder for classes and resources. Files that the tree already has there stay.
    pub output: String,
    /// The language level: 6 for Java 1.6, 17 for Java 17.
    pub level: u32,
    pub encoding: String,
    /// Further arguments for javac, such as `-parameters`.
    pub compiler_args: Vec<String>,
    pub classpath: Vec<ClasspathEntry>,
    /// Where annotation processors are looked for. If empty, none runs.
    pub processor_path: Vec<ClasspathEntry>,
    /// Programs that rewrite the output after javac, in order.
    pub weaves: Vec<Weave>,
    /// Set if the build tool made its classes. They are then among the generated files, and nothing is compiled.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prebuilt: Option<Prebuilt>,
}

impl SourceSet {
    pub fn jars(&self) -> impl Iterator<Item = &Jar> {
        self.classpath.iter().chain(&self.processor_path).filter_map(ClasspathEntry::jar)
    }
}

/// What prebuilt classes were made from. Once that is edited, only the build tool can make them again.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Prebuilt {
    pub dirs: Vec<String>,
    /// Of the paths and contents of the files below them, but for tests and the set's own output.
    pub digest: Digest,
}

/// The files under `dir` that match an include (any, if there are none) and no exclude.
/// Patterns are Ant's, relative to `dir`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct FileSet {
    pub dir: String,
    pub includes: Vec<String>,
    pub excludes: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ResourceSet {
    pub files: FileSet,
    /// The folder, within the output, that they are copied to.
    pub target: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ClasspathEntry {
    /// The output folder of another source set.
    Output(String),
    Jar(Jar),
    /// A jar that is part of the tree.
    File(String),
    /// JDK 8's `tools.jar` and `jconsole.jar`. Later JDKs have their classes built in.
    JdkTools,
}

impl ClasspathEntry {
    /// The files of [`Self::JdkTools`], in the JDK's `lib`.
    pub const JDK_TOOLS: [&str; 2] = ["tools.jar", "jconsole.jar"];

    pub fn jar(&self) -> Option<&Jar> {
        match self {
            Self::Jar(jar) => Some(jar),
            Self::Output(_) | Self::File(_) | Self::JdkTools => None,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Jar {
    /// `group:name`, or `group:name:classifier`.
    pub artifact: String,
    pub version: String,
    pub sha256: Digest,
}

/// A main class of the project, run on its source set's output and class path.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Weave {
    pub main_class: String,
    pub args: Vec<String>,
    pub working_dir: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Framework {
    /// JUnit 3.8 itself. Where JUnit 4 is on the class path, that runs tests of this style.
    Junit3,
    Junit4,
    /// The JUnit Platform.
    Junit5,
    TestNg,
}

/// How the test JVM is started. In arguments and values, `${root}` stands for the tree's folder.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Launch {
    pub working_dir: String,
    /// The pinned time zone, locale and encoding, then what the build asks for.
    pub jvm_args: Vec<String>,
    /// The whole environment, but for `PATH`, `HOME` and `JAVA_HOME`.
    pub environment: BTreeMap<String, String>,
    /// A test that takes longer is a `hang`.
    pub timeout_ms: u64,
    #[serde(default, skip_serializing_if = "TestPaths::is_plain")]
    pub paths: TestPaths,
}

impl Launch {
    pub const ROOT: &str = "${root}";
}

/// What a test needs to behave as recorded, beyond its files and its launch. Most tests need nothing.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Conditions {
    /// What the JVM's clock says at the start of a run, in RFC 3339.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub date: Option<Timestamp>,
    /// The schedule of a race. It applies to the regression's own tests alone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub schedule: Option<Schedule>,
    /// The library with which the agent rewrites classes. It is on no class path of the project's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub asm: Option<Jar>,
}

impl Conditions {
    pub fn at(date: Option<Timestamp>) -> Self {
        Self { date, ..Self::default() }
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Drops the minutes and seconds of the date, which would name the commit of the fix.
    pub fn round_date(&mut self) {
        let to_hour = |date: Timestamp| Timestamp::from_second(date.as_second() - date.as_second().rem_euclid(3600));
        self.date = self.date.map(|date| to_hour(date).unwrap_or(date));
    }

    pub fn needs_agent(&self) -> bool {
        self.date.is_some() || self.schedule.as_ref().is_some_and(|schedule| schedule.delay.is_some())
    }
}
