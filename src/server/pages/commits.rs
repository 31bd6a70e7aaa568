//! What became of a repository's commits: those behind a row of its funnel, or one that is named.

use askama::Template;
use axum::{
    extract::{Path, Query, State},
    response::Html,
};
use serde::Deserialize;

use super::mining::project_name;
use crate::{
    model::{CandidateReport, DropReason, ErrorKind, TestFate, spelling},
    server::{App, Problem, problem::render, prose::prose},
    service::{
        project_commits::{self, CommitFate, MinedCommit},
        project_state::{Project, ProjectState},
        projects,
    },
};

const PAGE: usize = 100;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct CommitsPageQuery {
    commit: Option<String>,
    reason: Option<DropReason>,
    only: Option<Stage>,
    /// How many of the commits come before those that are shown.
    skip: usize,
}

/// How far through the funnel a commit came.
#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Stage {
    RealFixes,
    Regressions,
}

impl CommitsPageQuery {
    fn admits(&self, report: &CandidateReport) -> bool {
        let reason = report.drop_reason();
        match self.only {
            Some(Stage::RealFixes) => reason.is_none_or(DropReason::is_real_fix),
            Some(Stage::Regressions) => reason.is_none(),
            None => self.reason.is_none() || reason == self.reason,
        }
    }

    /// What the commits have in common, and the query string for them.
    fn selection(&self) -> (String, String) {
        match (self.only, self.reason) {
            (Some(Stage::RealFixes), _) => ("with a real fix".into(), "only=real-fixes&".into()),
            (Some(Stage::Regressions), _) => ("with the fix of a regression".into(), "only=regressions&".into()),
            (None, Some(reason)) => (format!("where {}", reason.describe()), format!("reason={}&", spelling(&reason))),
            (None, None) => ("tried as a fix".into(), String::new()),
        }
    }
}

#[derive(Template)]
#[template(path = "commits.html")]
struct CommitsPage {
    project: Project,
    address: CommitsPageQuery,
    shown: Shown,
}

enum Shown {
    List(Vec<MinedCommit>),
    One(Box<CommitFate>),
    /// Shown under the field, where it can be corrected.
    Refusal(String),
}

pub async fn page(
    State(app): State<App>,
    Path(id): Path<String>,
    Query(address): Query<CommitsPageQuery>,
) -> Result<Html<String>, Problem> {
    let page = app.call(move |App { service, jobs, .. }| {
        let project = projects::get(service, jobs, &id)?;
        let shown = match &address.commit {
            Some(hash) => project_commits::fate(service, &project.spec, hash).map(|fate| Shown::One(fate.into())),
            None => project_commits::list(service, &project.spec)
                .map(|all| Shown::List(all.into_iter().filter(|it| address.admits(&it.report)).collect())),
        };
        let shown = match shown {
            Err(error) if error.kind() != ErrorKind::Environment => Shown::Refusal(error.for_request().to_string()),
            shown => shown?,
        };
        Ok(CommitsPage { project, address, shown })
    });
    render(&page.await?)
}
