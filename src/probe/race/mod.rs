//! How is a race made to show every time? By a schedule, which is searched for and then tried on other versions.
//!
//! `candidates` ranks schedules from a profile and the diffs, and `search` says which to run next. `trial` runs them on
//! one version and `accept` on all four, both through a `ScheduleRunner`, so that they are tested against a fake.

mod accept;
mod candidates;
mod explain;
mod runner;
mod search;
#[cfg(test)]
mod tests;
mod trial;

pub use accept::{Acceptance, KnownRace, Measured, accept, replay_accepted};
pub use candidates::{Candidates, CodeChange};
pub use explain::{Explanation, explain};
pub use runner::{ExecutorRunner, candidates_for};
pub use search::{Exposure, ScheduleSearch, SearchBudget, has_fired};
pub use trial::{Presence, ScheduleRunner, Scrutiny, discover, examine, unique_to, verdict_of_edited};
