//! Which declarations of a class can matter to a test that loaded it?

use std::collections::HashSet;

use crate::java::{ClassInfo, ClassMember, Name};

/// Methods that the JDK calls on any object.
const OBJECT_METHODS: [&str; 5] = ["toString", "equals", "hashCode", "clone", "finalize"];

/// How far a class was inspected by reflection.
#[derive(Clone, Copy)]
pub enum Inspection<'a> {
    None,
    Reflected,
    /// It is the test's own class or a base of it. The framework inspects everything, but other tests do not matter.
    TestClass {
        is_sibling: &'a dyn Fn(&ClassMember) -> bool,
    },
}

/// How a test used one class.
pub struct ClassUsage<'a> {
    /// Whether the test ran a method of the class.
    pub ran: &'a dyn Fn(&ClassMember) -> bool,
    /// The signatures of the methods that it ran in any class. A class that comes to declare one may take over its calls.
    pub signatures: &'a HashSet<Name>,
    pub inspection: Inspection<'a>,
    /// Whether the class is among [`classes_extending_libraries`].
    pub extends_library: bool,
}

impl ClassUsage<'_> {
    /// A checksum of all that matters but the bodies of methods. It is a sum, so that the order of members matters only
    /// to reflection.
    pub fn declarations_checksum(&self, class: &ClassInfo) -> u64 {
        let matters = |method: &&ClassMember| {
            // A method that did not run matters only by being there: it may take over calls that went
            // to an inherited one. Which of a library's methods ran, we do not see.
            let may_override_unseen = !method.is_static
                && !method.is_hidden
                && &*method.name != "<init>"
                && (self.extends_library || OBJECT_METHODS.contains(&&*method.name));
            match self.inspection {
                _ if (self.ran)(method) => true,
                Inspection::TestClass { is_sibling } => !is_sibling(method),
                // A static initialiser runs without being called.
                _ => may_override_unseen || self.signatures.contains(&method.signature) || &*method.name == "<clinit>",
            }
        };
        let is_uninspected = matches!(self.inspection, Inspection::None);
        let fields = class.fields.iter().filter(|field| !(is_uninspected && field.is_constant));
        let start = if matches!(self.inspection, Inspection::Reflected) { class.reflection } else { class.header };
        fields
            .chain(class.methods.iter().filter(matters))
            .map(|member| member.declaration)
            .fold(start, u64::wrapping_add)
    }
}

/// The classes whose methods may override a library's: each loaded one that extends a library's type, and all that it
/// inherits from. `find` gives the project's classes.
pub fn classes_extending_libraries<'c>(
    loaded: impl Iterator<Item = Name>,
    find: impl Fn(Name) -> Option<&'c ClassInfo>,
) -> HashSet<Name> {
    let mut classes = HashSet::new();
    for class in loaded.filter(|class| find(*class).is_some()) {
        let mut hierarchy = vec![class];
        let mut next = 0;
        while let Some(&name) = hierarchy.get(next) {
            let parents = find(name).into_iter().flat_map(|class| &class.supertypes);
            for parent in parents.filter(|parent| *parent != "java.lang.Object").map(|parent| Name::of(parent)) {
                if !hierarchy.contains(&parent) {
                    hierarchy.push(parent);
                }
            }
            next += 1;
        }
        if hierarchy.iter().any(|name| find(*name).is_none()) {
            classes.extend(hierarchy);
        }
    }
    classes
}
