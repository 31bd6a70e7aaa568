//! Cuts tests down to what they need, so that what their siblings need cannot keep them from compiling.
//!
//! A member is needed if something needed spells its name. That ignores types and scopes, so it keeps too
//! much rather than too little. Classes without tests stay whole, since reflection may use any part of them.

use std::{
    collections::{BTreeMap, HashSet},
    io,
};

use super::TestIndex;
use crate::{
    git::{File, Tree},
    java::{self, Declaration, Edit, JavaSource, Kind, Name, Role},
    model::TestId,
};

#[derive(Debug, Clone, Default, serde::Serialize, serde::Deserialize)]
pub enum Breadth {
    /// The tests, their fixtures, and what these name.
    #[default]
    Narrow,
    /// All but the other tests, and also these classes, which the tests reach without naming them.
    Wide(Vec<String>),
    /// Every test source of the module, as it was written.
    Whole,
}

impl Breadth {
    /// What two tests need together.
    pub fn union(self, other: Self) -> Self {
        match (self, other) {
            (Self::Whole, _) | (_, Self::Whole) => Self::Whole,
            (Self::Wide(one), Self::Wide(other)) => Self::Wide([one, other].concat()),
            (Self::Narrow, breadth) | (breadth, Self::Narrow) => breadth,
        }
    }
}

pub(super) struct Cut {
    /// The cut files, by their numbers in the index.
    pub files: BTreeMap<usize, File>,
    /// The names that the tests and their fixtures reach, as against those that merely share a class with these.
    pub needed: HashSet<Name>,
    /// Those of `files` that are there only because a framework might look for them.
    pub spare: Vec<usize>,
}

/// The sources that some tests need, cut down to what they need of them.
pub fn cut_to(index: &TestIndex, tests: &[TestId]) -> io::Result<Tree> {
    let Cut { files, spare, .. } = cut(index, tests, &Breadth::Narrow)?;
    let named = files.into_iter().filter(|(number, _)| !spare.contains(number));
    Ok(named.map(|(number, file)| (index.files[number].path.clone(), file)).collect())
}

pub(super) fn cut(index: &TestIndex, tests: &[TestId], breadth: &Breadth) -> io::Result<Cut> {
    let Reachable { names: needed, used_in: named_files, .. } = Reachable::new(index, tests, &Breadth::Narrow, false);
    if matches!(breadth, Breadth::Whole) {
        let files: BTreeMap<_, _> = index.files.iter().map(|it| it.file.clone()).enumerate().collect();
        let spare = files.keys().copied().filter(|file| !named_files.contains_key(file)).collect();
        return Ok(Cut { files, needed, spare });
    }
    let reach = Reachable::new(index, tests, breadth, true);
    let mut files = BTreeMap::new();
    for (&number, used) in &reach.used_in {
        let file = &index.files[number];
        let mut edits = Vec::new();
        file.source.types.iter().for_each(|class| reach.delete_unkept(class, &mut edits));
        if edits.is_empty() {
            files.insert(number, file.file.clone());
            continue;
        }
        let imports = file.source.imports.iter().filter(|import| !import.is_wildcard);
        let unused = imports.filter(|import| !used.contains(&Name::of(java::simple_name(&import.path))));
        edits.extend(unused.map(|import| Edit::delete(import.range.clone())));
        files.insert(number, File::of(java::apply(&file.file.read()?, edits)));
    }
    Ok(Cut { files, needed, spare: Vec::new() })
}

struct Reachable<'a> {
    index: &'a TestIndex,
    is_wide: bool,
    helpers_whole: bool,
    /// For each of the tests that has no annotation known to us, the ones that it has.
    test_annotations: Vec<Vec<&'a String>>,
    names: HashSet<Name>,
    /// For each file reached, the names that its kept parts use.
    used_in: BTreeMap<usize, HashSet<Name>>,
    kept: HashSet<*const Declaration>,
}

