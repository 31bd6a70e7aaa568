//! Which files of a tree a source set means.

use std::sync::{Arc, LazyLock};

use globset::{GlobBuilder, GlobSet};
use quick_cache::sync::Cache;

use crate::{
    git::{self, File, Tree},
    model::{FileMode, FileSet, SourceSet},
};

/// Compiling patterns costs more than matching a whole tree against them.
static PATTERNS: LazyLock<Cache<Vec<String>, Arc<GlobSet>>> = LazyLock::new(|| Cache::new(256));

/// The files of a set, by their paths within its folder.
pub fn matching<'a>(set: &'a FileSet, tree: &'a Tree) -> impl Iterator<Item = (&'a str, &'a File)> {
    let includes = globs(&set.includes);
    let excludes = globs(&set.excludes);
    let below = tree.under(&set.dir).filter_map(|(path, file)| Some((git::relative(&set.dir, path)?, file)));
    below.filter(move |(path, _)| (includes.is_empty() || includes.is_match(path)) && !excludes.is_match(path))
}

/// Whether the patterns of a set take a path within its folder.
pub fn has(set: &FileSet, path: &str) -> bool {
    (set.includes.is_empty() || globs(&set.includes).is_match(path)) && !globs(&set.excludes).is_match(path)
}

/// The Java sources of a set, by their paths in the tree. Of two that would give the same class,
/// that of the earlier folder is taken, so hand-written code wins over generated code. A prebuilt set has none.
pub fn sources(set: &SourceSet, tree: &Tree) -> Tree {
    let mut seen = std::collections::HashSet::new();
    let files = set
        .sources
        .iter()
        .filter(|_| set.prebuilt.is_none())
        .flat_map(|files| matching(files, tree).map(move |found| (files, found)));
    files
        .filter(|(_, (path, file))| path.ends_with(".java") && file.mode != FileMode::Symlink && seen.insert(*path))
        .map(|(files, (path, file))| (git::join(&files.dir, path), file.clone()))
        .collect()
}

/// Whether a file lies where projects keep sources and resources, going by the names of its folders.
pub fn is_in_source_folder(path: &str) -> bool {
    path.split('/').rev().skip(1).any(|folder| matches!(folder, "src" | "test" | "tests" | "resources"))
}

/// The resources of a set, by their paths in its output folder.
pub fn resources(set: &SourceSet, tree: &Tree) -> Tree {
    let copies = set.resources.iter().flat_map(|resources| {
        matching(&resources.files, tree)
            .map(|(path, file)| (git::join(&set.output, &git::join(&resources.target, path)), file.clone()))
    });
    copies.collect()
}

fn globs(patterns: &Vec<String>) -> Arc<GlobSet> {
    PATTERNS.get(patterns).unwrap_or_else(|| {
        let globs = patterns.iter().filter_map(|pattern| {
            // To Ant, a pattern that ends in a slash means all that is below it.
            let pattern = if pattern.ends_with('/') { format!("{pattern}**") } else { pattern.clone() };
            GlobBuilder::new(pattern.trim_start_matches('/')).literal_separator(true).build().ok()
        });
        let set = Arc::new(GlobSet::new(globs).unwrap_or_default());
        PATTERNS.insert(patterns.clone(), set.clone());
        set
    })
}
