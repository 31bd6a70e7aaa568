//! May a schedule be stored? It has to give the race's failure nearly every time at ric and buggy, and never at wc and
//! rfc. There it must have fired, or a search of their own must have found nothing like it.

use std::{collections::BTreeMap, slice};

use super::{
    search::{Exposure, ScheduleSearch, SearchBudget, has_fired, shows},
    trial::{MAX_REJECTIONS, Presence, ScheduleRunner, Scrutiny, examine},
};
use crate::{
    model::{RunCounts, Schedule, ScheduledRuns, Verdict, Version, Versions},
    probe::{Flakiness, JvmKind, ProbeError, Run, Sampler},
};

pub enum Acceptance {
    Accepted(Box<Versions<Measured>>),
    /// The last schedule that was found did not hold at this version, which gave this run.
    Rejected(Version, Box<Run>),
    NotFound,
}

/// What one version did under its schedule.
#[derive(Clone)]
pub struct Measured {
    pub scheduled: ScheduledRuns,
    /// The verdicts of the first test.
    pub runs: Vec<Verdict>,
    /// For each test, whether it has failed.
    pub have_failed: Vec<bool>,
    pub log: String,
}

enum Refusal {
    At(Version, Box<Run>),
    Error(ProbeError),
}

impl From<ProbeError> for Refusal {
    fn from(error: ProbeError) -> Self {
        Self::Error(error)
    }
}

/// What is known of a race at buggy.
#[derive(Default)]
pub struct KnownRace {
    /// How the test fails by itself, if it was seen to.
    pub natural: Option<Verdict>,
    /// Whether it does so in over three of four runs. A schedule that does nothing might then get through with one pass.
    pub is_frequent: bool,
    /// It is tried before any search.
    pub exposure: Option<Exposure>,
    /// How a catalogue says that it fails.
    pub expected: Option<Verdict>,
}

/// Finds schedules for the four versions, and measures them. Versions that are the same are given as the same reference.
pub fn accept<R: ScheduleRunner>(
    runner: &mut R,
    builds: &Versions<&R::Build>,
    KnownRace { natural, is_frequent, exposure: mut known, expected }: KnownRace,
) -> Result<Acceptance, ProbeError> {
    let natural = natural.as_ref();
    let wanted = natural.or(known.as_ref().map(|it| &it.failure)).or(expected.as_ref()).cloned();
    let mut search = None;
    let mut result = Acceptance::NotFound;
    for _ in 0..=MAX_REJECTIONS {
        let exposure = match known.take() {
            Some(known) => known,
            None => {
                let search = match &mut search {
                    Some(search) => search,
                    None => {
                        let candidates = runner.candidates(builds.buggy, None)?.schedules;
                        let new = ScheduleSearch::new(candidates, wanted.clone(), SearchBudget::LARGE);
                        search.insert(if is_frequent { new.without_reduction() } else { new })
                    }
                };
                let Some((found, _)) = search.next_found(runner, builds.buggy)? else { break };
                found
            }
        };
        let mut judge =
            Judge { runner, builds, scrutiny: Scrutiny::of(natural), passes_allowed: u32::from(!is_frequent) };
        match judge.all_versions(&exposure) {
            Ok(measured) => return Ok(Acceptance::Accepted(measured.into())),
            Err(Refusal::Error(error)) => return Err(error),
            Err(Refusal::At(version, run)) => {
                tracing::debug!(schedule = %exposure.schedule, %version, verdict = %run.verdict, "schedule rejected");
                result = Acceptance::Rejected(version, run);
                if let Some(search) = search.as_mut().filter(|_| version.has_bug()) {
                    known = search.take_unreduced();
                    if known.is_none() {
                        search.try_longer(&exposure.schedule);
                    }
                } else if natural.is_none() && !version.has_bug() {
                    break;
                }
            }
        }
    }
    Ok(result)
}

/// Replays each version under the schedule that was accepted for it before. The rates stay those that were measured then.
/// None unless all four do as recorded. A pass counts only if the schedule fired, or a search finds nothing like the failure.
pub fn replay_accepted<R: ScheduleRunner>(
    runner: &mut R,
    builds: &Versions<&R::Build>,
    accepted: &Versions<ScheduledRuns>,
    verdicts: &Versions<Verdict>,
) -> Result<Option<Versions<Measured>>, ProbeError> {
    let mut replayed = BTreeMap::<Version, Measured>::new();
    for version in Version::ALL {
        let is_ric = version == Version::Buggy && std::ptr::eq(builds.buggy, builds.ric);
        let measured = match replayed.get(&Version::Ric).filter(|_| is_ric) {
            Some(at_ric) => Some(at_ric.clone()),
            None => replay_version(runner, builds[version], version, &accepted[version].schedule, verdicts)?,
        };
        let Some(measured) = measured else { return Ok(None) };
        replayed.insert(version, Measured { scheduled: accepted[version].clone(), ..measured });
    }
    Ok(Some(Versions::from_fn(|version| replayed[&version].clone())))
}

