//! Which regressions does a history hold?
//!
//! | Step | File | Gives |
//! |---|---|---|
//! | Find the commits that may be fixes | `candidates` | `Candidate`s, each with `CandidateTest`s |
//! | Keep the real fixes | `selection`, `validate` | `TriggeringTest`s |
//! | Follow their tests back | `sweep`, steered by a `HistorySearch` | A `Culprit` for each |
//! | Check that without any shortcut | `confirm` | The four versions, `Confirmed` |
//! | Store it | `record` | A record, and the files of its package |
//!
//! Validation, sweep and confirmation see a project only through a `Prober`, so their tests use a fake one. `pool` and
//! `queue` spread the work over the cores. `verify` checks a catalogued entry by confirmation alone.

mod at_fix;
mod candidates;
mod changes;
mod confirm;
mod context;
mod culprit;
mod effort;
mod error;
mod existing;
#[cfg(test)]
mod fake;
mod history_search;
pub mod limits;
mod mining;
mod options;
mod pool;
mod potential;
mod prober;
mod queue;
mod record;
pub mod sample;
mod selection;
mod stride;
mod sweep;
mod triggering;
mod validate;
mod verify;
mod written;

pub use error::MineError;
pub use mining::Mining;
pub use options::{Options, Shortcuts};
pub use pool::Tally;
pub use verify::{EntryCheck, verify_entry};
pub use written::{Synthesis, Written};
