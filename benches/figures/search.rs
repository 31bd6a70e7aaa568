//! `search`: latency through the server on generated records, beside a scan for substrings.

use std::{
    borrow::Cow,
    io::{BufRead, BufReader},
    path::Path,
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};

use clap::Args;
use fastrand::Rng;
use regminer::{
    dataset::catalogue,
    model::{Change, CommitId, Record, Sides, Signature, SummaryBy, TestId, Verdict, Versions},
    store::{Fetched, Store, StoreError, StoredRegression},
};
use serde::Serialize;

use crate::{
    Context,
    support::{self, Result},
};

const WORDS: usize = 20_000;
/// Records share this many diffs, which spares the disk a million files. Each record's are indexed.
const DIFFS: usize = 4000;
const DIFF_LINES: usize = 40;
const TAGS: [&str; 8] =
    ["concurrency", "io", "socket", "time", "encoding", "reflection", "serialisation", "arithmetic"];

/// Search latency on generated records and on ten times as many, beside a scan for substrings and beside bare records
#[derive(Args)]
pub struct Search {
    /// The size of the smaller set
    #[arg(long, value_name = "N", default_value_t = 10_000)]
    records: usize,
    /// How many queries are timed on each
    #[arg(long, value_name = "N", default_value_t = 500)]
    queries: usize,
    /// Leave out the scans, which hold all records in memory twice
    #[arg(long)]
    no_scan: bool,
}

#[derive(Serialize)]
struct Figures {
    records: usize,
    /// Without summaries, methods and diffs.
    is_bare: bool,
    mean_matches: usize,
    /// Medians and 95th percentiles, in milliseconds.
    search: [f64; 2],
    scan: [f64; 2],
    /// Of a copy that was put in lower case beforehand.
    prepared_scan: [f64; 2],
    peak_mib: u64,
    indexing_seconds: f64,
}

impl Search {
    pub fn run(self, context: &Context) -> Result<()> {
        let measure = |times, is_bare| self.measure(times * self.records, is_bare, context);
        let sets = [measure(1, false)?, measure(10, false)?, measure(10, true)?];
        let lines = sets.iter().map(|it| {
            let [a, b, c, d] =
                [it.search[0], it.search[1], it.scan[1], it.prepared_scan[1]].map(|ms| format!("{ms:.1}"));
            let records = format!("{}{}", it.records, if it.is_bare { " bare" } else { "" });
            [records, it.mean_matches.to_string(), a, b, c, d, it.peak_mib.to_string()]
        });
        support::print_table(
            ["Records", "matches", "median ms", "p95 ms", "scan p95", "prepared scan p95", "server MiB"],
            lines,
        );
        let (growth, gain) = (sets[1].search[1] / sets[0].search[1], sets[1].scan[1] / sets[1].search[1]);
        let [median, p95] = [0, 1].map(|at| sets[1].search[at] / sets[2].search[at]);
        println!("The larger set's median is {median:.2} times that of bare records, and its p95 {p95:.2} times.");
        println!("That p95 is {growth:.2} times the smaller set's.");
        if !self.no_scan {
            let prepared_gain = sets[1].prepared_scan[1] / sets[1].search[1];
            println!("It is 1/{gain:.1} of the scan's, and 1/{prepared_gain:.1} of the prepared scan's.");
        }
        context.save("search", &sets)
    }

