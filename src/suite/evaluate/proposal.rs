//! An order or a subset of the user's own.

use std::collections::HashSet;

use crate::{
    dataset::{DatasetError, Document, list::key},
    model::{RegressionId, TestId},
    suite::matrix::table,
};

const IDS: [&str; 4] = ["id", "regression", "regressionid", "bug"];
const TESTS: [&str; 4] = ["test", "tests", "testname", "testcase"];

pub struct Proposal {
    /// Its file's path, as given.
    pub name: String,
    pub is_order: bool,
    /// The start of a regression's id, which is empty for a row that is meant for all, and a test or a class.
    rows: Vec<(String, String)>,
}

impl Proposal {
    /// One test per line, or an id and a test. With a header, there may be more columns.
    pub fn read(document: &Document, is_order: bool) -> Result<Self, DatasetError> {
        let column = |cells: &[String], names: [&str; 4]| cells.iter().position(|cell| names.contains(&&*key(cell)));
        let all: Vec<_> = table(document).collect();
        let header = all.iter().take(20).find(|(_, cells)| column(cells, TESTS).is_some());
        let mut rows = Vec::new();
        for (line, cells) in all.iter().filter(|row| header.is_none_or(|it| row.0 > it.0 && row.1 != it.1)) {
            let [id, test] = match header {
                Some((_, header)) => [column(header, IDS), column(header, TESTS)],
                None if cells[1..].iter().all(String::is_empty) => [None, Some(0)],
                None => [Some(0), Some(1)],
            };
            let cell = |column: usize| cells.get(column).cloned().unwrap_or_default();
            let id = id.map(|id| cell(id).to_lowercase());
            let test = test.map(cell).unwrap_or_default();
            if let Some(id) = id.as_ref().filter(|id| id.len() < 4 || !id.bytes().all(|byte| byte.is_ascii_hexdigit()))
            {
                return Err(document.fault_at(*line, format!("{id:.40?} is not a regression's id, or 4 digits of one")));
            } else if test.split(['[', '(']).next().is_some_and(|name| name.contains(char::is_whitespace)) {
                return Err(document.fault_at(*line, format!("{test:.80?} is not pkg.Class#method, or a class")));
            }
            rows.push((id.unwrap_or_default(), test.split(['[', '(']).next().unwrap_or_default().replace("::", "#")));
        }
        if rows.iter().all(|(_, test)| test.is_empty()) {
            return Err(document.fault("names no test; write a row for each, as `3fa9,pkg.Class#method`"));
        }
        let name = document.path.display().to_string();
        Ok(Self { name, is_order, rows })
    }

    /// The first name that it gives for this very regression, and that is none of its tests.
    pub(super) fn stray(&self, id: RegressionId, tests: &[TestId]) -> Option<&str> {
        let own = self.rows.iter().filter(|(start, _)| !start.is_empty() && id.to_string().starts_with(start));
        own.map(|(_, name)| name.as_str()).find(|name| !name.is_empty() && !tests.iter().any(|test| means(name, test)))
    }

    /// The tests that it names for a regression, in its order. None if it says nothing of that one; an id without a
    /// test stands for the empty subset.
    pub(super) fn among<'a>(&self, id: RegressionId, tests: &'a [TestId]) -> Option<Vec<&'a TestId>> {
        let id = id.to_string();
        let mut seen = HashSet::new();
        let rows: Vec<_> = self.rows.iter().filter(|(start, _)| id.starts_with(start)).collect();
        let named = rows.iter().flat_map(|(_, name)| tests.iter().filter(move |it| means(name, it)));
        let named: Vec<_> = named.filter(|test| seen.insert(*test)).collect();
        let is_meant = rows.iter().any(|(start, _)| !start.is_empty()) || !named.is_empty();
        is_meant.then_some(named)
    }
}

fn means(name: &str, test: &TestId) -> bool {
    let rest = name.strip_prefix(test.class());
    rest.is_some_and(|rest| rest.is_empty() || rest.strip_prefix(['#', '.']) == Some(test.method()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn named(text: &str) -> Result<Option<String>, String> {
        let tests = ["a.A#x", "a.A#y", "a.B#z"].map(|name| name.parse::<TestId>().unwrap());
        let proposal = Proposal::read(&Document::new("mine.csv", text), true).map_err(|error| error.to_string())?;
        let id = RegressionId(std::array::from_fn(|_| 0xab));
        Ok(proposal.among(id, &tests).map(|tests| tests.iter().map(|test| test.method()).collect()))
    }

    #[test]
    fn rows_name_tests_or_classes_for_one_regression_or_for_all() {
        for text in
            ["a.B.z\na.A", "ABAB,a.B::z\n1234,a.A#y\nabab,a.A", "Mine;\nTest;ID\na.B#z[1];abab\na.A;abab\na.B;abab"]
        {
            assert_eq!(named(text), Ok(Some("zxy".into())), "{text}");
        }
        assert_eq!((named("1234,a.A"), named("other.Test")), (Ok(None), Ok(None)));
        assert_eq!(named("id,test\nabab,\n1234,a.A"), Ok(Some(String::new())));
        assert!(named("abab,a.A\n1.2E+07,a.A").unwrap_err().contains("line 2: \"1.2e+07\" is not a regression's id"));
    }
}
