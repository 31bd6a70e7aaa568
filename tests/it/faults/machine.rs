//! A JVM that is killed or stopped from outside never decides a verdict.

use std::{collections::BTreeSet, fs, process::Stdio, thread, time::Duration};

use regminer::model::{CommitId, Framework};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use super::descendants;
use crate::support::{Project, Regminer, Run};

/// Production code calls this. It names its version in a file, and waits until the test has removed that.
const GATE: &str = r#"static void pass(String version) {
        String command = System.getProperty("sun.java.command");
        String kind = command.startsWith("regminer.") ? command.substring("regminer.".length()) : "Surefire";
        java.io.File file = new java.io.File("gate-" + kind + "-" + version);
        try {
            file.createNewFile();
            while (file.exists()) Thread.sleep(2);
        } catch (Exception e) {
            throw new Error(e);
        }
    }"#;
/// Longer than the sweep waits for a quick test.
const STOP: Duration = Duration::from_secs(5);

struct Gated {
    project: Project,
    wc: CommitId,
    ric: CommitId,
}

/// A regression with only one working commit.
fn gated() -> Gated {
    let mut project = Project::maven(Framework::Junit4);
    let calc = |version: &str, body: &str| format!(r#"static int twice(int n) {{ Gate.pass("{version}"); {body} }}"#);
    project.class("Gate", GATE).class("Calc", &calc("first", "return 0;")).commit("Start");
    let wc = project.class("Calc", &calc("wc", "return n * 2;")).commit("Add twice");
    let ric = project.class("Calc", &calc("ric", "return n * n;")).commit("Break twice");
    project.class("Calc", &calc("rfc", "return n + n;"));
    project.test("CalcTest", &[("doubles", "assertEquals(6, Calc.twice(3));")]).commit("Fix twice");
    Gated { project, wc, ric }
}

/// Runs a command. `strike` is asked about each javac, as `Javac`, and about each JVM that reaches the gate, as in
/// `Resident-wc` or `Once-rfc`.
fn sabotaged(regminer: &Regminer, args: &[&str], mut strike: impl FnMut(&str) -> Option<Signal>) -> Run {
    let [stdout, stderr] = ["stdout", "stderr"].map(|name| regminer.path(name));
    let file = |path: &str| Stdio::from(fs::File::create(path).unwrap());
    let mut child = regminer.command(args).arg("--json").stdout(file(&stdout)).stderr(file(&stderr)).spawn().unwrap();
    let mut dealt_with = BTreeSet::new();
    while child.try_wait().unwrap().is_none() {
        for process in descendants(&child.id().to_string()) {
            let read = |name: &str| fs::read_to_string(format!("/proc/{process}/{name}")).unwrap_or_default();
            if dealt_with.contains(&process) || read("comm") != "java\n" {
                continue;
            }
            let signal = |signal| kill_process(Pid::from_raw(process.parse().unwrap()).unwrap(), signal).unwrap();
            let command = read("cmdline");
            let class = match command.split('\0').find_map(|word| word.strip_prefix("regminer.")) {
                Some(class) => class,
                None if command.contains("surefirebooter") => "Surefire",
                None => continue,
            };
            if class == "Javac" {
                strike(class).map(signal);
                dealt_with.insert(process.clone());
            }
            for gate in fs::read_dir(format!("/proc/{process}/cwd")).into_iter().flatten().flatten() {
                let name = gate.file_name().into_string().unwrap();
                let Some(place) = name.strip_prefix("gate-").filter(|it| it.starts_with(&format!("{class}-"))) else {
                    continue;
                };
                match strike(place) {
                    Some(Signal::STOP) => {
                        signal(Signal::STOP);
                        thread::sleep(STOP);
                        signal(Signal::CONT);
                    }
                    Some(fatal) => {
                        signal(fatal);
                        dealt_with.insert(process.clone());
                        continue;
                    }
                    None => {}
                }
                fs::remove_file(gate.path()).unwrap();
            }
        }
        thread::sleep(Duration::from_millis(10));
    }
    let text = |path| fs::read_to_string(path).unwrap();
    Run { code: child.wait().unwrap().code(), stdout: text(stdout), stderr: text(stderr) }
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
    sabotaged(&regminer, &mine, always("Resident-wc")).exits(3).says("killed from outside");
    assert_eq!(regminer.dump("").iter().map(|it| &it["tests"][0]).collect::<Vec<_>>(), ["demo.SignTest#signs"]);
    let mined = struck_once(&regminer, &mine, &[]);
    assert_eq!(mined["regressions"][1]["ric"], json!(ric), "{mined:#}");
}
