//! RegMiner's method: bisection that steps around unbuildable commits, with two calls of Maven for each probe.

use std::collections::HashSet;

use regminer::{
    model::{CandidateReport, CommitId, TestFate, TestId},
    probe::Executor,
};
use serde::Serialize;

use crate::{
    Context,
    carry::{Carried, LIMIT, Project},
    finds::is_real_fix,
    support::{
        self, Result,
        meter::Cost,
        plain::{Calls, Job, PlainBuild},
    },
};

/// A search is given up after this many probes, which can only make the baseline cheaper.
const MAX_PROBES: usize = 24;

#[derive(Serialize)]
pub struct Sampled {
    pub commit: CommitId,
    pub test: Option<TestId>,
    pub probes: usize,
    pub cost: Cost,
    /// Whether the search came upon a commit where the test passes.
    pub found: bool,
    pub we_found: bool,
}

/// Real fixes are bisected and the other candidates are not, so each kind is sampled by itself.
#[derive(Serialize)]
pub struct Stratum {
    pub name: &'static str,
    pub candidates: usize,
    pub sample: Vec<Sampled>,
}

impl Stratum {
    pub fn mean(&self) -> Cost {
        Cost::mean(self.sample.iter().map(|sampled| sampled.cost))
    }

    /// Of the scaled CPU time, for a sample without replacement. None if one draw cannot tell.
    fn variance(&self) -> Option<f64> {
        if self.sample.len() == self.candidates {
            return Some(0.0);
        }
        let (all, drawn, mean) = (self.candidates as f64, self.sample.len() as f64, self.mean().cpu_seconds);
        let squares: f64 = self.sample.iter().map(|sampled| (sampled.cost.cpu_seconds - mean).powi(2)).sum();
        (self.sample.len() > 1).then(|| all * (all - drawn) * squares / (drawn - 1.0) / drawn)
    }
}

#[derive(Serialize)]
pub struct Estimate {
    /// The sample's cost, scaled to all candidates.
    pub scaled: Cost,
    pub cpu_standard_error: Option<f64>,
    pub strata: [Stratum; 2],
}

pub fn estimate(project: &Project, reports: &[CandidateReport], size: usize, context: &Context) -> Result<Estimate> {
    let engine = support::engine(&context.cache)?;
    let tool = PlainBuild::new(&context.cache, &engine.jvms.sandbox)?;
    let mut method = Method { project, tool, executor: Executor::new(&engine)? };
    let mut reports: Vec<_> = reports.iter().collect();
    reports.sort_by_key(|report| report.commit);
    let (real, others): (Vec<_>, Vec<_>) = reports.into_iter().partition(|it| is_real_fix(it));
    let of_real = size.div_ceil(2).max(size.saturating_sub(others.len())).min(real.len());
    let mut stratum = |name, reports: Vec<&CandidateReport>, size| -> Result<Stratum> {
        let candidates = reports.len();
        let sample = context.sample(reports, size).into_iter().map(|report| method.try_candidate(report));
        Ok(Stratum { name, candidates, sample: sample.collect::<Result<_>>()? })
    };
    let strata = [stratum("real fixes", real, of_real)?, stratum("other candidates", others, size - of_real)?];
    let scaled = strata.iter().map(|stratum| stratum.mean().times(stratum.candidates as f64)).sum();
    let cpu_standard_error = strata.iter().map(Stratum::variance).sum::<Option<f64>>().map(f64::sqrt);
    Ok(Estimate { scaled, cpu_standard_error, strata })
}

struct Method<'a> {
    project: &'a Project,
    tool: PlainBuild,
    /// Carries the test, which is not counted.
    executor: Executor,
}

impl Method<'_> {
    /// Follows only the test that took our own search furthest.
    fn try_candidate(&mut self, report: &CandidateReport) -> Result<Sampled> {
        let furthest = report.tests.iter().max_by_key(|test| match test.fate {
            TestFate::Regression { .. } => (true, None),
            TestFate::Dropped { reason, .. } => (false, Some(reason)),
        });
        let (commit, test, mut costs) = (report.commit, furthest.map(|test| test.test.clone()), Vec::new());
        let found = test.as_ref().map_or(Ok(false), |test| self.search(commit, test, &mut costs))?;
        let (probes, cost) = (costs.len(), costs.into_iter().sum::<Cost>());
        eprintln!("Baseline at {}: {probes} probes, {:.0} s of CPU", commit.short(), cost.cpu_seconds);
        Ok(Sampled { commit, test, probes, cost, found, we_found: report.drop_reason().is_none() })
    }

    fn search(&mut self, rfc: CommitId, test: &TestId, costs: &mut Vec<Cost>) -> Result<bool> {
        let Self { project, tool, executor } = self;
        let mut passes = |job: &Job| -> Result<Option<bool>> {
            let outcome = tool.run(job, Calls::CompileThenTest)?;
            costs.push(outcome.cost);
            let verdict = &outcome.verdicts[0];
            Ok((verdict.is_pass() || verdict.shows_bug()).then_some(verdict.is_pass()))
        };
        let Some(mut carried) = Carried::new(project, executor, rfc, test)? else {
            // It takes the baseline one probe to learn that the test does not pass at the fix.
            let jdk = project.planned(executor, rfc, None)?.map_or(8, |planned| planned.plan.jdk);
            let tree = project.repo.checkout(rfc)?.tree;
            passes(&Job {
                tree,
                jdk,
                module: None,
                tests: vec![test.clone()],
                other_tests: Vec::new(),
                names_methods: false,
                limit: LIMIT,
            })?;
            return Ok(false);
        };
        let history = &project.history;
        let buggy = history.parents(history.index_of(rfc).ok_or("a candidate is not in its history")?)[0];
        let earlier: Vec<_> = history.ancestors([buggy]).iter().map(|commit| history[commit].id).collect();
        let mut passes_at = |commit| passes(&carried.job(executor, commit)?);
        if passes_at(rfc)? != Some(true) || passes_at(earlier[0])? != Some(false) {
            return Ok(false);
        }
        bisect(earlier.len(), |place| passes_at(earlier[place]))
    }
}

/// Commits are numbered from the newest, which fails. Around one that gives no verdict, it steps 1, 2, 4...
/// commits to either side.
fn bisect(count: usize, mut passes: impl FnMut(usize) -> Result<Option<bool>>) -> Result<bool> {
    let (mut failing, mut passing, mut tried) = (0, count, HashSet::new());
    'halving: while passing - failing > 1 {
        let middle = usize::midpoint(failing, passing);
        let steps = (0..count.ilog2()).flat_map(|power| [middle.saturating_sub(1 << power), middle + (1 << power)]);
        for place in [middle].into_iter().chain(steps) {
            if place <= failing || place >= passing || tried.len() == MAX_PROBES || !tried.insert(place) {
                continue;
            }
            match passes(place)? {
                Some(true) => passing = place,
                Some(false) => failing = place,
                None => continue,
            }
            continue 'halving;
        }
        break;
    }
    Ok(passing < count)
}
