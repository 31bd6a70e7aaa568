//! `queries`: whether questions and pasted traces find the right entries of the catalogue, offline in a new data folder.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use clap::Args;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    Context,
    support::{self, Result, installation::Installation},
};

const TOP: usize = 5;

/// How often a question has a relevant hit among the first five, and a trace its own entry first
#[derive(Args)]
pub struct Queries {
    /// A table of each question, and the ids that are relevant to it. Any other hit counts as irrelevant
    #[arg(long, value_name = "FILE", default_value = "benches/question-labels.csv")]
    questions: PathBuf,
    /// A folder of files named ID.TOOL, each with what a tool printed of that entry's failure, as benches/traces.sh writes them
    #[arg(long, value_name = "DIR")]
    traces: Option<PathBuf>,
}

#[derive(Deserialize)]
struct Question {
    question: String,
    relevant: String,
}

impl Queries {
    pub fn run(self, context: &Context) -> Result<()> {
        let regminer = Installation::cold(None, context)?;
        Installation::json(&mut regminer.command(&["--json", "import", "--catalogue"]))?;
        let mut answers = Vec::new();
        for row in csv::Reader::from_path(&self.questions)?.into_deserialize() {
            let Question { question, relevant } = row?;
            let hits = hits(&mut regminer.command(&["--json", "search", &question]))?;
            let rank = hits.iter().position(|id| relevant.split(';').any(|other| other == id));
            if rank.is_none() {
                println!("No relevant hit for {question:?}: {}", hits.join(" "));
            }
            answers.push(json!({ "question": question, "hits": hits, "rank": rank.map(|rank| rank + 1) }));
        }
        let answered = answers.iter().filter(|answer| !answer["rank"].is_null()).count();
        println!("{answered} of {} questions have a relevant hit among the first {TOP}.\n", answers.len());
        let traces = self.traces.map(|dir| rank_traces(&regminer, &dir)).transpose()?;
        context.save("queries", &json!({ "questions": answers, "traces": traces }))
    }
}

/// By tool, how many traces there are, and how many of them rank their entry first.
fn rank_traces(regminer: &Installation, dir: &Path) -> Result<BTreeMap<String, [usize; 2]>> {
    let mut counts = BTreeMap::<String, [usize; 2]>::new();
    for entry in fs::read_dir(dir)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        let (id, tool) = name.split_once('.').ok_or("a trace's file is not named ID.TOOL")?;
        let hits = hits(regminer.command(&["--json", "search", "-"]).stdin(fs::File::open(entry.path())?))?;
        let is_first = hits.first().is_some_and(|first| first == id);
        if !is_first {
            println!("{name} finds: {}", hits.join(" "));
        }
        let [all, first] = counts.entry(tool.into()).or_default();
        *all += 1;
        *first += usize::from(is_first);
    }
    let lines = counts.iter().map(|(tool, [all, first])| [tool.clone(), all.to_string(), first.to_string()]);
    support::print_table(["Tool", "traces", "ranked first"], lines);
    Ok(counts)
}

fn hits(search: &mut std::process::Command) -> Result<Vec<String>> {
    let results = Installation::json(search.args(["--limit", &TOP.to_string()]))?;
    let hits = results["hits"].as_array().into_iter().flatten();
    Ok(hits.map(|hit| &hit["id"]).filter_map(Value::as_str).map(String::from).collect())
}
