//! The outline of a source file: its declarations, where each stands, and the names each uses.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    io,
    ops::{Range, RangeInclusive},
    sync::Arc,
};

use quick_cache::sync::Cache;
use tree_sitter::{Node, Parser};

use super::{Name, Names};
use crate::git::{ContentId, File};

/// Types nested deeper than this are outlined without their members.
const MAX_NESTING: usize = 32;
/// The starts of tokens that only concurrent code has. `concurrent` is the JDK's package.
const CONCURRENT: [&str; 7] = ["synchronized", "volatile", "Thread", "threadPool", "concurrent", "parallel", "Timer"];

#[derive(Debug, Default)]
pub struct JavaSource {
    pub package: String,
    pub imports: Vec<Import>,
    pub types: Vec<Declaration>,
    /// Every identifier in the file.
    pub names: Names,
    /// Of all but comments and white space.
    pub checksum: u64,
    /// Whether it starts threads or guards against them.
    pub is_concurrent: bool,
}

#[derive(Debug)]
pub struct Import {
    /// Without a final `.*`.
    pub path: String,
    pub is_wildcard: bool,
    pub is_static: bool,
    /// With the white space before it.
    pub range: Range<usize>,
    pub line: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Type,
    Method,
    Constructor,
    Field,
    Initializer,
}

#[derive(Debug)]
pub struct Declaration {
    pub kind: Kind,
    /// A field declaration may have several names, an initialiser has none.
    pub names: Vec<String>,
    /// With the comments and white space before it, so that deleting this range leaves no trace.
    pub range: Range<usize>,
    /// Counted from 1.
    pub lines: RangeInclusive<usize>,
    /// Simple names.
    pub annotations: Vec<String>,
    pub is_public: bool,
    pub is_private: bool,
    pub is_static: bool,
    /// Whether it is a method that returns nothing.
    pub is_void: bool,
    /// Also true of an interface.
    pub is_abstract: bool,
    pub parameters: usize,
    /// Of a method with a body: its `throws` clause, or the empty place for one.
    pub throws: Option<Range<usize>>,
    /// Of a type: the simple names of what it extends and implements.
    pub supertypes: Vec<String>,
    /// Its identifiers and the words of its strings, by which frameworks name methods. Not those of `members`.
    pub uses: Names,
    /// Of all but comments and white space. Not of `members`.
    pub checksum: u64,
    /// As `checksum`, but without the body of a method or a constructor.
    pub head: u64,
    /// The identifiers that `head` covers.
    pub head_uses: Names,
    /// Of its identifiers alone, with all assertions alike: it stays if only expectations change.
    pub shape: u64,
    pub members: Vec<Declaration>,
}

impl Declaration {
    pub fn name(&self) -> &str {
        self.names.first().map_or("", String::as_str)
    }

    /// Itself and its members, at any depth.
    pub fn all(&self) -> Vec<&Declaration> {
        [self].into_iter().chain(self.members.iter().flat_map(Declaration::all)).collect()
    }
}

/// Parses each content once.
pub struct Sources(Cache<ContentId, Arc<JavaSource>>);

impl Default for Sources {
    fn default() -> Self {
        Self(Cache::new(12_000))
    }
}

impl Sources {
    pub fn get(&self, file: &File) -> io::Result<Arc<JavaSource>> {
        self.0.get_or_insert_with(&file.id, || Ok(Arc::new(JavaSource::parse(&file.read()?))))
    }
}

impl JavaSource {
    /// Outlines as much as can be made out; code with syntax errors is not refused.
    pub fn parse(bytes: &[u8]) -> Self {
        let Some(tree) = syntax(bytes) else { return Self::default() };
        let root = tree.root_node();
        let mut source = Self::default();
        for (node, range) in with_leading_space(root, 0) {
            let parts = || children(node).filter(|part| part.kind().ends_with("identifier"));
            match node.kind() {
                "package_declaration" => source.package = parts().map(|part| dotted(part, bytes)).collect(),
                "import_declaration" => source.imports.push(Import {
                    path: parts().map(|part| dotted(part, bytes)).collect(),
                    is_wildcard: children(node).any(|part| part.kind() == "asterisk"),
                    is_static: children(node).any(|part| part.kind() == "static"),
                    range,
                    line: node.start_position().row + 1,
                }),
                _ => source.types.extend(declaration(node, range, bytes, 0)),
            }
        }
        let mut names = Vec::new();
        let mut checksum = DefaultHasher::new();
        for_each_token(root, &[], |token| {
            bytes[token.byte_range()].hash(&mut checksum);
            source.is_concurrent |=
                CONCURRENT.iter().any(|word| bytes[token.byte_range()].starts_with(word.as_bytes()));
            names.extend(is_identifier(token).then(|| Name::of(&text(token, bytes))));
        });
        Self { names: names.into_iter().collect(), checksum: checksum.finish(), ..source }
    }

