//! How often is a test run before we believe its verdict? Every loop that repeats a test asks a [`Sampler`].
//!
//! It runs nothing itself: ask whether it wants another run, and report what that run gave.

use std::{collections::BTreeSet, time::Duration};

use super::Run;
use crate::model::{Verdict, Version};

/// The accepted chance that a race stays hidden in all the runs of a version.
const RISK: f64 = 0.01;
/// Where a race should show, it gets this many times its clean runs to do so. It is rarer on some machines than where
/// it was measured, and more chances usually cost nothing, as the runs stop once it has shown.
const CHANCES_OF_RACE: u32 = 4;
/// The fewest runs that confirm a version.
const CONFIRMING_RUNS: u32 = 3;
/// The fewest clean runs that make a pass of a test that starts threads.
const CLEAN_RUNS_WITH_THREADS: u32 = 3;
/// How many runs measure the rate of a race.
const RUNS_FOR_RATE: u32 = 20;
/// Screening ends early after this much time, or after this many runs if all have failed.
const SCREENING_TIME: Duration = Duration::from_secs(3);
const SCREENING_FAILURES: u32 = 5;
/// How often a test of a suite, of whose flakiness nothing is known, has to repeat its first result.
const REPEATS_IN_SUITE: u32 = 1;

/// Runs of one test on one version, and how many of them failed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct RunCounts {
    pub runs: u32,
    pub failures: u32,
}

impl RunCounts {
    /// How many clean runs show that a test which fails at this rate p no longer does: ln 0.01 / ln(1 - p).
    fn runs_needed(self) -> u32 {
        let rate = f64::from(self.failures) / f64::from(self.runs);
        if self.failures == 0 { 1 } else { (RISK.ln() / (1.0 - rate).ln()).ceil().max(1.0) as u32 }
    }
}

/// What is known of how reliably a test fails. It grows from validation to confirmation, and a record keeps it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Flakiness {
    /// How many runs it takes to tell a pass from a failure: 1, or more for a race.
    runs_needed: u32,
    starts_threads: bool,
}

impl Flakiness {
    pub const NONE: Self = Self::needing(1);

    /// The flakiness that a record states.
    pub const fn needing(runs_needed: u32) -> Self {
        Self { runs_needed, starts_threads: false }
    }

    pub fn runs_needed(self) -> u32 {
        self.runs_needed
    }

    pub fn is_race(self) -> bool {
        self.runs_needed > 1
    }

    /// Takes in a verdict. The lowest rate of failure that was seen decides.
    pub fn observe(&mut self, verdict: &Verdict) {
        if let Verdict::Flaky { failures, runs, .. } = *verdict {
            self.runs_needed = self.runs_needed.max(RunCounts { runs, failures }.runs_needed()).max(2);
        }
    }

    /// A test that starts threads may race, even if it has failed in every run so far.
    pub fn observe_threads(&mut self) {
        self.starts_threads = true;
    }

