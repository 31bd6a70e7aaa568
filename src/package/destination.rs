//! A file of the user's that is written whole or not at all.

use std::{
    fs::{self, File, Permissions},
    io,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use tempfile::NamedTempFile;

use super::PackageError;

/// Made before long work starts, it tells at once whether the result can be kept.
pub struct Destination {
    path: PathBuf,
    draft: NamedTempFile,
}

impl Destination {
    pub fn new(path: &Path) -> Result<Self, PackageError> {
        let unwritable = |source| PackageError::Destination { path: path.to_owned(), source };
        if fs::metadata(path).is_ok_and(|meta| !meta.is_file()) {
            return Err(unwritable(io::Error::other("it is not a regular file")));
        }
        let dir = path.parent().filter(|dir| !dir.as_os_str().is_empty()).unwrap_or(Path::new("."));
        fs::create_dir_all(dir).map_err(unwritable)?;
        let draft = tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(dir);
        Ok(Self { path: path.to_owned(), draft: draft.map_err(unwritable)? })
    }

    pub fn file(&self) -> &File {
        self.draft.as_file()
    }

    /// Adds `rest` to what has been written, and puts the file in its place.
    pub fn finish(self, rest: &[u8]) -> Result<(), PackageError> {
        let unwritable = |source| PackageError::Destination { path: self.path.clone(), source };
        io::Write::write_all(&mut self.file(), rest).and_then(|()| self.file().sync_all()).map_err(unwritable)?;
        self.draft.persist(&self.path).map(drop).map_err(|failed| unwritable(failed.error))
    }
}
