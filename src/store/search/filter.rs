//! The `name:value` terms of a query.

use std::ops::RangeInclusive;

use jiff::{Span, civil::Date, tz::TimeZone};
use serde::de::{DeserializeOwned, IntoDeserializer, value};

use super::{
    field::{NumberField, TextField},
    node::{Filter, QueryNode},
};
use crate::model::{Checks, Doubt, Mark, Quality, Status};

/// The names of the labels that hold an id or a commit.
pub(super) const HASHES: &[&str] = &["id", "wc", "ric", "buggy", "rfc"];

/// The names of the filters, without other spellings.
pub(super) const FILTERS: &str = "project tag kind exception verdict status mark quality doubt checked examined flaky exact \
    analysed fetched snapshot withdrawn date year since after before until introduced jdk days critical critical-fix id wc ric \
    buggy rfc commit similar summary message test method path diff comment failure";

/// A parsed filter. An error says what the value should have been.
type Parsed = Result<QueryNode, String>;

/// The parser for a filter's value. `None` if there is no such filter, as with the `http:` of a pasted address.
pub(super) fn parser(name: &str) -> Option<fn(&str) -> Parsed> {
    Some(match name {
        "project" => |value| label("project", value),
        "tag" | "kind" => |value| label("tag", &tag_name(value)),
        "exception" => |value| label("exception", value),
        "verdict" => verdict,
        "status" => |value| variant::<Status>("status", value),
        "mark" => |value| variant::<Mark>("mark", value),
        "quality" => |value| variant::<Quality>("quality", value),
        "doubt" => |value| variant::<Doubt>("doubt", value),
        "checked" => |value| yes_or_no(label("checked", &Checks::REVISION.to_string())?, value),
        "examined" => |value| yes_or_no(label("examined", "yes")?, value),
        "flaky" => |value| yes_or_no(label("mark", "flaky")?, value),
        "exact" => |value| yes_or_no(label("exact", "yes")?, value),
        "analysed" | "analyzed" => |value| yes_or_no(label("analysed", "yes")?, value),
        "fetched" => |value| yes_or_no(label("fetched", "yes")?, value),
        "snapshot" => |value| label("snapshot", value),
        "withdrawn" => withdrawn,
        "date" | "fixed" | "year" => |value| dates(NumberField::Fixed, value),
        "since" => |value| dates(NumberField::Fixed, &format!(">={value}")),
        "after" => |value| dates(NumberField::Fixed, &format!(">{value}")),
        "before" => |value| dates(NumberField::Fixed, &format!("<{value}")),
        "until" => |value| dates(NumberField::Fixed, &format!("<={value}")),
        "introduced" => |value| dates(NumberField::Introduced, value),
        "jdk" => |value| numbers(NumberField::Jdk, value),
        "days" => |value| numbers(NumberField::Days, value),
        "critical" => |value| numbers(NumberField::Critical, value),
        "critical-fix" => |value| numbers(NumberField::CriticalFix, value),
        "id" => |value| hash(&["id"], value),
        "wc" => |value| hash(&["wc"], value),
        "ric" => |value| hash(&["ric"], value),
        "buggy" => |value| hash(&["buggy"], value),
        "rfc" => |value| hash(&["rfc"], value),
        "commit" => |value| hash(&HASHES[1..], value),
        "similar" => |value| Ok(QueryNode::Filter(Filter::Similar(value.parse().map_err(|_| "a regression's id")?))),
        "summary" => |value| phrase(TextField::Summary, value),
        "method" => |value| phrase(TextField::Method, value),
        "message" => |value| phrase(TextField::Message, value),
        "test" => |value| phrase(TextField::Test, value),
        "path" => |value| phrase(TextField::Path, value),
        "diff" => |value| phrase(TextField::Diff, value),
        "comment" => |value| phrase(TextField::Comment, value),
        "failure" => |value| phrase(TextField::Failure, value),
        _ => return None,
    })
}

/// Whether a filter takes a comparison, which may then stand in place of its colon.
pub(super) fn takes_range(name: &str) -> bool {
    ["date", "fixed", "year", "introduced", "jdk", "days", "critical", "critical-fix"].contains(&name)
}

/// Whether a filter searches one field for words, so that a comma is part of its value.
pub(super) fn takes_text(name: &str) -> bool {
    TextField::ALL.iter().any(|field| field.name() == name) && !["tag", "project"].contains(&name)
}

pub(super) fn is_preposition(name: &str) -> bool {
    ["since", "after", "before", "until"].contains(&name)
}

/// A tag as it is stored: in lower case, and spelt as our own tags are.
pub(crate) fn tag_name(text: &str) -> String {
    text.trim().to_lowercase().replace("i/o", "io").replace("serialization", "serialisation")
}

fn verdict(value: &str) -> Parsed {
    match value.to_lowercase().as_str() {
        "fail" | "hang" | "crash" | "flaky" => label("verdict", value),
        _ => Err("fail, hang, crash or flaky".into()),
    }
}

fn filled(value: &str) -> Result<&str, String> {
    if value.is_empty() { Err("a value".into()) } else { Ok(value) }
}

fn label(name: &'static str, value: &str) -> Parsed {
    Ok(QueryNode::Filter(Filter::Value(name, filled(value)?.to_lowercase())))
}

