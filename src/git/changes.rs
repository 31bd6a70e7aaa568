//! The work that a user has done in a repository which an `Author` wrote with one commit.

use std::path::Path;

use git2::{Repository, RepositoryOpenFlags, Status, StatusOptions};

use super::author::is_untouched_root;

/// Describes the first piece of work found: a commit, a stash, a linked work tree, or an edited, staged or new file.
/// Ignored files count too. New files for which `is_disposable` holds do not.
pub fn first_change(dir: &Path, is_disposable: impl Fn(&str) -> bool) -> Result<Option<String>, git2::Error> {
    let git = Repository::open_ext(dir, RepositoryOpenFlags::NO_SEARCH, [""; 0])?;
    for reference in std::iter::once(git.head()).chain(git.references()?) {
        let commit = reference?.peel_to_commit()?;
        if !is_untouched_root(&commit) {
            return Ok(Some(format!("the commit {:.7}", commit.id().to_string())));
        }
    }
    if !git.worktrees()?.is_empty() {
        return Ok(Some("a linked work tree".into()));
    }
    let mut options = StatusOptions::new();
    options.include_untracked(true).recurse_untracked_dirs(true).include_ignored(true).recurse_ignored_dirs(true);
    let statuses = git.statuses(Some(&mut options))?;
    Ok(statuses.iter().find_map(|entry| {
        let path = String::from_utf8_lossy(entry.path_bytes()).into_owned();
        let is_new = (Status::WT_NEW | Status::IGNORED).contains(entry.status());
        (!(is_new && is_disposable(&path))).then_some(path)
    }))
}
