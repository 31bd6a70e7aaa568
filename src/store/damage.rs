//! What a store has lost, and how its regressions do without it.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
};

use super::{
    error::{IoContext, StoreError},
    handle::Store,
    progress::REPORTS,
    stored::{Analysis, Fetched, REGRESSIONS, StoredRegression},
};
use crate::model::{Bundle, Control, Digest, Listing, RegressionId, StatusEvent};

#[derive(Debug, Default)]
pub struct Damage {
    /// The blobs that are damaged, or are named by a regression and missing.
    pub blobs: BTreeSet<Digest>,
    /// The regressions that name any of them, and whether that keeps each from being replayed.
    pub regressions: BTreeMap<RegressionId, bool>,
    pub sound_blobs: usize,
}

impl Store {
    /// Finds the damage by reading every regression and every blob.
    pub fn damage(&self, control: &Control) -> Result<Damage, StoreError> {
        // Rows are read first, since a blob is stored before the row that names it.
        let mut named = Vec::new();
        for row in self.iter(&REGRESSIONS, "") {
            control.check()?;
            let (_, mut stored) = row?;
            let extras: Vec<Digest> = extras(&mut stored).filter_map(|slot| *slot).collect();
            named.push((stored.record.id, stored.bundle, extras, stored.fetched));
        }
        let mut intact = BTreeSet::new();
        let mut damage = Damage::default();
        for digest in self.blobs.all()? {
            control.check()?;
            match self.blobs.size(digest) {
                Ok(_) => intact.insert(digest),
                // It has been deleted meanwhile, which matters only if a regression names it.
                Err(StoreError::MissingBlob(_)) => continue,
                Err(_) => damage.blobs.insert(digest),
            };
        }
        for (id, bundle, mut extras, fetched) in named {
            let mut lost = BTreeSet::from_iter(bundle);
            if let Some(bundle) = bundle.filter(|digest| intact.contains(digest)) {
                lost.extend(self.blobs.get_json::<Bundle>(bundle)?.contents());
            }
            lost.retain(|digest| !intact.contains(digest));
            let lacks_contents = !lost.is_empty();
            extras.extend(fetched.iter().flat_map(|fetched| self.blobs_of(fetched)));
            lost.extend(extras.into_iter().filter(|digest| !intact.contains(digest)));
            damage.regressions.extend((!lost.is_empty()).then_some((id, lacks_contents)));
            damage.blobs.extend(lost);
        }
        Ok(Damage { sound_blobs: intact.len(), ..damage })
    }

    /// The diffs and listings that were fetched, and the files of those listings that can be read.
    fn blobs_of(&self, fetched: &Fetched) -> Vec<Digest> {
        let listings = fetched.files.values().filter_map(|listing| self.blobs.get_json::<Listing>(*listing).ok());
        let files = listings.flat_map(Listing::into_values).map(|file| file.sha256);
        files.chain(fetched.files.values().copied()).chain(fetched.diffs.iter().map(|(_, diff)| *diff)).collect()
    }

    /// Deletes the damaged blobs. Records and annotations stay, and what they named is made again when it is needed.
    pub fn do_without(&self, damage: &Damage) -> Result<(), StoreError> {
        let is_unreplayable = |id: RegressionId| damage.regressions.get(&id) == Some(&true);
        // A candidate that has a report is not mined again.
        self.transact(|transaction| {
            for row in self.iter(&REPORTS, "") {
                let (commit, report) = row?;
                if report.regressions().any(is_unreplayable) {
                    transaction.delete(&REPORTS, commit);
                }
            }
            Ok::<_, StoreError>(())
        })?;
        for &id in damage.regressions.keys() {
            self.update_regression(id, |stored| {
                for slot in extras(stored) {
                    slot.take_if(|digest| damage.blobs.contains(digest));
                }
                stored.fetched.take_if(|fetched| self.blobs_of(fetched).iter().any(|it| damage.blobs.contains(it)));
                if is_unreplayable(id) {
                    stored.bundle = None;
                    stored.record.apply(StatusEvent::ContentsLost);
                }
            })?;
        }
        let damaged = damage.blobs.iter().filter(|digest| !self.blobs.contains(**digest));
        let mut paths = damaged.map(|digest| self.blobs.path(*digest)).filter(|path| path.exists());
        paths.try_for_each(|path| fs::remove_file(&path).at(&path))
    }
}

/// The blobs that a replay does not need.
fn extras(stored: &mut StoredRegression) -> impl Iterator<Item = &mut Option<Digest>> {
    let Analysis { observation, reductions, .. } = &mut stored.analysis;
    [&mut stored.timeline, observation, &mut reductions.ric, &mut reductions.rfc].into_iter()
}
