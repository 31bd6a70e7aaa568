//! The store as Defects4J would show it: projects, numbered bugs, and their checkouts.

mod fields;
mod folder;

use std::{collections::BTreeMap, path::Path};

pub use fields::Field;
pub use folder::{Property, TestResults, Tests, main_source_dir};

use super::{Service, ServiceError, workspaces::CheckedOut};
use crate::{
    dataset::catalogue::project_id,
    git::{File, Tree},
    java,
    model::{Change, Control, ErrorKind, Record, TestId, Version},
    store::StoredRegression,
    workspace::{Checkout, CheckoutTarget, Hints, Replace},
};

#[derive(Debug, thiserror::Error)]
pub enum D4jError {
    #[error("there is no project {0:?}; `pids` lists them")]
    UnknownProject(String),
    #[error("{project} has no bug {number}; `bids -p {project}` lists its bugs")]
    UnknownBug { project: String, number: u32 },
    #[error("{project}-{number} is deprecated: {reason}")]
    Withdrawn { project: String, number: u32, reason: String },
    #[error("this folder was made by `regminer checkout`, which does not tell where the fix is; use `d4j checkout`")]
    NoHints,
    #[error("the sources do not compile:\n{0}")]
    Compilation(String),
    #[error("{test} did not run: {reason}")]
    NotRun { test: String, reason: String },
    #[error("{0:?} is not the name of a class; give one a line, such as org.example.Parser")]
    BadClass(String),
    #[error("there is no class to measure; name some in a file with -i")]
    NothingToCover,
}

impl D4jError {
    pub fn kind(&self) -> ErrorKind {
        ErrorKind::BadInput
    }
}

pub struct Project {
    pub id: String,
    /// Active and withdrawn, by their lowest numbers.
    pub bugs: BTreeMap<u32, StoredRegression>,
    /// A snapshot is frozen, so nothing in it counts as withdrawn.
    is_frozen: bool,
}

impl Project {
    pub fn withdrawal<'a>(&self, bug: &'a StoredRegression) -> Option<&'a str> {
        bug.curation.withdrawal().filter(|_| !self.is_frozen)
    }

    /// By any number that it has ever had.
    pub fn bug(&self, number: u32) -> Result<&StoredRegression, D4jError> {
        let project = self.id.clone();
        let bug = self.bugs.values().find(|bug| bug.curation.numbers.contains(&number));
        match bug.map(|bug| (bug, self.withdrawal(bug))) {
            None => Err(D4jError::UnknownBug { project, number }),
            Some((_, Some(reason))) => Err(D4jError::Withdrawn { project, number, reason: reason.into() }),
            Some((bug, None)) => Ok(bug),
        }
    }
}

impl Service {
    pub fn project_ids(&self, snapshot: Option<&str>) -> Result<Vec<String>, ServiceError> {
        let ids = self.in_scope(snapshot, "")?.into_iter().map(|stored| project_id(&stored.record.project));
        Ok(BTreeMap::from_iter(ids.map(|id| (id.to_ascii_lowercase(), id))).into_values().collect())
    }

    /// `name` is a project's id or its name, in any case.
    pub fn project(&self, name: &str, snapshot: Option<&str>) -> Result<Project, ServiceError> {
        let (mut bugs, wanted) = (self.in_scope(snapshot, "withdrawn:any")?, project_id(name));
        bugs.retain(|stored| project_id(&stored.record.project).eq_ignore_ascii_case(&wanted));
        let first = bugs.first().ok_or_else(|| D4jError::UnknownProject(name.chars().take(100).collect()))?;
        Ok(Project { id: project_id(&first.record.project), bugs: self.numbered(bugs)?, is_frozen: snapshot.is_some() })
    }

    fn in_scope(&self, snapshot: Option<&str>, otherwise: &str) -> Result<Vec<StoredRegression>, ServiceError> {
        match snapshot {
            Some(name) => self.matching(&format!("snapshot:{}", self.snapshot(name)?.snapshot), usize::MAX),
            None => self.matching(otherwise, usize::MAX),
        }
    }

    pub fn checkout_bug(
        &self,
        project: &Project,
        (number, version): (u32, Version),
        dir: &Path,
        control: &Control,
    ) -> Result<CheckedOut, ServiceError> {
        // Defects4J empties an earlier checkout without asking, and scripts rely on that.
        let target = CheckoutTarget { dir, replace: Replace::Any };
        target.check()?;
        let replay = self.replay(&project.bug(number)?.record.id.to_string(), control)?;
        let (fitting, recipe) = (self.fitting(&replay, version, control)?, replay.recipe(version));
        // Scripts take "Failing tests: 0" for a fix, which a test that always fails would rule out.
        let sound = if version < Version::Buggy { Version::Wc } else { Version::Rfc };
        let mut broken_tests =
            self.of_suite((&replay, sound), "the tests that fail anyway", control, |suite, bench| {
                suite.failing(bench, control)
            })?;
        broken_tests.retain(|broken| {
            recipe.test_names.iter().all(|own| *broken != format!("{}#{}", own.class(), own.method()))
        });
        let hints = Hints {
            broken_tests,
            modified_classes: modified_classes(&replay.record, version),
            relevant_classes: fitting.loaded_classes.iter().cloned().collect(),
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
        let checkout = Checkout::create(target, &replay, version, &fitting, Some(hints), (&files, &tag))?;
        Ok(CheckedOut::of(checkout, fitting, control))
    }
}

fn settings(values: &[(&str, String)]) -> File {
    let lines: String = values.iter().map(|(name, value)| format!("{name}={value}\n")).collect();
    File::of(format!("#Written by regminer\n{lines}"))
}

/// As `pkg.Class::method`. Cases are left off, since their names may hold the commas that part the list.
pub fn trigger_names(tests: &[TestId]) -> Vec<String> {
    let mut names: Vec<_> = tests.iter().map(|test| format!("{}::{}", test.class(), test.method())).collect();
    names.dedup();
    names
}

/// Those of the change that the version stands beside. They are told from paths, which is all a catalogue has.
pub fn modified_classes(record: &Record, version: Version) -> Vec<String> {
    let Change { paths, .. } = if version < Version::Buggy { &record.inducing } else { &record.fixing };
    let class = |path: &String| {
        let path = format!("/{}", path.strip_suffix(".java").filter(|name| !name.ends_with("-info"))?);
        let roots = ["/src/main/java/", "/src/java/", "/src/main/", "/src/", "/java/", "/source/", "/"];
        Some(roots.into_iter().find_map(|root| path.split_once(root))?.1.replace('/', "."))
    };
    paths.iter().filter(|path| !java::is_test_path(path)).filter_map(class).collect()
}
