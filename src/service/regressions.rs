//! Finding and reading regressions.

use std::collections::BTreeMap;

use serde::Serialize;
use utoipa::ToSchema;

use super::{Service, ServiceError};
use crate::{
    model::{ErrorKind, Record, RegressionId, Timeline, Version},
    store::{
        StoreError, StoredRegression,
        search::{FacetCount, Query, Selection, Snippet, Sort},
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

pub fn parse_query(text: &str) -> Result<Query, ServiceError> {
    Ok(text.parse().map_err(StoreError::Query)?)
}

impl Service {
    pub fn search(&self, selection: &Selection) -> Result<SearchResults, ServiceError> {
        let Some(store) = self.existing_store()? else { return Ok(SearchResults::default()) };
        let matches = store.search(selection)?;
        let found = store.regressions(&matches.ids)?;
        Ok(SearchResults {
            total: matches.total,
            facets: matches.facets,
            snippets: store.snippets(&selection.query, &found),
            hits: found.into_iter().map(|stored| stored.record).collect(),
        })
    }

    /// The first matches of a query, in the order of search.
    pub fn matching(&self, query: &str, limit: usize) -> Result<Vec<StoredRegression>, ServiceError> {
        let selection = Selection { query: parse_query(query)?, sort: Sort::default(), offset: 0, limit };
        let Some(store) = self.existing_store()? else { return Ok(Vec::new()) };
        Ok(store.regressions(&store.search(&selection)?.ids)?)
    }

    /// `id` is as the user gave it: a present or former id, perhaps shortened.
    pub fn regression(&self, id: &str) -> Result<StoredRegression, ServiceError> {
        let id = id.parse()?;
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
