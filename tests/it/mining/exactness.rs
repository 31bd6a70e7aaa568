//! No result depends on chance, on when mining was stopped, or on which version of regminer looked first.

use std::collections::HashMap;

use regminer::{
    model::{CandidateReport, CommitId, DropReason, Framework, Mark, TestFate},
    store::Store,
};
use rustix::process::Signal;

use super::{Outcome, RACE};
use crate::support::{GATE, Gate, Project, Regminer};

fn step(project: &mut Project, number: usize, result: &str) -> CommitId {
    project.class("Calc", &format!("static int twice(int n) {{ int v = {number}; return {result} + v - v; }}"));
    project.commit(&format!("Step {number}"))
}

/// Each commit changes what the test runs. It passes at one, and fails alike on both sides. Gives ric and rfc.
fn working_for_one_commit(project: &mut Project, later_steps: usize, first_statement: &str) -> [CommitId; 2] {
    let results = ["0", "0", "0", "n * 2"].into_iter().chain(std::iter::repeat_n("0", later_steps));
    let steps: Vec<_> = results.enumerate().map(|(number, result)| step(project, number, result)).collect();
    project.test("CalcTest", &[("doubles", &format!("{first_statement} assertEquals(6, Calc.twice(3));"))]);
    [steps[4], step(project, 99, "n + n")]
}

#[test]
fn the_build_tool_too_is_taken_to_every_commit() {
    let mut project = Project::maven(Framework::Junit4);
    let [ric, rfc] = working_for_one_commit(&mut project, 1, "");
    assert_eq!(Outcome::of(project, &["--engine", "build-tool"]).fixed_by(rfc).ric, ric);
}

#[test]
fn mining_that_is_killed_at_every_fourth_run_says_what_is_left_and_ends_with_the_same_record() {
    let mut project = Project::maven(Framework::Junit4);
    let [ric, _] = working_for_one_commit(project.class("Gate", GATE), 9, r#"Gate.pass("run");"#);
    let mine = ["mine", project.source(), "--jobs", "1"];
    let quiet = Regminer::new();
    let mut runs = 0;
    quiet.start(&mine).finish_with(|gate| {
        runs += 1;
        gate.open();
    });

    let troubled = Regminer::new();
    let rounds = runs / 3 - 1;
    for round in 0..rounds {
        let mut mining = troubled.start(&mine);
        mining.hold_after(3);
        mining.end_by(Signal::KILL);
        if round == 1 {
            let funnel = troubled.json(&[&mine[..], &["--budget", "0s"]].concat())["funnel"].take();
            assert_eq!([&funnel["pending"], &funnel["real_fixes"], &funnel["unfinished"]["tests"]], [1, 1, 1]);
            assert!((1..12).contains(&funnel["unfinished"]["probes"].as_u64().unwrap()), "{funnel}");
        }
    }
    let mut last_runs = 0;
    troubled.start(&mine).finish_with(|gate| {
        last_runs += 1;
        gate.open();
    });
    assert!(last_runs <= runs - 3 * rounds + 2, "{last_runs} of {runs} runs were left");
    assert_eq!((troubled.dump(""), &quiet.dump("")[0]["ric"]), (quiet.dump(""), &ric.to_string().into()));
    assert_eq!(std::fs::read_dir(troubled.data().join("unfinished")).unwrap().count(), 0);
}

/// The gates stand in for chance. Every run that draws a number, or starts a thread, could end otherwise.
#[test]
fn a_test_that_fails_one_time_in_ten_is_flaky_and_a_race_that_passes_one_time_in_forty_is_a_race() {
    let mut project = Project::maven(Framework::Junit4);
    project.class("Gate", GATE);
    step(&mut project, 0, "n * 2");
    step(&mut project, 1, "0");
    let noise = r#"Math.random(); assertTrue("noise", Gate.pass("noise")); assertEquals(6, Calc.twice(3));"#;
    project.test("CalcTest", &[("doubles", noise)]);
    let noisy = step(&mut project, 2, "n + n");

    project.class("Race", RACE).commit("Add");
    let ric = project.edit("Race", "won = true", r#"won = Gate.pass("race")"#).commit("Break");
    let rfc = project.class("Race", RACE).test("RaceTest", &[("wins", "assertTrue(Race.wins());")]).commit("Fix");

    let mut runs = HashMap::<bool, u32>::new();
    let decide = |gate: Gate| {
        let is_race = gate.place.ends_with("race");
        let count = runs.entry(is_race).or_default();
        *count += 1;
        let fails = if is_race { !count.is_multiple_of(40) } else { count.is_multiple_of(10) };
        if fails { gate.open_to_fail() } else { gate.open() }
    };
    let outcome = Outcome::finished_by(project, &[], |mining| mining.finish_with(decide));
    assert_eq!(outcome.report(noisy).drop_reason(), Some(DropReason::Flaky));
    let record = outcome.fixed_by(rfc);
    assert!(record.ric == ric && record.marks.contains(&Mark::Flaky) && record.runs_needed > 1, "{record:#?}");
}

#[test]
fn a_fix_is_mined_again_when_its_test_arrives_and_after_a_less_exact_search() {
    let regminer = Regminer::new();
    let mut project = Project::maven(Framework::Junit4);
    step(&mut project, 0, "n * 2");
    let ric = step(&mut project, 1, "0");
    let rfc = project.edit("Calc", "return 0", "return n + n").commit("Fix twice");
    let rics = |project: &Project| {
        let mined = regminer.json(&["mine", project.source()]);
        assert_eq!(mined["funnel"]["candidates"], 1);
        Vec::from_iter(mined["regressions"].as_array().unwrap().iter().map(|it| it["ric"].as_str().unwrap().to_owned()))
    };
    assert_eq!(rics(&project), [""; 0]);
    project.test("CalcTest", &[("doubles", "assertEquals(6, Calc.twice(3));")]).commit("Test twice");
    assert_eq!(rics(&project), [ric.to_string()]);

    for (revision, expected) in [(CandidateReport::REVISION, Vec::new()), (0, vec![ric.to_string()])] {
        let store = Store::open(regminer.data()).unwrap();
        let mut report = CandidateReport { revision, ..store.report(rfc).unwrap().unwrap() };
        report.tests[0].fate = TestFate::Dropped { reason: DropReason::NeverWorked, detail: String::new() };
        store.put_reports(&[report]).unwrap();
        drop(store);
        assert_eq!(rics(&project), expected);
    }
}
