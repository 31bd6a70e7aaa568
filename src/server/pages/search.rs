//! The search page. Its whole state is in its address.

use askama::Template;
use axum::{
    extract::{Query as UrlQuery, State},
    http::StatusCode,
    response::{IntoResponse, Redirect, Response},
};
use serde::Deserialize;

use crate::{
    model::{ErrorKind, spelling},
    server::{App, Problem, problem::render, prose::prose, regressions::PAGE},
    service::regressions::{self, SearchResults, parse_query},
    store::search::{Query, SearchRequest, Sort},
};

/// The facets, in the order shown.
const FACETS: [(&str, &str); 9] = [
    ("quality", "Quality"),
    ("doubt", "Doubt"),
    ("tag", "Tag"),
    ("project", "Project"),
    ("exception", "Exception"),
    ("mark", "Mark"),
    ("year", "Fixed in"),
    ("jdk", "JDK"),
    ("status", "Status"),
];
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

#[derive(Template)]
#[template(path = "search.html")]
struct SearchPage {
    address: SearchPageQuery,
    query: Query,
    results: SearchResults,
    /// Why the query was refused.
    refusal: Option<String>,
    facets: Vec<(&'static str, Vec<Choice>)>,
}

/// A facet's value. Its link adds the filter, or takes it away if it is chosen.
struct Choice {
    value: String,
    count: u64,
    link: String,
    is_chosen: bool,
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

    fn downloads(&self) -> [(&str, String); 3] {
        let q: String = url::form_urlencoded::byte_serialize(self.address.q.as_bytes()).collect();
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
    let found = app.call(move |app| {
        Ok(parse_query(&text).and_then(|query| {
            let selection = SearchRequest { query, sort, offset, limit: PAGE };
            Ok((regressions::search(&app.service, &selection)?, selection.query))
        }))
    });
    let mut page = SearchPage {
        address,
        query: Query::default(),
        results: SearchResults::default(),
        refusal: None,
        facets: Vec::new(),
    };
    match found.await? {
        Ok((results, query)) => {
            page.facets = facets(&page.address, &query, &results);
            page.results = results;
            page.query = query;
        }
        // Shown under the box, where it can be corrected.
        Err(error) if error.kind() != ErrorKind::Environment => page.refusal = Some(error.to_string()),
        Err(error) => return Err(error.into()),
    }
    if page.address.page > page.pages().max(1) {
        return Ok(Redirect::to(&page.address.link(&page.address.q, page.pages())).into_response());
    }
    Ok((if page.refusal.is_some() { StatusCode::BAD_REQUEST } else { StatusCode::OK }, render(&page)?).into_response())
}

fn facets(address: &SearchPageQuery, query: &Query, results: &SearchResults) -> Vec<(&'static str, Vec<Choice>)> {
    let facet = |(name, title): (&str, &'static str)| {
        let choices = results.facets.get(name)?.iter().map(|counted| {
            let filter = Query::filter(name, &counted.value);
            let without = query.widened(&filter);
            let is_chosen = without.is_some();
            let link = address.link(&without.unwrap_or_else(|| query.narrowed(&filter)), 1);
            Choice { value: counted.value.clone(), count: counted.count, link, is_chosen }
        });
        Some((title, choices.collect()))
    };
    FACETS.into_iter().filter_map(facet).collect()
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
