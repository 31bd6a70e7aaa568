//! Writes Git histories from code. The clock and the identity are fixed, so the hashes are too.

use std::path::Path;

use git2::{
    Commit, Diff, Index, IndexEntry, IndexTime, Oid, Repository, RepositoryInitOptions, Signature, Time,
    build::CheckoutBuilder,
};
use jiff::{SignedDuration, Timestamp};

use crate::model::{CommitId, ErrorKind};

/// 2025-01-06, 09:00 UTC.
const START: Timestamp = Timestamp::constant(1_736_154_000, 0);
const TICK: SignedDuration = SignedDuration::from_hours(1);

#[derive(Debug, thiserror::Error)]
pub enum AuthorError {
    #[error("cannot write the repository: {}", .0.message())]
    Git(#[from] git2::Error),
    #[error("the commit being written has no file or folder {0:?}")]
    NoSuchPath(String),
    #[error("the merge conflicts in {0:?}; give that file's content")]
    Conflict(String),
}

impl AuthorError {
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Git(_) => ErrorKind::Environment,
            Self::NoSuchPath(_) | Self::Conflict(_) => ErrorKind::BadInput,
        }
    }
}

/// A repository being written. Changes gather in memory until they are committed, and only
/// [`Author::write_work_tree`] touches the files beside `.git`.
pub struct Author {
    repo: Repository,
    staged: Index,
    branch: String,
    clock: Timestamp,
}

impl Author {
    pub const NAME: &str = "regminer";
    pub const EMAIL: &str = "regminer@regminer.invalid";

    /// An empty repository in `dir`, on the branch `main`.
    pub fn init(dir: &Path) -> Result<Self, AuthorError> {
        let mut options = RepositoryInitOptions::new();
        let repo = Repository::init_opts(dir, options.initial_head("main").no_reinit(true).external_template(false))?;
        Ok(Self { repo, staged: Index::new()?, branch: reference("main"), clock: START })
    }

    /// For what this builder cannot say.
    pub fn repository(&self) -> &Repository {
        &self.repo
    }

    /// Dates the next commit. Each later one comes an hour after the last.
    pub fn set_date(&mut self, date: Timestamp) -> &mut Self {
        self.clock = date;
        self
    }

    pub fn write(&mut self, path: &str, content: impl AsRef<[u8]>) -> Result<&mut Self, AuthorError> {
        self.write_as(path, content, git2::FileMode::Blob)
    }

    /// Writes an executable, or a symbolic link whose content is its target.
    pub fn write_as(
        &mut self,
        path: &str,
        content: impl AsRef<[u8]>,
        mode: git2::FileMode,
    ) -> Result<&mut Self, AuthorError> {
        let id = self.repo.blob(content.as_ref())?;
        let never = IndexTime::new(0, 0);
        self.staged.add(&IndexEntry {
            id,
            path: path.into(),
            mode: mode.into(),
            ctime: never,
            mtime: never,
            dev: 0,
            ino: 0,
            uid: 0,
            gid: 0,
            file_size: 0,
            flags: 0,
            flags_extended: 0,
        })?;
        Ok(self)
    }

    /// The content that a file would have in the next commit.
    pub fn read(&self, path: &str) -> Result<Vec<u8>, AuthorError> {
        let entry = self.staged.iter().find(|entry| entry.path == path.as_bytes());
        let entry = entry.ok_or_else(|| AuthorError::NoSuchPath(path.to_owned()))?;
        Ok(self.repo.find_blob(entry.id)?.content().to_vec())
    }

    /// Deletes a file or a folder.
    pub fn delete(&mut self, path: &str) -> Result<&mut Self, AuthorError> {
        self.take(path)?;
        Ok(self)
    }

    /// Moves a file or a folder.
    pub fn rename(&mut self, from: &str, to: &str) -> Result<&mut Self, AuthorError> {
        for entry in self.take(from)? {
            self.staged.add(&IndexEntry { path: [to.as_bytes(), &entry.path[from.len()..]].concat(), ..entry })?;
        }
        Ok(self)
    }

    /// Applies a patch in the format of `git diff`.
    pub fn apply(&mut self, patch: &str) -> Result<&mut Self, AuthorError> {
        let before = self.staged.write_tree_to(&self.repo)?;
        let patch = Diff::from_buffer(patch.as_bytes())?;
        self.staged = self.repo.apply_to_tree(&self.repo.find_tree(before)?, &patch, None)?;
        Ok(self)
    }

    pub fn commit(&mut self, message: &str) -> Result<CommitId, AuthorError> {
        self.commit_with(message, None)
    }

    /// Starts a branch at the last commit, and goes on there.
    pub fn branch(&mut self, name: &str) -> Result<&mut Self, AuthorError> {
        self.repo.reference(&reference(name), self.tip(&self.branch)?.id(), false, "branch")?;
        self.switch(name)
    }

    /// Goes on at the tip of a branch. What was not committed is forgotten.
    pub fn checkout(&mut self, name: &str) -> Result<&mut Self, AuthorError> {
        let tree = self.repo.find_reference(&reference(name))?.peel_to_tree()?;
        self.staged.read_tree(&tree)?;
        drop(tree);
        self.switch(name)
    }

