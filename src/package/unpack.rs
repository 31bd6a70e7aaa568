//! Opens a package, checking every byte of it.

use std::{
    cell::Cell,
    collections::BTreeMap,
    fs::File,
    io::{self, BufRead, BufReader, Read},
    path::Path,
};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use tar::EntryType;

use super::{
    Contents, Extras, Flaw, MAX_BYTES, MAX_ENTRIES, Manifest, PackageError, Spool,
    manifest::{MANIFEST, TIMELINE, place_of_reduction},
    vet,
};
use crate::model::{Bundle, Control, Digest, FileMode, Record, Reduction, Side, Sides};

/// For what is held in memory: the manifest, the timeline, a critical change, and all names together.
const MAX_HELD_BYTES: u64 = 128 << 20;
/// The tar reader keeps a long name in memory, whatever length its header claims.
const MAX_HEADER_BYTES: u64 = 64 << 10;
/// The largest window that `zstd -d` takes without being told to.
const WINDOW_LOG: u32 = 27;
const ZSTD_MAGIC: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];

/// A sound package, whose contents are in the spool that it was opened into.
#[derive(Serialize, Deserialize)]
pub struct Unpacked {
    pub record: Record,
    pub bundle: Bundle,
    pub extras: Extras,
}

/// Whether a file that starts with these bytes is meant as a package.
pub fn starts_as_package(start: &[u8]) -> bool {
    start.starts_with(&ZSTD_MAGIC)
}

pub fn unpack(file: &Path, spool: &mut Spool, control: &Control) -> Result<Unpacked, PackageError> {
    let input = File::open(file).map_err(|source| PackageError::Unreadable { file: file.to_owned(), source })?;
    unpack_from(BufReader::new(input), file, spool, control)
}

/// For a file whose start has been looked at. A pipe cannot be opened again.
pub fn unpack_from(
    mut input: BufReader<File>,
    file: &Path,
    spool: &mut Spool,
    control: &Control,
) -> Result<Unpacked, PackageError> {
    let unreadable = |source| PackageError::Unreadable { file: file.to_owned(), source };
    let is_zstd = starts_as_package(input.fill_buf().map_err(unreadable)?);
    let reading = Reading { spool, manifest: None, found: BTreeMap::new(), root: None, bytes: 0, name_bytes: 0 };
    let unpacked =
        if is_zstd { reading.all(input, control) } else { Err(Flaw::Foreign("it is not a zstd file").into()) };
    unpacked.map_err(|stop| stop.about(file))
}

/// Checks a package that did not come as an archive. `contents` have all its files, and `file` names it in errors.
pub fn of_manifest(manifest: Manifest, contents: &dyn Contents, file: &Path) -> Result<Unpacked, PackageError> {
    let check = || {
        if manifest.files.len() > MAX_ENTRIES {
            return Err(Flaw::TooMany.into());
        }
        vet::tree(manifest.files.keys())?;
        check_size(&manifest, contents)?;
        let mut links = manifest.files.iter().filter(|(_, file)| file.mode == FileMode::Symlink);
        links.try_for_each(|(path, file)| check_link(path, &read(contents, file.sha256)?))?;
        open(manifest, contents)
    };
    check().map_err(|stop| stop.about(file))
}

/// A content that is stored once is still unpacked for each of its paths.
fn check_size(manifest: &Manifest, contents: &dyn Contents) -> Result<(), ReadError> {
    let mut paths_of = BTreeMap::<_, u64>::new();
    manifest.files.values().for_each(|file| *paths_of.entry(file.sha256).or_default() += 1);
    let mut bytes = 0;
    for (digest, paths) in paths_of {
        bytes += paths * io::copy(&mut contents.open(digest)?.take(MAX_BYTES + 1), &mut io::sink())?;
        if bytes > MAX_BYTES {
            return Err(Flaw::TooLarge("4 GiB unpacked").into());
        }
    }
    Ok(())
}

enum ReadError {
    Flaw(Flaw),
    Ours(PackageError),
}

