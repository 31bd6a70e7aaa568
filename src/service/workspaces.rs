//! Checking out and grading. What is measured of a regression's suite is measured once, and kept.

use std::{
    collections::BTreeSet,
    fs,
    io::{self, Read},
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;

use super::{Service, ServiceError, jobs::Work};
use crate::{
    build::plan::PlanError,
    git::Tree,
    grading::{self, Baseline, Expectations, Grade, GradeTests},
    model::{Control, Digest, Recipe, RegressionId, TestId, Version},
    package::Replay,
    probe::{Executor, ProbeError},
    store::Table,
    workspace::{self, Checkout, CheckoutTarget, Suite, SuiteSetup, WorkspaceError},
};

/// By the digest of a bundle and of what was measured of it, the blob that holds the result.
const MEASUREMENTS: Table<Digest> = Table::new("measurements", 1);
/// Part of the key of every measurement. Raise it when the same bundle would be measured or stored differently.
const MEASURING_RULES: u32 = 2;
const MAX_PATCH_BYTES: u64 = 64 << 20;

#[derive(Debug, Serialize)]
pub struct CheckedOut {
    pub id: RegressionId,
    pub version: Version,
    pub dir: PathBuf,
    pub jdk: u32,
    /// The regression's tests, by the names they have at this version.
    pub tests: Vec<TestId>,
    pub left_out: BTreeSet<String>,
    pub reduced: BTreeSet<String>,
}

impl CheckedOut {
    pub(super) fn of(checkout: Checkout, suite_setup: SuiteSetup, control: &Control) -> Self {
        let Checkout { dir, description, .. } = checkout;
        let id = description.id;
        let version = description.version;
        let recipe = description.recipe;
        for path in &suite_setup.left_out {
            control.note(format!("Left out {path}, which does not compile at {version}."));
        }
        for path in &suite_setup.reduced {
            control.note(format!("Kept only some tests of {path}, which does not work whole at {version}."));
        }
        let SuiteSetup { left_out, reduced, .. } = suite_setup;
        Self { id, version, dir, jdk: recipe.jdk, tests: recipe.test_names, left_out, reduced }
    }
}

/// The job of trying a patch on buggy.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct GradeRequest {
    regression: RegressionId,
    patch: Digest,
    #[serde(default)]
    tests: GradeTests,
}

impl Work for GradeRequest {
    fn run(&self, service: &Service, control: &Control) -> Result<Value, ServiceError> {
        let patch: String = service.store()?.blobs().get_json(self.patch)?;
        Ok(serde_json::json!(service.grade_text(
            &self.regression.to_string(),
            patch.as_bytes(),
            self.tests,
            control
        )?))
    }
}

impl Service {
    pub fn checkout(
        &self,
        id: &str,
        version: Version,
        target: CheckoutTarget,
        control: &Control,
    ) -> Result<CheckedOut, ServiceError> {
        target.check()?;
        let replay = self.replay(id, control)?;
        let suite_setup = self.suite_setup(&replay, version, control)?;
        let checkout =
            Checkout::create(target, &replay, version, &suite_setup, None, (&Tree::default(), version.name()))?;
        Ok(CheckedOut::of(checkout, suite_setup, control))
    }

    /// Grades the patch in a file. `-` stands for standard input.
    pub fn grade(&self, id: &str, patch: &Path, tests: GradeTests, control: &Control) -> Result<Grade, ServiceError> {
        let patch = read_patch(patch).map_err(WorkspaceError::at(patch))?;
        self.grade_text(id, &patch, tests, control)
    }

    /// The patch is kept as a blob, as a job's request has to be small.
    pub fn grade_request(&self, id: &str, patch: &str, tests: GradeTests) -> Result<GradeRequest, ServiceError> {
        Ok(GradeRequest { regression: self.regression(id)?.record.id, patch: self.store()?.keep_json(&patch)?, tests })
    }

    fn grade_text(&self, id: &str, patch: &[u8], tests: GradeTests, control: &Control) -> Result<Grade, ServiceError> {
        let replay = self.replay(id, control)?;
        let buggy = self.suite_setup(&replay, Version::Buggy, control)?;
        let expect = |patched: &Suite| {
            let baseline = self.baseline(&replay, &buggy, control)?;
            let unaffected = match tests {
                GradeTests::All => BTreeSet::new(),
                GradeTests::Affected => self.unaffected(&replay, &buggy, patched, control)?,
            };
            Ok(Expectations { baseline, unaffected })
        };
        grading::grade(&replay, &buggy, patch, &mut Executor::new(&self.engine()?)?, expect, control)
    }

