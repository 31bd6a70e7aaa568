//! A triggering test: one that fails before a fix and passes with it, and so is worth following through the history.

use std::{collections::BTreeMap, sync::Arc};

use super::{candidates::Candidate, effort::Effort, prober::TestSource};
use crate::{
    git::{Commit, CommitIndex, History},
    model::{Basis, CandidateReport, Phase, Point, Record, Reproduction, TestId, Verdict},
    probe::{BuildFailure, Flakiness, JvmKind, Timeouts, race::Exposure},
};

const MAX_LOG_BYTES: usize = 4000;

/// What validation has made of a candidate's tests.
pub(super) struct Validated {
    /// Of the tests that were dropped.
    pub report: CandidateReport,
    pub triggering: Vec<TriggeringTest>,
}

impl Validated {
    /// Before any test has been tried.
    pub fn new(candidate: &Candidate, history: &History, effort: Effort) -> Self {
        let report = CandidateReport {
            commit: history[candidate.commit].id,
            tests: Vec::new(),
            obstacle: None,
            potential: candidate.potential,
            quick: effort == Effort::Quick,
            named: candidate.is_named,
            revision: CandidateReport::REVISION,
            repositories: None,
            build_logs: BTreeMap::new(),
        };
        Self { report, triggering: Vec::new() }
    }
}

/// It holds no tree and no class, so a journal can keep it.
#[derive(Debug, Clone)]
pub(super) struct TriggeringTest {
    pub source: TestSource,
    pub rfc: CommitIndex,
    /// Fresh for a test that does not pass in a class loader of ours.
    pub jvm: JvmKind,
    pub timeouts: Timeouts,
    pub flakiness: Flakiness,
    /// The runs so far at the parent of `rfc`. Confirmation adds its own.
    pub runs_at_buggy: Vec<Verdict>,
    /// For a race, a schedule under which it fails there and passes at `rfc`.
    pub exposure: Option<Exposure>,
    /// Set if a catalogue's entry is being verified.
    pub catalogued: Option<Arc<Catalogued>>,
    /// The last commits before `rfc` that changed what it fixes, newest first.
    pub suspects: Vec<CommitIndex>,
    /// Its timeline so far.
    pub points: Vec<Point>,
}

impl TriggeringTest {
    /// The catalogue's entry, if that is being verified.
    pub fn entry(&self) -> Option<&Record> {
        self.catalogued.as_ref().map(|catalogued| &catalogued.entry)
    }

    /// How a catalogue says that it is made to show.
    pub fn known_reproduction(&self) -> Option<&Reproduction> {
        self.entry()?.reproduction.as_ref()
    }
}

#[derive(Debug)]
pub(super) struct Catalogued {
    pub entry: Record,
    pub rigour: Rigour,
}

/// How a catalogued regression is verified.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Rigour {
    /// Each version is compiled once, through the class cache. Only a race, or a test with threads, gets a series of runs.
    Brief,
    /// Each is also compiled from its sources alone, and gets the series of any confirmation unless it is known to be steady.
    Thorough,
}

/// What a test did at one commit.
#[derive(Debug, Clone)]
pub(super) struct ProbeResult {
    pub verdict: Verdict,
    pub basis: Basis,
    pub log: String,
    /// What the runs of a sweep used.
    pub usage: Option<Flakiness>,
}

impl ProbeResult {
    pub fn probed(verdict: Verdict, log: String) -> Self {
        Self { verdict, basis: Basis::Probed, log, usage: None }
    }

    pub fn inferred(verdict: Verdict) -> Self {
        Self { verdict, basis: Basis::Inferred, log: String::new(), usage: None }
    }

    pub fn not_built(failure: &BuildFailure) -> Self {
        Self::probed(failure.verdict.clone(), failure.log())
    }

    /// Logs it, and cuts its own log down for a timeline: to its end, or to nothing if it `repeats` the result before.
    pub fn announce(&mut self, test: &TestId, commit: &Commit, phase: Phase, repeats: bool) {
        let Self { verdict, basis, log, .. } = self;
        if repeats {
            tracing::trace!(%test, commit = commit.id.short(), ?phase, ?basis, "same verdict");
            *log = String::new();
        } else {
            tracing::debug!(%test, commit = commit.id.short(), ?phase, ?basis, %verdict, "probed");
            *log = log[log.ceil_char_boundary(log.len().saturating_sub(MAX_LOG_BYTES))..].to_owned();
        }
    }

    pub fn into_point(self, commit: &Commit, phase: Phase) -> Point {
        let Self { verdict: outcome, basis, log, .. } = self;
        Point { commit: commit.id, date: commit.date, subject: commit.subject.clone(), phase, basis, outcome, log }
    }
}

impl TriggeringTest {
    /// Adds a point to the timeline.
    pub fn note(&mut self, commit: &Commit, phase: Phase, mut result: ProbeResult) {
        let repeats = self.points.last().is_some_and(|last| last.outcome == result.verdict);
        result.announce(self.source.test(), commit, phase, repeats);
        self.points.push(result.into_point(commit, phase));
    }
}
