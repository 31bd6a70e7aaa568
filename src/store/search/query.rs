//! Parses queries. People paste anything, so stray quotes, brackets and operators are repaired; only
//! a filter with a wrong value or a query past the limits is refused.

use std::{iter::Peekable, str::FromStr, sync::LazyLock, vec};

use serde::{Deserialize, Serialize};

use super::{
    filter,
    node::{Filter, QueryNode},
    synonyms::names_a_kind,
    trace,
    words::{compound, stems},
};
use crate::store::query_error::{MAX_BYTES, MAX_DEPTH, QueryError};

const FILLERS: [&str; 13] = ["a", "an", "at", "by", "for", "in", "is", "of", "on", "the", "to", "when", "with"];
/// Words that add nothing to the name of a tag, as in "race condition" and "IO regressions".
static BUG_STEMS: LazyLock<Vec<String>> = LazyLock::new(|| stems("bug regression issue problem condition safety"));

/// A query that parses. It travels as its text.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Query {
    text: String,
    /// `None` matches everything.
    pub(super) root: Option<QueryNode>,
}

impl FromStr for Query {
    type Err = QueryError;
    fn from_str(text: &str) -> Result<Self, QueryError> {
        if text.len() > MAX_BYTES {
            return Err(QueryError::TooLong(text.len()));
        }
        let clues = trace::clues(text);
        let mut tokens = tokens(text, clues.is_some())?;
        tokens.retain(|token| !matches!(token, QueryToken::Stray(_)));
        let mut root = alternatives(&mut tokens.into_iter().peekable(), 0)?;
        if let Some(clues) = clues {
            let clues = QueryNode::Any(clues.into_iter().map(|clue| QueryNode::Phrase(None, clue)).collect());
            let filters = if let Some(QueryNode::All(filters)) = root { filters } else { Vec::from_iter(root) };
            root = Some(QueryNode::All([filters, vec![clues]].concat()));
        }
        Ok(Self { text: text.to_owned(), root })
    }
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
    /// `name:value`, written so that it parses as that filter whatever the value holds.
    pub fn filter(name: &str, value: &str) -> String {
        if value.contains(|c: char| c.is_whitespace() || "()\\".contains(c) || is_quote(c)) {
            let escaped: String =
                value.chars().flat_map(|c| (c == '\\' || is_quote(c)).then_some('\\').into_iter().chain([c])).collect();
            return format!("{name}:\"{escaped}\"");
        }
        format!("{name}:{value}")
    }

    /// The text of a query for those matches of this one that also pass `filter`.
    pub fn narrowed(&self, filter: &str) -> String {
        let mut text = self.text.clone();
        let mut depth = 0;
        let mut has_alternatives = false;
        for token in tokens(&self.text, trace::clues(&self.text).is_some()).unwrap_or_default() {
            match token {
                QueryToken::Open => depth += 1,
                QueryToken::Close => depth -= 1,
                // It would close our bracket.
                QueryToken::Stray(at) => text.replace_range(at..=at, " "),
                QueryToken::Or => has_alternatives |= depth == 0,
                QueryToken::Not | QueryToken::Leaf(_) => {}
            }
        }
        // In front, an unclosed quote or bracket cannot swallow the filter.
        let text = text.trim();
        if !has_alternatives {
            return format!("{filter} {text}").trim_end().to_owned();
        }
        let can_close = format!("({text})").parse::<Self>().is_ok_and(|closed| closed.root == self.root);
        format!("{filter} ({text}{}", if can_close { ")" } else { "" })
    }

    /// The text of this query without `filter`, if all its matches must pass that.
    pub fn widened(&self, filter: &str) -> Option<String> {
        let wanted = filter.parse::<Self>().ok()?.root?;
        let is_required = match self.root.as_ref()? {
            QueryNode::All(nodes) => nodes.contains(&wanted),
            root => *root == wanted,
        };
        let padded = format!(" {} ", self.text);
        let at =
            padded.to_ascii_lowercase().find(&format!(" {} ", filter.to_ascii_lowercase())).filter(|_| is_required)?;
        Some(format!("{}{}", &padded[..at], &padded[at + 1 + filter.len()..]).trim().to_owned())
    }
}

#[derive(Debug, PartialEq)]
enum QueryToken {
    Open,
    Close,
    /// A closing bracket that closes nothing, and its offset.
    Stray(usize),
    Or,
    Not,
    Leaf(QueryNode),
}

/// Whether this is a double quote, straight or as word processors curl it.
fn is_quote(c: char) -> bool {
    matches!(c, '"' | '“' | '”')
}

/// The tokens of a query. Of a pasted stack trace, only the filters in front are read.
fn tokens(text: &str, is_trace: bool) -> Result<Vec<QueryToken>, QueryError> {
    lex(if is_trace { leading_filters(text)? } else { text })
}

