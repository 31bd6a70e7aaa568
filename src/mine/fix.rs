//! One real fix with its tests, from their validation to their fates. Each step goes into its journal.

use std::{collections::BTreeMap, io, rc::Rc, time::Duration};

use serde::{Deserialize, Serialize};

use super::{
    MineError, Shortcuts,
    confirm::{Confirmation, Confirmed, Contradiction, confirm},
    culprit::{Culprit, SearchStep},
    followed::{FollowedTest, Visit},
    history_search::Depth,
    journal::Journal,
    prober::Prober,
    triggering::{ProbeResult, TriggeringTest, Validated},
};
use crate::{
    git::{CommitIndex, History},
    model::{
        Basis, CandidateReport, CommitId, DropReason, Phase, RegressionId, TestFate, TestReport, Unfinished, Verdict,
        Version,
    },
    probe::Flakiness,
};

/// How often failed confirmations send one test back to the sweep.
pub(super) const MAX_RESUMPTIONS: usize = 5;
/// What a probe costs besides its test, for comparing fixes.
const PROBE_OVERHEAD: Duration = Duration::from_millis(30);
const VISIT: &str = "visit";
const FATE: &str = "fate";

/// Stores a regression that a candidate has led to.
pub(super) type Record<'r, P> = dyn FnMut(&mut P, &mut Journal, Confirmed<P>, CommitId) -> Result<(), MineError> + 'r;

/// The places of some tests, and their regression.
type ConfirmedGroup<P> = (Vec<usize>, Confirmed<P>);

pub(super) struct Fix<'h, P: Prober> {
    history: &'h History,
    pub span: tracing::Span,
    /// Of the tests that have their fates.
    pub report: CandidateReport,
    /// The others, by their places among the triggering tests.
    tests: BTreeMap<usize, FollowedTest<'h, P>>,
    journal: Journal,
}

#[derive(Serialize, Deserialize)]
struct SavedVisit {
    test: usize,
    commit: CommitId,
    phase: Phase,
    basis: Basis,
    /// The commit of an earlier visit that has the same verdict, or else the verdict.
    verdict: Result<CommitId, Verdict>,
    log: String,
    usage: Option<Flakiness>,
}

impl<'h, P: Prober> Fix<'h, P> {
    /// Goes on from what the journal holds. A regression for which `is_stored` does not hold is confirmed again.
    pub fn new(
        history: &'h History,
        validated: Validated,
        shortcuts: Shortcuts,
        journal: Journal,
        is_stored: impl Fn(RegressionId) -> bool,
    ) -> Self {
        let Validated { report, triggering } = validated;
        let follow = |test: TriggeringTest| {
            let buggy = history.parents(test.rfc)[0];
            FollowedTest::new(history, test, buggy, shortcuts)
        };
        let span = tracing::info_span!("candidate", commit = report.commit.short());
        let tests = triggering.into_iter().map(follow).enumerate().collect();
        let mut fix = Self { history, span, report, tests, journal };
        while let Some(saved) = fix.journal.take(VISIT) {
            fix.replay(saved);
        }
        while let Some(fates) = fix.journal.take::<Vec<(usize, TestReport)>>(FATE) {
            let is_lost = |it: &TestReport| matches!(it.fate, TestFate::Regression { id, .. } if !is_stored(id));
            let fates = fates.into_iter().filter(|(place, it)| !is_lost(it) && fix.tests.remove(place).is_some());
            fix.report.tests.extend(fates.map(|(_, fate)| fate));
        }
        fix
    }

    fn replay(&mut self, SavedVisit { test, commit, phase, basis, verdict, log, usage }: SavedVisit) -> Option<()> {
        let followed = self.tests.get_mut(&test)?;
        let commit = self.history.index_of(commit)?;
        let verdict = match verdict {
            Ok(same) => followed.search.known().get(&self.history.index_of(same)?)?.clone(),
            Err(verdict) => Rc::new(verdict),
        };
        followed.add(Visit { commit, phase, basis, verdict, log, usage });
        self.share_pass(test);
        Some(())
    }

    /// Whether every test has its fate.
    pub fn is_finished(&self) -> bool {
        self.tests.is_empty()
    }

    /// Whether there is anything to do at this depth.
    pub fn has_work(&self, depth: Depth) -> bool {
        self.tests.values().any(|test| test.step(depth).is_some())
    }

