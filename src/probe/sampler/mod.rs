//! How often is a test run before we believe its verdict? Every loop that repeats a test asks a [`Sampler`].
//!
//! It runs nothing itself: ask whether it wants another run, and report what that run gave.

use std::{collections::BTreeSet, time::Duration};

use serde::{Deserialize, Serialize};

use super::Run;
use crate::{
    jvm::JvmKind,
    model::{Record, RunCounts, Verdict, Version},
};

/// The accepted chance that a race stays hidden in all the runs of a version.
const RISK: f64 = 0.01;
/// Where a race should show, it gets this many times its clean runs to do so. It is rarer on some machines than where
/// it was measured, and more chances usually cost nothing, as the runs stop once it has shown.
const CHANCES_OF_RACE: u32 = 4;
/// The fewest fresh runs that confirm a version, if nothing is known of what the test uses, or if it was contradicted.
const CONFIRMING_RUNS: u32 = 3;
/// How often a test that may be unsteady has to fail at ric, and again at buggy. A race that fails 85% of the time gets
/// through one such series once in 1,500 times.
const STEADY_FAILURES: u32 = 45;
/// How often a test that uses the clock or random numbers has to pass at wc, and again at rfc. One that fails 10% of the
/// time gets through both once in 10,000 times.
const STEADY_PASSES_WITH_CHANCE: u32 = 44;
const STEADY_PASSES_WITH_THREADS: u32 = 20;
/// A test that takes this long, or hangs, gets shorter series. Its replays make up for that.
const SLOW: Duration = Duration::from_secs(2);
const STEADY_RUNS_IF_SLOW: u32 = 4;
const REUSES_OF_SINGLE_FAILURE: u32 = 8;
/// The fewest clean runs that make a pass of a test that starts threads.
const CLEAN_RUNS_WITH_THREADS: u32 = 3;
/// How many runs measure the rate of a race.
const RUNS_FOR_RATE: u32 = 20;
/// A race that has a schedule gets at most this many runs without it, and this much time for them, at one version.
const NATURAL_RUNS: u32 = 60;
const NATURAL_TIME: Duration = Duration::from_secs(20);
/// How often a schedule has to hold in cheap JVMs, and in fresh ones: where the bug is, and where it is not.
const SCHEDULED_FAILURES: [u32; 2] = [15, 5];
const SCHEDULED_PASSES: [u32; 2] = [5, 2];
/// After this much time, such a series needs only so many runs.
const SCHEDULED_TIME: Duration = Duration::from_secs(20);
const SCHEDULED_RUNS_IF_SLOW: u32 = 2;
/// How many runs look for a race that is strongly suspected, and has not shown twice.
const RUNS_FOR_RARE_RACE: u32 = 300;
/// Screening ends early after this much time, or after this many runs if all have failed.
const SCREENING_TIME: Duration = Duration::from_secs(3);
const SCREENING_FAILURES: u32 = 5;
/// A test that is said to fail gets at most this many runs and this much time to do so.
const PROVOKING_RUNS: u32 = 200;
const PROVOKING_TIME: Duration = Duration::from_secs(60);
const REPEATS_PAST_NOISE: u32 = 4;
/// How often a test of a suite, of whose flakiness nothing is known, has to repeat its first result.
const REPEATS_IN_SUITE: u32 = 1;

/// How many clean runs show that a test which fails at this rate p no longer does: ln 0.01 / ln(1 - p).
fn runs_needed(RunCounts { runs, failures }: RunCounts) -> u32 {
    let rate = f64::from(failures) / f64::from(runs);
    if failures == 0 { 1 } else { (RISK.ln() / (1.0 - rate).ln()).ceil().max(1.0) as u32 }
}

/// What is known of how reliably a test fails. It grows from validation to confirmation, and a record keeps it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Flakiness {
    /// How many runs it takes to tell a pass from a failure: 1, or more for a race.
    runs_needed: u32,
    starts_threads: bool,
    /// Whether it reads the clock or draws random numbers.
    uses_chance: bool,
    /// Whether it, or a library or the JDK on its behalf, asks for the date.
    #[serde(default)]
    reads_date: bool,
    /// Whether a run has recorded those facts.
    is_observed: bool,
    is_slow: bool,
}

impl Flakiness {
    pub const NONE: Self = Self::needing(1);

    /// That of a race under its schedule, which makes it fail at least 19 times in 20.
    pub const SCHEDULED: Self = Self::needing(3);

    /// That of a regression as it is replayed.
    pub fn of(record: &Record) -> Self {
        if record.schedule().is_some() { Self::SCHEDULED } else { Self::needing(record.runs_needed) }
    }

