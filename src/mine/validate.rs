//! Is a candidate a real fix? One of its tests must fail at its parent and pass at the commit itself.
//!
//! The parent comes first, and all the tests of a class together, because that is where most drop out.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    at_fix::{FixRunner, Passed, Rejection},
    candidates::{Candidate, CandidateTest},
    effort::Effort,
    journal::Journal,
    prober::{Build, Prober, Setback, TestSelection, TestSource, if_built},
    scheduled::ProberRunner,
    triggering::{ProbeResult, TriggeringTest, Validated},
};
use crate::{
    git::{CommitIndex, History},
    jvm::{CaseStatus, Ending},
    model::{Digest, DropReason, Obstacle, Phase, TestFate, TestReport, Verdict, Version},
    probe::{
        BuildFailure, Flakiness, JvmKind, ProbeError, Run, Sample, Sampler, Suspicion, Timeouts,
        race::{self, Exposure},
    },
};

/// How many failing cases of one parameterised test are followed.
const MAX_CASES: usize = 3;
/// How far down a merged branch the commit that holds the fix is looked for.
const MAX_BRANCH_LENGTH: usize = 100;

pub(super) struct Validator<'a, P> {
    runner: FixRunner<'a, P>,
    history: &'a History,
    candidate: &'a Candidate,
    parent: CommitIndex,
    pub validated: Validated,
}

impl<'a, P: Prober> Validator<'a, P> {
    pub fn new(
        prober: &'a mut P,
        journal: &'a mut Journal,
        history: &'a History,
        candidate: &'a Candidate,
        effort: Effort,
    ) -> Self {
        Self {
            runner: FixRunner::new(prober, journal, candidate.commit, effort),
            history,
            candidate,
            parent: history.parents(candidate.commit)[0],
            validated: Validated::new(candidate, history, effort),
        }
    }

    pub fn prober(&mut self) -> &mut P {
        self.runner.prober
    }

    pub fn validate(&mut self, tests: &[CandidateTest]) -> Result<(), ProbeError> {
        let mut by_class = BTreeMap::<_, Vec<_>>::new();
        for test in tests {
            by_class.entry((test.origin, &test.path, test.test.class())).or_default().push(test);
        }
        for tests in by_class.into_values() {
            let names = tests.iter().map(|it| (&it.test, it.mark, it.written.as_ref().map(|file| file.id)));
            let class = (self.history[tests[0].origin].id, &tests[0].path, Vec::from_iter(names));
            let key = format!("class {}", Digest::of_json(&class));
            if !self.runner.journal.take(&key).is_some_and(|saved| self.validated.restore(saved, self.history)) {
                let before = self.validated.extent();
                self.validate_declared(&tests)?;
                self.runner.journal.add(&key, &self.validated.save_since(before, self.history)?)?;
            }
        }
        Ok(())
    }

    /// Tests that one class declares, in each class that runs them.
    fn validate_declared(&mut self, tests: &[&CandidateTest]) -> Result<(), ProbeError> {
        let (reason, detail) = match self.prober().module_of(tests[0]) {
            Ok(Some(module)) if !module.runners.is_empty() => {
                return module.runners.iter().try_for_each(|runner| {
                    let in_runner = |test: &&CandidateTest| module.source(test, test.test.in_class(runner));
                    self.validate_class(tests.iter().map(in_runner).collect())
                });
            }
            Ok(Some(_)) => (DropReason::NotRunAtFix, "its class is abstract, and no test class extends it".into()),
            Ok(None) => (DropReason::NotRunAtFix, "no module of the build has this test".into()),
            Err(error) => {
                let failure = error.into_failure()?;
                self.keep_log(DropReason::FixUnbuildable, &failure);
                (DropReason::FixUnbuildable, failure.verdict.to_string())
            }
        };
        tests.iter().for_each(|test| self.drop(test, reason, &detail));
        Ok(())
    }

    fn validate_class(&mut self, mut sources: Vec<TestSource>) -> Result<(), ProbeError> {
        // An inherited test is reached from its base class and from its heir.
        let is_known = |it: &TestSource| self.validated.triggering.iter().any(|test| test.source.test() == it.test());
        sources.retain(|source| !source.candidate.is_unchanged() || !is_known(source));
        let is_worth_screening = sources.len() > 1 && !self.has_validated_enough();
        let passing = if is_worth_screening { self.screen_class(&sources)? } else { BTreeSet::new() };
        for source in sources {
            if passing.contains(source.test().method()) {
                let rejection = self.after_pass_at_parent(&source)?;
                self.reject(&source, rejection)?;
            } else if self.has_validated_enough() {
                self.drop(&source.candidate, DropReason::NotTriedQuickly, "other tests of the commit came first");
            } else {
                self.validate_test(source)?;
            }
        }
        Ok(())
    }

