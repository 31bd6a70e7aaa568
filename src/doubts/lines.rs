//! Where are the lines of one version in another? All lines here are counted from 1.

use std::collections::{BTreeSet, HashMap};

use crate::{
    git::{self, GitError, Tree},
    java::{self, Declaration, JavaSource, Kind, TokenKind},
    model::Lines,
};

/// How far into a replaced stretch a reworded line is looked for.
const MAX_REWORDED_LINES: usize = 20;

/// A file as lines.
pub(super) struct Text {
    pub path: String,
    /// Each with its line end.
    pub lines: Vec<Vec<u8>>,
    /// Empty unless it is Java.
    pub outline: JavaSource,
    /// The lines that hold more than brackets, comments and imports.
    code: BTreeSet<u32>,
}

impl Text {
    pub fn read(tree: &Tree, path: &str) -> Result<Option<Self>, GitError> {
        let Some(file) = tree.get(path) else { return Ok(None) };
        let bytes = file.read()?;
        let lines: Vec<_> = bytes.split_inclusive(|byte| *byte == b'\n').map(<[u8]>::to_vec).collect();
        let has_word = |text: &[u8]| text.iter().any(u8::is_ascii_alphanumeric);
        let mut outline = JavaSource::default();
        let mut code: BTreeSet<_> =
            (1..).zip(&lines).filter(|(_, text)| has_word(text)).map(|(line, _)| line).collect();
        if path.ends_with(".java") {
            outline = JavaSource::parse(&bytes);
            let mut tokens = java::tokens(&bytes).unwrap_or_default();
            tokens.retain(|token| token.kind != TokenKind::Comment && has_word(&bytes[token.range.clone()]));
            code = tokens.iter().flat_map(|token| token.lines.start + 1..=token.lines.end).collect();
            code.retain(|line| outline.imports.iter().all(|import| import.line as u32 != *line));
        }
        Ok(Some(Self { path: path.to_owned(), lines, outline, code }))
    }

    /// The file of `to` that was, or becomes, the file at `path` in `from`.
    pub fn follow(path: &str, from: &Tree, to: &Tree) -> Result<Option<Self>, GitError> {
        if to.contains(path) || !from.contains(path) {
            return Self::read(to, path);
        }
        let extension = |path: &str| path.rsplit('.').next().map(str::to_owned);
        let new = to.filter(|other| !from.contains(other) && extension(other) == extension(path));
        let renamed = git::renames(&from.filter(|own| own == path), &new)?.into_keys().next();
        let namesake =
            || new.iter().map(|(other, _)| other.to_string()).find(|it| git::split(it).1 == git::split(path).1);
        renamed.or_else(namesake).map_or(Ok(None), |path| Self::read(to, &path))
    }

    /// Those of some lines that hold code.
    pub fn code_in(&self, lines: Lines) -> impl Iterator<Item = u32> {
        self.code.range(lines.numbers()).copied()
    }

    /// The first line with code after this one or, at the end of the file, the last before it.
    pub fn code_after(&self, line: u32) -> Option<u32> {
        self.code.range(line + 1..).next().or(self.code.last()).copied()
    }

    /// Whether some lines hold no statement of a method that begins before them: only imports and whole declarations.
    pub fn only_declares(&self, lines: Lines) -> bool {
        let is_within = |line: usize| lines.numbers().contains(&(line as u32));
        let declarations = self.outline.declarations();
        let whole: Vec<_> =
            declarations.filter(|it| is_within(*it.lines.start()) && is_within(*it.lines.end())).collect();
        self.code_in(lines).all(|line| whole.iter().any(|it| it.lines.contains(&(line as usize))))
    }

    /// Whether a method begins within some lines.
    pub fn begins_method(&self, lines: Lines) -> bool {
        let mut methods = self.outline.declarations().filter(|it| it.kind == Kind::Method);
        methods.any(|method| lines.numbers().contains(&(*method.lines.start() as u32)))
    }

    /// The method or constructor that holds a line.
    pub fn method_at(&self, line: u32) -> Option<&Declaration> {
        let mut declarations = self.outline.declarations();
        declarations
            .find(|it| matches!(it.kind, Kind::Method | Kind::Constructor) && it.lines.contains(&(line as usize)))
    }

    /// For each line that is unchanged in `other` but for white space, its number there.
    pub fn unchanged_in(&self, other: &Self) -> Result<LineMap, GitError> {
        let keys = |text: &Self| -> Vec<_> {
            let key =
                |line: &Vec<u8>| java::checksum(Vec::from_iter(line.iter().filter(|it| !it.is_ascii_whitespace())));
            text.lines.iter().map(key).collect()
        };
        let end = [self, other].map(|text| text.lines.len()..text.lines.len());
        let mut map = HashMap::new();
        let mut done = [0, 0];
        for [old, new] in git::hunks(&keys(self), &keys(other))?.into_iter().chain([end]) {
            map.extend((done[0] as u32 + 1..=old.start as u32).zip(done[1] as u32 + 1..));
            done = [old.end, new.end];
        }
        Ok(LineMap(map))
    }

    /// The line of `other` that a line is, or has been reworded to: one in its place that has nearly the same words.
    pub fn successor(&self, line: u32, other: &Self, map: &LineMap) -> Option<u32> {
        let reworded = || {
            let before = (1..line).rev().find_map(|earlier| map.line(earlier)).unwrap_or(0);
            let mut later = line + 1..=self.lines.len() as u32;
            let after = later.find_map(|later| map.line(later)).unwrap_or(other.lines.len() as u32 + 1);
            let own = self.words(line);
            (before + 1..after).take(MAX_REWORDED_LINES).find(|candidate| {
                let theirs = other.words(*candidate);
                4 * own.intersection(&theirs).count() >= 3 * own.union(&theirs).count()
            })
        };
        map.line(line).or_else(reworded)
    }

    fn words(&self, line: u32) -> BTreeSet<&[u8]> {
        let words = self.lines[line as usize - 1].split(|byte| !byte.is_ascii_alphanumeric() && *byte != b'_');
        words.filter(|word| !word.is_empty()).collect()
    }
}

pub(super) struct LineMap(HashMap<u32, u32>);

impl LineMap {
    pub fn line(&self, line: u32) -> Option<u32> {
        self.0.get(&line).copied()
    }

    /// The gap after a line, as the line before it in the other file. One of its two neighbours has to be unchanged.
    pub fn gap_after(&self, line: u32) -> Option<u32> {
        if line == 0 { Some(0) } else { self.line(line).or_else(|| Some(self.line(line + 1)? - 1)) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::git::File;

    #[test]
    fn a_line_is_followed_through_a_small_edit_and_not_through_a_replacement() {
        let text = |lines: &str| {
            Text::read(&Tree::from_iter([("a", File::of(lines.replace('|', "\n")))]), "a").unwrap().unwrap()
        };
        let old = text("start|out = open(file, Charsets.UTF_8)|one(2)|end");
        let new = text("start|more|out = open(file, UTF_8)|one(3)|end");
        let map = old.unchanged_in(&new).unwrap();
        assert_eq!([2, 3, 4].map(|line| old.successor(line, &new, &map)), [Some(3), None, Some(5)]);
    }
}
