//! Which regressions does a history hold?
//!
//! | Step | File | Gives |
//! |---|---|---|
//! | Find the commits that may be fixes | `candidates` | `Candidate`s, each with `CandidateTest`s |
//! | Keep the real fixes | `selection`, `validate` | `TriggeringTest`s |
//! | Follow their tests back | `sweep`, `fix` and `followed`, steered by a `HistorySearch` | A `Culprit` for each |
//! | Check that without any shortcut | `confirm` | The four versions, `Confirmed` |
//! | Store it | `record` | A record, and the files of its package |
//!
//! Validation, sweep and confirmation see a project only through a `Prober`, so their tests use a fake one. `pool` and
//! `queue` spread the work over the cores, and a `Journal` keeps it until the candidate is finished.
//! `verify` checks a catalogued entry by confirmation alone, and `fetch` only reads its files.

mod at_fix;
mod bisect;
mod blame;
mod calendar;
mod candidates;
mod changes;
mod commit_plans;
mod confirm;
mod confirm_race;
mod context;
mod culprit;
mod effort;
mod error;
mod existing;
#[cfg(test)]
mod fake;
mod fallback;
mod fetch;
mod fix;
mod followed;
mod guesses;
mod history_search;
mod journal;
mod jvm_settings;
pub mod limits;
mod listings;
mod mining;
mod onset;
mod options;
mod pool;
mod potential;
mod prober;
mod queue;
mod race_progress;
mod record;
mod resume;
pub mod sample;
mod saved;
mod scheduled;
mod selection;
mod shortcuts;
mod sweep;
mod tally;
mod trial;
mod triggering;
mod turn;
mod validate;
mod verify;
mod written;

pub use bisect::{Bisected, Bisection};
pub use error::MineError;
pub use fetch::Fetcher;
pub use mining::Mining;
pub use options::Options;
pub use shortcuts::Shortcuts;
pub use tally::Tally;
pub use trial::{Fixes, OwnTest, Trial};
pub use triggering::Rigour;
pub use verify::{ConfirmingRuns, EntryCheck, find_onset, verify_entry};
pub use written::{Synthesis, Written};