impl ReadError {
    fn about(self, file: &Path) -> PackageError {
        match self {
            Self::Flaw(flaw) => PackageError::Refused { file: file.to_owned(), flaw },
            Self::Ours(error) => error,
        }
    }
}

impl<F: Into<Flaw>> From<F> for ReadError {
    fn from(flaw: F) -> Self {
        Self::Flaw(flaw.into())
    }
}

/// Gives out no more than it has been allowed, whoever asks.
struct Metered<'a, R> {
    inner: R,
    allowance: &'a Cell<u64>,
}

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(buffer)?;
        self.allowance.set(self.allowance.get().checked_sub(count as u64).ok_or(io::ErrorKind::FileTooLarge)?);
        Ok(count)
    }
}

struct Reading<'a> {
    spool: &'a mut Spool,
    manifest: Option<Manifest>,
    /// By path, each file's digest and whether it is a link.
    found: BTreeMap<String, (Digest, bool)>,
    /// The one folder that it unpacks into.
    root: Option<String>,
    bytes: u64,
    name_bytes: u64,
}

impl Reading<'_> {
    fn all(mut self, input: impl BufRead, control: &Control) -> Result<Unpacked, ReadError> {
        let mut decoder = zstd::Decoder::with_buffer(input)?;
        decoder.window_log_max(WINDOW_LOG)?;
        let allowance = Cell::new(MAX_HEADER_BYTES);
        let mut archive = tar::Archive::new(Metered { inner: decoder, allowance: &allowance });
        for (count, entry) in archive.entries()?.enumerate() {
            control.check().map_err(|cancelled| ReadError::Ours(cancelled.into()))?;
            if count == MAX_ENTRIES {
                return Err(Flaw::TooMany.into());
            }
            let mut entry = entry?;
            self.bytes = self.bytes.saturating_add(entry.size());
            if self.bytes > MAX_BYTES {
                return Err(Flaw::TooLarge("4 GiB unpacked").into());
            }
            allowance.set(entry.size());
            self.entry(&mut entry)?;
            allowance.set(MAX_HEADER_BYTES);
        }
        // The checksum of the compressed stream comes after the archive's end.
        io::copy(&mut archive.into_inner(), &mut io::sink())?;
        self.finish()
    }

    fn entry(&mut self, entry: &mut tar::Entry<impl Read>) -> Result<(), ReadError> {
        let kind = entry.header().entry_type();
        let Some(path) = self.place(&entry.path_bytes(), kind)? else { return Ok(()) };
        // The manifest comes first unless the package was put together again by hand.
        if self.manifest.as_ref().is_some_and(|manifest| !manifest.files.contains_key(&path)) {
            return Err(Flaw::altered(&path, "is not in the manifest").into());
        }
        if ([MANIFEST, TIMELINE].contains(&path.as_str()) || path.starts_with("critical/"))
            && entry.size() > MAX_HELD_BYTES
        {
            return Err(Flaw::TooLarge("128 MiB for a manifest, a timeline or a critical change").into());
        }
        if kind == EntryType::Symlink {
            self.spool.append(&entry.link_name_bytes().unwrap_or_default()).map_err(ReadError::Ours)?;
        } else {
            let (mut buffer, mut left) = ([0; 32 << 10], entry.size());
            while left > 0 {
                let chunk = &mut buffer[..left.min(32 << 10) as usize];
                entry.read_exact(chunk)?;
                self.spool.append(chunk).map_err(ReadError::Ours)?;
                left -= chunk.len() as u64;
            }
        }
        let digest = self.spool.seal();
        if kind == EntryType::Symlink {
            check_link(&path, &read(self.spool, digest)?)?;
        }
        if path == MANIFEST {
            let manifest = Manifest::parse(&read(self.spool, digest)?)?;
            vet::tree(manifest.files.keys())?;
            self.manifest = Some(manifest);
        }
        match self.found.insert(path.clone(), (digest, kind == EntryType::Symlink)) {
            Some(_) => Err(Flaw::altered(&path, "is in it twice").into()),
            None => Ok(()),
        }
    }

    /// The path of a file within the package's folder. None for a folder.
    fn place(&mut self, name: &[u8], kind: EntryType) -> Result<Option<String>, Flaw> {
        self.name_bytes += name.len() as u64;
        if self.name_bytes > MAX_HELD_BYTES {
            return Err(Flaw::TooLarge("128 MiB for all names together"));
        }
        let name = str::from_utf8(name).map_err(|_| Flaw::hazard(&String::from_utf8_lossy(name), "is not UTF-8"))?;
        let name = name.strip_prefix("./").unwrap_or(name);
        if kind == EntryType::Directory {
            return if name.is_empty() {
                Ok(None)
            } else {
                vet::path(name.strip_suffix('/').unwrap_or(name)).map(|()| None)
            };
        }
        vet::path(name)?;
        if !matches!(kind, EntryType::Regular | EntryType::Symlink) {
            return Err(Flaw::hazard(name, "is not a file, a folder or a symbolic link"));
        }
        match name.split_once('/') {
            Some((root, path)) if self.root.get_or_insert_with(|| root.to_owned()) == root => Ok(Some(path.to_owned())),
            _ => Err(Flaw::Foreign("its files are not all in one folder")),
        }
    }

    fn finish(mut self) -> Result<Unpacked, ReadError> {
        let manifest = self.manifest.take().ok_or(Flaw::Foreign("it has no manifest.json"))?;
        self.found.remove(MANIFEST);
        for (path, file) in &manifest.files {
            let found = self.found.remove(path).ok_or_else(|| Flaw::altered(path, "is missing"))?;
            if found != (file.sha256, file.mode == FileMode::Symlink) {
                return Err(Flaw::altered(path, "does not match its SHA-256").into());
            }
        }
        if let Some(path) = self.found.keys().next() {
            return Err(Flaw::altered(path, "is not in the manifest").into());
        }
        open(manifest, self.spool)
    }
}