fn lex(text: &str) -> Result<Vec<QueryToken>, QueryError> {
    let mut tokens = Vec::new();
    let mut open = 0;
    let mut rest = text.trim_start();
    while let Some(first) = rest.chars().next() {
        let after = &rest[first.len_utf8()..];
        let negates = first == '-' && after.starts_with(|c: char| c.is_alphabetic() || c == '(' || is_quote(c));
        let (token, left) = match first {
            '(' => (Some(QueryToken::Open), after),
            ')' if open == 0 => (Some(QueryToken::Stray(text.len() - rest.len())), after),
            ')' => (Some(QueryToken::Close), after),
            _ if negates => (Some(QueryToken::Not), after),
            _ if is_quote(first) => {
                let (phrase, left) = quoted(after);
                ((!stems(&phrase).is_empty()).then_some(QueryToken::Leaf(QueryNode::Phrase(None, phrase))), left)
            }
            _ => word(rest)?,
        };
        open += i32::from(token == Some(QueryToken::Open)) - i32::from(token == Some(QueryToken::Close));
        tokens.extend(token);
        rest = left.trim_start();
    }
    Ok(tokens)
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

fn word(text: &str) -> Result<(Option<QueryToken>, &str), QueryError> {
    // A small "not" is a word, as in so many failure messages.
    let operators = [("AND", None), ("and", None), ("OR", Some(QueryToken::Or)), ("or", Some(QueryToken::Or))];
    for (operator, token) in operators.into_iter().chain([("NOT", Some(QueryToken::Not))]) {
        let ends =
            |left: &&str| left.chars().next().is_none_or(|c| c.is_whitespace() || "()".contains(c) || is_quote(c));
        if let Some(left) = text.strip_prefix(operator).filter(ends) {
            return Ok((token, left));
        }
    }
    let (word, left) = split_word(text);
    if let Some((name, value)) = word.split_once(':').filter(|(_, value)| !value.starts_with(':'))
        && let Some(parse) = filter::parser(&name.to_lowercase())
    {
        // "tag: io" means "tag:io".
        let after = if value.is_empty() { left.trim_start() } else { &text[name.len() + 1..] };
        let (value, left) = after.strip_prefix(is_quote).map(quoted).unwrap_or_else(|| {
            let (value, left) = split_word(after);
            (value.to_owned(), left)
        });
        let node = parse(&value).map_err(|expected| QueryError::BadValue { name: name.into(), value, expected })?;
        return Ok((Some(QueryToken::Leaf(node)), left));
    }
    Ok((Some(QueryToken::Leaf(QueryNode::Word(word.to_owned()))), left))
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
            Some(next) => Ok(operand(next, tokens, depth + 1)?.map(|node| QueryNode::Not(Box::new(node)))),
            None => Ok(None),
        },
        QueryToken::Leaf(node) => Ok(Some(node)),
        QueryToken::Close | QueryToken::Stray(_) | QueryToken::Or => Ok(None),
    }
}

/// Joins nodes by AND. Beside other words, punctuation and words such as "the" are dropped.
fn conjunction(mut nodes: Vec<QueryNode>) -> Option<QueryNode> {
    let is_filler = |node: &QueryNode| matches!(node, QueryNode::Word(word) if FILLERS.contains(&word.to_lowercase().as_str()) || stems(word).is_empty());
    if nodes.iter().any(|node| matches!(node, QueryNode::Word(_) | QueryNode::Phrase(..)) && !is_filler(node)) {
        nodes.retain(|node| !is_filler(node));
    }
    let is_kind = |node: &QueryNode| match node {
        QueryNode::Word(word) => names_a_kind(word),
        node => matches!(node, QueryNode::Filter(Filter::Value("tag", _))),
    };
    if nodes.iter().any(is_kind) {
        nodes.retain(
            |node| !matches!(node, QueryNode::Word(word) if compound(word).is_some_and(|it| BUG_STEMS.contains(&it))),
        );
    }
    join(nodes, QueryNode::All)
}

fn join(mut nodes: Vec<QueryNode>, group: fn(Vec<QueryNode>) -> QueryNode) -> Option<QueryNode> {
    if nodes.len() > 1 { Some(group(nodes)) } else { nodes.pop() }
}

/// The start of the text that holds nothing but filters and what combines them.
fn leading_filters(text: &str) -> Result<&str, QueryError> {
    let mut rest = text;
    let mut end = 0;
    loop {
        let (token, left) = word(rest.trim_start_matches(|c: char| c.is_whitespace() || "()-".contains(c)))?;
        match token {
            Some(QueryToken::Leaf(QueryNode::Word(_) | QueryNode::Phrase(..))) => return Ok(&text[..end]),
            Some(QueryToken::Leaf(_)) => end = text.len() - left.len(),
            _ => {}
        }
        rest = left;
    }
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
        ] {
            assert_eq!(tree(untidy), tree(tidy), "{untidy}");
        }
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
    fn a_written_filter_parses_back_to_its_value_and_narrows_every_alternative() {
        let value = "my \"old\" (2) c:\\copy\\";
        let filter = QueryNode::Filter(Filter::Value("project", value.into()));
        assert_eq!(tree(&Query::filter("project", value)), Some(filter));
        assert_eq!(tree(&"x OR y".parse::<Query>().unwrap().narrowed("tag:io")), tree("tag:io (x OR y)"));
    }
}
