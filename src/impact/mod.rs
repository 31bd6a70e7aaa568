//! Can a change affect a test? Only if it alters something that the test touched when it last ran.

mod source_coverage;
mod source_edit;
mod statements;
mod usage;

use std::{
    collections::{BTreeSet, HashSet},
    hash::{DefaultHasher, Hash, Hasher},
};

pub use source_coverage::SourceCoverage;
pub use source_edit::SourceEdit;
pub use statements::MethodEdit;
pub use usage::{ClassUsage, Inspection, classes_extending_libraries};

use crate::{
    build::Compiled,
    git::{self, ContentId, Tree},
    java::{self, ClassInfo, ClassMember, Name},
    jvm::Recording,
    model::FileMode,
};

/// How many symbolic links are followed in one path. Linux has the same limit.
const MAX_LINKS: usize = 40;

/// What one or more runs of a test touched.
#[derive(Debug, Clone, Default)]
pub struct Footprint {
    classes: BTreeSet<Name>,
    reflected: HashSet<Name>,
    /// The methods that ran, each as its class and its signature.
    methods: HashSet<(Name, Name)>,
    /// The signatures of those methods. A class that comes to declare one may take over its calls.
    signatures: HashSet<Name>,
    /// Paths in the tree that were read, listed or looked for.
    pub files: BTreeSet<String>,
    /// Whether something was not recorded, so that any change may matter.
    pub is_open: bool,
}

/// A checksum of all that a footprint covers in one version. If two are equal, the test would do the same again.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct FootprintState(u64);

impl FootprintState {
    pub fn of(value: impl Hash) -> Self {
        Self(java::checksum(value))
    }
}

impl Footprint {
    /// Adds what one run touched. A run without a recording may have touched anything.
    pub fn add(&mut self, recording: Option<&Recording>) {
        let Some(recording) = recording else {
            self.is_open = true;
            return;
        };
        self.classes.extend(recording.classes.iter().map(|class| Name::of(class)));
        self.reflected.extend(recording.reflected.iter().map(|class| Name::of(class)));
        for (class, signature) in recording.spectrum.methods() {
            self.methods.insert((class, signature));
            self.signatures.insert(signature);
        }
        self.files.extend(recording.files.iter().cloned());
        self.is_open |= !recording.is_complete;
    }

    /// Whether a class was loaded, or looked for.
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
    pub fn state(&self, tests: &Compiled, layout: &Tree) -> FootprintState {
        let mut hasher = DefaultHasher::new();
        if self.is_open {
            layout.digest().hash(&mut hasher);
            return FootprintState(hasher.finish());
        }
        let find = |name| tests.class(name).map(|class| &*class.info);
        let extending_libraries = classes_extending_libraries(self.classes.iter().copied(), find);
        for &name in &self.classes {
            let state = find(name).map(|class| {
                let ran = |method: &ClassMember| self.methods.contains(&(name, method.signature));
                let usage = ClassUsage {
                    ran: &ran,
                    signatures: &self.signatures,
                    inspection: self.inspection(name),
                    extends_library: extending_libraries.contains(&name),
                };
                let bodies = class.methods.iter().filter(|method| ran(method));
                let bodies = bodies.map(|method| java::checksum((method.signature, method.body)));
                bodies.fold(usage.declarations_checksum(class), u64::wrapping_add)
            });
            state.hash(&mut hasher);
        }
        self.files.iter().for_each(|path| file_state(layout, path).hash(&mut hasher));
        FootprintState(hasher.finish())
    }

    fn inspection(&self, class: Name) -> Inspection<'static> {
        if self.reflected.contains(&class) { Inspection::Reflected } else { Inspection::None }
    }
}

/// Whether a method that ran reads the clock or draws a random number.
pub fn uses_chance(recording: &Recording, tests: &Compiled) -> bool {
    recording.classes.iter().map(|class| Name::of(class)).any(|name| {
        let mut methods = tests.class(name).into_iter().flat_map(|class| &class.info.methods);
        methods
            .any(|method| method.uses_chance && recording.spectrum.methods().any(|it| it == (name, method.signature)))
    })
}

/// What a test that reads, lists or looks for this path can learn.
pub fn file_state(layout: &Tree, path: &str) -> (Option<(ContentId, u8)>, Name) {
    let path = &*resolve(layout, path);
    let mut children: Vec<_> =
        layout.under(path).filter_map(|(below, _)| git::relative(path, below)?.split('/').next()).collect();
    children.dedup();
    (layout.get(path).map(|file| (file.id, file.mode as u8)), Name::of(&children.join("/")))
}

/// A path with the tree's symbolic links resolved.
pub fn resolve(layout: &Tree, path: &str) -> String {
    let mut resolved = String::new();
    let mut links = 0;
    let mut parts: Vec<_> = path.rsplit('/').map(str::to_owned).collect();
    while let Some(part) = parts.pop() {
        let next = git::join(&resolved, &part);
        let link = layout.get(&next).filter(|file| file.mode == FileMode::Symlink && links < MAX_LINKS);
        match (&*part, link.and_then(|link| String::from_utf8(link.read().ok()?).ok())) {
            ("" | ".", _) => {}
            ("..", _) => resolved.truncate(git::split(&resolved).0.len()),
            (_, Some(target)) if !target.starts_with('/') => {
                links += 1;
                parts.extend(target.rsplit('/').map(str::to_owned));
            }
            _ => resolved = next,
        }
    }
    resolved
}
