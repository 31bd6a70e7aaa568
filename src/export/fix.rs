//! What a change does to production code.

use super::ExportError;
use crate::{
    git::{self, Tree},
    java::{self, TokenKind},
    model::Side,
    package::Replay,
    workspace::production,
};

/// A line of buggy that the fix changes.
#[derive(Debug, PartialEq, Eq)]
pub struct FixedLine {
    pub path: String,
    pub number: u32,
    /// Whether the fix only adds code. The line is then the first with code after the gap.
    pub is_omission: bool,
}

/// The production sources and resources before and after one of the two changes.
pub fn production_change(replay: &Replay, side: Side) -> [Tree; 2] {
    [side.base(), side.target()].map(|version| production(replay.recipe(version), &replay.files(version)))
}

/// The lines of Java code that differ between two trees, as they are in the first. Comments and layout do not count.
pub fn fixed_lines(buggy: &Tree, fixed: &Tree) -> Result<Vec<FixedLine>, ExportError> {
    let mut lines = Vec::new();
    for path in buggy.differences(fixed).into_iter().filter(|path| path.ends_with(".java")) {
        let Some(old) = buggy.get(path) else { continue };
        let (numbers, old) = code_lines(&old.read()?);
        let (_, new) = code_lines(&fixed.get(path).map(|file| file.read()).transpose()?.unwrap_or_default());
        for [gone, _] in git::hunks(&old, &new)? {
            let is_omission = gone.is_empty();
            let numbers = numbers.iter().skip(gone.start).take(gone.len().max(1));
            lines.extend(numbers.map(|number| FixedLine { path: path.to_string(), number: *number, is_omission }));
        }
    }
    Ok(lines)
}

/// The numbers of the lines that have code, and a checksum of each one's code.
fn code_lines(source: &[u8]) -> (Vec<u32>, Vec<u64>) {
    let mut tokens = java::tokens(source).unwrap_or_default();
    tokens.retain(|token| token.kind != TokenKind::Comment);
    let lines = tokens.chunk_by(|a, b| a.lines.start == b.lines.start).map(|line| {
        let words = Vec::from_iter(line.iter().map(|token| &source[token.range.clone()]));
        (line[0].lines.start + 1, java::checksum(words))
    });
    lines.unzip()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::git::File;

    #[test]
    fn changed_and_missing_code_is_faulty_and_comments_are_not() {
        let tree = |text: &str| Tree::from_iter([("A.java", File::of(text))]);
        let buggy = tree("class A {\n// old\nint a = 1;\nint b;\n\nint d;\n}");
        let fixed = tree("class A {\n// new\nint a = 2;\n  int b; // b\nint c;\nint d;\n}");
        let lines = fixed_lines(&buggy, &fixed).unwrap();
        assert_eq!(Vec::from_iter(lines.iter().map(|line| (line.number, line.is_omission))), [(3, false), (6, true)]);
    }
}
