//! Where candidates go, what they are given, and how they rank.

use std::{fs, process::Command};

use regminer::model::Framework;
use serde_json::json;

use super::{REPORT, RIGHT, Squaring, names, write_candidates};
use crate::support::{Pom, Project, Regminer, Run};

#[test]
fn failing_tests_are_merged_clustered_and_ranked_and_misbehaving_ones_harm_no_other() {
    let bug = Squaring::new();
    write_candidates(
        &bug.regminer,
        &[
            "void testExits() { System.exit(0); }",
            "void testLong() { int n = 4; int twice = Calc.twice(n); assertEquals(8, twice); }",
            "void testLongAgain() {\n int m = 4; // Four.\n int t = Calc.twice(m);\n assertEquals(8, t);\n}",
            "void testShort() { assertEquals(8, Calc.twice(4)); }",
            "void testPasses() { assertEquals(4, Calc.twice(2)); }",
            "void testUnknown() { Calc.thrice(2); }",
            "void testEscapes() throws Exception { new FileOutputStream(\"/usr/escaped\").close(); }",
            RIGHT,
        ],
    );
    let found = bug.reproduce(&[&["--candidates", "replies", "-o", "out"]]).exits(0).json();
    let order = [
        "CalcTest#testThree",
        "CalcTest#testShort",
        "OtherTest#testExits",
        "OtherTest#testEscapes",
        "CalcTest#testLong",
    ];
    assert_eq!(names(&found), order.map(|name| format!("demo.{name}")));
    let facts =
        |place: usize| ["cluster", "cluster_size", "copies", "agrees"].map(|it| found["tests"][place][it].clone());
    assert_eq!(json!([facts(0), facts(4)]), json!([[1, 1, 1, true], [2, 3, 2, false]]));
    assert_eq!(found["tests"][0]["failure"]["signature"]["message"], "expected:<6> but was:<9>");
    assert_eq!(found["tests"][3]["failure"]["signature"]["exception"], "java.io.FileNotFoundException");
    assert_eq!((&found["counts"]["pass"], &found["counts"]["do_not_compile"]), (&json!(1), &json!(1)));
    assert_eq!(fs::read_to_string(bug.regminer.path("out/5.patch")).unwrap(), found["tests"][4]["patch"]);
    bug.reproduce(&[&["--candidates", "replies", "-o", "out"]]).exits(2).says("patches of an earlier run");

    let doubtful = bug.reproduce(&[&["--candidates", "replies", "--threshold", "3"]]).exits(1).json();
    assert_eq!((&doubtful["selected"], names(&doubtful)), (&json!(false), vec![]));
}

#[test]
fn a_whole_class_for_another_framework_becomes_a_patch_in_the_hosts_style() {
    let reply = "import org.junit.Test;\nimport static org.junit.Assert.*;\nimport made.up.Tool;\n\
                 public class BugTest {\n  @Test(expected = IOException.class)\n  public void holds() {\n    \
                 List<String> words = new ArrayList<>();\n    assertNotNull(words);\n    Tool.read(\"ř\");\n  }\n}";
    for framework in [Framework::Junit3, Framework::Junit5, Framework::TestNg] {
        let (mut project, regminer) = (Project::maven(framework), Regminer::new());
        project.file("pom.xml", Pom::new(framework).xml().replace("UTF-8", "ISO-8859-1"));
        let read = "public static void read(String text) throws java.io.IOException { throw new Error(text); }";
        project.class("demo.tools.Tool", read).test("ToolTest", &[("test_holds", ""), ("holds", "")]);
        let path = "src/test/java/demo/ToolTest.java";
        let text = String::from_utf8(project.author.read(path).unwrap()).unwrap().replace('\n', "\r\n");
        project.file(path, [b"// Caf\xe9\r\n", text.as_bytes()].concat()).commit("Start");
        write_candidates(&regminer, &[reply, reply]);
        fs::write(regminer.path("bug.md"), REPORT).unwrap();

        let args =
            ["reproduce", "--repo", project.source(), "--report", "bug.md", "--candidates", "replies", "-o", "."];
        let test = regminer.json(&args)["tests"][0].take();
        let name = if framework == Framework::Junit3 { "test_holds2" } else { "holds2" };
        assert_eq!(test["test"], format!("demo.ToolTest#{name}"));
        assert_eq!(test["failure"]["signature"]["message"], "ř");
        let dir = project.work_tree();
        Run::of(Command::new("git").args(["apply", &regminer.path("1.patch")]).current_dir(dir)).exits(0);
        let patched = String::from_utf8_lossy(&fs::read(dir.join(path)).unwrap()).into_owned();
        assert!(patched.contains("import demo.tools.Tool;\r\nimport java.io.IOException;\r\n"), "{patched}");
        assert_eq!(patched.matches('\n').count(), patched.matches("\r\n").count());
        assert!(!patched.contains("org.junit.Test") && !patched.contains("made.up"), "{patched}");
    }
}
