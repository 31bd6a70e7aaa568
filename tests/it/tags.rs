//! Tags, and the evidence that they rest on.

use regminer::model::Framework;
use serde_json::json;

use crate::{
    critical::story,
    support::{Project, Regminer, sample},
};

#[test]
fn tags_come_from_evidence_and_never_from_names_or_a_fixture() {
    assert_eq!(story().record("TangledTest").tags, ["arithmetic"]);
    let tags = |test| sample().record(test).tags.clone();
    assert_eq!(tags("StoreTest"), ["concurrency"]);
    assert_eq!(tags("JournalTest"), ["io", "file-system", "lost-write"]);
    assert_eq!((tags("ServerTest")[0].as_str(), tags("KeyPatternTest").len()), ("socket", 0));

    let (regminer, id) = (sample().copy(), sample().id("StoreTest"));
    assert!(regminer.run(&["show", &id]).exits(0).stdout.contains("synchronized in a changed line at wc (Store.java:"));
    let total = |query| regminer.total(query);
    assert_eq!(["tag:concurrency", "deadlock", "I/O tag:io -tag:socket"].map(total), [1, 0, 1]);
    regminer.json(&["annotate", &id, "--dispute", "concurrency"]);
    regminer.json(&["critical", &id]);
    let record = regminer.json(&["show", &id]);
    assert_eq!((&record["tags"], &record["evidence"][0]["clues"][0]["source"]), (&json!([]), &json!("critical-line")));
}

#[test]
fn threads_of_the_test_tell_of_concurrency_and_those_of_its_framework_do_not() {
    let mut project = Project::maven(Framework::Junit4);
    let code = "static int calls; static int twice(int n) { return n * 2; } static int next() { return 1; }";
    project.class("Calc", code).commit("Start");
    project.edit("Calc", "n * 2", "n * n").edit("Calc", "return 1", "return ++calls").commit("Break");
    let timed = "public class TimedTest { @org.junit.Before public void warm() { Calc.twice(2); }\n\
        @org.junit.Test(timeout = 60000) public void doubles() { org.junit.Assert.assertEquals(6, Calc.twice(3)); } }";
    project.edit("Calc", "n * n", "n + n").test_source("TimedTest", timed).commit("Fix");
    let other =
        "Thread other = new Thread(() -> Calc.next()); other.start(); other.join(); assertEquals(1, Calc.next());";
    project.edit("Calc", "++calls", "1").test("OtherTest", &[("isAlone", other)]).commit("Fix");

    let regminer = Regminer::new();
    assert_eq!(regminer.json(&["mine", project.source()])["funnel"]["regressions"], 2);
    let total = |query| regminer.total(query);
    assert_eq!(["tag:concurrency OtherTest", "tag:concurrency TimedTest"].map(total), [1, 0]);
    assert_eq!(
        regminer.json(&["critical", "--all", "OtherTest) OR TimedTest"])["analysed"].as_array().unwrap().len(),
        2
    );
    assert_eq!(["tag:concurrency OtherTest", "tag:concurrency TimedTest"].map(total), [1, 0]);
}

#[test]
fn an_io_bug_has_the_kind_that_its_change_shows() {
    let mut project = Project::maven(Framework::Junit4);
    let class =
        |heading: &str, lines: &[&str]| format!("static {heading} throws Exception {{\n{}\n}}", lines.join("\n"));
    let fill = "while (n < all.length) n += in.read(all, n, all.length - n);";
    let stories = [
        (
            "Leak",
            "int first(java.io.InputStream in)",
            &["int b = in.read();", "in.close();", "return b;"][..],
            "in.close();",
            "",
        ),
        (
            "Lost",
            "void save(java.io.OutputStream to)",
            &["java.io.Writer out = new java.io.OutputStreamWriter(to);", "out.write(1);", "out.flush();"],
            "out.flush();",
            "",
        ),
        (
            "Part",
            "int fill(java.io.InputStream in, byte[] all)",
            &["int n = 0;", fill, "return n;"],
            fill,
            "n += in.read(all);",
        ),
        ("Dirs", "boolean make(java.io.File dir)", &["return dir.mkdirs();"], "mkdirs", "mkdir"),
        (
            "Zips",
            "boolean isFolder(String name)",
            &["return new java.util.zip.ZipEntry(name).isDirectory();"],
            "isDirectory()",
            "getSize() > 0",
        ),
    ];
    let tests = [
        "boolean[] closed = {false}; Leak.first(new java.io.ByteArrayInputStream(new byte[1]) { public void close() { closed[0] = true; } }); assertTrue(closed[0]);",
        "java.io.ByteArrayOutputStream to = new java.io.ByteArrayOutputStream(); Lost.save(to); assertEquals(1, to.size());",
        "assertEquals(2, Part.fill(new java.io.SequenceInputStream(new java.io.ByteArrayInputStream(new byte[1]), new java.io.ByteArrayInputStream(new byte[1])), new byte[2]));",
        "assertTrue(Dirs.make(java.nio.file.Files.createTempDirectory(null).resolve(\"a/b\").toFile()));",
        "assertTrue(Zips.isFolder(\"a/\"));",
    ];
    for (name, heading, lines, ..) in stories {
        project.class(name, &class(heading, lines));
    }
    project.commit("Start");
    for (name, _, _, good, bad) in stories {
        project.edit(name, good, bad);
    }
    project.commit("Break");
    for ((name, heading, lines, ..), test) in stories.iter().zip(tests) {
        project.class(name, &class(heading, lines)).test(&format!("{name}Test"), &[("works", test)]).commit("Fix");
    }

    let regminer = Regminer::new();
    regminer.json(&["mine", project.source()]);
    for ((name, ..), kind) in
        stories.iter().zip(["resource-leak", "lost-write", "partial-read", "file-system", "archive"])
    {
        let mut tags: Vec<String> =
            serde_json::from_value(regminer.dump(&format!("test:{name}Test"))[0]["tags"].take()).unwrap();
        tags.sort_by_key(|tag| tag != "io");
        assert_eq!(tags, ["io", kind], "{name}");
    }
}
