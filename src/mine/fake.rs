//! A prober for unit tests, whose project is a table of what each test does at each commit.

use std::{collections::HashMap, sync::Arc, time::Duration};

use jiff::Timestamp;

use super::{
    candidates::{Candidate, CandidateTest},
    effort::Effort,
    journal::Journal,
    prober::{Build, JvmSettings, Prober, Setback, TestModule, TestSelection, TestSource},
    triggering::Validated,
    validate::Validator,
};
use crate::{
    git::{Commit, CommitIndex, History},
    impact::{Footprint, FootprintState},
    jvm::{Recording, RunReport},
    model::{CommitId, Conditions, Digest, Schedule, Signature, TestId, Verdict},
    probe::{BuildError, BuildFailure, Dependencies, JvmKind, ProbeError, Run, race::Candidates},
    sandbox::{MachineFault, SandboxError},
};

/// From the places of each commit's parents.
pub fn graph(parents: &[Vec<usize>]) -> History {
    let id = |place: &usize| format!("{place:040x}").parse::<CommitId>().unwrap();
    let commit = |place| Commit { id: id(&place), date: Default::default(), subject: String::new() };
    History::new(parents.iter().enumerate().map(|(place, own)| (commit(place), own.iter().map(id).collect())).collect())
}

pub fn parents_on_line(length: usize) -> Vec<Vec<usize>> {
    (1..=length).map(|parent| Vec::from_iter((parent < length).then_some(parent))).collect()
}

/// A line in which a commit may also have the commit that is `jumps` further back as a parent.
pub fn parents_with_jumps(length: usize, jumps: &[usize]) -> Vec<Vec<usize>> {
    let mut parents = parents_on_line(length);
    for (commit, own) in parents.iter_mut().enumerate() {
        own.extend(Some(commit + jumps[commit]).filter(|&other| other > commit + 1 && other < length));
    }
    parents
}

/// Of a `p`ass, a `h`ang, an `u`nbuildable commit, or else a failure whose message is the letter.
pub fn verdict(letter: u8) -> Verdict {
    let message = char::from(letter).into();
    match letter {
        b'p' => Verdict::Pass,
        b'h' => Verdict::Hang,
        b'u' => Verdict::Unbuildable { reason: message },
        _ => Verdict::Fail { signature: Signature { exception: "Error".into(), message, ..Signature::default() } },
    }
}

pub fn line(length: usize) -> History {
    graph(&parents_on_line(length))
}

/// For each test, a letter for each commit of a line, starting at the fix: `p`ass, `f`ail, `h`ang, `u`nbuildable,
/// `k`illed, a `r`ace that fails every second run, or one that fails `o`ften: all but every fortieth.
type Timelines<'a> = [(&'a str, &'a str)];

fn owned(timelines: &Timelines) -> impl Iterator<Item = (String, String)> {
    timelines.iter().map(|(name, letters)| (name.to_string(), letters.to_string()))
}

#[derive(Default)]
pub struct FakeProber {
    timelines: Vec<(String, String)>,
    /// For the tests that do something else after a clean build or in a fresh JVM.
    fresh: HashMap<String, String>,
    uses_chance: bool,
    /// The number of a run that fails whatever its letter.
    pub failing_run: Option<usize>,
    /// From the run with this number on, the machine kills each.
    pub killed_from_run: Option<usize>,
    pub runs: Vec<FakeRun>,
}

pub struct FakeRun {
    pub commit: CommitIndex,
    pub jvm: JvmKind,
    pub is_clean: bool,
}

#[derive(Clone)]
pub struct FakeBuild {
    commit: CommitIndex,
    tests: Vec<TestId>,
    /// Of the first test, with all shortcuts.
    letter: u8,
    is_clean: bool,
}

impl FakeProber {
    pub fn new(timelines: &Timelines) -> Self {
        Self { timelines: owned(timelines).collect(), ..Self::default() }
    }

    pub fn using_chance(self) -> Self {
        Self { uses_chance: true, ..self }
    }

    pub fn in_fresh_jvms(self, timelines: &Timelines) -> Self {
        Self { fresh: owned(timelines).collect(), ..self }
    }

    pub fn history(&self) -> History {
        line(self.timelines[0].1.len())
    }

    /// Validates the newest commit as a fix that brings all the tests.
    pub fn validate(&mut self) -> Validated {
        self.validate_with(&mut Journal::default()).unwrap()
    }

    pub fn validate_with(&mut self, journal: &mut Journal) -> Result<Validated, ProbeError> {
        let fix = CommitIndex(0);
        let test = |(name, _): &(String, String)| CandidateTest::new(TestId::new("T", name), "T.java", fix, None);
        let tests: Vec<_> = self.timelines.iter().map(test).collect();
        let candidate = Candidate { is_concurrent: true, ..Candidate::without_tests(fix) };
        let history = self.history();
        let mut validator = Validator::new(self, journal, &history, &candidate, Effort::Full);
        validator.validate(&tests)?;
        Ok(validator.validated)
    }

    fn letter(&self, test: &TestId, commit: CommitIndex, is_fresh: bool) -> u8 {
        let (name, usual) = self.timelines.iter().find(|(name, _)| *name == test.method()).unwrap();
        self.fresh.get(name).filter(|_| is_fresh).unwrap_or(usual).as_bytes()[commit.0]
    }

