//! Races that hardly ever show by themselves: their schedules, their kinds, and the tools that users bring to them.

use std::{env, fs, path::Path, process::Command, sync::LazyLock};

use regminer::{
    model::{Control, Framework, Moment, ReproductionKind, Wait},
    store::Store,
    toolchain::Toolchains,
};
use serde_json::json;

use crate::{
    manual::commands,
    rerun::each,
    support::{
        Elsewhere, Mined, Project, Regminer, Run, User, cache, calculator,
        concurrent::{CORRECT, RACY},
    },
};

const SEATS: &str = "src/main/java/demo/Seats.java";

fn mined() -> &'static Mined {
    static MINED: LazyLock<Mined> = LazyLock::new(|| {
        let mut project = Project::maven(Framework::Junit4);
        for program in RACY
            .iter()
            .chain(&CORRECT)
            .filter(|it| ["Seats", "Embrace", "Flusher", "Lazy", "Hurried"].contains(&it.class))
        {
            program.commit_to(&mut project);
        }
        Mined::of("races", &project)
    });
    &MINED
}

#[test]
fn a_race_gets_a_schedule_that_tells_it_and_a_correct_program_gets_no_record() {
    assert_eq!(mined().records.len(), 3);
    let flusher = mined().record("FlusherTest");
    assert!(RACY[4].kinds.iter().all(|kind| flusher.tags.iter().any(|tag| tag == kind)), "{flusher:#?}");
    let record = mined().record("SeatsTest");
    let reproduction = record.reproduction.as_ref().unwrap();
    let scheduled = reproduction.scheduled.as_ref().unwrap();
    assert_eq!(reproduction.kind, ReproductionKind::Scheduled);
    assert!(scheduled.buggy.counts.runs >= 20 && scheduled.buggy.counts.failures + 1 >= scheduled.buggy.counts.runs);
    assert!(scheduled.rfc.counts.failures == 0 && (scheduled.rfc.fired || scheduled.rfc.others_tried > 0));
    assert_eq!(record.schedule().unwrap().delay.as_ref().unwrap().hits, 1);
    assert!(
        reproduction.interleaving.iter().any(|step| step.moment == Moment::Meanwhile && step.site.member() == "free")
    );
    assert_eq!(record.tags.iter().filter(|tag| *tag != "concurrency").collect::<Vec<_>>(), RACY[1].kinds);

    let shown = mined().copy().run(&["show", &record.id.to_string()]).exits(0).stdout;
    for words in ["pauses for 50 ms", "Seats.free (Seats.java:", "    return free > 0;", "Meanwhile, "] {
        assert!(shown.contains(words), "{words}: {shown}");
    }
}

#[test]
fn a_deadlock_has_its_cycle_on_the_page() {
    let record = mined().record("EmbraceTest");
    let stuck = &record.reproduction.as_ref().unwrap().stuck;
    let cycle = Vec::from_iter(stuck.iter().map(|it| (it.wait, &*it.thread, it.owner.as_deref())));
    assert_eq!(cycle, [(Wait::Deadlock, "one", Some("two")), (Wait::Deadlock, "two", Some("one"))]);
    assert!(["concurrency", "deadlock"].iter().all(|tag| record.tags.iter().any(|own| own == tag)), "{record:#?}");
    let regminer = mined().copy();
    let page = crate::support::Served::start(&regminer, &[]).text(&format!("/regressions/{}", record.id));
    assert!(page.contains("which two holds") && page.contains("(second) {"), "{page}");
}

