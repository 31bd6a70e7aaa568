//! Finding and reading regressions.

use std::collections::BTreeMap;

use serde::Serialize;
use utoipa::ToSchema;

use super::{Service, ServiceError, error::LookupError, numbers::FixOrder};
use crate::{
    dataset::{SortedFile, SortedFileWriter},
    model::{Record, RegressionId, Timeline},
    store::{
        IDS, IdPrefix, StoreError, StoredRegression,
        search::{FacetCount, Matches, Query, Relaxation, SearchRequest, Snippet, Sort},
    },
};

const FEW_MATCHES: usize = 5;

#[derive(Debug, Default, Serialize, ToSchema)]
pub struct SearchResults {
    /// The number of matches on all pages.
    pub total: usize,
    pub hits: Vec<Record>,
    /// By the name of a filter, its commonest values among all matches. Years are in the order of time.
    pub facets: BTreeMap<String, Vec<FacetCount>>,
    /// By the id of a hit, the passage that matched the query's words.
    #[schema(value_type = BTreeMap<String, Snippet>)]
    pub snippets: BTreeMap<RegressionId, Snippet>,
    /// Sentences on the parts of the query that match nothing, and on what may have been meant.
    pub hints: Vec<String>,
    /// If few or no regressions have all the words of a question: the query for any of them, which these are the results of.
    pub relaxed: Option<String>,
}

/// [`SearchResults`] of any size, with the same JSON.
#[derive(Serialize)]
pub struct LongSearchResults {
    pub total: usize,
    /// The hits by rank.
    pub hits: SortedFile<usize, Record>,
    pub facets: BTreeMap<String, Vec<FacetCount>>,
    pub snippets: BTreeMap<RegressionId, Snippet>,
    pub hints: Vec<String>,
    pub relaxed: Option<String>,
}

pub fn parse_query(text: &str) -> Result<Query, ServiceError> {
    Ok(text.parse().map_err(StoreError::Query)?)
}

/// One page of a search. Its hits are all held in memory.
pub fn search(service: &Service, request: &SearchRequest) -> Result<SearchResults, ServiceError> {
    let Some(store) = service.existing_store()? else { return Ok(SearchResults::default()) };
    let (Matches { total, ids, facets, hints }, relaxed) = closest_matches(service, request)?;
    let found = store.regressions(&ids)?;
    Ok(SearchResults {
        total,
        facets,
        snippets: store.snippets(relaxed.as_ref().unwrap_or(&request.query), &found),
        hits: found.into_iter().map(|stored| stored.record).collect(),
        hints,
        relaxed: relaxed.map(String::from),
    })
}

/// Whether the store holds no regression, not even a withdrawn one.
pub fn is_empty(service: &Service) -> Result<bool, ServiceError> {
    Ok(service.existing_store()?.is_none_or(|store| store.iter(&IDS, "").next().is_none()))
}

/// The matches of a search, or those of its relaxed query, which is then given too. That is used if nothing has all the
/// words, or if few have all those of a sentence: these are mostly huge changes that have them by chance.
///
/// Only a person who reads the hits wants that, so commands that act on the matches never get it.
fn closest_matches(service: &Service, request: &SearchRequest) -> Result<(Matches, Option<Query>), ServiceError> {
    let exact = matches(service, request)?;
    let relaxation = (exact.total < FEW_MATCHES).then(|| request.query.relaxed()).flatten();
    let Some(Relaxation { query, sentence }) = relaxation else { return Ok((exact, None)) };
    // Filters are left aside, or choosing one on the page could bring more results.
    let has_few =
        |query| Ok(matches(service, &SearchRequest { limit: 0, ..SearchRequest::all(query) })?.total < FEW_MATCHES);
    if exact.total > 0 && !sentence.map_or(Ok::<_, ServiceError>(false), has_few)? {
        return Ok((exact, None));
    }
    let closest = matches(service, &SearchRequest { query: query.clone(), ..request.clone() })?;
    Ok(if closest.total <= exact.total { (exact, None) } else { (closest, Some(query)) })
}

