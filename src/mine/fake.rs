//! A prober for unit tests, whose project is a table of what each test does at each commit.

use std::{collections::HashMap, time::Duration};

use super::{
    candidates::{Candidate, CandidateTest},
    effort::Effort,
    prober::{Build, Prober, TestModule, TestSelection, TestSource},
    validate::{Validated, Validator},
};
use crate::{
    git::{Commit, CommitIndex, History},
    impact::{Footprint, FootprintState},
    jvm::{Recording, RunReport},
    model::{CommitId, Signature, TestId, Verdict},
    probe::{BuildError, BuildFailure, JvmKind, ProbeError, Run},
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

pub fn line(length: usize) -> History {
    graph(&parents_on_line(length))
}

/// For each test, a letter for each commit of a line, starting at the fix: `p`ass, `f`ail, `h`ang, `u`nbuildable,
/// `k`illed, or a `r`ace that fails every second run.
type Timelines = [(&'static str, &'static str)];

pub struct FakeProber {
    timelines: Vec<(&'static str, &'static str)>,
    /// For the tests that do something else after a clean build or in a fresh JVM.
    fresh: HashMap<&'static str, &'static str>,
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
        Self { timelines: timelines.to_vec(), fresh: HashMap::new(), runs: Vec::new() }
    }

    pub fn in_fresh_jvms(self, timelines: &Timelines) -> Self {
        Self { fresh: timelines.iter().copied().collect(), ..self }
    }

    pub fn history(&self) -> History {
        line(self.timelines[0].1.len())
    }

    /// Validates the newest commit as a fix that brings all the tests.
    pub fn validate(&mut self) -> Validated {
        let fix = CommitIndex(0);
        let test = |(name, _): &(&str, &str)| CandidateTest::new(TestId::new("T", name), "T.java", fix, None);
        let tests: Vec<_> = self.timelines.iter().map(test).collect();
        let candidate = Candidate { is_concurrent: true, ..Candidate::without_tests(fix) };
        let history = self.history();
        let mut validator = Validator::new(self, &history, &candidate, Effort::Full);
        validator.validate(&tests).unwrap();
        validator.validated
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
        let mut report = RunReport { recording: Some(Recording::default()), ..RunReport::default() };
        let mut verdict = Verdict::Pass;
        for test in tests {
            let letter = self.letter(test, commit, jvm == JvmKind::Fresh);
            let failure = || Signature { exception: "Error".into(), message: String::new(), frame: None };
            let own = match letter {
                b'k' => return Err(SandboxError::from(MachineFault::Killed(9)).into()),
                b'h' => Verdict::Hang,
                b'f' => Verdict::Fail { signature: failure() },
                b'r' if self.runs.len().is_multiple_of(2) => Verdict::Fail { signature: failure() },
                _ => Verdict::Pass,
            };
            let status = if own.is_pass() { "passed" } else { "failed" };
            let case = serde_json::json!({ "status": status, "method": test.method() });
            report.cases.push(serde_json::from_value(case).unwrap());
            report.recording.iter_mut().for_each(|recording| recording.starts_threads |= letter == b'r');
            if !own.is_pass() {
                verdict = own;
            }
        }
        Ok(Run { verdict, report })
    }
}

impl Prober for FakeProber {
    type Migrator = Vec<TestId>;
    type Build = FakeBuild;

    fn module_of(&mut self, test: &CandidateTest) -> Result<Option<TestModule>, BuildError> {
        Ok(Some(TestModule { jdk: 8, runners: vec![test.test.class().into()], needs_build_tool: false }))
    }

    fn migrator(&mut self, tests: &[&TestSource]) -> Result<Vec<TestId>, BuildError> {
        Ok(tests.iter().map(|source| source.test().clone()).collect())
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

    fn run(
        &mut self,
        build: &FakeBuild,
        tests: TestSelection,
        jvm: JvmKind,
        _: Duration,
    ) -> Result<Vec<Run>, ProbeError> {
        self.runs.push(FakeRun { commit: build.commit, jvm, is_clean: build.is_clean });
        let groups: Vec<_> = match tests {
            TestSelection::All => build.tests.chunks(1).collect(),
            TestSelection::One(place) => vec![&build.tests[place..=place]],
            TestSelection::Class => vec![&build.tests],
        };
        groups.into_iter().map(|tests| self.run_together(tests, build.commit, jvm)).collect()
    }

    fn earlier_changes(&self, _: &FakeBuild, _: &Footprint) -> Result<usize, ProbeError> {
        Ok(0)
    }
}

impl Build for FakeBuild {
    fn test_names(&self) -> &[TestId] {
        &self.tests
    }

    fn is_test_class(&self, _: &str) -> bool {
        false
    }

    fn set_timeout(&mut self, _: Duration) {}

    fn state_of(&self, _: &Footprint) -> FootprintState {
        FootprintState::of(self.letter)
    }

    fn is_same_as(&self, other: &Self) -> bool {
        self.commit == other.commit
    }
}