    fn has_validated_enough(&self) -> bool {
        self.runner.effort.has_validated_enough(self.validated.triggering.len(), self.runner.time)
    }

    fn screen(&mut self, build: &P::Build, tests: TestSelection) -> Result<Run, ProbeError> {
        self.runner.run(build, tests, JvmKind::Resident, self.runner.effort.limit(Timeouts::SCREENING))
    }

    /// The methods that pass at the parent in one run of the class, and start no thread that could hide a race.
    fn screen_class(&mut self, sources: &[TestSource]) -> Result<BTreeSet<String>, ProbeError> {
        let mut passing = BTreeSet::new();
        let Some(mut migrator) = if_built(self.prober().migrator(&Vec::from_iter(sources)))? else {
            return Ok(passing);
        };
        let Some(build) = if_built(self.runner.prober.build(&mut migrator, self.parent))? else { return Ok(passing) };
        let whole = self.screen(&build, TestSelection::Class)?;
        let may_race = self.suspicion(&migrator)? != Suspicion::None;
        for (place, (source, name)) in sources.iter().zip(build.test_names()).enumerate() {
            let cases = whole.report.cases.iter();
            let own = cases.filter(|case| case.method.as_deref().is_none_or(|method| method == name.method()));
            let statuses: Vec<_> = own.map(|case| case.status).collect();
            let is_unchanged = source.candidate.is_unchanged();
            let passes = if !statuses.contains(&CaseStatus::Passed) || statuses.contains(&CaseStatus::Failed) {
                // A slow class of unchanged tests is not worth going through one by one.
                is_unchanged && statuses.is_empty() && !self.deserves_single_runs(source, &whole)
            } else if is_unchanged || !may_race || whole.report.ending == Ending::Finished && !whole.starts_threads() {
                true
            } else {
                let alone = self.screen(&build, TestSelection::One(place))?;
                alone.verdict.is_pass() && !alone.starts_threads()
            };
            passing.extend(passes.then(|| source.test().method().to_owned()));
        }
        Ok(passing)
    }

    /// For an unchanged test that the run of its class did not reach.
    fn deserves_single_runs(&self, source: &TestSource, whole: &Run) -> bool {
        let changed_classes = &self.candidate.existing.named_after;
        let is_near = changed_classes.iter().any(|class| source.test().class().contains(class));
        self.candidate.is_named && (is_near || whole.report.ending != Ending::Hung)
    }

    /// Some projects start a thread for every call, so that alone is no reason to suspect a race in a test that
    /// passes. The fix or the test has to deal with threads too.
    fn suspicion(&self, migrator: &P::Migrator) -> Result<Suspicion, ProbeError> {
        Ok(match (self.candidate.is_concurrent, self.runner.prober.is_concurrent(migrator)?) {
            (true, true) => Suspicion::Strong,
            (false, false) => Suspicion::None,
            _ => Suspicion::Weak,
        })
    }

    fn validate_test(&mut self, source: TestSource) -> Result<(), ProbeError> {
        match self.compare_parent_and_fix(&source) {
            Ok(test) => self.validated.triggering.push(test),
            Err(rejection) => self.reject(&source, rejection)?,
        }
        Ok(())
    }

    fn reject(&mut self, source: &TestSource, rejection: Rejection) -> Result<(), ProbeError> {
        match rejection {
            Rejection::Dropped { reason, detail } => self.drop(&source.candidate, reason, detail),
            Rejection::NotBuilt { reason, failure } => {
                self.keep_log(reason, &failure);
                self.drop(&source.candidate, reason, failure.verdict);
            }
            Rejection::TryInstead(forms) => forms.into_iter().try_for_each(|form| self.validate_test(form))?,
            Rejection::Error(error) => return Err(error),
        }
        Ok(())
    }

    fn after_pass_at_parent(&mut self, source: &TestSource) -> Result<Rejection, ProbeError> {
        Ok(match self.prober().other_settings(source, Setback::PassAtParent)? {
            Some(settings) => Rejection::TryInstead(vec![TestSource { settings, ..source.clone() }]),
            None => Rejection::dropped(DropReason::PassesAtParent, Verdict::Pass),
        })
    }

