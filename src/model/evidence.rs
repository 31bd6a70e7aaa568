//! Why a regression has a tag.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Version;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema, ToSchema)]
pub struct Evidence {
    pub tag: String,
    /// From 0.5, which is just enough for a tag, to 1.
    pub strength: f64,
    /// The strongest of each source, strongest first.
    pub clues: Vec<Clue>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema, ToSchema)]
pub struct Clue {
    pub source: ClueSource,
    /// A class or member of the JDK, or a construct such as `synchronized`.
    pub what: String,
    pub version: Version,
    pub path: Option<String>,
    pub line: Option<u32>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ClueSource {
    CriticalLine,
    ChangedLine,
    ChangedMethod,
    ChangedClass,
    Failure,
    Run,
}

impl fmt::Display for Clue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let source = match self.source {
            ClueSource::CriticalLine => "a critical line",
            ClueSource::ChangedLine => "a changed line",
            ClueSource::ChangedMethod => "a changed method",
            ClueSource::ChangedClass => "a changed class",
            ClueSource::Failure => "the failure",
            ClueSource::Run => "other code that ran",
        };
        write!(f, "{} in {source} at {}", self.what, self.version)?;
        let name = self.path.as_ref().and_then(|path| path.rsplit('/').next());
        match (name, self.line) {
            (Some(name), Some(line)) => write!(f, " ({name}:{line})"),
            (Some(name), None) => write!(f, " ({name})"),
            (None, _) => Ok(()),
        }
    }
}
