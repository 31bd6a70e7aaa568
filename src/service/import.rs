//! Takes files into the store: all of them, or none.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
};

use super::{
    Service, ServiceError,
    catalogues::{CatalogueReader, Catalogues, check_repository},
    merge::{self, IncomingPackage},
};
use crate::{
    dataset::{self, DatasetError, SortedFileWriter, TextStream},
    model::{Control, Digest, Event, RegressionId},
    package::{self, Spool},
};

pub use super::merge::Imported;

/// The largest file that a server takes.
pub const MAX_UPLOAD_BYTES: u64 = 1 << 30;

/// Checks all files, and then stores them. With `digest`, each file must be the snapshot of that digest.
pub fn import(
    service: &Service,
    files: &[PathBuf],
    digest: Option<Digest>,
    control: &Control,
) -> Result<Imported, ServiceError> {
    let mut spool = Spool::new(&service.settings().cache)?;
    // Each lists thousands of files, so they too wait on disk.
    let mut packages = SortedFileWriter::new(&service.settings().cache);
    let mut catalogues = CatalogueReader::new(service, control);
    for (done, file) in files.iter().enumerate() {
        if files.len() > 1 {
            control.emit(Event::Transfer { what: "Checking".into(), done: done as u64, total: files.len() as u64 });
        }
        let mut input = open(file)?;
        let found = if is_package(&mut input, file)? {
            let package = package::unpack_from(input, file, &mut spool, control)?;
            check_repository(package.record.id, package.record.repository.as_deref(), file)?;
            packages.push(package.record.id, &package)?;
            None
        } else {
            catalogues.read(TextStream::from_file(input, file)?)?.map(|snapshot| snapshot.heading.digest)
        };
        digest.map(|wanted| check_digest(file, found, wanted)).transpose()?;
    }
    let catalogues = catalogues.finish()?;

    let store = service.store()?;
    let mut incoming = BTreeMap::new();
    for package in packages.finish()?.values() {
        let package = package?;
        incoming.insert(package.record.id, IncomingPackage::store_contents(&store, package, &spool, control)?);
    }
    store.blobs().barrier()?;
    commit_import(service, &incoming, catalogues, control)
}

/// Imports the catalogue that comes with regminer.
pub fn import_shipped(service: &Service, control: &Control) -> Result<Imported, ServiceError> {
    let mut catalogues = CatalogueReader::new(service, control);
    for document in dataset::shipped() {
        catalogues.read(document.stream())?;
    }
    commit_import(service, &BTreeMap::new(), catalogues.finish()?, control)
}

fn commit_import(
    service: &Service,
    packages: &BTreeMap<RegressionId, IncomingPackage>,
    mut catalogues: Catalogues,
    control: &Control,
) -> Result<Imported, ServiceError> {
    control.check()?;
    let store = service.store()?;
    store.transact(|transaction| merge::merge(&store, transaction, packages, &mut catalogues, control))
}

fn open(file: &Path) -> Result<BufReader<File>, DatasetError> {
    if file.is_dir() {
        let cause = "is a folder; name its files, as in FOLDER/*.tar.zst".into();
        return Err(DatasetError::File { path: file.to_owned(), cause });
    }
    File::open(file).map(BufReader::new).map_err(|source| DatasetError::Read { path: file.to_owned(), source })
}

/// Whether to read the file as a package. Its content decides, since names get changed; a name only chooses the error.
fn is_package(input: &mut impl BufRead, file: &Path) -> Result<bool, DatasetError> {
    let start = input.fill_buf().map_err(|source| DatasetError::Read { path: file.to_owned(), source })?;
    Ok(package::starts_as_package(start) || file.extension().is_some_and(|ending| ending == "zst" || ending == "tar"))
}

/// `found` is the digest of the snapshot that the file is, if it is one.
fn check_digest(file: &Path, found: Option<Digest>, wanted: Digest) -> Result<(), DatasetError> {
    let cause = match found {
        Some(found) if found == wanted => return Ok(()),
        Some(found) => format!("is another snapshot: its digest is {found}"),
        None => "is not a snapshot, so --digest cannot check it".into(),
    };
    Err(DatasetError::File { path: file.to_owned(), cause })
}
