//! The probes that found a regression.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{CommitId, TestId, Verdict};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema, ToSchema)]
pub struct Timeline {
    /// The test that was followed through the history.
    pub test: TestId,
    /// Those of validation, then those of the sweep, newest commit first, and then those of confirmation.
    pub points: Vec<Point>,
    /// The commits that descend from ric and lead to rfc, both left out, newest first.
    #[serde(default)]
    pub between: Vec<CommitSummary>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema, ToSchema)]
pub struct CommitSummary {
    pub commit: CommitId,
    /// The committer date, in RFC 3339.
    #[schemars(with = "String")]
    #[schema(value_type = String)]
    pub date: Timestamp,
    /// The first line of the commit message.
    pub subject: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema, ToSchema)]
pub struct Point {
    pub commit: CommitId,
    /// The committer date, in RFC 3339.
    #[schemars(with = "String")]
    #[schema(value_type = String)]
    pub date: Timestamp,
    /// The first line of the commit message.
    pub subject: String,
    pub phase: Phase,
    pub basis: Basis,
    pub outcome: Verdict,
    /// The end of what the compiler or the test printed; empty if it repeats the point before.
    pub log: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Phase {
    /// Showing that the test passes at the fix and fails at its parent.
    Validate,
    Sweep,
    /// Compiling from the package's files, and running in fresh JVMs.
    Confirm,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Basis {
    Probed,
    /// Taken over from an earlier probe, because nothing that the test depends on differs.
    Inferred,
    /// What the catalogue says. It has not been run here.
    Catalogued,
}
