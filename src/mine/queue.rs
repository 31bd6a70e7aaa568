//! What should a free thread do next? The coarse work of all candidates comes before the fine work of any, and within
//! each, what promises the most for its time.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap},
    time::Duration,
};

use super::{candidates::Candidate, history_search::Depth};
use crate::git::CommitIndex;

/// A real fix whose tests take longer than this for one commit waits behind cheaper work.
const USUAL_TIME_PER_COMMIT: Duration = Duration::from_millis(200);
/// More tests in a sweep share more of its builds; fewer keep closer to the order of their promise.
const TESTS_AT_ONCE: usize = 48;

/// Some candidates, and how far to take them.
pub(super) struct MiningTask {
    pub depth: Depth,
    pub candidates: Vec<Candidate>,
}

/// Candidates that promise about the same go in the order of the history, so that each is compiled from a neighbour.
type Rank = (Reverse<i32>, CommitIndex);

fn rank(candidate: &Candidate, time_per_commit: Duration) -> Rank {
    let slowness = time_per_commit.div_duration_f64(USUAL_TIME_PER_COMMIT).max(1.0);
    (Reverse((2.0 * (candidate.potential / slowness).log2()).floor() as i32), candidate.commit)
}

#[derive(Default)]
pub(super) struct Queue {
    coarse: BTreeMap<Rank, Candidate>,
    /// Those whose validation has outlasted a turn, by the number of their turns first.
    postponed: BTreeMap<(u32, Rank), Candidate>,
    turns: HashMap<CommitIndex, u32>,
    /// Each with the number of its tests.
    fine: BTreeMap<Rank, (Candidate, usize)>,
    /// Those at which an earlier run had an error.
    last: Vec<Candidate>,
    /// The tasks that have been given out, and may yet bring more work.
    active: usize,
}

impl Queue {
    /// `time_per_commit` is zero for a candidate that has not been validated.
    pub fn add_coarse(&mut self, candidate: Candidate, time_per_commit: Duration) {
        self.coarse.insert(rank(&candidate, time_per_commit), candidate);
    }

    pub fn add_fine(&mut self, candidate: Candidate, time_per_commit: Duration, tests: usize) {
        self.fine.insert(rank(&candidate, time_per_commit), (candidate, tests));
    }

    /// Its next turn comes after the coarse work of all others.
    pub fn postpone(&mut self, candidate: Candidate) {
        let turns = self.turns.entry(candidate.commit).or_default();
        *turns += 1;
        self.postponed.insert((*turns, rank(&candidate, Duration::ZERO)), candidate);
    }

    /// How often a candidate has been postponed.
    pub fn turns_of(&self, candidate: &Candidate) -> u32 {
        self.turns.get(&candidate.commit).copied().unwrap_or(0)
    }

    /// A candidate that may fail again must not keep the others waiting.
    pub fn add_last(&mut self, candidate: Candidate) {
        self.last.push(candidate);
    }

    /// Whether a candidate that has turned out to be this slow should let others go first.
    pub fn has_better(&self, candidate: &Candidate, time_per_commit: Duration) -> bool {
        let own = rank(candidate, time_per_commit);
        time_per_commit > USUAL_TIME_PER_COMMIT && self.coarse.first_key_value().is_some_and(|(best, _)| *best < own)
    }

    pub fn is_active(&self) -> bool {
        self.active > 0
    }

    pub fn end_task(&mut self) {
        self.active -= 1;
    }

    /// For one of `jobs` threads.
    pub fn next(&mut self, jobs: usize) -> Option<MiningTask> {
        let coarse = self.coarse.pop_first().map(|(_, candidate)| candidate);
        let task = match coarse.or_else(|| Some(self.postponed.pop_first()?.1)) {
            Some(candidate) => MiningTask { depth: Depth::Coarse, candidates: vec![candidate] },
            None if self.fine.is_empty() => {
                MiningTask { depth: Depth::Coarse, candidates: Vec::from_iter(self.last.pop()) }
            }
            None => MiningTask { depth: Depth::Fine, candidates: self.fine_batch(jobs) },
        };
        self.active += usize::from(!task.candidates.is_empty());
        Some(task).filter(|task| !task.candidates.is_empty())
    }

    fn fine_batch(&mut self, jobs: usize) -> Vec<Candidate> {
        let waiting: usize = self.fine.values().map(|(_, tests)| tests).sum();
        // The last of the work is shared out, so that no thread is left with it all.
        let mut room = waiting.div_ceil(jobs).min(TESTS_AT_ONCE);
        let mut batch = Vec::new();
        while room > 0
            && let Some((_, (candidate, tests))) = self.fine.pop_first()
        {
            room = room.saturating_sub(tests);
            batch.push(candidate);
        }
        batch
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_likeliest_and_cheapest_go_first_and_no_filling_in_before_any_guessing() {
        let candidate = |commit, potential| Candidate { potential, ..Candidate::without_tests(CommitIndex(commit)) };
        let mut queue = Queue::default();
        queue.add_last(candidate(6, 0.9));
        queue.add_fine(candidate(0, 0.9), Duration::ZERO, 1);
        queue.add_fine(candidate(5, 0.9), Duration::ZERO, 1);
        queue.add_coarse(candidate(1, 0.5), Duration::from_secs(60));
        for (commit, potential) in [(2, 0.1), (3, 0.5), (4, 0.51)] {
            queue.add_coarse(candidate(commit, potential), Duration::ZERO);
        }
        let tasks = std::iter::from_fn(|| queue.next(1));
        let order = tasks.map(|task| Vec::from_iter(task.candidates.iter().map(|it| it.commit.0)));
        assert_eq!(Vec::from_iter(order), [vec![3], vec![4], vec![2], vec![1], vec![0, 5], vec![6]]);
    }
}
