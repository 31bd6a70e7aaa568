//! The tokens of a source file, comments among them.

use std::ops::Range;

use super::source::{is_comment, is_identifier, syntax};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TokenKind {
    Comment,
    /// The name in a declaration of a type, a member, a variable or a parameter.
    Declared,
    Identifier,
    /// A keyword, punctuation, an operator or a literal.
    Other,
}

#[derive(Debug, Clone)]
pub struct Token {
    pub kind: TokenKind,
    pub range: Range<usize>,
    /// Counted from 0.
    pub lines: Range<u32>,
}

/// Code with syntax errors is not refused. None only if the parser cannot be set up.
pub fn tokens(bytes: &[u8]) -> Option<Vec<Token>> {
    let tree = syntax(bytes)?;
    let mut cursor = tree.walk();
    let mut parents = Vec::new();
    let mut tokens = Vec::new();
    loop {
        let node = cursor.node();
        if node.kind() != "string_literal" && !is_comment(node) && cursor.goto_first_child() {
            parents.push(node.kind());
            continue;
        }
        let is_named = cursor.field_name() == Some("name")
            && !matches!(
                parents.last(),
                Some(&("method_invocation" | "scoped_identifier" | "annotation" | "marker_annotation"))
            );
        let kind = match is_identifier(node) {
            _ if is_comment(node) => TokenKind::Comment,
            true if is_named => TokenKind::Declared,
            true => TokenKind::Identifier,
            false => TokenKind::Other,
        };
        if !node.byte_range().is_empty() {
            let lines = node.start_position().row as u32..node.end_position().row as u32 + 1;
            tokens.push(Token { kind, range: node.byte_range(), lines });
        }
        while !cursor.goto_next_sibling() {
            if !cursor.goto_parent() {
                return Some(tokens);
            }
            parents.pop();
        }
    }
}
