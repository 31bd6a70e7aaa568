//! Which commit is blamed, and what is no regression. One history holds every case, each in a class of its own.

use std::{collections::HashMap, sync::LazyLock};

use regminer::model::{CommitId, DropReason, Framework, Mark, Record, Repair};

use super::{Outcome, names};
use crate::support::Project;

const RIGHT: &str = "n * 2";
const WRONG: &str = "n * n";

struct Writer {
    project: Project,
    commits: HashMap<String, CommitId>,
}

impl Writer {
    /// Commits are known by their messages.
    fn commit(&mut self, message: &str) -> &mut Self {
        self.commits.insert(message.into(), self.project.commit(message));
        self
    }

    fn code(&mut self, class: &str, twice: &str) -> &mut Self {
        self.project.class(class, &format!("static int twice(int n) {{ return {twice}; }}"));
        self
    }

    fn test(&mut self, class: &str) -> &mut Self {
        self.project.test(&format!("{class}Test"), &[("doubles", &format!("assertEquals(6, {class}.twice(3));"))]);
        self
    }

    fn add_and_break(&mut self, class: &str) -> &mut Self {
        self.code(class, RIGHT).commit(&format!("Add {class}")).code(class, WRONG).commit(&format!("Break {class}"))
    }

    fn fix(&mut self, class: &str) -> &mut Self {
        self.code(class, "n + n").test(class).commit(&format!("Fix {class}"))
    }

    fn note(&mut self, text: &str) -> &mut Self {
        self.project.file("NEWS", text);
        self.commit(text)
    }

    fn merge(&mut self, branch: &str) -> &mut Self {
        self.commits.insert(format!("Merge {branch}"), self.project.merge(branch));
        self
    }

    fn on_one_line(&mut self) {
        self.code("Brief", "0").commit("Sketch Brief").note("Brief is coming").note("Brief is nearly there");
        self.add_and_break("Brief").note("Brief is out").note("Brief is still out").fix("Brief");

        self.code("Never", WRONG).commit("Add Never").note("Never is out").fix("Never");

        self.add_and_break("Again").code("Again", RIGHT).commit("Mend Again");
        self.code("Again", "n / 0").commit("Break Again again").code("Again", "n").commit("Calm Again").fix("Again");

        self.code("Hidden", RIGHT).commit("Add Hidden").code("Hidden", "n *").commit("Garble Hidden");
        self.code("Hidden", "n * m").commit("Garble Hidden more").code("Hidden", WRONG).commit("Build Hidden");
        self.fix("Hidden");

        self.code("Flip", RIGHT).test("Flip").commit("Add Flip");
        self.code("Flip", WRONG).project.edit("FlipTest", "(6", "(9");
        self.commit("Square Flip").code("Flip", RIGHT).test("Flip").commit("Revert Flip");

        self.add_and_break("Late").code("Late", "n + n").commit("Repair Late").test("Late").commit("Test Late");

        self.code("Old", RIGHT).test("Old").commit("Add Old").code("Old", WRONG).commit("Change Old");
        self.code("Old", "n + n").commit("Fix Old");
    }

    fn on_branches(&mut self) {
        self.code("Side", RIGHT).commit("Add Side").project.branch("side");
        self.code("Side", WRONG).commit("Break Side").project.checkout("main");
        self.note("Meanwhile").merge("side").project.branch("mend");
        self.fix("Side").project.checkout("main");
        self.note("Later").merge("mend");

        self.project.class("Left", "static int of() { return 0; }").class("Right", "static int of() { return 0; }");
        self.code("Both", "n * 2 + Left.of() * Right.of()").commit("Add Both").project.branch("left");
        self.project.edit("Left", "0", "1");
        self.commit("Raise Left").project.checkout("main").edit("Right", "0", "1");
        self.commit("Raise Right").merge("left").fix("Both");

        self.add_and_break("Picked").project.branch("release").checkout("main");
        self.fix("Picked").project.checkout("release");
        self.note("Release").code("Picked", "n + n").test("Picked").commit("Pick Picked").project.checkout("main");

        self.add_and_break("Twin").project.branch("backport").checkout("main");
        self.fix("Twin").project.checkout("backport");
        self.code("Twin", "n + n").test("Twin").project.test("ExtraTest", &[("runs", "")]);
        self.commits.insert("Pick Twin".into(), self.project.commit("Fix Twin"));
        self.project.checkout("main");
    }

