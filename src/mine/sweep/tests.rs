use std::path::Path;

use super::*;
use crate::{
    mine::{Options, confirm::Confirmed, fake::FakeProber, journal::Journal},
    model::{CandidateReport, DropReason, TestFate, TestReport},
};

/// The tests, ric and wc of a regression that was recorded.
type Recorded = (String, usize, usize);

/// What was recorded, and what became of the candidate. None if it was interrupted.
fn sweep(prober: &mut FakeProber) -> (Vec<Recorded>, Option<CandidateReport>) {
    sweep_with(prober, None, &[Depth::Fine])
}

fn sweep_with(
    prober: &mut FakeProber,
    journal: Option<&Path>,
    depths: &[Depth],
) -> (Vec<Recorded>, Option<CandidateReport>) {
    let history = prober.history();
    let mut journal = journal.map_or_else(Journal::default, |path| Journal::open(path.to_owned()).unwrap());
    let Ok(validated) = prober.validate_with(&mut journal) else { return (Vec::new(), None) };
    let mut fix = Fix::new(&history, validated, Options::default().shortcuts, journal, |_| true);
    let mut recorded = Vec::new();
    for &depth in depths {
        let mut sweep = Sweep::new(vec![fix], depth);
        while !sweep.fixes().is_empty() {
            sweep.probe_next_commit(prober).unwrap();
            let mut record = |_: &mut FakeProber, _: &mut Journal, Confirmed { tests, culprit, flakiness, .. }, _| {
                assert!(!flakiness.is_race() || tests[0].source.test().method() == "d");
                let names = tests.iter().map(|it| it.source.test().method()).collect();
                recorded.push((names, culprit.ric.0, culprit.wc.0));
                Ok(())
            };
            sweep.conclude(prober, &mut record).unwrap();
        }
        match sweep.take_ended().remove(0) {
            Ended { error: Some(_), .. } => return (recorded, None),
            ended => fix = ended.fix,
        }
    }
    fix.give_up_all().unwrap();
    (recorded, Some(fix.report))
}

/// For each test in order of name, the reason why it was dropped.
fn reasons(report: Option<CandidateReport>) -> Vec<Option<DropReason>> {
    let mut report = report.expect("it was interrupted");
    report.tests.sort_by_key(|it| it.test.clone());
    let reason = |it: &TestReport| if let TestFate::Dropped { reason, .. } = it.fate { Some(reason) } else { None };
    report.tests.iter().map(reason).collect()
}

/// The commits before buggy at which the sweep ran a test.
fn swept(prober: &FakeProber) -> Vec<usize> {
    prober.runs.iter().filter(|run| !run.is_clean && run.commit.0 > 1).map(|run| run.commit.0).collect()
}

#[test]
fn tests_share_a_record_only_if_they_broke_at_the_same_commit() {
    let (recorded, ended) =
        sweep(&mut FakeProber::new(&[("a", "pffpff"), ("b", "pffppp"), ("c", "pffffp"), ("d", "pfffff")]));
    assert_eq!(recorded, [("ab".into(), 2, 3), ("c".into(), 4, 5)]);
    assert_eq!(reasons(ended), [None, None, None, Some(DropReason::NeverWorked)]);
}

#[test]
fn a_verdict_is_reused_while_the_state_of_the_footprint_is_the_same() {
    let mut prober = FakeProber::new(&[("a", "pfffffp")]);
    assert_eq!(sweep(&mut prober).0, [("a".into(), 5, 6)]);
    // The first commit of each state is run, and so is ric.
    assert_eq!(swept(&prober), [2, 6, 5]);
}

#[test]
fn a_pass_that_confirmation_contradicts_is_not_recorded_and_the_sweep_goes_on() {
    let mut prober = FakeProber::new(&[("a", "pffpffp")]).in_fresh_jvms(&[("a", "pfffffp")]);
    assert_eq!(sweep(&mut prober).0, [("a".into(), 5, 6)]);

    let (recorded, ended) = sweep(&mut FakeProber::new(&[("a", "pffpf")]).in_fresh_jvms(&[("a", "pffff")]));
    assert_eq!((recorded, reasons(ended)), (vec![], vec![Some(DropReason::NeverWorked)]));
}

#[test]
fn a_failure_that_confirmation_contradicts_moves_ric_to_a_later_commit() {
    let mut prober = FakeProber::new(&[("a", "pfffp")]).in_fresh_jvms(&[("a", "pffpp")]);
    assert_eq!(sweep(&mut prober).0, [("a".into(), 2, 3)]);
}

#[test]
fn a_contradiction_at_the_fix_or_its_parent_drops_the_test() {
    for fresh in ["fffp", "ppfp"] {
        let (recorded, ended) = sweep(&mut FakeProber::new(&[("a", "pffp")]).in_fresh_jvms(&[("a", fresh)]));
        assert_eq!((recorded, reasons(ended)), (vec![], vec![Some(DropReason::NotConfirmed)]));
    }
}

