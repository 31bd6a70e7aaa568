//! What does `--quick` leave out? Slow and unchanged tests, and filling in the history of a test that passed at none of
//! its guesses. What it finds is as exact as without it.

use std::time::Duration;

use crate::probe::Timeouts;

/// Once the tests of a candidate have run this long, no further one is begun.
const TIME_FOR_CANDIDATE: Duration = Duration::from_secs(15);
/// How many failing tests of one commit are followed.
const MAX_TESTS: usize = 6;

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
}
