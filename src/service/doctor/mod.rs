//! Checking the `machine`, the `store` and the `cache`, and repairing what can be made again.

mod cache;
mod machine;
mod store;

use std::path::Path;

use serde::Serialize;

pub use self::machine::{ENOUGH_BYTES, free_bytes};
use super::{Service, ServiceError};
use crate::model::{Control, ErrorKind};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Treatment<'a> {
    Look,
    /// With a backup to take blobs from.
    Repair(Option<&'a Path>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Ok,
    Repaired,
    Problem,
}

#[derive(Debug, Serialize)]
pub struct Check {
    pub name: &'static str,
    pub state: State,
    pub detail: String,
}

#[derive(Debug, Serialize)]
pub struct Checkup {
    /// No problem remains.
    pub healthy: bool,
    pub checks: Vec<Check>,
}

type Finding = Result<(State, String), ServiceError>;

impl Service {
    pub fn doctor(&self, treatment: Treatment, control: &Control) -> Result<Checkup, ServiceError> {
        let checks: [(_, &dyn Fn() -> Finding); 6] = [
            ("space", &|| Ok(machine::space(self.settings()))),
            ("sandbox", &|| machine::sandbox(self)),
            ("jdks", &|| machine::jdks(self, control)),
            ("store", &|| store::contents(self, treatment, control)),
            ("index", &|| store::index(self, treatment)),
            ("cache", &|| cache::check(&self.settings().cache, treatment, control)),
        ];
        let run = |(name, check): (_, &dyn Fn() -> Finding)| match check() {
            Ok((state, detail)) => Ok(Check { name, state, detail }),
            Err(error) if error.kind() != ErrorKind::Environment => Err(error),
            Err(error) => Ok(Check { name, state: State::Problem, detail: error.to_string() }),
        };
        let checks: Vec<_> = checks.into_iter().map(run).collect::<Result<_, _>>()?;
        Ok(Checkup { healthy: checks.iter().all(|check| check.state != State::Problem), checks })
    }
}

/// The first few of them, and how many more there are.
fn listed(items: impl ExactSizeIterator<Item = impl ToString>) -> String {
    const SHOWN: usize = 5;
    let more = (items.len() > SHOWN).then(|| format!("and {} more", items.len() - SHOWN));
    items.take(SHOWN).map(|item| item.to_string()).chain(more).collect::<Vec<_>>().join(", ")
}
