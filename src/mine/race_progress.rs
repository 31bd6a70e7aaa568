//! Tells a user who waits for one race which version is being run, and what it has done so far.

use crate::{
    git::CommitIndex,
    model::{Control, Event, RunCounts, Version, Versions},
    probe::Run,
};

pub(super) struct RaceProgress<'a> {
    commits: Versions<CommitIndex>,
    counts: [RunCounts; 4],
    current: Option<Version>,
    control: &'a Control,
}

impl<'a> RaceProgress<'a> {
    pub fn new(commits: Versions<CommitIndex>, control: &'a Control) -> Self {
        Self { commits, counts: Default::default(), current: None, control }
    }

    pub fn add(&mut self, commit: CommitIndex, runs: &[Run]) {
        // Where the fix follows the break at once, ric is buggy.
        let Some(version) = Version::ALL.into_iter().rfind(|version| self.commits[*version] == commit) else { return };
        if self.current != Some(version) {
            self.end_version();
        }
        self.current = Some(version);
        let counts = &mut self.counts[version as usize];
        counts.runs += 1;
        counts.failures += u32::from(runs.iter().any(|run| run.verdict.shows_bug()));
        self.control.emit(Event::Repeating { version, counts: *counts, most: None });
    }

    fn end_version(&mut self) {
        if let Some(version) = self.current.take() {
            let counts = self.counts[version as usize];
            self.control.emit(Event::Repeating { version, counts, most: Some(counts.runs) });
        }
    }
}

impl Drop for RaceProgress<'_> {
    fn drop(&mut self) {
        self.end_version();
    }
}
