//! A work folder that is kept equal to a tree, writing only what differs.
//!
//! Strangers' programs write here too, and may leave links that point anywhere. So every change and
//! every read goes through a directory handle that cannot be led outside.

use std::{
    collections::HashMap,
    fs,
    io::{self, Read, Write},
    os::unix::fs::{MetadataExt, PermissionsExt, chown, fchown},
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, SystemTime},
};

use cap_std::fs::{Dir, OpenOptions, OpenOptionsExt, Permissions};

use super::{Sandbox, SandboxError};
use crate::{
    git::{self, File, Tree},
    model::FileMode,
};

/// The most that is read back from one file that a program wrote.
const MAX_READ_BYTES: u64 = 256 << 20;

/// Enough of a file's metadata to tell that nobody has touched it.
type Stamp = (u64, u64, u32, i64, i64, i64);

fn stamp(meta: &fs::Metadata) -> Stamp {
    (meta.ino(), meta.size(), meta.mode(), meta.mtime(), meta.ctime(), meta.ctime_nsec())
}

pub struct Folder {
    root: tempfile::TempDir,
    path: PathBuf,
    dir: Dir,
    held: Tree,
    stamps: HashMap<Arc<str>, Stamp>,
    sandbox: Sandbox,
}

impl Folder {
    pub(super) fn create(sandbox: Sandbox) -> io::Result<Self> {
        let root = tempfile::Builder::new().prefix("w").tempdir_in(sandbox.0.scratch.path())?;
        for name in ["project", "home", "tmp", "tmp-mount"] {
            fs::create_dir(root.path().join(name))?;
            chown(root.path().join(name), sandbox.0.drop_to, sandbox.0.drop_to)?;
        }
        // Mount points for a cache under `/tmp` are made here by a bubblewrap that may not override modes.
        fs::set_permissions(root.path().join("tmp-mount"), fs::Permissions::from_mode(0o1777))?;
        let path = root.path().join("project");
        let dir = open(&path)?;
        Ok(Self { root, path, dir, held: Tree::default(), stamps: HashMap::new(), sandbox })
    }

