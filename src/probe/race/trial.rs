//! Does this version have the race? A known schedule is run on it and, if that says too little, others are.

use super::{
    candidates::Candidates,
    search::{Exposure, ScheduleSearch, SearchBudget, has_fired, shows},
};
use crate::{
    model::{Delay, RunCounts, Schedule, Verdict},
    probe::{Flakiness, ProbeError, Run},
};

/// How many schedules may be found and then rejected, before a search is given up.
pub(super) const MAX_REJECTIONS: usize = 3;

/// Runs a test under schedules.
pub trait ScheduleRunner {
    /// One version, ready to run.
    type Build;

    /// Runs the first test, in the cheapest JVM that it works in.
    fn run(&mut self, build: &Self::Build, schedule: &Schedule) -> Result<Run, ProbeError>;

    /// Runs all the tests as a replay does.
    fn replay(&mut self, build: &Self::Build, schedule: &Schedule) -> Result<Vec<Run>, ProbeError>;

    /// Profiles the first test. `hint` is a schedule that worked in another version.
    fn candidates(&mut self, build: &Self::Build, hint: Option<&Schedule>) -> Result<Candidates, ProbeError>;
}

/// When a version that passes under a known schedule gets a search of its own.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scrutiny {
    /// For a failure that also happens by itself. The fixed version may have other races.
    IfNotFired,
    /// For a failure that only a schedule has given. A test that allows its threads too little time can be made to fail
    /// in any version, and that is no race.
    Always,
}

impl Scrutiny {
    pub fn of(natural_failure: Option<&Verdict>) -> Self {
        if natural_failure.is_some() { Self::IfNotFired } else { Self::Always }
    }
}

pub enum Presence {
    /// With one of the failing runs.
    Shown(Box<(Exposure, Run)>),
    Absent {
        /// Whether a known schedule fired.
        fired: bool,
        others_tried: u32,
    },
}

impl ScheduleSearch {
    /// Runs schedules until one is found, and gives it with its last failing run.
    pub(super) fn next_found<R: ScheduleRunner>(
        &mut self,
        runner: &mut R,
        build: &R::Build,
    ) -> Result<Option<(Exposure, Run)>, ProbeError> {
        let mut failing = None;
        while let Some(schedule) = self.wanted() {
            let run = runner.run(build, schedule)?;
            tracing::debug!(%schedule, verdict = %run.verdict, delayed_ms = run.report.delayed_millis, "schedule tried");
            self.report(&run);
            if run.verdict.shows_bug() {
                failing = Some(run);
            }
        }
        Ok(self.take().zip(failing))
    }
}

/// Looks for a known failure in a version.
pub fn examine<R: ScheduleRunner>(
    runner: &mut R,
    build: &R::Build,
    known: &[Exposure],
    scrutiny: Scrutiny,
) -> Result<Presence, ProbeError> {
    let mut fired = false;
    for exposure in known {
        for _ in 0..Flakiness::SCHEDULED.runs_needed() {
            let run = runner.run(build, &exposure.schedule)?;
            if shows(&run, &exposure.schedule, &exposure.failure) {
                return Ok(Presence::Shown((exposure.clone(), run).into()));
            }
            if !has_fired(&run, &exposure.schedule) {
                break;
            }
            fired = true;
        }
    }
    let Some(first) = known.first().filter(|_| !fired || scrutiny == Scrutiny::Always) else {
        return Ok(Presence::Absent { fired, others_tried: 0 });
    };
    let mut search = search_like(runner, build, first)?;
    Ok(match search.next_found(runner, build)? {
        Some(found) => Presence::Shown(found.into()),
        None => Presence::Absent { fired, others_tried: search.tried() },
    })
}

/// What a run of edited code under a known schedule says. That code may lack the line of the schedule's site and still
/// have the race, so a pass counts only if the schedule fired, or if a search finds nothing like its failure.
pub fn verdict_of_edited<R: ScheduleRunner>(
    runner: &mut R,
    build: &R::Build,
    known: &Exposure,
    run: &Run,
) -> Result<Verdict, ProbeError> {
    if !run.verdict.is_pass() || has_fired(run, &known.schedule) {
        return Ok(run.verdict.clone());
    }
    let found = search_like(runner, build, known)?.next_found(runner, build)?;
    Ok(found.map_or(Verdict::Pass, |(_, run)| run.verdict))
}

