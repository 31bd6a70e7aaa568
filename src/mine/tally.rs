//! What has become of a repository's candidates so far.

use std::collections::{BTreeSet, HashMap};

use crate::model::{CandidateReport, CommitId, CpuSeconds, Funnel, Outcome, RegressionId, Unfinished};

#[derive(Debug, Default)]
pub struct Tally {
    pub funnel: Funnel,
    /// Of the finished candidates.
    pub reports: Vec<CandidateReport>,
    pub regressions: BTreeSet<RegressionId>,
    /// The regressions of known outcomes, which the store need not hold.
    pub found_elsewhere: BTreeSet<RegressionId>,
    pub cpu_seconds: CpuSeconds,
    /// How many regressions the work of this run was expected to give, by the potential of its candidates.
    pub expected: f64,
    /// How many of the regressions this run has found.
    pub found: usize,
    /// What each unfinished real fix has left.
    pub unfinished: HashMap<CommitId, Unfinished>,
}

impl Tally {
    /// Counts a finished candidate.
    pub(super) fn count(&mut self, report: CandidateReport) {
        self.set_unfinished(report.commit, None);
        self.funnel.count(report.drop_reason());
        self.add_regressions(&report);
        // The logs are in the store, and would add up to much memory here.
        self.reports.push(CandidateReport { build_logs: Default::default(), ..report });
    }

    /// Counts a candidate that was finished in another data folder.
    pub(super) fn count_known(&mut self, outcome: &Outcome) {
        self.funnel.count(outcome.dropped);
        self.found_elsewhere.extend(&outcome.regressions);
        self.count_regressions();
    }

    /// Counts a real fix that has work left. `report` has the fates of its other tests.
    pub(super) fn count_unfinished(&mut self, report: &CandidateReport, left: Unfinished) {
        self.set_unfinished(report.commit, Some(left));
        self.add_regressions(report);
    }

    pub(super) fn add_regressions(&mut self, report: &CandidateReport) {
        // A merge and the commit on its branch may lead to the same one.
        self.regressions.extend(report.regressions());
        self.count_regressions();
    }

    fn count_regressions(&mut self) {
        self.funnel.regressions = self.regressions.union(&self.found_elsewhere).count() as u64;
    }

    fn set_unfinished(&mut self, commit: CommitId, left: Option<Unfinished>) {
        let before = self.unfinished.remove(&commit).unwrap_or_default();
        self.unfinished.extend(left.map(|left| (commit, left)));
        let left = left.unwrap_or_default();
        let Funnel { real_fixes, unfinished, .. } = &mut self.funnel;
        *real_fixes = *real_fixes + left.real_fixes - before.real_fixes;
        unfinished.add(left);
        unfinished.real_fixes -= before.real_fixes;
        unfinished.tests -= before.tests;
        unfinished.probes -= before.probes;
    }
}
