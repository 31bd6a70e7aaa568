//! A project of one regression and a suite that runs in no time, for tests that run whole suites.

use std::sync::LazyLock;

use regminer::model::Framework;

use super::{Mined, Project};

pub const CALC: &str = "src/main/java/demo/Calc.java";

/// `twice` squares from ric to buggy. `RottenTest` fails at every version.
pub fn calculator() -> &'static Mined {
    static CALCULATOR: LazyLock<Mined> = LazyLock::new(|| Mined::of("calculator", &history()));
    &CALCULATOR
}

fn history() -> Project {
    let mut project = Project::maven(Framework::Junit4);
    let members = [
        "static int twice(int n) { return n * 2; }",
        "static int size(int n) { return n < 0 ? -n : n; }",
        "static int unused() { return 0; }",
    ];
    let old = ("keepsZero", "assertEquals(0, Calc.twice(0));");
    project.class("Calc", &members.join("\n    ")).class("Text", "static String hello() { return \"hello\"; }");
    project.test("CalcTest", &[old]).test("SizeTest", &[("isPositive", "assertEquals(4, Calc.size(-4));")]);
    project.test("TextTest", &[("greets", "assertEquals(\"hello\", Text.hello());")]);
    project.test("RottenTest", &[("neverPassed", "fail();")]).commit("Start");
    project.edit("Calc", "n * 2", "n * n").commit("Break twice");
    project.file("NOTES", "Nothing yet.\n").commit("Take notes");
    project.edit("Calc", "n * n", "n << 1").test("CalcTest", &[old, ("doubles", "assertEquals(6, Calc.twice(3));")]);
    project.commit("Fix twice by shifting");
    project
}
