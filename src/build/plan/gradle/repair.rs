//! A build's scripts, as they are edited until Gradle gets through them. A statement of a Groovy script that fails is
//! skipped as it runs (`guard`). What does not compile, and what fails in Kotlin, is removed for the next run.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::LazyLock,
};

use regex::Regex;

use super::{
    guard::guard,
    statements::{self, Dialect, Statement},
};
use crate::{
    git::{self, File},
    model::Repair,
};

/// What `projects.gradle` prints before each failure that it has got past.
pub(super) const SCRIPT_FAILED: &str = "regminer: a script failed: ";

#[derive(Default, Clone)]
pub(super) struct Scripts {
    texts: BTreeMap<String, String>,
    /// The Groovy scripts whose syntax we seem to have misread.
    unguarded: BTreeSet<String>,
    pub repairs: BTreeSet<Repair>,
}

/// A place that Gradle names. Lines and columns count from 1.
#[derive(Clone, Copy)]
struct Place<'a> {
    path: &'a str,
    line: usize,
    column: Option<usize>,
}

impl Scripts {
    pub fn add(&mut self, path: &str, bytes: &[u8]) {
        let text = String::from_utf8_lossy(bytes);
        self.texts.insert(path.to_owned(), text.trim_start_matches('\u{feff}').to_owned());
    }

    /// The files as Gradle is to see them.
    pub fn files(&self) -> impl Iterator<Item = (String, File)> {
        self.texts.iter().map(|(path, text)| {
            let text = if path.ends_with("gradle.properties") {
                // With its own memory settings or JDK, Gradle would start a second JVM.
                text.split_inclusive('\n').filter(|line| !line.trim().starts_with("org.gradle.")).collect()
            } else if self.is_guarded(path) {
                guard(path, text)
            } else {
                text.clone()
            };
            (path.clone(), File::of(text))
        })
    }

    /// Removes the statements that a run's log blames, and tells whether another run may get further.
    pub fn repair_after(&mut self, log: &str) -> bool {
        /// From the compilers of Kotlin, in two spellings; of Groovy; and of Java.
        static COMPILE_ERROR: LazyLock<Regex> = LazyLock::new(|| {
            let pattern = r"(?m)^e: (?:file://)?(.+?):(?: \()?(\d+)(?::|, )(\d+)|^ *(?:[\w ]+')?([^'\n]+?)'?: (\d+): (.*)|^(.+\.java):(\d+): error";
            Regex::new(pattern).expect("the pattern is fixed")
        });
        let mut blamed = Vec::new();
        let mut misread = BTreeSet::new();
        for found in COMPILE_ERROR.captures_iter(log) {
            let group = |numbers: &[usize]| numbers.iter().find_map(|number| Some(found.get(*number)?.as_str()));
            let Some(mut place) = group(&[1, 4, 7]).zip(group(&[2, 5, 8])).and_then(|at| self.place(at)) else {
                continue;
            };
            place.column = group(&[3]).and_then(|column| column.parse().ok());
            match group(&[6]) {
                Some(message) if !message.contains("unable to resolve class") => {
                    misread.extend(self.is_guarded(place.path).then(|| place.path.to_owned()));
                }
                _ => blamed.extend(self.statement_at(place)),
            }
        }
        for failure in log.split(SCRIPT_FAILED).skip(1) {
            let places = failure.lines().filter_map(|line| line.strip_prefix("regminer: at ")?.rsplit_once(':'));
            blamed.extend(places.filter_map(|at| self.place(at)).find_map(|place| self.statement_at(place)));
        }
        if blamed.is_empty() && misread.is_empty() && !log.contains("startup failed") {
            blamed.extend(where_gradle_failed(log).and_then(|at| self.statement_at(self.place(at)?)));
        }
        let is_changed = !blamed.is_empty() || !misread.is_empty();
        self.unguarded.extend(misread);
        blamed.sort_by_key(|(_, statement)| statement.range.start);
        blamed.iter().for_each(|(path, statement)| self.remove(path, statement));
        is_changed
    }

    fn is_guarded(&self, path: &str) -> bool {
        path.ends_with(".gradle") && !self.unguarded.contains(path)
    }

