//! The repositories that a server is asked to mine, and how far it is with each.

use std::{
    sync::{Mutex, PoisonError},
    time::{Duration, Instant},
};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::{
    Service, ServiceError,
    jobs::{JobRequest, JobState, Jobs, Work},
    sources::SourceError,
};
use crate::{
    git::Source,
    mine::{Mining, Options, limits},
    model::{Control, Digest, ErrorKind, Event, MiningProgress, RegressionId},
    store::{Store, StoreError, Table},
};

/// By id.
const PROJECTS: Table<Project> = Table::new("projects", 1);
/// Stands for the built-in sample, where a source is asked for.
pub const SAMPLE: &str = ":sample";
const MAX_SOURCE_BYTES: usize = 2000;
pub const FINDS_KEPT: usize = 200;
pub const BUDGET_SPENT: &str = "Its budget is spent.";
/// How often progress is written down.
const INTERVAL: Duration = Duration::from_secs(1);

#[derive(Debug, thiserror::Error)]
pub enum ProjectError {
    #[error("no repository has the id {0:?}; it may have been removed")]
    Unknown(String),
    #[error("name a repository by a Git URL, owner/name or a path, in up to {MAX_SOURCE_BYTES} bytes on one line")]
    BadSource,
    #[error("{0} cannot be read; {1}")]
    BadLimit(&'static str, &'static str),
}

impl ProjectError {
    pub fn kind(&self) -> ErrorKind {
        if matches!(self, Self::Unknown(_)) { ErrorKind::NotFound } else { ErrorKind::BadInput }
    }
}

/// What to mine, as for `regminer mine`.
#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
pub struct Order {
    /// A Git URL, `owner/name` on GitHub, a path on the server, or `:sample` for the built-in sample.
    pub source: String,
    /// Only fixes from this day on, as `2021-06-01`.
    pub since: Option<String>,
    pub until: Option<String>,
    /// The longest that one run may take, as `30m`.
    pub budget: Option<String>,
    #[serde(default)]
    pub all_refs: bool,
    /// Leave out slow and unchanged tests, and most commits far from a fix.
    #[serde(default)]
    pub quick: bool,
}

impl Order {
    /// The same for every spelling of a repository.
    pub fn id(&self) -> String {
        format!("{:.12}", Digest::of(super::sources::place(&self.source)))
    }

