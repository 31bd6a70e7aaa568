//! Do threads matter to the failure, and how? The tag `concurrency` holds only if they do. Its kinds come from the
//! threads that were stuck, from the interleaving under the schedule, and from what the changed lines do.

use super::{Observation, io_kinds::WeighedChange, observe::is_wait, rules};
use crate::{
    git::{File, GitError, Tree},
    model::{
        Action, Clue, ClueSource, Evidence, Lines, Moment, Record, Reproduction, RunCounts, Side, Site, StuckThread,
        ThreadStep, Verdict, Version, Versions, Wait,
    },
};

const DEADLOCK: &str = "deadlock";
const DATA_RACE: &str = "data-race";
const ATOMICITY_VIOLATION: &str = "atomicity-violation";
const ORDER_VIOLATION: &str = "order-violation";
const MISSED_SIGNAL: &str = "missed-signal";
const THREAD_LIFECYCLE: &str = "thread-lifecycle";

/// The strength of what the JVM itself has diagnosed, and of what we conclude from one run.
const DIAGNOSED: f64 = 1.0;
const CONCLUDED: f64 = 0.8;

const SIGNALS: [&str; 2] = ["java.lang.Object.notify", "java.util.concurrent.locks.Condition.signal"];
const LOCKS: [&str; 2] = [rules::SYNCHRONIZED, "java.util.concurrent.locks."];
/// The members that start, stop or await a thread or an executor.
const LIFECYCLE: [&str; 10] = [
    "start",
    "join",
    "interrupt",
    "isAlive",
    "setDaemon",
    "shutdown",
    "shutdownNow",
    "awaitTermination",
    "isShutdown",
    "isTerminated",
];

/// How often a modifier occurs on some lines of a file. A modifier is on no line that runs.
pub(super) fn count_modifier(word: &str, file: Option<&File>, lines: Lines) -> Result<usize, GitError> {
    let bytes = file.map(File::read).transpose()?.unwrap_or_default();
    let text = String::from_utf8_lossy(&bytes);
    let own = text.lines().zip(1..).filter(|(_, number)| lines.numbers().contains(number));
    let words = own.flat_map(|(line, _)| line.split("//").take(1)).flat_map(|code| code.split([' ', '\t', '(']));
    Ok(words.filter(|it| *it == word).count())
}

/// Removes the tag `concurrency` unless threads matter to the failure, and adds its kinds if they do. `changes` are
/// those that are small or critical enough to tell.
pub(super) fn refine(
    evidence: &mut Vec<Evidence>,
    record: &Record,
    changes: &[WeighedChange],
    observation: &Observation,
    files: &Versions<Tree>,
) -> Result<(), GitError> {
    let uses = ChangedUses::of(changes, observation, files)?;
    let mut kinds = record.reproduction.iter().flat_map(|it| kinds_in_run(it, &uses)).collect::<Vec<_>>();
    let has_threads = observation.iter().any(|(_, observed)| observed.has_threads());
    let threads_matter = !kinds.is_empty() || has_threads && (depends_on_timing(record) || uses.concern_threads());
    if !threads_matter {
        evidence.retain(|it| it.tag != rules::CONCURRENCY);
        return Ok(());
    }
    if let Some(first) = kinds.first().filter(|_| evidence.iter().all(|it| it.tag != rules::CONCURRENCY)) {
        evidence.push(Evidence { tag: rules::CONCURRENCY.into(), ..first.clone() });
    }
    if evidence.iter().any(|it| it.tag == rules::CONCURRENCY) {
        kinds.extend(kinds_in_change(record, &uses));
    }
    for kind in kinds {
        if evidence.iter().all(|it| it.tag != kind.tag) {
            evidence.push(kind);
        }
    }
    Ok(())
}

/// Whether it is a race by more than a single pass, which a stalled machine can give to any test that sleeps.
fn depends_on_timing(record: &Record) -> bool {
    let has_passed_once = |it: &Reproduction| {
        let passes = |counts: RunCounts| counts.runs.saturating_sub(counts.failures);
        // Where ric is buggy, they have the same runs.
        let at_ric = if record.ric == record.buggy { 0 } else { passes(it.natural.ric) };
        it.scheduled.is_none() && at_ric + passes(it.natural.buggy) == 1
    };
    record.is_race() && !record.reproduction.as_ref().is_some_and(has_passed_once)
}

