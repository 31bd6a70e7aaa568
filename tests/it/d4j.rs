//! Defects4J's command line.

use std::{env, fs, os::unix::fs::symlink, process::Command};

use regminer::store::Store;

use crate::support::{Regminer, Run, cache, calculator, put_records, record};

fn d4j(regminer: &Regminer, args: &str) -> Run {
    regminer.run(&[&["d4j"][..], &args.split(' ').collect::<Vec<_>>()].concat())
}

fn prints(regminer: &Regminer, args: &str) -> String {
    d4j(regminer, args).exits(0).stdout
}

#[test]
fn a_script_written_for_defects4j_works_unchanged() {
    let regminer = calculator().copy();
    fs::create_dir(regminer.path("bin")).unwrap();
    symlink(env!("CARGO_BIN_EXE_regminer"), regminer.path("bin/defects4j")).unwrap();
    let patch = "--- a/demo/Calc.java\n+++ b/demo/Calc.java\n@@ -3,3 +3,3 @@\n public class Calc {\n\
        -    static int twice(int n) { return n * n; }\n+    static int twice(int n) { return n + n; }\n     \
        static int size(int n) { return n < 0 ? -n : n; }\n";
    fs::write(regminer.path("fix.diff"), patch).unwrap();

    let mut script = Command::new("sh");
    script.args([concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/defects4j.sh"), &regminer.path("fix.diff")]);
    script.env("PATH", format!("{}:{}", regminer.path("bin"), env::var("PATH").unwrap()));
    script.env("REGMINER_DATA", regminer.data()).env("REGMINER_CACHE", cache()).current_dir(regminer.path(""));
    let run = Run::of(&mut script).exits(0).says("... OK\n");
    let expected = [
        "Failing tests: 1",
        "  - demo.CalcTest::doubles",
        "--- demo.CalcTest::doubles",
        "Tests run: 2,  Failures: 1",
        "OK (2 tests)",
        "Failing tests: 0",
        "Failing tests: 0",
    ];
    assert_eq!(run.stdout.lines().collect::<Vec<_>>(), expected);
}

#[test]
fn a_checkout_has_the_files_and_properties_of_defects4j_and_needs_no_store() {
    let regminer = calculator().copy();
    prints(&regminer, "checkout -p Demo -v 10001b -w bug");
    prints(&regminer, "checkout -p Demo -v 10001w -w working");
    let relevant = prints(&regminer, "query -p Demo -q classes.relevant.src,classes.relevant.test,tests.relevant");
    assert_eq!(relevant, "10001,\"demo.Calc\",\"demo.CalcTest\",\"demo.CalcTest;demo.SizeTest\"\n");
    fs::remove_dir_all(regminer.data()).unwrap();
    let read = |name: &str| fs::read_to_string(regminer.path(&format!("bug/{name}"))).unwrap();
    assert!(read(".defects4j.config").ends_with("\npid=Demo\nvid=10001b\n"));
    assert!(read("defects4j.build.properties").contains("\nd4j.tests.trigger=demo.CalcTest::doubles\n"));
    for (property, value) in [
        ("classes.modified", "demo.Calc"),
        ("classes.relevant", "demo.Calc"),
        ("dir.bin.classes", "target/classes"),
        ("dir.bin.tests", "target/test-classes"),
        ("dir.src.tests", "src/test/java"),
        ("tests.all", "demo.CalcTest\ndemo.RottenTest\ndemo.SizeTest\ndemo.TextTest"),
        ("tests.relevant", "demo.CalcTest\ndemo.SizeTest"),
    ] {
        assert_eq!(prints(&regminer, &format!("export -w bug -p {property}")), value);
    }
    assert_eq!(prints(&regminer, "test -w working"), "Failing tests: 0\n");

    let covered = d4j(&regminer, "coverage -w bug -r").exits(0).says("Some tests failed");
    assert!(covered.stdout.starts_with("       Lines total: 4\n     Lines covered: 2\n"), "{covered:?}");
    assert_eq!(read("summary.csv"), "LinesTotal,LinesCovered,ConditionsTotal,ConditionsCovered\n4,2,2,1\n");
    assert!(
        read("coverage.xml").contains(r#"<line number="5" hits="1" branch="true" condition-coverage="50% (1/2)"/>"#)
    );
    assert!(read("failing_tests").starts_with("--- demo.CalcTest::doubles\njava.lang.AssertionError: expected:<6>"));
    let mut all: Vec<_> = read("all_tests").lines().map(str::to_owned).collect();
    all.sort();
    assert_eq!(all, ["doubles(demo.CalcTest)", "isPositive(demo.SizeTest)", "keepsZero(demo.CalcTest)"]);

    fs::create_dir(regminer.path("demo")).unwrap();
    let generated =
        "package demo;\npublic class Made { @org.junit.Test public void t() { assert Calc.twice(1) == 2; } }";
    fs::write(regminer.path("demo/Made.java"), generated).unwrap();
    Run::of(Command::new("tar").args(["-czf", "suite.tar.gz", "demo"]).current_dir(regminer.path(""))).exits(0);
    assert_eq!(prints(&regminer, "test -w bug -s suite.tar.gz"), "Failing tests: 1\n  - demo.Made::t\n");

    d4j(&regminer, "test -w bug -t demo.CalcTest::dubles")
        .exits(1)
        .says("... OK\nRunning ant (run")
        .says("did not run");
    assert!(!regminer.data().exists());
}

#[test]
fn numbers_never_shift_and_a_withdrawn_bug_is_deprecated() {
    let regminer = Regminer::new();
    let (first, mut older) = (record("First"), record("Older"));
    older.dates.rfc = "2001-01-01T00:00:00Z".parse().unwrap();
    put_records(&Store::open(regminer.data()).unwrap(), [first.clone()]);
    assert_eq!(prints(&regminer, "bids -p Unit"), "10001\n");
    put_records(&Store::open(regminer.data()).unwrap(), [older.clone()]);
    let rows = format!("10001,{},NA\n10002,{},NA\n", first.rfc, older.rfc);
    assert_eq!(prints(&regminer, "query -p Unit -q bug.id,revision.id.fixed,deprecated.reason"), rows);
    let info = prints(&regminer, "info -p Unit -b 10002");
    assert!(
        info.contains("Number of bugs: 2\n") && info.contains(" - demo.UnitTest::works\n   --> java.lang."),
        "{info}"
    );

    regminer.json(&["snapshot", "both"]);
    regminer.json(&["annotate", &first.id.to_string(), "--withdraw", "=wrong, really"]);
    let listed = ["", " -D", " -A", " --snapshot both"].map(|flag| prints(&regminer, &format!("bids -p Unit{flag}")));
    assert_eq!(listed, ["10002\n", "10001\n", "10001\n10002\n", "10001\n10002\n"]);
    assert_eq!(prints(&regminer, "query -p Unit -D -q deprecated.reason"), "10001,\"'=wrong, really\"\n");

    for (args, words) in [
        ("checkout -p Unit -v 10001b -w bug", "deprecated: =wrong"),
        ("checkout -p Unit -v 7b -w bug", "no bug 7"),
        ("checkout -p Unit -v 10002 -w bug", "as in 1b"),
        ("bids -p Absent", "no project"),
        ("pids --snapshot absent", "no snapshot"),
        ("query -p Unit -q colour", "revision.id.fixed"),
        ("compile", "not a valid working directory"),
        ("mutation", "unrecognized"),
    ] {
        d4j(&regminer, args).exits(1).says(words);
    }
    regminer.run(&["--json", "d4j", "bids"]).exits(1).says("-p");
}
