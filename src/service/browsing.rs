//! The files of a regression's versions. Nothing is cloned or run for it.

use std::{collections::BTreeSet, sync::Arc};

use serde::Serialize;
use utoipa::ToSchema;

use super::{Service, ServiceError, error::LookupError, regressions, replay, tagging};
use crate::{
    git::Tree,
    model::{Digest, RegressionId, Side, Version},
    package::{self, Contents},
    probe::ProbeError,
    store::StoredRegression,
};

#[derive(Debug, Serialize, ToSchema)]
pub struct ListedFile {
    pub path: String,
    /// The lines that the tests ran, counted from 1.
    pub lines_run: BTreeSet<u32>,
}

/// The files of a version as they were committed. It has none if the entry does not name that version.
pub fn project_files(service: &Service, stored: &StoredRegression, version: Version) -> Result<Tree, ServiceError> {
    if stored.bundle.is_some() {
        return Ok(replay::load_stored(service, stored.record.id)?.files(version));
    }
    let fetched = stored.fetched.as_ref().ok_or(LookupError::NotFetched(stored.record.id))?;
    let blobs = service.store()?.blobs().clone();
    let listing = fetched.files.get(&version).map(|listing| blobs.get_json(*listing)).transpose()?;
    let contents: Arc<dyn Contents> = Arc::new(blobs);
    Ok(package::tree_of(&listing.unwrap_or_default(), &contents))
}

/// The files of a version as the tests run on them, with the generated files and the migrated tests, if those are known.
fn tree(service: &Service, id: RegressionId, version: Version) -> Result<Tree, ServiceError> {
    let stored = regressions::get(service, id)?;
    match stored.bundle {
        Some(_) => Ok(replay::load_stored(service, id)?.tree(version)),
        None => project_files(service, &stored, version),
    }
}

pub fn files(service: &Service, id: RegressionId, version: Version) -> Result<Vec<ListedFile>, ServiceError> {
    let tree = tree(service, id, version)?;
    let observation = tagging::observation(service, &regressions::get(service, id)?)?;
    let listed = tree.iter().map(|(path, _)| {
        let run = observation.as_ref().and_then(|observation| observation[version].files.get(&**path));
        ListedFile { path: path.to_string(), lines_run: run.map(|run| run.lines.clone()).unwrap_or_default() }
    });
    Ok(listed.collect())
}

pub fn file(service: &Service, id: RegressionId, version: Version, path: &str) -> Result<Vec<u8>, ServiceError> {
    let tree = tree(service, id, version)?;
    let file = tree.get(path).ok_or_else(|| LookupError::NoFile(version, path.chars().take(300).collect()))?;
    Ok(file.read().map_err(ProbeError::from)?)
}

/// The diff from wc to ric, or from buggy to rfc.
pub fn diff(service: &Service, id: RegressionId, side: Side) -> Result<Vec<u8>, ServiceError> {
    let digest = diff_blob(service, &regressions::get(service, id)?, side)?;
    Ok(service.store()?.blobs().get(digest)?)
}

fn diff_blob(service: &Service, stored: &StoredRegression, side: Side) -> Result<Digest, ServiceError> {
    let id = stored.record.id;
    match service.store()?.bundle(stored)? {
        Some(bundle) => Ok(bundle.diff(side)),
        None => {
            Ok(stored.fetched.as_ref().ok_or(LookupError::NotFetched(id))?.diffs[side].ok_or(LookupError::NoRic(id))?)
        }
    }
}

/// The diff that migrated the tests to a version.
pub fn migration_diff(service: &Service, id: RegressionId, version: Version) -> Result<Vec<u8>, ServiceError> {
    let digest = replay::load_stored(service, id)?.bundle.versions[version].migration_diff;
    Ok(service.store()?.blobs().get(digest)?)
}
