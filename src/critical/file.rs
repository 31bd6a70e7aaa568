//! What a change does to one file, in parts that can be applied by themselves.

use std::{collections::HashMap, ops::Range, sync::Arc};

use super::{
    align::{self, Region, RowEdit},
    rows::{self, Row},
};
use crate::{
    git::{self, File, GitError},
    java::{JavaSource, Name},
    model::{FileMode, LineChange, Lines},
};

/// A larger file is taken whole.
const MAX_BYTES: usize = 2 << 20;

pub(super) type FileSide = Option<(Arc<str>, File)>;

/// Edits that make sense only together, such as the two ends of a block.
#[derive(Debug, Default)]
pub(super) struct Part {
    pub edits: Vec<usize>,
    /// Whether it holds the change to the file's name, mode, existence or binary content.
    pub is_of_file: bool,
    /// The parts without which it means something else, as a statement does without the `if` around it.
    pub requires: Vec<usize>,
}

pub(super) struct ChangedFile {
    /// Before and after.
    pub entries: [FileSide; 2],
    bytes: [Vec<u8>; 2],
    pub rows: [Vec<Row>; 2],
    pub edits: Vec<RowEdit>,
    pub parts: Vec<Part>,
    /// For each edit, its part. None for a row that stays.
    pub part_of: Vec<Option<usize>>,
    is_whole: bool,
}

impl ChangedFile {
    /// With `is_verbatim`, Java is text like any other.
    pub fn new(entries: [FileSide; 2], is_verbatim: bool) -> Result<Self, GitError> {
        let read = |entry: &FileSide| entry.as_ref().map_or(Ok(Vec::new()), |(_, file)| file.read());
        let bytes = [read(&entries[0])?, read(&entries[1])?];
        let is_whole = entries[1].is_none()
            || entries.iter().flatten().any(|(_, file)| file.mode == FileMode::Symlink)
            || bytes.iter().any(|bytes| bytes.len() > MAX_BYTES || bytes.contains(&0));
        let is_java = !is_verbatim && entries.iter().flatten().all(|(path, _)| path.ends_with(".java"));
        let mut rows = [Vec::new(), Vec::new()];
        let mut edits = Vec::new();
        if !is_whole {
            rows = bytes.each_ref().map(|bytes| if is_java { rows::of_java(bytes) } else { rows::of_text(bytes) });
            let sources =
                bytes.each_ref().map(|bytes| if is_java { JavaSource::parse(bytes) } else { JavaSource::default() });
            let regions = [0, 1].map(|side| Region { rows: 0..rows[side].len(), members: &sources[side].types });
            edits = align::align([&rows[0], &rows[1]], regions)?;
        }
        let mut change = Self { entries, bytes, rows, edits, parts: Vec::new(), part_of: Vec::new(), is_whole };
        change.divide();
        change.nest();
        Ok(change)
    }

    pub fn path(&self) -> &str {
        self.entries.iter().rev().flatten().next().map_or("", |(path, _)| path)
    }

    /// The old and the new row of an edit.
    pub fn rows_of(&self, edit: usize) -> [Option<&Row>; 2] {
        let RowEdit { old, new, .. } = self.edits[edit];
        [old.map(|row| &self.rows[0][row]), new.map(|row| &self.rows[1][row])]
    }