    fn built(&self, tests: &[TestId], commit: CommitIndex, is_clean: bool) -> Result<FakeBuild, BuildError> {
        match self.letter(&tests[0], commit, is_clean) {
            b'u' => Err(BuildFailure::unbuildable(String::new()).into()),
            letter => Ok(FakeBuild { commit, tests: tests.to_vec(), letter, is_clean }),
        }
    }

    /// Of several tests as one run, as for a class.
    fn run_together(&self, tests: &[TestId], commit: CommitIndex, jvm: JvmKind) -> Result<Run, ProbeError> {
        let recording = Some(Recording { uses_chance: self.uses_chance, is_complete: true, ..Recording::default() });
        let mut report = RunReport { recording, ..RunReport::default() };
        let mut worst = Verdict::Pass;
        for test in tests {
            let letter = self.letter(test, commit, jvm == JvmKind::Fresh);
            let own = verdict(match letter {
                b'k' => return Err(SandboxError::from(MachineFault::Killed(9)).into()),
                _ if self.failing_run == Some(self.runs.len() - 1) => b'?',
                b'r' if !self.runs.len().is_multiple_of(2) => b'p',
                b'o' if self.runs.len().is_multiple_of(40) => b'p',
                letter => letter,
            });
            let status = if own.is_pass() { "passed" } else { "failed" };
            let case = serde_json::json!({ "status": status, "method": test.method() });
            report.cases.push(serde_json::from_value(case).unwrap());
            report.recording.iter_mut().for_each(|recording| recording.starts_threads |= letter == b'r');
            if !own.is_pass() {
                worst = own;
            }
        }
        Ok(Run { verdict: worst, report })
    }
}

impl Prober for FakeProber {
    type Migrator = Vec<TestId>;
    type Build = FakeBuild;

    fn module_of(&mut self, test: &CandidateTest) -> Result<Option<TestModule>, BuildError> {
        Ok(Some(TestModule { jdk: 8, runners: vec![test.test.class().into()], copy: None }))
    }

    fn migrator(&mut self, tests: &[&TestSource]) -> Result<Vec<TestId>, BuildError> {
        Ok(tests.iter().map(|source| source.test().clone()).collect())
    }

    fn other_settings(&mut self, _: &TestSource, _: Setback) -> Result<Option<JvmSettings>, ProbeError> {
        Ok(None)
    }

    fn limits(&mut self, _: &TestSource) -> Result<Vec<String>, ProbeError> {
        Ok(Vec::new())
    }

    fn reset(&self, _: &mut Vec<TestId>) {}

    fn is_concurrent(&self, _: &Vec<TestId>) -> Result<bool, ProbeError> {
        Ok(false)
    }

    fn build(&mut self, tests: &mut Vec<TestId>, commit: CommitIndex) -> Result<FakeBuild, BuildError> {
        self.built(tests, commit, false)
    }

    fn rebuild(&mut self, build: &FakeBuild) -> Result<FakeBuild, BuildError> {
        self.built(&build.tests, build.commit, true)
    }

    fn build_uncut(&mut self, _: &TestSource, cut: &FakeBuild) -> Result<FakeBuild, BuildError> {
        Ok(cut.clone())
    }

    fn under(&mut self, build: &FakeBuild, _: Conditions) -> Result<FakeBuild, ProbeError> {
        Ok(build.clone())
    }

    fn schedules(
        &mut self,
        _: &FakeBuild,
        _: &[[CommitIndex; 2]],
        _: Option<&Schedule>,
        _: JvmKind,
    ) -> Result<Candidates, ProbeError> {
        Ok(Candidates::default())
    }

    fn date_of(&self, _: &TestSource, _: CommitIndex) -> Timestamp {
        Timestamp::UNIX_EPOCH
    }

    fn run(
        &mut self,
        build: &FakeBuild,
        tests: TestSelection,
        jvm: JvmKind,
        _: Duration,
    ) -> Result<Vec<Run>, ProbeError> {
        if self.killed_from_run.is_some_and(|first| self.runs.len() >= first) {
            return Err(SandboxError::from(MachineFault::Killed(9)).into());
        }
        self.runs.push(FakeRun { commit: build.commit, jvm, is_clean: build.is_clean });
        let groups: Vec<_> = match tests {
            TestSelection::All => build.tests.chunks(1).collect(),
            TestSelection::One(place) => vec![&build.tests[place..=place]],
            TestSelection::Class => vec![&build.tests],
        };
        groups.into_iter().map(|tests| self.run_together(tests, build.commit, jvm)).collect()
    }

    fn dependencies(&self, _: &FakeBuild, _: &Arc<Footprint>) -> Option<Arc<Dependencies>> {
        None
    }

    fn blockers(&self, _: &Vec<TestId>) -> Option<Arc<Dependencies>> {
        None
    }

    fn may_change(&mut self, _: &Dependencies, _: CommitIndex) -> Result<bool, ProbeError> {
        Ok(true)
    }
}

impl Build for FakeBuild {
    fn key(&self) -> Digest {
        Digest::of_json(&(self.commit.0, &self.tests))
    }

    fn date(&self) -> Option<Timestamp> {
        None
    }

    fn test_names(&self) -> &[TestId] {
        &self.tests
    }

    fn is_test_class(&self, _: &str) -> bool {
        false
    }

    fn set_timeout(&mut self, _: Duration) {}

    fn set_spin_limit(&mut self, _: Duration) {}

    fn state_of(&self, _: &Footprint) -> FootprintState {
        FootprintState::of(self.letter)
    }

    fn is_same_as(&self, other: &Self) -> bool {
        self.commit == other.commit
    }
}
