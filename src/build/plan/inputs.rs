//! What, besides its build files, did a plan depend on? This makes the second key.

use std::collections::BTreeSet;

use quick_cache::sync::Cache;
use serde::{Deserialize, Serialize};

use super::PlanError;
use crate::{
    git::{self, ContentId, File, Tree},
    model::Digest,
};

#[derive(Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Inputs {
    /// Files and folders whose content counts.
    pub reads: BTreeSet<String>,
    /// Java files found below these do not count as read: generators that are pointed here look for grammars.
    pub source_roots: BTreeSet<String>,
    /// Folders of filtered resources. Only files with placeholders count.
    pub filtered: BTreeSet<String>,
    /// Folders in which the names of the files count, as a generator makes no class that is written by hand.
    pub listed: BTreeSet<String>,
    /// Files and folders whose existence counts.
    pub probes: BTreeSet<String>,
    /// Whether the project's own version counts.
    pub version: bool,
}

impl Inputs {
    /// For an outcome that holds for no other tree.
    pub fn whole_tree() -> Self {
        Self { reads: BTreeSet::from([String::new()]), ..Self::default() }
    }

    pub fn fingerprint(
        &self,
        tree: &Tree,
        versions: &[String],
        placeholders: &Placeholders,
    ) -> Result<Digest, PlanError> {
        let mut bytes = Vec::new();
        let mut add = |path: &str, fact: &[u8]| bytes.extend([path.as_bytes(), &[0], fact].concat());
        let is_source = |path: &str| {
            path.ends_with(".java") && self.source_roots.iter().any(|root| git::relative(root, path).is_some())
        };
        for read in &self.reads {
            tree.get(read).into_iter().for_each(|file| add(read, &file.id.0));
            tree.under(read).filter(|(path, _)| !is_source(path)).for_each(|(path, file)| add(path, &file.id.0));
        }
        for (path, file) in self.filtered.iter().flat_map(|dir| tree.under(dir)) {
            if placeholders.are_in(path, file)? {
                add(path, &file.id.0);
            }
        }
        for dir in &self.listed {
            tree.under(dir).filter(|(path, _)| git::split(path).0 == dir).for_each(|(path, _)| add(path, &[]));
        }
        for probe in &self.probes {
            add(probe, &[u8::from(tree.contains(probe) || tree.under(probe).next().is_some())]);
        }
        versions.iter().filter(|_| self.version).for_each(|version| add(version, &[]));
        Ok(Digest::of(bytes))
    }
}

/// Tells the resources that filtering may change from those that it only copies.
pub(super) struct Placeholders(Cache<ContentId, bool>);

impl Default for Placeholders {
    fn default() -> Self {
        Self(Cache::new(50_000))
    }
}

impl Placeholders {
    pub fn are_in(&self, path: &str, file: &File) -> Result<bool, PlanError> {
        self.0.get_or_insert_with(&file.id, || {
            Ok(has_placeholder(&file.read().map_err(PlanError::io(format!("read {path}")))?))
        })
    }
}

/// Looks for `$name`, `${name}` and `@name@` in text.
fn has_placeholder(bytes: &[u8]) -> bool {
    let is_name =
        |name: &[u8]| !name.is_empty() && name.iter().all(|c| c.is_ascii_alphanumeric() || b"._-".contains(c));
    let parts: Vec<_> = bytes.split(|c| *c == b'@').collect();
    !bytes.contains(&0)
        && (bytes.windows(2).any(|pair| pair[0] == b'$' && (pair[1] == b'{' || pair[1].is_ascii_alphabetic()))
            || parts.iter().take(parts.len() - 1).skip(1).any(|part| is_name(part)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_a_generator_can_see_changes_the_fingerprint() {
        let set = |path: &str| BTreeSet::from([path.to_owned()]);
        let inputs = Inputs {
            reads: set("src"),
            source_roots: set("src"),
            filtered: set("res"),
            listed: set("src/parser"),
            probes: set("switch"),
            ..Inputs::default()
        };
        let of = |files: &[(&str, &str)]| {
            let base = [("src/parser/A.java", ""), ("src/g.jj", "")];
            let tree: Tree = base.iter().chain(files).map(|(path, text)| (*path, File::of(*text))).collect();
            inputs.fingerprint(&tree, &[], &Placeholders::default()).unwrap()
        };
        for same in [("src/parser/A.java", "edit"), ("src/B.java", ""), ("res/a.txt", "me@example.org, $5")] {
            assert_eq!(of(&[same]), of(&[]), "{same:?}");
        }
        for other in
            [("src/g.jj", "edit"), ("src/parser/B.java", ""), ("res/a", "${v}"), ("res/a", "@v@"), ("switch/on", "")]
        {
            assert_ne!(of(&[other]), of(&[]), "{other:?}");
        }
    }
}
