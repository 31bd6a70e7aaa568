//! The tree that a query is parsed into.

use std::ops::RangeInclusive;

use super::{
    field::{NumberField, TextField},
    kinds::Kind,
    trace::Trace,
};
use crate::store::id_prefix::IdPrefix;

#[derive(Debug, Clone, PartialEq)]
pub(super) enum QueryNode {
    All(Vec<QueryNode>),
    Any(Vec<QueryNode>),
    Not(Box<QueryNode>),
    /// A word. It also matches as a compound, a tag's synonym or the start of a hash.
    Word(String),
    /// These words in this order, in one field or in any.
    Phrase(Option<TextField>, String),
    Kind(&'static Kind),
    Trace(Trace),
    Filter(Filter),
}

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Filter {
    /// One of the document's labels, in lower case.
    Value(&'static str, String),
    /// The start of a label under any of these names.
    Prefix(&'static [&'static str], String),
    Range(NumberField, RangeInclusive<i64>),
    Similar(IdPrefix),
}
