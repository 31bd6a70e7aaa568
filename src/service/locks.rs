//! File locks that keep processes and jobs from doing one piece of work at the same time.

use std::{fs, time::Duration};

use super::{Service, ServiceError};
use crate::{
    model::Control,
    store::{StoreError, try_lock},
};

/// Waits until no other process or job holds the lock of this name. Dropping the file releases it.
pub(super) fn acquire(service: &Service, name: impl ToString, control: &Control) -> Result<fs::File, ServiceError> {
    let dir = service.data().join("turns");
    fs::create_dir_all(&dir).map_err(|source| StoreError::Io { path: dir.clone(), source })?;
    loop {
        if let Some(lock) = try_lock(&dir.join(name.to_string()))? {
            return Ok(lock);
        }
        control.pause(Duration::from_millis(50))?;
    }
}
