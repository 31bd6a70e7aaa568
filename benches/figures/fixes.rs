//! `fixes`: at how many fix commits do we run the fix's test, beside the project's own build tool?

use std::{
    iter,
    path::{Path, PathBuf},
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use clap::Args;
use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use regminer::{
    build::plan::{BuildTool, tool_of},
    git::{Repo, Tree},
    mine::{Fixes, OwnTest, Trial},
    model::{CommitId, Control, DropReason, Verdict},
    probe::Engine,
};
use serde::{Deserialize, Serialize};

use crate::{
    Context,
    support::{
        self, Result,
        plain::{Calls, Job, PlainBuild},
    },
};

const YEAR: SignedDuration = SignedDuration::from_hours(365 * 24);
/// The build tool gets our JDK first, and then each of these until it runs the test.
const JDKS: [u32; 4] = [17, 11, 8, 21];
const LIMIT: Duration = Duration::from_secs(180);

/// Whether the tests of a recent and of an old fix in each clone run, and whether they do with Maven or Gradle
#[derive(Args)]
pub struct FixTests {
    /// The repositories to draw from
    #[arg(required = true)]
    clones: Vec<PathBuf>,
    /// How many of them are drawn
    #[arg(long, value_name = "N", default_value_t = 50)]
    sample: usize,
    /// How many of those, at least, are built with Gradle
    #[arg(long, value_name = "N", default_value_t = 12)]
    gradle: usize,
    /// In place of a draw, the fixes in this CSV file, with the columns repository and commit
    #[arg(long, value_name = "FILE")]
    cases: Option<PathBuf>,
    /// How many projects are tried at once
    #[arg(long, value_name = "N", default_value_t = 2)]
    jobs: usize,
    /// Leave out Maven and Gradle
    #[arg(long)]
    no_baseline: bool,
}

#[derive(Deserialize)]
struct Case {
    repository: String,
    commit: String,
}

struct Fix {
    commit: CommitId,
    date: Timestamp,
    test: OwnTest,
}

#[derive(Serialize)]
struct Row {
    project: String,
    commit: CommitId,
    date: Timestamp,
    tool: Option<BuildTool>,
    ours: Trial,
    /// Our wall time, with downloads.
    seconds: f64,
    plain: Option<Verdict>,
}

/// What a test did, as far as both sides tell it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Outcome {
    Passed,
    Failed,
    NotRun,
}

impl Row {
    fn ours(&self) -> Outcome {
        match self.ours.obstacle.as_ref().map(|it| it.reason) {
            None => Outcome::Passed,
            Some(DropReason::FailsAtFix | DropReason::OrderDependent | DropReason::Flaky) => Outcome::Failed,
            Some(_) => Outcome::NotRun,
        }
    }

    fn plain(&self) -> Outcome {
        match &self.plain {
            Some(Verdict::Pass) => Outcome::Passed,
            Some(verdict) if verdict.shows_bug() => Outcome::Failed,
            _ => Outcome::NotRun,
        }
    }
}

#[derive(Default, Serialize)]
struct Figures {
    rows: Vec<Row>,
    errors: Vec<String>,
}

impl FixTests {
    pub fn run(self, context: &Context) -> Result<()> {
        let engine = support::engine(&context.cache)?;
        let projects = Mutex::new(self.projects(context)?.into_iter());
        let figures = Mutex::new(Figures::default());
        let work = || -> Result<()> {
            let mut tool = PlainBuild::new(&context.cache, &engine.jvms.sandbox)?.untimed();
            for repo in iter::from_fn(|| projects.lock().next()) {
                let fixes = Fixes::read(&repo, &Control::silent())?;
                let chosen = match &self.cases {
                    Some(file) => listed(file, &repo, &fixes, &engine)?,
                    None => draw(&fixes, &engine, context)?,
                };
                for fix in chosen {
                    let name = format!("{} {}", repo.project, fix.commit.short());
                    let row = self.measure(&repo, &fixes, fix, &engine, &mut tool);
                    let mut figures = figures.lock();
                    match row {
                        Ok(row) => figures.rows.push(row),
                        Err(error) => figures.errors.push(format!("{name}: {error}")),
                    }
                    context.save("fixes", &*figures)?;
                }
            }
            Ok(())
        };
        thread::scope(|scope| {
            let workers: Vec<_> = (0..self.jobs).map(|_| scope.spawn(|| work().map_err(|it| it.to_string()))).collect();
            workers.into_iter().try_for_each(|worker| worker.join().expect("a worker panicked"))
        })?;
        let Figures { rows, errors } = figures.into_inner();
        print(&rows, &errors);
        Ok(())
    }

    /// The first of the shuffled clones, but with enough of those that are built with Gradle today.
    fn projects(&self, context: &Context) -> Result<Vec<Repo>> {
        let mut projects = Vec::new();
        let mut gradle_wanted = self.gradle.min(self.sample);
        let mut others_wanted = self.sample - gradle_wanted;
        for clone in context.sample(self.clones.clone(), usize::MAX) {
            let repo = Repo::open(&clone)?;
            let is_gradle = tool_of(&repo.checkout(repo.head()?)?.tree, BuildTool::Maven) == Some(BuildTool::Gradle);
            let wanted = if is_gradle && gradle_wanted > 0 { &mut gradle_wanted } else { &mut others_wanted };
            if *wanted > 0 {
                *wanted -= 1;
                projects.push(repo);
            }
        }
        Ok(projects)
    }

