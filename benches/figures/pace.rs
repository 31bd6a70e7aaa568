//! `pace`: mining a whole clone, beside RegMiner's method and beside ourselves with a shortcut off.

use std::{num::NonZeroUsize, path::PathBuf};

use clap::{Args, ValueEnum};
use jiff::Timestamp;
use regminer::store::Store;
use serde_json::json;

use crate::{
    Context,
    baseline::{self, Estimate},
    carry::Project,
    cold::{Ablation, Request, Run},
    support::{self, Result},
};

/// The cost of mining a clone from empty caches, beside RegMiner's method
#[derive(Args)]
pub struct Pace {
    /// The repository
    clone: PathBuf,
    /// Keep the regressions of the full run in this new data folder
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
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
        let Self { clone, data, until, .. } = self;
        let full = Request { clone, data, until, jobs: self.jobs.get(), ablation: None };
        let ablated = self.ablate.iter().map(|it| Request { ablation: Some(*it), data: None, ..full.clone() });

        // The baseline takes long, so what is known is saved as it comes.
        let mut runs = Vec::new();
        for request in [full.clone()].into_iter().chain(ablated) {
            runs.push(request.measure(context)?);
            context.save("pace", &json!({ "runs": runs }))?;
        }
        print_runs(&runs);
        if self.baseline > 0 {
            let estimate = baseline::estimate(&project, &runs[0].reports, self.baseline, context)?;
            print_baseline(&estimate, &runs[0]);
            context.save("pace", &json!({ "runs": runs, "baseline": estimate }))?;
        }
        Ok(())
    }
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
}
