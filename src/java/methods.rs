//! The names of the methods that a regression's changes touch.

use std::{collections::BTreeSet, io, ops::Range};

use tree_sitter::Node;

use super::{
    checksum,
    roles::is_test_path,
    source::{children, for_each_token, syntax, text},
};
use crate::{
    git::{File, Tree, split},
    model::{LineChange, Lines, Record, Side, Versions},
};

/// Of a larger change, only this many files are read and this many methods named. The likeliest to matter come first.
const MAX_FILES: usize = 30;
const MAX_METHODS: usize = 50;

/// A method, a constructor, an initialiser or a field.
struct Member {
    /// `Outer.Inner.method`
    name: String,
    lines: Lines,
    /// Of all but comments and white space.
    checksum: u64,
}

/// Sets the `methods` and `critical_methods` of both of a record's changes, from the files of its versions.
pub fn name_methods(record: &mut Record, files: &Versions<Tree>) -> io::Result<()> {
    let [inducing, fixing] = Side::ALL.map(|side| {
        let critical = record.critical[side].as_ref().map_or(&[][..], |critical| &critical.changes);
        let other_paths = &record.change(side.other()).paths;
        of_change(&files[side.base()], &files[side.target()], critical, other_paths)
    });
    let named = [inducing?, fixing?];
    for side in Side::ALL {
        let ChangedMembers { all, critical } = &named[side as usize];
        let others = &named[side.other() as usize].all;
        let mut methods = all.clone();
        methods.sort_by_cached_key(|name| (!critical.contains(name), !others.contains(name)));
        methods.truncate(MAX_METHODS);
        let change = record.change_mut(side);
        change.methods = methods;
        change.critical_methods = critical.iter().take(MAX_METHODS).cloned().collect();
    }
    Ok(())
}

#[derive(Default)]
struct ChangedMembers {
    all: Vec<String>,
    critical: Vec<String>,
}

fn of_change(old: &Tree, new: &Tree, critical: &[LineChange], other_paths: &[String]) -> io::Result<ChangedMembers> {
    let mut files = changed_sources(old, new);
    files.sort_by_cached_key(|(path, _)| {
        (!critical.iter().any(|change| change.path == *path), !other_paths.iter().any(|other| other == path))
    });
    let mut changed = ChangedMembers::default();
    for (path, versions) in files.into_iter().take(MAX_FILES) {
        let [before, after] =
            versions.map(|file| file.map_or(Ok(Vec::new()), |file| file.read().map(|it| members(&it))));
        let sides = [after?, before?];
        for (at, members) in sides.iter().enumerate() {
            let kept: BTreeSet<_> = sides[1 - at].iter().map(|member| (&member.name, member.checksum)).collect();
            for member in members.iter().filter(|member| !kept.contains(&(&member.name, member.checksum))) {
                let holds =
                    |change: &LineChange| change.path == path && [change.new, change.old][at].overlap(member.lines);
                add(&mut changed.all, &member.name);
                if critical.iter().any(holds) {
                    add(&mut changed.critical, &member.name);
                }
            }
        }
    }
    Ok(changed)
}

fn add(names: &mut Vec<String>, name: &String) {
    if !names.contains(name) {
        names.push(name.clone());
    }
}

/// The production sources that differ, as they were and as they are. One that has moved is compared with itself.
fn changed_sources<'a>(old: &'a Tree, new: &'a Tree) -> Vec<(&'a str, [Option<&'a File>; 2])> {
    let paths = old.differences(new).into_iter().filter(|path| path.ends_with(".java") && !is_test_path(path));
    let (present, mut gone): (Vec<&str>, Vec<&str>) = paths.map(|path| &**path).partition(|path| new.contains(path));
    let mut sources = Vec::new();
    for path in present {
        let moved = || Some(gone.remove(gone.iter().position(|former| split(former).1 == split(path).1)?));
        let former = old.contains(path).then_some(path).or_else(moved);
        sources.push((path, [former.and_then(|former| old.get(former)), new.get(path)]));
    }
    sources.extend(gone.into_iter().map(|path| (path, [old.get(path), None])));
    sources.retain(|(_, [before, after])| before != after);
    sources
}

/// The members of a file's types and of its enum constants, in order.
fn members(bytes: &[u8]) -> Vec<Member> {
    let Some(tree) = syntax(bytes) else { return Vec::new() };
    let mut found: Vec<(Range<usize>, Member)> = Vec::new();
    let mut bodies = vec![(String::new(), tree.root_node())];
    while let Some((owner, body)) = bodies.pop() {
        for node in children(body) {
            let name_of = |node: Node| node.child_by_field_name("name").map(|name| text(name, bytes));
            let name = match node.kind() {
                "enum_body_declarations" => {
                    bodies.push((owner.clone(), node));
                    continue;
                }
                "method_declaration" | "enum_constant" => name_of(node),
                "constructor_declaration" | "compact_constructor_declaration" | "block" => Some("<init>".into()),
                "static_initializer" => Some("<clinit>".into()),
                "field_declaration" | "constant_declaration" => {
                    node.child_by_field_name("declarator").and_then(name_of)
                }
                kind if kind.ends_with("_declaration") && node.child_by_field_name("body").is_some() => name_of(node),
                _ => None,
            };
            let Some(name) = name else { continue };
            match node.child_by_field_name("body").filter(|body| !matches!(body.kind(), "block" | "constructor_body")) {
                Some(body) => bodies.push((format!("{owner}{name}."), body)),
                None => found.push((node.byte_range(), member(format!("{owner}{name}"), node, bytes))),
            }
        }
    }
    found.sort_by_key(|(range, _)| range.start);
    found.into_iter().map(|(_, member)| member).collect()
}

fn member(name: String, node: Node, bytes: &[u8]) -> Member {
    let mut tokens = Vec::new();
    for_each_token(node, &[], |token| tokens.push(&bytes[token.byte_range()]));
    let lines = Lines::of(node.start_position().row as u32..node.end_position().row as u32 + 1);
    Member { name, lines, checksum: checksum(tokens) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn changed_members_are_named_and_neither_comments_nor_moves_count() {
        const CODE: &str = "enum State {\n Open { int read() { return 1; } },\n Closed(1);\n State(int n) { }\n \
                            static int limit = 1;\n class In { void gone() { } }\n void same() { /* 1 */ }\n}";
        let edited = CODE.replace('1', "2").replace("void gone() { }", "");
        let tree = |files: &[(&str, &str)]| files.iter().map(|(path, code)| (*path, File::of(*code))).collect::<Tree>();
        let other = "class Moved { void stays() { } }";
        let old = tree(&[("a/State.java", CODE), ("a/Moved.java", other)]);
        let new = tree(&[("a/State.java", &edited), ("b/Moved.java", other), ("src/test/java/T.java", other)]);
        let line = Lines::of(1..2);
        let critical = [LineChange { path: "a/State.java".into(), old: line, new: line }];
        let changed = of_change(&old, &new, &critical, &[]).unwrap();
        assert_eq!(changed.all, ["State.Open.read", "State.Closed", "State.limit", "State.In.gone"]);
        assert_eq!(changed.critical, ["State.Open.read"]);
    }
}
