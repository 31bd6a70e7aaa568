//! What became of the commits of a repository that a server mines. Reading that never uses the network.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::{
    Service, ServiceError,
    error::ProjectError,
    jobs::JobHandler,
    mining,
    project_spec::ProjectSpec,
    project_state::{PROJECTS, update},
    sources,
};
use crate::{
    git::{Commit, Repo},
    model::{CandidateReport, CommitId, CommitSummary, Control},
};

/// A candidate that mining has finished.
#[derive(Debug, Serialize, ToSchema)]
pub struct MinedCommit {
    #[serde(flatten)]
    pub summary: CommitSummary,
    pub report: CandidateReport,
}

/// What is known of any commit.
#[derive(Debug, Serialize, ToSchema)]
pub struct CommitFate {
    #[serde(flatten)]
    pub summary: CommitSummary,
    /// Whether it lies within the project's branch and dates.
    pub is_within_limits: bool,
    /// Null if it is no candidate, or mining has not finished it.
    pub report: Option<CandidateReport>,
    /// The whole output of the build tool or the compiler, if it was dropped because a build failed.
    pub build_log: Option<String>,
}

/// The finished candidates within a project's limits, newest first.
pub fn list(service: &Service, spec: &ProjectSpec) -> Result<Vec<MinedCommit>, ServiceError> {
    let commits = scope(spec, sources::open_offline(service, &spec.source)?)?;
    let reports = service.store()?.reports(commits.iter().map(|commit| commit.id))?;
    let mut reports: HashMap<_, _> = reports.into_iter().map(|report| (report.commit, report)).collect();
    let mined = |Commit { id, date, subject }| {
        Some(MinedCommit { report: reports.remove(&id)?, summary: CommitSummary { commit: id, date, subject } })
    };
    Ok(commits.into_iter().filter_map(mined).collect())
}

pub fn fate(service: &Service, spec: &ProjectSpec, hash: &str) -> Result<CommitFate, ServiceError> {
    let repo = sources::open_offline(service, &spec.source)?;
    let commit = resolve(&repo, hash)?;
    let subject = repo.message(commit)?.lines().next().unwrap_or_default().chars().take(200).collect();
    let store = service.store()?;
    Ok(CommitFate {
        summary: CommitSummary { commit, date: repo.date(commit)?, subject },
        is_within_limits: scope(spec, repo)?.iter().any(|within| within.id == commit),
        report: store.report(commit)?,
        build_log: store.build_log(commit)?,
    })
}

fn scope(spec: &ProjectSpec, repo: Repo) -> Result<Vec<Commit>, ServiceError> {
    Ok(spec.target()?.check_against(repo)?.0.scope()?)
}

/// Takes only hashes, as Git's other names for a commit include searches of the whole history.
fn resolve(repo: &Repo, hash: &str) -> Result<CommitId, ServiceError> {
    let hash = hash.trim();
    if !(4..=40).contains(&hash.len()) || !hash.chars().all(|digit| digit.is_ascii_hexdigit()) {
        return Err(ProjectError::BadHash(hash.chars().take(100).collect()).into());
    }
    Ok(repo.resolve(hash)?)
}

/// The job of mining one commit as a fix, unless it has a report.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ExplainRequest {
    /// The id of its project.
    project: String,
    commit: CommitId,
}

impl ExplainRequest {
    pub fn new(service: &Service, project: &str, spec: &ProjectSpec, hash: &str) -> Result<Self, ServiceError> {
        let commit = resolve(&sources::open_offline(service, &spec.source)?, hash)?;
        Ok(Self { project: project.to_owned(), commit })
    }
}

impl JobHandler for ExplainRequest {
    fn run(&self, service: &Service, control: &Control) -> Result<Value, ServiceError> {
        let project = service.store()?.get(&PROJECTS, &self.project)?;
        let spec = project.ok_or_else(|| ProjectError::Unknown(self.project.clone()))?.spec;
        let explained = mining::explain(service, &spec.source, &self.commit.to_string(), control);
        let explanation = explained.map_err(ServiceError::for_request)?;
        update(&service.store()?, &self.project, |project| {
            explanation.report.regressions().for_each(|id| project.add_found(id));
        })?;
        Ok(json!(explanation))
    }
}
