//! From a bug report to tests, with a scripted server in the model's place.

mod injection;
mod mining;
mod protocol;

use std::fs;

use regminer::model::{CommitId, Framework};
use serde_json::Value;

use crate::support::{Project, Regminer, Run};

const REPORT: &str = "# Twice squares\n\n`Calc.twice(3)` gives 9, and not 6.";
const RIGHT: &str = "public void testThree() {\n    assertEquals(6, Calc.twice(3));\n}";

/// `twice` squares from `ric` on, and `rfc` fixes that without a test.
struct Squaring {
    project: Project,
    ric: CommitId,
    rfc: CommitId,
    regminer: Regminer,
}

impl Squaring {
    fn new() -> Self {
        let mut project = Project::maven(Framework::Junit4);
        project.class("Calc", "public Calc(int seed) { }\n    static int twice(int n) { return n * 2; }");
        project.test("CalcTest", &[("keepsZero", "assertEquals(0, Calc.twice(0));")]);
        project.edit("CalcTest", "    @Test", "    int three() { return 3; }\n    @Test");
        project.test("OtherTest", &[("holds", "assertTrue(true);")]).commit("Start");
        let ric = project.edit("Calc", "n * 2", "n * n").commit("Tune twice");
        project.file("NOTES", "Nothing yet.\n").commit("Take notes");
        let rfc = project.edit("Calc", "n * n", "n + n").commit("Fix #12");
        let regminer = Regminer::new();
        fs::write(regminer.path("bug.md"), REPORT).unwrap();
        Self { project, ric, rfc, regminer }
    }

    fn arguments<'a>(&'a self, options: &[&[&'a str]]) -> Vec<&'a str> {
        [&["reproduce", "--repo", self.project.source(), "--report", "bug.md"], &options.concat()[..]].concat()
    }

    /// At the commit before the fix.
    fn reproduce(&self, options: &[&[&str]]) -> Run {
        self.regminer.run(&self.arguments(&[&["--json", "--at", "HEAD^"], &options.concat()]))
    }
}

fn write_candidates(regminer: &Regminer, replies: &[&str]) {
    fs::create_dir_all(regminer.path("replies")).unwrap();
    for (number, reply) in replies.iter().enumerate() {
        fs::write(regminer.path(&format!("replies/{number:02}.txt")), reply).unwrap();
    }
}

fn names(found: &Value) -> Vec<&str> {
    found["tests"].as_array().unwrap().iter().map(|test| test["test"].as_str().unwrap()).collect()
}
