//! The page that turns a bug report into tests.

use askama::Template;
use axum::{
    extract::{Query, State},
    response::Html,
};
use serde::Deserialize;

use crate::{
    model::spelling,
    reproduce::{GenerationOptions, MAX_SAMPLES, Reproduction},
    server::{App, Problem, problem::render},
    service::{
        error::JobError,
        jobs::{Job, JobId},
        reproduction,
    },
};

const JOBS_SHOWN: usize = 10;

#[derive(Template)]
#[template(path = "reproduce.html")]
struct ReproducePage {
    model: Option<String>,
    /// The job that the address names.
    job: Option<JobId>,
    found: Option<Reproduction>,
    /// The latest jobs, each with its repository.
    latest: Vec<(Job, String)>,
}

impl ReproducePage {
    fn shows(&self, job: &Job) -> bool {
        self.job.as_ref() == Some(&job.id)
    }
}

#[derive(Deserialize)]
pub struct ReproducePageQuery {
    job: Option<JobId>,
}

pub async fn page(State(app): State<App>, Query(query): Query<ReproducePageQuery>) -> Result<Html<String>, Problem> {
    let page = app.call(|App { service, jobs, .. }| {
        let is_reproduction = |job: &Job| job.request["kind"] == "reproduce";
        // First, so that a page which lacks the job's result is still taken for unfinished, and asked for again.
        // A model's tests restate the report, so a public server leads nobody to those of others.
        let is_public = service.settings().allowed_hosts.is_some();
        let is_listed = |job: &Job| {
            is_reproduction(job) && (!is_public || !job.state.is_finished() || query.job.as_ref() == Some(&job.id))
        };
        let latest = jobs.latest(is_listed, JOBS_SHOWN)?.into_iter().map(|job| {
            let repository = reproduction::bug_of(service, &job).map(|bug| bug.repository);
            (job, repository.unwrap_or_default())
        });
        let job = query.job.as_ref().map(|id| jobs.get(id)).transpose()?;
        if let Some(other) = job.as_ref().filter(|job| !is_reproduction(job)) {
            return Err(JobError::Unknown(other.id.to_string()).into());
        }
        Ok(ReproducePage {
            model: service.settings().model.as_ref().map(|model| model.name.clone()),
            job: query.job,
            found: job.and_then(|job| serde_json::from_value(job.result?).ok()),
            latest: latest.collect(),
        })
    });
    render(&page.await?)
}