    fn compare_parent_and_fix(&mut self, source: &TestSource) -> Result<TriggeringTest, Rejection> {
        let mut migrator = self.runner.migrator(source)?;
        let at_parent = match self.runner.prober.build(&mut migrator, self.parent) {
            Ok(build) => build,
            Err(error) => {
                let failure = error.into_failure()?;
                // If the fix does not build either, that is the reason to give.
                self.runner.build(&mut migrator, source)?;
                let reason =
                    if failure.is_unbuildable() { DropReason::ParentUnbuildable } else { DropReason::UnfitAtParent };
                return Err(Rejection::NotBuilt { reason, failure });
            }
        };
        let suspicion = self.suspicion(&migrator)?;
        let screening = Sampler::screening(suspicion);
        let mut before = screening.run(|| self.screen(&at_parent, TestSelection::One(0)).map(|run| vec![run]))?;
        if before.verdict().is_pass() {
            let may_hide_race =
                suspicion != Suspicion::None && before.first_run().starts_threads() && !source.candidate.is_unchanged();
            return match self.runner.effort {
                Effort::Full if may_hide_race => self.find_hidden_race(source, &mut migrator, &at_parent, &before),
                Effort::Quick if may_hide_race => {
                    Err(Rejection::dropped(DropReason::NotTriedQuickly, "it passes at the parent without a schedule"))
                }
                _ => Err(self.after_pass_at_parent(source)?),
            };
        }

        let at_fix = self.runner.build(&mut migrator, source)?;
        let first = self.runner.first_run(&at_fix, source)?;
        let cases = fixed_cases(before.deciding_run(), &first);
        if !cases.is_empty() && source.test().case().is_none() {
            let of_case = |case: &String| TestSource {
                candidate: source.candidate.named(source.test().with_case(case)),
                ..source.clone()
            };
            return Err(Rejection::TryInstead(cases.iter().map(of_case).collect()));
        }
        let Passed { mut test, log } = self.runner.require_pass(&at_fix, source, first)?;

        let was_cut_short = before.first_run().verdict == Verdict::Hang
            && test.timeouts.search() > self.runner.effort.limit(Timeouts::SCREENING);
        test.flakiness.observe_run(before.first_run());
        if suspicion != Suspicion::None {
            test.flakiness.suspect_threads();
        }
        if test.jvm == JvmKind::Fresh || was_cut_short {
            before = self.sample(Sampler::repeating(&before), &at_parent, &test)?;
        }
        let verdict = before.verdict();
        if !verdict.shows_bug() {
            let reason = if verdict.is_pass() { DropReason::PassesAtParent } else { DropReason::UnfitAtParent };
            return Err(Rejection::dropped(reason, verdict));
        }
        test.flakiness.observe(&verdict);
        test.runs_at_buggy = before.runs_of_first_test().to_vec();
        // A race has to be gone at the fix. Other tests show their steadiness once they have led somewhere.
        if test.flakiness.is_race() {
            if test.flakiness.wants_schedule() && test.flakiness.is_observed() {
                let found = self.discover([&at_parent, &at_fix], test.jvm, test.timeouts, Some(&verdict))?;
                test.exposure = found.map(|(exposure, _)| exposure);
            }
            let sampler = match test.exposure {
                Some(_) => Sampler::natural_rate(Version::Rfc, test.flakiness),
                None => Sampler::deciding(test.flakiness),
            };
            let at_fix = self.sample(sampler, &at_fix, &test)?;
            if !at_fix.verdict().is_pass() {
                let detail = format!("at rfc, on some runs: {}", at_fix.deciding_run().verdict);
                return Err(Rejection::dropped(DropReason::Flaky, detail));
            }
        }
        self.accept(Passed { test, log }, ProbeResult::probed(verdict, before.deciding_run().log()), &mut migrator)
    }

    fn accept(
        &mut self,
        Passed { mut test, log }: Passed,
        at_parent: ProbeResult,
        migrator: &mut P::Migrator,
    ) -> Result<TriggeringTest, Rejection> {
        let history = self.history;
        test.note(&history[self.candidate.commit], Phase::Validate, ProbeResult::probed(Verdict::Pass, log));
        test.note(&history[self.parent], Phase::Validate, at_parent);
        self.follow_into_branch(&mut test, migrator)?;
        Ok(test)
    }

