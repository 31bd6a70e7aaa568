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

use regminer::model::{CommitId, Framework};
use serde_json::Value;

use crate::support::{GATE, Project, Regminer};

struct Gated {
    project: Project,
    wc: CommitId,
    ric: CommitId,
}

/// A regression with only one working commit. Each version has a gate of its name.
fn gated() -> Gated {
    let mut project = Project::maven(Framework::Junit4);
    let calc = |version: &str, body: &str| format!(r#"static int twice(int n) {{ Gate.pass("{version}"); {body} }}"#);
    project.class("Gate", GATE).class("Calc", &calc("first", "return 0;")).commit("Start");
    let wc = project.class("Calc", &calc("wc", "return n * 2;")).commit("Add twice");
    let ric = project.class("Calc", &calc("ric", "return n * n;")).commit("Break twice");
    project.class("Calc", &calc("rfc", "return n + n;"));
    project.test("CalcTest", &[("doubles", "assertEquals(6, Calc.twice(3));")]).commit("Fix twice");
    Gated { project, wc, ric }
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
