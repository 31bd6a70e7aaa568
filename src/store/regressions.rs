//! Regressions, found by any unique start of a present or former id.

use std::{collections::BTreeSet, fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use super::{Batch, Store, StoreError, Table};
use crate::model::{Bundle, Curation, Digest, Entry, Record, Reduction, RegressionId, Side, Sides, Timeline};

/// By id. Whatever writes to this table, the search index follows.
pub const REGRESSIONS: Table<StoredRegression> = Table::new("regressions", 1);
/// From every id, present or former, to the present one.
pub const IDS: Table<RegressionId> = Table::new("ids", 1);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct StoredRegression {
    pub record: Record,
    /// The blob of its [`Bundle`]. A catalogued regression has none.
    pub bundle: Option<Digest>,
    /// The blob of its [`Timeline`], if it was mined here.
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
}

/// The blobs behind a record's `evidence` and `critical`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Analysis {
    /// What the tests ran at each version.
    pub observation: Option<Digest>,
    pub reductions: Sides<Digest>,
    /// Why a change could not be reduced. It is not tried again unasked.
    pub obstacles: Sides<String>,
}

impl StoredRegression {
    /// Whether nothing is left to do about this change. A reduction that was cut short is taken up again.
    pub fn is_analysed(&self, side: Side) -> bool {
        let is_minimal = self.record.critical[side].as_ref().is_some_and(|critical| critical.minimal);
        self.analysis.reductions[side].is_some() && is_minimal || self.analysis.obstacles[side].is_some()
    }

    pub fn is_fully_analysed(&self) -> bool {
        self.analysis.observation.is_some() && Side::ALL.into_iter().all(|side| self.is_analysed(side))
    }

    /// Takes another record, and keeps what it lacks of the critical changes, if these are of the same commits.
    pub fn replace_record(&mut self, record: Record) {
        let old = std::mem::replace(&mut self.record, record);
        self.record.keep_critical_of(&old);
        for side in Side::ALL {
            if !old.shares_change(&self.record, side) {
                (self.analysis.reductions[side], self.analysis.obstacles[side]) = (None, None);
            } else if self.record.critical[side] != old.critical[side] {
                self.analysis.reductions[side] = None;
            }
        }
    }

    pub fn entry(&self) -> Entry {
        let (number, annotations) = (self.curation.catalogue_number(), self.curation.annotations.clone());
        Entry { record: self.record.clone(), number, annotations }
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
        }
    }
}

/// An id as a user gives it: in either case, and perhaps shortened.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct IdPrefix(String);

impl FromStr for IdPrefix {
    type Err = StoreError;
    fn from_str(text: &str) -> Result<Self, StoreError> {
        let digits = text.trim();
        if !(1..=16).contains(&digits.len()) || !digits.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Err(StoreError::MalformedId(text.chars().take(100).collect()));
        }
        Ok(Self(digits.to_ascii_lowercase()))
    }
}

impl From<RegressionId> for IdPrefix {
    fn from(id: RegressionId) -> Self {
        Self(id.to_string())
    }
}

impl fmt::Display for IdPrefix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

impl IdPrefix {
    /// The one id among those that the rows of [`IDS`] under this prefix lead to.
    pub(super) fn choose(&self, ids: impl IntoIterator<Item = RegressionId>) -> Result<RegressionId, StoreError> {
        let mut ids = ids.into_iter();
        let first = ids.next().ok_or_else(|| StoreError::UnknownId(self.clone()))?;
        match ids.find(|id| *id != first) {
            Some(second) => Err(StoreError::AmbiguousId { prefix: self.clone(), first, second }),
            None => Ok(first),
        }
    }
}

impl Batch {
    /// Its blobs must be behind a [barrier](super::Blobs::barrier) before the batch is written.
    pub fn put_regression(&mut self, stored: &StoredRegression) {
        let id = stored.record.id;
        for former in stored.former_ids.iter().filter(|former| **former != id) {
            self.delete(&REGRESSIONS, former);
            self.put(&IDS, former, &id);
        }
        let mut amended = stored.clone();
        stored.curation.amend(&mut amended.record.tags);
        self.put(&REGRESSIONS, id, &amended);
        self.put(&IDS, id, &id);
    }
}

