//! All that validation, sweep and confirmation know of a project: they can build tests at a commit, and run them.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::candidates::CandidateTest;
use crate::{
    git::{CommitIndex, File},
    impact::{Footprint, FootprintState},
    model::{Conditions, Digest, Schedule, TestId},
    probe::{Breadth, BuildError, Dependencies, JvmKind, OtherLanguages, ProbeError, Run, race::Candidates},
};

/// What a build gave, or None if the project or the test does not compile.
pub(super) fn if_built<T>(built: Result<T, BuildError>) -> Result<Option<T>, ProbeError> {
    built.map(Some).or_else(|error| error.into_failure().map(|_| None))
}

/// A test, and how to take it out of the commit where it was written.
#[derive(Debug, Clone)]
pub(super) struct TestSource {
    pub candidate: CandidateTest,
    /// The JDK on which it works at that commit. Other commits get the same if they can.
    pub jdk: u32,
    pub breadth: Breadth,
    pub settings: JvmSettings,
    /// The paths that the test touches. None if that is not known, and then every resource goes with it.
    pub resources: Option<BTreeSet<String>>,
    /// The date at which it runs, if that is not today.
    pub date: Option<Timestamp>,
}

impl TestSource {
    pub fn new(candidate: CandidateTest, jdk: u32) -> Self {
        Self { candidate, jdk, breadth: Breadth::Narrow, settings: JvmSettings::Usual, resources: None, date: None }
    }

    pub fn test(&self) -> &TestId {
        &self.candidate.test
    }
}

/// Where the settings of a test's JVM come from.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum JvmSettings {
    /// From the plan if that knows them all, and otherwise as observed.
    #[default]
    Usual,
    Planned,
    /// As observed, and with the sources in other languages compiled.
    Observed,
}

/// A result for which a test is about to be dropped.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Setback {
    NoPassAtFix,
    PassAtParent,
}

impl JvmSettings {
    pub fn languages(self) -> OtherLanguages {
        if self == Self::Observed { OtherLanguages::Always } else { OtherLanguages::IfNamed }
    }
}

/// The module that holds a test, at the commit where the test was written.
pub(super) struct TestModule {
    pub jdk: u32,
    /// The classes that run the test: the one that declares it or, if that is abstract, its subclasses.
    pub runners: Vec<String>,
    /// If those are in another module than the test, the place and content of a copy of its file beside them.
    pub copy: Option<(String, File)>,
}

impl TestModule {
    /// A test of this module, under the name by which it is run.
    pub fn source(&self, test: &CandidateTest, name: TestId) -> TestSource {
        let test = test.named(name);
        TestSource::new(self.copy.as_ref().map(|(path, file)| test.copied_to(path, file)).unwrap_or(test), self.jdk)
    }
}

/// Which tests of a build are run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum TestSelection {
    /// Each of those that it was built for.
    All,
    /// One of those, by its place among them.
    One(usize),
    /// The class of the first, as one run.
    Class,
}

pub(super) trait Prober {
    /// Tests on their way from commit to commit, with the edits that the last one needed.
    type Migrator;
    /// Tests that are ready to run at one commit.
    type Build: Build;

    /// None if no module has the test's file.
    fn module_of(&mut self, test: &CandidateTest) -> Result<Option<TestModule>, BuildError>;

    /// For tests from one commit and module.
    fn migrator(&mut self, tests: &[&TestSource]) -> Result<Self::Migrator, BuildError>;

    /// The settings with which a test deserves another try, if there are any.
    fn other_settings(&mut self, test: &TestSource, setback: Setback) -> Result<Option<JvmSettings>, ProbeError>;

    /// Where we depart from the project's own build in a way that may keep a test from passing.
    fn limits(&mut self, test: &TestSource) -> Result<Vec<String>, ProbeError>;

    /// Makes the next build start from the tests as they were written.
    fn reset(&self, migrator: &mut Self::Migrator);

    /// Whether the sources of the tests deal with threads.
    fn is_concurrent(&self, migrator: &Self::Migrator) -> Result<bool, ProbeError>;

    /// Builds with every shortcut.
    fn build(&mut self, migrator: &mut Self::Migrator, commit: CommitIndex) -> Result<Self::Build, BuildError>;

    /// Compiles the same files again from their sources alone, as a package will.
    fn rebuild(&mut self, build: &Self::Build) -> Result<Self::Build, BuildError>;

    /// As `cut`, which is a build at the commit of `test`, but with all the module's tests as they were written.
    fn build_uncut(&mut self, test: &TestSource, cut: &Self::Build) -> Result<Self::Build, BuildError>;

    /// The same build, to be run under other conditions.
    fn under(&mut self, build: &Self::Build, conditions: Conditions) -> Result<Self::Build, ProbeError>;

    /// The same build at the same date, to be run under a schedule.
    fn with_schedule(&mut self, build: &Self::Build, schedule: &Schedule) -> Result<Self::Build, ProbeError> {
        self.under(build, Conditions { schedule: Some(schedule.clone()), ..Conditions::at(build.date()) })
    }

    /// Profiles the first test, and ranks schedules for it near the changes between these commits.
    fn schedules(
        &mut self,
        build: &Self::Build,
        changes: &[[CommitIndex; 2]],
        hint: Option<&Schedule>,
        jvm: JvmKind,
    ) -> Result<Candidates, ProbeError>;

    /// When a fix and its test had both been written.
    fn date_of(&self, test: &TestSource, fix: CommitIndex) -> Timestamp;

    fn run(
        &mut self,
        build: &Self::Build,
        tests: TestSelection,
        jvm: JvmKind,
        limit: Duration,
    ) -> Result<Vec<Run>, ProbeError>;

    /// The files that a run with this footprint depended on. None if only building another commit can tell.
    fn dependencies(&self, build: &Self::Build, footprint: &Arc<Footprint>) -> Option<Arc<Dependencies>>;

    /// The same for tests that did not compile in their last build.
    fn blockers(&self, migrator: &Self::Migrator) -> Option<Arc<Dependencies>>;

    /// Whether a verdict at a commit may be another at its first parent.
    fn may_change(&mut self, dependencies: &Dependencies, commit: CommitIndex) -> Result<bool, ProbeError>;
}

pub(super) trait Build {
    /// Names the commit, the tests as they were compiled and their conditions, in the same way in every process.
    fn key(&self) -> Digest;

    /// The date at which its tests run, if that is not today.
    fn date(&self) -> Option<Timestamp>;

    /// The tests, by the names that they have at this commit.
    fn test_names(&self) -> &[TestId];

    /// Whether a class is one of those compiled from the test sources.
    fn is_test_class(&self, class: &str) -> bool;

    /// Sets the time limit that the build's recipe keeps.
    fn set_timeout(&mut self, limit: Duration);

    /// Sets the [`crate::probe::RunSpec::spin_limit`] of its runs.
    fn set_spin_limit(&mut self, limit: Duration);

    /// A test does the same in two builds where its footprint has the same state.
    fn state_of(&self, footprint: &Footprint) -> FootprintState;

    /// Whether both have the very same files and recipe.
    fn is_same_as(&self, other: &Self) -> bool;
}