    pub const fn needing(runs_needed: u32) -> Self {
        Self {
            runs_needed,
            starts_threads: false,
            uses_chance: false,
            reads_date: false,
            is_observed: false,
            is_slow: false,
        }
    }

    pub fn runs_needed(self) -> u32 {
        self.runs_needed
    }

    pub fn is_race(self) -> bool {
        self.runs_needed > 1
    }

    /// Whether it is a race that hides often enough to be worth a search for a schedule.
    pub fn wants_schedule(self) -> bool {
        self.runs_needed > 2
    }

    /// Takes in a race that only a schedule has shown. At best, it would have shown in the next of these natural runs.
    pub fn observe_hidden(&mut self, passes: u32) {
        self.observe(&Verdict::Flaky { failures: 1, runs: passes + 1, signature: None });
    }

    /// Takes in a verdict. The lowest rate of failure that was seen decides.
    pub fn observe(&mut self, verdict: &Verdict) {
        if let Verdict::Flaky { failures, runs, .. } = *verdict {
            self.runs_needed = self.runs_needed.max(runs_needed(RunCounts { runs, failures })).max(2);
        }
    }

    /// Takes in what a run used. With threads, a clock or random numbers, the next run may end otherwise.
    pub fn observe_run(&mut self, run: &Run) {
        self.is_slow |= run.verdict == Verdict::Hang || run.time() >= SLOW;
        if let Some(recording) = &run.report.recording {
            self.starts_threads |= recording.starts_threads;
            self.uses_chance |= recording.uses_chance;
            self.reads_date |= recording.reads_date;
            self.is_observed = true;
        }
    }

    /// For a test whose sources deal with threads. It counts only where no run could be recorded.
    pub fn suspect_threads(&mut self) {
        self.starts_threads |= !self.is_observed;
    }

    /// Whether a run of it was recorded, which no run by the build tool is.
    pub fn is_observed(self) -> bool {
        self.is_observed
    }

    pub fn starts_threads(self) -> bool {
        self.starts_threads
    }

    pub fn may_read_date(self) -> bool {
        self.reads_date || !self.is_observed
    }

    /// Whether a run has hung, or taken seconds.
    pub fn is_slow(self) -> bool {
        self.is_slow
    }

    /// For how many other commits a failure may stand that was seen only once. Then the test has to be run again.
    pub fn reuses_of_single_failure(self, failure: &Verdict) -> u32 {
        if self.may_be_chance(failure) { 0 } else { REUSES_OF_SINGLE_FAILURE }
    }

    /// The clock and random numbers seldom make a test hang, and each repeat of a hang costs the whole time limit.
    fn may_be_chance(self, failure: &Verdict) -> bool {
        self.uses_chance && *failure != Verdict::Hang
    }

    pub fn may_be_unsteady(self) -> bool {
        self.starts_threads || self.uses_chance
    }

    /// The `runs_needed` of a record. A test that was too slow to rule out a race is not stored as deterministic.
    pub fn runs_for_record(self) -> u32 {
        self.runs_needed.max(if self.is_slow && self.may_be_unsteady() { 2 } else { 1 })
    }

    /// The flakiness of tests that run together.
    pub fn combined(self, other: Self) -> Self {
        Self {
            runs_needed: self.runs_needed.max(other.runs_needed),
            starts_threads: self.starts_threads || other.starts_threads,
            uses_chance: self.uses_chance || other.uses_chance,
            reads_date: self.reads_date || other.reads_date,
            is_observed: self.is_observed && other.is_observed,
            is_slow: self.is_slow || other.is_slow,
        }
    }

    fn clean_runs(self) -> u32 {
        self.runs_needed.max(if self.starts_threads { CLEAN_RUNS_WITH_THREADS } else { 1 })
    }

    /// The most runs that a replay of `version` makes. `run.sh` is given this number.
    pub fn runs_allowed(self, version: Version) -> u32 {
        let chances = if version.has_bug() && self.is_race() { CHANCES_OF_RACE } else { 1 };
        self.runs_needed.saturating_mul(chances).max(1)
    }
}

/// How much the sources suggest a race.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Suspicion {
    None,
    /// The test or the fix deals with threads.
    Weak,
    /// Both do.
    Strong,
}

