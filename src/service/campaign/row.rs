//! What the store keeps of a repository's mining, so that a campaign goes on after a restart.

use std::{collections::BTreeSet, time::Duration};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::schedule::Yield;
use crate::{
    model::{Digest, Funnel, RegressionId},
    store::Table,
};

/// The rows by the id of their repository.
pub(super) const ROWS: Table<SourceRow> = Table::new("sources", 1);

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum SourceState {
    /// Every candidate has a result.
    Done,
    /// Candidates are left, or the repository was not reached. The same request goes on with it.
    #[default]
    Unfinished,
    /// An error kept the repository as a whole from being mined.
    Failed,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct SourceRow {
    /// A digest of the options that select the candidates. Only `spent` holds for other options too.
    pub request: Option<Digest>,
    pub state: SourceState,
    pub error: Option<String>,
    /// How many slices in a row have ended with an error, or with the death of the process.
    pub attempts: u32,
    pub spent: Duration,
    pub scan_time: Duration,
    pub recent: Option<Yield>,
    /// `None` until its history has been scanned.
    pub funnel: Option<Funnel>,
    pub regressions: BTreeSet<RegressionId>,
}
