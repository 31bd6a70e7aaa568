//! A whole store in one `.tar.zst`: `backup.json`, then `rows.jsonl`, then `blobs/<digest>.zst` for each blob.

use std::{
    collections::BTreeSet,
    fs::{self, File},
    io::{self, BufRead, BufReader, Read, Seek, Write},
    path::Path,
};

use serde::Serialize;

use super::{
    blobs::{self, Blobs},
    database,
    error::{IoContext, StoreError},
    format::{FORMAT, FormatMarker, check_format},
    handle::Store,
    layout::{self, BLOBS, DATABASE, FORMAT_FILE, LOCK},
    link::try_lock,
    protocol::{StoreRequest, StoreResponse},
    table::to_json,
};
use crate::model::{Control, Digest};

const HEADING: &str = "backup.json";
const ROWS: &str = "rows.jsonl";
/// The folder, in the data folder, where a store is put together before it is moved into place.
const DRAFT: &str = ".regminer-restoring";

/// What went into a backup, or came out of one.
#[derive(Debug, Default, Serialize)]
pub struct Copied {
    pub rows: usize,
    pub blobs: usize,
    /// The blobs that were left out.
    pub damaged: Vec<Digest>,
}

enum BackupMember<'a> {
    Rows(&'a mut dyn BufRead),
    Blob(Digest, &'a mut dyn Read),
}

impl Store {
    /// Writes a backup with every write that was acknowledged before the call. `out` is the file at `path`.
    pub fn back_up(&self, out: impl Write, path: &Path, control: &Control) -> Result<Copied, StoreError> {
        let mut rows = blobs::scratch_file(self.link.dir())?;
        let name = rows.path().file_name().unwrap_or_default().to_string_lossy().into_owned();
        let mut copied = match self.link.call(StoreRequest::Export { name })? {
            StoreResponse::Exported(rows) => Copied { rows, ..Copied::default() },
            other => return Err(other.into_error()),
        };
        let mut encoder = zstd::Encoder::new(out, 0).at(path)?;
        encoder.include_checksum(true).at(path)?;
        let mut archive = tar::Builder::new(encoder);
        let mut append = |name: &str, size: u64, content: &mut dyn Read| {
            let mut header = tar::Header::new_gnu();
            header.set_size(size);
            header.set_mode(0o644);
            archive.append_data(&mut header, name, content).at(path)
        };
        let heading = to_json(&FormatMarker { format: FORMAT });
        append(HEADING, heading.len() as u64, &mut heading.as_bytes())?;
        append(ROWS, rows.as_file().metadata().at(rows.path())?.len(), &mut rows)?;
        // A blob is stored before the row that names it, so a list made now has all that the rows name.
        for digest in self.blobs.all()? {
            control.check()?;
            if !self.blobs.contains(digest) {
                // One that nothing names may have been deleted meanwhile.
                copied.damaged.extend(self.blobs.path(digest).exists().then_some(digest));
                continue;
            }
            let source = self.blobs.path(digest);
            let mut file = File::open(&source).at(&source)?;
            append(&format!("blobs/{digest}.zst"), file.metadata().at(&source)?.len(), &mut file)?;
            copied.blobs += 1;
        }
        archive.into_inner().and_then(zstd::Encoder::finish).at(path)?;
        Ok(copied)
    }

    /// Makes a store in `dir`, which must have none. It appears whole or not at all.
    pub fn restore(dir: &Path, backup: &Path, control: &Control) -> Result<Copied, StoreError> {
        let mut file = open(backup)?;
        let occupied = || StoreError::Occupied(dir.to_owned());
        fs::create_dir_all(dir).at(dir)?;
        let _lock = try_lock(&dir.join(LOCK))?.ok_or_else(occupied)?;
        if layout::has_database(dir) {
            return Err(occupied());
        }
        discard_interrupted_restore(dir)?;
        layout::check_vacant(dir)?;

        let draft = dir.join(DRAFT);
        let filled = fill(&draft, &mut file, backup, control).and_then(|copied| {
            let mut names = [BLOBS, DATABASE, FORMAT_FILE].into_iter();
            names.try_for_each(|name| fs::rename(draft.join(name), dir.join(name)).at(dir))?;
            File::open(dir).and_then(|dir| dir.sync_all()).at(dir).map(|()| copied)
        });
        discard_interrupted_restore(dir).ok();
        filled
    }

    /// Takes those of these blobs that the backup has, and gives their number.
    pub fn take_from(&self, backup: &Path, wanted: &BTreeSet<Digest>, control: &Control) -> Result<usize, StoreError> {
        let mut taken = 0;
        read(&mut open(backup)?, backup, control, |member| {
            if let BackupMember::Blob(digest, content) = member
                && wanted.contains(&digest)
            {
                take(&self.blobs, digest, content, backup)?;
                taken += 1;
            }
            Ok(())
        })?;
        self.blobs.barrier()?;
        Ok(taken)
    }
}

/// Deletes the draft, and its blobs if they were moved into place and its database was not.
fn discard_interrupted_restore(dir: &Path) -> Result<(), StoreError> {
    let draft = dir.join(DRAFT);
    if draft.join(DATABASE).exists() {
        if !draft.join(BLOBS).exists() && dir.join(BLOBS).exists() {
            fs::rename(dir.join(BLOBS), draft.join(BLOBS)).at(dir)?;
        }
        // It goes first and is made last, so a database without blobs never has another meaning.
        fs::remove_dir_all(draft.join(DATABASE)).at(&draft)?;
    }
    if draft.exists() { fs::remove_dir_all(&draft).at(&draft) } else { Ok(()) }
}

fn fill(dir: &Path, file: &mut File, backup: &Path, control: &Control) -> Result<Copied, StoreError> {
    check_format(dir)?;
    let blobs = Blobs::open(dir.join(BLOBS))?;
    let db = database::open(dir)?;
    let mut copied = Copied::default();
    read(file, backup, control, |member| match member {
        BackupMember::Rows(lines) => lines.lines().try_for_each(|line| {
            let row = line.and_then(|line| Ok(serde_json::from_str::<(String, String)>(&line)?));
            let (key, json) = row.map_err(unsound(backup))?;
            db.insert(key, json.as_str())?;
            copied.rows += 1;
            Ok(())
        }),
        BackupMember::Blob(digest, content) => take(&blobs, digest, content, backup).map(|()| copied.blobs += 1),
    })?;
    db.flush()?;
    blobs.barrier()?;
    Ok(copied)
}

fn take(blobs: &Blobs, digest: Digest, compressed: &mut dyn Read, backup: &Path) -> Result<(), StoreError> {
    match blobs.put_stream(zstd::Decoder::new(compressed).map_err(unsound(backup))?) {
        Ok(found) if found == digest => Ok(()),
        Ok(_) => Err(unsound(backup)(io::Error::other(format!("the blob {digest} has another content")))),
        Err(StoreError::Source(cause)) => Err(unsound(backup)(cause)),
        Err(error) => Err(error),
    }
}

/// Opens a backup. It reads no further than the heading, so that a wrong file is refused before anything is made.
fn open(backup: &Path) -> Result<File, StoreError> {
    let heading = |mut file: File| -> io::Result<(File, FormatMarker)> {
        let mut archive = tar::Archive::new(zstd::Decoder::new(&file)?);
        let first = archive.entries()?.next().transpose()?.filter(|entry| *entry.path_bytes() == *HEADING.as_bytes());
        let heading = serde_json::from_reader(first.ok_or(io::Error::other("it has no backup.json"))?.take(4096))?;
        drop(archive);
        file.rewind().map(|()| (file, heading))
    };
    match File::open(backup).and_then(heading).map_err(unsound(backup))? {
        (file, FormatMarker { format: ..=FORMAT }) => Ok(file),
        (_, FormatMarker { format: found }) => {
            Err(StoreError::Newer { what: format!("the backup {}", backup.display()), found, known: FORMAT })
        }
    }
}

fn read(
    file: &mut File,
    backup: &Path,
    control: &Control,
    mut each: impl FnMut(BackupMember) -> Result<(), StoreError>,
) -> Result<(), StoreError> {
    let mut archive = tar::Archive::new(zstd::Decoder::new(file).map_err(unsound(backup))?);
    for entry in archive.entries().map_err(unsound(backup))? {
        control.check()?;
        let mut entry = entry.map_err(unsound(backup))?;
        let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        match name.strip_prefix("blobs/").and_then(|name| name.strip_suffix(".zst")?.parse().ok()) {
            Some(digest) => each(BackupMember::Blob(digest, &mut entry))?,
            None if name == ROWS => each(BackupMember::Rows(&mut BufReader::new(entry)))?,
            None => {}
        }
    }
    // The checksum comes after the archive's end.
    io::copy(&mut archive.into_inner(), &mut io::sink()).map(drop).map_err(unsound(backup))
}

fn unsound(backup: &Path) -> impl Fn(io::Error) -> StoreError {
    move |cause| StoreError::UnsoundBackup { path: backup.to_owned(), cause }
}
