//! The one way in which a command writes a file of the user's: whole or not at all.

use std::{
    fs::{self, File, Permissions},
    io::{self, Read},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use tempfile::NamedTempFile;

use super::PackageError;

/// A file being written beside its path. What was at the path stays until it is finished.
///
/// Make it before long work starts, to learn at once whether the result can be kept.
pub struct Destination {
    path: PathBuf,
    draft: NamedTempFile,
}

impl Destination {
    pub fn new(path: &Path) -> Result<Self, PackageError> {
        Self::create(path).map_err(|source| PackageError::Destination { path: path.to_owned(), source })
    }

    fn create(path: &Path) -> io::Result<Self> {
        let old = fs::metadata(path).ok();
        if old.as_ref().is_some_and(|old| !old.is_file()) {
            return Err(io::Error::other("it is not a regular file"));
        }
        // A link stays, and the file that it leads to is replaced.
        let path = if path.is_symlink() && old.is_some() { path.canonicalize()? } else { path.to_owned() };
        fs::create_dir_all(folder(&path))?;
        let draft = tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder(&path))?;
        if let Some(old) = old {
            draft.as_file().set_permissions(old.permissions())?;
        }
        Ok(Self { path, draft })
    }

    pub fn file(&self) -> &File {
        self.draft.as_file()
    }

    /// Adds `rest` to what has been written, and puts the file in its place.
    pub fn finish(self, rest: &[u8]) -> Result<(), PackageError> {
        self.finish_from(rest)
    }

    /// As [`Self::finish`], for content that need not fit in memory.
    pub fn finish_from(self, mut rest: impl Read) -> Result<(), PackageError> {
        let unwritable = |source| PackageError::Destination { path: self.path.clone(), source };
        io::copy(&mut rest, &mut self.file()).and_then(|_| self.file().sync_all()).map_err(unwritable)?;
        self.draft.persist(&self.path).map(drop).map_err(|failed| unwritable(failed.error))
    }
}

fn folder(path: &Path) -> &Path {
    path.parent().filter(|dir| !dir.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