    /// Commits Git's own merge of a branch into this one, with `files` written over it.
    pub fn merge(&mut self, name: &str, message: &str, files: &[(&str, &str)]) -> Result<CommitId, AuthorError> {
        let theirs = self.tip(&reference(name))?.id();
        let merged = self.repo.merge_commits(&self.tip(&self.branch)?, &self.repo.find_commit(theirs)?, None)?;
        self.staged = merged;
        for (path, content) in files {
            self.staged.remove_path(Path::new(path))?;
            self.write(path, content)?;
        }
        if let Some(conflict) = self.staged.conflicts()?.next().transpose()? {
            let path = conflict.our.or(conflict.their).or(conflict.ancestor).map(|entry| entry.path);
            return Err(AuthorError::Conflict(String::from_utf8_lossy(&path.unwrap_or_default()).into_owned()));
        }
        self.commit_with(message, Some(theirs))
    }

    /// Puts a lightweight tag on the last commit.
    pub fn tag(&mut self, name: &str) -> Result<&mut Self, AuthorError> {
        self.repo.tag_lightweight(name, self.tip(&self.branch)?.as_object(), false)?;
        Ok(self)
    }

    /// Tags what has been written as a commit of no branch and with no parent, and starts again with no files.
    pub fn tag_apart(&mut self, name: &str) -> Result<&mut Self, AuthorError> {
        {
            let tree = self.repo.find_tree(self.staged.write_tree_to(&self.repo)?)?;
            let who = self.signature()?;
            let id = self.repo.commit(None, &who, &who, &format!("{name}\n"), &tree, &[])?;
            self.repo.tag_lightweight(name, &self.repo.find_object(id, None)?, false)?;
        }
        self.staged.clear()?;
        Ok(self)
    }

    /// Makes the files on disk those of the last commit, byte for byte whatever `core.autocrlf` says.
    pub fn write_work_tree(&self) -> Result<(), AuthorError> {
        Ok(self.repo.checkout_head(Some(CheckoutBuilder::new().force().disable_filters(true)))?)
    }

    fn commit_with(&mut self, message: &str, merged: Option<Oid>) -> Result<CommitId, AuthorError> {
        let tree = self.repo.find_tree(self.staged.write_tree_to(&self.repo)?)?;
        let parents = self.repo.refname_to_id(&self.branch).ok().into_iter().chain(merged);
        let parents = parents.map(|id| self.repo.find_commit(id)).collect::<Result<Vec<_>, _>>()?;
        let who = self.signature()?;
        let message = format!("{}\n", message.trim_end());
        let id = self.repo.commit(Some(&self.branch), &who, &who, &message, &tree, &Vec::from_iter(&parents))?;
        self.clock = self.clock.checked_add(TICK).unwrap_or(self.clock);
        Ok(super::repo::commit_id(id))
    }

    fn signature(&self) -> Result<Signature<'static>, git2::Error> {
        Signature::new(Self::NAME, Self::EMAIL, &Time::new(self.clock.as_second(), 0))
    }

    fn take(&mut self, path: &str) -> Result<Vec<IndexEntry>, AuthorError> {
        let within = |entry: &IndexEntry| matches!(entry.path.strip_prefix(path.as_bytes()), Some([] | [b'/', ..]));
        let entries: Vec<_> = self.staged.iter().filter(within).collect();
        if entries.is_empty() {
            return Err(AuthorError::NoSuchPath(path.to_owned()));
        }
        for entry in &entries {
            self.staged.remove_path(Path::new(String::from_utf8_lossy(&entry.path).as_ref()))?;
        }
        Ok(entries)
    }

    fn switch(&mut self, name: &str) -> Result<&mut Self, AuthorError> {
        self.branch = reference(name);
        self.repo.set_head(&self.branch)?;
        Ok(self)
    }

    fn tip(&self, reference: &str) -> Result<Commit<'_>, git2::Error> {
        self.repo.find_reference(reference)?.peel_to_commit()
    }
}

/// Whether this is the first commit of an [`Author`], and nobody has amended it.
pub(super) fn is_untouched_root(commit: &Commit) -> bool {
    commit.parent_count() == 0 && commit.committer().when().seconds() == START.as_second()
}

fn reference(branch: &str) -> String {
    format!("refs/heads/{branch}")
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn folders_are_moved_and_deleted_whole() -> Result<(), AuthorError> {
        let dir = tempfile::tempdir().unwrap();
        let mut author = Author::init(dir.path())?;
        author.write("a/x", "1")?.write("a/b/y", "2")?.write("ab", "3")?.write("old/z", "4")?.commit("Start")?;
        author.write_work_tree()?;
        author.rename("a", "c/d")?.delete("old")?.commit("Move")?;
        author.write_work_tree()?;
        let read = |path| fs::read_to_string(dir.path().join(path)).unwrap_or_default();
        assert_eq!(["c/d/x", "c/d/b/y", "ab", "a/x", "old/z"].map(read), ["1", "2", "3", "", ""]);
        assert!(matches!(author.delete("old"), Err(AuthorError::NoSuchPath(_))));
        Ok(())
    }

    #[test]
    fn a_merge_takes_both_sides_and_needs_content_for_conflicts() -> Result<(), AuthorError> {
        let dir = tempfile::tempdir().unwrap();
        let mut author = Author::init(dir.path())?;
        author.write("both", "base")?.commit("Start")?;
        let side = author.branch("side")?.write("both", "side")?.write("new", "side")?.commit("Side")?;
        let main = author.checkout("main")?.write("both", "main")?.commit("Main")?;
        assert!(matches!(author.merge("side", "Merge", &[]), Err(AuthorError::Conflict(path)) if path == "both"));
        author.merge("side", "Merge", &[("both", "merged")])?;
        assert_eq!([author.read("both")?, author.read("new")?], [&b"merged"[..], b"side"]);
        let parents: Vec<_> = author.tip("HEAD")?.parent_ids().map(|id| id.to_string()).collect();
        assert_eq!(parents, [main.to_string(), side.to_string()]);
        Ok(())
    }
}