    /// For a test with threads that has only passed at the parent, in the runs of `before`.
    fn find_hidden_race(
        &mut self,
        source: &TestSource,
        migrator: &mut P::Migrator,
        at_parent: &P::Build,
        before: &Sample,
    ) -> Result<TriggeringTest, Rejection> {
        let passes = || Rejection::dropped(DropReason::PassesAtParent, Verdict::Pass);
        self.prober().reset(migrator);
        let at_fix = if_built(self.runner.prober.build(migrator, self.candidate.commit))?.ok_or_else(passes)?;
        let timeouts = Timeouts::for_passing_time(before.first_run().time());
        let found = self.discover([at_parent, &at_fix], JvmKind::Resident, timeouts, None)?;
        let Some((exposure, failing)) = found else { return Err(self.after_pass_at_parent(source)?) };
        let first = self.runner.first_run(&at_fix, source)?;
        let mut passed = self.runner.require_pass(&at_fix, source, first)?;
        passed.test.flakiness.observe_hidden(before.counts().runs);
        passed.test.runs_at_buggy = before.runs_of_first_test().to_vec();
        let result = ProbeResult::probed(exposure.failure.clone(), failing.log());
        passed.test.exposure = Some(exposure);
        self.accept(passed, result, migrator)
    }

    /// A schedule under which a test fails at the parent and not at the fix, with a failing run.
    fn discover(
        &mut self,
        builds: [&P::Build; 2],
        jvm: JvmKind,
        timeouts: Timeouts,
        natural: Option<&Verdict>,
    ) -> Result<Option<(Exposure, Run)>, ProbeError> {
        race::discover(&mut self.schedule_runner(jvm, timeouts), builds, natural)
    }

    fn schedule_runner(&mut self, jvm: JvmKind, timeouts: Timeouts) -> ProberRunner<'_, P> {
        let changes = vec![[self.parent, self.candidate.commit]];
        let FixRunner { prober, journal, .. } = &mut self.runner;
        ProberRunner { prober: &mut **prober, journal, changes, jvm, timeouts }
    }

    fn sample(&mut self, sampler: Sampler, build: &P::Build, test: &TriggeringTest) -> Result<Sample, ProbeError> {
        sampler.run(|| Ok(vec![self.runner.run(build, TestSelection::One(0), test.jvm, test.timeouts.search())?]))
    }

    /// If the candidate is a merge that only brings the fix, moves rfc to the commit on the branch that made it.
    fn follow_into_branch(&mut self, test: &mut TriggeringTest, migrator: &mut P::Migrator) -> Result<(), ProbeError> {
        while let [mainline, branch, ..] = *self.history.parents(test.rfc) {
            let Some(fix) = self.fix_on_branch(test, migrator, mainline, branch)? else { break };
            test.rfc = fix;
            test.runs_at_buggy.clear();
        }
        Ok(())
    }

    /// The oldest commit of a branch at which the test passes, if it fails at the one before.
    fn fix_on_branch(
        &mut self,
        test: &mut TriggeringTest,
        migrator: &mut P::Migrator,
        mainline: CommitIndex,
        branch: CommitIndex,
    ) -> Result<Option<CommitIndex>, ProbeError> {
        let history = self.history;
        let before_branch = history.ancestors([mainline]);
        let commits = std::iter::successors(Some(branch), |&commit| {
            history.parents(commit).first().copied().filter(|_| !before_branch.contains(commit))
        });
        let mut oldest_pass = None;
        for commit in commits.take(MAX_BRANCH_LENGTH) {
            let Some(mut build) = if_built(self.runner.prober.build(migrator, commit))? else { break };
            let mut flakiness = test.flakiness;
            if let Some(Exposure { schedule, .. }) = &test.exposure {
                build = self.prober().with_schedule(&build, schedule)?;
                flakiness = Flakiness::SCHEDULED;
            }
            let sample = self.sample(Sampler::deciding(flakiness), &build, test)?;
            let run = sample.deciding_run();
            let verdict = match &test.exposure {
                Some(known) => {
                    race::verdict_of_edited(&mut self.schedule_runner(test.jvm, test.timeouts), &build, known, run)?
                }
                None => run.verdict.clone(),
            };
            test.note(&history[commit], Phase::Validate, ProbeResult::probed(verdict.clone(), run.log()));
            if !verdict.is_pass() {
                return Ok(oldest_pass.filter(|_| verdict.shows_bug()));
            }
            oldest_pass = Some(commit);
        }
        Ok(None)
    }

    fn drop(&mut self, test: &CandidateTest, reason: DropReason, detail: impl ToString) {
        let detail = detail.to_string();
        if !test.is_unchanged() {
            let fate = TestFate::Dropped { reason, detail };
            return self.validated.report.tests.push(TestReport { test: test.test.clone(), fate });
        }
        // There may be thousands of unchanged tests, and none of them was said to have anything to do with the commit.
        match reason {
            DropReason::FixUnbuildable | DropReason::ParentUnbuildable => self.obstruct(reason, detail),
            DropReason::NotTriedQuickly => self.validated.report.obstacle = Some(Obstacle { reason, detail }),
            _ => self.obstruct(DropReason::NoTest, "no unchanged test that was run goes from failing to passing"),
        }
    }

    /// Keeps the log of the first build that fails for this reason, for `explain`.
    pub fn keep_log(&mut self, reason: DropReason, failure: &BuildFailure) {
        if reason.is_failed_build() {
            self.validated.report.build_logs.entry(reason).or_insert_with(|| failure.full_log());
        }
    }

    /// Gives the reason for the candidate as a whole, unless it has one.
    pub fn obstruct(&mut self, reason: DropReason, detail: impl ToString) {
        self.validated.report.obstacle.get_or_insert(Obstacle { reason, detail: detail.to_string() });
    }
}

