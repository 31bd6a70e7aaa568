//! Which schedule is run next? Candidates are tried in turn until one fails several times in a row, and that one is then
//! made smaller.
//!
//! It runs nothing itself: ask which schedule it wants, and report what a run under that gave.

use std::{
    collections::{HashSet, VecDeque},
    time::Duration,
};

use serde::{Deserialize, Serialize};

use crate::{
    jvm::{Case, Ending},
    model::{Delay, Record, Schedule, Verdict, Version},
    probe::Run,
};

/// How often in a row a schedule has to fail. Three times happens by chance.
const STREAK: u32 = 5;
/// A smaller schedule must not be a less reliable one.
const STREAK_OF_SMALLER: u32 = 8;
/// Each hang costs a whole time limit.
const STREAK_OF_HANGS: u32 = 3;
/// A schedule that fails, but not always, gets a pause that is this many times as long, unless it is long enough.
const LONGER: u32 = 4;
const LONG_ENOUGH_MILLIS: u32 = 400;
/// A shorter pause is not reliable on a busy machine.
const MIN_SINGLE_MILLIS: u32 = 50;
/// A timeout is our own doing unless the test ran this many times as long as it was delayed.
const TIMEOUT_MARGIN: u64 = 4;

/// A schedule, and the failure that it gives.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Exposure {
    pub schedule: Schedule,
    pub failure: Verdict,
    /// How long it delayed all threads together.
    pub delayed_millis: u32,
}

impl Exposure {
    /// That of a version with the bug, if the record has schedules.
    pub fn recorded(record: &Record, version: Version) -> Option<Self> {
        let scheduled = record.reproduction.as_ref()?.scheduled.as_ref()?;
        Some(Self::stored(&scheduled[version].schedule, &record.verdicts[version]))
    }

    /// A record does not keep how long the threads were delayed.
    pub(super) fn stored(schedule: &Schedule, failure: &Verdict) -> Self {
        Self { delayed_millis: schedule.total_millis(), failure: failure.clone(), schedule: schedule.clone() }
    }
}

/// When a search gives up.
#[derive(Debug, Clone, Copy)]
pub struct SearchBudget {
    pub schedules: u32,
    /// Of the tests' own time, under schedules that came to nothing.
    pub time: Duration,
}

impl SearchBudget {
    /// For a test that may have no race at all.
    pub const SMALL: Self = Self { schedules: 40, time: Duration::from_secs(15) };
    /// For a race that has been seen.
    pub const LARGE: Self = Self { schedules: 150, time: Duration::from_secs(120) };
}

pub struct ScheduleSearch {
    candidates: VecDeque<Schedule>,
    /// The failure to look for. Without one, any will do that repeats.
    wanted_failure: Option<Verdict>,
    budget: SearchBudget,
    tried: u32,
    time: Duration,
    streak: Option<Streak>,
    found: Option<Exposure>,
    /// What was found last, if that has been reduced since.
    unreduced: Option<Exposure>,
    /// The smaller forms of `found` that have not been tried.
    smaller: VecDeque<Schedule>,
    /// Those that have once not failed. Another streak of theirs would be luck.
    missed: HashSet<Schedule>,
    reduces: bool,
}

/// The runs so far of the schedule that is being tried, all of which have failed.
struct Streak {
    schedule: Schedule,
    failures: Vec<Verdict>,
}

impl ScheduleSearch {
    pub fn new(candidates: Vec<Schedule>, wanted_failure: Option<Verdict>, budget: SearchBudget) -> Self {
        Self {
            candidates: candidates.into(),
            wanted_failure,
            budget,
            tried: 0,
            time: Duration::ZERO,
            streak: None,
            found: None,
            unreduced: None,
            smaller: VecDeque::new(),
            missed: HashSet::new(),
            reduces: true,
        }
    }

    /// For a race that mostly fails by itself, so that a short streak cannot tell whether a smaller schedule does anything.
    pub fn without_reduction(self) -> Self {
        Self { reduces: false, ..self }
    }

    /// The schedule to run next. None if one has been found and reduced, or if the search is over.
    pub fn wanted(&mut self) -> Option<&Schedule> {
        if self.streak.is_none() {
            let schedule = match self.found {
                Some(_) => self.smaller.pop_front()?,
                None if self.tried >= self.budget.schedules || self.time >= self.budget.time => return None,
                None => self.candidates.pop_front().inspect(|_| self.tried += 1)?,
            };
            self.streak = Some(Streak { schedule, failures: Vec::new() });
        }
        self.streak.as_ref().map(|streak| &streak.schedule)
    }

