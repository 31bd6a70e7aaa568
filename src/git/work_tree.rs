//! What Git has to say of the files in a user's folder.

use std::path::{Path, PathBuf};

use git2::{Index, Repository, RepositoryOpenFlags};
use jiff::Timestamp;

pub struct WorkTree {
    git: Repository,
    index: Index,
}

impl WorkTree {
    /// None unless the folder is the top of a repository.
    pub fn open(dir: &Path) -> Option<Self> {
        let git = Repository::open_ext(dir, RepositoryOpenFlags::NO_SEARCH, [""; 0]).ok()?;
        Some(Self { index: git.index().ok()?, git })
    }

    /// The `.git` folder, or a linked work tree's own part of it.
    pub fn git_dir(&self) -> PathBuf {
        self.git.path().to_owned()
    }

    /// When the commit was made that the files start from.
    pub fn date(&self) -> Option<Timestamp> {
        Timestamp::from_second(self.git.head().ok()?.peel_to_commit().ok()?.time().seconds()).ok()
    }

    /// Whether a file or a folder is ignored, and holds nothing that was added all the same.
    pub fn ignores(&self, path: &str) -> bool {
        self.git.is_path_ignored(path).unwrap_or(false) && !self.tracks(path)
    }

    pub fn tracks(&self, path: &str) -> bool {
        self.index.get_path(Path::new(path), 0).is_some() || self.index.find_prefix(format!("{path}/")).is_ok()
    }
}
