//! What kind of bug is it? Decided by what the changed code uses and what the project did while the test ran, and
//! never by a name of the project's own.
//!
//! `observe` records a run; `rules` say which of the JDK's classes belong to which tag; `score` turns both into tags,
//! with the `io_kinds` and those of `concurrency`.

mod concurrency;
mod io_kinds;
mod observe;
mod rules;
mod score;

use std::sync::LazyLock;

pub use observe::{Observation, Observed, observe};
pub use score::score;

use crate::model::Digest;

/// Names this release's rules. It is a digest of all that turns an observation into tags, so it changes with any of it.
pub fn current_rules() -> &'static str {
    const SOURCES: [&str; 5] = [
        include_str!("rules.txt"),
        include_str!("rules.rs"),
        include_str!("score.rs"),
        include_str!("io_kinds.rs"),
        include_str!("concurrency.rs"),
    ];
    static DIGEST: LazyLock<String> = LazyLock::new(|| format!("{:.8}", Digest::of(SOURCES.concat())));
    &DIGEST
}

/// The `tag_rules` of a record. None if no code of the project's was seen to run, as there was then nothing to examine.
pub fn rules_applied_to(observation: &Observation) -> Option<String> {
    let mut runs = observation.iter().flat_map(|(_, observed)| observed.files.values());
    runs.any(|run| !run.methods.is_empty()).then(|| current_rules().to_owned())
}
