//! The rules of the architecture, checked on the source text. Unit tests are exempt.

use std::{fs, path::Path};

use walkdir::WalkDir;

/// A module imports only modules named before it.
const ORDER: &str = "model git java sandbox store toolchain jvm build impact probe package dataset workspace critical \
                     tags suite grading reproduce mine service cluster server cli";

struct Source {
    /// Relative to `src`.
    path: String,
    module: String,
    /// How many `super::` lead to the crate's root.
    depth: usize,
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
        Some(Source { path: path.to_owned(), module: modules[0].to_owned(), depth: modules.len(), code })
    };
    let sources: Vec<_> = WalkDir::new(&root).into_iter().filter_map(|entry| read(entry.unwrap().path())).collect();
    assert!(sources.iter().any(|source| source.module == "model"), "no sources were found");
    sources
}

/// The names that directly follow `prefix` in paths: `a` and `c` in `prefix::{a::b, c::{d, e}}`.
fn names_after<'a>(code: &'a str, prefix: &str) -> Vec<&'a str> {
    let in_name = |c: char| c.is_alphanumeric() || c == '_';
    let name = |text: &'a str| text.trim_start().split(|c| !in_name(c)).next().unwrap_or_default();
    let mut names = Vec::new();
    for (at, _) in code.match_indices(prefix).filter(|(at, _)| !code[..*at].ends_with(in_name)) {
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
    for Source { path, module, depth, code } in sources() {
        assert!(rank(&module).is_some(), "{module} has no place in the order of modules");
        let imports = [names_after(&code, "crate::"), names_after(&code, &"super::".repeat(depth))].concat();
        let upward = imports.into_iter().filter(|import| rank(import) > rank(&module));
        faults.extend(upward.map(|import| format!("{path} imports {import}")));
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn only_the_sandbox_starts_processes() {
    let starts = |source: &Source| names_after(&source.code, "process::").contains(&"Command");
    let (inside, outside): (Vec<_>, Vec<_>) = sources().into_iter().filter(starts).partition(|s| s.module == "sandbox");
    assert!(!inside.is_empty(), "this test no longer recognises the start of a process");
    assert_eq!(outside.iter().map(|source| source.path.as_str()).collect::<Vec<_>>(), [""; 0]);
}
