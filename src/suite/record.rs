//! What each test depended on when it last ran, in terms of one state of the project.
//!
//! It keeps the classes themselves and no checksums of them, so a later release may compare them in another way.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::File,
    io::{self, Read},
    path::Path,
};

use base64::{Engine, engine::general_purpose::STANDARD};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::unreadable;
use crate::{
    git::ContentId,
    java::Name,
    jvm::{CodeUnit, Extent},
    model::{Digest, TestId},
};

/// The start of a record's file. Then comes a byte with the format's version, and the rest is postcard under zstd.
const MAGIC: &[u8] = b"regminer tests\n";

#[derive(Default, Serialize, Deserialize)]
pub struct TestRecord {
    pub(super) modules: Vec<RecordedModule>,
    /// The bytes of the modules' classes and sources.
    pub(super) contents: BTreeMap<ContentId, Vec<u8>>,
}

pub(super) type FileState = (Option<(ContentId, u8)>, Name);

#[derive(Serialize, Deserialize)]
pub(super) struct RecordedModule {
    pub dir: String,
    pub setting: Digest,
    /// The digest of every file, for tests that may have read any.
    pub layout: Digest,
    pub classes: BTreeMap<Name, RecordedClass>,
    pub sources: BTreeMap<String, ContentId>,
    /// The state of each path that a run touched.
    pub files: BTreeMap<String, FileState>,
    pub runs: Vec<RecordedRun>,
    pub tests: BTreeMap<TestId, RecordedTest>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct RecordedClass {
    pub content: ContentId,
    pub source: Option<String>,
    pub is_test: bool,
}

/// What the tests share that ran together. The first to need a class or a file may be the only one seen to.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct RecordedRun {
    /// The classes that were loaded, or looked for in vain.
    pub classes: Vec<Name>,
    pub reflected: Vec<Name>,
    pub files: Vec<String>,
    /// The code of the run's [`crate::jvm::Spectrum`]. The lists below and [`RecordedTest::own`] are its rows.
    pub code: Vec<CodeUnit>,
    /// What ran outside any test.
    pub common: Vec<u32>,
    /// What static initialisers ran. Any of the tests might have set them off.
    pub initialising: Vec<u32>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct RecordedTest {
    /// The index of its run among the module's runs.
    pub run: u32,
    /// The code that it ran, as indices into that of its run.
    pub own: Vec<u32>,
    /// The fields that it used and that outlast it.
    pub shared_fields: Vec<Name>,
    pub status: TestStatus,
    /// Whether something went unseen, so that any change may matter.
    pub is_open: bool,
    /// Whether a change has reached it since it ran.
    pub is_outdated: bool,
    /// Whether the sources show it. They do not show a test that is inherited from a library, for example.
    pub is_declared: bool,
    pub has_cases: bool,
    pub millis: u64,
    pub runs: u32,
    pub failures: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(rename = "Status")]
pub enum TestStatus {
    Passed,
    /// It failed, hung or ended its JVM.
    Failed,
    Skipped,
    /// It failed, and did not fail when it was run again.
    Flaky,
}

impl TestStatus {
    /// Whether the test failed at least once.
    pub fn has_failed(self) -> bool {
        matches!(self, Self::Failed | Self::Flaky)
    }
}

impl RecordedRun {
    /// Whether it was recorded by method alone.
    fn lacks_lines(&self) -> bool {
        !self.code.is_empty() && self.code.iter().all(|unit| matches!(unit.extent, Extent::Method(_)))
    }
}

impl RecordedModule {
    pub fn run_of(&self, test: &RecordedTest) -> &RecordedRun {
        &self.runs[test.run as usize]
    }

    /// What the test and its fixtures ran.
    pub fn covered<'a>(&'a self, test: &'a RecordedTest) -> impl Iterator<Item = &'a CodeUnit> {
        let run = self.run_of(test);
        run.common.iter().chain(&test.own).map(|place| &run.code[*place as usize])
    }

    /// All the code that may affect the test.
    pub fn needed<'a>(&'a self, test: &'a RecordedTest) -> impl Iterator<Item = &'a CodeUnit> {
        self.covered(test)
            .chain(self.run_of(test).initialising.iter().map(|place| &self.run_of(test).code[*place as usize]))
    }

    /// Drops the runs and files that no test has.
    pub fn tidy(&mut self) {
        let mut old = std::mem::take(&mut self.runs);
        let mut places = BTreeMap::new();
        for test in self.tests.values_mut() {
            test.run = *places.entry(test.run).or_insert_with(|| {
                self.runs.push(std::mem::take(&mut old[test.run as usize]));
                self.runs.len() as u32 - 1
            });
        }
        let touched: std::collections::HashSet<_> = self.runs.iter().flat_map(|run| &run.files).collect();
        self.files.retain(|path, _| touched.contains(path));
    }
}

impl TestRecord {
    pub const FORMAT: u8 = 1;

    pub fn encode(&self) -> io::Result<Vec<u8>> {
        let mut packer = zstd::Encoder::new([MAGIC, &[Self::FORMAT]].concat(), 1)?;
        packer.include_checksum(true)?;
        io::Write::write_all(&mut packer, &postcard::to_stdvec(self).map_err(unreadable)?)?;
        packer.finish()
    }

    pub fn decode(bytes: &[u8]) -> io::Result<Self> {
        match bytes.strip_prefix(MAGIC) {
            Some([Self::FORMAT, rest @ ..]) => postcard::from_bytes(&zstd::decode_all(rest)?).map_err(unreadable),
            Some([_, ..]) => Err(unreadable("a newer regminer wrote it")),
            _ => Err(unreadable("it does not start as a record does")),
        }
    }

    pub fn to_text(&self) -> io::Result<String> {
        Ok(STANDARD.encode(self.encode()?))
    }

    pub fn from_text(text: &str) -> io::Result<Self> {
        Self::decode(&STANDARD.decode(text).map_err(unreadable)?)
    }

    /// Whether the path is free, or holds a record or the start of one.
    pub(super) fn may_replace(path: &Path) -> bool {
        let mut start = Vec::new();
        match File::open(path).and_then(|file| file.take(MAGIC.len() as u64).read_to_end(&mut start)) {
            Ok(_) => MAGIC.starts_with(&start),
            Err(error) => error.kind() == io::ErrorKind::NotFound,
        }
    }

    pub(super) fn content(&self, id: ContentId) -> io::Result<&[u8]> {
        self.contents.get(&id).map(Vec::as_slice).ok_or_else(|| unreadable("the record of tests lacks a file"))
    }

    /// The tests that were recorded by method alone, each with the index of its module.
    pub fn tests_without_lines(&self) -> BTreeSet<(usize, TestId)> {
        let of_modules = self.modules.iter().enumerate().flat_map(|(part, module)| {
            let tests = module.tests.iter().filter(|(_, test)| module.run_of(test).lacks_lines());
            tests.map(move |(id, _)| (part, id.clone()))
        });
        of_modules.collect()
    }

    /// The tests that may cover more than they were seen to.
    pub fn doubtful(&self) -> impl Iterator<Item = &TestId> {
        let tests = self.modules.iter().flat_map(|module| &module.tests);
        tests.filter(|(_, test)| test.is_open || test.status.has_failed()).map(|(id, _)| id)
    }

    /// What became of a test when it last ran.
    pub fn status(&self, test: &TestId) -> Option<TestStatus> {
        self.modules.iter().find_map(|module| module.tests.get(test)).map(|test| test.status)
    }
}
