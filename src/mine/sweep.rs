//! Takes several real fixes through the history together, so that each commit is built once for all of them.

use std::{collections::BTreeMap, time::Duration};

use super::{
    MineError,
    confirm::{Confirmation, Confirmed, Contradiction, confirm},
    culprit::{Culprit, SearchStep},
    effort::Effort,
    history_search::HistorySearch,
    prober::{Build, Prober, TestSelection},
    triggering::{ProbeResult, TriggeringTest},
    validate::Validated,
};
use crate::{
    git::{CommitIndex, History},
    impact::{Footprint, FootprintState},
    model::{Basis, CandidateReport, CommitId, DropReason, Phase, RegressionId, Scope, TestFate, TestReport, Verdict},
    probe::Sampler,
};

/// How often failed confirmations send the tests of one fix back to the sweep.
const MAX_RESUMPTIONS: usize = 5;
/// How many earlier runs a test remembers: as a rule, one for each branch that the sweep alternates between.
const RUNS_REMEMBERED: usize = 4;

/// How the work on a candidate has ended.
pub(super) enum Ended {
    Finished(CandidateReport),
    /// An error at one commit kept it from an answer, so it stays pending.
    Interrupted(CommitId, MineError),
}

pub(super) struct Sweep<'h, P: Prober> {
    fixes: Vec<Fix<'h, P>>,
}

impl<'h, P: Prober> Sweep<'h, P> {
    /// With `infers`, a verdict is reused where nothing in the test's footprint differs.
    pub fn new(history: &'h History, fixes: Vec<Validated>, effort: Effort, infers: bool) -> Self {
        let follow = |test: TriggeringTest| FollowedTest {
            search: HistorySearch::new(history, test.rfc, effort, test.sweeps),
            test,
            infers,
            migrator: None,
            earlier_runs: Vec::new(),
        };
        let fix = |Validated { report, triggering }| Fix {
            span: tracing::info_span!("candidate", commit = report.commit.short()),
            history,
            report,
            tests: triggering.into_iter().map(follow).collect(),
            resumptions: 0,
            recorded: Vec::new(),
            error: None,
        };
        Self { fixes: fixes.into_iter().map(fix).collect() }
    }

    pub fn is_over(&self) -> bool {
        self.fixes.is_empty()
    }

    /// Probes the newest commit that any test asks for, with every test that does. Gives how many verdicts it
    /// reached without a run.
    pub fn probe_next_commit(&mut self, prober: &mut P) -> Result<u64, MineError> {
        let Some(commit) = self.fixes.iter().flat_map(Fix::wanted).min() else { return Ok(0) };
        let mut without_run = 0;
        for fix in &mut self.fixes {
            fix.attempt(|fix| {
                for test in fix.tests.iter_mut().filter(|test| test.wanted() == Some(commit)) {
                    let Some(result) = test.probe(prober, commit)? else { continue };
                    test.search.report(commit, &result.verdict);
                    let is_built = !matches!(result.verdict, Verdict::Unbuildable { .. } | Verdict::Unfit { .. });
                    without_run += u64::from(result.basis == Basis::Inferred || !is_built);
                    test.test.note(&fix.history[commit], Phase::Sweep, result);
                }
                Ok(())
            })?;
        }
        Ok(without_run)
    }

    /// Confirms what the fixes whose searches have all ended found, and hands each regression to `record`.
    pub fn conclude(
        &mut self,
        prober: &mut P,
        mut record: impl FnMut(&mut P, Confirmed<P>) -> Result<(), MineError>,
        mut on_end: impl FnMut(Ended) -> Result<(), MineError>,
    ) -> Result<(), MineError> {
        let mut place = 0;
        while let Some(fix) = self.fixes.get_mut(place) {
            if fix.wanted().next().is_none() {
                fix.attempt(|fix| fix.conclude(prober, &mut record))?;
            }
            if fix.tests.is_empty() {
                let Fix { report, error, .. } = self.fixes.remove(place);
                on_end(match error {
                    Some(error) => Ended::Interrupted(report.commit, error),
                    None => Ended::Finished(report),
                })?;
            } else {
                place += 1;
            }
        }
        Ok(())
    }
}

