//! `builds`: at how many commits is there a plan, and do all main and test sources compile from it?

use std::{cmp::Reverse, collections::BTreeMap, path::PathBuf};

use clap::Args;
use regminer::{
    build::plan::{BuildTool, tool_of},
    git::{Checkout, History, Repo},
    model::{CommitId, Control},
    probe::{Bench, Compile, ProbeError, Refusal, Stage},
};

use crate::{Context, support};

/// At how many commits of a clone all main and test sources compile
#[derive(Args)]
pub struct Builds {
    /// The repository
    clone: PathBuf,
    /// Only these [default: every commit of the current branch]
    commits: Vec<String>,
    /// Count only the commits that have a build for this tool, and use it
    #[arg(long, value_enum)]
    build: Option<BuildTool>,
    /// Only a seeded sample of this many commits
    #[arg(long, value_name = "N")]
    sample: Option<usize>,
}

/// The step that failed, and why.
type Failure = (&'static str, String);

impl Builds {
    pub fn run(self, context: &Context) -> support::Result<()> {
        let mut bench = Bench::new(&support::engine_preferring(self.build.unwrap_or_default(), &context.cache)?)?;
        let repo = Repo::open(&self.clone)?;
        let named = self.commits.iter().map(|commit| repo.resolve(commit)).collect::<Result<Vec<_>, _>>()?;
        let history = History::read(&repo, &if named.is_empty() { vec![repo.head()?] } else { named.clone() })?;
        let mut eligible = Vec::new();
        for (index, commit) in history.commits.iter().enumerate() {
            let has = |tool| repo.checkout(commit.id).map(|checkout| tool_of(&checkout.tree, tool) == Some(tool));
            if (named.is_empty() || named.contains(&commit.id)) && self.build.map_or(Ok(true), has)? {
                eligible.push(index);
            }
        }
        let mut chosen = context.sample(eligible.clone(), self.sample.unwrap_or(usize::MAX));
        chosen.sort();
        let (tried, mut failures) = (chosen.len(), BTreeMap::<Failure, Vec<CommitId>>::new());
        for commit in chosen.into_iter().map(|index| &history.commits[index]) {
            let checkout = repo.checkout(commit.id)?;
            eprint!("{} {} ", commit.id.short(), commit.date.strftime("%F"));
            let built = build(&mut bench, &checkout, commit.date, None);
            match built.unwrap_or_else(|error| Err(("machine", error.to_string()))) {
                Ok(()) => eprintln!("builds"),
                Err(failure) => {
                    eprintln!("{}: {}", failure.0, failure.1);
                    failures.entry(failure).or_default().push(commit.id);
                }
            }
        }
        if tried == 0 {
            return Err("no commit has such a build".into());
        }

        let built = tried - failures.values().map(Vec::len).sum::<usize>();
        println!("{}: {built} of {tried} commits build ({:.1}%)", repo.project, 100.0 * built as f64 / tried as f64);
        if tried < eligible.len() {
            println!("These are a sample of {}, drawn with the seed {}.", eligible.len(), context.seed);
        }
        let mut failures = Vec::from_iter(failures);
        failures.sort_by_key(|(_, commits)| Reverse(commits.len()));
        for ((step, cause), commits) in failures {
            println!("{:>6}  {step}, as at {}: {cause}", commits.len(), commits[0].short());
        }
        Ok(())
    }
}

/// As in mining, a JDK that was only at hand gives way to the oldest for the level.
fn build(
    bench: &mut Bench,
    checkout: &Checkout,
    date: jiff::Timestamp,
    jdk: Option<u32>,
) -> Result<Result<(), Failure>, ProbeError> {
    let control = Control::silent();
    let failure = |step, refusal: Refusal| (step, refusal.verdict.to_string());
    let stage = match Stage::new(bench, checkout.clone(), date, jdk, &control)? {
        Ok(stage) => stage,
        Err(refusal) => return Ok(Err(failure("plan", refusal))),
    };
    let mut failures = Vec::new();
    for module in &stage.plan.modules {
        let failed = match stage.base(bench, module, &control)? {
            Ok(base) => {
                let sets = [&base.sets[..], std::slice::from_ref(&module.tests)].concat();
                let compiled = bench.base(&stage.tree, stage.plan.jdk, &sets, Compile::Cached, &control)?;
                compiled.err().map(|refusal| failure("test sources", refusal))
            }
            Err(refusal) => Some(failure("main sources", refusal)),
        };
        match (failed, stage.plan.older_jdk(module)) {
            (Some(_), Some(older)) if jdk.is_none() => return build(bench, checkout, date, Some(older)),
            (failed, _) => failures.extend(failed),
        }
    }
    eprint!("(JDK {}", stage.plan.jdk);
    stage.plan.repairs.iter().for_each(|repair| eprint!("; {repair}"));
    eprint!(") ");
    Ok(failures.into_iter().min_by_key(|(step, _)| *step).map_or(Ok(()), Err))
}
