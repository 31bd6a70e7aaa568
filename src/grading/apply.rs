//! Applies the part of a candidate patch that changes production code.

use std::{collections::BTreeSet, fs, io};

use super::patch;
use crate::{
    build,
    git::{self, File, Tree},
    java::{self, JavaSource},
    jvm::Jars,
    model::{ClasspathEntry, Recipe},
    workspace::production,
};

#[derive(Debug, thiserror::Error)]
pub(super) enum ApplyError {
    /// The patch does not fit the files. It holds one sentence for the user.
    #[error("{0}")]
    Rejected(String),
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// The files after the patch. The paths whose changes are passed over are added to `ignored`.
pub(super) fn apply(
    patch: &[u8],
    before: &Tree,
    recipe: &Recipe,
    jars: &Jars,
    ignored: &mut BTreeSet<String>,
) -> Result<Tree, ApplyError> {
    let rejected = |cause| Err(ApplyError::Rejected(cause));
    let mut tree = before.clone();
    for file in patch::parse(patch, before).map_err(ApplyError::Rejected)? {
        let paths = || file.old.iter().chain(&file.new);
        if let Some(path) = paths().find(|path| path.split('/').any(|part| matches!(part, "" | "." | ".."))) {
            return rejected(format!("{path} is not a path within the project"));
        }
        let may_change = paths().all(|path| may_change(path, recipe));
        let old = match file.old.as_ref().map(|path| (path, tree.get(path))) {
            // With a wrong path, a real fix would be passed over as if it were a test.
            Some((path, None)) if !java::is_test_path(path) && (may_change || path.ends_with(".java")) => {
                return rejected(format!("buggy has no file {path}"));
            }
            _ if !may_change => {
                ignored.extend(paths().cloned());
                continue;
            }
            Some((_, Some(old))) => old.read()?,
            _ => Vec::new(),
        };
        let new = match file.apply(&old) {
            Ok(new) => new,
            Err(cause) => return rejected(format!("{}: {cause}", paths().next().map_or("", String::as_str))),
        };
        if let Some(path) = &file.new {
            let is_taken = file.old != file.new && tree.contains(path) || tree.under(path).next().is_some();
            if is_taken || path.match_indices('/').any(|(end, _)| tree.contains(&path[..end])) {
                return rejected(format!("{path} cannot be created, as buggy has a file in its way"));
            }
            if path.ends_with(".java") && hides_library(&old, &new, recipe, jars)? {
                ignored.insert(path.clone());
                continue;
            }
        }
        file.old.iter().filter(|_| !file.keeps_old).for_each(|path| drop(tree.remove(path)));
        file.new.iter().for_each(|path| tree.insert(path.as_str(), File::of(new.clone())));
    }
    Ok(tree)
}

/// Whether a patch may change this file: production code, and nothing that steers a test framework.
pub fn may_change(path: &str, recipe: &Recipe) -> bool {
    let name = git::split(path).1;
    let steers =
        name == "junit-platform.properties" || ["org.junit.", "org.testng."].iter().any(|it| name.starts_with(it));
    let is_library =
        recipe.tests.classpath.contains(&ClasspathEntry::File(path.to_owned())) || name.ends_with(".class");
    let feeds_generator =
        format!("/{path}").contains("/src/main/") && !java::is_test_path(path) && !build::plan::is_build_file(path);
    let is_production = !production(recipe, &Tree::from_iter([(path, File::of(""))])).is_empty();
    (is_production || feeds_generator) && !steers && !is_library
}

/// Whether a source gains a class that a library has. Production classes come before jars on the class path, so a new
/// `org.junit.Assert` would be believed.
fn hides_library(old: &[u8], new: &[u8], recipe: &Recipe, jars: &Jars) -> io::Result<bool> {
    let classes = |bytes| {
        let source = JavaSource::parse(bytes);
        source.types.iter().map(|class| java::qualify(&source.package, class.name())).collect::<BTreeSet<_>>()
    };
    for class in classes(new).difference(&classes(old)) {
        if class.starts_with("regminer.") {
            return Ok(true);
        }
        for jar in recipe.tests.jars() {
            let Ok(archive) = zip::ZipArchive::new(fs::File::open(jars.path(jar))?) else { continue };
            if archive.index_for_name(&format!("{}.class", class.replace('.', "/"))).is_some() {
                return Ok(true);
            }
        }
    }
    Ok(false)
}
