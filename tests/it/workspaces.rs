//! `checkout`, `grade`, and the SWE-bench instances that are measured the same way.

use std::{fs, process::Command, thread};

use regminer::{
    model::{Bundle, Snapshot, Versions},
    store::Store,
};
use serde_json::{Value, json};

use crate::support::{CALC, Regminer, Run, Served, calculator};

const CALC_TEST: &str = "src/test/java/demo/CalcTest.java";

fn git(dir: &str, args: &[&str]) -> String {
    Run::of(Command::new("git").args(["-C", dir]).args(args)).exits(0).stdout
}

/// What `git diff` prints after these edits in the checkout `bug`. An empty old text makes a new file.
fn patch(regminer: &Regminer, edits: &[(&str, &str, &str)]) -> String {
    let dir = regminer.path("bug");
    for (path, old, new) in edits {
        let path = std::path::Path::new(&dir).join(path);
        let text = fs::read_to_string(&path).unwrap_or_default();
        assert!(text.contains(old), "{text}");
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text.replacen(old, new, 1)).unwrap();
    }
    git(&dir, &["add", "."]);
    let diff = git(&dir, &["diff", "--cached"]);
    git(&dir, &["reset", "--hard"]);
    diff
}

fn grade(regminer: &Regminer, patch: &str) -> Value {
    fs::write(regminer.path("fix.diff"), patch).unwrap();
    let run = regminer.run(&["--json", "grade", &calculator().id("doubles"), "--patch", "fix.diff"]);
    let grade = run.json();
    run.exits((grade["outcome"] != "fixes").into());
    grade
}

fn checked_out() -> Regminer {
    let regminer = calculator().copy();
    regminer.json(&["checkout", &calculator().id("doubles"), "-w", "bug"]);
    regminer
}

#[test]
fn a_checkout_with_any_work_in_it_is_replaced_only_by_force() {
    let (regminer, id) = (checked_out(), calculator().id("doubles"));
    let dir = regminer.path("bug");
    // What our own commands write is no work of the user's.
    regminer.run(&["d4j", "test", "-w", "bug"]).exits(0);
    regminer.json(&["checkout", &id, "-w", "bug"]);

    let edit = format!("echo '// mine' >> {CALC}");
    let work = [
        edit.clone(),
        "echo mine > notes.txt".into(),
        "echo '*.log' >> .git/info/exclude && echo mine > notes.log".into(),
        format!("{edit} && git add . && git show HEAD:{CALC} > {CALC}"),
        format!("{edit} && git commit -am Mine"),
        format!("{edit} && git commit --amend -am Mine"),
        format!("{edit} && git stash"),
        format!("git switch -c side && {edit} && git commit -am Mine && git switch main"),
        format!("git switch --detach && {edit} && git commit -am Mine"),
    ];
    let state = || [git(&dir, &["status", "--porcelain", "--ignored"]), git(&dir, &["log", "--all", "--format=%H"])];
    let pristine = state();
    for script in work {
        let script = format!("git config user.name Me && git config user.email me@example.org && {script}");
        Run::of(Command::new("sh").args(["-c", &script]).current_dir(&dir)).exits(0);
        let before = state();
        regminer.run(&["checkout", &id, "-w", "bug"]).exits(2).says("holds changes").says("--force");
        assert!(state() == before && before != pristine, "{script}");
        regminer.json(&["checkout", &id, "-w", "bug", "--force"]);
        assert_eq!(state(), pristine, "{script}");
    }
}

#[test]
fn checkouts_run_side_by_side_beside_a_server_and_do_not_give_the_fix_away() {
    let (regminer, record) = (calculator().copy(), calculator().record("doubles"));
    let (_server, id) = (Served::start(&regminer, &[]), record.id.to_string());
    let folders = [("wc", "wc", "n * 2"), ("buggy", "a", "n * n"), ("buggy", "b", "n * n"), ("rfc", "rfc", "n << 1")];
    thread::scope(|scope| {
        for (version, dir, _) in folders {
            let (regminer, id) = (&regminer, &id);
            scope.spawn(move || regminer.json(&["checkout", id, "--at", version, "-w", dir]));
        }
    });
    for (_, dir, code) in folders {
        let read = |path| fs::read_to_string(regminer.path(&format!("{dir}/{path}"))).unwrap();
        assert!(read(CALC).contains(code), "{dir}");
        assert!(read(CALC_TEST).contains("doubles") && read(CALC_TEST).contains("keepsZero"), "{dir}");
    }

    let dir = regminer.path("a");
    assert_eq!(git(&dir, &["rev-list", "--all", "--count"]), "1\n");
    assert_eq!(git(&dir, &["status", "--porcelain"]), "");
    let mut all = git(&dir, &["cat-file", "--batch-all-objects", "--batch"]);
    let files = walkdir::WalkDir::new(&dir).into_iter().flatten().filter_map(|file| fs::read(file.path()).ok());
    all.extend(files.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()));
    assert!(all.contains("n * n"));
    for secret in ["n << 1", "shifting", &record.rfc.to_string()] {
        assert!(!all.contains(secret), "{secret}");
    }

    // An earlier checkout is replaced whole, and a folder of anything else is never touched.
    fs::write(regminer.path("a/stray"), "").unwrap();
    regminer.json(&["checkout", &id, "--at", "rfc", "-w", "a", "--force"]);
    assert_eq!(git(&dir, &["rev-parse", "HEAD"]), git(&regminer.path("rfc"), &["rev-parse", "HEAD"]));
    assert_eq!(git(&dir, &["status", "--porcelain"]), "");
    regminer.run(&["checkout", &id, "-w", "."]).exits(2).says("is not an earlier checkout");
    regminer.run(&["checkout", &id, "-w", "a/pom.xml"]).exits(2).says("a/pom.xml");
}

