//! Small edits that answer a compile error without touching what a test asserts.

use std::collections::HashSet;

use crate::{
    java::{self, Declaration, Edit, JavaSource, Name, Role},
    jvm::CompileError,
    model::{Migration, TestId},
};

/// Finds the edits for the compile errors of one test source.
pub(super) struct ErrorFixer<'a> {
    pub path: &'a str,
    pub bytes: &'a [u8],
    pub source: &'a JavaSource,
    pub tests: &'a [TestId],
    /// The names that the tests reach.
    pub needed: &'a HashSet<Name>,
}

impl ErrorFixer<'_> {
    /// An edit that removes the cause of the error, and what to record of it.
    pub fn fix(&self, error: &CompileError) -> Option<(Edit, Option<Migration>)> {
        // Whatever needed the import now fails by itself, and is judged on its own merits.
        if let Some(import) = self.source.imports.iter().find(|import| import.line == error.line) {
            return Some((Edit::delete(import.range.clone()), None));
        }
        let around = self.around(error.line);
        if let Some([class, member]) = around.windows(2).find(|pair| self.is_spare(pair[0], pair[1])) {
            let step = (java::role(class, member) != Role::Test)
                .then(|| Migration::MemberRemoved { path: self.path.to_owned(), member: member.name().to_owned() });
            return Some((Edit::delete(member.range.clone()), step));
        }
        match &*error.code {
            "compiler.err.unreported.exception.need.to.catch.or.throw" => {
                let range =
                    around.last()?.throws.clone().filter(|range| self.bytes[range.clone()] != *b" throws Throwable")?;
                Some((Edit { range, text: " throws Throwable".into() }, Some(Migration::ThrowsAdded)))
            }
            "compiler.err.method.does.not.override.superclass" => {
                let line_of = |offset: usize| self.bytes[..offset].split(|byte| *byte == b'\n').count();
                let mut words = java::words(self.bytes).into_iter();
                let word = words.find(|word| word.text == "Override" && line_of(word.range.start) == error.line)?;
                let range = word.range.start.checked_sub(1).filter(|&at| self.bytes[at] == b'@')?..word.range.end;
                Some((Edit::delete(range), Some(Migration::OverrideDropped)))
            }
            _ => None,
        }
    }

    /// The declarations that hold a line, outermost first. Where several share the line, none of them does.
    fn around(&self, line: usize) -> Vec<&Declaration> {
        let mut around = Vec::new();
        let mut level = &self.source.types;
        while let [only] = level.iter().filter(|it| it.lines.contains(&line)).collect::<Vec<_>>()[..] {
            around.push(only);
            level = &only.members;
        }
        around
    }

    fn is_spare(&self, class: &Declaration, member: &Declaration) -> bool {
        match java::role(class, member) {
            // A sibling is only here because something shares its name. If it is really called, its loss will show.
            Role::Test => self.tests.iter().all(|test| test.method() != member.name()),
            Role::Helper => member.names.iter().all(|name| !self.needed.contains(&Name::of(name))),
            Role::Fixture | Role::Unknown => false,
        }
    }
}
