//! Adds a migrated test to a version's own file, so that the file's other tests stay.

use std::ops::Range;

use crate::java::{Declaration, JavaSource, Kind, Role, role};

/// A stretch of the own file, and the stretch of the cut file that takes its place.
type Splice = (Range<usize>, Range<usize>);

/// `own` with the imports and members that only `cut` has, and with the tests of `cut` in place of its own.
pub(super) fn merge_test_members(own: &[u8], cut: &[u8]) -> Vec<u8> {
    let ours = JavaSource::parse(own);
    let theirs = JavaSource::parse(cut);
    let mut splices = Vec::new();
    members(&ours.types, &theirs.types, None, own.len(), &mut splices);
    let first = ours.imports.first().map(|import| &import.range).or(ours.types.first().map(|class| &class.range));
    if let Some(top) = first.map(|range| range.start).filter(|_| !splices.is_empty()) {
        let imports = theirs.imports.iter().filter(|new| !ours.imports.iter().any(|old| old.path == new.path));
        splices.extend(imports.map(|import| (top..top, import.range.clone())));
    }
    splices.sort_by_key(|(place, _)| (place.start, place.end));
    let mut merged = Vec::new();
    let mut done = 0;
    for (place, text) in splices {
        merged.extend(&own[done..place.start.max(done)]);
        merged.extend(&cut[text]);
        done = place.end.max(done);
    }
    [&merged, &own[done..]].concat()
}

/// What is new goes to `end`.
fn members(
    ours: &[Declaration],
    theirs: &[Declaration],
    class: Option<&Declaration>,
    end: usize,
    to: &mut Vec<Splice>,
) {
    let end = ours.last().map_or(end, |last| last.range.end);
    for new in theirs {
        let is_twin =
            |old: &&Declaration| (old.kind, old.name(), old.parameters) == (new.kind, new.name(), new.parameters);
        match ours.iter().filter(is_twin).max_by_key(|old| old.checksum == new.checksum) {
            None => to.push((end..end, new.range.clone())),
            Some(old) if new.kind == Kind::Type => {
                members(&old.members, &new.members, Some(new), old.range.end.saturating_sub(1), to);
            }
            Some(old) if old.checksum != new.checksum && class.is_some_and(|class| role(class, new) == Role::Test) => {
                to.push((old.range.clone(), new.range.clone()));
            }
            Some(_) => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_own_tests_stay_beside_the_migrated_ones() {
        let own = "package p;\nimport a.Test;\nclass T {\n @Test void old() {}\n @Test void same() { a(); }\n}\n";
        let cut = "package p;\nimport a.Test;\nimport b.B;\nclass T {\n @Test void same() { b(); }\n B b() {}\n}\n";
        assert_eq!(
            String::from_utf8(merge_test_members(own.as_bytes(), cut.as_bytes())).unwrap(),
            "package p;\nimport b.B;\nimport a.Test;\nclass T {\n @Test void old() {}\n @Test void same() { b(); }\n B b() {}\n}\n"
        );
        assert_eq!(merge_test_members(own.as_bytes(), b"package p;\nclass T { @Test void old() {} }"), own.as_bytes());
    }
}
