//! The one place where a use case gets the contents of a regression.

use std::sync::Arc;

use super::{Service, ServiceError, error::ReplayError, origins, regressions, verification};
use crate::{
    mine::Rigour,
    model::{Control, RegressionId},
    package::Replay,
};

/// The record and contents of a regression. One that is only catalogued is downloaded if it can be. Otherwise it is
/// verified first, and may then have another id than the one given.
pub(super) fn load(service: &Service, id: RegressionId, control: &Control) -> Result<Replay, ServiceError> {
    let stored = regressions::get(service, id)?;
    if stored.bundle.is_none() && stored.origin.is_some() {
        origins::download(service, stored.record.id, control)?;
    } else if stored.bundle.is_none() {
        verification::verify_catalogued(service, stored.record.id, Rigour::Brief, control)?;
    }
    load_stored(service, id)
}

/// As [`load`], for callers who may only read: nothing is cloned or run.
pub fn load_stored(service: &Service, id: RegressionId) -> Result<Replay, ServiceError> {
    let stored = regressions::get(service, id)?;
    let store = service.store()?;
    let bundle = store.bundle(&stored)?.ok_or(ReplayError::NoContents(stored.record.id))?;
    Ok(Replay { record: stored.record, bundle, contents: Arc::new(store.blobs().clone()) })
}
