//! What does `--quick` leave out? Most of the time goes to a few slow tests, and to following tests that never passed
//! through the whole history. Confirmation is the same with it as without.

use std::time::Duration;

use crate::{
    git::{CommitIndex, History},
    probe::Timeouts,
};

/// Once the tests of a candidate have run this long, no further one is begun.
const TIME_FOR_CANDIDATE: Duration = Duration::from_secs(15);
/// How many failing tests of one commit are followed.
const MAX_TESTS: usize = 6;
/// A test that has run this long in the sweep bisects the rest of the history.
const TIME_FOR_SWEEP: Duration = Duration::from_secs(10);
/// A quick sweep tries this many commits each time that its distance from the fix doubles.
const MILESTONES: usize = 4;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Effort {
    Full,
    Quick,
}

impl Effort {
    pub fn new(is_quick: bool) -> Self {
        if is_quick { Self::Quick } else { Self::Full }
    }

    /// The limit for a test that has not been timed.
    pub fn limit(self, usual: Duration) -> Duration {
        if self == Self::Quick { Timeouts::QUICK } else { usual }
    }

    /// Whether a candidate's remaining tests are left out, after so many triggering tests and so much time in runs.
    pub fn has_validated_enough(self, triggering: usize, time: Duration) -> bool {
        self == Self::Quick && (triggering >= MAX_TESTS || time > TIME_FOR_CANDIDATE)
    }

    /// Whether a test that has run this long only bisects from now on.
    pub fn has_swept_enough(self, time: Duration) -> bool {
        self == Self::Quick && time > TIME_FOR_SWEEP
    }

    /// Whether the sweep from `fix` stops at a commit. Milestones are counted from the oldest commit, so that the tests
    /// of all fixes stop at the same ones, and few have to be built.
    pub fn visits(self, commit: CommitIndex, fix: CommitIndex, history: &History) -> bool {
        let step = 1 << ((commit.0 - fix.0) / MILESTONES).max(1).ilog2();
        self == Self::Full || (history.commits.len() - 1 - commit.0).is_multiple_of(step)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mine::fake;

    #[test]
    fn milestones_thin_out_with_distance_and_serve_every_later_fix() {
        let history = fake::line(2000);
        let visits = |commit, fix| Effort::Quick.visits(CommitIndex(commit), CommitIndex(fix), &history);
        let [of_later, of_earlier] = [3, 50].map(|fix| Vec::from_iter((fix + 1..2000).filter(|&it| visits(it, fix))));
        assert_eq!((of_later.len(), &of_later[..7], of_later.last()), (39, &[4, 5, 6, 7, 8, 9, 10][..], Some(&1999)));
        assert!(of_later.windows(2).all(|pair| pair[1] - pair[0] <= (pair[1] - 3).div_ceil(4)));
        assert!(of_later.iter().all(|commit| *commit <= 50 || of_earlier.contains(commit)));
    }
}
