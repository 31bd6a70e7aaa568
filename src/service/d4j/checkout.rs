//! A bug's checkout, with the files and tags that Defects4J gives it.

use std::path::Path;

use super::{
    D4jProject,
    folder::{main_source_dir, source_dir},
    modified_classes, trigger_names,
};
use crate::{
    git::{File, Tree},
    model::{Control, Version},
    package::Replay,
    service::{Service, ServiceError, checkouts::CheckedOut, measurements, replay},
    workspace::{Additions, Checkout, CheckoutTarget, Hints, Replace, SuiteSetup},
};

/// A version of a bug, as `checkout -v` names it.
#[derive(Debug, Clone, Copy)]
pub struct BugVersion {
    pub number: u32,
    pub version: Version,
}

impl BugVersion {
    /// As in `1b`.
    pub fn id(self) -> String {
        let letter = match self.version {
            Version::Wc => 'w',
            Version::Ric => 'i',
            Version::Buggy => 'b',
            Version::Rfc => 'f',
        };
        format!("{}{letter}", self.number)
    }
}

/// With `all_tags`, the repository also holds the versions before and after the fix, as one of Defects4J does.
pub fn checkout_bug(
    service: &Service,
    project: &D4jProject,
    bug: BugVersion,
    dir: &Path,
    all_tags: bool,
    control: &Control,
) -> Result<CheckedOut, ServiceError> {
    let BugVersion { number, version } = bug;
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

    let tag = |name: &str| format!("D4J_{}_{number}_{name}", project.id);
    let mut tagged = Vec::new();
    for (version, revision) in [(Version::Buggy, "PRE_FIX_REVISION"), (Version::Rfc, "POST_FIX_REVISION")] {
        if !all_tags || bug.version < Version::Buggy {
            break;
        }
        let setup = measurements::suite_setup(service, &replay, version, control)?;
        let settings = settings(project, BugVersion { number, version }, &replay, &setup);
        let with_tests =
            (version != bug.version).then(|| (version_tag(version), setup.runnable(&replay, version).files));
        for (name, mut files) in with_tests.into_iter().chain([(revision, replay.files(version))]) {
            files.overlay(&settings);
            tagged.push((tag(name), files));
        }
    }
    let files = settings(project, bug, &replay, &suite_setup);
    let additions = Additions { hints: Some(hints), files, tag: Some(tag(version_tag(version))), tagged };
    let checkout = Checkout::create(target, &replay, version, &suite_setup, additions)?;
    Ok(CheckedOut::of(replay.record.id, checkout, suite_setup, control))
}

fn version_tag(version: Version) -> &'static str {
    match version {
        Version::Wc => "WORKING_VERSION",
        Version::Ric => "INDUCING_VERSION",
        Version::Buggy => "BUGGY_VERSION",
        Version::Rfc => "FIXED_VERSION",
    }
}

/// The two files in which Defects4J describes a checkout.
fn settings(project: &D4jProject, bug: BugVersion, replay: &Replay, suite_setup: &SuiteSetup) -> Tree {
    let file = |values: &[(&str, String)]| {
        let lines: String = values.iter().map(|(name, value)| format!("{name}={value}\n")).collect();
        File::of(format!("#Written by regminer\n{lines}"))
    };
    let recipe = replay.recipe(bug.version);
    let properties = file(&[
        ("d4j.bug.id", bug.number.to_string()),
        ("d4j.classes.modified", modified_classes(&replay.record, bug.version).join(",")),
        ("d4j.classes.relevant", Vec::from_iter(suite_setup.loaded_classes.iter().cloned()).join(",")),
        ("d4j.dir.src.classes", main_source_dir(recipe)),
        ("d4j.dir.src.tests", source_dir(&recipe.tests)),
        ("d4j.project.id", project.id.clone()),
        ("d4j.tests.trigger", trigger_names(&recipe.test_names).join(",")),
    ]);
    let config = file(&[("pid", project.id.clone()), ("vid", bug.id())]);
    Tree::from_iter([(".defects4j.config", config), ("defects4j.build.properties", properties)])
}
