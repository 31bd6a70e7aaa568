//! The page that turns a bug report into tests.

use askama::Template;
use axum::{
    extract::{Query, State},
    response::Html,
};
use serde::Deserialize;

use crate::{
    reproduce::{GenerationOptions, MAX_SAMPLES, Reproduction},
    server::{App, Problem, problem::render},
    service::{error::JobError, jobs::JobId},
};

#[derive(Template)]
#[template(path = "reproduce.html")]
struct ReproducePage {
    model: Option<String>,
    found: Option<Reproduction>,
}

#[derive(Deserialize)]
pub struct ReproducePageQuery {
    job: Option<JobId>,
}

pub async fn page(State(app): State<App>, Query(query): Query<ReproducePageQuery>) -> Result<Html<String>, Problem> {
    let page = app.call(|App { service, jobs, .. }| {
        let job = query.job.map(|id| jobs.get(&id)).transpose()?;
        if let Some(other) = job.as_ref().filter(|job| job.request["kind"] != "reproduce") {
            return Err(JobError::Unknown(other.id.to_string()).into());
        }
        let found = job.and_then(|job| serde_json::from_value(job.result?).ok());
        Ok(ReproducePage { model: service.settings().model.as_ref().map(|model| model.name.clone()), found })
    });
    render(&page.await?)
}
