//! What became of the commits that mining looked at.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{CommitId, Digest, Phase, RegressionId, TestId};

/// Why a test gave no regression, from the earliest stage to the latest.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, ToSchema, clap::ValueEnum,
)]
#[serde(rename_all = "kebab-case")]
pub enum DropReason {
    NoTest,
    NotReproduced,
    FixUnbuildable,
    UnfitAtFix,
    NotRunAtFix,
    FailsAtFix,
    OrderDependent,
    Flaky,
    ParentUnbuildable,
    UnfitAtParent,
    PassesAtParent,
    OtherLanguage,
    NotTriedQuickly,
    NeverWorked,
    HistoryUnbuildable,
    NotFoundQuickly,
    NotConfirmed,
    Duplicate,
}

impl DropReason {
    pub fn describe(self) -> &'static str {
        match self {
            Self::NoTest => "no test belongs to the commit",
            Self::NotReproduced => "no test that the model wrote fails before the commit and passes at it",
            Self::FixUnbuildable => "regminer could not build the project at the commit",
            Self::UnfitAtFix => "regminer could not compile the test at the commit",
            Self::NotRunAtFix => "the test does not run under regminer at the commit",
            Self::FailsAtFix => "regminer could not get the test to pass at the commit",
            Self::OrderDependent => "the test passes only after another test has run",
            Self::Flaky => "the test is flaky: it also fails now and then where it should pass",
            Self::ParentUnbuildable => "regminer could not build the project at the parent",
            Self::UnfitAtParent => "the test cannot run at the parent, for example because the feature is new",
            Self::PassesAtParent => "the test already passes at the parent",
            Self::OtherLanguage => "a test is in Groovy, Kotlin or Scala, and regminer runs only tests in Java",
            Self::NotTriedQuickly => "--quick leaves out the test, which is slow, unchanged or one of many",
            Self::NeverWorked => "the test passes at no earlier commit",
            Self::HistoryUnbuildable => {
                "the test fails at every earlier commit until regminer can no longer build the project"
            }
            Self::NotFoundQuickly => "the test passes at none of the earlier commits that --quick tries",
            Self::NotConfirmed => "the result could not be confirmed in a new JVM",
            Self::Duplicate => "an older commit holds the same fix",
        }
    }

    /// Whether the commit, its parent, or the commit's own test does not build.
    pub fn is_failed_build(self) -> bool {
        matches!(self, Self::FixUnbuildable | Self::ParentUnbuildable | Self::UnfitAtFix)
    }

    /// Whether the commit had a test to try, and so had to be built.
    fn needed_build(self) -> bool {
        !matches!(self, Self::NoTest | Self::OtherLanguage | Self::NotTriedQuickly | Self::Duplicate)
    }

    /// Whether the test was seen to fail at the parent and pass at the commit.
    pub fn is_real_fix(self) -> bool {
        self >= Self::NeverWorked && self != Self::Duplicate
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema, ToSchema)]
#[serde(tag = "fate", rename_all = "kebab-case")]
pub enum TestFate {
    Regression { id: RegressionId, ric: CommitId },
    Dropped { reason: DropReason, detail: String },
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema, ToSchema)]
pub struct TestReport {
    pub test: TestId,
    #[serde(flatten)]
    pub fate: TestFate,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema, ToSchema)]
pub struct Obstacle {
    pub reason: DropReason,
    pub detail: String,
}

/// What became of one candidate fix. Once this is stored, the commit is not mined again.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema, ToSchema)]
pub struct CandidateReport {
    pub commit: CommitId,
    pub tests: Vec<TestReport>,
    /// Why no test could even be looked for, if that is so.
    #[serde(default)]
    pub obstacle: Option<Obstacle>,
    /// From 0 to 1, how likely a regression seemed before any test was run.
    pub potential: f64,
    /// Whether it was mined with `--quick`. Mining without that looks at it again.
    #[serde(default)]
    pub quick: bool,
    /// Whether it was named as a fix, and so had other tests tried too.
    #[serde(default)]
    pub named: bool,
    /// The revision of the search that made it. After an older one, which was less exact, it is mined again.
    #[serde(default)]
    pub revision: u32,
    /// If it was dropped because something did not build, a digest of the Maven repositories that were used. With other
    /// repositories, it is mined again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repositories: Option<Digest>,
    /// The logs of the builds that failed, by the reason that they gave. The store keeps one, apart from the report.
    #[serde(skip)]
    pub build_logs: BTreeMap<DropReason, String>,
}

impl CandidateReport {
    /// Raise it when mining again would give other results.
    pub const REVISION: u32 = 3;

    /// The ids of its regressions, once for each test that shows one.
    pub fn regressions(&self) -> impl Iterator<Item = RegressionId> {
        self.tests.iter().filter_map(|report| match report.fate {
            TestFate::Regression { id, .. } => Some(id),
            TestFate::Dropped { .. } => None,
        })
    }

    /// Why it gave no regression: the reason of the test that got furthest.
    pub fn drop_reason(&self) -> Option<DropReason> {
        let first = self.obstacle.as_ref().map_or(DropReason::NoTest, |obstacle| obstacle.reason);
        self.tests.iter().try_fold(first, |furthest, report| match report.fate {
            TestFate::Regression { .. } => None,
            TestFate::Dropped { reason, .. } => Some(furthest.max(reason)),
        })
    }

