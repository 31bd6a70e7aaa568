//! `replies`: recorded replies of models, through extraction, injection and execution.

use std::{collections::BTreeMap, fs, path::PathBuf};

use clap::Args;
use regminer::{
    git::Repo,
    model::{Control, Verdict},
    probe::Executor,
    reproduce::{CandidateResult, CandidateRunner, TestCandidate},
};
use serde::{Deserialize, Serialize};
use serde_json::json;
use walkdir::WalkDir;

use super::planned;
use crate::{
    Context,
    support::{self, Result},
};

/// How many replies hold a test, compile, fail before the fix, and also pass at it
#[derive(Args)]
pub struct Replies {
    /// A folder for each model, at any depth, with files such as OWNER_NAME_12_n7.txt for the bug OWNER_NAME-12
    folder: PathBuf,
    /// JSON that gives each bug's merge_commit and buggy_commits, as LIBRO's verified_bugs.json
    #[arg(long, value_name = "FILE")]
    bugs: PathBuf,
    /// The folder of clones. Replies for a project that is not there are only extracted
    #[arg(long, value_name = "DIR")]
    clones: PathBuf,
    /// A bug to leave out; may be repeated
    #[arg(long, value_name = "BUG")]
    skip: Vec<String>,
}

#[derive(Deserialize)]
struct Bug {
    merge_commit: Option<String>,
    buggy_commits: Vec<Commit>,
}

#[derive(Deserialize)]
struct Commit {
    oid: String,
}

#[derive(Serialize)]
struct Outcome {
    bug: String,
    model: String,
    file: String,
    /// None if the reply holds no test.
    verdict: Option<Verdict>,
    at_fix: Option<Verdict>,
}

impl Replies {
    pub fn run(self, context: &Context) -> Result<()> {
        let mut replies = Vec::new();
        for entry in WalkDir::new(&self.folder).sort_by_file_name() {
            let path = entry?.into_path();
            if path.is_file() {
                replies.push((TestCandidate::extract(&String::from_utf8_lossy(&fs::read(&path)?)).ok(), path));
            }
        }
        let with_test = replies.iter().filter(|(candidate, _)| candidate.is_some()).count();
        println!("Of {} replies, {with_test} hold a whole test.\n", replies.len());

        let bugs: BTreeMap<String, Bug> = serde_json::from_slice(&fs::read(&self.bugs)?)?;
        let (mut executor, control) = (Executor::new(&support::engine(&context.cache)?)?, Control::silent());
        let mut outcomes = Vec::new();
        for (name, bug) in bugs.iter().filter(|(name, _)| !self.skip.contains(name)) {
            let (project, number) = name.rsplit_once('-').ok_or("a bug is named OWNER_NAME-NUMBER")?;
            let clone = self.clones.join(project.split_once('_').map_or(project, |(_, name)| name));
            let file_name = |path: &PathBuf| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
            let own: Vec<_> = replies
                .iter()
                .filter(|(_, path)| file_name(path).starts_with(&format!("{project}_{number}_")))
                .collect();
            if own.is_empty() || !clone.is_dir() {
                continue;
            }
            let (before, fix) =
                bug.buggy_commits.first().zip(bug.merge_commit.as_ref()).ok_or("a bug lacks a commit")?;
            let repo = Repo::open(&clone)?;
            let buggy = planned(&executor, &repo, &before.oid, None)?;
            let fixed = planned(&executor, &repo, fix, Some(buggy.plan.jdk))?;
            let mut runner = CandidateRunner::new(&mut executor, &buggy, Some(&fixed), &control)?;
            eprintln!("Running {} replies for {name}", own.len());
            for (candidate, path) in own {
                let (verdict, at_fix) = match runner.run_all(candidate.as_slice(), &control)?.pop() {
                    Some(CandidateResult { verdict, at_fix, .. }) => (Some(verdict), at_fix),
                    None => (None, None),
                };
                let model = path.parent().map(|dir| file_name(&dir.to_owned())).unwrap_or_default();
                outcomes.push(Outcome { bug: name.clone(), model, file: file_name(path), verdict, at_fix });
            }
        }
        table("Model", &outcomes, |outcome| &outcome.model);
        table("Bug", &outcomes, |outcome| &outcome.bug);
        context.save("replies", &json!({ "replies": replies.len(), "with_test": with_test, "outcomes": outcomes }))
    }
}

fn table(heading: &str, outcomes: &[Outcome], key: fn(&Outcome) -> &str) {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    outcomes.iter().for_each(|outcome| groups.entry(key(outcome)).or_default().push(outcome));
    let rows = groups.into_iter().chain([("All", outcomes.iter().collect())]).map(|(name, outcomes)| {
        let verdicts = || outcomes.iter().filter_map(|outcome| outcome.verdict.as_ref());
        let counts = [
            outcomes.len(),
            verdicts().count(),
            verdicts().filter(|it| !matches!(it, Verdict::Unfit { .. } | Verdict::Unbuildable { .. })).count(),
            verdicts().filter(|verdict| verdict.shows_bug()).count(),
            outcomes.iter().filter(|outcome| outcome.at_fix == Some(Verdict::Pass)).count(),
        ];
        let [replies, tests, compile, fail, reproduce] = counts.map(|count| count.to_string());
        [name.to_owned(), replies, tests, compile, fail, reproduce]
    });
    support::print_table([heading, "replies", "with a test", "compile", "fail", "reproduce"], rows);
}
