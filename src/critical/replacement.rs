//! Statements that a change removes, with those that it puts in their place. Removing them alone may fail a test just as
//! their faulty replacement does, and would blame a line that is no longer there.

use super::{SplitDiff, Units};

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Replacement {
    pub removals: Units,
    pub additions: Units,
}

impl Replacement {
    /// Whether `kept` removes something here, and puts nothing in its place.
    pub fn only_deletes(&self, kept: &Units) -> bool {
        !self.removals.is_disjoint(kept) && self.additions.is_disjoint(kept)
    }
}

/// The replacements within methods whose rows were too unlike to be paired. A pair of rows is one unit anyway.
pub(super) fn replacements(change: &SplitDiff) -> Vec<Replacement> {
    let mut found = Vec::new();
    let mut first_unit = 0;
    for file in &change.files {
        let hunk_if_unpaired = |number: usize| {
            let edit = &file.edits[number];
            edit.hunk.filter(|_| edit.method.is_some() && edit.old.is_some() != edit.new.is_some())
        };
        let numbers = Vec::from_iter(0..file.edits.len());
        let stretches = numbers.chunk_by(|a, b| hunk_if_unpaired(*a) == hunk_if_unpaired(*b));
        for stretch in stretches.filter(|edits| hunk_if_unpaired(edits[0]).is_some()) {
            let units = |is_new: bool| -> Units {
                let edits = stretch.iter().filter(|edit| file.edits[**edit].new.is_some() == is_new);
                edits.filter_map(|edit| Some(first_unit + file.part_of[*edit]?)).collect()
            };
            found.push(Replacement { removals: units(false), additions: units(true) });
        }
        first_unit += file.parts.len();
    }
    found.retain(|it| !it.removals.is_empty() && !it.additions.is_empty());
    found
}
