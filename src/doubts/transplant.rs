//! Carries a critical change to a version that it was not made for: ric's is undone there, and rfc's is applied.

use std::collections::{BTreeMap, BTreeSet};

use super::lines::Text;
use crate::{
    git::{File, GitError, Tree},
    java::{self, JavaSource, Name},
    model::{LineChange, Lines, Side, Versions},
};

/// How much of a change is carried. A pass with a part of it shows as much as a pass with all.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Extent {
    Whole,
    /// Without the lines that cannot be found. Declarations are not removed, as other code may have come to use them.
    WhatFits,
}

pub(super) struct Transplant<'a> {
    side: Side,
    /// The end of the change that has the bug: ric or buggy.
    bad: &'a Tree,
    /// Its other end.
    good: &'a Tree,
    onto: &'a Tree,
}

/// What becomes of the lines of one file.
#[derive(Default)]
struct FileEdits {
    removed: BTreeSet<u32>,
    /// By the line that they follow.
    added: BTreeMap<u32, Vec<u8>>,
}

impl<'a> Transplant<'a> {
    pub fn new(side: Side, files: &'a Versions<Tree>, onto: &'a Tree) -> Self {
        let [before, after] = [side.base(), side.target()].map(|version| &files[version]);
        let (bad, good) = if side == Side::Ric { (after, before) } else { (before, after) };
        Self { side, bad, good, onto }
    }

    /// None if the whole change is wanted, and some of its lines are not there.
    pub fn apply(&self, changes: &[LineChange], extent: Extent) -> Result<Option<Tree>, GitError> {
        let mut tree = self.onto.clone();
        for changes in changes.chunk_by(|a, b| a.path == b.path) {
            if !self.apply_to_file(changes, extent, &mut tree)? && extent == Extent::Whole {
                return Ok(None);
            }
        }
        Ok(Some(tree))
    }

    /// Whether all of the changes were applied.
    fn apply_to_file(&self, changes: &[LineChange], extent: Extent, tree: &mut Tree) -> Result<bool, GitError> {
        let path = &changes[0].path;
        let bad = Text::follow(path, self.good, self.bad)?;
        let good = Text::follow(path, self.bad, self.good)?;
        let whole_good = good.as_ref().and_then(|good| self.good.get(&good.path));
        let Some(bad) = bad else {
            whole_good.filter(|_| !tree.contains(path)).into_iter().for_each(|file| tree.insert(&**path, file.clone()));
            return Ok(true);
        };
        let Some(target) = Text::follow(&bad.path, self.bad, self.onto)? else { return Ok(false) };
        let Some(good) = good else {
            if extent == Extent::Whole {
                tree.remove(&target.path);
            }
            return Ok(true);
        };
        if let Some(file) = whole_good.filter(|_| changes.iter().all(LineChange::is_of_file)) {
            let is_same = self.onto.get(&target.path).map(|it| it.id) == self.bad.get(&bad.path).map(|it| it.id);
            if is_same {
                tree.insert(target.path, file.clone());
            }
            return Ok(is_same);
        }

        let map = bad.unchanged_in(&target)?;
        let mut edits = FileEdits::default();
        let mut is_complete = true;
        for change in changes.iter().filter(|change| !change.is_of_file()) {
            let (going, coming) =
                if self.side == Side::Ric { (change.new, change.old) } else { (change.old, change.new) };
            if extent == Extent::WhatFits && coming.count == 0 && bad.only_declares(going) {
                continue;
            }
            let found: Vec<_> = going.numbers().filter_map(|line| map.line(line)).collect();
            let place = if going.count == 0 { map.gap_after(going.start) } else { found.first().copied() };
            match place.filter(|_| bad.code_in(going).all(|line| map.line(line).is_some())) {
                Some(place) => {
                    edits.removed.extend(found);
                    edits.add(place, &good, coming);
                }
                None => is_complete = false,
            }
        }
        if !edits.added.is_empty() {
            edits.add_imports(&good, &target);
            tree.insert(&*target.path, File::of(edits.applied_to(&target)));
        }
        Ok(is_complete)
    }
}

