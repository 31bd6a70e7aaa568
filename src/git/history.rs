//! The commit graph, in memory.

use std::collections::HashMap;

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

/// Commits numbered from the newest, so that every commit comes before its parents.
#[derive(Debug)]
pub struct History {
    pub commits: Vec<Commit>,
    /// For each commit, the numbers of its parents, first parent first.
    pub parents: Vec<Vec<usize>>,
    pub children: Vec<Vec<usize>>,
    numbers: HashMap<CommitId, usize>,
}

impl History {
    /// Everything that can be reached from `tips`.
    pub fn read(repo: &Repo, tips: &[CommitId]) -> Result<Self, GitError> {
        let git = repo.git();
        let mut walk = git.revwalk()?;
        walk.set_sorting(Sort::TOPOLOGICAL | Sort::TIME)?;
        tips.iter().try_for_each(|tip| walk.push(oid(tip.0)))?;
        let (mut commits, mut parent_ids) = (Vec::new(), Vec::new());
        for id in walk {
            let commit = git.find_commit(id?)?;
            parent_ids.push(commit.parent_ids().map(commit_id).collect::<Vec<_>>());
            commits.push(Commit {
                id: commit_id(commit.id()),
                date: Timestamp::from_second(commit.time().seconds()).unwrap_or_default(),
                subject: String::from_utf8_lossy(commit.summary_bytes().unwrap_or_default())
                    .chars()
                    .take(200)
                    .collect(),
            });
        }
        let numbers: HashMap<_, _> = commits.iter().enumerate().map(|(number, commit)| (commit.id, number)).collect();
        let parents: Vec<Vec<usize>> =
            parent_ids.iter().map(|ids| ids.iter().filter_map(|id| numbers.get(id).copied()).collect()).collect();
        let mut children = vec![Vec::new(); commits.len()];
        for (child, parents) in parents.iter().enumerate() {
            parents.iter().for_each(|&parent| children[parent].push(child));
        }
        Ok(Self { commits, parents, children, numbers })
    }

    /// For each commit, whether it is this one or an ancestor of it.
    pub fn ancestors(&self, commit: usize) -> Vec<bool> {
        let mut marks = vec![false; self.commits.len()];
        mark_ancestors(&self.parents, commit, &mut marks);
        marks
    }

    pub fn number(&self, id: CommitId) -> Option<usize> {
        self.numbers.get(&id).copied()
    }
}

/// Marks a commit and its ancestors. What is marked already is taken to have its ancestors marked too.
pub fn mark_ancestors(parents: &[Vec<usize>], commit: usize, marks: &mut [bool]) {
    let mut queue = vec![commit];
    while let Some(commit) = queue.pop() {
        if !std::mem::replace(&mut marks[commit], true) {
            queue.extend(&parents[commit]);
        }
    }
}
