//! The user's own files, in a folder that they name as the data folder.

use std::{fs, path::PathBuf};

use crate::support::Regminer;

const BACKUP: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/formats/1/backup.tar.zst");

fn plant(regminer: &Regminer, path: &str) -> PathBuf {
    let path = regminer.data().join(path);
    fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(&path, "mine")).unwrap();
    path
}

#[test]
fn no_store_is_made_over_them() {
    for path in ["blobs/thesis.tex", "index/cards.txt", "db/conf", "store.sock", "format.json"] {
        let regminer = Regminer::new();
        let file = plant(&regminer, path);
        regminer.run(&["restore", BACKUP]).exits(2).says("was not made by regminer");
        assert_ne!(regminer.run(&["token", "create", "ci"]).code, Some(0), "{path}");
        assert_eq!(fs::read_to_string(file).unwrap(), "mine");
    }
}

#[test]
fn those_with_other_names_stay_beside_a_store() {
    let regminer = Regminer::new();
    let mut files = vec![plant(&regminer, "notes.txt"), plant(&regminer, "restoring/car.jpg")];
    regminer.json(&["restore", BACKUP]);
    files.extend(["index/cards.txt", "index/old/cards.txt"].map(|path| plant(&regminer, path)));

    let meta = plant(&regminer, "index/meta.json");
    regminer.run(&["search"]).exits(2).says("meta.json was not made by regminer");
    fs::remove_file(meta).unwrap();
    let total = regminer.total("");
    fs::write(regminer.data().join("index/meta.json"), "torn").unwrap();
    assert!(total > 0 && regminer.total("") == total);
    files.iter().for_each(|file| assert_eq!(fs::read_to_string(file).unwrap(), "mine"));
}

#[test]
fn blobs_that_an_interrupted_restore_left_are_not_taken_for_them() {
    let regminer = Regminer::new();
    let left = plant(&regminer, "blobs/00/left.zst");
    plant(&regminer, ".regminer-restoring/db/conf");
    regminer.json(&["restore", BACKUP]);
    assert!(regminer.total("") > 0 && !left.exists());
}