    fn measure(&self, count: usize, is_bare: bool, context: &Context) -> Result<Figures> {
        let (dir, mut words) = (tempfile::tempdir()?, Words::new(context.seed));
        let mut texts = Vec::new();
        fill(dir.path(), count, &mut words, |stored| {
            if is_bare {
                let Record { summary, inducing, fixing, .. } = &mut stored.record;
                summary.clear();
                inducing.methods.clear();
                fixing.methods.clear();
                stored.fetched = None;
            } else if !self.no_scan {
                texts.push(serde_json::json!(stored.record).to_string());
            }
        })?;
        let mut words = Words::new(context.seed);
        let queries: Vec<_> = (0..self.queries).map(|number| words.query(number)).collect();

        let server = Server::start(dir.path(), &[])?;
        // The first search builds the index.
        let start = Instant::now();
        server.search("")?;
        let indexing_seconds = start.elapsed().as_secs_f64();
        let (mut matches, mut searches) = (0, Vec::new());
        for query in &queries {
            let start = Instant::now();
            matches += server.search(query)?;
            searches.push(start.elapsed());
        }
        let peak_mib = server.peak_bytes()? >> 20;
        let scans = scan(&queries, &texts, |text| Cow::Owned(text.to_lowercase()));
        let texts: Vec<_> = texts.into_iter().map(|text| text.to_lowercase()).collect();
        let [search, scan, prepared_scan] = [searches, scans, scan(&queries, &texts, |text| Cow::Borrowed(text))]
            .map(|times| [0.5, 0.95].map(|share| percentile_ms(times.clone(), share)));
        let mean_matches = matches / queries.len().max(1);
        Ok(Figures { records: count, is_bare, mean_matches, search, scan, prepared_scan, peak_mib, indexing_seconds })
    }
}

/// How long each query takes to find its words as substrings, in texts that `lower` puts in lower case.
fn scan(queries: &[String], texts: &[String], lower: impl Fn(&str) -> Cow<str>) -> Vec<Duration> {
    let time = |query: &String| {
        let (start, query) = (Instant::now(), query.replace('"', "").to_lowercase());
        let parts: Vec<_> = query.split(' ').filter_map(|part| part.rsplit(':').next()).collect();
        let has_all = |text: &Cow<str>| parts.iter().all(|part| text.contains(part));
        std::hint::black_box(texts.iter().map(|text| lower(text)).filter(has_all).count());
        start.elapsed()
    };
    queries.iter().filter(|_| !texts.is_empty()).map(time).collect()
}

pub fn percentile_ms(mut times: Vec<Duration>, share: f64) -> f64 {
    times.sort();
    times.get((times.len() as f64 * share) as usize).map_or(f64::NAN, |time| time.as_secs_f64() * 1000.0)
}

/// Stores records with two diffs each, after `each` has had them.
pub fn fill(data: &Path, count: usize, words: &mut Words, mut each: impl FnMut(&mut StoredRegression)) -> Result<()> {
    let store = Store::open(data)?;
    let diffs = (0..DIFFS).map(|_| store.blobs().put(words.diff().as_bytes()));
    let diffs = diffs.collect::<std::result::Result<Vec<_>, _>>()?;
    for start in (0..count).step_by(2000) {
        let regression = |_| {
            let [ric, rfc] = [(); 2].map(|()| words.random.choice(&diffs).copied());
            let fetched = Fetched { diffs: Sides { ric, rfc }, ..Fetched::default() };
            StoredRegression { fetched: Some(fetched), ..words.record().into() }
        };
        let mut regressions: Vec<_> = (start..count).take(2000).map(regression).collect();
        regressions.iter_mut().for_each(&mut each);
        store.transact(|batch| {
            regressions.iter().for_each(|stored| batch.put_regression(stored));
            Ok::<_, StoreError>(())
        })?;
    }
    Ok(())
}

/// Made-up words, as common as Zipf's law has them.
pub struct Words {
    random: Rng,
    words: Vec<String>,
}

