//! Contents, as zstd files named by the digest of what they hold.
//!
//! Adding a blob does not wait for the disk. [`Blobs::barrier`] does, once for all of them, before
//! the record that names them is written. Any number of processes may add and read at once.

use std::{
    fs::{self, File, Permissions},
    io::{self, BufReader, Read, Write},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, SystemTime},
};

use quick_cache::sync::Cache;
use serde::{Serialize, de::DeserializeOwned};
use sha2::{Digest as _, Sha256};
use tempfile::NamedTempFile;

use super::{
    error::{IoContext, StoreError},
    table::to_json,
};
use crate::model::Digest;

/// A blob that was added or asked for within this time is never deleted, as a row may be about to name it.
const GRACE: Duration = Duration::from_secs(24 * 60 * 60);

/// The store's folder of blobs.
#[derive(Clone)]
pub struct Blobs {
    dir: PathBuf,
    /// Blobs that this process wrote or read through. A file's name alone proves nothing: a power
    /// cut before the barrier leaves torn ones.
    intact: Arc<Cache<Digest, ()>>,
}

impl Blobs {
    pub(super) fn open(dir: PathBuf) -> Result<Self, StoreError> {
        fs::create_dir_all(&dir).at(&dir)?;
        Ok(Self { dir, intact: Arc::new(Cache::new(200_000)) })
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    pub(super) fn path(&self, digest: Digest) -> PathBuf {
        let name = digest.to_string();
        self.dir.join(&name[..2]).join(format!("{}.zst", &name[2..]))
    }

    /// The digests of all blobs, including damaged ones.
    pub(super) fn all(&self) -> Result<Vec<Digest>, StoreError> {
        let mut all = Vec::new();
        for entry in walkdir::WalkDir::new(&self.dir).min_depth(2).sort_by_file_name() {
            let path = entry.at(&self.dir)?.into_path();
            let name = path.strip_prefix(&self.dir).unwrap_or(&path).to_string_lossy().replace('/', "");
            all.extend(name.strip_suffix(".zst").and_then(|name| name.parse::<Digest>().ok()));
        }
        Ok(all)
    }

    /// Whether the blob is there and intact. Only the first call for a blob reads it.
    pub fn contains(&self, digest: Digest) -> bool {
        if !self.renew(digest) {
            return false;
        }
        if self.intact.get(&digest).is_some() {
            return true;
        }
        let intact = self.size(digest).is_ok();
        if intact {
            self.intact.insert(digest, ());
        }
        intact
    }

    /// Whether the blob's file is there. If so, it is safe from [`Self::delete_if_idle`] for at least half the grace.
    fn renew(&self, digest: Digest) -> bool {
        let path = self.path(digest);
        let Ok(file) = File::open(&path) else { return false };
        if age(&file) < GRACE / 2 {
            return true;
        }
        file.lock_shared().and_then(|()| file.set_modified(SystemTime::now())).ok();
        path.exists()
    }

    /// Deletes a blob that nothing names, unless it was used lately.
    pub(super) fn delete_if_idle(&self, digest: Digest) -> Result<(), StoreError> {
        let path = self.path(digest);
        match File::open(&path) {
            Ok(file) if file.try_lock().is_ok() && age(&file) > GRACE && path.exists() => {
                fs::remove_file(&path).at(&path)
            }
            _ => Ok(()),
        }
    }

    /// Adds a blob, or replaces a damaged one.
    pub fn put(&self, content: &[u8]) -> Result<Digest, StoreError> {
        let digest = Digest::of(content);
        if !self.contains(digest) {
            let (file, _) = self.compress(content, Some(content.len() as u64))?;
            self.keep(file, digest)?;
        }
        Ok(digest)
    }

    pub fn put_json(&self, value: &impl Serialize) -> Result<Digest, StoreError> {
        self.put(to_json(value).as_bytes())
    }

    /// Adds a blob without holding it in memory. Ask [`Self::contains`] first if its digest is known.
    pub fn put_stream(&self, content: impl Read) -> Result<Digest, StoreError> {
        let (file, digest) = self.compress(content, None)?;
        if !self.contains(digest) {
            self.keep(file, digest)?;
        }
        Ok(digest)
    }

    pub fn put_file(&self, path: &Path) -> Result<Digest, StoreError> {
        self.put_stream(File::open(path).at(path)?)
    }

    fn compress(&self, mut content: impl Read, size: Option<u64>) -> Result<(NamedTempFile, Digest), StoreError> {
        let mut encoder = zstd::Encoder::new(scratch_file(&self.dir)?, 0).at(&self.dir)?;
        encoder.include_checksum(true).at(&self.dir)?;
        // Knowing the size, zstd sets up kilobytes for a small file, not megabytes.
        encoder.set_pledged_src_size(size).at(&self.dir)?;
        let mut hasher = Sha256::new();
        let mut buffer = [0; 32 * 1024];
        loop {
            match content.read(&mut buffer) {
                Ok(0) => return Ok((encoder.finish().at(&self.dir)?, Digest(hasher.finalize().into()))),
                Ok(count) => {
                    hasher.update(&buffer[..count]);
                    encoder.write_all(&buffer[..count]).at(&self.dir)?;
                }
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(StoreError::Source(error)),
            }
        }
    }

    fn keep(&self, file: NamedTempFile, digest: Digest) -> Result<(), StoreError> {
        let path = self.path(digest);
        path.parent().map_or(Ok(()), fs::create_dir_all).at(&path)?;
        file.persist(&path).at(&path)?;
        self.intact.insert(digest, ());
        Ok(())
    }

    /// Waits until every blob added so far, by any process, is on disk.
    pub fn barrier(&self) -> Result<(), StoreError> {
        #[cfg(target_os = "linux")]
        rustix::fs::syncfs(File::open(&self.dir).at(&self.dir)?).at(&self.dir)?;
        #[cfg(not(target_os = "linux"))]
        rustix::fs::sync();
        Ok(())
    }

    /// Streams a blob. If it is damaged, a read fails before the end is reported.
    pub fn reader(&self, digest: Digest) -> Result<BlobReader, StoreError> {
        let path = self.path(digest);
        let file = match File::open(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Err(StoreError::MissingBlob(digest)),
            opened => opened.at(&path)?,
        };
        let decoder = zstd::Decoder::new(file).at(&path)?;
        Ok(BlobReader { decoder, hasher: Sha256::new(), digest, intact: self.intact.clone() })
    }

    pub fn get(&self, digest: Digest) -> Result<Vec<u8>, StoreError> {
        let mut content = Vec::new();
        self.reader(digest)?.read_to_end(&mut content).map_err(|_| StoreError::DamagedBlob(digest))?;
        Ok(content)
    }

    pub fn get_json<T: DeserializeOwned>(&self, digest: Digest) -> Result<T, StoreError> {
        serde_json::from_slice(&self.get(digest)?)
            .map_err(|source| StoreError::Unreadable { what: format!("the blob {digest}"), source })
    }

    /// At most the first `limit` bytes of a blob, as text. Only a blob that fits is checked.
    pub fn head(&self, digest: Digest, limit: u64) -> Result<String, StoreError> {
        let mut content = Vec::new();
        self.reader(digest)?.take(limit).read_to_end(&mut content).map_err(|_| StoreError::DamagedBlob(digest))?;
        Ok(String::from_utf8_lossy(&content).into_owned())
    }

    /// The size of the content. This reads and checks all of it.
    pub fn size(&self, digest: Digest) -> Result<u64, StoreError> {
        io::copy(&mut self.reader(digest)?, &mut io::sink()).map_err(|_| StoreError::DamagedBlob(digest))
    }
}

fn age(file: &File) -> Duration {
    file.metadata().and_then(|meta| meta.modified()).ok().and_then(|time| time.elapsed().ok()).unwrap_or_default()
}

/// A blob's content, checked against its digest as it is read.
pub struct BlobReader {
    decoder: zstd::Decoder<'static, BufReader<File>>,
    hasher: Sha256,
    digest: Digest,
    intact: Arc<Cache<Digest, ()>>,
}

impl Read for BlobReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if buffer.is_empty() {
            return Ok(0);
        }
        match self.decoder.read(buffer) {
            Ok(0) if Digest(self.hasher.clone().finalize().into()) == self.digest => Ok(0),
            Ok(0) | Err(_) => {
                self.intact.remove(&self.digest);
                Err(io::Error::new(io::ErrorKind::InvalidData, StoreError::DamagedBlob(self.digest)))
            }
            Ok(count) => {
                self.hasher.update(&buffer[..count]);
                Ok(count)
            }
        }
    }
}

/// A file to fill and then rename, with the permissions that the user's umask gives.
pub(super) fn scratch_file(dir: &Path) -> Result<NamedTempFile, StoreError> {
    tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(dir).at(dir)
}
