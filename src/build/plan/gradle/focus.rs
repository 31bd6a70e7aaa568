//! Which subprojects of a large Gradle build are planned.

use std::collections::BTreeSet;

use crate::{
    build::plan::SMALL_BUILD,
    git::{self, File, Tree},
};

/// The file, at the root of a narrowed build, that lists the folders of the subprojects to plan.
pub(super) const FOCUS: &str = ".regminer-focus.gradle.txt";

/// The folder that has a source file in its `src`, or the folder itself. If that is no project's, Gradle plans them all.
fn project_of<'a>(root: &str, path: &'a str) -> Option<&'a str> {
    let path = git::relative(root, path)?;
    if path.is_empty() || path.starts_with("src/") {
        return Some(".");
    }
    path.strip_suffix('/').or_else(|| Some(path.split_once("/src/")?.0))
}

pub fn is_large(tree: &Tree, root: &str) -> bool {
    let projects: BTreeSet<_> = tree.under(root).filter_map(|(path, _)| project_of(root, path)).collect();
    projects.len() > SMALL_BUILD
}

/// Has Gradle plan only the projects with these paths, and those that they need.
pub fn narrow(tree: &mut Tree, root: &str, paths: &[String]) {
    let projects: Option<BTreeSet<_>> = paths.iter().map(|path| project_of(root, path)).collect();
    if let Some(projects) = projects.filter(|projects| !projects.is_empty() && is_large(tree, root)) {
        tree.insert(git::join(root, FOCUS), File::of(Vec::from_iter(projects).join("\n")));
    }
}
