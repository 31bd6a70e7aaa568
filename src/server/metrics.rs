//! Figures for Prometheus.

use std::{
    collections::BTreeMap,
    fmt::Write,
    sync::{Mutex, PoisonError},
    time::Instant,
};

use axum::{
    extract::{MatchedPath, Request, State},
    http::header,
    middleware::Next,
    response::{IntoResponse, Response},
};
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{App, Problem};
use crate::service::jobs::JobState;

const BUCKETS: [f64; 6] = [0.005, 0.025, 0.1, 0.5, 2.5, f64::INFINITY];

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(get_metrics))
}

/// By route and status. A route is a pattern, so no client can make the list grow.
#[derive(Default)]
pub struct Requests(Mutex<BTreeMap<(String, u16), Histogram>>);

#[derive(Default, Clone)]
struct Histogram {
    within: [u64; BUCKETS.len()],
    seconds: f64,
}

pub async fn count(State(app): State<App>, request: Request, next: Next) -> Response {
    let route = request.extensions().get::<MatchedPath>().map_or("none", MatchedPath::as_str).to_owned();
    let start = Instant::now();
    let response = next.run(request).await;
    let seconds = start.elapsed().as_secs_f64();
    let mut requests = app.requests.0.lock().unwrap_or_else(PoisonError::into_inner);
    let histogram = requests.entry((route, response.status().as_u16())).or_default();
    histogram.seconds += seconds;
    histogram.within.iter_mut().zip(BUCKETS).for_each(|(count, bound)| *count += u64::from(seconds <= bound));
    response
}

/// Metrics in the text format of Prometheus, also at `/metrics`
#[utoipa::path(get, path = "/metrics", tag = "server",
    responses((status = OK, description = "The metrics", content_type = "text/plain", body = String)))]
pub async fn get_metrics(State(app): State<App>) -> Result<Response, Problem> {
    let (statistics, jobs) = app.call(|app| Ok((app.service.statistics()?, app.jobs.unfinished()))).await?;
    let mut text = String::from(
        "# HELP regminer_regressions Regressions that are not withdrawn.\n# TYPE regminer_regressions gauge\n",
    );
    for share in statistics.statuses {
        let _ = writeln!(text, "regminer_regressions{{status=\"{}\"}} {}", share.label, share.count);
    }
    text += "# HELP regminer_jobs Unfinished jobs.\n# TYPE regminer_jobs gauge\n";
    for (name, state) in [("queued", JobState::Queued), ("running", JobState::Running)] {
        let _ = writeln!(
            text,
            "regminer_jobs{{state=\"{name}\"}} {}",
            jobs.iter().filter(|job| job.state == state).count()
        );
    }
    let name = "regminer_request_duration_seconds";
    let _ = writeln!(text, "# HELP {name} The time until a response starts.\n# TYPE {name} histogram");
    let requests = app.requests.0.lock().unwrap_or_else(PoisonError::into_inner).clone();
    for ((route, status), Histogram { within, seconds }) in requests {
        let labels = format!("route=\"{route}\",status=\"{status}\"");
        for (count, bound) in within.iter().zip(BUCKETS) {
            let _ =
                writeln!(text, "{name}_bucket{{{labels},le=\"{}\"}} {count}", bound.to_string().replace("inf", "+Inf"));
        }
        let _ =
            writeln!(text, "{name}_sum{{{labels}}} {seconds}\n{name}_count{{{labels}}} {}", within[BUCKETS.len() - 1]);
    }
    Ok(([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text).into_response())
}
