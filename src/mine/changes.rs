//! The files that each commit of a history changes.

use std::ops::Index;

use crate::{
    git::{CommitIndex, FileChange, GitError, History, Repo},
    java,
    model::Control,
};

/// What each commit changes against its first parent.
pub(super) struct Changes(Vec<Vec<FileChange>>);

impl Changes {
    pub fn read(repo: &Repo, history: &History, control: &Control) -> Result<Self, GitError> {
        Self::read_some(repo, history, |_| true, control)
    }

    /// Commits that are not `wanted` seem to change nothing.
    pub fn read_some(
        repo: &Repo,
        history: &History,
        wanted: impl Fn(CommitIndex) -> bool,
        control: &Control,
    ) -> Result<Self, GitError> {
        let changes = history.indices().map(|commit| {
            control.check()?;
            let parent = history.parents(commit).first().filter(|_| wanted(commit));
            parent.map_or(Ok(Vec::new()), |&parent| repo.changes(history[parent].id, history[commit].id))
        });
        Ok(Self(changes.collect::<Result<_, _>>()?))
    }
}

impl Index<CommitIndex> for Changes {
    type Output = [FileChange];

    fn index(&self, commit: CommitIndex) -> &[FileChange] {
        &self.0[commit.0]
    }
}

pub(super) fn is_production(path: &str) -> bool {
    !java::is_test_path(path)
        && (path.ends_with(".java") || path.starts_with("src/main/") || path.contains("/src/main/"))
}
