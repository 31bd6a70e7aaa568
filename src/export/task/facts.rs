//! What has to be measured of a regression before it can be a task.

use std::{
    collections::{BTreeMap, BTreeSet},
    io::{self, Cursor},
};

use serde::{Deserialize, Serialize};

use crate::{
    git::{self, Tree},
    grading::{self, Baseline},
    model::{Control, Framework, Recipe, TestId, Version},
    package::Replay,
    probe::{Executor, RunnableVersion},
    workspace::{Suite, SuiteSetup, WorkspaceError},
};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct TaskFacts {
    /// The tests that the fix makes pass by its production code alone. A task has no build tool, so it takes no new
    /// library and generates no source again.
    pub(super) fail_to_pass: BTreeSet<TestId>,
    /// Those of the baseline's other tests that pass with that code.
    pub(super) pass_to_pass: BTreeSet<TestId>,
    /// The framework of each test class.
    pub(super) frameworks: BTreeMap<String, Framework>,
    /// The packages, as folders, that a library has and the project has not.
    pub(super) library_packages: BTreeSet<String>,
}

impl TaskFacts {
    pub fn measure(
        replay: &Replay,
        buggy: &SuiteSetup,
        baseline: &Baseline,
        executor: &mut Executor,
        control: &Control,
    ) -> Result<Self, WorkspaceError> {
        let before = buggy.suite(replay, Version::Buggy, executor, control)?;
        let version = buggy.runnable(replay, Version::Buggy);
        let may_change = |path: &str| grading::may_change(path, &buggy.recipe);
        let mut files = version.files.filter(|path| !may_change(path));
        files.overlay(&replay.files(Version::Rfc).filter(may_change));
        let fixed = replay.runnable(Version::Rfc);
        let is_built_alike = version.generated.differences(&fixed.generated).is_empty()
            && buggy.recipe.tests.jars().eq(fixed.recipe.tests.jars());
        let after = match Suite::build(executor, &RunnableVersion { files, ..version }, control) {
            Ok(after) => after,
            Err(error) => return error.into_failure().map(|_| Self::default()).map_err(Into::into),
        };
        let framework = |name: String| before.class(&name).map(|class| class.framework).map(|it| (name, it));
        let own = &own_packages(&buggy.recipe, &before.prepared().layout)
            | &own_packages(&buggy.recipe, &after.prepared().layout);
        Ok(Self {
            fail_to_pass: grading::passing(&after, &baseline.fail_to_pass, baseline, executor, control)?,
            pass_to_pass: match is_built_alike {
                true => baseline.pass_to_pass.clone(),
                false => grading::passing(&after, &baseline.pass_to_pass, baseline, executor, control)?,
            },
            frameworks: before.classes().into_iter().filter_map(framework).collect(),
            library_packages: &library_packages(replay, &buggy.recipe)? - &own,
        })
    }
}

fn package_of(path: &str) -> Option<String> {
    path.ends_with(".class").then(|| git::split(path).0.to_owned())
}

fn own_packages(recipe: &Recipe, layout: &Tree) -> BTreeSet<String> {
    let files = recipe
        .prerequisites
        .iter()
        .flat_map(|set| layout.under(&set.output).filter_map(|(path, _)| git::relative(&set.output, path)));
    files.filter_map(package_of).collect()
}

/// The packages of the tests' libraries, and that of our runner.
fn library_packages(replay: &Replay, recipe: &Recipe) -> io::Result<BTreeSet<String>> {
    let mut packages = BTreeSet::from(["regminer".to_owned()]);
    for jar in recipe.tests.jars() {
        let Ok(archive) = zip::ZipArchive::new(Cursor::new(replay.contents.read(jar.sha256)?)) else { continue };
        packages.extend(archive.file_names().filter_map(|name| package_of(&name.ok()?)));
    }
    packages.retain(|package| !package.is_empty() && !package.contains(['.', '\n']));
    Ok(packages)
}