fn is_lifecycle(method: &str) -> bool {
    let (class, member) = method.rsplit_once('.').unwrap_or_default();
    let is_of_jdk =
        class == "java.lang.Thread" || class.starts_with("java.util.concurrent.") && class.contains("Executor");
    is_of_jdk && LIFECYCLE.contains(&member)
}

fn kind(tag: &str, strength: f64, clue: Clue) -> Evidence {
    Evidence { tag: tag.into(), strength, clues: vec![clue] }
}

fn failure_clue(what: String, path: &str, line: u32) -> Clue {
    Clue { source: ClueSource::Failure, what, version: Version::Buggy, path: Some(path.into()), line: Some(line) }
}

/// The kinds that a failing run at buggy shows.
fn kinds_in_run(reproduction: &Reproduction, uses: &ChangedUses) -> Vec<Evidence> {
    let stuck = |wait| reproduction.stuck.iter().filter(move |thread| thread.wait == wait);
    if let Some(thread) = stuck(Wait::Deadlock).next() {
        return vec![kind(DEADLOCK, DIAGNOSED, failure_clue("a cycle of locks".into(), &thread.path, thread.line))];
    }
    let steps = &reproduction.interleaving;
    // An idle worker waits for a signal too, so one must have come too early, or be what the change is about.
    let is_about_signals = uses.only_where_passing(&SIGNALS).is_some();
    if let Some(thread) = stuck(Wait::Signal).find(|thread| is_about_signals || is_late_for_signal(thread, steps)) {
        let clue = failure_clue("a wait that no signal ends".into(), &thread.path, thread.line);
        return vec![kind(MISSED_SIGNAL, CONCLUDED, clue)];
    }
    if reproduction.schedule().is_some_and(|schedule| schedule.optimizing_compiler) {
        let what = "a failure under the optimising compiler alone".into();
        let clue = Clue { source: ClueSource::Failure, what, version: Version::Buggy, path: None, line: None };
        return vec![kind(DATA_RACE, CONCLUDED, clue)];
    }
    let mut kinds = kinds_in_interleaving(steps, uses);
    let stop = steps.iter().find(|step| step.moment == Moment::Meanwhile && is_lifecycle(&step.site.target));
    let clue = |ThreadStep { site, .. }: &ThreadStep| failure_clue(site.target.clone(), &site.path, site.line);
    kinds.extend(stop.map(|step| kind(THREAD_LIFECYCLE, CONCLUDED, clue(step))));
    kinds
}

/// Whether the waiting thread takes part in the interleaving, and another gives a signal there.
fn is_late_for_signal(waiter: &StuckThread, steps: &[ThreadStep]) -> bool {
    // A thread that a timeout has interrupted is known only by the file in which it waited.
    let is_waiter = |step: &&ThreadStep| {
        if waiter.lock.is_some() { step.thread == waiter.thread } else { step.site.path == waiter.path }
    };
    let has_signal_for = |own: &ThreadStep| steps.iter().any(|it| it.site.is_signal() && it.thread != own.thread);
    steps.iter().filter(is_waiter).any(has_signal_for)
}