fn phrase(field: TextField, value: &str) -> Parsed {
    Ok(QueryNode::Phrase(Some(field), filled(value)?.to_owned()))
}

fn variant<T: DeserializeOwned>(name: &'static str, value: &str) -> Parsed {
    match T::deserialize(value.to_lowercase().into_deserializer()) {
        Ok(_) => label(name, value),
        // serde's message ends with the variants, which keeps the list true as they grow.
        Err::<_, value::Error>(error) => Err(error.to_string().rsplit("expected ").take(1).collect()),
    }
}

fn yes_or_no(node: QueryNode, value: &str) -> Parsed {
    match value.to_lowercase().as_str() {
        "yes" | "true" => Ok(node),
        "no" | "false" => Ok(QueryNode::Not(Box::new(node))),
        _ => Err("yes or no".into()),
    }
}

fn withdrawn(value: &str) -> Parsed {
    let yes = label("withdrawn", "yes")?;
    if value.eq_ignore_ascii_case("any") {
        return Ok(QueryNode::Any(vec![yes.clone(), QueryNode::Not(Box::new(yes))]));
    }
    yes_or_no(yes, value).map_err(|_| "yes, no or any".into())
}

/// A query without the withdrawn regressions, unless it asks for them or for a snapshot, which is frozen.
pub(super) fn without_withdrawn(root: Option<&QueryNode>) -> QueryNode {
    fn asks(node: &QueryNode) -> bool {
        match node {
            QueryNode::All(nodes) | QueryNode::Any(nodes) => nodes.iter().any(asks),
            QueryNode::Not(node) => matches!(&**node, QueryNode::Not(node) if asks(node)),
            node => matches!(node, QueryNode::Filter(Filter::Value("withdrawn" | "snapshot", _))),
        }
    }
    let not_withdrawn = QueryNode::Not(Box::new(QueryNode::Filter(Filter::Value("withdrawn", "yes".into()))));
    match root {
        Some(root) if asks(root) => root.clone(),
        Some(root) => QueryNode::All(vec![root.clone(), not_withdrawn]),
        None => not_withdrawn,
    }
}

fn hash(names: &'static [&'static str], value: &str) -> Parsed {
    if !(1..=40).contains(&value.len()) || !value.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return Err("the start of a hash, in hexadecimal".into());
    }
    Ok(QueryNode::Filter(Filter::Prefix(names, value.to_lowercase())))
}

fn numbers(field: NumberField, value: &str) -> Parsed {
    let one = |text: &str| {
        let text = if field == NumberField::Jdk { text.strip_prefix("1.").unwrap_or(text) } else { text };
        text.parse::<u32>().ok().map(|number| number.into()..=number.into())
    };
    let range = range(value, one).ok_or("a number or a range, such as 8, >=11 or 8..17")?;
    Ok(QueryNode::Filter(Filter::Range(field, range)))
}

fn dates(field: NumberField, value: &str) -> Parsed {
    let range = range(value, seconds).ok_or("a date or a range, such as 2021, >=2021-06 or 2019..2021-06-30")?;
    Ok(QueryNode::Filter(Filter::Range(field, range)))
}

/// The seconds of a year, a month or a day, in UTC.
fn seconds(text: &str) -> Option<RangeInclusive<i64>> {
    let (year, month, day, length) = match text.split('-').collect::<Vec<_>>()[..] {
        [year] => (year, "1", "1", Span::new().years(1)),
        [year, month] => (year, month, "1", Span::new().months(1)),
        [year, month, day] => (year, month, day, Span::new().days(1)),
        _ => return None,
    };
    let first =
        Date::new(year.parse().ok().filter(|_| year.len() == 4)?, month.parse().ok()?, day.parse().ok()?).ok()?;
    let second = |date: Date| Some(date.to_zoned_datetime(TimeZone::UTC).ok()?.timestamp().as_second());
    Some(second(first)?..=second(first.checked_add(length).ok()?)? - 1)
}

/// Parses a comparison or `A..B`. `one` gives the range that a single value covers,
/// so that `>2020` starts with 2021.
fn range(text: &str, one: impl Fn(&str) -> Option<RangeInclusive<i64>>) -> Option<RangeInclusive<i64>> {
    Some(match text.split_at_checked(text.find(|c| !"<>=".contains(c))?)? {
        (">=", value) => *one(value)?.start()..=i64::MAX,
        (">", value) => one(value)?.end() + 1..=i64::MAX,
        ("<=", value) => i64::MIN..=*one(value)?.end(),
        ("<", value) => i64::MIN..=one(value)?.start() - 1,
        ("" | "=" | "==", value) => match value.split_once("..") {
            Some((from, "")) => *one(from)?.start()..=i64::MAX,
            Some(("", to)) => i64::MIN..=*one(to)?.end(),
            Some((from, to)) => Some(*one(from)?.start()..=*one(to)?.end()).filter(|range| !range.is_empty())?,
            None => one(value)?,
        },
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_name_that_a_hint_may_suggest_is_a_filter() {
        assert_eq!(super::FILTERS.split(' ').find(|name| super::parser(name).is_none()), None);
    }
}
