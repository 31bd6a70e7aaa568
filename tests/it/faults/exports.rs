//! A file that a command was to replace stays as it is, unless the new one is whole.

use std::{
    fs::{self, Permissions},
    os::unix::fs::{PermissionsExt, symlink},
};

use regminer::store::Store;

use crate::support::{Regminer, put_records, record};

#[test]
fn no_command_exports_from_a_store_that_does_not_exist() {
    let regminer = Regminer::new();
    let good = serde_json::to_string(&record("Published")).unwrap();
    fs::write(regminer.path("good.jsonl"), &good).unwrap();
    let run = |command: &str| regminer.run(&command.split(' ').collect::<Vec<_>>());
    for format in ["jsonl", "csv", "parquet", "catalogue", "swe-bench"] {
        run(&format!("dump --format {format} -o good.jsonl")).exits(2).says("holds no store");
    }
    for command in ["dump", "snapshot paper -o good.jsonl", "backup good.jsonl"] {
        assert_eq!(run(command).exits(2).says("holds no store").stdout, "");
    }
    run("pack 3fa9 -o good.jsonl").exits(2).says("no regression has the id");
    run("critical 3fa9 -o good.jsonl").exits(2).says("no regression has the id");
    run("tests evaluate --csv good.jsonl").exits(2);
    run("d4j query -p Unit -o good.jsonl").exits(1).says("there is no project");
    assert_eq!(fs::read_to_string(regminer.path("good.jsonl")).unwrap(), good);
    assert_eq!(fs::read_dir(regminer.path("")).unwrap().count(), 1);
}

#[test]
fn a_write_that_fails_leaves_the_old_file_and_blames_the_machine() {
    let regminer = Regminer::new();
    put_records(&Store::open(regminer.data()).unwrap(), (0..20).map(|number| record(&format!("Fix {number}"))));
    regminer.json(&["snapshot", "paper"]);
    fs::write(regminer.path("good"), "good").unwrap();
    // The server holds the store, so the limit applies only to the file.
    let _server = crate::support::Served::start(&regminer, &[]);
    for command in [&["dump", "-o", "good"][..], &["snapshot", "paper", "-o", "good"]] {
        regminer.run_after("trap '' XFSZ; ulimit -f 4", command).exits(3).says("cannot write good");
        assert_eq!(fs::read_to_string(regminer.path("good")).unwrap(), "good");
        assert_eq!(fs::read_dir(regminer.path("")).unwrap().count(), 2);
    }
}

#[test]
fn a_replaced_file_keeps_its_permissions_and_the_links_to_it() {
    let regminer = Regminer::new();
    put_records(&Store::open(regminer.data()).unwrap(), [record("Fix")]);
    let private = regminer.path("private.jsonl");
    fs::write(&private, "old").unwrap();
    fs::set_permissions(&private, Permissions::from_mode(0o600)).unwrap();
    symlink(&private, regminer.path("latest.jsonl")).unwrap();
    regminer.json(&["dump", "-o", "latest.jsonl"]);
    assert_eq!(fs::read_to_string(&private).unwrap(), regminer.run(&["dump"]).stdout);
    assert_eq!(fs::metadata(&private).unwrap().permissions().mode() & 0o777, 0o600);
}
