//! Why a tree has no plan.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::logging::mask_secrets;

const MAX_CAUSE_CHARS: usize = 400;

/// A build that does not work. Unlike a `PlanError`, it is a fact about the project.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct FailedBuild {
    /// The cause, in one line.
    pub cause: String,
    /// What the build tool printed. Empty if it did not run, or did not itself fail.
    pub log: Arc<str>,
}

impl FailedBuild {
    pub(super) fn new(cause: &str, log: &str) -> Self {
        Self { cause: one_line(cause), log: mask_secrets(log).into() }
    }

    pub(super) fn without_log(cause: &str) -> Self {
        Self::new(cause, "")
    }
}

/// The start of a message, without its line breaks.
pub(super) fn one_line(cause: &str) -> String {
    let line = cause.split_whitespace().collect::<Vec<_>>().join(" ");
    line.chars().filter(|c| !c.is_control()).take(MAX_CAUSE_CHARS).collect()
}
