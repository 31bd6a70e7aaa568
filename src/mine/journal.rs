//! The work done so far on one candidate, in a file that grows by a line for each result. A later run reads the results
//! back instead of getting them again, so stopping loses only the runs in flight.
//!
//! Nothing here waits for the disk. What a power cut loses or tears is done again.

use std::{
    collections::{HashMap, VecDeque},
    fs,
    io::{self, Write},
    path::PathBuf,
    time::Duration,
};

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{
    jvm::{Case, Ending, Recording, RunReport},
    model::Verdict,
    probe::Run,
};

/// The default journal keeps nothing.
#[derive(Default)]
pub(super) struct Journal {
    path: Option<PathBuf>,
    /// Opened by the first addition.
    file: Option<fs::File>,
    /// What the file held when it was opened, and has not been taken: by key, JSON values in their order.
    earlier: HashMap<String, VecDeque<String>>,
}

impl Journal {
    pub fn open(path: PathBuf) -> io::Result<Self> {
        let bytes = match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            read => read?,
        };
        let mut earlier = HashMap::<_, VecDeque<_>>::new();
        for (key, json) in String::from_utf8_lossy(&bytes).lines().filter_map(|line| line.rsplit_once('\t')) {
            earlier.entry(key.to_owned()).or_default().push_back(json.to_owned());
        }
        Ok(Self { path: Some(path), file: None, earlier })
    }

    /// Deletes its file, and its folder if that holds no other.
    pub fn discard(self) {
        if let Some(path) = self.path {
            fs::remove_file(&path).ok();
            path.parent().map(fs::remove_dir);
        }
    }

    /// The next earlier value with this key.
    pub fn take<T: DeserializeOwned>(&mut self, key: &str) -> Option<T> {
        let values = self.earlier.get_mut(key)?;
        std::iter::from_fn(|| values.pop_front()).find_map(|json| serde_json::from_str(&json).ok())
    }

    pub fn has(&self, key: &str) -> bool {
        self.earlier.get(key).is_some_and(|values| !values.is_empty())
    }

    pub fn add(&mut self, key: &str, value: &impl Serialize) -> io::Result<()> {
        let Some(path) = &self.path else { return Ok(()) };
        let file = match &mut self.file {
            Some(file) => file,
            None => {
                path.parent().map_or(Ok(()), fs::create_dir_all)?;
                self.file.insert(fs::File::options().create(true).append(true).open(path)?)
            }
        };
        // The line break comes first, so that a torn line spoils no other.
        file.write_all(format!("\n{key}\t{}", serde_json::to_string(value)?).as_bytes())
    }

    /// Replaces all that it holds by one value, which sums that up.
    pub fn restart_with(&mut self, key: &str, value: &impl Serialize) -> io::Result<()> {
        let Some(path) = self.path.clone() else { return Ok(()) };
        let draft = path.with_extension(format!("{}.new", std::process::id()));
        *self = Self { path: Some(draft.clone()), ..Self::default() };
        self.add(key, value)?;
        self.path = Some(path.clone());
        fs::rename(draft, path)
    }

    /// The next earlier value with this key, or else what `work` gives, which is added.
    pub fn once<T: Serialize + DeserializeOwned, E: From<io::Error>>(
        &mut self,
        key: &str,
        work: impl FnOnce() -> Result<T, E>,
    ) -> Result<T, E> {
        if let Some(value) = self.take(key) {
            return Ok(value);
        }
        let value = work()?;
        self.add(key, &value)?;
        Ok(value)
    }

    /// As `once`, for one run of some tests. A run that is read back does not tell which methods ran.
    pub fn run<E: From<io::Error>>(
        &mut self,
        key: &str,
        run_tests: impl FnOnce() -> Result<Vec<Run>, E>,
    ) -> Result<Vec<Run>, E> {
        if let Some(saved) = self.take::<Vec<SavedRun>>(key) {
            return Ok(saved.into_iter().map(Run::from).collect());
        }
        let runs = run_tests()?;
        self.add(key, &Vec::from_iter(runs.iter().map(SavedRun::from)))?;
        Ok(runs)
    }
}

/// What validation and confirmation ask of a run.
#[derive(Serialize, Deserialize)]
struct SavedRun {
    verdict: Verdict,
    cases: Vec<Case>,
    ending: Ending,
    millis: u64,
    total_time: Duration,
    log: String,
    recording: Option<Recording>,
    delayed_millis: Option<u32>,
}

impl From<&Run> for SavedRun {
    fn from(run: &Run) -> Self {
        let report = &run.report;
        let without_trace = |case: &Case| Case { trace: String::new(), frames: Vec::new(), ..case.clone() };
        Self {
            verdict: run.verdict.clone(),
            cases: report.cases.iter().map(without_trace).collect(),
            ending: report.ending,
            millis: report.millis,
            total_time: report.total_time,
            log: run.log(),
            recording: report.recording.as_ref().map(Recording::without_spectrum),
            delayed_millis: report.delayed_millis,
        }
    }
}

impl From<SavedRun> for Run {
    fn from(SavedRun { verdict, cases, ending, millis, total_time, log, recording, delayed_millis }: SavedRun) -> Self {
        let report = RunReport {
            cases,
            ending,
            millis,
            total_time,
            output: log,
            recording,
            delayed_millis,
            ..RunReport::default()
        };
        Self { verdict, report }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_come_back_once_and_in_order_and_a_torn_one_spoils_no_other() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("commit/journal");
        let open = || Journal::open(path.clone()).unwrap();
        let mut first = open();
        ["one", "two\tand\nmore", "torn"].iter().for_each(|value| first.add("key", value).unwrap());
        assert_eq!(first.take::<String>("key"), None, "what it has added itself is not given back");
        let length = fs::metadata(&path).unwrap().len();
        fs::File::options().write(true).open(&path).unwrap().set_len(length - 2).unwrap();
        open().add("key", &"three").unwrap();

        let mut later = open();
        assert_eq!(
            Vec::from_iter(std::iter::from_fn(|| later.take::<String>("key"))),
            ["one", "two\tand\nmore", "three"]
        );
        later.restart_with("sum", &3).unwrap();
        later.add("key", &4).unwrap();
        let mut last = open();
        assert_eq!([last.take("sum"), last.take("key"), last.take("key")], [Some(3), Some(4), None]);
    }
}