fn check_link(path: &str, target: &[u8]) -> Result<(), ReadError> {
    if vet::link_stays_inside(path, target) {
        Ok(())
    } else {
        Err(Flaw::hazard(path, "is a link that leaves its folder").into())
    }
}

/// The regression of a manifest whose files have been checked.
fn open(manifest: Manifest, contents: &dyn Contents) -> Result<Unpacked, ReadError> {
    let bundle = manifest.bundle()?;
    vet::regression(&manifest.record, &bundle)?;
    let mut reductions = Sides::default();
    for side in Side::ALL {
        let path = place_of_reduction(side);
        reductions[side] = parse::<Reduction>(&manifest, contents, &path, "is not a critical change")?;
        if reductions[side].as_ref().is_some_and(|it| Some(&it.critical) != manifest.record.critical[side].as_ref()) {
            return Err(Flaw::altered(&path, "is not the record's critical change").into());
        }
    }
    let timeline = parse(&manifest, contents, TIMELINE, "is not a timeline")?;
    let extras = Extras { timeline, annotations: manifest.annotations, reductions };
    Ok(Unpacked { record: super::pack::as_packaged(manifest.record), bundle, extras })
}

fn parse<T: DeserializeOwned>(
    manifest: &Manifest,
    contents: &dyn Contents,
    path: &str,
    otherwise: &'static str,
) -> Result<Option<T>, ReadError> {
    let Some(file) = manifest.files.get(path) else { return Ok(None) };
    Ok(Some(serde_json::from_slice(&read(contents, file.sha256)?).map_err(|_| Flaw::altered(path, otherwise))?))
}

/// A content, or as much of it as may be held.
fn read(contents: &dyn Contents, digest: Digest) -> Result<Vec<u8>, ReadError> {
    let mut bytes = Vec::new();
    let read = contents.open(digest).and_then(|content| content.take(MAX_HELD_BYTES).read_to_end(&mut bytes));
    read.map(|_| bytes).map_err(|error| ReadError::Ours(PackageError::Scratch(error)))
}
