//! One test on its way through the history: how it gets a verdict at a commit, and what it has seen so far.

use std::{cell::Cell, collections::VecDeque, rc::Rc, sync::Arc};

use super::{
    Shortcuts,
    culprit::{Culprit, SearchStep},
    history_search::{Depth, HistorySearch, Strategy},
    journal::Journal,
    prober::{Build, Prober, TestSelection},
    scheduled::ProberRunner,
    triggering::{ProbeResult, TriggeringTest},
};
use crate::{
    git::{CommitIndex, History},
    impact::{Footprint, FootprintState},
    model::{Basis, DropReason, Phase, Verdict},
    probe::{
        BuildError, Dependencies, Flakiness, ProbeError, Run, Sampler,
        race::{self, Exposure, Presence, Scrutiny},
    },
};

/// How many earlier results a test remembers: as a rule, one for each branch that the sweep alternates between.
const RESULTS_REMEMBERED: usize = 4;

pub(super) struct FollowedTest<'h, P: Prober> {
    history: &'h History,
    pub test: TriggeringTest,
    pub search: HistorySearch<'h>,
    pub visits: Vec<Visit>,
    infers: bool,
    /// What all its runs have shown so far. A record takes only what lies between its wc and its fix.
    flakiness: Flakiness,
    /// For a race with a schedule, all that have made it fail somewhere, the latest first.
    exposures: Vec<Exposure>,
    /// With the last commit that it was built at.
    migrator: Option<(P::Migrator, CommitIndex)>,
    /// Newest first, as is `anchors`.
    earlier_runs: VecDeque<Rc<EarlierRun>>,
    anchors: VecDeque<Anchor>,
}

/// A point of the timeline, kept small: a test may have one for each commit.
pub(super) struct Visit {
    pub commit: CommitIndex,
    pub phase: Phase,
    pub basis: Basis,
    pub verdict: Rc<Verdict>,
    pub log: String,
    /// What its runs used, if it was run.
    pub usage: Option<Flakiness>,
}

/// A verdict, and all that it depended on.
struct EarlierRun {
    verdict: Verdict,
    footprint: Arc<Footprint>,
    state: FootprintState,
    reuses_left: Cell<u32>,
}

/// A commit whose verdict its parent can take over without being built.
struct Anchor {
    commit: CommitIndex,
    verdict: Verdict,
    dependencies: Arc<Dependencies>,
    /// None for a test that does not compile.
    run: Option<Rc<EarlierRun>>,
}

impl EarlierRun {
    fn reuse(&self) -> bool {
        self.reuses_left.replace(self.reuses_left.get().saturating_sub(1)) > 0
    }
}

impl<'h, P: Prober> FollowedTest<'h, P> {
    /// For a test whose last failure is that at `start`.
    pub fn new(history: &'h History, test: TriggeringTest, start: CommitIndex, shortcuts: Shortcuts) -> Self {
        let failure = test.points.iter().rfind(|point| point.commit == history[start].id);
        let failure = failure.expect("a triggering test has failed at its start").outcome.clone();
        let mut search = HistorySearch::new(history, start, failure, &test.suspects);
        if !shortcuts.sweeping {
            search.strategy = Strategy::PlainBisection;
        }
        Self {
            history,
            flakiness: test.flakiness,
            exposures: Vec::from_iter(test.exposure.clone()),
            test,
            search,
            visits: Vec::new(),
            infers: shortcuts.skipping,
            migrator: None,
            earlier_runs: VecDeque::new(),
            anchors: VecDeque::new(),
        }
    }

    /// As the search's step, but no culprit rests on an inference: it might be a commit that does not even build.
    pub fn step(&self, depth: Depth) -> Option<SearchStep> {
        let step = self.search.step(depth)?;
        let SearchStep::Found(culprit) = &step else { return Some(step) };
        let is_inferred = |commit: &CommitIndex| {
            self.visits.iter().rfind(|visit| visit.commit == *commit).is_some_and(|it| it.basis == Basis::Inferred)
        };
        Some([culprit.ric, culprit.wc].into_iter().find(is_inferred).map_or(step, SearchStep::Probe))
    }

