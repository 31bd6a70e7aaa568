//! How likely is a fix to be that of a regression? Code that was often changed had many chances to break.

use std::{
    collections::{HashMap, HashSet},
    io,
    sync::{Arc, LazyLock},
};

use quick_cache::sync::Cache;
use regex::Regex;

use super::changes::{Changes, is_production};
use crate::{
    build::Upstream,
    git::{CommitIndex, File, FileChange, History},
    impact::Footprint,
    java::{self, Kind, Name, Sources},
};

/// The chance, as RegMiner puts it, that one change to a method does not break it.
const HARMLESS: f64 = 0.995;
const MESSAGE_WEIGHT: f64 = 0.4;

/// From 0 to 1: how much a commit message sounds like the fix of something that used to work.
pub(super) fn message_score(message: &str) -> f64 {
    static HINTS: LazyLock<[(Regex, f64); 2]> = LazyLock::new(|| {
        let words = |words: &str| Regex::new(&format!(r"\b({words})")).expect("the patterns are fixed");
        [
            (words("regress|revert|broke|no longer|used to|restor|introduced|backward|again\\b"), 1.0),
            (words("fix|bug|issue|npe|exception|error|crash|fail|wrong|incorrect|race\\b|deadlock|hang\\b|leak"), 0.5),
        ]
    });
    let message = message.to_lowercase();
    HINTS.iter().find(|(words, _)| words.is_match(&message)).map_or(0.0, |(_, score)| *score)
}

pub(super) fn potential(changes: usize, message_score: f64) -> f64 {
    (1.0 - MESSAGE_WEIGHT) * (1.0 - HARMLESS.powf(changes as f64)) + MESSAGE_WEIGHT * message_score
}

/// When each method of the production code was changed.
pub(super) struct Churn<'a> {
    by_path: HashMap<&'a str, Vec<(CommitIndex, &'a FileChange)>>,
    methods: Cache<String, Arc<Vec<(CommitIndex, Name)>>>,
}

impl<'a> Churn<'a> {
    pub fn new(history: &History, changes: &'a Changes) -> Self {
        let mut by_path = HashMap::<_, Vec<_>>::new();
        for commit in history.indices().filter(|commit| history.parents(*commit).len() == 1) {
            for change in changes[commit].iter().filter(|change| is_production(&change.path)) {
                by_path.entry(&*change.path).or_default().push((commit, change));
            }
        }
        Self { by_path, methods: Cache::new(20_000) }
    }

    /// How often the methods in a footprint were changed before `commit`.
    pub fn count(
        &self,
        footprint: &Footprint,
        classes: &Upstream,
        commit: CommitIndex,
        sources: &Sources,
    ) -> io::Result<usize> {
        let mut count = 0;
        for (path, unit) in classes.0.iter().flat_map(|set| &set.units) {
            let ran = unit.classes.iter().flat_map(|class| {
                let constructor = java::simple_name(&class.info.name);
                footprint
                    .methods_of(&class.info)
                    .map(move |name| Name::of(if name == "<init>" { constructor } else { name }))
            });
            let ran: HashSet<Name> = ran.collect();
            if !ran.is_empty() {
                let changes =
                    self.methods.get_or_insert_with(&**path, || self.changed_methods(path, sources).map(Arc::new))?;
                count += changes.iter().filter(|(when, method)| *when > commit && ran.contains(method)).count();
            }
        }
        Ok(count)
    }

    fn changed_methods(&self, path: &str, sources: &Sources) -> io::Result<Vec<(CommitIndex, Name)>> {
        let methods = |file: &File| -> io::Result<Vec<(Name, u64)>> {
            let source = sources.get(file)?;
            let methods = source.declarations().filter(|it| matches!(it.kind, Kind::Method | Kind::Constructor));
            Ok(methods.map(|method| (Name::of(method.name()), method.checksum)).collect())
        };
        let mut changed = Vec::new();
        for (commit, change) in self.by_path.get(path).into_iter().flatten() {
            let (Some(old), Some(new)) = (&change.old, &change.new) else { continue };
            let old = methods(old)?;
            changed.extend(
                methods(new)?.into_iter().filter(|method| !old.contains(method)).map(|(name, _)| (*commit, name)),
            );
        }
        Ok(changed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn more_changes_and_a_telling_message_both_raise_the_potential() {
        let scores = ["Add a prefix option", "Fix NPE in the lexer", "Fix a regression from 1.2"].map(message_score);
        assert_eq!(scores, [0.0, 0.5, 1.0]);
        assert_eq!(potential(0, 0.0), 0.0);
        assert!((potential(138, 0.5) - 0.5).abs() < 0.001);
    }
}
