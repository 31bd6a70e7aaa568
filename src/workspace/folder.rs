//! A folder of the user's as a tree.

use std::{
    fs, io,
    os::unix::{ffi::OsStrExt, fs::PermissionsExt},
    path::Path,
};

use super::WorkspaceError;
use crate::{
    git::{self, File, Tree},
    model::FileMode,
};

const MAX_BYTES: u64 = 2 << 30;

/// Whether a folder below `root` is where a build tool, an editor or version control keeps its own files.
pub fn is_tool_folder(root: &Path, path: &str) -> bool {
    let (dir, name) = git::split(path);
    let is_beside = |files: &[&str]| files.iter().any(|file| root.join(dir).join(file).is_file());
    match name {
        "target" => is_beside(&["pom.xml"]),
        "build" => is_beside(&["build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"]),
        _ => [".git", ".hg", ".svn", ".gradle", ".idea"].contains(&name),
    }
}

/// A folder that is not there is empty.
pub fn read_folder(root: &Path, is_passed_over: impl Fn(&str) -> bool) -> Result<Tree, WorkspaceError> {
    let name = |path: &Path| path.strip_prefix(root).unwrap_or(path).to_string_lossy().into_owned();
    let walk = walkdir::WalkDir::new(root).min_depth(1).into_iter();
    let mut tree = Tree::default();
    let mut size = 0;
    for entry in walk.filter_entry(|entry| !is_passed_over(&name(entry.path()))).filter(|_| root.is_dir()) {
        let entry = entry.map_err(|error| WorkspaceError::at(error.path().unwrap_or(root).to_owned())(error.into()))?;
        let path = entry.path().to_owned();
        let kind = entry.file_type();
        size += entry.metadata().map_or(0, |meta| meta.len());
        if size > MAX_BYTES {
            let cause = "its files exceed the limit of 2 GiB; have Git ignore what the tests do not need";
            return Err(WorkspaceError::at(root)(io::Error::new(io::ErrorKind::FileTooLarge, cause)));
        }
        let read = || {
            let (bytes, mode) = match fs::symlink_metadata(&path)?.permissions().mode() & 0o100 {
                _ if kind.is_symlink() => (fs::read_link(&path)?.as_os_str().as_bytes().to_vec(), FileMode::Symlink),
                0 => (fs::read(&path)?, FileMode::Plain),
                _ => (fs::read(&path)?, FileMode::Executable),
            };
            // Held in memory: a file that changed between hashing and reading would poison the class cache.
            let mut file = File::of(bytes);
            file.mode = mode;
            Ok(file)
        };
        if kind.is_file() || kind.is_symlink() {
            tree.insert(name(&path), read().map_err(WorkspaceError::at(&path))?);
        }
    }
    Ok(tree)
}
