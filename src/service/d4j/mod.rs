//! The store as Defects4J would show it: projects, numbered bugs, and their checkouts.

mod checkout;
mod fields;
mod folder;
mod home;

use std::{
    collections::{BTreeMap, BTreeSet},
    fs, io,
    path::Path,
};

pub use checkout::{BugVersion, checkout_bug};
pub use fields::{Field, bug_field};
pub use folder::{Property, TestChoice, compile_checkout, cover_checkout, export, test_checkout};
pub(super) use home::Home;

use super::{
    Service, ServiceError,
    error::D4jError,
    numbers::{self, FixOrder},
    regressions, snapshots,
};
use crate::{
    dataset::catalogue::project_id,
    java,
    model::{Change, Record, RegressionId, TestId, Version},
    workspace::WorkspaceError,
};

/// The folder of a home that has a folder for each project.
const PROJECTS: &str = "framework/projects";

/// Which of the store's bugs are shown. By default, all are.
#[derive(Debug, Clone, Copy, Default)]
pub struct BugScope<'a> {
    pub snapshot: Option<&'a str>,
    /// A folder that `export --format defects4j` wrote. Scripts expect its files for every bug that is listed.
    pub home: Option<&'a Path>,
}

impl BugScope<'_> {
    /// The numbers of a project's bugs in the home. None if there is no home.
    fn exported(self, project: &str) -> Result<Option<BTreeSet<u32>>, WorkspaceError> {
        let Some(projects) = self.home.map(|home| home.join(PROJECTS)) else { return Ok(None) };
        let path = projects.join(project).join("commit-db");
        let rows = match fs::read_to_string(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound && projects.is_dir() => String::new(),
            rows => rows.map_err(WorkspaceError::at(path))?,
        };
        Ok(Some(rows.lines().filter_map(|row| row.split(',').next()?.parse().ok()).collect()))
    }
}

pub struct D4jProject {
    pub id: String,
    /// Active and withdrawn, by their lowest numbers.
    pub bugs: BTreeMap<u32, NumberedBug>,
}

/// A regression as a project's list of bugs has it.
pub struct NumberedBug {
    pub id: RegressionId,
    /// Every number that it has been given.
    numbers: BTreeSet<u32>,
    /// Why it is withdrawn. A snapshot is frozen, so nothing in it is.
    pub withdrawal: Option<String>,
}

impl D4jProject {
    /// The active bug that has ever had this number.
    pub fn bug(&self, number: u32) -> Result<&NumberedBug, D4jError> {
        let project = self.id.clone();
        match self.bugs.values().find(|bug| bug.numbers.contains(&number)) {
            None => Err(D4jError::UnknownBug { project, number }),
            Some(NumberedBug { withdrawal: Some(reason), .. }) => {
                Err(D4jError::Withdrawn { project, number, reason: reason.clone() })
            }
            Some(bug) => Ok(bug),
        }
    }
}

pub fn project_ids(service: &Service, scope: BugScope) -> Result<Vec<String>, ServiceError> {
    let mut ids = BTreeMap::new();
    for stored in regressions::all_matching(service, &query(service, scope.snapshot, "")?)? {
        let id = project_id(&stored?.record.project);
        ids.entry(id.to_ascii_lowercase()).or_insert(id);
    }
    let mut shown = Vec::new();
    for id in ids.into_values() {
        shown.extend(scope.exported(&id)?.is_none_or(|numbers| !numbers.is_empty()).then_some(id));
    }
    Ok(shown)
}

/// The project with this id or name, in any case. Its bugs that have no number are given local ones.
pub fn project(service: &Service, name: &str, scope: BugScope) -> Result<D4jProject, ServiceError> {
    let snapshot = scope.snapshot;
    let key = project_id(name).to_ascii_lowercase();
    let mut id = None;
    let mut bugs = Vec::new();
    let mut unnumbered = Vec::new();
    for stored in regressions::all_matching(service, &query(service, snapshot, "withdrawn:any")?)? {
        let stored = stored?;
        if numbers::project_key(&stored.record) != key {
            continue;
        }
        id.get_or_insert_with(|| project_id(&stored.record.project));
        if stored.curation.numbers.is_empty() {
            unnumbered.push(FixOrder::of(&stored.record));
        }
        let withdrawal = stored.curation.withdrawal().filter(|_| snapshot.is_none()).map(str::to_owned);
        bugs.push(NumberedBug { id: stored.record.id, numbers: stored.curation.numbers, withdrawal });
    }
    let id = id.ok_or_else(|| D4jError::UnknownProject(name.chars().take(100).collect()))?;
    if !unnumbered.is_empty() {
        let mut given = numbers::give_local(&service.store()?, &key, unnumbered)?;
        for bug in &mut bugs {
            bug.numbers.extend(given.remove(&bug.id).unwrap_or_default());
        }
    }
    let exported = scope.exported(&id)?;
    let is_shown = |number: &&u32| exported.as_ref().is_none_or(|numbers| numbers.contains(number));
    let bugs = bugs.into_iter().filter_map(|bug| Some((*bug.numbers.iter().find(is_shown)?, bug)));
    Ok(D4jProject { id, bugs: bugs.collect() })
}

/// The query for the snapshot's members, or `otherwise` without a snapshot.
fn query(service: &Service, snapshot: Option<&str>, otherwise: &str) -> Result<String, ServiceError> {
    match snapshot {
        Some(name) => Ok(format!("snapshot:{}", snapshots::get(service, name)?.snapshot)),
        None => Ok(otherwise.to_owned()),
    }
}

/// The names of tests as `pkg.Class::method`. Cases are left off, since their names may hold the commas that separate the list.
fn trigger_names(tests: &[TestId]) -> Vec<String> {
    let mut names: Vec<_> = tests.iter().map(|test| format!("{}::{}", test.class(), test.method())).collect();
    names.dedup();
    names
}

/// The classes that the change beside a version modifies. They are derived from paths, which is all a catalogue has.
fn modified_classes(record: &Record, version: Version) -> Vec<String> {
    let Change { paths, .. } = if version < Version::Buggy { &record.inducing } else { &record.fixing };
    let class = |path: &String| {
        let path = format!("/{}", path.strip_suffix(".java").filter(|name| !name.ends_with("-info"))?);
        let roots = ["/src/main/java/", "/src/java/", "/src/main/", "/src/", "/java/", "/source/", "/"];
        Some(roots.into_iter().find_map(|root| path.split_once(root))?.1.replace('/', "."))
    };
    paths.iter().filter(|path| !java::is_test_path(path)).filter_map(class).collect()
}
