//! Can a commit change a verdict? This is told from the files that it changes, before it is checked out, planned or
//! compiled. In doubt it can, and the compiled classes are compared instead.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    io,
    sync::Arc,
};

use super::{Prepared, version::is_build_input};
use crate::{
    build::{self, plan::Plan},
    git::{self, File, FileChange},
    impact::{self, Footprint, SourceEdit},
    java::{self, Name, Names, Sources},
    model::{FileMode, FileSet, Recipe},
};

/// What a verdict depends on, in terms of the project's files.
pub struct Dependencies {
    recipe: Recipe,
    plan: Arc<Plan>,
    origin: Origin,
}

enum Origin {
    Run(Usage),
    /// The names that a test's compile errors are about.
    Errors(Names),
}

struct Usage {
    footprint: Arc<Footprint>,
    /// The paths that were accessed, and where their symbolic links lead.
    files: BTreeSet<String>,
    /// For each source with a class that was loaded, the methods that ran.
    loaded: HashMap<Arc<str>, HashSet<Name>>,
    /// The contents of those sources.
    contents: Vec<File>,
}

impl Dependencies {
    /// None if only a build can tell: the run was not recorded in full, some classes come from no source, or the test
    /// looked at class files or at other products of the build.
    pub fn of_run(prepared: &Prepared, plan: Arc<Plan>, footprint: &Arc<Footprint>) -> Option<Self> {
        let Prepared { recipe, layout, tests, .. } = prepared;
        let sets = || tests.upstream.0.iter().chain([tests]);
        let shows_classes = |path: &String| {
            recipe.source_sets().any(|set| git::relative(&set.output, path).is_some())
                && (path.ends_with(".class") || layout.under(path).next().is_some())
        };
        let is_made = |path: &String| {
            plan.placed.contains(path) || recipe.launch.paths.archives.iter().any(|archive| archive.path == *path)
        };
        let reads_products = footprint.files.iter().any(|path| shows_classes(path) || is_made(path));
        if footprint.is_open || sets().any(|set| set.has_extra) || reads_products {
            return None;
        }
        let files = footprint.files.iter().flat_map(|path| [path.clone(), impact::resolve(layout, path)]).collect();
        let mut usage = Usage { footprint: footprint.clone(), files, loaded: HashMap::new(), contents: Vec::new() };
        for (path, unit) in sets().flat_map(|set| &set.units) {
            if unit.classes.iter().any(|class| footprint.has_class(&class.info.name)) {
                let ran = unit.classes.iter().flat_map(|class| {
                    let constructor = java::simple_name(&class.info.name);
                    let methods = footprint.methods_of(&class.info);
                    methods.map(move |name| Name::of(if name == "<init>" { constructor } else { name }))
                });
                usage.loaded.insert(path.clone(), ran.collect());
                usage.contents.push(unit.source.clone());
            }
        }
        Some(Self { recipe: recipe.clone(), plan, origin: Origin::Run(usage) })
    }

    /// Of tests that do not compile.
    pub(super) fn of_errors(names: Names, recipe: Recipe, plan: Arc<Plan>) -> Self {
        Self { recipe, plan, origin: Origin::Errors(names) }
    }

    /// Whether the verdict may be another on the other side of these changes.
    pub fn may_change(&self, changes: &[FileChange], sources: &Sources) -> io::Result<bool> {
        // Sources are parsed only once no path has decided.
        if changes.iter().any(|change| self.path_matters(change)) {
            return Ok(true);
        }
        let folders = self.recipe.prerequisites.iter().flat_map(|set| &set.sources);
        for change in changes.iter().filter(|change| folders.clone().any(|set| holds(set, &change.path))) {
            if change.path.ends_with(".java") && self.edit_matters(change, sources)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn path_matters(&self, change: &FileChange) -> bool {
        let path = &change.path;
        let is_java = path.ends_with(".java");
        let is_in_place = change.old.is_some() && change.new.is_some();
        let is_link = change.old.iter().chain(&change.new).any(|file| file.mode == FileMode::Symlink);
        let is_binary = path.ends_with(".jar") || path.ends_with(".class");
        if is_link || is_binary || is_build_input(path, false, &self.recipe, &self.plan.generated) {
            return true;
        }
        // A build may look at whether a file exists, or at which languages there are.
        let may_steer_build = !is_java && (!is_in_place || build::is_in_source_folder(path));
        match &self.origin {
            Origin::Errors(_) => {
                let mut sets = self.recipe.source_sets();
                let is_known = java::is_test_path(path) || sets.any(|set| set.sources.iter().any(|it| holds(it, path)));
                // Sources that move may take the test to another module.
                !is_in_place && !is_known || may_steer_build && !java::is_test_path(path)
            }
            Origin::Run(Usage { files, .. }) => {
                let mut resources = self.recipe.source_sets().flat_map(|set| &set.resources);
                let is_listed = || files.iter().any(|dir| git::relative(dir, path).is_some());
                may_steer_build
                    || files.contains(path)
                    || !is_in_place && is_listed()
                    || self.recipe.test_files.contains(path)
                    || resources.any(|set| holds(&set.files, path))
            }
        }
    }

    fn edit_matters(&self, change: &FileChange, sources: &Sources) -> io::Result<bool> {
        let edit = SourceEdit::of_change(change, sources)?;
        let mut classes = Vec::new();
        for file in change.old.iter().chain(&change.new).filter(|_| edit.changes_members) {
            classes.extend(sources.get(file)?.classes().into_iter().map(|(name, _)| name));
        }
        let simple_names = || classes.iter().map(|class| Name::of(java::simple_name(class)));
        Ok(match &self.origin {
            Origin::Errors(names) => simple_names().chain(edit.declarations).any(|name| names.contains(name)),
            Origin::Run(Usage { footprint, loaded, contents, .. }) => match loaded.get(&*change.path) {
                Some(ran) => edit.changes_members || edit.bodies.iter().any(|method| ran.contains(method)),
                None if change.old.is_some() && change.new.is_some() => edit.is_far_reaching,
                // A class that comes or goes may shadow another, or be looked for by its name.
                None => {
                    let loaded = contents.iter().map(|file| sources.get(file)).collect::<io::Result<Vec<_>>>()?;
                    simple_names().any(|name| loaded.iter().any(|source| source.names.contains(name)))
                        || classes.iter().any(|class| footprint.has_class(class))
                }
            },
        })
    }
}

fn holds(set: &FileSet, path: &str) -> bool {
    git::relative(&set.dir, path).is_some_and(|within| build::has(set, within))
}
