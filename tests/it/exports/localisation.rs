//! `export --format gzoltar` and `--format szz`

use std::{fs, process::Command};

use regminer::{
    model::{CommitId, RegressionId},
    store::Store,
};
use serde_json::{Value, json};

use super::read;
use crate::support::{CALC, Regminer, Run, calculator, put_records, record};

#[test]
fn the_spectrum_has_the_files_of_gzoltar_and_the_guide_finds_the_faulty_line() {
    let regminer = calculator().copy();
    let exported = regminer.json(&["export", "--format", "gzoltar", "-o", "spectra"]);
    let dir = format!("spectra/{}", exported["regressions"][0]["path"].as_str().unwrap());
    let file = |name: &str| read(&regminer, &format!("{dir}/{name}"));
    let lines = [
        "Calc#Calc():3",
        "Calc#twice(int):4",
        "Calc#size(int):5",
        "Calc#unused():6",
        "Text#Text():3",
        "Text#hello():4",
    ];
    assert_eq!(file("spectra.csv"), format!("name\ndemo${}\n", lines.join("\ndemo$")));
    // The test that also fails after the fix has no row.
    assert_eq!(file("matrix.txt"), "0 1 0 0 0 0 -\n0 1 0 0 0 0 +\n0 0 1 0 0 0 +\n0 0 0 0 0 1 +\n");
    let tests = file("tests.csv");
    let outcomes = Vec::from_iter(tests.lines().map(|row| Vec::from_iter(row.split(',').take(2)).join(" ")));
    let passing = ["demo.CalcTest#keepsZero PASS", "demo.SizeTest#isPositive PASS", "demo.TextTest#greets PASS"];
    assert_eq!(outcomes, [&["name outcome", "demo.CalcTest#doubles FAIL"], &passing[..]].concat());
    let faulty = ["ric", "rfc"].map(|of| format!("demo$Calc#twice(int):4,{CALC},4,{of},false\n")).concat();
    assert_eq!(file("faulty_lines.csv"), format!("name,path,line,of,is_omission\n{faulty}"));

    let guide = include_str!("../../../docs/guides/benchmark.md");
    let example = guide.split("```python\n").nth(1).unwrap().split("```").next().unwrap();
    let scored = Run::of(Command::new("python3").args(["-c", example]).current_dir(regminer.path(""))).exits(0);
    assert!(scored.stdout.ends_with(": rank 1 of 6\n"), "{scored:?}");
}

#[test]
fn szz_gets_one_row_for_each_fix_and_only_proven_inducing_commits() {
    let regminer = Regminer::new();
    let (mut first, mut inexact) = (record("First"), record("Inexact"));
    first.author_dates.ric = "2020-01-01T00:00:00Z".parse().unwrap();
    inexact.ric_exact = false;
    let mut second = first.clone();
    second.ric = CommitId([0xff; 20]);
    second.ric_candidates = vec![second.ric];
    second.id = RegressionId::of(second.rfc, second.ric);
    second.author_dates.ric = "2021-01-01T00:00:00Z".parse().unwrap();
    put_records(&Store::open(regminer.data()).unwrap(), [first.clone(), second.clone(), inexact]);

    regminer.run(&["export", "--format", "szz", "-o", "szz"]).exits(0).says("Skipped 1 ");
    let rows = || serde_json::from_str::<Value>(&read(&regminer, "szz/bugfix_commits.json")).unwrap();
    let mut ids = [first.id, second.id];
    ids.sort();
    let expected = json!([{
        "repo_name": first.project,
        "fix_commit_hash": first.rfc,
        "bug_commit_hash": [first.ric, second.ric],
        "best_scenario_issue_date": "2021-01-01T00:01:00Z",
        "language": ["java"],
        "regminer_ids": ids,
    }]);
    assert_eq!(rows(), expected);

    // An export replaces its own files, and only if it has something to write.
    fs::write(regminer.path("szz/notes"), "mine").unwrap();
    regminer.run(&["export", "project:absent", "--format", "szz", "-o", "szz"]).exits(2).says("no regression matches");
    regminer.run(&["export", "--format", "gzoltar", "-o", "szz"]).exits(2).says("is not an earlier export");
    regminer.run(&["export", "--format", "szz", "-o", "szz/notes"]).exits(2).says("szz/notes");
    assert_eq!(rows(), expected);
    regminer.json(&["export", &format!("id:{}", first.id), "--format", "szz", "-o", "szz"]);
    assert_eq!((&rows()[0]["bug_commit_hash"], &*read(&regminer, "szz/notes")), (&json!([first.ric]), "mine"));
    assert_eq!(fs::read_dir(regminer.path("szz")).unwrap().count(), 3);
}
