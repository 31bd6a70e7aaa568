//! Published regressions to measure against.

use std::path::Path;

use regminer::{
    git::History,
    model::{CommitId, TestId},
};
use serde::{Deserialize, Deserializer, Serialize, de::Error};

use crate::support::Result;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Row {
    pub repository: String,
    pub rfc: CommitId,
    pub ric: CommitId,
    pub wc: Option<CommitId>,
    #[serde(default, deserialize_with = "list")]
    pub tests: Vec<TestId>,
    #[serde(default, deserialize_with = "list")]
    pub sources: Vec<String>,
}

fn list<'de, D: Deserializer<'de>, T>(cell: D) -> std::result::Result<Vec<T>, D::Error>
where
    T: std::str::FromStr<Err: std::fmt::Display>,
{
    let cell = String::deserialize(cell)?;
    cell.split_terminator(';').map(|item| item.trim().parse().map_err(D::Error::custom)).collect()
}

pub fn read(path: &Path) -> Result<Vec<Row>> {
    let reader = csv::ReaderBuilder::new().trim(csv::Trim::All).from_path(path);
    let rows = reader.and_then(|mut reader| reader.deserialize().collect());
    Ok(rows.map_err(|error| format!("cannot read {}: {error}", path.display()))?)
}

/// A row, and the others that describe the same regression.
#[derive(Serialize)]
pub struct Case {
    #[serde(flatten)]
    pub row: Row,
    pub duplicates: Vec<Row>,
}

impl Case {
    pub fn rows(&self) -> impl Iterator<Item = &Row> {
        [&self.row].into_iter().chain(&self.duplicates)
    }
}

/// Of rows that repeat each other, the first leads.
pub fn distinct(rows: Vec<Row>, history: &History) -> Vec<Case> {
    let mut cases: Vec<Case> = Vec::new();
    for row in rows {
        match cases.iter_mut().find(|case| case.rows().any(|other| are_twins(&row, other, history))) {
            Some(case) => case.duplicates.push(row),
            None => cases.push(Case { row, duplicates: Vec::new() }),
        }
    }
    cases
}

fn are_twins(a: &Row, b: &Row, history: &History) -> bool {
    let shares_test = a.tests.iter().any(|test| b.tests.contains(test));
    let merges = |merge: &Row, fix: &Row| {
        let (Some(merge), Some(fix)) = (history.index_of(merge.rfc), history.index_of(fix.rfc)) else { return false };
        matches!(*history.parents(merge), [into, branch] if history.ancestors([branch]).contains(fix) && !history.ancestors([into]).contains(fix))
    };
    (a.ric == b.ric && shares_test) || ((a.ric == b.ric || shares_test) && (merges(a, b) || merges(b, a)))
}