/// One fix, with the tests that are still under way or wait to be confirmed.
struct Fix<'h, P: Prober> {
    history: &'h History,
    span: tracing::Span,
    report: CandidateReport,
    tests: Vec<FollowedTest<'h, P>>,
    resumptions: usize,
    recorded: Vec<RegressionId>,
    error: Option<MineError>,
}

impl<'h, P: Prober> Fix<'h, P> {
    fn wanted(&self) -> impl Iterator<Item = CommitIndex> {
        self.tests.iter().filter_map(FollowedTest::wanted)
    }

    /// An error that concerns one commit ends this fix, and no other.
    fn attempt(&mut self, work: impl FnOnce(&mut Self) -> Result<(), MineError>) -> Result<(), MineError> {
        match self.span.clone().in_scope(|| work(self)) {
            Err(error) if error.scope() == Scope::Commit => {
                self.tests.clear();
                self.error = Some(error);
                Ok(())
            }
            result => result,
        }
    }

    fn conclude(
        &mut self,
        prober: &mut P,
        record: &mut impl FnMut(&mut P, Confirmed<P>) -> Result<(), MineError>,
    ) -> Result<(), MineError> {
        let mut groups = BTreeMap::<_, (Culprit, Vec<_>)>::new();
        for followed in self.tests.drain(..) {
            let SearchStep::Found(culprit) = followed.search.step().clone() else {
                self.report.tests.push(followed.never_passed());
                continue;
            };
            let candidate = &followed.test.source.candidate;
            let written = candidate.written.as_ref().map(|file| file.id);
            // The project's own tests come first, and those with the fewest doubtful commits. They make the record.
            let doubts = (written.is_some(), culprit.hidden.len());
            let key = (followed.test.rfc, culprit.ric, doubts, culprit.wc, candidate.origin, written);
            groups.entry(key).or_insert_with(|| (culprit, Vec::new())).1.push(followed);
        }
        for (culprit, group) in groups.into_values() {
            let confirmations = self.confirm_group(prober, &culprit, group)?;
            for confirmed in confirmations {
                let ric = self.history[culprit.ric].id;
                let id = RegressionId::of(self.history[confirmed.versions.rfc.commit].id, ric);
                let fate = |test: &TriggeringTest| TestReport {
                    test: test.source.test().clone(),
                    fate: TestFate::Regression { id, ric },
                };
                self.report.tests.extend(confirmed.tests.iter().map(fate));
                if !self.recorded.contains(&id) {
                    record(prober, confirmed)?;
                    self.recorded.push(id);
                }
            }
        }
        Ok(())
    }

    /// Confirms tests together or, if that fails, each by itself. One that is contradicted goes back to the sweep.
    fn confirm_group(
        &mut self,
        prober: &mut P,
        culprit: &Culprit,
        group: Vec<FollowedTest<'h, P>>,
    ) -> Result<Vec<Confirmed<P>>, MineError> {
        let history = self.history;
        let together = |prober: &mut P, tests: Vec<&TriggeringTest>| {
            let confirmation = (tests.len() > 1).then(|| confirm(prober, history, &tests, culprit)).transpose()?;
            Ok::<_, MineError>(match confirmation {
                Some(Confirmation::Confirmed(confirmed)) => Some(vec![*confirmed]),
                _ => None,
            })
        };
        if let Some(confirmed) = together(prober, group.iter().map(|it| &it.test).collect())? {
            return Ok(confirmed);
        }
        let size = group.len();
        let mut singles = Vec::new();
        for followed in group {
            match confirm(prober, history, &[&followed.test], culprit)? {
                Confirmation::Confirmed(confirmed) => singles.push(*confirmed),
                Confirmation::Contradicted(contradiction) => self.resume(followed, contradiction),
            }
        }
        // Without the tests that spoiled the group, the others can share a record.
        let rest = singles.iter().flat_map(|it| &it.tests).filter(|_| singles.len() < size).collect();
        Ok(together(prober, rest)?.unwrap_or(singles))
    }

    fn resume(&mut self, mut followed: FollowedTest<'h, P>, Contradiction { version, commit, result }: Contradiction) {
        self.resumptions += 1;
        // Only a commit that the search chose can be chosen better.
        if commit <= self.history.parents(followed.test.rfc)[0] || self.resumptions > MAX_RESUMPTIONS {
            let detail = format!("at {version}: {}", result.verdict);
            return self.report.tests.push(followed.test.dropped(DropReason::NotConfirmed, detail));
        }
        // Once a fresh JVM has contradicted one shortcut, none is trusted.
        followed.earlier_runs.clear();
        followed.migrator = None;
        followed.test.flakiness.observe(&result.verdict);
        followed.search.correct(commit, &result.verdict);
        followed.test.note(&self.history[commit], Phase::Confirm, result);
        self.tests.push(followed);
    }
}

