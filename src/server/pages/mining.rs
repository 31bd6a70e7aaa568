//! The mining dashboard.

use askama::Template;
use axum::{extract::State, response::Html};

use crate::{
    cluster::Overview,
    model::{Funnel, Record, spelling},
    server::{App, Problem, problem::render},
    service::{
        project_state::{Project, ProjectState},
        projects,
        sources::SAMPLE,
    },
};

const FOUND_SHOWN: usize = 6;

#[derive(Template)]
#[template(path = "mining.html")]
struct MiningPage {
    projects: Vec<Card>,
    /// What there is to say of the cluster as a whole.
    cluster: Option<String>,
    allowed_hosts: Option<Vec<String>>,
}

struct Card {
    project: Project,
    finds: Vec<Record>,
    is_on_cluster: bool,
}

impl MiningPage {
    fn all(&self) -> impl Iterator<Item = &Project> {
        self.projects.iter().map(|card| &card.project)
    }

    fn done(&self) -> usize {
        self.all().filter(|project| project.state == ProjectState::Done).count()
    }

    fn funnel(&self) -> Funnel {
        let mut all = Funnel::default();
        self.all().filter_map(|project| project.progress.as_ref()).for_each(|it| all.add(&it.funnel));
        all
    }

    fn seconds(&self) -> (u64, Option<u64>) {
        let progress = || self.all().filter_map(|project| Some((project.state, project.progress.as_ref()?)));
        let left =
            progress().filter(|(state, _)| *state == ProjectState::Running).filter_map(|(_, it)| it.seconds_left);
        (progress().map(|(_, it)| it.seconds_spent).sum(), left.max())
    }

    fn name(project: &Project) -> &str {
        match &project.progress {
            _ if project.spec.source == SAMPLE => "The built-in sample",
            Some(progress) => &progress.project,
            None => &project.spec.source,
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
    let page = app.call(|App { service, jobs, cluster, .. }| {
        let (runs, cluster) = match cluster.as_ref().map(|cluster| cluster.overview()) {
            None => (Vec::new(), None),
            Some(Err(error)) => (Vec::new(), Some(error.to_string())),
            Some(Ok(Overview { unfinished, runs })) => (runs, Some(format!("Unfinished on the cluster: {unfinished}"))),
        };
        let own = projects::list(service, jobs)?.into_iter().rev().map(|project| (project, false));
        let mut projects = Vec::new();
        for (project, is_on_cluster) in own.chain(runs.into_iter().map(|run| (run, true))) {
            let finds = service.store()?.regressions(&project.found[..project.found.len().min(FOUND_SHOWN)])?;
            let finds = finds.into_iter().map(|stored| stored.record).collect();
            projects.push(Card { project, finds, is_on_cluster });
        }
        Ok(MiningPage { projects, cluster, allowed_hosts: service.settings().allowed_hosts.clone() })
    });
    render(&page.await?)
}
