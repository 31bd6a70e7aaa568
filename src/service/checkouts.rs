//! Putting a version of a regression in a folder.

use std::{collections::BTreeSet, path::PathBuf};

use serde::Serialize;

use super::{Service, ServiceError, measurements, replay};
use crate::{
    model::{Control, RegressionId, TestId, Version},
    workspace::{Additions, Checkout, CheckoutTarget, SuiteSetup},
};

#[derive(Debug, Serialize)]
pub struct CheckedOut {
    pub id: RegressionId,
    pub version: Version,
    pub dir: PathBuf,
    pub jdk: u32,
    /// The regression's tests, by the names they have at this version.
    pub tests: Vec<TestId>,
    pub left_out: BTreeSet<String>,
    pub reduced: BTreeSet<String>,
}

impl CheckedOut {
    pub(super) fn of(id: RegressionId, checkout: Checkout, suite_setup: SuiteSetup, control: &Control) -> Self {
        let Checkout { dir, description, .. } = checkout;
        let version = description.version;
        let recipe = description.recipe;
        for path in &suite_setup.left_out {
            control.note(format!("Left out {path}, which does not compile at {version}."));
        }
        for path in &suite_setup.reduced {
            control.note(format!("Kept only some tests of {path}, because the others do not work at {version}."));
        }
        let SuiteSetup { left_out, reduced, .. } = suite_setup;
        Self { id, version, dir, jdk: recipe.jdk, tests: recipe.test_names, left_out, reduced }
    }
}

/// The schedule of a race names a line that the race passes through, so it may be left out.
pub fn create(
    service: &Service,
    id: RegressionId,
    version: Version,
    target: CheckoutTarget,
    keeps_schedule: bool,
    control: &Control,
) -> Result<CheckedOut, ServiceError> {
    target.check()?;
    let replay = replay::load(service, id, control)?;
    let mut suite_setup = measurements::suite_setup(service, &replay, version, control)?;
    suite_setup.recipe.conditions.schedule.take_if(|_| !keeps_schedule);
    let checkout = Checkout::create(target, &replay, version, &suite_setup, Additions::default())?;
    Ok(CheckedOut::of(replay.record.id, checkout, suite_setup, control))
}
