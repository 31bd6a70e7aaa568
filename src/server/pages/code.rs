//! A file as lines of coloured text.

use std::collections::BTreeSet;

use crate::{
    git::File,
    java::{self, TokenKind},
};

/// A larger file is shown without colours.
const MAX_COLOURED_BYTES: usize = 512 << 10;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Span {
    /// The CSS class; empty for plain text.
    pub class: &'static str,
    pub text: String,
}

#[derive(Debug, Default)]
pub struct HighlightedCode {
    pub lines: Vec<Vec<Span>>,
    /// The lines that the tests ran, counted from 1.
    pub ran: BTreeSet<u32>,
}

impl HighlightedCode {
    /// A file that cannot be read has no lines.
    pub fn of(path: &str, file: Option<&File>, ran: Option<&BTreeSet<u32>>) -> Self {
        let bytes = file.and_then(|file| file.read().ok()).unwrap_or_default();
        Self { lines: colour(path, &bytes), ran: ran.cloned().unwrap_or_default() }
    }

    /// `number` counts from 1.
    pub fn line(&self, number: u32) -> Option<&Vec<Span>> {
        self.lines.get((number as usize).checked_sub(1)?)
    }
}

pub fn colour(path: &str, bytes: &[u8]) -> Vec<Vec<Span>> {
    let is_coloured = path.ends_with(".java") && bytes.len() <= MAX_COLOURED_BYTES;
    let mut lines = vec![Vec::new()];
    let mut done = 0;
    let mut add = |class, bytes: &[u8]| {
        for (place, text) in String::from_utf8_lossy(bytes).replace('\r', "").split('\n').enumerate() {
            lines.extend((place > 0).then(Vec::new));
            let last = lines.len() - 1;
            lines[last].extend((!text.is_empty()).then(|| Span { class, text: text.into() }));
        }
    };
    for token in is_coloured.then(|| java::tokens(bytes)).flatten().unwrap_or_default() {
        let class = match (token.kind, bytes[token.range.start]) {
            (TokenKind::Comment, _) => "comment",
            (TokenKind::Other, b'"' | b'\'') => "string",
            (TokenKind::Other, b'0'..=b'9') => "number",
            (TokenKind::Other, b'a'..=b'z') => "keyword",
            (_, b'A'..=b'Z') => "type",
            _ => continue,
        };
        add("", &bytes[done..token.range.start]);
        add(class, &bytes[token.range.clone()]);
        done = token.range.end;
    }
    add("", &bytes[done..]);
    lines.pop_if(|line| line.is_empty());
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_comment_keeps_its_colour_over_lines_and_no_text_is_lost() {
        let lines = colour("A.java", b"/* a\r\nclass */ class A { int x = 1; }\r\n");
        let spans =
            |line: &[Span]| line.iter().map(|span| format!("{}<{}>", span.class, span.text)).collect::<String>();
        let second = "comment<class */>< >keyword<class>< >type<A>< { >keyword<int>< x = >number<1><; }>";
        assert_eq!(lines.iter().map(|line| spans(line)).collect::<Vec<_>>(), ["comment</* a>", second]);
    }
}
