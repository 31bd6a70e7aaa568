//! The one place where a use case gets the contents of a regression.

use std::sync::Arc;

use super::{Service, ServiceError};
use crate::{
    model::{Control, ErrorKind, RegressionId},
    package::Replay,
};

#[derive(Debug, thiserror::Error)]
pub enum ReplayError {
    #[error("{0} is known only from a catalogue; import its package, or mine its fix with `regminer mine --fix`")]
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
        let mut stored = self.regression(id)?;
        if stored.bundle.is_none() {
            stored = self.verify_catalogued(stored.record.id, control)?;
        }
        let store = self.store()?;
        let bundle = store.bundle(&stored)?.ok_or(ReplayError::NoContents(stored.record.id))?;
        Ok(Replay { record: stored.record, bundle, contents: Arc::new(store.blobs().clone()) })
    }
}
