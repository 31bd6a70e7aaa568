//! Packages that share their bytes. Each distinct file is one zstd frame in a `contents-N.pack`.
//!
//! A package is one more frame, with two lines: its manifest, and where the files lie. The second lists `[N, offset, length]`
//! for each distinct SHA-256 of the manifest's `files`, in the order of those.

use std::{
    collections::{BTreeSet, HashMap},
    fs::File,
    io::{self, BufWriter, Read, Write},
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use super::{Host, host::Download};
use crate::{
    dataset::DatasetError,
    model::{Control, Digest, Event},
    package::{MAX_BYTES, Manifest, Package, PackageError},
    store::{Blobs, PackagePlace, StoreError},
};

/// A pack is closed at this size. File hosts limit both the size of files and their number.
const PACK_BYTES: u64 = 1 << 30;
const LEVEL: i32 = 9;
/// Reading past this many bytes costs less than another request.
const MAX_GAP: u64 = 512 << 10;
/// The most that is held in memory: of a package's two lines, and of one file.
const MAX_HEAD_BYTES: u64 = 160 << 20;
const MAX_HELD_BYTES: u64 = 8 << 20;

/// The number of a pack, an offset in it, and a length.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Frame(u32, u64, u64);

impl Frame {
    fn end(self) -> u64 {
        self.1.saturating_add(self.2)
    }
}

fn pack_name(number: u32) -> String {
    format!("contents-{number}.pack")
}

fn distinct_files(manifest: &Manifest) -> BTreeSet<Digest> {
    manifest.files.values().map(|file| file.sha256).collect()
}

pub struct SharedWriter {
    dir: PathBuf,
    compressor: zstd::bulk::Compressor<'static>,
    /// The open pack, and the frame that was written last.
    pack: Option<(BufWriter<File>, Frame)>,
    frames: HashMap<Digest, Frame>,
}

impl SharedWriter {
    pub fn new(dir: &Path) -> io::Result<Self> {
        Ok(Self {
            dir: dir.to_owned(),
            compressor: zstd::bulk::Compressor::new(LEVEL)?,
            pack: None,
            frames: HashMap::new(),
        })
    }

    pub fn add(&mut self, package: &Package) -> io::Result<PackagePlace> {
        let mut frames = Vec::new();
        for digest in distinct_files(package.manifest()) {
            let frame = match self.frames.get(&digest) {
                Some(frame) => *frame,
                None => self.append(&package.read(digest)?)?,
            };
            self.frames.insert(digest, frame);
            frames.push(frame);
        }
        let head = format!("{}\n{}\n", serde_json::to_string(package.manifest())?, serde_json::to_string(&frames)?);
        let Frame(number, offset, length) = self.append(head.as_bytes())?;
        Ok(PackagePlace { file: pack_name(number), sha256: Digest::of(head), frame: Some([offset, length]) })
    }

    pub fn finish(self) -> io::Result<()> {
        self.pack.map_or(Ok(()), |(mut file, _)| file.flush())
    }

    fn append(&mut self, content: &[u8]) -> io::Result<Frame> {
        let bytes = self.compressor.compress(content)?;
        let (mut file, last) = match self.pack.take() {
            Some((file, last)) if last.end() < PACK_BYTES => (file, last),
            full => {
                let closed = full.map_or(Ok(0), |(mut file, Frame(number, ..))| file.flush().map(|()| number))?;
                (BufWriter::new(File::create(self.dir.join(pack_name(closed + 1)))?), Frame(closed + 1, 0, 0))
            }
        };
        file.write_all(&bytes)?;
        let frame = Frame(last.0, last.end(), bytes.len() as u64);
        self.pack = Some((file, frame));
        Ok(frame)
    }
}

/// Adds those files of a package to the blobs that they lack, and gives its manifest. Each is checked by its digest.
pub fn read_shared<E: From<DatasetError> + From<StoreError> + From<PackageError>>(
    host: &Host,
    PackagePlace { file: name, sha256, .. }: &PackagePlace,
    [offset, length]: [u64; 2],
    blobs: &Blobs,
    control: &Control,
) -> Result<Manifest, E> {
    let mut head = Vec::new();
    let mut download = host.open(name, Some(offset..offset.saturating_add(length)))?;
    let content = next_frame(host, name, &mut download, Frame(0, offset, length))?;
    content.take(MAX_HEAD_BYTES).read_to_end(&mut head).map_err(|_| host.altered(name))?;
    if Digest::of(&head) != *sha256 {
        return Err(host.altered(name).into());
    }
    let (manifest, frames) = head.split_at(head.iter().position(|byte| *byte == b'\n').unwrap_or(0));
    let manifest =
        Manifest::parse(manifest).map_err(|flaw| PackageError::Refused { file: host.name_of(name), flaw })?;
    let frames: Vec<Frame> = serde_json::from_slice(frames).map_err(|_| host.altered(name))?;
    let digests = distinct_files(&manifest);
    if frames.len() != digests.len() {
        return Err(host.altered(name).into());
    }
    let mut missing: Vec<_> = frames.into_iter().zip(digests).filter(|(_, digest)| !blobs.contains(*digest)).collect();
    missing.sort_unstable();

    let mut open: Option<(u32, Download)> = None;
    let mut allowance = MAX_BYTES;
    let mut done = 0;
    for run in missing.chunk_by(|(one, _), (next, _)| one.0 == next.0 && next.1.saturating_sub(one.end()) <= MAX_GAP) {
        let Frame(number, start, _) = run[0].0;
        let name = &pack_name(number);
        let mut download = match open.take().filter(|(open, download)| *open == number && download.is_whole) {
            Some((_, download)) => download,
            None => host.open(name, Some(start..run[run.len() - 1].0.end()))?,
        };
        for (frame, digest) in run {
            control.check().map_err(DatasetError::from)?;
            let mut content = next_frame(host, name, &mut download, *frame)?.take(allowance);
            if store(&mut content, blobs)? != Some(*digest) {
                return Err(host.altered(name).into());
            }
            allowance = content.limit();
        }
        done += run.len() as u64;
        control.emit(Event::Transfer { what: "Downloading".into(), done, total: missing.len() as u64 });
        open = Some((number, download));
    }
    Ok(manifest)
}

/// The content of a frame that lies ahead.
fn next_frame(
    host: &Host,
    name: &str,
    download: &mut Download,
    frame: Frame,
) -> Result<impl Read + use<>, DatasetError> {
    let Frame(_, offset, length) = frame;
    let gap =
        offset.checked_sub(download.position).filter(|_| length <= PACK_BYTES).ok_or_else(|| host.altered(name))?;
    let mut bytes = Vec::new();
    let skipped = io::copy(&mut download.reader.by_ref().take(gap), &mut io::sink());
    let read = skipped.and_then(|_| download.reader.by_ref().take(length).read_to_end(&mut bytes));
    read.map_err(|error| host.broke_off(name, error))?;
    download.position = frame.end();
    zstd::Decoder::with_buffer(io::Cursor::new(bytes)).map_err(|_| host.altered(name))
}

/// Stores a content as a blob. None if it cannot be decompressed.
fn store(content: &mut impl Read, blobs: &Blobs) -> Result<Option<Digest>, StoreError> {
    let mut start = Vec::new();
    let stored = match content.take(MAX_HELD_BYTES).read_to_end(&mut start) {
        Ok(count) if (count as u64) < MAX_HELD_BYTES => blobs.put(&start),
        Ok(_) => blobs.put_stream(start.chain(content)),
        Err(_) => return Ok(None),
    };
    if matches!(stored, Err(StoreError::Source(_))) { Ok(None) } else { stored.map(Some) }
}
