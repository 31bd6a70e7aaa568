//! Tells why a part of a query matches nothing, and what may have been meant.

use std::collections::BTreeSet;

use tantivy::Searcher;

use super::{
    document::Fields,
    filter::FILTERS,
    kinds::{self, KIND_TAGS},
    node::{Filter, QueryNode},
};

/// The filters whose values are not known before the index is asked.
const OPEN_FILTERS: [&str; 4] = ["tag", "project", "exception", "snapshot"];
/// Up to this many values are listed, if none is close to the one asked for.
const MAX_LISTED: usize = 20;
const MAX_HINTS: usize = 5;

/// `has_matches` is whether the query as a whole found anything.
pub(super) fn hints(
    root: &QueryNode,
    has_matches: bool,
    fields: &Fields,
    searcher: &Searcher,
) -> tantivy::Result<Vec<String>> {
    let mut hints = Vec::new();
    let mut pending = vec![root];
    while let Some(node) = pending.pop().filter(|_| hints.len() < MAX_HINTS) {
        match node {
            QueryNode::All(nodes) | QueryNode::Any(nodes) => pending.extend(nodes.iter().rev()),
            QueryNode::Not(node) => pending.push(node),
            QueryNode::Filter(Filter::Value(name, value))
                if OPEN_FILTERS.contains(name) && searcher.doc_freq(&fields.label(name, value))? == 0 =>
            {
                hints.push(unknown_value(name, value, &values(name, fields, searcher)?));
            }
            QueryNode::Word(word) if !has_matches => hints.extend(unknown_filter(word)),
            QueryNode::Kind(kind) if !has_matches => hints.extend(kind.broader.map(|tag| {
                let name = kind.names[0];
                let nearest = if name == "deadlock" { format!("tag:{tag} verdict:hang") } else { format!("tag:{tag}") };
                format!("`{name}` finds only regressions that are known to be of that kind; `{nearest}` finds more.")
            })),
            _ => {}
        }
    }
    Ok(hints)
}

fn values(name: &str, fields: &Fields, searcher: &Searcher) -> tantivy::Result<BTreeSet<String>> {
    let mut values = BTreeSet::new();
    for segment in searcher.segment_readers() {
        let index = segment.inverted_index(fields.label(name, "").field())?;
        let mut labels = index.terms().range().ge(format!("{name}:")).lt(format!("{name};")).into_stream()?;
        while labels.advance() {
            values.insert(String::from_utf8_lossy(&labels.key()[name.len() + 1..]).into_owned());
        }
    }
    Ok(values)
}

fn unknown_value(name: &str, value: &str, known: &BTreeSet<String>) -> String {
    let kinds = KIND_TAGS.into_iter().filter(|kind| name == "tag" && *kind != value);
    let advice = match closest(value, known.iter().map(String::as_str).chain(kinds)) {
        _ if name == "tag" && kinds::named(value).is_some() => {
            format!(" The word `{value}` finds more than a tag does.")
        }
        Some(meant) => format!(" Did you mean `{name}:{meant}`?"),
        None if known.is_empty() => format!(" There is no {name} yet."),
        None if known.len() <= MAX_LISTED => {
            format!(" There are: {}.", Vec::from_iter(known.iter().cloned()).join(", "))
        }
        None => String::new(),
    };
    format!("No regression has `{name}:{value:.100}`.{advice}")
}

fn unknown_filter(word: &str) -> Option<String> {
    let (name, value) = word.split_once([':', '='])?;
    if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphabetic() || c == '-') || value.starts_with([':', '/']) {
        return None;
    }
    let meant =
        closest(&name.to_lowercase(), FILTERS.split(' ')).map(|meant| format!(" Did you mean `{meant}:{value:.100}`?"));
    Some(format!("`{word:.100}` is no filter, so it was searched for as a word.{}", meant.unwrap_or_default()))
}

/// The known text that is a typing error away, or else the shortest that holds `text`.
fn closest<'a>(text: &str, known: impl Iterator<Item = &'a str> + Clone) -> Option<&'a str> {
    let tolerance = 1 + text.len() / 6;
    let alike = known.clone().filter(|other| other.len().abs_diff(text.len()) <= tolerance);
    let nearest = alike.map(|other| (strsim::osa_distance(text, other), other)).min();
    let longer = || known.filter(|other| text.len() > 2 && other.contains(text)).min_by_key(|other| other.len());
    nearest.filter(|(distance, _)| *distance <= tolerance).map(|(_, other)| other).or_else(longer)
}
