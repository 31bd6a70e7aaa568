//! Copying the store to a file, and making one from such a file.

use std::path::Path;

use super::{Service, ServiceError};
use crate::{
    model::Control,
    package::Destination,
    store::{Copied, Store},
};

pub fn back_up(service: &Service, path: &Path, control: &Control) -> Result<Copied, ServiceError> {
    let store = service.source_store()?;
    let file = Destination::new(path)?;
    let copied = store.back_up(file.file(), path, control)?;
    file.finish(&[])?;
    Ok(copied)
}

pub fn restore(service: &Service, path: &Path, control: &Control) -> Result<Copied, ServiceError> {
    Ok(Store::restore(service.data(), path, control)?)
}
