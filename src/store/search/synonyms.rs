//! Everyday words for our tags.

use std::sync::LazyLock;

use super::words::{compound, stems};

/// Words that also find the regressions with a tag.
const SYNONYMS: [(&str, &str); 8] = [
    ("concurrency", "livelock thread multithreaded threadsafe synchronized synchronised parallel"),
    ("io", "file filesystem disk"),
    ("socket", "network tcp udp"),
    ("time", "date clock timezone calendar"),
    ("encoding", "charset unicode"),
    ("reflection", "introspection"),
    ("serialisation", "serialization deserialization deserialisation"),
    ("arithmetic", "math rounding"),
];

/// The tags that a word stands for.
pub(super) fn tags_for(stem: &str) -> impl Iterator<Item = &'static str> {
    static STEMS: LazyLock<[Vec<String>; SYNONYMS.len()]> = LazyLock::new(|| SYNONYMS.map(|(_, words)| stems(words)));
    SYNONYMS.iter().zip(&*STEMS).filter(move |(_, stems)| stems.iter().any(|s| s == stem)).map(|((tag, _), _)| *tag)
}

/// Whether a word is a tag of ours, or stands for one.
pub(super) fn names_a_kind(word: &str) -> bool {
    static TAGS: LazyLock<Vec<String>> =
        LazyLock::new(|| SYNONYMS.iter().filter_map(|(tag, _)| compound(tag)).collect());
    compound(word).is_some_and(|stem| TAGS.contains(&stem) || tags_for(&stem).next().is_some())
}
