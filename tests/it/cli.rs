//! What all commands share: exit codes, output, and leaving the store alone on bad input.

use std::{fs, net::TcpListener};

use regminer::store::Store;
use serde_json::json;

use crate::support::{Regminer, Run, put_records, record};

#[test]
fn bad_input_gets_one_sentence_and_creates_no_store() {
    let regminer = Regminer::new();
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    fs::write(regminer.path("file"), "").unwrap();
    let cases: [(&[&str], i32, &str); 9] = [
        (&["show", "abc"], 2, "no regression has the id abc"),
        (&["show", "what?"], 2, "is not a regression id"),
        (&["search", "date:soon"], 2, "takes a date"),
        (&["search", &"x".repeat(4097)], 2, "the limit is 4096"),
        (&["search", "--data", "file"], 2, "--data takes a folder"),
        (&["token", "create", "two words"], 2, "cannot name a token"),
        (&["token", "revoke", "nobody"], 2, "no token is named"),
        (&["serve", "--listen", "127.0.0.1"], 2, "is not an address with a port"),
        (&["serve", "--listen", &taken.local_addr().unwrap().to_string()], 3, "is already in use"),
    ];
    for (args, code, words) in cases {
        let run = regminer.run(&[&["--json"], args].concat()).exits(code).says(words);
        assert_eq!((run.stdout.as_str(), run.stderr.lines().count()), ("", 1), "{}", run.stderr);
    }
    assert_eq!(regminer.json(&["search"])["hits"], json!([]));
    assert!(!regminer.data().exists());
}

#[test]
fn search_and_show_print_records_as_json_or_as_harmless_text() {
    let regminer = Regminer::new();
    let loud = record("Quieten \u{1b}[2J the reader");
    put_records(
        &Store::open(regminer.data()).unwrap(),
        (0..30).map(|at| record(&at.to_string())).chain([loud.clone()]),
    );
    let id = format!("{:.6}", loud.id);

    assert_eq!(regminer.json(&["show", &id]), json!(loud));
    assert_eq!(regminer.json(&["search", "quieten", "readers"])["hits"], json!([loud]));
    let count = |args: &[&str]| regminer.json(args)["hits"].as_array().unwrap().len();
    assert_eq!((count(&["search"]), count(&["search", "--offset", "29", "--limit", "5"])), (31, 2));
    for args in [["show", &id], ["search", "reader"]] {
        let text = regminer.run(&args).exits(0).stdout;
        assert!(text.contains("Quieten \u{fffd}[2J the reader") && !text.contains('\u{1b}'), "{text}");
    }
    regminer.run(&["show", &id, "--timeline"]).exits(2).says("has no timeline");
}

#[test]
fn a_closed_pipe_is_no_error_and_a_full_disk_is() {
    let regminer = Regminer::new();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    assert_eq!(Run::of(regminer.command(&["search", "--json"]).stdout(writer)).exits(0).stderr, "");
    let full = fs::File::options().write(true).open("/dev/full").unwrap();
    Run::of(regminer.command(&["search", "--json"]).stdout(full)).exits(3).says("cannot write the output");
}
