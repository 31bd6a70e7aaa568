//! How does a regression travel and run again? Its contents, its package, and its replay.

mod replay;
mod rerun;

pub use replay::{Contents, Replay};
pub use rerun::{MAX_TIMES, Outcome, Outcomes, Rerun};
