//! Parses queries. People paste anything, so stray quotes, brackets and operators are repaired; only
//! a filter with a wrong value or a query past the limits is refused.

use std::{iter::Peekable, ops::Range, str::FromStr, sync::LazyLock, vec};

use serde::{Deserialize, Serialize};

use super::{
    kinds::{self, MAX_NAME_WORDS},
    lexer::{QueryToken, leading_filters, lex, starts_with_plain_filter},
    node::{Filter, QueryNode},
    synonyms::names_a_kind,
    trace::Trace,
    words::{compound, stems},
};
use crate::store::query_error::{MAX_BYTES, MAX_DEPTH, MAX_TRACE_BYTES, QueryError};

const FILLERS: [&str; 13] = ["a", "an", "at", "by", "for", "in", "is", "of", "on", "the", "to", "when", "with"];
/// Words that add nothing to the name of a tag, as in "race condition" and "IO regressions".
static BUG_STEMS: LazyLock<Vec<String>> = LazyLock::new(|| stems("bug regression issue problem condition safety"));

/// A query that parses. It travels as its text.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Query {
    /// Of a long stack trace, only what matters.
    pub(super) text: String,
    /// `None` matches everything.
    pub(super) root: Option<QueryNode>,
}

impl FromStr for Query {
    type Err = QueryError;
    fn from_str(text: &str) -> Result<Self, QueryError> {
        if text.len() > MAX_TRACE_BYTES {
            return Err(QueryError::TooLong(text.len()));
        }
        let (typed, trace) = split_trace(text)?;
        if typed.len() > MAX_BYTES {
            return Err(QueryError::TooLong(text.len()));
        }
        let mut tokens: Vec<_> = lex(typed)?.into_iter().map(|(_, token)| token).collect();
        tokens.retain(|token| !matches!(token, QueryToken::Stray | QueryToken::And));
        let root = alternatives(&mut tokens.into_iter().peekable(), 0)?;
        let Some(trace) = trace else { return Ok(Self { text: text.to_owned(), root }) };
        // A link has to hold the query.
        let text = if text.len() > MAX_BYTES { format!("{typed} {trace}").trim().to_owned() } else { text.to_owned() };
        let mut nodes = if let Some(QueryNode::All(filters)) = root { filters } else { Vec::from_iter(root) };
        nodes.push(QueryNode::Trace(trace));
        Ok(Self { text, root: Some(QueryNode::All(nodes)) })
    }
}

/// What the user has typed, and the trace that they have pasted after it.
fn split_trace(text: &str) -> Result<(&str, Option<Trace>), QueryError> {
    let Some(trace) = Trace::read(text) else { return Ok((text, None)) };
    // Filters that go past the limit are refused, so the rest of them need not be read.
    let filters = leading_filters(&text[..text.ceil_char_boundary(2 * MAX_BYTES)])?;
    let pasted = &text[filters.len()..];
    // An exception's line with a filter after it is a query like any other.
    let is_typed = trace.methods.is_empty()
        && !pasted.contains(['\n', '('])
        && pasted.split_whitespace().any(|word| starts_with_plain_filter(word.trim_start_matches('-')));
    Ok(Trace::read(pasted).filter(|_| !is_typed).map_or((text, None), |trace| (filters, Some(trace))))
}

impl TryFrom<String> for Query {
    type Error = QueryError;
    fn try_from(text: String) -> Result<Self, QueryError> {
        text.parse()
    }
}

impl From<Query> for String {
    fn from(query: Query) -> String {
        query.text
    }
}

impl Query {
    /// The tokens of what the user has typed.
    pub(super) fn tokens(&self) -> Vec<(Range<usize>, QueryToken)> {
        split_trace(&self.text).and_then(|(typed, _)| lex(typed)).unwrap_or_default()
    }
}

type QueryTokens = Peekable<vec::IntoIter<QueryToken>>;

/// Reads to the bracket that closes this level. AND, which need not be written, binds tighter than OR.
fn alternatives(tokens: &mut QueryTokens, depth: usize) -> Result<Option<QueryNode>, QueryError> {
    let mut any = Vec::new();
    let mut all = Vec::new();
    while let Some(token) = tokens.next() {
        match token {
            QueryToken::Close => break,
            QueryToken::Or => any.extend(conjunction(std::mem::take(&mut all))),
            token => all.extend(operand(token, tokens, depth)?),
        }
    }
    any.extend(conjunction(all));
    Ok(join(any, QueryNode::Any))
}

fn operand(token: QueryToken, tokens: &mut QueryTokens, depth: usize) -> Result<Option<QueryNode>, QueryError> {
    match token {
        QueryToken::Open | QueryToken::Not if depth == MAX_DEPTH => Err(QueryError::TooDeep),
        QueryToken::Open => alternatives(tokens, depth + 1),
        QueryToken::Not => match tokens.next_if(|next| !matches!(next, QueryToken::Close | QueryToken::Or)) {
            Some(next) => Ok(operand(next, tokens, depth + 1)?
                .and_then(|node| with_kinds(vec![node]).pop())
                .map(|node| QueryNode::Not(Box::new(node)))),
            None => Ok(None),
        },
        QueryToken::Leaf(node) => Ok(Some(node)),
        QueryToken::Filter(filter) => Ok(Some(filter.node)),
        QueryToken::Close | QueryToken::Stray | QueryToken::And | QueryToken::Or => Ok(None),
    }
}

