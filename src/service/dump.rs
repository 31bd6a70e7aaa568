//! The matches of a query, as a file for other programs.

use std::{
    collections::{HashMap, HashSet},
    io,
};

use serde::Deserialize;
use utoipa::ToSchema;

use super::{Service, ServiceError, numbers};
use crate::{
    dataset::{catalogue, table},
    model::{Entry, ErrorKind, MaybeUnknown, Status},
    store::StoredRegression,
};

#[derive(Debug, thiserror::Error)]
#[error("cannot make the table: {0}")]
pub struct DumpError(io::Error);

impl DumpError {
    pub fn kind(&self) -> ErrorKind {
        ErrorKind::Environment
    }
}

/// The formats that are made from the store alone.
#[derive(Debug, Clone, Copy, Default, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum DumpFormat {
    #[default]
    Jsonl,
    Csv,
    Parquet,
}

pub struct Dump {
    pub count: usize,
    /// How many matches could not be given in the format.
    pub left_out: usize,
    pub bytes: Vec<u8>,
}

impl Service {
    /// By project, oldest fix first.
    pub fn dump(&self, query: &str, format: DumpFormat) -> Result<Dump, ServiceError> {
        let rows = self.in_order(query)?;
        let bytes = match format {
            DumpFormat::Jsonl => catalogue::lines(&Vec::from_iter(rows.iter().map(StoredRegression::entry))).into(),
            DumpFormat::Csv => table::csv(&rows).map_err(DumpError)?,
            DumpFormat::Parquet => table::parquet(&rows).map_err(DumpError)?,
        };
        Ok(Dump { count: rows.len(), left_out: 0, bytes })
    }

    /// Facts and bug numbers, to be published. No numbered entry of the `earlier` edition is dropped, even if it
    /// has been withdrawn, since its number must never go to another bug.
    pub fn dump_catalogue(&self, query: &str, earlier: &[Entry]) -> Result<Dump, ServiceError> {
        let mut rows = self.matching(query, usize::MAX)?;
        // A row of a list is somebody else's claim until it has been verified.
        rows.retain(|stored| stored.record.status != Status::Broken && stored.record.wc.known().is_some());
        let mut ids: HashSet<_> = rows.iter().map(|stored| stored.record.id).collect();
        for entry in earlier.iter().filter(|entry| entry.number.is_some()) {
            let mut stored = match self.regression(&entry.record.id.to_string()) {
                Err(error) if error.kind() == ErrorKind::NotFound => entry.record.clone().into(),
                stored => stored?,
            };
            stored.curation.annotations.extend(entry.annotations.iter().cloned());
            rows.extend(ids.insert(stored.record.id).then_some(stored));
        }
        // One that was mined again elsewhere has yet to be reduced there.
        let published: HashMap<_, _> = earlier.iter().map(|entry| (entry.record.id, &entry.record)).collect();
        for stored in &mut rows {
            if let Some(old) = published.get(&stored.record.id) {
                stored.record.keep_critical_of(old);
            }
        }
        numbers::oldest_first(&mut rows);
        let numbered = rows.iter().zip(self.catalogue_numbers(&rows, earlier)?);
        let entries = numbered.map(|(stored, number)| Entry { number, ..catalogue::facts(stored.entry()) });
        Ok(Dump { count: rows.len(), left_out: 0, bytes: catalogue::lines(&Vec::from_iter(entries)).into() })
    }

    pub(super) fn in_order(&self, query: &str) -> Result<Vec<StoredRegression>, ServiceError> {
        let mut rows = self.matching(query, usize::MAX)?;
        numbers::oldest_first(&mut rows);
        Ok(rows)
    }
}
