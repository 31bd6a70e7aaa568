//! What the agent records of a run. All coverage but JaCoCo's is read here, and nowhere else.

use serde::{Deserialize, Serialize};

use super::ThreadReport;
use crate::java::Name;

/// What one run executed and accessed. It is the host's end of `Recording.java`.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Recording {
    #[serde(default, skip_serializing)]
    pub spectrum: Spectrum,
    /// The project's classes that were loaded, and those that a resident JVM looked up and did not find. For a fresh
    /// JVM, the latter are among `files`.
    pub classes: Vec<String>,
    /// The classes whose members were listed by reflection.
    pub reflected: Vec<String>,
    /// The paths in the tree that were read, listed, written or looked for.
    pub files: Vec<String>,
    pub starts_threads: bool,
    /// Whether a method that ran reads the clock or draws a random number. The host finds this in the class files.
    #[serde(default)]
    pub uses_chance: bool,
    /// Whether the project or a library asked for the date or the time of day, itself or through the JDK.
    #[serde(default)]
    pub reads_date: bool,
    /// False if something was not recorded, such as what a child process did.
    pub is_complete: bool,
    /// Only coverage of sites has it.
    #[serde(default, skip_serializing)]
    pub threads: Option<ThreadReport>,
}

impl Recording {
    pub fn without_spectrum(&self) -> Self {
        let Self { classes, reflected, files, .. } = self;
        let [classes, reflected, files] = [classes, reflected, files].map(Vec::clone);
        Self { spectrum: Spectrum::default(), classes, reflected, files, threads: None, ..*self }
    }
}

/// Which test ran which methods and lines. A row is a sorted list of indices into `code`.
#[derive(Debug, Default, Deserialize)]
#[serde(from = "ReportedSpectrum")]
pub struct Spectrum {
    /// All the code that ran.
    pub code: Vec<CodeUnit>,
    /// The row of what belongs to no one test. Unless coverage is by test, that is everything.
    pub common: Vec<u32>,
    /// The row of what static initialisers ran, within a test or not. Only coverage by test has it.
    pub initialising: Vec<u32>,
    /// Each test method with its row, in the order in which they ran.
    pub tests: Vec<(String, Vec<u32>)>,
    /// The classes whose lines ran on several threads.
    pub concurrent_classes: Vec<Name>,
}

/// A method or a line of one class. Records of tests store it, so its encoding is fixed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct CodeUnit {
    pub class: Name,
    pub extent: Extent,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Extent {
    /// A method, by its signature.
    Method(Name),
    /// One line when it ran. In a record of tests, later edits may have spread its code over several, or left none.
    Lines(Vec<u32>),
}

impl Spectrum {
    /// The methods that ran, each as its class and its signature.
    pub fn methods(&self) -> impl Iterator<Item = (Name, Name)> {
        self.code.iter().filter_map(|unit| match unit.extent {
            Extent::Method(signature) => Some((unit.class, signature)),
            Extent::Lines(_) => None,
        })
    }

    /// The lines that ran, each as its class and its number.
    pub fn lines(&self) -> impl Iterator<Item = (Name, u32)> {
        self.code.iter().flat_map(|unit| {
            let lines = match &unit.extent {
                Extent::Method(_) => &[],
                Extent::Lines(lines) => &lines[..],
            };
            lines.iter().map(|line| (unit.class, *line))
        })
    }
}

impl CodeUnit {
    /// Parses `pkg.Class name(descriptor)` or `pkg.Class:12`.
    fn parse(name: &str) -> Self {
        let (class, rest) = name.split_once([' ', ':']).unwrap_or((name, ""));
        let extent = rest.parse().map_or_else(|_| Extent::Method(Name::of(rest)), |line| Extent::Lines(vec![line]));
        Self { class: Name::of(class), extent }
    }
}

/// A spectrum as `Spectrum.java` sends it. A row has a `1` or a `0` for each name in `code`.
#[derive(Deserialize)]
struct ReportedSpectrum {
    code: Vec<String>,
    common: String,
    initialising: String,
    tests: Vec<ReportedRow>,
    concurrent_classes: Vec<String>,
}

#[derive(Deserialize)]
struct ReportedRow {
    method: String,
    row: String,
}

impl From<ReportedSpectrum> for Spectrum {
    fn from(reported: ReportedSpectrum) -> Self {
        let indices = |row: &str| -> Vec<u32> {
            let cells = (0..reported.code.len() as u32).zip(row.bytes());
            cells.filter(|(_, cell)| *cell == b'1').map(|(index, _)| index).collect()
        };
        Self {
            code: reported.code.iter().map(|name| CodeUnit::parse(name)).collect(),
            common: indices(&reported.common),
            initialising: indices(&reported.initialising),
            tests: reported.tests.iter().map(|test| (test.method.clone(), indices(&test.row))).collect(),
            concurrent_classes: reported.concurrent_classes.iter().map(|class| Name::of(class)).collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_become_methods_and_lines_and_no_row_points_past_them() {
        let reported = serde_json::json!({
            "code": ["a.B add(II)I", "a.B:12", "a.B$C:7"], "common": "100", "initialising": "",
            "tests": [{ "method": "adds", "row": "01111" }], "concurrent_classes": [],
        });
        let spectrum: Spectrum = serde_json::from_value(reported).unwrap();
        assert_eq!(Vec::from_iter(spectrum.methods()), [(Name::of("a.B"), Name::of("add(II)I"))]);
        assert_eq!(Vec::from_iter(spectrum.lines()), [(Name::of("a.B"), 12), (Name::of("a.B$C"), 7)]);
        assert_eq!(spectrum.common, [0]);
        assert_eq!(spectrum.tests, [("adds".to_owned(), vec![1, 2])]);
    }
}
