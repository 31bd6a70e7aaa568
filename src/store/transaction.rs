//! Reading tables, and writing to them in transactions.

use std::fmt::Display;

use serde::{Serialize, de::DeserializeOwned};

use super::{
    changes::ChangeSet,
    error::StoreError,
    handle::Store,
    journal::JournalWriter,
    protocol::{StoreRequest, StoreResponse},
    table::Table,
};

/// How many rows of a table are fetched at once.
const PAGE: usize = 256;
/// A transaction moves its changes to a journal whenever they exceed this size.
const MEMORY_BYTES: usize = 1 << 20;

/// Writes that happen all together or not at all, and only if what was read for them is unchanged.
/// It does not show its own writes, and may be larger than memory.
#[derive(Default)]
pub struct Transaction {
    /// The changes that are not in the journal yet.
    changes: ChangeSet,
    size: usize,
    journal: Option<JournalWriter>,
    has_writes: bool,
}

impl Transaction {
    pub fn put<T: Serialize + DeserializeOwned>(&mut self, table: &Table<T>, key: impl Display, value: &T) {
        self.write(table.key(key), Some(table.encode(value)));
    }

    pub fn delete<T: Serialize + DeserializeOwned>(&mut self, table: &Table<T>, key: impl Display) {
        self.write(table.key(key), None);
    }

    fn write(&mut self, key: String, json: Option<String>) {
        self.size += key.len() + json.as_ref().map_or(0, String::len);
        self.changes.writes.push((key, json));
        self.has_writes = true;
    }

    fn expect(&mut self, key: String, json: Option<String>) {
        self.size += key.len() + json.as_ref().map_or(0, String::len);
        self.changes.expected.push((key, json));
    }

    /// Moves the changes to the journal if they have grown large.
    fn spill(&mut self, store: &Store) -> Result<(), StoreError> {
        if self.size <= MEMORY_BYTES {
            return Ok(());
        }
        let journal = self.journal.take().map_or_else(|| JournalWriter::create(store.link.dir()), Ok)?;
        self.size = 0;
        self.journal.insert(journal).append(&std::mem::take(&mut self.changes))
    }

    /// Whether it was written. If not, a watched row has changed.
    fn commit(self, store: &Store) -> Result<bool, StoreError> {
        let response = match self.journal {
            None => store.link.call(StoreRequest::Write { changes: self.changes, receipt: None })?,
            Some(mut journal) => {
                journal.append(&self.changes)?;
                let draft = journal.finish()?;
                store.link.call(StoreRequest::WriteJournal { name: draft.name.clone() })?
            }
        };
        match response {
            StoreResponse::Written(is_written) => Ok(is_written),
            other => Err(other.into_error()),
        }
    }
}

impl Store {
    pub fn get<T: Serialize + DeserializeOwned>(
        &self,
        table: &Table<T>,
        key: impl Display,
    ) -> Result<Option<T>, StoreError> {
        Ok(self.get_many(table, [key])?.pop())
    }

    /// The rows of those keys that have one, in the order given.
    pub fn get_many<T: Serialize + DeserializeOwned>(
        &self,
        table: &Table<T>,
        keys: impl IntoIterator<Item = impl Display>,
    ) -> Result<Vec<T>, StoreError> {
        let rows = self.rows(StoreRequest::Get(keys.into_iter().map(|key| table.key(key)).collect()))?;
        rows.iter().map(|(key, json)| table.decode(key, json.as_bytes())).collect()
    }

    /// The rows whose keys start with `prefix`, by key. For a table that may be large, use [`Self::iter`].
    pub fn scan<T: Serialize + DeserializeOwned>(
        &self,
        table: &Table<T>,
        prefix: impl Display,
    ) -> Result<Vec<(String, T)>, StoreError> {
        self.iter(table, prefix).collect()
    }

    /// As [`Self::scan`], with only a few rows in memory at a time.
    pub fn iter<T: Serialize + DeserializeOwned>(
        &self,
        table: &Table<T>,
        prefix: impl Display,
    ) -> impl Iterator<Item = Result<(String, T), StoreError>> {
        let prefix = table.key(prefix);
        let mut next_start = Some(prefix.clone());
        let pages = std::iter::from_fn(move || {
            let page = self.rows(StoreRequest::Page { prefix: prefix.clone(), start: next_start.take()?, limit: PAGE });
            if let Ok(rows) = &page {
                // The smallest key after the last of a full page.
                next_start = rows.get(PAGE - 1).map(|(key, _)| format!("{key}\0"));
            }
            Some(page)
        });
        let name_length = table.key("").len();
        pages.flat_map(flatten_page).map(move |row| {
            let (key, json) = row?;
            Ok((key[name_length..].to_owned(), table.decode(&key, json.as_bytes())?))
        })
    }

    pub fn put<T: Serialize + DeserializeOwned>(
        &self,
        table: &Table<T>,
        key: impl Display,
        value: &T,
    ) -> Result<(), StoreError> {
        self.transact(|transaction| {
            transaction.put(table, &key, value);
            Ok(())
        })
    }

    /// Reads a row, and makes `transaction` depend on its staying as it is, or staying absent.
    pub fn watch<T: Serialize + DeserializeOwned>(
        &self,
        transaction: &mut Transaction,
        table: &Table<T>,
        key: impl Display,
    ) -> Result<Option<T>, StoreError> {
        let key = table.key(key);
        let json = self.rows(StoreRequest::Get(vec![key.clone()]))?.pop().map(|(_, json)| json);
        let value = json.as_ref().map(|json| table.decode(&key, json.as_bytes())).transpose()?;
        transaction.expect(key, json);
        transaction.spill(self)?;
        Ok(value)
    }

    /// Commits the transaction that `fill` makes. If a row that it [watched](Self::watch) has changed
    /// meanwhile, nothing is written and `fill` is called again. If it fails, nothing is written.
    pub fn transact<R, E: From<StoreError>>(
        &self,
        mut fill: impl FnMut(&mut Transaction) -> Result<R, E>,
    ) -> Result<R, E> {
        loop {
            let mut transaction = Transaction::default();
            let result = fill(&mut transaction)?;
            if !transaction.has_writes || transaction.commit(self)? {
                return Ok(result);
            }
        }
    }

    fn rows(&self, request: StoreRequest) -> Result<Vec<(String, String)>, StoreError> {
        match self.link.call(request)? {
            StoreResponse::Rows(rows) => Ok(rows),
            other => Err(other.into_error()),
        }
    }
}

/// A page's rows, or its error as the only item.
pub(super) fn flatten_page<T>(page: Result<Vec<T>, StoreError>) -> Vec<Result<T, StoreError>> {
    match page {
        Ok(rows) => rows.into_iter().map(Ok).collect(),
        Err(error) => vec![Err(error)],
    }
}
