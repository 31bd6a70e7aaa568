//! Which commits may a test leave out? None while it is cheap, and then the more, the more time it has taken.
//!
//! A test that fails alike on both sides of a gap has rarely passed within it. Where it fails in another way,
//! something happened there, so the gap is bisected.

use std::time::Duration;

use crate::{git::CommitIndex, model::Verdict};

/// A test sees every change until it has run this long. After s seconds, it leaves out s² changes between runs.
const FREE: Duration = Duration::from_secs(2);
/// The message of a test this slow is not compared, since a time in it would have every gap searched in full.
const SLOW: Duration = Duration::from_millis(500);

/// Commits that were left out, newest first, between two ways of not passing.
struct Gap {
    newer: Verdict,
    commits: Vec<CommitIndex>,
    older: Verdict,
}

#[derive(Default)]
pub(super) struct Stride {
    spent: Duration,
    runs: u32,
    skips_due: u32,
    last: Option<Verdict>,
    skipped: Vec<CommitIndex>,
    gaps: Vec<Gap>,
}

impl Stride {
    pub fn spend(&mut self, cost: Duration) {
        self.spent += cost;
        self.runs += 1;
        // One slow run proves little: the first in a new JVM is, and so is any on a busy machine.
        if self.runs > 1 && self.spent > FREE {
            self.skips_due = self.spent.as_secs_f64().powi(2) as u32;
        }
    }

    /// Whether to leave out a commit. One that is no change from the last one left out is not counted.
    pub fn skips(&mut self, commit: CommitIndex, is_change: bool) -> bool {
        let skips = self.skips_due > 0;
        if skips {
            self.leave_out(commit, is_change);
        }
        skips
    }

    pub fn leave_out(&mut self, commit: CommitIndex, is_change: bool) {
        self.skips_due = self.skips_due.saturating_sub(u32::from(is_change));
        self.skipped.push(commit);
    }

    pub fn spent(&self) -> Duration {
        self.spent
    }

    /// A commit that was left out, and has to be probed after all.
    pub fn doubtful(&self) -> Option<CommitIndex> {
        self.gaps.last().map(|gap| gap.commits[gap.commits.len() / 2])
    }

    pub fn report(&mut self, commit: CommitIndex, verdict: &Verdict) {
        if self.doubtful() == Some(commit)
            && let Some(Gap { newer, commits, older }) = self.gaps.pop()
        {
            let middle = commits.len() / 2;
            self.consider(Gap { newer: verdict.clone(), commits: commits[middle + 1..].to_vec(), older });
            self.consider(Gap { newer, commits: commits[..middle].to_vec(), older: verdict.clone() });
        } else if let Some(newer) = self.last.replace(verdict.clone()) {
            let commits = std::mem::take(&mut self.skipped);
            self.consider(Gap { newer, commits, older: verdict.clone() });
        }
        if verdict.is_pass() {
            self.gaps.retain(|gap| gap.commits[0] < commit);
        }
    }

    /// The search itself bisects a gap that ends in a pass.
    fn consider(&mut self, gap: Gap) {
        let is_slow = self.spent > SLOW * self.runs;
        let way = |verdict: &Verdict| (verdict.shows_bug(), verdict.way(!is_slow));
        if !gap.commits.is_empty() && !gap.newer.is_pass() && !gap.older.is_pass() && way(&gap.newer) != way(&gap.older)
        {
            self.gaps.push(gap);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Signature;

    /// `truth` has a letter for each commit, newest first: `p` for a pass, and else the exception.
    /// Gives the commits that are probed, up to the first pass.
    fn probed(truth: &str, cost_ms: u64) -> Vec<usize> {
        let mut stride = Stride::default();
        let mut probed = Vec::new();
        let mut commits = (0..truth.len()).map(CommitIndex);
        while let Some(commit) = stride.doubtful().or_else(|| commits.find(|&commit| !stride.skips(commit, true))) {
            probed.push(commit.0);
            let exception = truth[commit.0..=commit.0].to_owned();
            if exception == "p" {
                break;
            }
            stride.spend(Duration::from_millis(cost_ms));
            stride.report(
                commit,
                &Verdict::Fail { signature: Signature { exception, message: String::new(), frame: None } },
            );
        }
        probed
    }

    #[test]
    fn a_cheap_test_leaves_nothing_out_and_a_slow_one_most() {
        assert_eq!(probed(&"a".repeat(200), 10).len(), 200);
        assert_eq!(probed(&"a".repeat(200), 1000).len(), 8);
    }

    #[test]
    fn one_pass_between_two_kinds_of_failure_is_found_wherever_it_lies() {
        for place in 1..200 {
            let truth = format!("{}p{}", "a".repeat(place), "b".repeat(100));
            assert_eq!(probed(&truth, 1000).last(), Some(&place));
        }
    }
}
