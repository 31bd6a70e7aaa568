//! The probes of one search, as a reduction lists them.

use super::Units;
use crate::model::{Effect, Step};

/// A probe of a large change can name thousands of stretches of units. With this many in all, the JSON has some 300 kB.
const MAX_STRETCHES: usize = 20_000;

#[derive(Default)]
pub(super) struct StepLog {
    /// The first probes.
    pub steps: Vec<Step>,
    pub probes: u32,
    /// Of all probes. Each counts as one more, for its effect.
    stretches: usize,
}

impl StepLog {
    /// Counts a probe. Gives its step, unless the log is full.
    pub fn add(&mut self, kept: &Units, effect: Effect) -> Option<&Step> {
        let kept = Vec::from_iter(kept.iter().map(|unit| *unit as u32));
        let stretches = kept.chunk_by(|left, right| left + 1 == *right);
        let kept: Vec<_> = stretches.map(|units| [units[0], units[0] + units.len() as u32]).collect();
        self.probes += 1;
        self.stretches += kept.len() + 1;
        if self.stretches > MAX_STRETCHES {
            return None;
        }
        self.steps.push(Step { kept, effect });
        self.steps.last()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_search_counts_every_probe_and_lists_only_the_first() {
        let mut log = StepLog::default();
        assert_eq!(log.add(&[0, 1, 2, 5].into(), Effect::NoEffect).unwrap().kept, [[0, 3], [5, 6]]);
        let scattered = (0..3000).step_by(2).collect();
        for _ in 0..99 {
            log.add(&scattered, Effect::DoesNotCompile);
        }
        assert!(log.add(&Units::new(), Effect::NoEffect).is_none(), "the list has no gap");
        assert_eq!((log.probes, log.steps.len()), (101, 14));
    }
}
