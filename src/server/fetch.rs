//! The route that brings the diffs and files of catalogued regressions.

use axum::{Json, extract::State};
use serde::Deserialize;
use utoipa::ToSchema;
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{App, Problem, jobs::Accepted};
use crate::service::{fetch::FetchRequest, job_request::JobRequest, jobs::Job, regressions::parse_query};

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(fetch_regressions))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct FetchOptions {
    /// A query as for search. None matches all.
    #[serde(default)]
    q: String,
}

/// Add the messages, diffs and files of the catalogued matches of a query
///
/// Their projects are cloned, and nothing is built. The job's result is what `regminer fetch --json` prints.
#[utoipa::path(post, path = "/fetches", tag = "regressions",
    request_body(content = FetchOptions, example = json!({"q": "tag:concurrency"})),
    responses((status = ACCEPTED, description = "The job", body = Job)))]
async fn fetch_regressions(
    State(app): State<App>,
    Json(FetchOptions { q }): Json<FetchOptions>,
) -> Result<Accepted, Problem> {
    app.submit(move |_| Ok(JobRequest::Fetch(FetchRequest { query: parse_query(&q)?.into() }))).await
}
