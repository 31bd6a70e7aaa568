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
    use Suspicion::{None, Strong, Weak};
    let runs = |suspicion, results, threads| sample(Sampler::screening(suspicion), results, threads).counts().runs;
    assert_eq!([runs(Weak, "h", false), runs(None, "p", true)], [1, 1]);
    assert_eq!([runs(Weak, "p", true), runs(None, "hp", true), runs(None, "h", true)], [20, 20, 5]);
    assert_eq!([runs(Strong, "p", true), runs(Strong, "hhp", true)], [300, 20]);
}

#[test]
fn confirmation_measures_the_rate_once_a_test_has_both_passed_and_failed() {
    assert_eq!(runs(Sampler::confirming(Version::Ric, Flakiness::NONE, false), "h"), 3);
    assert_eq!(runs(Sampler::confirming(Version::Ric, Flakiness::needing(2), false), "h"), 20);
    assert_eq!(runs(Sampler::confirming(Version::Wc, Flakiness::needing(44), false), "p"), 44);
    let mixed = sample(Sampler::confirming(Version::Ric, Flakiness::NONE, false), "hph", false);
    assert_eq!(mixed.verdict(), Verdict::Flaky { failures: 19, runs: 20, signature: None });
}

#[test]
fn a_result_in_a_suite_counts_only_if_it_is_repeated() {
    let repeat = |_: &BTreeSet<char>| Ok::<_, ()>(BTreeSet::from(['b', 'c']));
    assert_eq!(Sampler::consistent(['a', 'b'].into(), repeat), Ok(['b'].into()));
    assert_eq!(Sampler::consistent(BTreeSet::<char>::new(), |_| Err(())), Ok(BTreeSet::new()));
}

fn observed(starts_threads: bool, uses_chance: bool, millis: u64) -> Flakiness {
    let recording = Some(Recording { starts_threads, uses_chance, ..Recording::default() });
    let mut flakiness = Flakiness::NONE;
    flakiness
        .observe_run(&Run { verdict: Verdict::Pass, report: RunReport { recording, millis, ..RunReport::default() } });
    flakiness
}

#[test]
fn a_failure_in_the_sweep_is_repeated_if_it_is_new_and_more_often_if_it_may_be_chance() {
    let runs =
        |uses_chance, previous, results| runs(Sampler::sweeping(observed(false, uses_chance, 0), previous), results);
    assert_eq!([runs(false, Some(&Verdict::Hang), "h"), runs(false, Some(&Verdict::Hang), "c")], [1, 2]);
    assert_eq!([runs(true, Some(&Verdict::Hang), "h"), runs(true, None, "c"), runs(false, None, "hp")], [1, 4, 20]);
    assert_eq!(runs(true, None, "h"), 2);
}

#[test]
fn only_a_test_with_threads_or_chance_is_run_many_times() {
    let series = |version, flakiness, results| Sampler::steadiness(version, flakiness).map(|it| runs(it, results));
    let steady = observed(false, false, 0);
    assert_eq!(
        (series(Version::Ric, steady, "h"), runs(Sampler::confirming(Version::Ric, steady, false), "h")),
        (None, 1)
    );
    let threads = observed(true, false, 0);
    assert_eq!([series(Version::Ric, threads, "h"), series(Version::Wc, threads, "p")], [Some(45), Some(20)]);
    assert_eq!(series(Version::Rfc, observed(false, true, 0), "p"), Some(44));
    let slow = observed(true, false, 2000);
    assert_eq!((series(Version::Ric, slow, "h"), slow.runs_for_record(), threads.runs_for_record()), (Some(4), 2, 1));
    let fails_slowly = || {
        Ok::<_, ()>(vec![Run { verdict: Verdict::Hang, report: RunReport { millis: 2000, ..RunReport::default() } }])
    };
    assert_eq!(Sampler::steadiness(Version::Ric, threads).unwrap().run(fails_slowly).unwrap().counts().runs, 4);
}
