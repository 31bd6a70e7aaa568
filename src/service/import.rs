//! Takes files into the store: all of them, or none.

use std::{
    collections::BTreeMap,
    io::BufRead,
    path::{Path, PathBuf},
};

use super::{
    Service, ServiceError,
    catalogues::{CatalogueReader, Catalogues, check_repository},
    import_sources::ImportSource,
    merge::{self, IncomingPackage},
};
use crate::{
    dataset::{self, DatasetError, SortedFileWriter, TextStream, parquet_input, publication::INDEX},
    model::{Control, Digest, Event, RegressionId},
    package::{self, Spool},
};

pub use super::merge::Imported;

/// The largest file that a server takes.
pub const MAX_UPLOAD_BYTES: u64 = 1 << 30;

/// Imports the files, folders and URLs that the operator has named. With `digest`, each must be the snapshot or the
/// published dataset of that digest.
pub fn import(
    service: &Service,
    names: &[PathBuf],
    digest: Option<Digest>,
    control: &Control,
) -> Result<Imported, ServiceError> {
    let sources = names.iter().map(|name| ImportSource::named(name, &service.settings().cache, control));
    import_sources(service, sources, digest, control)
}

/// Imports a file that anyone may have sent. Nothing in it can name a place to download from.
pub fn import_upload(service: &Service, file: &Path, control: &Control) -> Result<Imported, ServiceError> {
    import_sources(service, std::iter::once(ImportSource::file(file)), None, control)
}

/// Checks all sources, and then stores them.
fn import_sources(
    service: &Service,
    sources: impl ExactSizeIterator<Item = Result<ImportSource, DatasetError>>,
    digest: Option<Digest>,
    control: &Control,
) -> Result<Imported, ServiceError> {
    let mut spool = Spool::new(&service.settings().cache)?;
    // Each lists thousands of files, so they too wait on disk.
    let mut packages = SortedFileWriter::new(&service.settings().cache);
    let mut catalogues = CatalogueReader::new(service, control);
    let total = sources.len() as u64;
    for (done, source) in (0..).zip(sources) {
        if total > 1 {
            control.emit(Event::Transfer { what: "Checking".into(), done, total });
        }
        let ImportSource { mut input, name: ref file, packages: package_source, digest: of_dataset } = source?;
        let start = input.fill_buf().map_err(|source| DatasetError::Read { path: file.clone(), source })?;
        let found = if is_package(start, file) {
            let package = package::unpack_from(input, file, &mut spool, control)?;
            check_repository(package.record.id, package.record.repository.as_deref(), file)?;
            packages.push(package.record.id, &package)?;
            None
        } else {
            let text = match parquet_input::is_parquet(start) {
                true => parquet_input::as_text(
                    input.into_inner(),
                    file,
                    package::scratch_file(&service.settings().cache)?,
                    control,
                )?,
                false => TextStream::from_file(input, file)?,
            };
            of_dataset.or(catalogues.read(text, package_source)?.map(|snapshot| snapshot.heading.digest))
        };
        let checked = if of_dataset.is_some() { &file.with_file_name(INDEX) } else { file };
        digest.map(|wanted| check_digest(checked, found, wanted)).transpose()?;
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
        catalogues.read(document.stream(), None)?;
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

/// Whether to read the file as a package. Its content decides, since names get changed; a name only chooses the error.
fn is_package(start: &[u8], file: &Path) -> bool {
    package::starts_as_package(start) || file.extension().is_some_and(|ending| ending == "zst" || ending == "tar")
}

/// `found` is the digest of the snapshot or the dataset that the file is, if it is one.
fn check_digest(file: &Path, found: Option<Digest>, wanted: Digest) -> Result<(), DatasetError> {
    let cause = match found {
        Some(found) if found == wanted => return Ok(()),
        Some(found) => format!("is another snapshot or dataset: its digest is {found}"),
        None => "is not a snapshot or a published dataset, so --digest cannot check it".into(),
    };
    Err(DatasetError::File { path: file.to_owned(), cause })
}
