//! The record of one regression: the facts that search, `show` and every export give.

use std::fmt;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{
    Checks, CommitId, Critical, Doubt, Evidence, FaultyLines, MaybeUnknown, Quality, RegressionId, Reproduction,
    Schedule, Side, Sides, Status, StatusEvent, TestId, ThreadNote, Verdict, Version, Versions, unknown,
};

/// No fix is committed this soon after its bug, unless a rewrite of the history gave both their dates.
const FLATTENED_SECONDS: i64 = 60;
const DAY_SECONDS: i64 = 86_400;

/// A regression: tests that pass at `wc`, fail from `ric` to `buggy`, and pass again at `rfc`.
///
/// Readers must expect new fields, and new values of any enumeration. Commits, dates and JDKs are
/// null only where the record comes from a list of commits and has not been verified.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema, ToSchema)]
pub struct Record {
    pub id: RegressionId,
    /// One sentence on the bug. It is the regression's title.
    #[serde(default)]
    pub summary: String,
    #[serde(default)]
    pub summary_by: SummaryBy,
    /// `owner/name` where a remote tells it, else the name of the repository's folder.
    pub project: String,
    /// Where the project can be cloned from, if a remote tells it.
    pub repository: Option<String>,
    /// The name of the project's licence, if its build declares one.
    pub license: Option<String>,
    /// The folder of the build module that holds the tests at `rfc`; empty for the root.
    pub module: String,
    pub tests: Vec<TestId>,
    /// The regression-fixing commit.
    pub rfc: CommitId,
    /// The parent of `rfc`.
    #[serde(with = "unknown")]
    #[schemars(with = "Option<CommitId>")]
    #[schema(value_type = Option<CommitId>, required)]
    pub buggy: CommitId,
    /// The regression-inducing commit; if it is not exact, the oldest commit seen to fail.
    #[serde(with = "unknown")]
    #[schemars(with = "Option<CommitId>")]
    #[schema(value_type = Option<CommitId>, required)]
    pub ric: CommitId,
    /// The working commit: a parent of `ric`, or its nearest ancestor where the tests can run.
    #[serde(with = "unknown")]
    #[schemars(with = "Option<CommitId>")]
    #[schema(value_type = Option<CommitId>, required)]
    pub wc: CommitId,
    /// False if the inducing commit is one of several on which the tests cannot run.
    pub ric_exact: bool,
    /// Every commit that may be the inducing one, newest first; `ric` alone if it is exact.
    pub ric_candidates: Vec<CommitId>,
    /// Committer dates, in RFC 3339.
    #[serde(with = "unknown::each")]
    #[schemars(with = "Versions<Option<String>>")]
    #[schema(value_type = Versions<Option<String>>)]
    pub dates: Versions<Timestamp>,
    /// Author dates, in RFC 3339. Unlike committer dates, they outlast a rewrite of the history.
    #[serde(with = "unknown::each", default = "unknown::each::none")]
    #[schemars(with = "Versions<Option<String>>")]
    #[schema(value_type = Versions<Option<String>>)]
    pub author_dates: Versions<Timestamp>,
    /// The change from `wc` to `ric`.
    pub inducing: Change,
    /// The change from `buggy` to `rfc`.
    pub fixing: Change,
    /// What the tests did at each version when the regression was confirmed.
    pub verdicts: Versions<Verdict>,
    /// The commit from which on the first test fails as it does at `buggy`. Null if it fails so at `ric`, or if this
    /// has not been searched for.
    #[serde(default)]
    pub failure_since: Option<CommitId>,
    /// How many runs without a schedule tell a pass from a failure: 1, or more for a race, or 2 for a slow test that may
    /// be one.
    pub runs_needed: u32,
    /// How the bug is made to show, with the measured runs and failures. Null in records that are older than this field.
    #[serde(default)]
    pub reproduction: Option<Reproduction>,
    /// The major version of the JDK that each version was confirmed under.
    #[serde(with = "unknown::each")]
    #[schemars(with = "Versions<Option<u32>>")]
    #[schema(value_type = Versions<Option<u32>>)]
    pub jdk: Versions<u32>,
    pub engine: EngineKind,
    pub marks: Vec<Mark>,
    /// What was done to make the project build, at any of the four versions.
    pub repairs: Vec<Repair>,
    /// What was done to the tests to carry them to `wc`, `ric` and `buggy`.
    pub migrations: Vec<Migration>,
    /// Lower-case kinds, such as `concurrency`, `io` and `socket`: those of `evidence`, as annotations have amended them.
    pub tags: Vec<String>,
    /// Why it was given its tags, strongest first.
    #[serde(default)]
    pub evidence: Vec<Evidence>,
    /// A digest of the rules that gave the evidence. Null if it has not been examined: no tag then means nothing.
    #[serde(default)]
    pub tag_rules: Option<String>,
    /// The critical changes of ric and of rfc. Each is null until it has been computed.
    #[serde(default)]
    #[schema(value_type = super::CriticalChanges)]
    pub critical: Sides<Critical>,
    /// The lines of `buggy` that the critical changes point to. Empty until it has been checked.
    #[serde(default)]
    pub faulty_lines: Vec<FaultyLines>,
    #[serde(default)]
    pub quality: Quality,
    /// Those of `checks`, as annotations have amended them.
    #[serde(default)]
    pub doubts: Vec<Doubt>,
    /// The evidence for `quality`. Null until it has been checked.
    #[serde(default)]
    pub checks: Option<Checks>,
    pub status: Status,
    /// Why verification failed, if `status` is `broken`.
    pub status_reason: Option<String>,
}

