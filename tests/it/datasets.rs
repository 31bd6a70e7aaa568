//! Dumps, withdrawals and snapshots.

use std::{fs, process::Command};

use regminer::{
    model::{Critical, Record},
    store::Store,
};
use serde_json::{Value, json};

use crate::support::{Regminer, Run, Served, calculator, failure, json_of, put_records, record};

const FORMULA: &str = "=HYPERLINK(\"x\"),é;\n@second line";

/// Three regressions, fixed in 2020, 2021 and 2022.
fn filled() -> (Regminer, [Record; 3]) {
    let regminer = Regminer::new();
    let records = [(2020, "Plain"), (2021, FORMULA), (2022, "-1 is no index")].map(|(year, message)| {
        let mut record = record(message);
        record.dates.rfc = format!("{year}-04-01T12:00:00Z").parse().unwrap();
        record.verdicts.buggy = failure("java.io.EOFException", "secret\0words", "demo.Unit.read");
        record
    });
    put_records(&Store::open(regminer.data()).unwrap(), records.clone());
    (regminer, records)
}

#[test]
fn pandas_reads_the_tables_and_the_lines_fit_the_schema() {
    const READ: &str = r#"
import json, pathlib, sys, jsonschema, pandas
csv, parquet = pandas.read_csv("all.csv", parse_dates=["rfc_date"]), pandas.read_parquet("all.parquet")
assert list(csv.columns) == list(parquet.columns)
schema = jsonschema.Draft202012Validator(json.load(open(sys.argv[1] + "/schema/entry.schema.json")))
for name in ["all.jsonl", "facts.jsonl", *pathlib.Path(sys.argv[1], "dataset").glob("*.jsonl")]:
    for line in open(name, encoding="utf-8"):
        schema.validate(json.loads(line))
print(json.dumps([{"rfc": list(t.rfc), "year": list(t.rfc_date.dt.year), "days": list(t.days_lived),
    "exact": list(t.ric_exact), "message": list(t.rfc_message), "licensed": int(t.license.count())} for t in [csv, parquet]]))
"#;
    let (regminer, records) = filled();
    for file in ["all.csv", "all.parquet", "all.jsonl"] {
        assert_eq!(regminer.json(&["dump", "date:>2020", "-o", file])["count"], 2);
    }
    regminer.json(&["dump", "--format", "catalogue", "-o", "facts.jsonl"]);
    let mut python = Command::new("python3");
    python.args(["-c", READ, env!("CARGO_MANIFEST_DIR")]);
    let run = Run::of(python.current_dir(regminer.path("")));
    assert!(!run.stderr.contains("ModuleNotFoundError"), "run `pip install -r .ci/requirements.txt`");
    let table = |mark: &str| {
        json!({
            "rfc": [records[1].rfc, records[2].rfc], "year": [2021, 2022], "days": [425, 790], "exact": [true, true],
            "message": [format!("{mark}{FORMULA}"), format!("{mark}-1 is no index")], "licensed": 0,
        })
    };
    assert_eq!(run.exits(0).json(), json!([table("'"), table("")]));

    assert_eq!(Regminer::new().json(&["import", &regminer.path("all.csv")])["added"].as_array().unwrap().len(), 2);

    let server = Served::start(&regminer, &[]);
    let served = server.text("/api/v1/dump?format=csv&q=date:>2020");
    assert_eq!(served, fs::read_to_string(regminer.path("all.csv")).unwrap());
    regminer.run(&["dump", "date:soon", "-o", "all.csv"]).exits(2);
    assert_eq!(served, fs::read_to_string(regminer.path("all.csv")).unwrap());
}

