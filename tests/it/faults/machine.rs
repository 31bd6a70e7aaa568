//! A JVM that is killed or stopped from outside never decides a verdict.

use std::{fs, thread, time::Duration};

use rustix::process::Signal;
use serde_json::{Value, json};

use super::{Gated, gated};
use crate::support::{Jvm, POLL_INTERVAL, Regminer, Run};

/// Longer than the sweep waits for a quick test.
const STOP: Duration = Duration::from_secs(5);

/// Runs a command. `strike` is asked about each javac, as `Javac`, and about each JVM that reaches the gate, as in
/// `Resident-wc` or `Once-rfc`.
fn sabotaged(regminer: &Regminer, args: &[&str], mut strike: impl FnMut(&str) -> Option<Signal>) -> Run {
    let mut command = regminer.start(args);
    let mut dealt_with = Vec::new();
    while command.is_running() {
        for jvm in Jvm::all_below(command.id()) {
            if dealt_with.contains(&jvm.process) {
                continue;
            }
            if jvm.class == "Javac" {
                strike(&jvm.class).into_iter().for_each(|signal| jvm.signal(signal));
                dealt_with.push(jvm.process);
            }
            let Some(gate) = jvm.gate() else { continue };
            match strike(&gate.place) {
                Some(Signal::STOP) => {
                    jvm.signal(Signal::STOP);
                    thread::sleep(STOP);
                    jvm.signal(Signal::CONT);
                    gate.open();
                }
                Some(fatal) => {
                    jvm.signal(fatal);
                    dealt_with.push(jvm.process);
                }
                None => gate.open(),
            }
        }
        thread::sleep(POLL_INTERVAL);
    }
    command.finish()
}

/// Strikes once at each of these places, all of which must be reached.
fn struck_once(regminer: &Regminer, args: &[&str], places: &[(&str, Signal)]) -> Value {
    let mut left = places.to_vec();
    let run = sabotaged(regminer, args, |place| Some(left.remove(left.iter().position(|it| it.0 == place)?).1));
    assert_eq!(left, [], "these places were not reached:\n{}", run.stderr);
    run.exits(0).json()
}

fn always(place: &'static str) -> impl FnMut(&str) -> Option<Signal> {
    move |reached| (reached == place).then_some(Signal::KILL)
}

#[test]
fn a_kill_or_a_stop_changes_no_result() {
    let regminer = Regminer::new();
    let Gated { project, wc, ric } = gated();
    let places = [
        ("Javac", Signal::KILL),
        ("Resident-wc", Signal::KILL),
        ("Resident-wc", Signal::STOP),
        ("Once-ric", Signal::KILL),
        ("Once-rfc", Signal::TERM),
    ];
    let mined = struck_once(&regminer, &["mine", project.source()], &places);
    let record = &mined["regressions"][0];
    assert_eq!([&record["wc"], &record["ric"]], [&json!(wc), &json!(ric)], "{mined:#}");
    assert_eq!([&record["verdicts"]["ric"]["verdict"], &record["marks"]], [&json!("fail"), &json!([])]);

    let id = record["id"].as_str().unwrap();
    struck_once(&regminer, &["verify", id], &[("Once-wc", Signal::KILL)]);
    sabotaged(&regminer, &["verify", id], always("Once-rfc")).exits(3).says("killed from outside");
    assert_eq!(regminer.json(&["show", id])["status"], "verified");

    let cut_short = struck_once(&regminer, &["critical", id, "--budget", "0s"], &[("Once-ric", Signal::KILL)]);
    assert_eq!(cut_short["minimal"], false, "it is confirmed in a fresh JVM all the same");
    assert_eq!(struck_once(&regminer, &["critical", "--all", "--budget", "0s"], &[])["analysed"], json!([]));
    regminer.run(&["critical", "--all", "--budget", "0s"]).exits(0).says("give a larger --budget");
    sabotaged(&regminer, &["critical", "--all"], always("Resident-wc")).exits(3).says("killed from outside");

    let by_maven = ["run", id, "--at", "wc", "--engine", "build-tool"];
    assert_eq!(struck_once(&regminer, &by_maven, &[("Surefire-wc", Signal::KILL)])["wc"]["verdict"], "pass");

    let file = "src/main/java/demo/Calc.java";
    let line = |body| format!(r#"    static int twice(int n) {{ Gate.pass("ric"); {body} }}"#);
    // The patch is new to the class cache, so javac has to see it.
    let fixed = line(format!("return n << 1; /* {} */", regminer.path("")));
    let patch = format!(
        "--- a/{file}\n+++ b/{file}\n@@ -3,3 +3,3 @@\n public class Calc {{\n-{}\n+{fixed}\n }}\n",
        line("return n * n;".into())
    );
    fs::write(regminer.path("fix.patch"), patch).unwrap();
    let graded = struck_once(&regminer, &["grade", id, "--patch", "fix.patch"], &[("Javac", Signal::KILL)]);
    assert_eq!(graded["outcome"], "fixes");
}

#[test]
fn a_fault_that_recurs_leaves_its_candidate_pending_and_costs_no_other() {
    let regminer = Regminer::new();
    let Gated { mut project, ric, .. } = gated();
    project.class("Sign", "static int of(int n) { return Integer.signum(n); }").commit("Add sign");
    project.edit("Sign", "Integer.signum(n)", "1").commit("Break sign");
    project.edit("Sign", "return 1", "return Integer.compare(n, 0)");
    project.test("SignTest", &[("signs", "assertEquals(-1, Sign.of(-5));")]).commit("Fix sign");

    let mine = ["mine", project.source(), "--jobs", "1"];
    let faulty = sabotaged(&regminer, &mine, always("Resident-wc")).exits(3).says("killed from outside");
    assert_eq!(faulty.stderr.matches(" again in ").count(), 2, "{}", faulty.stderr);
    assert_eq!(
        [&faulty.json()["sources"][0]["state"], &faulty.json()["funnel"]["pending"]],
        [&json!("unfinished"), &json!(1)]
    );
    assert_eq!(regminer.dump("").iter().map(|it| &it["tests"][0]).collect::<Vec<_>>(), ["demo.SignTest#signs"]);
    let mined = struck_once(&regminer, &mine, &[]);
    assert_eq!(mined["regressions"][1]["ric"], json!(ric), "{mined:#}");
}
