//! Does a test pass at the fix, once it is cut out of its class? If not, is that our doing?

use std::time::Duration;

use super::{
    calendar,
    effort::Effort,
    fallback,
    journal::Journal,
    prober::{Build, Prober, Setback, TestSelection, TestSource, if_built},
    triggering::TriggeringTest,
};
use crate::{
    git::CommitIndex,
    impact::Footprint,
    jvm::CaseStatus,
    model::{Conditions, DropReason, Verdict},
    probe::{Breadth, BuildFailure, Flakiness, JvmKind, ProbeError, Run, Sampler, Timeouts, limits},
};

/// Why the look at a test has ended without making it a triggering test.
pub(super) enum Rejection {
    Dropped {
        reason: DropReason,
        detail: String,
    },
    NotBuilt {
        reason: DropReason,
        failure: BuildFailure,
    },
    /// These are other forms of it: its single cases, or itself with more of its module, on a newer JDK or at another date.
    TryInstead(Vec<TestSource>),
    Error(ProbeError),
}

impl Rejection {
    pub fn dropped(reason: DropReason, detail: impl ToString) -> Self {
        Self::Dropped { reason, detail: detail.to_string() }
    }

    fn not_built(failure: &BuildFailure) -> Self {
        let reason = if failure.is_unbuildable() { DropReason::FixUnbuildable } else { DropReason::UnfitAtFix };
        Self::NotBuilt { reason, failure: failure.clone() }
    }
}

impl From<ProbeError> for Rejection {
    fn from(error: ProbeError) -> Self {
        Self::Error(error)
    }
}

/// A test that has passed at the fix.
pub(super) struct Passed {
    pub test: TriggeringTest,
    pub log: String,
}

/// Runs the tests of one fix.
pub(super) struct FixRunner<'p, P> {
    pub prober: &'p mut P,
    pub journal: &'p mut Journal,
    pub fix: CommitIndex,
    pub effort: Effort,
    /// The time of all its runs.
    pub time: Duration,
}

impl<'p, P: Prober> FixRunner<'p, P> {
    pub fn new(prober: &'p mut P, journal: &'p mut Journal, fix: CommitIndex, effort: Effort) -> Self {
        Self { prober, journal, fix, effort, time: Duration::ZERO }
    }

    pub fn run(
        &mut self,
        build: &P::Build,
        tests: TestSelection,
        jvm: JvmKind,
        limit: Duration,
    ) -> Result<Run, ProbeError> {
        let run = run_once(self.prober, self.journal, build, tests, jvm, limit)?;
        self.time += run.time();
        Ok(run)
    }

    pub fn migrator(&mut self, source: &TestSource) -> Result<P::Migrator, Rejection> {
        self.prober.migrator(&[source]).or_else(|error| Err(Rejection::not_built(&error.into_failure()?)))
    }

    pub fn build(&mut self, migrator: &mut P::Migrator, source: &TestSource) -> Result<P::Build, Rejection> {
        self.prober.reset(migrator);
        let failure = match self.prober.build(migrator, self.fix) {
            Ok(build) => return Ok(build),
            Err(error) => error.into_failure()?,
        };
        if failure.is_unbuildable() || !matches!(source.breadth, Breadth::Narrow) {
            return Err(Rejection::not_built(&failure));
        }
        let newer = fallback::on_newer_jdk(self.prober, source, self.fix, &failure.log(), |_, _| Ok(true))?;
        let wider = || TestSource { breadth: Breadth::Wide(Vec::new()), ..source.clone() };
        Err(Rejection::TryInstead(vec![newer.unwrap_or_else(wider)]))
    }

    /// All the steps at once and in each form that is worth trying, for a test that is not compared with the parent.
    pub fn pass_in_any_form(&mut self, mut source: TestSource) -> Result<TriggeringTest, Rejection> {
        loop {
            match self.build_and_pass(&source) {
                Err(Rejection::TryInstead(mut forms)) => source = forms.remove(0),
                passed => return passed.map(|passed| passed.test),
            }
        }
    }

