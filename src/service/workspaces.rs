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
    git::Tree,
    grading::{self, Baseline, Grade},
    model::{Control, Digest, RegressionId, TestId, Version},
    package::Replay,
    probe::{Bench, ProbeError},
    store::Table,
    workspace::{self, Checkout, CheckoutTarget, Fitting, Suite, WorkspaceError},
};

/// By the digest of a bundle and of what was measured of it, the blob that holds the result.
const MEASUREMENTS: Table<Digest> = Table::new("measurements", 1);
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
    pub(super) fn of(checkout: Checkout, fitting: Fitting, control: &Control) -> Self {
        let Checkout { dir, description, .. } = checkout;
        let (id, version, recipe) = (description.id, description.version, description.recipe);
        for path in &fitting.left_out {
            control.note(format!("Left out {path}, which does not compile at {version}."));
        }
        for path in &fitting.reduced {
            control.note(format!("Kept only some tests of {path}, which does not work whole at {version}."));
        }
        let Fitting { left_out, reduced, .. } = fitting;
        Self { id, version, dir, jdk: recipe.jdk, tests: recipe.test_names, left_out, reduced }
    }
}

/// The job of trying a patch on buggy.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct GradeRequest {
    regression: RegressionId,
    patch: Digest,
}

impl Work for GradeRequest {
    fn run(&self, service: &Service, control: &Control) -> Result<Value, ServiceError> {
        let patch: String = service.store()?.blobs().get_json(self.patch)?;
        Ok(serde_json::json!(service.grade_text(&self.regression.to_string(), patch.as_bytes(), control)?))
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
        let fitting = self.fitting(&replay, version, control)?;
        let checkout = Checkout::create(target, &replay, version, &fitting, None, (&Tree::default(), version.name()))?;
        Ok(CheckedOut::of(checkout, fitting, control))
    }

    /// `-` stands for standard input.
    pub fn grade(&self, id: &str, patch: &Path, control: &Control) -> Result<Grade, ServiceError> {
        let patch = read_patch(patch).map_err(WorkspaceError::at(patch))?;
        self.grade_text(id, &patch, control)
    }

    /// The patch is kept as a blob, as a job's request has to be small.
    pub fn grade_request(&self, id: &str, patch: &str) -> Result<GradeRequest, ServiceError> {
        Ok(GradeRequest { regression: self.regression(id)?.record.id, patch: self.store()?.keep_json(&patch)? })
    }

    fn grade_text(&self, id: &str, patch: &[u8], control: &Control) -> Result<Grade, ServiceError> {
        let replay = self.replay(id, control)?;
        let (buggy, mut bench) = (self.fitting(&replay, Version::Buggy, control)?, Bench::new(&self.engine()?)?);
        let known =
            |patched| Ok((self.baseline(&replay, &buggy, control)?, self.unaffected(&replay, patched, control)?));
        grading::grade(&replay, &buggy, patch, &mut bench, known, control)
    }

    pub(super) fn fitting(
        &self,
        replay: &Replay,
        version: Version,
        control: &Control,
    ) -> Result<Fitting, ServiceError> {
        self.measured(replay, &format!("tests at {version}"), control, |bench| {
            Ok(workspace::fit(replay, version, bench, self.store()?.blobs(), control)?)
        })
    }

    pub(super) fn baseline(
        &self,
        replay: &Replay,
        buggy: &Fitting,
        control: &Control,
    ) -> Result<Baseline, ServiceError> {
        self.measured(replay, "baseline", control, |bench| {
            control.note(format!(
                "Running the suite of {} before and after its fix; this is done once.",
                replay.record.id
            ));
            Ok(grading::measure(replay, buggy, bench, control)?)
        })
    }

    /// As `measured`, of a version's whole suite.
    pub(super) fn of_suite<T: Serialize + DeserializeOwned>(
        &self,
        (replay, version): (&Replay, Version),
        what: &str,
        control: &Control,
        measure: impl FnOnce(&Suite, &mut Bench) -> Result<T, ProbeError>,
    ) -> Result<T, ServiceError> {
        self.measured(replay, &format!("{what} at {version}"), control, |bench| {
            let suite = self.fitting(replay, version, control)?.suite(replay, version, bench, control)?;
            control.note(format!(
                "Running the suite of {} at {version} to find {what}; this is done once.",
                replay.record.id
            ));
            Ok(measure(&suite, bench)?)
        })
    }

    /// Processes that want the same thing wait for the first, so all of them work from one result.
    pub(super) fn measured<T: Serialize + DeserializeOwned>(
        &self,
        replay: &Replay,
        what: &str,
        control: &Control,
        measure: impl FnOnce(&mut Bench) -> Result<T, ServiceError>,
    ) -> Result<T, ServiceError> {
        let (store, key) = (self.store()?, Digest::of_json(&(&replay.bundle, what)));
        let _turn = self.turn(key, control)?;
        // One whose blob is lost is made again.
        if let Some(known) = store.get(&MEASUREMENTS, key)?.and_then(|blob| store.blobs().get_json(blob).ok()) {
            return Ok(known);
        }
        let result = measure(&mut Bench::new(&self.engine()?)?)?;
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
