//! What did an edit of a Java file change? This is told from the two sources alone, without compiling.

use std::{collections::HashSet, io};

use crate::{
    git::FileChange,
    java::{self, Declaration, Import, JavaSource, Kind, Name, Sources},
};

#[derive(Debug, Default, PartialEq, Eq)]
pub struct SourceEdit {
    /// The methods whose bodies alone changed. A constructor has the name of its class.
    pub bodies: Vec<Name>,
    /// The types and members that were added, removed or declared otherwise.
    pub declarations: Vec<Name>,
    /// Whether it changed more than bodies.
    pub changes_members: bool,
    /// Whether it may change classes that never load this one, as a constant does, which the compiler copies.
    pub is_far_reaching: bool,
}

impl SourceEdit {
    /// A file that is added or deleted counts as an edit of an empty one.
    pub fn of_change(change: &FileChange, sources: &Sources) -> io::Result<Self> {
        let [old, new] = [&change.old, &change.new].map(|file| file.as_ref().map(|file| sources.get(file)).transpose());
        Ok(Self::between(&old?.unwrap_or_default(), &new?.unwrap_or_default()))
    }

    pub fn between(old: &JavaSource, new: &JavaSource) -> Self {
        if old.checksum == new.checksum {
            return Self::default();
        }
        let [before, after] = [old, new].map(|source| Vec::from_iter(source.declarations()));
        let heads = |all: &[&Declaration]| Vec::from_iter(all.iter().map(|it| (it.head, it.members.len())));
        let names_differ = old.package != new.package || imports_shadow(old, new) || imports_shadow(new, old);
        let is_far_reaching = names_differ || far_reaching(&before) != far_reaching(&after);
        let changes_members = is_far_reaching || heads(&before) != heads(&after);
        let mut edit = Self { changes_members, is_far_reaching, ..Self::default() };
        if !changes_members {
            let changed = before.iter().zip(&after).filter(|(old, new)| old.checksum != new.checksum);
            edit.bodies.extend(changed.map(|(method, _)| Name::of(method.name())));
            return edit;
        }
        for (these, others) in [(&before, &after), (&after, &before)] {
            let heads: HashSet<_> = others.iter().map(|it| it.head).collect();
            let checksums: HashSet<_> = others.iter().map(|it| it.checksum).collect();
            for changed in these.iter().filter(|it| names_differ || !checksums.contains(&it.checksum)) {
                let is_body = !names_differ && heads.contains(&changed.head);
                let list = if is_body { &mut edit.bodies } else { &mut edit.declarations };
                list.extend(changed.names.iter().map(|name| Name::of(name)));
            }
        }
        for list in [&mut edit.bodies, &mut edit.declarations] {
            list.sort_unstable();
            list.dedup();
        }
        edit
    }

    /// The names of all that it changed.
    pub fn names(&self) -> impl Iterator<Item = Name> {
        self.bodies.iter().chain(&self.declarations).copied()
    }
}

/// The checksums of the headings of types, and of the fields that may be constants.
fn far_reaching(declarations: &[&Declaration]) -> Vec<u64> {
    let types = declarations.iter().filter(|it| it.kind == Kind::Type);
    let with_constants = types.flat_map(|class| {
        let fields = class.members.iter().filter(|it| it.kind == Kind::Field && (it.is_static || class.is_abstract));
        fields.chain([*class])
    });
    with_constants.map(|it| it.checksum).collect()
}

/// Whether an import that only `source` has may give another meaning to a name that `other` has too.
fn imports_shadow(source: &JavaSource, other: &JavaSource) -> bool {
    let is_shared = |import: &&Import| {
        other.imports.iter().any(|it| (&it.path, it.is_wildcard) == (&import.path, import.is_wildcard))
    };
    let mut own = source.imports.iter().filter(|import| !is_shared(import));
    own.any(|import| import.is_wildcard || other.names.contains(Name::of(java::simple_name(&import.path))))
}

#[cfg(test)]
mod tests {
    use super::*;

    const CODE: &str = "import a.List; class C { static final int N = 1; int n; C() {} int f(List x) { return 1; } }";

    fn edit(replacements: &[(&str, &str)]) -> SourceEdit {
        let edited = replacements.iter().fold(CODE.to_owned(), |code, (old, new)| code.replace(old, new));
        SourceEdit::between(&JavaSource::parse(CODE.as_bytes()), &JavaSource::parse(edited.as_bytes()))
    }

    #[test]
    fn a_body_with_its_new_import_is_only_that_body() {
        assert_eq!(edit(&[("int n;", "/** Counts. */ int n;")]), SourceEdit::default());
        let body = |name| SourceEdit { bodies: vec![Name::of(name)], ..SourceEdit::default() };
        assert_eq!(edit(&[("return 1", "return Set.SIZE"), ("class", "import a.Set; class")]), body("f"));
        assert_eq!(edit(&[("C() {}", "C() { n = 1; }")]), body("C"));
    }

    #[test]
    fn members_matter_to_who_loads_the_class_and_constants_to_all() {
        let reach = |old, new| Some(edit(&[(old, new)])).map(|edit| (edit.changes_members, edit.is_far_reaching));
        for (old, new) in [("int n;", "int n = 2;"), ("int f", "long f"), ("C() {}", "C() {} static {}")] {
            assert_eq!(reach(old, new), Some((true, false)), "{new}");
        }
        for (old, new) in [("N = 1", "N = 2"), ("class C", "class C extends B"), ("a.List", "b.List")] {
            assert_eq!(reach(old, new), Some((true, true)), "{new}");
        }
        assert_eq!(edit(&[("int f", "int g() {} int f")]).declarations, [Name::of("g")]);
    }
}
