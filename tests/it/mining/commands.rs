//! `mine` and `explain` as commands: bad input, limits, and going on where a run stopped.

use std::fs;

use regminer::{
    model::{CommitId, Framework, RegressionId, TestFate},
    store::Store,
};
use rustix::process::Signal;
use serde_json::Value;

use super::Outcome;
use crate::support::{GATE, Gate, Project, Regminer, Run, calculator, eventually, sample};

fn regression(project: &mut Project, class: &str, day: &str) -> CommitId {
    regression_after(project, class, day, "")
}

/// Its test begins with the statement `first`.
fn regression_after(project: &mut Project, class: &str, day: &str, first: &str) -> CommitId {
    project.date(day).class(class, "static int twice(int n) { return n * 2; }").commit("Add");
    project.edit(class, "n * 2", "n * n").commit("Break");
    let body = format!("{first} assertEquals(6, {class}.twice(3));");
    project.edit(class, "n * n", "n + n").test(&format!("{class}Test"), &[("doubles", &body)]).commit("Fix")
}

fn fixes(mined: &Value) -> Vec<CommitId> {
    let records = mined["regressions"].as_array().unwrap().iter();
    records.map(|record| serde_json::from_value(record["rfc"].clone()).unwrap()).collect()
}

#[test]
fn limits_hold_for_the_sample_too() {
    let mined = Regminer::new().json(&["mine", "--sample", "--until", "1999-01-01"]);
    assert_eq!(mined["funnel"]["commits"], 0);
}

#[test]
fn what_cannot_be_mined_gets_one_sentence_and_creates_no_store() {
    let regminer = Regminer::new();
    fs::create_dir(regminer.path("plain")).unwrap();
    let (empty, mut no_build) = (Project::empty(), Project::empty());
    no_build.class("Calc", "").commit("Start");
    let [mut sound, mut shallow] = [(); 2].map(|()| Project::maven(Framework::Junit4));
    let first = sound.commit("Start").to_string();
    let edge = shallow.commit("Start");
    fs::write(shallow.author.repository().path().join("shallow"), format!("{edge}\n")).unwrap();
    let cases: [(&[&str], &str); 9] = [
        (&["mine", "./absent"], "does not exist"),
        (&["mine", "plain"], "is not a Git repository"),
        (&["mine", empty.source()], "has no commits"),
        (&["mine", shallow.source()], "--unshallow"),
        (&["mine", no_build.source()], "has no Maven or Gradle build"),
        (&["mine", sound.source(), "--fix", "abcdef1"], "abcdef1"),
        (&["mine", sound.source(), "--fix", &first], "is a first commit"),
        (&["mine", sound.source(), "--since", "2030-01-01", "--until", "2020-01-01"], "swap them"),
        (&["explain", sound.source(), "nowhere"], "nowhere"),
    ];
    for (args, words) in cases {
        let run = regminer.run(args).exits(2).says(words);
        assert_eq!((run.stdout.as_str(), run.stderr.lines().count()), ("", 1), "{}", run.stderr);
    }
    assert!(!regminer.data().exists());
}

