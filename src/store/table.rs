//! Typed tables of small, versioned JSON records.

use std::{fmt::Display, marker::PhantomData};

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{
    Store, StoreError,
    protocol::{Request, Response},
};

/// Declared as a constant beside the type it holds.
pub struct Table<T> {
    name: &'static str,
    version: u32,
    rows: PhantomData<fn() -> T>,
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    value: T,
}

impl<T: Serialize + DeserializeOwned> Table<T> {
    /// Raise `version` when older programs must no longer read the rows. `T` must still read old ones.
    pub const fn new(name: &'static str, version: u32) -> Self {
        Self { name, version, rows: PhantomData }
    }

    pub(super) fn key(&self, key: impl Display) -> String {
        format!("{}/{key}", self.name)
    }

    fn encode(&self, value: &T) -> String {
        to_json(&Versioned { version: self.version, value })
    }

    pub(super) fn decode(&self, key: &str, json: &[u8]) -> Result<T, StoreError> {
        let what = || format!("the record {key}");
        let unreadable = |source| StoreError::Unreadable { what: what(), source };
        let Versioned { version, value: serde::de::IgnoredAny } = serde_json::from_slice(json).map_err(unreadable)?;
        if version > self.version {
            return Err(StoreError::Newer { what: what(), found: version, known: self.version });
        }
        Ok(serde_json::from_slice::<Versioned<T>>(json).map_err(unreadable)?.value)
    }
}

/// Writes that happen all together or not at all, and only if what was read for them is unchanged.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Batch {
    pub(super) expected: Vec<(String, Option<String>)>,
    pub(super) writes: Vec<(String, Option<String>)>,
}

impl Batch {
    pub fn put<T: Serialize + DeserializeOwned>(&mut self, table: &Table<T>, key: impl Display, value: &T) {
        self.writes.push((table.key(key), Some(table.encode(value))));
    }

    pub fn delete<T: Serialize + DeserializeOwned>(&mut self, table: &Table<T>, key: impl Display) {
        self.writes.push((table.key(key), None));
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
        let rows = self.rows(Request::Get(keys.into_iter().map(|key| table.key(key)).collect()))?;
        rows.iter().map(|(key, json)| table.decode(key, json.as_bytes())).collect()
    }

    /// The rows whose keys start with `prefix`, by key.
    pub fn scan<T: Serialize + DeserializeOwned>(
        &self,
        table: &Table<T>,
        prefix: impl Display,
    ) -> Result<Vec<(String, T)>, StoreError> {
        self.scan_first(table, prefix, usize::MAX)
    }

    pub fn scan_first<T: Serialize + DeserializeOwned>(
        &self,
        table: &Table<T>,
        prefix: impl Display,
        limit: usize,
    ) -> Result<Vec<(String, T)>, StoreError> {
        let rows = self.rows(Request::Scan { prefix: table.key(prefix), limit })?;
        rows.iter()
            .map(|(key, json)| Ok((key[table.name.len() + 1..].to_owned(), table.decode(key, json.as_bytes())?)))
            .collect()
    }

    pub fn put<T: Serialize + DeserializeOwned>(
        &self,
        table: &Table<T>,
        key: impl Display,
        value: &T,
    ) -> Result<(), StoreError> {
        self.transact(|batch| {
            batch.put(table, &key, value);
            Ok(())
        })
    }

    /// Reads a row, and makes `batch` depend on its staying as it is, or staying absent.
    pub fn watch<T: Serialize + DeserializeOwned>(
        &self,
        batch: &mut Batch,
        table: &Table<T>,
        key: impl Display,
    ) -> Result<Option<T>, StoreError> {
        let key = table.key(key);
        let json = self.rows(Request::Get(vec![key.clone()]))?.pop().map(|(_, json)| json);
        let value = json.as_ref().map(|json| table.decode(&key, json.as_bytes())).transpose()?;
        batch.expected.push((key, json));
        Ok(value)
    }

    /// Writes the batch that `fill` makes. If a row that it [watched](Self::watch) has changed
    /// meanwhile, nothing is written and `fill` is called again. If it fails, nothing is written.
    pub fn transact<R, E: From<StoreError>>(&self, mut fill: impl FnMut(&mut Batch) -> Result<R, E>) -> Result<R, E> {
        loop {
            let mut batch = Batch::default();
            let result = fill(&mut batch)?;
            if batch.writes.is_empty() {
                return Ok(result);
            }
            match self.link.call(Request::Write { batch, receipt: None })? {
                Response::Written(true) => return Ok(result),
                Response::Written(false) => {}
                other => return Err(other.into_error().into()),
            }
        }
    }

    fn rows(&self, request: Request) -> Result<Vec<(String, String)>, StoreError> {
        match self.link.call(request)? {
            Response::Rows(rows) => Ok(rows),
            other => Err(other.into_error()),
        }
    }
}

pub(super) fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("stored types have only string keys")
}
