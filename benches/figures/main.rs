//! Measures what a probe costs, what mining finds and how fast, and how packages replay. See `docs/benchmarks.md`.

mod baseline;
mod bisect;
mod builds;
mod carry;
mod cases;
mod cold;
mod critical;
mod datasets;
mod doubts;
mod finds;
mod first_use;
mod fixes;
mod generate;
mod grading;
mod judge;
mod load;
mod pace;
mod precision;
mod probe;
mod queries;
mod races;
mod ranking;
mod recall;
mod repeat;
mod replay;
mod reproduce;
mod scale;
mod schedules;
mod search;
mod selection;
mod support;
mod tags;

use std::{path::PathBuf, process::ExitCode};

use clap::{CommandFactory, Parser, Subcommand};
use serde::Serialize;

use self::support::Result;

/// Measures regminer. CPU time is the whole machine's, so it must be otherwise idle.
#[derive(Parser)]
#[command(bin_name = "cargo bench --")]
struct Arguments {
    #[command(subcommand)]
    benchmark: Option<Benchmark>,
    /// The folder for toolchains and downloads [default: regminer's]
    #[arg(long, global = true, value_name = "DIR", env = "REGMINER_CACHE")]
    cache: Option<PathBuf>,
    /// Decides every sample and every generated history
    #[arg(long, global = true, default_value_t = 1)]
    seed: u64,
    /// Where the figures go [default: target/benchmarks/BENCHMARK.json]
    #[arg(long, global = true, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Cargo passes this.
    #[arg(long, global = true, hide = true)]
    bench: bool,
}

#[derive(Subcommand)]
enum Benchmark {
    Probe(probe::Probe),
    Recall(recall::Recall),
    Precision(precision::Precision),
    Pace(pace::Pace),
    Repeat(repeat::Repeat),
    Bisect(bisect::Bisect),
    Scale(scale::Scale),
    Builds(builds::Builds),
    Fixes(fixes::FixTests),
    Replay(replay::Replay),
    Critical(critical::Critical),
    Doubts(doubts::Doubts),
    Tags(tags::Tags),
    Races(races::Races),
    Schedules(schedules::Schedules),
    Selection(selection::Selection),
    Grading(grading::Grading),
    Search(search::Search),
    Queries(queries::Queries),
    Fetch(first_use::Fetch),
    FirstRun(first_use::FirstRun),
    Published(first_use::Published),
    Datasets(datasets::Datasets),
    Load(load::Load),
    Ranking(reproduce::ranking::Ranking),
    Replies(reproduce::replies::Replies),
    Candidates(reproduce::speed::Candidates),
    #[command(hide = true)]
    MineOnce(cold::MineOnce),
}

pub struct Context {
    pub cache: PathBuf,
    pub seed: u64,
    json: Option<PathBuf>,
}

impl Context {
    /// Up to `count` of the items, in a seeded order. A larger sample begins with the smaller one.
    pub fn sample<T>(&self, mut items: Vec<T>, count: usize) -> Vec<T> {
        fastrand::Rng::with_seed(self.seed).shuffle(&mut items);
        items.truncate(count);
        items
    }

    pub fn save(&self, benchmark: &str, figures: &impl Serialize) -> Result<()> {
        let default = || format!("target/benchmarks/{benchmark}.json").into();
        support::write_json(&self.json.clone().unwrap_or_else(default), figures)
    }
}

fn main() -> ExitCode {
    regminer::sandbox::enter_if_asked().unwrap_or_else(|| match run(Arguments::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    })
}

fn run(Arguments { benchmark, cache, seed, json, bench: _ }: Arguments) -> Result<()> {
    let Some(benchmark) = benchmark else { return Ok(Arguments::command().print_help()?) };
    let context = Context { cache: support::cache_folder(cache)?, seed, json };
    match benchmark {
        Benchmark::Probe(it) => it.run(&context),
        Benchmark::Recall(it) => it.run(&context),
        Benchmark::Precision(it) => it.run(&context),
        Benchmark::Pace(it) => it.run(&context),
        Benchmark::Repeat(it) => it.run(&context),
        Benchmark::Bisect(it) => it.run(&context),
        Benchmark::Scale(it) => it.run(&context),
        Benchmark::Builds(it) => it.run(&context),
        Benchmark::Fixes(it) => it.run(&context),
        Benchmark::Replay(it) => it.run(&context),
        Benchmark::Critical(it) => it.run(&context),
        Benchmark::Doubts(it) => it.run(&context),
        Benchmark::Tags(it) => it.run(&context),
        Benchmark::Races(it) => it.run(&context),
        Benchmark::Schedules(it) => it.run(&context),
        Benchmark::Selection(it) => it.run(&context),
        Benchmark::Grading(it) => it.run(&context),
        Benchmark::Search(it) => it.run(&context),
        Benchmark::Queries(it) => it.run(&context),
        Benchmark::Fetch(it) => it.run(&context),
        Benchmark::FirstRun(it) => it.run(&context),
        Benchmark::Published(it) => it.run(&context),
        Benchmark::Datasets(it) => it.run(&context),
        Benchmark::Load(it) => it.run(&context),
        Benchmark::Ranking(it) => it.run(&context),
        Benchmark::Replies(it) => it.run(&context),
        Benchmark::Candidates(it) => it.run(&context),
        Benchmark::MineOnce(it) => it.run(&context),
    }
}
