//! Which lines of buggy are at fault? Those of ric's critical change that are still there, and those that rfc's changes.

use super::{case::Case, lines::Text};
use crate::{
    git::GitError,
    model::{FaultyLines, Lines, Side},
};

pub(super) struct Faulty {
    pub lines: Vec<FaultyLines>,
    /// Whether buggy still has at least half of ric's critical lines, and of the places where it removed some.
    pub ric_lives_on: bool,
}

/// One line of buggy.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Spot {
    path: String,
    is_omission: bool,
    line: u32,
}

/// The lines that a critical change points to.
#[derive(Default)]
struct Spots {
    found: Vec<Spot>,
    /// The places of declarations that are missing. These could stand anywhere in their class.
    of_declarations: Vec<Spot>,
    /// How many lines and places buggy no longer has.
    gone: usize,
}

pub(super) fn locate(case: &Case) -> Result<Faulty, GitError> {
    let of_ric = spots(case, Side::Ric)?;
    let ric_lives_on = of_ric.found.len() + of_ric.of_declarations.len() >= of_ric.gone;
    let mut lines = Vec::new();
    for (side, spots) in [(Side::Ric, of_ric), (Side::Rfc, spots(case, Side::Rfc)?)] {
        if case.critical(side).is_reduced {
            lines.extend(spots.into_stretches(side));
        }
    }
    Ok(Faulty { lines, ric_lives_on })
}

fn spots(case: &Case, side: Side) -> Result<Spots, GitError> {
    let files = &case.files;
    let (bad, good) = if side == Side::Ric { (&files.ric, &files.wc) } else { (&files.buggy, &files.rfc) };
    let mut spots = Spots::default();
    for changes in case.critical(side).changes.chunk_by(|a, b| a.path == b.path) {
        let path = &changes[0].path;
        let Some(text) = Text::follow(path, good, bad)? else { continue };
        let good_text = Text::follow(path, bad, good)?;
        let at_buggy = Text::follow(&text.path, bad, &files.buggy)?;
        let map = at_buggy.as_ref().map(|at_buggy| text.unchanged_in(at_buggy)).transpose()?;
        let followed = at_buggy.as_ref().zip(map.as_ref());
        for change in changes.iter().filter(|change| !change.is_of_file()) {
            let (own, missing) = if side == Side::Ric { (change.new, change.old) } else { (change.old, change.new) };
            for line in text.code_in(own) {
                match followed.and_then(|(at_buggy, map)| Some((at_buggy, text.successor(line, at_buggy, map)?))) {
                    Some((at_buggy, line)) => {
                        spots.found.push(Spot { path: at_buggy.path.clone(), is_omission: false, line })
                    }
                    None => spots.gone += 1,
                }
            }
            let lacks_code = |it: &&Text| text.code_in(own).next().is_none() && it.code_in(missing).next().is_some();
            let Some(good_text) = good_text.as_ref().filter(lacks_code) else { continue };
            let gap = followed.and_then(|(at_buggy, map)| {
                let line = at_buggy.code_after(map.gap_after(own.start)?)?;
                Some(Spot { path: at_buggy.path.clone(), is_omission: true, line })
            });
            match gap {
                Some(spot) if good_text.only_declares(missing) => spots.of_declarations.push(spot),
                Some(spot) => spots.found.push(spot),
                None => spots.gone += 1,
            }
        }
    }
    Ok(spots)
}

impl Spots {
    fn into_stretches(self, of: Side) -> Vec<FaultyLines> {
        let mut spots = if self.found.is_empty() { self.of_declarations } else { self.found };
        spots.sort_unstable();
        spots.dedup();
        let continues = |a: &Spot, b: &Spot| a.path == b.path && !b.is_omission && a.line + 1 == b.line;
        let stretch = |spots: &[Spot]| FaultyLines {
            of,
            path: spots[0].path.clone(),
            lines: Lines { start: spots[0].line, count: spots.len() as u32 },
            is_omission: spots[0].is_omission,
        };
        spots.chunk_by(continues).map(stretch).collect()
    }
}
