//! One stretch of mining on one repository. However it ends, it tells what has become of the candidates.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    path::PathBuf,
    sync::Arc,
};

use crate::{
    mine::{Mining, Tally},
    model::Control,
    probe::Engine,
    service::{Service, ServiceError, error::ProjectError, mining},
    store::Store,
};

pub(super) struct Slice {
    pub tally: Tally,
    pub error: Option<ServiceError>,
    pub log: Option<PathBuf>,
}

/// Makes an error of a panic, so that a bug that one repository brings out costs no other.
pub(super) fn contain<T>(work: impl FnOnce() -> Result<T, ServiceError>) -> Result<T, ServiceError> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err(ProjectError::Panicked.into()))
}

pub(super) fn run(service: &Service, engine: &Arc<Engine>, mining: &Mining, store: &Store, control: &Control) -> Slice {
    let mut tally = Tally::default();
    let (result, log) = mining::run_logged(service, engine, mining, store, &mut tally, control);
    Slice { tally, error: result.err(), log }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::ErrorKind;

    #[test]
    fn a_panic_becomes_an_error() {
        assert_eq!(contain::<()>(|| panic!("on purpose")).unwrap_err().kind(), ErrorKind::Environment);
    }
}
