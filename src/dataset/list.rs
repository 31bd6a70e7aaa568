//! Reads lists of repositories and fixes, as people save them: a table with a header, or bare lines.

use std::{collections::HashSet, path::Path};

use super::{DatasetError, Document};
use crate::{
    git::Source,
    model::{CommitId, TestId},
};

const DELIMITERS: [u8; 5] = *b",;\t| ";
/// How far down a header is looked for.
const HEADER_ROWS: usize = 30;
const HEADER_BYTES: usize = 64 << 10;

/// The names of each column, best first, in lower case and without punctuation.
const REPOSITORY: &[&str] =
    &["repository", "repo", "repositoryurl", "repourl", "cloneurl", "giturl", "projectfullname", "project", "url"];
const RFC: &[&str] = &["rfc", "bfc", "revisionidfixed", "fix", "fixcommit", "fixingcommit", "commit", "hash", "sha"];
const RIC: &[&str] = &["ric", "bic", "inducingcommit"];
const TESTS: &[&str] = &["tests", "test", "testcase", "testcases"];

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Row {
    pub line: usize,
    pub repository: Option<String>,
    pub rfc: Option<Hash>,
    pub ric: Option<Hash>,
    pub tests: Vec<TestId>,
}

/// A commit's hash in lower case, perhaps shortened.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Hash(String);

