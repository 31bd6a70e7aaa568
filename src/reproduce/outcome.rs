//! What came of a report's candidates.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{
    BugReport, CandidateResult, CandidateRunner, Injected, ReproduceError, agreement,
    rank::{self, Failing},
};
use crate::{
    git::{self, Tree},
    model::{Record, TestId, Verdict},
};

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Reproduction {
    /// Whether the largest cluster exceeds the threshold. If not, `tests` is empty.
    pub selected: bool,
    /// The likeliest first, without duplicates.
    pub tests: Vec<RankedTest>,
    pub counts: ReplyCounts,
    /// What the miner made of the tests, if a fix was named.
    pub regressions: Vec<Record>,
    /// The classes with those tests, for the miner.
    #[serde(skip)]
    pub injected: Vec<Injected>,
}

/// Of replies, duplicates included. Those from `without_test` to `fail` add up to `replies`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct ReplyCounts {
    pub replies: usize,
    pub without_test: usize,
    pub cut_off: usize,
    pub do_not_compile: usize,
    pub not_run: usize,
    pub pass: usize,
    /// Also those that hang or crash.
    pub fail: usize,
    /// Of those that fail. Null if no fix was named.
    pub pass_at_fix: Option<usize>,
    /// Those that compile only since the model was shown their errors.
    pub repaired: usize,
    pub largest_cluster: usize,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct RankedTest {
    pub test: TestId,
    /// The file of the class that it was put into.
    pub path: String,
    /// The method, and any helpers that came with it.
    pub source: String,
    /// Adds it and its imports, with `git apply`.
    pub patch: String,
    pub failure: Verdict,
    pub trace: String,
    /// From 1. Tests of one cluster fail with the same exception and message.
    pub cluster: usize,
    /// With duplicates.
    pub cluster_size: usize,
    /// How often it was written.
    pub copies: usize,
    /// Whether the report tells of its exception, or of the value that it saw.
    pub agrees: bool,
}

impl Reproduction {
    pub(super) fn of(
        tried: &[CandidateResult],
        counts: ReplyCounts,
        report: &BugReport,
        threshold: Option<u32>,
        runner: &CandidateRunner,
    ) -> Result<Self, ReproduceError> {
        let has_fix = runner.has_fix();
        let tree = runner.tree();
        let mut distinct = Vec::<&CandidateResult>::new();
        let mut failing = Vec::<Failing<_>>::new();
        for one in tried.iter().filter(|it| it.verdict.shows_bug() && it.at_fix.as_ref().is_none_or(Verdict::is_pass)) {
            if let Some(place) = distinct.iter().position(|first| first.injected.file == one.injected.file) {
                failing[place].copies += 1;
                continue;
            }
            let test = &one.injected.test;
            let failure = one.verdict.signature().map_or((one.verdict.name(), String::new()), |signature| {
                (&*signature.exception, signature.message.replace(test.class(), "").replace(test.method(), ""))
            });
            distinct.push(one);
            failing.push(Failing {
                failure,
                copies: 1,
                length: one.candidate.tokens().len(),
                failure_agrees: agreement::of_failure(&one.verdict, report),
                code_agrees: agreement::of_code(&one.candidate, report),
            });
        }
        let clusters = rank::clusters(&failing);
        let selected = rank::is_selected(&clusters, threshold.unwrap_or(u32::from(!has_fix)) as usize);
        let order: Vec<_> = rank::in_turn(&clusters).filter(|_| selected).collect();
        let injected = order.iter().map(|(_, place)| distinct[*place].injected.clone()).collect();
        let tests = order.into_iter().map(|(cluster, place)| {
            let CandidateResult { injected, verdict, log, .. } = distinct[place].clone();
            let after = Tree::from_iter([(&*injected.path, injected.file.clone())]);
            Ok(RankedTest {
                test: injected.test.clone(),
                path: injected.path.clone(),
                source: injected.source.clone(),
                patch: git::text_diff(&tree.filter(|path| path == injected.path), &after)?,
                failure: verdict,
                trace: log,
                cluster: cluster + 1,
                cluster_size: clusters[cluster].size,
                copies: failing[place].copies,
                agrees: failing[place].failure_agrees,
            })
        });
        let count = |wanted: fn(&CandidateResult) -> bool| tried.iter().filter(|one| wanted(one)).count();
        let counts = ReplyCounts {
            do_not_compile: count(|one| !one.compiles()),
            not_run: count(|one| matches!(one.verdict, Verdict::NotRun { .. })),
            pass: count(|one| one.verdict.is_pass()),
            fail: count(|one| one.verdict.shows_bug()),
            pass_at_fix: has_fix.then(|| count(|one| one.at_fix == Some(Verdict::Pass))),
            largest_cluster: clusters.iter().map(|cluster| cluster.size).max().unwrap_or(0),
            ..counts
        };
        Ok(Self {
            selected,
            tests: tests.collect::<Result<_, ReproduceError>>()?,
            counts,
            regressions: Vec::new(),
            injected,
        })
    }
}

impl ReplyCounts {
    pub fn describe(&self) -> String {
        let parts = [
            (self.without_test, "without a test"),
            (self.cut_off, "cut off"),
            (self.do_not_compile, "not compiling"),
            (self.not_run, "not run"),
            (self.pass, "passing"),
        ];
        let parts: String =
            parts.iter().filter(|(count, _)| *count > 0).map(|(n, what)| format!("{n} {what}, ")).collect();
        let at_fix = self.pass_at_fix.map(|count| format!(", of which {count} passing at the fix")).unwrap_or_default();
        let plural = if self.replies == 1 { "" } else { "s" };
        format!("{} candidate{plural}: {parts}{} failing{at_fix}", self.replies, self.fail)
    }
}
