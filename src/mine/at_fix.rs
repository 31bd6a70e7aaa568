//! Does a test pass at the fix, once it is cut out of its class? If not, is that our doing?

use std::time::Duration;

use super::{
    calendar,
    effort::Effort,
    journal::Journal,
    prober::{Build, Prober, TestSelection, TestSource, if_built},
    triggering::TriggeringTest,
};
use crate::{
    git::CommitIndex,
    impact::Footprint,
    jvm::CaseStatus,
    model::{Conditions, DropReason, Verdict},
    probe::{Breadth, BuildError, BuildFailure, Flakiness, JvmKind, ProbeError, Run, Sampler, Timeouts},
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
    /// These are other forms of it: its single cases, or itself with more of its class or at another date.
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

    fn widen(source: &TestSource, classes: Vec<String>) -> Self {
        Self::TryInstead(vec![TestSource { breadth: Breadth::Wide(classes), ..source.clone() }])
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
        let key = format!("validate {tests:?} {jvm:?} {}", build.key());
        let run = self.journal.run(&key, || self.prober.run(build, tests, jvm, limit))?.remove(0);
        self.time += run.time();
        Ok(run)
    }

    pub fn migrator(&mut self, source: &TestSource) -> Result<P::Migrator, Rejection> {
        self.prober.migrator(&[source]).or_else(|error| Err(Rejection::not_built(&error.into_failure()?)))
    }

    pub fn build(&mut self, migrator: &mut P::Migrator, source: &TestSource) -> Result<P::Build, Rejection> {
        self.prober.reset(migrator);
        self.prober.build(migrator, self.fix).map_err(|error| match (error, &source.breadth) {
            (BuildError::Probe(error), _) => error.into(),
            (BuildError::Failed(_), Breadth::Narrow) => Rejection::widen(source, Vec::new()),
            (BuildError::Failed(failure), Breadth::Wide(_)) => Rejection::not_built(&failure),
        })
    }

    /// All the steps at once, for a test that is not compared with the parent.
    pub fn build_and_pass(&mut self, source: &TestSource) -> Result<Passed, Rejection> {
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
            return Err(self.diagnose(build, source, &run.verdict)?);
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

    /// The test does not pass at the fix. Did we cut away something that it needs, or does it need a sibling?
    fn diagnose(&mut self, cut: &P::Build, source: &TestSource, verdict: &Verdict) -> Result<Rejection, ProbeError> {
        let reason = match verdict {
            Verdict::Hang if self.effort == Effort::Quick => DropReason::NotTriedQuickly,
            _ if verdict.shows_bug() => DropReason::FailsAtFix,
            _ => DropReason::NotRunAtFix,
        };
        let is_new_here = source.candidate.origin == self.fix && !source.candidate.is_unchanged();
        if !matches!(verdict, Verdict::Fail { .. }) || !is_new_here {
            return Ok(Rejection::dropped(reason, verdict));
        }
        let Some(uncut) = if_built(self.prober.build_uncut(source, cut))? else {
            return Ok(Rejection::dropped(reason, verdict));
        };
        let limit = self.effort.limit(Timeouts::UNTIMED);
        let alone = self.run(&uncut, TestSelection::One(0), JvmKind::Resident, limit)?;
        if !alone.verdict.is_pass() {
            let with_siblings = self.run(&uncut, TestSelection::Class, JvmKind::Resident, limit)?;
            let cases = with_siblings.report.cases.iter();
            let own: Vec<_> = cases.filter(|case| case.method.as_deref() == Some(source.test().method())).collect();
            let needs_sibling = !own.is_empty() && own.iter().all(|case| case.status == CaseStatus::Passed);
            return Ok(Rejection::dropped(if needs_sibling { DropReason::OrderDependent } else { reason }, verdict));
        }
        if matches!(&source.breadth, Breadth::Wide(classes) if !classes.is_empty()) {
            return Ok(Rejection::dropped(reason, verdict));
        }
        let mut classes = alone.report.recording.map(|recording| recording.classes).unwrap_or_default();
        classes.retain(|class| uncut.is_test_class(class));
        classes.push(source.test().class().to_owned());
        Ok(Rejection::widen(source, classes))
    }
}