    /// Of a convention plugin, Gradle may give only the file's name, or that of a copy.
    fn place(&self, (path, line): (&str, &str)) -> Option<Place<'_>> {
        let mut namesakes = self.texts.keys().filter(|known| git::split(known).1 == git::split(path).1);
        let only = namesakes.next().filter(|known| namesakes.next().is_none() && known.contains("/src/"));
        let path = self.texts.get_key_value(path).map(|(known, _)| known).or(only)?;
        Some(Place { path, line: line.trim().parse().ok()?, column: None })
    }

    /// The innermost statement at a place. Without a column, that is at the first word of the line.
    fn statement_at(&self, Place { path, line, column }: Place) -> Option<(String, Statement)> {
        let text = self.texts.get(path)?;
        let mut lines = text.split_inclusive('\n');
        let start: usize = lines.by_ref().take(line.checked_sub(1)?).map(str::len).sum();
        let mut chars = lines.next()?.char_indices();
        let (offset, _) = match column {
            Some(column) => chars.nth(column.checked_sub(1)?)?,
            None => chars.find(|(_, c)| !c.is_whitespace())?,
        };
        let dialect = if path.ends_with(".kt") || path.ends_with(".kts") { Dialect::Kotlin } else { Dialect::Groovy };
        let mut candidates = statements::parse(text, dialect);
        let mut innermost = None;
        while let Some(mut found) = candidates.into_iter().find(|it| it.range.contains(&(start + offset))) {
            candidates = found.blocks.drain(..).flat_map(|block| block.statements).collect();
            innermost = Some(found);
        }
        Some((path.to_owned(), innermost?))
    }

    /// Puts spaces for a statement, so that the others keep their places.
    fn remove(&mut self, path: &str, statement: &Statement) {
        let Some(text) = self.texts.get_mut(path) else { return };
        let label = statement.label(text);
        let spaces = text[statement.range.clone()].bytes().map(|byte| if byte == b'\n' { '\n' } else { ' ' });
        text.replace_range(statement.range.clone(), &String::from_iter(spaces));
        // Without a label, it was part of a statement that is gone.
        if !label.is_empty() {
            tracing::debug!(script = path, statement = label, "statement removed");
            self.repairs.insert(Repair::StatementSkipped { script: path.to_owned(), statement: label });
        }
    }
}

/// The script and the line in `Build file 'build.gradle' line: 12`.
fn where_gradle_failed(log: &str) -> Option<(&str, &str)> {
    let (script, line) = log.split_once("* Where:\n")?.1.lines().next()?.rsplit_once("' line: ")?;
    Some((script.split_once('\'')?.1, line))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The words that are left of a script, and the statements that are reported, after a failure.
    fn repaired(path: &str, script: &str, log: &str) -> (String, Vec<String>) {
        let mut scripts = Scripts::default();
        scripts.add(path, script.as_bytes());
        assert!(scripts.repair_after(log), "{log}");
        let words = Vec::from_iter(scripts.texts[path].split_whitespace()).join(" ");
        (words, scripts.repairs.iter().map(Repair::to_string).collect())
    }

    #[test]
    fn all_that_kotlin_cannot_compile_goes_at_once() {
        let script = "lint {\n  strict = true\n}\ntasks.test { retry(3); keep() }";
        let log =
            "e: file://a.gradle.kts:1:1: Unresolved\ne: a.gradle.kts: (2, 3): Unresolved\ne: a.gradle.kts:4:14 No";
        let (words, repairs) = repaired("a.gradle.kts", script, log);
        assert_eq!(words, "tasks.test { ; keep() }");
        assert_eq!(repairs, ["Skipped `lint` in a.gradle.kts", "Skipped `retry(3)` in a.gradle.kts"]);
    }

    #[test]
    fn a_failure_is_blamed_on_its_innermost_known_place() {
        let log = format!(
            "{SCRIPT_FAILED}no\nregminer: at own.gradle.kts:90\nregminer: at own.gradle.kts:2\nregminer: at own.gradle.kts:1"
        );
        assert_eq!(repaired("buildSrc/src/main/kotlin/own.gradle.kts", "keep()\nfail()", &log).0, "keep()");
        let log = "* Where:\nBuild file 'build.gradle' line: 2\n";
        assert_eq!(repaired("build.gradle", "plugins {\n  id 'gone'\n}", log).0, "plugins { }");
    }

    #[test]
    fn groovy_loses_a_missing_import_but_no_statement_for_its_syntax() {
        let log = "startup failed:\n  build file 'build.gradle': 1: unable to resolve class a.B";
        assert_eq!(repaired("build.gradle", "import a.B\nkeep()", log).0, "keep()");

        let mut scripts = Scripts::default();
        scripts.add("build.gradle", b"torn(");
        let log =
            "* Where:\nBuild file 'build.gradle' line: 1\nstartup failed:\n  build file 'build.gradle': 1: unexpected";
        assert!(scripts.repair_after(log) && !scripts.repair_after(log));
        assert_eq!(scripts.files().next().unwrap().1.read().unwrap()[..], b"torn("[..]);
    }
}
