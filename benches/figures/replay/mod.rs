//! `replay`: the packages of a data folder. Their sizes, whether they replay elsewhere, and `run` beside Maven.

#[path = "../../../tests/it/support/elsewhere.rs"]
mod elsewhere;
mod schedules;
mod speed;

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
    sync::atomic::{AtomicUsize, Ordering},
    thread,
};

use clap::{Args, ValueEnum};
use elsewhere::{Elsewhere, User};
use regminer::{
    model::{Control, Record, Version},
    package::file_name,
    toolchain::Toolchains,
};
use serde_json::Value;
use walkdir::WalkDir;

use crate::{
    Context,
    support::{Result, median},
};

/// The sizes of packages, whether they replay elsewhere, and `run` beside Maven
#[derive(Args)]
pub struct Replay {
    /// A data folder
    data: PathBuf,
    #[arg(long, value_enum, value_delimiter = ',', default_value = "sizes,replay,speed")]
    parts: Vec<Part>,
    /// Replay and time only the verified regressions that match this
    #[arg(long, default_value = "")]
    query: String,
    /// Replay only a seeded sample of this many packages
    #[arg(long, value_name = "N")]
    replayed: Option<usize>,
    /// How many regressions are timed
    #[arg(long, value_name = "N", default_value_t = 5)]
    timed: usize,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    Sizes,
    Replay,
    Speed,
    /// Races under their schedules. Set REGMINER_MIRROR to a folder with their clones
    Schedules,
}

struct Subject {
    data: PathBuf,
    cache: PathBuf,
    packages: tempfile::TempDir,
}

impl Subject {
    fn regminer(&self, cache: &Path) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_regminer"));
        command.arg("--json").arg("--data").arg(&self.data).arg("--cache").arg(cache);
        command
    }

    fn verified(&self, query: &str) -> Result<Vec<Record>> {
        let mut found = json(self.regminer(&self.cache).args(["search", &format!("status:verified ({query})")]))?;
        let mut records: Vec<Record> = serde_json::from_value(found["hits"].take())?;
        records.sort_by_key(|record| record.id);
        if records.is_empty() {
            return Err(format!("{} has no such regression; mine into it first", self.data.display()).into());
        }
        Ok(records)
    }

    fn package(&self, record: &Record) -> PathBuf {
        let file = self.packages.path().join(file_name(record.id));
        if !file.exists() {
            json(self.regminer(&self.cache).args(["pack", &record.id.to_string(), "-o"]).arg(&file)).expect("packing");
        }
        file
    }

    fn jdk(&self, major: u32) -> PathBuf {
        Toolchains::new(&self.cache).jdk(major, &Control::silent()).expect("the recorded JDK").home
    }
}

fn json(command: &mut Command) -> Result<Value> {
    let output = command.output()?;
    if !output.status.success() {
        return Err(format!("{command:?}: {}", String::from_utf8_lossy(&output.stderr)).into());
    }
    Ok(serde_json::from_slice(&output.stdout)?)
}

impl Replay {
    pub fn run(self, context: &Context) -> Result<()> {
        let subject = Subject { data: self.data, cache: context.cache.clone(), packages: tempfile::tempdir()? };
        let records = subject.verified(&self.query)?;
        if self.parts.contains(&Part::Sizes) {
            sizes(&subject, &subject.verified("")?);
        }
        if self.parts.contains(&Part::Speed) {
            speed::compare(&subject, &context.sample(records.clone(), usize::MAX), self.timed)?;
        }
        if self.parts.contains(&Part::Schedules) {
            schedules::measure(&subject, &records, context)?;
        }
        let replayed = context.sample(records, self.replayed.unwrap_or(usize::MAX));
        if self.parts.contains(&Part::Replay) && !replay(&subject, &replayed) {
            return Err("not every package replays as recorded".into());
        }
        Ok(())
    }
}

fn sizes(subject: &Subject, records: &[Record]) {
    let megabytes = |path: &Path| fs::symlink_metadata(path).map_or(0, |meta| meta.len()) as f64 / 1e6;
    let sizes: Vec<_> = records.iter().map(|record| megabytes(&subject.package(record))).collect();
    let (sum, largest) = (sizes.iter().sum::<f64>(), sizes.iter().copied().fold(0.0, f64::max));
    let files = WalkDir::new(&subject.data).into_iter().flatten().filter(|entry| entry.file_type().is_file());
    let store: f64 = files.map(|entry| megabytes(entry.path())).sum();
    println!("{} packages: median {:.2} MB, largest {largest:.2} MB, sum {sum:.1} MB", records.len(), median(sizes));
    println!("All files of the data folder: {store:.1} MB, {:.3} of that sum", store / sum);
}

/// Each version of each package, as root and as an ordinary user.
fn replay(subject: &Subject, records: &[Record]) -> bool {
    let (next, sound) = (AtomicUsize::new(0), AtomicUsize::new(0));
    let work = || {
        while let Some(record) = records.get(next.fetch_add(1, Ordering::Relaxed)) {
            let elsewhere = Elsewhere::unpack(&subject.package(record));
            let runs = Version::ALL.into_iter().flat_map(|version| [(version, User::Root), (version, User::Ordinary)]);
            let differing = runs.filter(|(version, user)| {
                let mut command = elsewhere.command(*user, &subject.jdk(record.jdk[*version]), &[version.name()]);
                let output = command.output().expect("install bubblewrap");
                // A failure of another kind would be the machine's doing, and not the bug's.
                let exception = record.verdicts[*version].signature().map_or("", |signature| &signature.exception);
                let is_alike = record.runs_needed > 1 || String::from_utf8_lossy(&output.stdout).contains(exception);
                let differs = output.status.code() != Some(version.has_bug().into()) || !is_alike;
                if differs {
                    let said = String::from_utf8_lossy(&output.stderr);
                    println!("{} {version} as {user:?}: {}", record.id, said.lines().last().unwrap_or_default());
                }
                differs
            });
            let is_sound = differing.count() == 0 && elsewhere.litter().is_empty();
            eprintln!("{}: {}", record.id, if is_sound { "as recorded" } else { "differs" });
            sound.fetch_add(is_sound.into(), Ordering::Relaxed);
        }
    };
    thread::scope(|scope| {
        (0..thread::available_parallelism().map_or(1, usize::from)).for_each(|_| drop(scope.spawn(work)))
    });
    let sound = sound.into_inner();
    println!("{sound} of {} packages replay as recorded by run.sh, as root and as an ordinary user", records.len());
    sound == records.len()
}
