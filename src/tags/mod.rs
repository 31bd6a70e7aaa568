//! What kind of bug is it? Decided by what the changed code uses and what the project did while the test ran, and
//! never by a name of the project's own.
//!
//! `observe` records a run; `rules` say which of the JDK's classes belong to which tag; `score` turns both into tags.

mod observe;
mod rules;
mod score;

pub use observe::{Observation, Observed, observe};
pub use score::score;