    /// The newest commit that one of its tests asks for.
    pub fn wanted(&self, depth: Depth) -> Option<CommitIndex> {
        self.tests.values().filter_map(|test| test.wanted(depth)).min()
    }

    pub fn unfinished(&self) -> Unfinished {
        let probes = self.tests.values().map(|test| test.search.commits_left() as u64).sum();
        Unfinished { real_fixes: 1, tests: self.tests.len() as u64, probes }
    }

    /// Roughly how long it takes to probe one commit with all its tests.
    pub fn time_per_commit(&self) -> Duration {
        let time = |TriggeringTest { timeouts, flakiness, exposure, .. }: &TriggeringTest| {
            let run = if flakiness.is_slow() { timeouts.search() } else { timeouts.passing_time() };
            (run + PROBE_OVERHEAD) * exposure.as_ref().map_or(*flakiness, |_| Flakiness::SCHEDULED).runs_needed()
        };
        self.tests.values().map(|followed| time(&followed.test)).sum()
    }

    /// Probes a commit with every test that asks for it. Gives how many verdicts it reached without a run.
    pub fn probe(&mut self, prober: &mut P, commit: CommitIndex, depth: Depth) -> Result<u64, MineError> {
        let mut without_run = 0;
        let asking = self.tests.iter().filter(|(_, test)| test.wanted(depth) == Some(commit));
        for place in Vec::from_iter(asking.map(|(place, _)| *place)) {
            let Some(followed) = self.tests.get_mut(&place) else { continue };
            let result = followed.probe(prober, &mut self.journal, commit)?;
            let is_built = !matches!(result.verdict, Verdict::Unbuildable { .. } | Verdict::Unfit { .. });
            without_run += u64::from(result.basis == Basis::Inferred || !is_built);
            self.take_in(place, commit, Phase::Sweep, result)?;
        }
        Ok(without_run)
    }

    fn take_in(&mut self, place: usize, commit: CommitIndex, phase: Phase, result: ProbeResult) -> io::Result<()> {
        let Some(followed) = self.tests.get_mut(&place) else { return Ok(()) };
        let same = followed.visits.last().filter(|last| *last.verdict == result.verdict);
        let verdict = same.map(|same| self.history[same.commit].id).ok_or_else(|| result.verdict.clone());
        let ProbeResult { basis, usage, .. } = result;
        followed.note(commit, phase, result);
        let log = followed.visits.last().map(|visit| visit.log.clone()).unwrap_or_default();
        let commit = self.history[commit].id;
        self.journal.add(VISIT, &SavedVisit { test: place, commit, phase, basis, verdict, log, usage })?;
        self.share_pass(place);
        Ok(())
    }

    /// If a test has just passed, the others try there too. Tests that broke together are thus confirmed together.
    fn share_pass(&mut self, place: usize) {
        let pass = self.tests.get(&place).and_then(|test| test.visits.last()).filter(|visit| visit.verdict.is_pass());
        if let Some(commit) = pass.map(|visit| visit.commit) {
            self.tests.values_mut().for_each(|test| test.search.suggest(commit));
        }
    }

    /// Gives their fates to the tests whose searches have ended. Call it once no test asks for a commit.
    pub fn conclude(&mut self, prober: &mut P, depth: Depth, record: &mut Record<P>) -> Result<(), MineError> {
        let mut groups = BTreeMap::<_, (Culprit, Vec<_>)>::new();
        let mut dropped = Vec::new();
        for (&place, followed) in &self.tests {
            match followed.step(depth) {
                Some(SearchStep::Found(culprit)) => {
                    if let Some(detail) = followed.noise(&culprit) {
                        dropped.push((place, (DropReason::Flaky, detail)));
                        continue;
                    }
                    let candidate = &followed.test.source.candidate;
                    let written = candidate.written.as_ref().map(|file| file.id);
                    // The project's own tests come first, and those with the fewest doubtful commits. They make the record.
                    let doubts = (written.is_some(), culprit.hidden.len());
                    let key = (followed.test.rfc, culprit.ric, doubts, culprit.wc, candidate.origin, written);
                    groups.entry(key).or_insert_with(|| (culprit, Vec::new())).1.push(place);
                }
                Some(SearchStep::Exhausted) => dropped.push((place, followed.never_passed())),
                Some(SearchStep::Probe(_)) | None => {}
            }
        }
        dropped.into_iter().try_for_each(|(place, (reason, detail))| self.drop_test(place, reason, detail))?;
        for (culprit, group) in groups.into_values() {
            for (places, confirmed) in self.confirm_group(prober, &culprit, group)? {
                let ric = self.history[culprit.ric].id;
                let id = RegressionId::of(self.history[confirmed.versions.rfc.commit].id, ric);
                if self.report.regressions().all(|known| known != id) {
                    record(prober, &mut self.journal, confirmed, self.report.commit)?;
                }
                self.settle(&places, &TestFate::Regression { id, ric })?;
            }
        }
        Ok(())
    }

