//! The four versions of a regression.

use std::{fmt, ops::Index};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Version {
    /// The working commit, before the regression. The test passes.
    Wc,
    /// The regression-inducing commit. The test fails.
    Ric,
    /// The parent of the fix. The test fails.
    Buggy,
    /// The regression-fixing commit. The test passes.
    Rfc,
}

impl Version {
    /// Oldest first.
    pub const ALL: [Self; 4] = [Self::Wc, Self::Ric, Self::Buggy, Self::Rfc];

    pub fn name(self) -> &'static str {
        match self {
            Self::Wc => "wc",
            Self::Ric => "ric",
            Self::Buggy => "buggy",
            Self::Rfc => "rfc",
        }
    }

    pub fn has_bug(self) -> bool {
        matches!(self, Self::Ric | Self::Buggy)
    }

    /// Whether this is what a regression's tests do at this version.
    pub fn expects(self, verdict: &super::Verdict) -> bool {
        if self.has_bug() { verdict.shows_bug() } else { verdict.is_pass() }
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// One value for each version.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, ToSchema)]
#[schemars(rename = "VersionsOf{T}")]
pub struct Versions<T> {
    pub wc: T,
    pub ric: T,
    pub buggy: T,
    pub rfc: T,
}

impl<T> Versions<T> {
    pub fn from_fn(mut value: impl FnMut(Version) -> T) -> Self {
        let [wc, ric, buggy, rfc] = Version::ALL.map(&mut value);
        Self { wc, ric, buggy, rfc }
    }

    pub fn try_from_fn<E>(mut value: impl FnMut(Version) -> Result<T, E>) -> Result<Self, E> {
        Ok(Self {
            wc: value(Version::Wc)?,
            ric: value(Version::Ric)?,
            buggy: value(Version::Buggy)?,
            rfc: value(Version::Rfc)?,
        })
    }

    pub fn map<U>(self, mut convert: impl FnMut(Version, T) -> U) -> Versions<U> {
        Versions {
            wc: convert(Version::Wc, self.wc),
            ric: convert(Version::Ric, self.ric),
            buggy: convert(Version::Buggy, self.buggy),
            rfc: convert(Version::Rfc, self.rfc),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (Version, &T)> {
        Version::ALL.into_iter().map(|version| (version, &self[version]))
    }
}

impl<T> Index<Version> for Versions<T> {
    type Output = T;
    fn index(&self, version: Version) -> &T {
        match version {
            Version::Wc => &self.wc,
            Version::Ric => &self.ric,
            Version::Buggy => &self.buggy,
            Version::Rfc => &self.rfc,
        }
    }
}
