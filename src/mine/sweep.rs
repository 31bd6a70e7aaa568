//! Takes several real fixes through the history together, so that each commit is staged once for all of them.

use std::collections::BTreeMap;

use super::{
    MineError,
    confirm::{self, Contradiction},
    lead::{self, Lead},
    record::Recorder,
    search::{Culprit, Step},
    site::Site,
    trail::{Trail, seen},
    validate::Validated,
};
use crate::model::{Basis, CandidateReport, DropReason, Phase, RegressionId, TestFate, TestReport, Verdict};

/// How often failed confirmations send the tests of one fix back to the sweep.
const MAX_RESUMPTIONS: usize = 5;

/// One fix, with the trails that are still under way or wait to be confirmed.
struct Fix<'g> {
    report: CandidateReport,
    trails: Vec<(Trail<'g>, Step)>,
    resumptions: usize,
    recorded: Vec<RegressionId>,
}

pub(super) fn sweep(
    site: &mut Site,
    fixes: Vec<Validated>,
    is_quick: bool,
    recorder: &Recorder,
    mut finished: impl FnMut(CandidateReport) -> Result<(), MineError>,
) -> Result<(), MineError> {
    let mut fixes: Vec<Fix> = fixes.into_iter().map(|fix| Fix::new(site, fix, is_quick)).collect::<Result<_, _>>()?;
    while !fixes.is_empty() {
        let newest = fixes.iter().flat_map(Fix::wanted).min();
        for fix in &mut fixes {
            for (trail, step) in &mut fix.trails {
                if let Step::Probe { commit, is_optional } = *step
                    && Some(commit) == newest
                {
                    trail.visit(site, commit, is_optional)?;
                    *step = trail.step();
                }
            }
            if fix.wanted().next().is_none() {
                fix.conclude(site, recorder)?;
            }
        }
        fixes.extract_if(.., |fix| fix.trails.is_empty()).try_for_each(|fix| finished(fix.report))?;
    }
    Ok(())
}

impl<'g> Fix<'g> {
    fn new(site: &mut Site<'g>, Validated { mut report, leads }: Validated, is_quick: bool) -> Result<Self, MineError> {
        let mut trails = Vec::new();
        for lead in leads {
            match lead::carrier(site, &[&lead])? {
                Some((_, carrier)) => {
                    let trail = Trail::new(lead, carrier, &site.history.parents, is_quick);
                    let step = trail.step();
                    trails.push((trail, step));
                }
                None => {
                    report.tests.push(lead.dropped(DropReason::FixUnbuildable, "it built once, but not again".into()))
                }
            }
        }
        Ok(Self { report, trails, resumptions: 0, recorded: Vec::new() })
    }

    fn wanted(&self) -> impl Iterator<Item = usize> {
        self.trails
            .iter()
            .filter_map(|(_, step)| if let Step::Probe { commit, .. } = step { Some(*commit) } else { None })
    }

    /// Every search has ended. Confirms what they found; a trail that this proves wrong goes on.
    fn conclude(&mut self, site: &mut Site, recorder: &Recorder) -> Result<(), MineError> {
        let mut groups = BTreeMap::<_, (Culprit, Vec<Trail>)>::new();
        for (trail, step) in self.trails.drain(..) {
            match step {
                // The project's own tests come first, and those with the fewest doubtful commits. They make the record.
                Step::Found(culprit) => {
                    let Lead { rfc, origin, written, .. } = &trail.lead;
                    let doubts = (written.is_some(), culprit.hidden.len());
                    let key = (*rfc, culprit.ric, doubts, culprit.wc, *origin, written.as_ref().map(|file| file.id));
                    groups.entry(key).or_insert_with(|| (culprit, Vec::new())).1.push(trail);
                }
                _ => self.report.tests.push(never_passed(&trail)),
            }
        }
        for (culprit, mut trails) in groups.into_values() {
            if trails.len() == 1
                || self
                    .confirm(site, recorder, &culprit, &trails.iter().map(|it| &it.lead).collect::<Vec<_>>())?
                    .is_err()
            {
                for trail in trails.drain(..) {
                    if let Err(contradiction) = self.confirm(site, recorder, &culprit, &[&trail.lead])? {
                        self.resume(site, trail, contradiction);
                    }
                }
            }
        }
        Ok(())
    }

    fn confirm(
        &mut self,
        site: &mut Site,
        recorder: &Recorder,
        culprit: &Culprit,
        leads: &[&Lead],
    ) -> Result<Result<(), Contradiction>, MineError> {
        let [rfc, ric] = [leads[0].rfc, culprit.ric].map(|commit| site.history.commits[commit].id);
        let id = RegressionId::of(rfc, ric);
        if !self.recorded.contains(&id) {
            match confirm::confirm(site, leads, culprit)? {
                Ok(confirmed) => recorder.record(site, self.report.commit, leads, culprit, &confirmed)?,
                Err(contradiction) => return Ok(Err(contradiction)),
            }
            self.recorded.push(id);
        }
        self.report.tests.extend(
            leads.iter().map(|lead| TestReport { test: lead.test.clone(), fate: TestFate::Regression { id, ric } }),
        );
        Ok(Ok(()))
    }

    fn resume(
        &mut self,
        site: &Site,
        mut trail: Trail<'g>,
        Contradiction { version, commit, verdict, log }: Contradiction,
    ) {
        self.resumptions += 1;
        // Only a commit that the search chose can be chosen better.
        if commit <= site.history.parents[trail.lead.rfc][0] || self.resumptions > MAX_RESUMPTIONS {
            return self
                .report
                .tests
                .push(trail.lead.dropped(DropReason::NotConfirmed, format!("at {version}: {verdict}")));
        }
        if let Verdict::Flaky { failures, runs, .. } = verdict {
            trail.lead.clean_runs = trail.lead.clean_runs.max(lead::runs_needed(failures, runs));
        }
        trail.forget();
        trail.search.report(commit, seen(&verdict));
        trail.lead.note(site, commit, (Phase::Confirm, Basis::Probed), verdict, &log);
        let step = trail.step();
        self.trails.push((trail, step));
    }
}

fn never_passed(trail: &Trail) -> TestReport {
    let lead = &trail.lead;
    let swept = || lead.points.iter().filter(|point| point.phase == Phase::Sweep);
    let failures = swept().filter(|point| point.outcome.shows_bug()).count();
    let beyond: Vec<_> = swept().rev().take_while(|point| !point.outcome.shows_bug()).collect();
    let detail = beyond.last().map_or("it fails back to the first commit".into(), |edge| {
        format!("it fails at {} earlier commits; at {}: {}", failures + 1, edge.commit.short(), edge.outcome)
    });
    // A first commit or two without a build hide nothing.
    let is_hidden = beyond.len() > 2 && beyond.iter().all(|point| matches!(point.outcome, Verdict::Unbuildable { .. }));
    let reason = match (trail.was_hurried(), is_hidden) {
        (true, _) => DropReason::NotFoundQuickly,
        (false, true) => DropReason::HistoryUnbuildable,
        (false, false) => DropReason::NeverWorked,
    };
    lead.dropped(reason, detail)
}
