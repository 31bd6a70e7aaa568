//! Which repository is mined next, and for how long?

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// The usual length of a slice of the total budget.
const SLICE: Duration = Duration::from_secs(10 * 60);
/// A shorter slice would go mostly to starting the build tool and the JVMs.
const SHORTEST_SLICE: Duration = Duration::from_secs(2 * 60);
/// A slice is at least this many times as long as scanning the history, which every slice repeats.
const SCANS_PER_SLICE: u32 = 10;
/// How much the earlier slices count, beside the latest.
const DECAY: f64 = 0.5;
/// Regressions that every repository is credited with. Of those that gave none, the least tried thus goes first.
const CREDIT: f64 = 0.1;

/// What the recent slices of a repository gave.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Yield {
    regressions: f64,
    seconds: f64,
}

impl Yield {
    /// Adds a slice. One slice finds too few regressions to tell much, so those that were expected count as much.
    pub fn after(self, found: usize, expected: f64, time: Duration) -> Self {
        Self {
            regressions: self.regressions * DECAY + (found as f64 + expected) / 2.0,
            seconds: self.seconds * DECAY + time.as_secs_f64(),
        }
    }

    fn per_second(self) -> f64 {
        (self.regressions + CREDIT) / self.seconds.max(1.0)
    }
}

/// A repository that may have work left.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Contender {
    /// How many of its latest slices ended with an error.
    pub failures: u32,
    /// `None` until it has been mined.
    pub recent: Option<Yield>,
    /// Whether an earlier run finished it, so that only new commits can be left.
    pub was_done: bool,
    pub scan_time: Duration,
}

/// The place of the repository to mine next, and the length of its slice. Without a total budget, of which `left`
/// remains, slices have no end, and the repositories go in their order.
pub(super) fn next_slice(contenders: &[Contender], left: Option<Duration>) -> Option<(usize, Option<Duration>)> {
    let places = contenders.iter().enumerate();
    let Some(left) = left else { return places.min_by_key(|(_, it)| it.failures).map(|(place, _)| (place, None)) };
    let order = |it: &Contender| match it.recent {
        // One error may be that of a single candidate, beside which the repository still gives much.
        _ if it.failures > u32::from(it.recent.is_some()) => (3, f64::from(it.failures)),
        None => (0, 0.0),
        Some(recent) => (1 + u8::from(it.was_done), -recent.per_second()),
    };
    let (place, next) = places.min_by(|(_, a), (_, b)| order(a).partial_cmp(&order(b)).expect("rates are finite"))?;
    let share = |among: usize| (left / among as u32).max(SHORTEST_SLICE);
    let slice = match next.recent {
        _ if contenders.len() == 1 => left,
        None => share(contenders.iter().filter(|it| it.recent.is_none()).count()).min(SLICE),
        Some(_) => SLICE.max(next.scan_time * SCANS_PER_SLICE),
    };
    (!left.is_zero()).then_some((place, Some(slice.min(left))))
}

#[cfg(test)]
mod tests {
    use super::*;

    const MINUTE: Duration = Duration::from_secs(60);

    fn mined(found: usize, expected: f64) -> Contender {
        Contender { recent: Some(Yield::default().after(found, expected, SLICE)), ..Contender::default() }
    }

    /// The place and the minutes of the next slice.
    fn next(contenders: &[Contender], minutes_left: u32) -> Option<(usize, u64)> {
        next_slice(contenders, Some(MINUTE * minutes_left)).map(|(place, slice)| (place, slice.unwrap().as_secs() / 60))
    }

    #[test]
    fn without_a_total_budget_the_order_holds_and_what_failed_comes_last() {
        let failed = Contender { failures: 1, ..Contender::default() };
        assert_eq!(next_slice(&[failed, mined(0, 0.0), mined(9, 9.0)], None), Some((1, None)));
        assert_eq!(next_slice(&[failed], None), Some((0, None)));
        assert_eq!(next_slice(&[], None), None);
    }

    #[test]
    fn every_repository_gets_a_first_slice_if_the_budget_allows() {
        let mut contenders = vec![Contender::default(); 11];
        contenders[0] = mined(9, 9.0);
        assert_eq!([600, 50, 5, 1].map(|left| next(&contenders, left).unwrap()), [(1, 10), (1, 5), (1, 2), (1, 1)]);
        assert_eq!(next(&contenders, 0), None);
        let died = Contender { failures: 1, ..Contender::default() };
        let dies_again = Contender { failures: 2, ..mined(9, 9.0) };
        assert_eq!(next(&[died, dies_again, mined(0, 0.0)], 600), Some((2, 10)));
    }

    #[test]
    fn further_slices_go_to_the_best_recent_yield() {
        let mut contenders = [mined(1, 1.0), mined(4, 2.0), Contender { was_done: true, ..mined(9, 9.0) }];
        let barren_slices = std::iter::from_fn(|| {
            let (place, _) = next(&contenders, 600)?;
            contenders[place].recent = contenders[place].recent.map(|recent| recent.after(0, 0.0, SLICE));
            Some(place)
        });
        assert_eq!(Vec::from_iter(barren_slices.take(4)), [1, 0, 1, 1]);
        assert_eq!(next(&[mined(0, 0.0), mined(0, 0.5)], 600), Some((1, 10)));
    }

    #[test]
    fn a_slice_is_longer_where_starting_again_would_waste_time() {
        assert_eq!(next(&[Contender { scan_time: 3 * MINUTE, ..mined(1, 1.0) }, mined(0, 0.0)], 600), Some((0, 30)));
        assert_eq!(next(&[mined(0, 0.0)], 600), Some((0, 600)));
    }
}
