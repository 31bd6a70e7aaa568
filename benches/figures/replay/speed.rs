//! `regminer run` beside `mvn test`, on the same four versions with the same tests and JDK.
//!
//! Neither downloads while it is timed. A first replay has nothing of the project compiled; a repeated
//! one finds what the first left. A regression counts only if Maven gives the recorded verdicts.

use std::{env, fs};

use regminer::model::{Record, Version};

use super::{Subject, json};
use crate::{
    finds::{Find, Finds},
    support::{
        self, Result, median,
        meter::Cost,
        plain::{Calls, Job, PlainBuild},
    },
};

/// A first replay, and a repeated one.
type Costs = [Cost; 2];

pub(super) fn compare(subject: &Subject, records: &[Record], count: usize) -> Result<()> {
    let finds = Finds::open(std::slice::from_ref(&subject.data))?;
    let mut tool = PlainBuild::new(&subject.cache, &support::engine(&subject.cache)?.jvms.sandbox)?;
    let mined = records.iter().filter_map(|record| finds.regressions.iter().find(|find| find.is_called(record.id)));
    let mut rows = Vec::new();
    for find in mined {
        if rows.len() == count {
            break;
        }
        if let Some(maven) = maven(&mut tool, find)? {
            rows.push((find.record(), ours(subject, find.record())?, maven));
        }
    }
    for (at, name) in ["First replay", "Repeated replay"].into_iter().enumerate() {
        let ratio = |ours: &Costs, maven: &Costs| ours[at].wall_seconds / maven[at].wall_seconds;
        let lines = rows.iter().map(|(record, ours, maven)| {
            let ([cpu, wall], [maven_cpu, maven_wall]) = (ours[at].cells(), maven[at].cells());
            [
                format!("{} {}", record.project, record.id),
                cpu,
                maven_cpu,
                wall,
                maven_wall,
                format!("{:.3}", ratio(ours, maven)),
            ]
        });
        support::print_table([name, "CPU s", "Maven's", "wall s", "Maven's", "wall ratio"], lines);
        if !rows.is_empty() {
            println!("Median ratio: {:.3}\n", median(rows.iter().map(|(_, ours, maven)| ratio(ours, maven)).collect()));
        }
    }
    Ok(())
}

fn ours(subject: &Subject, record: &Record) -> Result<Costs> {
    let cache = tempfile::tempdir_in(&subject.cache)?;
    let jdks = env::join_paths(record.jdk.iter().map(|(_, major)| subject.jdk(*major)))?;
    let run = || json(subject.regminer(cache.path()).env("REGMINER_JDKS", &jdks).args(["run", &record.id.to_string()]));
    // This leaves the jars and regminer's own compiled Java, as Maven is left its plugins.
    run()?;
    fs::remove_dir_all(cache.path().join("classes"))?;
    Ok([Cost::of(run)?.1, Cost::of(run)?.1])
}

fn maven(tool: &mut PlainBuild, find: &Find) -> Result<Option<Costs>> {
    let (replay, mut costs) = (find.replay()?, Costs::default());
    for version in Version::ALL {
        let job = Job::of_version(&replay, version);
        for (total, calls) in costs.iter_mut().zip([Calls::Test, Calls::TestAgain]) {
            let outcome = tool.run(&job, calls)?;
            if let Some(verdict) = outcome.verdicts.iter().find(|verdict| !version.expects(verdict)) {
                println!("{} is left out: at {version}, Maven gives {verdict}", replay.record.id);
                return Ok(None);
            }
            *total = *total + outcome.cost;
        }
    }
    Ok(Some(costs))
}
