//! `repeat`: does mining give the same dump on a quiet machine as on a busy one where it is killed again and again?

use std::{collections::BTreeMap, path::PathBuf, process::Stdio, thread, time::Instant};

use clap::Args;
use serde_json::{Value, json};

use crate::{
    Context,
    support::{self, Result, installation::Installation, meter::Cost},
};

/// Mining with one job, beside mining with two under load and kills
#[derive(Args)]
pub struct Repeat {
    /// The repository
    clone: PathBuf,
    /// How often the second run is killed
    #[arg(long, value_name = "N", default_value_t = 10)]
    kills: u32,
    /// Further arguments of `mine`
    #[arg(last = true)]
    options: Vec<String>,
}

impl Repeat {
    pub fn run(self, context: &Context) -> Result<()> {
        let mine = |installation: &Installation, jobs| {
            let mut command = installation.command(&["--json", "mine", "--jobs", jobs]);
            command.arg(&self.clone).args(&self.options).stderr(Stdio::null());
            command
        };
        let quiet = Installation::cold(None, context)?;
        let (first, quiet_cost) = Cost::of(|| Installation::json(&mut mine(&quiet, "1")))?;

        let troubled = Installation::cold(None, context)?;
        let mut random = fastrand::Rng::with_seed(context.seed);
        let mut kills = 0;
        let start = Instant::now();
        let second = support::beside_busy_loop(|| {
            for _ in 0..self.kills {
                let mut child = mine(&troubled, "2").stdout(Stdio::null()).spawn()?;
                // On average, the kills are spread over three quarters of the quiet run's length.
                let seconds = 1.5 * random.f64() * quiet_cost.wall_seconds / f64::from(self.kills);
                thread::sleep(std::time::Duration::from_secs_f64(seconds));
                kills += u32::from(child.try_wait()?.is_none());
                child.kill()?;
                child.wait()?;
            }
            Installation::json(&mut mine(&troubled, "2"))
        })?;
        let troubled_seconds = start.elapsed().as_secs_f64();

        let dumps = [dump(&quiet)?, dump(&troubled)?];
        let ids = dumps.iter().flat_map(BTreeMap::keys);
        let mut differing: Vec<_> = ids.filter(|id| dumps[0].get(*id) != dumps[1].get(*id)).collect();
        differing.sort();
        differing.dedup();
        let funnels = [&first["funnel"], &second["funnel"]];
        println!("One job: {} regressions in {:.0} s.", dumps[0].len(), quiet_cost.wall_seconds);
        println!("Two jobs, a busy loop and {kills} kills: {} in {troubled_seconds:.0} s.", dumps[1].len());
        println!("Records that differ: {differing:?}. The funnels are equal: {}.", funnels[0] == funnels[1]);
        let differences = differing.iter().map(|id| [dumps[0].get(*id), dumps[1].get(*id)]);
        let figures = json!({
            "regressions": [dumps[0].len(), dumps[1].len()],
            "wall_seconds": [quiet_cost.wall_seconds, troubled_seconds],
            "kills": kills,
            "funnels": funnels,
            "differences": Vec::from_iter(differences),
        });
        context.save("repeat", &figures)
    }
}

/// The records by their ids, without counts of runs.
fn dump(installation: &Installation) -> Result<BTreeMap<String, Value>> {
    let output = installation.command(&["dump"]).output()?;
    let mut records = BTreeMap::new();
    for record in serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>() {
        let mut record = record?;
        record["runs_needed"].take();
        for verdict in record["verdicts"].as_object_mut().into_iter().flat_map(|it| it.values_mut()) {
            verdict["runs"].take();
            verdict["failures"].take();
        }
        records.insert(record["id"].as_str().unwrap_or_default().to_owned(), record);
    }
    if output.status.success() { Ok(records) } else { Err(format!("dump ended with {}", output.status).into()) }
}
