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

struct Chart<'a> {
    title: &'static str,
    /// Each with its length in percent.
    bars: Vec<(&'a GroupCount, u64)>,
    /// How many of the bars are shown before the chart is unfolded.
    shown: usize,
    /// How many regressions are in none of the bars, and why. None where one may be in several.
    left_out: Option<(u64, &'static str)>,
}

impl Chart<'_> {
    fn has_long_labels(&self) -> bool {
        self.bars.iter().any(|(group, _)| group.label.len() > 14)
    }
}

impl DatasetPage {
    fn charts(&self) -> Vec<Chart<'_>> {
        let Statistics { total, projects, tags, exceptions, years, lifetimes, critical_sizes, .. } = &self.statistics;
        let charts = [
            ("Projects", projects, MAX_BARS, None),
            ("Year of the fix", years, usize::MAX, Some("have no date")),
            ("Tags", tags, MAX_BARS, None),
            ("Exceptions", exceptions, MAX_BARS, None),
            ("How long the bug lived", lifetimes, usize::MAX, Some("have no dates that tell how long")),
            ("Size of the critical change", critical_sizes, usize::MAX, Some("have no critical change yet")),
        ];
        let mut drawn = Vec::new();
        for (title, groups, shown, why) in charts {
            let counts = || groups.iter().map(|group| group.count);
            let Some(most) = counts().max().filter(|most| *most > 0) else { continue };
            let left_out = Some(total.saturating_sub(counts().sum())).filter(|count| *count > 0).zip(why);
            let bars = groups.iter().map(|group| (group, (100 * group.count).div_ceil(most))).collect();
            drawn.push(Chart { title, bars, shown, left_out });
        }
        drawn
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
