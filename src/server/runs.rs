//! Routes that rerun a regression, as it is or with a patch.

use axum::{
    Json,
    extract::{Path, State},
};
use serde::Deserialize;
use utoipa::ToSchema;
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{App, Problem, jobs::Accepted, regressions::RegressionPath};
use crate::{
    build::plan::BuildTool,
    grading::GradeTests,
    probe::EngineChoice,
    service::{
        grades,
        job_request::JobRequest,
        jobs::Job,
        regressions,
        runs::{At, EngineOptions, RunRequest, Times},
    },
};

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(run_regression)).routes(routes!(grade_patch))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct RunOptions {
    #[serde(default)]
    at: At,
    /// Run each version exactly this often. By default once, or as often as a race needs.
    #[schema(value_type = Option<u32>, minimum = 1, maximum = 10000)]
    times: Option<Times>,
    #[serde(default)]
    engine: EngineChoice,
    /// The build that the engine `build-tool` uses where a version has both.
    #[serde(default)]
    build: BuildTool,
}

/// Rerun a regression
///
/// The job's events are the console. Its result is what `regminer run --json` prints.
#[utoipa::path(post, path = "/regressions/{id}/runs", tag = "regressions", params(RegressionPath),
    request_body(content = RunOptions, example = json!({"at": "ric"})), responses((status = ACCEPTED, description = "The job", body = Job)))]
async fn run_regression(
    State(app): State<App>,
    Path(path): Path<RegressionPath>,
    Json(RunOptions { at, times, engine, build }): Json<RunOptions>,
) -> Result<Accepted, Problem> {
    app.submit(move |service| {
        let regression = regressions::resolve(service, &path.id)?;
        Ok(JobRequest::Run(RunRequest { regression, at, times, options: EngineOptions { engine, build } }))
    })
    .await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = Candidate)]
struct CandidatePatch {
    /// A unified diff against buggy.
    patch: String,
    #[serde(default)]
    tests: GradeTests,
}

/// Try a patch on buggy
///
/// The job's events are the console. Its result is a `Grade`.
#[utoipa::path(post, path = "/regressions/{id}/grades", tag = "regressions", params(RegressionPath),
    request_body(content = CandidatePatch, example = json!({"patch": ""})),
    responses((status = ACCEPTED, description = "The job", body = Job)))]
async fn grade_patch(
    State(app): State<App>,
    Path(path): Path<RegressionPath>,
    Json(CandidatePatch { patch, tests }): Json<CandidatePatch>,
) -> Result<Accepted, Problem> {
    app.submit(move |service| {
        let id = regressions::resolve(service, &path.id)?;
        grades::request(service, id, &patch, tests).map(JobRequest::Grade)
    })
    .await
}
