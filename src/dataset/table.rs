//! Regressions as flat rows, in CSV and in Parquet. Both have the same columns.

use std::{collections::BTreeSet, io::Write, sync::Arc};

use jiff::Timestamp;
use parquet::{
    basic::Compression,
    data_type::{BoolType, ByteArray, ByteArrayType, DataType, Int64Type},
    errors::ParquetError,
    file::{
        properties::WriterProperties,
        writer::{SerializedColumnWriter, SerializedFileWriter},
    },
    schema::parser::parse_message_type,
};

use super::DatasetError;
use crate::{
    model::{CommitId, Entry, MaybeUnknown, Verdict, spelling},
    store::StoredRegression,
};

/// A Parquet file is written one group of this many rows at a time.
const ROW_GROUP: usize = 4096;

type Cell<T> = fn(&StoredRegression) -> Option<T>;

#[derive(Clone, Copy)]
enum Column {
    Text(Cell<String>),
    Number(Cell<i64>),
    Flag(Cell<bool>),
    Time(Cell<Timestamp>),
}

use Column::{Flag, Number, Text, Time};

/// The columns in order. New ones go at the end.
const COLUMNS: &[(&str, Column)] = &[
    ("id", Text(|it| Some(it.record.id.to_string()))),
    ("project", Text(|it| Some(it.record.project.clone()))),
    ("repository", Text(|it| it.record.repository.clone())),
    ("license", Text(|it| it.record.license.clone())),
    ("module", Text(|it| Some(it.record.module.clone()))),
    ("tests", Text(|it| joined(&it.record.tests))),
    ("rfc", Text(|it| hash(it.record.rfc))),
    ("buggy", Text(|it| hash(it.record.buggy))),
    ("ric", Text(|it| hash(it.record.ric))),
    ("wc", Text(|it| hash(it.record.wc))),
    ("ric_exact", Flag(|it| Some(it.record.ric_exact))),
    ("ric_candidates", Text(|it| joined(&it.record.ric_candidates))),
    ("rfc_date", Time(|it| it.record.dates.rfc.known())),
    ("ric_date", Time(|it| it.record.dates.ric.known())),
    ("days_lived", Number(|it| it.record.days_lived())),
    ("rfc_message", Text(|it| it.record.fixing.message.clone())),
    ("ric_message", Text(|it| it.record.inducing.message.clone())),
    ("rfc_paths", Text(|it| joined(&it.record.fixing.paths))),
    ("ric_paths", Text(|it| joined(&it.record.inducing.paths))),
    ("buggy_verdict", Text(|it| Some(it.record.verdicts.buggy.name().into()))),
    ("buggy_exception", Text(|it| exception(&it.record.verdicts.buggy))),
    ("buggy_failure", Text(|it| Some(it.record.verdicts.buggy.signature()?.message.clone()))),
    ("ric_verdict", Text(|it| Some(it.record.verdicts.ric.name().into()))),
    ("ric_exception", Text(|it| exception(&it.record.verdicts.ric))),
    ("runs_needed", Number(|it| Some(it.record.runs_needed.into()))),
    ("jdk", Number(|it| it.record.jdk.buggy.known().map(i64::from))),
    ("marks", Text(|it| joined(it.record.marks.iter().map(spelling)))),
    ("tags", Text(|it| joined(&it.record.tags))),
    ("status", Text(|it| Some(spelling(&it.record.status)))),
    ("withdrawn", Text(|it| it.curation.withdrawal().map(str::to_owned))),
    ("ric_critical_lines", Number(|it| Some(it.record.critical.ric.as_ref()?.lines.into()))),
    ("ric_critical_changes", Text(|it| joined(&it.record.critical.ric.as_ref()?.changes))),
    ("rfc_critical_lines", Number(|it| Some(it.record.critical.rfc.as_ref()?.lines.into()))),
    ("rfc_critical_changes", Text(|it| joined(&it.record.critical.rfc.as_ref()?.changes))),
    ("annotations", Text(|it| serde_json::to_string(&it.curation.annotations).ok().filter(|json| json != "[]"))),
    ("quality", Text(|it| Some(spelling(&it.record.quality)))),
    ("doubts", Text(|it| joined(&it.record.doubts))),
    ("findings", Text(|it| joined(&it.record.checks.as_ref()?.findings))),
    (
        "faulty_lines",
        Text(|it| joined(it.record.faulty_lines.iter().map(ToString::to_string).collect::<BTreeSet<_>>())),
    ),
    ("failure_since", Text(|it| hash(it.record.failure_since?))),
    ("rfc_author_date", Time(|it| it.record.author_dates.rfc.known())),
    ("ric_author_date", Time(|it| it.record.author_dates.ric.known())),
    ("examined", Flag(|it| Some(it.record.is_examined()))),
    ("summary", Text(|it| Some(it.record.summary.clone()))),
    ("summary_by", Text(|it| Some(spelling(&it.record.summary_by)))),
    ("rfc_methods", Text(|it| joined(&it.record.fixing.methods))),
    ("ric_methods", Text(|it| joined(&it.record.inducing.methods))),
    ("rfc_critical_methods", Text(|it| joined(&it.record.fixing.critical_methods))),
    ("ric_critical_methods", Text(|it| joined(&it.record.inducing.critical_methods))),
    ("record", Text(|it| serde_json::to_string(&Entry { annotations: BTreeSet::new(), ..it.entry() }).ok())),
];

