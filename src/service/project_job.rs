//! The job that mines a server's repository, and records its progress.

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    Service, ServiceError,
    campaign::Campaign,
    error::ProjectError,
    jobs::JobHandler,
    locks,
    project_state::{BUDGET_SPENT, FOUND_KEPT, Project, ProjectState, update},
};
use crate::{
    model::{Control, Event, MiningProgress},
    store::Store,
};

/// How often progress is written down.
const INTERVAL: Duration = Duration::from_secs(1);

/// The job of mining a repository that has been added.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct MineRequest {
    pub(super) project: String,
}

impl JobHandler for MineRequest {
    fn run(&self, service: &Service, control: &Control) -> Result<Value, ServiceError> {
        let store = service.store()?;
        let id = &self.project;
        // A run that has just been stopped may still be ending.
        let _lock = locks::acquire(service, format!("project-{id}"), control)?;
        let begin = |project: &mut Project| {
            project.state = ProjectState::Stopped;
            project.message = None;
        };
        let Project { spec, progress, .. } = update(&store, id, begin)?.ok_or(ProjectError::Unknown(id.clone()))?;
        let start = Instant::now();
        let earlier = progress.map_or(0, |progress| progress.seconds_spent);
        let control = &control.heard_by(progress_recorder(store.clone(), id.clone(), earlier, start, control.clone()));

        let mine = |target| Campaign::mine(service, vec![target], None, None, control)?.check();
        let mined = spec.target().map_err(ServiceError::from).and_then(mine).map_err(ServiceError::for_request);
        update(&store, id, |project| {
            (project.state, project.message) = match &mined {
                Ok(mined) if mined.funnel.pending > 0 => (ProjectState::Stopped, Some(BUDGET_SPENT.into())),
                Ok(mined) => (ProjectState::Done, mined.warnings.first().cloned()),
                Err(_) if control.check().is_err() => (ProjectState::Stopped, None),
                Err(error) => (ProjectState::Failed, Some(error.to_string())),
            };
            if project.state == ProjectState::Done && project.spec == spec {
                // The next start is to look only at new commits.
                project.spec.again = false;
                project.spec.retry.clear();
            }
            if let Ok(mined) = &mined {
                // Narrower limits do not take away what earlier runs have found.
                let mut found: Vec<_> = mined.regressions.iter().map(|record| record.id).take(FOUND_KEPT).collect();
                project.found.retain(|id| !found.contains(id));
                found.append(&mut project.found);
                found.truncate(FOUND_KEPT);
                project.found = found;
                let last = project.progress.take();
                let probes = last.as_ref().map_or(0, |last| last.probes);
                let name = last.map_or(spec.source.clone(), |last| last.project);
                let funnel = mined.funnel.clone();
                let seconds_spent = earlier + start.elapsed().as_secs();
                project.progress =
                    Some(MiningProgress { project: name, funnel, probes, seconds_spent, seconds_left: None });
            }
        })?;
        Ok(serde_json::json!(mined?))
    }
}

/// Writes a run's events to its project, and passes them on. `earlier` are the seconds of the runs before `start`.
fn progress_recorder(
    store: Store,
    id: String,
    earlier: u64,
    start: Instant,
    listener: Control,
) -> impl Fn(Event) + Send + Sync {
    let written = Mutex::new(None::<Instant>);
    move |event| {
        let mut written = written.lock();
        let is_frequent = matches!(event, Event::Mining { .. } | Event::Transfer { .. });
        if !is_frequent || written.is_none_or(|last| last.elapsed() >= INTERVAL) {
            *written = Some(Instant::now()).filter(|_| is_frequent);
            let change = |project: &mut Project| match &event {
                Event::Mining { progress } => {
                    let progress =
                        MiningProgress { seconds_spent: earlier + start.elapsed().as_secs(), ..progress.clone() };
                    project.progress = Some(progress);
                    project.message = None;
                }
                Event::Found { id } => project.add_found(*id),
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
