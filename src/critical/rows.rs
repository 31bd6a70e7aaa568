//! A file as rows that can come and go by themselves. In Java, a row is the whole lines of one statement, or of the
//! part of one that stands between its blocks; in other text, it is a line.

use std::ops::Range;

use crate::java::{self, Name, Token, TokenKind};

#[derive(Debug, Default)]
pub(super) struct Row {
    pub bytes: Range<usize>,
    /// Counted from 0.
    pub lines: Range<u32>,
    /// All but comments. A row without any means nothing.
    pub tokens: Vec<Name>,
    /// The brackets whose partners are in other rows: the sign, and the number of the pair.
    pub brackets: Vec<(u8, usize)>,
    /// The pair of brackets that it starts within.
    pub within: Option<usize>,
    pub declares: Vec<Name>,
    /// Every identifier.
    pub names: Vec<Name>,
    pub is_import: bool,
    pub is_package: bool,
}

impl Row {
    pub fn is_blank(&self) -> bool {
        self.tokens.is_empty()
    }

    pub fn has_shape_of(&self, other: &Row) -> bool {
        self.brackets.iter().map(|(sign, _)| sign).eq(other.brackets.iter().map(|(sign, _)| sign))
    }
}

pub(super) fn of_text(bytes: &[u8]) -> Vec<Row> {
    let mut start = 0;
    let row = |(line, text): (usize, &[u8])| {
        start += text.len();
        let bytes = start - text.len()..start;
        let lines = line as u32..line as u32 + 1;
        let tokens = text.split_inclusive(|byte| !byte.is_ascii_alphanumeric()).map(Name::of_bytes).collect();
        Row { bytes, lines, tokens, ..Row::default() }
    };
    bytes.split_inclusive(|byte| *byte == b'\n').enumerate().map(row).collect()
}

pub(super) fn of_java(bytes: &[u8]) -> Vec<Row> {
    let lines = of_text(bytes);
    let Some(tokens) = java::tokens(bytes) else { return lines };
    let mut rows = Vec::<Row>::new();
    let mut open = Vec::new();
    let mut tokens = &tokens[..];
    let mut pairs = 0;
    let mut last = &b""[..];
    // Until this line, some token goes on.
    let mut joined_until = 0;
    let mut is_unfinished = false;
    for line in lines {
        if !is_unfinished && line.lines.start >= joined_until {
            let within = open.last().map(|(_, pair)| *pair);
            rows.push(Row { tokens: Vec::new(), within, ..line });
        } else if let Some(row) = rows.last_mut() {
            (row.bytes.end, row.lines.end) = (line.bytes.end, line.lines.end);
        }
        let Some(row) = rows.last_mut() else { break };
        while let [token, rest @ ..] = tokens
            && token.lines.start < row.lines.end
        {
            (tokens, joined_until) = (rest, token.lines.end);
            if token.kind == TokenKind::Comment {
                continue;
            }
            let text = &bytes[token.range.clone()];
            row.add(token, text, last);
            last = text;
            match text {
                b"(" | b"[" | b"{" => {
                    pairs += 1;
                    open.push((text[0], pairs));
                    row.brackets.push((text[0], pairs));
                }
                b")" | b"]" | b"}" => {
                    let pair = open.pop().map_or(0, |(_, pair)| pair);
                    if row.brackets.pop_if(|(_, own)| *own == pair).is_none() {
                        row.brackets.push((text[0], pair));
                    }
                }
                _ => {}
            }
        }
        let next = tokens.iter().find(|token| token.kind != TokenKind::Comment).map(|it| &bytes[it.range.clone()]);
        is_unfinished = !row.is_blank() && !row.ends(last, next, open.last().map(|(sign, _)| *sign));
    }
    rows
}

impl Row {
    fn add(&mut self, token: &Token, text: &[u8], before: &[u8]) {
        let name = Name::of_bytes(text);
        if self.is_blank() {
            (self.is_import, self.is_package) = (text == b"import", text == b"package");
        }
        self.tokens.push(name);
        if matches!(token.kind, TokenKind::Identifier | TokenKind::Declared) {
            self.names.push(name);
        }
        if token.kind == TokenKind::Declared {
            self.declares.push(name);
        } else if self.is_import && text == b";" {
            self.declares.push(Name::of_bytes(before));
        }
    }

    /// Whether it may end between these two tokens, within this bracket.
    fn ends(&self, last: &[u8], next: Option<&[u8]>, bracket: Option<u8>) -> bool {
        let is_label = ["case", "default"].map(Name::of).contains(&self.tokens[0]);
        match last {
            _ if matches!(next, Some(b"else" | b"catch" | b"finally")) => false,
            b"{" | b"}" => true,
            b";" => bracket != Some(b'('),
            b":" => is_label,
            b"," => bracket == Some(b'{') && !self.tokens.contains(&Name::of("implements")),
            _ => next == Some(b"}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_is_a_whole_statement_and_never_part_of_a_comment() {
        let parts = [
            "/* a\r\n b */\r\n",
            "import a.B;\n",
            "class A\n{\n",
            "@Deprecated\nvoid f(int x,\n int y) { /* c\n d */\n",
            "\n",
            "if (x > 0) {\n",
            "g(x,\n // why\n y);\n",
            "}\nelse {\n",
            "}\n",
            "}}",
        ];
        let text = parts.concat();
        let rows = of_java(text.as_bytes());
        assert_eq!(rows.iter().map(|row| &text[row.bytes.clone()]).collect::<Vec<_>>(), parts);
        assert_eq!(rows.iter().filter(|row| row.is_blank()).count(), 2);
        assert_eq!(
            (&rows[1].declares, &rows[3].declares),
            (&vec![Name::of("B")], &["f", "x", "y"].map(Name::of).into())
        );
        assert_eq!((rows[6].within, rows[7].brackets[0].1), (Some(rows[5].brackets[0].1), rows[5].brackets[0].1));
    }
}
