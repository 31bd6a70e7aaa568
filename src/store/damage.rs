//! What a store has lost, and how its regressions do without it.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
};

use super::{At, REGRESSIONS, Store, StoreError, StoredRegression, progress::REPORTS, regressions::Analysis};
use crate::model::{Bundle, Control, Digest, RegressionId, Status};

#[derive(Debug, Default)]
pub struct Damage {
    /// Those that are damaged, or are named by a regression and missing.
    pub blobs: BTreeSet<Digest>,
    /// The regressions that name any of them, and whether that keeps each from being replayed.
    pub regressions: BTreeMap<RegressionId, bool>,
    pub sound_blobs: usize,
}

impl Store {
    /// Reads every regression and every blob.
    pub fn damage(&self, control: &Control) -> Result<Damage, StoreError> {
        let regressions = self.scan(&REGRESSIONS, "")?;
        let (mut sound, mut damage) = (BTreeSet::new(), Damage::default());
        for digest in self.blobs.all()? {
            control.check()?;
            if self.blobs.size(digest).is_ok() { &mut sound } else { &mut damage.blobs }.insert(digest);
        }
        for (_, mut stored) in regressions {
            let bundle = stored.bundle.filter(|digest| sound.contains(digest));
            let bundle: Option<Bundle> = bundle.map(|digest| self.blobs.get_json(digest)).transpose()?;
            let contents = stored.bundle.into_iter().chain(bundle.iter().flat_map(Bundle::contents));
            let mut lost: BTreeSet<_> = contents.filter(|digest| !sound.contains(digest)).collect();
            let lacks_contents = !lost.is_empty();
            lost.extend(extras(&mut stored).filter_map(|slot| slot.filter(|digest| !sound.contains(digest))));
            damage.regressions.extend((!lost.is_empty()).then_some((stored.record.id, lacks_contents)));
            damage.blobs.extend(lost);
        }
        Ok(Damage { sound_blobs: sound.len(), ..damage })
    }

    /// Deletes the damaged blobs. Records and annotations stay, and what they named is made again when it is needed.
    pub fn do_without(&self, damage: &Damage) -> Result<(), StoreError> {
        let is_unreplayable = |id: RegressionId| damage.regressions.get(&id) == Some(&true);
        // A candidate that has a report is not mined again.
        let reports = self.scan(&REPORTS, "")?;
        self.transact(|batch| {
            let stale = reports.iter().filter(|(_, report)| report.regressions().any(is_unreplayable));
            stale.for_each(|(commit, _)| batch.delete(&REPORTS, commit));
            Ok::<_, StoreError>(())
        })?;
        for &id in damage.regressions.keys() {
            self.update_regression(id, |stored| {
                for slot in extras(stored) {
                    slot.take_if(|digest| damage.blobs.contains(digest));
                }
                if is_unreplayable(id) {
                    stored.bundle = None;
                    (stored.record.status, stored.record.status_reason) = (Status::Catalogued, None);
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
