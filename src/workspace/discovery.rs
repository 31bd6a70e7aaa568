//! Which classes would the build run as tests? Work folders, grading and test selection all ask here.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    io,
};

use crate::{
    build,
    git::Tree,
    java::{self, Declaration, Kind, Sources},
    model::{FileSet, Framework, Recipe},
    probe::TestIndex,
};

/// Stands for the tests of a class whose source shows none, such as those that `suite()` makes or a library provides.
pub const ANY_METHOD: &str = "*";
/// Annotations that never make a method a test.
const PLAIN_ANNOTATIONS: [&str; 4] = ["Override", "SuppressWarnings", "Deprecated", "SafeVarargs"];

/// A class that the build runs as a test.
#[derive(Clone)]
pub struct TestClass {
    pub framework: Framework,
    /// Its own test methods and those that it inherits, or else [`ANY_METHOD`].
    pub methods: BTreeSet<String>,
}

/// The test classes by their binary names: those that the build's patterns take, their nested tests, the members of
/// suites, and the classes of the recipe's own tests.
pub fn test_classes(recipe: &Recipe, tree: &Tree, sources: &Sources) -> io::Result<BTreeMap<String, TestClass>> {
    let index = TestIndex::new(&recipe.tests, tree, sources)?;
    let mut methods = test_methods(&index);
    let Reached { classes, replaced_suites } = reach(recipe, &index, &methods);
    let found = classes.into_iter().filter_map(|(name, class)| {
        let has_unknown_tests = !replaced_suites.contains(&name) && may_hide_tests(&name, class);
        let methods = methods.remove(&name).or_else(|| has_unknown_tests.then(|| [ANY_METHOD.into()].into()))?;
        let framework = index.framework(&name, &recipe.tests);
        Some((name, TestClass { framework, methods }))
    });
    Ok(found.collect())
}

/// The declared and inherited test methods of each class that has some and is not abstract.
fn test_methods(index: &TestIndex) -> HashMap<String, BTreeSet<String>> {
    let classes = index.files.iter().flat_map(|file| file.source.classes()).filter(|(_, class)| !class.is_abstract);
    let with_methods = classes.map(|(name, _)| {
        let tests = index.with_bases(&name).into_iter().flat_map(Declaration::tests);
        let methods: BTreeSet<_> = tests.map(|test| test.name().to_owned()).collect();
        (name, methods)
    });
    with_methods.filter(|(_, methods)| !methods.is_empty()).collect()
}

/// The classes that the build hands to a test framework, directly or through a suite.
#[derive(Default)]
struct Reached<'a> {
    classes: BTreeMap<String, &'a Declaration>,
    /// The suites whose member classes are run in their place.
    replaced_suites: HashSet<String>,
}

fn reach<'a>(recipe: &Recipe, index: &'a TestIndex, methods: &HashMap<String, BTreeSet<String>>) -> Reached<'a> {
    let patterns = recipe.test_patterns.as_deref().unwrap_or_default();
    let is_own = |class: &str| recipe.test_names.iter().any(|test| test.class() == class);
    let holds_tests = |file: usize| {
        let classes = index.files[file].source.classes();
        classes.iter().any(|(name, class)| methods.contains_key(name) || is_suite(class))
    };
    let mut reached = Reached::default();
    // The files that suites name. A new one may hold further suites, so the files are read until none is added.
    let mut members = HashSet::new();
    loop {
        let known_members = members.len();
        for (number, file) in index.files.iter().enumerate() {
            let runs_nested =
                file.source.types.iter().any(|class| class.has_annotation(&["RunWith"]) || is_suite(class));
            for (name, class) in file.source.classes() {
                let outer = name.rsplit_once('$').and_then(|(outer, _)| reached.classes.get(outer));
                let is_reached = match outer {
                    _ if is_own(&name) => true,
                    Some(outer) if class.has_annotation(&["Nested"]) => !outer.is_abstract,
                    Some(_) if runs_nested => true,
                    _ if class.has_annotation(&["Nested"]) => false,
                    _ => is_taken(patterns, &name) || !name.contains('$') && members.contains(&number),
                };
                if is_reached && reached.classes.insert(name.clone(), class).is_none() && is_suite(class) {
                    let named = file.source.names.iter().flat_map(|name| index.resolve(&file.source, name));
                    for member in named.filter(|member| *member != number) {
                        members.insert(member);
                        reached.replaced_suites.extend(holds_tests(member).then(|| name.clone()));
                    }
                }
            }
        }
        if members.len() == known_members {
            return reached;
        }
    }
}

/// Whether the patterns of Surefire, Failsafe or Gradle take a class. Without any patterns, every class is taken.
fn is_taken(patterns: &[FileSet], class: &str) -> bool {
    // Surefire leaves out nested classes unless it is given excludes of the project's own.
    let may_take = |set: &&FileSet| !class.contains('$') || set.includes.is_empty() || !set.excludes.is_empty();
    let path = class.replace('.', "/");
    patterns.is_empty() || patterns.iter().filter(may_take).any(|set| build::has(set, &path))
}

fn is_suite(class: &Declaration) -> bool {
    let is_suite_method = |member: &Declaration| member.kind == Kind::Method && member.name() == "suite";
    class.has_annotation(&["SuiteClasses", "SelectClasses"]) || class.members.iter().any(is_suite_method)
}

/// Whether a class that declares no test may still have some. Gradle's patterns take every class, so a mere base class
/// or annotation counts only together with the name.
fn may_hide_tests(name: &str, class: &Declaration) -> bool {
    let is_marked = |it: &Declaration| it.annotations.iter().any(|name| !PLAIN_ANNOTATIONS.contains(&name.as_str()));
    let mut methods = class.members.iter().filter(|member| member.kind == Kind::Method);
    let is_named = ["Test", "IT"].iter().any(|word| java::simple_name(name).contains(word));
    let looks_like_test = is_named && (!class.supertypes.is_empty() || methods.any(is_marked));
    !class.is_abstract
        && !class.members.iter().any(Declaration::has_tests_within)
        && (is_suite(class) || class.has_annotation(&["RunWith"]) || looks_like_test)
}
