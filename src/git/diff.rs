//! The difference between two trees, as a patch that `git apply` takes.

use git2::{DiffFormat, DiffOptions, Odb, Repository, build::TreeUpdateBuilder};

use super::{GitError, Tree, repo::git_mode};

pub fn diff(old: &Tree, new: &Tree) -> Result<Vec<u8>, GitError> {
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
    options.show_binary(true).id_abbrev(40).old_prefix("a").new_prefix("b");
    let mut diff = git.diff_tree_to_tree(Some(&write(old)?), Some(&write(new)?), Some(&mut options))?;
    diff.find_similar(Some(git2::DiffFindOptions::new().renames(true)))?;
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
