//! Reads a Git diff into files and numbered lines, for a page to show.

use super::code::{HighlightedCode, Span};
use crate::model::LineChange;

/// Further files start folded once this many lines are shown.
const OPEN_LINES: usize = 300;
/// Further lines are left out.
const MAX_LINES: usize = 8000;

#[derive(Debug, Default)]
pub struct FileDiff {
    pub path: String,
    pub old_path: String,
    /// Such as "new file" or "binary"; empty for a plain change.
    pub note: String,
    pub lines: Vec<Line>,
    pub added: usize,
    pub removed: usize,
    pub is_critical: bool,
    pub is_open: bool,
    pub is_cut: bool,
    /// Where the whole file is shown, at each version that has it.
    pub links: Vec<(&'static str, String)>,
}

#[derive(Debug, Default)]
pub struct Line {
    /// `hunk`, `context`, `added` or `removed`, as the style sheet calls them.
    pub class: &'static str,
    pub old: Option<u32>,
    pub new: Option<u32>,
    pub spans: Vec<Span>,
    /// Whether the tests ran it before the change, and after it.
    pub ran: [bool; 2],
    pub is_critical: bool,
    /// Whether it was critical before any annotation.
    pub is_recommended: bool,
    /// The run of lines that starts here, if it can be marked as critical or as not.
    pub stretch: Option<LineChange>,
}

impl Line {
    pub fn is_change(&self) -> bool {
        matches!(self.class, "added" | "removed")
    }

    /// Takes its colours, and whether it ran, from the files before and after the change.
    pub fn paint(&mut self, code: &[HighlightedCode; 2]) {
        for (side, number) in [self.old, self.new].into_iter().enumerate().filter_map(|(side, it)| Some((side, it?))) {
            self.ran[side] = code[side].ran.contains(&number);
            code[side].line(number).into_iter().for_each(|spans| self.spans.clone_from(spans));
        }
    }
}

impl FileDiff {
    /// Its lines side by side: what goes on the left, what comes on the right.
    pub fn pairs(&self) -> Vec<[Option<&Line>; 2]> {
        let mut pairs = Vec::new();
        for lines in self.lines.chunk_by(|a, b| a.is_change() && b.is_change()) {
            let mut old = lines.iter().filter(|line| line.class != "added");
            let mut new = lines.iter().filter(|line| line.class != "removed");
            pairs.extend(std::iter::from_fn(|| {
                Some([old.next(), new.next()]).filter(|it| it.iter().any(Option::is_some))
            }));
        }
        pairs
    }

    fn read_header(&mut self, line: &str) {
        if let Some(path) = line.strip_prefix("+++ b/").or(line.strip_prefix("rename to ")) {
            self.path = path.trim_end_matches('\t').to_owned();
        } else if let Some(path) = line.strip_prefix("rename from ") {
            self.old_path = path.to_owned();
            self.note = format!("renamed from {path}");
        } else if let Some(note) = ["new file", "deleted file", "binary"]
            .iter()
            .find(|note| line.trim_start_matches("GIT ").starts_with(**note))
        {
            self.note = note.to_string();
        }
    }
}

/// Critical files come first, and then production code, which is what the reader came for.
pub fn parse(diff: &str, is_critical: impl Fn(&str) -> bool) -> Vec<FileDiff> {
    let mut files: Vec<FileDiff> = Vec::new();
    let mut old = 0;
    let mut new = 0;
    for line in diff.lines() {
        if let Some(paths) = line.strip_prefix("diff --git ") {
            let path = paths.rsplit_once(" b/").or(paths.rsplit_once(" \"b/")).map_or(paths, |(_, path)| path);
            let path = path.trim_end_matches('"').to_owned();
            files.push(FileDiff { old_path: path.clone(), path, ..FileDiff::default() });
            continue;
        }
        let Some(file) = files.last_mut() else { continue };
        let (class, in_old, in_new) = match line.chars().next() {
            Some('@') => {
                (old, new) = hunk_start(line).unwrap_or_default();
                ("hunk", false, false)
            }
            _ if file.lines.is_empty() => {
                file.read_header(line);
                continue;
            }
            Some('+') => ("added", false, true),
            Some('-') => ("removed", true, false),
            Some('\\') => continue,
            _ => ("context", true, true),
        };
        let text = if class == "hunk" { line } else { line.get(1..).unwrap_or_default() };
        let spans = vec![Span { class: "", text: text.into() }];
        file.lines.push(Line {
            class,
            old: in_old.then_some(old),
            new: in_new.then_some(new),
            spans,
            ..Line::default()
        });
        file.added += usize::from(class == "added");
        file.removed += usize::from(class == "removed");
        old = old.saturating_add(in_old.into());
        new = new.saturating_add(in_new.into());
    }
    files.iter_mut().for_each(|file| file.is_critical = is_critical(&file.path));
    files.sort_by_key(|file| (!file.is_critical, crate::java::is_test_path(&file.path), !file.path.ends_with(".java")));
    let mut open = 0;
    let mut left = MAX_LINES;
    for file in &mut files {
        file.is_open = open + file.lines.len() <= OPEN_LINES;
        open += if file.is_open { file.lines.len() } else { 0 };
        file.is_cut = file.lines.len() > left;
        file.lines.truncate(left);
        left -= file.lines.len();
    }
    files
}

/// The first old and new line numbers of `@@ -3,2 +4 @@`.
fn hunk_start(line: &str) -> Option<(u32, u32)> {
    let mut starts = line.split(' ').skip(1).map(|range| range.get(1..)?.split(',').next()?.parse::<u32>().ok());
    Some((starts.next()??, starts.next()??))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_are_numbered_and_paired_and_content_that_looks_like_a_header_stays_content() {
        let text = "diff --git a/gone.txt b/gone.txt\ndeleted file mode 100644\n\
                    diff --git a/A.java b/A.java\n--- a/A.java\n+++ b/A.java\n@@ -7,2 +9,3 @@ class A\n x\r\n--- y\n+++ b/z\n+w\n";
        let files = parse(text, |_| false);
        let names: Vec<_> = files.iter().map(|file| (file.path.as_str(), file.note.as_str())).collect();
        assert_eq!(names, [("A.java", ""), ("gone.txt", "deleted file")]);
        let lines: Vec<_> = files[0].lines[1..4].iter().map(|l| (l.class, l.old, l.new, &*l.spans[0].text)).collect();
        let expected = [
            ("context", Some(7), Some(9), "x"),
            ("removed", Some(8), None, "-- y"),
            ("added", None, Some(10), "++ b/z"),
        ];
        assert_eq!(lines, expected);
        let pairs =
            files[0].pairs().into_iter().map(|[old, new]| (old.and_then(|it| it.old), new.and_then(|it| it.new)));
        assert_eq!(pairs.skip(1).collect::<Vec<_>>(), [(Some(7), Some(9)), (Some(8), Some(10)), (None, Some(11))]);
    }
}
