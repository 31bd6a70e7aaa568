//! Finds the statements of a script in Groovy or Kotlin, without parsing their expressions.

use std::{ops::Range, sync::LazyLock};

use regex::bytes::Regex;

/// Deeper blocks and strings are not looked into.
const MAX_DEPTH: usize = 32;
/// How much of a statement its label shows.
const MAX_LABEL_CHARS: usize = 80;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Dialect {
    Groovy,
    Kotlin,
}

#[derive(Debug)]
pub(super) struct Statement {
    pub range: Range<usize>,
    /// Its code with nothing inside its brackets, and quotes for all that is in its strings.
    pub outline: String,
    /// Those of its blocks that are not within round or square brackets.
    pub blocks: Vec<Block>,
}

/// The statements between two braces.
#[derive(Debug)]
pub(super) struct Block {
    /// The place of the opening brace in the script, and in the outline of the statement.
    pub start: usize,
    pub start_in_outline: usize,
    pub statements: Vec<Statement>,
}

impl Statement {
    /// The start of its first line.
    pub fn label(&self, script: &str) -> String {
        let line = script[self.range.clone()].lines().next().unwrap_or_default();
        line.trim_end_matches(['{', '(', ' ']).chars().filter(|c| !c.is_control()).take(MAX_LABEL_CHARS).collect()
    }
}

pub(super) fn parse(script: &str, dialect: Dialect) -> Vec<Statement> {
    let mut masking = Masking { code: script.as_bytes().to_vec(), dialect };
    masking.code_from(0, 0);
    split(&masking.code, 0..script.len(), dialect, 0)
}

/// A copy of a script in which comments become spaces, and strings become quotes. Every byte keeps its place.
struct Masking {
    code: Vec<u8>,
    dialect: Dialect,
}

impl Masking {
    /// Masks up to the end of the script or, within a string, up to the brace that closes `${`. Gives that place.
    fn code_from(&mut self, mut at: usize, depth: usize) -> usize {
        let mut open_braces = 0;
        let mut last = b'\n';
        while let Some(&byte) = self.code.get(at) {
            let rest = &self.code[at..];
            let is_groovy = self.dialect == Dialect::Groovy;
            let (end, filler) = match rest {
                [b'/', b'/', ..] | [b'#', b'!', ..] => (self.find(at, b"\n"), b' '),
                [b'/', b'*', ..] => (self.find(at + 2, b"*/") + 2, b' '),
                [b'"', b'"', b'"', ..] => (self.string_end(at + 3, b"\"\"\"", depth), b'"'),
                [b'\'', b'\'', b'\'', ..] if is_groovy => (self.string_end(at + 3, b"'''", depth), b'"'),
                [b'$', b'/', ..] if is_groovy => (self.find(at + 2, b"/$") + 2, b'"'),
                [b'/', ..] if is_groovy && b"(,=~:[!&|?{".contains(&last) => {
                    (self.string_end(at + 1, b"/", depth), b'"')
                }
                [b'"' | b'\'' | b'`', ..] => (self.string_end(at + 1, &[byte], depth), b'"'),
                [b'}', ..] if depth > 0 && open_braces == 0 => return at,
                _ => {
                    open_braces += i32::from(byte == b'{') - i32::from(byte == b'}');
                    last = if byte.is_ascii_whitespace() { last } else { byte };
                    at += 1;
                    continue;
                }
            };
            let end = end.min(self.code.len());
            self.code[at..end].fill(filler);
            last = if filler == b'"' { filler } else { last };
            at = end;
        }
        at
    }

    fn string_end(&mut self, mut at: usize, quote: &[u8], depth: usize) -> usize {
        let has_escapes = self.dialect == Dialect::Groovy || quote.len() == 1;
        while at < self.code.len() {
            at = match &self.code[at..] {
                // In Kotlin, a raw string may end with a quote of its own.
                [_, _, _, b'"', ..] if !has_escapes && self.code[at..].starts_with(quote) => at + 1,
                rest if rest.starts_with(quote) => return at + quote.len(),
                [b'\\', next, ..] if has_escapes && (quote != b"/" || *next == b'/') => at + 2,
                [b'$', b'{', ..] if quote[0] == b'"' && depth < MAX_DEPTH => self.code_from(at + 2, depth + 1) + 1,
                _ => at + 1,
            };
        }
        at
    }

    fn find(&self, from: usize, wanted: &[u8]) -> usize {
        let mut windows = self.code.get(from..).unwrap_or_default().windows(wanted.len());
        windows.position(|window| window == wanted).map_or(self.code.len(), |offset| from + offset)
    }
}

