//! Tags, and the evidence that they rest on.

use regminer::model::Framework;
use serde_json::json;

use crate::{
    critical::story,
    support::{Project, Regminer, sample},
};

#[test]
fn tags_come_from_evidence_and_never_from_names_or_a_fixture() {
    assert_eq!(story().record("TangledTest").tags, ["arithmetic"]);
    let tags = |test| sample().record(test).tags.clone();
    assert_eq!((tags("StoreTest"), tags("JournalTest")), (vec!["concurrency".to_owned()], vec!["io".to_owned()]));
    assert_eq!((tags("ServerTest")[0].as_str(), tags("KeyPatternTest").len()), ("socket", 0));

    let (regminer, id) = (sample().copy(), sample().id("StoreTest"));
    assert!(regminer.run(&["show", &id]).exits(0).stdout.contains("synchronized in a changed line at wc (Store.java:"));
    let total = |query| regminer.total(query);
    assert_eq!(["deadlock", "I/O tag:io -tag:socket"].map(total), [1, 1]);
    regminer.json(&["annotate", &id, "--dispute", "concurrency"]);
    regminer.json(&["critical", &id]);
    let record = regminer.json(&["show", &id]);
    assert_eq!((&record["tags"], &record["evidence"][0]["clues"][0]["source"]), (&json!([]), &json!("critical-line")));
}

#[test]
fn threads_of_the_test_tell_of_concurrency_and_those_of_its_framework_do_not() {
    let mut project = Project::maven(Framework::Junit4);
    let code = "static int calls; static int twice(int n) { return n * 2; } static int next() { return 1; }";
    project.class("Calc", code).commit("Start");
    project.edit("Calc", "n * 2", "n * n").edit("Calc", "return 1", "return ++calls").commit("Break");
    let timed = "public class TimedTest { @org.junit.Before public void warm() { Calc.twice(2); }\n\
        @org.junit.Test(timeout = 60000) public void doubles() { org.junit.Assert.assertEquals(6, Calc.twice(3)); } }";
    project.edit("Calc", "n * n", "n + n").test_source("TimedTest", timed).commit("Fix");
    let other =
        "Thread other = new Thread(() -> Calc.next()); other.start(); other.join(); assertEquals(1, Calc.next());";
    project.edit("Calc", "++calls", "1").test("OtherTest", &[("isAlone", other)]).commit("Fix");

    let regminer = Regminer::new();
    assert_eq!(regminer.json(&["mine", project.source()])["funnel"]["regressions"], 2);
    let total = |query| regminer.total(query);
    assert_eq!(["tag:concurrency OtherTest", "tag:concurrency TimedTest"].map(total), [1, 0]);
    assert_eq!(
        regminer.json(&["critical", "--all", "OtherTest) OR TimedTest"])["analysed"].as_array().unwrap().len(),
        2
    );
    assert_eq!(["tag:concurrency OtherTest", "tag:concurrency TimedTest"].map(total), [1, 0]);
}
