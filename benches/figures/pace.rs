//! `pace`: mining a whole clone, beside RegMiner's method and beside ourselves with a shortcut off.

use std::{
    num::NonZeroUsize,
    path::{Path, PathBuf},
};

use clap::{Args, ValueEnum};
use jiff::Timestamp;
use regminer::store::Store;
use serde::Serialize;
use serde_json::{Value, json};

use crate::{
    Context,
    baseline::{self, Estimate},
    carry::Project,
    cold::{Ablation, Request, Run},
    support::{self, Result, installation::Installation, meter::Cost},
};

/// The cost of mining a clone from empty caches, beside RegMiner's method
#[derive(Args)]
pub struct Pace {
    /// The repository
    clone: PathBuf,
    /// Keep the regressions of the full run in this new data folder
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    /// Only fixes committed from this time on
    #[arg(long, value_name = "TIME")]
    since: Option<Timestamp>,
    /// Only fixes committed by this time, such as 2021-06-01T00:00:00Z
    #[arg(long, value_name = "TIME")]
    until: Option<Timestamp>,
    /// How many probes run at once
    #[arg(long, value_name = "N", default_value = "2")]
    jobs: NonZeroUsize,
    /// How many candidates RegMiner's method is run on; 0 leaves it out
    #[arg(long, value_name = "N", default_value_t = 10)]
    baseline: usize,
    /// Mine again with each of these changes
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    ablate: Vec<Ablation>,
    /// Mine again with this binary of another version
    #[arg(long, value_name = "FILE")]
    beside: Option<PathBuf>,
}

impl Pace {
    pub fn run(self, context: &Context) -> Result<()> {
        if let Some(data) = self.data.as_ref().filter(|data| !Store::is_absent(data)) {
            return Err(format!("{} is in use, which would spare the run work; name a new one", data.display()).into());
        }
        if self.baseline == 1 {
            return Err("the baseline needs at least 2 candidates: a real fix and another".into());
        }
        let project = Project::open(&self.clone, &[])?;
        let Self { clone, data, since, until, .. } = self;
        let full = Request { clone, data, since, until, jobs: self.jobs.get(), ..Request::default() };
        let ablated = self.ablate.iter().map(|it| Request { ablation: Some(*it), data: None, ..full.clone() });

        // The baseline takes long, so what is known is saved as it comes.
        let mut runs = Vec::new();
        for request in [full.clone()].into_iter().chain(ablated) {
            runs.push(request.measure(context)?);
            context.save("pace", &json!({ "runs": runs }))?;
        }
        print_runs(&runs);
        let other = self.beside.map(|binary| OtherVersion::measure(&binary, &full, &runs[0], context)).transpose()?;
        context.save("pace", &json!({ "runs": runs, "beside": other }))?;
        if self.baseline > 0 {
            let estimate = baseline::estimate(&project, &runs[0].reports, self.baseline, context)?;
            print_baseline(&estimate, &runs[0]);
            context.save("pace", &json!({ "runs": runs, "beside": other, "baseline": estimate }))?;
        }
        Ok(())
    }
}

/// The same mining by another binary.
#[derive(Serialize)]
struct OtherVersion {
    cost: Cost,
    regressions: usize,
    /// Those of its regressions that we do not have.
    only_there: Vec<Value>,
}

impl OtherVersion {
    fn measure(binary: &Path, request: &Request, ours: &Run, context: &Context) -> Result<Self> {
        let installation = Installation::cold(Some(binary), context)?;
        let mut command = installation.command(&["--json", "mine", "--jobs", &request.jobs.to_string()]);
        for (option, time) in [("--since", request.since), ("--until", request.until)] {
            command.args(time.into_iter().flat_map(|time| [option.to_owned(), time.to_string()]));
        }
        let (mut mined, cost) = Cost::of(|| Installation::json(command.arg(&request.clone)))?;
        let mut records: Vec<Value> = serde_json::from_value(mined["regressions"].take())?;
        let regressions = records.len();
        records.retain(|record| ours.regressions.iter().all(|id| record["id"] != id.to_string()));
        println!(
            "The other binary finds {regressions} in {:.0} s of CPU, or {:.0} in a CPU-hour. We lack {} of them.\n",
            cost.cpu_seconds,
            per_hour(regressions, cost),
            records.len()
        );
        Ok(Self { cost, regressions, only_there: records })
    }
}

fn per_hour(regressions: usize, cost: Cost) -> f64 {
    regressions as f64 * 3600.0 / cost.cpu_seconds
}

fn print_runs(runs: &[Run]) {
    let funnel = &runs[0].funnel;
    println!("{} commits, {} candidates, {} real fixes\n", funnel.commits, funnel.candidates, funnel.real_fixes);
    let lines = runs.iter().map(|run| {
        let name = run.ablation.and_then(|it| it.to_possible_value()).map_or("full".into(), |it| it.get_name().into());
        let (shared, [cpu, wall]) = (run.regressions.intersection(&runs[0].regressions).count(), run.cost.cells());
        [name, run.regressions.len().to_string(), shared.to_string(), cpu, wall, run.peak_mib.to_string()]
    });
    support::print_table(["Mining", "regressions", "as in full", "CPU s", "wall s", "peak MiB"], lines);
    let full = &runs[0];
    println!(
        "The first quarter of the CPU time gives {} regressions, and 95% take {:.0} s. In all, {:.0} in a CPU-hour.\n",
        full.stored_within(0.25),
        full.cpu_for(0.95),
        per_hour(full.regressions.len(), full.cost)
    );
}

fn print_baseline(estimate: &Estimate, ours: &Run) {
    let lines = estimate.strata.iter().map(|stratum| {
        let sum = |of: fn(&baseline::Sampled) -> usize| stratum.sample.iter().map(of).sum::<usize>().to_string();
        let [found, we_found] = [sum(|it| it.found.into()), sum(|it| it.we_found.into())];
        let [cpu, wall] = stratum.mean().cells();
        [
            stratum.name.into(),
            stratum.candidates.to_string(),
            sum(|_| 1),
            sum(|it| it.probes),
            found,
            we_found,
            cpu,
            wall,
        ]
    });
    let heading = ["Baseline", "in all", "sampled", "probes", "it found", "we found", "mean CPU s", "mean wall s"];
    support::print_table(heading, lines);
    let in_units_of = |unit: f64, digits: usize| {
        let error = estimate.cpu_standard_error.map_or("unknown".into(), |error| format!("{:.digits$}", error / unit));
        format!("{:.digits$} (standard error {error})", estimate.scaled.cpu_seconds / unit)
    };
    println!("Scaled from the sample to all candidates, the baseline takes {} s of CPU.", in_units_of(1.0, 0));
    println!("That is {} times ours.", in_units_of(ours.cost.cpu_seconds, 1));
    println!("It is {} times what 95% of our regressions take.", in_units_of(ours.cpu_for(0.95), 1));
}
