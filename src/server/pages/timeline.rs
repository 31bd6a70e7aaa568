//! The commits that the search for a regression visited.

use std::{
    cmp::Reverse,
    collections::{HashMap, HashSet},
};

use askama::Template;
use axum::{
    extract::{Path, State},
    response::Html,
};

use super::unfetched::UnfetchedPage;
use crate::{
    model::{Basis, Phase, Point, Record, Timeline, Version},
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

/// What is drawn for one commit, or for several.
enum Place<'a> {
    Visited(Dot<'a>),
    /// So many commits in a row at which the test was not tried.
    Gap(usize),
}

impl TimelinePage {
    /// The commits, oldest first.
    fn places(&self) -> Vec<Place<'_>> {
        let mut dots = HashMap::new();
        for (first, point) in self.timeline.points.iter().enumerate() {
            let roles = Version::ALL.into_iter().filter(|version| self.record.commit(*version) == point.commit);
            let roles = roles.map(Version::name).collect::<Vec<_>>().join(" = ");
            let dot = dots.entry(point.commit).or_insert(Dot { point, first, is_inferred: true, roles, year: None });
            dot.point = point;
            dot.is_inferred = dot.is_inferred && point.basis == Basis::Inferred;
        }
        // Rebased commits share a date. Among them the versions keep their order, and the rest that of the search,
        // which goes from newer to older.
        let order = [Some(Version::Wc), Some(Version::Ric), None, Some(Version::Buggy), Some(Version::Rfc)];
        let key = |commit, date, first| {
            let version = Version::ALL.into_iter().find(|version| self.record.commit(*version) == commit);
            (date, order.iter().position(|place| *place == version), Reverse(first))
        };
        let unvisited = self.timeline.between.iter().filter(|it| !dots.contains_key(&it.commit));
        let mut commits: Vec<_> = unvisited.map(|it| (key(it.commit, it.date, 0), None)).collect();
        commits.extend(dots.into_values().map(|dot| (key(dot.point.commit, dot.point.date, dot.first), Some(dot))));
        commits.sort_by_key(|(key, _)| *key);

        let mut places = Vec::new();
        let mut last_year = None;
        for (_, dot) in commits {
            match (dot, places.last_mut()) {
                (None, Some(Place::Gap(count))) => *count += 1,
                (None, _) => places.push(Place::Gap(1)),
                (Some(dot), _) => {
                    let year = dot.point.date.strftime("%Y").to_string();
                    let is_new = last_year.replace(year.clone()).as_ref() != Some(&year);
                    places.push(Place::Visited(Dot { year: is_new.then_some(year), ..dot }));
                }
            }
        }
        places
    }

    fn visited(&self) -> usize {
        HashSet::<_>::from_iter(self.timeline.points.iter().map(|point| point.commit)).len()
    }

    /// Whether the history was searched, which it is not for an entry that names its four versions.
    fn was_searched(&self) -> bool {
        self.timeline.points.iter().any(|point| point.phase == Phase::Sweep)
    }

    fn is_catalogued(&self) -> bool {
        self.timeline.points.iter().any(|point| point.basis == Basis::Catalogued)
    }

    fn probes(&self) -> usize {
        self.timeline.points.iter().filter(|point| point.basis == Basis::Probed).count()
    }
}

pub async fn page(State(app): State<App>, Path(id): Path<String>) -> Result<Html<String>, Problem> {
    let page = app.call_on(id, |service, id| {
        let stored = regressions::get(service, id)?;
        Ok(match service.store()?.timeline(&stored)? {
            Some(timeline) => render(&TimelinePage { record: stored.record, timeline }),
            None => render(&UnfetchedPage { stored, tab: "timeline" }),
        })
    });
    page.await?
}
