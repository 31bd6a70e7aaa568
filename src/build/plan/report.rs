//! What our Maven extension and our Gradle script write. A stranger's build had a hand in it, and its paths
//! are absolute ones of a work folder.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::failure::FailedBuild;
use crate::{
    jvm::CaseStatus,
    model::{FileSet, Repair, Weave},
    sandbox::Folder,
};

/// What one run of a build tool found out or did.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct BuildReport {
    pub modules: Vec<ReportedModule>,
    /// The licence that the project's own build files name.
    pub license: Option<String>,
    /// The licence of a parent POM from outside the project.
    pub inherited_license: Option<String>,
    pub repairs: Vec<Repair>,
    /// The repository paths of the snapshot POMs that were read.
    pub snapshots: Vec<String>,
    /// Files and folders that generators were pointed at.
    pub reads: Vec<String>,
    /// Files and folders of which it matters only whether they exist.
    pub probes: Vec<String>,
    pub uses_version: bool,
    pub work: RequestResult,
    #[serde(skip)]
    pub log: String,
}

impl BuildReport {
    pub fn has_modules(&self) -> bool {
        !self.modules.is_empty() || !self.work.built.is_empty()
    }

    /// The failure of this run of the tool in `folder`, with the tree's paths in its cause.
    pub fn failed_build(&self, cause: &str, folder: &Folder) -> FailedBuild {
        FailedBuild::new(&cause.replace(&format!("{}/", folder.path().display()), ""), &self.log)
    }
}

/// What came of a request to compile or to run tests.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct RequestResult {
    pub built: Vec<BuiltClasses>,
    /// The first.
    pub failure: Option<StepFailure>,
    pub cases: Vec<ReportedCase>,
    /// How long the step that runs the tests took.
    pub millis: u64,
}

/// The classes and resources of a source set, which Gradle keeps in several folders.
#[derive(Debug, Deserialize)]
pub(super) struct BuiltClasses {
    pub output: String,
    pub dirs: Vec<String>,
}

/// The step at which a request failed, and why.
#[derive(Debug, Deserialize)]
pub(super) struct StepFailure {
    pub step: BuildStep,
    pub cause: String,
}

/// Compiling the main sources, compiling the tests, or running them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum BuildStep {
    Main,
    Tests,
    Run,
}

/// One result, as the test framework gave it to the build tool.
#[derive(Debug, Deserialize)]
pub(super) struct ReportedCase {
    pub class: Option<String>,
    /// Such as `adds`, `adds[2]` or `adds(int)[2]`.
    pub name: Option<String>,
    pub status: CaseStatus,
    pub seconds: f64,
    pub exception: Option<String>,
    pub message: Option<String>,
    pub trace: Option<String>,
}

/// A module, as the build tool sees it.
#[derive(Debug, Deserialize)]
pub(super) struct ReportedModule {
    pub dir: String,
    pub main: ReportedSet,
    pub tests: ReportedSet,
    /// The versioned sources of a multi-release jar, if tests run on that.
    #[serde(default)]
    pub versioned: Vec<ReportedSet>,
    pub launch: ReportedLaunch,
    /// The other compilers that the module sets up.
    pub languages: Vec<String>,
    /// The task that makes its classes out of javac's.
    pub rewriter: Option<String>,
}

/// A module's main sources or its tests, and how they are compiled.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct ReportedSet {
    pub sources: Vec<FileSet>,
    pub resources: Vec<ReportedResources>,
    pub output: String,
    pub level: Option<u32>,
    pub encoding: Option<String>,
    pub args: Vec<String>,
    pub classpath: Vec<ReportedEntry>,
    /// If null, processors are looked for on the class path.
    pub processors: Option<Vec<ReportedEntry>>,
    pub weaves: Vec<Weave>,
}

/// Files that are copied to a set's output.
#[derive(Debug, Deserialize)]
pub(super) struct ReportedResources {
    pub files: FileSet,
    pub target: Option<String>,
    pub filtered: bool,
}

/// An entry of a class path.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum ReportedEntry {
    Output(String),
    File(String),
    /// A path in a Maven repository.
    Jar(String),
}

/// How the build starts a JVM for tests.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub(super) struct ReportedLaunch {
    /// Arguments as a shell would take them. They come before `args`.
    pub arg_line: String,
    pub args: Vec<String>,
    pub properties: BTreeMap<String, String>,
    pub environment: BTreeMap<String, String>,
    pub working_dir: String,
    /// For each execution or task that runs tests, its patterns as they were written. The rest is about the first.
    pub classes: Vec<FileSet>,
    /// The names of settings that may matter to tests, and that the report does not describe.
    pub unread: Vec<String>,
}
