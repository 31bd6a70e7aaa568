//! When may a verdict be reused? This rule compares compiled classes; `dependencies` is the one that needs no build.

use super::Prepared;
use crate::{
    impact::{Footprint, FootprintState},
    model::Recipe,
};

impl Prepared {
    /// The state of all that a run depended on: what it touched, and how it was compiled and launched. A test does the
    /// same on two trees where this is the same.
    pub fn state_of(&self, footprint: &Footprint) -> FootprintState {
        let Recipe { launch, conditions, .. } = &self.recipe;
        FootprintState::of((footprint.state(&self.tests, &self.layout), self.tests.context, launch, conditions))
    }
}
