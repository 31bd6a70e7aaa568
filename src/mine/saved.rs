//! The results of validation as a journal keeps them. Commits go by their ids, as their places in a history move.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    candidates::CandidateTest,
    prober::{JvmSettings, TestSource},
    triggering::{TriggeringTest, Validated},
};
use crate::{
    git::{File, History},
    model::{CommitId, DropReason, Mark, Obstacle, Point, TestId, TestReport, Verdict},
    probe::{Breadth, Flakiness, JvmKind, Timeouts, race::Exposure},
};

/// What some step of validation has added.
#[derive(Serialize, Deserialize)]
pub(super) struct SavedValidation {
    dropped: Vec<TestReport>,
    triggering: Vec<SavedTest>,
    obstacle: Option<Obstacle>,
    build_logs: BTreeMap<DropReason, String>,
}

#[derive(Serialize, Deserialize)]
struct SavedTest {
    test: TestId,
    path: String,
    origin: CommitId,
    mark: Option<Mark>,
    written: Option<Vec<u8>>,
    jdk: u32,
    breadth: Breadth,
    #[serde(default)]
    settings: JvmSettings,
    resources: Option<BTreeSet<String>>,
    date: Option<Timestamp>,
    rfc: CommitId,
    jvm: JvmKind,
    timeouts: Timeouts,
    flakiness: Flakiness,
    runs_at_buggy: Vec<Verdict>,
    exposure: Option<Exposure>,
    suspects: Vec<CommitId>,
    points: Vec<Point>,
}

/// How many tests a validation has dropped, and how many it has kept.
#[derive(Clone, Copy, Default)]
pub(super) struct Extent {
    dropped: usize,
    triggering: usize,
}

impl Validated {
    pub fn extent(&self) -> Extent {
        Extent { dropped: self.report.tests.len(), triggering: self.triggering.len() }
    }

    /// What has been added since it had this extent.
    pub fn save_since(&self, since: Extent, history: &History) -> std::io::Result<SavedValidation> {
        let triggering = self.triggering[since.triggering..].iter().map(|test| SavedTest::of(test, history));
        Ok(SavedValidation {
            dropped: self.report.tests[since.dropped..].to_vec(),
            triggering: triggering.collect::<Result<_, _>>()?,
            obstacle: self.report.obstacle.clone(),
            build_logs: self.report.build_logs.clone(),
        })
    }

    /// Adds what was saved. False, with nothing added, if that names a commit which the history no longer has.
    pub fn restore(&mut self, saved: SavedValidation, history: &History) -> bool {
        let triggering: Option<Vec<_>> = saved.triggering.into_iter().map(|test| test.restore(history)).collect();
        let Some(triggering) = triggering else { return false };
        self.triggering.extend(triggering);
        self.report.tests.extend(saved.dropped);
        self.report.obstacle = saved.obstacle;
        self.report.build_logs = saved.build_logs;
        true
    }
}

impl SavedTest {
    fn of(test: &TriggeringTest, history: &History) -> std::io::Result<Self> {
        let TriggeringTest { source, rfc, jvm, timeouts, flakiness, runs_at_buggy, exposure, suspects, points, .. } =
            test.clone();
        let TestSource { candidate, jdk, breadth, settings, resources, date } = source;
        Ok(Self {
            written: candidate.written.as_ref().map(File::read).transpose()?,
            test: candidate.test,
            path: candidate.path,
            origin: history[candidate.origin].id,
            mark: candidate.mark,
            jdk,
            breadth,
            settings,
            resources,
            date,
            rfc: history[rfc].id,
            jvm,
            timeouts,
            flakiness,
            runs_at_buggy,
            exposure,
            suspects: suspects.into_iter().map(|commit| history[commit].id).collect(),
            points,
        })
    }

    fn restore(self, history: &History) -> Option<TriggeringTest> {
        let Self { jdk, breadth, settings, resources, date, jvm, timeouts, flakiness, runs_at_buggy, points, .. } =
            self;
        let mut candidate = CandidateTest::new(self.test, &self.path, history.index_of(self.origin)?, self.mark);
        candidate.written = self.written.map(File::of);
        Some(TriggeringTest {
            source: TestSource { candidate, jdk, breadth, settings, resources, date },
            rfc: history.index_of(self.rfc)?,
            jvm,
            timeouts,
            flakiness,
            runs_at_buggy,
            exposure: self.exposure,
            catalogued: None,
            suspects: self.suspects.into_iter().map(|commit| history.index_of(commit)).collect::<Option<_>>()?,
            points,
        })
    }
}
