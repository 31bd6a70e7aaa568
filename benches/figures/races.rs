//! `races`: whether small programs with races are found and named rightly, and correct ones are left alone.

#[path = "../../tests/it/support/concurrent.rs"]
mod concurrent;
#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/it/support/project.rs"]
mod project;

use std::{path::PathBuf, process::Command};

use clap::Args;
use regminer::model::{Framework, Record, spelling};
use serde::{Deserialize, Serialize};

use self::{
    concurrent::{CORRECT, RACY},
    project::Project,
};
use crate::{
    Context,
    support::{self, Result},
};

const KINDS: [&str; 6] =
    ["atomicity-violation", "data-race", "deadlock", "missed-signal", "order-violation", "thread-lifecycle"];

/// Mines nine programs with a concurrency bug, and twenty without
#[derive(Args)]
pub struct Races {
    /// Only these programs, by the names of their classes
    programs: Vec<String>,
    /// Mine into this data folder, and keep it
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
}

#[derive(Deserialize)]
struct Mined {
    regressions: Vec<Record>,
}

#[derive(Serialize)]
struct Row {
    program: &'static str,
    is_right: bool,
    record: Option<Record>,
}

impl Races {
    pub fn run(self, context: &Context) -> Result<()> {
        let is_wanted = |class| self.programs.is_empty() || self.programs.iter().any(|name| name == class);
        let programs: Vec<_> = RACY.iter().chain(&CORRECT).filter(|program| is_wanted(program.class)).collect();
        let mut project = Project::maven(Framework::Junit4);
        let commits: Vec<_> = programs.iter().map(|program| program.commit_to(&mut project)).collect();
        let scratch = tempfile::tempdir()?;
        let data = self.data.clone().unwrap_or_else(|| scratch.path().join("data"));
        let mut mine = Command::new(env!("CARGO_BIN_EXE_regminer"));
        mine.args(["--json", "mine", project.source(), "--jobs", "1", "--data"]).arg(data);
        let output = mine.arg("--cache").arg(&context.cache).stderr(std::process::Stdio::inherit()).output()?;
        let Mined { regressions } = serde_json::from_slice(&output.stdout)?;

        let rows = programs.iter().zip(commits).map(|(program, [ric, rfc])| {
            let record = regressions.iter().find(|record| record.rfc == rfc).cloned();
            let is_right = match &record {
                Some(record) => record.ric == ric && !program.kinds.is_empty() && kinds(record) == program.kinds,
                None => program.kinds.is_empty(),
            };
            Row { program: program.class, is_right, record }
        });
        let rows: Vec<_> = rows.collect();
        support::print_table(
            ["Program", "right", "reproduction", "by itself", "scheduled", "kinds"],
            rows.iter().map(Row::cells),
        );
        println!("\n{} of {} are right", rows.iter().filter(|row| row.is_right).count(), rows.len());
        context.save("races", &rows)
    }
}

fn kinds(record: &Record) -> Vec<&'static str> {
    KINDS.into_iter().filter(|kind| record.tags.iter().any(|tag| tag == kind)).collect()
}

impl Row {
    /// The failures are those at buggy.
    fn cells(&self) -> [String; 6] {
        let reproduction = self.record.as_ref().and_then(|record| record.reproduction.as_ref());
        [
            self.program.into(),
            if self.is_right { "yes" } else { "NO" }.into(),
            reproduction.map_or("no regression".into(), |it| spelling(&it.kind)),
            reproduction.map(|it| it.natural.buggy.to_string()).unwrap_or_default(),
            reproduction.and_then(|it| it.scheduled.as_ref()).map(|it| it.buggy.counts.to_string()).unwrap_or_default(),
            self.record.as_ref().map(kinds).unwrap_or_default().join(", "),
        ]
    }
}
