//! Which units must not be taken apart? A test may fail for want of a statement just as it does for a fault in it, and the
//! result would then leave out the line at fault: that of a removal's replacement, or of a method that is left half made.

use super::{SplitDiff, Units, file::ChangedFile, rows::Row};
use crate::java::Name;

/// The fewest statements that a method loses if it is rewritten.
const REWRITTEN_STATEMENTS: usize = 4;

/// While it is kept whole, none of `leading` is applied without all of `following`.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Whole {
    pub leading: Units,
    pub following: Units,
    kind: Kind,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Kind {
    /// Removed statements, and those that take over from them.
    Replacement,
    /// The heading of a new method that gives a value or an object, and the statements that make it.
    Function,
    /// The heading and the statements of a new `void` method.
    Procedure,
    /// The changes to a method of which little stays. A mix of its old and new statements is code that nobody wrote.
    Rewrite,
}

impl Whole {
    /// Whether `kept` may fail only because it lacks a part of this.
    pub fn is_torn(&self, kept: &Units, change: &SplitDiff) -> bool {
        let lacks_part = match self.kind {
            Kind::Replacement => self.following.is_disjoint(kept),
            _ => !self.following.is_subset(kept),
        };
        lacks_part && !self.leading.is_disjoint(kept) && self.binds(kept, change)
    }

    /// Whether `kept` has to keep it whole. What a new `void` method does can only be missed where old code has gone.
    pub fn binds(&self, kept: &Units, change: &SplitDiff) -> bool {
        self.kind != Kind::Procedure || kept.iter().any(|unit| change.rows(*unit).any(|[old, _]| old.is_some()))
    }

    /// Whether a search would nearly always tear it, and so had better not try.
    pub fn is_fragile(&self) -> bool {
        matches!(self.kind, Kind::Function | Kind::Rewrite)
    }
}

/// The methods that the change adds or rewrites, each with those of its units that are among `ran`.
pub(super) fn methods(change: &SplitDiff, ran: &Units) -> Vec<Whole> {
    let mut found = Vec::new();
    for (file, span) in change.files.iter().zip(&change.spans) {
        let numbers = Vec::from_iter(0..file.edits.len());
        for edits in numbers.chunk_by(|a, b| file.edits[*a].declaration == file.edits[*b].declaration) {
            let first = &file.edits[edits[0]];
            let Some([old, _]) = first.method.as_ref().filter(|_| !first.goes_whole) else { continue };
            let units = || edits.iter().filter_map(|edit| Some(span.start + file.part_of[*edit]?));
            let following = units().filter(|unit| ran.contains(unit)).collect();
            if old.is_empty() {
                let is_void = file.rows_of(edits[0])[1].is_some_and(|row| row.tokens.contains(&Name::of("void")));
                let kind = if is_void { Kind::Procedure } else { Kind::Function };
                found.push(Whole { leading: units().take(1).collect(), following, kind });
            } else if is_rewritten(file, edits) {
                found.push(Whole { leading: units().collect(), following, kind: Kind::Rewrite });
            }
        }
    }
    found.retain(|it| !it.following.is_empty());
    found
}

/// Whether a method loses several of its statements, and keeps fewer than it loses.
fn is_rewritten(file: &ChangedFile, edits: &[usize]) -> bool {
    let statements = edits[1..].iter().filter(|edit| file.rows_of(**edit)[0].is_some_and(|row| row.tokens.len() > 1));
    let (gone, kept): (Vec<usize>, Vec<_>) = statements.partition(|edit| file.edits[**edit].hunk.is_some());
    gone.len() >= REWRITTEN_STATEMENTS && gone.len() > kept.len()
}

/// The replacements within methods whose rows were too unlike to be paired. A pair of rows is one unit anyway.
pub(super) fn replacements(change: &SplitDiff) -> Vec<Whole> {
    let mut found = Vec::new();
    for (file, span) in change.files.iter().zip(&change.spans) {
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
                |edits: &[usize]| edits.iter().filter_map(|edit| Some(span.start + file.part_of[*edit]?)).collect();
            found.push(Whole { leading: units(&removed), following: units(&added), kind: Kind::Replacement });
        }
    }
    found.retain(|it| !it.leading.is_empty() && !it.following.is_empty());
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
