//! What does `--quick` leave out? Most of the time goes to a few slow tests, and to following tests that never passed
//! through the whole history. Confirmation is the same with it as without.

use std::time::Duration;

/// For one run of a test at the fix or its parent.
pub(super) const LIMIT: Duration = Duration::from_secs(5);
/// Once the tests of a candidate have run this long, no further one is begun.
pub(super) const TIME_FOR_CANDIDATE: Duration = Duration::from_secs(15);
/// How many failing tests of one commit are followed.
pub(super) const MAX_LEADS: usize = 6;
/// A test that has run this long in the sweep bisects the rest of the history.
pub(super) const TIME_FOR_SWEEP: Duration = Duration::from_secs(10);
/// A quick sweep tries this many commits each time that its distance from the fix doubles.
const MILESTONES: usize = 4;

/// Whether a quick sweep tries a commit. They are counted from the oldest of `commits`, so that the tests of all fixes
/// stop at the same ones, and few have to be built.
pub(super) fn is_milestone(commit: usize, fix: usize, commits: usize) -> bool {
    let step = 1 << ((commit - fix) / MILESTONES).max(1).ilog2();
    (commits - 1 - commit).is_multiple_of(step)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn milestones_thin_out_with_distance_and_serve_every_later_fix() {
        let milestones = |fix| Vec::from_iter((fix + 1..2000).filter(|&commit| is_milestone(commit, fix, 2000)));
        let (of_later, of_earlier) = (milestones(3), milestones(50));
        assert_eq!((of_later.len(), &of_later[..7], of_later.last()), (39, &[4, 5, 6, 7, 8, 9, 10][..], Some(&1999)));
        assert!(of_later.windows(2).all(|pair| pair[1] - pair[0] <= (pair[1] - 3).div_ceil(4)));
        assert!(of_later.iter().all(|commit| *commit <= 50 || of_earlier.contains(commit)));
    }
}
