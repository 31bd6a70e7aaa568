//! What is in a Java file? Sources, parsed by tree-sitter, and class files, parsed by cafebabe.

mod class;
mod code;
mod edit;
mod methods;
mod roles;
mod source;
mod tokens;
mod uses;

use std::hash::{DefaultHasher, Hash, Hasher};

pub use class::{ClassInfo, ClassMember};
pub use code::{Code, Place, Statement, code_of};
pub use edit::{Edit, apply};
pub use methods::name_methods;
pub use roles::{Role, is_test_path, other_language, role, subject_of};
pub use source::{Declaration, Import, JavaSource, Kind, Sources, Word, is_well_formed, words};
pub use tokens::{Token, TokenKind, tokens};
pub use uses::{Operation, methods_by_line};

/// A checksum for comparing things within this process. It is never stored.
pub fn checksum(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// A name, reduced to what is needed to look it up in a set. Records of tests store it, so it is FNV-1a for good.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
pub struct Name(u64);

impl Name {
    pub fn of(text: &str) -> Self {
        Self::of_bytes(text.as_bytes())
    }

    pub fn of_bytes(text: &[u8]) -> Self {
        Self(
            text.iter()
                .fold(0xcbf2_9ce4_8422_2325, |hash, byte| (hash ^ u64::from(*byte)).wrapping_mul(0x100_0000_01b3)),
        )
    }
}

/// A set of names that is small and quick to search.
#[derive(Debug, Clone, Default)]
pub struct Names(Box<[Name]>);

impl Names {
    pub fn contains(&self, name: Name) -> bool {
        self.0.binary_search(&name).is_ok()
    }

    pub fn iter(&self) -> impl Iterator<Item = Name> {
        self.0.iter().copied()
    }
}

impl FromIterator<Name> for Names {
    fn from_iter<I: IntoIterator<Item = Name>>(names: I) -> Self {
        let mut names: Vec<_> = names.into_iter().collect();
        names.sort_unstable();
        names.dedup();
        Self(names.into())
    }
}

/// `pkg/Outer.java` of `pkg.Outer$Inner`.
pub fn source_file_of(class: &str) -> String {
    format!("{}.java", class.split('$').next().unwrap_or(class).replace('.', "/"))
}

/// `Inner` of `pkg.Outer$Inner`.
pub fn simple_name(class: &str) -> &str {
    class.rsplit(['.', '$']).next().unwrap_or(class)
}

/// `pkg` of `pkg.Outer$Inner`.
pub fn package_of(class: &str) -> &str {
    class.rsplit_once('.').map_or("", |(package, _)| package)
}

/// A name within a package, which may be the unnamed one.
pub fn qualify(package: &str, name: &str) -> String {
    if package.is_empty() { name.to_owned() } else { format!("{package}.{name}") }
}
