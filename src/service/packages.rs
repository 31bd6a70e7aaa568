//! Packages out of the store, and packages checked without one.

use std::{
    fs::File,
    path::{Path, PathBuf},
    sync::Arc,
};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Service, ServiceError, error::ReplayError, jobs::JobHandler, regressions, replay, runs::Replayed};
use crate::{
    model::{Control, Digest, ErrorKind, Event, RegressionId, Side, Sides},
    package::{self, Extras, Package, Packed, Replay, Rerun, Spool, Unpacked},
};

#[derive(Debug, Serialize)]
pub struct Saved {
    pub id: RegressionId,
    pub path: String,
    #[serde(flatten)]
    pub packed: Packed,
    pub payload: Digest,
}

#[derive(Debug, Serialize)]
pub struct Skipped {
    pub id: RegressionId,
    pub reason: String,
}

#[derive(Debug, Default, Serialize)]
pub struct Packages {
    pub packages: Vec<Saved>,
    /// Catalogued regressions that could not be verified.
    pub skipped: Vec<Skipped>,
}

/// The job of getting the contents of a catalogued regression, so that its package can be downloaded at once.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct PrepareRequest {
    pub regression: RegressionId,
}

impl JobHandler for PrepareRequest {
    fn run(&self, service: &Service, control: &Control) -> Result<Value, ServiceError> {
        Ok(json!({ "id": replay::load(service, self.regression, control)?.record.id }))
    }
}

/// A package in a nameless file, ready to be read from any offset.
#[derive(Clone)]
pub struct PackageFile {
    pub id: RegressionId,
    pub file: Arc<File>,
    pub packed: Packed,
}

/// The latest downloads by the digest of their manifest, so that resuming one does not pack it again.
pub struct Downloads(quick_cache::sync::Cache<Digest, PackageFile>);

impl Default for Downloads {
    fn default() -> Self {
        Self(quick_cache::sync::Cache::new(32))
    }
}

impl Downloads {
    /// As [`scratch_package`], and without packing again if the regression has not changed.
    pub fn get(&self, service: &Service, id: RegressionId, control: &Control) -> Result<PackageFile, ServiceError> {
        let package = assemble(service, id, control)?;
        self.0.get_or_insert_with(&Digest::of_json(package.manifest()), || write_to_scratch(service, &package, control))
    }
}

pub(super) fn assemble(service: &Service, id: RegressionId, control: &Control) -> Result<Package, ServiceError> {
    let replay = replay::load(service, id, control)?;
    let stored = regressions::get(service, replay.record.id)?;
    let store = service.store()?;
    let reductions = Sides { ric: store.reduction(&stored, Side::Ric)?, rfc: store.reduction(&stored, Side::Rfc)? };
    let extras = Extras { timeline: store.timeline(&stored)?, annotations: stored.curation.annotations, reductions };
    Ok(Package::new(&Replay { record: stored.record, ..replay }, extras)?)
}

pub fn pack(service: &Service, id: RegressionId, file: &Path, control: &Control) -> Result<Saved, ServiceError> {
    save(&assemble(service, id, control)?, file.to_owned(), control)
}

/// Writes the package of every match into a folder.
pub fn pack_matching(service: &Service, query: &str, dir: &Path, control: &Control) -> Result<Packages, ServiceError> {
    let matches = regressions::matching_ids(service, query)?;
    let total = matches.len() as u64;
    if matches.is_empty() {
        return Err(ReplayError::NoMatch(query.chars().take(200).collect()).into());
    }
    let mut written = Packages::default();
    for (done, stored) in regressions::load(service, matches)?.enumerate() {
        let stored = stored?;
        control.emit(Event::Transfer { what: "Packing".into(), done: done as u64, total });
        let id = stored.record.id;
        match assemble(service, id, control) {
            Ok(package) => {
                let name = package::file_name(package.manifest().record.id);
                written.packages.push(save(&package, dir.join(name), control)?);
            }
            Err(error) if stored.bundle.is_none() && error.kind() != ErrorKind::Cancelled => {
                written.skipped.push(Skipped { id, reason: error.to_string() });
            }
            Err(error) => return Err(error),
        }
    }
    Ok(written)
}

/// A regression's package in a scratch file.
pub fn scratch_package(service: &Service, id: RegressionId, control: &Control) -> Result<PackageFile, ServiceError> {
    let package = assemble(service, id, control)?;
    write_to_scratch(service, &package, control)
}

/// Checks every hash of a package file, and replays it from its sources. The store is not opened.
pub fn verify_file(service: &Service, file: &Path, control: &Control) -> Result<Replayed, ServiceError> {
    let mut spool = Spool::new(&service.settings().cache)?;
    let Unpacked { record, bundle, .. } = package::unpack(file, &mut spool, control)?;
    control.note("Every file matches its SHA-256.");
    let replay = Replay { record, bundle, contents: Arc::new(spool) };
    let outcomes = Rerun::THOROUGH.run(&replay, &service.engine()?, control)?;
    Ok(Replayed { record: replay.record, outcomes })
}

fn save(package: &Package, path: PathBuf, control: &Control) -> Result<Saved, ServiceError> {
    let packed = package.save(&path, control)?;
    let manifest = package.manifest();
    Ok(Saved { id: manifest.record.id, path: path.display().to_string(), packed, payload: manifest.payload })
}

fn write_to_scratch(service: &Service, package: &Package, control: &Control) -> Result<PackageFile, ServiceError> {
    let file = package::scratch_file(&service.settings().cache)?;
    let packed = package.write(&file, control)?;
    Ok(PackageFile { id: package.manifest().record.id, file: Arc::new(file), packed })
}
