//! What each test depended on when it last ran, told against one state of the project.
//!
//! It keeps the classes themselves and no checksums of them, so a later release may compare them in another way.

use std::{
    collections::BTreeMap,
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
    model::{Digest, TestId},
};

/// Then comes a byte with the format's version, and the rest is postcard under zstd.
const MAGIC: &[u8] = b"regminer tests\n";

#[derive(Default, Serialize, Deserialize)]
pub struct Record {
    pub(super) modules: Vec<Module>,
    /// Of the modules' classes and sources.
    pub(super) contents: BTreeMap<ContentId, Vec<u8>>,
}

pub(super) type FileState = (Option<(ContentId, u8)>, Name);

#[derive(Serialize, Deserialize)]
pub(super) struct Module {
    pub dir: String,
    pub setting: Digest,
    /// Of every file, for tests that may have read any.
    pub layout: Digest,
    pub classes: BTreeMap<Name, Class>,
    pub sources: BTreeMap<String, ContentId>,
    /// Of the paths that runs touched.
    pub files: BTreeMap<String, FileState>,
    pub runs: Vec<Run>,
    pub tests: BTreeMap<TestId, Test>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Class {
    pub content: ContentId,
    pub source: Option<String>,
    pub is_test: bool,
}

/// What the tests share that ran together. The first to need a class or a file may be the only one seen to.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Run {
    /// Loaded, or looked for in vain.
    pub classes: Vec<Name>,
    pub reflected: Vec<Name>,
    pub files: Vec<String>,
    /// All that ran. Tests tell theirs by places in this list.
    pub code: Vec<Piece>,
    /// What ran outside any test.
    pub common: Vec<u32>,
    /// What static initialisers ran. Any of the tests might have set them off.
    pub initialising: Vec<u32>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Piece {
    pub class: Name,
    pub extent: Extent,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Extent {
    /// By its signature.
    Method(Name),
    /// One line when it ran. Later edits may have spread its code over several, or left none.
    Lines(Vec<u32>),
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Test {
    /// Its place among the module's runs.
    pub run: u32,
    pub own: Vec<u32>,
    /// The fields that it used and that outlast it.
    pub carriers: Vec<Name>,
    pub status: Status,
    /// Something went unseen, so any change may matter.
    pub is_open: bool,
    /// A change has reached it since it ran.
    pub is_outdated: bool,
    /// False for a test that only its framework knows of, such as one inherited from a library.
    pub is_declared: bool,
    pub has_cases: bool,
    pub millis: u64,
    pub runs: u32,
    pub failures: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Passed,
    /// It failed, hung or ended its JVM.
    Failed,
    Skipped,
    /// It failed, and did not fail when it was run again.
    Flaky,
}

impl Status {
    /// Whether the test failed at least once.
    pub fn has_failed(self) -> bool {
        matches!(self, Self::Failed | Self::Flaky)
    }
}

impl Module {
    pub fn run_of(&self, test: &Test) -> &Run {
        &self.runs[test.run as usize]
    }

    /// What the test and its fixtures ran.
    pub fn covered<'a>(&'a self, test: &'a Test) -> impl Iterator<Item = &'a Piece> {
        let run = self.run_of(test);
        run.common.iter().chain(&test.own).map(|place| &run.code[*place as usize])
    }

    /// All the code that may bear on the test.
    pub fn needed<'a>(&'a self, test: &'a Test) -> impl Iterator<Item = &'a Piece> {
        self.covered(test)
            .chain(self.run_of(test).initialising.iter().map(|place| &self.run_of(test).code[*place as usize]))
    }

    /// Drops the runs and files that no test has.
    pub fn tidy(&mut self) {
        let (mut old, mut places) = (std::mem::take(&mut self.runs), BTreeMap::new());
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

impl Record {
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

    /// The tests that may cover more than they were seen to.
    pub fn doubtful(&self) -> impl Iterator<Item = &TestId> {
        let tests = self.modules.iter().flat_map(|module| &module.tests);
        tests.filter(|(_, test)| test.is_open || test.status.has_failed()).map(|(id, _)| id)
    }

    /// What became of a test when it last ran.
    pub fn status(&self, test: &TestId) -> Option<Status> {
        self.modules.iter().find_map(|module| module.tests.get(test)).map(|test| test.status)
    }
}
