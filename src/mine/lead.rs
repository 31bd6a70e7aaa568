//! A test that fails before a fix and passes with it, and so is worth following through the history.

use std::{collections::BTreeSet, time::Duration};

use super::{
    MineError,
    claim::Edge,
    site::{Origin, Site},
};
use crate::{
    git::File,
    model::{Basis, DropReason, Mark, Phase, Point, TestFate, TestId, TestReport, Verdict},
    probe::{Breadth, Carrier, Jvm},
};

/// The chance that we accept of a race staying hidden through all the runs of a version.
const RISK: f64 = 0.01;
const MAX_LOG_BYTES: usize = 4000;

/// Light enough to wait in a queue: it holds no tree and no class.
#[derive(Debug, Clone)]
pub(super) struct Lead {
    pub test: TestId,
    /// The file that declares the test, at `origin`.
    pub path: String,
    /// Stands in for that file, if it lacks the test.
    pub written: Option<File>,
    pub origin: usize,
    pub rfc: usize,
    pub jdk: u32,
    pub breadth: Breadth,
    /// The paths that the test touched at the fix. None if that could not be seen.
    pub touched: Option<BTreeSet<String>>,
    /// Fresh for a test that does not pass in a class loader of ours.
    pub jvm: Jvm,
    /// How long it took at the fix.
    pub took: Duration,
    /// How many runs without a failure make a pass.
    pub clean_runs: u32,
    pub mark: Option<Mark>,
    pub claimed: Option<Edge>,
    pub points: Vec<Point>,
}

impl Lead {
    pub fn dropped(&self, reason: DropReason, detail: String) -> TestReport {
        TestReport { test: self.test.clone(), fate: TestFate::Dropped { reason, detail } }
    }

    /// Beyond this, the sweep calls it a hang. Confirmation waits longer.
    pub fn limit(&self) -> Duration {
        Duration::from_secs(4) + 8 * self.took
    }

    pub fn note(&mut self, site: &Site, commit: usize, (phase, basis): (Phase, Basis), outcome: Verdict, log: &str) {
        let about = &site.history.commits[commit];
        let repeats = self.points.last().is_some_and(|last| last.outcome == outcome);
        let log = if repeats { "" } else { &log[log.ceil_char_boundary(log.len().saturating_sub(MAX_LOG_BYTES))..] };
        let (subject, log) = (about.subject.clone(), log.to_owned());
        self.points.push(Point { commit: about.id, date: about.date, subject, phase, basis, outcome, log });
    }
}

/// A carrier for leads that share their origin and module.
pub(super) fn carrier(site: &mut Site, leads: &[&Lead]) -> Result<Option<(Origin, Carrier)>, MineError> {
    let first = leads[0];
    let Some(origin) = site.origin_of(first.origin, Some(first.jdk), &first.path, first.written.as_ref())? else {
        return Ok(None);
    };
    let wide = leads
        .iter()
        .filter_map(|lead| if let Breadth::Wide(classes) = &lead.breadth { Some(classes.clone()) } else { None });
    let breadth = wide.reduce(|all, more| [all, more].concat()).map_or(Breadth::Narrow, Breadth::Wide);
    let tests: Vec<_> = leads.iter().map(|lead| lead.test.clone()).collect();
    let Some(mut carrier) = site.carrier(&origin, &tests, &breadth)? else { return Ok(None) };
    if let Some(touched) = leads.iter().map(|lead| lead.touched.clone()).collect::<Option<Vec<_>>>() {
        carrier.narrow_resources(&touched.into_iter().flatten().collect());
    }
    Ok(Some((origin, carrier)))
}

/// How many clean runs show that a test which fails at this rate does not: ln 0.01 / ln(1 - p).
pub(super) fn runs_needed(failures: u32, runs: u32) -> u32 {
    (RISK.ln() / (1.0 - f64::from(failures) / f64::from(runs)).ln()).ceil().max(1.0) as u32
}

#[cfg(test)]
mod tests {
    use super::runs_needed;

    #[test]
    fn the_rarer_a_race_the_more_clean_runs_it_takes() {
        assert_eq!([runs_needed(3, 3), runs_needed(1, 2), runs_needed(1, 10)], [1, 7, 44]);
    }
}
