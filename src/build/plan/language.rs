//! The languages that a build may compile beside Java.

use serde::{Deserialize, Serialize};

/// A language that a build compiles beside Java.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Language {
    Kotlin,
    Groovy,
    Scala,
}

impl Language {
    /// By the word in the names of its plugins.
    pub(super) fn of_plugin(word: &str) -> Option<Self> {
        match word {
            "kotlin" => Some(Self::Kotlin),
            "groovy" | "gmaven" => Some(Self::Groovy),
            "scala" => Some(Self::Scala),
            _ => None,
        }
    }

    pub fn of_file(path: &str) -> Option<Self> {
        match path.rsplit_once('.')?.1 {
            "kt" => Some(Self::Kotlin),
            "groovy" => Some(Self::Groovy),
            "scala" => Some(Self::Scala),
            _ => None,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Kotlin => "Kotlin",
            Self::Groovy => "Groovy",
            Self::Scala => "Scala",
        }
    }
}
