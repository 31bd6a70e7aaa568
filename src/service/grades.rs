//! Grading candidate fixes.

use std::{
    collections::BTreeSet,
    fs,
    io::{self, Read},
    path::Path,
};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Service, ServiceError, evaluation, jobs::JobHandler, measurements, replay};
use crate::{
    grading::{self, Expectations, Grade, GradeTests},
    model::{Control, Digest, RegressionId, Version},
    package::Replay,
    probe::Executor,
    workspace::{Suite, WorkspaceError},
};

const MAX_PATCH_BYTES: u64 = 64 << 20;

/// The job of trying a patch on buggy.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct GradeRequest {
    regression: RegressionId,
    patch: Digest,
    #[serde(default)]
    tests: GradeTests,
}

impl JobHandler for GradeRequest {
    fn run(&self, service: &Service, control: &Control) -> Result<Value, ServiceError> {
        let patch: String = service.store()?.blobs().get_json(self.patch)?;
        let grade = grade(service, self.regression, patch.as_bytes(), self.tests, control)?;
        Ok(serde_json::json!(grade))
    }
}

/// The patch in a file. `-` stands for standard input.
pub fn read_patch(path: &Path) -> Result<Vec<u8>, ServiceError> {
    Ok(read_bounded(path).map_err(WorkspaceError::at(path))?)
}

fn read_bounded(path: &Path) -> io::Result<Vec<u8>> {
    let input: Box<dyn Read> = if path == "-" { Box::new(io::stdin()) } else { Box::new(fs::File::open(path)?) };
    let mut patch = Vec::new();
    if input.take(MAX_PATCH_BYTES + 1).read_to_end(&mut patch)? as u64 > MAX_PATCH_BYTES {
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, "it is larger than the limit of 64 MiB for a patch"));
    }
    Ok(patch)
}

/// The request for a grading job. The patch is kept as a blob, as a job's request has to be small.
pub fn request(
    service: &Service,
    id: RegressionId,
    patch: &str,
    tests: GradeTests,
) -> Result<GradeRequest, ServiceError> {
    Ok(GradeRequest { regression: id, patch: service.store()?.keep_json(&patch)?, tests })
}

/// Applies a patch to buggy, and judges it by the tests.
pub fn grade(
    service: &Service,
    id: RegressionId,
    patch: &[u8],
    tests: GradeTests,
    control: &Control,
) -> Result<Grade, ServiceError> {
    let replay = replay::load(service, id, control)?;
    grade_with(service, &replay, patch, tests, &mut Executor::new(&service.engine()?)?, control)
}

/// As [`grade`], with JVMs that may be warm.
pub(super) fn grade_with(
    service: &Service,
    replay: &Replay,
    patch: &[u8],
    tests: GradeTests,
    executor: &mut Executor,
    control: &Control,
) -> Result<Grade, ServiceError> {
    let buggy = measurements::suite_setup(service, replay, Version::Buggy, control)?;
    let expect = |patched: &Suite| {
        let baseline = measurements::baseline(service, replay, &buggy, control)?;
        let unaffected = match tests {
            GradeTests::All => BTreeSet::new(),
            GradeTests::Affected => evaluation::unaffected(service, replay, &buggy, patched, control)?,
        };
        Ok(Expectations { baseline, unaffected })
    };
    grading::grade(replay, &buggy, patch, executor, expect, control)
}
