//! Freezing sets of regressions.

use std::{
    collections::BTreeSet,
    io::{Cursor, Read, Seek},
};

use serde::Serialize;

use super::{Service, ServiceError, dump::ExportedFile, error::SnapshotError, regressions};
use crate::{
    dataset::{
        DatasetError, JsonLinesWriter,
        catalogue::{self, Heading, SnapshotFile},
    },
    model::{Control, Digest, Entry},
    store::{REGRESSIONS, Store, StoreError, Table, Transaction},
};

/// The snapshots by name. The digest also names the blob that holds the snapshot's lines.
const SNAPSHOTS: Table<Heading> = Table::new("snapshots", 1);

#[derive(Debug, Clone, Serialize, utoipa::ToSchema)]
pub struct SnapshotSummary {
    pub name: String,
    /// The SHA-256 of its records, one per line.
    pub digest: Digest,
    pub count: usize,
}

impl From<Heading> for SnapshotSummary {
    fn from(heading: Heading) -> Self {
        Self { name: heading.snapshot, digest: heading.digest, count: heading.count }
    }
}

pub fn list(service: &Service) -> Result<Vec<SnapshotSummary>, ServiceError> {
    let Some(store) = service.existing_store()? else { return Ok(Vec::new()) };
    Ok(store.scan(&SNAPSHOTS, "")?.into_iter().map(|(_, heading)| heading.into()).collect())
}

pub fn get(service: &Service, name: &str) -> Result<Heading, ServiceError> {
    let name = snapshot_name(name)?;
    let heading = service.existing_store()?.map(|store| store.get(&SNAPSHOTS, &name)).transpose()?;
    Ok(heading.flatten().ok_or(SnapshotError::UnknownSnapshot(name))?)
}

/// The snapshot as another machine imports it.
pub fn file(service: &Service, name: &str) -> Result<ExportedFile, ServiceError> {
    let heading = get(service, name)?;
    let store = service.store()?;
    let first_line = serde_json::to_string(&heading).expect("a heading is plain data") + "\n";
    // This also finds a damaged blob before any of it is sent.
    let size = first_line.len() as u64 + store.blobs().size(heading.digest)?;
    Ok(ExportedFile { size, content: Box::new(Cursor::new(first_line).chain(store.blobs().reader(heading.digest)?)) })
}

/// Makes a snapshot of the matches. It holds only facts, so its file has nothing of a project's that its licence
/// could forbid passing on.
pub fn freeze(service: &Service, name: &str, query: &str, control: &Control) -> Result<Heading, ServiceError> {
    let name = snapshot_name(name)?;
    let store = service.source_store()?;
    let mut members = Vec::new();
    let mut lines = JsonLinesWriter::new(&service.settings().cache);
    for stored in regressions::all_matching(service, query)? {
        control.check()?;
        let entry = stored?.entry();
        members.push(entry.record.id);
        lines.push(&Entry { annotations: BTreeSet::new(), ..catalogue::facts(entry) })?;
    }
    if members.is_empty() {
        return Err(SnapshotError::Empty.into());
    }
    let mut snapshot = SnapshotFile::new(name.clone(), lines.finish()?);
    store.transact(|transaction| {
        put_snapshot(&store, transaction, &mut snapshot)?;
        for &id in &members {
            control.check()?;
            let mut stored = store.watch(transaction, &REGRESSIONS, id)?.ok_or(StoreError::UnknownId(id.into()))?;
            if stored.curation.snapshots.insert(name.clone()) {
                transaction.put_regression(&stored);
            }
        }
        Ok::<_, ServiceError>(())
    })?;
    Ok(snapshot.heading)
}

/// Stores a snapshot's heading and lines. The caller marks the members in the same transaction.
pub(super) fn put_snapshot(
    store: &Store,
    transaction: &mut Transaction,
    snapshot: &mut SnapshotFile,
) -> Result<(), ServiceError> {
    let SnapshotFile { heading, lines } = snapshot;
    let name = &heading.snapshot;
    if let Some(frozen) = store.watch(transaction, &SNAPSHOTS, name)?.filter(|frozen| frozen.digest != heading.digest) {
        return Err(SnapshotError::Frozen { name: name.clone(), digest: frozen.digest }.into());
    }
    lines.file.rewind().map_err(DatasetError::Scratch)?;
    store.blobs().put_stream(&mut lines.file)?;
    store.blobs().barrier()?;
    transaction.put(&SNAPSHOTS, name, heading);
    Ok(())
}

/// A checked name in lower case, as filters know no other.
pub(super) fn snapshot_name(text: &str) -> Result<String, SnapshotError> {
    let is_plain = text.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
    if is_plain && (1..=64).contains(&text.len()) {
        return Ok(text.to_ascii_lowercase());
    }
    Err(SnapshotError::BadName(text.chars().take(100).collect()))
}
