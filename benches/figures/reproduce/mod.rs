//! Turning bug reports into tests: the ranking, the share of replies that work, and the speed.

pub mod ranking;
pub mod replies;
pub mod speed;

use regminer::{
    git::Repo,
    model::Control,
    probe::{Executor, PlannedTree},
};

use crate::support::Result;

fn planned(executor: &Executor, repo: &Repo, revision: &str, jdk: Option<u32>) -> Result<PlannedTree> {
    let commit = repo.resolve(revision)?;
    let planned = PlannedTree::of_commit(&executor.engine, repo, commit, jdk, &Control::silent());
    planned.or_else(|error| Err(format!("{revision} is {}", error.into_failure()?.verdict).into()))
}
