//! The table of `mine --outcomes`: one row for each finished candidate, so that another data folder need not mine it.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::{DatasetError, Document, table::inert};
use crate::model::{CommitId, DropReason, IdError, Outcome};

#[derive(Serialize, Deserialize)]
struct Row {
    project: String,
    commit: CommitId,
    dropped: Option<DropReason>,
    /// Ids with spaces between them.
    regressions: String,
    potential: f64,
    quick: bool,
    named: bool,
    revision: u32,
}

/// The outcomes by their commit, each with its project.
pub type Outcomes = HashMap<CommitId, (String, Outcome)>;

/// Of two rows for one commit, as after joining two files, the later one counts.
pub fn read(file: &Document) -> Result<Outcomes, DatasetError> {
    let mut reader = csv::ReaderBuilder::new().trim(csv::Trim::All).from_reader(file.text.as_bytes());
    let fault = |error: csv::Error| {
        let line = error.position().map_or(1, |position| position.line() as usize);
        file.fault_at(line, format!("this is not a row of outcomes as `mine --outcomes` writes it ({error})"))
    };
    let header = reader.headers().map_err(fault)?.clone();
    if !header.is_empty() && !header.iter().any(|column| column == "dropped") {
        return Err(file.fault("is not a table of outcomes, and would be overwritten; name another file"));
    }
    let mut outcomes = Outcomes::new();
    for record in reader.records() {
        let record = record.map_err(fault)?;
        if record == header {
            continue;
        }
        let line = record.position().map_or(0, |position| position.line() as usize);
        let Row { project, commit, dropped, regressions, potential, quick, named, revision } =
            record.deserialize(Some(&header)).map_err(fault)?;
        let regressions = regressions.split_whitespace().map(str::parse).collect::<Result<Vec<_>, IdError>>();
        let regressions = regressions.map_err(|error| file.fault_at(line, error))?;
        if dropped.is_some() != regressions.is_empty() {
            return Err(file.fault_at(line, "a row has either a reason in `dropped` or ids in `regressions`"));
        }
        outcomes.insert(commit, (project, Outcome { commit, dropped, regressions, potential, quick, named, revision }));
    }
    Ok(outcomes)
}

/// The table, sorted by project and commit.
pub fn write(outcomes: &Outcomes) -> Vec<u8> {
    let mut sorted: Vec<_> = outcomes.values().collect();
    sorted.sort_by_key(|(project, outcome)| (project, outcome.commit));
    let mut writer = csv::Writer::from_writer(Vec::new());
    for (project, outcome) in sorted {
        let &Outcome { commit, dropped, potential, quick, named, revision, .. } = outcome;
        let regressions = outcome.regressions.iter().map(ToString::to_string).collect::<Vec<_>>().join(" ");
        let (project, potential) = (inert(project.clone()), (potential * 1000.0).round() / 1000.0);
        let row = Row { project, commit, dropped, regressions, potential, quick, named, revision };
        writer.serialize(row).expect("a row is flat, and memory takes it");
    }
    writer.into_inner().expect("memory takes it")
}

#[cfg(test)]
mod tests {
    use super::*;

    const HEADER: &str = "project,commit,dropped,regressions,potential,quick,named,revision\n";

    fn read_text(text: &str) -> Result<Outcomes, DatasetError> {
        read(&Document::new("file", text))
    }

    #[test]
    fn joined_tables_are_written_back_as_one() {
        let [one, two] = ["1", "2"].map(|digit| digit.repeat(40));
        let dropped = format!("a/b,{two},never-worked,,0.25,true,false,3\n");
        let found = format!("a/b,{one},,0000000000000001 00000000000000e2,0.5,false,true,3\n");
        let outdated = format!("a/b,{one},fix-unbuildable,,0.5,true,false,2\n");
        let outcomes = read_text(&format!("{HEADER}{dropped}{outdated}\n{HEADER}{found}")).unwrap();
        assert_eq!(String::from_utf8(write(&outcomes)).unwrap(), format!("{HEADER}{found}{dropped}"));
        assert!(read_text("").unwrap().is_empty());
    }

    #[test]
    fn another_file_or_a_damaged_row_is_refused() {
        let error = |text: &str| read_text(text).unwrap_err().to_string();
        let commit = "1".repeat(40);
        assert!(error("owner/name\n").contains("is not a table of outcomes"));
        assert!(error(&format!("{HEADER}a/b,1.1E+39,flaky,,0,true,true,3")).contains("line 2"));
        assert!(error(&format!("{HEADER}a/b,{commit},,,0,true,true,3")).contains("line 2: a row has either"));
    }
}