/// One test on its way through the history.
struct FollowedTest<'h, P: Prober> {
    test: TriggeringTest,
    search: HistorySearch<'h>,
    infers: bool,
    migrator: Option<P::Migrator>,
    /// Newest first.
    earlier_runs: Vec<EarlierRun>,
}

/// A verdict, and all that it depended on.
struct EarlierRun {
    verdict: Verdict,
    footprint: Footprint,
    state: FootprintState,
}

impl<P: Prober> FollowedTest<'_, P> {
    fn wanted(&self) -> Option<CommitIndex> {
        if let SearchStep::Probe { commit, .. } = self.search.step() { Some(*commit) } else { None }
    }

    /// None if the search leaves the commit out.
    fn probe(&mut self, prober: &mut P, commit: CommitIndex) -> Result<Option<ProbeResult>, MineError> {
        let migrator = self.migrator.take().map_or_else(|| prober.migrator(&[&self.test.source]), Ok);
        let build = match migrator.and_then(|migrator| prober.build(self.migrator.insert(migrator), commit)) {
            Ok(build) => build,
            Err(error) => return Ok(Some(ProbeResult::not_built(&error.into_failure()?))),
        };
        let mut newest_state = None;
        for earlier in &self.earlier_runs {
            let state = build.state_of(&earlier.footprint);
            if self.infers && state == earlier.state {
                let verdict = earlier.verdict.clone();
                return Ok(Some(ProbeResult { verdict, basis: Basis::Inferred, log: String::new() }));
            }
            newest_state.get_or_insert(state);
        }
        if newest_state.is_some_and(|state| self.search.skips_run(state)) {
            return Ok(None);
        }
        self.run(prober, &build).map(Some)
    }

    fn run(&mut self, prober: &mut P, build: &P::Build) -> Result<ProbeResult, MineError> {
        let mut footprint = Footprint::default();
        let mut cost = Duration::ZERO;
        let sample = Sampler::deciding(self.test.flakiness).run(|| {
            let runs = prober.run(build, TestSelection::One(0), self.test.jvm, self.test.timeouts.search())?;
            let report = &runs[0].report;
            // What it takes to start a JVM counts only against a test that uses one up.
            cost += if report.needs_new_jvm || report.recording.is_none() { report.total_time } else { runs[0].time() };
            footprint.add(report.recording.as_ref());
            Ok::<_, MineError>(runs)
        })?;
        self.search.spend(cost);
        let verdict = sample.verdict();
        let state = build.state_of(&footprint);
        self.earlier_runs.truncate(RUNS_REMEMBERED - 1);
        self.earlier_runs.insert(0, EarlierRun { verdict: verdict.clone(), footprint, state });
        Ok(ProbeResult::probed(verdict, sample.deciding_run().log()))
    }

    fn never_passed(&self) -> TestReport {
        let swept = || self.test.points.iter().filter(|point| point.phase == Phase::Sweep);
        let failures = swept().filter(|point| point.outcome.shows_bug()).count();
        let beyond: Vec<_> = swept().rev().take_while(|point| !point.outcome.shows_bug()).collect();
        let detail = beyond.last().map_or("it fails at every commit back to the first".into(), |edge| {
            format!("it fails at {} earlier commits; at {}: {}", failures + 1, edge.commit.short(), edge.outcome)
        });
        // A first commit or two without a build hide nothing.
        let is_hidden = beyond.len() > 2 && beyond.iter().all(|it| matches!(it.outcome, Verdict::Unbuildable { .. }));
        let reason = match (self.search.was_hurried(), is_hidden) {
            (true, _) => DropReason::NotFoundQuickly,
            (false, true) => DropReason::HistoryUnbuildable,
            (false, false) => DropReason::NeverWorked,
        };
        self.test.dropped(reason, detail)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mine::fake::FakeProber;

    /// The tests, ric and wc of each regression that was recorded, and what became of the candidate.
    fn sweep(prober: &mut FakeProber) -> (Vec<(String, usize, usize)>, Ended) {
        let history = prober.history();
        let mut sweep = Sweep::new(&history, vec![prober.validate()], Effort::Full, true);
        let mut recorded = Vec::new();
        let mut ends = Vec::new();
        while !sweep.is_over() {
            sweep.probe_next_commit(prober).unwrap();
            let record = |_: &mut FakeProber, Confirmed { tests, culprit, .. }| {
                recorded.push((
                    tests.iter().map(|it| it.source.test().method()).collect(),
                    culprit.ric.0,
                    culprit.wc.0,
                ));
                Ok(())
            };
            let on_end = |ended| {
                ends.push(ended);
                Ok(())
            };
            sweep.conclude(prober, record, on_end).unwrap();
        }
        (recorded, ends.remove(0))
    }

    /// For each test in order of name, the reason why it was dropped.
    fn reasons(ended: Ended) -> Vec<Option<DropReason>> {
        let Ended::Finished(mut report) = ended else { panic!("it was interrupted") };
        report.tests.sort_by_key(|it| it.test.clone());
        let reason = |it: &TestReport| if let TestFate::Dropped { reason, .. } = it.fate { Some(reason) } else { None };
        report.tests.iter().map(reason).collect()
    }

    #[test]
    fn tests_share_a_record_only_if_they_broke_at_the_same_commit() {
        let (recorded, ended) =
            sweep(&mut FakeProber::new(&[("a", "pffpff"), ("b", "pffppp"), ("c", "pffffp"), ("d", "pfffff")]));
        assert_eq!(recorded, [("ab".into(), 2, 3), ("c".into(), 4, 5)]);
        assert_eq!(reasons(ended), [None, None, None, Some(DropReason::NeverWorked)]);
    }

    #[test]
    fn a_verdict_is_reused_while_the_state_of_the_footprint_is_the_same() {
        let mut prober = FakeProber::new(&[("a", "pfffffp")]);
        assert_eq!(sweep(&mut prober).0, [("a".into(), 5, 6)]);
        let swept = prober.runs.iter().filter(|run| !run.is_clean && run.commit.0 > 1);
        assert_eq!(Vec::from_iter(swept.map(|run| run.commit.0)), [2, 6]);
    }

    #[test]
    fn a_pass_that_confirmation_contradicts_is_not_recorded_and_the_sweep_goes_on() {
        let mut prober = FakeProber::new(&[("a", "pffpffp")]).in_fresh_jvms(&[("a", "pfffffp")]);
        assert_eq!(sweep(&mut prober).0, [("a".into(), 5, 6)]);

        let (recorded, ended) = sweep(&mut FakeProber::new(&[("a", "pffpf")]).in_fresh_jvms(&[("a", "pffff")]));
        assert_eq!((recorded, reasons(ended)), (vec![], vec![Some(DropReason::NeverWorked)]));
    }

    #[test]
    fn a_failure_that_confirmation_contradicts_moves_ric_to_a_later_commit() {
        let mut prober = FakeProber::new(&[("a", "pfffp")]).in_fresh_jvms(&[("a", "pffpp")]);
        assert_eq!(sweep(&mut prober).0, [("a".into(), 2, 3)]);
    }

    #[test]
    fn a_contradiction_at_the_fix_or_its_parent_drops_the_test() {
        for fresh in ["fffp", "ppfp"] {
            let (recorded, ended) = sweep(&mut FakeProber::new(&[("a", "pffp")]).in_fresh_jvms(&[("a", fresh)]));
            assert_eq!((recorded, reasons(ended)), (vec![], vec![Some(DropReason::NotConfirmed)]));
        }
    }

    #[test]
    fn every_test_of_a_group_that_fails_is_confirmed_by_itself() {
        let tests = [("a", "pffp"), ("b", "pffp"), ("c", "pffp")];
        let (recorded, ended) = sweep(&mut FakeProber::new(&tests).in_fresh_jvms(&[("b", "fffp")]));
        assert_eq!(recorded, [("ac".into(), 2, 3)]);
        assert_eq!(reasons(ended), [None, Some(DropReason::NotConfirmed), None]);
    }

    #[test]
    fn a_fault_of_the_machine_gives_no_report() {
        let (recorded, ended) = sweep(&mut FakeProber::new(&[("a", "pffkf")]));
        assert!(recorded.is_empty() && matches!(ended, Ended::Interrupted(..)));
    }
}
