//! What did the threads do when the test failed? One recorded run tells the steps around a schedule's pause, and which
//! threads were left waiting.

use std::{iter, time::Duration};

use serde::{Deserialize, Serialize};

use crate::{
    build::Compiled,
    java::Name,
    jvm::{Case, CoverageKind, Frame, JvmKind, Pause, RunSpec, Visit, VisitedSite, WaitingThread},
    model::{Action, Control, Moment, Site, StuckThread, ThreadStep, Verdict, Version, Wait},
    probe::{Executor, Flakiness, Prepared, ProbeError, Timeouts, sites::ProductionSources},
};

/// Recording slows threads down, so a race may need several runs to show.
const ATTEMPTS: [JvmKind; 3] = [JvmKind::Resident, JvmKind::Resident, JvmKind::Fresh];
/// One without a schedule gets further runs, until all have taken this long.
const TIME_WITHOUT_SCHEDULE: Duration = Duration::from_secs(20);
const MAX_STEPS_MEANWHILE: usize = 4;
const MAX_STUCK_THREADS: usize = 8;
/// The methods of the JDK, by the ends of their names, from which a thread returns when it is signalled.
const WAITS_FOR_SIGNAL: [&str; 3] =
    ["java.lang.Object.wait", "$ConditionObject.await", "$ConditionObject.awaitUninterruptibly"];

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Explanation {
    pub interleaving: Vec<ThreadStep>,
    pub stuck: Vec<StuckThread>,
}

/// Runs the first test until it fails as `expected`. The explanation is empty if it does not.
pub fn explain(
    executor: &mut Executor,
    prepared: &Prepared,
    expected: &Verdict,
    control: &Control,
) -> Result<Explanation, ProbeError> {
    let hangs = *expected == Verdict::Hang;
    let limit = if hangs { Timeouts::KNOWN_HANG } else { Timeouts::recorded(&prepared.recipe) };
    let mut too_slow_in = None;
    let mut flakiness = Flakiness::NONE;
    if prepared.recipe.conditions.schedule.is_none() {
        flakiness.observe(expected);
    }
    let further = iter::repeat_n(JvmKind::Resident, flakiness.runs_allowed(Version::Buggy) as usize - 1);
    let mut time = Duration::ZERO;
    for (number, jvm) in ATTEMPTS.into_iter().chain(further).enumerate() {
        if too_slow_in == Some(jvm) || number >= ATTEMPTS.len() && time >= TIME_WITHOUT_SCHEDULE {
            continue;
        }
        let spec = RunSpec::new(jvm, limit).with_coverage(CoverageKind::Sites);
        let run = executor.run(prepared, &prepared.test_names()[..1], &spec, &control.without_console())?.remove(0);
        let threads = run.report.recording.as_ref().and_then(|recording| recording.threads.as_ref());
        if let Some(threads) = threads.filter(|_| run.verdict.fails_like(expected)) {
            let code = Code { production: ProductionSources::of(&prepared.tests), tests: &prepared.tests };
            let mut stuck =
                Vec::from_iter(threads.stuck.iter().filter_map(|thread| code.stuck(thread, &threads.sites)));
            stuck.extend(run.report.failures().find_map(|case| code.interrupted_wait(case)));
            let stories = threads.pauses.iter().map(|pause| code.interleaving(pause));
            // The first of the longest.
            let interleaving = stories.rev().max_by_key(Vec::len).unwrap_or_default();
            return Ok(Explanation { interleaving, stuck: in_order_of_cycles(stuck) });
        }
        time += run.report.total_time;
        too_slow_in = (run.verdict == Verdict::Hang && !hangs).then_some(jvm);
    }
    Ok(Explanation::default())
}

struct Code<'a> {
    production: ProductionSources<'a>,
    tests: &'a Compiled,
}

