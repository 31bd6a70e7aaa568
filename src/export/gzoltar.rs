//! The spectrum of a regression at buggy, in the files of GZoltar's text report, with its faulty lines.

use std::{collections::HashMap, io};

use serde::Serialize;

use super::{ExportError, ExportFolder, Failure, fixed_lines, lines, production_change};
use crate::{
    dataset::{predictions::instance_id, table::inert},
    grading::Baseline,
    java::Name,
    model::Side,
    package::Replay,
    suite::{ExecutableLine, TestLines, TestRecord, TestStatus},
};

/// A row of `faulty_lines.csv`.
#[derive(Serialize)]
struct FaultyLine {
    /// The line as `spectra.csv` has it. Empty if it has no instructions.
    name: String,
    path: String,
    line: u32,
    /// `rfc` or `ric` for a line of that critical change, `fix` for one of the whole fix.
    of: String,
    is_omission: bool,
}

/// Writes a regression's folder, and gives its name.
pub fn write(
    folder: &ExportFolder,
    replay: &Replay,
    record: &TestRecord,
    baseline: &Baseline,
    failures: &[Failure],
) -> Result<String, ExportError> {
    let columns = record.executable_lines()?;
    let places: HashMap<_, _> = columns.iter().map(|line| (Name::of(&line.class), line.number)).zip(0..).collect();
    let rows = rows(record, baseline, failures);
    let is_evidence = |row: &TestLines| row.status.has_failed() && row.lines.iter().any(|it| places.contains_key(it));
    if !rows.iter().any(is_evidence) {
        return Err(ExportError::Unsuitable("no failing run of its tests was seen to cover production code"));
    }
    let faulty = faulty_lines(replay, &columns)?;

    let dir = instance_id(&replay.record).replace(|c: char| !c.is_ascii_alphanumeric() && c != '_' && c != '-', "-");
    folder.write(&format!("{dir}/spectra.csv"), format!("name\n{}", lines(columns.iter().map(name_of))))?;
    folder.write_with(&format!("{dir}/matrix.txt"), |file| {
        rows.iter().try_for_each(|row| {
            let mut cells = b"0 ".repeat(columns.len());
            row.lines.iter().filter_map(|line| places.get(line)).for_each(|place: &usize| cells[2 * place] = b'1');
            cells.extend(if row.status.has_failed() { b"-\n" } else { b"+\n" });
            file.write_all(&cells)
        })
    })?;
    // GZoltar quotes nothing, and its readers split a row at its first three commas.
    let tests = rows.iter().map(|TestLines { test, status, millis, .. }| {
        let trace = failures.iter().find(|failure| failure.test == **test).map_or("", |failure| &failure.trace);
        let trace = Vec::from_iter(trace.split_whitespace()).join(" ").replace([',', '"'], " ");
        let outcome = if status.has_failed() { "FAIL" } else { "PASS" };
        let name = inert(test.as_str().replace([',', '"'], " "));
        format!("{name},{outcome},{},{}", u128::from(*millis) * 1_000_000, inert(trace))
    });
    folder.write(&format!("{dir}/tests.csv"), format!("name,outcome,runtime,stacktrace\n{}", lines(tests)))?;
    folder.write_with(&format!("{dir}/faulty_lines.csv"), |file| {
        let mut table = csv::WriterBuilder::new().has_headers(false).from_writer(file);
        table.write_record(["name", "path", "line", "of", "is_omission"])?;
        faulty.iter().try_for_each(|line| table.serialize(line)).map_err(io::Error::from).and_then(|()| table.flush())
    })?;
    Ok(dir)
}

