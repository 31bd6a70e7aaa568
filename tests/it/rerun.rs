//! `run` and `verify`, on the command line and as a job.

use regminer::{
    model::{Digest, Record, Verdict, Version},
    store::Store,
};
use serde_json::{Value, json};
use tar::EntryType;

use crate::support::{Archive, Regminer, Run, Served, failure, json_of, sample};

const TEST: &str = "DurationsTest";

pub fn each(outcomes: &Value, field: &str) -> Value {
    Version::ALL.iter().map(|version| outcomes[version.name()][field].clone()).collect()
}

fn with_record(change: impl Fn(&mut Record)) -> (Regminer, String) {
    let (regminer, id) = (sample().copy(), sample().record(TEST).id);
    Store::open(regminer.data()).unwrap().update_regression(id, |stored| change(&mut stored.record)).unwrap();
    (regminer, id.to_string())
}

/// An empty installation, with the regression's package as `bug.tar.zst`.
fn with_package() -> (Regminer, String) {
    (sample().packed(TEST, "bug.tar.zst"), sample().id(TEST))
}

#[test]
fn the_console_comes_in_order_and_the_report_ends_with_its_command() {
    let (regminer, id) = (sample().copy(), sample().id(TEST));
    let run = regminer.run(&["run", &id[..6]]).exits(0);
    let console = run.stderr.lines().filter_map(|line| match line.strip_prefix("Running ") {
        Some(rest) => rest.split(' ').next(),
        None => line.starts_with("java.lang.AssertionError").then_some("failure"),
    });
    assert_eq!(console.collect::<Vec<_>>(), ["wc", "ric", "failure", "buggy", "failure", "rfc"]);
    assert!(run.stdout.ends_with(&format!("behaves as recorded.\nTo reproduce this: regminer run {id}\n")));
    assert!(!run.stdout.contains("differs"), "{}", run.stdout);

    regminer.run(&["run", &id, "--times", "0"]).exits(2).says("from 1 to 10000");
    regminer.run(&["run", &id, "--at", "head"]).exits(2).says("wc, ric, buggy, rfc, all");
    regminer.run(&["run", "0123456789abcdef"]).exits(2).says("no regression has the id");
}

#[test]
fn a_race_is_repeated_until_it_shows_and_times_overrides_that() {
    let (regminer, id) = with_record(|record| record.runs_needed = 2);
    assert_eq!(each(&regminer.json(&["run", &id]), "times"), json!([2, 1, 1, 2]));
    regminer.run(&["run", &id, "--at", "buggy"]).exits(0).says("up to 8 runs");
    let only = regminer.json(&["run", &id, "--at", "ric", "--times", "2"]);
    assert_eq!(each(&only, "times"), json!([null, 2, null, null]));
}

#[test]
fn another_message_is_told_and_another_kind_of_failure_does_not_verify() {
    let (regminer, id) = with_record(|record| record.verdicts.ric = failure("java.lang.AssertionError", "", "a.B.c"));
    let run = regminer.run(&["run", &id, "--at", "ric"]).exits(0);
    assert!(run.stdout.contains("the signature differs from the record: fail (java.lang.AssertionError)"), "{run:?}");
    assert!(run.stdout.ends_with(&format!("regminer run {id} --at ric\n")));

    let (regminer, id) = with_record(|record| {
        record.verdicts.ric = Verdict::Hang;
        record.verdicts.buggy = failure("java.io.EOFException", "", "a.B.c");
    });
    let outcomes = regminer.run(&["--json", "verify", &id]).exits(1).json();
    assert_eq!(each(&outcomes, "as_recorded"), json!([true, false, false, true]));
    assert_eq!(regminer.json(&["show", &id])["status"], "broken");
}

