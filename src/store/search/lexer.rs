//! Cuts a query into words, phrases, filters, operators and brackets.

use std::ops::Range;

use super::{filter, kinds, node::QueryNode, words::stems};
use crate::store::query_error::QueryError;

#[derive(Debug, PartialEq)]
pub(super) enum QueryToken {
    Open,
    Close,
    /// A closing bracket that closes nothing.
    Stray,
    And,
    Or,
    Not,
    /// A word or a phrase.
    Leaf(QueryNode),
    Filter(WrittenFilter),
}

#[derive(Debug, PartialEq)]
pub(super) struct WrittenFilter {
    /// In lower case.
    pub name: String,
    pub values: Vec<String>,
    pub node: QueryNode,
}

/// Whether this is a double quote, straight or as word processors curl it.
pub(super) fn is_quote(c: char) -> bool {
    matches!(c, '"' | '“' | '”')
}

/// The tokens, each with its place in the text.
pub(super) fn lex(text: &str) -> Result<Vec<(Range<usize>, QueryToken)>, QueryError> {
    let mut tokens = Vec::new();
    let mut open = 0;
    let mut rest = text.trim_start();
    while let Some(first) = rest.chars().next() {
        let after = &rest[first.len_utf8()..];
        let negates = first == '-' && after.starts_with(|c: char| c.is_alphabetic() || c == '(' || is_quote(c));
        let (token, left) = match first {
            '(' => (Some(QueryToken::Open), after),
            ')' if open == 0 => (Some(QueryToken::Stray), after),
            ')' => (Some(QueryToken::Close), after),
            _ if negates => (Some(QueryToken::Not), after),
            _ if is_quote(first) => {
                let (phrase, left) = quoted(after);
                ((!stems(&phrase).is_empty()).then_some(QueryToken::Leaf(QueryNode::Phrase(None, phrase))), left)
            }
            _ => word(rest).map(|(token, left)| (Some(token), left))?,
        };
        open += i32::from(token == Some(QueryToken::Open)) - i32::from(token == Some(QueryToken::Close));
        tokens.extend(token.map(|token| (text.len() - rest.len()..text.len() - left.len(), token)));
        rest = left.trim_start();
    }
    Ok(tokens)
}

/// The start of a pasted trace that holds nothing but filters and what combines them.
pub(super) fn leading_filters(text: &str) -> Result<&str, QueryError> {
    let mut rest = text;
    let mut end = 0;
    loop {
        rest = rest.trim_start_matches(|c: char| c.is_whitespace() || "()-".contains(c));
        rest = match operator(rest) {
            Some((_, left)) => left,
            None if starts_with_plain_filter(rest) => {
                let (_, left) = word(rest)?;
                end = text.len() - left.len();
                left
            }
            None => return Ok(&text[..end]),
        };
    }
}

/// Whether a filter comes first, written in a way that no log has: unlike `Status: 500` and `Exception: closed`.
pub(super) fn starts_with_plain_filter(text: &str) -> bool {
    let (name, rest) = split_name(text);
    let has_value = |value: &str| value.starts_with(|c: char| !c.is_whitespace() && c != ':');
    let is_compared = filter::takes_range(name) && rest.starts_with(['<', '>']);
    filter::parser(name).is_some() && (rest.strip_prefix(':').is_some_and(has_value) || is_compared)
}

/// The text up to the closing quote or the end, and the rest.
fn quoted(text: &str) -> (String, &str) {
    let mut content = String::new();
    let mut chars = text.chars();
    while let Some(c) = chars.next().filter(|c| !is_quote(*c)) {
        let escapes = c == '\\' && chars.as_str().starts_with(|next| next == '\\' || is_quote(next));
        content.extend(if escapes { chars.next() } else { Some(c) });
    }
    (content, chars.as_str())
}

/// The first word, and the rest. Brackets that open inside a word, as in `read(buffer)`, belong to it.
fn split_word(text: &str) -> (&str, &str) {
    let mut open = 0;
    let end = text.find(|c: char| {
        open += i32::from(c == '(') - i32::from(c == ')');
        c.is_whitespace() || is_quote(c) || open < 0
    });
    text.split_at(end.unwrap_or(text.len()))
}

