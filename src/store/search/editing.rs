//! Queries that are made from others: with a filter more or less, or with any of their words.

use std::{collections::HashSet, ops::Range};

use super::{
    lexer::{QueryToken, WrittenFilter, is_quote},
    node::QueryNode,
    query::{Query, is_filler, with_kinds},
    words::stems,
};

/// Words that make a question of a query, and say nothing of a bug.
const QUESTION_WORDS: &str = "about after all any are be been before being bug bugs can case cases cause caused causes do does \
    during example examples fail fails find from get gets give gives has have how i if incorrect incorrectly into involving issue \
    issues it its make makes me no not problem problems properly regression regressions related show some that their them \
    there these this through was were what where which while who why wrong wrongly";
/// Fewer words are keywords, of which the user wants all.
const FEWEST_RELAXED: usize = 3;

/// A looser reading of a query.
pub struct Relaxation {
    /// For any of its words. Its filters, phrases and exclusions stay.
    pub query: Query,
    /// If the words read as a sentence, and not as keywords: the query for all of them, and for nothing else.
    pub sentence: Option<Query>,
}

impl Query {
    /// `name:value`, written so that it parses as that filter whatever the value holds.
    pub fn filter(name: &str, value: &str) -> String {
        Self::filter_of_any(name, &[value])
    }

    /// As [`Self::filter`], for what has any of the values.
    pub fn filter_of_any(name: &str, values: &[impl AsRef<str>]) -> String {
        let written = |value: &str| {
            if !value.contains(|c: char| c.is_whitespace() || "(),\\".contains(c) || is_quote(c)) {
                return value.to_owned();
            }
            let escaped = value.chars().flat_map(|c| (c == '\\' || is_quote(c)).then_some('\\').into_iter().chain([c]));
            format!("\"{}\"", String::from_iter(escaped))
        };
        format!("{name}:{}", Vec::from_iter(values.iter().map(|value| written(value.as_ref()))).join(","))
    }

    /// The text of a query for those matches of this one that also pass `filter`.
    pub fn narrowed(&self, filter: &str) -> String {
        let mut text = self.text.clone();
        let tokens = self.tokens();
        // It would close our bracket.
        for (place, _) in tokens.iter().filter(|(_, token)| *token == QueryToken::Stray) {
            text.replace_range(place.clone(), " ");
        }
        // In front, an unclosed quote or bracket cannot swallow the filter.
        let text = text.trim();
        if !outermost(&tokens).any(|at| tokens[at].1 == QueryToken::Or) {
            return format!("{filter} {text}").trim_end().to_owned();
        }
        let can_close = format!("({text})").parse::<Self>().is_ok_and(|closed| closed.root == self.root);
        format!("{filter} ({text}{}", if can_close { ")" } else { "" })
    }

    /// The text of this query without `filter`, if all its matches must pass that.
    pub fn widened(&self, filter: &str) -> Option<String> {
        let wanted = filter.parse::<Self>().ok()?.root?;
        self.take_filter(|written| written.node == wanted).map(|(_, rest)| rest)
    }

    /// The values of the first filter with one of these names that all matches must pass, and the text without it.
    pub fn take_values(&self, names: &[&str]) -> Option<(Vec<String>, String)> {
        self.take_filter(|written| names.contains(&written.name.as_str()))
    }

    fn take_filter(&self, is_wanted: impl Fn(&WrittenFilter) -> bool) -> Option<(Vec<String>, String)> {
        let tokens = self.tokens();
        if outermost(&tokens).any(|at| tokens[at].1 == QueryToken::Or) {
            return None;
        }
        outermost(&tokens).filter(|at| !is_negated(&tokens, *at)).find_map(|at| match &tokens[at] {
            (place, QueryToken::Filter(written)) if is_wanted(written) => {
                let rest = format!("{} {}", self.text[..place.start].trim_end(), self.text[place.end..].trim_start());
                Some((written.values.clone(), rest.trim().to_owned()))
            }
            _ => None,
        })
    }

