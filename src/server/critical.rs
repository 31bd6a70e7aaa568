//! Routes that compute, give and check critical changes.

use std::time::Duration;

use axum::{
    Json,
    extract::{Path, State},
    http::StatusCode,
};
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{App, Problem, guard::Caller, jobs::Accepted, regressions::RegressionPath};
use crate::{
    critical::{DEFAULT_BUDGET, Edited, Method},
    model::{Algorithm, Control, Granularity, Reduction, Side},
    probe::EngineChoice,
    service::{
        annotations::CheckRequest,
        critical_changes::{self, CriticalRequest},
        job_request::JobRequest,
        jobs::Job,
        regressions, replay,
    },
};

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(reduce_change))
        .routes(routes!(get_critical_change))
        .routes(routes!(get_edited_change))
        .routes(routes!(check_edited_change))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub struct SidePath {
    /// The regression's id, or a unique prefix of it.
    pub id: String,
    pub of: Side,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct CriticalOptions {
    #[serde(default)]
    of: Side,
    #[serde(default)]
    algorithm: Algorithm,
    /// By default statements, but hunks for ddmin and probdd.
    granularity: Option<Granularity>,
    #[serde(default)]
    engine: EngineChoice,
    /// By default 600.
    #[schema(maximum = 65535)]
    budget_seconds: Option<u16>,
    /// Search even if a minimal result is stored.
    #[serde(default)]
    again: bool,
}

/// Find a critical change
///
/// Each probe is a `reducing` event. The job's result is a `Reduction`. If the job is cancelled, the best so far is stored.
#[utoipa::path(post, path = "/regressions/{id}/critical-changes", tag = "critical", params(RegressionPath),
    request_body(content = CriticalOptions, example = json!({"of": "ric"})), responses((status = ACCEPTED, description = "The job", body = Job)))]
async fn reduce_change(
    State(app): State<App>,
    Path(path): Path<RegressionPath>,
    Json(CriticalOptions { of, algorithm, granularity, engine, budget_seconds, again }): Json<CriticalOptions>,
) -> Result<Accepted, Problem> {
    let method = Method { algorithm, granularity, engine, max_probes: None };
    let budget = budget_seconds.map_or(DEFAULT_BUDGET, |seconds| Duration::from_secs(seconds.into()));
    app.submit(move |service| {
        let regression = regressions::resolve(service, &path.id)?;
        Ok(JobRequest::Critical(CriticalRequest { regression, of, method, budget, again }))
    })
    .await
}

/// A stored critical change, with the steps that found it
#[utoipa::path(get, path = "/regressions/{id}/critical-changes/{of}", tag = "critical", params(SidePath),
    responses((status = OK, description = "What `regminer critical --json` prints", body = Reduction)))]
async fn get_critical_change(
    State(app): State<App>,
    Path(SidePath { id, of }): Path<SidePath>,
) -> Result<Json<Reduction>, Problem> {
    let stored = app.call(move |app| {
        let stored = regressions::find(&app.service, &id)?;
        Ok(app.service.store()?.reduction(&stored, of)?)
    });
    let detail = format!("the critical change of {of} is not computed yet; POST to critical-changes computes it");
    stored.await?.map(Json).ok_or(Problem::new(StatusCode::NOT_FOUND, detail))
}

/// A critical change as annotations have edited it
#[utoipa::path(get, path = "/regressions/{id}/critical-changes/{of}/edited", tag = "critical", params(SidePath),
    responses((status = OK, description = "Its lines and its patch", body = Edited)))]
async fn get_edited_change(
    State(app): State<App>,
    Path(SidePath { id, of }): Path<SidePath>,
) -> Result<Json<Edited>, Problem> {
    let edited = app.call_on(id, move |service, id| {
        // Reading needs no token, so it must not verify a catalogued entry.
        replay::load_stored(service, id)?;
        critical_changes::edited(service, id, of, &Control::silent())
    });
    edited.await.map(Json)
}

/// Probe a critical change as annotations have edited it
///
/// The job's result is a `Checked`, and an annotation of the kind `check` records it, unless nothing was edited.
#[utoipa::path(post, path = "/regressions/{id}/critical-changes/{of}/checks", tag = "critical", params(SidePath),
    responses((status = ACCEPTED, description = "The job", body = Job)))]
async fn check_edited_change(
    State(app): State<App>,
    Path(SidePath { id, of }): Path<SidePath>,
    Caller(author): Caller,
) -> Result<Accepted, Problem> {
    app.submit(move |service| {
        let regression = regressions::resolve(service, &id)?;
        Ok(JobRequest::Check(CheckRequest { regression, of, author }))
    })
    .await
}
