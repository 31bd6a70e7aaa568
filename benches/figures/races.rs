//! `races`: whether small programs with races are found and named rightly, and correct ones are left alone.

#[path = "../../tests/it/support/concurrent.rs"]
mod concurrent;
#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/it/support/project.rs"]
mod project;

use std::{
    path::PathBuf,
    process::Command,
    time::{Duration, Instant},
};

use clap::Args;
use regminer::{
    model::{Control, Framework, Record, RunCounts, Side, Version, spelling},
    probe::{Compile, EngineChoice, Executor, RunSpec, Timeouts},
};
use serde::Serialize;

use self::{
    concurrent::{CORRECT, RACY},
    project::Project,
};
use crate::{
    Context,
    finds::{Find, Finds},
    support::{self, Result},
};

const KINDS: [&str; 6] =
    ["atomicity-violation", "data-race", "deadlock", "missed-signal", "order-violation", "thread-lifecycle"];

/// The longest that one race is run without its schedule.
const NATURAL_TIME: Duration = Duration::from_secs(60);

/// Mines nine programs with a concurrency bug, and twenty without
#[derive(Args)]
pub struct Races {
    /// Only these programs, by the names of their classes
    programs: Vec<String>,
    /// Mine into this data folder, and keep it
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    /// Run each race at buggy up to this many times without its schedule, or until it has failed five times
    #[arg(long, value_name = "N", default_value_t = 2000)]
    natural: u32,
}

#[derive(Serialize)]
struct Row {
    program: &'static str,
    is_right: bool,
    record: Option<Record>,
    natural: Option<RunCounts>,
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
        mine.args(["--json", "mine", project.source(), "--jobs", "1", "--data"]).arg(&data);
        mine.arg("--cache").arg(&context.cache).stdout(std::process::Stdio::null()).status()?;
        let finds = Finds::open(&[data])?;

        let mut rows = Vec::new();
        for (program, [ric, rfc]) in programs.iter().zip(commits) {
            let find = finds.regressions.iter().find(|find| find.record().rfc == rfc);
            let is_right = match find {
                Some(find) => {
                    let is_named = !program.kinds.is_empty() && kinds(find.record()) == program.kinds;
                    find.record().ric == ric && is_named && is_reduced(find)?
                }
                None => program.kinds.is_empty(),
            };
            let natural = find.map(|find| natural_runs(find, self.natural, context)).transpose()?;
            rows.push(Row { program: program.class, is_right, record: find.map(Find::record).cloned(), natural });
        }
        support::print_table(
            ["Program", "right", "reproduction", "by itself", "scheduled", "kinds"],
            rows.iter().map(Row::cells),
        );
        context.save("races", &rows)?;
        let wrong = rows.iter().filter(|row| !row.is_right).count();
        if wrong == 0 { Ok(()) } else { Err(format!("{wrong} of {} are wrong", rows.len()).into()) }
    }
}

/// Whether ric's critical change is minimal, and lacks the method that ric adds for nothing.
fn is_reduced(find: &Find) -> Result<bool> {
    Ok(find.reduction(Side::Ric)?.is_some_and(|it| it.critical.minimal && !it.patch.contains("+static int unused")))
}

/// In a resident JVM, which is the only way to make thousands of runs.
fn natural_runs(find: &Find, most: u32, context: &Context) -> Result<RunCounts> {
    let (engine, control) = (support::engine(&context.cache)?, Control::silent());
    let replay = find.replay()?;
    replay.provide_jars(Version::Buggy, &engine)?;
    let mut version = replay.runnable(Version::Buggy);
    version.recipe.conditions.schedule = None;
    let mut executor = Executor::new(&engine)?;
    let prepared = executor.build(&version, Compile::Transient, EngineChoice::Auto, &control);
    let prepared = prepared.map_err(|_| "buggy does not compile")?;
    let spec = RunSpec::resident(Timeouts::recorded(&prepared.recipe));
    let mut counts = RunCounts::default();
    let start = Instant::now();
    while counts.runs < most && counts.failures < 5 && start.elapsed() < NATURAL_TIME {
        let runs = executor.run(&prepared, &prepared.test_names(), &spec, &control)?;
        counts.runs += 1;
        counts.failures += u32::from(!runs[0].verdict.is_pass());
    }
    Ok(counts)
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
            self.natural.map(|counts| counts.to_string()).unwrap_or_default(),
            reproduction.and_then(|it| it.scheduled.as_ref()).map(|it| it.buggy.counts.to_string()).unwrap_or_default(),
            self.record.as_ref().map(kinds).unwrap_or_default().join(", "),
        ]
    }
}
