//! How does a regression travel and run again? Its contents, its package, and its replay.

mod replay;

pub use replay::{Contents, Replay};
