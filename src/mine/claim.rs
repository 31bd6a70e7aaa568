//! What a catalogue says of a named fix. It tells mining where to look, and is itself no evidence.

use crate::{
    git::History,
    model::{CommitId, Record, TestId},
};

#[derive(Debug, Clone, Default)]
pub struct Claim {
    pub(super) tests: Vec<TestId>,
    /// ric and wc, which a list may leave unknown.
    edge: Option<(CommitId, CommitId)>,
    runs_needed: u32,
}

/// Where a test is said to go from passing to failing, by the history's numbers.
#[derive(Debug, Clone, Copy)]
pub(super) struct Edge {
    pub ric: usize,
    pub wc: usize,
}

impl Claim {
    pub fn of(record: &Record) -> Self {
        Self { tests: record.tests.clone(), edge: Some((record.ric, record.wc)), runs_needed: record.runs_needed }
    }

    pub(super) fn names(&self, test: &TestId) -> bool {
        self.tests.iter().any(|it| it.is_same_method(test))
    }

    pub(super) fn edge(&self, test: &TestId, history: &History) -> Option<Edge> {
        let (ric, wc) = self.edge.filter(|_| self.names(test))?;
        Some(Edge { ric: history.number(ric)?, wc: history.number(wc)? })
    }

    /// How many clean runs make a pass, if the test is said to show a race.
    pub(super) fn runs_of_race(&self, test: &TestId) -> Option<u32> {
        Some(self.runs_needed).filter(|runs| *runs > 1 && self.names(test))
    }
}
