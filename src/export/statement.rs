//! What an agent is told of a bug: the tests that show it, and how they fail.
//!
//! Commit messages, the record's summary and comments in tests often describe the fix, so none of them is used.

use std::collections::BTreeSet;

use super::{ExportError, Failure, lines, production_change};
use crate::{
    git::{self, Tree},
    java::{self, Sources, TokenKind},
    model::{Side, TestId, Version},
    package::Replay,
    probe::{TestIndex, cut_to},
    workspace::{SuiteSetup, test_files},
};

/// The most bytes of all the files that are shown, of all traces, and of the inducing change.
const MAX_FILES: usize = 40_000;
const MAX_TRACES: usize = 8_000;
const MAX_CHANGE: usize = 40_000;
/// The most bytes of one of them, so that a large one leaves room for the next.
const MAX_BLOCK: usize = 20_000;
const MAX_TRACE_LINES: usize = 40;
const MAX_LISTED_TESTS: usize = 30;

/// How much a task's statement tells.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum StatementKind {
    /// The failing tests, their code and their stack traces
    #[default]
    Tests,
    /// Also the diff of the change that caused the regression
    Inducing,
}

pub(super) struct Statement<'a> {
    pub replay: &'a Replay,
    pub buggy: &'a SuiteSetup,
    /// All the tests that a fix has to make pass.
    pub tests: &'a BTreeSet<TestId>,
    pub failures: &'a [Failure],
}

impl Statement<'_> {
    /// The statement in Markdown.
    pub fn text(&self, kind: StatementKind) -> Result<String, ExportError> {
        let record = &self.replay.record;
        let mut text = format!(
            "# A regression in {}\n\nAn earlier change broke behaviour that used to work. Change the production code so \
             that these tests pass, and so that no other test breaks:\n\n{}",
            git::split(&record.project).1,
            lines(self.tests.iter().take(MAX_LISTED_TESTS).map(|test| format!("- `{test}`"))),
        );
        if let Some(more @ 1..) = self.tests.len().checked_sub(MAX_LISTED_TESTS) {
            text += &format!("- and {more} more\n");
        }
        if record.is_race() {
            text += "\nThe failure depends on the timing of threads, so a run that passes does not show that it is fixed.\n";
        }
        text += "\nChanges to tests and to build files are ignored.\n";
        text += &section("How they fail", "", "text", self.traces(), MAX_TRACES);
        let note = "The project may lack them, or have older forms. Other tests and all comments are left out.\n\n";
        text += &section("The tests", note, "", self.test_code()?, MAX_FILES);
        if kind == StatementKind::Inducing {
            let note = "The tests passed before it. The code may have changed again since.\n\n";
            text +=
                &section("The change that caused the regression", note, "diff", self.inducing_change()?, MAX_CHANGE);
        }
        Ok(text)
    }

    fn traces(&self) -> Vec<(String, String)> {
        let trace = |failure: &Failure| (failure.test.to_string(), lines(failure.trace.lines().take(MAX_TRACE_LINES)));
        let recorded = &self.replay.record.verdicts.buggy;
        match (self.failures, self.buggy.recipe.test_names.first()) {
            ([], Some(test)) => {
                vec![(test.to_string(), recorded.signature().map_or(recorded.to_string(), ToString::to_string))]
            }
            (failures, _) => failures.iter().map(trace).collect(),
        }
    }

    /// The sources of the tests, then the helpers and the data files that they name and the project lacks.
    fn test_code(&self) -> Result<Vec<(String, String)>, ExportError> {
        let recipe = &self.buggy.recipe;
        let visible = self.replay.files(Version::Buggy);
        let all = self.buggy.runnable(self.replay, Version::Buggy).files;
        let is_new = |path: &str| visible.get(path) != all.get(path);
        let index = TestIndex::new(&recipe.tests, &all, &Sources::default())?;
        let rank = |path: &str| {
            let is_in_file = |test: &TestId| path.ends_with(git::split(&java::source_file_of(test.class())).1);
            [recipe.test_names.iter().any(is_in_file), self.tests.iter().any(is_in_file), is_new(path)]
                .into_iter()
                .position(|holds| holds)
        };
        let needed = cut_to(&index, &Vec::from_iter(self.tests.iter().cloned()))?;
        let mut sources = Vec::from_iter(needed.iter().filter_map(|(path, file)| Some((rank(path)?, path, file))));
        sources.sort_by_key(|(rank, ..)| *rank);
        let mut shown = Vec::new();
        for (_, path, file) in sources {
            shown.push((path.to_string(), without_comments(&file.read()?)));
        }
        let code: String = shown.iter().map(|(_, code)| code.as_str()).collect();
        for (path, file) in test_files(recipe, &all).iter() {
            let name = git::split(path).1;
            let stem = name.split('.').next().filter(|stem| !stem.is_empty()).unwrap_or(name);
            if !name.ends_with(".java") && is_new(path) && code.contains(stem) {
                let text = String::from_utf8(file.read()?).ok().filter(|text| !text.contains('\0'));
                shown.push((path.to_string(), text.unwrap_or("(This file is not UTF-8 text.)".into())));
            }
        }
        Ok(shown)
    }

    /// The diff of each production file, first of those whose classes the tests load.
    fn inducing_change(&self) -> Result<Vec<(String, String)>, ExportError> {
        let [old, new] = production_change(self.replay, Side::Ric);
        let renames = git::renames(&old, &new)?;
        let mut paths = old.differences(&new);
        paths.retain(|path| new.contains(path) || !renames.values().any(|from| **from == ***path));
        let loaded = Vec::from_iter(self.buggy.loaded_classes.iter().map(|class| java::source_file_of(class)));
        paths.sort_by_key(|path| !loaded.iter().any(|source| git::split(source).1 == git::split(path).1));
        let diff = |path: &str| {
            let only = |tree: &Tree, wanted: &str| tree.filter(|path| path == wanted);
            let diff = git::diff(&only(&old, renames.get(path).map_or(path, String::as_str)), &only(&new, path))?;
            // The ids of the blobs would lead to the commit.
            let diff = String::from_utf8_lossy(&diff);
            let kept =
                diff.lines().take_while(|line| *line != "GIT binary patch").filter(|line| !line.starts_with("index "));
            Ok((path.to_owned(), lines(kept)))
        };
        paths.into_iter().map(|path| diff(path)).collect()
    }
}