/// A search that delays threads by somewhat more than the known schedule did, and no more. If that one only used up the
/// test's patience, so will this. If it did not, this does not either.
fn search_like<R: ScheduleRunner>(
    runner: &mut R,
    build: &R::Build,
    known: &Exposure,
) -> Result<ScheduleSearch, ProbeError> {
    let allowed = (known.delayed_millis.max(known.schedule.total_millis()) * 3 / 2).min(Delay::MAX_TOTAL_MILLIS / 4);
    let fit = |schedule: Schedule| match schedule.delay {
        None => Some(schedule),
        Some(Delay { partner: Some(_), .. }) => Some(schedule).filter(|it| it.total_millis() <= allowed),
        Some(delay @ Delay { hits: 1, .. }) => (allowed > 0).then(|| Schedule::of(Delay { millis: allowed, ..delay })),
        Some(delay) => {
            let hits = delay.hits.min(allowed / delay.millis);
            (hits > 0).then(|| Schedule::of(Delay { hits, ..delay }))
        }
    };
    let candidates = runner.candidates(build, Some(&known.schedule))?.schedules.into_iter().filter_map(fit);
    Ok(ScheduleSearch::new(candidates.collect(), Some(known.failure.clone()), SearchBudget::SMALL))
}

/// Goes on with a search of `build` until it finds a failure that `fixed` does not have.
fn first_absent_from<R: ScheduleRunner>(
    runner: &mut R,
    mut search: ScheduleSearch,
    [build, fixed]: [&R::Build; 2],
    scrutiny: Scrutiny,
) -> Result<Option<(Exposure, Run)>, ProbeError> {
    for _ in 0..MAX_REJECTIONS {
        let Some((exposure, run)) = search.next_found(runner, build)? else { break };
        match examine(runner, fixed, std::slice::from_ref(&exposure), scrutiny)? {
            Presence::Absent { .. } => return Ok(Some((exposure, run))),
            // Another schedule for the same failure would meet the same end.
            Presence::Shown(_) if scrutiny == Scrutiny::Always => break,
            Presence::Shown(_) => {}
        }
    }
    Ok(None)
}

/// A schedule under which a test fails before a fix and passes after it. Without a `natural` failure, it is only looked
/// for if the fix concerns threads.
pub fn discover<R: ScheduleRunner>(
    runner: &mut R,
    [buggy, fixed]: [&R::Build; 2],
    natural: Option<&Verdict>,
) -> Result<Option<(Exposure, Run)>, ProbeError> {
    let candidates = runner.candidates(buggy, None)?;
    if natural.is_none() && !candidates.change_concerns_threads {
        return Ok(None);
    }
    let mut search = ScheduleSearch::new(candidates.schedules, natural.cloned(), SearchBudget::SMALL);
    if let Some(&Verdict::Flaky { failures, runs, .. }) = natural
        && (RunCounts { runs, failures }).is_frequent()
    {
        search = search.without_reduction();
    }
    first_absent_from(runner, search, [buggy, fixed], Scrutiny::of(natural))
}

/// A schedule that gives a known kind of failure in `patched`, and not in the `fixed` version. The failure may be in any
/// method, as a patch can move the code that throws.
pub fn unique_to<R: ScheduleRunner>(
    runner: &mut R,
    [patched, fixed]: [&R::Build; 2],
    known: &Exposure,
) -> Result<Option<Exposure>, ProbeError> {
    let candidates = runner.candidates(patched, Some(&known.schedule))?;
    let mut failure = known.failure.clone();
    if let Verdict::Fail { signature } | Verdict::Flaky { signature: Some(signature), .. } = &mut failure {
        signature.frame = None;
    }
    let search = ScheduleSearch::new(candidates.schedules, Some(failure), SearchBudget::SMALL);
    let found = first_absent_from(runner, search, [patched, fixed], Scrutiny::IfNotFired)?;
    Ok(found.map(|(exposure, _)| exposure))
}