    /// The flakiness of tests that run together.
    pub fn combined(self, other: Self) -> Self {
        Self {
            runs_needed: self.runs_needed.max(other.runs_needed),
            starts_threads: self.starts_threads || other.starts_threads,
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

#[derive(Debug, Clone)]
enum Goal {
    /// Until a failure, or one of the same kind as `like`.
    Failure {
        most: u32,
        like: Option<Verdict>,
    },
    Exactly(u32),
    Screen {
        may_race: bool,
    },
    Confirm {
        version: Version,
        flakiness: Flakiness,
    },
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
    /// start a thread for every call, so one that passes is repeated only if it `may_race` for another reason.
    pub fn screening(may_race: bool) -> Self {
        Self::new(Goal::Screen { may_race })
    }

    /// Gives the verdict that a record keeps, with the rate of a race.
    pub fn confirming(version: Version, flakiness: Flakiness) -> Self {
        Self::new(Goal::Confirm { version, flakiness })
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
            Goal::Screen { may_race } => {
                let first = sample.first_run();
                let is_suspect = first.starts_threads() && (*may_race || !first.verdict.is_pass());
                let is_steady = runs == SCREENING_FAILURES && failures == runs;
                if is_suspect && !is_steady && sample.time < SCREENING_TIME { RUNS_FOR_RATE } else { runs }
            }
            Goal::Confirm { version, flakiness } if version.has_bug() => {
                let has_each_failed = sample.tests.iter().all(|verdicts| verdicts.iter().any(Verdict::shows_bug));
                if !has_each_failed {
                    CONFIRMING_RUNS.max(flakiness.runs_allowed(*version))
                } else if flakiness.is_race() || sample.any(Verdict::is_pass) {
                    RUNS_FOR_RATE
                } else {
                    CONFIRMING_RUNS
                }
            }
            Goal::Confirm { .. } if failures > 0 => CONFIRMING_RUNS,
            Goal::Confirm { flakiness, .. } => CONFIRMING_RUNS.max(flakiness.runs_needed),
        }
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
        let failures = self.rounds.iter().filter(|verdict| verdict.shows_bug()).count();
        RunCounts { runs: self.rounds.len() as u32, failures: failures as u32 }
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

    /// The first run that did not pass, or else the first.
    pub fn deciding_run(&self) -> &Run {
        &self.kept[self.kept.len() - 1]
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::jvm::{Recording, RunReport};

    /// `results` has a letter for each run, and its last repeats: pass, hang, crash or not run.
    fn sample(sampler: Sampler, results: &str, starts_threads: bool) -> Sample {
        let mut letters = results.chars().chain(std::iter::repeat(results.chars().last().unwrap()));
        let run = || {
            let verdict = match letters.next() {
                Some('p') => Verdict::Pass,
                Some('h') => Verdict::Hang,
                Some('c') => Verdict::Crash { reason: String::new() },
                _ => Verdict::NotRun { reason: String::new() },
            };
            let recording = Some(Recording { starts_threads, ..Recording::default() });
            Ok::<_, ()>(vec![Run { verdict, report: RunReport { recording, ..RunReport::default() } }])
        };
        sampler.run(run).unwrap()
    }

    fn runs(sampler: Sampler, results: &str) -> u32 {
        sample(sampler, results, false).counts().runs
    }

    #[test]
    fn the_rarer_a_race_the_more_clean_runs_it_takes() {
        let needed = |failures, runs| {
            let mut flakiness = Flakiness::NONE;
            flakiness.observe(&Verdict::Flaky { failures, runs, signature: None });
            flakiness.runs_needed()
        };
        assert_eq!([needed(999, 1000), needed(17, 20), needed(1, 2), needed(1, 10)], [2, 3, 7, 44]);
    }

    #[test]
    fn a_replay_stops_at_the_recorded_failure_and_gives_only_a_race_more_chances() {
        let race = Flakiness::needing(5);
        assert_eq!(runs(Sampler::replaying(Version::Ric, Flakiness::NONE), "p"), 1);
        assert_eq!(runs(Sampler::replaying(Version::Wc, race), "p"), 5);
        assert_eq!(runs(Sampler::replaying(Version::Ric, race), "p"), 20);
        assert_eq!(runs(Sampler::replaying(Version::Ric, race), "pch"), 2);
        assert_eq!(runs(Sampler::replaying(Version::Ric, race).until_failure_like(&Verdict::Hang), "pch"), 3);
        assert_eq!([runs(Sampler::exactly(7), "h"), runs(Sampler::exactly(7), "pn")], [7, 2]);
    }

    #[test]
    fn the_failure_of_another_test_is_not_the_recorded_one() {
        let runs = || [Verdict::Pass, Verdict::Hang].map(|verdict| Run { verdict, report: Default::default() });
        let sampler = Sampler::replaying(Version::Ric, Flakiness::needing(2)).until_failure_like(&Verdict::Hang);
        let sample = sampler.run(|| Ok::<_, ()>(runs().into())).unwrap();
        assert_eq!((sample.counts().runs, sample.has_failed_like(&Verdict::Hang)), (8, false));
    }

    #[test]
    fn screening_repeats_only_what_may_be_a_race() {
        let runs = |may_race, results, threads| sample(Sampler::screening(may_race), results, threads).counts().runs;
        assert_eq!([runs(true, "h", false), runs(false, "p", true)], [1, 1]);
        assert_eq!([runs(true, "p", true), runs(false, "hp", true), runs(false, "h", true)], [20, 20, 5]);
    }

    #[test]
    fn confirmation_measures_the_rate_once_a_test_has_both_passed_and_failed() {
        assert_eq!(runs(Sampler::confirming(Version::Ric, Flakiness::NONE), "h"), 3);
        assert_eq!(runs(Sampler::confirming(Version::Ric, Flakiness::needing(2)), "h"), 20);
        assert_eq!(runs(Sampler::confirming(Version::Wc, Flakiness::needing(44)), "p"), 44);
        let mixed = sample(Sampler::confirming(Version::Ric, Flakiness::NONE), "hph", false);
        assert_eq!(mixed.verdict(), Verdict::Flaky { failures: 19, runs: 20, signature: None });
    }

    #[test]
    fn a_result_in_a_suite_counts_only_if_it_is_repeated() {
        let repeat = |_: &BTreeSet<char>| Ok::<_, ()>(BTreeSet::from(['b', 'c']));
        assert_eq!(Sampler::consistent(['a', 'b'].into(), repeat), Ok(['b'].into()));
        assert_eq!(Sampler::consistent(BTreeSet::<char>::new(), |_| Err(())), Ok(BTreeSet::new()));
    }
}