impl FileEdits {
    fn add(&mut self, place: u32, from: &Text, lines: Lines) {
        let texts = lines.numbers().filter_map(|line| from.lines.get(line as usize - 1));
        self.added.entry(place).or_default().extend(texts.flatten());
    }

    /// Adds the imports of `from` that the added lines name, and the target lacks.
    fn add_imports(&mut self, from: &Text, target: &Text) {
        let added: Vec<u8> = self.added.values().flatten().copied().collect();
        let words: BTreeSet<_> =
            added.split(|it| !it.is_ascii_alphanumeric() && *it != b'_').map(Name::of_bytes).collect();
        let carried = JavaSource::parse(&added).imports;
        let is_package = |text: &Vec<u8>| text.trim_ascii_start().starts_with(b"package ");
        let place = target.lines.iter().position(is_package).map_or(0, |index| index as u32 + 1);
        for import in &from.outline.imports {
            let is_there = target.outline.imports.iter().chain(&carried).any(|own| own.path == import.path);
            if !is_there && words.contains(&Name::of(java::simple_name(&import.path))) {
                self.add(place, from, Lines { start: import.line as u32, count: 1 });
            }
        }
    }

    fn applied_to(&self, target: &Text) -> Vec<u8> {
        let mut bytes = self.added.get(&0).cloned().unwrap_or_default();
        for (line, text) in (1..).zip(&target.lines) {
            let kept = (!self.removed.contains(&line)).then_some(text);
            for part in kept.into_iter().chain(self.added.get(&line)) {
                bytes.extend(bytes.last().is_some_and(|byte| *byte != b'\n').then_some(b'\n'));
                bytes.extend(part);
            }
        }
        bytes
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{critical::SplitDiff, model::Version};

    /// Undoes the change from `wc` to `ric` at `buggy`, where the file has moved. A `|` ends a line.
    fn undone(sources: [&str; 3], extent: Extent) -> Option<String> {
        let files = Versions::from_fn(|version| {
            let path = if version < Version::Buggy { "a/A.java" } else { "b/A.java" };
            Tree::from_iter([(path, File::of(sources[(version as usize).min(2)].replace('|', "\n")))])
        });
        let change = SplitDiff::between(&files.wc, &files.ric, |_| true, false).unwrap();
        let tree = Transplant::new(Side::Ric, &files, &files.buggy).apply(&change.lines(&change.all()), extent);
        Some(String::from_utf8(tree.unwrap()?.get("b/A.java")?.read().unwrap()).unwrap().replace('\n', "|"))
    }

    #[test]
    fn a_change_is_undone_where_its_lines_have_moved_to_and_gets_its_imports() {
        let wc = "package a;|import b.B;|class A {|void f() {|B.one(1);|two();|three();|}|}|";
        let ric = "package a;|class A {|void f() {|one(2);|two();|}|}|";
        let buggy = "package b;|class A {|int n;|void f() {|  one(2);|more();|two();|}|}|";
        let wanted = "package b;|import b.B;|class A {|int n;|void f() {|B.one(1);|more();|two();|three();|}|}|";
        assert_eq!(undone([wc, ric, buggy], Extent::WhatFits).unwrap(), wanted);
    }

    #[test]
    fn what_fits_leaves_out_lines_that_are_gone_and_keeps_declarations() {
        let wc = "class A {|void f() {|one(1);|keep();|two(1);|}|}|";
        let ric = "class A {|void f() {|one(2);|keep();|two(2);|}|void g() {|}|}|";
        let buggy = ric.replace("one(2)", "one(3)");
        assert_eq!(undone([wc, ric, &buggy], Extent::Whole), None);
        assert_eq!(undone([wc, ric, &buggy], Extent::WhatFits).unwrap(), buggy.replace("two(2)", "two(1)"));
    }
}
