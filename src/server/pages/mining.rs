//! The mining dashboard.

use askama::Template;
use axum::{extract::State, response::Html};

use crate::{
    model::{Funnel, Record, spelling},
    server::{App, Problem, problem::render},
    service::projects::{Project, ProjectState, SAMPLE},
};

const FINDS_SHOWN: usize = 6;

#[derive(Template)]
#[template(path = "mining.html")]
struct MiningPage {
    /// Each with its latest finds.
    projects: Vec<(Project, Vec<Record>)>,
    allowed_hosts: Option<Vec<String>>,
}

impl MiningPage {
    fn done(&self) -> usize {
        self.projects.iter().filter(|(project, _)| project.state == ProjectState::Done).count()
    }

    fn funnel(&self) -> Funnel {
        let mut all = Funnel::default();
        self.projects.iter().filter_map(|(project, _)| project.progress.as_ref()).for_each(|it| all.add(&it.funnel));
        all
    }

    fn seconds(&self) -> (u64, Option<u64>) {
        let progress =
            || self.projects.iter().filter_map(|(project, _)| Some((project.state, project.progress.as_ref()?)));
        let left =
            progress().filter(|(state, _)| *state == ProjectState::Running).filter_map(|(_, it)| it.seconds_left);
        (progress().map(|(_, it)| it.seconds_spent).sum(), left.max())
    }

    fn name(project: &Project) -> &str {
        match &project.progress {
            _ if project.order.source == SAMPLE => "The built-in sample",
            Some(progress) => &progress.project,
            None => &project.order.source,
        }
    }
}

fn clock(seconds: &u64) -> String {
    match *seconds {
        seconds @ ..60 => format!("{seconds} s"),
        seconds @ ..3600 => format!("{} min {} s", seconds / 60, seconds % 60),
        seconds => format!("{} h {} min", seconds / 3600, seconds / 60 % 60),
    }
}

pub async fn page(State(app): State<App>) -> Result<Html<String>, Problem> {
    let page = app.call(|App { service, jobs, .. }| {
        let mut projects = Vec::new();
        for project in service.projects(jobs)?.into_iter().rev() {
            let finds = service.store()?.regressions(&project.found[..project.found.len().min(FINDS_SHOWN)])?;
            projects.push((project, finds.into_iter().map(|stored| stored.record).collect()));
        }
        Ok(MiningPage { projects, allowed_hosts: service.settings().allowed_hosts.clone() })
    });
    render(&page.await?)
}
