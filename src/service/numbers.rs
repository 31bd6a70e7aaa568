//! Bug numbers. A number, once given within a project, always leads to the same regression.

use std::collections::{BTreeMap, HashMap};

use super::{Service, ServiceError};
use crate::{
    dataset::catalogue::project_id,
    model::{Curation, Entry, Record, RegressionId},
    store::{Batch, REGRESSIONS, Store, StoreError, StoredRegression, Table},
};

/// By `project/number`, the regression that it was given to.
const NUMBERS: Table<RegressionId> = Table::new("numbers", 1);

pub(super) fn project_key(record: &Record) -> String {
    project_id(&record.project).to_ascii_lowercase()
}

/// Gives a regression the number unless another has it. The caller writes the regression.
pub(super) fn claim(
    store: &Store,
    batch: &mut Batch,
    to: &mut StoredRegression,
    number: u32,
) -> Result<bool, StoreError> {
    let key = format!("{}/{number}", project_key(&to.record));
    if store.watch(batch, &NUMBERS, &key)?.is_none() {
        batch.put(&NUMBERS, key, &to.record.id);
        to.curation.numbers.insert(number);
    }
    Ok(to.curation.numbers.contains(&number))
}

fn given(store: &Store, project: &str) -> Result<Vec<u32>, StoreError> {
    let rows = store.scan(&NUMBERS, format!("{project}/"))?;
    Ok(rows.iter().filter_map(|(key, _)| key[project.len() + 1..].parse().ok()).collect())
}

/// The order in which new numbers are given.
pub(super) fn oldest_first(regressions: &mut [StoredRegression]) {
    regressions.sort_by_cached_key(|stored| (stored.record.project.clone(), stored.record.dates.rfc, stored.record.id));
}

impl Service {
    /// The regressions of one project by their lowest numbers. Those that have none get local ones.
    pub(super) fn numbered(
        &self,
        mut regressions: Vec<StoredRegression>,
    ) -> Result<BTreeMap<u32, StoredRegression>, ServiceError> {
        oldest_first(&mut regressions);
        if let Some(first) = regressions.iter().find(|stored| stored.curation.numbers.is_empty()) {
            let (store, project) = (self.store()?, project_key(&first.record));
            regressions = store.transact(|batch| {
                let mut next = given(&store, &project)?.into_iter().fold(Curation::FIRST_LOCAL_NUMBER - 1, u32::max);
                let mut numbered = Vec::new();
                for id in regressions.iter().map(|stored| stored.record.id) {
                    let Some(mut stored) = store.watch(batch, &REGRESSIONS, id)? else { continue };
                    while stored.curation.numbers.is_empty() {
                        next += 1;
                        if claim(&store, batch, &mut stored, next)? {
                            batch.put_regression(&stored);
                        }
                    }
                    numbered.push(stored);
                }
                Ok::<_, StoreError>(numbered)
            })?;
        }
        Ok(regressions.into_iter().filter_map(|stored| Some((*stored.curation.numbers.first()?, stored))).collect())
    }

    /// Their numbers in a new edition of the catalogue `earlier`. Those given there or by an imported catalogue
    /// are kept, and none is used twice. The store is left as it is: a number counts once it is published.
    pub(super) fn catalogue_numbers(
        &self,
        regressions: &[StoredRegression],
        earlier: &[Entry],
    ) -> Result<Vec<Option<u32>>, ServiceError> {
        let printed: HashMap<_, _> = earlier.iter().filter_map(|it| Some((it.record.id, it.number?))).collect();
        let (mut highest, mut numbers) = (HashMap::<String, u32>::new(), Vec::new());
        for stored in regressions {
            let project = project_key(&stored.record);
            if !highest.contains_key(&project) {
                let theirs = earlier.iter().filter(|it| project_key(&it.record) == project).filter_map(|it| it.number);
                let taken = given(&self.store()?, &project)?.into_iter().chain(theirs);
                highest
                    .insert(project.clone(), taken.filter(|it| *it < Curation::FIRST_LOCAL_NUMBER).fold(0, u32::max));
            }
            let kept = [&stored.record.id].into_iter().chain(&stored.former_ids).find_map(|id| printed.get(id));
            let number = kept.copied().or(stored.curation.catalogue_number()).unwrap_or_else(|| {
                let highest = highest.entry(project).or_default();
                *highest += 1;
                *highest
            });
            numbers.push(Some(number).filter(|number| *number < Curation::FIRST_LOCAL_NUMBER));
        }
        Ok(numbers)
    }
}