#[derive(Debug, Clone)]
enum Goal {
    /// Until a failure, or one of the same kind as `like`.
    Failure {
        most: u32,
        like: Option<Verdict>,
    },
    Exactly(u32),
    Screen(Suspicion),
    Sweep {
        flakiness: Flakiness,
        previous: Option<Verdict>,
    },
    Steadiness {
        has_bug: bool,
        most: u32,
        if_slow: u32,
    },
    Confirm {
        version: Version,
        flakiness: Flakiness,
        fewest: u32,
    },
    Pass,
    /// This many runs, unless they take long or fail where there is no bug.
    NaturalRate {
        has_bug: bool,
        most: u32,
    },
    /// This many runs if they all agree, and otherwise enough to tell a rate.
    Schedule(u32),
    /// Until a failure, and then until its rate is known.
    Provoke,
}

pub struct Sampler {
    goal: Goal,
    sample: Sample,
}

impl Sampler {
    fn new(goal: Goal) -> Self {
        Self { goal, sample: Sample::default() }
    }

    /// Tells a pass from a failure: until the first failure, or until there are enough clean runs.
    pub fn deciding(flakiness: Flakiness) -> Self {
        Self::new(Goal::Failure { most: flakiness.clean_runs(), like: None })
    }

    /// As `deciding`, but a race gets more chances where `version` has the bug.
    pub fn replaying(version: Version, flakiness: Flakiness) -> Self {
        Self::new(Goal::Failure { most: flakiness.runs_allowed(version), like: None })
    }

    /// A race can fail in several ways, so this goes on until it has failed as `recorded`.
    pub fn until_failure_like(mut self, recorded: &Verdict) -> Self {
        if let Goal::Failure { like, .. } = &mut self.goal {
            *like = Some(recorded.clone()).filter(Verdict::shows_bug);
        }
        self
    }

    pub fn exactly(runs: u32) -> Self {
        Self::new(Goal::Exactly(runs))
    }

    /// Repeats a sample in another setting: once or, if the test was flaky in it, often enough to tell its rate.
    pub fn repeating(earlier: &Sample) -> Self {
        Self::exactly(if matches!(earlier.verdict(), Verdict::Flaky { .. }) { RUNS_FOR_RATE } else { 1 })
    }

    /// The first look at a test: one run or, if it starts threads, enough to tell how often it fails. Some projects
    /// start a thread for every call, so one that passes is repeated only on another `suspicion`.
    pub fn screening(suspicion: Suspicion) -> Self {
        Self::new(Goal::Screen(suspicion))
    }

    /// For one commit of a sweep, whose verdict others may take over. A failure is therefore repeated, unless it is the
    /// same as the `previous` one.
    pub fn sweeping(flakiness: Flakiness, previous: Option<&Verdict>) -> Self {
        Self::new(Goal::Sweep { flakiness, previous: previous.cloned() })
    }

    /// Many cheap runs, to learn whether the test always does at `version` what it should. None if it has no way to do
    /// otherwise.
    pub fn steadiness(version: Version, flakiness: Flakiness) -> Option<Self> {
        let most = match (version.has_bug(), flakiness.uses_chance) {
            _ if flakiness.is_slow => STEADY_RUNS_IF_SLOW,
            (true, _) => STEADY_FAILURES,
            (false, true) => STEADY_PASSES_WITH_CHANCE,
            (false, false) => STEADY_PASSES_WITH_THREADS,
        };
        let most = most.max(flakiness.runs_needed);
        let if_slow = STEADY_RUNS_IF_SLOW.max(flakiness.runs_needed);
        let goal = Goal::Steadiness { has_bug: version.has_bug(), most, if_slow };
        (flakiness.may_be_unsteady() || flakiness.is_race()).then(|| Self::new(goal))
    }

    /// Gives the verdict that a record keeps, with the rate of a race. `is_doubted` if cheap runs said otherwise.
    pub fn confirming(version: Version, flakiness: Flakiness, is_doubted: bool) -> Self {
        let fewest = if is_doubted || !flakiness.is_observed { CONFIRMING_RUNS } else { 1 };
        Self::new(Goal::Confirm { version, flakiness, fewest })
    }

    /// Cheap runs of a race without its schedule.
    pub fn natural_rate(version: Version, flakiness: Flakiness) -> Self {
        let most =
            if version.has_bug() { RUNS_FOR_RATE } else { flakiness.runs_needed.clamp(RUNS_FOR_RATE, NATURAL_RUNS) };
        Self::new(Goal::NaturalRate { has_bug: version.has_bug(), most })
    }

    /// Runs under a schedule that is to be stored.
    pub fn measuring_schedule(version: Version, jvm: JvmKind) -> Self {
        let [cheap, fresh] = if version.has_bug() { SCHEDULED_FAILURES } else { SCHEDULED_PASSES };
        Self::new(Goal::Schedule(if jvm == JvmKind::Fresh { fresh } else { cheap }))
    }

