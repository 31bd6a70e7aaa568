//! What the store keeps of a regression, and the tables that hold it.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use serde::{Deserialize, Deserializer, Serialize};

use super::{error::StoreError, id_prefix::IdPrefix, table::Table};
use crate::model::{Curation, Digest, Entry, Record, RegressionId, Side, Sides, Version};

/// The regressions by id. The search index follows every write to this table.
pub const REGRESSIONS: Table<StoredRegression> = Table::new("regressions", 1);
/// For every id, present or former, the present one.
pub const IDS: Table<RegressionId> = Table::new("ids", 1);

/// A regression's record, with the blobs and annotations that belong to it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct StoredRegression {
    #[serde(deserialize_with = "with_summary")]
    pub record: Record,
    /// The blob of its [`Bundle`](crate::model::Bundle). A catalogued regression has none.
    pub bundle: Option<Digest>,
    /// The blob of its [`Timeline`](crate::model::Timeline), if it was mined or fetched here.
    pub timeline: Option<Digest>,
    /// Whether its bundle came in a package, and so is a stranger's work even once it is verified.
    #[serde(default)]
    pub is_imported: bool,
    /// Its ids before better searches moved ric.
    pub former_ids: BTreeSet<RegressionId>,
    #[serde(default)]
    pub curation: Curation,
    #[serde(default)]
    pub analysis: Analysis,
    /// What has been read from its project's clone, while it has no bundle.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fetched: Option<Fetched>,
    /// Where its package can be downloaded. No dump holds this, so only the operator's own import sets it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<Origin>,
}

/// The files and diffs of a catalogued regression. A row of a list that names no ric has only those of its fix.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Fetched {
    /// The blob of each version's [`Listing`](crate::model::Listing).
    pub files: BTreeMap<Version, Digest>,
    pub diffs: Sides<Digest>,
}

/// A published dataset, or a regminer server.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    /// A URL, or an absolute path.
    pub location: String,
    /// None for a server.
    pub place: Option<PackagePlace>,
}

/// Where a published dataset has a package.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PackagePlace {
    pub file: String,
    /// Of the file, or of the frame's content.
    pub sha256: Digest,
    /// The offset and the length of its frame, if the file holds many packages.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub frame: Option<[u64; 2]>,
}

/// A record that was stored without a summary gets one as it is read.
fn with_summary<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Record, D::Error> {
    let mut record = Record::deserialize(deserializer)?;
    if record.summary.is_empty() {
        record.summarise();
    }
    Ok(record)
}

/// The blobs behind a record's `evidence` and `critical`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Analysis {
    /// What the tests ran at each version.
    pub observation: Option<Digest>,
    pub reductions: Sides<Digest>,
    /// Why a change could not be reduced. It is tried again only on request.
    pub obstacles: Sides<String>,
    /// The budget that a reduction has used up without ending. Only a larger one is worth trying.
    pub spent_budgets: Sides<Duration>,
    /// How many probes a reduction had made when it reached its limit. More time would give the same result.
    pub spent_probes: Sides<u32>,
}

impl StoredRegression {
    /// Whether its diffs and files can be shown.
    pub fn has_files(&self) -> bool {
        self.bundle.is_some() || self.fetched.is_some()
    }

    /// Gives it a bundle, which has all that was fetched.
    pub fn set_bundle(&mut self, bundle: Digest) {
        self.bundle = Some(bundle);
        self.fetched = None;
    }

    /// Whether nothing is left to do about this change. A reduction that ran out of time is taken up again.
    pub fn is_analysed(&self, side: Side) -> bool {
        let is_minimal = self.record.critical[side].as_ref().is_some_and(|critical| critical.minimal);
        let has_ended = is_minimal || self.analysis.spent_probes[side].is_some();
        self.analysis.reductions[side].is_some() && has_ended || self.analysis.obstacles[side].is_some()
    }

    pub fn is_fully_analysed(&self) -> bool {
        self.analysis.observation.is_some() && Side::ALL.into_iter().all(|side| self.is_analysed(side))
    }

    /// Takes another record, and keeps what it lacks of the critical changes and checks, if these are of the same commits.
    pub fn replace_record(&mut self, record: Record) {
        let old = std::mem::replace(&mut self.record, record);
        self.record.keep_analysis_of(&old);
        for side in Side::ALL {
            if !old.shares_change(&self.record, side) {
                self.analysis.reductions[side] = None;
                self.analysis.obstacles[side] = None;
                self.analysis.spent_budgets[side] = None;
                self.analysis.spent_probes[side] = None;
            } else if self.record.critical[side] != old.critical[side] {
                self.analysis.reductions[side] = None;
            }
        }
    }

    pub fn entry(&self) -> Entry {
        Entry {
            record: self.record.clone(),
            number: self.curation.catalogue_number(),
            annotations: self.curation.annotations.clone(),
        }
    }
}

impl From<Record> for StoredRegression {
    fn from(record: Record) -> Self {
        Self {
            record,
            bundle: None,
            timeline: None,
            is_imported: false,
            former_ids: BTreeSet::new(),
            curation: Curation::default(),
            analysis: Analysis::default(),
            fetched: None,
            origin: None,
        }
    }
}

/// The one present id that a prefix stands for. `ids` are the values of the rows of [`IDS`] under that prefix.
pub(super) fn resolve(
    prefix: &IdPrefix,
    mut ids: impl Iterator<Item = Result<RegressionId, StoreError>>,
) -> Result<RegressionId, StoreError> {
    let first = ids.next().ok_or_else(|| StoreError::UnknownId(prefix.clone()))??;
    for second in ids {
        let second = second?;
        if second != first {
            return Err(StoreError::AmbiguousId { prefix: prefix.clone(), first, second });
        }
    }
    Ok(first)
}