#[test]
fn a_task_hides_the_schedule_and_moves_it_with_the_code() {
    let (regminer, record) = (mined().copy(), mined().record("SeatsTest"));
    let task = crate::support::export_task(&regminer, &record.id.to_string());
    let verify = "/tests/test.sh >/logs/output; cat /logs/verifier/reward.txt";
    let commands = [
        "grep -rl site=demo /opt/task",
        &format!("sed -i 's/^package demo;/&\\n\\n\\n/' {SEATS}; {verify}"),
        &format!("git checkout -q .; /solution/solve.sh && {verify}"),
    ];
    let runs = crate::support::harness(&regminer, record.jdk.buggy, &[&["shell", &task], &commands[..]].concat());
    assert_eq!([0, 1, 2].map(|number| runs[number]["output"].as_str().unwrap()), ["", "0\n", "1\n"]);

    let description = || fs::read_to_string(regminer.path("bug/.git/regminer/checkout.json")).unwrap();
    assert!(description().contains("\"schedule\""));
    regminer.json(&["checkout", &record.id.to_string(), "-w", "bug", "--no-schedule"]);
    assert!(!description().contains("\"schedule\""));
}

#[test]
fn the_schedule_goes_with_the_race_into_a_checkout_and_a_reduction() {
    let regminer = mined().copy();
    let id = mined().id("SeatsTest");
    regminer.json(&["checkout", &id, "-w", "bug"]);
    let file = Path::new(&regminer.path("bug")).join(SEATS);
    fs::write(&file, fs::read_to_string(&file).unwrap().replace("int free", "\n\n\nint unused;\nint free")).unwrap();
    assert_eq!(regminer.json(&["d4j", "test", "-w", "bug"])["failing"], json!(["demo.SeatsTest::works"]));
    assert_eq!(regminer.json(&["d4j", "test", "-w", "bug", "--no-schedule", "--optimize"])["failing"], json!([]));
    let patch = regminer.json(&["critical", &id])["patch"].take();
    assert!(patch.as_str().is_some_and(|it| it.contains("+void book() {") && !it.contains("+static")), "{patch}");
}

