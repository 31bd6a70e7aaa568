//! Writes a package. The same regression always gives the same bytes.

use std::{
    collections::{BTreeSet, HashMap},
    io::{self, BufWriter, Write},
    path::Path,
    sync::Arc,
};

use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};
use tar::{EntryType, Header};

use super::{
    Contents, Destination, FORMAT, Manifest, PackageError, Replay,
    manifest::{MANIFEST, TIMELINE, payload_digest, payload_files, place_of_reduction},
    readme, runner, vet,
};
use crate::model::{
    Annotation, Control, Digest, FileMode, FileRef, Record, Reduction, RegressionId, Sides, StatusEvent, Timeline,
    Version, Versions,
};

const LEVEL: i32 = 9;
/// The first second of 2000. tar warns of the epoch itself.
const MODIFIED: u64 = 946_684_800;

/// The size and the checksum of a written package.
#[derive(Debug, Clone, Copy, Serialize)]
pub struct Packed {
    pub bytes: u64,
    pub sha256: Digest,
}

/// What a package holds beside its payload.
#[derive(Default, Serialize, Deserialize)]
pub struct Extras {
    pub timeline: Option<Timeline>,
    pub annotations: BTreeSet<Annotation>,
    pub reductions: Sides<Reduction>,
}

pub struct Package {
    manifest: Manifest,
    /// The files that are made for the package.
    own: HashMap<Digest, Vec<u8>>,
    contents: Arc<dyn Contents>,
}

pub fn file_name(id: RegressionId) -> String {
    format!("regminer-{id}.tar.zst")
}

/// A status tells of one store, so a package neither brings one nor changes with it.
pub(super) fn as_packaged(record: Record) -> Record {
    record.after(StatusEvent::Packaged)
}

impl Package {
    pub fn new(replay: &Replay, extras: Extras) -> Result<Self, PackageError> {
        Self::lay_out(replay, extras).map_err(PackageError::Packing)
    }

    fn lay_out(replay: &Replay, Extras { timeline, annotations, reductions }: Extras) -> io::Result<Self> {
        let mut files = payload_files(&replay.bundle);
        // As Git does where it has no links, one that would lead outside becomes a file that holds its target.
        for (path, file) in files.iter_mut().filter(|(_, file)| file.mode == FileMode::Symlink) {
            if !vet::link_stays_inside(path, &replay.contents.read(file.sha256)?) {
                file.mode = FileMode::Plain;
            }
        }
        let licenses = replay.bundle.versions[Version::Rfc].files.iter().filter(|(path, file)| {
            let starts = ["LICENSE", "LICENCE", "UNLICENSE", "COPYING", "NOTICE"];
            let is_named_so = starts.iter().any(|start| path.to_uppercase().starts_with(start));
            is_named_so && !path.contains('/') && file.mode != FileMode::Symlink
        });
        let licenses: Vec<_> = licenses.map(|(name, file)| (format!("licenses/{name}"), *file)).collect();

        let mut made = vec![("README.md".to_owned(), readme::text(&replay.record, !licenses.is_empty()))];
        if let Some(timeline) = timeline {
            made.push((TIMELINE.into(), serde_json::to_string_pretty(&timeline)? + "\n"));
        }
        for (side, reduction) in reductions.iter() {
            made.push((place_of_reduction(side), serde_json::to_string(reduction)? + "\n"));
            made.push((format!("critical/{side}.patch"), reduction.patch.clone()));
        }
        files.extend(licenses);
        let mut own = HashMap::new();
        let made = made.into_iter().map(|(path, text)| (path, text.into_bytes()));
        for (path, bytes) in runner::files(replay)?.into_iter().chain(made) {
            let mode = if path == runner::SCRIPT { FileMode::Executable } else { FileMode::Plain };
            let sha256 = Digest::of(&bytes);
            files.insert(path, FileRef { sha256, mode });
            own.insert(sha256, bytes);
        }
        let environments = Versions::from_fn(|version| replay.recipe(version).clone());
        let payload = payload_digest(serde_json::to_value(&environments)?, &files);
        let manifest = Manifest {
            format: FORMAT,
            record: as_packaged(replay.record.clone()),
            annotations,
            payload,
            environments,
            files,
        };
        Ok(Self { manifest, own, contents: replay.contents.clone() })
    }

