//! A triggering test: one that fails before a fix and passes with it, and so is worth following through the history.

use super::prober::TestSource;
use crate::{
    git::{Commit, CommitIndex},
    model::{Basis, DropReason, Phase, Point, TestFate, TestReport, Verdict},
    probe::{BuildFailure, Flakiness, JvmKind, Timeouts},
};

const MAX_LOG_BYTES: usize = 4000;

/// Light enough to wait in a queue: it holds no tree and no class.
#[derive(Debug, Clone)]
pub(super) struct TriggeringTest {
    pub source: TestSource,
    pub rfc: CommitIndex,
    /// Fresh for a test that does not pass in a class loader of ours.
    pub jvm: JvmKind,
    /// False for a test that is too slow to visit every commit, and bisects.
    pub sweeps: bool,
    pub timeouts: Timeouts,
    pub flakiness: Flakiness,
    /// The runs so far at the parent of `rfc`. Confirmation adds its own.
    pub runs_at_buggy: Vec<Verdict>,
    /// Its timeline so far.
    pub points: Vec<Point>,
}

/// What a test did at one commit.
#[derive(Debug, Clone)]
pub(super) struct ProbeResult {
    pub verdict: Verdict,
    pub basis: Basis,
    pub log: String,
}

impl ProbeResult {
    pub fn probed(verdict: Verdict, log: String) -> Self {
        Self { verdict, basis: Basis::Probed, log }
    }

    pub fn not_built(failure: &BuildFailure) -> Self {
        Self::probed(failure.verdict.clone(), failure.log())
    }
}

impl TriggeringTest {
    pub fn dropped(&self, reason: DropReason, detail: String) -> TestReport {
        TestReport { test: self.source.test().clone(), fate: TestFate::Dropped { reason, detail } }
    }

    /// Adds a point to the timeline.
    pub fn note(&mut self, commit: &Commit, phase: Phase, ProbeResult { verdict, basis, log }: ProbeResult) {
        let repeats = self.points.last().is_some_and(|last| last.outcome == verdict);
        let test = self.source.test();
        if repeats {
            tracing::trace!(%test, commit = commit.id.short(), ?phase, ?basis, "same verdict");
        } else {
            tracing::debug!(%test, commit = commit.id.short(), ?phase, ?basis, %verdict, "probed");
        }
        let log = if repeats { "" } else { &log[log.ceil_char_boundary(log.len().saturating_sub(MAX_LOG_BYTES))..] };
        self.points.push(Point {
            commit: commit.id,
            date: commit.date,
            subject: commit.subject.clone(),
            phase,
            basis,
            outcome: verdict,
            log: log.to_owned(),
        });
    }
}
