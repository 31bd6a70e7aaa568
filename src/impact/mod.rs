//! Can a change affect a test? Only if it alters something that the test touched when it last ran.

mod outline;
mod ran;
mod statements;

use std::{
    collections::{BTreeSet, HashSet},
    hash::{DefaultHasher, Hash, Hasher},
};

pub use outline::{Contact, Sight, library_kin};
pub use ran::Ran;
pub use statements::Edit;

use crate::{
    build::Compiled,
    git::{self, ContentId, Tree},
    java::{self, ClassInfo, ClassMember, Name},
    jvm::Touched,
    model::FileMode,
};

/// As many as Linux follows in one path.
const MAX_LINKS: usize = 40;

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

impl State {
    pub fn of(value: impl Hash) -> Self {
        Self(java::checksum(value))
    }
}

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
        let find = |name| tests.class(name).map(|class| &*class.info);
        let kin = library_kin(self.classes.iter().copied(), find);
        for &name in &self.classes {
            let state = find(name).map(|class| {
                let ran = |method: &ClassMember| self.methods.contains(&(name, method.signature));
                let contact = Contact {
                    ran: &ran,
                    signatures: &self.signatures,
                    sight: self.sight(name),
                    meets_library: kin.contains(&name),
                };
                let bodies = class.methods.iter().filter(|method| ran(method));
                let bodies = bodies.map(|method| java::checksum((method.signature, method.body)));
                bodies.fold(contact.outline(class), u64::wrapping_add)
            });
            state.hash(&mut hasher);
        }
        self.files.iter().for_each(|path| file_state(layout, path).hash(&mut hasher));
        State(hasher.finish())
    }

    fn sight(&self, class: Name) -> Sight<'static> {
        if self.reflected.contains(&class) { Sight::Reflected } else { Sight::Plain }
    }
}

/// What a test that reads, lists or looks for this path can learn.
pub fn file_state(layout: &Tree, path: &str) -> (Option<(ContentId, u8)>, Name) {
    let path = &*resolve(layout, path);
    let mut children: Vec<_> =
        layout.under(path).filter_map(|(below, _)| git::relative(path, below)?.split('/').next()).collect();
    children.dedup();
    (layout.get(path).map(|file| (file.id, file.mode as u8)), Name::of(&children.join("/")))
}

/// Where the links of the tree lead a path.
fn resolve(layout: &Tree, path: &str) -> String {
    let (mut resolved, mut links) = (String::new(), 0);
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
