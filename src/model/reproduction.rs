//! How a regression is made to show, how reliably it does, and what its threads do then.

use std::fmt;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Schedule, Site, Verdict, Versions};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema, ToSchema)]
// In the API, `Reproduction` is the result of `reproduce`.
#[schema(as = BugReproduction)]
pub struct Reproduction {
    pub kind: ReproductionKind,
    /// The runs of the first test without a schedule.
    pub natural: Versions<RunCounts>,
    /// Each version's schedule, and the runs of the first test under it. Null unless the kind is `scheduled`.
    pub scheduled: Option<Versions<ScheduledRuns>>,
    /// The date at which the tests run, in RFC 3339, if that is not today.
    #[schemars(with = "Option<String>")]
    #[schema(value_type = Option<String>)]
    pub date: Option<Timestamp>,
    /// What the threads did around the pause, in a failing run at buggy under the schedule.
    pub interleaving: Vec<ThreadStep>,
    /// The threads that could not go on when the test had failed at buggy. Those of a deadlock come first, each
    /// followed by the one that it waits for.
    pub stuck: Vec<StuckThread>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum ReproductionKind {
    /// The test was never seen to pass at ric or buggy.
    Deterministic,
    /// A race that a schedule makes show.
    Scheduled,
    /// A race that has to be run until it shows.
    Statistical,
}

/// Runs of one test on one version, and how many of them failed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, ToSchema)]
pub struct RunCounts {
    pub runs: u32,
    pub failures: u32,
}

impl RunCounts {
    pub fn of(runs: &[Verdict]) -> Self {
        Self { runs: runs.len() as u32, failures: runs.iter().filter(|run| run.shows_bug()).count() as u32 }
    }

    /// Whether over three of four failed. Any schedule would then seem to work.
    pub fn is_frequent(self) -> bool {
        4 * self.failures > 3 * self.runs
    }
}

impl fmt::Display for RunCounts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {}", self.failures, self.runs)
    }
}

/// What one version did under its schedule.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema, ToSchema)]
pub struct ScheduledRuns {
    pub schedule: Schedule,
    #[serde(flatten)]
    pub counts: RunCounts,
    /// Whether threads came to the schedule's sites.
    pub fired: bool,
    /// At wc and rfc, how many other schedules were tried without giving the failure.
    pub others_tried: u32,
}

/// One thing that a thread did.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema, ToSchema)]
pub struct ThreadStep {
    pub thread: String,
    pub moment: Moment,
    pub site: Site,
    /// Whether the thread held a lock, or the field is volatile or final.
    pub is_synchronized: bool,
}

/// When a step was taken.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Moment {
    /// By the paused thread, before its pause.
    Before,
    /// The pause itself, just before the site's operation.
    Pause,
    /// By another thread, during the pause.
    Meanwhile,
    /// By the paused thread, after its pause.
    After,
}

impl fmt::Display for ThreadStep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let thread = &self.thread;
        let operation = self.site.operation();
        match self.moment {
            Moment::Before => write!(f, "{thread} {operation}"),
            Moment::Pause => write!(f, "{thread} is paused before it {operation}"),
            Moment::Meanwhile => write!(f, "Meanwhile, {thread} {operation}"),
            Moment::After => write!(f, "Then {thread} {operation}"),
        }
    }
}

/// A thread that waits with no time limit.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema, ToSchema)]
pub struct StuckThread {
    pub thread: String,
    pub wait: Wait,
    /// The lock or the object that it waits for, as the JVM names it.
    pub lock: Option<String>,
    /// The thread that holds that lock.
    pub owner: Option<String>,
    /// The innermost source of the project on its stack, or else of its tests.
    pub path: String,
    pub line: u32,
}

/// What a stuck thread waits for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Wait {
    /// A lock, in a cycle of threads that each wait for the next one's.
    Deadlock,
    /// A notification, by `Object.wait` or `Condition.await`.
    Signal,
    Lock,
    /// Anything else, such as the end of a thread, a latch or a queue.
    Other,
}

impl fmt::Display for StuckThread {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} waits", self.thread)?;
        match (&self.lock, self.wait) {
            (_, Wait::Signal) => f.write_str(" for a signal that does not come")?,
            (Some(lock), _) => write!(f, " for {lock}")?,
            (None, _) => {}
        }
        self.owner.as_ref().map_or(Ok(()), |owner| write!(f, ", which {owner} holds"))
    }
}

/// One sentence on what the threads do, and the line of buggy that it is about.
pub struct ThreadNote<'a> {
    pub text: String,
    pub path: &'a str,
    pub line: u32,
}

impl Reproduction {
    /// The schedule of buggy.
    pub fn schedule(&self) -> Option<&Schedule> {
        self.scheduled.as_ref().map(|versions| &versions.buggy.schedule)
    }

    /// In a few sentences, how the bug is made to show and how often it did.
    pub fn describe(&self) -> Vec<String> {
        let rates = |counts: Versions<RunCounts>| {
            Vec::from_iter(counts.iter().map(|(version, counts)| format!("{counts} at {version}"))).join(", ")
        };
        let mut lines = Vec::from_iter(self.schedule().map(Schedule::to_string));
        if let Some(scheduled) = &self.scheduled {
            lines.push(format!("Failures with the schedule: {}.", rates(Versions::from_fn(|it| scheduled[it].counts))));
        }
        if self.kind != ReproductionKind::Deterministic {
            lines.push(format!("Failures without a schedule: {}.", rates(self.natural.clone())));
        }
        lines.extend(self.date.map(|date| format!("The tests run as on {}.", date.strftime("%F"))));
        lines
    }

    /// The interleaving, and then the threads that are stuck: all, or only those that want a lock.
    pub(super) fn thread_notes(&self, is_about_waiting: bool) -> Vec<ThreadNote<'_>> {
        let Self { interleaving, stuck, .. } = self;
        let steps = interleaving.iter().map(|it| (it.to_string(), &it.site.path, it.site.line));
        let stuck = stuck.iter().filter(|it| is_about_waiting || matches!(it.wait, Wait::Deadlock | Wait::Lock));
        let stuck = stuck.map(|it| (it.to_string(), &it.path, it.line));
        steps.chain(stuck).map(|(text, path, line)| ThreadNote { text, path, line }).collect()
    }
}