    pub fn wanted(&self, depth: Depth) -> Option<CommitIndex> {
        if let SearchStep::Probe(commit) = self.step(depth)? { Some(commit) } else { None }
    }

    /// The verdict at the commit from which the search starts.
    fn first_failure(&self) -> &Verdict {
        &self.search.known()[&self.search.start()]
    }

    /// Takes in a new result.
    pub fn note(&mut self, commit: CommitIndex, phase: Phase, mut result: ProbeResult) {
        let same = self.visits.last().map(|last| &last.verdict).filter(|last| ***last == result.verdict).cloned();
        result.announce(self.test.source.test(), &self.history[commit], phase, same.is_some());
        let verdict = same.unwrap_or_else(|| result.verdict.into());
        self.add(Visit { commit, phase, basis: result.basis, verdict, log: result.log, usage: result.usage });
    }

    pub fn add(&mut self, visit: Visit) {
        self.flakiness = visit.usage.into_iter().fold(self.flakiness, Flakiness::combined);
        self.flakiness.observe(&visit.verdict);
        if visit.phase == Phase::Confirm {
            // Once a fresh JVM has contradicted one shortcut, none is trusted.
            self.earlier_runs.clear();
            self.anchors.clear();
            self.migrator = None;
        }
        self.search.report(visit.commit, visit.verdict.clone());
        self.visits.push(visit);
    }

    /// Gets the verdict at a commit. One that has a verdict already is built and run.
    pub fn probe(
        &mut self,
        prober: &mut P,
        journal: &mut Journal,
        commit: CommitIndex,
    ) -> Result<ProbeResult, ProbeError> {
        let infers = self.infers && !self.search.known().contains_key(&commit);
        if infers && let Some(verdict) = self.inherit(prober, commit)? {
            return Ok(ProbeResult::inferred(verdict));
        }
        let mut build = match self.build(prober, commit) {
            Ok(build) => build,
            Err(error) => {
                let failure = error.into_failure()?;
                let blocked = self.migrator.as_ref().filter(|_| !failure.is_unbuildable());
                self.anchor(commit, &failure.verdict, blocked.and_then(|(it, _)| prober.blockers(it)), None);
                return Ok(ProbeResult::not_built(&failure));
            }
        };
        let same = self.earlier_runs.iter().find(|run| build.state_of(&run.footprint) == run.state).cloned();
        let (run, result) = match same {
            Some(same) if infers && same.reuse() => (same.clone(), ProbeResult::inferred(same.verdict.clone())),
            same => self.run(prober, journal, &mut build, commit, same.as_deref())?,
        };
        if self.infers {
            self.anchor(commit, &result.verdict, prober.dependencies(&build, &run.footprint), Some(run));
        }
        Ok(result)
    }

    fn build(&mut self, prober: &mut P, commit: CommitIndex) -> Result<P::Build, BuildError> {
        let migrator = match self.migrator.take() {
            Some((migrator, last)) if last <= commit => migrator,
            // What the test needed or lacked at an older commit says nothing about a newer one.
            Some((mut migrator, _)) => {
                prober.reset(&mut migrator);
                migrator
            }
            None => prober.migrator(&[&self.test.source])?,
        };
        prober.build(&mut self.migrator.insert((migrator, commit)).0, commit)
    }

    /// The verdict of a child, if the child changes no file that matters to it.
    fn inherit(&mut self, prober: &mut P, commit: CommitIndex) -> Result<Option<Verdict>, ProbeError> {
        let history = self.history;
        for anchor in self.anchors.iter_mut().filter(|it| history.parents(it.commit).first() == Some(&commit)) {
            if !prober.may_change(&anchor.dependencies, anchor.commit)?
                && anchor.run.as_ref().is_none_or(|it| it.reuse())
            {
                anchor.commit = commit;
                return Ok(Some(anchor.verdict.clone()));
            }
        }
        Ok(None)
    }

