//! The matches of a query, as a file for other programs.

use std::{
    collections::HashSet,
    io::{Read, Seek},
    path::Path,
};

use serde::Deserialize;
use utoipa::ToSchema;

use super::{
    Service, ServiceError,
    numbers::{EditionNumbers, FixOrder},
    regressions,
};
use crate::{
    dataset::{self, DatasetError, JsonLinesWriter, ScratchFile, SortedFileWriter, TextStream, catalogue, table},
    model::{Control, Entry, ErrorKind, MaybeUnknown, Status},
    store::StoredRegression,
};

/// The formats that are made from the store alone.
#[derive(Debug, Clone, Copy, Default, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum DumpFormat {
    #[default]
    Jsonl,
    Csv,
    Parquet,
}

/// A finished file, ready to be saved or sent.
pub struct ExportedFile {
    /// The size in bytes.
    pub size: u64,
    pub content: Box<dyn Read + Send>,
}

pub struct Dump {
    pub count: usize,
    /// How many matches could not be given in the format.
    pub left_out: usize,
    pub file: ExportedFile,
}

impl Dump {
    fn new(count: usize, mut file: ScratchFile) -> Result<Self, DatasetError> {
        let size = file.seek(std::io::SeekFrom::End(0)).map_err(DatasetError::Scratch)?;
        file.rewind().map_err(DatasetError::Scratch)?;
        Ok(Self { count, left_out: 0, file: ExportedFile { size, content: Box::new(file) } })
    }

    pub(super) fn of_lines(lines: JsonLinesWriter) -> Result<Self, DatasetError> {
        let lines = lines.finish()?;
        Self::new(lines.count, lines.file)
    }
}

/// The matches of a query by project, oldest fix first.
pub fn dump(service: &Service, query: &str, format: DumpFormat, control: &Control) -> Result<Dump, ServiceError> {
    service.source_store()?;
    let cache = &service.settings().cache;
    let mut rows = SortedFileWriter::new(cache);
    for stored in regressions::all_matching(service, query)? {
        control.check()?;
        let stored = stored?;
        rows.push(FixOrder::of(&stored.record), &stored)?;
    }
    let rows = rows.finish()?;
    let mut file = dataset::scratch_file(cache);
    match format {
        DumpFormat::Csv => table::write_csv(rows.values(), &mut file)?,
        DumpFormat::Parquet => table::write_parquet(rows.values(), &mut file)?,
        DumpFormat::Jsonl => {
            let mut lines = JsonLinesWriter::new(cache);
            rows.values().try_for_each(|stored| lines.push(&stored?.entry()))?;
            file = lines.finish()?.file;
        }
    }
    control.check()?;
    Ok(Dump::new(rows.count(), file)?)
}

/// The facts and bug numbers of the matches, to be published. No numbered entry of the `earlier` edition is
/// dropped, even if it has been withdrawn, since its number must never go to another bug.
pub fn dump_catalogue(
    service: &Service,
    query: &str,
    earlier: Option<&Path>,
    control: &Control,
) -> Result<Dump, ServiceError> {
    let store = service.source_store()?;
    let cache = &service.settings().cache;
    let mut numbers = EditionNumbers::default();
    let mut published = SortedFileWriter::new(cache);
    if let Some(path) = earlier {
        catalogue::read(TextStream::open(path)?, cache, |entry| {
            numbers.add_published(&entry);
            published.push(entry.record.id, &entry)
        })?;
    }
    let published = published.finish()?;

    let mut rows = SortedFileWriter::new(cache);
    let mut add = |mut stored: StoredRegression| -> Result<(), ServiceError> {
        control.check()?;
        // The earlier edition may come from another store, which knew more.
        for entry in published.get(stored.record.id) {
            let entry = entry?;
            let is_outdated = stored.record.reproduction.is_none() && entry.record.reproduction.is_some();
            let mut other = entry.record;
            if is_outdated && stored.bundle.is_none() {
                std::mem::swap(&mut stored.record, &mut other);
            }
            stored.record.keep_analysis_of(&other);
            stored.curation.annotations.extend(entry.annotations);
        }
        stored.curation.amend(&mut stored.record);
        Ok(rows.push(FixOrder::of(&stored.record), &stored)?)
    };
    let mut added = HashSet::new();
    for stored in regressions::all_matching(service, query)? {
        let stored = stored?;
        // A row of a list is somebody else's claim until it has been verified.
        if stored.record.status != Status::Broken && stored.record.wc.known().is_some() {
            added.insert(stored.record.id);
            add(stored)?;
        }
    }
    for entry in published.values() {
        let entry = entry?;
        if entry.number.is_none() || added.contains(&entry.record.id) {
            continue;
        }
        let mut stored = match store.regression(&entry.record.id.into()) {
            Err(error) if error.kind() == ErrorKind::NotFound => entry.record.into(),
            stored => stored?,
        };
        stored.curation.annotations.extend(entry.annotations);
        if added.insert(stored.record.id) {
            add(stored)?;
        }
    }

    let mut lines = JsonLinesWriter::new(cache);
    for stored in rows.finish()?.values() {
        control.check()?;
        let stored = stored?;
        lines.push(&Entry { number: numbers.assign(&store, &stored)?, ..catalogue::facts(stored.entry()) })?;
    }
    Ok(Dump::of_lines(lines)?)
}
