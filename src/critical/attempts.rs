//! What every algorithm works with: a judge, what it has said so far, and the best result.

use std::{collections::HashMap, sync::Arc};

use super::{Units, change::SplitDiff};
use crate::{jvm::CompileError, model::Effect, probe::ProbeError};

#[derive(Debug, Clone)]
pub(super) struct Judgement {
    pub effect: Effect,
    pub errors: Arc<Vec<CompileError>>,
}

impl From<Effect> for Judgement {
    fn from(effect: Effect) -> Self {
        Self { effect, errors: Arc::default() }
    }
}

type Judge<'a> = &'a mut dyn FnMut(&Units) -> Result<Judgement, ProbeError>;

/// All units are known to reproduce, and none not to.
pub(super) struct Attempts<'a> {
    pub change: &'a SplitDiff,
    /// The fewest units that were seen to reproduce. It outlasts a search that is cut short.
    pub best: Units,
    judge: Judge<'a>,
    known: HashMap<Units, Judgement>,
}

impl<'a> Attempts<'a> {
    pub fn new(change: &'a SplitDiff, judge: Judge<'a>) -> Self {
        let known = [(Units::new(), Effect::NoEffect.into()), (change.all(), Effect::Reproduces.into())];
        Self { change, best: change.all(), judge, known: known.into() }
    }

    pub fn attempt(&mut self, kept: &Units) -> Result<Judgement, ProbeError> {
        if !self.known.contains_key(kept) {
            self.known.insert(kept.clone(), (self.judge)(kept)?);
        }
        let judgement = self.known[kept].clone();
        if judgement.effect == Effect::Reproduces && kept.len() < self.best.len() {
            self.best.clone_from(kept);
        }
        Ok(judgement)
    }

    pub fn reproduces(&mut self, kept: &Units) -> Result<bool, ProbeError> {
        Ok(self.attempt(kept)?.effect == Effect::Reproduces)
    }
}
