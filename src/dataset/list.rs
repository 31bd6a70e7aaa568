//! Reads lists of repositories and fixes, as people save them: a table with a header, or bare lines.

use std::{
    collections::{BTreeSet, HashSet},
    io::{self, BufRead, Read},
    path::{Path, PathBuf},
};

use super::{DatasetError, Document, TextStream, catalogue, text::content_lines};
use crate::{
    git::Source,
    model::{Annotation, CommitId, Entry, MaybeUnknown, TestId},
};

const DELIMITERS: [u8; 5] = *b",;\t| ";
/// How far down a header is looked for.
const HEADER_ROWS: usize = 30;

/// The names of each column, best first, in lower case and without punctuation.
const REPOSITORY: &[&str] =
    &["repository", "repo", "repositoryurl", "repourl", "cloneurl", "giturl", "projectfullname", "project", "url"];
const RFC: &[&str] = &["rfc", "bfc", "revisionidfixed", "fix", "fixcommit", "fixingcommit", "commit", "hash", "sha"];
const RIC: &[&str] = &["ric", "bic", "inducingcommit"];
const TESTS: &[&str] = &["tests", "test", "testcase", "testcases"];
/// The columns by which a CSV dump is recognised.
const DUMP_COLUMNS: &[&str] = &["ricexact", "withdrawn", "annotations"];

/// One row of a list.
#[derive(Debug, Clone, PartialEq)]
pub struct ListRow {
    pub line: usize,
    pub repository: Option<String>,
    pub rfc: Option<HashPrefix>,
    pub ric: Option<HashPrefix>,
    pub tests: Vec<TestId>,
    /// Only a CSV dump has them.
    pub annotations: BTreeSet<Annotation>,
    /// The whole entry, if this is a row of a dump that has not been edited.
    pub entry: Option<Box<Entry>>,
}

/// A commit's hash in lower case, perhaps shortened.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct HashPrefix(String);

