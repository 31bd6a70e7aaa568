//! The dataset in charts.

use askama::Template;
use axum::{extract::State, response::Html};

use super::search::search_link;
use crate::{
    server::{App, Problem, problem::render},
    service::{
        snapshots::{self, SnapshotSummary},
        statistics::{self, GroupCount, Statistics},
    },
};

const MAX_BARS: usize = 15;

#[derive(Template)]
#[template(path = "dataset.html")]
struct DatasetPage {
    statistics: Statistics,
    snapshots: Vec<SnapshotSummary>,
}

impl DatasetPage {
    /// The charts by title. Each bar comes with its length in percent.
    fn charts(&self) -> Vec<(&'static str, Vec<(&GroupCount, u64)>)> {
        let Statistics { projects, tags, exceptions, years, lifetimes, critical_sizes, .. } = &self.statistics;
        let charts = [
            ("Projects", projects, MAX_BARS),
            ("Year of the fix", years, usize::MAX),
            ("Tags", tags, MAX_BARS),
            ("Exceptions", exceptions, 8),
            ("How long the bug lived", lifetimes, usize::MAX),
            ("Size of the critical change", critical_sizes, usize::MAX),
        ];
        let chart = |(title, shares, count)| {
            let most =
                Vec::<GroupCount>::as_slice(shares).iter().map(|share| share.count).max().filter(|most| *most > 0)?;
            Some((title, shares.iter().take(count).map(|share| (share, 100 * share.count / most)).collect()))
        };
        charts.into_iter().filter_map(chart).collect()
    }
}

pub async fn page(State(app): State<App>) -> Result<Html<String>, Problem> {
    render(
        &app.call(|app| {
            Ok(DatasetPage {
                statistics: statistics::compute(&app.service)?,
                snapshots: snapshots::list(&app.service)?,
            })
        })
        .await?,
    )
}