/// The tests that pass both before and after the fix, and those that it makes pass. The others would be noise.
fn rows<'a>(record: &'a TestRecord, baseline: &Baseline, failures: &'a [Failure]) -> Vec<TestLines<'a>> {
    let counts = |row: &TestLines| match row.status {
        _ if failures.iter().any(|failure| failure.test.is_same_method(row.test)) => false,
        TestStatus::Passed => baseline.pass_to_pass.contains(row.test),
        TestStatus::Failed => baseline.fail_to_pass.contains(row.test),
        TestStatus::Skipped | TestStatus::Flaky => false,
    };
    let own = failures.iter().map(|Failure { test, millis, lines, .. }| TestLines {
        test,
        status: TestStatus::Failed,
        millis: *millis,
        lines: lines.clone(),
    });
    let mut rows = Vec::from_iter(record.lines_by_test().filter(counts).chain(own));
    rows.sort_by_key(|row| row.test);
    rows
}

/// The record's faulty lines. If none is of the fix, those of the whole fix are added.
fn faulty_lines(replay: &Replay, columns: &[ExecutableLine]) -> Result<Vec<FaultyLine>, ExportError> {
    let recorded = &replay.record.faulty_lines;
    let mut spots = Vec::from_iter(recorded.iter().flat_map(|faulty| {
        faulty.lines.numbers().map(|line| (faulty.path.clone(), line, faulty.of.to_string(), faulty.is_omission))
    }));
    if recorded.iter().all(|faulty| faulty.of != Side::Rfc) {
        let [buggy, fixed] = production_change(replay, Side::Rfc);
        spots.extend(
            fixed_lines(&buggy, &fixed)?.into_iter().map(|it| (it.path, it.number, "fix".into(), it.is_omission)),
        );
    }
    let mut rows = Vec::new();
    for (path, line, of, is_omission) in spots {
        let on_line = columns.iter().filter(|column| column.number == line && column.path.as_ref() == Some(&path));
        let mut names = Vec::from_iter(on_line.map(name_of));
        names.resize(names.len().max(1), String::new());
        let path = inert(path);
        rows.extend(names.into_iter().map(|name| FaultyLine {
            name,
            path: path.clone(),
            line,
            of: of.clone(),
            is_omission,
        }));
    }
    Ok(rows)
}

/// As in `pkg$Outer$Inner#method(int,java.lang.String[]):12`.
fn name_of(ExecutableLine { class, method: (method, descriptor), number, .. }: &ExecutableLine) -> String {
    let (package, class) = class.rsplit_once('.').unwrap_or(("", class));
    let method = if method == "<init>" { class } else { method };
    format!("{package}${class}#{method}({}):{number}", parameters(descriptor).join(","))
}

/// The types of a method's parameters, as a source writes them.
fn parameters(descriptor: &str) -> Vec<String> {
    let mut rest = descriptor.trim_start_matches('(').split(')').next().unwrap_or_default();
    let mut types = Vec::new();
    while !rest.is_empty() {
        let element = rest.trim_start_matches('[');
        let brackets = "[]".repeat(rest.len() - element.len());
        let (name, after) = match element.split_at_checked(1).unwrap_or_default() {
            ("L", class) => class.split_once(';').unwrap_or((class, "")),
            ("Z", after) => ("boolean", after),
            ("B", after) => ("byte", after),
            ("C", after) => ("char", after),
            ("S", after) => ("short", after),
            ("I", after) => ("int", after),
            ("J", after) => ("long", after),
            ("F", after) => ("float", after),
            (_, after) => ("double", after),
        };
        types.push(name.replace('/', ".") + &brackets);
        rest = after;
    }
    types
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_have_the_names_that_gzoltar_gives_them() {
        let name = |class: &str, method: &str, descriptor: &str| {
            let method = (method.into(), descriptor.into());
            name_of(&ExecutableLine { class: class.into(), method, path: None, number: 7 })
        };
        assert_eq!(name("a.b.C$D", "<init>", "(La/b/C;[[JD)V"), "a.b$C$D#C$D(a.b.C,long[][],double):7");
        assert_eq!(name("C", "run", "()I"), "$C#run():7");
    }
}
