use std::{fs, process::Command};

use super::doctor;
use crate::support::{Regminer, Run, calculator};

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
    let run = Run::of(bwrap.env("REGMINER_CACHE", regminer.path("cache"))).exits(0).says("No space left on device");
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