    fn build_and_pass(&mut self, source: &TestSource) -> Result<Passed, Rejection> {
        let mut migrator = self.migrator(source)?;
        let build = self.build(&mut migrator, source)?;
        let first = self.first_run(&build, source)?;
        self.require_pass(&build, source, first)
    }

    pub fn first_run(&mut self, build: &P::Build, source: &TestSource) -> Result<Run, ProbeError> {
        self.run(build, TestSelection::One(0), JvmKind::Resident, self.untimed_limit(source))
    }

    /// An old test that is slow on both sides is a benchmark, and has nothing to do with the commit.
    fn untimed_limit(&self, source: &TestSource) -> Duration {
        self.effort.limit(if source.candidate.is_unchanged() { Timeouts::SCREENING } else { Timeouts::UNTIMED })
    }

    /// Goes on from `first_run`. A test that fails in a resident JVM gets a fresh one.
    pub fn require_pass(&mut self, build: &P::Build, source: &TestSource, first: Run) -> Result<Passed, Rejection> {
        let mut flakiness = Flakiness::NONE;
        flakiness.observe_run(&first);
        if matches!(first.verdict, Verdict::Fail { .. }) && flakiness.may_be_unsteady() {
            let again = Sampler::second_chance().run(|| self.first_run(build, source).map(|run| vec![run]))?;
            if again.last_round().any(Verdict::is_pass) {
                return Err(Rejection::dropped(DropReason::Flaky, format!("at rfc, on some runs: {}", first.verdict)));
            }
        }
        let may_read_date = first.may_read_date();
        self.try_at_date(build, source, &first, JvmKind::Resident, may_read_date)?;
        let jvm =
            if matches!(first.verdict, Verdict::Pass | Verdict::Hang) { JvmKind::Resident } else { JvmKind::Fresh };
        let run = match jvm {
            JvmKind::Fresh => self.run(build, TestSelection::One(0), jvm, self.untimed_limit(source))?,
            _ => first,
        };
        if jvm == JvmKind::Fresh {
            self.try_at_date(build, source, &run, jvm, may_read_date)?;
        }
        if !run.verdict.is_pass() {
            let rejection = self.diagnose(build, source, &run)?;
            return Err(self.consult_build(rejection, source, &run)?);
        }
        flakiness.observe_run(&run);
        let mut footprint = Footprint::default();
        footprint.add(run.report.recording.as_ref());
        let resources = (!footprint.is_open).then(|| footprint.files.clone());
        let test = TriggeringTest {
            source: TestSource { resources, ..source.clone() },
            rfc: self.fix,
            jvm,
            timeouts: Timeouts::for_passing_time(run.time()),
            flakiness,
            runs_at_buggy: Vec::new(),
            exposure: None,
            catalogued: None,
            suspects: Vec::new(),
            points: Vec::new(),
        };
        Ok(Passed { test, log: run.log() })
    }

    /// If the test does not pass `today`, and does something else at the date of its fix, it is to be tried then.
    fn try_at_date(
        &mut self,
        build: &P::Build,
        source: &TestSource,
        today: &Run,
        jvm: JvmKind,
        may_read_date: bool,
    ) -> Result<(), Rejection> {
        if today.verdict.is_pass() || source.date.is_some() || !may_read_date {
            return Ok(());
        }
        let date = Some(self.prober.date_of(source, self.fix));
        let dated = self.prober.under(build, Conditions::at(date))?;
        let then = self.run(&dated, TestSelection::One(0), jvm, self.untimed_limit(source))?;
        if calendar::differs(&today.verdict, &then.verdict) {
            return Err(Rejection::TryInstead(vec![TestSource { date, ..source.clone() }]));
        }
        Ok(())
    }

