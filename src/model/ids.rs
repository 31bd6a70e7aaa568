//! Names for commits, contents, tests and regressions. Each is checked once, when it is parsed.

use std::{fmt, str::FromStr};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};
use utoipa::ToSchema;

#[derive(Debug, thiserror::Error)]
#[error("{text:?} is not {expected}")]
pub struct IdError {
    text: String,
    expected: &'static str,
}

impl IdError {
    fn new(text: &str, expected: &'static str) -> Self {
        Self { text: text.chars().take(100).collect(), expected }
    }
}

/// Gives a type with `Display` and `FromStr` the string conversions that serde asks for.
macro_rules! as_text {
    ($name:ident) => {
        impl TryFrom<String> for $name {
            type Error = IdError;
            fn try_from(text: String) -> Result<Self, IdError> {
                text.parse()
            }
        }
        impl From<$name> for String {
            fn from(id: $name) -> String {
                id.to_string()
            }
        }
        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(self, f)
            }
        }
    };
}

macro_rules! hex_id {
    ($(#[$doc:meta])* $name:ident, $bytes:literal, $expected:literal) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(Serialize, Deserialize, JsonSchema, ToSchema)]
        #[serde(try_from = "String", into = "String")]
        #[schema(value_type = String)]
        pub struct $name(pub [u8; $bytes]);

        impl FromStr for $name {
            type Err = IdError;
            fn from_str(text: &str) -> Result<Self, IdError> {
                let mut bytes = [0; $bytes];
                hex::decode_to_slice(text, &mut bytes).map_err(|_| IdError::new(text, $expected))?;
                Ok(Self(bytes))
            }
        }
        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&hex::encode(self.0))
            }
        }
        as_text!($name);
    };
}

hex_id!(
    /// A full Git commit hash.
    CommitId, 20, "a commit hash of 40 hexadecimal digits"
);
hex_id!(
    /// A SHA-256, in hexadecimal.
    Digest, 32, "a SHA-256 of 64 hexadecimal digits"
);
hex_id!(
    /// Names one (rfc, ric): the first 16 digits of the SHA-256 of `<rfc>:<ric>`.
    RegressionId, 8, "a regression id of 16 hexadecimal digits"
);

impl CommitId {
    pub fn short(&self) -> String {
        format!("{self:.10}")
    }
}

impl Digest {
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self(Sha256::digest(bytes).into())
    }

    /// Digests a value by its JSON, which makes a cache key of anything serialisable.
    pub fn of_json(value: &impl Serialize) -> Self {
        Self::of(serde_json::to_vec(value).expect("keys hold only strings, numbers and lists"))
    }
}

impl RegressionId {
    pub fn of(rfc: CommitId, ric: CommitId) -> Self {
        let Digest(full) = Digest::of(format!("{rfc}:{ric}"));
        Self(std::array::from_fn(|i| full[i]))
    }
}

/// A test, written `pkg.Class#method`; one case of a parameterised test is `pkg.Class#method[case]`.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema, ToSchema)]
#[serde(try_from = "String", into = "String")]
#[schema(value_type = String)]
pub struct TestId(String);

impl TestId {
    pub fn new(class: &str, method: &str) -> Self {
        Self(format!("{class}#{method}"))
    }

    /// Of a name that may be a test's or a whole class's.
    pub fn class_of(name: &str) -> &str {
        name.split_once('#').map_or(name, |(class, _)| class)
    }

    /// The binary name of the class, with `$` before a nested one.
    pub fn class(&self) -> &str {
        self.0.split_once('#').map_or("", |(class, _)| class)
    }

    pub fn method(&self) -> &str {
        let rest = &self.0[self.class().len() + 1..];
        rest.split_once('[').map_or(rest, |(method, _)| method)
    }

    pub fn case(&self) -> Option<&str> {
        self.0.split_once('[')?.1.strip_suffix(']')
    }

    /// Whatever their cases.
    pub fn is_same_method(&self, other: &Self) -> bool {
        (self.class(), self.method()) == (other.class(), other.method())
    }

    /// One case of this parameterised test.
    pub fn with_case(&self, case: &str) -> Self {
        Self(format!("{}#{}[{}]", self.class(), self.method(), case.replace(char::is_control, " ")))
    }

    /// The same method and case in another class.
    pub fn in_class(&self, class: &str) -> Self {
        Self(format!("{class}{}", &self.0[self.class().len()..]))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for TestId {
    type Err = IdError;
    fn from_str(text: &str) -> Result<Self, IdError> {
        match text.split_once('#') {
            Some((class, method)) if !class.is_empty() && !method.is_empty() && !text.contains(char::is_control) => {
                Ok(Self(text.to_owned()))
            }
            _ => Err(IdError::new(text, "a test name of the form pkg.Class#method")),
        }
    }
}

impl fmt::Display for TestId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}
as_text!(TestId);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_regression_id_is_the_start_of_the_digest_of_its_two_commits() {
        let id = RegressionId::of(CommitId([0xaa; 20]), CommitId([0xbb; 20]));
        assert_eq!(id.to_string(), "a974e79f2a0e06b5");
    }

    #[test]
    fn a_test_id_splits_into_class_and_method_without_its_case() {
        let test: TestId = "a.Outer$Inner#adds[1: x#y]".parse().unwrap();
        assert_eq!((test.class(), test.method()), ("a.Outer$Inner", "adds"));
        assert!("a.Outer".parse::<TestId>().is_err());
    }
}
