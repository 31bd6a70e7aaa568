//! Which engine may run a regression. Only the built-in sample runs without a sandbox.

use std::sync::Arc;

use super::{Service, ServiceError, regressions, sources};
use crate::{
    git::CommitFiles,
    model::{Digest, Mark},
    package::Replay,
    probe::{Engine, ProbeError},
    sandbox::{Isolation, SandboxError},
};

/// The engine for the built-in sample. That is our own code, so it alone may run where there is no sandbox.
pub(super) fn for_sample(service: &Service) -> Result<Arc<Engine>, ServiceError> {
    match service.engine() {
        Err(ServiceError::Probe(ProbeError::Sandbox(SandboxError::Unavailable { .. }))) => {
            Ok(Engine::new(&crate::probe::Settings { isolation: Isolation::None, ..service.engine_settings() })?)
        }
        other => other,
    }
}

/// The engine that may run this stored regression: without a sandbox, one only for the sample's.
pub(super) fn for_replay(service: &Service, replay: &Replay) -> Result<Arc<Engine>, ServiceError> {
    match service.engine() {
        Err(_) if is_of_sample(service, replay)? => for_sample(service),
        engine => engine,
    }
}

/// Whether a regression is the built-in sample's own. A package can claim the sample's commits and files, and still
/// bring its own tests, jars and options.
fn is_of_sample(service: &Service, replay: &Replay) -> Result<bool, ServiceError> {
    let Replay { record, bundle, .. } = replay;
    let is_foreign = |mark: &Mark| matches!(mark, Mark::NeighbouringTest | Mark::ModelWrittenTest);
    if regressions::get(service, record.id)?.is_imported || record.marks.iter().any(is_foreign) {
        return Ok(false);
    }
    let repo = sources::sample_repo(service)?;
    Ok(bundle.versions.iter().all(|(version, snapshot)| {
        let Ok(CommitFiles { tree, .. }) = repo.checkout(record.commit(version)) else { return false };
        let ours = tree.iter().map(|(path, file)| (&**path, file.read().ok().map(Digest::of)));
        ours.eq(snapshot.files.iter().map(|(path, file)| (path.as_str(), Some(file.sha256))))
    }))
}
