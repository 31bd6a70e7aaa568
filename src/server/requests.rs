//! The request log, and the durations of requests for the metrics.

use std::time::Instant;

use axum::{
    extract::{MatchedPath, Request, State},
    middleware::Next,
    response::Response,
};

use super::App;

/// Logs each request once its response starts. The query and the headers are left out, as they may hold secrets.
pub async fn record(State(app): State<App>, request: Request, next: Next) -> Response {
    let route = request.extensions().get::<MatchedPath>().map_or("none", MatchedPath::as_str).to_owned();
    let method = request.method().clone();
    let path = format!("{:.200}", request.uri().path());
    let start = Instant::now();
    let response = next.run(request).await;
    let duration = start.elapsed();
    let status = response.status().as_u16();
    tracing::info!(%method, %path, status, millis = duration.as_millis(), "request");
    app.durations.observe(route, status, duration);
    response
}
