//! The mining dashboard.

use std::collections::BTreeMap;

use askama::Template;
use axum::{extract::State, response::Html};

use super::search::search_link;
use crate::{
    cluster::Overview,
    model::{DropReason, Funnel, Record, spelling},
    server::{App, Problem, problem::render, prose::prose},
    service::{
        Service, ServiceError,
        project_spec::ProjectSpec,
        project_state::{Project, ProjectState},
        projects,
        regressions::{self, parse_query},
        sources::SAMPLE,
    },
    store::search::{Query, SearchRequest},
};

const FOUND_SHOWN: usize = 6;
/// What has been mined here, as opposed to what a catalogue lists.
const MINED: &str = "status:verified";

#[derive(Template)]
#[template(path = "mining.html")]
struct MiningPage {
    projects: Vec<Card>,
    /// What there is to say of the cluster as a whole.
    cluster: Option<String>,
    allowed_hosts: Option<Vec<String>>,
    /// The limits of a repository that is yet to be added.
    blank: ProjectSpec,
}

struct Card {
    project: Project,
    finds: Vec<Record>,
    /// How many regressions its project has, whatever its limits are now.
    total: usize,
    is_on_cluster: bool,
}

impl Card {
    fn new(service: &Service, project: Project, is_on_cluster: bool) -> Result<Self, ServiceError> {
        let found = service.store()?.regressions(&project.found[..project.found.len().min(FOUND_SHOWN)])?;
        let finds = found.into_iter().filter(|it| it.curation.withdrawal().is_none()).map(|it| it.record).collect();
        let mut card = Self { project, finds, total: 0, is_on_cluster };
        if !card.project.found.is_empty() || card.project.progress.is_some() {
            let request = SearchRequest { limit: 0, ..SearchRequest::all(parse_query(&card.query())?) };
            card.total = regressions::search(service, &request)?.total;
        }
        Ok(card)
    }

    fn filter(&self) -> String {
        let name = self.project.progress.as_ref().map(|progress| &progress.project);
        Query::filter("project", self.finds.first().map(|it| &it.project).or(name).unwrap_or(&self.project.spec.source))
    }

    fn query(&self) -> String {
        format!("{} {MINED}", self.filter())
    }

    /// If mining has ended and a quarter or more of the builds failed: how many did, and how many were tried.
    fn failed_builds(&self) -> Option<(u64, u64)> {
        let (failed, tried) = self.project.progress.as_ref()?.funnel.failed_builds();
        (self.project.state == ProjectState::Done && failed > 0 && failed * 4 >= tried).then_some((failed, tried))
    }

    /// The reasons for which builds have failed, commonest first.
    fn build_failures(&self) -> Vec<String> {
        let dropped = self.project.progress.iter().flat_map(|progress| &progress.funnel.dropped);
        let mut failures: Vec<_> = dropped.filter(|(reason, _)| DropReason::is_failed_build(**reason)).collect();
        failures.sort_by_key(|(_, count)| std::cmp::Reverse(**count));
        failures.into_iter().map(|(reason, _)| spelling(reason)).collect()
    }

    fn state(&self) -> String {
        match self.failed_builds() {
            Some((failed, tried)) if failed == tried => "does not build".into(),
            Some(_) => "builds only in part".into(),
            None => spelling(&self.project.state),
        }
    }

    /// Its limits in words.
    fn limits(&self) -> Vec<String> {
        let ProjectSpec { rev, since, until, budget, all_refs, quick, fixes, .. } = &self.project.spec;
        let texts = [("branch", rev), ("fixes since", since), ("until", until), ("time limit", budget)];
        let texts = texts.map(|(name, text)| Some(format!("{name} {}", text.as_ref().filter(|it| !it.is_empty())?)));
        let flags = [("all branches and tags", *all_refs), ("quick", *quick), ("named fixes only", !fixes.is_empty())];
        texts.into_iter().chain(flags.map(|(name, is_set)| is_set.then(|| name.to_owned()))).flatten().collect()
    }

    /// The page of its commits. The server has no clone of what the cluster mines.
    fn commits(&self, query: &str) -> Option<String> {
        (!self.is_on_cluster).then(|| format!("/mining/{}{query}", self.project.id))
    }

    fn dropped_for(&self, reason: &DropReason) -> Option<String> {
        self.commits(&format!("?reason={}", spelling(reason)))
    }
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

    /// How many regressions the projects have, and the query for them. Two clones of one project count once.
    fn regressions(&self) -> (usize, String) {
        let cards = self.projects.iter().filter(|card| card.total > 0);
        let totals: BTreeMap<_, _> = cards.map(|card| (card.filter(), card.total)).collect();
        let query = format!("({}) {MINED}", Vec::from_iter(totals.keys().cloned()).join(" OR "));
        (totals.values().sum(), if parse_query(&query).is_ok() { query } else { MINED.into() })
    }
}

pub fn project_name(project: &Project) -> &str {
    match &project.progress {
        _ if project.spec.source == SAMPLE => "The built-in sample",
        Some(progress) => &progress.project,
        None => &project.spec.source,
    }
}

/// What a field for a date can show of a limit, which may also have a time.
fn day(limit: &Option<String>) -> String {
    limit.iter().flat_map(|text| text.chars()).take("2021-06-01".len()).collect()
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
        let all = own.chain(runs.into_iter().map(|run| (run, true)));
        Ok(MiningPage {
            projects: all.map(|(it, is_on_cluster)| Card::new(service, it, is_on_cluster)).collect::<Result<_, _>>()?,
            cluster,
            allowed_hosts: service.settings().allowed_hosts.clone(),
            blank: ProjectSpec::default(),
        })
    });
    render(&page.await?)
}
