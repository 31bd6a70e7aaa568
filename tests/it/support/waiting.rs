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
