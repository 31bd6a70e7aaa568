//! Freezing sets of regressions.

use std::collections::BTreeSet;

use serde::Serialize;

use super::{Service, ServiceError};
use crate::{
    dataset::catalogue::{self, Heading},
    model::{Digest, Entry, ErrorKind},
    store::{Batch, REGRESSIONS, Store, StoreError, Table},
};

/// By name. The digest also names the blob that holds the snapshot's lines.
const SNAPSHOTS: Table<Heading> = Table::new("snapshots", 1);

#[derive(Debug, thiserror::Error)]
pub enum CurationError {
    #[error("{0:?} cannot name a snapshot; use up to 64 letters, digits, dots, dashes and underscores")]
    BadName(String),
    #[error("there is no snapshot {0:?}; `regminer snapshot` lists them")]
    UnknownSnapshot(String),
    #[error("the snapshot {name} is frozen with other records (digest {digest}); choose another name")]
    Frozen { name: String, digest: Digest },
    #[error("no regression matches, so the snapshot would be empty; try the query with `regminer search`")]
    Empty,
}

impl CurationError {
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::UnknownSnapshot(_) => ErrorKind::NotFound,
            _ => ErrorKind::BadInput,
        }
    }
}

#[derive(Debug, Clone, Serialize, utoipa::ToSchema)]
pub struct SnapshotSummary {
    pub name: String,
    /// The SHA-256 of its records, one a line.
    pub digest: Digest,
    pub count: usize,
}

impl From<Heading> for SnapshotSummary {
    fn from(heading: Heading) -> Self {
        Self { name: heading.snapshot, digest: heading.digest, count: heading.count }
    }
}

impl Service {
    pub fn snapshots(&self) -> Result<Vec<SnapshotSummary>, ServiceError> {
        let Some(store) = self.existing_store()? else { return Ok(Vec::new()) };
        Ok(store.scan(&SNAPSHOTS, "")?.into_iter().map(|(_, heading)| heading.into()).collect())
    }

    pub fn snapshot(&self, name: &str) -> Result<Heading, ServiceError> {
        let name = snapshot_name(name)?;
        let heading = self.existing_store()?.map(|store| store.get(&SNAPSHOTS, &name)).transpose()?;
        Ok(heading.flatten().ok_or(CurationError::UnknownSnapshot(name))?)
    }

    /// The snapshot as another machine imports it.
    pub fn snapshot_file(&self, name: &str) -> Result<Vec<u8>, ServiceError> {
        let heading = self.snapshot(name)?;
        let lines = self.store()?.blobs().get(heading.digest)?;
        Ok([catalogue::lines(&[heading]).into_bytes(), lines].concat())
    }

    /// Only facts are frozen, so the file holds nothing of a project's that its licence could forbid passing on.
    pub fn freeze(&self, name: &str, query: &str) -> Result<Heading, ServiceError> {
        let name = snapshot_name(name)?;
        let mut members = self.matching(query, usize::MAX)?;
        if members.is_empty() {
            return Err(CurationError::Empty.into());
        }
        members.sort_by_key(|stored| stored.record.id);
        let facts: Vec<_> = members
            .iter()
            .map(|stored| Entry { annotations: BTreeSet::new(), ..catalogue::facts(stored.entry()) })
            .collect();
        let (store, lines) = (self.store()?, catalogue::lines(&facts));
        let heading = Heading::of(name, &lines);
        store.transact(|batch| {
            put_snapshot(&store, batch, &heading, &lines)?;
            for id in facts.iter().map(|entry| entry.record.id) {
                let mut stored = store.watch(batch, &REGRESSIONS, id)?.ok_or(StoreError::UnknownId(id.into()))?;
                stored.curation.snapshots.insert(heading.snapshot.clone());
                batch.put_regression(&stored);
            }
            Ok::<_, ServiceError>(())
        })?;
        Ok(heading)
    }
}

/// The caller marks the members in the same batch.
pub(super) fn put_snapshot(
    store: &Store,
    batch: &mut Batch,
    heading: &Heading,
    lines: &str,
) -> Result<(), ServiceError> {
    let name = &heading.snapshot;
    if let Some(frozen) = store.watch(batch, &SNAPSHOTS, name)?.filter(|frozen| frozen.digest != heading.digest) {
        return Err(CurationError::Frozen { name: name.clone(), digest: frozen.digest }.into());
    }
    store.blobs().put(lines.as_bytes())?;
    store.blobs().barrier()?;
    batch.put(&SNAPSHOTS, name, heading);
    Ok(())
}

/// In lower case, as filters know no other.
pub(super) fn snapshot_name(text: &str) -> Result<String, CurationError> {
    let is_plain = text.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
    if is_plain && (1..=64).contains(&text.len()) {
        return Ok(text.to_ascii_lowercase());
    }
    Err(CurationError::BadName(text.chars().take(100).collect()))
}