impl Hash {
    fn parse(text: &str) -> Result<Self, String> {
        let text = text.rsplit_once("/commit/").map_or(text, |(_, hash)| hash.trim_end_matches('/'));
        if (4..=40).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Ok(Self(text.to_ascii_lowercase()));
        }
        let shown: String = text.chars().take(60).collect();
        Err(if text.replace(',', ".").parse::<f64>().is_ok() && text.len() > 3 {
            format!(
                "{shown:?} is a hash that a spreadsheet took for a number; format the column as text and fill it again"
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

/// The rows in order, without repeats. There is at least one.
pub fn rows(document: &Document) -> Result<Vec<Row>, DatasetError> {
    let head = Document::new("", &document.text[..document.text.floor_char_boundary(HEADER_BYTES)]);
    let tables = DELIMITERS.into_iter().filter_map(|delimiter| Some((delimiter, Header::find(&head, delimiter)?)));
    let mut rows = match tables.min_by_key(|(_, header)| std::cmp::Reverse(header.known)) {
        Some((delimiter, header)) => table(document, delimiter, &header)?,
        None => bare(document)?,
    };
    let mut seen = HashSet::new();
    rows.retain(|row| seen.insert((row.repository.clone(), row.rfc.clone(), row.ric.clone(), row.tests.clone())));
    for repository in rows.iter_mut().filter_map(|row| row.repository.as_mut()) {
        *repository = locate(repository, &document.path);
    }
    if rows.is_empty() { Err(document.fault("lists no repository and no commit")) } else { Ok(rows) }
}

struct Header {
    line: usize,
    cells: Vec<String>,
    /// How many of the four columns it has.
    known: usize,
}

impl Header {
    fn find(document: &Document, delimiter: u8) -> Option<Self> {
        // By its first word, or the line `abc1234 Tidy up, fix` of a log would pass for a header.
        let is_hash = |word: &str| word.len() >= 7 && Hash::parse(word).is_ok();
        let is_data = |cells: &[String]| cells.iter().filter_map(|cell| cell.split_whitespace().next()).any(is_hash);
        let above_data = records(document, delimiter).take(HEADER_ROWS).take_while(|(_, cells)| !is_data(cells));
        let headers = above_data.filter_map(|(line, cells)| {
            let mut header = Self { line, cells: cells.iter().map(|cell| key(cell)).collect(), known: 0 };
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
}

pub fn key(cell: &str) -> String {
    cell.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// The rows that hold anything, with the lines that they start on.
pub fn records(document: &Document, delimiter: u8) -> impl Iterator<Item = (usize, Vec<String>)> {
    let text = document.text.as_bytes();
    let reader = csv::ReaderBuilder::new().delimiter(delimiter).has_headers(false).flexible(true).from_reader(text);
    // Nothing can fail: the text is in memory, is UTF-8, and may have rows of any length.
    let rows = reader.into_records().flatten().map(move |record| {
        let (line, start) = record.position().map_or((0, 0), |at| (at.line() as usize, at.byte() as usize));
        let blank_lines = text[start..].iter().take_while(|byte| **byte == b'\n').count();
        let cells = record.iter().filter(|cell| delimiter != b' ' || !cell.is_empty());
        (line + blank_lines, cells.map(|cell| unquoted(cell).to_owned()).collect::<Vec<_>>())
    });
    rows.filter(|(_, cells)| cells.iter().any(|cell| !cell.is_empty()))
}

/// Also takes off the marks by which a spreadsheet is told that a cell is text: `'abc` and `="abc"`.
fn unquoted(cell: &str) -> &str {
    cell.trim().trim_start_matches('=').trim_matches(['"', '\'', '`', '“', '”']).trim()
}

fn table(document: &Document, delimiter: u8, header: &Header) -> Result<Vec<Row>, DatasetError> {
    let is_rule = |cells: &[String]| cells.iter().all(|cell| cell.chars().all(|c| "-:".contains(c)));
    let is_header = |cells: &[String]| cells.iter().map(|cell| key(cell)).eq(header.cells.iter().cloned());
    let below = records(document, delimiter).filter(|(line, cells)| {
        *line > header.line && !cells[0].starts_with('#') && !is_rule(cells) && !is_header(cells)
    });
    let row = |(line, mut cells): (usize, Vec<String>)| {
        // Tests that are parted by the table's own delimiter, and not quoted.
        if header.columns(TESTS).next() == Some(header.cells.len() - 1) && cells.len() > header.cells.len() {
            let tests = cells.split_off(header.cells.len() - 1).join(" ");
            cells.push(tests);
        }
        let filled = |column| cells.get(column).map(String::as_str).filter(|cell: &&str| !is_blank(cell));
        let first = |names| header.columns(names).next().and_then(filled);
        let row = Row::of(line, header.columns(REPOSITORY).find_map(filled), first(RFC), first(RIC), first(TESTS));
        row.map_err(|cause| document.fault_at(line, cause))
    };
    below.map(row).collect()
}

fn is_blank(cell: &str) -> bool {
    ["", "-", "na", "n/a", "#n/a", "null", "none"].iter().any(|blank| cell.eq_ignore_ascii_case(blank))
}

/// Each line is `HASH [anything]`, as `git log --oneline` prints, or `REPOSITORY [RFC [RIC [TEST...]]]`.
fn bare(document: &Document) -> Result<Vec<Row>, DatasetError> {
    let mut rows = Vec::new();
    for (line, text) in document.lines() {
        let text = text.split(" #").next().unwrap_or(text).trim_start_matches("- ").trim_start_matches("* ");
        let is_place = |word: &str| word.contains('/') || Path::new(&locate(word, &document.path)).is_dir();
        let mut words: Vec<_> = text.split([',', ';', '\t']).map(unquoted).skip_while(|word| word.is_empty()).collect();
        let has_spaces = |first: &&str| first.contains(char::is_whitespace);
        if words.first().is_some_and(|first| has_spaces(first) && !Path::new(&locate(first, &document.path)).is_dir()) {
            let parts = text.split(|c: char| c.is_whitespace() || ",;".contains(c));
            words = parts.map(unquoted).filter(|word| !word.is_empty()).collect();
        }
        let Some(first) = words.first().filter(|first| !first.starts_with('#')) else { continue };
        let word = |at: usize| words.get(at).copied().filter(|word| !is_blank(word));
        let is_prose = text.contains(' ') || text.ends_with(':');
        let row = if is_place(first) && !first.contains("/commit/") {
            Row::of(line, Some(first), word(1), word(2), words.get(3..).map(|tests| tests.join(" ")).as_deref())
        } else if rows.is_empty() && is_prose && !resembles_hash(first) {
            continue;
        } else {
            let row = Row::of(line, None, Some(first), None, None);
            row.map_err(|cause| format!("{cause}; a line starts with a hash, a folder, a Git URL or owner/name"))
        };
        rows.push(row.map_err(|cause| document.fault_at(line, cause))?);
    }
    Ok(rows)
}

/// As against the first word of a title, such as `Added` or `2024`.
fn resembles_hash(word: &str) -> bool {
    let (has_digit, has_letter) = (word.contains(|c: char| c.is_ascii_digit()), word.contains(char::is_alphabetic));
    if word.len() >= 7 {
        has_digit || Hash::parse(word).is_ok()
    } else {
        has_digit && has_letter && Hash::parse(word).is_ok()
    }
}

impl Row {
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
            rfc: rfc.map(Hash::parse).transpose()?,
            ric: ric.map(Hash::parse).transpose()?,
            tests: test_names(tests.unwrap_or_default())?,
        };
        if row.repository.is_none() && row.rfc.is_none() {
            return Err("the row has neither a repository nor a fix commit".into());
        }
        Ok(row)
    }
}

/// Names are parted by spaces or punctuation, which a case in brackets may also hold.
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

/// A relative path is looked for in the current folder, and then beside the list.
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
        let rows = rows(&Document::new("list", text)).map_err(|error| error.to_string())?;
        let describe = |row: Row| {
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
            ("repo;rfc\na/b;1,23457E+11\n", "line 2: \"1,23457E+11\" is a hash that a spreadsheet took for a number"),
            ("repo,rfc,tests\na/b,abc1234,Lonely\n", "line 2: \"Lonely\" is not a test name"),
            ("abc123x\nabc1234\n", "line 1: \"abc123x\" is not a commit hash"),
            ("repo,rfc\n", "lists no repository and no commit"),
        ] {
            let message = read(text).unwrap_err();
            assert!(message.contains(words), "{message}");
        }
    }
}