    fn options(&self) -> Result<Options, ProjectError> {
        fn read<T>(
            name: &'static str,
            text: &Option<String>,
            parse: fn(&str) -> Result<T, &'static str>,
        ) -> Result<Option<T>, ProjectError> {
            let text = text.as_deref().map(str::trim).filter(|text| !text.is_empty());
            text.map(parse).transpose().map_err(|advice| ProjectError::BadLimit(name, advice))
        }
        let (since, until) = (read("since", &self.since, limits::since)?, read("until", &self.until, limits::until)?);
        if since.zip(until).is_some_and(|(since, until)| since > until) {
            return Err(ProjectError::BadLimit("since", "it is later than until"));
        }
        let budget = read("the budget", &self.budget, limits::budget)?;
        Ok(Options { since, until, budget, all_refs: self.all_refs, quick: self.quick, ..Options::default() })
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum ProjectState {
    Queued,
    Running,
    /// On request, or as its budget is spent. Starting it goes on from there.
    Stopped,
    Done,
    Failed,
}

impl ProjectState {
    pub fn is_active(self) -> bool {
        matches!(self, Self::Queued | Self::Running)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Project {
    pub id: String,
    #[serde(flatten)]
    pub order: Order,
    /// In RFC 3339.
    #[schema(value_type = String)]
    pub added: Timestamp,
    pub state: ProjectState,
    /// While it is queued or running.
    pub job: Option<String>,
    /// Its `seconds_spent` are those of all its runs.
    pub progress: Option<MiningProgress>,
    /// What it is doing besides mining, why it failed, or what kept much of it from being mined.
    pub message: Option<String>,
    /// The latest 200, newest first.
    pub found: Vec<RegressionId>,
}

/// The job of mining a repository that has been added.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct MineRequest {
    project: String,
}

impl Service {
    /// Starts mining it. One that has been added before gets the new limits from its next start on.
    pub fn add_project(&self, jobs: &Jobs, order: Order) -> Result<Project, ServiceError> {
        let order = self.check_order(order)?;
        let (store, id) = (self.store()?, order.id());
        store.transact(|batch| {
            let (order, state) = (order.clone(), ProjectState::Stopped);
            let project = match store.watch(batch, &PROJECTS, &id)? {
                Some(known) => Project { order, ..known },
                None => Project {
                    id: id.clone(),
                    order,
                    added: Timestamp::now(),
                    state,
                    job: None,
                    progress: None,
                    message: None,
                    found: Vec::new(),
                },
            };
            batch.put(&PROJECTS, &id, &project);
            Ok::<_, StoreError>(())
        })?;
        self.start_project(jobs, &id)
    }

    pub fn check_order(&self, order: Order) -> Result<Order, ServiceError> {
        let order = Order { source: order.source.trim().to_owned(), ..order };
        order.options()?;
        self.check_source(&order.source)?;
        Ok(order)
    }

    pub fn prepare_order(&self, order: &Order, control: &Control) -> Result<Mining, ServiceError> {
        match &*order.source {
            SAMPLE => Ok(Mining::new(self.sample()?, order.options()?)?),
            source => self.prepare_mining(source, order.options()?, control),
        }
    }

    /// Refuses what a request must not name, without using the network.
    pub(super) fn check_source(&self, named: &str) -> Result<Source, ServiceError> {
        if !(1..=MAX_SOURCE_BYTES).contains(&named.len()) || named.contains(char::is_control) {
            return Err(ProjectError::BadSource.into());
        }
        let source = Source::parse(named);
        match &source {
            _ if named == SAMPLE => {}
            _ if Source::has_credentials(named) => return Err(SourceError::Credentials.into()),
            Source::Url(_) => self.admit(&source)?,
            // A mistake in a path can be told at once.
            Source::Path(_) => drop(self.prepare_mining(named, Options::default(), &Control::silent())?),
        }
        Ok(source)
    }

    /// Oldest first.
    pub fn projects(&self, jobs: &Jobs) -> Result<Vec<Project>, ServiceError> {
        let unfinished = jobs.unfinished();
        let mut projects: Vec<_> = self.store()?.scan(&PROJECTS, "")?.into_iter().map(|(_, project)| project).collect();
        projects.sort_by_key(|project| project.added);
        // What is stored says how the last run ended. Only the jobs know what goes on.
        for project in &mut projects {
            if let Some(job) = unfinished.iter().find(|job| job.request["project"] == project.id) {
                let state = if job.state == JobState::Queued { ProjectState::Queued } else { ProjectState::Running };
                (project.state, project.job) = (state, Some(job.id.clone()));
            }
        }
        Ok(projects)
    }

    pub fn added_project(&self, jobs: &Jobs, id: &str) -> Result<Project, ServiceError> {
        let project = self.projects(jobs)?.into_iter().find(|project| project.id == id);
        Ok(project.ok_or_else(|| ProjectError::Unknown(id.chars().take(100).collect()))?)
    }

    /// Goes on from where it stopped, or looks at what is new.
    pub fn start_project(&self, jobs: &Jobs, id: &str) -> Result<Project, ServiceError> {
        jobs.submit(&JobRequest::Mine(MineRequest { project: self.added_project(jobs, id)?.id }))?;
        self.added_project(jobs, id)
    }

    pub fn stop_project(&self, jobs: &Jobs, id: &str) -> Result<Project, ServiceError> {
        self.added_project(jobs, id)?.job.map(|job| jobs.cancel(&job)).transpose()?;
        self.added_project(jobs, id)
    }

    /// Its regressions stay, and so does what mining has learnt of its commits.
    pub fn remove_project(&self, jobs: &Jobs, id: &str) -> Result<Project, ServiceError> {
        let project = self.stop_project(jobs, id)?;
        self.store()?.transact(|batch| {
            batch.delete(&PROJECTS, id);
            Ok(project.clone())
        })
    }
}

/// One that has been removed meanwhile stays removed.
fn update(store: &Store, id: &str, change: impl Fn(&mut Project)) -> Result<Option<Project>, StoreError> {
    store.transact(|batch| {
        let mut project = store.watch(batch, &PROJECTS, id)?;
        if let Some(project) = &mut project {
            change(project);
            batch.put(&PROJECTS, id, project);
        }
        Ok(project)
    })
}

impl Work for MineRequest {
    fn run(&self, service: &Service, control: &Control) -> Result<Value, ServiceError> {
        let (store, id) = (service.store()?, &self.project);
        // A run that has just been stopped may still be ending.
        let _turn = service.turn(format!("project-{id}"), control)?;
        let begin = |project: &mut Project| (project.state, project.message) = (ProjectState::Stopped, None);
        let Project { order, progress, .. } = update(&store, id, begin)?.ok_or(ProjectError::Unknown(id.clone()))?;
        let (start, earlier) = (Instant::now(), progress.map_or(0, |progress| progress.seconds_spent));
        let control = &control.heard_by(chronicler(store.clone(), id.clone(), earlier, control.clone()));

        let mined = match &*order.source {
            SAMPLE => service.mine_sample(order.options()?, control),
            _ => service.prepare_order(&order, control).and_then(|mining| service.mine(&[mining], control)),
        };
        update(&store, id, |project| {
            (project.state, project.message) = match &mined {
                Ok(mined) if mined.funnel.pending > 0 => (ProjectState::Stopped, Some(BUDGET_SPENT.into())),
                Ok(mined) => (ProjectState::Done, mined.warnings.first().cloned()),
                Err(_) if control.check().is_err() => (ProjectState::Stopped, None),
                Err(error) => (ProjectState::Failed, Some(error.to_string())),
            };
            if let Ok(mined) = &mined {
                project.found = mined.regressions.iter().map(|record| record.id).take(FINDS_KEPT).collect();
                let (name, probes) =
                    project.progress.take().map_or((order.source.clone(), 0), |it| (it.project, it.probes));
                let (funnel, seconds_spent) = (mined.funnel.clone(), earlier + start.elapsed().as_secs());
                project.progress =
                    Some(MiningProgress { project: name, funnel, probes, seconds_spent, seconds_left: None });
            }
        })?;
        Ok(serde_json::json!(mined?))
    }
}

/// Writes a run's events to its project, and passes them on. `earlier` are the seconds of the runs before.
fn chronicler(store: Store, id: String, earlier: u64, listener: Control) -> impl Fn(Event) + Send + Sync {
    let written = Mutex::new(None::<Instant>);
    move |event| {
        let mut written = written.lock().unwrap_or_else(PoisonError::into_inner);
        let is_frequent = matches!(event, Event::Mining { .. } | Event::Transfer { .. });
        if !is_frequent || written.is_none_or(|last| last.elapsed() >= INTERVAL) {
            *written = Some(Instant::now()).filter(|_| is_frequent);
            let change = |project: &mut Project| match &event {
                Event::Mining { progress } => {
                    let progress =
                        MiningProgress { seconds_spent: earlier + progress.seconds_spent, ..progress.clone() };
                    (project.progress, project.message) = (Some(progress), None);
                }
                Event::Found { id } if !project.found.contains(id) => {
                    project.found.insert(0, *id);
                    project.found.truncate(FINDS_KEPT);
                }
                Event::Note { text } => project.message = Some(text.clone()),
                Event::Transfer { what, done, total } => {
                    project.message = Some(format!("Fetching {what}: {done} of {total}"))
                }
                _ => {}
            };
            // A store that cannot be written stops the mining itself.
            update(&store, &id, change).ok();
        }
        listener.emit(event);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_repository_is_one_project() {
        let id = |source| serde_json::from_value::<Order>(serde_json::json!({ "source": source })).unwrap().id();
        assert_eq!(id("Owner/Demo"), id("https://github.com/owner/demo.git"));
        assert_ne!(id("owner/demo"), id("owner/other"));
    }
}
