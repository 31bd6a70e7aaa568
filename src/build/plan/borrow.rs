//! A tree with no usable build is planned with the build files of another, and the plan is fitted to its folders.

use std::collections::{BTreeMap, HashMap};

use super::{Plan, is_build_file};
use crate::{
    git::{self, Tree},
    java,
    model::{ClasspathEntry, FileSet, ResourceSet, SourceSet},
};

/// The patterns of tests that lie among the main sources.
const TESTS: [&str; 4] = ["**/*Test.java", "**/*Tests.java", "**/*TestCase.java", "**/Test*.java"];
/// Parts of the names of jars that the lender's own libraries replace, or that only run the old build.
const NOT_FOR_MAIN: [&str; 5] = ["junit", "testng", "hamcrest", "mockito", "wrapper"];

/// `tree` with the build files of `lender` in place of its own.
pub fn with_build_of(tree: &Tree, lender: &Tree) -> Tree {
    let mut merged = tree.filter(|path| !is_build_file(path));
    merged.overlay(&lender.filter(is_build_file));
    merged
}

/// The plan for a tree that may keep its files in other folders than `lender` does, and its libraries as jars.
pub fn fit_borrowed(plan: &Plan, tree: &Tree, lender: &Tree) -> Plan {
    let mut plan = plan.clone();
    let folders = Folders::new(tree, lender);
    let is_library = |path: &str| {
        let name = git::split(path).1;
        name.ends_with(".jar") && !java::is_test_path(path) && !NOT_FOR_MAIN.iter().any(|part| name.contains(part))
    };
    let jars = tree.filter(|path| is_library(path) && !lender.contains(path));
    let jars: Vec<_> = jars.iter().map(|(path, _)| ClasspathEntry::File(path.to_string())).collect();
    let mut taken = Vec::new();
    for module in &mut plan.modules {
        let moved = folders.follow(&mut module.main);
        let mut tests = module.tests.clone();
        // Tests that are carried here must not land among the main sources.
        let has_mixed_tests = folders.follow(&mut tests).iter().any(|dir| moved.contains(dir));
        if !has_mixed_tests {
            module.tests = tests;
        }
        // Modules that were split off later all lead to one folder, which the first of them compiles.
        module.main.sources.retain(|files| !moved.contains(&files.dir) || !taken.contains(&files.dir));
        for files in module.main.sources.iter_mut().filter(|files| moved.contains(&files.dir)) {
            taken.push(files.dir.clone());
            for tests in &module.tests.sources {
                files.excludes.extend(git::relative(&files.dir, &tests.dir).map(|within| format!("{within}/**")));
            }
            files.excludes.extend(TESTS.iter().filter(|_| has_mixed_tests).map(|it| (*it).to_owned()));
            // Such builds keep resources beside sources.
            let excludes = files.excludes.iter().cloned().chain(["**/*.java".into(), "**/*.jar".into()]).collect();
            let files = FileSet { dir: files.dir.clone(), includes: Vec::new(), excludes };
            module.main.resources.push(ResourceSet { files, target: String::new() });
        }
        for set in [&mut module.main, &mut module.tests] {
            let first_library = set.classpath.iter().take_while(|it| matches!(it, ClasspathEntry::Output(_))).count();
            set.classpath.splice(first_library..first_library, jars.iter().cloned());
        }
    }
    plan
}

/// Finds where a tree has the files that the lender has in some folder.
struct Folders<'a> {
    tree: &'a Tree,
    lender: &'a Tree,
    /// The tree's paths, by their last names.
    by_name: HashMap<&'a str, Vec<&'a str>>,
}

impl<'a> Folders<'a> {
    fn new(tree: &'a Tree, lender: &'a Tree) -> Self {
        let mut by_name = HashMap::<_, Vec<_>>::new();
        tree.iter().for_each(|(path, _)| by_name.entry(git::split(path).1).or_default().push(&**path));
        Self { tree, lender, by_name }
    }

    /// Moves the folders of a set that the tree lacks. Gives the new source folders.
    fn follow(&self, set: &mut SourceSet) -> Vec<String> {
        for resources in &mut set.resources {
            self.move_to_files(&mut resources.files);
        }
        set.sources.iter_mut().filter_map(|files| self.move_to_files(files)).collect()
    }

    /// If the tree has nothing in a folder, moves it to where the tree has most of the lender's files from it.
    fn move_to_files(&self, files: &mut FileSet) -> Option<String> {
        if self.tree.under(&files.dir).next().is_some() {
            return None;
        }
        let mut counts = BTreeMap::<_, usize>::new();
        for within in self.lender.under(&files.dir).filter_map(|(path, _)| git::relative(&files.dir, path)) {
            for path in self.by_name.get(git::split(within).1).into_iter().flatten() {
                let dir = path
                    .strip_suffix(within)
                    .and_then(|dir| if dir.is_empty() { Some("") } else { dir.strip_suffix('/') });
                dir.into_iter().for_each(|dir| *counts.entry(dir).or_default() += 1);
            }
        }
        files.dir = counts.into_iter().max_by_key(|(_, count)| *count)?.0.to_owned();
        Some(files.dir.clone())
    }
}
