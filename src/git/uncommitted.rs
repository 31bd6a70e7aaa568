//! The uncommitted changes of a working copy, as a commit that exists only in memory.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use git2::{ObjectType, Oid, Repository, Signature, Status, StatusOptions, build::TreeUpdateBuilder};

use super::{
    GitError, Repo, Tree, git_mode,
    repo::{commit_id, oid},
};
use crate::model::CommitId;

/// Above that of the backends on disk, so that every new object goes to memory.
const MEMORY_PRIORITY: i32 = 1000;

impl Repo {
    /// The top of the working copy that a folder lies in, or else the folder.
    pub fn top_of(dir: &Path) -> PathBuf {
        let found = Repository::discover(dir).ok();
        found.as_ref().and_then(Repository::workdir).unwrap_or(dir).to_owned()
    }

    /// The files that differ from the last commit's, staged or not. Ignored files do not count, nor do new ones for
    /// which `is_disposable` holds.
    pub fn uncommitted_paths(&self, is_disposable: impl Fn(&str) -> bool) -> Result<BTreeSet<String>, GitError> {
        let git = self.git();
        if git.is_bare() {
            return Ok(BTreeSet::new());
        }
        let mut options = StatusOptions::new();
        options.include_untracked(true).recurse_untracked_dirs(true).exclude_submodules(true);
        let statuses = git.statuses(Some(&mut options))?;
        let paths =
            statuses.iter().map(|entry| (String::from_utf8_lossy(entry.path_bytes()).into_owned(), entry.status()));
        Ok(paths
            .filter(|(path, status)| *status != Status::WT_NEW || !is_disposable(path))
            .map(|(path, _)| path)
            .collect())
    }

    /// A child of `parent` in which `paths` are as `files` has them, or `parent` itself if that changes nothing. Only
    /// this `Repo` and its clones know it.
    pub fn commit_in_memory(
        &self,
        parent: CommitId,
        paths: &BTreeSet<String>,
        files: &Tree,
    ) -> Result<CommitId, GitError> {
        let contents = files.iter().map(|(path, file)| Ok((path, file.mode, file.read()?)));
        let contents = contents.collect::<Result<Vec<_>, GitError>>()?;
        let git = self.git();
        git.odb()?.add_new_mempack_backend(MEMORY_PRIORITY)?;
        let parent = git.find_commit(oid(parent.0))?;
        let old = parent.tree()?;
        // A file may have given way to a folder of its name, so the removals make a tree of their own.
        let mut tree = old.clone();
        let mut removals = TreeUpdateBuilder::new();
        let mut removed =
            paths.iter().filter(|path| !files.contains(path) && old.get_path(Path::new(path)).is_ok()).peekable();
        // Writing an object that exists would renew the date of its file.
        if removed.peek().is_some() {
            removed.for_each(|path| _ = removals.remove(path));
            tree = git.find_tree(removals.create_updated(&git, &tree)?)?;
        }
        let mut additions = TreeUpdateBuilder::new();
        for (path, mode, bytes) in &contents {
            let id = Oid::hash_object(ObjectType::Blob, bytes)?;
            additions.upsert(&***path, if git.odb()?.exists(id) { id } else { git.blob(bytes)? }, git_mode(*mode));
        }
        if !contents.is_empty() {
            tree = git.find_tree(additions.create_updated(&git, &tree)?)?;
        }
        if tree.id() == old.id() {
            return Ok(commit_id(parent.id()));
        }
        let author = Signature::new("regminer", "regminer@localhost", &parent.time())?;
        Ok(commit_id(git.commit(None, &author, &author, "Uncommitted changes", &tree, &[&parent])?))
    }
}
