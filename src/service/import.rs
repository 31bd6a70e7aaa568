//! Takes files into the store: all of them, or none.

use std::{
    collections::{BTreeMap, BTreeSet, btree_map},
    fs::File,
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
};

use serde::Serialize;

use super::{Service, ServiceError, curation::SnapshotSummary};
use crate::{
    dataset::{self, DatasetError, Document, catalogue::Catalogue},
    git::Source,
    model::{Annotation, Control, Digest, Event, Record, RegressionId, Side, Sides, Status},
    package::{self, Contents, Extras, PackageError, Spool, Unpacked},
    store::{Batch, IDS, REGRESSIONS, Store, StoreError, StoredRegression},
};

/// The largest file that a server takes.
pub const MAX_UPLOAD_BYTES: u64 = 1 << 30;

#[derive(Debug, Default, Serialize, utoipa::ToSchema)]
pub struct Imported {
    /// Regressions that the store did not know.
    pub added: Vec<RegressionId>,
    /// Regressions that it knew, and that gained contents, facts, annotations, a number or a snapshot.
    pub updated: Vec<RegressionId>,
    /// Regressions that it has in the same or a better form.
    pub kept: Vec<RegressionId>,
    pub snapshots: Vec<SnapshotSummary>,
}

/// A file that has been read and found sound. A kind of file is a variant here.
enum Staged {
    Package(Box<Unpacked>),
    Catalogue(Catalogue),
}

/// A package whose contents are among the blobs.
struct Arrival {
    record: Record,
    annotations: BTreeSet<Annotation>,
    bundle: Digest,
    timeline: Option<Digest>,
    reductions: Sides<Digest>,
}

/// One import's changes. A batch does not show its own writes, and several files may speak of one regression.
pub(super) struct Intake<'a> {
    pub store: &'a Store,
    pub batch: &'a mut Batch,
    /// Each as it was found, and as it is to be.
    rows: BTreeMap<RegressionId, [Option<StoredRegression>; 2]>,
}

impl Intake<'_> {
    pub fn row(&mut self, id: RegressionId) -> Result<&mut Option<StoredRegression>, StoreError> {
        let [_, row] = match self.rows.entry(id) {
            btree_map::Entry::Occupied(place) => place.into_mut(),
            btree_map::Entry::Vacant(place) => {
                let found = self.store.watch(self.batch, &REGRESSIONS, id)?;
                place.insert([found.clone(), found])
            }
        };
        Ok(row)
    }

    fn finish(self, snapshots: Vec<SnapshotSummary>) -> Imported {
        let mut imported = Imported { snapshots, ..Imported::default() };
        for (id, [found, row]) in self.rows {
            match row.filter(|row| found.as_ref() != Some(row)) {
                None => imported.kept.push(id),
                Some(row) => {
                    self.batch.put_regression(&row);
                    if found.is_some() { &mut imported.updated } else { &mut imported.added }.push(id);
                }
            }
        }
        imported
    }
}

impl Service {
    /// With `digest`, each file must be the snapshot of that digest.
    pub fn import(
        &self,
        files: &[PathBuf],
        digest: Option<Digest>,
        control: &Control,
    ) -> Result<Imported, ServiceError> {
        let mut spool = Spool::new(&self.settings().cache)?;
        let (mut packages, mut catalogues) = (BTreeMap::new(), Vec::new());
        for (done, file) in files.iter().enumerate() {
            if files.len() > 1 {
                control.emit(Event::Transfer { what: "Checking".into(), done: done as u64, total: files.len() as u64 });
            }
            let staged = self.stage(file, &mut spool, control)?;
            digest.map(|wanted| staged.check_digest(file, wanted)).transpose()?;
            staged.check_repositories(file)?;
            match staged {
                Staged::Package(package) => drop(packages.insert(package.record.id, package)),
                Staged::Catalogue(catalogue) => catalogues.push(catalogue),
            }
        }

        let store = self.store()?;
        let arrivals = packages.into_values().map(|package| keep_contents(&store, *package, &spool, control));
        let arrivals = arrivals.collect::<Result<Vec<_>, _>>()?;
        store.blobs().barrier()?;
        self.take_in(&arrivals, &catalogues, control)
    }

    /// The catalogue that comes with regminer.
    pub fn import_shipped(&self, control: &Control) -> Result<Imported, ServiceError> {
        let catalogues = dataset::shipped().map(|document| self.catalogue(&document, control));
        self.take_in(&[], &catalogues.collect::<Result<Vec<_>, _>>()?, control)
    }

