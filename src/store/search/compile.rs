//! Turns a parsed query into tantivy's.

use std::{collections::BTreeSet, ops::Bound};

use tantivy::{
    Searcher, Term,
    query::{
        AllQuery, BooleanQuery, BoostQuery, ConstScoreQuery, EmptyQuery, Occur, PhraseQuery, Query, RangeQuery,
        TermQuery,
    },
    schema::IndexRecordOption,
};

use super::{
    document::Fields,
    field::TextField,
    filter::HASHES,
    node::{Filter, QueryNode},
    phrase::Forward,
    synonyms::tags_for,
    words::{compound, stems},
};
use crate::store::{blobs::Blobs, error::StoreError, id_prefix::IdPrefix, stored::StoredRegression};

/// The fewest digits of a word that is also tried as a hash. With fewer, words such as "face" would match by chance.
const HASH_DIGITS: usize = 7;
const SIMILAR_TERMS: usize = 25;

type Boxed = Box<dyn Query>;

pub(super) struct QueryCompiler<'a> {
    pub fields: &'a Fields,
    pub searcher: &'a Searcher,
    pub blobs: &'a Blobs,
    pub regression: &'a dyn Fn(&IdPrefix) -> Result<StoredRegression, StoreError>,
}

impl QueryCompiler<'_> {
    pub fn compile(&self, node: &QueryNode) -> Result<Boxed, StoreError> {
        Ok(match node {
            QueryNode::All(nodes) => self.all(nodes)?,
            QueryNode::Any(nodes) => any(nodes.iter().map(|node| self.compile(node)).collect::<Result<Vec<_>, _>>()?),
            QueryNode::Not(_) => self.all(std::slice::from_ref(node))?,
            QueryNode::Word(word) => self.word(word),
            QueryNode::Phrase(Some(field), text) => self.phrase(&[*field], &stems(text)),
            QueryNode::Phrase(None, text) => self.phrase(&TextField::ALL, &stems(text)),
            QueryNode::Filter(Filter::Value(name, value)) => unscored(term(self.fields.label(name, value))),
            QueryNode::Filter(Filter::Prefix(names, digits)) => unscored(self.hash(names, digits)),
            QueryNode::Filter(Filter::Range(number, range)) => {
                let bound = |value: &i64| Bound::Included(self.fields.number(*number, *value));
                unscored(RangeQuery::new(bound(range.start()), bound(range.end())))
            }
            QueryNode::Filter(Filter::Similar(id)) => self.similar(&(self.regression)(id)?)?,
        })
    }

    /// The intersection. Negated nodes are subtracted, which avoids walking through all that they do not match.
    fn all(&self, nodes: &[QueryNode]) -> Result<Boxed, StoreError> {
        let clause = |node: &QueryNode| match node {
            QueryNode::Not(node) => self.compile(node).map(|query| (Occur::MustNot, query)),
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
        let mut ways = vec![self.phrase(&TextField::ALL, &parts)];
        let whole = compound(word);
        if parts.len() > 1 {
            ways.push(self.phrase(&TextField::ALL, whole.as_slice()));
        }
        for tag in whole.iter().flat_map(|stem| tags_for(stem)) {
            ways.push(self.phrase(&[TextField::Tag], &stems(tag)));
        }
        // The class of `Foo#bar()` may be among the paths, and its method in a diff.
        if let Some((class, method)) = member(word) {
            let both = [class, method].map(|name| self.phrase(&TextField::ALL, &stems(name)));
            ways.push(Box::new(BooleanQuery::intersection(both.into())));
        }
        if word.len() >= HASH_DIGITS && word.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            ways.push(Box::new(ConstScoreQuery::new(self.hash(HASHES, &word.to_lowercase()), 100.0)));
        }
        any(ways)
    }

    fn phrase(&self, texts: &[TextField], stems: &[String]) -> Boxed {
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
            let first = self.fields.label(name, digits);
            let beyond = self.fields.label(name, &format!("{digits}g"));
            Box::new(RangeQuery::new(Bound::Included(first), Bound::Excluded(beyond))) as Boxed
        }))
    }

    /// The query for others that share a regression's rarest words. A word that most regressions hold says nothing.
    fn similar(&self, stored: &StoredRegression) -> Result<Boxed, StoreError> {
        let mut terms = BTreeSet::from([self.fields.label("ric", &stored.record.ric.to_string())]);
        for text in [TextField::Message, TextField::Test, TextField::Failure, TextField::Path, TextField::Tag] {
            let words = text.values(stored, self.blobs).into_iter().flat_map(|value| stems(&value));
            terms.extend(words.filter(|stem| stem.len() > 1).map(|stem| self.fields.word(text, &stem)));
        }
        // Replaced documents count in both figures until their segment is merged.
        let documents: u64 = self.searcher.segment_readers().iter().map(|segment| u64::from(segment.max_doc())).sum();
        let mut shared = Vec::new();
        for word in terms {
            let frequency = self.searcher.doc_freq(&word)?;
            if (2..=(documents / 2).max(2)).contains(&frequency) {
                shared.push((frequency, word));
            }
        }
        shared.sort();
        let rarest = shared.into_iter().take(SIMILAR_TERMS).map(|(_, word)| term(word));
        let itself = term(self.fields.id(stored.record.id));
        Ok(Box::new(BooleanQuery::new(vec![(Occur::Must, any(rarest)), (Occur::MustNot, itself)])))
    }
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
