//! Asks the holder of the store to search.

use std::collections::BTreeMap;

use super::{
    error::StoreError,
    handle::Store,
    protocol::{StoreRequest, StoreResponse},
    search::{self, Matches, Query, SearchRequest, Snippet},
    stored::StoredRegression,
};
use crate::model::RegressionId;

impl Store {
    /// Runs a search. It sees every write that was acknowledged before it.
    pub fn search(&self, request: &SearchRequest) -> Result<Matches, StoreError> {
        match self.link.call(StoreRequest::Search(request.clone()))? {
            StoreResponse::Matches(matches) => Ok(matches),
            other => Err(other.into_error()),
        }
    }

    /// For each regression, the passage with the most of the query's words. None if the query has no words.
    pub fn snippets(&self, query: &Query, found: &[StoredRegression]) -> BTreeMap<RegressionId, Snippet> {
        search::snippets(query, found, &self.blobs)
    }

    pub fn reindex(&self) -> Result<(), StoreError> {
        match self.link.call(StoreRequest::Reindex)? {
            StoreResponse::Written(_) => Ok(()),
            other => Err(other.into_error()),
        }
    }
}