fn split(code: &[u8], within: Range<usize>, dialect: Dialect, depth: usize) -> Vec<Statement> {
    static PARAMETERS: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?-u)^\s*[\w ,.<>:()\[\]?]*->").expect("the pattern is fixed"));
    let code = &code[..within.end];
    let mut at = within.start + PARAMETERS.find(&code[within.start..]).map_or(0, |found| found.end());
    let mut statements = Vec::new();
    while at < code.len() {
        if code[at].is_ascii_whitespace() || code[at] == b';' {
            at += 1;
            continue;
        }
        let mut statement = Statement { range: at..at, outline: String::new(), blocks: Vec::new() };
        while let Some(&byte) = code.get(at) {
            if byte == b';' || byte == b'\n' && !goes_on(&statement.outline, &code[at..], dialect) {
                break;
            }
            let start_in_outline = statement.outline.len();
            statement.outline.push(if byte.is_ascii() { char::from(byte) } else { '_' });
            if b"([{".contains(&byte) {
                let end = closing(code, at);
                if byte == b'{' && depth < MAX_DEPTH {
                    let statements = split(code, at + 1..end, dialect, depth + 1);
                    statement.blocks.push(Block { start: at, start_in_outline, statements });
                }
                statement.outline.extend(code.get(end).copied().map(char::from));
                at = end;
            }
            at = code.len().min(at + 1);
            statement.range.end = if byte.is_ascii_whitespace() { statement.range.end } else { at };
        }
        statements.push(statement);
    }
    statements
}

/// The place of the bracket that closes the one at `start`, or else the end.
fn closing(code: &[u8], start: usize) -> usize {
    let mut depth = 0;
    let is_closing = |byte: &u8| {
        depth += i32::from(b"([{".contains(byte)) - i32::from(b")]}".contains(byte));
        depth == 0
    };
    code[start..].iter().position(is_closing).map_or(code.len(), |offset| start + offset)
}

/// Whether a statement goes on after the end of a line.
fn goes_on(outline: &str, rest: &[u8], dialect: Dialect) -> bool {
    static OPEN: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"(?-u)([,=&|:.<%\\]|[^+]\+|[^-]-|[^.]\*|->|\b(else|in|as|private)|(^|[^.\w])(if|for|while) *\(\)|^@[\w.:]+(\(\))?)$";
        Regex::new(pattern).expect("the pattern is fixed")
    });
    static CONTINUED: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?-u)^\s*([.?:{]|\*\.|&&|\|\||(else|catch|finally)\b)").expect("the pattern is fixed")
    });
    let outline = outline.trim_end();
    OPEN.is_match(outline.as_bytes())
        || dialect == Dialect::Groovy && outline.ends_with('?')
        || CONTINUED.is_match(rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_statement_ends_where_its_language_ends_it() {
        let groovy = [
            "import a.*",
            "lint { skip '}' /* } */ }",
            "compile 'a:b:1',\n  'a:c:1'",
            "if (on)\n  a()\nelse\n  b()",
            "files\n  .each { println \"${it ? '}' : \"{\"}\" }",
            "name.replaceAll(/['(]/, '')",
            "def text = '''\n{\n'''",
            "title = 'é' +\n  half / 2",
            "count++",
        ];
        let kotlin =
            ["var name: String?", "val path = \"\"\"\\\"\"\"\"", "@Suppress(\"x\")\nfun f() =\n  '\"'", "`a{b`"];
        for (dialect, expected) in [(Dialect::Groovy, &groovy[..]), (Dialect::Kotlin, &kotlin)] {
            for separator in ["\n", " // it's\r\n", "; "] {
                let script = expected.join(separator);
                assert_eq!(Vec::from_iter(parse(&script, dialect).into_iter().map(|it| &script[it.range])), expected);
            }
        }
    }

    proptest::proptest! {
        #![proptest_config(proptest::test_runner::Config {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            ..Default::default()
        })]
        #[test]
        fn any_text_can_be_cut_at_its_statements(script in r#"[a é\n"'/*$\\{}()=;]{0,40}"#) {
            for dialect in [Dialect::Groovy, Dialect::Kotlin] {
                for statement in parse(&script, dialect) {
                    proptest::prop_assert!(script.get(statement.range.clone()).is_some_and(|text| !text.is_empty()));
                    proptest::prop_assert!(statement.blocks.iter().flat_map(|block| &block.statements).all(|inner| script.get(inner.range.clone()).is_some()));
                }
            }
        }
    }
}
