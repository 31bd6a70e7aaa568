//! Routes that find and read regressions.

use axum::{
    Json,
    extract::{Path, Query, State},
    http::StatusCode,
};
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{App, Problem};
use crate::{
    model::{Entry, Timeline},
    service::{
        regressions::{self, SearchResults, parse_query},
        statistics::{self, Statistics},
    },
    store::search::{SearchRequest, Sort},
};

pub const PAGE: usize = 20;
const MAX_LIMIT: usize = 1000;

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(search_regressions))
        .routes(routes!(search_by_body))
        .routes(routes!(get_regression))
        .routes(routes!(get_timeline))
        .routes(routes!(get_statistics))
}

#[derive(Deserialize, IntoParams, ToSchema)]
#[into_params(parameter_in = Query)]
struct SearchParameters {
    /// Words, phrases, AND, OR, NOT and filters, up to 4096 bytes; or a stack trace. None lists all.
    q: Option<String>,
    #[param(default = 20, maximum = 1000)]
    limit: Option<usize>,
    #[param(default = 0)]
    offset: Option<usize>,
    sort: Option<Sort>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub struct RegressionPath {
    /// The regression's id, or a unique prefix of it.
    pub id: String,
}

/// Search regressions
#[utoipa::path(get, path = "/regressions", tag = "regressions", params(SearchParameters),
    responses((status = OK, description = "A page of matches", body = SearchResults)))]
async fn search_regressions(
    State(app): State<App>,
    Query(SearchParameters { q, limit, offset, sort }): Query<SearchParameters>,
) -> Result<Json<SearchResults>, Problem> {
    let limit = limit.unwrap_or(PAGE);
    if limit > MAX_LIMIT {
        let detail = format!("limit is at most {MAX_LIMIT}; fetch the rest with offset");
        return Err(Problem::new(StatusCode::BAD_REQUEST, detail));
    }
    let query = parse_query(&q.unwrap_or_default())?;
    let selection = SearchRequest { query, sort: sort.unwrap_or_default(), offset: offset.unwrap_or(0), limit };
    app.call(move |app| regressions::search(&app.service, &selection)).await.map(Json)
}

/// Search regressions, with a query that is too long for an address
///
/// A stack trace may have 1 MiB. This only reads, and needs no token.
#[utoipa::path(post, path = "/search", tag = "regressions",
    request_body(content = SearchParameters, example = json!({"q": "java.io.EOFException: at a.Reader.next(Reader.java:12)"})),
    responses((status = OK, description = "A page of matches", body = SearchResults)))]
async fn search_by_body(
    app: State<App>,
    Json(parameters): Json<SearchParameters>,
) -> Result<Json<SearchResults>, Problem> {
    search_regressions(app, Query(parameters)).await
}

/// A regression's record
#[utoipa::path(get, path = "/regressions/{id}", tag = "regressions", params(RegressionPath),
    responses((status = OK, description = "The record", body = Entry)))]
async fn get_regression(State(app): State<App>, Path(path): Path<RegressionPath>) -> Result<Json<Entry>, Problem> {
    app.call(move |app| Ok(regressions::find(&app.service, &path.id)?.entry())).await.map(Json)
}

/// The probes that found a regression
#[utoipa::path(get, path = "/regressions/{id}/timeline", tag = "regressions", params(RegressionPath),
    responses((status = OK, description = "The timeline", body = Timeline)))]
async fn get_timeline(State(app): State<App>, Path(path): Path<RegressionPath>) -> Result<Json<Timeline>, Problem> {
    app.call_on(path.id, regressions::timeline).await.map(Json)
}

/// How many regressions there are, and of which kinds
#[utoipa::path(get, path = "/statistics", tag = "regressions",
    responses((status = OK, description = "The counts", body = Statistics)))]
async fn get_statistics(State(app): State<App>) -> Result<Json<Statistics>, Problem> {
    app.call(|app| statistics::compute(&app.service)).await.map(Json)
}
