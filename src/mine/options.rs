//! What a run of mining is asked to do.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use jiff::Timestamp;

use super::{shortcuts::Shortcuts, written::Written};
use crate::{
    build::plan::BuildTool,
    model::{CommitId, DropReason, Outcome, TestId},
    probe::EngineChoice,
};

#[derive(Debug, Clone)]
pub struct Options {
    /// Only these commits are looked into, whatever they change and wherever they are.
    pub fixes: Vec<String>,
    /// Tests that are said to show those fixes. They are also looked for in later commits.
    pub expected_tests: Vec<TestId>,
    /// The newest commit; by default, that of the current branch.
    pub rev: Option<String>,
    pub all_refs: bool,
    /// Limits on the committer date of a fix. Its test is followed as far back as the history goes.
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
    pub budget: Option<Duration>,
    pub jobs: usize,
    /// How long a candidate's tests may run in validation, before the others get a turn.
    pub first_turn: Duration,
    /// Also mine the candidates that an earlier run has finished.
    pub again: bool,
    /// Also mine those that were dropped for one of these reasons.
    pub retry: Vec<DropReason>,
    /// The candidates that earlier slices of this campaign have finished. Nothing makes them be mined again.
    pub finished: HashSet<CommitId>,
    /// What became of candidates in other data folders. It counts for those that the store has no report of.
    pub known: Arc<HashMap<CommitId, Outcome>>,
    /// Leave out slow and unchanged tests, and those that pass at none of a few guessed commits.
    pub quick: bool,
    pub engine: EngineChoice,
    /// For trees that have both builds.
    pub build: BuildTool,
    pub shortcuts: Shortcuts,
    pub written: Written,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            fixes: Vec::new(),
            expected_tests: Vec::new(),
            rev: None,
            all_refs: false,
            since: None,
            until: None,
            budget: None,
            jobs: std::thread::available_parallelism().map_or(1, usize::from),
            first_turn: Duration::from_secs(30),
            again: false,
            retry: Vec::new(),
            finished: HashSet::new(),
            known: Arc::default(),
            quick: false,
            engine: EngineChoice::Auto,
            build: BuildTool::Maven,
            shortcuts: Shortcuts::ALL,
            written: Written::None,
        }
    }
}
