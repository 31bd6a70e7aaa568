//! Freezing sets of regressions.

use std::{
    collections::BTreeSet,
    io::{Cursor, Read, Seek},
};

use serde::Serialize;

use super::{Service, ServiceError, dump::ExportedFile};
use crate::{
    dataset::{
        DatasetError, JsonLinesWriter,
        catalogue::{self, Heading, SnapshotFile},
    },
    model::{Control, Digest, Entry, ErrorKind},
    store::{REGRESSIONS, Store, StoreError, Table, Transaction},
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
    pub fn snapshot_file(&self, name: &str) -> Result<ExportedFile, ServiceError> {
        let heading = self.snapshot(name)?;
        let store = self.store()?;
        let first_line = serde_json::to_string(&heading).expect("a heading is plain data") + "\n";
        // This also finds a damaged blob before any of it is sent.
        let size = first_line.len() as u64 + store.blobs().size(heading.digest)?;
        Ok(ExportedFile {
            size,
            content: Box::new(Cursor::new(first_line).chain(store.blobs().reader(heading.digest)?)),
        })
    }

    /// Makes a snapshot of the matches. It holds only facts, so its file has nothing of a project's that its licence
    /// could forbid passing on.
    pub fn freeze(&self, name: &str, query: &str, control: &Control) -> Result<Heading, ServiceError> {
        let name = snapshot_name(name)?;
        let store = self.source_store()?;
        let mut members = Vec::new();
        let mut lines = JsonLinesWriter::new(&self.settings().cache);
        for stored in self.all_matching(query)? {
            control.check()?;
            let entry = stored?.entry();
            members.push(entry.record.id);
            lines.push(&Entry { annotations: BTreeSet::new(), ..catalogue::facts(entry) })?;
        }
        if members.is_empty() {
            return Err(CurationError::Empty.into());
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
        return Err(CurationError::Frozen { name: name.clone(), digest: frozen.digest }.into());
    }
    lines.file.rewind().map_err(DatasetError::Scratch)?;
    store.blobs().put_stream(&mut lines.file)?;
    store.blobs().barrier()?;
    transaction.put(&SNAPSHOTS, name, heading);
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
