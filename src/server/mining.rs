//! Routes that add repositories, and start and stop mining them.

use axum::{
    Json,
    extract::{Path, State},
    http::StatusCode,
};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{App, Problem};
use crate::service::{project_spec::ProjectSpec, project_state::Project, projects};

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(list_projects, add_project))
        .routes(routes!(get_project, remove_project))
        .routes(routes!(start_project))
        .routes(routes!(stop_project))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
struct ProjectPath {
    /// The project's id.
    id: String,
}

/// The repositories that have been added, and the mining progress of each
#[utoipa::path(get, path = "/projects", tag = "mining", responses((status = OK, description = "Oldest first", body = Vec<Project>)))]
async fn list_projects(State(app): State<App>) -> Result<Json<Vec<Project>>, Problem> {
    app.call(|app| projects::list(&app.service, &app.jobs)).await.map(Json)
}

/// Add a repository, and start mining it
///
/// The result of its job is a `Mined`. A public server takes only https URLs of the hosts that its operator allows.
#[utoipa::path(post, path = "/projects", tag = "mining", request_body(content = ProjectSpec, example = json!({"source": ":sample"})),
    responses((status = ACCEPTED, description = "The project, with its job", body = Project)))]
async fn add_project(
    State(app): State<App>,
    Json(spec): Json<ProjectSpec>,
) -> Result<(StatusCode, Json<Project>), Problem> {
    Ok((StatusCode::ACCEPTED, Json(app.call(|app| projects::add(&app.service, &app.jobs, spec)).await?)))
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