    /// For a user who asks how often a race shows by itself.
    pub fn runs_for_rate() -> u32 {
        RUNS_FOR_RATE
    }

    /// For a test that has failed where it should pass, and may have done so by chance: until it passes.
    pub fn second_chance() -> Self {
        Self::new(Goal::Pass)
    }

    /// For a test that is said to fail, though perhaps seldom.
    pub fn provoking() -> Self {
        Self::new(Goal::Provoke)
    }

    pub fn wants_run(&self) -> bool {
        let sample = &self.sample;
        let runs = sample.counts().runs;
        // A test that does not run at all will not run next time either.
        let is_silent = sample.any(|verdict| !verdict.is_pass() && !verdict.shows_bug());
        runs == 0 || !is_silent && runs < self.runs_wanted()
    }

    fn runs_wanted(&self) -> u32 {
        let sample = &self.sample;
        let RunCounts { runs, failures } = sample.counts();
        match &self.goal {
            Goal::Exactly(count) => *count,
            Goal::Failure { like: None, .. } if failures > 0 => runs,
            Goal::Failure { like: Some(like), .. } if sample.has_failed_like(like) => runs,
            Goal::Failure { most, .. } => *most,
            Goal::Screen(suspicion) => {
                let first = sample.first_run();
                let is_suspect = first.starts_threads() && (*suspicion != Suspicion::None || !first.verdict.is_pass());
                let is_steady = runs == SCREENING_FAILURES && failures == runs;
                let is_rare = *suspicion == Suspicion::Strong && failures < 2;
                match is_suspect && !is_steady && sample.time < SCREENING_TIME {
                    true if is_rare => RUNS_FOR_RARE_RACE,
                    true => RUNS_FOR_RATE,
                    false => runs,
                }
            }
            Goal::Sweep { flakiness, .. } if failures == 0 => flakiness.clean_runs(),
            Goal::Sweep { flakiness, .. } if flakiness.is_race() => runs,
            Goal::Sweep { .. } if failures < runs => RUNS_FOR_RATE,
            Goal::Sweep { previous, .. } if previous.as_ref() == sample.rounds.first() => runs,
            Goal::Sweep { flakiness, .. } => 2 + 2 * u32::from(flakiness.may_be_chance(&sample.rounds[0])),
            // A test may be slow only where it fails.
            Goal::Steadiness { if_slow, .. } if sample.first_run().time() >= SLOW => *if_slow,
            Goal::Steadiness { has_bug, most, .. } => {
                let is_surprising = sample.any(|verdict| verdict.shows_bug() != *has_bug);
                if is_surprising { RUNS_FOR_RATE.min(*most) } else { *most }
            }
            Goal::Confirm { version, flakiness, fewest } if version.has_bug() => {
                let has_each_failed = sample.tests.iter().all(|verdicts| verdicts.iter().any(Verdict::shows_bug));
                if !has_each_failed {
                    CONFIRMING_RUNS.max(flakiness.runs_allowed(*version))
                } else if flakiness.is_race() || sample.any(Verdict::is_pass) {
                    RUNS_FOR_RATE
                } else {
                    *fewest
                }
            }
            Goal::Confirm { .. } if failures > 0 => CONFIRMING_RUNS,
            Goal::Confirm { flakiness, fewest, .. } => flakiness.runs_needed.max(*fewest),
            Goal::NaturalRate { has_bug: false, .. } if failures > 0 => CONFIRMING_RUNS,
            Goal::NaturalRate { .. } if sample.time >= NATURAL_TIME => runs,
            Goal::NaturalRate { most, .. } => *most,
            Goal::Schedule(_) if failures > 0 && failures < runs => RUNS_FOR_RATE,
            Goal::Schedule(_) if sample.time >= SCHEDULED_TIME => SCHEDULED_RUNS_IF_SLOW,
            Goal::Schedule(count) => *count,
            Goal::Pass if failures < runs || sample.time >= SCREENING_TIME => runs,
            Goal::Pass => CONFIRMING_RUNS,
            Goal::Provoke => {
                let first = sample.first_run();
                let is_steady = first.report.recording.as_ref().is_some_and(|it| !it.starts_threads && !it.uses_chance);
                match failures {
                    0 if is_steady => CONFIRMING_RUNS,
                    0 if sample.time < PROVOKING_TIME => PROVOKING_RUNS,
                    0 => CONFIRMING_RUNS,
                    _ if failures < runs => RUNS_FOR_RATE,
                    _ if is_steady => runs,
                    _ if sample.time < SCREENING_TIME => RUNS_FOR_RATE,
                    _ => runs,
                }
            }
        }
    }

    /// The runs and failures so far.
    pub fn counts(&self) -> RunCounts {
        self.sample.counts()
    }