/// A heading with named blocks of code, as many as fit in `room` bytes. Without a `language`, a block's name gives it.
fn section(heading: &str, note: &str, language: &str, blocks: Vec<(String, String)>, mut room: usize) -> String {
    if blocks.is_empty() {
        return String::new();
    }
    let mut text = format!("\n## {heading}\n\n{note}");
    let mut left_out = 0;
    for (name, block) in &blocks {
        let block = block.trim_matches(['\r', '\n']);
        let shown = &block[..block.floor_char_boundary(MAX_BLOCK.min(room))];
        if shown.is_empty() && !block.is_empty() {
            left_out += 1;
            continue;
        }
        room -= shown.len();
        let fence = "`".repeat(shown.split(|c| c != '`').map(str::len).max().unwrap_or(0).max(2) + 1);
        let language = if language.is_empty() && name.ends_with(".java") { "java" } else { language };
        let cut = if shown.len() < block.len() { "The rest is cut off.\n\n" } else { "" };
        text += &format!("`{name}`:\n\n{fence}{language}\n{shown}\n{fence}\n\n{cut}");
    }
    if left_out > 0 {
        text += &format!("{left_out} more did not fit.\n");
    }
    format!("{}\n", text.trim_end())
}

/// A source without its comments, and without the lines that held nothing else.
fn without_comments(source: &[u8]) -> String {
    let source = lines(String::from_utf8_lossy(source).lines());
    let tokens = java::tokens(source.as_bytes()).unwrap_or_default();
    let mut code = String::new();
    let mut done = 0;
    for comment in tokens.iter().filter(|token| token.kind == TokenKind::Comment) {
        code += &source[done..comment.range.start];
        done = comment.range.end;
        if source[done..].starts_with('\n') {
            code.truncate(code.trim_end().len());
        } else {
            code.push(' ');
        }
    }
    code + &source[done..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_go_and_strings_stay() {
        let source = "/** Licence */\r\nclass T {\r\n  // Fixed by trimming.\r\n  // See 12.\r\n  String/*x*/s = \"// a\"; // b\r\n}";
        assert_eq!(without_comments(source.as_bytes()), "\nclass T {\n  String s = \"// a\";\n}\n");
    }

    #[test]
    fn a_block_cannot_end_its_fence_and_what_does_not_fit_is_said() {
        let blocks = [("A.java", "s = \"```\";"), ("b.txt", "0123456789"), ("c.txt", "more")];
        let text = section("H", "", "", blocks.map(|(name, block)| (name.into(), block.into())).into(), 14);
        let expected = "\n## H\n\n`A.java`:\n\n````java\ns = \"```\";\n````\n\n`b.txt`:\n\n```\n0123\n```\n\n\
            The rest is cut off.\n\n1 more did not fit.\n";
        assert_eq!(text, expected);
    }
}