#[test]
fn extending_a_catalogue_keeps_the_critical_changes_and_checks_that_it_has() {
    let (reduced, plain) = (Regminer::new(), Regminer::new());
    let (mut known, file) = (record("Same"), reduced.path("facts.jsonl"));
    known.critical.ric = Some(Critical { changes: Vec::new(), lines: 7, minimal: true });
    known.checks =
        serde_json::from_value(json!({ "revision": 1, "findings": [{ "kind": "expectation-changed" }] })).unwrap();
    let natural = regminer::model::Versions::from_fn(|_| json!({ "runs": 1, "failures": 0 }));
    let reproduction = json!({ "kind": "deterministic", "natural": natural, "scheduled": null, "date": null, "interleaving": [], "stuck": [] });
    known.reproduction = serde_json::from_value(reproduction.clone()).unwrap();
    for (regminer, record) in [(&reduced, known), (&plain, record("Same"))] {
        put_records(&Store::open(regminer.data()).unwrap(), [record]);
        regminer.json(&["dump", "--format", "catalogue", "-o", &file]);
    }
    let entry: Value = serde_json::from_str(&fs::read_to_string(file).unwrap()).unwrap();
    assert_eq!((&entry["critical"]["ric"]["lines"], &entry["reproduction"]), (&json!(7), &reproduction));
    assert_eq!((&entry["quality"], &entry["doubts"]), (&json!("doubtful"), &json!(["deliberate"])));
}

#[test]
fn a_catalogue_holds_facts_only_and_its_numbers_are_the_same_everywhere_and_for_ever() {
    let (regminer, records) = filled();
    let publish = |query| regminer.json(&["dump", query, "--format", "catalogue", "-o", "facts.jsonl"]);
    publish("date:>2020");
    regminer.json(&["annotate", &records[2].id.to_string(), "--withdraw", "Meant so"]);
    publish("");
    let text = fs::read_to_string(regminer.path("facts.jsonl")).unwrap();
    assert!(text.contains("EOFException") && text.contains("Unit.java"));
    assert!(["Plain", "Tidy", "secret"].iter().all(|words| !text.contains(words)), "{text}");

    let other = Regminer::new();
    put_records(&Store::open(other.data()).unwrap(), [records[0].clone(), record("Local")]);
    let imported = other.json(&["import", &regminer.path("facts.jsonl")]);
    assert_eq!((imported["added"].as_array().unwrap().len(), &imported["updated"]), (2, &json!([records[0].id])));
    assert_eq!(other.json(&["show", &records[0].id.to_string()])["fixing"]["message"], "Plain");
    let rows = other.run(&["d4j", "query", "-p", "Unit", "-A", "-q", "regminer.id,deprecated.reason"]).exits(0).stdout;
    let [a, b, c, local] = [&records[1], &records[2], &records[0], &record("Local")].map(|record| record.id);
    assert_eq!(rows, format!("1,{a},NA\n2,{b},Meant so\n3,{c},NA\n10001,{local},NA\n"));
    assert_eq!(other.json(&["import", &regminer.path("facts.jsonl")])["kept"].as_array().unwrap().len(), 3);
}