    fn measure(
        &self,
        repo: &Repo,
        fixes: &Fixes,
        fix: Fix,
        engine: &Arc<Engine>,
        tool: &mut PlainBuild,
    ) -> Result<Row> {
        let Fix { commit, date, test } = fix;
        let tree = repo.checkout(commit)?.tree;
        let start = Instant::now();
        let ours = fixes.try_at_fix(test, engine, &Control::silent())?;
        let seconds = start.elapsed().as_secs_f64();
        let plain = (!self.no_baseline).then(|| run_plain(tool, &tree, &ours)).transpose()?;
        let tool = tool_of(&tree, BuildTool::Maven);
        Ok(Row { project: repo.project.clone(), commit, date, tool, ours, seconds, plain })
    }
}

/// A fix of the project's last two years, and another that is at least five years old, as far as it has them.
fn draw(fixes: &Fixes, engine: &Arc<Engine>, context: &Context) -> Result<Vec<Fix>> {
    let history = &fixes.history;
    let newest = history.commits.iter().map(|commit| commit.date).max().ok_or("the history is empty")?;
    let recent = newest - 2 * YEAR..Timestamp::MAX;
    let old = Timestamp::MIN..recent.start.min(Timestamp::now() - 5 * YEAR);
    let mut drawn = Vec::new();
    for period in [recent, old] {
        let commits = history.indices().filter(|commit| period.contains(&history[*commit].date));
        for commit in context.sample(commits.collect(), usize::MAX) {
            if let Some(test) = fixes.own_test(commit, false, &engine.classes.sources)? {
                drawn.push(Fix { commit: history[commit].id, date: history[commit].date, test });
                break;
            }
        }
    }
    Ok(drawn)
}

fn listed(file: &Path, repo: &Repo, fixes: &Fixes, engine: &Arc<Engine>) -> Result<Vec<Fix>> {
    let history = &fixes.history;
    let cases: Vec<Case> = csv::Reader::from_path(file)?.deserialize().collect::<csv::Result<_>>()?;
    let fix = |case: &Case| -> Result<Fix> {
        let commit = history.indices().find(|commit| history[*commit].id.to_string().starts_with(&case.commit));
        let commit = commit.ok_or(format!("{} is not on the default branch", case.commit))?;
        let test = fixes.own_test(commit, true, &engine.classes.sources)?;
        let test = test.ok_or(format!("{} has no test of its own", case.commit))?;
        Ok(Fix { commit: history[commit].id, date: history[commit].date, test })
    };
    cases.iter().filter(|case| case.repository == repo.project).map(fix).collect()
}

fn run_plain(tool: &mut PlainBuild, tree: &Tree, ours: &Trial) -> Result<Verdict> {
    let others = JDKS.into_iter().filter(|jdk| Some(*jdk) != ours.jdk);
    let mut verdicts = Vec::new();
    for jdk in ours.jdk.into_iter().chain(others) {
        let job = Job {
            tree: tree.clone(),
            jdk,
            module: None,
            tests: vec![ours.test.clone()],
            other_tests: Vec::new(),
            names_methods: false,
            limit: LIMIT,
        };
        match tool.run(&job, Calls::Test)?.verdicts.remove(0) {
            Verdict::Pass => return Ok(Verdict::Pass),
            verdict => verdicts.push(verdict),
        }
    }
    Ok(verdicts.into_iter().min_by_key(|verdict| !verdict.shows_bug()).expect("there is a JDK"))
}

fn print(rows: &[Row], errors: &[String]) {
    for row in rows.iter().filter(|row| row.ours() != Outcome::Passed || row.plain() == Outcome::Failed) {
        let ours = row.ours.obstacle.as_ref().map_or("pass", |obstacle| &obstacle.detail);
        let plain = row.plain.as_ref().map_or("not tried".into(), Verdict::to_string);
        println!("{} {} {}\n  regminer: {ours}\n  its tool: {plain}", row.project, row.commit.short(), row.ours.test);
    }
    errors.iter().for_each(|error| println!("Not measured: {error}"));
    let line = |name: &str, tool: Option<BuildTool>| {
        let count = |is_counted: fn(&Row) -> bool| {
            rows.iter().filter(|row| (tool.is_none() || row.tool == tool) && is_counted(row)).count().to_string()
        };
        [
            name.into(),
            count(|_| true),
            count(|row| row.ours() != Outcome::NotRun),
            count(|row| row.plain() != Outcome::NotRun),
            count(|row| row.plain() != Outcome::NotRun && row.plain() == row.ours()),
        ]
    };
    support::print_table(
        ["Fixes", "drawn", "we run the test", "its tool does", "with our verdict"],
        [line("Maven", Some(BuildTool::Maven)), line("Gradle", Some(BuildTool::Gradle)), line("All", None)],
    );
}
