//! What is left after a kill, a full disk or damaged files, and what `doctor`, `backup` and `restore` make of it.

mod backups;
mod clones;
mod damage;
mod disk;
mod exports;
mod foreign;
mod formats;
mod fuzz;
mod journal;
mod kills;
mod limits;
mod machine;

use std::fs;

use serde_json::Value;

use crate::support::Regminer;

fn descendants(process: &str) -> Vec<String> {
    let threads = fs::read_dir(format!("/proc/{process}/task")).into_iter().flatten().flatten();
    let children: String = threads.filter_map(|it| fs::read_to_string(it.path().join("children")).ok()).collect();
    children.split_whitespace().flat_map(|child| [descendants(child), vec![child.to_owned()]].concat()).collect()
}

/// The state and the detail of one of `doctor`'s checks.
fn check(report: &Value, name: &str) -> (String, String) {
    let check = report["checks"].as_array().unwrap().iter().find(|check| check["name"] == name).unwrap();
    (check["state"].as_str().unwrap().into(), check["detail"].as_str().unwrap().into())
}

/// `doctor`, with a cache that no other test changes.
fn doctor(regminer: &Regminer, options: &[&str], code: i32) -> Value {
    regminer.run(&[&["--json", "--cache", &regminer.path("cache"), "doctor"], options].concat()).exits(code).json()
}