    /// None for a query of few words, and for one with `AND`, `OR` or brackets, which is meant as it is written.
    pub fn relaxed(&self) -> Option<Relaxation> {
        let tokens = self.tokens();
        let mut kept = Vec::new();
        let mut words = Vec::new();
        for (at, (place, token)) in tokens.iter().enumerate() {
            match token {
                // In small letters and between words, these may be part of a sentence.
                QueryToken::And if &self.text[place.clone()] == "and" => {}
                QueryToken::Or if &self.text[place.clone()] == "or" && is_between_words(&tokens, at) => {}
                QueryToken::And | QueryToken::Or | QueryToken::Open | QueryToken::Close | QueryToken::Stray => {
                    return None;
                }
                QueryToken::Leaf(QueryNode::Word(word)) if !is_negated(&tokens, at) => words.push(word.as_str()),
                QueryToken::Not => kept.push("NOT"),
                QueryToken::Leaf(_) | QueryToken::Filter(_) => kept.push(&self.text[place.clone()]),
            }
        }
        if words.len() < FEWEST_RELAXED {
            return None;
        }
        let is_telling = |word: &str| {
            let plain = word.to_lowercase();
            let plain = plain.trim_matches(|c: char| !c.is_alphanumeric());
            !QUESTION_WORDS.split(' ').any(|other| other == plain) && !is_filler(plain) && !stems(word).is_empty()
        };
        let sentence = words.join(" ").parse().ok().filter(|_| !words.iter().all(|word| is_telling(word)));
        let nodes = with_kinds(words.into_iter().map(|word| QueryNode::Word(word.into())).collect());
        let alternatives = nodes.iter().flat_map(|node| match node {
            QueryNode::Kind(kind) => [Some(kind.names[0]), kind.broader],
            QueryNode::Word(word) => [Some(word.as_str()).filter(|word| is_telling(word)), None],
            _ => [None, None],
        });
        let mut seen = HashSet::new();
        let any = Vec::from_iter(alternatives.flatten().filter(|word| seen.insert(*word))).join(" OR ");
        let text = if kept.is_empty() { any.clone() } else { format!("( {any} ) {}", kept.join(" ")) };
        Some(Relaxation { query: text.parse().ok().filter(|_| !any.is_empty())?, sentence })
    }
}

type Tokens = [(Range<usize>, QueryToken)];

/// The places of the tokens that are in no bracket.
fn outermost(tokens: &Tokens) -> impl Iterator<Item = usize> {
    let mut depth = 0;
    (0..tokens.len()).filter(move |at| {
        depth += i32::from(tokens[*at].1 == QueryToken::Open) - i32::from(tokens[*at].1 == QueryToken::Close);
        depth == 0
    })
}

fn is_negated(tokens: &Tokens, at: usize) -> bool {
    let before = tokens[..at].iter().rfind(|(_, token)| !matches!(token, QueryToken::Stray | QueryToken::And));
    before.is_some_and(|(_, token)| *token == QueryToken::Not)
}

fn is_between_words(tokens: &Tokens, at: usize) -> bool {
    let is_word = |at: usize| matches!(tokens.get(at), Some((_, QueryToken::Leaf(QueryNode::Word(_)))));
    at > 0 && is_word(at - 1) && is_word(at + 1)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::search::node::Filter;

    fn query(text: &str) -> Query {
        text.parse().unwrap()
    }

    #[test]
    fn a_written_filter_parses_back_to_its_value_and_narrows_every_alternative() {
        let value = "my \"old\", (2) c:\\copy\\";
        let filter = QueryNode::Filter(Filter::Value("project", value.into()));
        assert_eq!(query(&Query::filter("project", value)).root, Some(filter));
        assert_eq!(query(&query("x OR y").narrowed("tag:io")).root, query("tag:io (x OR y)").root);

        let both = format!("x {} -tag:io", Query::filter_of_any("project", &[value, "b"]));
        assert_eq!(query(&both).take_values(&["project"]), Some((vec![value.into(), "b".into()], "x -tag:io".into())));
        for text in [&both, "x OR tag:io", "(x OR tag:io) y"] {
            assert_eq!(query(text).take_values(&["tag"]), None, "{text}");
        }
    }

    #[test]
    fn only_a_question_is_relaxed_and_it_keeps_its_filters() {
        let relaxed = |text| query(text).relaxed().map(|it| String::from(it.query));
        let question = "jdk:8 which bugs have a data race in the pool? -socket";
        assert_eq!(relaxed(question).unwrap(), "( data-race OR concurrency OR pool? ) jdk:8 NOT socket");
        assert_eq!(relaxed("pairs or emoji are escaped").unwrap(), "pairs OR emoji OR escaped");
        assert_eq!(["two words", "x AND y AND z", "x y z OR w", "what is it"].map(relaxed), [None, None, None, None]);
    }
}
