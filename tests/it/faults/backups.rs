use std::{fs, path::Path};

use super::doctor;
use crate::support::{Regminer, Served, calculator};

#[test]
fn a_backup_made_while_serving_brings_back_everything() {
    let (old, new, id) = (calculator().copy(), Regminer::new(), calculator().id("CalcTest"));
    let (_server, file) = (Served::start(&old, &[]), old.path("store.tar.zst"));
    old.json(&["annotate", &id, "--author", "tester", "--comment", "Only for 3 or more", "--tag", "arithmetic"]);
    old.json(&["token", "create", "ci"]);
    old.json(&["snapshot", "paper"]);
    let written = old.json(&["backup", &file]);

    assert_eq!(new.json(&["restore", &file]), written);
    assert_eq!(new.dump(""), old.dump(""));
    let explain = ["explain", calculator().repository.to_str().unwrap(), "HEAD"];
    for question in [&["token", "list"][..], &["snapshot", "paper"], &["search", "more"], &explain] {
        assert_eq!(new.json(question), old.json(question), "{question:?}");
    }
    for regminer in [&old, &new] {
        regminer.json(&["pack", &id, "-o", "bug.tar.zst"]);
    }
    assert!(fs::read(old.path("bug.tar.zst")).unwrap() == fs::read(new.path("bug.tar.zst")).unwrap());
    doctor(&new, &[], 0);
}

#[test]
fn neither_command_overwrites_what_is_worth_keeping() {
    let (old, new) = (calculator().copy(), Regminer::new());
    let file = old.path("store.tar.zst");
    old.json(&["backup", &file]);
    let bytes = fs::read(&file).unwrap();
    old.run(&["restore", &file]).exits(2).says("holds a store already");
    new.run(&["backup", &file]).exits(2).says("holds no store");
    assert!(fs::read(&file).unwrap() == bytes);

    old.json(&["pack", &calculator().id("CalcTest"), "-o", "bug.tar.zst"]);
    let mut flipped = bytes.clone();
    flipped[bytes.len() / 2] ^= 1;
    let package = fs::read(old.path("bug.tar.zst")).unwrap();
    for bad in [&bytes[..bytes.len() / 2], &bytes[..bytes.len() - 1], &flipped, &package, b"", b"text"] {
        fs::write(new.path("bad"), bad).unwrap();
        new.run(&["restore", "bad"]).exits(2).says("cannot be read as a backup");
        assert!(regminer::store::Store::is_absent(&new.data()) && !new.data().join(".regminer-restoring").exists());
    }
    new.json(&["restore", &file]);
    assert_eq!(new.dump("").len(), 1);
}

#[test]
fn a_backup_of_a_newer_store_is_refused() {
    let (regminer, heading) = (Regminer::new(), br#"{"format": 99}"#);
    let mut archive = tar::Builder::new(Vec::new());
    let header = crate::support::header("backup.json", tar::EntryType::Regular, heading.len() as u64);
    archive.append(&header, &heading[..]).unwrap();
    fs::write(regminer.path("newer"), zstd::encode_all(&archive.into_inner().unwrap()[..], 0).unwrap()).unwrap();
    regminer.run(&["restore", "newer"]).exits(3).says("upgrade regminer");
    assert!(!Path::new(&regminer.data()).exists());
}