impl HashPrefix {
    fn parse(text: &str) -> Result<Self, String> {
        let text = text.rsplit_once("/commit/").map_or(text, |(_, hash)| hash.trim_end_matches('/'));
        if (4..=40).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Ok(Self(text.to_ascii_lowercase()));
        }
        let shown: String = text.chars().take(60).collect();
        Err(if text.replace(',', ".").parse::<f64>().is_ok() && text.len() > 3 {
            format!(
                "{shown:?} is a hash that a spreadsheet turned into a number; format the column as text and retype it"
            )
        } else {
            format!("{shown:?} is not a commit hash of 4 to 40 hexadecimal digits")
        })
    }

    pub fn full(&self) -> Option<CommitId> {
        self.0.parse().ok()
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// The rows in order, without repeats, and an error in place of each that cannot be read. There is at least one.
pub fn rows(document: &Document) -> Result<Vec<Result<ListRow, DatasetError>>, DatasetError> {
    let mut rows = Vec::new();
    let mut seen = HashSet::new();
    read_each(document.stream(), |row| {
        let is_new =
            |row: &ListRow| seen.insert((row.repository.clone(), row.rfc.clone(), row.ric.clone(), row.tests.clone()));
        if row.as_ref().map_or(true, is_new) {
            rows.push(row);
        }
        Ok::<_, DatasetError>(())
    })?;
    Ok(rows)
}

/// Passes each row to `each`, in order. A list without rows is an error, and so is a row that cannot be read.
pub fn read<E: From<DatasetError>>(text: TextStream, mut each: impl FnMut(ListRow) -> Result<(), E>) -> Result<(), E> {
    read_each(text, |row| each(row?))
}

fn read_each<E: From<DatasetError>>(
    TextStream { head, input }: TextStream,
    mut each: impl FnMut(Result<ListRow, DatasetError>) -> Result<(), E>,
) -> Result<(), E> {
    let headers = DELIMITERS.into_iter().filter_map(|delimiter| Header::find(&head, delimiter));
    let rows: Box<dyn Iterator<Item = _>> = match headers.min_by_key(|header| std::cmp::Reverse(header.known)) {
        Some(header) => Box::new(table(&head, input, header)),
        None => Box::new(bare(&head, input)),
    };
    let mut rows = rows.peekable();
    if rows.peek().is_none() {
        return Err(head.fault("lists no repository and no commit").into());
    }
    // Locating a repository asks the file system, and many rows name the same one.
    let mut locations = quick_cache::unsync::Cache::<String, String>::new(1024);
    for mut row in rows {
        if let Ok(row) = &mut row
            && let Some(named) = row.repository.take()
        {
            let location = locations.get(&named).cloned().unwrap_or_else(|| locate(&named, &head.path));
            locations.insert(named, location.clone());
            row.repository = Some(location);
        }
        each(row)?;
    }
    Ok(())
}

/// The row of a table that names its columns.
struct Header {
    delimiter: u8,
    line: usize,
    cells: Vec<String>,
    /// How many of the four columns it has.
    known: usize,
}

impl Header {
    fn find(document: &Document, delimiter: u8) -> Option<Self> {
        // By its first word, or the line `abc1234 Tidy up, fix` of a log would pass for a header.
        let is_hash = |word: &str| word.len() >= 7 && HashPrefix::parse(word).is_ok();
        let is_data = |cells: &[String]| cells.iter().filter_map(|cell| cell.split_whitespace().next()).any(is_hash);
        let above_data = records(document, delimiter).take(HEADER_ROWS).take_while(|(_, cells)| !is_data(cells));
        let headers = above_data.filter_map(|(line, cells)| {
            let mut header = Self { delimiter, line, cells: cells.iter().map(|cell| key(cell)).collect(), known: 0 };
            let has = [REPOSITORY, RFC, RIC, TESTS].map(|names| header.columns(names).next().is_some());
            header.known = has.iter().filter(|has| **has).count();
            // Split at spaces, a title such as "One fix a line" would pass for a header.
            let is_title = delimiter == b' ' && header.known < header.cells.len();
            (header.known > 0 && !is_title).then_some(header)
        });
        headers.min_by_key(|header| std::cmp::Reverse(header.known))
    }

    fn columns(&self, names: &[&str]) -> impl Iterator<Item = usize> {
        names.iter().filter_map(|name| self.cells.iter().position(|cell| cell == name))
    }

    fn is_data(&self, line: usize, cells: &[String]) -> bool {
        let is_rule = cells.iter().all(|cell| cell.chars().all(|c| "-:".contains(c)));
        let is_header = cells.iter().map(|cell| key(cell)).eq(self.cells.iter().map(String::as_str));
        line > self.line && !cells[0].starts_with('#') && !is_rule && !is_header
    }

    fn row(&self, line: usize, mut cells: Vec<String>) -> Result<ListRow, String> {
        // Tests that are separated by the table's own delimiter, and not quoted.
        if self.columns(TESTS).next() == Some(self.cells.len() - 1) && cells.len() > self.cells.len() {
            let tests = cells.split_off(self.cells.len() - 1).join(" ");
            cells.push(tests);
        }
        let filled = |column| cells.get(column).map(String::as_str).filter(|cell: &&str| !is_blank(cell));
        let first = |names| self.columns(names).next().and_then(filled);
        let mut row =
            ListRow::of(line, self.columns(REPOSITORY).find_map(filled), first(RFC), first(RIC), first(TESTS))?;
        // In anyone else's list, columns of these names hold notes.
        if self.columns(DUMP_COLUMNS).count() < DUMP_COLUMNS.len() {
            return Ok(row);
        }
        if let Some(json) = first(&["annotations"]) {
            row.annotations = serde_json::from_str(json)
                .map_err(|error| format!("the annotations are not as `regminer dump` writes them ({error})"))?;
        }
        if let Some(json) = first(&["record"]) {
            let advice = |cause| format!("{cause}; delete the column record to import the rows as a list");
            let entry = catalogue::entry(json).map_err(advice)?;
            let record = &entry.record;
            let full = |hash: &Option<HashPrefix>| hash.as_ref().and_then(HashPrefix::full);
            let tests = test_names(&Vec::from_iter(record.tests.iter().map(TestId::as_str)).join(";"));
            let is_unedited = [full(&row.rfc), full(&row.ric)] == [record.rfc.known(), record.ric.known()]
                && tests.as_ref() == Ok(&row.tests)
                && first(&["repository"]) == record.repository.as_deref().filter(|it| !it.is_empty());
            row.entry = is_unedited.then(|| Entry { annotations: row.annotations.clone(), ..entry }.into());
        }
        Ok(row)
    }
}

/// A column's name in lower case and without punctuation.
pub fn key(cell: &str) -> String {
    cell.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// The rows of a table that hold anything, with the lines that they start on.
pub fn records(document: &Document, delimiter: u8) -> impl Iterator<Item = (usize, Vec<String>)> {
    // Nothing can fail: the text is in memory, and may have rows of any length.
    read_records(document.text.as_bytes(), delimiter).flatten()
}

fn read_records(input: impl Read, delimiter: u8) -> impl Iterator<Item = io::Result<(usize, Vec<String>)>> {
    let input = input.chain(&b"\n"[..]);
    let mut reader =
        csv::ReaderBuilder::new().delimiter(delimiter).has_headers(false).flexible(true).from_reader(input);
    let mut record = csv::ByteRecord::new();
    let mut next = move || loop {
        let previous_end = reader.position().line() as usize;
        let has_record = reader.read_byte_record(&mut record).map_err(|error| match error.into_kind() {
            csv::ErrorKind::Io(error) => error,
            other => io::Error::other(format!("{other:?}")),
        })?;
        if !has_record {
            return Ok(None);
        }
        // The reader skips blank lines before a row, so the row's first line is counted back from its end.
        let height = 1 + record.as_slice().iter().filter(|byte| **byte == b'\n').count();
        let line = (reader.position().line() as usize).saturating_sub(height).max(previous_end);
        let cells = record.iter().filter(|cell| delimiter != b' ' || !cell.is_empty());
        let cells: Vec<_> = cells.map(|cell| unquoted(&String::from_utf8_lossy(cell)).to_owned()).collect();
        if cells.iter().any(|cell| !cell.is_empty()) {
            return Ok(Some((line, cells)));
        }
    };
    std::iter::from_fn(move || next().transpose())
}

/// A cell without spaces and quotes around it, and without the marks by which a spreadsheet is told
/// that it is text: `'abc` and `="abc"`.
fn unquoted(cell: &str) -> &str {
    cell.trim().trim_start_matches('=').trim_matches(['"', '\'', '`', '“', '”']).trim()
}

/// The rows below a header.
fn table(file: &Document, input: impl Read, header: Header) -> impl Iterator<Item = Result<ListRow, DatasetError>> {
    read_records(input, header.delimiter).filter_map(move |record| match record {
        Ok((line, cells)) if !header.is_data(line, &cells) => None,
        Ok((line, cells)) => Some(header.row(line, cells).map_err(|cause| file.fault_at(line, cause))),
        Err(error) => Some(Err(file.read_error(error))),
    })
}

fn is_blank(cell: &str) -> bool {
    ["", "-", "na", "n/a", "#n/a", "null", "none"].iter().any(|blank| cell.eq_ignore_ascii_case(blank))
}

/// The rows of a list without a header.
fn bare(file: &Document, input: impl BufRead) -> impl Iterator<Item = Result<ListRow, DatasetError>> {
    let mut may_be_title = true;
    content_lines(input).filter_map(move |content| {
        let (line, text) = match content {
            Ok(content) => content,
            Err(error) => return Some(Err(file.read_error(error))),
        };
        let row = bare_row(&file.path, line, &text, may_be_title)?;
        may_be_title = false;
        Some(row.map_err(|cause| file.fault_at(line, cause)))
    })
}

/// Parses `HASH [anything]`, as `git log --oneline` prints, or `REPOSITORY [RFC [RIC [TEST...]]]`.
/// `None` for a title or a comment.
fn bare_row(list: &Path, line: usize, text: &str, may_be_title: bool) -> Option<Result<ListRow, String>> {
    let text = text.split(" #").next().unwrap_or(text).trim_start_matches("- ").trim_start_matches("* ");
    let is_folder = |word: &str| PathBuf::from(locate(word, list)).is_dir();
    let mut words: Vec<_> = text.split([',', ';', '\t']).map(unquoted).skip_while(|word| word.is_empty()).collect();
    if words.first().is_some_and(|first| first.contains(char::is_whitespace) && !is_folder(first)) {
        let parts = text.split(|c: char| c.is_whitespace() || ",;".contains(c));
        words = parts.map(unquoted).filter(|word| !word.is_empty()).collect();
    }
    let first = words.first().filter(|first| !first.starts_with('#'))?;
    if (first.contains('/') || is_folder(first)) && !first.contains("/commit/") {
        let word = |at: usize| words.get(at).copied().filter(|word| !is_blank(word));
        let tests = words.get(3..).map(|tests| tests.join(" "));
        return Some(ListRow::of(line, Some(first), word(1), word(2), tests.as_deref()));
    }
    let is_prose = text.contains(' ') || text.ends_with(':');
    if may_be_title && is_prose && !resembles_hash(first) {
        return None;
    }
    let row = ListRow::of(line, None, Some(first), None, None);
    Some(row.map_err(|cause| format!("{cause}; a line starts with a hash, a folder, a Git URL or owner/name")))
}

/// Whether a word is likelier a hash than the first word of a title, such as `Added` or `2024`.
fn resembles_hash(word: &str) -> bool {
    let has_digit = word.contains(|c: char| c.is_ascii_digit());
    let has_letter = word.contains(char::is_alphabetic);
    if word.len() >= 7 {
        has_digit || HashPrefix::parse(word).is_ok()
    } else {
        has_digit && has_letter && HashPrefix::parse(word).is_ok()
    }
}

impl ListRow {
    fn of(
        line: usize,
        repository: Option<&str>,
        rfc: Option<&str>,
        ric: Option<&str>,
        tests: Option<&str>,
    ) -> Result<Self, String> {
        let linked = || Some(rfc?.rsplit_once("/commit/")?.0.trim_end_matches("/-"));
        let row = Self {
            line,
            repository: repository.or_else(linked).map(str::to_owned),
            rfc: rfc.map(HashPrefix::parse).transpose()?,
            ric: ric.map(HashPrefix::parse).transpose()?,
            tests: test_names(tests.unwrap_or_default())?,
            annotations: BTreeSet::new(),
            entry: None,
        };
        if row.repository.is_none() && row.rfc.is_none() {
            return Err("the row has neither a repository nor a fix commit".into());
        }
        Ok(row)
    }
}

/// The tests in a cell. They are separated by spaces or punctuation, which a case in brackets may also hold.
fn test_names(cell: &str) -> Result<Vec<TestId>, String> {
    let mut depth = 0;
    let names = cell.split(|c: char| {
        depth += i32::from(c == '[') - i32::from(c == ']');
        depth <= 0 && (c.is_whitespace() || ",;|".contains(c))
    });
    let parse =
        |name: &str| if name.contains('#') { name.parse::<TestId>() } else { name.replacen("::", "#", 1).parse() };
    let tests = names.filter(|name| !name.is_empty()).map(|name| parse(name.trim_end_matches("()")));
    tests.collect::<Result<Vec<_>, _>>().map_err(|error| error.to_string())
}

/// The path or URL that a row means. A relative path is looked up in the current folder, and then beside the list.
fn locate(repository: &str, list: &Path) -> String {
    let beside = list.with_file_name(repository);
    match Source::parse(repository) {
        _ if Path::new(repository).exists() => repository.to_owned(),
        _ if beside.is_dir() => beside.display().to_string(),
        // A host without its scheme, as a browser shows it.
        Source::Path(_) if repository.split_once('/').is_some_and(|(host, _)| host.trim_matches('.').contains('.')) => {
            format!("https://{repository}")
        }
        _ => repository.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<Vec<String>, String> {
        let rows = rows(&Document::new("list", text)).and_then(Result::from_iter);
        let rows: Vec<_> = rows.map_err(|error| error.to_string())?;
        let describe = |row: ListRow| {
            let hashes = [row.rfc, row.ric].into_iter().flatten().map(|hash| hash.0);
            let tests = row.tests.into_iter().map(String::from);
            row.repository.into_iter().chain(hashes).chain(tests).collect::<Vec<_>>().join(" ")
        };
        Ok(rows.into_iter().map(describe).collect())
    }

    #[test]
    fn a_table_reads_the_same_however_it_was_saved() {
        for text in [
            "repository,rfc,ric,tests\na/b,abc1234,def5678,p.T#x;p.T#y\nc/d,0123abc,,\n",
            "\u{feff}Repository;RFC;RIC;Tests\r\n\r\na/b;ABC1234;DEF5678;p.T#x;p.T#y\r\n;;;\r\nc/d;0123ABC;n/a;\r\n",
            "Fixes of May,,\n\nTests\tFix commit\tric\tRepo\np.T::x, p.T::y\t abc1234\tdef5678\ta/b\n\t'0123abc\t\tc/d",
            "| repo | rfc | ric | tests |\n|---|---|---|---|\n| a/b | abc1234 | def5678 | p.T#x p.T#y |\n| c/d | 0123abc |",
            "a/b abc1234 def5678 p.T#x p.T#y\nc/d,0123abc\nc/d,0123abc\n",
        ] {
            assert_eq!(read(text).unwrap(), ["a/b abc1234 def5678 p.T#x p.T#y", "c/d 0123abc"], "{text}");
        }
    }

    #[test]
    fn bare_lists_and_the_table_of_defects4j_are_read() {
        assert_eq!(read("One fix a line\nabc1234 Fix a/b, again\n# later\nDEF5678\n").unwrap(), ["abc1234", "def5678"]);
        assert_eq!(read("a/b # big\nexample.org/c/d.git\n").unwrap(), ["a/b", "https://example.org/c/d.git"]);
        assert_eq!(read("https://example.org/a/b/commit/abc1234").unwrap(), ["https://example.org/a/b abc1234"]);
        let log = "```\nab123 Start\nabc1234 Tidy up, fix\n,def5678\u{a0}Mend\n```";
        assert_eq!(read(log).unwrap(), ["ab123", "abc1234", "def5678"]);
        let bugs = "bug.id,revision.id.buggy,revision.id.fixed,report.id,report.url\n1,aaaa111,bbbb222,X-1,https://x/1";
        assert_eq!(read(bugs).unwrap(), ["bbbb222"]);
    }

    #[test]
    fn a_fault_is_named_with_its_line() {
        for (text, words) in [
            ("repo,rfc\r\n\r\n\r\na/b,main\r\n", "line 4: \"main\" is not a commit hash"),
            (
                "repo;rfc\na/b;1,23457E+11\n",
                "line 2: \"1,23457E+11\" is a hash that a spreadsheet turned into a number",
            ),
            ("repo,rfc,tests\na/b,abc1234,Lonely\n", "line 2: \"Lonely\" is not a test name"),
            ("repo,rfc,note\na/b,abc1234,\"two\nlines\"\n\na/b,main,\"and\nmore\"", "line 5: \"main\""),
            ("abc123x\nabc1234\n", "line 1: \"abc123x\" is not a commit hash"),
            ("repo,rfc\n", "lists no repository and no commit"),
        ] {
            let message = read(text).unwrap_err();
            assert!(message.contains(words), "{message}");
        }
    }
}
