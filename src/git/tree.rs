//! A source tree as a value: paths, and contents that are read only when asked for.

use std::{collections::BTreeMap, fmt, io, ops::Bound, sync::Arc};

use serde::{Deserialize, Serialize};

use crate::model::{Digest, FileMode};

/// Equal ids mean equal bytes. Equal bytes from different origins may have different ids.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ContentId(pub [u8; 20]);

impl From<Digest> for ContentId {
    fn from(digest: Digest) -> Self {
        Self(std::array::from_fn(|i| digest.0[i]))
    }
}

/// Where the bytes of files come from: a repository, memory, or a store.
pub trait ContentReader: Send + Sync {
    fn read(&self, id: ContentId) -> io::Result<Vec<u8>>;
}

impl<F: Fn() -> io::Result<Vec<u8>> + Send + Sync> ContentReader for F {
    fn read(&self, _: ContentId) -> io::Result<Vec<u8>> {
        self()
    }
}

#[derive(Clone)]
pub struct File {
    pub id: ContentId,
    pub mode: FileMode,
    reader: Arc<dyn ContentReader>,
}

impl File {
    pub fn new(id: ContentId, mode: FileMode, reader: Arc<dyn ContentReader>) -> Self {
        Self { id, mode, reader }
    }

    /// A plain file held in memory.
    pub fn of(bytes: impl Into<Vec<u8>>) -> Self {
        let bytes = bytes.into();
        Self::new(Digest::of(&bytes).into(), FileMode::Plain, Arc::new(move || Ok(bytes.clone())))
    }

    pub fn read(&self) -> io::Result<Vec<u8>> {
        self.reader.read(self.id)
    }
}

impl PartialEq for File {
    fn eq(&self, other: &Self) -> bool {
        (self.id, self.mode) == (other.id, other.mode)
    }
}

impl fmt::Debug for File {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.10}", hex::encode(self.id.0))
    }
}

/// Files by relative path, with `/` between folders.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Tree(BTreeMap<Arc<str>, File>);

impl Tree {
    pub fn get(&self, path: &str) -> Option<&File> {
        self.0.get(path)
    }

    /// One line of a file, counted from 1. None if it cannot be read.
    pub fn line(&self, path: &str, number: u32) -> Option<String> {
        let bytes = self.get(path)?.read().ok()?;
        String::from_utf8_lossy(&bytes).lines().nth((number as usize).checked_sub(1)?).map(str::to_owned)
    }

    pub fn contains(&self, path: &str) -> bool {
        self.0.contains_key(path)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn insert(&mut self, path: impl Into<Arc<str>>, file: File) {
        self.0.insert(path.into(), file);
    }

    pub fn remove(&mut self, path: &str) -> Option<File> {
        self.0.remove(path)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Arc<str>, &File)> {
        self.0.iter()
    }

    /// The files below a folder, at any depth, with their whole paths. `""` is the root.
    pub fn under<'a>(&'a self, dir: &str) -> impl Iterator<Item = (&'a Arc<str>, &'a File)> + use<'a> {
        let prefix = join(dir, "");
        let from = self.0.range::<str, _>((Bound::Included(prefix.as_str()), Bound::Unbounded));
        from.take_while(move |(path, _)| path.starts_with(&prefix))
    }

    /// The files whose paths are `wanted`.
    pub fn filter(&self, wanted: impl Fn(&str) -> bool) -> Tree {
        self.iter().filter(|(path, _)| wanted(path)).map(|(path, file)| (path.clone(), file.clone())).collect()
    }

    /// Lays the files of `top` over this tree.
    pub fn overlay(&mut self, top: &Tree) {
        self.0.extend(top.iter().map(|(path, file)| (path.clone(), file.clone())));
    }

    /// The paths that are in one tree only, or hold different files, in order.
    pub fn differences<'a>(&'a self, other: &'a Tree) -> Vec<&'a Arc<str>> {
        let changed = self.iter().filter(|(path, file)| other.get(path) != Some(file));
        let added = other.iter().filter(|(path, _)| !self.contains(path));
        let mut paths: Vec<_> = changed.chain(added).map(|(path, _)| path).collect();
        paths.sort();
        paths
    }

    pub fn digest(&self) -> Digest {
        let mut bytes = Vec::with_capacity(self.0.len() * 96);
        for (path, file) in self.iter() {
            bytes.extend(path.as_bytes());
            bytes.extend([0, file.mode as u8]);
            bytes.extend(file.id.0);
        }
        Digest::of(bytes)
    }
}

impl<P: Into<Arc<str>>> FromIterator<(P, File)> for Tree {
    fn from_iter<I: IntoIterator<Item = (P, File)>>(files: I) -> Self {
        Self(files.into_iter().map(|(path, file)| (path.into(), file)).collect())
    }
}

/// Joins tree paths, where the root is `""`.
pub fn join(dir: &str, path: &str) -> String {
    if dir.is_empty() { path.to_owned() } else { format!("{dir}/{path}") }
}

/// `path` relative to `dir`, if it lies below it.
pub fn relative<'a>(dir: &str, path: &'a str) -> Option<&'a str> {
    if dir.is_empty() { Some(path) } else { path.strip_prefix(dir)?.strip_prefix('/') }
}

/// The folder of a path, and its last name.
pub fn split(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_holds_only_what_is_below_it() {
        let tree: Tree =
            ["src.txt", "src/a", "src/b/c", "src2/d"].map(|path| (path, File::of(""))).into_iter().collect();
        assert_eq!(tree.under("src").map(|(path, _)| &**path).collect::<Vec<_>>(), ["src/a", "src/b/c"]);
        assert_eq!(tree.under("").count(), 4);
    }
}
