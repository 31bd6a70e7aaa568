//! A candidate with slow tests may need hours to be validated. It gets that time in turns, and goes on from its journal.

use std::time::Duration;

use crate::model::Cancelled;

/// How many times as long as the last a candidate's next turn is.
const GROWTH: u32 = 4;

/// Only the time of tests counts, so a turn never ends amid a build, whose work would be lost.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Turn {
    Endless,
    Left(Duration),
    /// A run has been refused.
    Over,
}

impl Turn {
    pub fn after(earlier: u32, first: Duration) -> Self {
        Self::Left(first.saturating_mul(GROWTH.saturating_pow(earlier)))
    }

    pub fn begin_run(&mut self) -> Result<(), Cancelled> {
        if *self == Self::Left(Duration::ZERO) {
            *self = Self::Over;
        }
        if *self == Self::Over { Err(Cancelled) } else { Ok(()) }
    }

    pub fn spend(&mut self, time: Duration) {
        if let Self::Left(left) = self {
            *left = left.saturating_sub(time);
        }
    }
}