    /// The test does not pass at the fix. Did we cut away something that it needs, or choose too old a JDK? Or does it
    /// need a sibling?
    fn diagnose(&mut self, cut: &P::Build, source: &TestSource, failed: &Run) -> Result<Rejection, ProbeError> {
        let verdict = &failed.verdict;
        let reason = if verdict.shows_bug() { DropReason::FailsAtFix } else { DropReason::NotRunAtFix };
        match verdict {
            Verdict::Hang if self.effort == Effort::Quick => {
                return Ok(Rejection::dropped(DropReason::NotTriedQuickly, verdict));
            }
            Verdict::Hang if source.candidate.is_unchanged() => return Ok(Rejection::dropped(reason, verdict)),
            _ => {}
        }
        let uncut = if_built(self.prober.build_uncut(source, cut))?;
        let limit = self.untimed_limit(source);
        if let Some(uncut) = &uncut
            && let Some(pass) = self.pass_alone(uncut, source)?
            && let Some(wider) = fallback::widened(source, uncut, pass)
        {
            return Ok(Rejection::TryInstead(vec![wider]));
        }
        if *verdict == Verdict::Hang {
            return Ok(Rejection::dropped(reason, verdict));
        }
        let passes = |prober: &mut P, build: &P::Build| {
            Ok(run_once(prober, self.journal, build, TestSelection::One(0), JvmKind::Fresh, limit)?.verdict.is_pass())
        };
        let log = format!("{verdict}\n{}", failed.log());
        if let Some(newer) = fallback::on_newer_jdk(self.prober, source, self.fix, &log, passes)? {
            return Ok(Rejection::TryInstead(vec![newer]));
        }
        let needs_sibling = match uncut.filter(|_| verdict.shows_bug() && !source.candidate.is_unchanged()) {
            Some(uncut) => self.passes_with_siblings(&uncut, source)?,
            None => false,
        };
        Ok(Rejection::dropped(if needs_sibling { DropReason::OrderDependent } else { reason }, verdict))
    }

    /// Before a test is dropped, the project's own build gets a say in how it is run. If that changes nothing, our
    /// limits are named.
    fn consult_build(
        &mut self,
        rejection: Rejection,
        source: &TestSource,
        failed: &Run,
    ) -> Result<Rejection, ProbeError> {
        let Rejection::Dropped { reason: reason @ (DropReason::FailsAtFix | DropReason::NotRunAtFix), detail } =
            rejection
        else {
            return Ok(rejection);
        };
        if failed.verdict == Verdict::Hang && source.candidate.is_unchanged() {
            return Ok(Rejection::Dropped { reason, detail });
        }
        if let Some(settings) = self.prober.other_settings(source, Setback::NoPassAtFix)? {
            return Ok(Rejection::TryInstead(vec![TestSource { settings, ..source.clone() }]));
        }
        let mut parts = vec![detail];
        parts.extend(limits::of_sandbox(&failed.log()).map(str::to_owned));
        parts.extend(self.prober.limits(source)?);
        Ok(Rejection::dropped(reason, parts.join("; ")))
    }

    /// A run in which the test passes without its siblings, if there is one.
    fn pass_alone(&mut self, build: &P::Build, source: &TestSource) -> Result<Option<Run>, ProbeError> {
        let mut run = self.first_run(build, source)?;
        if !matches!(run.verdict, Verdict::Pass | Verdict::Hang) && !source.candidate.is_unchanged() {
            run = self.run(build, TestSelection::One(0), JvmKind::Fresh, self.untimed_limit(source))?;
        }
        Ok(run.verdict.is_pass().then_some(run))
    }

    fn passes_with_siblings(&mut self, uncut: &P::Build, source: &TestSource) -> Result<bool, ProbeError> {
        let run = self.run(uncut, TestSelection::Class, JvmKind::Resident, self.untimed_limit(source))?;
        let cases = run.report.cases.iter();
        let own: Vec<_> = cases.filter(|case| case.method.as_deref() == Some(source.test().method())).collect();
        Ok(!own.is_empty() && own.iter().all(|case| case.status == CaseStatus::Passed))
    }
}

/// Runs tests, unless the journal has that run.
fn run_once<P: Prober>(
    prober: &mut P,
    journal: &mut Journal,
    build: &P::Build,
    tests: TestSelection,
    jvm: JvmKind,
    limit: Duration,
) -> Result<Run, ProbeError> {
    let key = format!("validate {tests:?} {jvm:?} {}", build.key());
    Ok(journal.run(&key, || prober.run(build, tests, jvm, limit))?.remove(0))
}