    /// Every type that it declares, with its binary name.
    pub fn classes(&self) -> Vec<(String, &Declaration)> {
        let mut classes: Vec<_> =
            self.types.iter().map(|class| (super::qualify(&self.package, class.name()), class)).collect();
        let mut next = 0;
        while let Some((name, class)) = classes.get(next).cloned() {
            let nested = class.members.iter().filter(|member| member.kind == Kind::Type);
            classes.extend(nested.map(|inner| (format!("{name}${}", inner.name()), inner)));
            next += 1;
        }
        classes
    }

    pub fn declarations(&self) -> impl Iterator<Item = &Declaration> {
        self.types.iter().flat_map(Declaration::all)
    }
}

/// An identifier, and where it stands.
#[derive(Debug)]
pub struct Word {
    pub text: String,
    pub range: Range<usize>,
    /// Whether a dot joins it to the word before, as in a qualified name.
    pub continues: bool,
}

/// The identifiers of a file, in order.
pub fn words(bytes: &[u8]) -> Vec<Word> {
    let mut words = Vec::new();
    let mut before = false;
    let mut last = "";
    if let Some(tree) = syntax(bytes) {
        for_each_token(tree.root_node(), &[], |token| {
            if is_identifier(token) {
                words.push(Word {
                    text: text(token, bytes),
                    range: token.byte_range(),
                    continues: before && last == ".",
                });
            }
            (before, last) = (last.ends_with("identifier"), token.kind());
        });
    }
    words
}

pub fn is_well_formed(bytes: &[u8]) -> bool {
    syntax(bytes).is_some_and(|tree| !tree.root_node().has_error())
}

pub(super) fn syntax(bytes: &[u8]) -> Option<tree_sitter::Tree> {
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_java::LANGUAGE.into()).ok()?;
    parser.parse(bytes, None)
}

fn declaration(node: Node, range: Range<usize>, bytes: &[u8], depth: usize) -> Option<Declaration> {
    let kind = match node.kind() {
        "class_declaration"
        | "interface_declaration"
        | "enum_declaration"
        | "record_declaration"
        | "annotation_type_declaration" => Kind::Type,
        "method_declaration" => Kind::Method,
        "constructor_declaration" | "compact_constructor_declaration" => Kind::Constructor,
        "field_declaration" | "constant_declaration" => Kind::Field,
        "block" | "static_initializer" => Kind::Initializer,
        _ => return None,
    };
    let child = |kind: &str| children(node).find(|child| child.kind() == kind);
    let modifiers: Vec<Node> = child("modifiers").into_iter().flat_map(children).collect();
    let has = |word: &str| modifiers.iter().any(|modifier| modifier.kind() == word);
    let declarators = children(node).filter(|child| child.kind() == "variable_declarator");
    let names = declarators.chain([node]).filter_map(|named| named.child_by_field_name("name"));
    let body = node.child_by_field_name("body");
    let parameters = node.child_by_field_name("parameters");

    let mut members = Vec::new();
    if let Some(body) = body.filter(|_| kind == Kind::Type && depth < MAX_NESTING) {
        let body = children(body).find(|part| part.kind() == "enum_body_declarations").unwrap_or(body);
        let parts = with_leading_space(body, body.start_byte());
        members.extend(parts.filter_map(|(part, range)| declaration(part, range, bytes, depth + 1)));
    }
    let mut supertypes = Vec::new();
    for clause in ["superclass", "super_interfaces", "extends_interfaces"].into_iter().filter_map(child) {
        for_each_token(clause, &[], |token| supertypes.extend(is_identifier(token).then(|| text(token, bytes))));
    }

    let mut uses = Vec::new();
    let mut head_uses = Vec::new();
    let mut checksum = DefaultHasher::new();
    let mut head = DefaultHasher::new();
    let head_end = body.filter(|_| kind != Kind::Type).map_or(usize::MAX, |body| body.start_byte());
    let mut shape = DefaultHasher::new();
    for_each_token(node, &members, |token| {
        let token_text = text(token, bytes);
        token_text.hash(&mut checksum);
        if token.start_byte() < head_end {
            token_text.hash(&mut head);
            head_uses.extend(is_identifier(token).then(|| Name::of(&token_text)));
        }
        if is_identifier(token) {
            if token_text.starts_with("assert") { "assert" } else { &token_text }.hash(&mut shape);
            uses.push(Name::of(&token_text));
        } else if token.kind() == "string_literal" {
            let words = token_text.split(|c: char| !c.is_alphanumeric() && c != '_');
            uses.extend(words.filter(|_| token_text.len() < 200).map(Name::of));
        }
    });
    let annotations = modifiers.iter().filter_map(|modifier| modifier.child_by_field_name("name"));
    let place_for_throws = parameters.map(|list| list.end_byte()..list.end_byte());
    Some(Declaration {
        kind,
        names: names.map(|name| text(name, bytes)).collect(),
        range,
        lines: node.start_position().row + 1..=node.end_position().row + 1,
        annotations: annotations.map(|name| super::simple_name(&dotted(name, bytes)).to_owned()).collect(),
        is_public: has("public"),
        is_private: has("private"),
        is_static: has("static"),
        is_void: child("void_type").is_some(),
        is_abstract: has("abstract") || node.kind() == "interface_declaration",
        parameters: parameters
            .map_or(0, |list| children(list).filter(|part| part.kind().ends_with("parameter")).count()),
        throws: place_for_throws
            .filter(|_| kind == Kind::Method && body.is_some())
            .map(|place| place.start..child("throws").map_or(place.end, |clause| clause.end_byte())),
        supertypes,
        uses: uses.into_iter().collect(),
        checksum: checksum.finish(),
        head: head.finish(),
        head_uses: head_uses.into_iter().collect(),
        shape: shape.finish(),
        members,
    })
}

