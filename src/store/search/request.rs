//! What a search asks for, and what it finds.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::query::Query;
use crate::model::RegressionId;

/// The order of matches. Ties are broken by the date of the fix and then by id, so pages neither overlap nor skip.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Sort {
    /// The best match first; without words to match, the newest.
    #[default]
    Relevance,
    /// By the date of the fix.
    Newest,
    Oldest,
    /// By the time from ric to rfc. Those whose time is unknown come last.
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

/// A query, an order, and which page of the matches is wanted.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SearchRequest {
    pub query: Query,
    pub sort: Sort,
    pub offset: usize,
    pub limit: usize,
}

impl SearchRequest {
    pub fn all(query: Query) -> Self {
        Self { query, sort: Sort::default(), offset: 0, limit: usize::MAX }
    }
}

/// The ids on the page that was asked for, and counts over all pages.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Matches {
    pub total: usize,
    pub ids: Vec<RegressionId>,
    pub facets: Facets,
    /// Sentences on the parts of the query that match nothing.
    pub hints: Vec<String>,
}

/// By the name of a filter, its commonest values among all matches. Years are in the order of time.
pub type Facets = BTreeMap<String, Vec<FacetCount>>;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct FacetCount {
    pub value: String,
    pub count: u64,
}