    /// Drops the tests that have no fate yet, with what is left of their histories.
    pub fn give_up_all(&mut self) -> io::Result<()> {
        Vec::from_iter(self.tests.keys().copied()).into_iter().try_for_each(|place| {
            let (reason, detail) = self.tests[&place].never_passed();
            self.drop_test(place, reason, detail)
        })
    }

    /// Confirms tests together or, if that fails, each by itself. One that is contradicted goes back to the sweep.
    fn confirm_group(
        &mut self,
        prober: &mut P,
        culprit: &Culprit,
        group: Vec<usize>,
    ) -> Result<Vec<ConfirmedGroup<P>>, MineError> {
        if group.len() > 1
            && let Confirmation::Confirmed(confirmed) = self.confirm(prober, culprit, &group)?
        {
            return Ok(vec![(group, *confirmed)]);
        }
        let mut singles = Vec::new();
        for &place in &group {
            match self.confirm(prober, culprit, &[place])? {
                Confirmation::Confirmed(confirmed) => singles.push((vec![place], *confirmed)),
                Confirmation::Contradicted(contradiction) => self.resume(place, contradiction)?,
            }
        }
        // Without the tests that spoiled the group, the others can share a record.
        let rest: Vec<_> = singles.iter().map(|(places, _)| places[0]).collect();
        if (2..group.len()).contains(&rest.len())
            && let Confirmation::Confirmed(confirmed) = self.confirm(prober, culprit, &rest)?
        {
            return Ok(vec![(rest, *confirmed)]);
        }
        Ok(singles)
    }

    fn confirm(&mut self, prober: &mut P, culprit: &Culprit, places: &[usize]) -> Result<Confirmation<P>, MineError> {
        let tests: Vec<_> = places.iter().map(|place| self.tests[place].for_confirmation(culprit)).collect();
        let commits = culprit.versions(self.history, tests[0].rfc);
        Ok(confirm(prober, &mut self.journal, tests, culprit, &commits)?)
    }

    fn resume(&mut self, place: usize, contradiction: Contradiction) -> io::Result<()> {
        let Contradiction { version, commit, result } = contradiction;
        let followed = &self.tests[&place];
        let resumptions = followed.visits.iter().filter(|visit| visit.phase == Phase::Confirm).count();
        // Only a commit that the search chose can be chosen better.
        if commit > followed.search.start() && resumptions < MAX_RESUMPTIONS {
            return self.take_in(place, commit, Phase::Confirm, result);
        }
        let is_flaky = matches!((version, &result.verdict), (Version::Rfc | Version::Wc, Verdict::Flaky { .. }));
        let reason = if is_flaky { DropReason::Flaky } else { DropReason::NotConfirmed };
        self.drop_test(place, reason, format!("at {version}: {}", result.verdict))
    }

    fn drop_test(&mut self, place: usize, reason: DropReason, detail: String) -> io::Result<()> {
        self.settle(&[place], &TestFate::Dropped { reason, detail })
    }

    /// The tests of one record get their fates at once, or a later run would confirm the rest without the others.
    fn settle(&mut self, places: &[usize], fate: &TestFate) -> io::Result<()> {
        let ended = places.iter().filter_map(|place| self.tests.remove_entry(place));
        let report = |test: TriggeringTest| TestReport { test: test.source.candidate.test, fate: fate.clone() };
        let fates: Vec<_> = ended.map(|(place, followed)| (place, report(followed.test))).collect();
        self.journal.add(FATE, &fates)?;
        self.report.tests.extend(fates.into_iter().map(|(_, fate)| fate));
        Ok(())
    }
}
