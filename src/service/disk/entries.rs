//! What in the cache is ours, how large it is, and in which order it is deleted.

use std::{
    fs,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use walkdir::WalkDir;

use crate::sandbox::disk_usage;

use crate::model::{Cancelled, Control};

/// A clone is opened before the engine that protects the cache, and an import uses it with no engine at all.
const CLONE_GRACE: Duration = Duration::from_secs(10 * 60);

/// A folder of the cache whose entries can be made again.
struct Folder {
    name: &'static str,
    /// How far down its entries are, at most.
    depth: usize,
    is_deletable: fn(&Path) -> bool,
}

/// The cheapest to make again come first. Downloads are last, as repositories limit their rate.
const FOLDERS: [Folder; 5] = [
    Folder { name: "classes", depth: 4, is_deletable: is_named_by_digest },
    Folder { name: "clones", depth: 2, is_deletable: is_idle_clone },
    Folder { name: "jars", depth: 1, is_deletable: is_named_by_digest },
    Folder { name: "plans", depth: 3, is_deletable: is_named_by_digest },
    Folder { name: "maven", depth: usize::MAX, is_deletable: |path| is_artifact(path) && path.is_file() },
];

pub fn cache_bytes(cache: &Path) -> u64 {
    let names = FOLDERS.iter().map(|folder| folder.name).chain(["scratch"]);
    names.map(|name| disk_usage(&cache.join(name))).sum()
}

/// Deletes entries until the cache is no larger than `goal`, in each folder the longest unused first. No engine may be
/// using the cache.
pub fn trim(cache: &Path, goal: u64, control: &Control) -> Result<(), Cancelled> {
    let mut size = cache_bytes(cache);
    for Folder { name, depth, is_deletable } in FOLDERS {
        let walk = WalkDir::new(cache.join(name)).min_depth(1).max_depth(depth).into_iter().flatten();
        let paths = walk.map(|entry| entry.into_path()).take_while(|_| size > goal).filter(|path| is_deletable(path));
        let mut entries: Vec<(_, PathBuf)> = paths.map(|path| (last_use(&path), path)).collect();
        entries.sort();
        for (_, path) in entries {
            control.check()?;
            if size <= goal {
                return Ok(());
            }
            let bytes = disk_usage(&path);
            let deleted = if path.is_dir() { delete_clone(&path) } else { fs::remove_file(&path) };
            size = size.saturating_sub(deleted.map_or(0, |()| bytes));
        }
    }
    Ok(())
}

fn last_use(path: &Path) -> Option<SystemTime> {
    let meta = fs::metadata(path).ok()?;
    // A folder is read whenever it is measured.
    meta.modified().ok().max(meta.accessed().ok().filter(|_| meta.is_file()))
}

/// Takes the lock that cloning takes. The rename keeps a half-deleted clone from ever being opened.
fn delete_clone(clone: &Path) -> std::io::Result<()> {
    let lock = fs::File::open(clone.parent().unwrap_or(clone))?;
    lock.try_lock()?;
    if !is_idle_clone(clone) {
        return Err(std::io::ErrorKind::ResourceBusy.into());
    }
    let doomed = clone.with_file_name("deleted");
    fs::remove_dir_all(&doomed).ok();
    fs::rename(clone, &doomed).and_then(|()| fs::remove_dir_all(doomed))
}

/// A class file's name lacks the two digits that name its folder.
fn is_named_by_digest(path: &Path) -> bool {
    let name = path.file_stem().unwrap_or_default().as_encoded_bytes();
    matches!(name.len(), 62 | 64) && name.iter().all(u8::is_ascii_hexdigit) && path.is_file()
}

fn is_idle_clone(path: &Path) -> bool {
    is_clone(path) && last_use(path).is_some_and(|time| time.elapsed().is_ok_and(|idle| idle > CLONE_GRACE))
}

/// Whether a path ends in `name/version/name-version...`, as in a Maven repository.
pub fn is_artifact(path: &Path) -> bool {
    let names: Vec<_> = path.iter().map(|name| name.to_string_lossy()).collect();
    let [.., name, version, file] = &names[..] else { return false };
    file.starts_with(&format!("{name}-{}", version.trim_end_matches("SNAPSHOT")))
}

/// Whether a path ends in `<16 hexadecimal digits>/name.git`, as our clones do.
pub fn is_clone(path: &Path) -> bool {
    let key = path.parent().and_then(Path::file_name).unwrap_or_default().as_encoded_bytes();
    path.extension().is_some_and(|kind| kind == "git") && key.len() == 16 && key.iter().all(u8::is_ascii_hexdigit)
}
