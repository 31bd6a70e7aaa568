//! Publishing a dataset, and importing it from a folder, a file host or another server.

use std::{fs, path::Path, process::Command};

use regminer::store::Store;
use serde_json::{Value, json};

use crate::support::{FileHost, Ranges, Regminer, Run, Served, calculator, put_records, record, sample};

/// What stands for a regression's contents.
fn payload(regminer: &Regminer, id: &str) -> Value {
    regminer.json(&["pack", id])["payload"].take()
}

fn flip_byte(path: impl AsRef<Path>, share: f64) {
    let mut bytes = fs::read(&path).unwrap();
    let at = (bytes.len() as f64 * share) as usize;
    bytes[at] ^= 1;
    fs::write(path, bytes).unwrap();
}

#[test]
fn shared_bytes_are_stored_and_downloaded_once_and_a_package_runs_without_its_project() {
    let mined = sample().copy();
    let ids = [sample().id("DurationsTest"), sample().id("JournalTest")];
    let shared = mined.json(&["publish", "-o", "shared"]);
    let archives = mined.json(&["publish", "-o", "archives", "--packages", "archives"]);
    assert_eq!([&shared["packages"], &archives["packages"]], [&json!(sample().records.len()); 2]);
    assert!(shared["bytes"].as_u64().unwrap() * 2 < archives["bytes"].as_u64().unwrap(), "{shared} {archives}");

    for (dir, ranges) in [("shared", Ranges::Honoured), ("shared", Ranges::Ignored), ("archives", Ranges::Ignored)] {
        let (host, user) = (FileHost::start(mined.path(dir), ranges).unwrap(), Regminer::new());
        user.json(&["import", &host.url]);
        assert_eq!(user.total("status:catalogued"), sample().records.len() as u64);
        let costs = ids.each_ref().map(|id| {
            let before = host.sent();
            assert_eq!(payload(&user, id), payload(&mined, id), "{dir}");
            host.sent() - before
        });
        assert_eq!(user.total("status:packaged"), 2);
        if ranges == Ranges::Honoured {
            assert!(costs[1] * 2 < costs[0], "the jars come with the first package: {costs:?}");
            user.run(&["run", &ids[0]]).exits(0);
            assert_eq!(user.json(&["show", &ids[0]])["status"], "verified");
        }
    }
}

#[test]
fn altered_files_are_refused_and_verify_then_builds_from_the_project() {
    let (mined, id) = (calculator().copy(), calculator().id("doubles"));
    let archive = format!("regminer-{id}.tar.zst");
    for (layout, file) in [("shared", "contents-1.pack"), ("archives", &archive)] {
        let (dir, user) = (mined.path(layout), Regminer::new());
        let digest = mined.json(&["publish", "-o", &dir, "--packages", layout])["digest"].take();
        user.run(&["import", &dir, "--digest", &"0".repeat(64)]).exits(2).says("is another snapshot or dataset");
        user.json(&["import", &dir, "--digest", digest.as_str().unwrap()]);
        flip_byte(format!("{dir}/{file}"), 0.5);
        user.run(&["run", &id]).exits(2).says("does not match its SHA-256").says("regminer verify");
        assert_eq!(user.json(&["show", &id])["status"], "catalogued");
        if layout == "shared" {
            let mirror = calculator().repository.parent().unwrap().to_str().unwrap();
            user.run(&["--mirror", &mined.path("no-clones"), "verify", &id]).says("Its package cannot be used");
            user.run(&["--mirror", mirror, "verify", &id]).exits(0).says("Its package cannot be used");
        }
    }
    let user = Regminer::new();
    for file in ["catalogue.jsonl", "packages.jsonl"] {
        flip_byte(mined.path(&format!("shared/{file}")), 0.1);
        user.run(&["import", &mined.path("shared")]).exits(2).says(&format!("{file} does not match its SHA-256"));
    }
    let host = FileHost::start(user.path(""), Ranges::Ignored).unwrap();
    user.run(&["import", &host.url]).exits(2).says("is not a regminer server");
    let refused = user.run(&["import", &host.url.replace("//", "//me:secret@")]).exits(2).says("a password");
    assert!(!refused.stderr.contains("secret") && !user.data().exists());
}

#[test]
fn an_import_says_what_was_meant_and_suggests_a_regression_that_has_a_package() {
    let (mined, user) = (calculator().copy(), Regminer::new());
    mined.json(&["publish", "-o", "out"]);
    user.run(&["import", &mined.path("out/contents-1.pack")]).exits(2).says("import the folder");
    for address in ["127.0.0.1:9", "example.org/core"] {
        user.run(&["import", address]).exits(2).says("must start with http://");
    }
    user.run(&["import", "../absent.jsonl"]).exits(2).says("cannot read");

    let others = (0..20).map(|number| json!(record(&format!("Other{number}"))).to_string() + "\n");
    fs::write(user.path("others.jsonl"), String::from_iter(others)).unwrap();
    let printed = user.run(&["import", "others.jsonl", &mined.path("out")]).exits(0).stdout;
    assert!(calculator().records.iter().any(|it| printed.contains(&format!("regminer run {}", it.id))), "{printed}");
}

