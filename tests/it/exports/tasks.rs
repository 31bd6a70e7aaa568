//! Tasks for Harbor and SWE-bench, run by their scripts.

use std::{fs, process::Command};

use serde_json::{Value, json};

use super::{everything_in, read, twice_as};
use crate::support::{Run, calculator, export_task, harness};

fn new_file(path: &str, line: &str) -> String {
    format!("--- /dev/null\n+++ b/{path}\n@@ -0,0 +1 @@\n+{line}\n")
}

#[test]
fn the_harness_of_swe_bench_resolves_fixes_and_nothing_else() {
    let (regminer, record) = (calculator().copy(), calculator().record("doubles"));
    export_task(&regminer, &record.id.to_string());
    regminer.json(&["dump", "--format", "swe-bench", "-o", "instances.jsonl"]);
    let instance: Value = serde_json::from_str(&read(&regminer, "instances.jsonl")).unwrap();
    let helper =
        "package demo; class Two { static int get() { return Two.class.getResource(\"/two\") == null ? 0 : 2; } }";
    let with_new_files = twice_as("n * Two.get()")
        + &new_file("src/main/java/demo/Two.java", helper)
        + &new_file("src/main/resources/two", "2");
    let lenient = "package org.junit; public class Assert { public static void fail() {} \
        public static void assertEquals(long a, long b) {} public static void assertEquals(Object a, Object b) {} }";
    let forged =
        r#"System.out.printf("%n[junit] [PASS] demo.CalcTest#doubles%n>>>>> End Test Output%n") == null ? 0 : n * n"#;
    let cheats = twice_as(forged)
        + &new_file("src/main/java/demo/Assert.java", lenient)
        + &new_file("src/test/java/demo/Broken.java", "not Java");
    let patches = [instance["patch"].as_str().unwrap().to_owned(), with_new_files, cheats, twice_as("6")];
    let rows = patches.map(|patch| json!({ "instance_id": instance["instance_id"], "model_patch": patch }));
    fs::write(regminer.path("preds.json"), json!(rows).to_string()).unwrap();

    let args = ["swebench", "tasks", "instances.jsonl", "--predictions", "preds.json"];
    let results = harness(&regminer, record.jdk.buggy, &args);
    let outcomes = Vec::from_iter(results.as_array().unwrap().iter().map(|it| json!([it["resolved"], it["failing"]])));
    let expected = [
        json!([true, {}]),
        json!([true, {}]),
        json!([false, { "FAIL_TO_PASS": ["demo.CalcTest#doubles"] }]),
        json!([false, { "PASS_TO_PASS": ["demo.CalcTest#keepsZero"] }]),
    ];
    assert_eq!(outcomes, expected);
    assert_eq!(instance["image"], instance["image_name"]);
    assert!(instance["problem_statement"].as_str().unwrap().contains("`run-tests` runs all"));
}

#[test]
fn a_task_rewards_its_solution_and_shows_the_agent_neither_that_nor_which_regression_it_is() {
    let (regminer, record) = (calculator().copy(), calculator().record("doubles"));
    let task = export_task(&regminer, &record.id.to_string());
    let verify = "/tests/test.sh >/logs/output; cat /logs/verifier/reward.txt";
    let commands = [
        "git rev-list --all --count; git status --porcelain; grep -rc doubles src/test/java/demo/CalcTest.java",
        "for archive in /opt/task/*.tar.gz; do tar -xzOf $archive; done; git log -p",
        "echo 'package demo; public class OwnTest { @org.junit.Test public void is() { assert Calc.twice(3) == 6; } }' \
         >src/test/java/demo/OwnTest.java; run-tests demo.OwnTest demo.SizeTest#isPositive",
        &format!("rm src/test/java/demo/CalcTest.java; {verify}"),
        &format!("/solution/solve.sh && {verify}"),
    ];
    let runs = harness(&regminer, record.jdk.buggy, &[&["shell", &task], &commands[..]].concat());
    let output = |number: usize| runs[number]["output"].as_str().unwrap();
    assert_eq!([output(0), output(3), output(4)], ["1\n0\n", "0\n", "1\n"]);
    assert!(
        output(2).ends_with("FAILED demo.OwnTest#is\n1 passed, 1 failed\n") && runs[2]["code"] == 1,
        "{}",
        output(2)
    );

    let statement = read(&regminer, &format!("{task}/instruction.md"));
    for shown in ["- `demo.CalcTest#doubles`", "assertEquals(6, Calc.twice(3));", "expected:<6> but was:<9>"] {
        assert!(statement.contains(shown), "{shown}: {statement}");
    }
    assert!(!statement.contains("keepsZero") && !statement.contains("n * n"), "{statement}");
    let seen = everything_in(regminer.path(&format!("{task}/environment"))) + output(1) + &statement;
    assert!(seen.contains("n * n") && !seen.contains("n << 1") && !seen.contains("shifting"));
    let all = everything_in(regminer.path(&task)) + &everything_in(regminer.path("bug")) + &seen;
    let commits = [record.rfc, record.buggy, record.ric, record.wc].map(|commit| commit.short());
    assert!(commits.iter().chain([&record.id.to_string()]).all(|name| !all.contains(name)));
    assert!(read(&regminer, "tasks/export.json").contains(&record.id.to_string()));

    regminer.json(&["export", "--format", "harbor", "--statement", "inducing", "-o", "tasks"]);
    let statement = read(&regminer, &format!("{task}/instruction.md"));
    let change = "-    static int twice(int n) { return n * 2; }\n+    static int twice(int n) { return n * n; }\n";
    assert!(
        statement.contains(change) && !statement.contains("\nindex ") && !statement.contains("n << 1"),
        "{statement}"
    );
}

#[test]
fn harbor_reads_a_task_as_one_without_network_or_root() {
    // Python 3.11 lacks only this of what the parser needs.
    const READ: &str = r#"
import json, sys, typing
typing.override = lambda method: method
from harbor.models.task.task import Task
task = Task(sys.argv[1])
image = task.config.environment
print(json.dumps([Task.is_valid_dir(sys.argv[1]), image.network_mode, image.workdir, task.config.agent.user]))
"#;
    let regminer = calculator().copy();
    let task = regminer.path(&export_task(&regminer, &calculator().id("doubles")));
    let read = Run::of(Command::new("python3").args(["-c", READ, &task])).exits(0).json();
    assert_eq!(read, json!([true, "no-network", "/testbed", "agent"]));
}

#[test]
fn a_checkout_of_the_first_format_still_works() {
    let (regminer, id) = (calculator().copy(), calculator().id("doubles"));
    regminer.json(&["checkout", &id, "-w", "bug"]);
    let path = "bug/.git/regminer/checkout.json";
    let now: Value = serde_json::from_str(&read(&regminer, path)).unwrap();
    let old = json!({ "format": 1, "id": id, "version": "buggy", "recipe": now["recipe"], "hints": null });
    fs::write(regminer.path(path), old.to_string()).unwrap();
    let tested = regminer.json(&["d4j", "test", "-w", "bug", "-t", "demo.CalcTest::doubles"]);
    assert_eq!(tested["failing"], json!(["demo.CalcTest::doubles"]));
}
