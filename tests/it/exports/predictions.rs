//! `grade --predictions`

use std::fs;

use serde_json::{Value, json};

use super::twice_as;
use crate::support::calculator;

#[test]
fn every_row_gets_an_outcome_and_a_second_run_repeats_no_work() {
    let (regminer, record) = (calculator().copy(), calculator().record("doubles"));
    let name = format!("demo-{}", record.id);
    let row =
        |name: &str, patch: Value| json!({ "instance_id": name, "model_name_or_path": "m", "model_patch": patch });
    let patches = ["n + n", "n", "6", "n +"].map(|expression| row(&name, twice_as(expression).into()).to_string());
    let others = [row(&name, Value::Null), row("demo-0123456789abcdef", "".into())].map(|row| row.to_string());
    fs::write(regminer.path("preds.jsonl"), format!("{}\n{{\"instance\n{}\n", patches.join("\n"), others.join("\n")))
        .unwrap();
    let grade =
        |options: &[&str]| regminer.run(&[&["-v", "grade", "--predictions", "preds.jsonl"], options].concat()).exits(2);

    let first = grade(&["--json"]).says("line 5: the row is not a JSON object").says("java");
    let report = first.json();
    let outcomes =
        Vec::from_iter(report["results"].as_array().unwrap().iter().map(|it| it["outcome"].as_str().unwrap()));
    assert_eq!(
        outcomes,
        ["fixes", "still-fails", "breaks-others", "does-not-compile", "error", "still-fails", "error"]
    );
    assert_eq!((&report["results"][0]["instance_id"], &report["results"][0]["resolved"]), (&json!(name), &json!(true)));
    assert_eq!((&report["total"]["predictions"], &report["total"]["resolved"]), (&json!(7), &json!(1)));
    assert_eq!(report["projects"][&record.project]["predictions"], 5);
    assert_eq!(report["kinds"].as_object().unwrap().values().next(), Some(&report["projects"][&record.project]));

    let second = grade(&[]);
    assert!(
        !second.stderr.contains("java") && second.stdout.contains("\nIn all: 1 of 7 resolved (14.3%), "),
        "{second:?}"
    );

    // mini-swe-agent's form
    fs::write(regminer.path("preds.json"), json!({ &name: row(&name, twice_as("n + n").into()) }).to_string()).unwrap();
    let again =
        regminer.run(&["-v", "--json", "grade", "--predictions", "preds.json", "--again"]).exits(0).says("java");
    assert_eq!(again.json()["results"][0], report["results"][0]);
    regminer.run(&["grade", "--predictions", "absent.json"]).exits(2).says("cannot read absent.json");
}
