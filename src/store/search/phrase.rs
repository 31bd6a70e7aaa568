//! A phrase query that can be negated.
//!
//! tantivy 0.27 asks an excluded scorer about documents that it has already passed, and its phrase
//! scorer asserts that this never happens. Behind this wrapper it is only ever moved forward.

use tantivy::{
    DocId, DocSet, Score, SegmentReader,
    query::{EnableScoring, Explanation, PhraseQuery, Query, Scorer, Weight},
};

#[derive(Debug, Clone)]
pub(super) struct Forward<T>(pub T);

impl Query for Forward<PhraseQuery> {
    fn weight(&self, scoring: EnableScoring<'_>) -> tantivy::Result<Box<dyn Weight>> {
        Ok(Box::new(Forward(self.0.weight(scoring)?)))
    }
}

impl Weight for Forward<Box<dyn Weight>> {
    fn scorer(&self, reader: &SegmentReader, boost: Score) -> tantivy::Result<Box<dyn Scorer>> {
        Ok(Box::new(Forward(self.0.scorer(reader, boost)?)))
    }

    fn explain(&self, reader: &SegmentReader, doc: DocId) -> tantivy::Result<Explanation> {
        self.0.explain(reader, doc)
    }
}

impl DocSet for Forward<Box<dyn Scorer>> {
    fn advance(&mut self) -> DocId {
        self.0.advance()
    }

    fn seek(&mut self, target: DocId) -> DocId {
        if self.doc() < target { self.0.seek(target) } else { self.doc() }
    }

    fn doc(&self) -> DocId {
        self.0.doc()
    }

    fn size_hint(&self) -> u32 {
        self.0.size_hint()
    }
}

impl Scorer for Forward<Box<dyn Scorer>> {
    fn score(&mut self) -> Score {
        self.0.score()
    }
}
