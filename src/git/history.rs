//! The commit graph, in memory.

use std::{collections::HashMap, ops::Index};

use fixedbitset::FixedBitSet;
use git2::Sort;
use jiff::Timestamp;

use super::{
    GitError, Repo,
    repo::{commit_id, oid},
};
use crate::model::CommitId;

#[derive(Debug, Clone)]
pub struct Commit {
    pub id: CommitId,
    /// The committer's date.
    pub date: Timestamp,
    pub subject: String,
}

/// The place of a commit in a [`History`], counted from the newest. A commit is less than its parents.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CommitIndex(pub usize);

/// Some commits of one history.
#[derive(Debug, Clone, Default)]
pub struct CommitSet(FixedBitSet);

impl CommitSet {
    pub fn contains(&self, commit: CommitIndex) -> bool {
        self.0.contains(commit.0)
    }

    pub fn count(&self) -> usize {
        self.0.count_ones(..)
    }

    /// Newest first.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = CommitIndex> {
        self.0.ones().map(CommitIndex)
    }
}

/// Commits, newest first, so that every commit comes before its parents.
#[derive(Debug)]
pub struct History {
    pub commits: Vec<Commit>,
    parents: Vec<Vec<CommitIndex>>,
    children: Vec<Vec<CommitIndex>>,
    indices: HashMap<CommitId, CommitIndex>,
}

impl History {
    /// Everything that can be reached from `tips`.
    pub fn read(repo: &Repo, tips: &[CommitId]) -> Result<Self, GitError> {
        let git = repo.git();
        let mut walk = git.revwalk()?;
        walk.set_sorting(Sort::TOPOLOGICAL | Sort::TIME)?;
        tips.iter().try_for_each(|tip| walk.push(oid(tip.0)))?;
        let mut commits = Vec::new();
        for id in walk {
            let commit = git.find_commit(id?)?;
            let about = Commit {
                id: commit_id(commit.id()),
                date: Timestamp::from_second(commit.time().seconds()).unwrap_or_default(),
                subject: String::from_utf8_lossy(commit.summary_bytes().unwrap_or_default())
                    .chars()
                    .take(200)
                    .collect(),
            };
            commits.push((about, commit.parent_ids().map(commit_id).collect()));
        }
        Ok(Self::new(commits))
    }

    /// From commits and the ids of their parents, each before its parents.
    pub fn new(commits: Vec<(Commit, Vec<CommitId>)>) -> Self {
        let (commits, parent_ids): (Vec<Commit>, Vec<_>) = commits.into_iter().unzip();
        let indices: HashMap<_, _> = commits.iter().map(|commit| commit.id).zip((0..).map(CommitIndex)).collect();
        let parents: Vec<Vec<CommitIndex>> =
            parent_ids.iter().map(|ids| ids.iter().filter_map(|id| indices.get(id).copied()).collect()).collect();
        let mut children = vec![Vec::new(); commits.len()];
        for (child, parents) in parents.iter().enumerate() {
            parents.iter().for_each(|parent| children[parent.0].push(CommitIndex(child)));
        }
        Self { commits, parents, children, indices }
    }

    /// Newest first.
    pub fn indices(&self) -> impl Iterator<Item = CommitIndex> + use<> {
        (0..self.commits.len()).map(CommitIndex)
    }

    pub fn index_of(&self, id: CommitId) -> Option<CommitIndex> {
        self.indices.get(&id).copied()
    }

    /// The first parent comes first.
    pub fn parents(&self, commit: CommitIndex) -> &[CommitIndex] {
        &self.parents[commit.0]
    }

    pub fn children(&self, commit: CommitIndex) -> &[CommitIndex] {
        &self.children[commit.0]
    }

    /// These commits and their ancestors.
    pub fn ancestors(&self, commits: impl IntoIterator<Item = CommitIndex>) -> CommitSet {
        reachable(&self.parents, commits.into_iter().collect())
    }

    /// This commit and its descendants.
    pub fn descendants(&self, commit: CommitIndex) -> CommitSet {
        reachable(&self.children, vec![commit])
    }
}

impl Index<CommitIndex> for History {
    type Output = Commit;

    fn index(&self, commit: CommitIndex) -> &Commit {
        &self.commits[commit.0]
    }
}

fn reachable(links: &[Vec<CommitIndex>], mut pending: Vec<CommitIndex>) -> CommitSet {
    let mut reached = FixedBitSet::with_capacity(links.len());
    while let Some(commit) = pending.pop() {
        if !reached.put(commit.0) {
            pending.extend(&links[commit.0]);
        }
    }
    CommitSet(reached)
}
