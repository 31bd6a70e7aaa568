//! What each version of the formats stored and packed, from the built-in sample, opens whole.
//! The files in `tests/formats` are never made again: a new version gets a folder of its own.

use std::{fs, path::PathBuf};

use serde_json::Value;

use super::doctor;
use crate::support::Regminer;

fn versions() -> Vec<PathBuf> {
    let folder = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("tests/formats");
    assert!(folder.join(regminer::package::FORMAT.to_string()).is_dir());
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).filter(|path| path.is_dir()).collect()
}

/// A later release may add fields.
fn holds(now: &Value, then: &Value) -> bool {
    match (now, then) {
        (Value::Object(now), Value::Object(then)) => {
            then.iter().all(|(name, then)| now.get(name).is_some_and(|now| holds(now, then)))
        }
        (Value::Array(now), Value::Array(then)) => {
            now.len() == then.len() && now.iter().zip(then).all(|(now, then)| holds(now, then))
        }
        _ => now == then,
    }
}

/// Takes the tags and their evidence out of each old record, after checking that it still has those tags. A store
/// computes them again by today's rules, which may add tags and weigh the clues otherwise.
fn keeps_tags(now: &[Value], then: &mut [Value]) {
    for (now, then) in now.iter().zip(then) {
        let [tags, _] = ["tags", "evidence"].map(|name| then.as_object_mut().unwrap().remove(name).unwrap());
        assert!(tags.as_array().unwrap().iter().all(|tag| now["tags"].as_array().unwrap().contains(tag)), "{now:#}");
    }
}

fn records(version: &std::path::Path) -> Vec<Value> {
    let lines = fs::read_to_string(version.join("records.jsonl")).unwrap();
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn every_store_opens_with_all_that_it_held() {
    for version in versions() {
        let (regminer, restored) = (Regminer::new(), Regminer::new());
        let store = zstd::Decoder::new(fs::File::open(version.join("store.tar.zst")).unwrap()).unwrap();
        tar::Archive::new(store).unpack(regminer.data()).unwrap();
        restored.json(&["restore", version.join("backup.tar.zst").to_str().unwrap()]);
        for regminer in [&regminer, &restored] {
            let now = regminer.dump("");
            let mut then = records(&version);
            keeps_tags(&now, &mut then);
            assert!(holds(&now.into(), &then.into()), "{:#?}", regminer.dump(""));
            doctor(regminer, &[], 0);
            assert_eq!(regminer.total("snapshot:paper"), 5);
            assert_eq!(regminer.json(&["token", "list"])[0]["name"], "worker");
        }
        let id = regminer.json(&["search", "comment:milliseconds"])["hits"][0]["id"].as_str().unwrap().to_owned();
        assert!(regminer.json(&["critical", &id])["patch"].as_str().unwrap().contains("Durations.java"));
        regminer.json(&["run", &id]);
    }
}

#[test]
fn every_package_opens_and_replays() {
    for version in versions() {
        let regminer = Regminer::new();
        let imported = regminer.json(&["import", version.join("package.tar.zst").to_str().unwrap()]);
        regminer.json(&["verify", imported["added"][0].as_str().unwrap()]);
        let mut then = records(&version).into_iter().find(|record| record["id"] == imported["added"][0]).unwrap();
        // A number tells of one store.
        then.as_object_mut().unwrap().remove("number");
        assert!(holds(&regminer.dump("")[0], &then), "{:#?}", regminer.dump(""));
    }
}