#[test]
fn every_test_of_a_group_that_fails_is_confirmed_by_itself() {
    let tests = [("a", "pffp"), ("b", "pffp"), ("c", "pffp")];
    let (recorded, ended) = sweep(&mut FakeProber::new(&tests).in_fresh_jvms(&[("b", "fffp")]));
    assert_eq!(recorded, [("ac".into(), 2, 3)]);
    assert_eq!(reasons(ended), [None, Some(DropReason::NotConfirmed), None]);
}

#[test]
fn a_fault_of_the_machine_gives_no_report() {
    let (recorded, ended) = sweep(&mut FakeProber::new(&[("a", "pffkf")]));
    assert!(recorded.is_empty() && ended.is_none());
}

#[test]
fn one_run_never_stands_for_a_long_history() {
    let mut prober = FakeProber::new(&[("a", &format!("p{}", "f".repeat(100)))]);
    assert_eq!(reasons(sweep(&mut prober).1), [Some(DropReason::NeverWorked)]);
    assert_eq!(swept(&prober), [2, 11]);
}

#[test]
fn a_random_failure_at_any_one_run_never_makes_a_test_one_that_never_worked() {
    let timeline = [("a", "pffpppppp")];
    let mut steady = FakeProber::new(&timeline).using_chance();
    assert_eq!(sweep(&mut steady).0, [("a".into(), 2, 3)]);
    let mut flaky = 0;
    for run in 0..steady.runs.len() {
        let mut prober = FakeProber::new(&timeline).using_chance();
        prober.failing_run = Some(run);
        match sweep(&mut prober) {
            (recorded, report) if recorded.is_empty() => {
                assert_eq!(reasons(report), [Some(DropReason::Flaky)], "run {run}");
                flaky += 1;
            }
            (recorded, _) => assert_eq!(recorded, [("a".into(), 2, 3)], "run {run}"),
        }
    }
    assert!(flaky >= 88, "a failure in the series at wc or rfc is recognised: {flaky}");
}

#[test]
fn what_a_guess_sees_beyond_the_latest_break_does_not_change_the_record() {
    let timeline = format!("p{}p{}", "f".repeat(20), "r".repeat(43));
    let (recorded, _) = sweep_with(&mut FakeProber::new(&[("a", &timeline)]), None, &[Depth::Coarse, Depth::Fine]);
    assert_eq!(recorded, [("a".into(), 20, 21)]);
}

#[test]
fn guessing_leaves_what_it_has_not_tried_open_and_keeps_tests_together() {
    let brief = format!("p{}p{}", "f".repeat(40), "f".repeat(23));
    let long = format!("p{}{}", "f".repeat(40), "p".repeat(24));
    let (recorded, report) = sweep_with(&mut FakeProber::new(&[("a", &brief)]), None, &[Depth::Coarse]);
    assert_eq!((recorded, reasons(report)), (vec![], vec![Some(DropReason::NotFoundQuickly)]));
    let both = [Depth::Coarse, Depth::Fine];
    assert_eq!(sweep_with(&mut FakeProber::new(&[("a", &brief)]), None, &both).0, [("a".into(), 40, 41)]);
    let (recorded, _) = sweep_with(&mut FakeProber::new(&[("a", &brief), ("b", &long)]), None, &[Depth::Coarse]);
    assert_eq!(recorded, [("ab".into(), 40, 41)]);
}

#[test]
fn work_that_is_stopped_after_every_few_runs_ends_alike_and_repeats_little() {
    let timeline = [("a", "pffhfhfpf"), ("b", "pfhfhfhpf"), ("c", "pfhfhfhfh"), ("d", "prrrppppp"), ("e", "ppppppppp")];
    let depths = [Depth::Coarse, Depth::Fine];
    let mut whole = FakeProber::new(&timeline);
    let (mut expected, expected_report) = sweep_with(&mut whole, None, &depths);

    let dir = tempfile::tempdir().unwrap();
    let mut prober = FakeProber::new(&timeline);
    let mut recorded = Vec::new();
    let report = (0..whole.runs.len()).find_map(|_| {
        prober.killed_from_run = Some(prober.runs.len() + 3);
        let (more, report) = sweep_with(&mut prober, Some(&dir.path().join("journal")), &depths);
        recorded.extend(more);
        report
    });
    recorded.sort();
    expected.sort();
    assert_eq!((recorded, reasons(report)), (expected, reasons(expected_report)));
    assert!(prober.runs.len() <= whole.runs.len() * 6 / 5, "{} runs for {}", prober.runs.len(), whole.runs.len());
}
