//! A time limit that counts only the time in which a program could run. A busy or stopped machine thus never makes a
//! program look slow.

use std::time::{Duration, Instant};

use super::usage::Usage;

/// How often a program is looked at while we wait for it. One that answers sooner costs nothing.
const INTERVAL: Duration = Duration::from_millis(250);
/// Standing still for this long may upset the timeouts in a test.
const LONG_PAUSE: Duration = Duration::from_secs(1);
/// A program is starved if it has lost this many times the time that it had.
const STARVED_RATIO: u32 = 4;
/// We stop waiting for a program that has lost this long, and this many times the time that it had.
const PATIENCE: Duration = Duration::from_secs(60);
const HOPELESS_RATIO: u32 = 20;

pub struct Timer {
    limit: Duration,
    start: Instant,
    sampled: Instant,
    delays: Delays,
    /// How much the limit has been extended by.
    extension: Box<dyn Fn() -> Duration + Send>,
}

impl Timer {
    pub fn start(limit: Duration) -> Self {
        let start = Instant::now();
        Self { limit, start, sampled: start, delays: Delays::default(), extension: Box::new(|| Duration::ZERO) }
    }

    /// Leaves out the time on this clock too, in which we ourselves keep the program waiting.
    pub fn excluding(self, clock: impl Fn() -> Duration + Send + 'static) -> Self {
        Self { extension: Box::new(clock), ..self }
    }

    /// The time in which the program was stopped, or waited for a core.
    pub fn lost(&self) -> Duration {
        self.delays.lost()
    }

    /// The time that counts against the limit.
    pub fn spent(&self) -> Duration {
        self.start.elapsed().saturating_sub(self.lost())
    }

    /// Whether the program stood still for so long that any failure of it is in doubt.
    pub fn was_paused(&self) -> bool {
        self.delays.paused.min(self.lost()) >= LONG_PAUSE
    }

    /// Whether the program had so little of the time that a timeout of its own is in doubt.
    pub fn was_starved(&self) -> bool {
        self.was_paused() || self.lost() >= LONG_PAUSE.max(STARVED_RATIO * self.spent())
    }

    pub(super) fn is_hopeless(&self) -> bool {
        self.lost() >= PATIENCE.max(HOPELESS_RATIO * self.spent())
    }

    pub(super) fn left(&self) -> Duration {
        self.limit.saturating_add((self.extension)()).saturating_sub(self.spent())
    }

    /// Takes a sample if one is due.
    pub(super) fn sample(&mut self, usage: impl FnOnce() -> Usage) {
        let interval = self.sampled.elapsed();
        if interval >= INTERVAL {
            self.sampled += interval;
            self.delays.add(interval, usage());
        }
    }
}

/// What has held a program up, summed over samples.
#[derive(Default)]
struct Delays {
    last: Option<Usage>,
    /// The time in which it had no core.
    idle: Duration,
    /// The time in which one of its threads waited for a core, perhaps behind another of its own.
    queued: Duration,
    /// The time in which it was stopped, or we were.
    paused: Duration,
}

impl Delays {
    fn add(&mut self, interval: Duration, usage: Usage) {
        // If we ourselves were away, the whole machine may have been.
        if usage.is_stopped || interval > INTERVAL + LONG_PAUSE {
            self.paused += interval;
        }
        let mut used = Duration::ZERO;
        if let Some(last) = &self.last {
            used = usage.cpu_time.saturating_sub(last.cpu_time);
            let gain = |(thread, wait): (&u32, &Duration)| {
                wait.saturating_sub(last.waits.get(thread).copied().unwrap_or_default())
            };
            self.queued += usage.waits.iter().map(gain).max().unwrap_or_default();
        }
        self.idle += interval.saturating_sub(used);
        self.last = Some(usage);
    }

    /// Sleeping is not lost time, and neither is waiting while another of its threads runs.
    fn lost(&self) -> Duration {
        self.idle.min(self.queued + self.paused)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The time lost in 10 seconds, of which the program ran and waited for these percentages.
    fn lost(running: u32, waiting: u32, is_stopped: bool) -> Duration {
        let mut delays = Delays { last: Some(Usage::default()), ..Delays::default() };
        for sample in 1..=40 {
            let total = |percent: u32| INTERVAL * sample * percent / 100;
            delays.add(INTERVAL, Usage { cpu_time: total(running), is_stopped, waits: [(1, total(waiting))].into() });
        }
        delays.lost()
    }

    #[test]
    fn excluded_time_is_not_charged() {
        assert!(Timer::start(Duration::ZERO).left().is_zero());
        assert!(!Timer::start(Duration::ZERO).excluding(|| Duration::MAX).left().is_zero());
    }

    #[test]
    fn time_is_lost_only_to_other_programs_and_to_stops() {
        let seconds = |running, waiting, is_stopped| lost(running, waiting, is_stopped).as_secs();
        assert_eq!(seconds(100, 0, false), 0, "an endless loop");
        assert_eq!(seconds(0, 0, false), 0, "a deadlock");
        assert_eq!(seconds(200, 90, false), 0, "threads that compete with each other");
        assert_eq!(seconds(30, 70, false), 7, "a busy machine");
        assert_eq!(seconds(0, 0, true), 10, "SIGSTOP");
    }
}
