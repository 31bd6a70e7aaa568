//! Turning bug reports into tests: the ranking, the share of replies that work, and the speed.

pub mod ranking;
pub mod replies;
pub mod speed;

use regminer::{
    git::Repo,
    model::Control,
    probe::{Bench, Stage},
};

use crate::support::Result;

fn stage(bench: &Bench, repo: &Repo, revision: &str, jdk: Option<u32>) -> Result<Stage> {
    let commit = repo.resolve(revision)?;
    let staged = Stage::new(bench, repo.checkout(commit)?, repo.date(commit)?, jdk, &Control::silent())?;
    Ok(staged.map_err(|refusal| format!("{revision} is {}", refusal.verdict))?)
}
