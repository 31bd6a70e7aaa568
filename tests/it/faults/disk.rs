use std::{fs, process::Command};

use super::{Gated, doctor, gated};
use crate::support::{Gate, Regminer, Run, Started, cache, calculator, eventually};

/// In a small file system of its own, which is filled but for a few sizes of gap. Whatever is acknowledged is printed.
const SCRIPT: &str = r#"
    regminer=$1 id=$2
    export REGMINER_DATA=small/data REGMINER_AUTHOR=tester
    "$regminer" restore before >&2 || exit
    for gap in 0 4 16 64 256 4096; do
        head -c ${gap}k /dev/zero > small/gap
        cat /dev/zero > small/filler 2> /dev/null
        rm small/gap
        "$regminer" annotate "$id" --comment "gap of $gap" > /dev/null && echo "gap of $gap"
        "$regminer" import other.tar.zst > /dev/null && echo imported
        "$regminer" search gap > /dev/null
        rm small/filler
    done
    "$regminer" search gap > /dev/null && "$regminer" backup after >&2
"#;

#[test]
fn a_full_disk_is_named_and_loses_nothing_that_was_acknowledged() {
    let (regminer, id, sample) = (calculator().copy(), calculator().id("CalcTest"), crate::support::sample());
    regminer.json(&["backup", "before"]);
    sample.copy().json(&["pack", &sample.id("DurationsTest"), "-o", &regminer.path("other.tar.zst")]);
    fs::create_dir(regminer.path("small")).unwrap();
    let mut bwrap = Command::new("bwrap");
    bwrap.args(["--dev-bind", "/", "/", "--size", "16777216", "--tmpfs", &regminer.path("small")]);
    bwrap.args(["--chdir", &regminer.path(""), "sh", "-c", SCRIPT, "sh", env!("CARGO_BIN_EXE_regminer"), &id]);
    let run = Run::of(bwrap.env("REGMINER_CACHE", regminer.path("cache")).env("REGMINER_NO_CHECK", "1"))
        .exits(0)
        .says("No space left on device");
    assert!(!run.stderr.contains("panicked"), "{}", run.stderr);
    assert!(run.stdout.contains("gap of"), "nothing was acknowledged");

    let restored = Regminer::new();
    restored.json(&["restore", &regminer.path("after")]);
    let records = restored.dump("");
    assert_eq!(records.len(), 1 + usize::from(run.stdout.contains("imported")));
    for comment in run.stdout.lines().filter(|line| *line != "imported") {
        assert!(records.iter().any(|record| record["annotations"].to_string().contains(comment)), "{comment}");
    }
    doctor(&restored, &[], 0);
}

#[test]
fn a_cache_that_outgrows_its_budget_is_trimmed_while_mining_goes_on() {
    // This fills the shared cache, which stands in for the network.
    calculator();
    let regminer = Regminer::new();
    let Gated { project, ric, .. } = gated();
    fs::create_dir(regminer.path("cache")).unwrap();
    std::os::unix::fs::symlink(cache().join("toolchains"), regminer.path("cache/toolchains")).unwrap();
    let mirror = format!("<id>m</id><mirrorOf>*</mirrorOf><url>file://{}/maven</url>", cache().display());
    let settings = format!("<settings><mirrors><mirror>{mirror}</mirror></mirrors></settings>");
    fs::write(regminer.path("settings.xml"), settings).unwrap();
    let mut command = regminer.command(&["--json", "--cache", "cache", "mine", project.source(), "--jobs", "1"]);
    let mut mining =
        Started::of(command.env("REGMINER_DISK_BUDGET", "32").env("REGMINER_MAVEN_SETTINGS", "settings.xml"));

    mining.hold_after(0);
    let mut content = vec![0; 33 << 20];
    fastrand::Rng::with_seed(1).fill(&mut content);
    let class = regminer.path(&format!("cache/classes/1/files/{}", "0".repeat(62)));
    fs::write(&class, content).unwrap();
    eventually(|| mining.stderr().contains("Freed disk space").then_some(()));
    assert!(!fs::exists(class).unwrap());
    assert_eq!(mining.finish_with(Gate::open).exits(0).json()["regressions"][0]["ric"], ric.to_string());
    assert_eq!(fs::read_dir(regminer.path("cache/scratch")).unwrap().count(), 0, "its work folders go with it");
}
