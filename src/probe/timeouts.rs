//! How long may a test run before it is called a hang? Every limit on a test comes from here.
//!
//! The limits count only the time in which the test could run; see [`crate::sandbox::Timer`].

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::model::Recipe;

/// The limits for a test, given how long it takes where it passes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Timeouts {
    passing: Duration,
    /// The longest that it has been seen to take without hanging.
    finishing: Duration,
}

impl Timeouts {
    /// For a test that has not been timed, and is expected to pass.
    pub const UNTIMED: Duration = Duration::from_secs(60);
    /// For one of many untimed tests, most of which are of no interest.
    pub const SCREENING: Duration = Duration::from_secs(10);
    /// For any untimed test under `mine --quick`.
    pub const QUICK: Duration = Duration::from_secs(5);
    /// For a run whose sites are recorded. What it has done by then is enough to look for schedules.
    pub const PROFILE: Duration = Duration::from_secs(5);
    /// For a test that is known to hang. By then it has run all the code that it ever will.
    pub const KNOWN_HANG: Duration = Duration::from_secs(3);

    pub fn for_passing_time(passing: Duration) -> Self {
        Self { passing, finishing: passing }
    }

    /// For a test that has only been seen to fail: after this time, or else by hanging. If it hangs, every probe until the
    /// first pass may cost the whole limit, so that is shorter.
    pub fn for_failing_test(failing: Option<Duration>) -> Self {
        match failing {
            Some(finishing) => Self { passing: Duration::from_secs(7), finishing },
            None => Self { passing: Duration::from_secs(1), finishing: Duration::from_millis(200) },
        }
    }

    pub fn passing_time(self) -> Duration {
        self.passing
    }

    /// For the many probes of a sweep or a reduction, whose result is confirmed later.
    pub fn search(self) -> Duration {
        Duration::from_secs(3) + 8 * self.passing
    }

    /// For those probes once the test has hung: how long it may compute without loading a class. An endless loop tends to
    /// last for many commits.
    pub fn spin(self) -> Duration {
        Duration::from_millis(500) + 8 * self.finishing
    }

    /// For confirmation. A recipe keeps it, and it is rounded so that mining again gives the same recipe.
    pub fn confirmation(self) -> Duration {
        let limit = Duration::from_secs(10) + 10 * self.passing;
        Duration::from_millis(limit.as_millis().next_multiple_of(10_000) as u64)
    }

    /// For a whole test class that has not been timed.
    pub fn untimed_class(recipe: &Recipe) -> Duration {
        Self::recorded(recipe).max(Duration::from_secs(120))
    }

    /// For any class of a suite whose slowest class took `slowest` where it finished.
    pub fn timed_class(recipe: &Recipe, slowest: Duration) -> Duration {
        Self::recorded(recipe).max(10 * slowest)
    }

    /// For a replay: the limit that the recipe was confirmed under.
    pub fn recorded(recipe: &Recipe) -> Duration {
        Duration::from_millis(recipe.launch.timeout_ms)
    }
}
