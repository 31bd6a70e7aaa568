//! Figures for Prometheus.

use std::time::Duration;

use axum::{
    extract::State,
    http::header,
    response::{IntoResponse, Response},
};
use prometheus_client::{
    encoding::text::encode,
    metrics::{family::Family, gauge::Gauge, histogram::Histogram},
    registry::Registry,
};
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{App, Problem};
use crate::service::{jobs::JobState, statistics};

const BUCKETS: [f64; 5] = [0.005, 0.025, 0.1, 0.5, 2.5];
/// The library writes OpenMetrics, whose gauges and histograms are also valid in this older format.
const MEDIA_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

type Labels<const N: usize> = [(&'static str, String); N];

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(get_metrics))
}

/// The durations of requests, by route and status. A route is a pattern, so no client can make the list grow.
#[derive(Clone)]
pub struct RequestDurations(Family<Labels<2>, Histogram>);

impl Default for RequestDurations {
    fn default() -> Self {
        Self(Family::new_with_constructor(|| Histogram::new(BUCKETS)))
    }
}

impl RequestDurations {
    pub fn observe(&self, route: String, status: u16, duration: Duration) {
        self.0.get_or_create(&[("route", route), ("status", status.to_string())]).observe(duration.as_secs_f64());
    }
}

/// Gauges that differ in the value of one label.
fn gauges(label: &'static str, counts: impl IntoIterator<Item = (String, i64)>) -> Family<Labels<1>, Gauge> {
    let gauges = Family::<_, Gauge>::default();
    for (value, count) in counts {
        gauges.get_or_create(&[(label, value)]).set(count);
    }
    gauges
}

/// Metrics in the text format of Prometheus, also at `/metrics`
#[utoipa::path(get, path = "/metrics", tag = "server",
    responses((status = OK, description = "The metrics", content_type = "text/plain", body = String)))]
pub async fn get_metrics(State(app): State<App>) -> Result<Response, Problem> {
    let (statistics, jobs) = app.call(|app| Ok((statistics::compute(&app.service)?, app.jobs.unfinished()))).await?;
    let regressions = statistics.statuses.into_iter().map(|share| (share.label, share.count as i64));
    let jobs = [("queued", JobState::Queued), ("running", JobState::Running)]
        .map(|(name, state)| (name.to_owned(), jobs.iter().filter(|job| job.state == state).count() as i64));
    let mut registry = Registry::with_prefix("regminer");
    registry.register("regressions", "Regressions that are not withdrawn", gauges("status", regressions));
    registry.register("jobs", "Unfinished jobs", gauges("state", jobs));
    registry.register("request_duration_seconds", "The time until a response starts", app.durations.0.clone());
    let mut text = String::new();
    encode(&mut text, &registry).map_err(Problem::fault)?;
    Ok(([(header::CONTENT_TYPE, MEDIA_TYPE)], text).into_response())
}
