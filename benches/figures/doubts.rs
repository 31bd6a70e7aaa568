//! `doubts`: how well the quality `core` agrees with labels.

use std::path::PathBuf;

use clap::Args;
use regminer::model::{Quality, RegressionId};
use serde::{Deserialize, Serialize};

use crate::{Context, finds::Finds, support::Result};

/// Precision and recall of the quality `core`
#[derive(Args)]
pub struct Doubts {
    /// A CSV file with the columns id, half (tuning or held-out), label (regression, or a doubt) and reason
    labels: PathBuf,
    /// A data folder in which `regminer check` has checked them; may be repeated
    #[arg(long, value_name = "DIR", required = true)]
    data: Vec<PathBuf>,
    /// Score the half that is kept from tuning, and list no mistakes. Each of its entries must be in a data folder
    #[arg(long)]
    held_out: bool,
}

#[derive(Deserialize)]
struct Label {
    id: RegressionId,
    half: Part,
    label: String,
    reason: String,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "kebab-case")]
pub enum Part {
    Tuning,
    HeldOut,
}

#[derive(Default, Serialize)]
struct Score {
    entries: usize,
    /// Entries that are in no data folder. They count for nothing else.
    missing: usize,
    /// Entries that could not be checked. They count as not core.
    unchecked: u32,
    regressions: u32,
    core: u32,
    core_regressions: u32,
}

impl Doubts {
    pub fn run(self, context: &Context) -> Result<()> {
        let mut labels: Vec<Label> = csv::Reader::from_path(&self.labels)?.deserialize().collect::<csv::Result<_>>()?;
        labels.retain(|label| (label.half == Part::HeldOut) == self.held_out);
        let finds = Finds::open(&self.data)?;
        let mut score = Score { entries: labels.len(), ..Score::default() };
        for Label { id, label, reason, .. } in &labels {
            let Some(record) = finds.regressions.iter().find(|find| find.is_called(*id)).map(|find| find.record())
            else {
                score.missing += 1;
                continue;
            };
            // Annotations are not what is measured.
            let is_core = record.checks.as_ref().is_some_and(|checks| checks.doubts().is_empty());
            let is_regression = label == "regression";
            score.unchecked += u32::from(record.quality == Quality::Unchecked);
            score.regressions += u32::from(is_regression);
            score.core += u32::from(is_core);
            score.core_regressions += u32::from(is_core && is_regression);
            if is_core != is_regression && !self.held_out {
                println!("{id} is labelled {label}: {reason}");
                record.checks.iter().flat_map(|checks| &checks.findings).for_each(|finding| println!("    {finding}"));
            }
        }
        let Score { entries, missing, unchecked, regressions, core, core_regressions } = score;
        if self.held_out && missing > 0 {
            return Err(format!("{missing} of the {entries} held-out entries are not verified; check them all").into());
        }
        let share = |of: u32| {
            format!("{core_regressions} of {of} ({:.0}%)", 100.0 * f64::from(core_regressions) / f64::from(of.max(1)))
        };
        println!("Of {entries} entries, {missing} are in no data folder, and {unchecked} are unchecked.");
        println!("Core entries that are labelled regressions: {}.", share(core));
        println!("Entries labelled regressions that are core: {}.", share(regressions));
        context.save("doubts", &score)
    }
}
