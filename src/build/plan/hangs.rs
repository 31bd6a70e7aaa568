//! Builds that reach their time limit. That is never a verdict, but it must not be paid again at every commit.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use parking_lot::Mutex;

use super::PlanError;
use crate::model::Digest;

/// After this many hangs in a row, the same build files are not tried again. One hang may be due to a single commit.
const PER_BUILD: u32 = 2;
/// After this many hangs, a run of mining gives up on its repository.
const PER_RUN: u32 = 6;
const REMEMBERED: Duration = Duration::from_secs(24 * 60 * 60);

#[derive(Default)]
pub(super) struct Hangs(Mutex<HangCounts>);

#[derive(Default)]
struct HangCounts {
    /// How often each build has hung in a row, and when it last did.
    by_build: HashMap<Digest, (u32, Instant)>,
    in_this_run: u32,
}

impl Hangs {
    /// Runs a build, unless it is known to hang.
    pub fn guard<T>(&self, build: Digest, run: impl FnOnce() -> Result<T, PlanError>) -> Result<T, PlanError> {
        let failed = |cause: &str| PlanError::Tool { tool: "the build tool".into(), cause: cause.into() };
        let mut counts = self.0.lock();
        counts.by_build.retain(|_, (_, last)| last.elapsed() < REMEMBERED);
        if counts.by_build.get(&build).is_some_and(|(count, _)| *count >= PER_BUILD) {
            return Err(failed(
                "it has reached its time limit twice with these build files, and was not started again",
            ));
        }
        drop(counts);
        let result = run();
        let mut counts = self.0.lock();
        match result {
            Err(PlanError::TimedOut(output)) => {
                let before = counts.by_build.get(&build).map_or(0, |(count, _)| *count);
                counts.by_build.insert(build, (before + 1, Instant::now()));
                counts.in_this_run += 1;
                Err(if counts.in_this_run < PER_RUN { failed(&output) } else { PlanError::TimedOut(output) })
            }
            result => result.inspect(|_| {
                counts.by_build.remove(&build);
            }),
        }
    }

    pub fn start_run(&self) {
        self.0.lock().in_this_run = 0;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{model::Scope, probe::ProbeError};

    /// Whether a build that hangs was started, and how much work its error stops.
    fn hang(hangs: &Hangs, build: &str) -> (bool, Scope) {
        let mut is_started = false;
        let result = hangs.guard::<()>(Digest::of(build), || {
            is_started = true;
            Err(PlanError::TimedOut(String::new()))
        });
        (is_started, ProbeError::from(result.unwrap_err()).scope())
    }

    #[test]
    fn a_build_that_hangs_at_every_commit_is_waited_for_twice() {
        let hangs = Hangs::default();
        let outcomes: Vec<_> = (0..300).map(|_| hang(&hangs, "pom")).collect();
        assert_eq!(outcomes.iter().filter(|(is_started, _)| *is_started).count(), 2);
        assert!(outcomes.iter().all(|(_, scope)| *scope == Scope::Commit));
        assert!(hangs.guard(Digest::of("other pom"), || Ok(())).is_ok());
    }

    #[test]
    fn single_hangs_block_no_build_and_the_sixth_ends_the_run() {
        let hangs = Hangs::default();
        for _ in 0..5 {
            assert_eq!(hang(&hangs, "pom"), (true, Scope::Commit));
            hangs.guard(Digest::of("pom"), || Ok(())).unwrap();
        }
        assert_ne!(hang(&hangs, "other pom").1, Scope::Commit);
        hangs.start_run();
        assert_eq!(hang(&hangs, "pom of the next repository"), (true, Scope::Commit));
    }
}
