//! The classes of one source set at one tree.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use crate::{
    git::{File, Tree},
    java::{ClassInfo, Name},
    model::Digest,
};

#[derive(Debug, Clone)]
pub struct Class {
    pub file: File,
    pub info: Arc<ClassInfo>,
}

impl Class {
    /// Its path within an output folder.
    pub fn path(&self) -> String {
        format!("{}.class", self.info.name.replace('.', "/"))
    }
}

/// A source file and what javac made of it.
#[derive(Debug)]
pub struct CompiledSource {
    pub source: File,
    pub classes: Vec<Class>,
}

pub type CompiledSources = BTreeMap<Arc<str>, Arc<CompiledSource>>;

/// Classes by their binary names.
pub type Classes = HashMap<Name, Class>;

pub(super) fn classes_of(units: &CompiledSources) -> Classes {
    units.values().flat_map(|unit| &unit.classes).map(|class| (Name::of(&class.info.name), class.clone())).collect()
}

#[derive(Debug)]
pub struct Compiled {
    /// Of the JDK, the options and the jars. Classes are only ever reused within one context.
    pub context: Digest,
    /// Of everything that it was made from.
    pub key: Digest,
    pub upstream: Upstream,
    pub units: CompiledSources,
    /// Those of `units`, and those that processors and weaves made or changed.
    pub classes: Classes,
    /// The whole output, by paths in the tree.
    pub files: Tree,
    /// Whether processors or weaves wrote any of it.
    pub has_extra: bool,
}

impl Compiled {
    /// Finds a class as a JVM would: here first, then along the class path.
    pub fn class(&self, name: Name) -> Option<&Class> {
        self.classes.get(&name).or_else(|| self.upstream.class(name))
    }
}

/// The compiled source sets on a class path, in its order.
#[derive(Debug, Clone, Default)]
pub struct Upstream(pub Vec<Arc<Compiled>>);

impl Upstream {
    pub fn class(&self, name: Name) -> Option<&Class> {
        self.0.iter().find_map(|set| set.classes.get(&name))
    }

    pub fn classes(&self) -> impl Iterator<Item = (&Name, &Class)> {
        self.0.iter().flat_map(|set| &set.classes)
    }

    pub fn is_same_as(&self, other: &Upstream) -> bool {
        self.0.iter().map(|set| set.key).eq(other.0.iter().map(|set| set.key))
    }
}
