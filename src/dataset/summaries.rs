//! Reads a file of ids and their summaries: a table with a header, or JSON Lines.

use serde::Deserialize;

use super::{DatasetError, Document, list::key, text::content_lines};

const DELIMITERS: [u8; 3] = *b"\t;,";

#[derive(Debug, PartialEq, Deserialize)]
pub struct SummaryRow {
    #[serde(skip)]
    pub line: usize,
    pub id: String,
    pub summary: String,
}

/// The rows that have a summary. There is at least one.
pub fn read(file: &Document) -> Result<Vec<SummaryRow>, DatasetError> {
    let mut rows = if file.stream().is_json() { json_lines(file)? } else { table(file)? };
    rows.retain(|row| !row.summary.trim().is_empty());
    if rows.is_empty() { Err(file.fault("holds no summary")) } else { Ok(rows) }
}

fn json_lines(file: &Document) -> Result<Vec<SummaryRow>, DatasetError> {
    let row = |(line, text): (usize, String)| match serde_json::from_str(&text) {
        Ok(row) => Ok(SummaryRow { line, ..row }),
        Err(error) => Err(file.fault_at(line, format!("this is not an object with an id and a summary ({error})"))),
    };
    content_lines(file.text.as_bytes()).flatten().map(row).collect()
}

fn table(file: &Document) -> Result<Vec<SummaryRow>, DatasetError> {
    let rows = DELIMITERS.into_iter().find_map(|delimiter| rows_below_header(file, delimiter));
    rows.ok_or_else(|| file.fault("has no header with the columns id and summary"))?
}

/// None if no row is a header when it is cut at this delimiter.
fn rows_below_header(file: &Document, delimiter: u8) -> Option<Result<Vec<SummaryRow>, DatasetError>> {
    let mut reader = csv::ReaderBuilder::new();
    let reader = reader.delimiter(delimiter).has_headers(false).flexible(true).from_reader(file.text.as_bytes());
    // Nothing can fail: the text is in memory, and may have rows of any length.
    let mut records = reader.into_records().flatten();
    let (header, [id, summary]) = records.find_map(|record| {
        let column = |name| record.iter().position(|cell| key(cell) == name);
        let columns = [column("id")?, column("summary")?];
        Some((record, columns))
    })?;
    let separator = char::from(delimiter).to_string();
    let is_data = |record: &csv::StringRecord| *record != header && !record[0].starts_with('#');
    let rows = records.filter(is_data).map(|record| {
        let line = record.position().map_or(0, |position| position.line() as usize);
        let cells: Vec<_> = record.iter().collect();
        // A sentence has commas, and people do not quote it.
        let surplus = cells.len().saturating_sub(header.len());
        if surplus > 0 && summary + 1 < header.len() {
            return Err(file.fault_at(line, "the row has more cells than the header; put the summary in double quotes"));
        }
        let text = cells.get(summary..=summary + surplus).unwrap_or_default().join(&separator);
        let id = cells.get(id).unwrap_or(&"").trim().trim_matches(['=', '"', '\'']);
        Ok(SummaryRow { line, id: id.to_owned(), summary: text.trim_end_matches(&separator).to_owned() })
    });
    Some(rows.collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn summaries_read_the_same_however_they_were_saved() {
        for text in [
            "id,summary\nab12,\"`a` leaks, at times\"\n",
            "id,summary\nab12,`a` leaks, at times\ncd34,\n",
            "\u{feff}Ours\r\n\r\nSummary;Note;ID\r\n`a` leaks, at times;x;'ab12\r\n;;\r\n",
            "id\tsummary\nab12\t`a` leaks, at times",
            "{\"id\": \"ab12\", \"summary\": \"`a` leaks, at times\", \"project\": \"p\"}\n\n",
        ] {
            let rows = read(&Document::new("file", text)).unwrap();
            assert_eq!(
                Vec::from_iter(rows.iter().map(|row| (&*row.id, &*row.summary))),
                [("ab12", "`a` leaks, at times")]
            );
        }
        let error = |text| read(&Document::new("file", text)).unwrap_err().to_string();
        assert!(error("ab12,It leaks").contains("has no header"));
        assert!(error("id,summary,note\nab12,It leaks, at times,x").contains("line 2: the row has more cells"));
    }
}
