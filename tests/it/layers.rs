//! The rules of the architecture, checked on the source text. Unit tests are exempt.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

use walkdir::WalkDir;

/// A module imports only modules named before it.
const ORDER: &str = "model logging git java sandbox store toolchain jvm build impact probe package dataset workspace critical \
                     doubts tags suite grading export reproduce mine service cluster server cli";

struct Source {
    /// Relative to `src`.
    path: String,
    /// The names of the modules from the crate's root to the file.
    modules: Vec<String>,
    code: String,
}

fn sources() -> Vec<Source> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let read = |file: &Path| {
        let path = file.strip_prefix(&root).ok()?.to_str()?;
        let modules: Vec<_> = path.strip_suffix(".rs")?.split('/').filter(|name| *name != "mod").collect();
        if matches!(modules[..], ["lib" | "main"]) || modules.contains(&"tests") {
            return None;
        }
        let text = fs::read_to_string(file).unwrap();
        let product = text.split("#[cfg(test)]\nmod tests {").next()?;
        let code = product.lines().filter(|line| !line.trim_start().starts_with("//")).collect::<Vec<_>>().join("\n");
        Some(Source { path: path.to_owned(), modules: modules.into_iter().map(String::from).collect(), code })
    };
    let sources: Vec<_> = WalkDir::new(&root).into_iter().filter_map(|entry| read(entry.unwrap().path())).collect();
    assert!(sources.iter().any(|source| source.modules[0] == "model"), "no sources were found");
    sources
}

/// The names that directly follow `prefix` in paths: `a` and `c` in `prefix::{a::b, c::{d, e}}`.
fn names_after<'a>(code: &'a str, prefix: &str) -> Vec<&'a str> {
    let in_name = |c: char| c.is_alphanumeric() || c == '_';
    let name = |text: &'a str| text.trim_start().split(|c| !in_name(c)).next().unwrap_or_default();
    let mut names = Vec::new();
    let starts_path = |at: usize| !code[..at].ends_with(in_name) && !code[..at].ends_with("super::");
    for (at, _) in code.match_indices(prefix).filter(|(at, _)| starts_path(*at)) {
        let rest = &code[at + prefix.len()..];
        names.push(name(rest));
        let mut depth = 0;
        for (at, c) in rest.char_indices() {
            depth += i32::from(c == '{') - i32::from(c == '}');
            match (depth, c) {
                (..=0, _) => break,
                (1, '{' | ',') => names.push(name(&rest[at + 1..])),
                _ => {}
            }
        }
    }
    names.retain(|name| !name.is_empty());
    names
}

#[test]
fn paths_are_read_through_nested_groups() {
    let code = "use crate::{\n a::b,\n c::{d, e},\n};\nfn f() { crate::g::h(); my_crate::i(); }";
    assert_eq!(names_after(code, "crate::"), ["a", "c", "g"]);
}

#[test]
fn a_module_imports_only_modules_before_it() {
    let rank = |module: &str| ORDER.split_whitespace().position(|name| name == module);
    let mut faults = Vec::new();
    for Source { path, modules, code } in sources() {
        let module = &modules[0];
        assert!(rank(module).is_some(), "{module} has no place in the order of modules");
        let imports = [names_after(&code, "crate::"), names_after(&code, &"super::".repeat(modules.len()))].concat();
        let upward = imports.into_iter().filter(|import| rank(import) > rank(module));
        faults.extend(upward.map(|import| format!("{path} imports {import}")));
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

/// By module, those of its children that import each other in a circle. A child is a file or a folder. A name that
/// the module's `mod.rs` passes on counts as an import of the child that it comes from.
fn circles(sources: &[Source]) -> BTreeMap<String, BTreeSet<&str>> {
    let mut circles = BTreeMap::new();
    for parent in sources.iter().filter(|source| source.path.ends_with("/mod.rs")) {
        let name = parent.modules.join("::");
        let depth = parent.modules.len();
        let below = || sources.iter().filter(|it| it.modules.len() > depth && it.modules.starts_with(&parent.modules));
        let is_own_use = |statement: &&str| statement.contains("use ") && !statement.contains("crate::");
        let uses: String = parent.code.split_inclusive(';').filter(is_own_use).collect();
        let mut origins = BTreeMap::new();
        for child in below().map(|source| source.modules[depth].as_str()) {
            origins.insert(child, child);
            origins.extend(names_after(&uses, &format!("{child}::")).into_iter().map(|item| (item, child)));
        }
        let mut imports = BTreeSet::new();
        for Source { modules, code, .. } in below() {
            let prefixes = ["super::".repeat(modules.len() - depth), format!("{name}::")];
            let siblings =
                prefixes.iter().flat_map(|prefix| names_after(code, prefix)).filter_map(|it| origins.get(it));
            imports.extend(siblings.map(|to| (modules[depth].as_str(), *to)).filter(|(from, to)| from != to));
        }
        // An import is in no circle if nothing leads to it, or nothing leads on from it.
        while let Some(&loose) = imports.iter().find(|(from, to)| {
            !imports.iter().any(|(_, other)| other == from) || !imports.iter().any(|(other, _)| other == to)
        }) {
            imports.remove(&loose);
        }
        if !imports.is_empty() {
            circles.insert(name, imports.into_iter().map(|(from, _)| from).collect());
        }
    }
    circles
}

#[test]
fn a_circle_is_found_also_through_names_that_the_parent_passes_on() {
    let source = |path: &str, modules: &[&str], code: &str| Source {
        path: path.into(),
        modules: modules.iter().map(|name| name.to_string()).collect(),
        code: code.into(),
    };
    let sources = [
        source("m/mod.rs", &["m"], "pub use a::A;"),
        source("m/a.rs", &["m", "a"], "use super::{b::B, c::C};"),
        source("m/c.rs", &["m", "c"], "use super::Error;"),
        source("m/b/inner.rs", &["m", "b", "inner"], "use super::super::A;"),
    ];
    assert_eq!(circles(&sources), BTreeMap::from([("m".to_owned(), BTreeSet::from(["a", "b"]))]));
    assert!(circles(&sources[..3]).is_empty());
}

#[test]
fn the_files_of_a_module_do_not_import_each_other_in_a_circle() {
    let sources = sources();
    let circles = circles(&sources);
    assert!(circles.is_empty(), "{circles:#?}");
}

#[test]
fn only_the_sandbox_starts_processes() {
    let starts = |source: &Source| names_after(&source.code, "process::").contains(&"Command");
    let (inside, outside): (Vec<_>, Vec<_>) =
        sources().into_iter().filter(starts).partition(|s| s.modules[0] == "sandbox");
    assert!(!inside.is_empty(), "this test no longer recognises the start of a process");
    assert_eq!(outside.iter().map(|source| source.path.as_str()).collect::<Vec<_>>(), [""; 0]);
}
