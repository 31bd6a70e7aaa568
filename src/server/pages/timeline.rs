//! The commits that the search for a regression visited.

use std::collections::HashMap;

use askama::Template;
use axum::{
    extract::{Path, State},
    response::Html,
};

use crate::{
    model::{Basis, Point, Record, Timeline, Version},
    server::{App, Problem, problem::render},
    service::regressions,
};

#[derive(Template)]
#[template(path = "timeline.html")]
struct TimelinePage {
    record: Record,
    timeline: Timeline,
}

/// One commit, however often it was visited.
struct Dot<'a> {
    /// Its last visit, whose verdict counts.
    point: &'a Point,
    /// The place of its first visit among the points.
    first: usize,
    is_inferred: bool,
    /// The versions that it is.
    roles: String,
    /// The year, if this is its first commit.
    year: Option<String>,
}

impl Dot<'_> {
    /// The CSS class of its verdict.
    fn tone(&self) -> &'static str {
        match &self.point.outcome {
            outcome if outcome.is_pass() => "pass",
            outcome if outcome.shows_bug() => "fail",
            _ => "unknown",
        }
    }
}

impl TimelinePage {
    /// The commits, oldest first.
    fn dots(&self) -> Vec<Dot<'_>> {
        let mut dots = HashMap::new();
        for (first, point) in self.timeline.points.iter().enumerate() {
            let roles = Version::ALL.into_iter().filter(|version| self.record.commit(*version) == point.commit);
            let roles = roles.map(Version::name).collect::<Vec<_>>().join(" = ");
            let dot = dots.entry(point.commit).or_insert(Dot { point, first, is_inferred: true, roles, year: None });
            dot.point = point;
            dot.is_inferred = dot.is_inferred && point.basis == Basis::Inferred;
        }
        let mut dots: Vec<_> = dots.into_values().collect();
        // Rebased commits share a date. Among them the versions keep their order, and the rest that of the search,
        // which goes from newer to older.
        let order = [Some(Version::Wc), Some(Version::Ric), None, Some(Version::Buggy), Some(Version::Rfc)];
        dots.sort_by_cached_key(|dot| {
            let version = Version::ALL.into_iter().find(|version| self.record.commit(*version) == dot.point.commit);
            (dot.point.date, order.iter().position(|place| *place == version), std::cmp::Reverse(dot.first))
        });
        let mut last = None;
        for dot in &mut dots {
            let year = Some(dot.point.date.strftime("%Y").to_string());
            dot.year = year.clone().filter(|_| std::mem::replace(&mut last, year.clone()) != year);
        }
        dots
    }

    fn probes(&self) -> usize {
        self.timeline.points.iter().filter(|point| point.basis == Basis::Probed).count()
    }
}

pub async fn page(State(app): State<App>, Path(id): Path<String>) -> Result<Html<String>, Problem> {
    let page = app.call_on(id, |service, id| {
        Ok(TimelinePage {
            record: regressions::get(service, id)?.record,
            timeline: regressions::timeline(service, id)?,
        })
    });
    render(&page.await?)
}