fn kinds_in_interleaving(steps: &[ThreadStep], uses: &ChangedUses) -> Vec<Evidence> {
    let Some(rival) = steps.iter().find(|step| step.moment == Moment::Meanwhile && step.site.variable().is_some())
    else {
        return Vec::new();
    };
    let on_variable = || steps.iter().filter(|step| step.site.variable() == rival.site.variable());
    let own = |moments: &[Moment]| on_variable().find(|step| moments.contains(&step.moment));
    let name = if rival.site.is_field_access() { rival.site.member() } else { rival.site.owner() };
    let clue = |what: &str, site: &Site| failure_clue(format!("{what} {name}"), &site.path, site.line);
    let mut kinds = Vec::new();
    // A lock makes steps atomic, and puts none in order.
    let order = match (own(&[Moment::Before]), own(&[Moment::Pause, Moment::After])) {
        (Some(_), Some(step)) => Some((ATOMICITY_VIOLATION, "another thread between two uses of", step)),
        (Some(step), None) | (None, Some(step)) if uses.only_where_passing(&LOCKS).is_some() => {
            Some((ATOMICITY_VIOLATION, "another thread amid an update with", step))
        }
        (Some(step), None) | (None, Some(step)) => Some((ORDER_VIOLATION, "another thread too early at", step)),
        (None, None) => None,
    };
    kinds.extend(order.map(|(tag, what, step)| kind(tag, CONCLUDED, clue(what, &step.site))));
    let is_written = on_variable().any(|step| step.site.action == Action::Write);
    let unguarded = on_variable().find(|step| step.site.is_field_access() && !step.is_synchronized);
    if let Some(step) = unguarded.filter(|_| is_written && order.is_some()) {
        kinds.push(kind(DATA_RACE, CONCLUDED, clue("unsynchronised use of", &step.site)));
    }
    kinds
}

/// The kinds that the changed lines show.
fn kinds_in_change(record: &Record, uses: &ChangedUses) -> Vec<Evidence> {
    let lifecycle = uses.0.iter().find(|used| used.is_on_one_side && is_lifecycle(&used.clue.what));
    let unseen_write = uses.only_where_passing(&[rules::VOLATILE]);
    let unseen_write = unseen_write.filter(|_| record.is_race() || record.verdicts.buggy == Verdict::Hang);
    let found = [(THREAD_LIFECYCLE, lifecycle), (DATA_RACE, unseen_write.filter(|used| used.is_modifier))];
    Vec::from_iter(found.into_iter().filter_map(|(tag, used)| Some(kind(tag, used?.weight, used?.clue.clone()))))
}

/// What the lines of the telling changes use.
struct ChangedUses(Vec<ChangedUse>);

struct ChangedUse {
    clue: Clue,
    weight: f64,
    /// Whether the other end of the change has fewer such uses.
    is_on_one_side: bool,
    is_modifier: bool,
    /// Whether its file ran on several threads, or waited for one.
    is_among_threads: bool,
}

impl ChangedUses {
    fn of(changes: &[WeighedChange], observation: &Observation, files: &Versions<Tree>) -> Result<Self, GitError> {
        let mut uses = Vec::new();
        for side in Side::ALL {
            let mut own = Vec::new();
            for change in changes.iter().filter(|change| change.side == side) {
                for (version, lines) in [(side.base(), change.lines.old), (side.target(), change.lines.new)] {
                    own.extend(uses_of_lines(change, version, lines, observation, files)?);
                }
            }
            let count = |used: &ChangedUse, is_here: bool| {
                let is_alike = |it: &&ChangedUse| it.clue.what == used.clue.what && it.is_modifier == used.is_modifier;
                own.iter().filter(is_alike).filter(|it| (it.clue.version == used.clue.version) == is_here).count()
            };
            let sides: Vec<_> = own.iter().map(|used| count(used, true) > count(used, false)).collect();
            uses.extend(own.into_iter().zip(sides).map(|(used, is_on_one_side)| ChangedUse { is_on_one_side, ..used }));
        }
        Ok(Self(uses))
    }

    /// A use with one of these starts that a passing version has more of than its failing neighbour.
    fn only_where_passing(&self, starts: &[&str]) -> Option<&ChangedUse> {
        let gained = self.0.iter().filter(|used| used.is_on_one_side && !used.clue.version.has_bug());
        gained
            .filter(|used| starts.iter().any(|start| used.clue.what.starts_with(start)))
            .max_by_key(|it| it.is_modifier)
    }

    /// Whether a changed line deals with threads, or with state that threads share.
    fn concern_threads(&self) -> bool {
        let rule = rules::RULES.iter().find(|rule| rule.tag == rules::CONCURRENCY);
        // No bug comes of making a field volatile.
        self.0.iter().filter(|used| used.clue.what != rules::VOLATILE || !used.clue.version.has_bug()).any(|used| {
            let is_for_threads = rule.is_some_and(|rule| rule.weight(&used.clue.what) > 0.0);
            is_for_threads || used.is_among_threads && used.clue.what == rules::MUTABLE_FIELD
        })
    }
}

