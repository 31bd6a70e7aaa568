//! How reliably `run.sh` shows a race under its schedule, and how long its first verification takes.

use std::fs;

use regminer::model::{Record, Version};

use super::{Elsewhere, Subject, User, json};
use crate::{
    Context,
    support::{self, Result, installation::Installation, meter::Cost},
};

const RUNS: &str = "20";

pub(super) fn measure(subject: &Subject, records: &[Record], context: &Context) -> Result<()> {
    let mut rows = Vec::new();
    for record in records.iter().filter(|record| record.schedule().is_some()) {
        let elsewhere = Elsewhere::unpack(&subject.package(record));
        let failures = || {
            let counts = Version::ALL.map(|version| failures(subject, &elsewhere, record, version));
            counts.into_iter().collect::<Result<Vec<_>>>().map(|counts| counts.join(", "))
        };
        let natural = record.reproduction.as_ref().map(|it| it.natural.buggy.to_string()).unwrap_or_default();
        let idle = failures()?;
        let busy = support::beside_busy_loop(failures)?;
        let row = [record.id.to_string(), natural, idle, busy, format!("{:.0}", first_verification(record, context)?)];
        eprintln!("{}", row.join("  "));
        rows.push(row);
    }
    println!("Failures in {RUNS} runs at wc, ric, buggy and rfc.");
    support::print_table(["Race", "at buggy, by itself", "idle", "beside a busy loop", "s to verify"], rows);
    Ok(())
}

fn failures(subject: &Subject, elsewhere: &Elsewhere, record: &Record, version: Version) -> Result<String> {
    let jdk = subject.jdk(record.jdk[version]);
    let output = elsewhere.command(User::Ordinary, &jdk, &[version.name(), RUNS, "--count"]).output()?;
    let said = String::from_utf8_lossy(&output.stderr);
    let count = said.lines().last().and_then(|line| line.split_once(" fails in ")?.1.split(' ').next());
    Ok(count.ok_or_else(|| format!("{} {version}: {said}", record.id))?.to_owned())
}

/// The wall time of verifying it as a catalogued entry, with no plans and no classes.
fn first_verification(record: &Record, context: &Context) -> Result<f64> {
    let installation = Installation::cold(None, context)?;
    let entry = tempfile::Builder::new().suffix(".jsonl").tempfile()?;
    fs::write(&entry, serde_json::to_vec(record)?)?;
    json(installation.command(&["--json", "import"]).arg(entry.path()))?;
    let (_, cost) = Cost::of(|| json(&mut installation.command(&["--json", "verify", &record.id.to_string()])))?;
    Ok(cost.wall_seconds)
}
