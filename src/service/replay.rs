//! The one place where a use case gets the contents of a regression.

use std::sync::Arc;

use super::{Service, ServiceError};
use crate::{
    model::{Control, ErrorKind, RegressionId},
    package::Replay,
};

#[derive(Debug, thiserror::Error)]
pub enum ReplayError {
    #[error("{0} is known only from a catalogue; run it once, which clones its project, or import its package")]
    NoContents(RegressionId),
    #[error("no regression matches {0:?}; try the query with `regminer search`")]
    NoMatch(String),
}

impl ReplayError {
    pub fn kind(&self) -> ErrorKind {
        ErrorKind::NotFound
    }
}

impl Service {
    /// `id` is as the user gave it. A regression that is only catalogued is verified first.
    pub fn replay(&self, id: &str, control: &Control) -> Result<Replay, ServiceError> {
        let stored = self.regression(id)?;
        if stored.bundle.is_none() {
            self.verify_catalogued(stored.record.id, control)?;
        }
        self.at_hand(id)
    }

    /// As `replay`, for those who may only read: nothing is cloned or run.
    pub fn at_hand(&self, id: &str) -> Result<Replay, ServiceError> {
        let (stored, store) = (self.regression(id)?, self.store()?);
        let bundle = store.bundle(&stored)?.ok_or(ReplayError::NoContents(stored.record.id))?;
        Ok(Replay { record: stored.record, bundle, contents: Arc::new(store.blobs().clone()) })
    }
}
