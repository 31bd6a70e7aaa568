//! The record by line, for fault localisation.

use std::{collections::BTreeMap, io};

use super::{TestRecord, TestStatus, unreadable};
use crate::{
    java::{self, ClassInfo, Name},
    jvm::Extent,
    model::TestId,
};

/// A line of production code that has instructions in one class.
#[derive(Debug)]
pub struct ExecutableLine {
    /// The binary name of the class.
    pub class: String,
    /// The name and the descriptor of the first method with code on the line, lambdas coming last.
    pub method: (String, String),
    /// The path of the source, if javac made the class from one.
    pub path: Option<String>,
    pub number: u32,
}

/// What one test ran.
pub struct TestLines<'a> {
    pub test: &'a TestId,
    pub status: TestStatus,
    pub millis: u64,
    /// Each as its class and its number.
    pub lines: Vec<(Name, u32)>,
}

impl TestRecord {
    /// Every executable line of production code, by class and then by number.
    pub fn executable_lines(&self) -> io::Result<Vec<ExecutableLine>> {
        let mut lines = BTreeMap::new();
        for class in self.modules.iter().flat_map(|module| module.classes.values()).filter(|class| !class.is_test) {
            let bytes = self.content(class.content)?;
            let mut info = ClassInfo::parse(bytes).map_err(unreadable)?;
            let code = java::code_of(bytes).map_err(unreadable)?;
            info.methods.sort_by_key(|method| method.name.contains('$'));
            for method in &info.methods {
                let numbers =
                    code.get(&method.signature).into_iter().flat_map(|code| &code.statements).map(|it| it.line);
                for number in numbers.filter(|number| *number > 0) {
                    lines.entry((info.name.clone(), number)).or_insert_with(|| ExecutableLine {
                        class: info.name.clone(),
                        method: (method.name.to_string(), method.descriptor.to_string()),
                        path: class.source.clone(),
                        number,
                    });
                }
            }
        }
        Ok(lines.into_values().collect())
    }

    /// The lines that each test and its fixtures ran.
    pub fn lines_by_test(&self) -> impl Iterator<Item = TestLines<'_>> {
        self.modules.iter().flat_map(|module| {
            module.tests.iter().map(move |(id, test)| {
                let lines = module.covered(test).flat_map(|unit| {
                    let numbers = if let Extent::Lines(numbers) = &unit.extent { &numbers[..] } else { &[] };
                    numbers.iter().map(|number| (unit.class, *number))
                });
                TestLines { test: id, status: test.status, millis: test.millis, lines: lines.collect() }
            })
        })
    }
}