impl Record {
    /// Whether its tests were seen to fail only in some runs.
    pub fn is_race(&self) -> bool {
        // Two runs are also what a test gets that was too slow to tell.
        self.runs_needed > 2 || self.marks.contains(&Mark::Flaky)
    }

    /// The interleaving, and then the threads that are stuck. An idle worker waits too, so one that wants no lock is
    /// told only if the test did not end, or a signal was missed.
    pub fn thread_notes(&self) -> Vec<ThreadNote<'_>> {
        let Some(reproduction) = &self.reproduction else { return Vec::new() };
        let failure =
            self.verdicts.buggy.signature().map(|it| format!("{} {}", it.exception, it.message).to_lowercase());
        let is_about_waiting = failure
            .is_none_or(|it| ["timeout", "timedout", "timed out"].iter().any(|word| it.contains(word)))
            || self.tags.iter().any(|tag| tag == "missed-signal");
        reproduction.thread_notes(is_about_waiting)
    }

    /// The schedule under which its race shows at buggy, if it has one.
    pub fn schedule(&self) -> Option<&Schedule> {
        self.reproduction.as_ref()?.schedule()
    }

    /// Moves the status and its reason as an event demands. Nothing else changes them.
    pub fn apply(&mut self, event: StatusEvent) {
        if let Some((status, reason)) = self.status.after(event) {
            self.status = status;
            self.status_reason = reason;
        }
    }

    /// The record with an event [applied](Self::apply).
    pub fn after(mut self, event: StatusEvent) -> Self {
        self.apply(event);
        self
    }

    pub fn commit(&self, version: Version) -> CommitId {
        match version {
            Version::Wc => self.wc,
            Version::Ric => self.ric,
            Version::Buggy => self.buggy,
            Version::Rfc => self.rfc,
        }
    }

    pub fn change(&self, side: Side) -> &Change {
        if side == Side::Ric { &self.inducing } else { &self.fixing }
    }

    pub fn change_mut(&mut self, side: Side) -> &mut Change {
        if side == Side::Ric { &mut self.inducing } else { &mut self.fixing }
    }

    /// Whether reading its files may name more methods than it has.
    pub fn lacks_methods(&self) -> bool {
        let lacks_critical = |side| self.critical[side].is_some() && self.change(side).critical_methods.is_empty();
        self.inducing.methods.is_empty() && self.fixing.methods.is_empty() || Side::ALL.into_iter().any(lacks_critical)
    }

    /// Takes the names of methods from another record, for each change that is the same in both.
    pub fn take_methods(&mut self, other: &Self) {
        for side in Side::ALL {
            let theirs = other.change(side);
            if !self.shares_change(other, side) || theirs.methods.is_empty() {
                continue;
            }
            self.change_mut(side).methods.clone_from(&theirs.methods);
            if self.critical[side] == other.critical[side] {
                self.change_mut(side).critical_methods.clone_from(&theirs.critical_methods);
            }
        }
    }

    /// Sets the tags too. Annotations amend them when the record is stored.
    pub fn set_evidence(&mut self, evidence: Vec<Evidence>) {
        self.tags = evidence.iter().map(|evidence| evidence.tag.clone()).collect();
        self.evidence = evidence;
    }

    /// Whether its tags were computed. Older records do not say by which rules, but their evidence shows it.
    pub fn is_examined(&self) -> bool {
        self.tag_rules.is_some() || !self.evidence.is_empty()
    }

    /// Whether this release's checks have been made.
    pub fn is_checked(&self) -> bool {
        self.checks.as_ref().is_some_and(|checks| checks.revision == Checks::REVISION)
    }

    /// Sets a critical change. What was checked with another one no longer holds.
    pub fn set_critical(&mut self, side: Side, critical: Option<Critical>) {
        if self.critical[side] != critical {
            self.checks = None;
            self.faulty_lines.clear();
            self.change_mut(side).critical_methods.clear();
        }
        self.critical[side] = critical;
    }

    pub fn title(&self) -> &str {
        &self.summary
    }

    /// The time from `ric` to `rfc`, by their author dates. If those are unknown or out of order, it is by their
    /// committer dates, unless a rewrite of the history may have flattened them.
    pub fn seconds_lived(&self) -> Option<i64> {
        let span = |dates: &Versions<Timestamp>| Some(dates.rfc.known()?.as_second() - dates.ric.known()?.as_second());
        let by_author = span(&self.author_dates).filter(|seconds| *seconds >= 0);
        by_author.or(span(&self.dates).filter(|seconds| *seconds >= FLATTENED_SECONDS))
    }

    /// The whole days from `ric` to `rfc`.
    pub fn days_lived(&self) -> Option<i64> {
        Some(self.seconds_lived()? / DAY_SECONDS)
    }

    /// A version's commit, day and JDK, as they are shown.
    pub fn shown(&self, version: Version) -> [String; 3] {
        let day = self.dates[version].known().map(|date| date.strftime("%F").to_string());
        let jdk = self.jdk[version].known().map(|jdk| jdk.to_string());
        [self.commit(version).known().map(|commit| commit.short()), day, jdk].map(|it| it.unwrap_or("unknown".into()))
    }

    pub fn day_fixed(&self) -> String {
        let [_, day, _] = self.shown(Version::Rfc);
        day
    }

    /// Whether a critical change found for one also holds for the other.
    pub fn shares_change(&self, other: &Self, side: Side) -> bool {
        [side.base(), side.target()].into_iter().all(|version| self.commit(version) == other.commit(version))
            && self.tests.first() == other.tests.first()
    }

    /// Takes what it lacks of a written summary, the methods, the critical changes and the checks from another record,
    /// where they hold for it too.
    pub fn keep_analysis_of(&mut self, other: &Self) {
        self.keep_written_summary_of(other);
        for side in Side::ALL {
            if self.critical[side].is_none() && self.shares_change(other, side) {
                self.critical[side].clone_from(&other.critical[side]);
            }
        }
        if self.lacks_methods() && !other.lacks_methods() {
            self.take_methods(other);
        }
        if !Side::ALL.into_iter().all(|side| self.shares_change(other, side)) {
            return;
        }
        self.failure_since = self.failure_since.or(other.failure_since);
        let has_same_facts = self.critical == other.critical && self.ric_candidates == other.ric_candidates;
        if self.checks.is_none() && has_same_facts {
            self.checks.clone_from(&other.checks);
            self.faulty_lines.clone_from(&other.faulty_lines);
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, ToSchema)]
pub struct Change {
    /// The commit message. Catalogues carry none.
    pub message: Option<String>,
    /// The files that differ.
    pub paths: Vec<String>,
    /// The production methods and fields that differ, as `Class.method`. At most 50, the likeliest to matter first.
    #[serde(default)]
    pub methods: Vec<String>,
    /// Those that hold a line of the critical change.
    #[serde(default)]
    pub critical_methods: Vec<String>,
}

