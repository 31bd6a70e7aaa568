//! Which test meets which requirement, and the same as CSV.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    io,
};

use fixedbitset::FixedBitSet;

use super::TestStatus;
use crate::{
    dataset::{
        DatasetError, Document,
        list::{key, records},
        table::inert,
    },
    model::spelling,
};

const MAX_CELLS: usize = 1 << 30;
/// What may stand above the names of tests.
const CORNERS: [&str; 9] = ["test", "tests", "testcase", "testname", "testid", "name", "case", "mutant", "requirement"];

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Matrix {
    pub tests: Vec<String>,
    pub requirements: Vec<String>,
    /// For each test, the requirements that it meets.
    pub rows: Vec<FixedBitSet>,
}

impl Matrix {
    pub fn new(
        requirements: Vec<String>,
        rows: impl IntoIterator<Item = (String, impl IntoIterator<Item = usize>)>,
    ) -> Self {
        let mut matrix = Self { requirements, ..Self::default() };
        for (test, met) in rows {
            let mut row = matrix.nothing();
            row.extend(met);
            matrix.tests.push(test);
            matrix.rows.push(row);
        }
        matrix
    }

    /// The empty set of requirements.
    pub fn nothing(&self) -> FixedBitSet {
        FixedBitSet::with_capacity(self.requirements.len())
    }

    /// What these tests meet together.
    pub fn met(&self, tests: impl IntoIterator<Item = usize>) -> FixedBitSet {
        let mut met = self.nothing();
        tests.into_iter().for_each(|test| met.union_with(&self.rows[test]));
        met
    }

    pub fn met_by_all(&self) -> FixedBitSet {
        self.met(0..self.rows.len())
    }

    /// A row for each test. Its name comes first, unless a header puts it elsewhere. Columns of words are passed over.
    pub fn read(document: &Document) -> Result<Self, DatasetError> {
        let mut rows = table(document).peekable();
        let is_filled = |cells: &[String]| cells.iter().filter(|cell| !cell.is_empty()).count() > 1;
        let mut above = Vec::new();
        while let Some(row) = rows.next_if(|(_, cells)| !is_filled(cells) && !cells[0].is_empty()) {
            above.push(row);
        }
        let is_corner = |cell: &String| CORNERS.contains(&&*key(cell));
        let header = rows
            .next_if(|(_, it)| it[0].is_empty() || is_corner(&it[0]) || it[1..].iter().any(|it| mark(it).is_none()));
        let header = header.map(|(_, cells)| cells);
        let counts_up = |cells: &[String], from| {
            cells.len() > 3 && (from..).zip(&cells[1..]).all(|(n, it): (u32, _)| *it == n.to_string())
        };
        if let Some((line, _)) =
            rows.peek().filter(|(_, it)| header.is_none() && (counts_up(it, 0) || counts_up(it, 1)))
        {
            return Err(document.fault_at(*line, "this may be a header or a test; start a header with the cell `test`"));
        }
        // Above a header stands a title; without one, such rows are tests that meet nothing.
        above.retain(|_| header.is_none());

        let named = header.as_ref().and_then(|cells| cells.iter().position(is_corner)).unwrap_or(0);
        let mut columns = header.clone().unwrap_or_default();
        // For each column, whether it has a mark, and the first cell that is none.
        let mut marked = HashSet::new();
        let mut strays = BTreeMap::new();
        let mut tests = Vec::<(String, Vec<usize>)>::new();
        let mut seen = HashMap::new();
        for (line, cells) in above.into_iter().chain(rows).filter(|(_, cells)| Some(cells) != header.as_ref()) {
            let fault = |cause: &str| document.fault_at(line, cause);
            let mut met = Vec::new();
            columns.extend((columns.len()..cells.len()).filter(|_| header.is_none()).map(|column| column.to_string()));
            for (column, cell) in cells.iter().enumerate().filter(|(column, cell)| *column != named && !cell.is_empty())
            {
                match mark(cell) {
                    _ if column >= columns.len() => return Err(fault("it has more cells than the header")),
                    Some(is_met) => {
                        marked.insert(column);
                        met.extend(is_met.then_some(column));
                    }
                    None => drop(strays.entry(column).or_insert_with(|| (line, cell.clone()))),
                }
            }
            let name = cells.get(named).cloned().unwrap_or_default();
            match *seen.entry(name.clone()).or_insert(tests.len()) {
                _ if name.is_empty() => return Err(fault(&format!("column {} has to name a test", named + 1))),
                _ if ["total", "totals", "sum"].contains(&&*key(&name)) => {
                    return Err(fault("this looks like a row of totals, and not like a test; remove it"));
                }
                place if place == tests.len() => tests.push((name, met)),
                place if tests[place].1 == met => {}
                _ => return Err(fault(&format!("the test {name:.80?} of column {} has another row above", named + 1))),
            }
            if tests.len() * columns.len() > MAX_CELLS {
                return Err(document.fault("exceeds the limit of 2^30 cells for a matrix"));
            }
        }
        if let Some((column, (line, cell))) =
            strays.iter().find(|(column, _)| marked.contains(*column) || marked.is_empty())
        {
            let cause =
                format!("{cell:.40?} in column {} is neither 1 nor 0, and only one row can be a header", column + 1);
            return Err(document.fault_at(*line, cause));
        } else if tests.iter().all(|(_, met)| met.is_empty()) {
            return Err(
                document.fault("has no test that meets a requirement; write a row for each test, as `name,1,0,1`")
            );
        }
        Ok(Self::new(columns, tests))
    }

