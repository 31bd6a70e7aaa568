//! Reads Parquet by turning it into CSV, so that both kinds of table are understood in one place.

use std::{
    fs::File,
    io::{BufReader, Seek},
    path::Path,
};

use parquet::{
    basic::Repetition,
    errors::ParquetError,
    file::reader::{FileReader, SerializedFileReader},
    record::Field,
    schema::types::{Type, TypePtr},
};

use super::{DatasetError, TextStream, text::MAX_BYTES};
use crate::model::Control;

pub fn is_parquet(start: &[u8]) -> bool {
    start.starts_with(b"PAR1")
}

/// The table's texts as CSV. `scratch` is an empty file to hold that.
pub fn as_text(
    file: File,
    path: &Path,
    mut scratch: File,
    control: &Control,
) -> Result<TextStream<'static>, DatasetError> {
    let unreadable = |error: ParquetError| DatasetError::File {
        path: path.to_owned(),
        cause: format!(
            "cannot be read as Parquet ({error}); it has to be a whole file, compressed with Snappy or not at all"
        ),
    };
    let reader = SerializedFileReader::new(file).map_err(unreadable)?;
    let mut csv = csv::Writer::from_writer(&mut scratch);
    // A few bytes of a nested column can stand for billions of values.
    let is_flat =
        |column: &&TypePtr| column.is_primitive() && column.get_basic_info().repetition() != Repetition::REPEATED;
    let schema = reader.metadata().file_metadata().schema();
    let columns: Vec<_> = schema.get_fields().iter().filter(is_flat).cloned().collect();
    if columns.is_empty() {
        return Err(DatasetError::File { path: path.to_owned(), cause: "has no column of text".into() });
    }
    csv.write_record(columns.iter().map(|column| column.name())).map_err(DatasetError::scratch)?;
    let mut bytes = 0;
    let flat = Type::group_type_builder(schema.name()).with_fields(columns).build().map_err(unreadable)?;
    for row in reader.get_row_iter(Some(flat)).map_err(unreadable)? {
        control.check()?;
        let text = |(_, field)| if let Field::Str(text) = field { text.replace('\0', " ") } else { String::new() };
        let cells: Vec<_> = row.map_err(unreadable)?.into_columns().into_iter().map(text).collect();
        bytes += cells.iter().map(|cell| cell.len() as u64 + 1).sum::<u64>();
        csv.write_record(cells).map_err(DatasetError::scratch)?;
        // Reading the text refuses it for its size.
        if bytes > MAX_BYTES {
            break;
        }
    }
    csv.flush().map_err(DatasetError::Scratch)?;
    drop(csv);
    scratch.rewind().map_err(DatasetError::Scratch)?;
    TextStream::from_file(BufReader::new(scratch), path)
}
