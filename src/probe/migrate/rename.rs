//! What were the classes and methods that a test uses called at an older version?
//!
//! Only the two versions are compared. A class or method counts as renamed if its name is gone, and one
//! that looks like it has a name that the newer version lacks.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    sync::Arc,
};

use crate::{
    build::Upstream,
    git,
    java::{self, ClassInfo, ClassMember, Edit, JavaSource, Name, Word},
    model::Migration,
};

/// The share of members that two classes of different names must have in common.
const SIMILAR: f64 = 0.6;
const MIN_MEMBERS: usize = 3;

/// The renames between two versions. Each map leads from the newer name to the older.
#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct Renames {
    /// Top-level classes, by their qualified names.
    classes: BTreeMap<String, String>,
    /// Packages of tests, which follow the classes that they test so as to keep their access to them.
    packages: BTreeMap<String, String>,
    methods: BTreeMap<String, String>,
}

impl Renames {
    pub fn between(newer: &Upstream, older: &Upstream, sources: &[Arc<JavaSource>]) -> Self {
        let is_spelled = |name: &str| sources.iter().any(|source| source.names.contains(Name::of(name)));
        let is_own = |name: &str| {
            let mut declared = sources.iter().flat_map(|source| source.declarations());
            declared.any(|it| it.name() == name && it.annotations.iter().all(|it| it != "Override"))
        };
        let gone = only_in(newer, older);
        let arrived = only_in(older, newer);
        let mut renames = Self::default();
        for class in gone.iter().filter(|class| is_spelled(java::simple_name(&class.name))) {
            renames.classes.extend(counterpart(class, &arrived).map(|old| (class.name.clone(), old.name.clone())));
        }
        for package in sources.iter().map(|source| &*source.package).collect::<BTreeSet<_>>() {
            if older.classes().all(|(_, class)| java::package_of(&class.info.name) != package) {
                renames.packages.extend(former_package(package, &gone, &arrived).map(|old| (package.to_owned(), old)));
            }
        }
        // A method that merely shares its name with one that the tests call is none of their business.
        let is_anywhere =
            |name: &str| older.classes().any(|(_, class)| class.info.methods.iter().any(|it| &*it.name == name));
        let mut methods = BTreeSet::new();
        for (_, class) in newer.classes() {
            let old_name = renames.classes.get(&class.info.name).unwrap_or(&class.info.name);
            let Some(old) = older.class(Name::of(old_name)).filter(|old| old.file.id != class.file.id) else {
                continue;
            };
            let is_in_sight = is_spelled(java::simple_name(&class.info.name));
            for method in class.info.methods.iter().filter(|method| !method.is_hidden && is_spelled(&method.name)) {
                if !has_method(&old.info, &method.name, older, 0)
                    && !is_own(&method.name)
                    && (is_in_sight || !is_anywhere(&method.name))
                {
                    let former = former_method(method, &class.info, &old.info);
                    methods.extend(former.map(|old| (method.name.to_string(), old.name.to_string())));
                }
            }
        }
        Self { methods: methods.into_iter().collect(), ..renames }
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn steps(&self) -> impl Iterator<Item = Migration> {
        let all = self.classes.iter().chain(&self.packages).chain(&self.methods);
        all.map(|(from, to)| Migration::Renamed { from: from.clone(), to: to.clone() })
    }

    /// The older name of a class of the tests.
    pub fn test_class(&self, class: &str) -> String {
        let package = java::package_of(class);
        self.packages.get(package).map_or(class.to_owned(), |old| format!("{old}{}", &class[package.len()..]))
    }

    /// The older path of a test source or resource, below its source folder.
    pub fn path(&self, path: &str) -> String {
        let (dir, name) = git::split(path);
        self.packages.get(&dir.replace('/', ".")).map_or(path.to_owned(), |old| git::join(&old.replace('.', "/"), name))
    }

    pub fn rewrite(&self, bytes: &[u8], source: &JavaSource) -> Vec<u8> {
        let words = java::words(bytes);
        let mut edits = Vec::new();
        let mut unqualified = BTreeSet::new();
        for chain in words.chunk_by(|_, next| next.continues) {
            let dotted = |words: &[Word]| words.iter().map(|word| &*word.text).collect::<Vec<_>>().join(".");
            let known = (1..=chain.len()).rev().find_map(|length| {
                let name = dotted(&chain[..length]);
                // A package stands alone, or before a class; before another small word it starts a longer one.
                let ends_package = chain.get(length).is_none_or(|next| next.text.starts_with(char::is_uppercase));
                let old = self.classes.get(&name).or_else(|| self.packages.get(&name).filter(|_| ends_package))?;
                Some((length, old))
            });
            if let Some((length, old)) = known {
                edits.push(Edit { range: chain[0].range.start..chain[length - 1].range.end, text: old.clone() });
            } else if let Some((new, old)) =
                self.classes.iter().find(|(new, _)| java::simple_name(new) == chain[0].text)
            {
                let imported =
                    source.imports.iter().find(|it| !it.is_wildcard && java::simple_name(&it.path) == chain[0].text);
                if imported.is_none_or(|import| import.path == *new) {
                    edits.push(Edit { range: chain[0].range.clone(), text: java::simple_name(old).to_owned() });
                    unqualified.extend(imported.is_none().then_some(old));
                }
            }
            let called = chain.iter().filter_map(|word| Some((word, self.methods.get(&word.text)?)));
            edits.extend(called.map(|(word, old)| Edit { range: word.range.clone(), text: old.clone() }));
        }
        if let Some(place) = source.types.first().map(|first| first.range.start) {
            let imports =
                unqualified.iter().filter(|class| class.contains('.')).map(|class| format!("\nimport {class};"));
            edits.push(Edit { range: place..place, text: imports.collect() });
        }
        java::apply(bytes, edits)
    }
}

/// The top-level classes of `these` that `those` lacks, in the order of their names.
fn only_in<'a>(these: &'a Upstream, those: &Upstream) -> Vec<&'a ClassInfo> {
    let only = these.classes().filter(|(name, class)| !class.info.name.contains('$') && those.class(**name).is_none());
    let mut classes: Vec<_> = only.map(|(_, class)| &*class.info).collect();
    classes.sort_by_key(|class| &class.name);
    classes
}