pub(super) fn children(node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    node.children(&mut node.walk()).collect::<Vec<_>>().into_iter()
}

/// The children that are not comments, each with the range from the end of the one before.
fn with_leading_space(node: Node<'_>, mut from: usize) -> impl Iterator<Item = (Node<'_>, Range<usize>)> {
    children(node).filter(|child| !is_comment(*child)).map(move |child| {
        let start = std::mem::replace(&mut from, child.end_byte());
        (child, start..child.end_byte())
    })
}

/// Visits tokens in order, but for comments and those of `skipped`. Generated code nests too deep for recursion.
pub(super) fn for_each_token<'t>(node: Node<'t>, skipped: &[Declaration], mut visit: impl FnMut(Node<'t>)) {
    let mut cursor = node.walk();
    let mut skipped = skipped.iter().peekable();
    loop {
        let here = cursor.node();
        let is_skipped = skipped
            .next_if(|member| here.end_byte() == member.range.end && here.start_byte() >= member.range.start)
            .is_some();
        if !is_skipped && !is_comment(here) {
            if here.kind() != "string_literal" && cursor.goto_first_child() {
                continue;
            }
            visit(here);
        }
        while !cursor.goto_next_sibling() {
            if !cursor.goto_parent() {
                return;
            }
        }
    }
}

pub(super) fn is_comment(node: Node) -> bool {
    node.kind().ends_with("comment")
}

pub(super) fn is_identifier(node: Node) -> bool {
    matches!(node.kind(), "identifier" | "type_identifier")
}

pub(super) fn text(node: Node, bytes: &[u8]) -> String {
    String::from_utf8_lossy(&bytes[node.byte_range()]).into_owned()
}

fn dotted(node: Node, bytes: &[u8]) -> String {
    let mut name = String::new();
    for_each_token(node, &[], |token| name.push_str(&text(token, bytes)));
    name
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::java::{Edit, apply};

    const CODE: &str = "package a.b;\r\nimport static c.D.*;\r\n\
        class T extends Base<X> {\r\n  int one, two;\r\n\r\n  /** void fake() {} */\r\n  \
        @org.junit.Test(provider = \"rows\") public void real(int x) throws E { helper(\"}\"); }\r\n  class In { }\r\n}\r\n";

    #[test]
    fn the_outline_holds_what_is_declared_and_not_what_comments_say() {
        let source = JavaSource::parse(CODE.as_bytes());
        assert_eq!((&*source.package, &*source.imports[0].path, source.imports[0].is_wildcard), ("a.b", "c.D", true));
        let names: Vec<_> = source.declarations().map(|declaration| declaration.names.join(",")).collect();
        assert_eq!(names, ["T", "one,two", "real", "In"]);
        let class = &source.types[0];
        let method = &source.types[0].members[1];
        assert_eq!((&*method.annotations[0], method.parameters, method.lines.clone()), ("Test", 1, 7..=7));
        assert_eq!(&CODE[method.throws.clone().unwrap()], " throws E");
        assert!(method.uses.contains(Name::of("rows")) && method.uses.contains(Name::of("helper")));
        assert!(class.uses.contains(Name::of("Base")) && !class.uses.contains(Name::of("helper")));
    }

    #[test]
    fn deleting_a_member_takes_its_comment_along() {
        let range = JavaSource::parse(CODE.as_bytes()).types[0].members[1].range.clone();
        let cut = String::from_utf8(apply(CODE.as_bytes(), vec![Edit::delete(range)])).unwrap();
        assert!(cut.ends_with("  int one, two;\r\n  class In { }\r\n}\r\n"), "{cut}");
    }

    #[test]
    fn a_checksum_ignores_layout_but_not_a_literal() {
        let checksum = |code: &[u8]| JavaSource::parse(code).checksum;
        assert_eq!(checksum(b"class A { int x = 1; }"), checksum(b"class A {\n  // caf\xe9\n  int x=1;\n}"));
        assert_ne!(checksum(b"class A { String x = \"a b\"; }"), checksum(b"class A { String x = \"a  b\"; }"));
    }
}