impl Words {
    pub fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let words = (0..WORDS).map(|_| (0..random.usize(4..10)).map(|_| random.lowercase()).collect()).collect();
        Self { random, words }
    }

    /// None commoner than that rank. Nobody searches for the "the" and "of" of a language.
    fn word(&mut self, commonest: f64) -> String {
        let rank = commonest * (WORDS as f64 / commonest).powf(self.random.f64());
        self.words[rank as usize - 1].clone()
    }

    fn text(&mut self, count: usize) -> String {
        (0..count).map(|_| self.word(1.0)).collect::<Vec<_>>().join(" ")
    }

    fn class(&mut self) -> String {
        [self.word(10.0), self.word(10.0)].map(|word| word[..1].to_uppercase() + &word[1..]).concat()
    }

    fn diff(&mut self) -> String {
        (0..DIFF_LINES)
            .map(|line| {
                format!("{}    {}.{}({});\n", ["-", "+"][line % 2], self.word(1.0), self.word(1.0), self.word(1.0))
            })
            .collect()
    }

    /// In turn a word, two words, a phrase, a word with a tag, and a tag alone.
    pub fn query(&mut self, number: usize) -> String {
        let (one, two, tag) = (self.word(20.0), self.word(20.0), TAGS[self.random.usize(..TAGS.len())]);
        [one.clone(), format!("{one} {two}"), format!("\"{one} {two}\""), format!("{one} tag:{tag}"), tag.into()]
            [number % 5]
            .clone()
    }

    pub fn record(&mut self) -> Record {
        let commits = Versions::from_fn(|_| CommitId(std::array::from_fn(|_| self.random.u8(..))));
        let project = format!("generated/{}", self.words[self.random.usize(..200)]);
        let tests = vec![TestId::new(&format!("org.example.{}Test", self.class()), &format!("test{}", self.class()))];
        let listed = catalogue::listed(project, String::new(), commits.rfc, Some(commits.ric), tests);
        let [inducing, fixing] = [8, 3].map(|files| Change {
            message: Some(self.text(30)),
            paths: (0..files).map(|_| format!("src/main/java/org/example/{}.java", self.class())).collect(),
            methods: (0..files).map(|_| format!("{}.{}", self.class(), self.word(10.0))).collect(),
            ..Change::default()
        });
        let exception = format!("org.example.{}Exception", self.words[self.random.usize(..40)]);
        let fail = Verdict::Fail { signature: Signature { exception, message: self.text(10), ..Signature::default() } };
        let start = self.random.i64(1_200_000_000..1_700_000_000);
        let date = |version| jiff::Timestamp::from_second(start + version as i64 * 1_000_000).unwrap_or_default();
        Record {
            summary: self.text(20),
            summary_by: SummaryBy::Model,
            wc: commits.wc,
            buggy: commits.buggy,
            dates: Versions::from_fn(date),
            verdicts: Versions::from_fn(|version| if version.has_bug() { fail.clone() } else { Verdict::Pass }),
            jdk: Versions::from_fn(|_| 8),
            tags: TAGS.into_iter().filter(|_| self.random.f64() < 0.08).map(String::from).collect(),
            inducing,
            fixing,
            ..listed
        }
    }
}

/// `regminer serve` on a free loopback port. It ends when dropped.
pub struct Server {
    pub url: String,
    pub client: reqwest::blocking::Client,
    child: Child,
}

impl Server {
    pub fn start(data: &Path, options: &[&str]) -> Result<Self> {
        let mut command = Command::new(env!("CARGO_BIN_EXE_regminer"));
        command.args(["serve", "--listen", "127.0.0.1:0", "--data"]).arg(data).args(options).stdout(Stdio::piped());
        let client = reqwest::blocking::Client::builder().no_proxy().timeout(Duration::from_secs(3600)).build()?;
        let mut server = Self { url: String::new(), client, child: command.spawn()? };
        BufReader::new(server.child.stdout.take().ok_or("the server has no output")?).read_line(&mut server.url)?;
        server.url = server.url.trim().strip_prefix("Serving on ").ok_or("the server did not start")?.to_owned();
        Ok(server)
    }

    /// The number of matches, of which the first page is fetched.
    pub fn search(&self, query: &str) -> Result<usize> {
        #[derive(serde::Deserialize)]
        struct Page {
            total: usize,
        }
        let url = url::Url::parse_with_params(&format!("{}/api/v1/regressions", self.url), [("q", query)])?;
        Ok(serde_json::from_slice::<Page>(&self.client.get(url).send()?.error_for_status()?.bytes()?)?.total)
    }

    pub fn peak_bytes(&self) -> Result<u64> {
        support::meter::peak_bytes(self.child.id())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}