fn counterpart<'a>(class: &ClassInfo, candidates: &[&'a ClassInfo]) -> Option<&'a ClassInfo> {
    let members = |class: &'_ ClassInfo| -> HashSet<Name> {
        class.members().filter(|member| !member.name.starts_with('<')).map(|member| Name::of(&member.name)).collect()
    };
    let own = members(class);
    let scored = candidates.iter().filter_map(|&candidate| {
        let theirs = members(candidate);
        let shared = own.intersection(&theirs).count();
        let similarity = shared as f64 / own.union(&theirs).count().max(1) as f64;
        let has_moved = java::simple_name(&candidate.name) == java::simple_name(&class.name);
        let is_alike = similarity >= SIMILAR && shared >= MIN_MEMBERS || shared > 0 && own == theirs;
        (has_moved || is_alike).then_some((f64::from(u8::from(has_moved)) + similarity, candidate))
    });
    scored.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, candidate)| candidate)
}

/// Where most of a package's classes were.
fn former_package(package: &str, gone: &[&ClassInfo], arrived: &[&ClassInfo]) -> Option<String> {
    let mut votes = BTreeMap::<&str, usize>::new();
    for class in gone.iter().filter(|class| java::package_of(&class.name) == package) {
        let namesakes = arrived.iter().filter(|old| java::simple_name(&old.name) == java::simple_name(&class.name));
        namesakes.for_each(|old| *votes.entry(java::package_of(&old.name)).or_default() += 1);
    }
    votes.into_iter().filter(|(old, _)| !old.is_empty()).max_by_key(|(_, votes)| *votes).map(|(old, _)| old.to_owned())
}

fn has_method(class: &ClassInfo, name: &str, classes: &Upstream, depth: usize) -> bool {
    let mut parents = class.supertypes.iter().filter_map(|parent| classes.class(Name::of(parent)));
    class.methods.iter().any(|method| &*method.name == name)
        || depth < 64 && parents.any(|parent| has_method(&parent.info, name, classes, depth + 1))
}

/// The one method of `old` that has the same types as `method`, and either its very code or no rival.
fn former_method<'a>(method: &ClassMember, new: &'a ClassInfo, old: &'a ClassInfo) -> Option<&'a ClassMember> {
    let unmatched = |these: &'a ClassInfo, those: &ClassInfo| -> Vec<&'a ClassMember> {
        let alike = these
            .methods
            .iter()
            .filter(|it| !it.is_hidden && it.descriptor == method.descriptor && it.is_static == method.is_static);
        alike
            .filter(|it| !it.name.starts_with('<') && those.methods.iter().all(|other| other.name != it.name))
            .collect()
    };
    let candidates = unmatched(old, new);
    let rivals = unmatched(new, old);
    let twins: Vec<_> =
        candidates.iter().copied().filter(|old| old.body == method.body && !method.is_abstract).collect();
    match (&twins[..], &candidates[..], rivals.len()) {
        ([only], _, 1..) | (_, [only], 1) => Some(only),
        _ => None,
    }
}
