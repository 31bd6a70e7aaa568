//! Takes files into the store: all of them, or none.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use serde::Serialize;

use super::{Service, ServiceError};
use crate::{
    model::{Annotation, Control, Digest, Event, Record, RegressionId, Status},
    package::{self, Contents, PackageError, Spool, Unpacked},
    store::{Batch, IDS, REGRESSIONS, Store, StoreError, StoredRegression},
};

#[derive(Debug, Default, Serialize)]
pub struct Imported {
    /// Regressions that the store did not know.
    pub added: Vec<RegressionId>,
    /// Regressions that it knew, but had not verified.
    pub updated: Vec<RegressionId>,
    /// Regressions that it has verified, or has in the same or a better form.
    pub kept: Vec<RegressionId>,
}

/// A file that has been read and found sound. A kind of file is a variant here.
enum Staged {
    Package(Box<Unpacked>),
}

impl Staged {
    /// Its content tells a file's kind, since names get changed.
    fn read(file: &Path, spool: &mut Spool, control: &Control) -> Result<Self, ServiceError> {
        Ok(Self::Package(Box::new(package::unpack(file, spool, control)?)))
    }
}

/// A package whose contents are among the blobs.
struct Arrival {
    record: Record,
    annotations: BTreeSet<Annotation>,
    bundle: Digest,
    timeline: Option<Digest>,
}

impl Service {
    pub fn import(&self, files: &[PathBuf], control: &Control) -> Result<Imported, ServiceError> {
        let mut spool = Spool::new(&self.settings().cache)?;
        let mut packages = BTreeMap::new();
        for (done, file) in files.iter().enumerate() {
            if files.len() > 1 {
                control.emit(Event::Transfer { what: "Checking".into(), done: done as u64, total: files.len() as u64 });
            }
            match Staged::read(file, &mut spool, control)? {
                Staged::Package(package) => packages.insert(package.record.id, package),
            };
        }

        let store = self.store()?;
        let arrivals = packages.into_values().map(|package| keep_contents(&store, *package, &spool, control));
        let arrivals = arrivals.collect::<Result<Vec<_>, _>>()?;
        store.blobs().barrier()?;
        control.check()?;
        store.transact(|batch| {
            let mut imported = Imported::default();
            for arrival in &arrivals {
                arrival.enter(&store, batch, &mut imported)?;
            }
            Ok(imported)
        })
    }
}

/// This also mends any of those blobs that the store has lost.
fn keep_contents(store: &Store, package: Unpacked, spool: &Spool, control: &Control) -> Result<Arrival, ServiceError> {
    let (Unpacked { record, annotations, bundle, timeline }, blobs) = (package, store.blobs());
    for digest in bundle.contents().collect::<BTreeSet<_>>() {
        control.check()?;
        if !blobs.contains(digest) {
            blobs.put_stream(spool.open(digest).map_err(PackageError::Scratch)?)?;
        }
    }
    let timeline = timeline.map(|timeline| blobs.put_json(&timeline)).transpose()?;
    Ok(Arrival { record, annotations, bundle: blobs.put_json(&bundle)?, timeline })
}

impl Arrival {
    fn enter(&self, store: &Store, batch: &mut Batch, imported: &mut Imported) -> Result<(), StoreError> {
        let id = self.record.id;
        let is_superseded = store.watch(batch, &IDS, id)?.is_some_and(|heir| heir != id);
        let known = store.watch(batch, &REGRESSIONS, id)?;
        // What was mined here is a fact of this store even while it is broken.
        let stands = |known: &StoredRegression| {
            let is_same = known.record == self.record
                && known.bundle == Some(self.bundle)
                && known.curation.annotations.is_superset(&self.annotations);
            is_same || known.record.status == Status::Verified || known.bundle.is_some() && !known.is_imported
        };
        if is_superseded || known.as_ref().is_some_and(stands) {
            imported.kept.push(id);
            return Ok(());
        }
        if known.is_some() { &mut imported.updated } else { &mut imported.added }.push(id);
        let mut stored = known.unwrap_or_else(|| self.record.clone().into());
        stored.curation.annotations.extend(self.annotations.iter().cloned());
        let (record, bundle, timeline) = (self.record.clone(), Some(self.bundle), self.timeline);
        batch.put_regression(&StoredRegression { record, bundle, timeline, is_imported: true, ..stored });
        Ok(())
    }
}