/// What may be a filter's name, and the rest.
fn split_name(text: &str) -> (&str, &str) {
    text.split_at(text.find(|c: char| !c.is_ascii_alphabetic() && c != '-').unwrap_or(text.len()))
}

fn operator(text: &str) -> Option<(QueryToken, &str)> {
    let end = text.find(|c: char| c.is_whitespace() || "()".contains(c) || is_quote(c));
    let (word, left) = text.split_at(end.unwrap_or(text.len()));
    let token = match word {
        "AND" | "and" => QueryToken::And,
        "OR" | "or" => QueryToken::Or,
        "NOT" => QueryToken::Not,
        // Elsewhere a small "not" is a word, as in so many failure messages.
        "not" | "Not" if is_filter_or_kind(left.trim_start().trim_start_matches('(')) => QueryToken::Not,
        _ => return None,
    };
    Some((token, left))
}

fn is_filter_or_kind(text: &str) -> bool {
    starts_with_plain_filter(text) || kinds::named(split_word(text).0).is_some()
}

fn word(text: &str) -> Result<(QueryToken, &str), QueryError> {
    if let Some(operator) = operator(text) {
        return Ok(operator);
    }
    if let Some((filter, left)) = written_filter(text)? {
        return Ok((QueryToken::Filter(filter), left));
    }
    let (word, left) = split_word(text);
    Ok((QueryToken::Leaf(QueryNode::Word(word.to_owned())), left))
}

/// Reads `name:value`, `name:one,other` or `name>=value`.
fn written_filter(text: &str) -> Result<Option<(WrittenFilter, &str)>, QueryError> {
    let (written, rest) = split_name(text);
    let name = written.to_lowercase();
    let Some(parse) = filter::parser(&name) else { return Ok(None) };
    let is_compared = filter::takes_range(&name) && rest.trim_start().starts_with(['<', '>', '=']);
    let after_colon = rest.strip_prefix(':').filter(|rest| !rest.starts_with(':'));
    // "tag: io" means "tag:io".
    let Some(mut rest) = after_colon.or(is_compared.then_some(rest)).map(str::trim_start) else { return Ok(None) };
    let mut values = Vec::new();
    loop {
        let (value, left) = value(&name, rest);
        values.push(value);
        rest = left.strip_prefix(',').unwrap_or(left);
        if rest.len() == left.len() || !rest.starts_with(|c: char| !c.is_whitespace() && c != ')') {
            break;
        }
    }
    let refusal =
        |value: &String, expected| QueryError::BadValue { name: written.into(), value: value.clone(), expected };
    let nodes = values.iter().map(|value| parse(value).map_err(|expected| refusal(value, expected)));
    let mut nodes = match nodes.collect::<Result<Vec<_>, _>>() {
        // This may be prose, as in "before: 1" and "days > limit".
        Err(_) if (is_compared || filter::is_preposition(&name)) && !starts_with_plain_filter(text) => return Ok(None),
        nodes => nodes?,
    };
    let node = if nodes.len() == 1 { nodes.remove(0) } else { QueryNode::Any(nodes) };
    Ok(Some((WrittenFilter { name, values, node }, rest)))
}

/// One value of a filter, and the rest.
fn value<'a>(name: &str, text: &'a str) -> (String, &'a str) {
    if let Some(after) = text.strip_prefix(is_quote) {
        return quoted(after);
    }
    let operand = if filter::takes_range(name) { text.trim_start_matches(['<', '>', '=']) } else { text };
    let comparison = &text[..text.len() - operand.len()];
    let operand = if comparison.is_empty() { operand } else { operand.trim_start() };
    let (word, _) =
        split_word(if filter::takes_text(name) { operand } else { operand.split(',').next().unwrap_or(operand) });
    (format!("{comparison}{word}"), &operand[word.len()..])
}
