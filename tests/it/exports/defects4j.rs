//! What tools that were written for Defects4J read of it. Each check is named after the tool that relies on it.

use std::{env, fs, process::Command};

use regminer::store::Store;

use super::read;
use crate::support::{CALC, Regminer, Run, calculator, put_records, record};

const PROJECT: &str = "home/framework/projects/Demo";

/// Runs a line of shell that knows only the home.
fn shell(regminer: &Regminer, dir: &str, line: &str) -> Run {
    let mut shell = Command::new("bash");
    shell.env("PATH", format!("{}:{}", regminer.path("home/framework/bin"), env::var("PATH").unwrap()));
    Run::of(shell.args(["-eo", "pipefail", "-c", line]).current_dir(regminer.path(dir)))
}

#[test]
fn the_exported_home_has_what_the_tools_read() {
    let (regminer, bug) = (calculator().copy(), calculator().record("doubles"));
    let mut same_project = record("Other");
    same_project.project.clone_from(&bug.project);
    same_project.dates.rfc = "2040-01-01T00:00:00Z".parse().unwrap();
    put_records(&Store::open(regminer.data()).unwrap(), [record("Unit"), same_project]);
    regminer.json(&["export", &format!("id:{}", bug.id), "--format", "defects4j", "-o", "home"]);
    let prints = |dir, line: &str| shell(&regminer, dir, line).exits(0).stdout;
    let file = |path: &str| read(&regminer, &format!("{PROJECT}/{path}"));

    // RepairBench opens the patch of every bug that is listed, and takes the cause from behind the test's name.
    assert_eq!(prints("", "defects4j pids; defects4j bids -p Demo"), "Demo\n10001\n");
    let causes = prints("", "defects4j query -p Demo -q tests.trigger,tests.trigger.cause");
    assert!(causes.starts_with("10001,\"demo.CalcTest::doubles\",\"demo.CalcTest::doubles --> java.lang."), "{causes}");
    let patch = file("patches/10001.src.patch");
    assert!(patch.starts_with(&format!("diff --git a/{CALC} b/{CALC}\n")) && !patch.contains("CalcTest"), "{patch}");
    prints(
        "",
        &format!(
            "defects4j checkout -p Demo -v 10001f -w fixed; git -C fixed apply ../{PROJECT}/patches/10001.src.patch"
        ),
    );
    assert!(read(&regminer, &format!("fixed/{CALC}")).contains("n * n"));

    // RepairAgent
    let faulty = "demo/Calc.java#4#    static int twice(int n) { return n * n; }\n";
    assert_eq!(read(&regminer, "home/buggy-lines/Demo-10001.buggy.lines"), faulty);
    assert!(
        prints("", "defects4j info -p Demo -b 10001")
            .contains("Root cause in triggering tests:\n - demo.CalcTest::doubles\n")
    );

    // Scripts for GZoltar
    let lists =
        ["loaded_classes/10001.src", "loaded_classes/10001.test", "modified_classes/10001.src", "relevant_tests/10001"];
    assert_eq!(lists.map(file), ["demo.Calc\n", "demo.CalcTest\n", "demo.Calc\n", "demo.CalcTest\ndemo.SizeTest\n"]);
    assert!(
        file("trigger_tests/10001").starts_with("--- demo.CalcTest::doubles\njava.lang.AssertionError: expected:<6>")
    );

    // LIBRO finds the home from the command, and moves between the tags of one checkout.
    let row = prints("", r#"cat "$(dirname "$(which defects4j)")/../../framework/projects/Demo/commit-db""#);
    assert_eq!(row, format!("10001,{},{},UNKNOWN,UNKNOWN\n", bug.buggy, bug.rfc));
    assert!(file("active-bugs.csv").ends_with(&format!("report.url\n{row}")));
    shell(&regminer, "", "defects4j checkout -p Demo -v 10001b -w bug")
        .exits(0)
        .says("Check out program version: Demo-10001b..");
    let at = |tag: &str, line: &str| prints("bug", &format!("git checkout -q D4J_Demo_10001_{tag}; {line}"));
    let test = "defects4j test -t demo.CalcTest::doubles";
    assert_eq!(at("FIXED_VERSION", test), "Failing tests: 0\n");
    assert_eq!(
        at("POST_FIX_REVISION", &format!("grep -c 'n << 1' {CALC}; git commit -q --allow-empty -m Mine")),
        "1\n"
    );
    let without_test = "defects4j compile; defects4j export -p tests.all; grep -rl doubles src || true";
    assert_eq!(at("PRE_FIX_REVISION", without_test), "demo.CalcTest\ndemo.RottenTest\ndemo.SizeTest\ndemo.TextTest");
    assert_eq!(at("BUGGY_VERSION", test), "Failing tests: 1\n  - demo.CalcTest::doubles\n");
    let tags = prints("", "REGMINER_D4J_TAGS=0 defects4j checkout -p Demo -v 10001b -w blind; git -C blind tag");
    assert_eq!(tags, "D4J_Demo_10001_BUGGY_VERSION\n");

    // A folder of anything else, such as Defects4J itself, is never written to.
    fs::remove_file(regminer.path("home/export.json")).unwrap();
    regminer.run(&["export", "--format", "defects4j", "-o", "home"]).exits(2).says("is not an earlier export");
}

#[test]
fn steps_and_compile_errors_are_worded_as_by_ant() {
    let regminer = calculator().copy();
    let d4j =
        |args: &str| regminer.run(&Vec::from_iter(["d4j"].into_iter().chain(args.split(' ')).chain(["-w", "bug"])));
    let step = |target: &str, end: &str| format!("{:.<75} {end}\n", format!("Running ant ({target})"));
    d4j("checkout -p Demo -v 10001b").exits(0);
    assert_eq!(d4j("compile").exits(0).stderr, step("compile", "OK") + &step("compile.tests", "OK"));
    assert_eq!(d4j("test -r").exits(0).stderr, step("compile.tests", "OK") + &step("run.dev.tests", "OK"));
    d4j("export -p dir.src.tests").exits(0).says(&step("export.dir.src.tests", "OK"));

    // Each command starts from the classes of the one before, and a test that it need not compile again may be stale.
    let text = regminer.path("bug/src/main/java/demo/Text.java");
    let original = fs::read_to_string(&text).unwrap();
    fs::write(&text, original.replace("hello()", "hello(int n)")).unwrap();
    d4j("compile").exits(1).says("TextTest.java:");
    fs::write(&text, original).unwrap();

    let test = regminer.path("bug/src/test/java/demo/Made.java");
    fs::write(&test, "package demo;\nclass Made { int a = unknown; }").unwrap();
    let failed = d4j("compile").exits(1).says(&(step("compile", "OK") + &step("compile.tests", "FAIL")));
    // SimFix and RepairAgent
    let failed = failed.says("\nBUILD FAILED\n");
    // LIBRO
    let javac = Vec::from_iter(failed.stderr.lines().skip(2).filter_map(|line| line.strip_prefix("    [javac] ")));
    assert_eq!(javac[0], format!("{test}:2: error: cannot find symbol"));
    assert!(javac[1].contains("unknown") && javac.last() == Some(&"1 error"), "{javac:?}");
    assert_eq!(d4j("test").exits(1).says("\nBUILD FAILED\n").stdout, "");

    fs::write(regminer.path(&format!("bug/{CALC}")), "package demo;\nclass Calc {").unwrap();
    let failed = d4j("compile").exits(1).says("Calc.java:2: error");
    assert!(
        failed.stderr.starts_with(&step("compile", "FAIL")) && !failed.stderr.contains("compile.tests"),
        "{failed:?}"
    );
}
