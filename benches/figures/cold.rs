//! One run of mining from empty caches, in a process of its own so that no run inherits another's memory.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    fs,
    io::Seek,
    path::PathBuf,
    process::Command,
    sync::mpsc,
    thread,
    time::Duration,
};

use clap::{Args, ValueEnum};
use jiff::Timestamp;
use regminer::{
    git::Repo,
    mine::{Mining, Options},
    model::{CandidateReport, Control, Event, Funnel, RegressionId},
    store::Store,
};
use serde::{Deserialize, Serialize};

use crate::{
    Context,
    support::{
        self, DOWNLOADS, Result,
        meter::{Cost, busy_seconds},
    },
};

const MEMORY_INTERVAL: Duration = Duration::from_millis(200);

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Ablation {
    WithoutMigration,
    PlainBisection,
    WithoutSkipping,
    WithoutSchedules,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Request {
    pub clone: PathBuf,
    /// Where the regressions are kept, if they are.
    pub data: Option<PathBuf>,
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
    /// If there are any, only these commits are mined.
    pub fixes: Vec<String>,
    /// Whether those get only the tests that a pass over the whole history would try.
    pub is_sample: bool,
    pub budget: Option<Duration>,
    pub jobs: usize,
    pub ablation: Option<Ablation>,
    /// Whether it may use and make the plans of other runs.
    pub shares_plans: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Mined {
    pub funnel: Funnel,
    pub regressions: BTreeSet<RegressionId>,
    pub reports: Vec<CandidateReport>,
    /// For each regression, the machine's CPU time when it was first stored.
    pub stored_at: BTreeMap<RegressionId, f64>,
}

#[derive(Serialize)]
pub struct Run {
    pub ablation: Option<Ablation>,
    pub cost: Cost,
    pub peak_mib: u64,
    /// Files that the cache lacked after all. Fetching them is part of the cost.
    pub downloads: usize,
    pub funnel: Funnel,
    pub regressions: BTreeSet<RegressionId>,
    /// The CPU time by which the first regression was stored, the second, and so on.
    pub stored_by: Vec<f64>,
    #[serde(skip)]
    pub reports: Vec<CandidateReport>,
}

impl Run {
    /// The CPU time by which this share of the regressions was stored.
    pub fn cpu_for(&self, share: f64) -> f64 {
        let count = (share * self.stored_by.len() as f64).ceil() as usize;
        self.stored_by.get(count.saturating_sub(1)).copied().unwrap_or(f64::NAN)
    }

    /// How many regressions were stored within this share of the CPU time.
    pub fn stored_within(&self, share: f64) -> usize {
        self.stored_by.iter().filter(|cpu| **cpu <= share * self.cost.cpu_seconds).count()
    }
}

impl Request {
    pub fn measure(&self, context: &Context) -> Result<Run> {
        let shared = Vec::from_iter(DOWNLOADS.into_iter().chain(self.shares_plans.then_some("plans")));
        let cache = support::cache_with(&shared, context)?;
        let (files_before, mut output) = (support::count_downloads(context), tempfile::tempfile()?);
        let mut command = Command::new(std::env::current_exe()?);
        command.args(["mine-once", &serde_json::to_string(self)?, "--cache"]).arg(cache.path());
        command.stdout(output.try_clone()?);
        let busy_before = busy_seconds()?;
        let (peak_kib, cost) = Cost::of(|| {
            let (mut child, mut peak) = (command.spawn()?, 0);
            loop {
                match child.try_wait()? {
                    Some(status) if status.success() => return Ok(peak),
                    Some(status) => return Err(format!("mining ended with {status}").into()),
                    None => peak = peak.max(resident_kib(child.id())?),
                }
                thread::sleep(MEMORY_INTERVAL);
            }
        })?;
        output.rewind()?;
        let Mined { funnel, regressions, reports, stored_at } =
            serde_json::from_reader(std::io::BufReader::new(output))?;
        let downloads = support::count_downloads(context).saturating_sub(files_before);
        if downloads > 0 {
            eprintln!("Warning: {downloads} files were downloaded during the run; repeat it for a fair figure.");
        }
        let mut stored_by: Vec<_> = stored_at.into_values().map(|busy| busy - busy_before).collect();
        stored_by.sort_by(f64::total_cmp);
        let peak_mib = peak_kib / 1024;
        Ok(Run { ablation: self.ablation, cost, peak_mib, downloads, funnel, regressions, stored_by, reports })
    }
}

/// Of a process and all below it. Pages that they share are counted once for each.
fn resident_kib(root: u32) -> Result<u64> {
    let mut children = HashMap::<u32, Vec<u32>>::new();
    for id in fs::read_dir("/proc")?.flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok()) {
        // A process may end at any moment.
        let stat = fs::read_to_string(format!("/proc/{id}/stat")).unwrap_or_default();
        if let Some(parent) = stat.rsplit_once(") ").and_then(|(_, rest)| rest.split(' ').nth(1)?.parse().ok()) {
            children.entry(parent).or_default().push(id);
        }
    }
    let (mut pending, mut total) = (vec![root], 0);
    while let Some(id) = pending.pop() {
        let status = fs::read_to_string(format!("/proc/{id}/status")).unwrap_or_default();
        let resident = status.split_once("VmRSS:").and_then(|(_, rest)| rest.split_whitespace().next()?.parse().ok());
        total += resident.unwrap_or(0u64);
        pending.extend(children.remove(&id).unwrap_or_default());
    }
    Ok(total)
}

/// The child's side of [`Request::measure`].
#[derive(Args)]
pub struct MineOnce {
    request: String,
}

impl MineOnce {
    pub fn run(self, context: &Context) -> Result<()> {
        let Request { clone, data, since, until, fixes, is_sample, budget, jobs, ablation, .. } =
            serde_json::from_str(&self.request)?;
        let mut options = Options { since, until, fixes, budget, jobs, ..Options::default() };
        options.shortcuts.widening = !is_sample;
        match ablation {
            Some(Ablation::WithoutMigration) => options.shortcuts.migration = false,
            Some(Ablation::PlainBisection) => options.shortcuts.sweeping = false,
            Some(Ablation::WithoutSkipping) => options.shortcuts.skipping = false,
            Some(Ablation::WithoutSchedules) => options.shortcuts.scheduling = false,
            None => {}
        }
        let mining = Mining::new(Repo::open(&clone)?, options)?;
        let store = Store::open(data.unwrap_or_else(|| context.cache.join("data")))?;
        let (sender, found) = mpsc::channel();
        let control = Control::new(move |event| {
            if let Event::Found { id } = event {
                sender.send((id, busy_seconds().unwrap_or(f64::INFINITY))).ok();
            }
        });
        let tally = mining.run(&support::engine(&context.cache)?, &store, &control)?;
        let stored_at = Vec::from_iter(found.try_iter()).into_iter().rev().collect();
        let mined = Mined { funnel: tally.funnel, regressions: tally.regressions, reports: tally.reports, stored_at };
        Ok(serde_json::to_writer(std::io::stdout(), &mined)?)
    }
}
