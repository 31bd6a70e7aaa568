//! Which sources must be compiled again because the classes that they were compiled against changed?
//!
//! A source is stale if it both sees a changed class and spells the name of a changed member of it. That
//! covers new overloads and hiding as well as changed signatures. Constants are copied into their users
//! without a trace of their class, and a new class may shadow another, so for those the name is enough.

use std::collections::{HashMap, HashSet};

use super::{Class, Classes, CompiledSource, Upstream};
use crate::java::{self, ClassInfo, Name, Names};

#[derive(Debug, Default)]
pub struct ApiChange {
    /// By binary name.
    classes: HashMap<Name, ClassChange>,
    /// Names that make any source that spells them stale.
    anywhere: HashSet<Name>,
}

#[derive(Debug)]
struct ClassChange {
    simple_name: Name,
    /// None if the class changed in a way that may matter to anything that sees it.
    members: Option<Vec<Name>>,
}

impl ApiChange {
    pub fn between(old: &Classes, new: &Classes) -> Self {
        Self::of(old.iter().chain(new.iter()), |name| old.get(&name), |name| new.get(&name))
    }

    pub fn between_upstreams(old: &Upstream, new: &Upstream) -> Self {
        if old.is_same_as(new) {
            return Self::default();
        }
        Self::of(old.classes().chain(new.classes()), |name| old.class(name), |name| new.class(name))
    }

    fn of<'a>(
        all: impl Iterator<Item = (&'a Name, &'a Class)>,
        old: impl Fn(Name) -> Option<&'a Class>,
        new: impl Fn(Name) -> Option<&'a Class>,
    ) -> Self {
        let mut change = Self::default();
        for (&name, class) in all {
            let old = old(name).map(|class| &*class.info);
            let new = new(name).map(|class| &*class.info);
            if old.map(|info| info.reflection) == new.map(|info| info.reflection) || change.classes.contains_key(&name)
            {
                continue;
            }
            let simple_name = Name::of(java::simple_name(&class.info.name));
            let members = match (old, new) {
                (Some(old), Some(new)) => change.changed_members(old, new, simple_name),
                _ => {
                    change.anywhere.insert(simple_name);
                    let constants = class.info.fields.iter().filter(|field| field.is_constant && !field.is_hidden);
                    change.anywhere.extend(constants.map(|field| Name::of(&field.name)));
                    None
                }
            };
            if members.as_ref().is_none_or(|members| !members.is_empty()) {
                change.classes.insert(name, ClassChange { simple_name, members });
            }
        }
        change
    }

    fn changed_members(&mut self, old: &ClassInfo, new: &ClassInfo, simple_name: Name) -> Option<Vec<Name>> {
        let mut is_whole = old.header != new.header;
        let mut names = Vec::new();
        for (this, other) in [(old, new), (new, old)] {
            let same: HashSet<u64> = other.members().map(|member| member.declaration).collect();
            for member in this.members().filter(|member| !same.contains(&member.declaration)) {
                // Even a private field hides an inherited one.
                if member.is_hidden && member.descriptor.starts_with('(') {
                    continue;
                }
                let name = if &*member.name == "<init>" { simple_name } else { Name::of(&member.name) };
                // A lambda implements an interface's method without naming it.
                is_whole |= this.is_interface && member.is_abstract;
                self.anywhere.extend((member.is_constant && !member.is_hidden).then_some(name));
                names.push(name);
            }
        }
        if old.supertypes != new.supertypes {
            // Other constants are inherited now.
            self.anywhere.insert(simple_name);
        }
        (!is_whole).then_some(names)
    }

    pub fn is_empty(&self) -> bool {
        self.classes.is_empty()
    }

    /// Whether a class or member by one of these names changed.
    pub fn concerns(&self, names: &Names) -> bool {
        let of_classes =
            self.classes.values().flat_map(|class| class.members.iter().flatten().chain([&class.simple_name]));
        of_classes.chain(&self.anywhere).any(|name| names.contains(*name))
    }

    /// Prepares to test sources that can see the given classes.
    pub fn reach<'a>(&'a self, visible: impl Iterator<Item = &'a Class>) -> AffectedApi<'a> {
        let mut subclasses: HashMap<Name, Vec<&ClassInfo>> = HashMap::new();
        for class in visible {
            class
                .info
                .supertypes
                .iter()
                .for_each(|parent| subclasses.entry(Name::of(parent)).or_default().push(&class.info));
        }
        let mut heirs = Vec::new();
        for (&name, change) in &self.classes {
            let mut queue = vec![(name, change.simple_name)];
            let mut seen = HashSet::from([name]);
            while let Some((class, simple_name)) = queue.pop() {
                heirs.push(Heir { class, simple_name, change });
                let below = subclasses.get(&class).into_iter().flatten();
                let below = below.map(|info| (Name::of(&info.name), Name::of(java::simple_name(&info.name))));
                queue.extend(below.filter(|(name, _)| seen.insert(*name)));
            }
        }
        AffectedApi { anywhere: &self.anywhere, heirs }
    }
}

/// A changed class, or one that inherits from it.
struct Heir<'a> {
    class: Name,
    simple_name: Name,
    change: &'a ClassChange,
}

pub struct AffectedApi<'a> {
    anywhere: &'a HashSet<Name>,
    heirs: Vec<Heir<'a>>,
}

impl AffectedApi<'_> {
    /// `spelled` are the identifiers of the unit's source.
    pub fn makes_stale(&self, unit: &CompiledSource, spelled: &Names) -> bool {
        let infos = || unit.classes.iter().map(|class| &class.info);
        let own: Vec<Name> = infos().map(|info| Name::of(&info.name)).collect();
        let uses = |name: &Name| spelled.contains(*name) || infos().any(|info| info.uses.contains(*name));
        // Lombok writes a method for each that a delegate has.
        let delegates = spelled.contains(Name::of("Delegate"));
        self.anywhere.iter().any(|name| spelled.contains(*name))
            || self.heirs.iter().any(|heir| {
                let sees = spelled.contains(heir.simple_name) || infos().any(|info| info.mentions.contains(heir.class));
                // A subclass may need bridges, or have abstract methods to implement, whatever it spells.
                own.contains(&heir.class)
                    || sees && heir.change.members.as_ref().is_none_or(|members| delegates || members.iter().any(uses))
            })
    }
}
