//! The passage of a regression that shows why it matched.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use tantivy::snippet::collapse_overlapped_ranges;
use utoipa::ToSchema;

use super::{
    field::TextField,
    node::QueryNode,
    query::Query,
    synonyms::tags_for,
    words::{Seeker, compound, stems},
};
use crate::{
    model::RegressionId,
    store::{blobs::Blobs, stored::StoredRegression},
};

/// A snippet's bytes from its first match on.
const LENGTH: usize = 140;
/// Its bytes before that match.
const LEAD: usize = 60;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Snippet {
    /// Where it is from: `message`, `test`, `failure`, `critical-method`, `method`, `path`, `tag`, `project`, `comment`,
    /// `summary` or `diff`.
    pub field: String,
    /// Plain text, never markup.
    pub parts: Vec<SnippetPart>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct SnippetPart {
    pub text: String,
    pub matched: bool,
}

/// The best passage of each regression that has any of the query's words.
pub fn snippets(query: &Query, found: &[StoredRegression], blobs: &Blobs) -> BTreeMap<RegressionId, Snippet> {
    let mut best = BTreeMap::<_, (usize, Snippet)>::new();
    for text in TextField::ALL {
        let mut wanted = BTreeSet::new();
        query.root.iter().for_each(|root| gather(root, text, &mut wanted));
        let mut seeker = Seeker::new(&wanted);
        for stored in found {
            let id = stored.record.id;
            let most = |best: &BTreeMap<_, (usize, _)>| best.get(&id).map_or(0, |(most, _)| *most);
            // Diffs are expensive to read, and the last resort.
            if most(&best) >= wanted.len() || text == TextField::Diff && most(&best) > 0 {
                continue;
            }
            for value in text.values(stored, blobs) {
                if let Some((distinct, parts)) = passage(&value, &mut seeker)
                    && distinct > most(&best)
                {
                    best.insert(id, (distinct, Snippet { field: text.name().into(), parts }));
                    if distinct == wanted.len() {
                        break;
                    }
                }
            }
        }
    }
    best.into_iter().map(|(id, (_, snippet))| (id, snippet)).collect()
}

fn gather(node: &QueryNode, text: TextField, wanted: &mut BTreeSet<String>) {
    let found: Vec<String> = match node {
        QueryNode::All(nodes) | QueryNode::Any(nodes) => {
            return nodes.iter().for_each(|node| gather(node, text, wanted));
        }
        QueryNode::Word(word) => {
            let whole = compound(word);
            let tags = whole.iter().filter(|_| text == TextField::Tag).flat_map(|stem| tags_for(stem)).flat_map(stems);
            tags.chain(stems(word)).chain(whole.clone()).collect()
        }
        QueryNode::Phrase(field, phrase) if field.is_none_or(|field| field == text) => stems(phrase),
        QueryNode::Kind(kind) if text == TextField::Tag => {
            kind.labels.iter().flat_map(|(_, value)| stems(value)).collect()
        }
        QueryNode::Kind(kind) if TextField::PROSE.contains(&text) => {
            kind.phrases.iter().flat_map(|it| stems(it)).collect()
        }
        QueryNode::Trace(trace) if matches!(text, TextField::Test | TextField::Failure | TextField::Method) => {
            let names = trace.methods.iter().map(|method| &method.name).chain(&trace.exceptions);
            names.filter_map(|name| compound(name)).collect()
        }
        QueryNode::Phrase(..) | QueryNode::Kind(_) | QueryNode::Trace(_) | QueryNode::Not(_) | QueryNode::Filter(_) => {
            return;
        }
    };
    wanted.extend(found);
}

/// The passage with the most different wanted words, and their number. tantivy's own generator
/// cuts wrongly where tokens overlap, as compounds do.
fn passage(value: &str, seeker: &mut Seeker) -> Option<(usize, Vec<SnippetPart>)> {
    if !seeker.may_find(value) {
        return None;
    }
    let text = value.split_whitespace().collect::<Vec<_>>().join(" ");
    let hits = seeker.find(&text);
    let from = |first: usize| {
        let end = hits[first].0.start + LENGTH;
        hits[first..].iter().take_while(move |(range, _)| range.start < end)
    };
    let distinct = |first| from(first).map(|(_, stem)| stem).collect::<BTreeSet<_>>().len();
    let first = (0..hits.len()).rev().max_by_key(|first| distinct(*first))?;
    let marked = collapse_overlapped_ranges(&from(first).map(|(range, _)| range.clone()).collect::<Vec<_>>());
    let start = text.floor_char_boundary(marked.first()?.start.saturating_sub(LEAD));
    let end = text.ceil_char_boundary(marked.last()?.end.max(marked.first()?.start + LENGTH));
    // Cut between words, where there is a space to cut at.
    let before = marked.first()?.start;
    let after = marked.last()?.end;
    let start = text[start..before].find(' ').filter(|_| start > 0).map_or(start, |space| start + space + 1);
    let end = text[after..end].rfind(' ').filter(|_| end < text.len()).map_or(end, |space| after + space);
    let inner = marked.iter().flat_map(|range| [range.start, range.end]);
    let edges: Vec<usize> = [start].into_iter().chain(inner).chain([end]).collect();
    let cut = |is_cut: bool| is_cut.then_some(("…", false));
    let stretches = edges.windows(2).enumerate().map(|(at, edge)| (&text[edge[0]..edge[1]], at % 2 == 1));
    let parts = cut(start > 0).into_iter().chain(stretches).chain(cut(end < text.len()));
    let parts =
        parts.filter(|(text, _)| !text.is_empty()).map(|(text, matched)| SnippetPart { text: text.into(), matched });
    Some((distinct(first), parts.collect()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_text_is_cut_between_words_around_its_densest_matches() {
        let filler = "übrigens ".repeat(40);
        let text = format!("pool {filler}closes\nthe pool {filler}");
        let (distinct, parts) = passage(&text, &mut Seeker::new(&["close".into(), "pool".into()].into())).unwrap();
        let shown: String = parts.iter().map(|part| part.text.as_str()).collect();
        assert_eq!(distinct, 2);
        assert!(shown.starts_with("…übrigens ") && shown.ends_with(" übrigens…"), "{shown}");
        assert!(shown.contains(" closes the pool ") && shown.len() <= LEAD + LENGTH + 2 * "…".len(), "{shown}");
    }
}
