//! The dataset in numbers.

use serde::Serialize;
use utoipa::ToSchema;

use super::{
    Service, ServiceError,
    regressions::{self, parse_query},
};
use crate::store::search::{FacetCount, Query, SearchRequest};

const LIFETIMES: [(&str, &str); 6] = [
    ("Under a day", "days:0"),
    ("Up to a week", "days:1..7"),
    ("Up to a month", "days:8..30"),
    ("Up to a year", "days:31..365"),
    ("Up to 3 years", "days:366..1095"),
    ("Longer", "days:>1095"),
];
const SIZES: [(&str, &str); 5] = [
    ("1 or 2 lines", "critical:<=2"),
    ("3 to 5", "critical:3..5"),
    ("6 to 10", "critical:6..10"),
    ("11 to 30", "critical:11..30"),
    ("More", "critical:>30"),
];

/// Of the regressions that are not withdrawn. Projects, tags and exceptions come commonest first.
#[derive(Debug, Serialize, ToSchema)]
pub struct Statistics {
    pub total: u64,
    pub projects: Vec<GroupCount>,
    pub tags: Vec<GroupCount>,
    pub exceptions: Vec<GroupCount>,
    pub statuses: Vec<GroupCount>,
    /// By the year of the fix, oldest first.
    pub years: Vec<GroupCount>,
    /// From ric to rfc.
    pub lifetimes: Vec<GroupCount>,
    /// By the lines of ric's critical change.
    pub critical_sizes: Vec<GroupCount>,
}

#[derive(Debug, Serialize, ToSchema)]
#[schema(as = Share)]
pub struct GroupCount {
    pub label: String,
    pub count: u64,
    /// The search that finds them.
    pub query: String,
}

pub fn compute(service: &Service) -> Result<Statistics, ServiceError> {
    let count = |query: &str| {
        regressions::search(service, &SearchRequest { limit: 0, ..SearchRequest::all(parse_query(query)?) })
    };
    let share = |label: &str, query: &str| {
        Ok::<_, ServiceError>(GroupCount {
            label: label.into(),
            count: count(query)?.total as u64,
            query: query.into(),
        })
    };
    let all = count("")?;
    let facet = |name: &str| -> Vec<_> {
        let share =
            |FacetCount { value, count }| GroupCount { query: Query::filter(name, &value), label: value, count };
        all.facets.get(name).into_iter().flatten().cloned().map(share).collect()
    };
    Ok(Statistics {
        total: all.total as u64,
        projects: facet("project"),
        tags: facet("tag"),
        exceptions: facet("exception"),
        statuses: facet("status"),
        years: facet("year"),
        lifetimes: LIFETIMES.iter().map(|(label, query)| share(label, query)).collect::<Result<_, _>>()?,
        critical_sizes: SIZES.iter().map(|(label, query)| share(label, query)).collect::<Result<_, _>>()?,
    })
}