impl Store {
    /// Stores a blob that a record is about to name.
    pub fn keep_json(&self, value: &impl Serialize) -> Result<Digest, StoreError> {
        let digest = self.blobs.put_json(value)?;
        self.blobs.barrier()?;
        Ok(digest)
    }

    pub fn regression(&self, id: &IdPrefix) -> Result<StoredRegression, StoreError> {
        let present = id.choose(self.scan_first(&IDS, id, 100)?.into_iter().map(|(_, id)| id))?;
        self.get(&REGRESSIONS, present)?.ok_or_else(|| StoreError::UnknownId(id.clone()))
    }

    /// Stores a regression whose contents are already among the blobs, in place of any with its id.
    /// The regressions in `supersedes`, of the same fix but a less exact ric, go; their ids lead here.
    pub fn put_regression(
        &self,
        record: &Record,
        bundle: Option<&Bundle>,
        timeline: Option<&Timeline>,
        supersedes: &[RegressionId],
    ) -> Result<(), StoreError> {
        let contents: BTreeSet<Digest> = bundle.into_iter().flat_map(Bundle::contents).collect();
        if let Some(missing) = contents.into_iter().find(|digest| !self.blobs.contains(*digest)) {
            return Err(StoreError::MissingBlob(missing));
        }
        let bundle = bundle.map(|bundle| self.blobs.put_json(bundle)).transpose()?;
        let timeline = timeline.map(|timeline| self.blobs.put_json(timeline)).transpose()?;
        if bundle.or(timeline).is_some() {
            self.blobs.barrier()?;
        }
        self.transact(|batch| {
            let known = self.watch(batch, &REGRESSIONS, record.id)?;
            let mut stored = known.unwrap_or_else(|| record.clone().into());
            stored.replace_record(record.clone());
            stored.is_imported &= bundle.is_none();
            stored.bundle = bundle.or(stored.bundle);
            stored.timeline = timeline.or(stored.timeline);
            // If this id had itself been superseded, it now stands on its own again.
            if let Some(heir) = self.watch(batch, &IDS, record.id)?.filter(|heir| *heir != record.id)
                && let Some(mut heir) = self.watch(batch, &REGRESSIONS, heir)?
            {
                heir.former_ids.remove(&record.id);
                batch.put(&REGRESSIONS, heir.record.id, &heir);
            }
            for old in supersedes {
                if let Some(old) = self.watch(batch, &REGRESSIONS, old)? {
                    stored.former_ids.extend(old.former_ids.into_iter().chain([old.record.id]));
                    stored.curation.absorb(old.curation);
                }
            }
            stored.former_ids.remove(&record.id);
            batch.put_regression(&stored);
            Ok(())
        })
    }

    /// Changes a regression without losing what another process changes at the same time.
    pub fn update_regression(
        &self,
        id: RegressionId,
        mut change: impl FnMut(&mut StoredRegression),
    ) -> Result<StoredRegression, StoreError> {
        self.transact(|batch| {
            let mut stored = self.watch(batch, &REGRESSIONS, id)?.ok_or_else(|| StoreError::UnknownId(id.into()))?;
            change(&mut stored);
            stored.curation.amend(&mut stored.record.tags);
            batch.put_regression(&stored);
            Ok(stored)
        })
    }

    pub fn bundle(&self, stored: &StoredRegression) -> Result<Option<Bundle>, StoreError> {
        stored.bundle.map(|digest| self.blobs.get_json(digest)).transpose()
    }

    pub fn reduction(&self, stored: &StoredRegression, side: Side) -> Result<Option<Reduction>, StoreError> {
        stored.analysis.reductions[side].map(|digest| self.blobs.get_json(digest)).transpose()
    }

    pub fn timeline(&self, stored: &StoredRegression) -> Result<Option<Timeline>, StoreError> {
        stored.timeline.map(|digest| self.blobs.get_json(digest)).transpose()
    }
}
