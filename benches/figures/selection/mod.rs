//! `selection`: what each way of selecting tests runs, costs and misses, commit after commit.

mod jacoco;
mod truth;

use std::{collections::BTreeSet, path::Path, process::Command};

use clap::{Args, ValueEnum};
use regminer::{
    git::{Repo, Tree},
    java,
    model::{CommitId, TestId, spelling},
    sandbox::Folder,
};
use serde::Serialize;
use serde_json::Value;

use crate::{
    Context,
    support::{self, Result, meter::Cost, plain::PlainBuild},
};

/// Each mode of `tests select`, beside Maven with all tests, with Ekstazi and with STARTS
#[derive(Args)]
pub struct Selection {
    /// The clone of a Maven project and its last commit; the figures of several are pooled
    #[arg(required = true, value_name = "CLONE@COMMIT")]
    histories: Vec<String>,
    /// How many commits that change production code, along first parents
    #[arg(long, value_name = "N", default_value_t = 15)]
    commits: usize,
    /// [default: all of them]
    #[arg(long, value_enum, value_delimiter = ',', value_name = "LIST")]
    techniques: Vec<Technique>,
    /// Also run the tests that a mode of ours leaves out, under JaCoCo, and count the changed lines that they reach
    #[arg(long)]
    jacoco: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum, Serialize)]
#[serde(rename_all = "lowercase")]
enum Technique {
    Method,
    Ekstazi,
    Statement,
    Class,
    Static,
    Starts,
    All,
}

#[derive(Serialize)]
struct Step {
    project: String,
    commit: CommitId,
    technique: Technique,
    classes: BTreeSet<String>,
    /// Where the technique names them.
    tests: Option<usize>,
    /// The tests that run changed code, and were not run.
    missed: BTreeSet<String>,
    /// The changed lines that the tests which were not run reach under JaCoCo.
    missed_lines: Option<BTreeSet<String>>,
    test_seconds: Option<f64>,
    cost: Cost,
}

/// What a technique ran at one commit.
struct Ran {
    classes: BTreeSet<String>,
    tests: Option<BTreeSet<String>>,
    /// The time within the test methods, where the technique tells it.
    test_seconds: Option<f64>,
    cost: Cost,
}

