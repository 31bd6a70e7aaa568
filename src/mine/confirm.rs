//! Shortcuts only propose. Here the four versions are compiled from their sources, with no cache, and run in
//! fresh JVMs, from the very files and recipes that go into the package.

use std::{rc::Rc, time::Duration};

use super::{
    MineError,
    lead::{self, Lead},
    search::Culprit,
    site::Site,
};
use crate::{
    git::Tree,
    model::{Recipe, Verdict, Version, Versions},
    probe::{Compile, Fitted, Jvm, Prepared, Stage},
    tags::{self, Observed},
};

const RUNS: u32 = 3;
/// Once a test has both passed and failed on a version, it is run this often to tell its rate.
const RUNS_FOR_RATE: u32 = 20;

pub(super) struct Confirmed {
    pub versions: Versions<Tried>,
    /// The test files as they were written, uncut.
    pub written: Tree,
    pub module: String,
    pub runs_needed: u32,
}

pub(super) struct Tried {
    pub commit: usize,
    pub stage: Rc<Stage>,
    pub fitted: Fitted,
    pub verdict: Verdict,
    pub log: String,
    pub observed: Observed,
}

/// A version did not do what the sweep saw it do.
pub(super) struct Contradiction {
    pub version: Version,
    pub commit: usize,
    pub verdict: Verdict,
    pub log: String,
}

pub(super) fn confirm(
    site: &mut Site,
    leads: &[&Lead],
    culprit: &Culprit,
) -> Result<Result<Confirmed, Contradiction>, MineError> {
    let (rfc, jdk) = (leads[0].rfc, leads[0].jdk);
    let commits = Versions { wc: culprit.wc, ric: culprit.ric, buggy: site.history.parents[rfc][0], rfc };
    let contradiction =
        |version, verdict, log| Ok(Err(Contradiction { version, commit: commits[version], verdict, log }));
    let Some((origin, mut carrier)) = lead::carrier(site, leads)? else {
        return contradiction(
            Version::Rfc,
            Verdict::Unbuildable { reason: "it built once, but not again".into() },
            String::new(),
        );
    };
    let limit = Duration::from_secs(10) + 10 * leads.iter().map(|lead| lead.took).max().unwrap_or_default();
    let limit_ms = limit.as_millis().next_multiple_of(10_000) as u64;

    let mut fits = Vec::new();
    for version in Version::ALL {
        // ric goes on from wc's migration, so that the two differ in nothing else if that is possible.
        if version != Version::Ric {
            carrier.start_over();
        }
        match site.fit(&mut carrier, commits[version], jdk)? {
            Ok(mut fit) => {
                fit.1.prepared.recipe.launch.timeout_ms = limit_ms;
                fits.push((version, fit));
            }
            Err(refusal) => return contradiction(version, refusal.verdict.clone(), refusal.log()),
        }
    }

    // Failing versions go first: their rates decide how many clean runs the others need. rfc comes before wc, as a test
    // that fails at random everywhere would else be sent from one wc to the next.
    fits.sort_by_key(|(version, _)| (!version.has_bug(), *version == Version::Wc));
    let is_race = leads.iter().any(|lead| lead.clean_runs > RUNS);
    let (mut runs_needed, mut tried) =
        (if is_race { leads.iter().map(|lead| lead.clean_runs).max().unwrap_or(1) } else { 1 }, Vec::new());
    let mut last: Option<(Tree, Recipe, Vec<Verdict>, String)> = None;
    for (version, (stage, fitted)) in fits {
        let mut tree = stage.tree.clone();
        tree.overlay(&fitted.migrated);
        // Where the fix follows the break at once, ric is buggy.
        let recipe = &fitted.prepared.recipe;
        let (verdicts, log) = match last.take().filter(|last| (&last.0, &last.1) == (&tree, recipe)) {
            Some((_, _, verdicts, log)) => (verdicts, log),
            None => match site.bench.build(&tree, recipe, Compile::Clean, site.control)? {
                Ok(prepared) => run(site, &prepared, version, runs_needed)?,
                Err(refusal) => return contradiction(version, refusal.verdict.clone(), refusal.log()),
            },
        };
        last = Some((tree, recipe.clone(), verdicts.clone(), log.clone()));
        if let Some(verdict) = verdicts.iter().find(|verdict| !version.expects(verdict)) {
            return contradiction(version, verdict.clone(), log);
        }
        for verdict in &verdicts {
            if let Verdict::Flaky { failures, runs, .. } = verdict {
                runs_needed = runs_needed.max(lead::runs_needed(*failures, *runs));
            }
        }
        let verdict = verdicts[0].clone();
        tried.push((
            version,
            Tried { commit: commits[version], stage, fitted, verdict, log, observed: Observed::default() },
        ));
    }
    for (_, tried) in &mut tried {
        tried.observed = tags::observe(&mut site.bench, &tried.fitted.prepared, &tried.verdict, site.control)?;
    }
    tried.sort_by_key(|(version, _)| std::cmp::Reverse(*version));
    let versions =
        Versions::try_from_fn(|_| tried.pop().map(|(_, tried)| tried).ok_or(())).expect("each version was tried");
    Ok(Ok(Confirmed { versions, written: carrier.written, module: origin.module.dir, runs_needed }))
}

/// The verdict of each test over all runs, and the log of the first test, from a failure if there was one.
fn run(
    site: &mut Site,
    prepared: &Prepared,
    version: Version,
    runs_needed: u32,
) -> Result<(Vec<Verdict>, String), MineError> {
    let mut by_test = vec![Vec::new(); prepared.recipe.test_names.len()];
    let mut log = String::new();
    for done in 1.. {
        site.count_probe();
        let runs = site.bench.run_recipe(prepared, Jvm::Fresh, site.control)?;
        if done == 1 || !runs[0].verdict.is_pass() {
            log = runs[0].log();
        }
        by_test.iter_mut().zip(runs).for_each(|(verdicts, run)| verdicts.push(run.verdict));
        let all = || by_test.iter().flatten();
        let wanted = match version.has_bug() {
            true if runs_needed == 1 && all().all(Verdict::shows_bug) => RUNS,
            true if by_test.iter().all(|runs| runs.iter().any(Verdict::shows_bug)) => RUNS_FOR_RATE,
            // A race that stays hidden here would cost a regression, so it gets more chances.
            true => RUNS.max(2 * runs_needed),
            false if all().all(Verdict::is_pass) => RUNS.max(runs_needed),
            false => RUNS,
        };
        if done >= wanted {
            break;
        }
    }
    Ok((by_test.iter().map(|runs| Verdict::of_runs(runs)).collect(), log))
}