impl Change {
    /// The first line of the message.
    pub fn subject(&self) -> Option<&str> {
        self.message.as_deref()?.trim().lines().next()
    }
}

/// Who wrote a summary.
#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    ToSchema,
    clap::ValueEnum,
)]
#[serde(rename_all = "lowercase")]
pub enum SummaryBy {
    /// regminer made it from the failure and the changed methods, and makes it again when those change.
    #[default]
    #[value(skip)]
    Facts,
    /// A language model
    Model,
    /// A person
    Person,
}

/// What compiled and ran the tests.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum EngineKind {
    /// javac and the test framework, called directly from a build plan.
    Resident,
    /// The project's own Maven or Gradle.
    BuildTool,
}

/// Something that a user of the regression may want to filter by.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Mark {
    /// The tests fail only on some runs at `ric` or `buggy`.
    Flaky,
    /// `wc` and `ric` could not be confirmed under one JDK, repair and migration.
    Confounded,
    /// The tests fail at `ric` in another way than at `buggy`.
    DifferentSignature,
    /// The fix only reverts lines that `ric` changed.
    Revert,
    /// The fix changed what an existing test expects, and nothing else in it.
    ExpectationChanged,
    /// The tests come from a commit next to the fix.
    NeighbouringTest,
    /// The tests existed before the fix, and were failing.
    ExistingTest,
    /// A language model wrote the test. The project never had it.
    ModelWrittenTest,
}

impl Mark {
    pub fn describe(self) -> &'static str {
        match self {
            Self::Flaky => "The tests fail only on some runs.",
            Self::Confounded => "wc and ric needed different JDKs, repairs or migrations.",
            Self::DifferentSignature => "The tests fail in different ways at ric and at buggy.",
            Self::Revert => "The fix only reverts lines that ric changed.",
            Self::ExpectationChanged => "The fix changed what an existing test expects.",
            Self::NeighbouringTest => "The tests come from a commit next to the fix.",
            Self::ExistingTest => "The tests existed before the fix, and were failing.",
            Self::ModelWrittenTest => "A language model wrote the test. The project never had it.",
        }
    }
}

