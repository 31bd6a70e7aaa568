//! Finding and reading regressions.

use std::collections::BTreeMap;

use serde::Serialize;
use utoipa::ToSchema;

use super::{Service, ServiceError, numbers::FixOrder};
use crate::{
    dataset::{SortedFile, SortedFileWriter},
    model::{ErrorKind, Record, RegressionId, Timeline, Version},
    store::{
        StoreError, StoredRegression,
        search::{FacetCount, Matches, Query, SearchRequest, Snippet, Sort},
    },
};

#[derive(Debug, thiserror::Error)]
pub enum LookupError {
    #[error("{0} has no timeline, as it was not mined here; `regminer mine --fix` on its project makes one")]
    NoTimeline(RegressionId),
    #[error("{0} has no file or folder {1:?}; another version may have it")]
    NoFile(Version, String),
}

impl LookupError {
    pub fn kind(&self) -> ErrorKind {
        ErrorKind::NotFound
    }
}

#[derive(Debug, Default, Serialize, ToSchema)]
pub struct SearchResults {
    /// The number of matches on all pages.
    pub total: usize,
    pub hits: Vec<Record>,
    /// By the name of a filter, its commonest values among all matches.
    pub facets: BTreeMap<String, Vec<FacetCount>>,
    /// By the id of a hit, the passage that matched the query's words.
    #[schema(value_type = BTreeMap<String, Snippet>)]
    pub snippets: BTreeMap<RegressionId, Snippet>,
}

/// [`SearchResults`] of any size, with the same JSON.
#[derive(Serialize)]
pub struct LongSearchResults {
    pub total: usize,
    /// By rank.
    pub hits: SortedFile<usize, Record>,
    pub facets: BTreeMap<String, Vec<FacetCount>>,
    pub snippets: BTreeMap<RegressionId, Snippet>,
}

pub fn parse_query(text: &str) -> Result<Query, ServiceError> {
    Ok(text.parse().map_err(StoreError::Query)?)
}

impl Service {
    /// One page of a search. Its hits are all held in memory.
    pub fn search(&self, request: &SearchRequest) -> Result<SearchResults, ServiceError> {
        let Some(store) = self.existing_store()? else { return Ok(SearchResults::default()) };
        let matches = store.search(request)?;
        let found = store.regressions(&matches.ids)?;
        Ok(SearchResults {
            total: matches.total,
            facets: matches.facets,
            snippets: store.snippets(&request.query, &found),
            hits: found.into_iter().map(|stored| stored.record).collect(),
        })
    }

    /// A search whose hits may be all regressions.
    pub fn long_search(&self, request: &SearchRequest) -> Result<LongSearchResults, ServiceError> {
        let Matches { total, ids, facets } = self.matches(request)?;
        let ranks = places(&ids);
        let mut hits = SortedFileWriter::new(&self.settings().cache);
        let mut snippets = BTreeMap::new();
        let mut unread = self.load(ranks.keys().copied().collect())?;
        loop {
            let page = unread.by_ref().take(256).collect::<Result<Vec<_>, _>>()?;
            if page.is_empty() {
                return Ok(LongSearchResults { total, hits: hits.finish()?, facets, snippets });
            }
            snippets.extend(self.store()?.snippets(&request.query, &page));
            page.iter().try_for_each(|stored| hits.push(ranks[&stored.record.id], &stored.record))?;
        }
    }

    fn matches(&self, request: &SearchRequest) -> Result<Matches, ServiceError> {
        Ok(self.existing_store()?.map(|store| store.search(request)).transpose()?.unwrap_or_default())
    }

    /// The first few matches of a query, in the order of search.
    pub fn matching(&self, query: &str, limit: usize) -> Result<Vec<StoredRegression>, ServiceError> {
        let request = SearchRequest { query: parse_query(query)?, sort: Sort::default(), offset: 0, limit };
        self.load(self.matches(&request)?.ids)?.collect()
    }

    /// The ids of all matches of a query, in the order of search.
    pub fn matching_ids(&self, query: &str) -> Result<Vec<RegressionId>, ServiceError> {
        Ok(self.matches(&SearchRequest::all(parse_query(query)?))?.ids)
    }

    /// All matches of a query in the order of their ids, in which the store is read fastest.
    pub(super) fn all_matching(
        &self,
        query: &str,
    ) -> Result<impl Iterator<Item = Result<StoredRegression, ServiceError>> + use<>, ServiceError> {
        let mut ids = self.matching_ids(query)?;
        ids.sort_unstable();
        self.load(ids)
    }

    /// The ids of all matches of a query by project, oldest fix first.
    pub(super) fn ids_by_fix(&self, query: &str) -> Result<Vec<RegressionId>, ServiceError> {
        let places = self.all_matching(query)?.map(|stored| Ok(FixOrder::of(&stored?.record)));
        let mut places = places.collect::<Result<Vec<_>, ServiceError>>()?;
        places.sort_unstable();
        Ok(places.into_iter().map(|place| place.id).collect())
    }

    /// The regressions with these ids, read a few at a time. Those that are gone are left out.
    pub(super) fn load(
        &self,
        ids: Vec<RegressionId>,
    ) -> Result<impl Iterator<Item = Result<StoredRegression, ServiceError>> + use<>, ServiceError> {
        let regressions = self.existing_store()?.map(|store| store.stream_regressions(ids));
        Ok(regressions.into_iter().flatten().map(|stored| Ok(stored?)))
    }

    /// As [`Self::load`], and much faster for many ids that are not sorted. The key is the place in `ids`.
    pub fn load_in_order(&self, ids: &[RegressionId]) -> Result<SortedFile<usize, StoredRegression>, ServiceError> {
        let places = places(ids);
        let mut sorted = SortedFileWriter::new(&self.settings().cache);
        for stored in self.load(places.keys().copied().collect())? {
            let stored = stored?;
            sorted.push(places[&stored.record.id], &stored)?;
        }
        Ok(sorted.finish()?)
    }

    /// `id` is as the user gave it: a present or former id, perhaps shortened.
    pub fn regression(&self, id: &str) -> Result<StoredRegression, ServiceError> {
        let id = id.parse().map_err(StoreError::MalformedId)?;
        match self.existing_store()? {
            Some(store) => Ok(store.regression(&id)?),
            None => Err(StoreError::UnknownId(id).into()),
        }
    }

    pub fn timeline(&self, id: &str) -> Result<Timeline, ServiceError> {
        let stored = self.regression(id)?;
        Ok(self.store()?.timeline(&stored)?.ok_or(LookupError::NoTimeline(stored.record.id))?)
    }
}

/// The place of each id in the list.
fn places(ids: &[RegressionId]) -> BTreeMap<RegressionId, usize> {
    ids.iter().copied().zip(0..).collect()
}
