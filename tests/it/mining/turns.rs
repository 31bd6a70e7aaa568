//! A candidate with slow tests does not keep the others waiting.

use std::{sync::mpsc, time::Duration};

use regminer::{
    git::Repo,
    mine::{Mining, Options},
    model::{Control, DropReason, Event, Framework},
    store::Store,
};

use crate::support::Project;

#[test]
fn a_likely_fix_with_slow_tests_is_finished_after_an_unlikely_one() {
    let mut project = Project::maven(Framework::Junit4);
    project.class("Slow", "static int one() { return 1; }").class("Calc", "static int twice(int n) { return n * 2; }");
    project.commit("Start");
    project.edit("Calc", "n * 2", "n * n").commit("Square");
    project.edit("Calc", "n * n", "n + n").test("CalcTest", &[("doubles", "assertEquals(6, Calc.twice(3));")]);
    project.commit("Add");
    for class in ["OneTest", "OtherTest"] {
        project.test(class, &[("waits", "Thread.sleep(2100); assertEquals(1, Slow.one());")]);
    }
    let slow = project.edit("Slow", "return 1", "return 2 - 1").commit("Fix a regression");

    let data = tempfile::tempdir().unwrap();
    let store = Store::open(data.path()).unwrap();
    let (sender, slow_was_done) = mpsc::channel();
    let watched = store.clone();
    let control = Control::new(move |event| {
        if matches!(event, Event::Found { .. }) {
            sender.send(watched.report(slow).unwrap().is_some()).unwrap();
        }
    });
    let options = Options { jobs: 1, first_turn: Duration::from_secs(2), ..Options::default() };
    let mining = Mining::new(Repo::open(project.path()).unwrap(), options).unwrap();
    let tally = mining.run(&super::engine(), &store, &control).unwrap();

    assert_eq!((Vec::from_iter(slow_was_done.try_iter()), tally.funnel.pending), (vec![false], 0));
    let report = store.report(slow).unwrap().unwrap();
    assert_eq!((report.drop_reason(), report.tests.len()), (Some(DropReason::PassesAtParent), 2));
}
