//! A test class of the project that a candidate may be put into.

use std::sync::Arc;

use crate::{
    git::{self, File},
    java::{Declaration, JavaSource},
    model::Framework,
};

/// A test class of the project, with its source and its framework.
pub(super) struct HostClass {
    /// The index of its module in the plan.
    pub module: usize,
    pub path: Arc<str>,
    pub file: File,
    pub source: Arc<JavaSource>,
    pub framework: Framework,
    pub is_utf8: bool,
}

impl HostClass {
    pub fn class(&self) -> &Declaration {
        primary_class(&self.path, &self.source).expect("a host has a class named after its file")
    }

    /// Whether it marks its tests with `@Test`, and not by their names.
    pub fn is_annotated(&self) -> bool {
        matches!(self.framework, Framework::Junit5 | Framework::TestNg)
            || self.class().tests().any(|test| test.annotations.iter().any(|name| name == "Test"))
    }
}

/// The class that is named after its file.
pub(super) fn primary_class<'a>(path: &str, source: &'a JavaSource) -> Option<&'a Declaration> {
    source.types.iter().find(|class| git::split(path).1.strip_suffix(".java") == Some(class.name()))
}
