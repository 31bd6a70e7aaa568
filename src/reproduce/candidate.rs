//! The test in a model's reply, which may be fenced, chatty, a whole class, cut off or empty.

use std::collections::{BTreeSet, HashMap, HashSet};

use crate::java::{self, Declaration, JavaSource, Kind, TokenKind};

pub(super) const MAX_REPLY_BYTES: usize = 64 << 10;
/// How many places in a reply are tried as the start of its code.
const MAX_STARTS: usize = 12;
const CODE_STARTS: [&str; 9] =
    ["import ", "package ", "@", "public ", "private ", "protected ", "static ", "void ", "class "];
const SET_UP: [&str; 5] = ["Before", "BeforeEach", "BeforeMethod", "BeforeClass", "BeforeAll"];

/// Why a reply gives no test.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Unusable {
    NoTest,
    CutOff,
}

/// A test method taken from a model's reply, with its helpers and imports.
#[derive(Debug, Clone, Default)]
pub struct TestCandidate {
    pub name: String,
    /// The statements of the test, after those of any set-up that came with it.
    pub body: String,
    pub throws_throwable: bool,
    pub(super) helpers: Vec<Helper>,
    /// As `a.b.C`, `a.b.*` or `static a.b.C.d`.
    pub(super) imports: Vec<String>,
}

/// A field, a method or a class that the test uses.
#[derive(Debug, Clone)]
pub(super) struct Helper {
    pub names: Vec<String>,
    pub text: String,
}

impl TestCandidate {
    /// The first test in the reply.
    pub fn extract(reply: &str) -> Result<Self, Unusable> {
        let reply = reply[..reply.floor_char_boundary(MAX_REPLY_BYTES)].replace("\r\n", "\n").replace('\r', "\n");
        // A reasoning model's drafts are not its answer.
        let reply = reply.rsplit("</think>").next().unwrap_or_default().trim_start_matches('\u{feff}');
        if reply.trim_start().starts_with("<think>") {
            return Err(Unusable::CutOff);
        }
        let parts = between_fences(reply);
        let fenced = parts.iter().skip(1).step_by(2).map(|part| without_language(part));
        let pieces: Vec<_> = fenced.chain(parts.iter().step_by(2).copied()).collect();
        let mut is_cut_off = false;
        for code in pieces.iter().flat_map(|piece| starts(piece)).take(MAX_STARTS) {
            let mut parsed = ParsedReply::default();
            parsed.read(code, true);
            is_cut_off |= parsed.is_cut_off;
            if let Some(candidate) = parsed.candidate() {
                return Ok(candidate);
            }
        }
        let is_body = |code: &&&str| {
            code.contains(");") && !code.contains("void ") && java::is_well_formed(wrap(&as_method(code)).as_bytes())
        };
        match pieces.iter().take(MAX_STARTS).find(is_body) {
            _ if is_cut_off => Err(Unusable::CutOff),
            Some(code) => Ok(Self { name: "testReport".into(), body: dedent(code), ..Self::default() }),
            None => Err(Unusable::NoTest),
        }
    }

    /// Its helpers and statements, as members of a class.
    pub(super) fn code(&self) -> String {
        wrap(&self.helpers.iter().fold(as_method(&self.body), |code, helper| format!("{code}\n{}", helper.text)))
    }

    /// A key that is equal for duplicates. A helper's names count, as a serialiser may see them.
    pub fn identity(&self) -> Vec<String> {
        let words = |text: &str| java::words(text.as_bytes()).into_iter().map(|word| word.text);
        let tokens = self.tokens();
        let helpers = self.helpers.iter().flat_map(|helper| words(&helper.text));
        let is_used = |import: &&String| tokens.iter().any(|token| token == java::simple_name(import));
        let imports: BTreeSet<_> = self.imports.iter().filter(is_used).cloned().collect();
        tokens.into_iter().chain(helpers).chain(imports).collect()
    }

    /// Its tokens, normalised so that layout, comments and the names that it declares make no difference.
    pub fn tokens(&self) -> Vec<String> {
        let code = self.code();
        let tokens = java::tokens(code.as_bytes()).unwrap_or_default();
        let text = |token: &java::Token| code.get(token.range.clone()).unwrap_or_default();
        let mut declared = HashMap::new();
        for token in tokens.iter().filter(|token| token.kind == TokenKind::Declared) {
            let next = declared.len();
            declared.entry(text(token)).or_insert(next);
        }
        let mut last = "";
        let spelled = tokens.iter().filter(|token| token.kind != TokenKind::Comment).map(|token| {
            let is_member = std::mem::replace(&mut last, text(token)) == ".";
            declared.get(text(token)).filter(|_| !is_member).map_or(text(token).into(), |number| format!("#{number}"))
        });
        spelled.collect()
    }
}