#[test]
fn a_withdrawal_outlasts_mining_again_and_can_be_undone() {
    let (regminer, record) = (calculator().copy(), calculator().record("doubles"));
    let (id, repository) = (record.id.to_string(), calculator().repository.to_str().unwrap());
    regminer.run(&["annotate", &id, "--withdraw", " "]).exits(2).says("reason");
    regminer.json(&["annotate", &id, "--withdraw", "It was meant <so>", "--author", "ada"]);
    assert_eq!(regminer.json(&["mine", repository, "--again"])["regressions"], json!([]));
    assert_eq!([regminer.total(""), regminer.total("withdrawn:yes")], [0, 1]);
    assert!(regminer.dump("").is_empty());
    assert!(regminer.run(&["annotate", &id]).exits(0).stdout.ends_with("ada withdrew it: It was meant <so>\n"));

    let server = Served::start(&regminer, &["--public"]);
    let token = regminer.json(&["token", "create", "grace"])["token"].as_str().unwrap().to_owned();
    let post = server.post(&format!("/api/v1/regressions/{id}/annotations"), r#"{"kind":"reinstate"}"#);
    let entry = json_of(post.bearer_auth(token).send().unwrap());
    assert_eq!(entry["annotations"][1]["author"], "grace");
    assert_eq!(regminer.total(""), 1);
}

#[test]
fn a_store_that_imports_download_all_stops_counting_what_was_withdrawn() {
    let (regminer, records) = filled();
    let withdrawn = records[1].id.to_string();
    regminer.json(&["annotate", &withdrawn, "--withdraw", "Meant \"so\", it is", "--author", "ada"]);
    let server = Served::start(&regminer, &[]);
    let page = server.text("/dataset");
    let links: Vec<_> = page.split('"').filter(|text| text.starts_with("/api/v1/dump")).collect();
    for format in ["format=jsonl", "format=csv"] {
        let link = links.iter().find(|link| link.ends_with(format)).unwrap().replace("&amp;", "&");
        let download = server.text(&link);
        for other in [filled().0, Regminer::new()] {
            fs::write(other.path("all"), &download).unwrap();
            other.json(&["import", "all"]);
            assert_eq!([other.total(""), other.total("withdrawn:yes")], [2, 1], "{link}");
            assert_eq!(
                other.json(&["show", &withdrawn])["annotations"],
                regminer.json(&["show", &withdrawn])["annotations"]
            );
        }
    }
}

#[test]
fn extending_a_catalogue_from_another_store_keeps_its_withdrawals() {
    let (regminer, records) = filled();
    let file = regminer.path("facts.jsonl");
    regminer.json(&["annotate", &records[1].id.to_string(), "--withdraw", "Meant so", "--author", "ada"]);
    regminer.json(&["dump", "withdrawn:any", "--format", "catalogue", "-o", &file]);
    let published = fs::read_to_string(&file).unwrap();
    assert!(published.contains("Meant so"));
    filled().0.json(&["dump", "--format", "catalogue", "-o", &file]);
    assert_eq!(fs::read_to_string(&file).unwrap(), published);
}

#[test]
fn a_snapshot_is_frozen_and_another_machine_checks_it_by_its_digest() {
    let (regminer, records) = filled();
    let frozen = regminer.json(&["snapshot", "Paper", "date:>2020", "-o", "paper.jsonl"]);
    let digest = frozen["digest"].as_str().unwrap();
    put_records(&Store::open(regminer.data()).unwrap(), [record("Later")]);
    regminer.json(&["annotate", &records[1].id.to_string(), "--withdraw", "Meant so"]);
    assert_eq!(regminer.total("snapshot:paper"), 2);
    assert_eq!(regminer.dump("snapshot:paper").len(), 2);
    assert_eq!(regminer.json(&["snapshot"]), json!([{ "name": "paper", "digest": digest, "count": 2 }]));
    regminer.run(&["snapshot", "paper", "date:2020"]).exits(2).says("is frozen");
    regminer.run(&["snapshot", "a/b"]).exits(2).says("cannot name a snapshot");
    regminer.run(&["snapshot", "none", "date:1999"]).exits(2).says("would be empty");
    let text = fs::read_to_string(regminer.path("paper.jsonl")).unwrap();
    assert_eq!(Served::start(&regminer, &[]).text("/api/v1/snapshots/paper"), text);

    let other = Regminer::new();
    let import = |text: &str, digest: &str| {
        fs::write(other.path("got"), text).unwrap();
        other.run(&["import", "got", "--digest", digest])
    };
    import(&text.replace("EOF", "IO"), digest).exits(2).says("does not match its digest");
    import(text.trim_end().rsplit_once('\n').unwrap().0, digest).exits(2).says("does not match its digest");
    import(&text.replace("\"format\":1", "\"format\":2"), digest).exits(2).says("upgrade regminer");
    import(text.split_once('\n').unwrap().1, digest).exits(2).says("is not a snapshot");
    import(&text, &"0".repeat(64)).exits(2).says("is another snapshot");
    assert!(!other.data().exists());
    import(&format!("\u{feff}{}\r\n", text.replace('\n', "\r\n")), digest).exits(0);
    assert_eq!(other.total("snapshot:paper status:catalogued"), 2);
    assert_eq!(other.json(&["snapshot", "paper"]), frozen);
}
