//! Mining is expensive, so a repository is mined once for all tests, and each gets a copy of the data folder.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use regminer::model::Record;
use walkdir::WalkDir;

use super::{Project, Regminer};

/// The built-in sample.
pub fn sample() -> &'static Mined {
    static SAMPLE: LazyLock<Mined> =
        LazyLock::new(|| Mined::new("sample", |dir| regminer::mine::sample::create(dir).unwrap()));
    &SAMPLE
}

pub struct Mined {
    pub repository: PathBuf,
    pub records: Vec<Record>,
    data: PathBuf,
}

impl Mined {
    pub fn of(name: &str, project: &Project) -> Self {
        Self::new(name, |dir| {
            git2::Repository::clone(project.source(), dir.join("demo")).unwrap();
            dir.join("demo")
        })
    }

    /// `create` is given an empty folder that outlasts the tests, and gives the repository to mine.
    fn new(name: &str, create: impl FnOnce(&Path) -> PathBuf) -> Self {
        // A static is never dropped, so each run of the tests removes what the one before left.
        let dir = Path::new(env!("CARGO_TARGET_TMPDIR")).join("mined").join(name);
        fs::remove_dir_all(&dir).ok();
        fs::create_dir_all(&dir).unwrap();
        let (repository, data) = (create(&dir), dir.join("data"));
        let args = ["--json", "--data", data.to_str().unwrap(), "mine", repository.to_str().unwrap()];
        let run = Regminer::new().run(&args).exits(0);
        let records = serde_json::from_value(run.json()["regressions"].take()).unwrap();
        Self { repository, records, data }
    }

    /// An installation whose store holds what was mined.
    pub fn copy(&self) -> Regminer {
        let regminer = Regminer::new();
        for entry in WalkDir::new(&self.data) {
            let entry = entry.unwrap();
            let to = regminer.data().join(entry.path().strip_prefix(&self.data).unwrap());
            if entry.file_type().is_dir() {
                fs::create_dir_all(to).unwrap();
            } else if entry.file_type().is_file() {
                fs::copy(entry.path(), to).unwrap();
            }
        }
        regminer
    }

    /// An empty installation, with the package of the regression that has this test.
    pub fn packed(&self, test: &str, name: &str) -> Regminer {
        let regminer = Regminer::new();
        self.copy().json(&["pack", &self.id(test), "-o", &regminer.path(name)]);
        regminer
    }

    /// The regression that has a test with these letters in its name, such as `DurationsTest`.
    #[track_caller]
    pub fn record(&self, test: &str) -> &Record {
        let has_it = |record: &&Record| record.tests.iter().any(|name| name.as_str().contains(test));
        let found: Vec<_> = self.records.iter().filter(has_it).collect();
        let all: Vec<_> = self.records.iter().map(|record| &record.tests).collect();
        assert_eq!(found.len(), 1, "regressions with a test like {test}, among {all:?}");
        found[0]
    }

    #[track_caller]
    pub fn id(&self, test: &str) -> String {
        self.record(test).id.to_string()
    }
}
