//! Can a change affect a test? Only if it alters something that the test touched when it last ran.

mod ran;

use std::{
    collections::{BTreeSet, HashSet},
    hash::{DefaultHasher, Hash, Hasher},
};

pub use ran::Ran;

use crate::{
    build::Compiled,
    git::{self, Tree},
    java::{ClassInfo, Name},
    jvm::Touched,
};

/// Methods that the JDK calls on any object.
const OBJECT_METHODS: [&str; 5] = ["toString", "equals", "hashCode", "clone", "finalize"];

/// What one or more runs of a test touched.
#[derive(Debug, Clone, Default)]
pub struct Footprint {
    classes: BTreeSet<Name>,
    reflected: HashSet<Name>,
    /// Each as its class and its signature.
    methods: HashSet<(Name, Name)>,
    /// Of the methods that ran, in whatever class. A class that comes to declare one may take over its calls.
    signatures: HashSet<Name>,
    /// Paths in the tree that were read, listed or looked for.
    pub files: BTreeSet<String>,
    pub starts_threads: bool,
    /// Something went unseen, so any change may matter.
    pub is_open: bool,
}

/// Equal states of one footprint mean that the test would do the same again.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct State(u64);

impl Footprint {
    pub fn add(&mut self, touched: Option<&Touched>) {
        let Some(touched) = touched else {
            self.is_open = true;
            return;
        };
        self.classes.extend(touched.classes.iter().map(|class| Name::of(class)));
        self.reflected.extend(touched.reflected.iter().map(|class| Name::of(class)));
        for (class, signature) in touched.methods.iter().filter_map(|method| method.split_once(' ')) {
            let signature = Name::of(signature);
            self.methods.insert((Name::of(class), signature));
            self.signatures.insert(signature);
        }
        self.files.extend(touched.files.iter().cloned());
        self.starts_threads |= touched.threads;
        self.is_open |= !touched.complete;
    }

    pub fn has_class(&self, class: &str) -> bool {
        self.classes.contains(&Name::of(class))
    }

    /// The names of the class's methods that ran.
    pub fn methods_of<'a>(&'a self, class: &'a ClassInfo) -> impl Iterator<Item = &'a str> {
        let name = Name::of(&class.name);
        class
            .methods
            .iter()
            .filter(move |method| self.methods.contains(&(name, method.signature)))
            .map(|method| &*method.name)
    }

    /// The state of all that was touched. `layout` is the project with its outputs in place, and `tests`
    /// leads to every class in them.
    pub fn state(&self, tests: &Compiled, layout: &Tree) -> State {
        let mut hasher = DefaultHasher::new();
        if self.is_open {
            layout.digest().hash(&mut hasher);
            return State(hasher.finish());
        }
        for &name in &self.classes {
            tests.class(name).map(|class| self.class_state(name, &class.info, tests)).hash(&mut hasher);
        }
        for path in &self.files {
            layout.get(path).map(|file| (file.id, file.mode)).hash(&mut hasher);
            let mut last = None;
            for child in layout.under(path).filter_map(|(below, _)| git::relative(path, below)?.split('/').next()) {
                if last.replace(child) != Some(child) {
                    child.hash(&mut hasher);
                }
            }
        }
        State(hasher.finish())
    }

    /// Sums, so that the order of members matters only to reflection.
    fn class_state(&self, name: Name, class: &ClassInfo, tests: &Compiled) -> u64 {
        let mut state = if self.reflected.contains(&name) { class.reflection } else { class.header };
        let fields = class.fields.iter().filter(|field| !field.is_constant);
        state = fields.fold(state, |state, field| state.wrapping_add(field.declaration));
        let extends_library = extends_library(class, tests, 0);
        for method in &class.methods {
            if self.methods.contains(&(name, method.signature)) {
                state = state.wrapping_add(crate::java::checksum((method.declaration, method.body)));
                continue;
            }
            // A method that did not run matters only by being there: it may take over calls that went
            // to an inherited one. Which of a library's methods ran, we do not see.
            let may_override_unseen = !method.is_static
                && !method.is_hidden
                && &*method.name != "<init>"
                && (extends_library || OBJECT_METHODS.contains(&&*method.name));
            // A static initialiser runs without being called.
            if may_override_unseen || self.signatures.contains(&method.signature) || &*method.name == "<clinit>" {
                state = state.wrapping_add(method.declaration);
            }
        }
        state
    }
}

fn extends_library(class: &ClassInfo, tests: &Compiled, depth: usize) -> bool {
    let mut supertypes = class.supertypes.iter().filter(|name| *name != "java.lang.Object");
    supertypes.any(|name| {
        tests.class(Name::of(name)).is_none_or(|parent| depth > 64 || extends_library(&parent.info, tests, depth + 1))
    })
}
