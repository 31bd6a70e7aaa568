//! Bug numbers. A number, once given within a project, always leads to the same regression.

use std::collections::{BTreeSet, HashMap};

use jiff::Timestamp;

use crate::{
    dataset::catalogue::project_id,
    model::{Curation, Entry, Record, RegressionId},
    store::{REGRESSIONS, Store, StoreError, StoredRegression, Table, Transaction},
};

/// The regression that each number was given to, by `project/number`.
const NUMBERS: Table<RegressionId> = Table::new("numbers", 1);

pub(super) fn project_key(record: &Record) -> String {
    project_id(&record.project).to_ascii_lowercase()
}

/// Gives a regression the number unless another has it. The caller writes the regression.
pub(super) fn claim(
    store: &Store,
    transaction: &mut Transaction,
    to: &mut StoredRegression,
    number: u32,
) -> Result<bool, StoreError> {
    let key = format!("{}/{number}", project_key(&to.record));
    if store.watch(transaction, &NUMBERS, &key)?.is_none() {
        transaction.put(&NUMBERS, key, &to.record.id);
        to.curation.numbers.insert(number);
    }
    Ok(to.curation.numbers.contains(&number))
}

/// The highest number in a range that the store has given within a project.
fn highest_given(
    store: &Store,
    project: &str,
    range: impl std::ops::RangeBounds<u32>,
) -> Result<Option<u32>, StoreError> {
    let mut highest = None;
    for row in store.iter(&NUMBERS, format!("{project}/")) {
        let (key, _) = row?;
        highest = highest.max(key[project.len() + 1..].parse().ok().filter(|number| range.contains(number)));
    }
    Ok(highest)
}

/// A regression's place in dumps and in numbering: by project, oldest fix first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct FixOrder {
    project: String,
    fixed: Timestamp,
    pub id: RegressionId,
}

impl FixOrder {
    pub fn of(record: &Record) -> Self {
        Self { project: record.project.clone(), fixed: record.dates.rfc, id: record.id }
    }
}

/// Gives local numbers to regressions of one project, oldest fix first, and returns the numbers of each.
/// One that another process has numbered meanwhile keeps those.
pub(super) fn give_local(
    store: &Store,
    project: &str,
    mut unnumbered: Vec<FixOrder>,
) -> Result<HashMap<RegressionId, BTreeSet<u32>>, StoreError> {
    unnumbered.sort_unstable();
    // The store is fastest in the order of ids.
    let mut places: Vec<(RegressionId, u32)> = unnumbered.into_iter().map(|it| it.id).zip(1..).collect();
    places.sort_unstable();
    store.transact(|transaction| {
        let highest = highest_given(store, project, Curation::FIRST_LOCAL_NUMBER..)?;
        let highest = highest.unwrap_or(Curation::FIRST_LOCAL_NUMBER - 1);
        let mut spare = highest + places.len() as u32;
        let mut numbers = HashMap::new();
        for &(id, place) in &places {
            let Some(mut stored) = store.watch(transaction, &REGRESSIONS, id)? else { continue };
            if stored.curation.numbers.is_empty() {
                let mut number = highest + place;
                while !claim(store, transaction, &mut stored, number)? {
                    spare += 1;
                    number = spare;
                }
                transaction.put_regression(&stored);
            }
            numbers.insert(id, stored.curation.numbers);
        }
        Ok(numbers)
    })
}

/// The numbers of a new edition of a catalogue. Those given by the earlier edition or by an imported catalogue are
/// kept, and none is used twice. The store is left as it is: a number counts once it is published.
#[derive(Default)]
pub(super) struct EditionNumbers {
    published: HashMap<RegressionId, u32>,
    /// By project, the highest number of the earlier edition.
    highest_published: HashMap<String, u32>,
    /// By project, the highest number that is taken anywhere.
    highest: HashMap<String, u32>,
}

impl EditionNumbers {
    /// Notes an entry of the earlier edition.
    pub fn add_published(&mut self, entry: &Entry) {
        let Some(number) = entry.number else { return };
        self.published.insert(entry.record.id, number);
        if number < Curation::FIRST_LOCAL_NUMBER {
            let highest = self.highest_published.entry(project_key(&entry.record)).or_default();
            *highest = number.max(*highest);
        }
    }

    /// The regression's number, which is the next free one if it had none. `None` once a project has run out of them.
    pub fn assign(&mut self, store: &Store, stored: &StoredRegression) -> Result<Option<u32>, StoreError> {
        let published = [&stored.record.id].into_iter().chain(&stored.former_ids).find_map(|id| self.published.get(id));
        let number = match published.copied().or(stored.curation.catalogue_number()) {
            Some(number) => number,
            None => self.next(store, project_key(&stored.record))?,
        };
        Ok(Some(number).filter(|number| *number < Curation::FIRST_LOCAL_NUMBER))
    }

    fn next(&mut self, store: &Store, project: String) -> Result<u32, StoreError> {
        let highest = match self.highest.get(&project) {
            Some(highest) => *highest,
            None => {
                let imported = highest_given(store, &project, ..Curation::FIRST_LOCAL_NUMBER)?;
                imported.max(self.highest_published.get(&project).copied()).unwrap_or(0)
            }
        };
        self.highest.insert(project, highest + 1);
        Ok(highest + 1)
    }
}
