//! Why is a test selected?

use std::fmt;

use serde::Serialize;

use crate::model::TestId;

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(tag = "kind", content = "subject", rename_all = "kebab-case")]
pub enum Reason {
    New,
    Failed,
    Outdated,
    Setting,
    Unseen,
    Refers(String),
    Class(String),
    Declaration(String),
    Method(String),
    Line(String),
    File(String),
    Sibling(TestId),
    Shares(TestId),
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::New => write!(f, "has not run yet"),
            Self::Failed => write!(f, "failed last time"),
            Self::Outdated => write!(f, "has not run since an earlier change affected it"),
            Self::Setting => write!(f, "the JDK, a library or the JVM's arguments changed"),
            Self::Unseen => write!(f, "something changed, and not all its dependencies can be tracked"),
            Self::Refers(class) => write!(f, "depends on the changed class {class}"),
            Self::Class(class) => write!(f, "loads the changed class {class}"),
            Self::Declaration(class) => write!(f, "depends on a changed declaration in {class}"),
            Self::Method(method) => write!(f, "runs the changed method {method}"),
            Self::Line(line) => write!(f, "runs the changed line {line}"),
            Self::File(path) => write!(f, "touches the changed path {path}"),
            Self::Sibling(test) => write!(f, "is in the same class as {}", test.method()),
            Self::Shares(test) => write!(f, "may share a value with {}", test.method()),
        }
    }
}