    fn divide(&mut self) {
        #[derive(Clone, Copy, PartialEq, Eq, Hash)]
        enum Node {
            Edit(usize),
            Brackets(usize, usize),
            Gone(usize),
            File,
        }
        fn root(links: &HashMap<Node, Node>, node: Node) -> Node {
            std::iter::successors(Some(node), |node| links.get(node).copied()).last().unwrap_or(node)
        }
        let mut links = HashMap::new();
        let mut join = |a, b| {
            let a = root(&links, a);
            let b = root(&links, b);
            links.extend((a != b).then_some((a, b)));
        };
        let names =
            self.entries.each_ref().map(|entry| Some(git::split(&entry.as_ref()?.0).1.trim_end_matches(".java")));
        let is_moved = matches!(&self.entries, [Some((old, _)), Some((new, _))] if old != new);
        for (number, edit) in self.edits.iter().enumerate() {
            let own = Node::Edit(number);
            let rows = self.rows_of(number);
            let pairs = |side: usize| {
                rows[side].into_iter().flat_map(|row| &row.brackets).map(move |(_, pair)| Node::Brackets(side, *pair))
            };
            if rows.iter().all(Option::is_some) {
                pairs(0).zip(pairs(1)).for_each(|(old, new)| join(old, new));
            } else if edit.hunk.is_some() {
                pairs(0).chain(pairs(1)).for_each(|pair| join(own, pair));
            }
            if edit.goes_whole {
                join(own, Node::Gone(edit.declaration));
            }
            // A class has to be where its name and its package say.
            let tells_place = |side: usize| {
                let name = names[side].filter(|_| names[0] != names[1]).map(Name::of);
                rows[side].is_some_and(|row| row.is_package || name.is_some_and(|name| row.declares.contains(&name)))
            };
            if is_moved && edit.hunk.is_some() && (tells_place(0) || tells_place(1)) {
                join(own, Node::File);
            }
        }

        let is_of_file = match &self.entries {
            [Some((_, old)), Some((_, new))] => self.is_whole || is_moved || old.mode != new.mode,
            _ => self.edits.is_empty(),
        };
        let changed = (0..self.edits.len()).filter(|edit| self.edits[*edit].hunk.is_some()).map(Node::Edit);
        let (mut places, mut parts, mut part_of) = (HashMap::new(), Vec::new(), vec![None; self.edits.len()]);
        for node in is_of_file.then_some(Node::File).into_iter().chain(changed) {
            let place = *places.entry(root(&links, node)).or_insert_with(|| {
                parts.push(Part::default());
                parts.len() - 1
            });
            match node {
                Node::Edit(edit) => {
                    parts[place].edits.push(edit);
                    part_of[edit] = Some(place);
                }
                _ => parts[place].is_of_file = true,
            }
        }
        (self.parts, self.part_of) = (parts, part_of);
    }

    /// What comes within a new block requires the block, and a block that goes requires that its old content does.
    fn nest(&mut self) {
        let mut openers = HashMap::new();
        let mut package = None;
        let mut requirements = Vec::new();
        for (edit, part) in self.part_of.iter().enumerate().filter_map(|(edit, part)| Some((edit, (*part)?))) {
            let (side, row) = match self.rows_of(edit) {
                [Some(row), None] => (0, row),
                [None, Some(row)] => (1, row),
                _ => continue,
            };
            let outer = row.within.map_or(package.filter(|_| side == 1), |pair| openers.get(&(side, pair)).copied());
            requirements.extend(outer.map(|outer| if side == 1 { (part, outer) } else { (outer, part) }));
            openers.extend(row.brackets.iter().map(|(_, pair)| ((side, *pair), part)));
            package = package.or((row.is_package && self.entries[0].is_none()).then_some(part));
        }
        for (part, required) in requirements.into_iter().filter(|(part, required)| part != required) {
            self.parts[part].requires.push(required);
        }
    }

    /// For each edit, the lines that differ, or their place.
    fn lines(&self) -> Vec<[Range<u32>; 2]> {
        let mut ends = [0, 0];
        let of_edit = |edit| {
            let rows = self.rows_of(edit);
            let mut lines = [0, 1].map(|side| rows[side].map_or(ends[side]..ends[side], |row| row.lines.clone()));
            ends = [lines[0].end, lines[1].end];
            if let [Some(old), Some(new)] = rows {
                let text = |side: usize, row: &Row| -> Vec<_> {
                    let lines = self.bytes[side][row.bytes.clone()].split_inclusive(|byte| *byte == b'\n');
                    lines.map(<[u8]>::trim_ascii).collect()
                };
                let old = text(0, old);
                let new = text(1, new);
                let before = old.iter().zip(&new).take_while(|(old, new)| old == new).count();
                let after = old[before..].iter().rev().zip(new[before..].iter().rev());
                let after = after.take_while(|(old, new)| old == new).count();
                if before + after < old.len().max(new.len()) {
                    lines = lines.map(|lines| lines.start + before as u32..lines.end - after as u32);
                }
            }
            lines
        };
        (0..self.edits.len()).map(of_edit).collect()
    }

