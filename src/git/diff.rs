//! The differences between two trees, and between two sequences.

use std::{collections::BTreeMap, ops::Range};

use git2::{Delta, Diff, DiffFormat, DiffOptions, Odb, Patch, Repository, build::TreeUpdateBuilder};

use super::{GitError, Tree, repo::git_mode};

/// A patch that `git apply` takes.
pub fn diff(old: &Tree, new: &Tree) -> Result<Vec<u8>, GitError> {
    with_diff(old, new, false, print)
}

/// As [`diff`]. Where that would not be UTF-8, it is a binary patch, which is.
pub fn text_diff(old: &Tree, new: &Tree) -> Result<String, GitError> {
    let binary = |_| Ok(String::from_utf8_lossy(&with_diff(old, new, true, print)?).into_owned());
    String::from_utf8(diff(old, new)?).or_else(binary)
}

/// The lines that [`diff`] adds, and those that it removes.
pub fn changed_lines(old: &Tree, new: &Tree) -> Result<u32, GitError> {
    with_diff(old, new, false, |diff| diff.stats().map(|stats| (stats.insertions() + stats.deletions()) as u32))
}

/// From the new path of each renamed file to its old one.
pub fn renames(old: &Tree, new: &Tree) -> Result<BTreeMap<String, String>, GitError> {
    with_diff(old, new, false, |diff| {
        let path = |file: git2::DiffFile| Some(file.path()?.to_str()?.to_owned());
        let renamed = diff.deltas().filter(|delta| delta.status() == Delta::Renamed);
        Ok(renamed.filter_map(|delta| path(delta.new_file()).zip(path(delta.old_file()))).collect())
    })
}

/// The stretches of `old` that go, each with the stretch of `new` that comes in its place.
pub fn hunks(old: &[u64], new: &[u64]) -> Result<Vec<[Range<usize>; 2]>, GitError> {
    if old == new {
        return Ok(Vec::new());
    }
    let [old, new] = [old, new].map(|items| items.iter().map(|item| format!("{item:x}\n")).collect::<String>());
    let mut options = DiffOptions::new();
    options.context_lines(0).patience(true);
    let patch = Patch::from_buffers(old.as_bytes(), None, new.as_bytes(), None, Some(&mut options))?;
    let range = |start: u32, count: u32| (start - count.min(1)) as usize..(start - count.min(1) + count) as usize;
    let hunks = (0..patch.num_hunks()).map(|number| {
        let (hunk, _) = patch.hunk(number)?;
        Ok([range(hunk.old_start(), hunk.old_lines()), range(hunk.new_start(), hunk.new_lines())])
    });
    hunks.collect()
}

fn with_diff<T>(
    old: &Tree,
    new: &Tree,
    is_binary: bool,
    read: impl FnOnce(&Diff) -> Result<T, git2::Error>,
) -> Result<T, GitError> {
    // Trees need not come from a repository, so the files that differ go into one that lives in memory.
    let odb = Odb::new()?;
    odb.add_new_mempack_backend(1)?;
    let git = Repository::from_odb(odb)?;
    let paths = old.differences(new);
    let empty = git.find_tree(git.treebuilder(None)?.write()?)?;
    let write = |tree: &Tree| -> Result<_, GitError> {
        let mut builder = TreeUpdateBuilder::new();
        for (path, file) in paths.iter().filter_map(|path| Some((path, tree.get(path)?))) {
            builder.upsert(&***path, git.blob(&file.read()?)?, git_mode(file.mode));
        }
        Ok(git.find_tree(builder.create_updated(&git, &empty)?)?)
    };
    let mut options = DiffOptions::new();
    options.show_binary(true).force_binary(is_binary).id_abbrev(40).old_prefix("a").new_prefix("b");
    let mut diff = git.diff_tree_to_tree(Some(&write(old)?), Some(&write(new)?), Some(&mut options))?;
    diff.find_similar(Some(git2::DiffFindOptions::new().renames(true)))?;
    Ok(read(&diff)?)
}

fn print(diff: &Diff) -> Result<Vec<u8>, git2::Error> {
    let mut patch = Vec::new();
    diff.print(DiffFormat::Patch, |_, _, line| {
        patch.extend(matches!(line.origin(), '+' | '-' | ' ').then_some(line.origin() as u8));
        patch.extend(line.content());
        true
    })?;
    Ok(patch)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::git::File;

    #[test]
    fn a_patch_shows_changes_additions_and_renames() {
        let tree = |files: &[(&str, &str)]| files.iter().map(|(path, text)| (*path, File::of(*text))).collect::<Tree>();
        let old = tree(&[("a/kept", "same\n"), ("a/edited", "one\r\ntwo\r\n"), ("before", "moved\n")]);
        let new = tree(&[("a/kept", "same\n"), ("a/edited", "one\r\n2\r\n"), ("after", "moved\n"), ("b/new", "x")]);
        let patch = String::from_utf8(diff(&old, &new).unwrap()).unwrap();
        assert!(patch.contains("--- a/a/edited\n+++ b/a/edited\n@@ -1,2 +1,2 @@\n one\r\n-two\r\n+2\r\n"), "{patch}");
        assert!(patch.contains("rename from before\nrename to after\n"), "{patch}");
        assert!(patch.contains("+x\n\\ No newline at end of file\n"), "{patch}");
        assert!(!patch.contains("kept"));
    }
}
