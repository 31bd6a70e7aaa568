//! The record in the names that people use: as a document, and as a matrix of coverage.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    io,
};

use schemars::JsonSchema;
use serde::Serialize;

use super::{Matrix, TestRecord, TestStatus, record::RecordedModule, unreadable};
use crate::{
    java::{ClassInfo, ClassMember, Name},
    jvm::{CodeUnit, Extent},
    model::TestId,
};

const FORMAT: u32 = 1;

/// What each test depended on when it last ran.
#[derive(Serialize, JsonSchema)]
pub struct Dependencies {
    /// The version of this format.
    pub format: u32,
    pub tests: Vec<TestDependencies>,
}

#[derive(Serialize, JsonSchema)]
pub struct TestDependencies {
    pub test: TestId,
    /// The module's folder.
    pub module: String,
    pub status: TestStatus,
    pub millis: u64,
    /// How often it has been recorded.
    pub runs: u32,
    pub failures: u32,
    /// Whether a change has reached it since it ran.
    pub outdated: bool,
    /// False if it may depend on more, as when it starts a process.
    pub complete: bool,
    /// The project's classes that it, or a test that ran with it, loaded.
    pub classes: BTreeSet<String>,
    /// The paths that it, or a test that ran with it, read, listed or looked for.
    pub files: Vec<String>,
    /// What it and its fixtures ran, as `pkg.Class#name(descriptor)`.
    pub methods: BTreeSet<String>,
    /// The same by line, under the path of each source.
    pub lines: BTreeMap<String, BTreeSet<u32>>,
}

/// What counts as one requirement.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    #[value(alias = "classes")]
    Class,
    #[default]
    #[value(alias = "methods")]
    Method,
    #[value(alias = "lines")]
    Line,
}

pub(super) fn method_name(class: &ClassInfo, method: &ClassMember) -> String {
    format!("{}#{}{}", class.name, method.name, method.descriptor)
}

/// The names of one module's code.
struct CodeNames<'a> {
    module: &'a RecordedModule,
    classes: HashMap<Name, String>,
    methods: HashMap<(Name, Name), String>,
}

impl<'a> CodeNames<'a> {
    fn of(record: &TestRecord, module: &'a RecordedModule) -> io::Result<Self> {
        let mut names = Self { module, classes: HashMap::new(), methods: HashMap::new() };
        for (name, class) in &module.classes {
            let class = ClassInfo::parse(record.content(class.content)?).map_err(unreadable)?;
            names.methods.extend(class.methods.iter().map(|it| ((*name, it.signature), method_name(&class, it))));
            names.classes.insert(*name, class.name);
        }
        Ok(names)
    }

    fn method(&self, unit: &CodeUnit) -> Option<&String> {
        let Extent::Method(signature) = unit.extent else { return None };
        self.methods.get(&(unit.class, signature))
    }

    fn lines<'p>(&self, unit: &'p CodeUnit) -> Option<(&String, &'p [u32])> {
        let Extent::Lines(lines) = &unit.extent else { return None };
        Some((self.module.classes.get(&unit.class)?.source.as_ref().or(self.classes.get(&unit.class))?, lines))
    }

    fn requirements(&self, unit: &CodeUnit, level: Level) -> Vec<String> {
        match level {
            _ if self.module.classes.get(&unit.class).is_none_or(|class| class.is_test) => Vec::new(),
            Level::Class => vec![self.classes[&unit.class].clone()],
            Level::Method => self.method(unit).cloned().into_iter().collect(),
            Level::Line => {
                let lines = self.lines(unit).into_iter();
                lines.flat_map(|(path, lines)| lines.iter().map(move |line| format!("{path}:{line}"))).collect()
            }
        }
    }
}

impl TestRecord {
    pub fn dependencies(&self) -> io::Result<Dependencies> {
        let mut tests = Vec::new();
        for module in &self.modules {
            let names = CodeNames::of(self, module)?;
            for (id, test) in &module.tests {
                let run = module.run_of(test);
                let mut lines = BTreeMap::<_, BTreeSet<u32>>::new();
                for (path, some) in module.covered(test).filter_map(|unit| names.lines(unit)) {
                    lines.entry(path.clone()).or_default().extend(some);
                }
                tests.push(TestDependencies {
                    test: id.clone(),
                    module: module.dir.clone(),
                    status: test.status,
                    millis: test.millis,
                    runs: test.runs,
                    failures: test.failures,
                    outdated: test.is_outdated,
                    complete: !test.is_open,
                    classes: run.classes.iter().filter_map(|name| names.classes.get(name)).cloned().collect(),
                    files: run.files.clone(),
                    methods: module.covered(test).filter_map(|unit| names.method(unit)).cloned().collect(),
                    lines,
                });
            }
        }
        Ok(Dependencies { format: FORMAT, tests })
    }

    /// The coverage matrix of the production code. Its rows are sorted by module, and then by name.
    pub fn matrix(&self, level: Level) -> io::Result<Matrix> {
        let mut numbers = BTreeMap::new();
        let mut rows = Vec::new();
        for module in &self.modules {
            let names = CodeNames::of(self, module)?;
            let mut number = |name| {
                let next = numbers.len();
                *numbers.entry(name).or_insert(next)
            };
            let mut of_unit = |unit| Vec::from_iter(names.requirements(unit, level).into_iter().map(&mut number));
            let runs = Vec::from_iter(module.runs.iter().map(|run| Vec::from_iter(run.code.iter().map(&mut of_unit))));
            for (id, test) in &module.tests {
                let places =
                    module.run_of(test).common.iter().chain(&test.own).filter(|_| test.status != TestStatus::Skipped);
                let met = places.flat_map(|place| &runs[test.run as usize][*place as usize]).copied();
                rows.push((id.to_string(), Vec::from_iter(met)));
            }
        }
        let mut columns = vec![0; numbers.len()];
        numbers.values().enumerate().for_each(|(column, number)| columns[*number] = column);
        let rows = rows.into_iter().map(|(test, met)| (test, met.into_iter().map(|number| columns[number])));
        Ok(Matrix::new(numbers.into_keys().collect(), rows))
    }

    /// The matrix, with a column for how each test ended.
    pub fn matrix_csv(&self, level: Level) -> io::Result<Vec<u8>> {
        self.matrix(level)?.csv(self.modules.iter().flat_map(|module| module.tests.values()).map(|test| test.status))
    }
}