fn wrap(members: &str) -> String {
    format!("class $Wrapper {{\n{members}\n}}")
}

fn as_method(body: &str) -> String {
    format!("void $test() {{\n{body}\n}}")
}

/// Splits a reply at its code fences. Backticks after an odd number of quotes on their line are part of a string.
fn between_fences(reply: &str) -> Vec<&str> {
    let mut parts = Vec::new();
    let mut start = 0;
    for (at, _) in reply.match_indices("```") {
        let line = reply[..at].rsplit('\n').next().unwrap_or_default();
        if line.replace("\\\"", "").matches('"').count().is_multiple_of(2) {
            parts.push(&reply[std::mem::replace(&mut start, at + 3)..at]);
        }
    }
    parts.push(&reply[start..]);
    parts
}

fn without_language(fenced: &str) -> &str {
    fenced
        .split_once('\n')
        .filter(|(first, _)| first.trim().chars().all(char::is_alphanumeric))
        .map_or(fenced, |it| it.1)
}

/// The text from each line on at which code may start.
fn starts(text: &str) -> impl Iterator<Item = &str> {
    let rests = [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1)).map(|at| &text[at..]);
    rests.filter(|rest| CODE_STARTS.iter().any(|word| rest.trim_start_matches([' ', '\t']).starts_with(word)))
}

/// The text without blank lines around it, and without the indentation that its lines share.
fn dedent(text: &str) -> String {
    let indent = |line: &str| line.len() - line.trim_start_matches([' ', '\t']).len();
    let lines: Vec<_> = text.trim_end().lines().skip_while(|line| line.trim().is_empty()).collect();
    let shared = lines.iter().filter(|line| !line.trim().is_empty()).map(|line| indent(line)).min().unwrap_or(0);
    lines.iter().map(|line| line[shared.min(indent(line))..].trim_end()).collect::<Vec<_>>().join("\n")
}

/// The declarations found in a reply.
#[derive(Default)]
struct ParsedReply {
    imports: Vec<String>,
    members: Vec<(Declaration, String)>,
    is_cut_off: bool,
}

impl ParsedReply {
    /// Takes one declaration after another, up to the first that is none: what follows is talk.
    fn read(&mut self, code: &str, is_top: bool) {
        let mut tokens = java::tokens(code.as_bytes()).unwrap_or_default();
        tokens.retain(|token| token.kind != TokenKind::Comment);
        let words: Vec<_> = tokens.iter().map(|token| code.get(token.range.clone()).unwrap_or_default()).collect();
        let mut first = 0;
        let mut start = 0;
        while first < words.len() {
            let length = declaration_length(&words[first..]);
            let own = &words[first..first + length.unwrap_or(words.len() - first)];
            let end = tokens[first + own.len() - 1].range.end;
            match (own, own.iter().position(|word| *word == "{")) {
                (["package" | ";", ..], _) => {}
                (["import", "static", path @ .., ";"], _) => self.imports.push(format!("static {}", path.concat())),
                (["import", path @ .., ";"], _) => self.imports.push(path.concat()),
                (_, Some(brace)) if is_top && own[..brace].contains(&"class") && holds_test(own) => {
                    self.read(code.get(tokens[first + brace].range.end..end).unwrap_or_default(), false);
                }
                _ if length.is_none() => return self.is_cut_off |= own.contains(&"void"),
                _ if self.add(code.get(start..end).unwrap_or_default(), is_top) => {}
                _ => return,
            }
            (first, start) = (first + own.len(), end);
        }
    }

    fn add(&mut self, text: &str, is_top: bool) -> bool {
        let wrapped = wrap(text);
        let member = JavaSource::parse(wrapped.as_bytes()).types.pop().and_then(|mut class| class.members.pop());
        let Some(member) = member.filter(|_| java::is_well_formed(wrapped.as_bytes())) else { return false };
        // A class beside the test's own is not an inner one, and serialisers can tell.
        let modifier = if is_top && member.kind == Kind::Type && !member.is_static { "static " } else { "" };
        self.members.push((member, format!("{modifier}{}", dedent(text))));
        true
    }

