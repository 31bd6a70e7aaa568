//! The store as Defects4J would show it: projects, numbered bugs, and their checkouts.

mod fields;
mod folder;

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

pub use fields::{Field, bug_field};
use folder::main_source_dir;
pub use folder::{Property, TestChoice, compile_checkout, cover_checkout, export, test_checkout};

use super::{
    Service, ServiceError,
    checkouts::CheckedOut,
    error::D4jError,
    measurements,
    numbers::{self, FixOrder},
    regressions, replay, snapshots,
};
use crate::{
    dataset::catalogue::project_id,
    git::{File, Tree},
    java,
    model::{Change, Control, Record, RegressionId, TestId, Version},
    workspace::{Checkout, CheckoutTarget, Hints, Replace},
};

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

pub fn project_ids(service: &Service, snapshot: Option<&str>) -> Result<Vec<String>, ServiceError> {
    let mut ids = BTreeMap::new();
    for stored in regressions::all_matching(service, &scope(service, snapshot, "")?)? {
        let id = project_id(&stored?.record.project);
        ids.entry(id.to_ascii_lowercase()).or_insert(id);
    }
    Ok(ids.into_values().collect())
}

/// The project with this id or name, in any case. Its bugs that have no number are given local ones.
pub fn project(service: &Service, name: &str, snapshot: Option<&str>) -> Result<D4jProject, ServiceError> {
    let key = project_id(name).to_ascii_lowercase();
    let mut id = None;
    let mut bugs = Vec::new();
    let mut unnumbered = Vec::new();
    for stored in regressions::all_matching(service, &scope(service, snapshot, "withdrawn:any")?)? {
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
    Ok(D4jProject { id, bugs: bugs.into_iter().filter_map(|bug| Some((*bug.numbers.first()?, bug))).collect() })
}

/// The query for the snapshot's members, or `otherwise` without a snapshot.
fn scope(service: &Service, snapshot: Option<&str>, otherwise: &str) -> Result<String, ServiceError> {
    match snapshot {
        Some(name) => Ok(format!("snapshot:{}", snapshots::get(service, name)?.snapshot)),
        None => Ok(otherwise.to_owned()),
    }
}

pub fn checkout_bug(
    service: &Service,
    project: &D4jProject,
    number: u32,
    version: Version,
    dir: &Path,
    control: &Control,
) -> Result<CheckedOut, ServiceError> {
    // Defects4J empties an earlier checkout without asking, and scripts rely on that.
    let target = CheckoutTarget { dir, replace: Replace::Any };
    target.check()?;
    let replay = replay::load(service, project.bug(number)?.id, control)?;
    let suite_setup = measurements::suite_setup(service, &replay, version, control)?;
    let recipe = replay.recipe(version);
    // Scripts take "Failing tests: 0" for a fix, which a test that always fails would rule out.
    let sound = if version < Version::Buggy { Version::Wc } else { Version::Rfc };
    let mut broken_tests =
        measurements::of_suite(service, &replay, sound, "the tests that fail anyway", control, |suite, executor| {
            suite.failing(executor, control)
        })?;
    broken_tests
        .retain(|broken| recipe.test_names.iter().all(|own| *broken != format!("{}#{}", own.class(), own.method())));
    let hints = Hints {
        broken_tests,
        modified_classes: modified_classes(&replay.record, version),
        relevant_classes: suite_setup.loaded_classes.iter().cloned().collect(),
        relevant_tests: None,
    };
    let (letter, name) = match version {
        Version::Wc => ('w', "WORKING"),
        Version::Ric => ('i', "INDUCING"),
        Version::Buggy => ('b', "BUGGY"),
        Version::Rfc => ('f', "FIXED"),
    };
    let config = settings(&[("pid", project.id.clone()), ("vid", format!("{number}{letter}"))]);
    let properties = settings(&[
        ("d4j.bug.id", number.to_string()),
        ("d4j.classes.modified", hints.modified_classes.join(",")),
        ("d4j.classes.relevant", hints.relevant_classes.join(",")),
        ("d4j.dir.src.classes", main_source_dir(recipe)),
        ("d4j.dir.src.tests", folder::source_dir(&recipe.tests)),
        ("d4j.project.id", project.id.clone()),
        ("d4j.tests.trigger", trigger_names(&recipe.test_names).join(",")),
    ]);
    let files = Tree::from_iter([(".defects4j.config", config), ("defects4j.build.properties", properties)]);
    let tag = format!("D4J_{}_{number}_{name}_VERSION", project.id);
    let checkout = Checkout::create(target, &replay, version, &suite_setup, Some(hints), (&files, &tag))?;
    Ok(CheckedOut::of(checkout, suite_setup, control))
}

fn settings(values: &[(&str, String)]) -> File {
    let lines: String = values.iter().map(|(name, value)| format!("{name}={value}\n")).collect();
    File::of(format!("#Written by regminer\n{lines}"))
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
