//! The files of a regression's versions. Nothing is cloned or run for it.

use std::collections::BTreeSet;

use serde::Serialize;
use utoipa::ToSchema;

use super::{Service, ServiceError, error::LookupError, regressions, replay, tagging};
use crate::{
    model::{RegressionId, Side, Version},
    probe::ProbeError,
};

#[derive(Debug, Serialize, ToSchema)]
pub struct ListedFile {
    pub path: String,
    /// The lines that the tests ran, counted from 1.
    pub lines_run: BTreeSet<u32>,
}

/// The files of a version as the tests run on them: with the generated files and the migrated tests.
pub fn files(service: &Service, id: RegressionId, version: Version) -> Result<Vec<ListedFile>, ServiceError> {
    let tree = replay::load_stored(service, id)?.tree(version);
    let observation = tagging::observation(service, &regressions::get(service, id)?)?;
    let listed = tree.iter().map(|(path, _)| {
        let run = observation.as_ref().and_then(|observation| observation[version].files.get(&**path));
        ListedFile { path: path.to_string(), lines_run: run.map(|run| run.lines.clone()).unwrap_or_default() }
    });
    Ok(listed.collect())
}

pub fn file(service: &Service, id: RegressionId, version: Version, path: &str) -> Result<Vec<u8>, ServiceError> {
    let tree = replay::load_stored(service, id)?.tree(version);
    let file = tree.get(path).ok_or_else(|| LookupError::NoFile(version, path.chars().take(300).collect()))?;
    Ok(file.read().map_err(ProbeError::from)?)
}

/// The diff from wc to ric, or from buggy to rfc.
pub fn diff(service: &Service, id: RegressionId, side: Side) -> Result<Vec<u8>, ServiceError> {
    let digest = replay::load_stored(service, id)?.bundle.diff(side);
    Ok(service.store()?.blobs().get(digest)?)
}

/// The diff that migrated the tests to a version.
pub fn migration_diff(service: &Service, id: RegressionId, version: Version) -> Result<Vec<u8>, ServiceError> {
    let digest = replay::load_stored(service, id)?.bundle.versions[version].migration_diff;
    Ok(service.store()?.blobs().get(digest)?)
}
