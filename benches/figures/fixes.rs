//! `fixes`: at how many fix commits do we run the fix's test, beside the project's own build tool?

use std::{path::PathBuf, sync::Arc, time::Duration};

use clap::Args;
use jiff::{SignedDuration, Timestamp};
use regminer::{
    build::plan::{BuildTool, tool_of},
    git::{Repo, Tree},
    mine::{Fixes, OwnTest, Trial},
    model::{CommitId, Control, DropReason, Verdict},
    probe::Engine,
};
use serde::Serialize;

use crate::{
    Context,
    support::{
        self, Result,
        meter::Cost,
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
    /// Leave out Maven and Gradle
    #[arg(long)]
    no_baseline: bool,
}

#[derive(Serialize)]
struct Row {
    project: String,
    commit: CommitId,
    date: Timestamp,
    tool: Option<BuildTool>,
    ours: Trial,
    cost: Cost,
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

impl FixTests {
    pub fn run(self, context: &Context) -> Result<()> {
        let engine = support::engine(&context.cache)?;
        let mut tool = PlainBuild::new(&context.cache, &engine.jvms.sandbox)?;
        let control = Control::silent();
        let mut rows = Vec::new();
        let mut errors = Vec::new();
        for clone in context.sample(self.clones, self.sample) {
            let repo = Repo::open(&clone)?;
            let fixes = Fixes::read(&repo, &control)?;
            for (commit, date, test) in draw(&fixes, &engine, context)? {
                let tree = repo.checkout(commit)?.tree;
                let row = Cost::of(|| Ok(fixes.try_at_fix(test, &engine, &control)?)).and_then(|(ours, cost)| {
                    let plain = (!self.no_baseline).then(|| run_plain(&mut tool, &tree, &ours)).transpose()?;
                    let tool = tool_of(&tree, BuildTool::Maven);
                    Ok(Row { project: repo.project.clone(), commit, date, tool, ours, cost, plain })
                });
                match row {
                    Ok(row) => rows.push(row),
                    Err(error) => errors.push(format!("{} {}: {error}", repo.project, commit.short())),
                }
                context.save("fixes", &serde_json::json!({ "rows": rows, "errors": errors }))?;
            }
        }
        print(&rows, &errors);
        Ok(())
    }
}

/// A fix of the project's last two years, and another that is at least five years old, as far as it has them.
fn draw(fixes: &Fixes, engine: &Arc<Engine>, context: &Context) -> Result<Vec<(CommitId, Timestamp, OwnTest)>> {
    let history = &fixes.history;
    let newest = history.commits.iter().map(|commit| commit.date).max().ok_or("the history is empty")?;
    let recent = newest - 2 * YEAR..Timestamp::MAX;
    let old = Timestamp::MIN..recent.start.min(Timestamp::now() - 5 * YEAR);
    let mut drawn = Vec::new();
    for period in [recent, old] {
        let commits = history.indices().filter(|commit| period.contains(&history[*commit].date));
        for commit in context.sample(commits.collect(), usize::MAX) {
            if let Some(test) = fixes.own_test(commit, &engine.classes.sources)? {
                drawn.push((history[commit].id, history[commit].date, test));
                break;
            }
        }
    }
    Ok(drawn)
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
