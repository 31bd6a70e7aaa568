//! Asks the holder of the store to search.

use super::request::{Matches, SearchRequest};
use crate::store::{
    error::StoreError,
    handle::Store,
    protocol::{StoreRequest, StoreResponse},
};

impl Store {
    /// Runs a search. It sees every write that was acknowledged before it.
    pub fn search(&self, request: &SearchRequest) -> Result<Matches, StoreError> {
        match self.link.call(StoreRequest::Search(request.clone()))? {
            StoreResponse::Matches(matches) => Ok(matches),
            other => Err(other.into_error()),
        }
    }

    pub fn reindex(&self) -> Result<(), StoreError> {
        match self.link.call(StoreRequest::Reindex)? {
            StoreResponse::Written(_) => Ok(()),
            other => Err(other.into_error()),
        }
    }
}