#[test]
fn mining_keeps_to_its_limits_and_goes_on_after_an_interruption() {
    let (regminer, mut project) = (Regminer::new(), Project::maven(Framework::Junit4));
    let old = regression(&mut project, "Old", "2025-02-01");
    let middle = regression(&mut project, "Middle", "2025-03-01");
    project.class("Gate", GATE);
    let new = regression_after(&mut project, "New", "2025-04-01", r#"Gate.pass("new");"#);
    let source = project.source();

    let starved = regminer.json(&["mine", source, "--budget", "0s"]);
    assert_eq!((fixes(&starved), &starved["funnel"]["pending"]), (Vec::new(), &3.into()));
    assert_eq!(fixes(&regminer.json(&["mine", source, "--since", "2025-02-20", "--until", "2025-03-20"])), [middle]);

    let mut mining = regminer.start(&["mine", source, "--jobs", "1"]);
    mining.hold_after(0);
    eventually(|| mining.stderr().contains(" candidates, ").then_some(()));
    assert_ne!(mining.end_by(Signal::INT).code, Some(0));

    assert_eq!(fixes(&regminer.start(&["mine", source]).finish_with(Gate::open).exits(0).json()), [new, middle, old]);
    assert_eq!(regminer.json(&["search"])["total"], 3);
    // With nothing new to look at, no time is needed.
    let again = regminer.json(&["mine", source, "--budget", "0s"]);
    assert_eq!((fixes(&again).len(), &again["funnel"]["pending"]), (3, &0.into()));
}

#[test]
fn a_project_that_does_not_build_is_said_not_to() {
    let (regminer, mut project) = (Regminer::new(), Project::maven(Framework::Junit4));
    project.class("Broken", "Missing field;");
    let fix = regression(&mut project, "Calc", "2025-02-01").to_string();
    let run = regminer.run(&["mine", project.source()]).exits(0).says(" at 1 of 1 candidates");
    assert!(run.stdout.contains("-1  regminer could not build the project at the commit"), "{}", run.stdout);
    let named = ["mine", project.source(), "--fix", &fix];
    let pending = || regminer.json(&[&named[..], &["--budget", "0s"]].concat())["funnel"]["pending"].take();
    assert_eq!(pending(), 1, "naming a fix asks for a closer look");
    regminer.json(&named);
    assert_eq!(pending(), 0, "but only once");
    let explained = regminer.run(&["explain", project.source(), &fix]).exits(0).stdout;
    assert!(explained.contains("Broken.java:4: cannot find symbol"), "{explained}");
}

#[test]
fn the_sample_gives_its_five_regressions_and_not_its_ordinary_bug() {
    let sample = sample();
    let mut classes: Vec<_> =
        sample.records.iter().map(|it| regminer::java::simple_name(it.tests[0].class())).collect();
    classes.sort();
    assert_eq!(classes, ["DurationsTest", "JournalTest", "KeyPatternTest", "ServerTest", "StoreTest"]);
    let ordinary = ["explain", sample.repository.to_str().unwrap(), "HEAD^{/sizes in lower case}"];
    assert_eq!(sample.copy().json(&ordinary)["tests"][0]["reason"], "never-worked");
}

#[test]
fn mining_again_keeps_a_regression_while_one_of_its_tests_still_leads_to_it() {
    let mut project = Project::maven(Framework::Junit4);
    project.class("Calc", "static int one() { return 1; } static int two() { return 2; }").commit("Start");
    project.edit("Calc", "return 1", "return -1").commit("Break one");
    let later_ric = project.edit("Calc", "return 2", "return -2").commit("Break two");
    project.edit("Calc", "-1", "1").edit("Calc", "-2", "2");
    let tests = [("one", "assertEquals(1, Calc.one());"), ("two", "assertEquals(2, Calc.two());")];
    let rfc = project.test("CalcTest", &tests).commit("Fix both");
    let Outcome { regminer, source, records, _dir, .. } = Outcome::of(project, &[]);

    // As if an earlier search had blamed the later commit for both.
    let id = RegressionId::of(rfc, later_ric);
    let store = Store::open(regminer.data()).unwrap();
    let mut report = store.report(rfc).unwrap().unwrap();
    report.tests.iter_mut().for_each(|test| test.fate = TestFate::Regression { id, ric: later_ric });
    let both: Vec<_> = report.tests.iter().map(|it| it.test.clone()).collect();
    store.put_reports(&[report]).unwrap();
    store.update_regression(id, |stored| stored.record.tests = both.clone()).unwrap();
    drop(store);

    let again = regminer.json(&["mine", &source, "--again"]);
    assert_eq!((records.len(), &again["regressions"]), (2, &serde_json::json!(records)));
    assert!(["validate", "sweep", "confirm"].iter().all(|phase| again["cpu_seconds"][phase].as_f64() > Some(0.0)));
}

#[test]
fn with_memory_for_one_jvm_they_take_turns_and_find_the_same() {
    let regminer = Regminer::new();
    let mine = |mebibytes| {
        let mut command =
            regminer.command(&["--json", "mine", calculator().repository.to_str().unwrap(), "--jobs", "2"]);
        Run::of(command.env("REGMINER_JVM_MEMORY", mebibytes).env("REGMINER_LOG", "debug"))
    };
    mine("4G").exits(2).says("a number of mebibytes");
    let run = mine("1").exits(0).says("ending an idle JVM");
    assert_eq!(run.json()["regressions"], serde_json::json!(calculator().records));
}
