//! The filters beside a search's results. Values of one facet add up, and different facets narrow each other.

use std::ops::RangeInclusive;

use crate::{
    service::{
        Service, ServiceError,
        regressions::{self, parse_query},
    },
    store::search::{FacetCount, Facets, KIND_TAGS, Query, SearchRequest},
};

/// The facets, in the order shown.
const FACETS: [(&str, &str); 11] = [
    ("quality", "Quality"),
    ("doubt", "Doubt"),
    ("tag", "Tag"),
    ("kind", "Kind"),
    ("project", "Project"),
    ("verdict", "Verdict"),
    ("exception", "Exception"),
    ("mark", "Mark"),
    (YEAR, "Fixed in"),
    ("jdk", "JDK"),
    ("status", "Status"),
];
const YEAR: &str = "year";
const MAX_CHOICES: usize = 100;

pub struct Facet {
    name: &'static str,
    pub title: &'static str,
    pub choices: Vec<Choice>,
}

/// A facet's value, with the number of matches that have it if the facet's own filter is left aside.
pub struct Choice {
    pub value: String,
    pub count: u64,
    pub is_chosen: bool,
    /// The query with this value too, or without it if it is chosen.
    pub toggled: String,
}

impl Facet {
    /// For the facet of years, the first and the last that are chosen, or else the first and the last.
    pub fn years(&self) -> Option<[&String; 2]> {
        let chosen = || self.choices.iter().filter(|choice| choice.is_chosen);
        let ends = [chosen().next().or(self.choices.first())?, chosen().next_back().or(self.choices.last())?];
        (self.name == YEAR && self.choices.len() > 1).then(|| ends.map(|choice| &choice.value))
    }
}

/// `counts` are those of the query itself.
pub fn facets(service: &Service, query: &Query, counts: &Facets) -> Result<Vec<Facet>, ServiceError> {
    let mut facets = Vec::new();
    for (name, title) in FACETS {
        let (chosen, rest, counted) = match query.take_values(&[name]) {
            None => (Vec::new(), query.clone(), counts.get(name).cloned()),
            Some((chosen, rest)) => {
                let request = SearchRequest { limit: 0, ..SearchRequest::all(parse_query(&rest)?) };
                let counted = regressions::search(service, &request)?.facets.remove(name);
                (chosen, request.query, counted)
            }
        };
        let choices = choices(name, &chosen, &rest, counted.unwrap_or_default());
        facets.extend((!choices.is_empty()).then_some(Facet { name, title, choices }));
    }
    Ok(facets)
}

/// The query with a range of years in place of those that it has.
pub fn with_years(query: &Query, from: u16, to: u16) -> Result<String, ServiceError> {
    let rest = query.take_values(&[YEAR]).map_or(Ok(query.clone()), |(_, rest)| parse_query(&rest))?;
    Ok(rest.narrowed(&format!("{YEAR}:{}..{}", from.min(to), from.max(to))))
}

fn choices(name: &str, written: &[String], rest: &Query, mut counted: Vec<FacetCount>) -> Vec<Choice> {
    // A range, or a project's name without its owner, stands for the values that it covers.
    let covers = |written: &String, value: &str| {
        let is_within = years(written).zip(value.parse().ok()).is_some_and(|(years, year)| years.contains(&year));
        is_within
            || [value, value.rsplit('/').next().unwrap_or(value)].iter().any(|it| it.eq_ignore_ascii_case(written))
    };
    let unknown = written.iter().filter(|written| !counted.iter().any(|it| covers(written, &it.value)));
    let unknown: Vec<_> = unknown.cloned().collect();
    let is_chosen = |value: &str| written.iter().any(|written| covers(written, value));
    let chosen: Vec<_> = counted.iter().map(|it| it.value.clone()).filter(|it| is_chosen(it)).chain(unknown).collect();
    counted.retain(|it| name != "tag" || is_chosen(&it.value) || !KIND_TAGS.contains(&it.value.as_str()));
    let listed = counted.into_iter().enumerate().filter(|(place, it)| *place < MAX_CHOICES || is_chosen(&it.value));
    let choice = |(_, FacetCount { value, count })| {
        let mut values = chosen.clone();
        values.retain(|other| *other != value);
        let is_chosen = values.len() < chosen.len();
        values.extend((!is_chosen).then(|| value.clone()));
        let toggled =
            if values.is_empty() { rest.clone().into() } else { rest.narrowed(&Query::filter_of_any(name, &values)) };
        Choice { value, count, is_chosen, toggled }
    };
    listed.map(choice).collect()
}

fn years(range: &str) -> Option<RangeInclusive<u16>> {
    let (from, to) = range.split_once("..")?;
    Some(from.parse().ok()?..=to.parse().ok()?)
}