    fn candidate(self) -> Option<TestCandidate> {
        let is_set_up =
            |it: &Declaration| it.name() == "setUp" || it.annotations.iter().any(|it| SET_UP.contains(&&**it));
        let methods = || self.members.iter().filter(|(it, _)| it.kind == Kind::Method && it.throws.is_some());
        let likeness = |(it, text): &&(Declaration, String)| match it.parameters {
            0 if it.annotations.iter().any(|name| name == "Test") || it.name().starts_with("test") => Some(0),
            0 if it.annotations.is_empty() && !is_set_up(it) && text.contains(&format!("void {}", it.name())) => {
                Some(2)
            }
            1 if it.name() == "main" => Some(1),
            _ => None,
        };
        let (_, (test, text)) = methods().filter_map(|it| Some((likeness(&it)?, it))).min_by_key(|(rank, _)| *rank)?;
        let (heading, mut body) = split_method(text)?;
        if let Some(expected) = expected_exception(&heading) {
            let indented = body.replace('\n', "\n    ");
            body = format!(
                "try {{\n    {indented}\n}} catch ({expected} expected) {{\n    return;\n}}\n\
                 throw new AssertionError(\"Expected {expected}\");"
            );
        }
        let set_ups = methods().filter(|(it, _)| is_set_up(it)).filter_map(|(_, text)| Some(split_method(text)?.1));
        // The locals of a set-up must not meet those of the test.
        let declares = |code: &str| {
            let tokens = java::tokens(as_method(code).as_bytes()).unwrap_or_default();
            tokens.iter().filter(|token| token.kind == TokenKind::Declared).count() > 1
        };
        let apart =
            |code: String| if declares(&code) { format!("{{\n    {}\n}}", code.replace('\n', "\n    ")) } else { code };
        let body = set_ups.map(apart).chain([body]).collect::<Vec<_>>().join("\n");

        let mut spare: Vec<_> =
            self.members.iter().filter(|(it, _)| !std::ptr::eq(it, test) && !is_set_up(it)).collect();
        let words = |text: &str| java::words(text.as_bytes()).into_iter().map(|word| word.text);
        let mut used = words(&body).collect::<HashSet<_>>();
        let mut helpers = Vec::new();
        while let Some(place) = spare.iter().position(|(it, _)| it.names.iter().any(|name| used.contains(name))) {
            let (helper, text) = spare.remove(place);
            used.extend(words(text));
            helpers.push(Helper { names: helper.names.clone(), text: text.clone() });
        }
        let name = if matches!(test.name(), "main" | "test") { "testReport" } else { test.name() };
        let throws_throwable = heading.iter().any(|word| word == "Throwable");
        Some(TestCandidate { name: name.into(), body, throws_throwable, helpers, imports: self.imports.clone() })
    }
}

/// The number of tokens up to the first `;` or `}` outside all brackets. `None` if the declaration does not end.
fn declaration_length(words: &[&str]) -> Option<usize> {
    let mut depth = 0;
    let mut is_assigned = false;
    let end = words.iter().position(|word| {
        depth += i32::from(matches!(*word, "{" | "(")) - i32::from(matches!(*word, "}" | ")"));
        is_assigned |= depth == 0 && *word == "=";
        depth < 0 || depth == 0 && (*word == ";" || *word == "}" && !is_assigned)
    });
    end.map(|end| end + 1)
}

fn holds_test(words: &[&str]) -> bool {
    let is_test = |pair: &[&str]| {
        matches!(pair, ["@", "Test"] | ["void", "main"]) || pair[0] == "void" && pair[1].starts_with("test")
    };
    words.windows(2).any(is_test)
}

/// The tokens before a method's body, and the statements in it.
fn split_method(text: &str) -> Option<(Vec<String>, String)> {
    let code = wrap(text);
    let tokens = java::tokens(code.as_bytes())?;
    let mut own = tokens.get(3..tokens.len() - 1)?.iter().filter(|token| token.kind != TokenKind::Comment);
    let mut heading = Vec::new();
    let mut depth = 0;
    let open = own.find(|token| {
        let word = code.get(token.range.clone()).unwrap_or_default();
        depth += i32::from(word == "(") - i32::from(word == ")");
        heading.push(word.to_owned());
        depth == 0 && word == "{"
    })?;
    Some((heading, dedent(code.get(open.range.end..own.next_back()?.range.start)?)))
}

