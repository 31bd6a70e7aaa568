//! Rewrites a Groovy script so that a statement that fails is skipped and reported. One run of Gradle then gets past
//! all that was meant for a missing plugin, another Gradle or another machine.

use std::sync::LazyLock;

use regex::Regex;

use super::statements::{self, Dialect, Statement};

/// The script with each statement in a `try`. Every line keeps its number.
pub(super) fn guard(path: &str, script: &str) -> String {
    let mut guarding = Guarding { path, script, guarded: String::new(), copied: 0 };
    statements::parse(script, Dialect::Groovy).iter().for_each(|statement| guarding.statement(statement));
    guarding.insert(script.len(), "");
    guarding.guarded
}

struct Guarding<'a> {
    path: &'a str,
    script: &'a str,
    guarded: String,
    /// How much of the script is in `guarded`.
    copied: usize,
}

impl Guarding<'_> {
    fn statement(&mut self, statement: &Statement) {
        static VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"^(?:def|boolean|int|(?:\w+\.)*[A-Z]\w*(?:<[^=]*>)?(?:\[\])?) +(\w+) *=[^=~][^,]*$")
                .expect("the pattern is fixed")
        });
        /// What declares a name or leaves a block, what handles failures itself, and what Gradle reads by its syntax.
        static UNGUARDED: LazyLock<Regex> = LazyLock::new(|| {
            let words = "def|var|final|static|private|protected|public|abstract|void|boolean|int|long|double|class|\
                         interface|enum|trait|import|package|return|break|continue|try|do";
            let typed = r"(\w+\.)*[A-Z]\w*(<.*>)?(\[\])*\s+\w+\s*($|[=(,])";
            Regex::new(&format!(r"^(({words})\b|{typed}|@|(plugins|pluginManagement|model)\s*\{{)"))
                .expect("the pattern is fixed")
        });
        let Statement { range, outline, blocks } = statement;
        if outline.starts_with("buildscript") && !outline.contains('.') {
            // An init script cannot reach the class path of a script that another one applies.
            for block in blocks {
                self.insert(block.start + 1, " gradle.regminerRepairClasspath(buildscript); ");
                block.statements.iter().for_each(|inner| self.statement(inner));
            }
            return;
        }
        let name = VARIABLE.captures(outline).and_then(|found| found.get(1));
        match name.filter(|name| self.script[range.start..].get(..name.end()) == Some(&outline[..name.end()])) {
            Some(name) => self.insert(range.start + name.end(), &format!("; try {{ {}", name.as_str())),
            None if UNGUARDED.is_match(outline) => return,
            None => self.insert(range.start, "try { "),
        }
        for block in blocks.iter().filter(|block| configures(&outline[..block.start_in_outline])) {
            block.statements.iter().for_each(|inner| self.statement(inner));
        }
        let [path, label] = [self.path, &statement.label(self.script)].map(literal);
        let handler = format!("gradle.regminerSkip(regminerFailure, {path}, {label})");
        self.insert(range.end, &format!(" }} catch (Throwable regminerFailure) {{ {handler} }}"));
    }

    fn insert(&mut self, at: usize, text: &str) {
        self.guarded.extend([&self.script[self.copied..at], text]);
        self.copied = at;
    }
}

/// Whether the block after this code sets up the build. A task's action must fail as a whole, and whoever calls a
/// function may want its exception.
fn configures(before: &str) -> bool {
    static OTHER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"=|<<|\b(doFirst|doLast|switch|new)\b").expect("the pattern is fixed"));
    !OTHER.is_match(before)
}

/// Groovy reads `\u` as an escape even after another backslash, so none is kept.
fn literal(text: &str) -> String {
    format!("'{}'", text.replace(['\\', '\n', '\r'], " ").replace('\'', "\\'"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_sets_up_the_build_is_guarded() {
        let handler = Regex::new(r" \} catch [^\n]*?'\) \}").unwrap();
        let marked = |script| handler.replace_all(&guard("b.gradle", script), ">").replace("try { ", "<");
        for (script, expected) in [
            ("all { p ->\n  a 'x'\n  t.doLast { b() }\n}", "<all { p ->\n  <a 'x'>\n  <t.doLast { b() }>\n}>"),
            ("def hash = 'git'.execute()", "def hash; <hash = 'git'.execute()>"),
            ("ext.f = { a() }\ntask t << { b() }", "<ext.f = { a() }>\n<task t << { b() }>"),
        ] {
            assert_eq!(marked(script), expected);
        }
        for kept in ["plugins { id 'a' }", "import a.B", "String f(x) { a() }", "def a = 1, b = 2", "class A { int b }"]
        {
            assert_eq!(guard("b.gradle", kept), kept);
        }
        assert!(guard("it's.gradle", "a '\\u0041'").contains(r"'it\'s.gradle', 'a \' u0041\'')"));
    }
}
