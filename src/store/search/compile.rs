//! Turns a parsed query into tantivy's.

use std::{collections::BTreeSet, ops::Bound, sync::LazyLock};

use tantivy::{
    Searcher, Term,
    query::{
        AllQuery, BooleanQuery, BoostQuery, ConstScoreQuery, EmptyQuery, Occur, PhraseQuery, Query, RangeQuery,
        TermQuery,
    },
    schema::IndexRecordOption,
};

use super::{
    document::{Fields, Text},
    filter::{Filter, HASHES},
    phrase::Forward,
    query::Node,
    words::{compound, stems},
};
use crate::store::{Blobs, IdPrefix, StoreError, StoredRegression};

/// Words that also find the regressions with a tag.
const SYNONYMS: [(&str, &str); 8] = [
    ("concurrency", "race deadlock livelock thread multithreaded threadsafe synchronized synchronised parallel"),
    ("io", "file filesystem disk"),
    ("socket", "network tcp udp"),
    ("time", "date clock timezone calendar"),
    ("encoding", "charset unicode"),
    ("reflection", "introspection"),
    ("serialisation", "serialization deserialization deserialisation"),
    ("arithmetic", "math rounding"),
];
/// Shorter than Git's abbreviations, ordinary words such as "face" would match hashes by chance.
const HASH_DIGITS: usize = 7;
const SIMILAR_TERMS: usize = 25;

type Boxed = Box<dyn Query>;

pub(super) struct Compiler<'a> {
    pub fields: &'a Fields,
    pub searcher: &'a Searcher,
    pub blobs: &'a Blobs,
    pub regression: &'a dyn Fn(&IdPrefix) -> Result<StoredRegression, StoreError>,
}

impl Compiler<'_> {
    pub fn compile(&self, node: &Node) -> Result<Boxed, StoreError> {
        Ok(match node {
            Node::All(nodes) => self.all(nodes)?,
            Node::Any(nodes) => any(nodes.iter().map(|node| self.compile(node)).collect::<Result<Vec<_>, _>>()?),
            Node::Not(_) => self.all(std::slice::from_ref(node))?,
            Node::Word(word) => self.word(word),
            Node::Phrase(Some(field), text) => self.phrase(&[*field], &stems(text)),
            Node::Phrase(None, text) => self.phrase(&Text::ALL, &stems(text)),
            Node::Filter(Filter::Value(name, value)) => unscored(term(self.fields.label(name, value))),
            Node::Filter(Filter::Prefix(names, digits)) => unscored(self.hash(names, digits)),
            Node::Filter(Filter::Range(number, range)) => {
                let bound = |value: &i64| Bound::Included(self.fields.number(*number, *value));
                unscored(RangeQuery::new(bound(range.start()), bound(range.end())))
            }
            Node::Filter(Filter::Similar(id)) => self.similar(&(self.regression)(id)?)?,
        })
    }

    /// What is negated is taken from the rest, which spares a walk through all that it does not match.
    fn all(&self, nodes: &[Node]) -> Result<Boxed, StoreError> {
        let clause = |node: &Node| match node {
            Node::Not(node) => self.compile(node).map(|query| (Occur::MustNot, query)),
            node => self.compile(node).map(|query| (Occur::Must, query)),
        };
        let mut clauses = nodes.iter().map(clause).collect::<Result<Vec<_>, _>>()?;
        if !clauses.is_empty() && clauses.iter().all(|(occur, _)| *occur == Occur::MustNot) {
            clauses.push((Occur::Must, unscored(AllQuery)));
        }
        Ok(Box::new(BooleanQuery::new(clauses)))
    }

    fn word(&self, word: &str) -> Boxed {
        let parts = stems(word);
        let mut ways = vec![self.phrase(&Text::ALL, &parts)];
        let whole = compound(word);
        if parts.len() > 1 {
            ways.push(self.phrase(&Text::ALL, whole.as_slice()));
        }
        for tag in whole.iter().flat_map(|stem| tags_for(stem)) {
            ways.push(self.phrase(&[Text::Tag], &stems(tag)));
        }
        // The class of `Foo#bar()` may be among the paths, and its method in a diff.
        if let Some((class, method)) = member(word) {
            let both = [class, method].map(|name| self.phrase(&Text::ALL, &stems(name)));
            ways.push(Box::new(BooleanQuery::intersection(both.into())));
        }
        if word.len() >= HASH_DIGITS && word.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            ways.push(Box::new(ConstScoreQuery::new(self.hash(HASHES, &word.to_lowercase()), 100.0)));
        }
        any(ways)
    }

    fn phrase(&self, texts: &[Text], stems: &[String]) -> Boxed {
        any(texts.iter().map(|text| {
            let mut terms: Vec<Term> = stems.iter().map(|stem| self.fields.word(*text, stem)).collect();
            let query: Boxed = match terms.len() {
                0 => Box::new(EmptyQuery),
                1 => term(terms.remove(0)),
                _ => Box::new(Forward(PhraseQuery::new(terms))),
            };
            Box::new(BoostQuery::new(query, text.weight())) as Boxed
        }))
    }

    fn hash(&self, names: &[&str], digits: &str) -> Boxed {
        any(names.iter().map(|name| {
            let (first, beyond) = (self.fields.label(name, digits), self.fields.label(name, &format!("{digits}g")));
            Box::new(RangeQuery::new(Bound::Included(first), Bound::Excluded(beyond))) as Boxed
        }))
    }

    /// Others that share its rarest words. A word that most regressions hold says nothing.
    fn similar(&self, stored: &StoredRegression) -> Result<Boxed, StoreError> {
        let mut terms = BTreeSet::from([self.fields.label("ric", &stored.record.ric.to_string())]);
        for text in [Text::Message, Text::Test, Text::Failure, Text::Path, Text::Tag] {
            let words = text.values(stored, self.blobs).into_iter().flat_map(|value| stems(&value));
            terms.extend(words.filter(|stem| stem.len() > 1).map(|stem| self.fields.word(text, &stem)));
        }
        // Replaced documents count in both figures until their segment is merged.
        let documents: u64 = self.searcher.segment_readers().iter().map(|segment| u64::from(segment.max_doc())).sum();
        let mut shared = Vec::new();
        for word in terms {
            let holders = self.searcher.doc_freq(&word)?;
            if (2..=(documents / 2).max(2)).contains(&holders) {
                shared.push((holders, word));
            }
        }
        shared.sort();
        let rarest = shared.into_iter().take(SIMILAR_TERMS).map(|(_, word)| term(word));
        let itself = term(self.fields.id(stored.record.id));
        Ok(Box::new(BooleanQuery::new(vec![(Occur::Must, any(rarest)), (Occur::MustNot, itself)])))
    }
}

