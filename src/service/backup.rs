//! Copying the store to a file, and making one from such a file.

use std::path::Path;

use super::{Service, ServiceError};
use crate::{
    model::Control,
    package::Destination,
    store::{Copied, Store, StoreError},
};

impl Service {
    pub fn back_up(&self, path: &Path, control: &Control) -> Result<Copied, ServiceError> {
        // An empty backup from a mistyped folder must not replace a good one.
        let store = self.existing_store()?.ok_or_else(|| StoreError::Absent(self.data().to_owned()))?;
        let file = Destination::new(path)?;
        let copied = store.back_up(file.file(), path, control)?;
        file.finish(&[])?;
        Ok(copied)
    }

    pub fn restore(&self, path: &Path, control: &Control) -> Result<Copied, ServiceError> {
        Ok(Store::restore(self.data(), path, control)?)
    }
}