    pub(super) fn suite_setup(
        &self,
        replay: &Replay,
        version: Version,
        control: &Control,
    ) -> Result<SuiteSetup, ServiceError> {
        let recipe = self.recipe_with_test_patterns(replay, version, control)?;
        self.measured(replay, ("tests", version, &recipe), control, |executor| {
            Ok(workspace::choose_suite(replay, version, &recipe, executor, self.store()?.blobs(), control)?)
        })
    }

    /// The version's recipe. An older one does not say which classes the build runs as tests, so the build is asked.
    fn recipe_with_test_patterns(
        &self,
        replay: &Replay,
        version: Version,
        control: &Control,
    ) -> Result<Recipe, ServiceError> {
        let recipe = replay.recipe(version).clone();
        if recipe.test_patterns.is_some() {
            return Ok(recipe);
        }
        let asked = self.measured(replay, ("test patterns", version), control, |executor| {
            Ok(replay.runnable(version).test_patterns(&executor.engine, control)?)
        });
        let test_patterns = match asked {
            // A package has to work offline. The next command asks again.
            Err(ServiceError::Probe(ProbeError::Plan(
                PlanError::Network(_) | PlanError::Toolchain(_) | PlanError::Gateway(_),
            ))) => {
                control.check()?;
                None
            }
            asked => asked?,
        };
        if test_patterns.is_none() {
            control.note(format!(
                "The build of {version} cannot be asked which test classes it runs, so all of them count."
            ));
        }
        Ok(Recipe { test_patterns, ..recipe })
    }

    pub(super) fn baseline(
        &self,
        replay: &Replay,
        buggy: &SuiteSetup,
        control: &Control,
    ) -> Result<Baseline, ServiceError> {
        self.measured(replay, ("baseline", buggy), control, |executor| {
            control.note(format!(
                "Running the suite of {} before and after its fix; this is done once.",
                replay.record.id
            ));
            Ok(grading::measure(replay, buggy, executor, control)?)
        })
    }

    /// Measures something of a version's whole suite once, and keeps the result.
    pub(super) fn of_suite<T: Serialize + DeserializeOwned>(
        &self,
        (replay, version): (&Replay, Version),
        what: &str,
        control: &Control,
        measure: impl FnOnce(&Suite, &mut Executor) -> Result<T, ProbeError>,
    ) -> Result<T, ServiceError> {
        let suite_setup = self.suite_setup(replay, version, control)?;
        self.measured(replay, (what, version, &suite_setup), control, |executor| {
            let suite = suite_setup.suite(replay, version, executor, control)?;
            control.note(format!(
                "Running the suite of {} at {version} to find {what}; this is done once.",
                replay.record.id
            ));
            Ok(measure(&suite, executor)?)
        })
    }

    /// Measures `what` of a regression once, and keeps the result. Processes that want the same thing wait for the
    /// first, so all of them work from one result.
    pub(super) fn measured<T: Serialize + DeserializeOwned>(
        &self,
        replay: &Replay,
        what: impl Serialize,
        control: &Control,
        measure: impl FnOnce(&mut Executor) -> Result<T, ServiceError>,
    ) -> Result<T, ServiceError> {
        let store = self.store()?;
        let key = Digest::of_json(&(MEASURING_RULES, &replay.bundle, what));
        let _turn = self.turn(key, control)?;
        // One whose blob is lost is made again.
        if let Some(known) = store.get(&MEASUREMENTS, key)?.and_then(|blob| store.blobs().get_json(blob).ok()) {
            return Ok(known);
        }
        let result = measure(&mut Executor::new(&self.engine()?)?)?;
        store.put(&MEASUREMENTS, key, &store.keep_json(&result)?)?;
        Ok(result)
    }
}

fn read_patch(path: &Path) -> io::Result<Vec<u8>> {
    let input: Box<dyn Read> = if path == "-" { Box::new(io::stdin()) } else { Box::new(fs::File::open(path)?) };
    let mut patch = Vec::new();
    if input.take(MAX_PATCH_BYTES + 1).read_to_end(&mut patch)? as u64 > MAX_PATCH_BYTES {
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, "it is larger than the limit of 64 MiB for a patch"));
    }
    Ok(patch)
}
