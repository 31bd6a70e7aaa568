//! Which commit does a test probe next? A pure policy: ask for the next step, and report what was seen.
//!
//! A `CulpritSearch` says which commits could tell more. Of those, a slow test leaves some out by its `Stride`, and
//! `--quick` by its `Effort`. A new rule for leaving out commits belongs here.

use std::time::Duration;

use super::{
    culprit::{CulpritSearch, SearchStep, Seen},
    effort::Effort,
    stride::Stride,
};
use crate::{
    git::{CommitIndex, History},
    impact::FootprintState,
    model::Verdict,
};

pub(super) struct HistorySearch<'h> {
    history: &'h History,
    rfc: CommitIndex,
    effort: Effort,
    /// False if it leaves out every commit that it can, and so bisects.
    sweeps: bool,
    culprits: CulpritSearch<'h>,
    stride: Stride,
    has_skipped_quickly: bool,
    /// The state of the test's footprint at the last commit that it might have left out.
    last_state: Option<FootprintState>,
    step: SearchStep,
}

impl<'h> HistorySearch<'h> {
    /// For a test that fails at the first parent of `rfc`.
    pub fn new(history: &'h History, rfc: CommitIndex, effort: Effort, sweeps: bool) -> Self {
        let mut search = Self {
            history,
            rfc,
            effort,
            sweeps,
            culprits: CulpritSearch::new(history, history.parents(rfc)[0]),
            stride: Stride::default(),
            has_skipped_quickly: false,
            last_state: None,
            step: SearchStep::Exhausted,
        };
        search.advance();
        search
    }

    pub fn step(&self) -> &SearchStep {
        &self.step
    }

    /// Whether it has left out a commit, or a gap, for being quick.
    pub fn was_hurried(&self) -> bool {
        self.has_skipped_quickly || self.is_out_of_time()
    }

    /// Asked when the step's commit is built, and would have to be run. If this is true, the search has moved on.
    pub fn skips_run(&mut self, state: FootprintState) -> bool {
        let SearchStep::Probe { commit, is_optional: true } = self.step else { return false };
        let is_change = self.last_state.replace(state) != Some(state);
        let skips = self.stride.skips(commit, is_change);
        if skips {
            self.culprits.report(commit, Seen::Skipped);
            self.advance();
        }
        skips
    }

    /// The time that the runs at one commit took.
    pub fn spend(&mut self, time: Duration) {
        self.stride.spend(time);
    }

    pub fn report(&mut self, commit: CommitIndex, verdict: &Verdict) {
        self.stride.report(commit, verdict);
        self.correct(commit, verdict);
    }

    /// Replaces what was reported of a commit.
    pub fn correct(&mut self, commit: CommitIndex, verdict: &Verdict) {
        self.culprits.report(commit, Seen::of(verdict));
        self.advance();
    }

    fn is_out_of_time(&self) -> bool {
        self.effort.has_swept_enough(self.stride.spent())
    }

    /// Goes on to the next commit that is worth building.
    fn advance(&mut self) {
        loop {
            self.step = match self.stride.doubtful().filter(|_| !self.is_out_of_time()) {
                Some(commit) => SearchStep::Probe { commit, is_optional: false },
                None => self.culprits.step(),
            };
            let SearchStep::Probe { commit, is_optional: true } = self.step else { return };
            if self.sweeps {
                if !self.is_out_of_time() && self.effort.visits(commit, self.rfc, self.history) {
                    return;
                }
                self.has_skipped_quickly = true;
                self.stride.leave_out(commit, true);
            }
            self.culprits.report(commit, Seen::Skipped);
        }
    }
}