#[test]
fn only_a_full_replay_settles_an_imported_regression() {
    let (regminer, id) = with_package();
    let mut archive = Archive::open(regminer.path("bug.tar.zst"));
    let source = "project/src/main/java/org/example/larder/Durations.java";
    let working = archive.member(&format!("versions/wc/{source}")).bytes.clone();
    archive.put(&format!("versions/ric/{source}"), EntryType::Regular, working).save(&regminer.path("false.tar.zst"));
    let status = || regminer.json(&["show", &id])["status"].take();

    regminer.run(&["import", "false.tar.zst"]).exits(0);
    let run = regminer.run(&["run", &id, "--at", "ric"]).exits(1);
    assert!(run.stdout.contains("differs from the record: fail"), "{run:?}");
    assert_eq!(status(), "packaged");
    let outcomes = regminer.run(&["--json", "run", &id]).exits(1).json();
    assert_eq!(each(&outcomes, "as_recorded"), json!([true, false, true, true]));
    let reason = format!("ric gave pass where the record has {}", sample().record(TEST).verdicts.ric);
    assert_eq!(regminer.json(&["show", &id])["status_reason"], reason);
    assert_eq!(status(), "broken");

    assert_eq!(regminer.json(&["import", "bug.tar.zst"])["updated"], json!([id]));
    regminer.run(&["verify", &id]).exits(0);
    assert_eq!(status(), "verified");

    assert_eq!(regminer.json(&["import", "false.tar.zst"])["kept"], json!([id]));
    let original = Digest::of(std::fs::read(regminer.path("bug.tar.zst")).unwrap());
    assert_eq!(regminer.json(&["pack", &id, "-o", "again.tar.zst"])["sha256"], json!(original));
}

#[test]
fn without_a_sandbox_only_the_sample_as_mined_here_runs() {
    let run =
        |regminer: &Regminer, args: &[&str]| Run::of(regminer.command(args).env("PATH", regminer.path("no-bwrap")));
    let (imported, id) = with_package();
    let mined = sample().copy();
    run(&mined, &["run", &id, "--at", "ric"]).exits(0);

    imported.run(&["import", "bug.tar.zst"]).exits(0);
    run(&imported, &["run", &id]).exits(3).says("bubblewrap is not installed").says("--no-sandbox");
    run(&imported, &["verify", "bug.tar.zst"]).exits(3).says("--no-sandbox");

    let store = Store::open(mined.data()).unwrap();
    let stored = store.regression(&id.parse().unwrap()).unwrap();
    let mut bundle = store.bundle(&stored).unwrap().unwrap();
    bundle.versions.rfc.files.get_mut("pom.xml").unwrap().sha256 = store.blobs().put(b"another").unwrap();
    store.put_regression(&stored.record, Some(&bundle), None, &[]).unwrap();
    run(&mined, &["run", &id]).exits(3).says("--no-sandbox");
}

#[test]
fn a_job_streams_the_console_and_ends_with_the_verdicts() {
    let (regminer, record) = (sample().copy(), sample().record("ServerTest"));
    let server = Served::start(&regminer, &[]);
    let post = |id: &str, body: Value| server.post(&format!("/api/v1/regressions/{id}/runs"), body).send().unwrap();
    let id = record.id.to_string();
    let accepted = post(&id, json!({ "at": "ric" }));
    assert_eq!(accepted.status(), 202);
    let job = format!("/api/v1/jobs/{}", json_of(accepted)["id"].as_str().unwrap());
    let exception = &record.verdicts.ric.signature().unwrap().exception;
    assert!(server.text(&format!("{job}/events")).contains(exception));
    let mut result = server.json(&job)["result"].take();
    assert_eq!(each(&result, "as_recorded"), json!([null, true, null, null]));
    assert_eq!(serde_json::from_value::<Verdict>(result["ric"].take()).unwrap(), record.verdicts.ric);

    assert_eq!(post("0123456789abcdef", json!({ "at": "ric" })).status(), 404);
    for body in [json!({ "at": "head" }), json!({ "times": 10_001 }), json!({ "version": "ric" })] {
        assert_eq!(post(&id, body).status(), 422);
    }
}
