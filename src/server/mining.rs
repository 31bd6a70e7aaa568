//! Routes that add repositories, and start and stop mining them.

use axum::{
    Json,
    extract::{Path, Query, State},
    http::StatusCode,
};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{App, Problem, jobs::Accepted};
use crate::{
    model::DropReason,
    service::{
        job_request::JobRequest,
        jobs::Job,
        project_commits::{self, CommitFate, ExplainRequest, MinedCommit},
        project_spec::ProjectSpec,
        project_state::Project,
        projects,
    },
};

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(list_projects, add_project))
        .routes(routes!(get_project, remove_project))
        .routes(routes!(start_project))
        .routes(routes!(stop_project))
        .routes(routes!(list_project_commits))
        .routes(routes!(get_project_commit, mine_project_commit))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
struct ProjectPath {
    /// The project's id.
    id: String,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
struct CommitPath {
    /// The project's id.
    id: String,
    /// A commit's hash, or a unique prefix of it.
    commit: String,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct CommitParameters {
    /// Only those that were dropped for this reason.
    reason: Option<DropReason>,
}

/// The repositories that have been added, and the mining progress of each
#[utoipa::path(get, path = "/projects", tag = "mining", responses((status = OK, description = "Oldest first", body = Vec<Project>)))]
async fn list_projects(State(app): State<App>) -> Result<Json<Vec<Project>>, Problem> {
    app.call(|app| projects::list(&app.service, &app.jobs)).await.map(Json)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct AddParameters {
    /// Whether a repository that was added before keeps the options that the request leaves at their defaults
    keep: Option<bool>,
}

/// Add a repository, and start mining it
///
/// The result of its job is a `Mined`. A public server takes only https URLs of the hosts that its operator allows.
#[utoipa::path(post, path = "/projects", tag = "mining", params(AddParameters), request_body(content = ProjectSpec, example = json!({"source": ":sample"})),
    responses((status = ACCEPTED, description = "The project, with its job", body = Project)))]
async fn add_project(
    State(app): State<App>,
    Query(AddParameters { keep }): Query<AddParameters>,
    Json(spec): Json<ProjectSpec>,
) -> Result<(StatusCode, Json<Project>), Problem> {
    let add = if keep == Some(true) { projects::add_keeping } else { projects::add };
    Ok((StatusCode::ACCEPTED, Json(app.call(move |app| add(&app.service, &app.jobs, spec)).await?)))
}

/// The mining progress of a repository
#[utoipa::path(get, path = "/projects/{id}", tag = "mining", params(ProjectPath),
    responses((status = OK, description = "The project", body = Project)))]
async fn get_project(State(app): State<App>, Path(path): Path<ProjectPath>) -> Result<Json<Project>, Problem> {
    app.call(move |app| projects::get(&app.service, &app.jobs, &path.id)).await.map(Json)
}

/// Stop mining a repository, and take it off the list. Its regressions stay
#[utoipa::path(delete, path = "/projects/{id}", tag = "mining", params(ProjectPath),
    responses((status = OK, description = "The project as it was", body = Project)))]
async fn remove_project(State(app): State<App>, Path(path): Path<ProjectPath>) -> Result<Json<Project>, Problem> {
    app.call(move |app| projects::remove(&app.service, &app.jobs, &path.id)).await.map(Json)
}

/// Resume mining a repository, or look at its new commits
#[utoipa::path(post, path = "/projects/{id}/start", tag = "mining", params(ProjectPath),
    responses((status = ACCEPTED, description = "The project, with its job", body = Project)))]
async fn start_project(
    State(app): State<App>,
    Path(path): Path<ProjectPath>,
) -> Result<(StatusCode, Json<Project>), Problem> {
    Ok((StatusCode::ACCEPTED, Json(app.call(move |app| projects::start(&app.service, &app.jobs, &path.id)).await?)))
}

/// Stop mining a repository. It stays stopped across a restart
#[utoipa::path(post, path = "/projects/{id}/stop", tag = "mining", params(ProjectPath),
    responses((status = OK, description = "The project", body = Project)))]
async fn stop_project(State(app): State<App>, Path(path): Path<ProjectPath>) -> Result<Json<Project>, Problem> {
    app.call(move |app| projects::stop(&app.service, &app.jobs, &path.id)).await.map(Json)
}

/// The candidates that mining has finished, each with what became of its tests
#[utoipa::path(get, path = "/projects/{id}/commits", tag = "mining", params(ProjectPath, CommitParameters),
    responses((status = OK, description = "Newest first", body = Vec<MinedCommit>)))]
async fn list_project_commits(
    State(app): State<App>,
    Path(path): Path<ProjectPath>,
    Query(CommitParameters { reason }): Query<CommitParameters>,
) -> Result<Json<Vec<MinedCommit>>, Problem> {
    let commits = app.call(move |App { service, jobs, .. }| {
        project_commits::list(service, &projects::get(service, jobs, &path.id)?.spec)
    });
    let mut commits = commits.await?;
    commits.retain(|commit| reason.is_none() || commit.report.drop_reason() == reason);
    Ok(Json(commits))
}

/// Why a commit gave a regression, or why it did not
#[utoipa::path(get, path = "/projects/{id}/commits/{commit}", tag = "mining", params(CommitPath),
    responses((status = OK, description = "What is known of it", body = CommitFate)))]
async fn get_project_commit(State(app): State<App>, Path(path): Path<CommitPath>) -> Result<Json<CommitFate>, Problem> {
    let fate = app.call(move |App { service, jobs, .. }| {
        project_commits::fate(service, &projects::get(service, jobs, &path.id)?.spec, &path.commit)
    });
    fate.await.map(Json)
}

/// Mine one commit as a fix, unless it has been mined
///
/// The job's result is what `regminer explain --json` prints.
#[utoipa::path(post, path = "/projects/{id}/commits/{commit}", tag = "mining", params(CommitPath),
    responses((status = ACCEPTED, description = "The job", body = Job)))]
async fn mine_project_commit(State(app): State<App>, Path(path): Path<CommitPath>) -> Result<Accepted, Problem> {
    let Project { id, spec, .. } = app.call(move |app| projects::get(&app.service, &app.jobs, &path.id)).await?;
    app.submit(move |service| ExplainRequest::new(service, &id, &spec, &path.commit).map(JobRequest::Explain)).await
}
