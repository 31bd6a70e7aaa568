//! What our Maven extension and our Gradle script write. A stranger's build had a hand in it, and its paths
//! are absolute ones of a work folder.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::{
    jvm::CaseStatus,
    model::{FileSet, Repair, Weave},
};

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Report {
    pub modules: Vec<Module>,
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
    pub work: Work,
    #[serde(skip)]
    pub log: String,
}

impl Report {
    pub fn has_modules(&self) -> bool {
        !self.modules.is_empty() || !self.work.built.is_empty()
    }
}

/// What came of an order.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Work {
    pub built: Vec<Built>,
    /// The first.
    pub failure: Option<Failure>,
    pub cases: Vec<Case>,
    /// How long the step that runs the tests took.
    pub millis: u64,
}

/// The main classes of a module, which Gradle keeps in one folder for each language.
#[derive(Debug, Deserialize)]
pub(super) struct Built {
    pub output: String,
    pub dirs: Vec<String>,
}

#[derive(Debug, Deserialize)]
pub(super) struct Failure {
    pub step: Step,
    pub cause: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Step {
    Main,
    Tests,
    Run,
}

/// One result, as the test framework gave it to the build tool.
#[derive(Debug, Deserialize)]
pub(super) struct Case {
    pub class: Option<String>,
    /// Such as `adds`, `adds[2]` or `adds(int)[2]`.
    pub name: Option<String>,
    pub status: CaseStatus,
    pub seconds: f64,
    pub exception: Option<String>,
    pub message: Option<String>,
    pub trace: Option<String>,
}

#[derive(Debug, Deserialize)]
pub(super) struct Module {
    pub dir: String,
    pub main: Set,
    pub tests: Set,
    pub launch: Launch,
    /// The other compilers that the module sets up.
    pub languages: Vec<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Set {
    pub sources: Vec<FileSet>,
    pub resources: Vec<Resources>,
    pub output: String,
    pub level: Option<u32>,
    pub encoding: Option<String>,
    pub args: Vec<String>,
    pub classpath: Vec<Entry>,
    /// If null, processors are looked for on the class path.
    pub processors: Option<Vec<Entry>>,
    pub weaves: Vec<Weave>,
}

#[derive(Debug, Deserialize)]
pub(super) struct Resources {
    pub files: FileSet,
    pub target: Option<String>,
    pub filtered: bool,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Entry {
    Output(String),
    File(String),
    /// A path in a Maven repository.
    Jar(String),
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub(super) struct Launch {
    /// Arguments as a shell would take them. They come before `args`.
    pub arg_line: String,
    pub args: Vec<String>,
    pub properties: BTreeMap<String, String>,
    pub environment: BTreeMap<String, String>,
    pub working_dir: String,
    /// For each plugin or task that runs tests, its patterns as they were written.
    pub classes: Vec<FileSet>,
}