    pub(super) fn csv(&self, statuses: impl Iterator<Item = TestStatus>) -> io::Result<Vec<u8>> {
        let mut writer = csv::WriterBuilder::new().quote_style(csv::QuoteStyle::NonNumeric).from_writer(Vec::new());
        writer
            .write_record(["test", "status"].map(String::from).iter().chain(&self.requirements).cloned().map(inert))?;
        for ((test, row), status) in self.tests.iter().zip(&self.rows).zip(statuses) {
            let marks = (0..row.len()).map(|column| if row[column] { "1" } else { "0" });
            writer.write_record([&*inert(test.clone()), &spelling(&status)].into_iter().chain(marks))?;
        }
        writer.into_inner().map_err(csv::IntoInnerError::into_error)
    }
}

/// The rows that are not comments, split at the delimiter that splits most of the first 20.
pub(super) fn table(document: &Document) -> impl Iterator<Item = (usize, Vec<String>)> {
    let rows = |delimiter| {
        let says_nothing = |first: &str| first.starts_with('#') || first.to_lowercase().starts_with("sep=");
        records(document, delimiter).filter(move |(_, cells)| !says_nothing(&cells[0]))
    };
    let cells = |delimiter: &u8| rows(*delimiter).take(20).filter(|(_, cells)| cells.len() > 1).count();
    rows(b"\t;,".iter().copied().max_by_key(cells).unwrap_or(b','))
}

/// A count of hits is met if it is above 0.
fn mark(cell: &str) -> Option<bool> {
    match &*cell.to_lowercase() {
        "" | "0" | "-" | "false" | "no" | "n" => Some(false),
        "1" | "x" | "✓" | "true" | "yes" | "y" => Some(true),
        other => other.replace(',', ".").parse::<f64>().ok().filter(|count| *count >= 0.0).map(|count| count > 0.0),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<Vec<(String, Vec<usize>)>, String> {
        let matrix = Matrix::read(&Document::new("m.csv", text)).map_err(|error| error.to_string())?;
        Ok(matrix.tests.into_iter().zip(matrix.rows.iter().map(|row| row.ones().collect())).collect())
    }

    #[test]
    fn a_matrix_is_the_same_however_it_is_saved() {
        let expected = Ok(vec![("a".into(), vec![1]), ("b".into(), vec![1, 2])]);
        for text in [
            "test,r1,r2\na,1,0\nb,1,1",
            "a,3,0\nb,1,1\n",
            "note,r1,r2,Test\nchecked,1,0,a\n,1,1,b",
            "\u{feff}Kills of March;;\r\nTest;1;2\r\na;x;\r\n\r\nb;TRUE;12\r\n",
            "# A comment\n\tr1\tr2\na\t1\nb\t1.0\t1\t\t\na\t1\t0",
        ] {
            assert_eq!(read(text), expected, "{text:?}");
        }
    }

    #[test]
    fn a_fault_is_named_with_its_place() {
        for (text, cause) in [
            ("test,r\na,1\nb,maybe", "line 3: \"maybe\" in column 2 is neither 1 nor 0"),
            ("test,r\na,1,1", "line 2: it has more cells"),
            ("test,r\na,1\na,0", "line 3: the test \"a\" of column 1 has another row"),
            ("test,r\na,1\nTotal,1", "line 3: this looks like a row of totals"),
            ("kills,1,2,3\na,1,0,1", "line 1: this may be a header or a test"),
            ("", "has no test that meets a requirement"),
        ] {
            assert!(read(text).unwrap_err().contains(cause), "{:?}", read(text));
        }
    }

    #[test]
    fn what_is_written_is_read_back_and_runs_no_formula() {
        let matrix = Matrix::new(vec!["=r".into()], [("@t".to_owned(), [0])]);
        let text = String::from_utf8(matrix.csv([TestStatus::Failed].into_iter()).unwrap()).unwrap();
        assert_eq!(text, "\"test\",\"status\",\"'=r\"\n\"'@t\",\"failed\",1\n");
        assert_eq!(read(&text), Ok(vec![("@t".into(), vec![2])]));
    }
}
