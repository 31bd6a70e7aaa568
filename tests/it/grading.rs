//! Which tests `grade` and work folders run, and on which generated files.

use std::{fs, sync::LazyLock};

use regminer::{
    model::{Bundle, Framework, Snapshot, Versions},
    store::Store,
};
use serde_json::{Value, json};

use crate::support::{Mined, Pom, Project, Regminer};

const TEMPLATE: &str = "src/main/java-templates/demo/Limits.java";
const PLUGINS: &str = "<build><plugins>
    <plugin><groupId>org.codehaus.mojo</groupId><artifactId>templating-maven-plugin</artifactId><version>1.0.0</version>
      <executions><execution><goals><goal>filter-sources</goal></goals></execution></executions></plugin>
    <plugin><artifactId>maven-surefire-plugin</artifactId><version>3.2.5</version>
      <configuration><excludes><exclude>**/Manual*</exclude></excludes></configuration></plugin>
  </plugins></build>";
const DYNAMIC_SUITE: &str = r#"import junit.framework.*;
public class TableTest {
    public static Test suite() {
        TestSuite suite = new TestSuite();
        suite.addTest(new TestCase("row 1") { protected void runTest() { assertEquals(1, Parts.tabled()); } });
        return suite;
    }
}"#;

/// A Java 8 project whose `twice` regressed. Each method of `Parts` is checked by a test of another kind.
fn project() -> &'static Mined {
    static PROJECT: LazyLock<Mined> = LazyLock::new(|| {
        let mut project = Project::maven(Framework::Junit4);
        project.pom(&Pom::new(Framework::Junit4).dependency("org.mockito:mockito-core:5.12.0", "test").with(PLUGINS));
        let parts = ["mocked", "tabled", "closed", "manual"].map(|name| format!("static int {name}() {{ return 1; }}"));
        project.class("Parts", &parts.join("\n    ")).class("Calc", "static int twice(int n) { return n * 2; }");
        project.file(TEMPLATE, "package demo;\nclass Limits { static int max() { return 1; } }\n");
        let mocking = "org.mockito.Mockito.class.getName(); assertEquals(1, Parts.mocked());";
        project.test("MockTest", &[("mocks", mocking)]).test_source("TableTest", DYNAMIC_SUITE);
        project.test("LimitsTest", &[("isOne", "assertEquals(1, Limits.max());")]);
        let teardown = "@AfterClass public static void close() { Assert.assertEquals(1, Parts.closed()); }";
        let closing =
            format!("import org.junit.*;\npublic class CloseTest {{ @Test public void opens() {{}} {teardown} }}");
        project.test_source("CloseTest", &closing).test("RottenTest", &[("neverPassed", "fail();")]);
        // Surefire excludes the first, and does not include the second.
        let manual = [("checks", "assertEquals(1, Parts.manual());")];
        project.test("ManualTest", &manual).test("Experiment", &manual).commit("Start");
        project.edit("Calc", "n * 2", "n * n").commit("Break twice");
        project.edit("Calc", "n * n; }", "n + n; }\n    static void added() {}");
        project.test("CalcTest", &[("doubles", "assertEquals(6, Calc.twice(3));")]);
        project.test("AddedTest", &[("exists", "Calc.added();")]).commit("Fix twice");
        Mined::of("grading", &project)
    });
    &PROJECT
}

/// Grades the fix together with a change that makes these methods of `Parts` wrong.
fn grade(regminer: &Regminer, broken: &[&str], options: &[&str]) -> Value {
    let hunk = |class: &str, method: &str, old: &str, new: &str| {
        let line = |value| format!("    static int {method} {{ return {value}; }}");
        let path = format!("src/main/java/demo/{class}.java");
        format!("--- a/{path}\n+++ b/{path}\n@@ -4 +4 @@\n-{}\n+{}\n", line(old), line(new))
    };
    let breaks: String = broken.iter().map(|name| hunk("Parts", &format!("{name}()"), "1", "0")).collect();
    fs::write(regminer.path("fix.diff"), hunk("Calc", "twice(int n)", "n * n", "n + n") + &breaks).unwrap();
    regminer.run(&[&["--json", "grade", &project().id("doubles"), "--patch", "fix.diff"], options].concat()).json()
}

