//! `candidates`: injecting and running candidate tests, beside one call of Maven for each.

use std::{path::PathBuf, time::Duration};

use clap::Args;
use regminer::{
    git::Repo,
    model::{Control, Verdict},
    probe::Executor,
    reproduce::{self, CandidateRunner, TestCandidate},
};
use serde_json::json;

use super::planned;
use crate::{
    Context,
    support::{
        self, Result,
        meter::Cost,
        plain::{Calls, Job, PlainBuild},
    },
};

/// The time that candidate tests take, beside `mvn -o test -Dtest=Class#method` for each distinct one
#[derive(Args)]
pub struct Candidates {
    /// The repository
    clone: PathBuf,
    /// The commit with the bug
    commit: String,
    /// A folder with one reply in each file
    replies: PathBuf,
    /// How many candidates are run, no two of them duplicates
    #[arg(long, value_name = "N", default_value_t = 50)]
    count: usize,
}

impl Candidates {
    pub fn run(self, context: &Context) -> Result<()> {
        let (repo, control) = (Repo::open(&self.clone)?, Control::silent());
        let mut candidates = Vec::<TestCandidate>::new();
        for reply in context.sample(reproduce::ready_made(&self.replies)?, usize::MAX) {
            let is_new = |new: &TestCandidate| {
                candidates.len() < self.count && candidates.iter().all(|it| it.tokens() != new.tokens())
            };
            candidates.extend(TestCandidate::extract(&reply).ok().filter(is_new));
        }

        // The plan and our own workers are made once, and not timed. The classes and the JVMs start cold.
        let warm = support::engine(&context.cache)?;
        let mut executor = Executor::new(&warm)?;
        let buggy = planned(&executor, &repo, &self.commit, None)?;
        CandidateRunner::new(&mut executor, &buggy, None, &control)?.run_all(&candidates, &control)?;
        drop(executor);
        let cache = support::cache_with(&["toolchains", "maven", "maven-misses", "jars", "plans", "workers"], context)?;
        let engine = support::engine(cache.path())?;
        let (tried, ours) = Cost::of(|| {
            let mut executor = Executor::new(&engine)?;
            let buggy = planned(&executor, &repo, &self.commit, None)?;
            Ok(CandidateRunner::new(&mut executor, &buggy, None, &control)?.run_all(&candidates, &control)?)
        })?;

        let mut tool = PlainBuild::new(&context.cache, &warm.jvms.sandbox)?;
        let jobs = tried.iter().map(|tried| {
            let (injected, mut tree) = (&tried.injected, buggy.checkout.tree.clone());
            tree.insert(&*injected.path, injected.file.clone());
            let (tests, limit) = (vec![injected.test.clone()], Duration::from_secs(10));
            Job { tree, jdk: buggy.plan.jdk, module: None, tests, other_tests: Vec::new(), names_methods: true, limit }
        });
        let jobs: Vec<_> = jobs.collect();
        // Maven downloads and compiles the project once, which is not timed either, and keeps its `target` folder.
        let working = tried.iter().position(|tried| tried.compiles()).ok_or("no candidate compiles")?;
        tool.run(&jobs[working], Calls::Test)?;
        let (mut theirs, mut agreeing) = (Cost::default(), 0);
        for (tried, job) in tried.iter().zip(&jobs) {
            let outcome = tool.run(job, Calls::TestAgain)?;
            let verdict = &outcome.verdicts[0];
            eprintln!("{}: we say {}, Maven {}", job.tests[0], tried.verdict.name(), verdict.name());
            let is_refused = !tried.compiles() && matches!(verdict, Verdict::Unbuildable { .. });
            agreeing += usize::from(is_refused || verdict.name() == tried.verdict.name());
            theirs = theirs + outcome.cost;
        }
        let row = |name: &str, cost: Cost| {
            let [cpu, wall] = cost.cells();
            [name.to_owned(), cpu, wall]
        };
        support::print_table(["", "CPU s", "wall s"], [row("regminer", ours), row("Maven", theirs)]);
        let (count, ratio) = (tried.len(), theirs.wall_seconds / ours.wall_seconds);
        println!("{count} candidates take 1/{ratio:.1} of Maven's wall time. The verdicts agree on {agreeing}.");
        context.save("candidates", &json!({ "count": count, "ours": ours, "maven": theirs, "agreeing": agreeing }))
    }
}
