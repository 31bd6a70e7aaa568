//! Which units did the test come near? Guesses at where a search can start.

use std::{collections::BTreeSet, ops::Range};

use super::{Units, change::SplitDiff};
use crate::{git, impact::SourceCoverage, model::Recipe};

/// How near the test came to a unit.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Nearness {
    Line,
    /// It ran the method, or the unit changes the build.
    Method,
    /// A declaration outside any method, which code can depend on without running it, as on a constant.
    Declaration,
    None,
}

/// `runs` are those of the test before and after the change. The smallest guess comes first.
pub(super) fn guesses(
    change: &SplitDiff,
    runs: &[SourceCoverage; 2],
    recipe: &Recipe,
    is_build_input: impl Fn(&str) -> bool,
) -> Vec<Units> {
    let reach = |number: usize| {
        let unit = &change.units[number];
        let file = &change.files[unit.file];
        let paths = file.entries.each_ref().map(|entry| entry.as_ref().map_or("", |(path, _)| path));
        if !file.path().ends_with(".java") {
            return match runs.iter().zip(paths).any(|(run, path)| was_read(path, &run.files, recipe)) {
                true => Nearness::Line,
                false if is_build_input(file.path()) => Nearness::Method,
                false => Nearness::None,
            };
        }
        let lines = [0, 1].map(|side| runs[side].lines.get(paths[side]));
        let ran = |side: usize, rows: &Range<u32>| {
            lines[side].is_some_and(|lines| lines.range(rows.start + 1..rows.end + 1).next().is_some())
        };
        let outside = if lines.iter().any(Option::is_some) { Nearness::Line } else { Nearness::Declaration };
        let of_edit = |&edit: &usize| {
            let rows = file.rows_of(edit);
            let Some(method) = &file.edits[edit].method else {
                return if rows.iter().flatten().any(|row| row.is_import) { Nearness::Declaration } else { outside };
            };
            let is_heading =
                |side: usize, lines: &Range<u32>| lines.start == method[side].start && ran(side, &method[side]);
            match (0..2).any(|side| rows[side].is_some_and(|row| ran(side, &row.lines) || is_heading(side, &row.lines)))
            {
                true => Nearness::Line,
                false if ran(0, &method[0]) || ran(1, &method[1]) => Nearness::Method,
                false => Nearness::None,
            }
        };
        file.parts[unit.part].edits.iter().map(of_edit).min().unwrap_or(outside)
    };
    let reaches: Vec<_> = change.all().into_iter().map(reach).collect();
    let within = |most| change.all().into_iter().filter(|unit| reaches[*unit] <= most).collect();
    [Nearness::Line, Nearness::Method, Nearness::Declaration].map(within).into()
}

/// A resource is read where the build has copied it to.
fn was_read(path: &str, read: &BTreeSet<String>, recipe: &Recipe) -> bool {
    let copies = recipe.source_sets().flat_map(|set| {
        set.resources.iter().filter_map(|resources| {
            Some(git::join(&set.output, &git::join(&resources.target, git::relative(&resources.files.dir, path)?)))
        })
    });
    copies.chain([path.to_owned()]).any(|path| read.contains(&path))
}
