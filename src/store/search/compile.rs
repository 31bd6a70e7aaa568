//! Turns a parsed query into tantivy's.

use std::{collections::BTreeSet, ops::Bound};

use tantivy::{
    Searcher, Term,
    query::{
        AllQuery, BooleanQuery, BoostQuery, ConstScoreQuery, DisjunctionMaxQuery, EmptyQuery, Occur, PhraseQuery,
        Query, RangeQuery, TermQuery,
    },
    schema::IndexRecordOption,
};

use super::{
    clues::ClueKind,
    document::Fields,
    field::TextField,
    filter::HASHES,
    kinds::Kind,
    node::{Filter, QueryNode},
    phrase::Forward,
    synonyms::tags_for,
    trace::Trace,
    words::{compound, stems},
};
use crate::store::{blobs::Blobs, error::StoreError, id_prefix::IdPrefix, stored::StoredRegression};

/// The fewest digits of a word that is also tried as a hash. With fewer, words such as "face" would match by chance.
const HASH_DIGITS: usize = 7;
const SIMILAR_TERMS: usize = 25;
/// How much a word's other fields add to its best one. A sum would let one word outweigh several.
const OTHER_FIELDS: f32 = 0.3;
/// The scores of what is certain. No sum of words reaches them.
const OF_KIND: f32 = 20.0;
const OF_TEST: f32 = 1000.0;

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
            QueryNode::Kind(kind) => self.kind(kind),
            QueryNode::Trace(trace) => self.trace(trace),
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
            ways.push(scored(self.hash(HASHES, &word.to_lowercase()), 100.0));
        }
        best(ways)
    }

    fn kind(&self, kind: &Kind) -> Boxed {
        let labels = any(kind.labels.iter().map(|(name, value)| term(self.fields.label(name, value))));
        let phrases = best(kind.phrases.iter().map(|phrase| self.phrase(&TextField::PROSE, &stems(phrase))));
        any([scored(labels, OF_KIND), phrases])
    }

    /// What shares a test, a method or a class with the trace. Its exceptions decide only if it has none of those.
    fn trace(&self, trace: &Trace) -> Boxed {
        let clue = |kind: ClueKind, name: &str| term(self.fields.clue(&kind.of(name)));
        let mut places = Vec::new();
        for (depth, method) in (0u8..).zip(&trace.methods) {
            let name = &method.qualified();
            places.extend([name, &method.simple()].map(|name| scored(clue(ClueKind::Test, name), OF_TEST)));
            let clues = [
                (ClueKind::Faulty, &**name, 2.0),
                (ClueKind::Changed, name, 1.0),
                (ClueKind::Class, method.outer_class(), 0.3),
            ];
            let nearness = 4.0 / (4.0 + f32::from(depth));
            places.extend(clues.map(|(kind, name, weight)| boosted(clue(kind, name), weight * nearness)));
        }
        let thrown = any(trace.exceptions.iter().map(|name| scored(clue(ClueKind::Thrown, name), OF_KIND)));
        let words = trace.message.iter().map(|word| boosted(self.phrase(&TextField::PROSE, &stems(word)), 0.3));
        let message = any(words.chain([self.phrase(&[TextField::Failure], &stems(&trace.message.join(" ")))]));
        let clauses = match places.is_empty() {
            true => vec![(Occur::Must, thrown), (Occur::Should, message)],
            false => vec![(Occur::Must, any(places)), (Occur::Should, thrown), (Occur::Should, message)],
        };
        Box::new(BooleanQuery::new(clauses))
    }

    fn phrase(&self, texts: &[TextField], stems: &[String]) -> Boxed {
        best(texts.iter().map(|text| {
            let mut terms: Vec<Term> = stems.iter().map(|stem| self.fields.word(*text, stem)).collect();
            let query: Boxed = match terms.len() {
                0 => Box::new(EmptyQuery),
                1 => term(terms.remove(0)),
                _ => Box::new(Forward(PhraseQuery::new(terms))),
            };
            boosted(query, text.weight())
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
        for text in [
            TextField::Message,
            TextField::Test,
            TextField::Failure,
            TextField::Method,
            TextField::Path,
            TextField::Tag,
        ] {
            let words = text.values(stored, self.blobs).flat_map(|value| stems(&value));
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

/// As [`any`], with the score of the best and a share of the others'.
fn best(queries: impl IntoIterator<Item = Boxed>) -> Boxed {
    Box::new(DisjunctionMaxQuery::with_tie_breaker(queries.into_iter().collect(), OTHER_FIELDS))
}

fn boosted(query: Boxed, weight: f32) -> Boxed {
    Box::new(BoostQuery::new(query, weight))
}

fn scored(query: Boxed, score: f32) -> Boxed {
    Box::new(ConstScoreQuery::new(query, score))
}

fn unscored(query: impl Query) -> Boxed {
    scored(Box::new(query), 0.0)
}