impl<'a> Reachable<'a> {
    fn new(index: &'a TestIndex, tests: &[TestId], breadth: &Breadth, helpers_whole: bool) -> Self {
        let extra: &[String] = if let Breadth::Wide(classes) = breadth { classes } else { &[] };
        let classes = || tests.iter().map(TestId::class).chain(extra.iter().map(String::as_str));
        let names = classes().flat_map(|class| class.split(['.', '$'])).chain(tests.iter().map(TestId::method));
        let test_annotations = tests.iter().flat_map(|test| {
            let classes = index.with_bases(test.class()).into_iter();
            let members = classes.flat_map(|class| class.members.iter().map(move |member| (class, member)));
            members
                .filter(|(class, it)| it.name() == test.method() && java::role(class, it) == Role::Unknown)
                .map(|(_, method)| method.unknown_annotations().collect())
        });
        let mut reach = Self {
            test_annotations: test_annotations.collect(),
            index,
            is_wide: matches!(breadth, Breadth::Wide(_)),
            helpers_whole,
            names: names.map(Name::of).collect(),
            used_in: classes().filter_map(|class| index.file_of(class)).map(|file| (file, HashSet::new())).collect(),
            kept: HashSet::new(),
        };
        loop {
            let before = (reach.kept.len(), reach.used_in.len());
            for file in reach.used_in.keys().copied().collect::<Vec<_>>() {
                let source = &index.files[file].source;
                let is_whole = helpers_whole && !source.types.iter().any(|class| reach.has_tests(class));
                for class in &source.types {
                    if is_whole || class.is_public || reach.is_named(class) {
                        reach.keep(file, source, class);
                    }
                }
            }
            if before == (reach.kept.len(), reach.used_in.len()) {
                return reach;
            }
        }
    }

    /// A method that is annotated as one of the tests is, is a test too.
    fn role(&self, class: &Declaration, member: &Declaration) -> Role {
        let has_all = |annotations: &Vec<&String>| annotations.iter().all(|it| member.annotations.contains(it));
        match java::role(class, member) {
            Role::Unknown if self.test_annotations.iter().any(has_all) => Role::Test,
            role => role,
        }
    }

    fn has_tests(&self, declaration: &Declaration) -> bool {
        declaration.all().iter().any(|class| class.members.iter().any(|it| self.role(class, it) == Role::Test))
    }

    fn is_named(&self, declaration: &Declaration) -> bool {
        declaration.names.iter().any(|name| self.names.contains(&Name::of(name)))
    }

    fn keep(&mut self, file: usize, source: &JavaSource, declaration: &Declaration) {
        if self.kept.insert(declaration) {
            // A static import names a class that the code which uses it does not.
            let is_used = |path: &str| declaration.uses.contains(Name::of(java::simple_name(path)));
            let imports = source.imports.iter().filter(|import| import.is_wildcard || is_used(&import.path));
            let imported =
                imports.flat_map(|import| import.path.split('.')).filter(|part| part.starts_with(char::is_uppercase));
            for name in declaration.uses.iter().chain(imported.map(Name::of)) {
                self.names.insert(name);
                for found in self.index.resolve(source, name) {
                    self.used_in.entry(found).or_default();
                }
            }
            self.used_in.entry(file).or_default().extend(declaration.uses.iter());
        }
        let is_whole = self.helpers_whole && !self.has_tests(declaration);
        for member in &declaration.members {
            let is_wanted = match self.role(declaration, member) {
                Role::Fixture | Role::Unknown => true,
                Role::Test => self.is_named(member),
                Role::Helper if member.kind == Kind::Type && self.has_tests(member) => self.is_named(member),
                Role::Helper => is_whole || self.is_wide || self.is_named(member),
            };
            if is_wanted {
                self.keep(file, source, member);
            }
        }
    }

    fn delete_unkept(&self, declaration: &Declaration, edits: &mut Vec<Edit>) {
        if self.kept.contains(&std::ptr::from_ref(declaration)) {
            declaration.members.iter().for_each(|member| self.delete_unkept(member, edits));
        } else {
            edits.push(Edit::delete(declaration.range.clone()));
        }
    }
}
