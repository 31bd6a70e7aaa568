//! `scale`: how time and memory grow with the length of a history.

use std::num::NonZeroUsize;

use clap::Args;
use serde_json::json;

use crate::{
    Context,
    cold::{Request, Run},
    generate::{self, Bug},
    support::{self, Result},
};

const FACTOR: usize = 10;

/// Mining a generated history, and one ten times as long with the same candidates
#[derive(Args)]
pub struct Scale {
    /// The length of the shorter history
    #[arg(long, value_name = "N", default_value_t = 200)]
    commits: usize,
    /// How many fixes each has; every other one is of a regression
    #[arg(long, value_name = "N", default_value = "6")]
    fixes: NonZeroUsize,
    /// How many probes run at once
    #[arg(long, value_name = "N", default_value = "2")]
    jobs: NonZeroUsize,
}

impl Scale {
    pub fn run(self, context: &Context) -> Result<()> {
        let bugs: Vec<_> = [Bug::Regression, Bug::Ordinary].into_iter().cycle().take(self.fixes.get()).collect();
        let measure = |length| -> Result<Run> {
            let dir = tempfile::tempdir()?;
            let clone = dir.path().join("generated");
            generate::history(&clone, context.seed, &bugs, length)?;
            Request { clone, jobs: self.jobs.get(), ..Request::default() }.measure(context)
        };
        let (short, long) = (measure(self.commits)?, measure(FACTOR * self.commits)?);

        let figures = |Run { funnel, cost, peak_mib, .. }: &Run| {
            let [commits, candidates, regressions, peak] =
                [funnel.commits, funnel.candidates, funnel.regressions, *peak_mib].map(|count| count as f64);
            [commits, candidates, regressions, cost.cpu_seconds, cost.wall_seconds, peak]
        };
        let names = ["commits", "candidates", "regressions", "CPU s", "wall s", "peak MiB"];
        let lines = names.into_iter().zip(figures(&short)).zip(figures(&long)).map(|((name, short), long)| {
            [name.into(), format!("{short:.0}"), format!("{long:.0}"), format!("{:.2}", long / short)]
        });
        support::print_table(["History", "short", "long", "ratio"], lines);
        let planted = bugs.iter().filter(|bug| **bug == Bug::Regression).count();
        println!("Each history was generated with {planted} regressions among {} fixes.", bugs.len());
        context.save("scale", &json!({ "planted_regressions": planted, "short": short, "long": long }))
    }
}
