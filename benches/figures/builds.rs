//! `builds`: at how many commits is there a plan, and do all main and test sources compile from it?

use std::{cmp::Reverse, collections::BTreeMap, path::PathBuf, rc::Rc};

use clap::Args;
use regminer::{
    build::plan::{BuildTool, tool_of},
    git::{CommitFiles, History, Repo},
    model::{CommitId, Control},
    probe::{BuildError, Compile, EngineChoice, Executor, PlannedTree, jdk},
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
        let mut executor = Executor::new(&support::engine_preferring(self.build.unwrap_or_default(), &context.cache)?)?;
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
            match build(&mut executor, &checkout, commit.date) {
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

/// Compiles the main sources of every module, and then their tests. The JDK is chosen as in mining.
fn build(executor: &mut Executor, checkout: &CommitFiles, date: jiff::Timestamp) -> Result<(), Failure> {
    let control = Control::silent();
    let plan = |executor: &mut Executor, jdk| {
        PlannedTree::new(&executor.engine, checkout.clone(), date, jdk, EngineChoice::Auto, &control).map(Rc::new)
    };
    // The failure that is reported is that of the first JDK.
    let mut failed_step = None;
    let built = jdk::build_on_first_that_works(executor, None, plan, |executor, planned| {
        for module in &planned.plan.modules {
            planned.base(executor, module, &control).inspect_err(|_| _ = failed_step.get_or_insert("main sources"))?;
        }
        for module in &planned.plan.modules {
            let sets = [planned.plan.prerequisites(module), vec![module.tests.clone()]].concat();
            let compiled = executor.base(&planned.tree, planned.plan.jdk, &sets, Compile::Cached, &control);
            compiled.inspect_err(|_| _ = failed_step.get_or_insert("test sources"))?;
        }
        Ok(planned)
    });
    let planned = built.map_err(|error| match error {
        BuildError::Failed(failure) => (failed_step.unwrap_or("plan"), failure.verdict.to_string()),
        BuildError::Probe(error) => ("machine", error.to_string()),
    })?;
    eprint!("(JDK {}", planned.plan.jdk);
    planned.plan.repairs.iter().for_each(|repair| eprint!("; {repair}"));
    eprint!(") ");
    Ok(())
}