/// The exception in `@Test(expected = ...)`. Only JUnit 4 knows that form, and the host may use another framework.
fn expected_exception(heading: &[String]) -> Option<String> {
    let start = heading.iter().position(|word| word == "expected" || word == "expectedExceptions")?;
    let name = heading.get(start + 2..)?.iter().filter(|word| *word != "{").take_while(|word| *word != "class");
    name.map(String::as_str).collect::<String>().strip_suffix('.').map(str::to_owned)
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    const TEST: &str = "public void testTwice() {\n    assertEquals(\"}\", twice(3));\n}";
    const BODY: &str = "assertEquals(\"}\", twice(3));";

    #[test]
    fn the_test_is_found_however_it_is_wrapped() {
        for reply in [
            TEST.to_owned(),
            format!("\u{feff}{}", TEST.replace('\n', "\r\n")),
            format!("{TEST}\n```\n\n# Another report\n```java\npublic void testOther() {{ other(); }}\n```"),
            format!("Sure! Here's one:\n\n```java\n@Test\n{TEST}\n```\n\nIt calls `twice`."),
            format!("Add this:\n```xml\n<a/>\n```\nand\n```\n{TEST}"),
            format!("public APIs don't change.\n{TEST}\nThat's it: it won't pass {{yet}}."),
            format!("<think>\n```java\nvoid testDraft() {{ draft(); }}\n```\n</think>\n{TEST}"),
            format!("package a;\nimport b.C;\npublic class ATest {{\n{TEST}\n  public void testCut() {{ tw"),
        ] {
            let candidate = TestCandidate::extract(&reply).unwrap_or_else(|why| panic!("{why:?}: {reply}"));
            assert_eq!((&*candidate.name, &*candidate.body), ("testTwice", BODY), "{reply}");
        }
        for reply in
            [format!("```java\n{BODY}\n```"), format!("class A {{ static void main(String[] a) {{ {BODY} }} }}")]
        {
            assert_eq!(TestCandidate::extract(&reply).unwrap().body, BODY);
        }
    }

    #[test]
    fn a_reply_without_a_whole_test_says_which_it_is() {
        for reply in ["", " \n", "I cannot help with that.", "```java\n```", "import a.B;"] {
            assert_eq!(TestCandidate::extract(reply).unwrap_err(), Unusable::NoTest, "{reply}");
        }
        for reply in
            [&TEST[..40], &format!("<think>\n{TEST}"), "```java\nclass T {\n @Test void a() {\n if (x) { y(); }"]
        {
            assert_eq!(TestCandidate::extract(reply).unwrap_err(), Unusable::CutOff, "{reply}");
        }
    }

    #[test]
    fn set_up_used_helpers_and_an_expected_exception_come_along() {
        let reply = "import static a.B.c;\nclass Bean { int[] x = {1}; }\nclass T {\n int[] n = {1};\n int unused;\n \
                     @Before public void start() { n[0] = 2; }\n Bean make() { return new Bean(); }\n \
                     @Test(expected = a.Bad.class) public void fails() { make(); }\n}";
        let candidate = TestCandidate::extract(reply).unwrap();
        assert!(candidate.body.starts_with("n[0] = 2;\ntry {\n    make();\n} catch (a.Bad expected)"), "{candidate:?}");
        let helpers: Vec<_> = candidate.helpers.iter().map(|helper| &*helper.text).collect();
        assert_eq!(
            helpers,
            ["int[] n = {1};", "Bean make() { return new Bean(); }", "static class Bean { int[] x = {1}; }"]
        );
        assert_eq!(candidate.imports, ["static a.B.c"]);
    }

    #[test]
    fn duplicates_differ_only_in_layout_comments_and_declared_names() {
        let tokens = |reply: &str| TestCandidate::extract(reply).unwrap().tokens();
        let first = tokens("void testA() { int size = a.size(); check(size, \"x\"); }");
        assert_eq!(first, tokens("@Test void b() {\n  // Count.\n  int n = a.size();\n  check(n,\"x\");\n}"));
        assert_ne!(first, tokens("void testA() { int length = a.length(); check(length, \"x\"); }"));
        assert_ne!(first, tokens("void testA() { int size = a.size(); check(size, \"y\"); }"));
    }

    #[test]
    fn imports_and_the_names_in_helpers_tell_tests_apart() {
        let identity = |reply: &str| TestCandidate::extract(reply).unwrap().identity();
        let with = |top: &str| identity(&format!("{top}\nvoid testA() {{ check(new Date()); }}"));
        assert_ne!(with("import java.util.Date;"), with("import java.sql.Date;"));
        assert_ne!(with("class Date { int day; }"), with("class Date { int year; }"));
        assert_eq!(with(""), with("import java.util.List;"));
    }

    #[test]
    fn backticks_in_a_string_are_no_fence_and_a_set_up_keeps_its_locals() {
        let reply = "```java\nvoid setUp() { int n = 1; }\nvoid testA() { String n = \"```\"; }\n```";
        assert_eq!(TestCandidate::extract(reply).unwrap().body, "{\n    int n = 1;\n}\nString n = \"```\";");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]
        #[test]
        fn no_reply_panics(reply in r#"(```|\n|[ {}();@"'=é]|class |void test|import |Test|expected|/\*|\.class|a){0,40}"#) {
            if let Ok(candidate) = TestCandidate::extract(&reply) {
                prop_assert!(!candidate.name.is_empty() && !candidate.tokens().is_empty());
            }
        }
    }
}
