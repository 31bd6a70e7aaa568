//! The commands, on a user's folder.

use std::{fs, path::Path};

use regminer::{
    model::{Control, Framework},
    toolchain::Toolchains,
};
use serde_json::{Value, json};

use crate::support::{CALC, Pom, Project, Regminer, Run, cache, with_enough_time};

const SIGN: &str = "static int sign(int n) {
        if (n < 0) {
            return -1;
        }
        return 1;
    }
    static String greeting() { return \"hello\"; }";

struct Folder {
    project: Project,
    regminer: Regminer,
}

impl Folder {
    fn of(mut project: Project) -> Self {
        project.commit("Start");
        project.work_tree();
        Self { project, regminer: Regminer::new() }
    }

    fn calculator(framework: Framework) -> Self {
        let mut project = Project::maven(framework);
        let tests = [("testDown", "assertEquals(-1, Calc.sign(-5));"), ("testUp", "assertEquals(1, Calc.sign(5));")];
        project.class("Calc", SIGN).test("SignTest", &tests);
        project.test("TextTest", &[("testGreeting", r#"assertEquals("hello", Calc.greeting());"#), ("testIdle", "")]);
        Self::of(project)
    }

    /// Without a commit.
    fn edit(&self, path: &str, old: &str, new: &str) {
        let path = self.project.path().join(path);
        let text = fs::read_to_string(&path).unwrap();
        assert!(text.contains(old), "{text}");
        fs::write(path, text.replace(old, new)).unwrap();
    }

    fn run(&self, args: &[&str]) -> Run {
        self.regminer.run(&[&["tests"], args, &["-C", self.project.source()]].concat())
    }

    fn json(&self, args: &[&str]) -> Value {
        self.run(&[args, &["--json"]].concat()).exits(0).json()
    }
}

#[test]
fn each_framework_tells_its_tests_apart() {
    for framework in [Framework::Junit3, Framework::Junit5, Framework::TestNg] {
        let folder = Folder::calculator(framework);
        assert!(
            folder
                .run(&["select", "--run", "--mode", "statement", "--jobs", "1"])
                .exits(0)
                .stdout
                .ends_with("4 passed, 0 failed, 0 skipped\n")
        );
        folder.edit(CALC, "return -1", "return n / 5");
        let results = &folder.json(&["select", "--mode", "statement", "--run"])["results"];
        assert_eq!(
            (&results[0]["test"], &results[0]["status"], &results[1]),
            (&json!("demo.SignTest#testDown"), &json!("passed"), &Value::Null)
        );
    }
}

#[test]
fn a_selection_says_why_and_goes_to_the_build_tools_and_to_junit_xml() {
    let folder = Folder::calculator(Framework::Junit4);
    folder
        .run(&["export"])
        .exits(2)
        .says("there is no record of an earlier run; `regminer tests select --run` makes one");
    folder.run(&["select", "--run"]).exits(0).says("Every test is selected, as there is no record");
    assert_eq!(folder.run(&["select", "--format", "maven"]).exits(0).says("Selected 0 of 4").stdout, "-DskipTests\n");
    assert_eq!(fs::read_dir(folder.project.path()).unwrap().count(), 3, "only .git, src and pom.xml");

    // Lines are recorded only for what needs them.
    assert_eq!(folder.run(&["export", "--format", "csv"]).exits(0).stderr, "");
    folder.run(&["export", "--format", "csv", "--level", "line"]).exits(0).says("Running 4 tests to learn which lines");
    assert_eq!(folder.run(&["export"]).exits(0).stderr, "");

    folder.edit(CALC, "return -1", r#"throw new Error("<&\u0001>")"#);
    let selection = folder.json(&["select", "--mode", "statement"]);
    assert_eq!(
        selection["reasons"],
        json!({"demo.SignTest#testDown": {"kind": "line", "subject": format!("{CALC}:6")}})
    );
    assert_eq!(selection["filters"]["maven"][0], "-Dtest=demo.SignTest#testDown");
    assert_eq!(selection["filters"]["gradle"], json!([":test", "--tests", "demo.SignTest.testDown"]));
    assert_eq!(folder.json(&["select", "--mode", "class"])["selected"].as_array().unwrap().len(), 4);
    let run = folder.run(&["select", "--run", "--junit", "out/results.xml"]).exits(1);
    assert!(
        run.stdout.contains(
            "demo.SignTest#testUp  runs the changed method demo.Calc#sign(I)I\nFAILED demo.SignTest#testDown"
        )
    );
    let xml = fs::read_to_string(folder.regminer.path("out/results.xml")).unwrap();
    let xml = roxmltree::Document::parse(&xml).unwrap();
    let attribute = |tag, name| xml.descendants().find(|node| node.has_tag_name(tag)).unwrap().attribute(name).unwrap();
    assert_eq!([attribute("testsuite", "tests"), attribute("testsuite", "failures")], ["2", "1"]);
    assert_eq!(attribute("failure", "message"), "<&\u{fffd}>");

    assert_eq!(folder.json(&["prioritize", "--by", "failing"])["order"][0], "demo.SignTest#testDown");
    let spectrum = folder.run(&["export", "--format", "csv", "--level", "line"]).exits(0).stdout;
    assert!(
        spectrum.starts_with(&format!(r#""test","status","{CALC}:10","{CALC}:5","{CALC}:6","{CALC}:8""#)),
        "{spectrum}"
    );
    assert!(
        spectrum.contains("testDown\",\"failed\",0,1,1,0\n\"demo.SignTest#testUp\",\"passed\",0,1,0,1\n"),
        "{spectrum}"
    );
    let greeting = &folder.json(&["export"])["tests"][2];
    assert_eq!(
        (&greeting["lines"][CALC], &greeting["methods"][0]),
        (&json!([10]), &json!("demo.Calc#greeting()Ljava/lang/String;"))
    );

    let state = folder.project.path().join(".git/regminer-tests");
    let bytes = fs::read(&state).unwrap();
    fs::write(&state, &bytes[..bytes.len() - 9]).unwrap();
    let selection = folder.json(&["select"]);
    assert!(selection["notice"].as_str().unwrap().contains("is unusable") && selection["selected"][3].is_string());
    folder
        .run(&["select", "--run", "--state", &format!("{}/pom.xml", folder.project.source())])
        .exits(2)
        .says("is left as it is");
    folder.regminer.run(&["tests", "select"]).exits(2).says("there is no Maven or Gradle build");
    folder.edit(CALC, "return 1", "return one");
    folder.run(&["select"]).exits(2).says("Calc.java:8");
}

#[test]
fn a_suite_is_reduced_and_ordered_by_what_it_covers() {
    let folder = Folder::calculator(Framework::Junit4);
    let kept =
        |level| folder.json(&["reduce", "--algorithm", "exact", "--level", level])["kept"].as_array().unwrap().len();
    assert_eq!(["line", "method", "class"].map(kept), [3, 2, 1]);
    let order = folder.json(&["prioritize"]);
    assert_eq!(
        order["order"],
        json!(
            ["SignTest#testDown", "TextTest#testGreeting", "SignTest#testUp", "TextTest#testIdle"]
                .map(|it| format!("demo.{it}"))
        )
    );

    folder.edit(CALC, "\"hello\"", "\"HELLO\".toLowerCase()");
    assert_eq!(folder.json(&["prioritize", "--by", "retrieval"])["order"][0], "demo.TextTest#testGreeting");
    folder.edit(
        "src/test/java/demo/TextTest.java",
        "testIdle() throws Exception {",
        "testIdle() throws Exception { Thread.sleep(Long.MAX_VALUE);",
    );
    let run = folder.run(&["prioritize", "--run", "--budget", "1s", "--jobs", "1"]).exits(0);
    assert!(run.stdout.ends_with("not reached within the budget\n"), "{}", run.stdout);
    assert_eq!(folder.json(&["select"])["reasons"]["demo.TextTest#testIdle"]["kind"], "outdated");
}

#[test]
fn a_matrix_is_reduced_and_its_loss_measured_on_another() {
    let regminer = Regminer::new();
    fs::write(regminer.path("cover.csv"), "test,r1,r2,r3\na,1,1,0\nb,1,0,0\nc,0,0,1\n").unwrap();
    fs::write(regminer.path("kills.csv"), "test;m1;m2;m3\nc;1;0;0\nb;1;1;0\na;0;0;0\n").unwrap();
    let reduced = regminer.json(&["tests", "reduce", "--matrix", "cover.csv", "--loss-matrix", "kills.csv"]);
    assert_eq!((&reduced["kept"], &reduced["loss"]), (&json!(["a", "c"]), &json!({"met": 2, "lost": ["m2"]})));
    fs::write(regminer.path("kills.csv"), "test,m1\nA,1\n").unwrap();
    regminer
        .run(&["tests", "reduce", "--matrix", "cover.csv", "--loss-matrix", "kills.csv"])
        .exits(2)
        .says("none of the kept");
    assert!(!regminer.data().exists());
}

#[test]
fn a_test_that_ends_its_jvm_or_cannot_be_run_fails_alone_and_modules_see_each_other() {
    let mut project = Project::empty();
    project.pom(
        &Pom::new(Framework::Junit4)
            .with("<packaging>pom</packaging><modules><module>app</module><module>core</module></modules>"),
    );
    project.file("core/pom.xml", Pom::new(Framework::Junit4).artifact("core").xml());
    project
        .file("app/pom.xml", Pom::new(Framework::Junit4).artifact("app").dependency("demo:core:1.0", "compile").xml());
    project.class("Calc", SIGN).rename("src/main", "core/src/main");
    project
        .test("AppTest", &[("exits", "System.exit(0);"), ("greets", "Calc.greeting();"), ("signs", "Calc.sign(1);")]);
    project.test("HiddenTest", &[("runs", "")]).edit("HiddenTest", "Test {", "Test { HiddenTest(int n) {}");
    project.rename("src/test", "app/src/test");
    let folder = Folder::of(project);
    fs::remove_dir_all(folder.project.path().join(".git")).unwrap();
    let results = folder.run(&["select", "--run", "--json"]).exits(1).json()["results"].take();
    assert_eq!(
        [0, 1, 2, 3].map(|at| results[at]["status"].as_str().unwrap()),
        ["failed", "passed", "passed", "failed"]
    );
    assert!(Path::new(&folder.project.path().join(".regminer-tests")).is_file());

    folder.edit(&format!("core/{CALC}"), "hello", "hi");
    let arguments = folder.run(&["select", "--format", "gradle"]).exits(0).stdout;
    assert_eq!(arguments, ":app:test --tests demo.AppTest.exits --tests demo.AppTest.greets --tests demo.HiddenTest\n");
}

#[test]
fn tests_that_no_source_spells_out_are_found_by_their_framework() {
    let mut project = Project::maven(Framework::Junit5);
    let kept = "@java.lang.annotation.Retention(java.lang.annotation.RetentionPolicy.RUNTIME)";
    project
        .class("Calc", SIGN)
        .test_source("Fast", &format!("{kept} @org.junit.jupiter.api.Test @interface Fast {{}}"));
    project.test_source("FastTest", "class FastTest { @Fast void signs() { Calc.sign(1); } }");
    let inner =
        "@org.junit.jupiter.api.Nested class Inner { @org.junit.jupiter.api.Test void greets() { Calc.greeting(); } }";
    project.test_source("BaseTest", &format!("abstract class BaseTest {{ {inner} }}"));
    project.test_source("HeirTest", "class HeirTest extends BaseTest {}");
    project.test_source("TestHelper", "class TestHelper extends Exception {}");
    let folder = Folder::of(project);
    assert!(folder.run(&["select", "--run"]).exits(0).stdout.ends_with("2 passed, 0 failed, 0 skipped\n"));
    folder.edit(CALC, "hello", "hi");
    let selection = folder.json(&["select"]);
    assert_eq!(selection["selected"], json!(["demo.HeirTest#greets"]));
    assert_eq!(selection["filters"]["maven"][0], "-Dtest=*$*#greets,demo.HeirTest");
}

#[test]
fn coverage_by_an_initialiser_is_that_of_the_test_that_set_it_off_and_a_spent_budget_keeps_a_failure() {
    let mut project = Project::maven(Framework::Junit4);
    project.class("Table", "static int n = build(); static int build() { return 1; }");
    project.test("TableTest", &[("aIdle", ""), ("reads", "assertEquals(1, Table.n);")]);
    let folder = Folder::of(project);
    assert_eq!(folder.json(&["reduce"])["kept"], json!(["demo.TableTest#reads"]));

    folder.edit("src/main/java/demo/Table.java", "return 1", "return 2");
    folder.edit(
        "src/test/java/demo/TableTest.java",
        "aIdle() throws Exception {",
        "aIdle() throws Exception { Thread.sleep(Long.MAX_VALUE);",
    );
    let run = with_enough_time(|budget| {
        let run = folder.run(&["prioritize", "--by", "total", "--run", "--budget", budget, "--jobs", "1"]);
        (!run.stdout.ends_with("2 not reached within the budget\n")).then(|| run.exits(1))
    });
    assert!(run.stdout.ends_with("0 passed, 1 failed, 0 skipped\n1 not reached within the budget\n"), "{}", run.stdout);
}

#[test]
fn a_test_that_fails_and_then_passes_is_flaky() {
    // The first run has a class loader of its own, and the second is in a plain JVM.
    let is_second_run = "getClass().getClassLoader() == ClassLoader.getSystemClassLoader()";
    let mut project = Project::maven(Framework::Junit4);
    project.class("Calc", "");
    project.test("UnsteadyTest", &[("steady", ""), ("wavers", &format!("assertTrue(\"unlucky\", {is_second_run});"))]);
    let exits_after_first =
        "if (System.getProperty(\"first\") != null) System.exit(3); System.setProperty(\"first\", \"\");";
    project.test("ExitTest", &[("one", exits_after_first), ("two", exits_after_first)]);
    let folder = Folder::of(project);

    let report = folder.regminer.path("results.xml");
    let text = folder.run(&["select", "--run", "--jobs", "1", "--junit", &report]).exits(0).stdout;
    assert!(text.contains("FLAKY demo.UnsteadyTest#wavers\n  java.lang.AssertionError: unlucky\n"), "{text}");
    assert!(text.contains("FLAKY demo.ExitTest#*\n"), "{text}");
    assert!(text.ends_with("3 passed, 0 failed, 0 skipped, 2 flaky\n"), "{text}");
    assert!(fs::read_to_string(report).unwrap().contains(r#"<flakyFailure type="java.lang.AssertionError""#));
    assert_eq!(folder.json(&["select"])["reasons"]["demo.UnsteadyTest#wavers"]["kind"], "failed");
}

#[test]
fn an_installed_jdk_never_stands_in_for_that_of_the_commit() {
    let folder = Folder::calculator(Framework::Junit4);
    let newer = Toolchains::new(&cache()).jdk(17, &Control::silent()).unwrap().home;
    let mut select = folder.regminer.command(&["tests", "select", "-C", folder.project.source()]);
    select.env("REGMINER_CACHE", folder.regminer.path("cache")).env("REGMINER_JDKS", newer);
    select.env("REGMINER_CONDA_CHANNEL", format!("file://{}", folder.regminer.path("empty-channel")));
    Run::of(&mut select).exits(3).says("JDK 8");
}

#[test]
fn code_that_needs_jdk_8_gets_it_even_if_an_unused_library_needs_a_newer_one() {
    let mut project = Project::maven(Framework::Junit4);
    project.pom(&Pom::new(Framework::Junit4).dependency("org.testng:testng:7.6.0", "test"));
    project.class("Calc", "static Object binding() { return javax.xml.bind.JAXB.class; }");
    project.test("CalcTest", &[("binds", "assertNotNull(Calc.binding());")]);
    assert_eq!(Folder::of(project).json(&["select", "--run"])["results"][0]["status"], "passed");
}
