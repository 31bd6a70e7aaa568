//! Finding the commit that broke a test of a working copy, and its critical lines. Nothing is stored.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
    time::Duration,
};

use serde::Serialize;

use super::{Service, ServiceError};
use crate::{
    build::plan::BuildTool,
    critical::{CriticalError, Method, Subject},
    git::{self, Repo},
    mine::{Bisected, Bisection},
    model::{CommitId, Control, Critical, Reduction, Side, TestId, Verdict},
    probe::Executor,
    workspace,
};

pub struct BisectRequest {
    pub dir: PathBuf,
    pub test: TestId,
    pub good: Option<String>,
    pub quick: bool,
    pub build: BuildTool,
    /// For finding the critical lines. None if they are not wanted.
    pub budget: Option<Duration>,
}

#[derive(Debug, Default, Serialize)]
pub struct BisectResult {
    /// None if the test never passed, or if the uncommitted changes broke it.
    pub ric: Option<CommitId>,
    pub wc: Option<CommitId>,
    pub ric_exact: bool,
    pub ric_candidates: Vec<CommitId>,
    /// Whether the test passes at wc and fails with the uncommitted changes.
    pub uncommitted: bool,
    /// The first line of ric's message.
    pub subject: Option<String>,
    /// What the test does at ric.
    pub verdict: Option<Verdict>,
    pub critical: Option<CriticalLines>,
    /// Why there is no wc, or no critical change.
    pub reason: Option<String>,
}

/// A reduction without the steps of its search, which can take hundreds of megabytes.
#[derive(Debug, Serialize)]
pub struct CriticalLines {
    #[serde(flatten)]
    pub critical: Critical,
    /// Applies to wc.
    pub patch: String,
    /// How many lines ric changes in all.
    pub whole_lines: u32,
}

pub fn bisect(service: &Service, request: &BisectRequest, control: &Control) -> Result<BisectResult, ServiceError> {
    let top = Repo::top_of(&request.dir);
    let repo = &Repo::open(&top)?;
    let head = repo.head()?;
    let good = request.good.as_deref().map(|good| repo.resolve(good)).transpose()?;
    let start = working_copy(repo, &top, head)?;
    let within =
        request.dir.canonicalize().ok().and_then(|dir| Some(dir.strip_prefix(&top).ok()?.to_str()?.to_owned()));
    let engine = service.engine_preferring(request.build)?;
    let bisection =
        Bisection { repo, start, test: &request.test, dir: &within.unwrap_or_default(), good, quick: request.quick };
    let replay = match bisection.run(&engine, control)? {
        Bisected::Broken(replay) => replay,
        Bisected::NeverPassed(seen) => return Ok(BisectResult { reason: Some(seen), ..BisectResult::default() }),
    };
    let record = &replay.record;
    let is_committed = |commit: &CommitId| *commit != start || start == head;
    let ric = Some(record.ric).filter(is_committed);
    let mut result = BisectResult {
        ric,
        wc: Some(record.wc),
        ric_exact: record.ric_exact,
        ric_candidates: record.ric_candidates.iter().copied().filter(is_committed).collect(),
        uncommitted: ric.is_none(),
        subject: ric.and(record.inducing.message.as_ref()).and_then(|text| text.lines().next()).map(str::to_owned),
        verdict: Some(record.verdicts.ric.clone()),
        ..BisectResult::default()
    };
    let Some(budget) = request.budget else { return Ok(result) };
    let culprit = ric.map_or("the uncommitted changes".into(), |ric| ric.short());
    control.note(format!("The test fails from {culprit} on. Looking for the lines that break it."));
    match Subject::new(&replay, Side::Ric).reduce(Method::default(), budget, &mut Executor::new(&engine)?, control) {
        Ok(Reduction { critical, patch, whole_lines, .. }) => {
            result.critical = Some(CriticalLines { critical, patch, whole_lines });
        }
        Err(CriticalError::Probe(error)) => return Err(error.into()),
        Err(obstacle) => result.reason = Some(obstacle.to_string()),
    }
    Ok(result)
}

/// The files in `top` as a commit, which is `head` unless something is uncommitted.
fn working_copy(repo: &Repo, top: &Path, head: CommitId) -> Result<CommitId, ServiceError> {
    let changed = repo.uncommitted_paths(|path| folders_of(path).any(|dir| workspace::is_tool_folder(top, dir)))?;
    let wanted: HashSet<&str> = changed.iter().flat_map(|path| folders_of(path).chain([&**path])).collect();
    let files = workspace::read_folder(top, |path| !wanted.contains(path))?;
    Ok(repo.commit_in_memory(head, &changed, &files)?)
}

fn folders_of(path: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(path), |path| Some(git::split(path).0).filter(|dir| !dir.is_empty())).skip(1)
}
