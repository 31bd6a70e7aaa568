//! Changes to the bytes of a source file, which keep its encoding and line ends.

use std::ops::Range;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Edit {
    pub range: Range<usize>,
    pub text: String,
}

impl Edit {
    pub fn delete(range: Range<usize>) -> Self {
        Self { range, text: String::new() }
    }
}

/// Applies edits in any order. One that starts within an earlier one is left out.
pub fn apply(source: &[u8], mut edits: Vec<Edit>) -> Vec<u8> {
    edits.sort_by_key(|edit| (edit.range.start, std::cmp::Reverse(edit.range.end)));
    let mut result = Vec::with_capacity(source.len());
    let mut done = 0;
    for edit in edits {
        if edit.range.start >= done {
            result.extend(&source[done..edit.range.start]);
            result.extend(edit.text.as_bytes());
            done = edit.range.end;
        }
    }
    result.extend(&source[done..]);
    result
}