/// Joins nodes by AND. Beside other words, punctuation and words such as "the" are dropped.
fn conjunction(nodes: Vec<QueryNode>) -> Option<QueryNode> {
    let mut nodes = with_kinds(nodes);
    let is_filler =
        |node: &QueryNode| matches!(node, QueryNode::Word(word) if is_filler(word) || stems(word).is_empty());
    let is_text = |node: &QueryNode| matches!(node, QueryNode::Word(_) | QueryNode::Phrase(..) | QueryNode::Kind(_));
    if nodes.iter().any(|node| is_text(node) && !is_filler(node)) {
        nodes.retain(|node| !is_filler(node));
    }
    let is_kind = |node: &QueryNode| match node {
        QueryNode::Word(word) => names_a_kind(word),
        node => matches!(node, QueryNode::Kind(_) | QueryNode::Filter(Filter::Value("tag", _))),
    };
    if nodes.iter().any(is_kind) {
        nodes.retain(
            |node| !matches!(node, QueryNode::Word(word) if compound(word).is_some_and(|it| BUG_STEMS.contains(&it))),
        );
    }
    join(nodes, QueryNode::All)
}

pub(super) fn is_filler(word: &str) -> bool {
    FILLERS.contains(&word.to_lowercase().as_str())
}

/// Replaces neighbouring words that name a kind of bug by that kind. The longer name wins, as "data race" over "race".
pub(super) fn with_kinds(nodes: Vec<QueryNode>) -> Vec<QueryNode> {
    let kind_of = |nodes: &[QueryNode]| {
        let words = nodes.iter().map(|node| if let QueryNode::Word(word) = node { Some(word.as_str()) } else { None });
        kinds::named(&words.collect::<Option<String>>()?)
    };
    let mut replaced = Vec::new();
    let mut rest = &nodes[..];
    while let Some(first) = rest.first() {
        let named =
            (1..=MAX_NAME_WORDS).rev().find_map(|count| Some((QueryNode::Kind(kind_of(rest.get(..count)?)?), count)));
        let (node, count) = named.unwrap_or_else(|| (first.clone(), 1));
        replaced.push(node);
        rest = &rest[count..];
    }
    replaced
}

fn join(mut nodes: Vec<QueryNode>, group: fn(Vec<QueryNode>) -> QueryNode) -> Option<QueryNode> {
    if nodes.len() > 1 { Some(group(nodes)) } else { nodes.pop() }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tree(text: &str) -> Option<QueryNode> {
        text.parse::<Query>().unwrap().root
    }

    #[test]
    fn untidy_queries_mean_what_tidy_ones_do() {
        for (untidy, tidy) in [
            ("x y OR z", "(x AND y) OR z"),
            ("x and y or z", "(x AND y) OR z"),
            ("\"x y", "\"x y\""),
            ("“x y”", "\"x y\""),
            ("(x OR y", "x OR y"),
            ("x) y", "x y"),
            ("OR x AND", "x"),
            ("x NOT", "x"),
            ("NOT) x", "NOT x"),
            ("x -y", "x NOT(y)"),
            ("race in the pool ->", "race pool"),
            ("Tag: IO", "tag:io"),
            ("tag:Serialization", "tag:serialisation"),
            ("race condition", "race"),
            ("thread safety issues", "thread"),
            ("concurrency bug OR I/O regressions", "concurrency OR I/O"),
            ("tag:io bugs", "tag:io"),
            ("()", ""),
            ("since:2020", "date:>=2020"),
            ("date>=2020 days > 3", "date:>=2020 days:>3"),
            ("before:2020 jdk: >= 11", "date:<2020 jdk:>=11"),
            ("tag:io not tag:socket", "tag:io -tag:socket"),
            ("race not deadlock", "race -deadlock"),
            ("kind:deadlock,data-race, x", "(tag:deadlock OR tag:data-race) x"),
            ("Data Races", "data-race"),
        ] {
            assert_eq!(tree(untidy), tree(tidy), "{untidy}");
        }
        assert_eq!(
            tree("not after: days >").map(|root| matches!(root, QueryNode::All(all) if all.len() == 3)),
            Some(true)
        );
        assert_ne!(tree("loop condition"), tree("loop"));
        assert_ne!(tree("x (y OR z)"), tree("x y OR z"));
        assert_eq!(tree("(Foo#bar())"), Some(QueryNode::Word("Foo#bar()".into())));
        assert_eq!(tree("-1"), Some(QueryNode::Word("-1".into())));
    }

    #[test]
    fn the_limits_admit_their_value_and_refuse_the_next() {
        let error = |text: String| text.parse::<Query>().err();
        assert_eq!(error("x".repeat(4096)), None);
        assert_eq!(error("x".repeat(4097)), Some(QueryError::TooLong(4097)));
        for level in ["(", "NOT "] {
            assert_eq!(error(level.repeat(32) + "x"), None);
            assert_eq!(error(level.repeat(33) + "x"), Some(QueryError::TooDeep));
        }
    }

    #[test]
    fn a_long_trace_is_shortened_to_a_text_that_means_the_same() {
        let frames = "\tat a.Node.walk(Node.java:7)\n\tat java.base/java.util.ArrayList.forEach(ArrayList.java:1)\n";
        let trace = |depth| format!("tag:io java.lang.StackOverflowError\n{}", frames.repeat(depth));
        let text = String::from(trace(1000).parse::<Query>().unwrap());
        assert_eq!(text, "tag:io StackOverflowError: at a.Node.walk(Unknown)");
        assert_eq!([tree(&text), tree(&trace(1000))], [tree(&trace(1)), tree(&trace(1))]);
        let filters = format!("tag:{}a java.io.IOException: x", "a,".repeat(500_000));
        assert!(matches!(filters.parse::<Query>(), Err(QueryError::TooLong(_))));
        assert!(matches!(trace(20_000).parse::<Query>(), Err(QueryError::TooLong(_))));
    }
}