    /// Where the tree is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn home(&self) -> PathBuf {
        self.root.path().join("home")
    }

    /// What `TMPDIR` names.
    pub fn tmp(&self) -> PathBuf {
        self.root.path().join("tmp")
    }

    /// What the program sees as `/tmp`.
    pub(super) fn tmp_mount(&self) -> PathBuf {
        self.root.path().join("tmp-mount")
    }

    /// Has an entry for each in `/tmp` that leads to a mount point.
    fn ways(&self) -> PathBuf {
        self.root.path().join("ways")
    }

    /// Tells that a program gets this path mounted, so that cleaning its `/tmp` spares it.
    pub(super) fn note_mount(&self, path: &Path) -> io::Result<()> {
        let way = path.strip_prefix("/tmp").ok().and_then(|path| path.iter().next());
        way.map_or(Ok(()), |way| fs::create_dir_all(self.ways().join(way)))
    }

    /// A folder that the program does not see.
    pub(super) fn private(&self) -> &Path {
        self.root.path()
    }

    /// Makes the folder hold `tree`. After a program has run here, call `restore` first.
    pub fn sync(&mut self, tree: &Tree) -> Result<(), SandboxError> {
        let paths: Vec<Arc<str>> = self.held.differences(tree).into_iter().cloned().collect();
        // Making a file costs several times as much as writing to one. A program may have mapped other kinds of file.
        let is_plain = |file: Option<&File>| file.is_some_and(|file| file.mode == FileMode::Plain);
        let is_code = |path: &str| path.ends_with(".class") || path.ends_with(".java");
        for path in &paths {
            let is_rewritten = is_code(path) && is_plain(self.held.get(path)) && is_plain(tree.get(path));
            if !is_rewritten && self.held.remove(path).is_some() {
                self.stamps.remove(path);
                self.dir.remove_file(&**path).map_err(SandboxError::io(format!("remove {path} from a work folder")))?;
                let mut dir = git::split(path).0;
                while !dir.is_empty() && tree.under(dir).next().is_none() && self.dir.remove_dir(dir).is_ok() {
                    dir = git::split(dir).0;
                }
            }
        }
        for path in paths {
            let Some(file) = tree.get(&path) else { continue };
            let stamp = self.write(&path, file).map_err(SandboxError::io(format!("write {path} to a work folder")))?;
            self.held.insert(path.clone(), file.clone());
            self.stamps.insert(path, stamp);
        }
        Ok(())
    }

    /// Removes whatever programs added or changed, here and in the home and temporary folders.
    pub fn restore(&mut self) -> Result<(), SandboxError> {
        self.sweep().and_then(|()| self.sweep_beside()).map_err(SandboxError::io("clean a work folder"))
    }

    /// As `restore`, after a program that is known to have touched only these paths of the tree. Most change
    /// nothing, and looking at every file would cost as much as their run.
    pub fn restore_if_changed(&mut self, paths: &[String]) -> Result<(), SandboxError> {
        if !paths.iter().all(|path| self.is_as_laid_out(path)) {
            return self.restore();
        }
        self.sweep_beside().map_err(SandboxError::io("clean a work folder"))
    }

    fn is_as_laid_out(&self, path: &str) -> bool {
        let is_dir = self.held.under(path).next().is_some();
        match fs::symlink_metadata(self.path.join(path)) {
            Ok(meta) if meta.is_dir() => is_dir && meta.mode() & 0o700 == 0o700,
            // What a link leads to may have been written.
            Ok(meta) => meta.is_file() && self.stamps.get(path) == Some(&stamp(&meta)),
            Err(_) => !is_dir && !self.held.contains(path) && !self.has_link_above(path),
        }
    }

    fn has_link_above(&self, path: &str) -> bool {
        path.match_indices('/').any(|(end, _)| self.held.contains(&path[..end]))
    }

    /// Removes a folder that holds nothing of the tree.
    pub fn remove(&self, dir: &str) -> Result<(), SandboxError> {
        match self.dir.remove_dir_all(dir) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => {
                Err(SandboxError::io("clean a work folder")(error))
            }
            _ => Ok(()),
        }
    }

    /// The regular files that programs added or changed, of those whose path is `wanted`.
    pub fn written(&self, wanted: impl Fn(&str) -> bool) -> Result<Tree, SandboxError> {
        self.written_in("", wanted)
    }

    /// Those below a folder, by their paths within it.
    pub fn written_below(&self, dir: &str) -> Result<Tree, SandboxError> {
        let written = self.written_in(dir, |_| true)?;
        Ok(written.iter().filter_map(|(path, file)| Some((git::relative(dir, path)?, file.clone()))).collect())
    }

    /// The regular files that programs added or changed, below `project/`, `home/` and, for both temporary folders, `tmp/`.
    pub fn all_written(&self) -> Result<Tree, SandboxError> {
        let in_project = self.written(|_| true)?;
        let mut files: Tree =
            in_project.iter().map(|(path, file)| (git::join("project", path), file.clone())).collect();
        for (name, side) in [("home", self.home()), ("tmp", self.tmp_mount()), ("tmp", self.tmp())] {
            let dir = open(&side).map_err(SandboxError::io("read a work folder"))?;
            for entry in walkdir::WalkDir::new(&side).into_iter().flatten().filter(|it| it.file_type().is_file()) {
                let Some(path) = entry.path().strip_prefix(&side).ok().and_then(Path::to_str) else { continue };
                files.insert(git::join(name, path), File::of(read_in(&dir, path)?));
            }
        }
        Ok(files)
    }

    fn written_in(&self, dir: &str, wanted: impl Fn(&str) -> bool) -> Result<Tree, SandboxError> {
        let mut files = Tree::default();
        let entries = walkdir::WalkDir::new(self.path.join(dir)).follow_root_links(false).into_iter();
        for entry in entries.flatten().filter(|entry| entry.file_type().is_file()) {
            let Some(path) = entry.path().strip_prefix(&self.path).ok().and_then(Path::to_str) else { continue };
            if wanted(path)
                && self.stamps.get(path).copied() != fs::symlink_metadata(entry.path()).ok().as_ref().map(stamp)
            {
                files.insert(path, File::of(self.read(path)?));
            }
        }
        Ok(files)
    }

    /// The folders with nothing in them.
    pub fn empty_dirs(&self) -> Vec<String> {
        let entries = walkdir::WalkDir::new(&self.path).min_depth(1).into_iter().flatten();
        let is_empty = |path: &Path| fs::read_dir(path).is_ok_and(|mut entries| entries.next().is_none());
        let empty = entries.filter(|entry| entry.file_type().is_dir() && is_empty(entry.path()));
        empty.filter_map(|entry| Some(entry.path().strip_prefix(&self.path).ok()?.to_str()?.to_owned())).collect()
    }

    pub fn read(&self, path: &str) -> Result<Vec<u8>, SandboxError> {
        read_in(&self.dir, path)
    }

    /// Makes a folder that programs may write to. `restore` removes it again if the tree has nothing in it.
    pub fn make_dir(&self, dir: &str) -> Result<(), SandboxError> {
        self.create_dirs(dir).map_err(SandboxError::io(format!("create {dir} in a work folder")))
    }

    fn create_dirs(&self, dir: &str) -> io::Result<()> {
        if dir.is_empty() || self.dir.is_dir(dir) {
            return Ok(());
        }
        self.create_dirs(git::split(dir).0)?;
        self.dir.create_dir(dir)?;
        fchown(self.dir.open(dir)?, self.sandbox.0.drop_to, self.sandbox.0.drop_to)
    }

    fn write(&self, path: &str, file: &File) -> io::Result<Stamp> {
        self.create_dirs(git::split(path).0)?;
        let bytes = file.read()?;
        if file.mode == FileMode::Symlink {
            self.dir.symlink_contents(&*String::from_utf8_lossy(&bytes), path)?;
            return Ok(stamp(&fs::symlink_metadata(self.path.join(path))?));
        }
        let mode = if file.mode == FileMode::Executable { 0o755 } else { 0o644 };
        let mut options = OpenOptions::new();
        options.write(true).create_new(!self.held.contains(path)).mode(mode);
        // A program that is still running may have put a link or a named pipe in the place of a file that is held.
        options.custom_flags((rustix::fs::OFlags::NOFOLLOW | rustix::fs::OFlags::NONBLOCK).bits() as i32);
        let mut out = self.dir.open_with(path, &options)?.into_std();
        out.write_all(&bytes)?;
        out.set_len(bytes.len() as u64)?;
        // Dated back, so that a write in the same tick of the clock still changes the stamp.
        out.set_modified(SystemTime::now() - Duration::from_secs(60))?;
        fchown(&out, self.sandbox.0.drop_to, self.sandbox.0.drop_to)?;
        Ok(stamp(&out.metadata()?))
    }

    fn sweep(&mut self) -> io::Result<()> {
        let mut intact = HashMap::with_capacity(self.stamps.len());
        prune(&self.dir, &self.path, Path::new(""), &mut |path, meta| {
            let known = path.to_str().and_then(|path| self.stamps.get_key_value(path));
            let known = known.filter(|(_, known)| **known == stamp(meta));
            intact.extend(known.map(|(path, stamp)| (path.clone(), *stamp)));
            known.is_some()
        })?;
        if intact.len() != self.stamps.len() {
            self.stamps.keys().filter(|path| !intact.contains_key(*path)).for_each(|path| drop(self.held.remove(path)));
        }
        self.stamps = intact;
        Ok(())
    }

    /// Empties the home and temporary folders.
    fn sweep_beside(&self) -> io::Result<()> {
        for side in [self.home(), self.tmp()] {
            prune(&open(&side)?, &side, Path::new(""), &mut |_, _| false)?;
        }
        // Removing the way to a mount point would take the mount from a program that is still running.
        let mount = self.tmp_mount();
        let dir = open(&mount)?;
        for entry in fs::read_dir(&mount)?.flatten().filter(|entry| !self.ways().join(entry.file_name()).exists()) {
            let _ = dir.remove_dir_all(entry.file_name()).or_else(|_| dir.remove_file(entry.file_name()));
        }
        Ok(())
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        // Unlike the removal of the root that follows, this gets into folders that a test has locked.
        let _ = open(self.root.path()).and_then(|dir| prune(&dir, self.root.path(), Path::new(""), &mut |_, _| false));
    }
}

