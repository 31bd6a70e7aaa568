//! Which declarations of a class can matter to a test that loaded it?

use std::collections::HashSet;

use crate::java::{ClassInfo, ClassMember, Name};

/// Methods that the JDK calls on any object.
const OBJECT_METHODS: [&str; 5] = ["toString", "equals", "hashCode", "clone", "finalize"];

/// How much of a class was looked at.
#[derive(Clone, Copy)]
pub enum Sight<'a> {
    Plain,
    Reflected,
    /// The test's own class or a base of it. Its framework looks at everything, but siblings do not matter.
    Own {
        is_sibling: &'a dyn Fn(&ClassMember) -> bool,
    },
}

/// What a test had to do with one class.
pub struct Contact<'a> {
    pub ran: &'a dyn Fn(&ClassMember) -> bool,
    /// Of the methods that it ran, in whatever class. A class that comes to declare one may take over its calls.
    pub signatures: &'a HashSet<Name>,
    pub sight: Sight<'a>,
    /// Whether the class is among those of [`library_kin`].
    pub meets_library: bool,
}

impl Contact<'_> {
    /// A checksum of all that matters but the bodies of methods. It sums, so that the order of members matters only
    /// to reflection.
    pub fn outline(&self, class: &ClassInfo) -> u64 {
        let matters = |method: &&ClassMember| {
            // A method that did not run matters only by being there: it may take over calls that went
            // to an inherited one. Which of a library's methods ran, we do not see.
            let may_override_unseen = !method.is_static
                && !method.is_hidden
                && &*method.name != "<init>"
                && (self.meets_library || OBJECT_METHODS.contains(&&*method.name));
            match self.sight {
                _ if (self.ran)(method) => true,
                Sight::Own { is_sibling } => !is_sibling(method),
                // A static initialiser runs without being called.
                _ => may_override_unseen || self.signatures.contains(&method.signature) || &*method.name == "<clinit>",
            }
        };
        let is_plain = matches!(self.sight, Sight::Plain);
        let fields = class.fields.iter().filter(|field| !(is_plain && field.is_constant));
        let start = if matches!(self.sight, Sight::Reflected) { class.reflection } else { class.header };
        fields
            .chain(class.methods.iter().filter(matters))
            .map(|member| member.declaration)
            .fold(start, u64::wrapping_add)
    }
}

/// The classes whose methods may stand in for a library's: each loaded one that extends a library's type, and all that it
/// inherits from. `find` gives the project's classes.
pub fn library_kin<'c>(
    loaded: impl Iterator<Item = Name>,
    find: impl Fn(Name) -> Option<&'c ClassInfo>,
) -> HashSet<Name> {
    let mut kin = HashSet::new();
    for class in loaded.filter(|class| find(*class).is_some()) {
        let (mut lineage, mut next) = (vec![class], 0);
        while let Some(&name) = lineage.get(next) {
            let parents = find(name).into_iter().flat_map(|class| &class.supertypes);
            for parent in parents.filter(|parent| *parent != "java.lang.Object").map(|parent| Name::of(parent)) {
                lineage.extend((!lineage.contains(&parent)).then_some(parent));
            }
            next += 1;
        }
        if lineage.iter().any(|name| find(*name).is_none()) {
            kin.extend(lineage);
        }
    }
    kin
}
