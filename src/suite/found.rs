//! Which classes would the build run as tests?

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    io,
};

use crate::{
    build::{self, plan::Module},
    git::Tree,
    java::{self, Declaration, Kind, Sources},
    model::Recipe,
    probe::TestIndex,
    workspace::{self, TestClass},
};

/// Stands for the tests of a class whose source shows none, such as those that it inherits from a library.
pub(super) const ANY: &str = "*";
const NO_TEST: [&str; 4] = ["Override", "SuppressWarnings", "Deprecated", "SafeVarargs"];

/// Those that its patterns take, their nested tests, and the members of suites.
pub(super) fn test_classes(
    module: &Module,
    recipe: &Recipe,
    tree: &Tree,
    sources: &Sources,
) -> io::Result<BTreeMap<String, TestClass>> {
    let index = TestIndex::new(&module.tests, tree, sources)?;
    let is_taken = |class: &str| {
        let path = class.replace('.', "/");
        module.test_classes.is_empty() || module.test_classes.iter().any(|patterns| build::has(patterns, &path))
    };
    let (mut reached, mut members, mut count) = (BTreeMap::<String, &Declaration>::new(), BTreeSet::new(), usize::MAX);
    let mut suites = HashSet::new();
    while std::mem::replace(&mut count, members.len()) != members.len() {
        for (number, file) in index.files.iter().enumerate() {
            let runs_nested = file.source.types.iter().any(|class| has(class, &["RunWith"]) || is_suite(class));
            for (name, class) in file.source.classes() {
                let is_reached = match name.rsplit_once('$').and_then(|(outer, _)| reached.get(outer)) {
                    Some(outer) if has(class, &["Nested"]) => !outer.is_abstract,
                    Some(_) if runs_nested => true,
                    _ if has(class, &["Nested"]) => false,
                    _ if name.contains('$') => module.test_classes.iter().any(|it| it.includes.is_empty()),
                    _ => is_taken(&name) || members.contains(&number),
                };
                if is_reached && reached.insert(name.clone(), class).is_none() && is_suite(class) {
                    let named = file.source.names.iter().flat_map(|name| index.resolve(&file.source, name));
                    for member in named.filter(|member| *member != number) {
                        members.insert(member);
                        suites.insert(name.clone());
                    }
                }
            }
        }
    }
    let mut classes = workspace::test_classes(recipe, tree, sources)?;
    classes.retain(|name, _| reached.contains_key(name));
    // A suite's members stand for it.
    for (name, _) in reached.iter().filter(|(name, class)| !suites.contains(*name) && may_hide_tests(name, class)) {
        let unknown = || TestClass { framework: index.framework(name, &recipe.tests), methods: [ANY.into()].into() };
        classes.entry(name.clone()).or_insert_with(unknown);
    }
    Ok(classes)
}

fn has(class: &Declaration, annotations: &[&str]) -> bool {
    class.annotations.iter().any(|it| annotations.contains(&it.as_str()))
}

fn is_suite(class: &Declaration) -> bool {
    has(class, &["SuiteClasses", "SelectClasses"]) || class.members.iter().any(|it| it.name() == "suite")
}

/// Gradle's patterns take every class, so the name has to speak for it too.
fn may_hide_tests(name: &str, class: &Declaration) -> bool {
    let is_marked = |it: &Declaration| it.annotations.iter().any(|name| !NO_TEST.contains(&name.as_str()));
    let mut methods = class.members.iter().filter(|member| member.kind == Kind::Method);
    let is_named = ["Test", "IT"].iter().any(|word| java::simple_name(name).contains(word));
    is_named
        && !class.is_abstract
        && !class.members.iter().any(Declaration::has_tests_within)
        && (is_suite(class) || has(class, &["RunWith"]) || !class.supertypes.is_empty() || methods.any(is_marked))
}
