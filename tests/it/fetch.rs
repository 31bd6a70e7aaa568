//! Fetching the messages, diffs and files of catalogued entries.

use std::fs;

use regminer::model::{CommitId, Digest, MaybeUnknown, RegressionId};
use serde_json::json;

use crate::support::{CALC, Regminer, Served, calculator, record};

fn mirror() -> &'static str {
    calculator().repository.parent().unwrap().to_str().unwrap()
}

/// An installation that knows the calculator's regression from a catalogue without methods.
fn catalogued() -> Regminer {
    let regminer = Regminer::new();
    let facts = calculator().copy().run(&["dump", "--format", "catalogue"]).exits(0).stdout;
    fs::write(regminer.path("facts.jsonl"), facts.replace("[\"Calc.twice\"]", "[]")).unwrap();
    regminer.json(&["import", "facts.jsonl"]);
    regminer
}

#[test]
fn a_clone_gives_what_mining_would_and_one_missing_project_stops_no_other() {
    let (regminer, found) = (catalogued(), calculator().record("doubles"));
    let id = found.id.to_string();
    fs::write(regminer.path("other.jsonl"), json!(record("Elsewhere")).to_string()).unwrap();
    regminer.json(&["import", "other.jsonl"]);
    assert_eq!(regminer.total("shifting OR method:twice OR fetched:yes"), 0);

    // With an empty cache, nothing could be built without leaving a toolchain there.
    let cache = regminer.path("cache");
    let run = regminer
        .run(&["--json", "--cache", &cache, "--mirror", mirror(), "fetch"])
        .exits(3)
        .says("no clone of demo/unit");
    assert_eq!(
        [&run.json()["fetched"], &run.json()["failed"][0]["ids"]],
        [&json!([id]), &json!([record("Elsewhere").id])]
    );
    assert_eq!(fs::read_dir(cache).into_iter().flatten().count(), 0);
    assert_eq!(regminer.total("message:shifting method:twice diff:doubles fetched:yes status:catalogued"), 1);
    let shown = regminer.json(&["show", &id]);
    assert_eq!(
        json!([shown["fixing"], shown["inducing"], shown["summary"]]),
        json!([found.fixing, found.inducing, found.summary])
    );
    assert_eq!(regminer.json(&["fetch", "shifting"])["kept"], json!([id]));
    let again = regminer.run(&["--mirror", mirror(), "fetch"]).exits(3).says("no clone of demo/unit");
    assert!(again.stdout.contains("Not fetched") && !again.stdout.contains("no clone"), "{}", again.stdout);

    let mined = calculator().copy();
    let servers = [&regminer, &mined].map(|regminer| Served::start(regminer, &[]));
    for route in ["diffs/ric", "diffs/rfc", &format!("versions/ric/file?path={CALC}")] {
        let [fetched, mined] =
            servers.each_ref().map(|server| server.text(&format!("/api/v1/regressions/{id}/{route}")));
        assert_eq!(fetched, mined);
    }
    let timeline = regminer.json(&["show", &id, "--timeline"]);
    assert_eq!([&timeline["points"][1]["basis"], &timeline["between"][0]["subject"]], ["catalogued", "Take notes"]);

    let file =
        Digest::of(servers[0].text(&format!("/api/v1/regressions/{id}/versions/ric/file?path={CALC}"))).to_string();
    fs::remove_file(regminer.data().join(format!("blobs/{}/{}.zst", &file[..2], &file[2..]))).unwrap();
    regminer.run(&["doctor", "--repair"]);
    assert_eq!(regminer.total("fetched:yes"), 0, "what has lost a file can be fetched again");
}

#[test]
fn a_listed_fix_without_a_ric_gets_the_diff_of_its_fix() {
    let (regminer, found) = (Regminer::new(), calculator().record("doubles"));
    fs::write(regminer.path("fixes.csv"), format!("repository,rfc\nacme/demo,{}\n", found.rfc)).unwrap();
    regminer.json(&["import", "fixes.csv"]);
    regminer.json(&["--mirror", mirror(), "fetch"]);
    let shown = regminer.json(&["show", &RegressionId::of(found.rfc, CommitId::UNKNOWN).to_string()]);
    assert_eq!(json!([shown["fixing"], shown["buggy"], shown["ric"]]), json!([found.fixing, found.buggy, null]));
}