/// A departure from the build as the project declares it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, ToSchema)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Repair {
    /// The JDK no longer takes the declared language level, or the code needs a later one.
    LanguageLevel { declared: u32, used: u32 },
    /// An artifact that is not available was replaced by its nearest release.
    NearestRelease { artifact: String, wanted: String, used: String },
    /// A dependency that is not available was left out.
    DependencyDropped { artifact: String },
    /// A plugin that may have shaped the sources failed, and was left out.
    PluginSkipped { plugin: String },
    /// A statement of a Gradle script failed or did not compile, and was left out. It is given by its start.
    StatementSkipped { script: String, statement: String },
    /// A Gradle subproject could not be configured, and was left out.
    SubprojectSkipped { dir: String, cause: String },
    /// A file whose content the clone lacks, or a submodule, was left out.
    FileMissing { path: String },
    /// The commit has no build that can be used, so the build files of this other commit were.
    BorrowedPlan { commit: CommitId },
    /// The commit has both a Maven and a Gradle build. The preferred one fails, so these files of it were ignored.
    OtherBuild { ignored: Vec<String> },
}

impl fmt::Display for Repair {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::LanguageLevel { declared, used } => write!(f, "Compiled as Java {used} instead of {declared}"),
            Self::NearestRelease { artifact, wanted, used } => write!(f, "Used {artifact} {used} instead of {wanted}"),
            Self::DependencyDropped { artifact } => write!(f, "Left out the dependency {artifact}"),
            Self::PluginSkipped { plugin } => write!(f, "Skipped the plugin {plugin}"),
            Self::StatementSkipped { script, statement } => write!(f, "Skipped `{statement}` in {script}"),
            Self::SubprojectSkipped { dir, cause } => write!(f, "Left out the subproject in {dir}/: {cause}"),
            Self::FileMissing { path } => write!(f, "Left out the missing file {path}"),
            Self::BorrowedPlan { commit } => write!(f, "Used the build files of {}", commit.short()),
            Self::OtherBuild { ignored } => write!(f, "Used the second build, and ignored {}", ignored.join(", ")),
        }
    }
}

/// One step of carrying a test to an older version.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, ToSchema)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Migration {
    /// A helper, base class or resource was carried back.
    Carried { path: String },
    /// The older version's own helper was used, as the newer one does not compile there.
    OlderHelper { path: String },
    /// A member of a helper, which the test never names, was removed because it does not compile.
    MemberRemoved { path: String, member: String },
    /// A class, package or method was given the name it had then.
    Renamed { from: String, to: String },
    /// The test's methods were allowed to throw a checked exception.
    ThrowsAdded,
    /// `@Override` was taken off a method that overrides nothing there.
    OverrideDropped,
    /// A test library was carried back.
    Library { artifact: String },
}

impl fmt::Display for Migration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Carried { path } => write!(f, "Carried back {path}"),
            Self::OlderHelper { path } => write!(f, "Used the older {path}"),
            Self::MemberRemoved { path, member } => write!(f, "Removed the unused {member} from {path}"),
            Self::Renamed { from, to } => write!(f, "Renamed {from} to {to}"),
            Self::OverrideDropped => f.write_str("Dropped an @Override that overrides nothing there"),
            Self::ThrowsAdded => f.write_str("Let the test throw checked exceptions"),
            Self::Library { artifact } => write!(f, "Added the test library {artifact}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        dataset::catalogue,
        model::{ReproductionKind, RunCounts, Signature, StuckThread, Wait},
    };

    #[test]
    fn an_idle_worker_is_no_part_of_a_wrong_result() {
        let mut record = catalogue::listed(String::new(), String::new(), CommitId([1; 20]), None, Vec::new());
        let waiter =
            |wait| StuckThread { thread: "t".into(), wait, lock: None, owner: None, path: "A.java".into(), line: 1 };
        record.reproduction = Some(Reproduction {
            kind: ReproductionKind::Deterministic,
            natural: Versions::from_fn(|_| RunCounts::default()),
            scheduled: None,
            date: None,
            interleaving: Vec::new(),
            stuck: [Wait::Signal, Wait::Lock, Wait::Other].map(waiter).into(),
        });
        let fail =
            |name: &str| Verdict::Fail { signature: Signature { exception: name.into(), ..Signature::default() } };
        let told = [fail("AssertionError"), fail("TestTimedOutException"), Verdict::Hang].map(|verdict| {
            record.verdicts.buggy = verdict;
            record.thread_notes().len()
        });
        assert_eq!(told, [1, 3, 3]);
    }
}
