//! Locks by which processes and jobs take turns at one piece of work.

use std::{fs, time::Duration};

use super::{Service, ServiceError};
use crate::{
    model::Control,
    store::{StoreError, try_lock},
};

impl Service {
    /// Waits until no other process or job holds the turn of this name.
    pub(super) fn turn(&self, name: impl ToString, control: &Control) -> Result<fs::File, ServiceError> {
        let dir = self.data().join("turns");
        fs::create_dir_all(&dir).map_err(|source| StoreError::Io { path: dir.clone(), source })?;
        loop {
            if let Some(turn) = try_lock(&dir.join(name.to_string()))? {
                return Ok(turn);
            }
            control.pause(Duration::from_millis(50))?;
        }
    }
}