    /// Takes a run under the schedule that was wanted.
    pub fn report(&mut self, run: &Run) {
        let Some(mut streak) = self.streak.take() else { return };
        let found = self.found.as_ref().map(|found| &found.failure);
        let wanted = found.or(self.wanted_failure.as_ref()).or(streak.failures.first()).unwrap_or(&run.verdict);
        if !shows(run, &streak.schedule, wanted) {
            // A race that hangs by itself now and then would soon use up the budget.
            self.time += if run.verdict == Verdict::Hang { self.budget.time / 40 } else { run.time() };
            if found.is_none() && !streak.failures.is_empty() {
                self.try_longer(&streak.schedule);
            }
            self.missed.insert(streak.schedule);
            return;
        }
        streak.failures.push(run.verdict.clone());
        let needed = match found {
            _ if run.verdict == Verdict::Hang => STREAK_OF_HANGS,
            Some(_) => STREAK_OF_SMALLER,
            None => STREAK,
        };
        if streak.failures.len() < needed as usize {
            self.streak = Some(streak);
            return;
        }
        self.smaller = smaller_forms(&streak.schedule).into();
        self.smaller.retain(|form| self.reduces && !self.missed.contains(form));
        let delayed_millis = run.report.delayed_millis.unwrap_or(0);
        let larger =
            self.found.replace(Exposure { schedule: streak.schedule, failure: run.verdict.clone(), delayed_millis });
        self.unreduced = larger.map(|larger| self.unreduced.take().unwrap_or(larger));
    }

    /// What has been found. The search can then go on for another.
    pub fn take(&mut self) -> Option<Exposure> {
        self.found.take()
    }

    /// The last schedule as it was before its reduction, which may have cost more reliability than it seemed to.
    pub fn take_unreduced(&mut self) -> Option<Exposure> {
        self.unreduced.take()
    }

    /// Makes a longer pause at the same site the next candidate, for a schedule that fails, but not always.
    pub fn try_longer(&mut self, schedule: &Schedule) {
        if let Some(delay) = schedule.delay.as_ref().filter(|delay| delay.total_millis() < LONG_ENOUGH_MILLIS) {
            self.candidates.push_front(Schedule::of(Delay { millis: LONGER * delay.millis, ..delay.clone() }));
        }
    }

    /// How many candidates have been run.
    pub fn tried(&self) -> u32 {
        self.tried
    }
}

/// Whether the threads came to the schedule's sites. A JVM that has died cannot tell.
pub fn has_fired(run: &Run, schedule: &Schedule) -> bool {
    schedule.delay.is_none() || run.report.delayed_millis.is_some() || matches!(run.report.ending, Ending::Died(_))
}

/// Whether the schedule has made this run fail as `wanted`, and not merely made it slow.
pub(super) fn shows(run: &Run, schedule: &Schedule, wanted: &Verdict) -> bool {
    let delayed = u64::from(run.report.delayed_millis.unwrap_or(0));
    let is_our_timeout = run.report.failures().any(Case::is_timeout) && run.report.millis < TIMEOUT_MARGIN * delayed;
    has_fired(run, schedule) && !is_our_timeout && is_alike(&run.verdict, wanted)
}

/// Whether two failures are the same but for the values in their messages. A catalogue keeps the exception alone.
fn is_alike(seen: &Verdict, wanted: &Verdict) -> bool {
    let wording =
        |message: &str| message.split(|c: char| c.is_ascii_digit() || "<[:@".contains(c)).next().map(str::to_owned);
    let has_same_place = match (seen.signature(), wanted.signature().filter(|wanted| wanted.frame.is_some())) {
        (Some(seen), Some(wanted)) => seen.frame == wanted.frame && wording(&seen.message) == wording(&wanted.message),
        _ => true,
    };
    seen.fails_like(wanted) && has_same_place
}

/// The forms of a schedule that do less, the smallest first.
fn smaller_forms(schedule: &Schedule) -> Vec<Schedule> {
    let Some(delay) = &schedule.delay else { return Vec::new() };
    let single = |hits, threads| Delay { millis: delay.millis.max(MIN_SINGLE_MILLIS), hits, threads, ..delay.clone() };
    let mut forms = match delay.partner {
        Some(_) => vec![Delay { partner: None, ..delay.clone() }],
        None => vec![single(1, 1), single(1, delay.threads)],
    };
    forms.dedup();
    forms.retain(|form| form != delay);
    forms.into_iter().map(Schedule::of).collect()
}