    /// Whether it was dropped because something did not build, which another Maven repository may cure.
    pub fn lacks_build(&self) -> bool {
        self.drop_reason().is_some_and(|reason| reason.is_failed_build() || reason == DropReason::HistoryUnbuildable)
    }

    /// What was seen where it got furthest.
    pub fn drop_detail(&self) -> Option<&str> {
        let furthest = self.drop_reason()?;
        let of_test = self.tests.iter().find_map(|report| match &report.fate {
            TestFate::Dropped { reason, detail } if *reason == furthest => Some(detail),
            _ => None,
        });
        of_test.or(self.obstacle.as_ref().map(|obstacle| &obstacle.detail)).map(String::as_str)
    }
}

/// As much of a [`CandidateReport`] as it takes to count the candidate, and to tell whether to mine it again.
#[derive(Debug, Clone, PartialEq)]
pub struct Outcome {
    pub commit: CommitId,
    pub dropped: Option<DropReason>,
    pub regressions: Vec<RegressionId>,
    pub potential: f64,
    pub quick: bool,
    pub named: bool,
    pub revision: u32,
}

impl Outcome {
    pub fn of(report: &CandidateReport) -> Self {
        let &CandidateReport { commit, potential, quick, named, revision, .. } = report;
        let regressions = Vec::from_iter(BTreeSet::from_iter(report.regressions()));
        Self { commit, dropped: report.drop_reason(), regressions, potential, quick, named, revision }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, ToSchema)]
pub struct Funnel {
    pub commits: u64,
    /// Commits that change production code and have a test to go with it.
    pub candidates: u64,
    /// Candidates that are not finished, because the budget ran out or mining was stopped.
    pub pending: u64,
    /// The real fixes among those. The others have not been validated.
    #[serde(default)]
    pub unfinished: Unfinished,
    /// Candidates with a test that fails at the parent and passes at the commit.
    pub real_fixes: u64,
    pub regressions: u64,
    /// Candidates that gave no regression, by reason.
    pub dropped: BTreeMap<DropReason, u64>,
}

/// Real fixes whose histories have not been searched in full.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, ToSchema)]
pub struct Unfinished {
    pub real_fixes: u64,
    /// Their tests that have no fate yet.
    pub tests: u64,
    /// The most verdicts that those tests still need: one for each earlier commit that has none.
    pub probes: u64,
}

impl Unfinished {
    pub fn add(&mut self, other: Self) {
        self.real_fixes += other.real_fixes;
        self.tests += other.tests;
        self.probes += other.probes;
    }
}

impl Funnel {
    /// The pending candidates that have not been validated.
    pub fn unreached(&self) -> u64 {
        self.pending.saturating_sub(self.unfinished.real_fixes)
    }

    /// At how many candidates a build failed, and at how many one was tried.
    pub fn failed_builds(&self) -> (u64, u64) {
        let dropped = |is_meant: fn(DropReason) -> bool| -> u64 {
            self.dropped.iter().filter(|(reason, _)| is_meant(**reason)).map(|(_, count)| count).sum()
        };
        let untried = self.unreached() + dropped(|reason| !reason.needed_build());
        (dropped(DropReason::is_failed_build), self.candidates.saturating_sub(untried))
    }

    /// Moves one candidate from `pending` to where it ended. Regressions are left to the caller, as two candidates may
    /// lead to the same one.
    pub fn count(&mut self, reason: Option<DropReason>) {
        self.pending = self.pending.saturating_sub(1);
        self.real_fixes += u64::from(reason.is_none_or(DropReason::is_real_fix));
        if let Some(reason) = reason {
            *self.dropped.entry(reason).or_default() += 1;
        }
    }

    pub fn add(&mut self, other: &Funnel) {
        self.commits += other.commits;
        self.candidates += other.candidates;
        self.pending += other.pending;
        self.unfinished.add(other.unfinished);
        self.real_fixes += other.real_fixes;
        self.regressions += other.regressions;
        for (reason, count) in &other.dropped {
            *self.dropped.entry(*reason).or_default() += count;
        }
    }
}

/// The CPU time of a run of mining by phase, with that of the compilers, tests and build tools that it started.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, JsonSchema, ToSchema)]
pub struct CpuSeconds {
    /// Reading the history, and finding the candidates in it.
    pub candidates: f64,
    pub validate: f64,
    pub sweep: f64,
    /// Confirming regressions, and storing them.
    pub confirm: f64,
}

impl CpuSeconds {
    pub fn of(&mut self, phase: Phase) -> &mut f64 {
        match phase {
            Phase::Validate => &mut self.validate,
            Phase::Sweep => &mut self.sweep,
            Phase::Confirm => &mut self.confirm,
        }
    }

    pub fn add(&mut self, other: Self) {
        self.candidates += other.candidates;
        self.validate += other.validate;
        self.sweep += other.sweep;
        self.confirm += other.confirm;
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema, ToSchema)]
pub struct MiningProgress {
    pub project: String,
    pub funnel: Funnel,
    /// Verdicts reached in this run, probed or inferred.
    pub probes: u64,
    pub seconds_spent: u64,
    pub seconds_left: Option<u64>,
}
