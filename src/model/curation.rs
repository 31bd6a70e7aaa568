//! What people add to a regression. Mining never writes it, so it outlasts mining again.

use std::collections::BTreeSet;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// Annotations are only ever added. Of two that contradict each other, the later holds.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, ToSchema)]
pub struct Annotation {
    /// In RFC 3339.
    #[schemars(with = "String")]
    #[schema(value_type = String)]
    pub time: Timestamp,
    pub author: String,
    #[serde(flatten)]
    pub remark: Remark,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, ToSchema)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Remark {
    /// It is not a regression after all.
    Withdraw { reason: String },
    /// Undoes a withdrawal.
    Reinstate,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Curation {
    /// Oldest first.
    pub annotations: BTreeSet<Annotation>,
    /// The names of the snapshots that hold it.
    pub snapshots: BTreeSet<String>,
    /// Every bug number that it has been given.
    pub numbers: BTreeSet<u32>,
}

impl Curation {
    /// Numbers below this come from catalogues, and are the same on every machine.
    pub const FIRST_LOCAL_NUMBER: u32 = 10_001;

    /// The reason, if it stands withdrawn.
    pub fn withdrawal(&self) -> Option<&str> {
        let latest_first = self.annotations.iter().rev().map(|annotation| &annotation.remark);
        let standing = latest_first.take_while(|remark| **remark != Remark::Reinstate);
        standing.filter_map(Remark::reason_to_withdraw).next()
    }

    pub fn catalogue_number(&self) -> Option<u32> {
        self.numbers.range(..Self::FIRST_LOCAL_NUMBER).next().copied()
    }

    /// Takes over what was said of a regression that this one replaces.
    pub fn absorb(&mut self, other: Self) {
        self.annotations.extend(other.annotations);
        self.snapshots.extend(other.snapshots);
        self.numbers.extend(other.numbers);
    }
}

impl Remark {
    fn reason_to_withdraw(&self) -> Option<&str> {
        if let Self::Withdraw { reason } = self { Some(reason) } else { None }
    }
}

/// A record with what was added to it: one line of a dump, a catalogue or a snapshot.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema, ToSchema)]
pub struct Entry {
    #[serde(flatten)]
    pub record: super::Record,
    /// The bug number that a catalogue gives it within its project.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub number: Option<u32>,
    /// Oldest first.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub annotations: BTreeSet<Annotation>,
}
