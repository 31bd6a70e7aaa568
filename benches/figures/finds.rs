//! What mining has left in some data folders.

use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

use regminer::{
    model::{CandidateReport, CommitId, DropReason, Record, Reduction, RegressionId, Side, Timeline},
    package::Replay,
    store::{REGRESSIONS, Store, StoredRegression},
    tags::Observation,
};

use crate::support::Result;

pub struct Find {
    stored: StoredRegression,
    store: Store,
}

impl Find {
    pub fn record(&self) -> &Record {
        &self.stored.record
    }

    pub fn is_called(&self, id: RegressionId) -> bool {
        self.record().id == id || self.stored.former_ids.contains(&id)
    }

    pub fn timeline(&self) -> Result<Timeline> {
        Ok(self.store.timeline(&self.stored)?.ok_or("a mined regression has lost its timeline")?)
    }

    pub fn observation(&self) -> Result<Observation> {
        let missing = || format!("{} has not been analysed; run `regminer critical --all`", self.record().id);
        Ok(self.store.blobs().get_json(self.stored.analysis.observation.ok_or_else(missing)?)?)
    }

    pub fn reduction(&self, side: Side) -> Result<Option<Reduction>> {
        Ok(self.store.reduction(&self.stored, side)?)
    }

    pub fn replay(&self) -> Result<Replay> {
        let bundle = self.store.bundle(&self.stored)?.ok_or("a mined regression has lost its contents")?;
        Ok(Replay { record: self.record().clone(), bundle, contents: Arc::new(self.store.blobs().clone()) })
    }
}

pub struct Finds {
    /// By id. Only those that were mined: imported ones do not count.
    pub regressions: Vec<Find>,
    stores: Vec<Store>,
}

impl Finds {
    pub fn open(folders: &[PathBuf]) -> Result<Self> {
        let (mut regressions, mut stores) = (BTreeMap::new(), Vec::new());
        for folder in folders {
            if Store::is_absent(folder) {
                return Err(format!("{} is not a data folder; mine into it first", folder.display()).into());
            }
            let store = Store::open(folder)?;
            let is_mined = |stored: &StoredRegression| stored.timeline.is_some() && stored.bundle.is_some();
            for (_, stored) in store.scan(&REGRESSIONS, "")?.into_iter().filter(|(_, it)| is_mined(it)) {
                regressions.entry(stored.record.id).or_insert(Find { stored, store: store.clone() });
            }
            stores.push(store);
        }
        Ok(Self { regressions: regressions.into_values().collect(), stores })
    }

    /// The report that got furthest, if several folders have one.
    pub fn report(&self, commit: CommitId) -> Result<Option<CandidateReport>> {
        let mut reports = Vec::new();
        for store in &self.stores {
            reports.extend(store.report(commit)?);
        }
        Ok(reports.into_iter().max_by_key(|report| (report.drop_reason().is_none(), report.drop_reason())))
    }
}

pub fn is_real_fix(report: &CandidateReport) -> bool {
    report.drop_reason().is_none_or(DropReason::is_real_fix)
}
