//! `probe`: one probe of ours beside one call of the build tool.

use std::{num::NonZeroUsize, path::PathBuf, sync::Arc};

use clap::Args;
use regminer::{
    build::ClassCache,
    model::{CommitId, Control, Phase, TestId, Verdict},
    probe::{Executor, RunSpec},
};
use serde::Serialize;
use serde_json::json;

use crate::{
    Context,
    carry::{Carried, LIMIT, Project},
    finds::Finds,
    support::{
        self, Result,
        meter::Cost,
        plain::{Calls, Job, PlainBuild},
    },
};

/// The cost of a probe beside `mvn -o test -Dtest=...`, on the same revisions
#[derive(Args)]
pub struct Probe {
    /// The repository
    clone: PathBuf,
    /// A data folder that it was mined into
    #[arg(long, value_name = "DIR")]
    data: PathBuf,
    /// How many regressions give a stretch of their timeline
    #[arg(long, value_name = "N", default_value = "3")]
    stretches: NonZeroUsize,
    /// How many consecutive revisions a stretch has
    #[arg(long, value_name = "N", default_value = "10")]
    length: NonZeroUsize,
}

struct Stretch<'a> {
    carried: Carried<'a>,
    commits: Vec<CommitId>,
}

#[derive(Serialize)]
struct Measured {
    verdict: Verdict,
    cost: Cost,
}

#[derive(Serialize)]
struct Pair {
    commit: CommitId,
    test: TestId,
    ours: Measured,
    build_tool: Measured,
}

impl Probe {
    pub fn run(self, context: &Context) -> Result<()> {
        let project = Project::open(&self.clone, &[])?;
        let stretches = self.stretches(&project, context)?;
        let probes = probe_all(stretches, context)?;
        if probes.is_empty() {
            return Err(format!("{} has no regression of {}", self.data.display(), project.repo.project).into());
        }

        let mut tool = PlainBuild::new(&context.cache, &support::engine(&context.cache)?.jvms.sandbox)?;
        let mut pairs = Vec::new();
        for (commit, job, ours) in probes {
            let mut outcome = tool.run(&job, Calls::Test)?;
            let build_tool = Measured { verdict: outcome.verdicts.remove(0), cost: outcome.cost };
            eprintln!("{}: we say {}, the build tool {}", commit.short(), ours.verdict.name(), build_tool.verdict);
            pairs.push(Pair { commit, test: job.tests[0].clone(), ours, build_tool });
        }
        report(&pairs, context)
    }

    /// Cuts the tests and resolves the plans, on an executor of its own: none of that is timed or left warm.
    fn stretches<'a>(&self, project: &'a Project, context: &Context) -> Result<Vec<Stretch<'a>>> {
        let finds = Finds::open(std::slice::from_ref(&self.data))?;
        let of_clone = finds.regressions.iter().filter(|find| project.history.index_of(find.record().rfc).is_some());
        let (mut executor, mut stretches) = (Executor::new(&support::engine(&context.cache)?)?, Vec::new());
        let mut random = fastrand::Rng::with_seed(context.seed);
        for find in context.sample(of_clone.collect(), usize::MAX) {
            let timeline = find.timeline()?;
            let swept = timeline.points.iter().filter(|point| point.phase == Phase::Sweep);
            let ran = swept.filter(|point| point.outcome.is_pass() || point.outcome.shows_bug());
            let commits: Vec<_> = ran.map(|point| point.commit).collect();
            let start = random.usize(..=commits.len().saturating_sub(self.length.get()));
            let commits: Vec<_> = commits.into_iter().skip(start).take(self.length.get()).collect();
            let Some(carried) = Carried::new(project, &mut executor, find.record().rfc, &timeline.test)? else {
                continue;
            };
            commits.iter().try_for_each(|&commit| carried.planned(&executor, commit).map(drop))?;
            stretches.push(Stretch { carried, commits });
            if stretches.len() == self.stretches.get() {
                break;
            }
        }
        Ok(stretches)
    }
}

/// All of ours come first, so that no resident JVM is at work while the build tool is timed.
fn probe_all(stretches: Vec<Stretch>, context: &Context) -> Result<Vec<(CommitId, Job, Measured)>> {
    let (empty, mut engine) = (tempfile::tempdir_in(&context.cache)?, support::engine(&context.cache)?);
    Arc::get_mut(&mut engine).ok_or("a new engine is shared")?.classes = Arc::new(ClassCache::open(empty.path())?);
    let (mut executor, mut probes) = (Executor::new(&engine)?, Vec::new());
    for Stretch { mut carried, commits } in stretches {
        for commit in commits {
            let (probed, cost) = Cost::of(|| {
                let Some(migrated) = carried.migrate(&mut executor, commit)? else { return Ok(None) };
                let test = migrated.prepared.recipe.test_names[0].as_str();
                let mut runs =
                    executor.run(&migrated.prepared, &[test], &RunSpec::resident(LIMIT), &Control::silent())?;
                Ok(Some((migrated, runs.remove(0).verdict)))
            })?;
            match probed {
                Some((migrated, verdict)) => {
                    probes.push((commit, carried.job_of(commit, &migrated)?, Measured { verdict, cost }));
                }
                None => eprintln!("{}: left out, as the test does not fit", commit.short()),
            }
        }
    }
    Ok(probes)
}

fn report(pairs: &[Pair], context: &Context) -> Result<()> {
    let ours = |pairs: &[Pair]| Cost::mean(pairs.iter().map(|pair| pair.ours.cost));
    let (all, first, later) = (ours(pairs), ours(&pairs[..1]), ours(&pairs[1..]));
    let tool = Cost::mean(pairs.iter().map(|pair| pair.build_tool.cost));
    let kind = |measured: &Measured| (measured.verdict.is_pass(), measured.verdict.shows_bug());
    let agreeing = pairs.iter().filter(|pair| kind(&pair.ours) == kind(&pair.build_tool)).count();
    let rows = [
        ("regminer, all", pairs.len(), all),
        ("  the first, cold", 1, first),
        ("  the others", pairs.len() - 1, later),
        ("build tool, clean tree", pairs.len(), tool),
    ];
    let rows = rows.map(|(name, count, cost)| {
        let [cpu, wall] = cost.cells();
        [name.into(), count.to_string(), cpu, wall]
    });
    support::print_table(["Mean of one probe", "probes", "CPU s", "wall s"], rows);
    println!("The build tool takes {:.1} times the CPU.", tool.cpu_seconds / all.cpu_seconds);
    println!("The verdicts agree on {agreeing} of {} revisions.", pairs.len());
    let means = json!({ "ours": all, "ours_first": first, "ours_later": later, "build_tool": tool });
    context.save("probe", &json!({ "means": means, "agreeing": agreeing, "probes": pairs }))
}