impl Selection {
    pub fn run(self, context: &Context) -> Result<()> {
        let techniques = if self.techniques.is_empty() { Technique::value_variants() } else { &self.techniques };
        let (engine, mut steps) = (support::engine(&context.cache)?, Vec::new());
        for history in &self.histories {
            let (clone, last) = history.rsplit_once('@').ok_or("write a history as CLONE@COMMIT")?;
            let repo = Repo::open(Path::new(clone))?;
            let commits = self.commits(&repo, repo.resolve(last)?)?;
            let trees = commits.iter().map(|commit| Ok(repo.checkout(*commit)?.tree)).collect::<Result<Vec<_>>>()?;
            let (jdk, truths) = truth::affected(&engine, &trees, &context.cache)?;
            for &technique in techniques {
                // Each starts without classes or plans, and then keeps what it made, as in a developer's folder.
                let cache = support::cache_with(&["toolchains", "maven", "maven-misses", "jars", "workers"], context)?;
                let (mut folder, mut maven) =
                    (engine.jvms.sandbox.folder()?, PlainBuild::new(&context.cache, &engine.jvms.sandbox)?);
                let mut run = |tree| -> Result<Ran> {
                    let goal = match technique {
                        Technique::All => "test",
                        Technique::Ekstazi => "org.ekstazi:ekstazi-maven-plugin:5.3.0:ekstazi",
                        Technique::Starts => "edu.illinois:starts-maven-plugin:1.3:starts",
                        mode => return ours(&mut folder, tree, &spelling(&mode), cache.path()),
                    };
                    maven.goal(tree, jdk, goal).map(|(classes, cost)| Ran {
                        classes,
                        tests: None,
                        test_seconds: None,
                        cost,
                    })
                };
                let Ran { classes, cost, .. } = run(&trees[0])?;
                let name = spelling(&technique);
                eprintln!("{} {name}: at first {} classes in {:.1} s", repo.project, classes.len(), cost.wall_seconds);
                for ((&commit, tree), truth) in commits[1..].iter().zip(&trees[1..]).zip(&truths) {
                    let Ran { classes, tests, test_seconds, cost } = run(tree)?;
                    let judged = tests.as_ref().filter(|_| self.jacoco);
                    let missed_lines =
                        judged.map(|it| jacoco::run_by_others(&engine, tree, &truth.lines, it)).transpose()?;
                    let has_run = |test: &String| {
                        tests.as_ref().map_or(classes.contains(TestId::class_of(test)), |it| it.contains(test))
                    };
                    let missed: BTreeSet<_> = truth.tests.iter().filter(|test| !has_run(test)).cloned().collect();
                    let (count, seconds, short) = (classes.len(), cost.wall_seconds, commit.short());
                    eprintln!(
                        "  {short}: {count} classes in {seconds:.1} s; {} of {} missed",
                        missed.len(),
                        truth.tests.len()
                    );
                    let (project, tests) = (repo.project.clone(), tests.map(|tests| tests.len()));
                    steps.push(Step {
                        project,
                        commit,
                        technique,
                        classes,
                        tests,
                        missed,
                        missed_lines,
                        test_seconds,
                        cost,
                    });
                }
                context.save("selection", &steps)?;
            }
        }
        let rows = techniques.iter().map(|technique| {
            let steps = || steps.iter().filter(|step| step.technique == *technique);
            let [cpu, wall] = steps().map(|step| step.cost).sum::<Cost>().cells();
            let missed_lines: Option<usize> = steps().map(|step| step.missed_lines.as_ref().map(BTreeSet::len)).sum();
            let test_seconds: Option<f64> = steps().map(|step| step.test_seconds).sum();
            [
                spelling(technique),
                steps().map(|step| step.classes.len()).sum::<usize>().to_string(),
                steps().map(|step| step.tests).sum::<Option<usize>>().map(|sum| sum.to_string()).unwrap_or_default(),
                steps().map(|step| step.missed.len()).sum::<usize>().to_string(),
                missed_lines.map(|sum| sum.to_string()).unwrap_or_default(),
                test_seconds.map(|sum| format!("{sum:.2}")).unwrap_or_default(),
                wall,
                cpu,
            ]
        });
        support::print_table(
            ["Technique", "Test classes", "Tests", "Tests missed", "Lines missed", "In tests s", "Wall s", "CPU s"],
            rows,
        );
        Ok(())
    }

    /// Oldest first, from the commit before the first change.
    fn commits(&self, repo: &Repo, mut commit: CommitId) -> Result<Vec<CommitId>> {
        let mut commits = Vec::new();
        while commits.len() < self.commits {
            let parent = repo.resolve(&format!("{commit}^"))?;
            let changes = repo.changes(parent, commit)?;
            if changes.iter().any(|change| change.path.ends_with(".java") && !java::is_test_path(&change.path)) {
                commits.push(commit);
            }
            commit = parent;
        }
        Ok(commits.into_iter().chain([commit]).rev().collect())
    }
}

/// With one job, as Surefire has.
fn ours(folder: &mut Folder, tree: &Tree, mode: &str, cache: &Path) -> Result<Ran> {
    folder.sync(tree)?;
    let (answer, cost) = Cost::of(|| tests(folder, &["select", "--run", "--jobs", "1", "--mode", mode], cache))?;
    let tests: BTreeSet<String> = serde_json::from_value(answer["selected"].clone())?;
    let classes = tests.iter().map(|test| TestId::class_of(test).to_owned()).collect();
    let millis: f64 = answer["results"].as_array().into_iter().flatten().filter_map(|it| it["millis"].as_f64()).sum();
    Ok(Ran { classes, tests: Some(tests), test_seconds: Some(millis / 1000.0), cost })
}

/// What a command of `regminer tests` prints.
fn tests(folder: &Folder, arguments: &[&str], cache: &Path) -> Result<Value> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_regminer"));
    let output = command
        .args(["--json", "tests"])
        .args(arguments)
        .current_dir(folder.path())
        .env("REGMINER_CACHE", cache)
        .output()?;
    serde_json::from_slice(&output.stdout).map_err(|_| String::from_utf8_lossy(&output.stderr).into())
}
