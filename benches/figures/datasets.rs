//! `datasets`: how the memory and time of each command grow with the number of regressions.

use std::{
    fs::{self, File},
    io::{self, BufWriter, Write},
    path::Path,
    process::{Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use clap::Args;
use fastrand::Rng;
use regminer::model::{CommitId, Record};
use serde::Serialize;
use serde_json::{Value, json};

use crate::{
    Context,
    search::{Server, Words},
    support::{self, Result, meter},
};

const FACTOR: usize = 10;
const CAP_BYTES: u64 = 1_000_000_000;
const POLL: Duration = Duration::from_millis(2);

/// Each step's name, its data folder and its arguments. Later steps use what earlier ones made.
const COMMANDS: &[(&str, &str, &str)] = &[
    ("import a list", "listed", "import list.csv"),
    ("import it again", "listed", "import list.csv"),
    ("import records", "data", "import records.jsonl"),
    ("first search", "data", "search --limit 20"),
    ("search, all hits", "data", "search --json example"),
    ("dump jsonl", "data", "dump -o dump.jsonl"),
    ("dump csv", "data", "dump -o dump.csv"),
    ("dump parquet", "data", "dump -o dump.parquet"),
    ("dump catalogue", "data", "dump --format catalogue -o catalogue.jsonl"),
    ("extend the catalogue", "data", "dump --format catalogue -o catalogue.jsonl"),
    ("d4j pids", "data", "d4j pids"),
    ("d4j bids, numbering", "data", "d4j bids -p Large"),
    ("snapshot", "data", "snapshot all -o snapshot.jsonl"),
    ("import the snapshot", "listed", "import snapshot.jsonl"),
    ("backup", "data", "backup backup.tar.zst"),
    ("restore", "restored", "restore backup.tar.zst"),
    ("rebuild the index", "restored", "search --limit 20"),
    ("d4j query", "restored", "--json d4j query -p Large -q revision.id.fixed,tests.trigger"),
    ("d4j info", "restored", "d4j info -p Large -b 10001"),
    ("doctor", "restored", "doctor"),
];
const ROUTES: [&str; 4] = ["statistics", "dump?format=jsonl", "dump?format=parquet", "snapshots/all"];

/// Peak memory and time of the commands that read or write every regression, at two sizes; and the largest list
#[derive(Args)]
pub struct Datasets {
    /// The smaller number of regressions; the larger is ten times that. 0 skips both
    #[arg(long, value_name = "N", default_value_t = 10_000)]
    entries: usize,
    /// The size of the list that is imported with 1 GB of memory. 0 skips it
    #[arg(long, value_name = "N", default_value_t = 256)]
    list_mib: u64,
    /// Give that list only repository and rfc, and so more than three times the rows
    #[arg(long)]
    narrow: bool,
}

#[derive(Serialize)]
struct Step {
    name: String,
    seconds: f64,
    peak_mb: f64,
}

#[derive(Clone, Copy)]
enum Columns {
    RepositoryAndRfc,
    All,
}

impl Datasets {
    pub fn run(self, context: &Context) -> Result<()> {
        let mut figures = json!({});
        if self.entries > 0 {
            let small = measure(self.entries, context.seed)?;
            let large = measure(FACTOR * self.entries, context.seed)?;
            println!("At {} and {} entries:", self.entries, FACTOR * self.entries);
            print_growth(&small, &large);
            figures = json!({ "entries": [self.entries, FACTOR * self.entries], "small": small, "large": large });
        }
        if self.list_mib > 0 {
            figures["list"] = self.measure_list(context.seed)?;
        }
        context.save("datasets", &figures)
    }

    fn measure_list(&self, seed: u64) -> Result<Value> {
        let dir = tempfile::tempdir()?;
        let columns = if self.narrow { Columns::RepositoryAndRfc } else { Columns::All };
        let mut room = self.list_mib << 20;
        let fitting = list_lines(columns, seed).take_while(|line| {
            let fits = (line.len() as u64) < room;
            room = room.saturating_sub(line.len() as u64 + 1);
            fits
        });
        let rows = write_lines(&dir.path().join("list.csv"), fitting)? - 1;
        let step = run(dir.path(), ("import the largest list", "data", "import list.csv"), Some(CAP_BYTES))?;
        let said = fs::read_to_string(dir.path().join("stdout"))?;
        if !said.contains(&format!(" {rows} added")) {
            return Err(format!("the list has {rows} rows, and its import said: {said}").into());
        }
        let Step { seconds, peak_mb, .. } = step;
        println!(
            "A list of {} MiB, {rows} rows, took {seconds:.0} s and {peak_mb:.0} MB under a cap of 1 GB.",
            self.list_mib
        );
        Ok(json!({ "mib": self.list_mib, "rows": rows, "seconds": seconds, "peak_mb": peak_mb }))
    }
}

fn print_growth(small: &[Step], large: &[Step]) {
    let pairs = || small.iter().zip(large);
    let lines = pairs().map(|(small, large)| {
        [
            small.name.clone(),
            format!("{:.0}", small.peak_mb),
            format!("{:.0}", large.peak_mb),
            format!("{:.2}", small.seconds),
            format!("{:.2}", large.seconds),
            format!("{:.1}", large.seconds / small.seconds),
        ]
    });
    support::print_table(["Step", "small MB", "large MB", "small s", "large s", "time ratio"], lines);
    let peak = small.iter().chain(large).map(|step| step.peak_mb).fold(0.0, f64::max);
    let ratio = pairs().map(|(small, large)| large.seconds / small.seconds).fold(0.0, f64::max);
    println!("The highest peak is {peak:.0} MB, and the highest ratio {ratio:.1}.");
}

fn measure(entries: usize, seed: u64) -> Result<Vec<Step>> {
    eprintln!("{entries} entries");
    let folder = tempfile::tempdir()?;
    let dir = folder.path();
    write_lines(&dir.join("list.csv"), list_lines(Columns::RepositoryAndRfc, seed).take(1 + entries))?;
    let mut words = Words::new(seed);
    // One project for all is the hardest case for `d4j`.
    let record = |_| json!(Record { project: "generated/large".into(), ..words.record() }).to_string();
    write_lines(&dir.join("records.jsonl"), (0..entries).map(record))?;

    let mut steps = COMMANDS.iter().map(|command| run(dir, *command, None)).collect::<Result<Vec<_>>>()?;
    for route in ROUTES {
        steps.push(request(dir, &format!("GET /{route}"), |server, api| {
            Ok(server.client.get(format!("{api}/{route}")))
        })?);
    }
    steps.push(request(dir, "POST /imports", |server, api| {
        Ok(server.client.post(format!("{api}/imports")).body(File::open(dir.join("list.csv"))?))
    })?);
    Ok(steps)
}

/// A header, and then rows without end.
fn list_lines(columns: Columns, seed: u64) -> impl Iterator<Item = String> {
    let mut random = Rng::with_seed(seed);
    let header = match columns {
        Columns::RepositoryAndRfc => "repository,rfc",
        Columns::All => "repository,rfc,ric,tests",
    };
    let rows = (0..).map(move |number: u64| {
        let [rfc, ric] = [(); 2].map(|()| CommitId(std::array::from_fn(|_| random.u8(..))));
        let project = number % 100;
        match columns {
            Columns::RepositoryAndRfc => format!("acme/p{project},{rfc}"),
            Columns::All => format!(
                "https://example.org/generated/project-{project},{rfc},{ric},org.example.GeneratedTest#testNumber{number}"
            ),
        }
    });
    [header.to_owned()].into_iter().chain(rows)
}

/// Returns how many there were.
fn write_lines(path: &Path, lines: impl Iterator<Item = String>) -> Result<usize> {
    let mut file = BufWriter::new(File::create(path)?);
    let mut count = 0;
    for line in lines {
        writeln!(file, "{line}")?;
        count += 1;
    }
    file.into_inner()?.sync_all()?;
    Ok(count)
}

/// Runs the binary in `dir`, with its output in the file `stdout` there. `cap` limits the bytes that it can allocate.
fn run(dir: &Path, (name, data, arguments): (&str, &str, &str), cap: Option<u64>) -> Result<Step> {
    let limit = cap.map(|bytes| format!("ulimit -d {} && ", bytes / 1024)).unwrap_or_default();
    let mut command = Command::new("sh");
    command.args(["-c", &format!(r#"{limit}exec "$@""#), "sh", env!("CARGO_BIN_EXE_regminer")]);
    command.args(["--cache", "cache", "--data", data]).args(arguments.split(' ')).current_dir(dir);
    command.stdin(Stdio::null()).stdout(File::create(dir.join("stdout"))?).stderr(File::create(dir.join("stderr"))?);

    let start = Instant::now();
    let mut child = command.spawn()?;
    let mut peak_bytes = 0;
    let status = loop {
        // A process that has ended no longer tells its peak.
        peak_bytes = meter::peak_bytes(child.id()).unwrap_or(peak_bytes);
        match child.try_wait()? {
            Some(status) => break status,
            None => thread::sleep(POLL),
        }
    };
    if !status.success() {
        let output = fs::read_to_string(dir.join("stderr"))? + &fs::read_to_string(dir.join("stdout"))?;
        return Err(format!("`{arguments}` ended with {status}: {output:.2000}").into());
    }
    Ok(step(name, start, peak_bytes))
}

/// Sends one request to a new server, and reads the whole response.
fn request(
    dir: &Path,
    name: &str,
    build: impl Fn(&Server, &str) -> Result<reqwest::blocking::RequestBuilder>,
) -> Result<Step> {
    let server = Server::start(&dir.join("restored"), &["--cache", &dir.join("cache").to_string_lossy()])?;
    let request = build(&server, &format!("{}/api/v1", server.url))?;
    let start = Instant::now();
    io::copy(&mut request.send()?.error_for_status()?, &mut io::sink())?;
    Ok(step(name, start, server.peak_bytes()?))
}

fn step(name: &str, start: Instant, peak_bytes: u64) -> Step {
    let step = Step { name: name.into(), seconds: start.elapsed().as_secs_f64(), peak_mb: peak_bytes as f64 / 1e6 };
    eprintln!("  {name}: {:.2} s, {:.0} MB", step.seconds, step.peak_mb);
    step
}