    pub fn into_sample(self) -> Sample {
        self.sample
    }

    /// Takes one run of each of the tests, always in the same order.
    pub fn report(&mut self, runs: Vec<Run>) {
        let sample = &mut self.sample;
        sample.tests.resize(runs.len(), Vec::new());
        for (verdicts, run) in sample.tests.iter_mut().zip(&runs) {
            verdicts.push(run.verdict.clone());
            sample.time += run.report.total_time;
        }
        // A test that did not run outweighs one that failed, and that outweighs one that passed.
        let worst = runs.into_iter().min_by_key(|run| (run.verdict.is_pass(), run.verdict.shows_bug()));
        let worst = worst.unwrap_or_else(|| Run { verdict: Verdict::of_runs(&[]), report: Default::default() });
        sample.rounds.push(worst.verdict.clone());
        if sample.kept.is_empty() || sample.kept.iter().all(|run| run.verdict.is_pass()) && !worst.verdict.is_pass() {
            sample.kept.push(worst);
        }
    }

    /// Calls `run_tests` as often as it takes.
    pub fn run<E>(mut self, mut run_tests: impl FnMut() -> Result<Vec<Run>, E>) -> Result<Sample, E> {
        while self.wants_run() {
            self.report(run_tests()?);
        }
        Ok(self.sample)
    }

    /// One run of a test that is known to fail at random now and then. A failure other than `failure` counts only if
    /// it is repeated.
    pub fn past_noise<E>(failure: &Verdict, mut run_tests: impl FnMut() -> Result<Vec<Run>, E>) -> Result<Vec<Run>, E> {
        for _ in 0..REPEATS_PAST_NOISE {
            let runs = run_tests()?;
            if runs.iter().all(|run| !run.verdict.shows_bug() || run.verdict == *failure) {
                return Ok(runs);
            }
        }
        run_tests()
    }

    /// Of the tests of a suite that each gave some result once, those that give it again. `repeat` runs the tests that
    /// it is handed, and gives those with that result. It is not called for no tests.
    pub fn consistent<T: Ord, E>(
        mut tests: BTreeSet<T>,
        mut repeat: impl FnMut(&BTreeSet<T>) -> Result<BTreeSet<T>, E>,
    ) -> Result<BTreeSet<T>, E> {
        for _ in 0..REPEATS_IN_SUITE {
            if !tests.is_empty() {
                let again = repeat(&tests)?;
                tests.retain(|test| again.contains(test));
            }
        }
        Ok(tests)
    }
}

/// The results of running some tests together, once or more.
#[derive(Default)]
pub struct Sample {
    /// For each test, its verdict in each round.
    tests: Vec<Vec<Verdict>>,
    /// The worst verdict of each round.
    rounds: Vec<Verdict>,
    /// The first run and, if that passed, the first that did not.
    kept: Vec<Run>,
    time: Duration,
}

impl Sample {
    /// The verdict of the tests together.
    pub fn verdict(&self) -> Verdict {
        Verdict::of_runs(&self.rounds)
    }

    /// The verdict of each test.
    pub fn verdicts(&self) -> Vec<Verdict> {
        self.tests.iter().map(|verdicts| Verdict::of_runs(verdicts)).collect()
    }

    /// The verdict of each test in the last round.
    pub fn last_round(&self) -> impl Iterator<Item = &Verdict> {
        self.tests.iter().filter_map(|verdicts| verdicts.last())
    }

    /// The verdict of each run of the first test, which is the one that a record describes.
    pub fn runs_of_first_test(&self) -> &[Verdict] {
        self.tests.first().map_or(&[], Vec::as_slice)
    }

    pub fn counts(&self) -> RunCounts {
        RunCounts::of(&self.rounds)
    }

    /// Whether the first test failed as `recorded` in any run. A record describes the failure of that test alone.
    pub fn has_failed_like(&self, recorded: &Verdict) -> bool {
        self.runs_of_first_test().iter().any(|verdict| verdict.fails_like(recorded))
    }

    /// Whether any run of any test gave such a verdict.
    fn any(&self, is_such: impl Fn(&Verdict) -> bool) -> bool {
        self.tests.iter().flatten().any(is_such)
    }

    pub fn first_run(&self) -> &Run {
        &self.kept[0]
    }

    pub fn into_deciding_run(mut self) -> Run {
        self.kept.remove(self.kept.len() - 1)
    }

    /// The first run that did not pass, or else the first.
    pub fn deciding_run(&self) -> &Run {
        &self.kept[self.kept.len() - 1]
    }
}

#[cfg(test)]
mod tests;
