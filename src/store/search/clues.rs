//! The exact names by which a stack trace finds a regression. As words, `com.acme.Main.main` would match any `src/main`.

use std::{collections::BTreeSet, fmt};

use super::trace::{Method, simple_name};
use crate::model::{Record, Side, Version};

#[derive(Clone, Copy)]
pub(super) enum ClueKind {
    /// `Class.method` and `pkg.Class.method` of a test.
    Test,
    /// `pkg.Class.method` of a critical line, or where the failure was thrown.
    Faulty,
    /// `pkg.Class.method`
    Changed,
    /// `pkg.Class` of a changed file or of a test.
    Class,
    /// An exception's simple name.
    Thrown,
}

impl ClueKind {
    /// The term in the index.
    pub fn of(self, name: impl fmt::Display) -> String {
        format!("{}:{name}", self as u8)
    }
}

pub(super) fn clues(record: &Record) -> BTreeSet<String> {
    let mut clues = BTreeSet::new();
    for test in &record.tests {
        let test = Method { class: test.class().to_owned(), name: test.method().to_owned() };
        clues.extend([test.simple(), test.qualified()].map(|name| ClueKind::Test.of(name)));
        clues.insert(ClueKind::Class.of(test.outer_class()));
    }
    for signature in [Version::Ric, Version::Buggy].iter().filter_map(|version| record.verdicts[*version].signature()) {
        let causes = signature.causes.iter().map(|cause| (&cause.exception, &cause.frame));
        for (exception, frame) in causes.chain([(&signature.exception, &signature.frame)]) {
            clues.insert(ClueKind::Thrown.of(simple_name(exception)));
            clues.extend(frame.as_deref().and_then(Method::parse).map(|frame| ClueKind::Faulty.of(frame.qualified())));
        }
    }
    for change in Side::ALL.map(|side| record.change(side)) {
        let classes: Vec<_> = change.paths.iter().filter_map(|path| class_of(path)).collect();
        clues.extend(classes.iter().map(|class| ClueKind::Class.of(class)));
        for (kind, methods) in [(ClueKind::Changed, &change.methods), (ClueKind::Faulty, &change.critical_methods)] {
            for method in methods {
                let owners = classes.iter().filter(|class| method.split('.').next() == Some(simple_name(class)));
                clues.extend(owners.map(|class| kind.of(format_args!("{class}.{}", simple_name(method)))));
            }
        }
    }
    clues
}

/// `pkg.Class` of a source file, by the usual layouts of projects.
fn class_of(path: &str) -> Option<String> {
    let names: Vec<_> = path.strip_suffix(".java")?.split('/').collect();
    let root = names.iter().position(|name| *name == "src").map_or(0, |src| src + 1);
    let is_source_set = |name: &str| ["main", "test", "tests"].contains(&name);
    let package = match &names[root..] {
        [_, language, rest @ ..] if language.starts_with("java") && !rest.is_empty() => rest,
        [first, rest @ ..] if (*first == "java" || is_source_set(first)) && !rest.is_empty() => rest,
        all => all,
    };
    Some(package.join("."))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_class_is_named_by_the_folders_below_its_source_root() {
        for root in ["core/src/main/java", "src/it/java11", "src/java", "src/test", "src", "test"] {
            assert_eq!(super::class_of(&format!("{root}/org/acme/Pool.java")).unwrap(), "org.acme.Pool", "{root}");
        }
    }
}