fn uses_of_lines(
    change: &WeighedChange,
    version: Version,
    lines: Lines,
    observation: &Observation,
    files: &Versions<Tree>,
) -> Result<Vec<ChangedUse>, GitError> {
    let path = &change.lines.path;
    let Some(run) = observation[version].files.get(path) else { return Ok(Vec::new()) };
    let used = |what: &str, line: u32, is_modifier: bool| ChangedUse {
        clue: Clue { source: change.source, what: what.into(), version, path: Some(path.clone()), line: Some(line) },
        weight: change.weight,
        is_on_one_side: false,
        is_modifier,
        is_among_threads: run.is_shared || run.uses.iter().any(|(_, what)| is_wait(what)),
    };
    let on_lines = run.uses.iter().filter(|(line, _)| lines.numbers().contains(line));
    let mut uses: Vec<_> = on_lines.map(|(line, what)| used(what, *line, false)).collect();
    for word in [rules::SYNCHRONIZED, rules::VOLATILE] {
        let count = count_modifier(word, files[version].get(path), lines)?;
        uses.extend((0..count).map(|_| used(word, lines.start, true)));
    }
    Ok(uses)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        dataset::catalogue,
        model::{CommitId, Mark, ReproductionKind},
    };

    #[test]
    fn one_pass_in_all_runs_does_not_show_that_timing_matters() {
        let depends = |failures_at_ric, is_ric_buggy: bool| {
            let mut record = catalogue::listed(String::new(), String::new(), CommitId([1; 20]), None, Vec::new());
            record.marks.push(Mark::Flaky);
            let mut natural = Versions::from_fn(|it| RunCounts { runs: 20, failures: 20 * u32::from(it.has_bug()) });
            natural.ric.failures = failures_at_ric;
            record.ric = if is_ric_buggy { record.buggy } else { CommitId([2; 20]) };
            natural.buggy = if is_ric_buggy { natural.ric } else { natural.buggy };
            let (kind, interleaving, stuck) = (ReproductionKind::Statistical, Vec::new(), Vec::new());
            record.reproduction =
                Some(Reproduction { kind, natural, scheduled: None, date: None, interleaving, stuck });
            depends_on_timing(&record)
        };
        assert_eq!([depends(19, false), depends(19, true), depends(18, false)], [false, false, true]);
    }

    #[test]
    fn a_signal_is_missed_only_by_another_thread_of_the_interleaving() {
        let site = |target: &str| Site {
            path: "A.java".into(),
            class: "A".into(),
            method: "run".into(),
            line: 1,
            action: Action::Call,
            target: target.into(),
        };
        let step = |thread: &str, moment, target| ThreadStep {
            thread: thread.into(),
            moment,
            site: site(target),
            is_synchronized: true,
        };
        let steps = [step("one", Moment::Pause, "A.f"), step("two", Moment::Meanwhile, "java.lang.Object.notifyAll")];
        let is_late = |thread: &str| {
            let (lock, path) = (Some("A@1".into()), "A.java".into());
            let waiter = StuckThread { thread: thread.into(), wait: Wait::Signal, lock, owner: None, path, line: 2 };
            is_late_for_signal(&waiter, &steps)
        };
        assert_eq!(["one", "two", "idle"].map(is_late), [true, false, false]);
    }

    #[test]
    fn a_volatile_field_concerns_threads_only_where_the_test_passes() {
        let concerns = |version| {
            let clue = Clue { version, ..failure_clue(rules::VOLATILE.into(), "A.java", 1) };
            let used =
                ChangedUse { clue, weight: 1.0, is_on_one_side: true, is_modifier: true, is_among_threads: false };
            ChangedUses(vec![used]).concern_threads()
        };
        assert_eq!([Version::Ric, Version::Rfc].map(concerns), [false, true]);
    }
}