/// A test that passes only after another stands in for a race that hides in the run of the suite.
#[test]
fn a_race_without_a_schedule_is_repeated_in_a_checkout() {
    let regminer = calculator().copy();
    regminer.json(&["checkout", &calculator().id("doubles"), "-w", "bug"]);
    let write = |class: &str, method: &str, body: &str| {
        let source =
            format!("package demo; public class {class} {{ @org.junit.Test public void {method}() {{ {body} }} }}");
        fs::write(regminer.path(&format!("bug/src/test/java/demo/{class}.java")), source).unwrap();
    };
    write("AheadTest", "hides", r#"System.setProperty("hidden", "true");"#);
    write("CalcTest", "doubles", r#"org.junit.Assert.assertTrue(Boolean.getBoolean("hidden"));"#);
    let shows = || regminer.json(&["d4j", "test", "-w", "bug"])["failing"].to_string().contains("doubles");
    assert!(!shows());
    let path = regminer.path("bug/.git/regminer/checkout.json");
    let mut description: serde_json::Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    assert_eq!(std::mem::replace(&mut description["runs_needed"], json!(3)), 1);
    fs::write(path, description.to_string()).unwrap();
    assert!(shows());
}

#[test]
fn a_patch_that_only_moves_the_race_still_fails() {
    let regminer = mined().copy();
    let old = "void book() {\nif (hasSeat())\ntake();\n}";
    let grade = |new: &str| {
        let lines = |sign: &str, text: &str| text.lines().map(|line| format!("{sign}{line}\n")).collect::<String>();
        let heading = format!("--- a/{SEATS}\n+++ b/{SEATS}\n@@ -16,5 +16,{} @@\n", new.lines().count() + 1);
        fs::write(regminer.path("p.diff"), format!("{heading}{}{} }}\n", lines("-", old), lines("+", new))).unwrap();
        regminer.run(&["--json", "grade", &mined().id("SeatsTest"), "--patch", "p.diff"]).json()
    };
    let moved = grade("void book() {\nif (free >= 1)\nfree -= 1;\n}");
    assert!(
        moved["outcome"] == "still-fails" && moved["detail"].as_str().unwrap().contains("another schedule"),
        "{moved}"
    );
    assert_eq!(grade("void book() {\nsynchronized (this) { if (free > 0) free--; }\n}")["outcome"], "fixes");
}

/// The deadlock's record stands in for a race that never shows, as its buggy is replaced by the fixed version.
#[test]
fn a_race_that_stays_hidden_is_inconclusive_and_never_broken() {
    let regminer = mined().copy();
    let id = mined().record("EmbraceTest").id;
    let store = Store::open(regminer.data()).unwrap();
    let reproduction = &mined().record("SeatsTest").reproduction;
    let stored = store.update_regression(id, |stored| {
        stored.record.runs_needed = 3;
        stored.record.reproduction.clone_from(reproduction);
    });
    let stored = stored.unwrap();
    let mut bundle = store.bundle(&stored).unwrap().unwrap();
    bundle.versions.buggy = bundle.versions.rfc.clone();
    store.put_regression(&stored.record, Some(&bundle), None, &[]).unwrap();
    drop(store);
    let outcomes =
        regminer.run(&["--json", "verify", &id.to_string()]).exits(1).says("Running buggy: 0 failures in 1 of").json();
    assert_eq!(each(&outcomes, "inconclusive"), json!([false, false, true, false]));
    assert_eq!(regminer.json(&["show", &id.to_string()])["status"], "verified");
}

fn run_guide(regminer: &Regminer) {
    let guide = fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/guides/races.md")).unwrap();
    let agent = guide.split("```java\n").nth(1).unwrap().split("```").next().unwrap();
    fs::write(regminer.path("ClassLogger.java"), agent).unwrap();
    let bin = Path::new(env!("CARGO_BIN_EXE_regminer")).parent().unwrap();
    for line in commands(&guide) {
        let mut shell = Command::new("bash");
        shell.args(["-c", &line.replace("3fa9", &mined().id("SeatsTest"))]).current_dir(regminer.path(""));
        shell.env("PATH", format!("{}:{}", bin.display(), env::var("PATH").unwrap()));
        let run = Run::of(shell.env("REGMINER_DATA", regminer.data()).env("REGMINER_CACHE", cache()));
        assert_eq!(run.code, Some(0), "{line}\n{run:#?}");
    }
}

#[test]
fn the_guide_attaches_an_agent_to_a_race_and_so_does_the_package() {
    let regminer = mined().copy();
    let id = mined().id("SeatsTest");
    run_guide(&regminer);
    let kept = |path: &str| fs::read_to_string(regminer.path(path)).unwrap();
    assert!(kept("runs/buggy/1/project/classes.txt").contains("demo/Seats\n"));
    assert!(kept("runs/buggy/1/output.txt").contains("The agent saw"));

    regminer.run(&["run", &id, "--at", "rfc", "--jvm-arg", "-XX:+NoSuchFlag"]).exits(2).says("NoSuchFlag");
    regminer
        .run(&["run", &id, "--at", "rfc", "--agent", "ClassLogger.java"])
        .exits(2)
        .says("cannot use ClassLogger.java");
    regminer.run(&["run", &id, "--time-scale", "0"]).exits(2).says("from 0.01");

    regminer.json(&["pack", &id, "-o", "bug.tar.zst"]);
    let elsewhere = Elsewhere::unpack(Path::new(&regminer.path("bug.tar.zst")));
    let jdk = Toolchains::new(&cache()).jdk(17, &Control::silent()).unwrap().home;
    let agent = format!("{}=loaded.txt", regminer.path("logger.jar"));
    let args = ["buggy", "--agent", &agent, "--keep", &regminer.path("kept"), "--time-scale", "1.5"];
    let mut script = elsewhere.command(User::Ordinary, &jdk, &args);
    let failed = Run::of(script.env("REGMINER_JVM_ARGS", "-Da=b -showversion")).exits(1);
    assert!(
        failed.stdout.contains("expected:<0> but was:<-1>") && failed.stdout.contains("Runtime Environment"),
        "{failed:?}"
    );
    assert!(kept("kept/buggy/1/project/loaded.txt").contains("demo/Seats\n"));
    let script = |args: &[&str]| Run::of(&mut elsewhere.command(User::Ordinary, &jdk, args));
    script(&["ric", "2", "--count"]).exits(1).says("ric fails in 2 of 2 runs");
    script(&["rfc", "2", "--no-schedule"]).exits(0).says("rfc fails in 0 of 2 runs");
}