fn hash(commit: CommitId) -> Option<String> {
    commit.known().map(String::from)
}

fn exception(verdict: &Verdict) -> Option<String> {
    Some(verdict.signature()?.exception.clone())
}

fn joined(values: impl IntoIterator<Item = impl ToString>) -> Option<String> {
    Some(values.into_iter().map(|value| value.to_string()).collect::<Vec<_>>().join(";"))
}

pub fn write_csv(
    rows: impl Iterator<Item = Result<StoredRegression, DatasetError>>,
    out: impl Write,
) -> Result<(), DatasetError> {
    // A failure's message may hold a NUL, at which readers of CSV stop.
    // A spreadsheet that splits cells at semicolons must not find the start of a formula within one of ours.
    let mut writer = csv::WriterBuilder::new().quote_style(csv::QuoteStyle::NonNumeric).from_writer(out);
    writer.write_record(COLUMNS.iter().map(|(name, _)| name)).map_err(DatasetError::scratch)?;
    for row in rows {
        let row = &row?;
        let cells = COLUMNS.iter().map(|(_, column)| match column {
            Text(cell) => cell(row).map(|text| inert(text.replace('\0', "␀"))),
            Number(cell) => cell(row).map(|number| number.to_string()),
            Flag(cell) => cell(row).map(|flag| flag.to_string()),
            Time(cell) => cell(row).map(|time| time.to_string()),
        });
        writer.write_record(cells.map(Option::unwrap_or_default)).map_err(DatasetError::scratch)?;
    }
    writer.flush().map_err(DatasetError::Scratch)
}

/// Puts an apostrophe before text that a spreadsheet would run.
pub fn inert(text: String) -> String {
    let is_formula = text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@']);
    if is_formula { format!("'{text}") } else { text }
}

pub fn write_parquet(
    mut rows: impl Iterator<Item = Result<StoredRegression, DatasetError>>,
    out: impl Write + Send,
) -> Result<(), DatasetError> {
    let mut file = parquet_writer(out).map_err(DatasetError::scratch)?;
    loop {
        let group = rows.by_ref().take(ROW_GROUP).collect::<Result<Vec<_>, _>>()?;
        if group.is_empty() {
            return file.close().map(drop).map_err(DatasetError::scratch);
        }
        write_row_group(&mut file, &group).map_err(DatasetError::scratch)?;
    }
}

fn parquet_writer<W: Write + Send>(out: W) -> Result<SerializedFileWriter<W>, ParquetError> {
    let fields = COLUMNS.iter().map(|(name, column)| match column {
        Text(_) => format!("optional binary {name} (STRING);"),
        Number(_) => format!("optional int64 {name};"),
        Flag(_) => format!("optional boolean {name};"),
        Time(_) => format!("optional int64 {name} (TIMESTAMP(MILLIS, true));"),
    });
    let schema = parse_message_type(&format!("message regression {{ {} }}", fields.collect::<String>()))?;
    let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
    SerializedFileWriter::new(out, Arc::new(schema), Arc::new(properties))
}

fn write_row_group(
    file: &mut SerializedFileWriter<impl Write + Send>,
    rows: &[StoredRegression],
) -> Result<(), ParquetError> {
    let mut group = file.next_row_group()?;
    let rows = || rows.iter();
    for (_, column) in COLUMNS {
        let Some(to) = group.next_column()? else { break };
        match *column {
            Text(cell) => write::<ByteArrayType>(to, rows().map(|row| Some(ByteArray::from(cell(row)?.into_bytes())))),
            Number(cell) => write::<Int64Type>(to, rows().map(cell)),
            Flag(cell) => write::<BoolType>(to, rows().map(cell)),
            Time(cell) => write::<Int64Type>(to, rows().map(|row| Some(cell(row)?.as_millisecond()))),
        }?;
    }
    group.close().map(drop)
}

fn write<T: DataType>(
    mut column: SerializedColumnWriter,
    cells: impl Iterator<Item = Option<T::T>>,
) -> Result<(), ParquetError> {
    let cells: Vec<_> = cells.collect();
    let is_filled: Vec<i16> = cells.iter().map(|cell| cell.is_some().into()).collect();
    column.typed::<T>().write_batch(&cells.into_iter().flatten().collect::<Vec<_>>(), Some(&is_filled), None)?;
    column.close()
}