#[test]
fn a_list_of_packages_cannot_lead_out_of_its_dataset() {
    let (mined, user) = (calculator().copy(), Regminer::new());
    mined.json(&["publish", "-o", "out"]);
    let [index, list] = ["out/dataset.json", "out/packages.jsonl"].map(|name| mined.path(name));
    let old = fs::read_to_string(&list).unwrap();
    let new = old.replace("contents-1.pack", "../contents-1.pack");
    let [old_digest, new_digest] = [&old, &new].map(|text| regminer::model::Digest::of(text).to_string());
    fs::write(&index, fs::read_to_string(&index).unwrap().replace(&old_digest, &new_digest)).unwrap();
    fs::write(list, new).unwrap();
    user.run(&["import", &index]).exits(2).says("outside the dataset");
}

#[test]
fn another_server_is_followed_and_an_upload_names_no_place_to_download_from() {
    let (mined, id, user) = (calculator().copy(), calculator().id("doubles"), Regminer::new());
    let only_listed = record("Listed");
    put_records(&Store::open(mined.data()).unwrap(), [only_listed.clone()]);
    let server = Served::start(&mined, &["--public"]);
    assert_eq!(user.json(&["import", &server.url])["added"].as_array().unwrap().len(), 2);
    assert_eq!(user.json(&["fetch", &format!("id:{id}")])["fetched"], json!([id]));
    assert_eq!(payload(&user, &id), payload(&mined, &id));
    user.run(&["run", &only_listed.id.to_string()]).exits(2).says("no repository is known");

    mined.json(&["annotate", &id, "--withdraw", "Meant so"]);
    assert_eq!(user.json(&["import", &server.url])["updated"], json!([id]));

    let other = Regminer::new();
    let own = Served::start(&other, &[]);
    let mut line = json!(calculator().record("doubles"));
    line["origin"] = json!({ "location": server.url, "place": null });
    assert_eq!(own.post("/api/v1/imports", line).send().unwrap().status(), 200);
    other.run(&["run", &id]).exits(2).says("no repository is known");
}

#[test]
fn other_tools_read_the_card_the_citation_and_the_table_and_a_new_edition_keeps_what_is_yours() {
    const READ: &str = r#"
import json, pandas, yaml
card, citation = yaml.safe_load(open("README.md").read().split("---\n")[1]), yaml.safe_load(open("CITATION.cff"))
table = pandas.read_parquet(card["configs"][0]["data_files"][0]["path"])
print(json.dumps([card["pretty_name"], citation["title"], citation["authors"], len(table), int(table.rfc_message.count())]))
"#;
    const TITLE: &str = "Bugs: \"all\" #1";
    let mined = calculator().copy();
    let inside =
        |program: &str, args: &[&str]| Run::of(Command::new(program).args(args).current_dir(mined.path("out")));
    mined.json(&["publish", "-o", "out", "--title", TITLE, "--author", "Family, Given", "--packages", "archives"]);
    let authors = json!([{ "family-names": "Family", "given-names": "Given" }]);
    assert_eq!(inside("python3", &["-c", READ]).exits(0).json(), json!([TITLE, TITLE, authors, 1, 0]));

    let other = Regminer::new();
    put_records(&Store::open(other.data()).unwrap(), [record("Other")]);
    other.run(&["publish", "-o", &mined.path("out")]).exits(2).says("which this store lacks");

    fs::write(mined.path("out/README.md"), "Mine").unwrap();
    put_records(&Store::open(mined.data()).unwrap(), [record("Later")]);
    for _ in 0..2 {
        mined.run(&["publish", "-o", "out", "--packages", "none"]).exits(0).says("README.md has your own edits");
    }
    inside("sha256sum", &["-c", "SHA256SUMS"]).exits(0);
    assert_eq!(
        inside("sh", &["-c", "cat README.md; echo; wc -l < catalogue.jsonl; LC_ALL=C ls -A | xargs"]).stdout,
        "Mine\n2\nCITATION.cff README.md SHA256SUMS catalogue.jsonl dataset.json packages.jsonl regressions.parquet\n"
    );
    fs::write(mined.path("catalogue.jsonl"), "Mine").unwrap();
    mined.run(&["publish", "-o", "."]).exits(2).says("was not written by `regminer publish`");
    mined.run(&["publish", "date:1999", "-o", "out"]).exits(2).says("no regression matches");
}

#[test]
fn every_table_that_is_dumped_imports_whole_also_from_a_url() {
    let mined = sample().copy();
    mined.json(&["annotate", &sample().id("JournalTest"), "--comment", "=1+1, \"so\"\nit is"]);
    let mut expected = mined.dump("");
    expected.iter_mut().for_each(|entry| entry["status"] = "catalogued".into());
    let host = FileHost::start(mined.path(""), Ranges::Ignored).unwrap();
    for file in ["all.jsonl", "all.csv", "all.parquet"] {
        let user = Regminer::new();
        mined.json(&["dump", "-o", file]);
        user.json(&["import", &format!("{}/{file}", host.url)]);
        assert_eq!(user.dump(""), expected, "{file}");
    }
    let bytes = fs::read(mined.path("all.parquet")).unwrap();
    fs::write(mined.path("cut.parquet"), &bytes[..bytes.len() / 2]).unwrap();
    mined.run(&["import", "cut.parquet"]).exits(2).says("cannot be read as Parquet");
}