    fn with_misleading_tests(&mut self) {
        let doubles = |class| format!("assertEquals(6, {class}.twice(3));");
        self.code("Sibling", RIGHT).commit("Add Sibling").code("Sibling", "n + n");
        self.project.test("SiblingTest", &[("doubles", &doubles("Sibling")), ("doublesAll", "fail();")]);
        self.commit("Fix Sibling");

        self.add_and_break("Ignored").code("Ignored", "n + n").test("Ignored");
        self.project.edit("IgnoredTest", "@Test", "@org.junit.Ignore @Test");
        self.commit("Fix Ignored");

        self.add_and_break("Ordered").code("Ordered", "n + n");
        let tests = [("a", "ready = true;"), ("b", &*format!("assertTrue(ready); {}", doubles("Ordered")))];
        self.project.test("OrderedTest", &tests).edit(
            "OrderedTest",
            "public class OrderedTest {",
            "@org.junit.FixMethodOrder(org.junit.runners.MethodSorters.NAME_ASCENDING)\n\
             public class OrderedTest {\n    static boolean ready;",
        );
        self.commit("Fix Ordered");
    }
}

struct Story {
    outcome: Outcome,
    commits: HashMap<String, CommitId>,
}

static STORY: LazyLock<Story> = LazyLock::new(|| {
    let mut writer = Writer { project: Project::maven(Framework::Junit4), commits: HashMap::new() };
    writer.commit("Start").on_one_line();
    writer.on_branches();
    writer.with_misleading_tests();
    Story { outcome: Outcome::of(writer.project, &["--all-refs"]), commits: writer.commits }
});

fn commit(message: &str) -> CommitId {
    STORY.commits[message]
}

#[track_caller]
fn regression(wc: &str, ric: &str, rfc: &str) -> Record {
    let [wc, ric, rfc] = [wc, ric, rfc].map(commit);
    let record = STORY.outcome.fixed_by(rfc).clone();
    assert_eq!((record.wc, record.ric), (wc, ric), "{record:#?}");
    record
}

fn dropped(fix: &str) -> Option<DropReason> {
    let fix = commit(fix);
    STORY.outcome.report(fix).drop_reason()
}

#[test]
fn a_feature_that_worked_for_one_commit_is_found() {
    let record = regression("Add Brief", "Break Brief", "Fix Brief");
    assert_eq!(names(&record), ["demo.BriefTest#doubles"]);
    assert_eq!((record.buggy, record.ric_exact), (commit("Brief is still out"), true));
    assert_eq!((record.ric_candidates, record.marks), (vec![record.ric], Vec::new()));
}

#[test]
fn what_never_worked_is_no_regression() {
    assert_eq!(dropped("Fix Never"), Some(DropReason::NeverWorked));
}

#[test]
fn the_latest_break_is_blamed_and_both_signatures_are_kept() {
    let record = regression("Mend Again", "Break Again again", "Fix Again");
    let thrown = [&record.verdicts.ric, &record.verdicts.buggy].map(|it| &*it.signature().unwrap().exception);
    assert_eq!(thrown, ["java.lang.ArithmeticException", "java.lang.AssertionError"]);
    assert_eq!(record.marks, [Mark::DifferentSignature]);
    let hits = STORY.outcome.regminer.json(&["search", "mark:different-signature"]);
    assert_eq!((&hits["total"], &hits["hits"][0]["id"]), (&1.into(), &record.id.to_string().into()));
}