fn read_in(dir: &Dir, path: &str) -> Result<Vec<u8>, SandboxError> {
    let mut bytes = Vec::new();
    // Opening a named pipe would otherwise wait for ever.
    let mut options = OpenOptions::new();
    options.read(true).custom_flags(rustix::fs::OFlags::NONBLOCK.bits() as i32);
    let read = dir.open_with(path, &options).and_then(|file| file.take(MAX_READ_BYTES).read_to_end(&mut bytes));
    read.map_err(SandboxError::io(format!("read {path} from a work folder")))?;
    Ok(bytes)
}

fn open(path: &Path) -> io::Result<Dir> {
    Dir::open_ambient_dir(path, cap_std::ambient_authority())
}

/// Removes the files below `dir` that are not to be kept, and the folders that this leaves empty.
/// Tells whether anything is left.
fn prune(
    handle: &Dir,
    root: &Path,
    dir: &Path,
    keep: &mut impl FnMut(&Path, &fs::Metadata) -> bool,
) -> io::Result<bool> {
    let mut left = false;
    for entry in fs::read_dir(root.join(dir))? {
        let entry = entry?;
        let path = dir.join(entry.file_name());
        let meta = entry.metadata()?;
        if meta.is_dir() {
            if meta.mode() & 0o700 != 0o700 {
                handle.set_permissions(&path, Permissions::from_std(fs::Permissions::from_mode(0o755)))?;
            }
            if prune(handle, root, &path, keep)? { left = true } else { handle.remove_dir(&path)? }
        } else if keep(&path, &meta) {
            left = true;
        } else {
            handle.remove_file(&path)?;
        }
    }
    Ok(left)
}

/// Makes this process's scratch folder, and removes those of processes that were killed.
pub(super) fn claim_scratch(parent: &Path) -> io::Result<(tempfile::TempDir, fs::File)> {
    const PREFIX: &str = "regminer-process-";
    fs::create_dir_all(parent)?;
    let parent = parent.canonicalize()?;
    let turn = fs::File::open(&parent)?;
    turn.lock()?;
    for entry in fs::read_dir(&parent)?.flatten() {
        let is_ours = entry.file_name().to_string_lossy().starts_with(PREFIX);
        if is_ours && fs::File::open(entry.path()).is_ok_and(|dir| dir.try_lock().is_ok()) {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
    let scratch =
        tempfile::Builder::new().prefix(PREFIX).permissions(fs::Permissions::from_mode(0o700)).tempdir_in(&parent)?;
    let alive = fs::File::open(scratch.path())?;
    alive.lock()?;
    Ok((scratch, alive))
}
