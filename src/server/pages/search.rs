//! The search page. Its whole state is in its address.

use askama::Template;
use axum::{
    Form,
    extract::{Query as UrlQuery, State},
    http::StatusCode,
    response::{IntoResponse, Redirect, Response},
};
use serde::Deserialize;

use super::facets::{self, Facet};
use crate::{
    model::{ErrorKind, spelling},
    server::{App, Problem, problem::render, prose::prose, regressions::PAGE},
    service::{
        ServiceError,
        regressions::{self, SearchResults, parse_query},
    },
    store::search::{Query, SearchRequest, Sort},
};

const EXAMPLES: [&str; 7] = [
    "quality:core",
    "concurrency",
    "tag:io OR tag:socket",
    "exception:AssertionError",
    "race OR deadlock",
    "days:>1",
    "critical:<=2",
];

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct SearchPageQuery {
    q: String,
    sort: Sort,
    /// The number of the page, from 1.
    page: u32,
}

impl SearchPageQuery {
    fn link(&self, q: &str, page: u32) -> String {
        let mut pairs = url::form_urlencoded::Serializer::new(String::new());
        pairs.extend_pairs((!q.is_empty()).then_some(("q", q)));
        pairs.extend_pairs((self.sort != Sort::default()).then_some(("sort", self.sort.name())));
        pairs.extend_pairs((page > 1).then(|| ("page", page.to_string())));
        format!("/?{}", pairs.finish())
    }
}

pub fn search_link(query: &str) -> String {
    SearchPageQuery::default().link(query, 1)
}

/// The address of a search for one filter.
pub fn filter_link(name: &str, value: &str) -> String {
    search_link(&Query::filter(name, value))
}

#[derive(Default, Template)]
#[template(path = "search.html")]
struct SearchPage {
    address: SearchPageQuery,
    query: Query,
    results: SearchResults,
    /// Why the query was refused.
    refusal: Option<String>,
    facets: Vec<Facet>,
    is_store_empty: bool,
}

impl SearchPage {
    /// The address of this search, narrowed by one filter.
    fn filter_link(&self, name: &str, value: &str) -> String {
        let filter = Query::filter(name, value);
        let has_it = self.query.widened(&filter).is_some();
        self.address.link(&if has_it { self.address.q.clone() } else { self.query.narrowed(&filter) }, 1)
    }

    fn pages(&self) -> u32 {
        self.results.total.div_ceil(PAGE).try_into().unwrap_or(u32::MAX)
    }

    fn previous(&self) -> Option<String> {
        let SearchPageQuery { q, page, .. } = &self.address;
        (*page > 1).then(|| self.address.link(q, page - 1))
    }

    fn next(&self) -> Option<String> {
        let SearchPageQuery { q, page, .. } = &self.address;
        (*page < self.pages()).then(|| self.address.link(q, page + 1))
    }

    /// The query whose matches are shown.
    fn shown_query(&self) -> &str {
        self.results.relaxed.as_ref().unwrap_or(&self.address.q)
    }

    /// How many matches have no diffs and files.
    fn unfetched(&self) -> u64 {
        self.results.facets.get("fetched").into_iter().flatten().find(|it| it.value == "no").map_or(0, |it| it.count)
    }

    fn downloads(&self) -> [(&str, String); 3] {
        let q: String = url::form_urlencoded::byte_serialize(self.shown_query().as_bytes()).collect();
        [("CSV", "csv"), ("JSON Lines", "jsonl"), ("Parquet", "parquet")]
            .map(|(name, format)| (name, format!("/api/v1/dump?format={format}&q={q}")))
    }

    fn examples(&self) -> [(&str, String); EXAMPLES.len()] {
        EXAMPLES.map(|query| (query, self.address.link(query, 1)))
    }
}

pub async fn page(
    State(app): State<App>,
    UrlQuery(mut address): UrlQuery<SearchPageQuery>,
) -> Result<Response, Problem> {
    address.page = address.page.max(1);
    let text = address.q.clone();
    let sort = address.sort;
    let offset = (address.page as usize - 1).saturating_mul(PAGE);
    let found = app.call(move |App { service, .. }| {
        Ok(parse_query(&text).and_then(|query| {
            let request = SearchRequest { query, sort, offset, limit: PAGE };
            let results = regressions::search(service, &request)?;
            Ok(SearchPage {
                facets: facets::facets(service, &request.query, &results.facets)?,
                is_store_empty: results.total == 0 && regressions::is_empty(service)?,
                query: request.query,
                results,
                ..SearchPage::default()
            })
        }))
    });
    let page = match found.await? {
        Ok(page) => SearchPage { address, ..page },
        Err(error) => return refusal(address, error),
    };
    if page.address.page > page.pages().max(1) {
        return Ok(Redirect::to(&page.address.link(&page.address.q, page.pages())).into_response());
    }
    Ok(render(&page)?.into_response())
}

/// The form of the query, or that of the years.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct SearchForm {
    q: String,
    sort: Sort,
    from: Option<u16>,
    to: Option<u16>,
}

/// Leads to the address of a search. Of a long stack trace, that holds only what matters.
pub async fn submit(Form(SearchForm { q, sort, from, to }): Form<SearchForm>) -> Result<Response, Problem> {
    let address = SearchPageQuery { q, sort, page: 1 };
    let text = parse_query(&address.q).and_then(|query| match from.zip(to) {
        Some((from, to)) => facets::with_years(&query, from, to),
        None => Ok(query.into()),
    });
    match text {
        Ok(text) => Ok(Redirect::to(&address.link(&text, 1)).into_response()),
        Err(error) => refusal(address, error),
    }
}

/// Shows what is wrong with a query under its box, where it can be corrected.
fn refusal(address: SearchPageQuery, error: ServiceError) -> Result<Response, Problem> {
    if error.kind() == ErrorKind::Environment {
        return Err(error.into());
    }
    let page = SearchPage { address, refusal: Some(error.to_string()), ..SearchPage::default() };
    Ok((StatusCode::BAD_REQUEST, render(&page)?).into_response())
}

/// A number of days, as one would say it.
pub fn lifetime(days: i64) -> String {
    match days {
        ..=0 => "less than a day".into(),
        1 => "1 day".into(),
        2..=60 => format!("{days} days"),
        61..=729 => format!("{} months", days * 12 / 365),
        _ => format!("{:.1} years", days as f64 / 365.25),
    }
}
