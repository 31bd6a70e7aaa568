//! Search: the query language, and the tantivy index that answers it.

mod collect;
mod compile;
mod document;
mod filter;
mod index;
mod phrase;
mod query;
mod snippet;
mod trace;
mod words;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub(crate) use filter::tag_name;
pub(super) use index::{INDEX_ROWS, Index, STALE};
pub use query::{Query, QueryError};
pub use snippet::{Snippet, SnippetPart};
pub use words::stems;

use super::{
    REGRESSIONS, Store, StoreError, StoredRegression,
    protocol::{Request, Response},
};
use crate::model::RegressionId;

/// Ties are broken by the date of the fix and then by id, so pages neither overlap nor skip.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Sort {
    /// The best match first; without words to match, the newest.
    #[default]
    Relevance,
    /// By the date of the fix.
    Newest,
    Oldest,
    /// By the time from ric to rfc.
    LongestLived,
    ShortestLived,
    /// By the lines of ric's critical change. Those that have none yet come last.
    Smallest,
}

impl Sort {
    pub const ALL: [Self; 6] =
        [Self::Relevance, Self::Newest, Self::Oldest, Self::LongestLived, Self::ShortestLived, Self::Smallest];

    pub fn name(self) -> &'static str {
        ["relevance", "newest", "oldest", "longest-lived", "shortest-lived", "smallest"][self as usize]
    }
}

/// A stretch of a query's matches.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Selection {
    pub query: Query,
    pub sort: Sort,
    pub offset: usize,
    pub limit: usize,
}

impl Selection {
    pub fn all(query: Query) -> Self {
        Self { query, sort: Sort::default(), offset: 0, limit: usize::MAX }
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Matches {
    pub total: usize,
    pub ids: Vec<RegressionId>,
    pub facets: Facets,
}

/// By the name of a filter, its commonest values among all matches.
pub type Facets = BTreeMap<String, Vec<FacetCount>>;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct FacetCount {
    pub value: String,
    pub count: u64,
}

impl Store {
    /// Sees every write that was acknowledged before it.
    pub fn search(&self, selection: &Selection) -> Result<Matches, StoreError> {
        match self.link.call(Request::Search(selection.clone()))? {
            Response::Matches(matches) => Ok(matches),
            other => Err(other.into_error()),
        }
    }

    pub fn reindex(&self) -> Result<(), StoreError> {
        match self.link.call(Request::Reindex)? {
            Response::Written(_) => Ok(()),
            other => Err(other.into_error()),
        }
    }

    pub fn regressions(&self, ids: &[RegressionId]) -> Result<Vec<StoredRegression>, StoreError> {
        self.get_many(&REGRESSIONS, ids)
    }
}
