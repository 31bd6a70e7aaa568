//! Waits for what another process is to bring about.

use std::{
    thread,
    time::{Duration, Instant},
};

#[track_caller]
pub fn eventually<T>(mut look: impl FnMut() -> Option<T>) -> T {
    let patience = Instant::now() + Duration::from_secs(300);
    loop {
        if let Some(seen) = look() {
            return seen;
        }
        assert!(Instant::now() < patience, "it never came to that");
        thread::sleep(Duration::from_millis(100));
    }
}

/// For a time limit that must run out, but only after some work is done. `attempt` is given ever longer limits, as in
/// `2s`, until it finds one long enough. A fast machine thus waits little, and a slow one does not fail.
#[track_caller]
pub fn with_enough_time<T>(attempt: impl FnMut(&str) -> Option<T>) -> T {
    ["2s", "4s", "8s", "16s", "32s", "64s"].into_iter().find_map(attempt).expect("no limit was long enough")
}
