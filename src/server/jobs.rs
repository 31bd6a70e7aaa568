//! Routes that follow and cancel jobs, and the answer of every route that starts one.

use axum::{
    Json,
    extract::{Path, State},
    http::{HeaderMap, StatusCode, header},
    response::{
        IntoResponse, Response,
        sse::{self, KeepAlive, Sse},
    },
};
use futures_util::{StreamExt, stream};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{App, Problem};
use crate::service::{
    Service, ServiceError,
    job_request::{JobRequest, UpdateIndex},
    jobs::{Job, JobId},
};

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(list_jobs))
        .routes(routes!(get_job, cancel_job))
        .routes(routes!(get_job_events))
        .routes(routes!(update_index))
}

/// Status 202 with the job, and its address.
pub struct Accepted(Job);

impl App {
    pub async fn submit(
        &self,
        request: impl FnOnce(&Service) -> Result<JobRequest, ServiceError> + Send + 'static,
    ) -> Result<Accepted, Problem> {
        self.call(|app| app.jobs.submit(&request(&app.service)?)).await.map(Accepted)
    }
}

impl IntoResponse for Accepted {
    fn into_response(self) -> Response {
        (StatusCode::ACCEPTED, [(header::LOCATION, format!("/api/v1/jobs/{}", self.0.id))], Json(self.0))
            .into_response()
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub struct JobPath {
    /// The job's id.
    #[param(value_type = String)]
    pub id: JobId,
}

/// Bring the search index up to date now, rather than at the next search
#[utoipa::path(post, path = "/index", tag = "server", responses((status = ACCEPTED, description = "The job", body = Job)))]
async fn update_index(State(app): State<App>) -> Result<Accepted, Problem> {
    app.submit(|_| Ok(JobRequest::Index(UpdateIndex {}))).await
}

/// The queued and running jobs
#[utoipa::path(get, path = "/jobs", tag = "jobs", responses((status = OK, description = "Oldest first", body = Vec<Job>)))]
async fn list_jobs(State(app): State<App>) -> Result<Json<Vec<Job>>, Problem> {
    app.call(|app| Ok(app.jobs.unfinished())).await.map(Json)
}

/// A job's state and result
#[utoipa::path(get, path = "/jobs/{id}", tag = "jobs", params(JobPath),
    responses((status = OK, description = "The job", body = Job)))]
async fn get_job(State(app): State<App>, Path(path): Path<JobPath>) -> Result<Json<Job>, Problem> {
    app.call(move |app| app.jobs.get(&path.id)).await.map(Json)
}

/// Cancel a job
#[utoipa::path(delete, path = "/jobs/{id}", tag = "jobs", params(JobPath),
    responses((status = OK, description = "The job; unchanged if it had finished", body = Job)))]
async fn cancel_job(State(app): State<App>, Path(path): Path<JobPath>) -> Result<Json<Job>, Problem> {
    app.call(move |app| app.jobs.cancel(&path.id)).await.map(Json)
}

/// Follow a job
///
/// Server-sent events, from the oldest that is kept or from after `Last-Event-ID`. Each message is
/// an `Event` as JSON. The last is named `end` and holds the finished `Job`.
#[utoipa::path(get, path = "/jobs/{id}/events", tag = "jobs", params(JobPath),
    responses((status = OK, description = "The events", content_type = "text/event-stream", body = String)))]
async fn get_job_events(
    State(app): State<App>,
    Path(JobPath { id }): Path<JobPath>,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    let job = id.clone();
    let feed = app.call(move |app| app.jobs.subscribe(&job)).await?;
    let seen: u64 = headers.get("last-event-id").and_then(|id| id.to_str().ok()?.parse().ok()).unwrap_or(0);
    // A number that this feed has not reached is from before a restart, after which the job counts anew.
    let seen = if feed.borrow().after(seen.saturating_sub(1)).is_some() { seen } else { 0 };
    let events = stream::unfold((feed, seen), |(mut feed, seen)| async move {
        let (number, event) =
            feed.wait_for(|feed| feed.is_closed || feed.after(seen).is_some()).await.ok()?.after(seen)?;
        Some((sse::Event::default().id(number.to_string()).json_data(event), (feed, number)))
    });
    // A server that is stopping sends no `end`, so clients reconnect and meet the resumed job.
    let end = stream::once(async move { app.call(move |app| app.jobs.get(&id)).await }).filter_map(|job| async {
        let job = job.ok().filter(|job| job.state.is_finished())?;
        Some(sse::Event::default().event("end").json_data(job))
    });
    Ok(Sse::new(events.chain(end)).keep_alive(KeepAlive::default()).into_response())
}
