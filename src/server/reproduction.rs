//! The route that has the operator's model write tests for a bug report.

use axum::{Json, extract::State};
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{App, Problem, jobs::Accepted};
use crate::service::{
    job_request::JobRequest,
    jobs::Job,
    reproduction::{self, Bug},
};

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(reproduce_bug))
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
