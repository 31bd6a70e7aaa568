//! The ids that users type.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::model::RegressionId;

#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not a regression id, which is up to 16 hexadecimal digits; `regminer search` lists them")]
pub struct MalformedId(String);

/// An id as a user gives it: in either case, and perhaps shortened.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct IdPrefix(String);

impl FromStr for IdPrefix {
    type Err = MalformedId;
    fn from_str(text: &str) -> Result<Self, MalformedId> {
        let digits = text.trim();
        if !(1..=16).contains(&digits.len()) || !digits.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Err(MalformedId(text.chars().take(100).collect()));
        }
        Ok(Self(digits.to_ascii_lowercase()))
    }
}

impl From<RegressionId> for IdPrefix {
    fn from(id: RegressionId) -> Self {
        Self(id.to_string())
    }
}

impl fmt::Display for IdPrefix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}
