//! What `--quick` finds, what it owns up to leaving out, and how a later call catches up.

use regminer::model::{DropReason, Framework, Record};

use super::Outcome;
use crate::support::Project;

fn code<'p>(project: &'p mut Project, class: &str, twice: &str) -> &'p mut Project {
    project.class(class, &format!("static int twice(int n) {{ return {twice}; }}"))
}

fn test<'p>(project: &'p mut Project, class: &str, first: &str) -> &'p mut Project {
    project.test(&format!("{class}Test"), &[("doubles", &format!("{first} assertEquals(6, {class}.twice(3));"))])
}

#[test]
fn a_quick_call_blames_the_latest_break_and_a_plain_one_finds_what_it_left_out() {
    let mut project = Project::maven(Framework::Junit4);
    let through_helper = |project: &mut Project, helper: &str| {
        code(project, "Helper", helper);
        code(project, "Brief", "Helper.twice(n)");
    };
    through_helper(&mut project, "n * n");
    code(code(&mut project, "Far", "n * 2"), "Old", "n * 2");
    test(&mut project, "Old", "").commit("Start");
    // Only a helper, which the fix leaves alone, makes Brief work for one commit.
    through_helper(&mut project, "n * 2");
    project.commit("Mend Brief");
    through_helper(&mut project, "n * n");
    let brief_ric = project.commit("Square Brief");
    for twice in ["n * n", "n + n"] {
        code(&mut project, "Far", twice).commit("Change Far");
    }
    let far_ric = code(&mut project, "Far", "n * n").commit("Square Far");
    for day in 0..20 {
        project.file("NEWS", format!("Day {day}")).commit("Tell the news");
    }
    let old_ric = code(&mut project, "Old", "n * n").commit("Square Old");
    let old = code(&mut project, "Old", "n + n").commit("Fix Old");
    let [far, brief] = ["Far", "Brief"].map(|class| test(code(&mut project, class, "n + n"), class, "").commit("Fix"));

    let quick = Outcome::of(project, &["--quick"]);
    assert_eq!(quick.records.len(), 1);
    assert_eq!((quick.fixed_by(far).ric, quick.fixed_by(far).ric_exact), (far_ric, true));
    let left_out = quick.report(brief);
    assert_eq!(left_out.drop_reason(), Some(DropReason::NotFoundQuickly));
    assert!(left_out.drop_detail().unwrap().ends_with("are left"), "{left_out:?}");
    assert_eq!(quick.report(old).drop_reason(), Some(DropReason::NotTriedQuickly));

    let records = quick.regminer.json(&["mine", &quick.source])["regressions"].take();
    let plain = Outcome { records: serde_json::from_value::<Vec<Record>>(records).unwrap(), ..quick };
    assert_eq!([far, brief, old].map(|fix| plain.fixed_by(fix).ric), [far_ric, brief_ric, old_ric]);
    plain.regminer.run(&["mine", &plain.source, "--quick", "--again"]).exits(2);
}

#[test]
fn a_slow_test_is_left_out_and_not_called_a_failure() {
    let mut project = Project::maven(Framework::Junit4);
    code(&mut project, "Slow", "n * 2").commit("Start");
    code(&mut project, "Slow", "n * n").commit("Square Slow");
    let wait = "try { Thread.sleep(20_000); } catch (InterruptedException e) { throw new IllegalStateException(e); }";
    let fix = test(code(&mut project, "Slow", "n + n"), "Slow", wait).commit("Fix Slow");
    assert_eq!(Outcome::of(project, &["--quick"]).report(fix).drop_reason(), Some(DropReason::NotTriedQuickly));
}
