//! Takes several real fixes through the history together, so that each commit is built once for all of them.

use super::{
    MineError,
    fix::{Fix, Record},
    history_search::Depth,
    prober::Prober,
};
use crate::model::Scope;

pub(super) struct Sweep<'h, P: Prober> {
    depth: Depth,
    /// Those that have work at this depth.
    fixes: Vec<Fix<'h, P>>,
    ended: Vec<Ended<'h, P>>,
}

/// A fix that has left the sweep.
pub(super) struct Ended<'h, P: Prober> {
    pub fix: Fix<'h, P>,
    /// An error at one commit that keeps it from going on in this run.
    pub error: Option<MineError>,
}

impl<'h, P: Prober> Sweep<'h, P> {
    pub fn new(fixes: Vec<Fix<'h, P>>, depth: Depth) -> Self {
        Self { depth, fixes, ended: Vec::new() }
    }

    /// The fixes that are still under way.
    pub fn fixes(&self) -> &[Fix<'h, P>] {
        &self.fixes
    }

    /// Probes the newest commit that any test asks for, with every test that does. Gives how many verdicts it
    /// reached without a run.
    pub fn probe_next_commit(&mut self, prober: &mut P) -> Result<u64, MineError> {
        let depth = self.depth;
        let Some(commit) = self.fixes.iter().filter_map(|fix| fix.wanted(depth)).min() else { return Ok(0) };
        let mut without_run = 0;
        self.advance_each(|fix| fix.probe(prober, commit, depth).map(|count| without_run += count))?;
        Ok(without_run)
    }

    /// Confirms what the fixes that ask for no commit have found, and hands each regression to `record`.
    pub fn conclude(&mut self, prober: &mut P, record: &mut Record<P>) -> Result<(), MineError> {
        let depth = self.depth;
        self.advance_each(|fix| if fix.wanted(depth).is_none() { fix.conclude(prober, depth, record) } else { Ok(()) })
    }

    /// The fixes that have left it since the last call.
    pub fn take_ended(&mut self) -> Vec<Ended<'h, P>> {
        std::mem::take(&mut self.ended)
    }

    /// An error that concerns one commit ends that fix, and no other.
    fn advance_each(
        &mut self,
        mut work: impl FnMut(&mut Fix<'h, P>) -> Result<(), MineError>,
    ) -> Result<(), MineError> {
        let mut place = 0;
        while let Some(fix) = self.fixes.get_mut(place) {
            match fix.span.clone().in_scope(|| MineError::catch(|| work(fix))) {
                Err(error) if error.scope() != Scope::Commit => return Err(error),
                Ok(()) if fix.has_work(self.depth) => place += 1,
                result => self.ended.push(Ended { fix: self.fixes.remove(place), error: result.err() }),
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests;
