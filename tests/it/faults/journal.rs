//! Imports that are too large for one write to the database.
//!
//! A limit on the size of files stops them at a chosen stage: the compressed journal is far smaller than the database.

use std::fs;

use crate::support::{Regminer, Served, commit};

const ROWS: u64 = 3000;
const IMPORT: [&str; 2] = ["import", "fixes.csv"];
/// In KiB: less than the journal, and more than the journal and less than the database.
const WITHIN_JOURNAL: u32 = 64;
const WITHIN_DATABASE: u32 = 2048;

fn with_a_long_list() -> Regminer {
    let regminer = Regminer::new();
    let rows: String = (0..ROWS).map(|row| format!("acme/tool,{}\n", commit(&row.to_string()))).collect();
    fs::write(regminer.path("fixes.csv"), format!("repository,rfc\n{rows}")).unwrap();
    regminer
}

fn drafts(regminer: &Regminer) -> usize {
    fs::read_dir(regminer.data().join("db/drafts")).unwrap().count()
}

#[test]
fn an_import_that_is_killed_before_its_commit_is_absent_and_one_killed_after_it_is_whole() {
    let regminer = with_a_long_list();
    let killed_within = |limit| regminer.run_after(&format!("ulimit -c 0 -f {limit}"), &IMPORT).code.is_none();
    assert!(killed_within(WITHIN_JOURNAL));
    assert_eq!(drafts(&regminer), 1);
    assert_eq!(regminer.total(""), 0);
    assert_eq!(drafts(&regminer), 0);

    assert!(killed_within(WITHIN_DATABASE));
    assert!(regminer.data().join("db/journal").exists());
    assert_eq!(regminer.json(&["search", "--limit", "0"])["total"], ROWS);
    assert!(!regminer.data().join("db/journal").exists());
}

#[test]
fn a_long_import_and_its_exports_work_beside_a_server() {
    let regminer = with_a_long_list();
    let server = Served::start(&regminer, &[]);
    assert_eq!(regminer.json(&IMPORT)["added"].as_array().unwrap().len() as u64, ROWS);
    assert_eq!(drafts(&regminer), 0);
    let dump = server.text("/api/v1/dump");
    let ids: Vec<_> = dump.lines().map(|line| &line[..24]).collect();
    assert!(ids.len() as u64 == ROWS && ids.is_sorted_by(|a, b| a < b));

    let numbered = regminer.run(&["d4j", "query", "-p", "Tool", "-q", "regminer.id"]).exits(0).stdout;
    let expected: String = ids.iter().zip(10_001..).map(|(id, number)| format!("{number},{}\n", &id[7..23])).collect();
    assert_eq!(numbered, expected);
}
