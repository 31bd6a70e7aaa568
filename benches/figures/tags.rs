//! `tags`: precision and recall against labels, beside a search for substrings.

use std::path::PathBuf;

use clap::Args;
use regminer::{
    model::{RegressionId, Versions},
    tags,
};
use serde::{Deserialize, Serialize};

use crate::{
    Context,
    doubts::Part,
    finds::Finds,
    support::{self, Result},
};

/// Each tag, and what someone without tags would search for.
const TAGS: [(&str, &[&str]); 2] =
    [("concurrency", &["concurren", "thread"]), ("io", &["java.io", "i/o", "ioexception"])];

/// Precision and recall of the tags `concurrency` and `io`
#[derive(Args)]
pub struct Tags {
    /// A CSV file with the columns id, part (tuning or held-out) and tags, separated by semicolons
    labels: PathBuf,
    /// A data folder whose regressions have been analysed; may be repeated
    #[arg(long, value_name = "DIR", required = true)]
    data: Vec<PathBuf>,
    /// Score the part that is kept from tuning, and list no mistakes
    #[arg(long)]
    held_out: bool,
}

#[derive(Deserialize)]
struct Label {
    id: RegressionId,
    part: Part,
    tags: String,
}

#[derive(Default, Serialize)]
struct Score {
    name: String,
    labelled: u32,
    found: u32,
    right: u32,
}

impl Tags {
    pub fn run(self, context: &Context) -> Result<()> {
        let mut labels: Vec<Label> = csv::Reader::from_path(&self.labels)?.deserialize().collect::<csv::Result<_>>()?;
        labels.retain(|label| (label.part == Part::HeldOut) == self.held_out);
        let finds = Finds::open(&self.data)?;
        let names = TAGS.iter().flat_map(|(tag, _)| [tag.to_string(), format!("{tag}, by substring")]);
        let mut scores: Vec<_> = names.map(|name| Score { name, ..Score::default() }).collect();
        let mut scored = 0;
        for Label { id, tags: labelled, .. } in &labels {
            let Some(find) = finds.regressions.iter().find(|find| find.is_called(*id)) else { continue };
            scored += 1;
            let replay = find.replay()?;
            let evidence = tags::score(find.record(), &find.observation()?, &Versions::from_fn(|it| replay.files(it)))?;
            let mut text = serde_json::to_vec(&(&replay.record.fixing, &replay.record.inducing, &replay.record.tests))?;
            for diff in [replay.bundle.fixing_diff, replay.bundle.inducing_diff] {
                text.extend(replay.contents.read(diff)?);
            }
            let text = String::from_utf8_lossy(&text).to_lowercase();
            for ((tag, words), scores) in TAGS.iter().zip(scores.chunks_mut(2)) {
                let (is_labelled, ours) =
                    (labelled.split(';').any(|it| it == *tag), evidence.iter().find(|it| it.tag == *tag));
                if !self.held_out && is_labelled != ours.is_some() {
                    let clues = ours.iter().flat_map(|it| &it.clues).map(|clue| format!("; {clue}"));
                    println!("{id} is {}{tag}{}", if is_labelled { "" } else { "not " }, clues.collect::<String>());
                }
                for (score, is_found) in
                    scores.iter_mut().zip([ours.is_some(), words.iter().any(|word| text.contains(word))])
                {
                    score.labelled += u32::from(is_labelled);
                    score.found += u32::from(is_found);
                    score.right += u32::from(is_labelled && is_found);
                }
            }
        }
        println!("{scored} of the {} labelled regressions are in the data folders.\n", labels.len());
        let lines = scores.iter().map(|it| {
            let share =
                |of: u32| format!("{}/{of} {:3.0}%", it.right, 100.0 * f64::from(it.right) / f64::from(of.max(1)));
            [it.name.clone(), share(it.found), share(it.labelled)]
        });
        support::print_table(["Tag", "precision", "recall"], lines);
        context.save("tags", &scores)
    }
}
