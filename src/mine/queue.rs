//! What should a free thread do next?

use std::{collections::VecDeque, time::Duration};

use super::{candidates::Candidate, validate::Validated};

/// Neighbouring candidates go to one thread, which then compiles each tree from the one before.
const CANDIDATES_AT_ONCE: usize = 8;
/// More tests in a sweep share more of its builds; fewer lose less to an interruption.
const TESTS_AT_ONCE: usize = 32;
/// Under a budget, the share of the time that goes into finding real fixes to choose from.
const VALIDATION_SHARE: f64 = 0.4;

pub(super) enum MiningTask {
    Validate(Vec<Candidate>),
    Sweep(Vec<Validated>),
}

pub(super) struct Queue {
    candidates: VecDeque<Candidate>,
    fixes: Vec<Validated>,
    likeliest_first: bool,
    jobs: usize,
    /// Threads that may yet bring more fixes.
    validating: usize,
    time_validating: Duration,
    time_sweeping: Duration,
}

impl Queue {
    /// `candidates` are in the history's order.
    pub fn new(mut candidates: Vec<Candidate>, likeliest_first: bool, jobs: usize) -> Self {
        if likeliest_first {
            let promise =
                |candidate: &Candidate| candidate.message_score + f64::from(u8::from(!candidate.tests.is_empty()));
            candidates.sort_by(|a, b| promise(b).total_cmp(&promise(a)));
        }
        Self {
            candidates: candidates.into(),
            fixes: Vec::new(),
            likeliest_first,
            jobs,
            validating: 0,
            time_validating: Duration::ZERO,
            time_sweeping: Duration::ZERO,
        }
    }

    pub fn add(&mut self, fix: Validated) {
        self.fixes.push(fix);
    }

    pub fn is_validating(&self) -> bool {
        self.validating > 0
    }

    pub fn end_validation(&mut self, time: Duration) {
        self.validating -= 1;
        self.time_validating += time;
    }

    pub fn end_sweep(&mut self, time: Duration) {
        self.time_sweeping += time;
    }

    pub fn next(&mut self) -> Option<MiningTask> {
        let waiting: usize = self.fixes.iter().map(|fix| fix.triggering.len()).sum();
        // The last of the work is shared out, so that no thread is left with it all.
        let room = (waiting + self.candidates.len()).div_ceil(self.jobs).min(TESTS_AT_ONCE);
        let is_choosing = self.likeliest_first
            && self.time_validating < (self.time_validating + self.time_sweeping).mul_f64(VALIDATION_SHARE);
        if !self.candidates.is_empty() && (waiting < TESTS_AT_ONCE || is_choosing) {
            self.validating += 1;
            let count = self.candidates.len().div_ceil(self.jobs).min(CANDIDATES_AT_ONCE);
            return Some(MiningTask::Validate(self.candidates.drain(..count).collect()));
        }
        if self.likeliest_first {
            self.fixes.sort_by(|a, b| b.report.potential.total_cmp(&a.report.potential));
        }
        let mut count = 0;
        let mut tests = 0;
        while count < self.fixes.len() && tests < room {
            tests += self.fixes[count].triggering.len();
            count += 1;
        }
        (count > 0).then(|| MiningTask::Sweep(self.fixes.drain(..count).collect()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::git::CommitIndex;

    fn first_task(likeliest_first: bool) -> Vec<usize> {
        let candidate =
            |(commit, message_score)| Candidate { message_score, ..Candidate::without_tests(CommitIndex(commit)) };
        let candidates = [0.0, 1.0, 0.5].into_iter().enumerate().map(candidate).collect();
        let Some(MiningTask::Validate(taken)) = Queue::new(candidates, likeliest_first, 1).next() else {
            return Vec::new();
        };
        taken.iter().map(|candidate| candidate.commit.0).collect()
    }

    #[test]
    fn under_a_budget_the_likeliest_candidates_go_first() {
        assert_eq!([first_task(false), first_task(true)], [[0, 1, 2], [1, 2, 0]]);
    }
}