    /// What the chosen parts change, with neighbouring lines taken together. Each comes with its parts.
    pub fn changes(&self, is_chosen: impl Fn(usize) -> bool) -> Vec<(LineChange, Vec<usize>)> {
        let mut stretches: Vec<(usize, [Range<u32>; 2], Vec<usize>)> = Vec::new();
        for (edit, lines) in self.lines().into_iter().enumerate() {
            let Some(part) = self.part_of[edit].filter(|part| is_chosen(*part)) else { continue };
            match stretches.last_mut() {
                Some((last, own, parts)) if *last + 1 == edit && self.edits[*last].hunk == self.edits[edit].hunk => {
                    for (own, more) in own.iter_mut().zip(lines).filter(|(_, more)| !more.is_empty()) {
                        *own = if Range::is_empty(own) { more } else { own.start..more.end };
                    }
                    *last = edit;
                    parts.push(part);
                }
                _ => stretches.push((edit, lines, vec![part])),
            }
        }
        let of_file = self.parts.first().filter(|part| part.is_of_file && is_chosen(0));
        let of_lines = stretches.into_iter().map(|(_, lines, parts)| (self.change_of(lines), parts));
        of_file.map(|_| (self.change_of_file(), vec![0])).into_iter().chain(of_lines).collect()
    }

    /// Each part by the lines of all its edits.
    pub fn outline(&self) -> Vec<Vec<LineChange>> {
        let lines = self.lines();
        let of_part = |part: &Part| {
            let of_edits = part.edits.iter().map(|edit| self.change_of(lines[*edit].clone()));
            part.is_of_file.then(|| self.change_of_file()).into_iter().chain(of_edits).collect()
        };
        self.parts.iter().map(of_part).collect()
    }

    fn change_of(&self, [old, new]: [Range<u32>; 2]) -> LineChange {
        LineChange { path: self.path().to_owned(), old: Lines::of(old), new: Lines::of(new) }
    }

    fn change_of_file(&self) -> LineChange {
        let is_deleted_text = self.entries[1].is_none() && !self.bytes[0].contains(&0);
        let gone = if is_deleted_text { self.bytes[0].split_inclusive(|byte| *byte == b'\n').count() } else { 0 };
        self.change_of([0..gone as u32, 0..0])
    }

    /// The file with the chosen parts applied, and for each of its lines the edit that it stems from.
    pub fn apply(&self, is_chosen: impl Fn(usize) -> bool) -> (FileSide, Vec<Option<usize>>) {
        let is_new = match self.parts.first() {
            _ if self.entries[0].is_none() => (0..self.parts.len()).any(&is_chosen),
            first => first.is_some_and(|part| part.is_of_file) && is_chosen(0),
        };
        let entry = &self.entries[usize::from(is_new)];
        let Some((path, file)) = entry.as_ref().filter(|_| !self.is_whole) else { return (entry.clone(), Vec::new()) };
        let mut bytes = Vec::new();
        let mut origins = Vec::new();
        let mut done = 0;
        let mut write = |side: usize, row: &Row, edit: Option<usize>| {
            bytes.extend(bytes.last().is_some_and(|byte| *byte != b'\n').then_some(b'\n'));
            bytes.extend(&self.bytes[side][row.bytes.clone()]);
            origins.extend(row.lines.clone().map(|_| edit));
        };
        for (number, edit) in self.edits.iter().enumerate() {
            if let Some(old) = edit.old {
                self.rows[0][done..old].iter().for_each(|blank| write(0, blank, None));
                done = old + 1;
            }
            let side = usize::from(self.part_of[number].is_some_and(&is_chosen));
            self.rows_of(number)[side].into_iter().for_each(|row| write(side, row, Some(number)));
        }
        self.rows[0][done..].iter().for_each(|blank| write(0, blank, None));
        // An unchanged file keeps its id, so that it is not compiled again.
        let mut content = self.entries[0].iter().map(|(_, old)| old.clone()).find(|_| bytes == self.bytes[0]);
        let content = content.get_or_insert_with(|| File::of(bytes));
        content.mode = file.mode;
        (Some((path.clone(), content.clone())), origins)
    }
}