    fn anchor(
        &mut self,
        commit: CommitIndex,
        verdict: &Verdict,
        dependencies: Option<Arc<Dependencies>>,
        run: Option<Rc<EarlierRun>>,
    ) {
        let Some(dependencies) = dependencies else { return };
        self.anchors.retain(|anchor| self.history.parents(anchor.commit).first() != Some(&commit));
        self.anchors.truncate(RESULTS_REMEMBERED - 1);
        self.anchors.push_front(Anchor { commit, verdict: verdict.clone(), dependencies, run });
    }

    /// `same` is an earlier run that should give the same verdict.
    fn run(
        &mut self,
        prober: &mut P,
        journal: &mut Journal,
        build: &mut P::Build,
        commit: CommitIndex,
        same: Option<&EarlierRun>,
    ) -> Result<(Rc<EarlierRun>, ProbeResult), ProbeError> {
        let TriggeringTest { jvm, timeouts, flakiness: mut usage, .. } = self.test;
        let flakiness = if self.exposures.is_empty() { self.flakiness } else { Flakiness::SCHEDULED };
        let previous = match same.or(self.earlier_runs.front().map(|run| &**run)) {
            Some(run) => &run.verdict,
            None => self.first_failure(),
        };
        // Other samples are too short to be worth keeping run by run.
        let key = (flakiness.is_race() || flakiness.is_slow()).then(|| format!("sweep {}", build.key()));
        let mut footprint = Footprint::default();
        footprint.is_open = key.as_ref().is_some_and(|key| journal.has(key));
        let takes_shortcuts = self.visits.iter().all(|visit| visit.phase != Phase::Confirm);
        let mut has_hung = self.search.known().range(..commit).any(|(_, verdict)| **verdict == Verdict::Hang);
        let sample = Sampler::sweeping(flakiness, Some(previous)).run(|| {
            if has_hung && takes_shortcuts {
                build.set_spin_limit(timeouts.spin());
            }
            let mut run = || prober.run(build, TestSelection::One(0), jvm, timeouts.search());
            let runs = match &key {
                Some(key) => journal.run(key, run)?,
                None => run()?,
            };
            footprint.add(runs[0].report.recording.as_ref());
            usage.observe_run(&runs[0]);
            has_hung |= runs[0].verdict == Verdict::Hang;
            Ok::<_, ProbeError>(runs)
        })?;
        let mut result = ProbeResult::probed(sample.verdict(), sample.deciding_run().log());
        let mut is_repeated = sample.counts().failures > 1 || same.is_some();
        if let Some(failing) = self.expose(prober, build, &result.verdict)? {
            footprint.add(failing.report.recording.as_ref());
            result = ProbeResult::probed(failing.verdict.clone(), failing.log());
            is_repeated = true;
        }
        let verdict = result.verdict.clone();
        let run = Rc::new(EarlierRun {
            verdict: verdict.clone(),
            state: build.state_of(&footprint),
            footprint: footprint.into(),
            reuses_left: Cell::new(if is_repeated { u32::MAX } else { usage.reuses_of_single_failure(&verdict) }),
        });
        self.earlier_runs.truncate(RESULTS_REMEMBERED - 1);
        self.earlier_runs.push_front(run.clone());
        Ok((run, ProbeResult { usage: Some(usage), ..result }))
    }

    /// A run in which a schedule makes the test fail, if it has one and has `natural`ly passed.
    fn expose(&mut self, prober: &mut P, build: &P::Build, natural: &Verdict) -> Result<Option<Run>, ProbeError> {
        if self.exposures.is_empty() || !natural.is_pass() {
            return Ok(None);
        }
        let TriggeringTest { jvm, timeouts, rfc, .. } = self.test;
        // A run that is read back from a journal has no footprint.
        let journal = &mut Journal::default();
        let mut runner = ProberRunner { prober, journal, changes: vec![[self.search.start(), rfc]], jvm, timeouts };
        let scrutiny = Scrutiny::of(self.test.runs_at_buggy.iter().find(|run| run.shows_bug()));
        let Presence::Shown(shown) = race::examine(&mut runner, build, &self.exposures, scrutiny)? else {
            return Ok(None);
        };
        let (exposure, run) = *shown;
        self.exposures.retain(|known| *known != exposure);
        self.exposures.insert(0, exposure);
        Ok(Some(run))
    }