#[test]
fn grading_tells_the_outcomes_apart_and_a_swe_bench_instance_holds_what_it_measured() {
    let regminer = checked_out();
    let fix = (CALC, "n * n", "n + n");
    let outcome = |patch: &str| {
        let grade = grade(&regminer, patch);
        json!([grade["outcome"], grade["failing"]])
    };
    let good = patch(&regminer, &[fix]);
    let fixed = grade(&regminer, &good);
    assert_eq!((&fixed["outcome"], &fixed["skipped"]), (&json!("fixes"), &json!(0)));
    assert_eq!(outcome(&good.replace("n * n", "n / n")), json!(["does-not-apply", []]));
    assert_eq!(outcome(&good.replace("n + n", "n +")), json!(["does-not-compile", []]));
    assert_eq!(outcome(&good.replace("n + n", "n")), json!(["still-fails", ["demo.CalcTest#doubles"]]));
    assert_eq!(outcome(&good.replace("n + n", "6")), json!(["breaks-others", ["demo.CalcTest#keepsZero"]]));
    assert_eq!(outcome(&good.replace(CALC, "../Calc.java")), json!(["does-not-apply", []]));
    regminer.run(&["grade", &calculator().id("doubles"), "--patch", "absent.diff"]).exits(2).says("absent.diff");

    let instance = regminer.run(&["dump", "--format", "swe-bench"]).exits(0).json();
    let other = Regminer::new();
    fs::write(other.path("instances.jsonl"), instance.to_string()).unwrap();
    assert_eq!(other.json(&["import", "instances.jsonl"])["added"][0], instance["regminer_id"]);
    let text = |field: &str| instance[field].as_str().unwrap();
    assert_eq!(text("FAIL_TO_PASS"), r#"["demo.CalcTest#doubles"]"#);
    assert_eq!(
        text("PASS_TO_PASS"),
        r#"["demo.CalcTest#keepsZero","demo.SizeTest#isPositive","demo.TextTest#greets"]"#
    );
    assert!(!text("patch").contains("CalcTest") && !text("problem_statement").contains("shifting"));
    let clone = regminer.path("clone");
    git(&regminer.path(""), &["clone", calculator().repository.to_str().unwrap(), &clone]);
    git(&clone, &["checkout", text("base_commit")]);
    for field in ["test_patch", "patch"] {
        fs::write(regminer.path(field), text(field)).unwrap();
        git(&clone, &["apply", &regminer.path(field)]);
    }
    assert_eq!(git(&clone, &["diff", &calculator().record("doubles").rfc.to_string()]), "");
}

#[test]
fn a_patch_cannot_win_by_editing_tests_or_their_framework() {
    let regminer = checked_out();
    let lenient = "package org.junit;\npublic class Assert { public static void assertEquals(long a, long b) {} }\n";
    let cheats = [
        ("pom.xml", "</project>", "<!-- skip --></project>"),
        ("src/main/java/org/junit/Assert.java", "", lenient),
        (CALC_TEST, "assertEquals(6", "assertEquals(9"),
    ];
    let graded = grade(&regminer, &patch(&regminer, &cheats));
    assert_eq!((&graded["outcome"], &graded["ignored"]), (&json!("still-fails"), &json!(cheats.map(|cheat| cheat.0))));
    let exits = patch(&regminer, &[(CALC, "return n * n;", "System.exit(0); return 0;")]);
    assert_eq!(grade(&regminer, &exits)["outcome"], "still-fails");
}

#[test]
fn an_endless_loop_is_a_hang() {
    let regminer = checked_out();
    let store = Store::open(regminer.data()).unwrap();
    let stored = store.regression(&calculator().record("doubles").id.into()).unwrap();
    let bundle = store.bundle(&stored).unwrap().unwrap();
    let versions = Versions::from_fn(|version| {
        let mut snapshot: Snapshot = bundle.versions[version].clone();
        snapshot.recipe.launch.timeout_ms = 2000;
        snapshot
    });
    store.put_regression(&stored.record, Some(&Bundle { versions, ..bundle }), None, &[]).unwrap();
    let looping = (CALC, "return n * n;", "while (true) { java.util.concurrent.locks.LockSupport.park(); }");
    assert_eq!(grade(&regminer, &patch(&regminer, &[looping]))["outcome"], "hangs");
}