#[track_caller]
fn judges_by_the_tests_that_the_build_runs(regminer: &Regminer) {
    let graded = grade(regminer, &["mocked", "tabled", "closed", "manual"], &[]);
    assert_eq!(graded["outcome"], "breaks-others", "{graded:#}");
    assert_eq!(graded["failing"], json!(["demo.CloseTest#opens", "demo.MockTest#mocks", "demo.TableTest#row"]));
}

#[test]
fn a_patch_is_judged_by_the_tests_that_the_build_runs_and_the_rest_are_named() {
    let regminer = project().copy();
    assert_eq!(project().record("doubles").jdk.buggy, 11, "Mockito 5 needs it");
    judges_by_the_tests_that_the_build_runs(&regminer);

    let whole = grade(&regminer, &["manual"], &[]);
    assert_eq!(whole["detail"], "5 of 5 tests pass; 2 more could not be run", "{whole:#}");
    let not_run = json!({
        "demo.RottenTest#neverPassed": "it fails after the real fix too (java.lang.AssertionError)",
        "src/test/java/demo/AddedTest.java": "it does not compile at buggy",
    });
    assert_eq!(whole["not_run"], not_run);
    let affected = grade(&regminer, &[], &["--tests", "affected"]);
    assert_eq!(affected["detail"], "1 of 5 tests pass; 4 skipped as unaffected; 2 more could not be run");
}

#[test]
fn a_recipe_with_too_old_a_jdk_and_no_test_patterns_grades_alike() {
    let regminer = project().copy();
    let store = Store::open(regminer.data()).unwrap();
    let mut stored = store.regression(&project().record("doubles").id.into()).unwrap();
    let bundle = store.bundle(&stored).unwrap().unwrap();
    stored.record.jdk = Versions::from_fn(|_| 8);
    let versions = Versions::from_fn(|version| {
        let mut snapshot: Snapshot = bundle.versions[version].clone();
        snapshot.recipe.jdk = 8;
        snapshot.recipe.test_patterns = None;
        snapshot
    });
    store.put_regression(&stored.record, Some(&Bundle { versions, ..bundle }), None, &[]).unwrap();
    judges_by_the_tests_that_the_build_runs(&regminer);
}

#[test]
fn a_work_folder_runs_the_same_tests_and_generates_its_sources_again_after_an_edit() {
    let regminer = project().copy();
    regminer.json(&["checkout", &project().id("doubles"), "-w", "bug"]);
    let d4j = |args: &[&str]| regminer.run(&[&["d4j"], args, &["-w", "bug"]].concat()).exits(0).stdout;
    let classes = ["Calc", "Close", "Limits", "Mock", "Rotten", "Table"].map(|name| format!("demo.{name}Test"));
    assert_eq!(Vec::from_iter(d4j(&["export", "-p", "tests.all"]).lines()), classes);

    let test = || d4j(&["test", "-t", "demo.LimitsTest::isOne"]);
    assert_eq!(test(), "Failing tests: 0\n");
    // What the user's own build generated before the edit is out of date too.
    let template = regminer.path(&format!("bug/{TEMPLATE}"));
    let generated = regminer.path("bug/target/generated-sources/java-templates/demo");
    fs::create_dir_all(&generated).unwrap();
    fs::copy(&template, format!("{generated}/Limits.java")).unwrap();
    fs::write(&template, fs::read_to_string(&template).unwrap().replace("return 1", "return 2")).unwrap();
    assert_eq!(test(), "Failing tests: 1\n  - demo.LimitsTest::isOne\n");
}

#[test]
fn junit_3_runs_a_class_that_has_only_a_suite_method() {
    let mut project = Project::maven(Framework::Junit3);
    project.class("Parts", "static int tabled() { return 0; }").test_source("TableTest", DYNAMIC_SUITE).commit("Start");
    project.work_tree();
    let run = Regminer::new().run(&["tests", "select", "--run", "-C", project.source()]).exits(1);
    assert!(run.stdout.contains("FAILED demo.TableTest#row\n"), "{run:?}");
}