fn replay_version<R: ScheduleRunner>(
    runner: &mut R,
    build: &R::Build,
    version: Version,
    schedule: &Schedule,
    verdicts: &Versions<Verdict>,
) -> Result<Option<Measured>, ProbeError> {
    let mut measured = Measured::under(schedule);
    let mut has_shown = false;
    let sampler = Sampler::replaying(version, Flakiness::SCHEDULED).until_failure_like(&verdicts[version]);
    let sample = sampler.run(|| {
        let runs = runner.replay(build, schedule)?;
        measured.add(&runs);
        has_shown |= shows(&runs[0], schedule, &verdicts[version]);
        Ok::<_, ProbeError>(runs)
    })?;
    let holds = match version.has_bug() {
        true => has_shown && !measured.have_failed.contains(&false),
        false if !sample.verdicts().iter().all(Verdict::is_pass) => false,
        false if measured.scheduled.fired => true,
        false => {
            let failure = &verdicts[if version == Version::Wc { Version::Ric } else { Version::Buggy }];
            let known = Exposure::stored(schedule, failure);
            matches!(examine(runner, build, &[known], Scrutiny::IfNotFired)?, Presence::Absent { .. })
        }
    };
    Ok(holds.then(|| Measured { log: sample.deciding_run().log(), ..measured }))
}

struct Judge<'a, R: ScheduleRunner> {
    runner: &'a mut R,
    builds: &'a Versions<&'a R::Build>,
    scrutiny: Scrutiny,
    /// In one series at a version with the bug.
    passes_allowed: u32,
}

impl<R: ScheduleRunner> Judge<'_, R> {
    /// rfc gets buggy's schedule, and wc gets ric's. Passes are cheaper than failures, so rfc comes first.
    fn all_versions(&mut self, at_buggy: &Exposure) -> Result<Versions<Measured>, Refusal> {
        let rfc = self.withstands(Version::Rfc, at_buggy)?;
        let buggy = self.measure(Version::Buggy, at_buggy)?;
        if std::ptr::eq(self.builds.ric, self.builds.buggy) {
            return Ok(Versions { wc: self.withstands(Version::Wc, at_buggy)?, ric: buggy.clone(), buggy, rfc });
        }
        let at_ric = match examine(self.runner, self.builds.ric, slice::from_ref(at_buggy), Scrutiny::Always)? {
            Presence::Shown(shown) => shown.0,
            Presence::Absent { .. } => at_buggy.clone(),
        };
        let wc = self.withstands(Version::Wc, &at_ric)?;
        Ok(Versions { wc, ric: self.measure(Version::Ric, &at_ric)?, buggy, rfc })
    }

    fn withstands(&mut self, version: Version, exposure: &Exposure) -> Result<Measured, Refusal> {
        match examine(self.runner, self.builds[version], slice::from_ref(exposure), self.scrutiny)? {
            Presence::Shown(shown) => Err(Refusal::At(version, shown.1.into())),
            Presence::Absent { others_tried, .. } => {
                let mut measured = self.measure(version, exposure)?;
                measured.scheduled.others_tried = others_tried;
                Ok(measured)
            }
        }
    }

    /// Runs a version under a schedule: first cheaply, and then as a replay does.
    fn measure(&mut self, version: Version, exposure: &Exposure) -> Result<Measured, Refusal> {
        let Exposure { schedule, failure, .. } = exposure;
        let mut measured = Measured::under(schedule);
        for jvm in [JvmKind::Resident, JvmKind::Fresh] {
            let mut misses = 0;
            let sample = Sampler::measuring_schedule(version, jvm).run(|| {
                let mut runs = match jvm {
                    JvmKind::Resident => vec![self.runner.run(self.builds[version], schedule)?],
                    JvmKind::Fresh => self.runner.replay(self.builds[version], schedule)?,
                };
                measured.add(&runs);
                let wrong = match version.has_bug() {
                    true => (!shows(&runs[0], schedule, failure)).then_some(0),
                    false => runs.iter().position(|run| !run.verdict.is_pass()),
                };
                misses += u32::from(wrong.is_some());
                // The sampler makes up for one pass where the bug is, with a longer series.
                let is_pardoned = version.has_bug() && misses <= self.passes_allowed && runs[0].verdict.is_pass();
                match wrong.filter(|_| !is_pardoned) {
                    Some(place) => Err(Refusal::At(version, runs.swap_remove(place).into())),
                    None => Ok(runs.into_iter().take(1).collect()),
                }
            })?;
            measured.log = sample.deciding_run().log();
        }
        Ok(measured)
    }
}

impl Measured {
    fn under(schedule: &Schedule) -> Self {
        let counts = RunCounts::default();
        let scheduled = ScheduledRuns { schedule: schedule.clone(), counts, fired: false, others_tried: 0 };
        Self { scheduled, runs: Vec::new(), have_failed: Vec::new(), log: String::new() }
    }

    fn add(&mut self, runs: &[Run]) {
        self.runs.push(runs[0].verdict.clone());
        self.scheduled.counts = RunCounts::of(&self.runs);
        self.scheduled.fired |= has_fired(&runs[0], &self.scheduled.schedule);
        self.have_failed.resize(self.have_failed.len().max(runs.len()), false);
        self.have_failed.iter_mut().zip(runs).for_each(|(has_failed, run)| *has_failed |= run.verdict.shows_bug());
    }
}
