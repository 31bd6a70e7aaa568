//! `schedules`: how many more regressions of real projects are found with schedules than without, and at what cost.

use std::{
    path::{Path, PathBuf},
    process::Command,
    thread,
    time::Duration,
};

use clap::Args;
use regminer::java;
use serde::Serialize;

use crate::{
    Context,
    cold::{Ablation, Request, Run},
    finds::Finds,
    support::{self, Result},
};

/// A changed line that matches this deals with threads.
const SYNCHRONISATION: &str = r"synchronized|volatile|Atomic[A-Z]|Concurrent[A-Z]|[lL]ock\(\)|notify|\.await\(";
/// A commit that changes more production files is seldom a fix.
const MAX_FILES: usize = 3;

/// Mines the commits that change synchronisation and a test, with schedules and without: both at once
#[derive(Args)]
pub struct Schedules {
    #[arg(required = true, value_name = "CLONE")]
    clones: Vec<PathBuf>,
    /// Spend at most this many minutes on each clone
    #[arg(long, value_name = "N")]
    minutes: Option<u64>,
    /// For each of the two. Tests of threads mostly wait, so one job leaves its core idle
    #[arg(long, value_name = "N", default_value_t = 3)]
    jobs: usize,
    /// Keep what is found in this folder, in a data folder for each run
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
}

#[derive(Serialize)]
struct Row {
    project: String,
    races: usize,
    run: Run,
}

impl Schedules {
    pub fn run(self, context: &Context) -> Result<()> {
        let scratch = tempfile::tempdir()?;
        let folder = self.data.as_deref().unwrap_or(scratch.path());
        let mut rows = Vec::new();
        for clone in &self.clones {
            let project = clone.file_name().unwrap_or_default().to_string_lossy().into_owned();
            let fixes = synchronising_commits(clone)?;
            let budget = self.minutes.map(|minutes| Duration::from_secs(60 * minutes));
            let usual = Request {
                clone: clone.clone(),
                fixes,
                is_sample: true,
                budget,
                jobs: self.jobs,
                shares_plans: true,
                ..Request::default()
            };
            let mine = |(name, ablation)| -> Result<Row> {
                let data = folder.join(format!("{project}-{name}"));
                let run = Request { data: Some(data.clone()), ablation, ..usual.clone() }.measure(context)?;
                let races = Finds::open(&[data])?.regressions.iter().filter(|find| find.record().is_race()).count();
                Ok(Row { project: project.clone(), races, run })
            };
            let both = thread::scope(|scope| {
                let ways = [("with", None), ("without", Some(Ablation::WithoutSchedules))];
                let threads = ways.map(|way| scope.spawn(move || mine(way).map_err(|error| error.to_string())));
                threads.map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            });
            for row in both {
                rows.push(row?);
            }
        }
        support::print_table(
            ["Project", "schedules", "candidates", "unfinished", "real fixes", "regressions", "races", "s"],
            rows.iter().map(Row::cells),
        );
        context.save("schedules", &rows)
    }
}

/// Schedules change nothing about the other commits, unless their tests fail now and then.
fn synchronising_commits(clone: &Path) -> Result<Vec<String>> {
    let mut git = Command::new("git");
    git.arg("-C").arg(clone).args(["log", "--no-merges", "--format=%x00%H", "--name-only", "--pickaxe-all"]);
    let log = git.args(["--full-diff", "-G", SYNCHRONISATION, "--", "*.java", ":!*/test/*"]).output()?;
    let log = String::from_utf8(log.stdout)?;
    let fixes = log.split('\0').filter_map(|commit| {
        let sources = commit.lines().filter(|path| path.ends_with(".java"));
        let (tests, main): (Vec<_>, Vec<_>) = sources.partition(|path| java::is_test_path(path));
        commit.lines().next().filter(|_| !tests.is_empty() && main.len() <= MAX_FILES).map(str::to_owned)
    });
    let fixes = Vec::from_iter(fixes);
    if fixes.is_empty() { Err(format!("{} has no such commit", clone.display()).into()) } else { Ok(fixes) }
}

impl Row {
    fn cells(&self) -> [String; 8] {
        let Run { ablation, funnel, cost, .. } = &self.run;
        [
            self.project.clone(),
            if ablation.is_none() { "yes" } else { "no" }.into(),
            funnel.candidates.to_string(),
            funnel.pending.to_string(),
            funnel.real_fixes.to_string(),
            funnel.regressions.to_string(),
            self.races.to_string(),
            format!("{:.0}", cost.wall_seconds),
        ]
    }
}
