//! The names by which people ask for a kind of bug or of failure.

/// The tags that tell kinds of `concurrency` and of `io` apart.
pub const KIND_TAGS: [&str; 11] = [
    "deadlock",
    "data-race",
    "atomicity-violation",
    "order-violation",
    "missed-signal",
    "thread-lifecycle",
    "resource-leak",
    "partial-read",
    "lost-write",
    "file-system",
    "archive",
];
/// The most words that a name has.
pub(super) const MAX_NAME_WORDS: usize = 2;

#[derive(Debug, PartialEq)]
pub(super) struct Kind {
    /// What a query may call it. The first is one word.
    pub names: &'static [&'static str],
    /// A regression with any of these labels is of the kind.
    pub labels: &'static [(&'static str, &'static str)],
    /// One whose summary, messages or tests say any of this probably is.
    pub phrases: &'static [&'static str],
    /// The tag that it is a kind of.
    pub broader: Option<&'static str>,
}

const CONCURRENCY: Option<&str> = Some("concurrency");
const IO: Option<&str> = Some("io");

static KINDS: [Kind; 14] = [
    Kind {
        names: &["deadlock"],
        labels: &[("tag", "deadlock")],
        phrases: &["deadlock", "dead lock"],
        broader: CONCURRENCY,
    },
    Kind {
        names: &["race", "race condition"],
        labels: &[
            ("tag", "data-race"),
            ("tag", "atomicity-violation"),
            ("tag", "order-violation"),
            ("tag", "missed-signal"),
            ("mark", "flaky"),
        ],
        phrases: &["race"],
        broader: CONCURRENCY,
    },
    Kind {
        names: &["data-race"],
        labels: &[("tag", "data-race")],
        phrases: &["data race", "threads race"],
        broader: CONCURRENCY,
    },
    Kind {
        names: &["atomicity", "atomicity violation"],
        labels: &[("tag", "atomicity-violation")],
        // Alone, the word has the stem of every `AtomicInteger`.
        phrases: &["atomicity violation", "not atomic", "check then act", "lost update"],
        broader: CONCURRENCY,
    },
    Kind {
        names: &["order-violation"],
        labels: &[("tag", "order-violation")],
        phrases: &["order violation"],
        broader: CONCURRENCY,
    },
    Kind {
        names: &["missed-signal", "missed notify", "lost wakeup"],
        labels: &[("tag", "missed-signal")],
        phrases: &["missed signal", "missed notify", "lost wakeup"],
        broader: CONCURRENCY,
    },
    Kind {
        names: &["thread-lifecycle", "thread leak"],
        labels: &[("tag", "thread-lifecycle")],
        phrases: &["thread lifecycle", "thread leak", "threads running", "thread is not stopped"],
        broader: CONCURRENCY,
    },
    Kind {
        names: &["resource-leak", "stream leak", "unclosed stream"],
        labels: &[("tag", "resource-leak")],
        phrases: &["leak", "unclosed stream", "left open", "never closed"],
        broader: IO,
    },
    Kind {
        names: &["partial-read", "short read"],
        labels: &[("tag", "partial-read")],
        phrases: &["partial read", "short read"],
        broader: IO,
    },
    Kind { names: &["lost-write"], labels: &[("tag", "lost-write")], phrases: &["lost write"], broader: IO },
    Kind {
        names: &["infinite-loop", "endless loop"],
        labels: &[("verdict", "hang"), ("exception", "testtimedoutexception")],
        phrases: &["infinite loop", "endless loop"],
        broader: None,
    },
    Kind { names: &["npe"], labels: &[("exception", "nullpointerexception")], phrases: &["npe"], broader: None },
    Kind {
        names: &["oom"],
        labels: &[("exception", "outofmemoryerror")],
        phrases: &["oom", "out of memory"],
        broader: None,
    },
    Kind {
        names: &["aioobe"],
        labels: &[("exception", "arrayindexoutofboundsexception")],
        phrases: &["aioobe"],
        broader: None,
    },
];

/// The kind of this name, whatever its case, spaces and dashes, and also in the plural.
pub(super) fn named(text: &str) -> Option<&'static Kind> {
    let letters = |text: &str| text.to_lowercase().replace(|c: char| " -?,.".contains(c), "");
    let text = letters(text);
    let is_name = |name: &&str| matches!(text.strip_prefix(&letters(name)), Some("" | "s"));
    KINDS.iter().find(|kind| kind.names.iter().any(is_name))
}
