//! A version with its whole test suite, and the work folder that it is checked out to.

mod checkout;
mod coverage;
mod discovery;
mod folder;
mod merge;
mod setup;
mod suite;

use std::{io, path::PathBuf};

pub use checkout::{Additions, Checkout, CheckoutTarget, Description, Hints, Replace};
pub use coverage::{CoverageCounts, CoverageReport};
pub use discovery::{ANY_METHOD, TestClass, test_classes};
pub use folder::{is_tool_folder, read_folder};
pub use setup::{SuiteSetup, choose_suite, settle};
pub use suite::Suite;

use crate::{
    build,
    git::{AuthorError, Tree},
    java,
    model::{ErrorKind, Recipe, SourceSet, Version},
    probe::{BuildError, ProbeError},
};

#[derive(Debug, thiserror::Error)]
pub enum WorkspaceError {
    #[error("{version} no longer builds here ({reason}); run `regminer verify` for details")]
    Unbuildable { version: Version, reason: String },
    #[error("{} holds files and is not an earlier checkout; name a new or empty folder", .0.display())]
    Occupied(PathBuf),
    #[error("{} holds changes, such as {change}; name another folder, or delete them with --force", dir.display())]
    Changed { dir: PathBuf, change: String },
    #[error("{} is not a valid working directory; make one with checkout, and name it with -w", .0.display())]
    NotACheckout(PathBuf),
    #[error("{} was checked out by a newer regminer; upgrade, or check it out again", .0.display())]
    Newer(PathBuf),
    #[error("cannot use {}: {source}", path.display())]
    File { path: PathBuf, source: io::Error },
    #[error("cannot unpack the test suite {}: {log}", path.display())]
    Archive { path: PathBuf, log: String },
    #[error("this version has no class {0}; name others with -i")]
    UnknownClass(String),
    #[error("cannot measure coverage: {0}")]
    Coverage(String),
    #[error(transparent)]
    Author(#[from] AuthorError),
    #[error(transparent)]
    Probe(ProbeError),
}

impl<E: Into<ProbeError>> From<E> for WorkspaceError {
    fn from(error: E) -> Self {
        Self::Probe(error.into())
    }
}

impl WorkspaceError {
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Occupied(_)
            | Self::Changed { .. }
            | Self::NotACheckout(_)
            | Self::Newer(_)
            | Self::UnknownClass(_)
            | Self::Archive { .. } => ErrorKind::BadInput,
            Self::File { source, .. } => match source.kind() {
                io::ErrorKind::NotFound
                | io::ErrorKind::NotADirectory
                | io::ErrorKind::IsADirectory
                | io::ErrorKind::FileTooLarge => ErrorKind::BadInput,
                _ => ErrorKind::Environment,
            },
            Self::Unbuildable { .. } | Self::Coverage(_) => ErrorKind::Environment,
            Self::Author(error) => error.kind(),
            Self::Probe(error) => error.kind(),
        }
    }

    /// For a recorded version, which is expected to build.
    pub fn building(version: Version) -> impl FnOnce(BuildError) -> Self {
        move |error| match error {
            BuildError::Failed(failure) => Self::Unbuildable { version, reason: failure.verdict.to_string() },
            BuildError::Probe(error) => Self::Probe(error),
        }
    }

    pub fn at(path: impl Into<PathBuf>) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::File { path: path.into(), source }
    }
}

/// The sources and resources of a set, by their paths in the tree.
fn inputs(set: &SourceSet, tree: &Tree) -> Tree {
    let sets = set.sources.iter().chain(set.resources.iter().map(|resources| &resources.files));
    let files = sets.flat_map(|files| {
        build::matching(files, tree).map(|(path, file)| (crate::git::join(&files.dir, path), file.clone()))
    });
    files.collect()
}

/// What the recipe compiles or copies before any test.
pub fn production(recipe: &Recipe, tree: &Tree) -> Tree {
    let mut files = Tree::default();
    recipe.prerequisites.iter().for_each(|set| files.overlay(&inputs(set, tree)));
    files.filter(|path| !java::is_test_path(path) && !build::plan::is_build_file(path))
}

/// The sources, resources and data of the recipe's tests.
pub fn test_files(recipe: &Recipe, tree: &Tree) -> Tree {
    let declared = inputs(&recipe.tests, tree);
    let production = production(recipe, tree);
    let is_near = |path: &str| crate::git::relative(&recipe.launch.working_dir, path).is_some();
    let is_data = |path: &str| java::is_test_path(path) && is_near(path) && !path.ends_with(".java");
    tree.filter(|path| (declared.contains(path) || is_data(path)) && !production.contains(path))
}

/// The binary names that a class may be nested in, outermost first, and then its own. A `$` may be part of a name.
fn enclosing(class: &str) -> impl Iterator<Item = &str> {
    class.match_indices('$').map(|(end, _)| &class[..end]).chain([class])
}

/// Whether a class is one of `classes`, or is nested in one.
fn is_within(class: &str, classes: &[String]) -> bool {
    enclosing(class).any(|outer| classes.iter().any(|wanted| wanted == outer))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dollar_in_a_name_does_not_hide_the_class() {
        let classes = ["p.$A$B".to_owned(), "p.C".to_owned()];
        assert!(["p.$A$B", "p.$A$B$1", "p.C$D$E"].iter().all(|class| is_within(class, &classes)));
        assert!(!["p.$A", "p.CD"].iter().any(|class| is_within(class, &classes)));
    }
}
