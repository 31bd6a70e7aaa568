//! Which units did the test come near? Guesses at where a search can start.

use std::collections::{BTreeSet, HashSet};

use super::{Units, change::SplitDiff, file::ChangedFile};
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

/// What ran of one file, before the change or after it.
struct Ran {
    edits: HashSet<usize>,
    declarations: HashSet<usize>,
}

impl Ran {
    fn of(file: &ChangedFile, runs: &[SourceCoverage; 2]) -> Self {
        // The changed code keeps the old comments and order, so its lines are not those of the new file.
        let of_side = |side: usize| {
            let Some(lines) = runs[side].lines.get(paths_of(file)[side]) else { return Vec::new() };
            let origins = file.apply(|_| side == 1).1;
            lines.iter().filter_map(|line| *origins.get((*line as usize).checked_sub(1)?)?).collect()
        };
        let edits: HashSet<_> = [0, 1].into_iter().flat_map(of_side).collect();
        Self { declarations: edits.iter().map(|edit| file.edits[*edit].declaration).collect(), edits }
    }
}

fn paths_of(file: &ChangedFile) -> [&str; 2] {
    file.entries.each_ref().map(|entry| entry.as_ref().map_or("", |(path, _)| path))
}

/// `runs` are those of the test before and after the change. The smallest guess comes first.
pub(super) fn guesses(
    change: &SplitDiff,
    runs: &[SourceCoverage; 2],
    recipe: &Recipe,
    is_build_input: impl Fn(&str) -> bool,
) -> Vec<Units> {
    let ran = Vec::from_iter(change.files.iter().map(|file| Ran::of(file, runs)));
    let reach = |number: usize| {
        let unit = &change.units[number];
        let (file, ran) = (&change.files[unit.file], &ran[unit.file]);
        let paths = paths_of(file);
        if !file.path().ends_with(".java") {
            return match runs.iter().zip(paths).any(|(run, path)| was_read(path, &run.files, recipe)) {
                true => Nearness::Line,
                false if is_build_input(file.path()) => Nearness::Method,
                false => Nearness::None,
            };
        }
        let outside = if ran.edits.is_empty() { Nearness::Declaration } else { Nearness::Line };
        let of_edit = |&edit: &usize| {
            let rows = file.rows_of(edit);
            let Some(method) = &file.edits[edit].method else {
                return if rows.iter().flatten().any(|row| row.is_import) { Nearness::Declaration } else { outside };
            };
            let is_heading = (0..2).any(|side| rows[side].is_some_and(|row| row.lines.start == method[side].start));
            match ran.declarations.contains(&file.edits[edit].declaration) {
                true if is_heading || ran.edits.contains(&edit) => Nearness::Line,
                true => Nearness::Method,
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::critical::change::tests::{change, text};

    #[test]
    fn lines_that_ran_are_found_although_new_comments_have_moved_them() {
        let new = "class A {\n/**\n * One.\n * Two.\n */\nvoid f() {\nran();\nrare();\n}\nvoid g() {\n}\n}\n";
        let change = change(&[("A.java", "class A {\n}\n")], &[("A.java", new)]);
        let applied = text(&change, change.all(), "A.java").unwrap();
        let line = applied.lines().position(|line| line == "ran();").unwrap() as u32 + 1;
        let after = SourceCoverage { lines: [("A.java".into(), [line].into())].into(), ..SourceCoverage::default() };
        let file = &change.files[0];
        let ran = Ran::of(file, &[SourceCoverage::default(), after]);
        let lines = Vec::from_iter(ran.edits.iter().filter_map(|edit| Some(file.rows_of(*edit)[1]?.lines.end)));
        assert_eq!(lines, [7]);
    }
}
