//! Adding, starting, stopping and removing the repositories that a server mines.

use jiff::Timestamp;
use serde_json::json;

use super::{
    Service, ServiceError,
    error::ProjectError,
    job_request::JobRequest,
    jobs::{JobState, Jobs},
    project_job::MineRequest,
    project_spec::{self, ProjectSpec},
    project_state::{PROJECTS, Project, ProjectState},
};
use crate::store::StoreError;

/// Adds a repository, and starts mining it. One that was added before, however it was spelled, goes on with the new limits.
pub fn add(service: &Service, jobs: &Jobs<JobRequest>, spec: ProjectSpec) -> Result<Project, ServiceError> {
    let spec = project_spec::check(service, spec)?;
    let store = service.store()?;
    let id = spec.id();
    let known = find(service, jobs, &spec)?;
    if let Some(known) = known.as_ref().filter(|known| known.spec != spec) {
        stop(service, jobs, &known.id)?;
    }
    let id = known.map_or(id, |known| known.id);
    store.transact(|batch| {
        let spec = spec.clone();

        let project = match store.watch(batch, &PROJECTS, &id)? {
            Some(known) => Project { spec, ..known },
            None => Project {
                id: id.clone(),
                spec,
                added: Timestamp::now(),
                state: ProjectState::Stopped,
                job: None,
                progress: None,
                message: None,
                found: Vec::new(),
            },
        };
        batch.put(&PROJECTS, &id, &project);
        Ok::<_, StoreError>(())
    })?;
    start(service, jobs, &id)
}

fn find(service: &Service, jobs: &Jobs<JobRequest>, spec: &ProjectSpec) -> Result<Option<Project>, ServiceError> {
    // An earlier version made the id from the path as it was typed.
    let id = spec.id();
    Ok(list(service, jobs)?.into_iter().find(|known| known.id == id || known.spec.id() == id))
}

/// As [`add`], but a known repository keeps the options that `spec` leaves at their defaults.
pub fn add_keeping(service: &Service, jobs: &Jobs<JobRequest>, spec: ProjectSpec) -> Result<Project, ServiceError> {
    let spec = project_spec::check(service, spec)?;
    let Some(known) = find(service, jobs, &spec)? else { return add(service, jobs, spec) };
    let defaults = json!(ProjectSpec::default());
    let mut merged = json!(known.spec);
    for (name, value) in json!(spec).as_object().into_iter().flatten().filter(|(name, value)| defaults[name] != **value)
    {
        merged[name] = value.clone();
    }
    add(service, jobs, serde_json::from_value(merged).expect("each field is that of a spec"))
}

/// The repositories that have been added, oldest first.
pub fn list(service: &Service, jobs: &Jobs<JobRequest>) -> Result<Vec<Project>, ServiceError> {
    let unfinished = jobs.unfinished();
    let mut projects: Vec<_> = service.store()?.scan(&PROJECTS, "")?.into_iter().map(|(_, project)| project).collect();
    projects.sort_by_key(|project| project.added);
    // What is stored says how the last run ended. Only the jobs know what goes on.
    for project in &mut projects {
        if let Some(job) =
            unfinished.iter().find(|job| job.request["kind"] == "mine" && job.request["project"] == project.id)
        {
            project.state = if job.state == JobState::Queued { ProjectState::Queued } else { ProjectState::Running };

            project.job = Some(job.id.clone());
        }
    }
    Ok(projects)
}

pub fn get(service: &Service, jobs: &Jobs<JobRequest>, id: &str) -> Result<Project, ServiceError> {
    let project = list(service, jobs)?.into_iter().find(|project| project.id == id);
    Ok(project.ok_or_else(|| ProjectError::Unknown(id.chars().take(100).collect()))?)
}

/// Resumes mining a project, or looks at its new commits.
pub fn start(service: &Service, jobs: &Jobs<JobRequest>, id: &str) -> Result<Project, ServiceError> {
    jobs.submit(&JobRequest::Mine(MineRequest { project: get(service, jobs, id)?.id }))?;
    get(service, jobs, id)
}

pub fn stop(service: &Service, jobs: &Jobs<JobRequest>, id: &str) -> Result<Project, ServiceError> {
    get(service, jobs, id)?.job.map(|job| jobs.cancel(&job)).transpose()?;
    get(service, jobs, id)
}

/// Stops a project and takes it off the list. Its regressions stay, and so do the reports of its commits.
pub fn remove(service: &Service, jobs: &Jobs<JobRequest>, id: &str) -> Result<Project, ServiceError> {
    let project = stop(service, jobs, id)?;
    service.store()?.transact(|batch| {
        batch.delete(&PROJECTS, id);
        Ok(project.clone())
    })
}
