//! Which imports does a test need, in a class that was written without it?

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::{TestCandidate, host::HostClass};
use crate::{
    java::{self, JavaSource, Name, TokenKind},
    model::Framework,
};

/// What a class that extends JUnit 3's `TestCase` inherits.
const INHERITED: [&str; 8] =
    ["assertEquals", "assertTrue", "assertFalse", "assertNull", "assertNotNull", "assertSame", "assertNotSame", "fail"];
/// The packages of test frameworks. A model imports the one that it knows best, which may not be the host's.
const FRAMEWORKS: [&str; 3] = ["org.junit.", "junit.", "org.testng."];

/// What simple names stand for in a project.
#[derive(Default)]
pub(super) struct KnownNames {
    /// Its classes, top-level and nested.
    declared: HashMap<String, BTreeSet<String>>,
    /// How many of its tests, and how many of its other sources, have each import.
    imported: HashMap<String, BTreeMap<String, [usize; 2]>>,
}

impl KnownNames {
    pub fn learn(&mut self, source: &JavaSource, is_test: bool) {
        for (name, class) in source.classes().into_iter().filter(|(name, class)| class.is_public || !name.contains('$'))
        {
            self.declared.entry(class.name().into()).or_default().insert(name.replace('$', "."));
        }
        for import in source.imports.iter().filter(|import| !import.is_wildcard) {
            let line = format!("{}{}", if import.is_static { "static " } else { "" }, import.path);
            let counts = self.imported.entry(last_name(&import.path).into()).or_default().entry(line).or_default();
            counts[usize::from(!is_test)] += 1;
        }
    }

    /// What to import so that `code`, which is the candidate as it will stand in the host, compiles.
    pub fn missing(&self, code: &str, candidate: &TestCandidate, host: &HostClass) -> BTreeSet<String> {
        let mut tokens = java::tokens(code.as_bytes()).unwrap_or_default();
        tokens.retain(|token| token.kind != TokenKind::Comment);
        let text = |at: usize| tokens.get(at).and_then(|token| code.get(token.range.clone())).unwrap_or_default();
        let of_kind = |kind| (0..tokens.len()).filter(|at| tokens[*at].kind == kind).collect::<Vec<_>>();
        let declared: BTreeSet<_> = of_kind(TokenKind::Declared).into_iter().map(text).collect();
        let is_free = |at: &usize| !matches!(text(at.wrapping_sub(1)), "." | "::") && !declared.contains(text(*at));
        let is_importable = |at: &usize| text(*at).starts_with(char::is_uppercase) || text(at + 1) == "(";
        let names = of_kind(TokenKind::Identifier).into_iter().filter(is_free).filter(is_importable).map(text);
        let names: BTreeSet<_> = names.filter(|name| !self.is_in_scope(name, host)).collect();

        let is_believed = |import: &&String| !is_of_framework(import);
        let mut imports = BTreeSet::new();
        for name in names {
            let own = candidate.imports.iter().filter(is_believed).find(|import| last_name(import) == name);
            match self.import_for(name, own, host) {
                Some(import) => imports.extend(Some(import).filter(|import| !is_covered(import, host))),
                // Only now, since a wildcard for a package that does not exist is an error by itself.
                None => {
                    imports.extend(candidate.imports.iter().filter(is_believed).filter(|it| it.ends_with('*')).cloned())
                }
            }
        }
        imports
    }

    fn is_in_scope(&self, name: &str, host: &HostClass) -> bool {
        let source = &host.source;
        source.imports.iter().any(|import| !import.is_wildcard && last_name(&import.path) == name)
            || source.declarations().any(|declaration| declaration.names.iter().any(|own| own == name))
            || self.declared.get(name).into_iter().flatten().any(|class| is_covered(class, host))
            || !host.is_annotated() && INHERITED.contains(&name)
            // An import would change what the host's own code means by it.
            || source.names.contains(Name::of(name)) && source.imports.iter().any(|import| import.is_wildcard)
    }

    fn import_for(&self, name: &str, own: Option<&String>, host: &HostClass) -> Option<String> {
        let (package, assertions) = match host.framework {
            Framework::Junit3 | Framework::Junit4 => ("org.junit", "Assert"),
            Framework::Junit5 => ("org.junit.jupiter.api", "Assertions"),
            Framework::TestNg => ("org.testng", "Assert"),
        };
        let declared = || self.declared.get(name).into_iter().flatten();
        let fits = |import: &str| !is_of_framework(import) || import.contains("jupiter") == package.contains("jupiter");
        let imported = self.imported.get(name).into_iter().flatten().filter(|(import, _)| fits(import));
        let commonest = imported.max_by_key(|(_, counts)| **counts).map(|(import, _)| import.clone());
        let of_jdk = include_str!("jdk.txt").lines().filter_map(|line| line.split_once(' '));
        let of_jdk = of_jdk
            .filter(|(_, names)| names.split(' ').any(|it| it == name))
            .map(|(it, _)| format!("{it}.{name}"))
            .next();
        match name {
            "Test" if host.framework == Framework::TestNg => Some("org.testng.annotations.Test".into()),
            _ if name == "Test" || name == assertions => Some(format!("{package}.{name}")),
            // A model knows a project's classes better than their packages.
            _ if own.is_some_and(|own| {
                own.starts_with("java.") || declared().next().is_none() || declared().any(|it| it == own)
            }) =>
            {
                own.cloned()
            }
            _ if of_jdk.as_ref().is_some_and(|class| java::package_of(class) == "java.lang") => of_jdk,
            _ if name == "fail" || name.starts_with("assert") && !name.starts_with("assertThat") => {
                commonest.or_else(|| Some(format!("static {package}.{assertions}.{name}")))
            }
            _ => commonest.or(of_jdk).or_else(|| declared().min_by_key(|class| class.len()).cloned()),
        }
    }
}

fn is_of_framework(import: &str) -> bool {
    FRAMEWORKS.iter().any(|package| import.trim_start_matches("static ").starts_with(package))
}

/// Whether the host sees this without an import of its own.
fn is_covered(import: &str, host: &HostClass) -> bool {
    let owner = java::package_of(import.trim_start_matches("static "));
    owner == "java.lang"
        || owner == host.source.package
        || host.source.imports.iter().any(|import| import.is_wildcard && import.path == owner)
}

fn last_name(path: &str) -> &str {
    path.rsplit('.').next().unwrap_or(path)
}