#[test]
fn unbuildable_commits_are_all_candidates() {
    let record = regression("Add Hidden", "Build Hidden", "Fix Hidden");
    assert_eq!(record.ric_candidates, ["Build Hidden", "Garble Hidden more", "Garble Hidden"].map(commit));
    assert!(!record.ric_exact);
}

#[test]
fn a_revert_that_flips_an_expectation_is_marked() {
    assert_eq!(regression("Add Flip", "Square Flip", "Revert Flip").marks, [Mark::Revert, Mark::ExpectationChanged]);
}

#[test]
fn the_test_may_come_later_or_have_been_there() {
    assert_eq!(regression("Add Late", "Break Late", "Repair Late").marks, [Mark::NeighbouringTest]);
    assert_eq!(regression("Add Old", "Change Old", "Fix Old").marks, [Mark::ExistingTest]);
}

#[test]
fn a_break_and_a_fix_on_merged_branches_are_found_there() {
    regression("Add Side", "Break Side", "Fix Side");
}

#[test]
fn a_merge_of_two_passing_parents_is_blamed() {
    regression("Raise Right", "Merge left", "Fix Both");
}

#[test]
fn a_cherry_pick_gives_no_second_record() {
    regression("Add Picked", "Break Picked", "Fix Picked");
    assert_eq!([dropped("Pick Picked"), dropped("Pick Twin")], [Some(DropReason::Duplicate); 2]);
    assert!(!DropReason::Duplicate.is_real_fix(), "none of its tests is run");
}

#[test]
fn neither_a_failing_sibling_nor_a_skipped_test_makes_a_fix() {
    assert_eq!(dropped("Fix Sibling"), Some(DropReason::PassesAtParent));
    assert_eq!(dropped("Fix Ignored"), Some(DropReason::NotRunAtFix));
}

#[test]
fn a_test_that_needs_its_sibling_is_said_to() {
    let fix = commit("Fix Ordered");
    let run = STORY.outcome.regminer.run(&["explain", &STORY.outcome.source, &fix.to_string()]).exits(0);
    assert!(run.stdout.contains("OrderedTest#b\n  the test passes only after another test has run"), "{}", run.stdout);
}

#[test]
fn the_funnel_accounts_for_every_candidate() {
    let (funnel, records) = (&STORY.outcome.funnel, &STORY.outcome.records);
    assert_eq!((funnel.commits, funnel.pending), (STORY.commits.len() as u64, 0));
    assert_eq!((records.len(), funnel.regressions), (10, 10), "{:?}", records.iter().map(names).collect::<Vec<_>>());
    assert_eq!(funnel.dropped.values().sum::<u64>() + funnel.regressions, funnel.candidates);
}

#[test]
fn files_that_the_clone_lacks_or_git_lfs_holds_are_left_out_and_noted() {
    let mut project = Project::maven(Framework::Junit4);
    let pointer = format!("version https://git-lfs.github.com/spec/v1\noid sha256:{}\nsize 9\n", "0".repeat(64));
    project.file(".gitattributes", "*.bin filter=lfs -text\n").file("large.bin", pointer).file("lost.txt", "lost");
    project.class("Calc", &format!("static int twice(int n) {{ return {RIGHT}; }}")).commit("Start");
    project.edit("Calc", RIGHT, WRONG).commit("Break");
    project.edit("Calc", WRONG, "n + n").test("CalcTest", &[("doubles", "assertEquals(6, Calc.twice(3));")]);
    let rfc = project.commit("Fix");
    let repository = project.author.repository();
    let lost = repository.blob(b"lost").unwrap().to_string();
    std::fs::remove_file(repository.path().join("objects").join(&lost[..2]).join(&lost[2..])).unwrap();

    let noted = ["large.bin", "lost.txt"].map(|path| Repair::FileMissing { path: path.into() });
    assert_eq!(Outcome::of(project, &[]).fixed_by(rfc).repairs, noted);
}