/// A search whose hits may be all regressions.
pub fn long_search(service: &Service, request: &SearchRequest) -> Result<LongSearchResults, ServiceError> {
    let (Matches { total, ids, facets, hints }, relaxed) = closest_matches(service, request)?;
    let ranks = places(&ids);
    let mut hits = SortedFileWriter::new(&service.settings().cache);
    let mut snippets = BTreeMap::new();
    let mut unread = load(service, ranks.keys().copied().collect())?;
    loop {
        let page = unread.by_ref().take(256).collect::<Result<Vec<_>, _>>()?;
        if page.is_empty() {
            let relaxed = relaxed.map(String::from);
            return Ok(LongSearchResults { total, hits: hits.finish()?, facets, snippets, hints, relaxed });
        }
        snippets.extend(service.store()?.snippets(relaxed.as_ref().unwrap_or(&request.query), &page));
        page.iter().try_for_each(|stored| hits.push(ranks[&stored.record.id], &stored.record))?;
    }
}

fn matches(service: &Service, request: &SearchRequest) -> Result<Matches, ServiceError> {
    Ok(service.existing_store()?.map(|store| store.search(request)).transpose()?.unwrap_or_default())
}

/// The first few matches of a query, in the order of search.
pub fn matching(service: &Service, query: &str, limit: usize) -> Result<Vec<StoredRegression>, ServiceError> {
    let request = SearchRequest { query: parse_query(query)?, sort: Sort::default(), offset: 0, limit };
    load(service, matches(service, &request)?.ids)?.collect()
}

/// The ids of all matches of a query, in the order of search.
pub(super) fn matching_ids(service: &Service, query: &str) -> Result<Vec<RegressionId>, ServiceError> {
    Ok(matches(service, &SearchRequest::all(parse_query(query)?))?.ids)
}

/// All matches of a query in the order of their ids, in which the store is read fastest.
pub(super) fn all_matching(
    service: &Service,
    query: &str,
) -> Result<impl Iterator<Item = Result<StoredRegression, ServiceError>> + use<>, ServiceError> {
    let mut ids = matching_ids(service, query)?;
    ids.sort_unstable();
    load(service, ids)
}

/// The ids of all matches of a query by project, oldest fix first.
pub(super) fn ids_by_fix(service: &Service, query: &str) -> Result<Vec<RegressionId>, ServiceError> {
    let places = all_matching(service, query)?.map(|stored| Ok(FixOrder::of(&stored?.record)));
    let mut places = places.collect::<Result<Vec<_>, ServiceError>>()?;
    places.sort_unstable();
    Ok(places.into_iter().map(|place| place.id).collect())
}

/// The regressions with these ids, read a few at a time. Those that are gone are left out.
pub(super) fn load(
    service: &Service,
    ids: Vec<RegressionId>,
) -> Result<impl Iterator<Item = Result<StoredRegression, ServiceError>> + use<>, ServiceError> {
    let regressions = service.existing_store()?.map(|store| store.stream_regressions(ids));
    Ok(regressions.into_iter().flatten().map(|stored| Ok(stored?)))
}

/// As [`load`], and much faster for many ids that are not sorted. The key is the place in `ids`.
pub fn load_in_order(
    service: &Service,
    ids: &[RegressionId],
) -> Result<SortedFile<usize, StoredRegression>, ServiceError> {
    let places = places(ids);
    let mut sorted = SortedFileWriter::new(&service.settings().cache);
    for stored in load(service, places.keys().copied().collect())? {
        let stored = stored?;
        sorted.push(places[&stored.record.id], &stored)?;
    }
    Ok(sorted.finish()?)
}

/// The id that text from a user stands for. Commands and routes call this once, and pass the id on.
pub fn resolve(service: &Service, text: &str) -> Result<RegressionId, ServiceError> {
    Ok(find(service, text)?.record.id)
}

/// The regression that text from a user names: a present or former id, perhaps shortened.
pub fn find(service: &Service, text: &str) -> Result<StoredRegression, ServiceError> {
    by_prefix(service, text.parse().map_err(StoreError::MalformedId)?)
}

/// The regression that has this id, or had it before it moved to another.
pub fn get(service: &Service, id: RegressionId) -> Result<StoredRegression, ServiceError> {
    by_prefix(service, id.into())
}

fn by_prefix(service: &Service, prefix: IdPrefix) -> Result<StoredRegression, ServiceError> {
    match service.existing_store()? {
        Some(store) => Ok(store.regression(&prefix)?),
        None => Err(StoreError::UnknownId(prefix).into()),
    }
}

pub fn timeline(service: &Service, id: RegressionId) -> Result<Timeline, ServiceError> {
    let stored = get(service, id)?;
    Ok(service.store()?.timeline(&stored)?.ok_or(LookupError::NoTimeline(stored.record.id))?)
}

/// The place of each id in the list.
fn places(ids: &[RegressionId]) -> BTreeMap<RegressionId, usize> {
    ids.iter().copied().zip(0..).collect()
}
