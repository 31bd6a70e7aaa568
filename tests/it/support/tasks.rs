//! Runs exported tasks in a sandbox that is laid out as their image.

use std::process::Command;

use serde_json::Value;

use super::{Regminer, Run};

/// Exports one regression to `tasks`, and gives its folder. It is also checked out to `bug`.
pub fn export_task(regminer: &Regminer, id: &str) -> String {
    regminer.json(&["checkout", id, "-w", "bug"]);
    let exported = regminer.json(&["export", &format!("id:{id}"), "--format", "harbor", "-o", "tasks"]);
    format!("tasks/{}", exported["regressions"][0]["path"].as_str().unwrap())
}

/// What `benches/harnesses.py` prints, on the JDK of the checkout `bug`.
pub fn harness(regminer: &Regminer, jdk: u32, args: &[&str]) -> Value {
    let home = regminer.run(&["d4j", "export", "-p", "java.home", "-w", "bug"]).exits(0).stdout;
    let mut python = Command::new("python3");
    python.args([concat!(env!("CARGO_MANIFEST_DIR"), "/benches/harnesses.py"), "--jdk", &format!("{jdk}={home}")]);
    Run::of(python.args(args).current_dir(regminer.path(""))).exits(0).json()
}