/// The tags that a word stands for.
pub(super) fn tags_for(stem: &str) -> impl Iterator<Item = &'static str> {
    static STEMS: LazyLock<[Vec<String>; SYNONYMS.len()]> = LazyLock::new(|| SYNONYMS.map(|(_, words)| stems(words)));
    SYNONYMS.iter().zip(&*STEMS).filter(move |(_, stems)| stems.iter().any(|s| s == stem)).map(|((tag, _), _)| *tag)
}

/// Whether a word is a tag of ours, or stands for one.
pub(super) fn names_a_kind(word: &str) -> bool {
    static TAGS: LazyLock<Vec<String>> =
        LazyLock::new(|| SYNONYMS.iter().filter_map(|(tag, _)| compound(tag)).collect());
    compound(word).is_some_and(|stem| TAGS.contains(&stem) || tags_for(&stem).next().is_some())
}

/// The simple class name and the method of `a.Foo#bar`, `Foo::bar` or `Foo.bar(x)`.
fn member(word: &str) -> Option<(&str, &str)> {
    let name = word.split('(').next()?;
    let called = || name.rsplit_once('.').filter(|_| name != word);
    let (class, method) = name.split_once('#').or_else(|| name.split_once("::")).or_else(called)?;
    Some((class.rsplit('.').next()?, method))
}

fn term(term: Term) -> Boxed {
    Box::new(TermQuery::new(term, IndexRecordOption::WithFreqs))
}

fn any(queries: impl IntoIterator<Item = Boxed>) -> Boxed {
    Box::new(BooleanQuery::union(queries.into_iter().collect()))
}

fn unscored(query: impl Query) -> Boxed {
    Box::new(ConstScoreQuery::new(Box::new(query), 0.0))
}