    /// The visits that the walk to a culprit has needed. Older ones were mere guesses, and must not change the result.
    fn visits_up_to(&self, culprit: &Culprit) -> impl Iterator<Item = &Visit> {
        self.visits.iter().filter(|visit| visit.commit <= culprit.wc)
    }

    /// Where a test that always fails before its fix has failed only now and then, and in another way. That is not the
    /// bug, so the culprit cannot be trusted.
    pub fn noise(&self, culprit: &Culprit) -> Option<String> {
        // The message of a race has other numbers in it each time.
        let with_message = self.test.runs_at_buggy.windows(2).all(|pair| pair[0] == pair[1]);
        let is_noise = |visit: &&Visit| {
            matches!(*visit.verdict, Verdict::Flaky { failures, runs, .. } if 2 * failures < runs)
                && visit.verdict.way(with_message) != self.first_failure().way(with_message)
        };
        let Visit { commit, verdict, .. } =
            self.visits_up_to(culprit).find(is_noise).filter(|_| !self.test.flakiness.is_race())?;
        Some(format!("at {}: {verdict}, and in another way than before the fix", self.history[*commit].id.short()))
    }

    /// The test with what the sweep has shown of it. Its timeline has the newest commit first.
    pub fn for_confirmation(&self, culprit: &Culprit) -> TriggeringTest {
        let mut test = self.test.clone();
        for Visit { commit, verdict, usage, .. } in self.visits_up_to(culprit) {
            let usage = usage.filter(|_| [culprit.ric, culprit.wc].contains(commit));
            test.flakiness = usage.into_iter().fold(test.flakiness, Flakiness::combined);
            test.flakiness.observe(verdict);
        }
        let mut visits = Vec::from_iter(&self.visits);
        visits.sort_by_key(|visit| visit.commit);
        test.points.extend(visits.into_iter().map(|Visit { commit, phase, basis, verdict, log, .. }| {
            let result = ProbeResult { basis: *basis, ..ProbeResult::probed((**verdict).clone(), log.clone()) };
            result.into_point(&self.history[*commit], *phase)
        }));
        test
    }

    /// Why a test that has passed nowhere is dropped, with the details.
    pub fn never_passed(&self) -> (DropReason, String) {
        let known = self.search.known();
        let left = self.search.commits_left();
        if left > 0 {
            let detail = format!("{} earlier commits were tried, and {left} are left", known.len());
            return (DropReason::NotFoundQuickly, detail);
        }
        let is_mixed = |verdict: &Verdict| matches!(verdict, Verdict::Flaky { .. });
        if let Some((commit, verdict)) = known.iter().find(|(_, it)| is_mixed(it) && !is_mixed(self.first_failure())) {
            return (DropReason::Flaky, format!("at {}: {verdict}", self.history[*commit].id.short()));
        }
        let failures = known.values().filter(|verdict| verdict.shows_bug()).count();
        let beyond: Vec<_> = known.iter().rev().take_while(|(_, verdict)| !verdict.shows_bug()).collect();
        let detail = match beyond.last() {
            Some((edge, verdict)) => {
                format!("it fails at {failures} earlier commits; at {}: {verdict}", self.history[**edge].id.short())
            }
            None if failures == known.len() => "it fails at every commit back to the first".into(),
            None => format!("it fails at {failures} earlier commits, and cannot run at {}", known.len() - failures),
        };
        // A first commit or two without a build hide nothing.
        let is_hidden = beyond.len() > 2 && beyond.iter().all(|(_, it)| matches!(***it, Verdict::Unbuildable { .. }));
        (if is_hidden { DropReason::HistoryUnbuildable } else { DropReason::NeverWorked }, detail)
    }
}
