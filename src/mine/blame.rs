//! Which commits last changed the methods that a fix changes? One of them is often what broke them.

use std::{collections::HashMap, io};

use super::changes::{Changes, is_production};
use crate::{
    git::{CommitIndex, FileChange, History},
    impact::SourceEdit,
    java::Sources,
};

const MAX_SUSPECTS: usize = 4;

pub(super) struct Blame<'a> {
    history: &'a History,
    changes: &'a Changes,
    /// The changes of each production source, newest first. Merges are left out.
    by_path: HashMap<&'a str, Vec<(CommitIndex, &'a FileChange)>>,
}

impl<'a> Blame<'a> {
    pub fn new(history: &'a History, changes: &'a Changes) -> Self {
        let mut by_path = HashMap::<_, Vec<_>>::new();
        for commit in history.indices().filter(|commit| history.parents(*commit).len() == 1) {
            for change in changes[commit].iter().filter(|it| is_production(&it.path) && it.path.ends_with(".java")) {
                by_path.entry(&*change.path).or_default().push((commit, change));
            }
        }
        Self { history, changes, by_path }
    }

    /// Newest first.
    pub fn suspects(&self, fix: CommitIndex, sources: &Sources) -> io::Result<Vec<CommitIndex>> {
        let before_fix = self.history.ancestors(self.history.parents(fix).first().copied());
        let mut earlier = Vec::new();
        let mut fixed = HashMap::new();
        for change in &self.changes[fix] {
            let Some(of_path) = self.by_path.get(&*change.path) else { continue };
            fixed.insert(&change.path, Vec::from_iter(SourceEdit::of_change(change, sources)?.names()));
            earlier.extend(of_path.iter().filter(|(commit, _)| before_fix.contains(*commit)));
        }
        earlier.sort_by_key(|(commit, _)| *commit);
        let mut suspects = Vec::new();
        for (commit, change) in earlier {
            if suspects.len() == MAX_SUSPECTS {
                break;
            }
            if suspects.last() != Some(&commit)
                && SourceEdit::of_change(change, sources)?.names().any(|name| fixed[&change.path].contains(&name))
            {
                suspects.push(commit);
            }
        }
        Ok(suspects)
    }
}
