//! Routes for workers on other machines, and for the runs that they work on.

use std::sync::Arc;

use axum::{
    Json,
    extract::{DefaultBodyLimit, Path, State},
    http::StatusCode,
};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{App, Problem};
use crate::{
    cluster::{Cluster, ClusterError, Overview},
    model::{CandidateReport, CommitId},
    service::{project_state::Project, reports},
};

/// A commit may add thousands of tests, and its report tells of each.
const MAX_REPORT_BYTES: usize = 32 << 20;

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(add_report))
        .layer(DefaultBodyLimit::max(MAX_REPORT_BYTES))
        .routes(routes!(find_reports))
        .routes(routes!(list_cluster_runs))
        .routes(routes!(start_cluster_run))
        .routes(routes!(stop_cluster_run))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
struct RunPath {
    /// The run's id, which is that of its workflow.
    id: String,
}

/// Store the result for a candidate that was mined elsewhere
///
/// The packages of its regressions must have been imported. They become `verified`, and the commit is not mined again.
#[utoipa::path(post, path = "/reports", tag = "cluster", request_body(content = CandidateReport, example = json!({"commit": "1".repeat(40), "tests": [], "potential": 0.1})),
    responses((status = OK, description = "The commit", body = CommitId)))]
async fn add_report(State(app): State<App>, Json(report): Json<CandidateReport>) -> Result<Json<CommitId>, Problem> {
    app.call(move |app| reports::accept_report(&app.service, &report).map(|()| report.commit)).await.map(Json)
}

/// The stored mining results for the given commits
#[utoipa::path(post, path = "/reports/lookup", tag = "cluster", request_body(content = Vec<CommitId>, example = json!(["1".repeat(40)])),
    responses((status = OK, description = "Their reports", body = Vec<CandidateReport>)))]
async fn find_reports(
    State(app): State<App>,
    Json(commits): Json<Vec<CommitId>>,
) -> Result<Json<Vec<CandidateReport>>, Problem> {
    app.call(move |app| reports::finished_candidates(&app.service, commits)).await.map(Json)
}

/// The runs on the cluster
#[utoipa::path(get, path = "/cluster/runs", tag = "cluster", responses((status = OK, description = "The runs", body = Overview)))]
async fn list_cluster_runs(State(app): State<App>) -> Result<Json<Overview>, Problem> {
    ask(app.cluster, |cluster| cluster.overview()).await.map(Json)
}

/// Resume a run on the cluster, or look at its repository's new commits
#[utoipa::path(post, path = "/cluster/runs/{id}/start", tag = "cluster", params(RunPath),
    responses((status = OK, description = "The run", body = Project)))]
async fn start_cluster_run(
    State(app): State<App>,
    Path(RunPath { id }): Path<RunPath>,
) -> Result<Json<Project>, Problem> {
    ask(app.cluster, |cluster| Ok(cluster.resume(&id).and_then(|()| cluster.runs(&[id]))?.remove(0))).await.map(Json)
}

/// Stop a run on the cluster. It ends as soon as its worker notices
#[utoipa::path(post, path = "/cluster/runs/{id}/stop", tag = "cluster", params(RunPath),
    responses((status = OK, description = "The run", body = Project)))]
async fn stop_cluster_run(
    State(app): State<App>,
    Path(RunPath { id }): Path<RunPath>,
) -> Result<Json<Project>, Problem> {
    ask(app.cluster, |cluster| Ok(cluster.stop(&id).and_then(|()| cluster.runs(&[id]))?.remove(0))).await.map(Json)
}

async fn ask<T: Send + 'static>(
    cluster: Option<Arc<dyn Cluster>>,
    call: impl FnOnce(&dyn Cluster) -> Result<T, ClusterError> + Send + 'static,
) -> Result<T, Problem> {
    let none =
        || Problem::new(StatusCode::NOT_FOUND, "this server is not connected to a cluster; start it with --cluster");
    let cluster = cluster.ok_or_else(none)?;
    let answer = tokio::task::spawn_blocking(move || call(&*cluster)).await.map_err(Problem::fault)?;
    answer.map_err(|error| Problem::of_kind(error.kind(), &error))
}
