//! Critical changes: a smallest part of ric's diff that still breaks the test, or of rfc's that still fixes it.

use std::{
    fmt,
    ops::{Index, IndexMut, Range},
};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{CommitId, Version};

/// One of the two changes of a regression.
#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    ToSchema,
    clap::ValueEnum,
)]
#[serde(rename_all = "lowercase")]
pub enum Side {
    /// From wc to ric: what breaks the test
    #[default]
    Ric,
    /// From buggy to rfc: what fixes it
    Rfc,
}

impl Side {
    pub const ALL: [Self; 2] = [Self::Ric, Self::Rfc];

    pub fn other(self) -> Self {
        if self == Self::Ric { Self::Rfc } else { Self::Ric }
    }

    /// The version that the change is applied to.
    pub fn base(self) -> Version {
        if self == Self::Ric { Version::Wc } else { Version::Buggy }
    }

    pub fn target(self) -> Version {
        if self == Self::Ric { Version::Ric } else { Version::Rfc }
    }
}

impl fmt::Display for Side {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.target().fmt(f)
    }
}

/// One value for each change.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "SidesOf{T}")]
pub struct Sides<T> {
    pub ric: Option<T>,
    pub rfc: Option<T>,
}

/// Each is null until it has been computed.
// utoipa takes the `Option`s of a generic type for required, so the specification has this in place of `Sides`.
#[derive(ToSchema)]
pub struct CriticalChanges {
    pub ric: Option<Critical>,
    pub rfc: Option<Critical>,
}

impl<T> Default for Sides<T> {
    fn default() -> Self {
        Self { ric: None, rfc: None }
    }
}

impl<T> Sides<T> {
    pub fn iter(&self) -> impl Iterator<Item = (Side, &T)> {
        Side::ALL.into_iter().filter_map(|side| Some((side, self[side].as_ref()?)))
    }
}

impl<T> Index<Side> for Sides<T> {
    type Output = Option<T>;
    fn index(&self, side: Side) -> &Option<T> {
        if side == Side::Ric { &self.ric } else { &self.rfc }
    }
}

impl<T> IndexMut<Side> for Sides<T> {
    fn index_mut(&mut self, side: Side) -> &mut Option<T> {
        if side == Side::Ric { &mut self.ric } else { &mut self.rfc }
    }
}

/// Lines of a file, as in the header of a hunk.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, ToSchema)]
pub struct Lines {
    /// The first, counted from 1. If there are none, the line before their place.
    pub start: u32,
    pub count: u32,
}

impl Lines {
    /// Of lines that are counted from 0.
    pub fn of(range: Range<u32>) -> Self {
        Self { start: range.start + u32::from(!range.is_empty()), count: range.end.saturating_sub(range.start) }
    }

    /// Counted from 1.
    pub fn numbers(self) -> Range<u32> {
        self.start..self.start.saturating_add(self.count)
    }

    pub fn overlap(self, other: Self) -> bool {
        self.start.max(other.start) < self.numbers().end.min(other.numbers().end)
    }
}

/// Lines that go, and lines that come in their place. With neither, it is a change to the file as a whole: to its
/// name, its mode or its binary content.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, ToSchema)]
pub struct LineChange {
    /// The file after the change, or before it if the change deletes it.
    pub path: String,
    /// In the file at wc or buggy.
    #[serde(default)]
    pub old: Lines,
    /// In the file at ric or rfc.
    #[serde(default)]
    pub new: Lines,
}

impl LineChange {
    pub fn is_of_file(&self) -> bool {
        self.old.count == 0 && self.new.count == 0
    }

    pub fn touches(&self, other: &Self) -> bool {
        self.path == other.path
            && (self.old.overlap(other.old) || self.new.overlap(other.new) || self.is_of_file() && other.is_of_file())
    }
}

/// As `annotate` takes it.
impl fmt::Display for LineChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (side, lines) = if self.new.count > 0 { ("", self.new) } else { ("old:", self.old) };
        match lines.count {
            0 => f.write_str(&self.path),
            1 => write!(f, "{}:{side}{}", self.path, lines.start),
            _ => write!(f, "{}:{side}{}-{}", self.path, lines.start, lines.numbers().end - 1),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema, ToSchema)]
pub struct Critical {
    pub changes: Vec<LineChange>,
    /// The lines that its patch adds, and those that it removes.
    pub lines: u32,
    /// No single change can be removed. False if the search was cut short.
    pub minimal: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, ToSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Algorithm {
    /// Starts from what the test ran, then removes files, declarations and hunks, respecting dependencies
    #[default]
    Guided,
    /// Zeller and Hildebrandt's ddmin
    Ddmin,
    /// Probabilistic delta debugging, of Wang et al.
    Probdd,
}

/// What counts as a single change. From the largest to the smallest.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, ToSchema, clap::ValueEnum,
)]
#[serde(rename_all = "lowercase")]
pub enum Granularity {
    Files,
    Declarations,
    Hunks,
    Statements,
}

/// What the test did with a part of the change applied.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Effect {
    /// As with the whole change: it fails with ric's signature, or passes as at rfc.
    Reproduces,
    /// As without the change.
    NoEffect,
    /// It fails in a third way, or does not run.
    OtherFailure,
    DoesNotCompile,
}

impl fmt::Display for Effect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(["reproduces", "has no effect", "fails in another way", "does not compile"][*self as usize])
    }
}

/// One probe of a reduction.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema, ToSchema)]
pub struct Step {
    /// The units that were applied, as stretches of their places in the list: the first, and the one after the last.
    pub kept: Vec<[u32; 2]>,
    pub effect: Effect,
}

/// A critical change, and how it was found.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema, ToSchema)]
pub struct Reduction {
    pub of: Side,
    /// The commit that the patch applies to: wc or buggy.
    pub base: CommitId,
    #[serde(flatten)]
    pub critical: Critical,
    /// For `git apply`. It is a binary patch if its text would not be UTF-8.
    pub patch: String,
    pub algorithm: Algorithm,
    pub granularity: Granularity,
    /// Whether changes to comments, formatting and unused files were left in, as the test depends on them.
    pub verbatim: bool,
    /// The lines that the whole change adds and removes, outside the tests.
    pub whole_lines: u32,
    /// The smallest parts of the change, each by its first lines.
    pub units: Vec<LineChange>,
    /// The first probes. A long search lists only as many as fit into a few hundred kilobytes.
    pub steps: Vec<Step>,
    /// How many probes were made. Null in a reduction of an older release, whose `steps` list them all.
    #[serde(default)]
    pub probes: Option<u32>,
    /// Of the rules by which it was found. One of an earlier revision is computed again when it is next needed.
    #[serde(default)]
    pub revision: u32,
}

impl Reduction {
    /// Raised whenever the rules would blame other lines.
    pub const REVISION: u32 = 2;

    pub fn probe_count(&self) -> u32 {
        self.probes.unwrap_or(self.steps.len() as u32)
    }

    pub fn is_outdated(&self) -> bool {
        self.revision < Self::REVISION
    }

    /// Whether no algorithm or granularity has a better answer to give.
    pub fn is_final(&self) -> bool {
        !self.is_outdated() && self.critical.minimal && self.granularity == Granularity::Statements
    }

    pub fn is_as_good_as(&self, other: &Self) -> bool {
        let rank = |it: &Self| (it.is_outdated(), !it.is_final(), it.critical.lines);
        rank(self) <= rank(other)
    }
}