/// The cases of a parameterised test that fail before the fix and pass after it. Each is followed by itself, since the
/// others may fail at older commits for reasons of their own.
fn fixed_cases(before: &Run, after: &Run) -> Vec<String> {
    let with = |run: &Run, status| -> Vec<String> {
        run.report.cases.iter().filter(|case| case.status == status).filter_map(|case| case.case.clone()).collect()
    };
    let passing = with(after, CaseStatus::Passed);
    with(before, CaseStatus::Failed).into_iter().filter(|case| passing.contains(case)).take(MAX_CASES).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mine::fake::FakeProber;

    fn reason(timeline: &'static str) -> Option<DropReason> {
        let validated = FakeProber::new(&[("a", timeline)]).validate();
        assert_eq!(validated.triggering.is_empty(), !validated.report.tests.is_empty());
        validated.report.drop_reason().filter(|_| validated.triggering.is_empty())
    }

    #[test]
    fn a_test_must_fail_at_the_parent_and_pass_at_the_fix() {
        assert_eq!(reason("pf"), None);
        assert_eq!(reason("ph"), None);
        assert_eq!(reason("pp"), Some(DropReason::PassesAtParent));
        assert_eq!(reason("ff"), Some(DropReason::FailsAtFix));
        assert_eq!(reason("pu"), Some(DropReason::ParentUnbuildable));
        assert_eq!(reason("uu"), Some(DropReason::FixUnbuildable));
    }

    #[test]
    fn a_race_gets_its_rate_and_must_not_show_at_the_fix() {
        let test = FakeProber::new(&[("a", "pr")]).validate().triggering.remove(0);
        assert_eq!((test.runs_at_buggy.len(), test.flakiness.runs_needed()), (20, 7));
        assert_eq!(reason("rr"), Some(DropReason::Flaky));
    }

    #[test]
    fn a_test_that_passes_only_in_a_fresh_jvm_is_judged_there() {
        let mut prober = FakeProber::new(&[("a", "ff"), ("b", "ff")]).in_fresh_jvms(&[("a", "pf"), ("b", "pp")]);
        let Validated { report, triggering } = prober.validate();
        assert_eq!(
            Vec::from_iter(triggering.iter().map(|it| (it.source.test().method(), it.jvm))),
            [("a", JvmKind::Fresh)]
        );
        assert_eq!(report.drop_reason(), Some(DropReason::PassesAtParent));
    }

    #[test]
    fn a_race_that_needs_a_fresh_jvm_gets_its_rate_there() {
        let test = FakeProber::new(&[("a", "fr")]).in_fresh_jvms(&[("a", "pr")]).validate().triggering.remove(0);
        assert_eq!((test.jvm, test.flakiness.runs_needed()), (JvmKind::Fresh, 7));
    }

    #[test]
    fn every_test_of_a_commit_gets_a_fate() {
        let names: Vec<_> = (0..40).map(|number| format!("t{number}")).collect();
        let timelines = names.iter().zip(["pf", "pf", "pf", "pp"].iter().cycle()).map(|(name, it)| (&**name, *it));
        let Validated { report, triggering } = FakeProber::new(&Vec::from_iter(timelines)).validate();
        assert_eq!((triggering.len(), report.tests.len()), (30, 10));
    }

    #[test]
    fn the_tests_of_a_class_that_pass_at_the_parent_cost_one_run_together() {
        let mut prober = FakeProber::new(&[("a", "pp"), ("b", "pp"), ("c", "pp")]);
        assert_eq!(prober.validate().report.tests.len(), 3);
        assert_eq!(prober.runs.len(), 1);
    }
}
