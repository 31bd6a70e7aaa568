//! The jars that JVMs may see, in one folder and named by content.

use std::{
    fs,
    io::{self, Write},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use crate::{
    git::Tree,
    model::{Digest, Jar},
};

#[derive(Debug, Clone)]
pub struct Jars {
    dir: PathBuf,
}

impl Jars {
    pub fn new(cache: &Path) -> io::Result<Self> {
        let dir = cache.join("jars");
        fs::create_dir_all(&dir)?;
        Ok(Self { dir: dir.canonicalize()? })
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// Where the jar is, if it has been added.
    pub fn path(&self, jar: &Jar) -> PathBuf {
        self.dir.join(Self::file_name(jar))
    }

    pub fn file_name(jar: &Jar) -> String {
        format!("{}.jar", jar.sha256)
    }

    pub fn add(&self, artifact: &str, version: &str, file: &Path) -> io::Result<Jar> {
        let bytes = fs::read(file)?;
        let jar = Jar { artifact: artifact.into(), version: version.into(), sha256: Digest::of(&bytes) };
        self.ensure(&jar, || Ok(bytes))?;
        Ok(jar)
    }

    /// Adds the jar from `content` unless it is there already.
    pub fn ensure(&self, jar: &Jar, content: impl FnOnce() -> io::Result<Vec<u8>>) -> io::Result<()> {
        let path = self.path(jar);
        if path.exists() {
            return Ok(());
        }
        let bytes = content()?;
        if Digest::of(&bytes) != jar.sha256 {
            return Err(io::Error::other(format!("{} {} does not match its SHA-256", jar.artifact, jar.version)));
        }
        write_shared(&path, &bytes)
    }
}

/// Writes a file of the cache whole or not at all, readable by the sandbox's user.
pub fn write_shared(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let dir = path.parent().unwrap_or(path);
    fs::create_dir_all(dir)?;
    let mut file = tempfile::Builder::new().permissions(fs::Permissions::from_mode(0o644)).tempfile_in(dir)?;
    file.write_all(bytes)?;
    file.persist(path)?;
    Ok(())
}

/// The bytes of a jar that holds these files, uncompressed.
pub fn pack(files: &Tree) -> io::Result<Vec<u8>> {
    let options = zip::write::SimpleFileOptions::DEFAULT.compression_method(zip::CompressionMethod::Stored);
    let mut zip = zip::ZipWriter::new(io::Cursor::new(Vec::new()));
    for (path, file) in files.iter() {
        zip.start_file(&**path, options)?;
        zip.write_all(&file.read()?)?;
    }
    Ok(zip.finish()?.into_inner())
}