impl Code<'_> {
    fn stuck(&self, waiting: &WaitingThread, sites: &[VisitedSite]) -> Option<StuckThread> {
        let WaitingThread { thread, lock, owner, is_deadlocked, frames } = waiting;
        let in_tests = |class: &str| {
            let mut units = self.tests.units.iter();
            units.find(|(_, unit)| unit.classes.iter().any(|own| own.info.name == class)).map(|(path, _)| &**path)
        };
        let source = |class: &str| self.production.get(class).map(|(path, _)| path).or_else(|| in_tests(class));
        let (depth, path) = frames.iter().enumerate().find_map(|(depth, it)| Some((depth, source(&it.class)?)))?;
        // A queue or a join waits for a signal too, but not for one of the project's.
        let called = depth.checked_sub(1).map(|callee| format!("{}.{}", frames[callee].class, frames[callee].method));
        let wait = match called {
            _ if *is_deadlocked => Wait::Deadlock,
            _ if owner.is_some() => Wait::Lock,
            Some(called) if is_wait_for_signal(&called) => Wait::Signal,
            _ => Wait::Other,
        };
        // The interpreter says that a thread which waits for a monitor is on the line after that.
        let Frame { class, method, line } = &frames[depth];
        let locks = sites.iter().map(|visited| &visited.site).filter(|site| site.action == Action::Lock && depth == 0);
        let own = locks.filter(|site| site.class == *class && site.method == *method && site.line <= *line);
        let line = own.map(|site| site.line).max().unwrap_or(*line);
        Some(StuckThread {
            thread: thread.clone(),
            wait,
            lock: lock.clone(),
            owner: owner.clone(),
            path: path.into(),
            line,
        })
    }

    /// A framework's timeout interrupts the test's thread, so only the failure still tells where it waited.
    fn interrupted_wait(&self, case: &Case) -> Option<StuckThread> {
        let source = |frame: &String| Some(self.production.get(frame.rsplit_once('.')?.0)?.0);
        let (depth, path) = case.frames.iter().enumerate().find_map(|(depth, frame)| Some((depth, source(frame)?)))?;
        let waits = case.is_timeout() && is_wait_for_signal(&case.frames[depth.checked_sub(1)?]);
        let in_trace = case.trace.split_once(&format!("{}(", case.frames[depth]))?.1;
        let line = in_trace.split([':', ')']).nth(1)?.parse().ok().filter(|_| waits)?;
        Some(StuckThread {
            thread: "main".into(),
            wait: Wait::Signal,
            lock: None,
            owner: None,
            path: path.into(),
            line,
        })
    }

    fn interleaving(&self, pause: &Pause) -> Vec<ThreadStep> {
        let before = self.steps(&pause.before, Moment::Before);
        let meanwhile = self.steps(&pause.meanwhile, Moment::Meanwhile);
        let mut after = self.steps(&pause.after, Moment::After);
        let Some(first) = after.first_mut() else { return Vec::new() };
        first.moment = Moment::Pause;
        telling_steps(&before, &meanwhile, &after)
    }

    /// The visits of production code.
    fn steps(&self, visits: &[Visit], moment: Moment) -> Vec<ThreadStep> {
        let mut steps = Vec::<ThreadStep>::new();
        for Visit { thread, site, holds_lock } in visits {
            let Some((path, _)) = self.production.get(&site.class) else { continue };
            let mut site = Site { path: path.into(), ..site.clone() };
            // The compiler's accessor of a private field has no line of its own.
            if site.method.starts_with("access$") {
                let call = steps.iter().rfind(|step| step.thread == *thread && step.site.member() == site.method);
                let Some(ThreadStep { site: call, .. }) = call.filter(|_| site.is_field_access()) else { continue };
                site = Site { action: site.action, target: site.target, ..call.clone() };
            }
            let is_synchronized = *holds_lock || self.is_safe_field(&site);
            steps.push(ThreadStep { thread: thread.clone(), moment, site, is_synchronized });
        }
        steps
    }

    fn is_safe_field(&self, site: &Site) -> bool {
        let mut classes = iter::successors(self.tests.class(Name::of(site.owner())), |class| {
            self.tests.class(Name::of(class.info.supertypes.first()?))
        });
        let field = classes.find_map(|class| class.info.fields.iter().find(|field| *field.name == *site.member()));
        site.is_field_access() && field.is_some_and(|field| field.is_volatile || field.is_final)
    }
}

fn is_wait_for_signal(method: &str) -> bool {
    WAITS_FOR_SIGNAL.iter().any(|end| method.ends_with(end))
}

/// Of all that happened around a pause, what the threads did to one variable that they share, and their signals. If
/// they share none, how they synchronised. `after` begins with the pause.
pub(super) fn telling_steps(before: &[ThreadStep], meanwhile: &[ThreadStep], after: &[ThreadStep]) -> Vec<ThreadStep> {
    let before = Vec::from_iter(before.iter().filter(|step| step.site.method != "<init>"));
    let conflict = |own: &ThreadStep| {
        let variable = own.site.variable()?;
        let on_it = |step: &&ThreadStep| step.site.variable() == Some(variable);
        let is_changed =
            before.iter().copied().chain(meanwhile).chain(after).filter(on_it).any(|it| it.site.may_change());
        let others = || meanwhile.iter().filter(on_it);
        let rival = others().find(|step| step.site.may_change()).or_else(|| others().next())?;
        is_changed.then(|| (variable.to_owned(), rival))
    };
    let conflict = after.iter().chain(before.iter().rev().copied()).find_map(conflict);
    let rival =
        conflict.as_ref().map(|(_, rival)| *rival).or_else(|| meanwhile.iter().find(|it| it.site.synchronizes()));
    let matters = |step: &&ThreadStep| match &conflict {
        Some((variable, _)) => step.site.variable() == Some(variable) || step.site.is_signal(),
        None => step.site.synchronizes() && step.site.action != Action::Unlock,
    };
    let by_rival = meanwhile.iter().filter(|step| rival.is_some_and(|rival| rival.thread == step.thread));
    // What it did last is what let the paused thread go wrong.
    let by_rival = Vec::from_iter(by_rival.filter(matters));
    let mut steps = Vec::from_iter(before.iter().copied().rfind(matters));
    steps.push(&after[0]);
    steps.extend(&by_rival[by_rival.len().saturating_sub(MAX_STEPS_MEANWHILE)..]);
    let changes = |step: &&ThreadStep| matters(step) && (step.site.may_change() || conflict.is_none());
    match after.iter().position(|step| changes(&step)).or_else(|| after.iter().position(|step| matters(&step))) {
        Some(place) if place > 0 => steps.push(&after[place]),
        _ => {}
    }
    let signal = after.iter().find(|step| step.site.is_signal());
    steps.extend(signal.filter(|signal| !steps.contains(signal)));
    steps.into_iter().cloned().collect()
}

/// Puts the threads of deadlocks first, each followed by the owner of the lock that it waits for.
fn in_order_of_cycles(mut threads: Vec<StuckThread>) -> Vec<StuckThread> {
    threads.sort_by(|a, b| (a.wait, &a.thread).cmp(&(b.wait, &b.thread)));
    let mut ordered = Vec::<StuckThread>::new();
    while !threads.is_empty() && ordered.len() < MAX_STUCK_THREADS {
        let owner = ordered.last().filter(|last| last.wait == Wait::Deadlock).and_then(|last| last.owner.as_ref());
        let next = threads.iter().position(|thread| Some(&thread.thread) == owner);
        ordered.push(threads.remove(next.unwrap_or(0)));
    }
    ordered
}
