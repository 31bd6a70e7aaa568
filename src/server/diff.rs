//! Reads a Git diff into files and numbered lines, for a page to show.

use crate::service::regressions::DiffText;

/// Further files start folded once this many lines are shown.
const OPEN_LINES: usize = 300;

#[derive(Debug, Default)]
pub struct Diff {
    pub files: Vec<FileDiff>,
    pub is_cut: bool,
}

#[derive(Debug, Default)]
pub struct FileDiff {
    pub path: String,
    /// Such as "new file" or "binary"; empty for a plain change.
    pub note: String,
    pub lines: Vec<Line>,
    pub is_open: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Line {
    /// `hunk`, `context`, `added` or `removed`, as the style sheet calls them.
    pub class: &'static str,
    pub old: Option<u64>,
    pub new: Option<u64>,
    pub text: String,
}

impl FileDiff {
    pub fn count(&self, class: &str) -> usize {
        self.lines.iter().filter(|line| line.class == class).count()
    }

    fn read_header(&mut self, line: &str) {
        if let Some(path) = line.strip_prefix("+++ b/").or(line.strip_prefix("rename to ")) {
            self.path = path.trim_end_matches('\t').to_owned();
        } else if let Some(path) = line.strip_prefix("rename from ") {
            self.note = format!("renamed from {path}");
        } else if let Some(note) = ["new file", "deleted file", "Binary"].iter().find(|note| line.starts_with(**note)) {
            self.note = note.to_lowercase();
        }
    }
}

impl Diff {
    pub fn parse(diff: &DiffText) -> Self {
        let mut files: Vec<FileDiff> = Vec::new();
        let (mut old, mut new) = (0, 0);
        for line in diff.text.lines() {
            if let Some(paths) = line.strip_prefix("diff --git ") {
                let path = paths.rsplit_once(" b/").or(paths.rsplit_once(" \"b/")).map_or(paths, |(_, path)| path);
                files.push(FileDiff { path: path.trim_end_matches('"').to_owned(), ..FileDiff::default() });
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
                Some('\\') => ("hunk", false, false),
                _ => ("context", true, true),
            };
            let text = if class == "hunk" { line } else { line.get(1..).unwrap_or_default() };
            file.lines.push(Line { class, old: in_old.then_some(old), new: in_new.then_some(new), text: text.into() });
            (old, new) = (old + u64::from(in_old), new + u64::from(in_new));
        }
        // Production code is what the reader came for.
        files.sort_by_key(|file| (!file.path.ends_with(".java"), file.path.split('/').any(|folder| folder == "test")));
        let mut shown = 0;
        for file in &mut files {
            file.is_open = shown == 0 || shown + file.lines.len() <= OPEN_LINES;
            shown += if file.is_open { file.lines.len() } else { 0 };
        }
        Self { files, is_cut: diff.is_cut }
    }
}

/// The first old and new line numbers of `@@ -3,2 +4 @@`.
fn hunk_start(line: &str) -> Option<(u64, u64)> {
    let mut starts = line.split(' ').skip(1).map(|range| range.get(1..)?.split(',').next()?.parse::<u32>().ok());
    Some((starts.next()??.into(), starts.next()??.into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_are_numbered_and_content_that_looks_like_a_header_stays_content() {
        let text = "diff --git a/gone.txt b/gone.txt\ndeleted file mode 100644\n\
                    diff --git a/A.java b/A.java\n--- a/A.java\n+++ b/A.java\n@@ -7,2 +9,2 @@ class A\n x\r\n--- y\n+++ b/z\n";
        let diff = Diff::parse(&DiffText { text: text.into(), is_cut: false });
        let names: Vec<_> = diff.files.iter().map(|file| (file.path.as_str(), file.note.as_str())).collect();
        assert_eq!(names, [("A.java", ""), ("gone.txt", "deleted file")]);
        let lines: Vec<_> = diff.files[0].lines[1..].iter().map(|l| (l.class, l.old, l.new, l.text.as_str())).collect();
        let expected = [
            ("context", Some(7), Some(9), "x"),
            ("removed", Some(8), None, "-- y"),
            ("added", None, Some(10), "++ b/z"),
        ];
        assert_eq!(lines, expected);
    }
}
