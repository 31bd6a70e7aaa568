//! Lets the project's own build tool say whether a claim about a test holds.

use std::fmt;

use regminer::{
    model::{CommitId, TestId, Version},
    package::Replay,
    probe::Executor,
};
use serde::Serialize;

use crate::{
    Context,
    carry::{Carried, Project},
    support::{
        self, Result,
        plain::{Calls, Job, PlainBuild},
    },
};

/// A race gets as many runs as its record asks for, up to this.
const MAX_RUNS: u32 = 10;
/// How many of a published row's tests are tried.
const MAX_TESTS: usize = 3;

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(tag = "ruling", content = "because", rename_all = "kebab-case")]
pub enum Ruling {
    Confirmed,
    Disproved(String),
    /// The tool could not build a version, or did not run the test.
    Undecided(String),
}

impl fmt::Display for Ruling {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Confirmed => f.write_str("confirmed"),
            Self::Disproved(because) => write!(f, "disproved: {because}"),
            Self::Undecided(because) => write!(f, "undecided: {because}"),
        }
    }
}

pub struct Judge {
    tool: PlainBuild,
    executor: Executor,
}

impl Judge {
    pub fn new(context: &Context) -> Result<Self> {
        let engine = support::engine(&context.cache)?;
        Ok(Self {
            tool: PlainBuild::new(&context.cache, &engine.jvms.sandbox)?.untimed(),
            executor: Executor::new(&engine)?,
        })
    }

    /// Every test of the record must pass, fail, fail and pass.
    pub fn regression(&mut self, replay: &Replay) -> Result<Ruling> {
        let record = &replay.record;
        let is_repeat = |version: &Version| *version == Version::Buggy && record.buggy == record.ric;
        let versions = Version::ALL.into_iter().filter(|version| !is_repeat(version));
        let runs = record.runs_needed.min(MAX_RUNS);
        weigh(versions.map(|version| self.version(Job::of_version(replay, version), version, runs)))
    }

    /// One of the tests, carried from `rfc`, must pass at `wc`, and fail at `ric` and just before `rfc`.
    pub fn claim(&mut self, project: &Project, [wc, ric, rfc]: [CommitId; 3], tests: &[TestId]) -> Result<Ruling> {
        if let Some(lost) = [wc, ric, rfc].into_iter().find(|commit| project.history.index_of(*commit).is_none()) {
            return Ok(Ruling::Undecided(format!("the clone lacks {}", lost.short())));
        }
        // Of a merge, either parent may have the bug.
        let is_merge = project.repo.resolve(&format!("{rfc}^2")).is_ok();
        let buggy = Some((Version::Buggy, project.repo.resolve(&format!("{rfc}^"))?)).filter(|_| !is_merge);
        let mut rulings = Vec::new();
        for test in tests.iter().take(MAX_TESTS) {
            let mut ruling = Ruling::Undecided(format!("{test} cannot be made to pass at rfc"));
            if let Some(mut carried) = Carried::new(project, &mut self.executor, rfc, test)? {
                let commits = [(Version::Wc, wc), (Version::Ric, ric)].into_iter().chain(buggy);
                ruling = weigh(commits.map(|(version, commit)| {
                    let job = carried.job(&mut self.executor, commit)?;
                    self.version(job, version, 1)
                }))?;
            }
            if ruling == Ruling::Confirmed {
                return Ok(ruling);
            }
            rulings.push(ruling);
        }
        rulings.extend((tests.len() > MAX_TESTS).then(|| Ruling::Undecided("not all its tests were tried".into())));
        let weakest = rulings.into_iter().min_by_key(|ruling| matches!(ruling, Ruling::Disproved(_)));
        Ok(weakest.unwrap_or_else(|| Ruling::Undecided("the row names no test".into())))
    }

    fn version(&mut self, job: Job, version: Version, runs: u32) -> Result<Ruling> {
        let job = job.without_other_tests();
        let mut has_failed = vec![false; job.tests.len()];
        for _ in 0..runs {
            for (verdict, has_failed) in self.tool.run(&job, Calls::Test)?.verdicts.iter().zip(&mut has_failed) {
                if !verdict.is_pass() && !verdict.shows_bug() {
                    return Ok(Ruling::Undecided(format!("{version} gives {verdict}")));
                }
                if verdict.shows_bug() && !version.has_bug() {
                    return Ok(Ruling::Disproved(format!("{version} gives {verdict}")));
                }
                *has_failed |= verdict.shows_bug();
            }
            if !has_failed.contains(&false) {
                return Ok(Ruling::Confirmed);
            }
        }
        let passing = job.tests.iter().zip(has_failed).find(|(_, has_failed)| version.has_bug() && !has_failed);
        Ok(passing.map_or(Ruling::Confirmed, |(test, _)| Ruling::Disproved(format!("{test} passes at {version}"))))
    }
}

/// The ruling on a claim about several versions, from that on each.
fn weigh(rulings: impl Iterator<Item = Result<Ruling>>) -> Result<Ruling> {
    let mut undecided = None;
    for ruling in rulings {
        match ruling? {
            Ruling::Confirmed => {}
            // The other versions may still disprove it.
            ruling @ Ruling::Undecided(_) => undecided = undecided.or(Some(ruling)),
            disproved => return Ok(disproved),
        }
    }
    Ok(undecided.unwrap_or(Ruling::Confirmed))
}
