//! Statements that a change removes, with those that it puts in their place. Removing them alone may fail a test just as
//! their faulty replacement does, and would blame a line that is no longer there.

use super::{SplitDiff, Units, file::ChangedFile, rows::Row};
use crate::java::Name;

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
            let (mut added, removed): (Vec<_>, Vec<_>) =
                stretch.iter().partition(|edit| file.edits[**edit].new.is_some());
            if added.is_empty() {
                added = successors(file, &removed);
            }
            let units =
                |edits: &[usize]| edits.iter().filter_map(|edit| Some(first_unit + file.part_of[*edit]?)).collect();
            found.push(Replacement { removals: units(&removed), additions: units(&added) });
        }
        first_unit += file.parts.len();
    }
    found.retain(|it| !it.removals.is_empty() && !it.additions.is_empty());
    found
}

/// The edits that take over from removed rows with nothing added in their place: those of the method that assign to the
/// same variables, or else the changed rows next to them.
fn successors(file: &ChangedFile, removed: &[usize]) -> Vec<usize> {
    let place = &file.edits[removed[0]];
    let changed = (0..file.edits.len()).filter(|number| {
        let edit = &file.edits[*number];
        edit.declaration == place.declaration && edit.hunk.is_some() && edit.new.is_some()
    });
    let targets = Vec::from_iter(removed.iter().filter_map(|edit| assigned(file.rows_of(*edit)[0]?)));
    let assigns_too = |edit: &usize| file.rows_of(*edit)[1].and_then(assigned).is_some_and(|it| targets.contains(&it));
    let assignments = Vec::from_iter(changed.clone().filter(assigns_too));
    if assignments.is_empty() {
        changed.filter(|edit| file.edits[*edit].hunk == place.hunk).collect()
    } else {
        assignments
    }
}

/// The variable that a row assigns to.
fn assigned(row: &Row) -> Option<Name> {
    row.tokens.windows(2).find(|pair| pair[1] == Name::of("=")).map(|pair| pair[0])
}
