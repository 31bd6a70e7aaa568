//! One pass over the matches that counts them, orders them and tallies their facets.

use std::{cmp::Reverse, collections::BTreeMap};

use tantivy::{
    DocId, Score, SegmentOrdinal, SegmentReader,
    collector::{Collector, SegmentCollector},
    columnar::{Column, StrColumn},
};

use super::{
    document::Fields,
    field::NumberField,
    request::{FacetCount, Facets, Matches, SearchRequest, Sort},
};
use crate::model::RegressionId;

/// How many values a facet lists. A search that asks for no hits is there to count, and gets all.
const FACET_VALUES: usize = 30;

/// A match's sort key: the chosen order, then the newest fix, then the id. The smallest comes first.
type Rank = (i64, i64, RegressionId);

pub(super) struct MatchCollector<'a>(pub &'a SearchRequest);

impl Collector for MatchCollector<'_> {
    type Fruit = Matches;
    type Child = SegmentMatches;

    fn for_segment(&self, _: SegmentOrdinal, segment: &SegmentReader) -> tantivy::Result<SegmentMatches> {
        let column = |number: NumberField| segment.fast_fields().i64(number.name());
        let facets = segment.fast_fields().str(Fields::FACETS)?;
        Ok(SegmentMatches {
            sort: self.0.sort,
            id: column(NumberField::Id)?,
            fixed: column(NumberField::Fixed)?,
            lived: column(NumberField::Seconds)?,
            critical: column(NumberField::Critical)?,
            counts: vec![0; facets.as_ref().map_or(0, |facets| facets.num_terms())],
            facets,
            docs: Vec::new(),
            firsts: Vec::new(),
        })
    }

    fn requires_scoring(&self) -> bool {
        self.0.sort == Sort::Relevance
    }

    fn merge_fruits(&self, segments: Vec<SegmentMatches>) -> tantivy::Result<Matches> {
        let mut ranks = Vec::new();
        let mut counts = BTreeMap::<String, u64>::new();
        let total = segments.iter().map(|segment| segment.docs.len()).sum();
        let end = self.0.offset.saturating_add(self.0.limit);
        for segment in segments {
            ranks.extend(segment.ranks(end));
            let Some(facets) = &segment.facets else { continue };
            let mut labels = facets.dictionary().stream()?;
            while labels.advance() {
                if let Some(count @ 1..) = segment.counts.get(labels.term_ord() as usize) {
                    *counts.entry(String::from_utf8_lossy(labels.key()).into_owned()).or_default() += count;
                }
            }
        }
        if end < ranks.len() {
            ranks.select_nth_unstable(end);
            ranks.truncate(end);
        }
        ranks.sort_unstable();
        let ids = ranks.into_iter().skip(self.0.offset).map(|(_, _, id)| id).collect();
        let facets = commonest(counts, if self.0.limit == 0 { usize::MAX } else { FACET_VALUES });
        Ok(Matches { total, ids, facets, hints: Vec::new() })
    }
}

fn commonest(counts: BTreeMap<String, u64>, most: usize) -> Facets {
    let mut facets = Facets::new();
    for (label, count) in counts {
        if let Some((name, value)) = label.split_once(':') {
            facets.entry(name.to_owned()).or_default().push(FacetCount { value: value.to_owned(), count });
        }
    }
    for (_, values) in facets.iter_mut().filter(|(name, _)| *name != "year") {
        values.sort_by_key(|value| Reverse(value.count));
        values.truncate(most);
    }
    facets
}

pub(super) struct SegmentMatches {
    sort: Sort,
    id: Column<i64>,
    fixed: Column<i64>,
    lived: Column<i64>,
    critical: Column<i64>,
    facets: Option<StrColumn>,
    /// The number of matches for each facet in this segment's dictionary.
    counts: Vec<u64>,
    docs: Vec<DocId>,
    /// The first part of the rank of each of `docs`.
    firsts: Vec<i64>,
}

impl SegmentCollector for SegmentMatches {
    type Fruit = Self;

    fn collect(&mut self, doc: DocId, score: Score) {
        let value = |column: &Column<i64>| column.first(doc).unwrap_or_default();
        let first = match self.sort {
            // Rounded, as the last bits of a sum depend on the segment that it was made in.
            Sort::Relevance => (score * -1000.0) as i64,
            Sort::Newest => -value(&self.fixed),
            Sort::Oldest => value(&self.fixed),
            Sort::LongestLived => self.lived.first(doc).map_or(i64::MAX, |seconds| -seconds),
            Sort::ShortestLived => self.lived.first(doc).unwrap_or(i64::MAX),
            Sort::Smallest => self.critical.first(doc).unwrap_or(i64::MAX),
        };
        self.docs.push(doc);
        self.firsts.push(first);
    }

    fn harvest(mut self) -> Self {
        if let Some(facets) = &self.facets {
            let column = facets.ords();
            let mut rows = Vec::new();
            let mut ordinals = Vec::new();
            for docs in self.docs.chunks(256) {
                rows.clear();
                docs.iter().for_each(|doc| rows.extend(column.index.value_row_ids(*doc)));
                ordinals.resize(rows.len(), 0);
                column.values.get_vals(&rows, &mut ordinals);
                ordinals.iter().for_each(|ordinal| self.counts[*ordinal as usize] += 1);
            }
        }
        self
    }
}

impl SegmentMatches {
    /// The ranks of the matches that can be among the first `count`.
    /// Each part of a rank is read only where the earlier parts tie.
    fn ranks(&self, count: usize) -> impl Iterator<Item = Rank> {
        let value = |column: &Column<i64>, doc| column.first(doc).unwrap_or_default();
        let by_first = smallest(self.firsts.iter().copied().zip(self.docs.iter().copied()).collect(), count);
        let by_date = smallest(by_first.map(|(first, doc)| ((first, -value(&self.fixed, doc)), doc)).collect(), count);
        by_date.map(move |((first, date), doc)| (first, date, RegressionId(value(&self.id, doc).to_be_bytes())))
    }
}

/// The documents with the `count` smallest keys, and all that tie with them.
fn smallest<K: Ord + Copy>(keyed: Vec<(K, DocId)>, count: usize) -> impl Iterator<Item = (K, DocId)> {
    let mut keys: Vec<_> = keyed.iter().map(|(key, _)| *key).collect();
    let last = (count < keys.len()).then(|| *keys.select_nth_unstable(count).1);
    keyed.into_iter().filter(move |(key, _)| last.is_none_or(|last| *key <= last))
}
