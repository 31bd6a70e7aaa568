//! `regminer bisect`, on a working copy with a failing test and no fix.

use std::{fs, path::Path, time::SystemTime};

use regminer::model::{CommitId, Framework};
use serde_json::json;
use walkdir::WalkDir;

use crate::support::{GATE, Gate, Project, Regminer};

const CALC: &str = "src/main/java/demo/Calc.java";

fn calc<'p>(project: &'p mut Project, twice: &str) -> &'p mut Project {
    project.class("Calc", &format!("static int twice(int n) {{\n        return {twice};\n    }}"))
}

/// Writes an uncommitted test class, each of whose tests is one statement.
fn write_tests(dir: &Path, tests: &[(&str, &str)]) {
    let methods: String =
        tests.iter().map(|(name, body)| format!("@org.junit.Test public void {name}() {{ {body} }}\n")).collect();
    let source = format!("package demo;\nimport static org.junit.Assert.*;\npublic class CalcTest {{\n{methods}}}\n");
    fs::create_dir_all(dir.join("src/test/java/demo")).unwrap();
    fs::write(dir.join("src/test/java/demo/CalcTest.java"), source).unwrap();
}

/// Every file and folder, those of Git too, with its size and the time of its last change.
fn state(dir: &Path) -> Vec<(String, u64, SystemTime)> {
    let entries = WalkDir::new(dir).sort_by_file_name().into_iter().map(Result::unwrap);
    let facts = |path: &Path, meta: fs::Metadata| (path.display().to_string(), meta.len(), meta.modified().unwrap());
    entries.map(|entry| facts(entry.path(), entry.path().symlink_metadata().unwrap())).collect()
}

#[test]
fn it_names_the_latest_break_and_its_line_and_touches_nothing() {
    let mut project = Project::maven(Framework::Junit4);
    let oldest = calc(&mut project, "n * 2").commit("Add twice");
    let older_break = calc(&mut project, "0").commit("Break twice");
    let wc = calc(&mut project, "n + n").commit("Repair twice");
    let ric = calc(&mut project, "n * n").class("Other", "int unrelated;").commit("Square");
    calc(&mut project, "n *").commit("Garble");
    calc(&mut project, "n * n").commit("Build again");
    let dir = project.work_tree();
    let tests = [("doubles", "assertEquals(6, Calc.twice(3));"), ("triples", "assertEquals(15, Calc.twice(5));")];
    write_tests(dir, &[tests[0], tests[1], ("squares", "assertEquals(9, Calc.twice(3));")]);
    fs::create_dir_all(dir.join("target/classes/demo")).unwrap();
    fs::write(dir.join("target/classes/demo/Calc.class"), "stale").unwrap();
    let before = state(dir);

    let regminer = Regminer::new();
    let below = dir.join("src");
    let bisect =
        |args: &[&str]| regminer.run(&[&["--json", "bisect", "-C", below.to_str().unwrap(), "--test"], args].concat());
    let found = bisect(&["CalcTest#doubles", "--good", &oldest.to_string()]).exits(0).json();
    let commits = [&found["ric"], &found["wc"], &found["ric_exact"], &found["ric_candidates"]];
    assert_eq!(commits, [&json!(ric), &json!(wc), &json!(true), &json!([ric])]);
    let patch = found["critical"]["patch"].as_str().unwrap();
    assert!(patch.contains("+        return n * n;") && !patch.contains("Other"), "{patch}");

    assert_eq!(bisect(&["CalcTest#doubles", "--quick", "--no-critical"]).exits(0).json()["wc"], json!(wc));
    let never = bisect(&["demo.CalcTest#triples"]).exits(1).json();
    assert_eq!([&never["ric"], &never["wc"], &never["critical"]], [&json!(null); 3]);
    bisect(&["demo.CalcTest#squares"]).exits(2).says("does not fail in the working copy");
    bisect(&["demo.AbsentTest#doubles"]).exits(2).says("declares the class demo.AbsentTest");
    bisect(&["CalcTest#doubles", "--good", &older_break.to_string()]).exits(2).says("does not pass at the commit");
    assert_eq!(state(dir), before);
    assert!(!regminer.data().exists());

    fs::write(dir.join(CALC), fs::read_to_string(dir.join(CALC)).unwrap().replace("n * n", "n - n")).unwrap();
    let own = bisect(&["CalcTest#squares"]).exits(0).json();
    assert_eq!([&own["ric"], &own["uncommitted"]], [&json!(null), &json!(true)]);
    assert!(own["critical"]["patch"].as_str().unwrap().contains("+        return n - n;"));
}

/// The gates stand in for chance: every third run fails at each.
#[test]
fn it_takes_a_race_and_a_test_that_also_fails_at_random() {
    let mut project = Project::maven(Framework::Junit4);
    project.class("Gate", GATE).class("Race", "static boolean wins() { Math.random(); return true; }");
    calc(&mut project, "n * 2").commit("Start");
    let race_ric = project.edit("Race", "true", r#"Gate.pass("race")"#).commit("Race");
    let calc_ric = calc(&mut project, "n * n").commit("Square");
    project.file("NEWS", "").commit("Tell the news");
    let noisy = r#"Math.random(); assertTrue("noise", Gate.pass("noise")); assertEquals(6, Calc.twice(3));"#;
    write_tests(project.work_tree(), &[("wins", "assertTrue(Race.wins());"), ("doubles", noisy)]);

    let ric_of = |test: &str| -> CommitId {
        let mut runs = 0_u32;
        let regminer = Regminer::new();
        let run = regminer.start(&["bisect", "-C", project.source(), "--test", test, "--no-critical"]).finish_with(
            |gate: Gate| {
                runs += 1;
                if runs.is_multiple_of(3) { gate.open_to_fail() } else { gate.open() }
            },
        );
        serde_json::from_value(run.exits(0).json()["ric"].take()).unwrap()
    };
    assert_eq!([ric_of("CalcTest#wins"), ric_of("CalcTest#doubles")], [race_ric, calc_ric]);
}
