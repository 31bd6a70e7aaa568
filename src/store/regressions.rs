//! Reading and writing regressions.

use std::collections::BTreeSet;

use serde::Serialize;

use super::{
    error::StoreError,
    handle::Store,
    id_prefix::IdPrefix,
    stored::{self, IDS, REGRESSIONS, StoredRegression},
    transaction::{Transaction, flatten_page},
};
use crate::model::{Bundle, Digest, Record, Reduction, RegressionId, Side, Timeline};

/// How many regressions are read at once from a long list of ids.
const PAGE: usize = 256;

impl Transaction {
    /// Writes a regression and its ids. Its blobs must be behind a [barrier](super::Blobs::barrier) before the commit.
    pub fn put_regression(&mut self, stored: &StoredRegression) {
        let id = stored.record.id;
        for former in stored.former_ids.iter().filter(|former| **former != id) {
            self.delete(&REGRESSIONS, former);
            self.put(&IDS, former, &id);
        }
        let mut amended = stored.clone();
        stored.curation.amend(&mut amended.record);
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

    /// The regression whose present or former id starts with `id`.
    pub fn regression(&self, id: &IdPrefix) -> Result<StoredRegression, StoreError> {
        let present = stored::resolve(id, self.iter(&IDS, id).map(|row| Ok(row?.1)))?;
        self.get(&REGRESSIONS, present)?.ok_or_else(|| StoreError::UnknownId(id.clone()))
    }

    /// The regressions of those ids that have one, in the order given.
    pub fn regressions(&self, ids: &[RegressionId]) -> Result<Vec<StoredRegression>, StoreError> {
        self.get_many(&REGRESSIONS, ids)
    }

    /// As [`Self::regressions`], with only a few of them in memory at a time. Sorted ids are read fastest.
    pub fn stream_regressions(
        &self,
        ids: Vec<RegressionId>,
    ) -> impl Iterator<Item = Result<StoredRegression, StoreError>> + use<> {
        let store = self.clone();
        let starts = (0..ids.len()).step_by(PAGE);
        starts.flat_map(move |start| flatten_page(store.regressions(&ids[start..ids.len().min(start + PAGE)])))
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
        self.transact(|transaction| {
            let known = self.watch(transaction, &REGRESSIONS, record.id)?;
            let mut stored = known.unwrap_or_else(|| record.clone().into());
            stored.replace_record(record.clone());
            stored.is_imported &= bundle.is_none();
            bundle.into_iter().for_each(|bundle| stored.set_bundle(bundle));
            stored.timeline = timeline.or(stored.timeline);
            // If this id had itself been superseded, it now stands on its own again.
            if let Some(successor) =
                self.watch(transaction, &IDS, record.id)?.filter(|successor| *successor != record.id)
                && let Some(mut successor) = self.watch(transaction, &REGRESSIONS, successor)?
            {
                successor.former_ids.remove(&record.id);
                transaction.put(&REGRESSIONS, successor.record.id, &successor);
            }
            for old in supersedes {
                if let Some(old) = self.watch(transaction, &REGRESSIONS, old)? {
                    stored.record.keep_written_summary_of(&old.record);
                    stored.former_ids.extend(old.former_ids.into_iter().chain([old.record.id]));
                    stored.curation.absorb(old.curation);
                }
            }
            stored.former_ids.remove(&record.id);
            transaction.put_regression(&stored);
            Ok(())
        })
    }

    /// Changes a regression without losing what another process changes at the same time.
    pub fn update_regression(
        &self,
        id: RegressionId,
        mut change: impl FnMut(&mut StoredRegression),
    ) -> Result<StoredRegression, StoreError> {
        self.transact(|transaction| {
            let mut stored =
                self.watch(transaction, &REGRESSIONS, id)?.ok_or_else(|| StoreError::UnknownId(id.into()))?;
            change(&mut stored);
            stored.curation.amend(&mut stored.record);
            transaction.put_regression(&stored);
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
