//! The tests' sources in one state of adaptation, and the steps that lead to the next.
//! Each step tells whether it changed anything.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    io,
    sync::Arc,
};

use super::{Breadth, MigrationTarget, TestIndex, cut, fix_errors::ErrorFixer, rename::Renames};
use crate::{
    build::Upstream,
    git::File,
    java::{self, JavaSource, Name, Sources},
    jvm::CompileError,
    model::{Migration, TestId},
};

#[derive(Clone, Default)]
pub(super) struct Adapted {
    /// The test sources, by their paths below a source folder.
    pub sources: BTreeMap<String, File>,
    pub renames: Renames,
    pub steps: BTreeSet<Migration>,
}

impl Adapted {
    pub fn outlines(&self, parsed: &Sources) -> io::Result<Vec<Arc<JavaSource>>> {
        self.sources.values().map(|file| parsed.get(file)).collect()
    }

    /// Undoes the renames of classes and packages between two versions.
    pub fn rename(&mut self, newer: &Upstream, older: &Upstream, parsed: &Sources) -> io::Result<bool> {
        let outlines = self.outlines(parsed)?;
        let renames = Renames::between(newer, older, &outlines);
        if renames.is_empty() {
            return Ok(false);
        }
        let rewritten = (self.sources.iter().zip(&outlines))
            .map(|((path, file), outline)| Ok((renames.path(path), File::of(renames.rewrite(&file.read()?, outline)))));
        self.sources = rewritten.collect::<io::Result<_>>()?;
        self.steps.extend(renames.steps());
        self.renames = renames;
        Ok(true)
    }

    /// Makes the small edits that answer compile errors.
    pub fn fix_errors(
        &mut self,
        errors: &[CompileError],
        tests: &[TestId],
        needed: &HashSet<Name>,
        target: &MigrationTarget,
    ) -> io::Result<bool> {
        let mut is_changed = false;
        for (path, file) in &mut self.sources {
            let path = target.place(path);
            let errors: Vec<_> = errors.iter().filter(|error| error.path.as_ref() == Some(&path)).collect();
            if errors.is_empty() {
                continue;
            }
            let bytes = file.read()?;
            let source = target.parsed.get(file)?;
            let fixer = ErrorFixer { path: &path, bytes: &bytes, source: &source, tests, needed };
            let (edits, steps): (Vec<_>, Vec<_>) = errors.iter().filter_map(|error| fixer.fix(error)).unzip();
            if !edits.is_empty() {
                *file = File::of(java::apply(&bytes, edits));
                self.steps.extend(steps.into_iter().flatten());
                is_changed = true;
            }
        }
        Ok(is_changed)
    }

    /// Leaves out the files that have errors, if they are among the `spare` ones.
    pub fn drop_spare(&mut self, errors: &[CompileError], spare: &HashSet<String>, target: &MigrationTarget) -> bool {
        let before = self.sources.len();
        let spare: HashSet<_> = spare.iter().map(|path| self.renames.path(path)).collect();
        let has_error = |path: &str| errors.iter().any(|it| it.path.as_ref() == Some(&target.place(path)));
        self.sources.retain(|path, _| !spare.contains(path) || !has_error(path));
        self.sources.len() < before
    }

    /// Replaces each helper that has errors with the version's own, and adds the helpers which that one names.
    pub fn take_older_helpers(
        &mut self,
        errors: &[CompileError],
        tests: &[TestId],
        target: &MigrationTarget,
    ) -> io::Result<bool> {
        let holds_test = |source: &JavaSource| {
            let is_ours =
                |name| tests.iter().any(|test| test.method() == name || java::simple_name(test.class()) == name);
            source.declarations().any(|declaration| is_ours(declaration.name()))
        };
        let mut classes = Vec::new();
        for (path, file) in &self.sources {
            let in_tree = target.place(path);
            if errors.iter().any(|error| error.path.as_ref() == Some(&in_tree))
                && target.planned.tree.contains(&in_tree)
                && !holds_test(&*target.parsed.get(file)?)
                && self.steps.insert(Migration::OlderHelper { path: in_tree })
            {
                classes.push(path.trim_end_matches(".java").replace('/', "."));
            }
        }
        if classes.is_empty() {
            return Ok(false);
        }
        let index = TestIndex::new(&target.module.tests, &target.planned.tree, target.parsed)?;
        for (number, file) in cut::cut(&index, &[], &Breadth::Wide(classes.clone()))?.files {
            let path = index.files[number].relative_path();
            if classes.iter().any(|class| index.file_of(class) == Some(number)) || !self.sources.contains_key(&path) {
                self.sources.insert(path, file);
            }
        }
        Ok(true)
    }
}
