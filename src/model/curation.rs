//! What people add to a regression. Mining never writes it, so it outlasts mining again.

use std::{collections::BTreeSet, fmt};

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{CommitId, Doubt, Effect, LineChange, Quality, Record, Side, SummaryBy};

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
    Withdraw {
        reason: String,
    },
    /// Undoes a withdrawal.
    Reinstate,
    /// These lines are critical indeed.
    ConfirmChange(OnChange),
    /// These lines are not critical.
    RejectChange(OnChange),
    /// These lines are critical too.
    AddChange(OnChange),
    /// The result of running the test with the edited changes. Only regminer itself adds this.
    Check {
        of: Side,
        commit: CommitId,
        changes: Vec<LineChange>,
        effect: Effect,
        /// If they do not compile, the first errors, each with its line of code.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        errors: Vec<String>,
    },
    AddTag {
        tag: String,
    },
    /// Takes the tag off, whatever the evidence.
    DisputeTag {
        tag: String,
    },
    /// It has this doubt, whatever the checks found.
    AddDoubt {
        doubt: Doubt,
    },
    /// It does not have this doubt, whatever the checks found.
    DismissDoubt {
        doubt: Doubt,
    },
    Comment {
        text: String,
    },
    /// Replaces the record's summary.
    Summary {
        text: String,
        /// `model` or `person`.
        by: SummaryBy,
    },
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, ToSchema)]
pub struct OnChange {
    pub of: Side,
    pub change: LineChange,
    /// The ric or rfc whose lines are meant. regminer fills it in.
    #[serde(default)]
    pub commit: Option<CommitId>,
}

/// To follow its author's name.
impl fmt::Display for Remark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Withdraw { reason } => write!(f, "withdrew it: {reason}"),
            Self::Reinstate => f.write_str("reinstated it"),
            Self::ConfirmChange(it) => write!(f, "confirmed a critical change of {}: {}", it.of, it.change),
            Self::RejectChange(it) => write!(f, "rejected a critical change of {}: {}", it.of, it.change),
            Self::AddChange(it) => write!(f, "added a critical change of {}: {}", it.of, it.change),
            Self::Check { of, effect, .. } => {
                let outcome = match (effect, of) {
                    (Effect::Reproduces, Side::Ric) => "fails as it does at ric",
                    (Effect::Reproduces, Side::Rfc) => "passes",
                    (Effect::NoEffect, Side::Ric) => "still passes",
                    (Effect::NoEffect, Side::Rfc) => "still fails",
                    (Effect::OtherFailure, _) => "fails in another way",
                    (Effect::DoesNotCompile, _) => "does not compile",
                };
                write!(f, "checked the edited change of {of}: with these lines, the test {outcome}")
            }
            Self::AddTag { tag } => write!(f, "added the tag {tag}"),
            Self::DisputeTag { tag } => write!(f, "disputed the tag {tag}"),
            Self::AddDoubt { doubt } => write!(f, "raised the doubt {doubt}"),
            Self::DismissDoubt { doubt } => write!(f, "dismissed the doubt {doubt}"),
            Self::Comment { text } => write!(f, "commented: {text}"),
            Self::Summary { text, .. } => write!(f, "summarised it: {text}"),
        }
    }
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

    /// What was said of the lines of one change, oldest first. What was said of an earlier ric no longer applies.
    pub fn on_change<'a>(&'a self, record: &Record, side: Side) -> impl Iterator<Item = &'a Annotation> + use<'a> {
        let meant = (side, Some(record.commit(side.target())));
        self.annotations.iter().filter(move |annotation| match &annotation.remark {
            Remark::ConfirmChange(it) | Remark::RejectChange(it) | Remark::AddChange(it) => (it.of, it.commit) == meant,
            Remark::Check { of, commit, .. } => (*of, Some(*commit)) == meant,
            _ => false,
        })
    }

    pub fn comments(&self) -> impl Iterator<Item = &str> {
        self.annotations.iter().filter_map(|annotation| match &annotation.remark {
            Remark::Comment { text } => Some(text.as_str()),
            _ => None,
        })
    }

    /// Lets the annotations overrule a record's tags, doubts and summary, and sets the quality that follows.
    pub fn amend(&self, record: &mut Record) {
        let Record { tags, checks, summary, summary_by, .. } = record;
        let mut doubts: BTreeSet<_> = checks.iter().flat_map(|checks| checks.doubts()).collect();
        for annotation in &self.annotations {
            match &annotation.remark {
                Remark::AddTag { tag } if !tags.contains(tag) => tags.push(tag.clone()),
                Remark::DisputeTag { tag } => tags.retain(|own| own != tag),
                Remark::AddDoubt { doubt } => _ = doubts.insert(*doubt),
                Remark::DismissDoubt { doubt } => _ = doubts.remove(doubt),
                Remark::Summary { text, by } => (*summary, *summary_by) = (text.clone(), *by),
                _ => {}
            }
        }
        record.quality = match checks {
            _ if !doubts.is_empty() => Quality::Doubtful,
            Some(_) => Quality::Core,
            None => Quality::Unchecked,
        };
        record.doubts = doubts.into_iter().collect();
        record.summarise();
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
    pub record: Record,
    /// The bug number that a catalogue gives it within its project.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub number: Option<u32>,
    /// Oldest first.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub annotations: BTreeSet<Annotation>,
}
