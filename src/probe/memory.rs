//! A verdict, and all that it depended on.

use super::Prepared;
use crate::{
    impact::{Footprint, State},
    model::{Digest, Launch, Verdict},
};

pub struct Memory {
    pub verdict: Verdict,
    footprint: Footprint,
    state: State,
    context: Digest,
    launch: Launch,
}

impl Memory {
    pub fn new(footprint: Footprint, prepared: &Prepared, verdict: Verdict) -> Self {
        let state = footprint.state(&prepared.tests, &prepared.layout);
        Self { verdict, footprint, state, context: prepared.tests.context, launch: prepared.recipe.launch.clone() }
    }

    /// Whether the same test, prepared for another tree where its footprint has `state`, would do there what it did.
    pub fn holds_for(&self, prepared: &Prepared, state: State) -> bool {
        (self.context, &self.launch, self.state) == (prepared.tests.context, &prepared.recipe.launch, state)
    }

    pub fn state_at(&self, prepared: &Prepared) -> State {
        self.footprint.state(&prepared.tests, &prepared.layout)
    }
}
