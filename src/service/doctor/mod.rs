//! Checking the `machine`, the `store` and the `cache`, and repairing what can be made again.

mod cache;
mod machine;
mod store;

use std::path::Path;

use serde::Serialize;

pub use self::machine::ENOUGH_BYTES;
use super::{Service, ServiceError};
use crate::model::{Control, ErrorKind};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DoctorMode<'a> {
    CheckOnly,
    /// Repair, perhaps with a backup to take blobs from.
    Repair(Option<&'a Path>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum CheckState {
    Ok,
    Repaired,
    Problem,
}

#[derive(Debug, Serialize)]
pub struct Check {
    pub name: &'static str,
    pub state: CheckState,
    pub detail: String,
}

#[derive(Debug, Serialize)]
pub struct HealthReport {
    /// Whether no problem remains.
    pub healthy: bool,
    pub checks: Vec<Check>,
}

type CheckResult = Result<(CheckState, String), ServiceError>;

pub fn check_all(service: &Service, mode: DoctorMode, control: &Control) -> Result<HealthReport, ServiceError> {
    let checks: [(_, &dyn Fn() -> CheckResult); 6] = [
        ("space", &|| Ok(machine::space(service.settings()))),
        ("sandbox", &|| machine::sandbox(service)),
        ("jdks", &|| machine::jdks(service, control)),
        ("store", &|| store::contents(service, mode, control)),
        ("index", &|| store::index(service, mode)),
        ("cache", &|| cache::check(&service.settings().cache, mode, control)),
    ];
    let run = |(name, check): (_, &dyn Fn() -> CheckResult)| match check() {
        Ok((state, detail)) => Ok(Check { name, state, detail }),
        Err(error) if error.kind() != ErrorKind::Environment => Err(error),
        Err(error) => Ok(Check { name, state: CheckState::Problem, detail: error.to_string() }),
    };
    let checks: Vec<_> = checks.into_iter().map(run).collect::<Result<_, _>>()?;
    Ok(HealthReport { healthy: checks.iter().all(|check| check.state != CheckState::Problem), checks })
}

/// The first few of them, and how many more there are.
fn listed(items: impl ExactSizeIterator<Item = impl ToString>) -> String {
    const SHOWN: usize = 5;
    let more = (items.len() > SHOWN).then(|| format!("and {} more", items.len() - SHOWN));
    items.take(SHOWN).map(|item| item.to_string()).chain(more).collect::<Vec<_>>().join(", ")
}