    pub fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    /// The content of one of its files.
    pub fn read(&self, digest: Digest) -> io::Result<Vec<u8>> {
        self.own.get(&digest).map_or_else(|| self.contents.read(digest), |bytes| Ok(bytes.clone()))
    }

    /// Writes the file whole or not at all.
    pub fn save(&self, path: &Path, control: &Control) -> Result<Packed, PackageError> {
        let destination = Destination::new(path)?;
        let packed = self.write(destination.file(), control)?;
        destination.finish(&[])?;
        Ok(packed)
    }

    pub fn write(&self, out: impl Write, control: &Control) -> Result<Packed, PackageError> {
        let written =
            self.archive(HashingWriter { out: BufWriter::new(out), hasher: Sha256::new(), bytes: 0 }, control);
        control.check()?;
        written.map_err(PackageError::Packing)
    }

    fn archive(&self, out: HashingWriter<impl Write>, control: &Control) -> io::Result<Packed> {
        let mut encoder = zstd::Encoder::new(out, LEVEL)?;
        encoder.include_checksum(true)?;
        encoder.long_distance_matching(true)?;
        // With the four copies of a file side by side, 16 MiB reaches from one to the next.
        encoder.window_log(24)?;
        let mut files: Vec<_> = self.manifest.files.iter().collect();
        files.sort_by_key(|(path, _)| path.strip_prefix("versions/").and_then(|rest| Some(rest.split_once('/')?.1)));

        let mut tar = tar::Builder::new(encoder);
        let manifest = serde_json::to_string_pretty(&self.manifest)? + "\n";
        self.append(&mut tar, MANIFEST, FileMode::Plain, manifest.as_bytes())?;
        for (path, file) in files {
            control.check().map_err(io::Error::other)?;
            self.append(&mut tar, path, file.mode, &self.read(file.sha256)?)?;
        }
        let mut out = tar.into_inner()?.finish()?;
        out.flush()?;
        Ok(Packed { bytes: out.bytes, sha256: Digest(out.hasher.finalize().into()) })
    }

    fn append(&self, tar: &mut tar::Builder<impl Write>, path: &str, mode: FileMode, bytes: &[u8]) -> io::Result<()> {
        append_file(tar, &format!("regminer-{}/{path}", self.manifest.record.id), mode, bytes)
    }
}

struct HashingWriter<W> {
    out: W,
    hasher: Sha256,
    bytes: u64,
}

impl<W: Write> Write for HashingWriter<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = self.out.write(bytes)?;
        self.hasher.update(&bytes[..count]);
        self.bytes += count as u64;
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

/// Adds a file or a link to an archive, with a fixed owner and time.
pub fn append_file(tar: &mut tar::Builder<impl Write>, path: &str, mode: FileMode, bytes: &[u8]) -> io::Result<()> {
    let mut header = Header::new_gnu();
    header.set_mtime(MODIFIED);
    header.set_uid(0);
    header.set_gid(0);
    header.set_mode(if mode == FileMode::Plain { 0o644 } else { 0o755 });
    if mode != FileMode::Symlink {
        header.set_entry_type(EntryType::Regular);
        header.set_size(bytes.len() as u64);
        return tar.append_data(&mut header, path, bytes);
    }
    header.set_entry_type(EntryType::Symlink);
    header.set_size(0);
    // `append_link` would tidy a target such as `a//b`, and so change its digest.
    if header.set_link_name_literal(bytes).is_err() {
        tar.append_pax_extensions([("linkpath", bytes)])?;
        header.set_link_name_literal(&bytes[..bytes.len().min(99)])?;
    }
    tar.append_data(&mut header, path, io::empty())
}
