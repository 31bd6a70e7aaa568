//! Waiting for a repository that answers 429, and counting that time so that no build is charged for it.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::model::{Cancelled, Control};

/// How long one download waits in all.
pub const PATIENCE: Duration = Duration::from_secs(15 * 60);
const FIRST_PAUSE: Duration = Duration::from_secs(5);
const LONGEST_PAUSE: Duration = Duration::from_secs(120);
/// The unit tests run on a faster clock.
const SPEEDUP: u32 = if cfg!(test) { 10_000 } else { 1 };

/// The pauses of all downloads. Time in which several of them wait counts once.
#[derive(Default)]
pub(super) struct Throttle(Mutex<Pauses>);

#[derive(Default)]
struct Pauses {
    waiting: usize,
    /// Since when a download has been waiting.
    since: Option<Instant>,
    earlier: Duration,
}

impl Throttle {
    pub fn pause(&self, repository: &str, time: Duration, control: &Control) -> Result<(), Cancelled> {
        let mut pauses = self.0.lock();
        let is_first = pauses.waiting == 0;
        pauses.waiting += 1;
        pauses.since.get_or_insert_with(Instant::now);
        drop(pauses);
        if is_first {
            control.note(format!("{repository} limits the rate of requests; waiting {} s.", time.as_secs()));
        }
        let paused = control.pause(time / SPEEDUP);
        let mut pauses = self.0.lock();
        pauses.waiting -= 1;
        if pauses.waiting == 0 {
            let since = pauses.since.take();
            pauses.earlier += since.map_or(Duration::ZERO, |since| since.elapsed());
        }
        paused
    }

    /// For how long a download has been waiting so far.
    pub fn waited(&self) -> Duration {
        let pauses = self.0.lock();
        pauses.earlier + pauses.since.map_or(Duration::ZERO, |since| since.elapsed())
    }
}

/// The next pause of a download that has `waited` so long, and was `asked` to wait. `None` if it is to give up.
pub(super) fn next_pause(waited: Duration, asked: Option<Duration>) -> Option<Duration> {
    let pause = asked.map_or(waited.clamp(FIRST_PAUSE, LONGEST_PAUSE), |asked| asked.max(Duration::from_secs(1)));
    (waited < PATIENCE).then(|| pause.min(PATIENCE - waited))
}

/// The value of `Retry-After`, which is a number of seconds or a date.
pub(super) fn retry_after(value: &str) -> Option<Duration> {
    let until_date = || {
        let date = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(value).ok()?;
        Some(date.duration_since(jiff::Timestamp::now()).try_into().unwrap_or_default())
    };
    value.trim().parse().ok().map(Duration::from_secs).or_else(until_date)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_double_or_are_as_asked_and_end_after_a_quarter_of_an_hour() {
        let pause = |waited, asked: Option<&str>| {
            next_pause(Duration::from_secs(waited), asked.and_then(retry_after)).map(|pause| pause.as_secs())
        };
        assert_eq!([0, 5, 10, 160, 880].map(|waited| pause(waited, None).unwrap()), [5, 5, 10, 120, 20]);
        assert_eq!(pause(0, Some("300")), Some(300));
        assert_eq!(pause(0, Some("Sun, 06 Nov 1994 08:49:37 GMT")), Some(1));
        assert_eq!(pause(100, Some("Fri, 31 Dec 2100 23:59:59 GMT")), Some(800));
        assert_eq!(pause(900, Some("1")), None);
    }
}
