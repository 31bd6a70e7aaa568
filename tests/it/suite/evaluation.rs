//! Selection on mined regressions.

use std::fs;

use serde_json::{Value, json};

use crate::support::{CALC, calculator};

#[test]
fn techniques_and_the_users_own_lists_are_scored_on_a_regression() {
    let (regminer, id) = (calculator().copy(), calculator().id("doubles"));
    fs::write(
        regminer.path("<late>.csv"),
        format!("id,test\n{id},demo.TextTest\n{id:.6},demo.SizeTest#isPositive\n{id},demo.RottenTest\n"),
    )
    .unwrap();
    fs::write(regminer.path("=few.txt"), "demo.TextTest#greets\n").unwrap();
    let options = ["--order", "<late>.csv", "--subset", "=few.txt", "--csv", "scores.csv", "--plot", "scores.svg"];
    let evaluation = regminer.json(&[&["tests", "evaluate", "status:verified"], &options[..]].concat());
    let row = |task: &str, name: &str| {
        let rows = evaluation["techniques"].as_array().unwrap();
        let row = rows.iter().find(|row| row["task"] == task && row["technique"] == name).unwrap();
        json!([row["share"], row["missed"], row["apfd"]])
    };
    assert_eq!(evaluation["regressions"][0]["tests"], 5);
    assert_eq!(row("select", "method"), json!([0.6, 0, null]));
    assert_eq!(row("select", "=few.txt"), json!([0.2, 1, null]));
    assert_eq!(row("prioritize", "<late>.csv"), json!([null, null, 1.0 - 3.5 / 5.0]));
    assert_eq!(row("prioritize", "random"), json!([null, null, 0.5]));

    let table = fs::read_to_string(regminer.path("scores.csv")).unwrap();
    assert!(table.contains(r#"5,"select","'=few.txt",0.2,"true","""#) && table.lines().count() == 20, "{table}");
    let plot = fs::read_to_string(regminer.path("scores.svg")).unwrap();
    assert!(roxmltree::Document::parse(&plot).unwrap().descendants().any(|node| node.text() == Some("<late>.csv")));
    regminer.run(&["tests", "evaluate", "project:none"]).exits(2).says("no regression that matches");
}

#[test]
fn a_checkout_is_a_folder_like_any_other() {
    let regminer = calculator().copy();
    regminer.json(&["checkout", &calculator().id("doubles"), "--at", "rfc", "-w", "bug"]);
    regminer.run(&["tests", "select", "-C", "bug", "--run"]).exits(1);
    let path = regminer.path(&format!("bug/{CALC}"));
    fs::write(&path, fs::read_to_string(&path).unwrap().replace("n << 1", "n + n")).unwrap();
    let selected: Value = regminer.json(&["tests", "select", "-C", "bug"])["selected"].take();
    assert_eq!(selected, json!(["demo.CalcTest#doubles", "demo.CalcTest#keepsZero", "demo.RottenTest#neverPassed"]));
}
