//! Typed tables of small, versioned JSON records.

use std::{fmt::Display, marker::PhantomData};

use serde::{
    Deserialize, Serialize,
    de::{DeserializeOwned, IgnoredAny},
};

use super::error::StoreError;

/// A table of values of one type. Declare it as a constant beside that type.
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
    /// Declares a table. Raise `version` when older programs must no longer read the rows.
    /// `T` must still read old ones.
    pub const fn new(name: &'static str, version: u32) -> Self {
        Self { name, version, rows: PhantomData }
    }

    pub(super) fn key(&self, key: impl Display) -> String {
        format!("{}/{key}", self.name)
    }

    pub(super) fn encode(&self, value: &T) -> String {
        to_json(&Versioned { version: self.version, value })
    }

    pub(super) fn decode(&self, key: &str, json: &[u8]) -> Result<T, StoreError> {
        let what = || format!("the record {key}");
        let unreadable = |source| StoreError::Unreadable { what: what(), source };
        let row = serde_json::from_slice::<Versioned<T>>(json);
        let version = match &row {
            Ok(row) => row.version,
            // A newer row may have any shape.
            Err(_) => serde_json::from_slice::<Versioned<IgnoredAny>>(json).map_err(unreadable)?.version,
        };
        if version > self.version {
            return Err(StoreError::Newer { what: what(), found: version, known: self.version });
        }
        Ok(row.map_err(unreadable)?.value)
    }
}

pub(super) fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("stored types have only string keys")
}