    fn take_in(
        &self,
        arrivals: &[Arrival],
        catalogues: &[Catalogue],
        control: &Control,
    ) -> Result<Imported, ServiceError> {
        control.check()?;
        let store = self.store()?;
        store.transact(|batch| {
            let mut intake = Intake { store: &store, batch, rows: BTreeMap::new() };
            for arrival in arrivals {
                arrival.enter(&mut intake)?;
            }
            let snapshots = self.enter_catalogues(catalogues, &mut intake, control)?;
            Ok(intake.finish(snapshots))
        })
    }

    /// Its content tells a file's kind, since names get changed. A name only chooses how to complain.
    fn stage(&self, file: &Path, spool: &mut Spool, control: &Control) -> Result<Staged, ServiceError> {
        if file.is_dir() {
            let cause = "is a folder; name its files, as in FOLDER/*.tar.zst".into();
            return Err(DatasetError::File { path: file.to_owned(), cause }.into());
        }
        let unreadable = |source| DatasetError::Read { path: file.to_owned(), source };
        let mut input = BufReader::new(File::open(file).map_err(unreadable)?);
        let is_zstd = package::starts_as_package(input.fill_buf().map_err(unreadable)?);
        Ok(if is_zstd || file.extension().is_some_and(|ending| ending == "zst" || ending == "tar") {
            Staged::Package(Box::new(package::unpack_from(input, file, spool, control)?))
        } else {
            Staged::Catalogue(self.catalogue(&Document::from_file(input, file)?, control)?)
        })
    }
}

impl Staged {
    fn check_repositories(&self, file: &Path) -> Result<(), DatasetError> {
        let records = match self {
            Self::Package(package) => vec![&package.record],
            Self::Catalogue(catalogue) => catalogue.entries.iter().map(|entry| &entry.record).collect(),
        };
        let is_secret = |url: &String| Source::has_credentials(url);
        records.iter().find(|record| record.repository.iter().any(is_secret)).map_or(Ok(()), |record| {
            let cause = format!(
                "gives {} a URL with a name, a password or a query, which would be shown; remove it",
                record.id
            );
            Err(DatasetError::File { path: file.to_owned(), cause })
        })
    }

    fn check_digest(&self, file: &Path, wanted: Digest) -> Result<(), DatasetError> {
        let cause = match self {
            Self::Catalogue(Catalogue { snapshot: Some((heading, _)), .. }) if heading.digest == wanted => {
                return Ok(());
            }
            Self::Catalogue(Catalogue { snapshot: Some((heading, _)), .. }) => {
                format!("is another snapshot: its digest is {}", heading.digest)
            }
            _ => "is not a snapshot, so --digest cannot check it".into(),
        };
        Err(DatasetError::File { path: file.to_owned(), cause })
    }
}

/// This also mends any of those blobs that the store has lost.
fn keep_contents(store: &Store, package: Unpacked, spool: &Spool, control: &Control) -> Result<Arrival, ServiceError> {
    let (Unpacked { record, bundle, extras }, blobs) = (package, store.blobs());
    let Extras { timeline, annotations, reductions } = extras;
    for digest in bundle.contents().collect::<BTreeSet<_>>() {
        control.check()?;
        if !blobs.contains(digest) {
            blobs.put_stream(spool.open(digest).map_err(PackageError::Scratch)?)?;
        }
    }
    let timeline = timeline.map(|timeline| blobs.put_json(&timeline)).transpose()?;
    let [ric, rfc] = Side::ALL.map(|side| reductions[side].as_ref().map(|it| blobs.put_json(it)).transpose());
    Ok(Arrival {
        record,
        annotations,
        bundle: blobs.put_json(&bundle)?,
        timeline,
        reductions: Sides { ric: ric?, rfc: rfc? },
    })
}

impl Arrival {
    fn enter(&self, intake: &mut Intake) -> Result<(), StoreError> {
        let id = self.record.id;
        let present = intake.store.watch(intake.batch, &IDS, id)?.unwrap_or(id);
        let stored = intake.row(present)?.get_or_insert_with(|| self.record.clone().into());
        stored.curation.annotations.extend(self.annotations.iter().cloned());
        // What was mined here is a fact of this store even while it is broken.
        let stands = stored.record.status == Status::Verified || stored.bundle.is_some() && !stored.is_imported;
        if present == id && !stands {
            stored.replace_record(self.record.clone());
            (stored.bundle, stored.timeline, stored.is_imported) = (Some(self.bundle), self.timeline, true);
        }
        for (side, reduction) in self.reductions.iter() {
            if stored.analysis.reductions[side].is_none() && stored.record.shares_change(&self.record, side) {
                stored.analysis.reductions[side] = Some(*reduction);
                stored.record.critical[side].clone_from(&self.record.critical[side]);
            }
        }
        stored.curation.amend(&mut stored.record.tags);
        Ok(())
    }
}
