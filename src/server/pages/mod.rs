//! The web app. Each page is a file here, a template in `web/templates`, and perhaps a script in `web/assets`.

mod change;
mod code;
mod commits;
mod dataset;
mod diff;
mod explorer;
mod explorer_examples;
mod facets;
mod files;
mod mining;
mod regression;
mod reproduce;
mod search;
mod timeline;
mod unfetched;

use axum::{Router, routing::get};

use super::App;

pub fn routes() -> Router<App> {
    Router::new()
        .route("/", get(search::page).post(search::submit))
        .route("/regressions/{id}", get(regression::page))
        .route("/regressions/{id}/files", get(files::page))
        .route("/regressions/{id}/timeline", get(timeline::page))
        .route("/mining", get(mining::page))
        .route("/mining/{id}", get(commits::page))
        .route("/reproduce", get(reproduce::page))
        .route("/dataset", get(dataset::page))
        .route("/explorer", get(explorer::page))
}
