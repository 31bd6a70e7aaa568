//! At how many commits of a clone is there a plan, and do all main and test sources compile from it?
//!
//! `cargo bench --bench builds -- CLONE [COMMIT...]`

use std::{cmp::Reverse, collections::BTreeMap, env, error::Error, path::PathBuf};

use clap::Parser;
use regminer::{
    build::plan::{BuildTool, tool_of},
    git::{Checkout, History, Repo},
    model::{CommitId, Control},
    probe::{Bench, Compile, Engine, ProbeError, Refusal, Settings, Stage},
    sandbox::{self, Isolation},
};

#[derive(Parser)]
struct Options {
    clone: PathBuf,
    /// Only these [default: every commit of the current branch]
    commits: Vec<String>,
    /// Count only the commits that have a build for this tool, and use it
    #[arg(long, value_enum)]
    build: Option<BuildTool>,
    /// Only this many commits, drawn at random
    #[arg(long, value_name = "N")]
    sample: Option<usize>,
    /// For that draw
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Toolchains and downloads, as for regminer
    #[arg(long, env = "REGMINER_CACHE")]
    cache: Option<PathBuf>,
    /// Given by cargo
    #[arg(long, hide = true)]
    bench: bool,
}

/// The step that failed, and why.
type Failure = (&'static str, String);

fn main() -> Result<(), Box<dyn Error>> {
    sandbox::enter_if_asked();
    let options = Options::parse();
    let cache = options.cache.or(dirs::cache_dir().map(|dir| dir.join("regminer"))).ok_or("give --cache")?;
    let preferred_tool = options.build.unwrap_or_default();
    let settings = Settings { cache, isolation: Isolation::Bubblewrap, launcher: env::current_exe()?, preferred_tool };
    let mut bench = Bench::new(&Engine::new(&settings)?)?;

    let repo = Repo::open(&options.clone)?;
    let named = options.commits.iter().map(|commit| repo.resolve(commit)).collect::<Result<Vec<_>, _>>()?;
    let history = History::read(&repo, &if named.is_empty() { vec![repo.head()?] } else { named.clone() })?;
    let mut chosen = Vec::new();
    for (index, commit) in history.commits.iter().enumerate() {
        let has = |tool| repo.checkout(commit.id).map(|checkout| tool_of(&checkout.tree, tool) == Some(tool));
        if (named.is_empty() || named.contains(&commit.id)) && options.build.map_or(Ok(true), has)? {
            chosen.push(index);
        }
    }
    let eligible = chosen.len();
    fastrand::Rng::with_seed(options.seed).shuffle(&mut chosen);
    chosen.truncate(options.sample.unwrap_or(eligible));
    chosen.sort();
    let (tried, mut failures) = (chosen.len(), BTreeMap::<Failure, Vec<CommitId>>::new());
    for commit in chosen.into_iter().map(|index| &history.commits[index]) {
        let checkout = repo.checkout(commit.id)?;
        eprint!("{} {} ", commit.id.short(), commit.date.strftime("%F"));
        match build(&mut bench, &checkout, commit.date, None).unwrap_or_else(|it| Err(("machine", it.to_string()))) {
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
    if tried < eligible {
        println!("These are a sample of {eligible}, drawn with the seed {}.", options.seed);
    }
    let mut failures = Vec::from_iter(failures);
    failures.sort_by_key(|(_, commits)| Reverse(commits.len()));
    for ((step, cause), commits) in failures {
        println!("{:>6}  {step}, as at {}: {cause}", commits.len(), commits[0].short());
    }
    Ok(())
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
