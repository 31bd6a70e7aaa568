//! `fetch`, `first-run` and `published`: how long a newcomer waits for an entry of the catalogue.

#[path = "../../tests/it/support/file_host.rs"]
#[expect(dead_code, reason = "the tests use the rest")]
mod file_host;

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    process::Command,
    time::Instant,
};

use clap::Args;
use serde_json::json;

use self::file_host::{FileHost, Ranges};
use crate::{
    Context,
    support::{self, Result, installation::Installation, median},
};

/// The time that `regminer fetch` takes for the whole catalogue, in a new data folder
#[derive(Args)]
pub struct Fetch {
    /// A folder with a clone of each project
    mirror: PathBuf,
}

/// The first `regminer run` of catalogued entries beside that of another version, each in a new data folder
///
/// Both have the downloads, and neither has a plan or a compiled class.
#[derive(Args)]
pub struct FirstRun {
    /// A folder with a clone of each project that the query matches
    mirror: PathBuf,
    /// The other version's binary
    baseline: PathBuf,
    /// Which entries to draw from [default: all]
    #[arg(long, default_value = "")]
    query: String,
    #[arg(long, value_name = "N", default_value_t = 30)]
    count: usize,
}

/// The first `regminer run` of entries of a published dataset over loopback HTTP, each in a new data folder and with no
/// download but the JDKs
#[derive(Args)]
pub struct Published {
    /// A data folder with verified regressions
    data: PathBuf,
    #[arg(long, value_name = "N", default_value_t = 30)]
    count: usize,
}

impl Fetch {
    pub fn run(self, context: &Context) -> Result<()> {
        let regminer = with_catalogue(None, context)?;
        let start = Instant::now();
        let report = Installation::json(regminer.command(&["--json", "fetch"]).arg("--mirror").arg(&self.mirror))?;
        let seconds = start.elapsed().as_secs_f64();
        if report["failed"] != json!([]) {
            return Err(format!("some entries were not fetched: {}", report["failed"]).into());
        }
        let entries = report["fetched"].as_array().map_or(0, Vec::len);
        println!("{entries} entries took {seconds:.1} s, or {:.3} s each.", seconds / entries as f64);
        context.save("fetch", &json!({ "entries": entries, "seconds": seconds }))
    }
}

impl FirstRun {
    pub fn run(self, context: &Context) -> Result<()> {
        let binaries = [None, Some(self.baseline.as_path())];
        let matches = |binary| ids(&mut with_catalogue(binary, context)?.command(&["--json", "search", &self.query]));
        let common = &matches(binaries[0])? & &matches(binaries[1])?;
        let mut rows = Vec::new();
        for id in context.sample(Vec::from_iter(common), self.count) {
            let first_run = |binary| -> Result<_> {
                let regminer = with_catalogue(binary, context)?;
                seconds(regminer.command(&["run", &id]).arg("--mirror").arg(&self.mirror))
            };
            let downloads = support::count_downloads(context);
            let mut times = [first_run(binaries[0])?, first_run(binaries[1])?];
            if support::count_downloads(context) != downloads {
                times = [first_run(binaries[0])?, first_run(binaries[1])?];
            }
            eprintln!("{id}: {times:.1?}");
            rows.push((id, times));
        }
        let cell = |time: Option<f64>| time.map_or("failed".into(), |time| format!("{time:.1}"));
        let lines = rows.iter().map(|(id, [ours, theirs])| [id.clone(), cell(*ours), cell(*theirs)]);
        support::print_table(["Entry", "seconds", "the baseline's"], lines);
        let pairs: Vec<_> = rows.iter().filter_map(|(_, [ours, theirs])| ours.zip(*theirs)).collect();
        let (ours, theirs): (Vec<_>, Vec<_>) = pairs.iter().copied().unzip();
        let total = ours.iter().sum::<f64>() / theirs.iter().sum::<f64>();
        let typical = median(pairs.iter().map(|(ours, theirs)| ours / theirs).collect());
        println!(
            "Of {} that ran in both, the total time is {total:.2} of the baseline's; the median ratio is {typical:.2}.",
            pairs.len()
        );
        context.save("first-run", &rows)
    }
}

impl Published {
    pub fn run(self, context: &Context) -> Result<()> {
        let (publisher, dir) = (Installation::cold(None, context)?, tempfile::tempdir()?);
        let in_data = |args: &[&str]| {
            let mut command = publisher.command(args);
            command.arg("--data").arg(&self.data);
            command
        };
        let verified = ids(&mut in_data(&["--json", "search", "status:verified"]))?;
        let published =
            Installation::json(in_data(&["--json", "publish", "status:verified"]).arg("-o").arg(dir.path()))?;
        let host = FileHost::start(dir.path(), Ranges::Honoured)?;
        let mut rows = Vec::new();
        for id in context.sample(Vec::from_iter(verified), self.count) {
            let user = Installation::sharing(&["toolchains"], None, context)?;
            Installation::json(&mut user.command(&["--json", "import", &host.url]))?;
            let before = host.sent();
            let time = seconds(&mut user.command(&["run", &id]))?.ok_or(format!("{id} does not behave as recorded"))?;
            if ["maven", "clones"].iter().any(|name| user.cache().join(name).read_dir().is_ok_and(|it| it.count() > 0))
            {
                return Err(format!("{id} needed more than its package").into());
            }
            rows.push((id, time, (host.sent() - before) as f64 / 1e6));
        }
        let lines =
            rows.iter().map(|(id, time, megabytes)| [id.clone(), format!("{time:.1}"), format!("{megabytes:.1}")]);
        support::print_table(["Entry", "seconds", "MB downloaded"], lines);
        println!(
            "The median is {:.1} s. The dataset has {} bytes.",
            median(rows.iter().map(|row| row.1).collect()),
            published["bytes"]
        );
        context.save("published", &json!({ "dataset": published, "runs": rows }))
    }
}

fn with_catalogue(binary: Option<&Path>, context: &Context) -> Result<Installation> {
    let regminer = Installation::cold(binary, context)?;
    Installation::json(&mut regminer.command(&["--json", "import", "--catalogue"]))?;
    Ok(regminer)
}

fn ids(search: &mut Command) -> Result<BTreeSet<String>> {
    let results = Installation::json(search)?;
    Ok(results["hits"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(|hit| hit["id"].as_str().map(String::from))
        .collect())
}

/// The wall time of a command. None if it fails.
fn seconds(command: &mut Command) -> Result<Option<f64>> {
    let start = Instant::now();
    Ok(command.output()?.status.success().then(|| start.elapsed().as_secs_f64()))
}
