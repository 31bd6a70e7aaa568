//! Measures the packages of a data folder: whether they replay elsewhere, their sizes, and `run` beside Maven.
//!
//! `cargo bench --bench replay -- DATA`. It exits with 1 if a package does not replay as recorded.

#[path = "../../tests/it/support/elsewhere.rs"]
mod elsewhere;
mod speed;

use std::{
    fs,
    path::{Path, PathBuf},
    process::{Command, ExitCode},
    sync::atomic::{AtomicUsize, Ordering},
    thread,
};

use clap::{Parser, ValueEnum};
use elsewhere::{Elsewhere, User};
use regminer::{
    model::{Control, Record, Version},
    package::file_name,
    toolchain::Toolchains,
};
use serde_json::Value;
use walkdir::WalkDir;

#[derive(Parser)]
struct Options {
    data: PathBuf,
    /// Toolchains, as for regminer
    #[arg(long, env = "REGMINER_CACHE")]
    cache: Option<PathBuf>,
    #[arg(long, value_enum, value_delimiter = ',', default_value = "sizes,replay,speed")]
    parts: Vec<Part>,
    /// Replay only this many packages, spread evenly over the ids
    #[arg(long, default_value_t = usize::MAX, hide_default_value = true)]
    replayed: usize,
    /// Time this many regressions, spread evenly over the ids
    #[arg(long, default_value_t = 5)]
    timed: usize,
    /// Given by cargo
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    Sizes,
    Replay,
    Speed,
}

pub struct Subject {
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

    fn package(&self, record: &Record) -> PathBuf {
        self.packages.path().join(file_name(record.id))
    }

    fn jdk(&self, major: u32) -> PathBuf {
        Toolchains::new(&self.cache).jdk(major, &Control::silent()).expect("the recorded JDK").home
    }
}

fn json(command: &mut Command) -> Value {
    let output = command.output().expect("regminer starts");
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).expect("one JSON value")
}

fn spread(records: &[Record], most: usize) -> Vec<&Record> {
    let count = most.min(records.len());
    (0..count).map(|at| &records[at * records.len() / count]).collect()
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    (values[(values.len() - 1) / 2] + values[values.len() / 2]) / 2.0
}

fn main() -> ExitCode {
    let options = Options::parse();
    let cache = options.cache.or(dirs::cache_dir().map(|dir| dir.join("regminer"))).expect("--cache");
    let subject = Subject { data: options.data, cache, packages: tempfile::tempdir().expect("a temporary folder") };
    let query = "status:verified";
    let mut found = json(subject.regminer(&subject.cache).args(["search", query, "--limit", "1000000"]));
    let mut records: Vec<Record> = serde_json::from_value(found["hits"].take()).expect("records");
    records.sort_by_key(|record| record.id);
    json(subject.regminer(&subject.cache).args(["pack", query, "-o"]).arg(subject.packages.path()));

    if options.parts.contains(&Part::Sizes) {
        sizes(&subject, &records);
    }
    if options.parts.contains(&Part::Speed) {
        speed::compare(&subject, &spread(&records, options.timed));
    }
    let is_sound = !options.parts.contains(&Part::Replay) || replay(&subject, &spread(&records, options.replayed));
    if is_sound { ExitCode::SUCCESS } else { ExitCode::FAILURE }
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
fn replay(subject: &Subject, records: &[&Record]) -> bool {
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
