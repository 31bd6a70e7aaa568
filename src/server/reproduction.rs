//! Routes that have the operator's model write tests for a bug report.

use axum::{
    Json,
    extract::{Path, State},
};
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{
    App, Problem,
    guard::Caller,
    jobs::{Accepted, JobPath},
};
use crate::service::{
    job_request::JobRequest,
    jobs::Job,
    reproduction::{self, Bug},
};

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(reproduce_bug)).routes(routes!(get_reproduced_bug))
}

/// Write tests for a bug report, and rank those that fail
///
/// The job's result is a `Reproduction`. The server must have been started with a model.
#[utoipa::path(post, path = "/reproductions", tag = "mining",
    request_body(content = Bug, example = json!({"repository": ":sample", "report": "Durations.parse(\"0s\") throws"})),
    responses((status = ACCEPTED, description = "The job", body = Job)))]
async fn reproduce_bug(State(app): State<App>, Json(bug): Json<Bug>) -> Result<Accepted, Problem> {
    app.submit(|service| reproduction::request(service, bug).map(JobRequest::Reproduce)).await
}

/// The bug report that a job was started with
///
/// A report may be private, so on a public server this needs a token.
#[utoipa::path(get, path = "/reproductions/{id}", tag = "mining", params(JobPath), security(("token" = []), ()),
    responses((status = OK, description = "The request", body = Bug)))]
async fn get_reproduced_bug(
    State(app): State<App>,
    _: Caller,
    Path(path): Path<JobPath>,
) -> Result<Json<Bug>, Problem> {
    app.call(move |app| reproduction::bug_of(&app.service, &app.jobs.get(&path.id)?)).await.map(Json)
}
