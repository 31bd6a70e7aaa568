//! Writes a dataset as static files.

use std::{io::Seek, path::Path};

use serde::Serialize;

use super::{Service, ServiceError, dump, error::ReplayError, packages, regressions};
use crate::{
    dataset::{
        self, DatasetError, JsonLinesWriter, SortedFileWriter, TextStream, catalogue,
        publication::{
            CATALOGUE, Card, Contents, Host, INDEX, Index, PACKAGES, PackageLine, PublicationFolder, SharedWriter,
            TABLE,
        },
        table,
    },
    model::{Control, Digest, ErrorKind, Event, RegressionId, Status},
    package,
    store::{PackagePlace, StoredRegression},
};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum PackageLayout {
    /// In a few large files, with the bytes that packages share stored once
    #[default]
    Shared,
    /// One .tar.zst for each, which also runs without regminer
    Archives,
    /// No packages, and so no project's code
    None,
}

#[derive(Debug, Serialize)]
pub struct Published {
    pub path: String,
    /// Without the withdrawn regressions of an earlier edition.
    pub count: usize,
    /// How many have a package.
    pub packages: usize,
    pub bytes: u64,
    /// The SHA-256 of `dataset.json`, which `import --digest` checks.
    pub digest: Digest,
}

/// Publishes the matches, and extends an earlier edition in the folder as a catalogue is extended. Nothing is built, so
/// an entry that is only catalogued gets no package.
pub fn publish(
    service: &Service,
    query: &str,
    dir: &Path,
    layout: PackageLayout,
    card: &Card,
    control: &Control,
) -> Result<Published, ServiceError> {
    service.source_store()?;
    if regressions::matching(service, query, 1)?.is_empty() {
        return Err(ReplayError::NoMatch(query.chars().take(200).collect()).into());
    }
    let cache = &service.settings().cache;
    let folder = PublicationFolder::new(dir)?;
    let entries = dump::dump_catalogue(service, query, folder.earlier_catalogue().as_deref(), control)?;
    let catalogue = folder.add(CATALOGUE, entries.file.content)?;

    let mut contents = Contents::default();
    let mut rows = SortedFileWriter::new(cache);
    let mut ids = Vec::new();
    catalogue::read(TextStream::open(&folder.draft().join(CATALOGUE))?, cache, |entry| {
        let mut row = StoredRegression::from(entry.record);
        row.curation.annotations = entry.annotations;
        row.curation.numbers.extend(entry.number);
        contents.add(&row);
        ids.extend(row.curation.withdrawal().is_none().then_some(row.record.id));
        rows.push((), &row)
    })?;
    let mut table = dataset::scratch_file(cache);
    table::write_parquet(rows.finish()?.values(), &mut table)?;
    table.rewind().map_err(DatasetError::Scratch)?;
    folder.add(TABLE, table)?;

    if layout != PackageLayout::None {
        require_earlier_packages(service, dir, &ids, control)?;
    }
    let places = write_packages(service, &ids, layout, &folder, control)?.finish()?;
    contents.packages = places.count;
    let index = Index::new(card.title.clone(), catalogue, folder.add(PACKAGES, places.file)?);
    let digest = folder.add(INDEX, format!("{:#}\n", serde_json::json!(index)).as_bytes())?;
    for (name, text) in card.files(&contents) {
        folder.add(name, text.as_bytes())?;
    }
    control.check()?;
    let written = folder.finish()?;
    for name in written.left_alone {
        control.note(format!("{name} has your own edits, and was left as it is. Delete it to have it written anew."));
    }
    let Contents { count, packages, .. } = contents;
    Ok(Published { path: dir.display().to_string(), count, packages, bytes: written.bytes, digest })
}

/// Refuses to replace an edition that has a package which this store lacks, as that may be the only copy.
fn require_earlier_packages(
    service: &Service,
    dir: &Path,
    ids: &[RegressionId],
    control: &Control,
) -> Result<(), ServiceError> {
    let host = Host::new(&dir.to_string_lossy(), &service.settings().cache)?;
    let Some((index, _)) = Index::read(&host, control)? else { return Ok(()) };
    let earlier = index.places(&host, control)?;
    for &id in ids.iter().filter(|id| earlier.contains_key(id)) {
        let is_broken = regressions::get(service, id).is_ok_and(|stored| stored.record.status == Status::Broken);
        if !is_broken && !has_package(service, id)? {
            let cause = format!("has the package of {id}, which this store lacks; run `regminer import` on it first");
            return Err(DatasetError::File { path: dir.to_owned(), cause }.into());
        }
    }
    Ok(())
}

/// Gives the lines of the list of packages.
fn write_packages(
    service: &Service,
    ids: &[RegressionId],
    layout: PackageLayout,
    folder: &PublicationFolder,
    control: &Control,
) -> Result<JsonLinesWriter, ServiceError> {
    let mut lines = JsonLinesWriter::new(&service.settings().cache);
    let mut shared = SharedWriter::new(folder.draft()).map_err(|error| folder.unwritable(error))?;
    for (done, &id) in ids.iter().enumerate().filter(|_| layout != PackageLayout::None) {
        control.check()?;
        if has_package(service, id)? {
            let package = packages::assemble(service, id, control)?;
            let place = if layout == PackageLayout::Shared {
                shared.add(&package).map_err(|error| folder.unwritable(error))?
            } else {
                let file = package::file_name(id);
                PackagePlace { sha256: package.save(&folder.draft().join(&file), control)?.sha256, file, frame: None }
            };
            lines.push(&PackageLine { id, place })?;
        }
        control.emit(Event::Transfer { what: "Packing".into(), done: done as u64 + 1, total: ids.len() as u64 });
    }
    shared.finish().map_err(|error| folder.unwritable(error))?;
    Ok(lines)
}

/// Whether the store has the package, or can download it. It may not know an entry of an earlier edition.
fn has_package(service: &Service, id: RegressionId) -> Result<bool, ServiceError> {
    match regressions::get(service, id) {
        Ok(stored) => {
            Ok(stored.record.status != Status::Broken && (stored.bundle.is_some() || stored.origin.is_some()))
        }
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
        Err(error) => Err(error),
    }
}
