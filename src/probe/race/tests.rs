//! The search and its acceptance, against a fake whose versions say under which delays they fail.

use std::collections::HashMap;

use super::{
    candidates::{Focus, Profile},
    explain::telling_steps,
    *,
};
use crate::{
    git::{File, Tree},
    jvm::{RunReport, VisitedSite},
    model::{Action, AnchoredSite, Delay, Moment, Schedule, Signature, Site, ThreadStep, Verdict, Version, Versions},
    probe::{ProbeError, Run, sites::CodeLines},
};

fn site(line: u32, action: Action, target: &str) -> Site {
    Site { path: "p/A.java".into(), line, class: "p.A".into(), method: "m".into(), action, target: target.into() }
}

fn anchored(site: &Site) -> AnchoredSite {
    AnchoredSite { site: site.clone(), context: Vec::new(), skipped: 0 }
}

fn delay(line: u32, millis: u32, hits: u32, threads: u32) -> Schedule {
    Schedule::of(Delay { site: anchored(&site(line, Action::Lock, "")), millis, hits, threads, partner: None })
}

fn failure(message: &str) -> Verdict {
    let signature = serde_json::json!({ "exception": "Error", "message": message, "frame": "p.T.t" });
    Verdict::Fail { signature: serde_json::from_value::<Signature>(signature).unwrap() }
}

/// The lines that have sites, and whether a delay makes the run with this number fail.
struct FakeVersion(&'static [u32], fn(&Delay, u32) -> bool);

const RACY: FakeVersion = FakeVersion(&[1, 2, 3], |delay, _| delay.site.site.line == 2);
const SOUND: FakeVersion = FakeVersion(&[1, 2, 3], |_, _| false);

#[derive(Default)]
struct FakeRunner {
    runs: u32,
    fails_only_cheaply: bool,
}

impl ScheduleRunner for FakeRunner {
    type Build = FakeVersion;

    fn run(&mut self, FakeVersion(lines, fails): &FakeVersion, schedule: &Schedule) -> Result<Run, ProbeError> {
        self.runs += 1;
        let delay = schedule.delay.as_ref().unwrap();
        let fires = lines.contains(&delay.site.site.line);
        let verdict =
            if fires && fails(delay, self.runs) { failure(&format!("was {}", self.runs)) } else { Verdict::Pass };
        Ok(Run {
            verdict,
            report: RunReport { delayed_millis: fires.then(|| delay.total_millis()), ..RunReport::default() },
        })
    }

    fn replay(&mut self, build: &FakeVersion, schedule: &Schedule) -> Result<Vec<Run>, ProbeError> {
        Ok(vec![self.run(if self.fails_only_cheaply { &SOUND } else { build }, schedule)?])
    }

    fn candidates(&mut self, build: &FakeVersion, _: Option<&Schedule>) -> Result<Candidates, ProbeError> {
        let schedules = build.0.iter().flat_map(|&line| [delay(line, 50, 3, 4), delay(line, 400, 1, 1)]);
        Ok(Candidates { schedules: schedules.collect(), change_concerns_threads: true })
    }
}

fn discovered(buggy: &FakeVersion, fixed: &FakeVersion, natural: Option<&Verdict>) -> Option<Schedule> {
    discover(&mut FakeRunner::default(), [buggy, fixed], natural).unwrap().map(|(exposure, _)| exposure.schedule)
}

#[test]
fn a_schedule_is_reduced_as_far_as_it_still_fails_every_time() {
    assert_eq!(discovered(&RACY, &SOUND, None), Some(delay(2, 50, 1, 1)));
    let needs_threads = FakeVersion(&[1], |delay, run| delay.threads > 1 || run % 7 != 0);
    assert_eq!(discovered(&needs_threads, &SOUND, None), Some(delay(1, 50, 1, 4)));
}

#[test]
fn a_smaller_schedule_that_has_passed_once_gets_no_second_try() {
    let lucky = FakeVersion(&[1], |delay, run| delay.threads > 1 || run != 6);
    assert_eq!(discovered(&lucky, &SOUND, None), Some(delay(1, 50, 1, 4)));
}

#[test]
fn a_race_that_mostly_fails_by_itself_keeps_its_whole_schedule() {
    let known = KnownRace { natural: Some(failure("was 0")), is_frequent: true, ..KnownRace::default() };
    let builds = Versions { wc: &SOUND, ric: &RACY, buggy: &RACY, rfc: &SOUND };
    let Ok(Acceptance::Accepted(measured)) = accept(&mut FakeRunner::default(), &builds, known) else { panic!() };
    assert_eq!(measured.buggy.scheduled.schedule, delay(2, 50, 3, 4));
}

#[test]
fn accepted_schedules_are_replayed_in_a_few_runs_and_must_still_hold() {
    let right = [&SOUND, &RACY, &RACY, &SOUND];
    let Acceptance::Accepted(measured) = acceptance(&mut FakeRunner::default(), right) else { panic!() };
    let accepted = Versions::from_fn(|version| measured[version].scheduled.clone());
    let replayed = |[wc, ric, buggy, rfc]: [&FakeVersion; 4], message: &str| {
        let mut runner = FakeRunner::default();
        let verdicts = Versions::from_fn(|version| if version.has_bug() { failure(message) } else { Verdict::Pass });
        let measured = replay_accepted(&mut runner, &Versions { wc, ric, buggy, rfc }, &accepted, &verdicts).unwrap();
        measured.map(|it| (runner.runs, it.buggy.scheduled.counts.failures))
    };
    assert_eq!(replayed(right, "was 0"), Some((7, 20)));
    assert_eq!(replayed(right, "could not bind"), None);
    assert_eq!(replayed([&SOUND, &SOUND, &RACY, &SOUND], "was 0"), None);
    assert_eq!(replayed([&SOUND, &RACY, &RACY, &RACY], "was 0"), None);
    // The schedule's line is not in wc.
    assert_eq!(replayed([&FakeVersion(&[7], |_, _| true), &RACY, &RACY, &SOUND], "was 0"), None);
    assert!(replayed([&FakeVersion(&[7], |_, _| false), &RACY, &RACY, &SOUND], "was 0").is_some());
}

#[test]
fn a_schedule_that_fails_often_gets_a_longer_pause() {
    let needs_time = FakeVersion(&[1], |delay, run| delay.hits == 3 && (delay.millis > 100 || run % 3 != 0));
    assert_eq!(discovered(&needs_time, &SOUND, Some(&failure("was 0"))), Some(delay(1, 200, 3, 4)));
}

#[test]
fn neither_chance_nor_another_failure_makes_a_schedule() {
    assert_eq!(discovered(&FakeVersion(&[1, 2, 3], |_, run| run % 5 != 0), &SOUND, None), None);
    assert!(discovered(&RACY, &SOUND, Some(&failure("was 12345"))).is_some());
    assert_eq!(discovered(&RACY, &SOUND, Some(&failure("could not bind"))), None);
}

#[test]
fn a_test_that_any_long_delay_fails_has_no_race_even_if_the_fix_is_faster() {
    let impatient = FakeVersion(&[1], |delay, _| delay.total_millis() >= 100);
    let faster = FakeVersion(&[1], |delay, _| delay.millis >= 100);
    assert_eq!(discovered(&impatient, &faster, None), None);
    // Its patience is more than a real race needs.
    assert!(discovered(&RACY, &faster, None).is_some());
}

#[test]
fn a_timeout_counts_only_if_our_delay_was_small_beside_it() {
    let is_found = |millis| {
        let case = serde_json::json!({ "status": "failed", "exception": "java.util.concurrent.TimeoutException" });
        let mut search = ScheduleSearch::new(vec![delay(1, 400, 1, 1)], None, SearchBudget::SMALL);
        while search.wanted().is_some() {
            let cases = vec![serde_json::from_value(case.clone()).unwrap()];
            let report = RunReport { cases, millis, delayed_millis: Some(400), ..RunReport::default() };
            search.report(&Run { verdict: failure(""), report });
        }
        search.take().is_some()
    };
    assert_eq!([is_found(500), is_found(5000)], [false, true]);
}

#[test]
fn a_search_keeps_to_its_budget() {
    let mut runner = FakeRunner::default();
    let candidates = (0..1000).map(|line| delay(line, 50, 3, 4)).collect();
    let mut search = ScheduleSearch::new(candidates, None, SearchBudget::SMALL);
    assert!(search.next_found(&mut runner, &SOUND).unwrap().is_none());
    assert_eq!(runner.runs, SearchBudget::SMALL.schedules);
}

fn acceptance(runner: &mut FakeRunner, [wc, ric, buggy, rfc]: [&FakeVersion; 4]) -> Acceptance {
    accept(
        runner,
        &Versions { wc, ric, buggy, rfc },
        KnownRace { natural: Some(failure("was 0")), ..KnownRace::default() },
    )
    .unwrap()
}

#[test]
fn a_version_where_the_schedule_does_not_fire_gets_a_search_of_its_own() {
    let moved = FakeVersion(&[7, 8], |delay, _| delay.site.site.line == 8);
    let rewritten = FakeVersion(&[9], |_, _| false);
    let accepted = acceptance(&mut FakeRunner::default(), [&rewritten, &moved, &RACY, &SOUND]);
    let Acceptance::Accepted(measured) = accepted else { panic!("it was not accepted") };
    let facts = |version: Version| {
        let it = &measured[version].scheduled;
        (it.schedule.sites().next().unwrap().line, it.counts.to_string(), it.fired, it.others_tried)
    };
    assert_eq!(facts(Version::Buggy), (2, "20 of 20".into(), true, 0));
    assert_eq!(facts(Version::Ric), (8, "20 of 20".into(), true, 0));
    assert_eq!(facts(Version::Rfc), (2, "0 of 7".into(), true, 0));
    assert_eq!(facts(Version::Wc), (8, "0 of 7".into(), false, 2));

    let rejected = acceptance(&mut FakeRunner::default(), [&moved, &RACY, &RACY, &SOUND]);
    assert!(matches!(rejected, Acceptance::Rejected(Version::Wc, _)));
}

#[test]
fn a_schedule_that_fails_after_the_fix_too_gives_way_to_one_that_does_not() {
    let two_races = FakeVersion(&[1, 2], |_, _| true);
    let one_left = FakeVersion(&[1, 2], |delay, _| delay.site.site.line == 1);
    let accepted = acceptance(&mut FakeRunner::default(), [&SOUND, &two_races, &two_races, &one_left]);
    assert!(matches!(accepted, Acceptance::Accepted(it) if it.buggy.scheduled.schedule == delay(2, 50, 1, 1)));
}

#[test]
fn a_reduction_that_turns_out_less_reliable_is_undone() {
    let needs_more = FakeVersion(&[1], |delay, run| delay.hits > 1 || run % 3 != 0);
    let racy = FakeVersion(&[1], |_, _| true);
    let accepted = acceptance(&mut FakeRunner::default(), [&SOUND, &needs_more, &racy, &SOUND]);
    assert!(matches!(accepted, Acceptance::Accepted(it) if it.ric.scheduled.schedule == delay(1, 50, 3, 4)));
}

#[test]
fn a_schedule_has_to_work_in_fresh_jvms() {
    let mut runner = FakeRunner { fails_only_cheaply: true, ..FakeRunner::default() };
    assert!(matches!(acceptance(&mut runner, [&SOUND, &RACY, &RACY, &SOUND]), Acceptance::Rejected(Version::Buggy, _)));
}

#[test]
fn a_patch_that_moves_the_race_is_caught_and_one_that_shares_a_race_with_the_fix_is_not() {
    let mut failure = failure("was 0");
    let Verdict::Fail { signature } = &mut failure else { unreachable!() };
    signature.frame = Some("p.A.beforeThePatch".into());
    let known = Exposure { schedule: delay(2, 50, 1, 1), failure, delayed_millis: 50 };
    let moved = FakeVersion(&[7, 8], |delay, _| delay.site.site.line == 8);
    let is_caught = |fixed| unique_to(&mut FakeRunner::default(), [&moved, fixed], &known).unwrap().is_some();
    assert_eq!([is_caught(&SOUND), is_caught(&moved)], [true, false]);
}

#[test]
fn a_pass_of_edited_code_counts_only_if_the_schedule_fired_or_a_search_finds_nothing() {
    let known = Exposure { schedule: delay(2, 50, 1, 1), failure: failure("was 0"), delayed_millis: 50 };
    let passes = |edited: FakeVersion| {
        let runner = &mut FakeRunner::default();
        let run = runner.run(&edited, &known.schedule).unwrap();
        verdict_of_edited(runner, &edited, &known, &run).unwrap().is_pass()
    };
    let versions = [SOUND, FakeVersion(&[7], |_, _| false), FakeVersion(&[7], |_, _| true)];
    assert_eq!(versions.map(passes), [true, true, false]);
}

#[test]
fn shared_fields_near_the_change_come_first_and_constants_never() {
    let text = |third: &str| {
        format!("class A {{\nvoid m() {{\n{third}\nc();\n}}\n{}void n() {{\nd();\n}} }}", "\n".repeat(20))
    };
    let tree = |third| Tree::from_iter([("p/A.java", File::of(text(third)))]);
    let sources = HashMap::from([("p/A.java".to_owned(), CodeLines::of(text("x++;").as_bytes()))]);
    let far = |action, target| Site { method: "n".into(), ..site(27, action, target) };
    let visits = [
        (far(Action::Call, "p.A.d"), vec![1]),
        (far(Action::Lock, ""), vec![1]),
        (site(4, Action::Call, "p.A.c"), vec![0]),
        (site(3, Action::Read, "p.A.LIMIT"), vec![0, 1]),
        (site(3, Action::Write, "p.A.x"), vec![0, 1]),
    ];
    let visits = visits.map(|(site, threads)| VisitedSite {
        threads: threads.into_iter().map(|thread| (thread, vec![0])).collect(),
        site,
        hits: 1,
        was_unlocked: true,
    });
    let focus = Focus::of(&[CodeChange { old: tree("x++;"), new: tree("x += 2;") }], &sources).unwrap();
    let candidates = Profile::new(&visits, &focus).candidates(None, anchored);
    let usual = candidates.schedules.iter().flat_map(|it| &it.delay).filter(|delay| delay.hits == 3);
    let order = Vec::from_iter(usual.map(|delay| delay.site.site.operation()));
    assert_eq!(order, ["writes A.x", "calls A.c", "takes a lock in n"]);
    assert!(candidates.change_concerns_threads);
    assert!(candidates.schedules.iter().any(|schedule| schedule.sites().count() == 2));
    assert!(!Profile::new(&visits[..3], &focus).candidates(None, anchored).change_concerns_threads);
}

#[test]
fn each_thread_gets_a_detour_and_a_pair_begins_where_a_method_takes_its_lock_again() {
    let lock = |line, method: &str, thread| VisitedSite {
        site: Site { method: method.into(), ..site(line, Action::Lock, "") },
        threads: [(thread, vec![0])].into(),
        hits: 1,
        was_unlocked: true,
    };
    let visits = [lock(1, "m", 0), lock(2, "n", 0), lock(3, "n", 0), lock(4, "o", 1)];
    let focus = Focus::default();
    let profile = Profile::new(&visits, &focus);
    let detours = profile.detours(None, anchored);
    assert_eq!(Vec::from_iter(detours.iter().flat_map(Schedule::sites).map(|site| site.line)), [1, 4]);
    let schedules = profile.candidates(None, anchored).schedules;
    let first_pair = schedules.iter().find(|schedule| schedule.sites().count() == 2).unwrap();
    assert_eq!(Vec::from_iter(first_pair.sites().map(|site| site.line)), [3, 4]);
}

#[test]
fn an_interleaving_keeps_to_the_variable_that_the_threads_share() {
    let steps = |thread: &str, moment, sites: &[(Action, &str)]| {
        let step = |&(action, target): &(Action, &str)| ThreadStep {
            thread: thread.into(),
            moment,
            site: site(1, action, target),
            is_synchronized: false,
        };
        Vec::from_iter(sites.iter().map(step))
    };
    let before = steps("one", Moment::Before, &[(Action::Read, "p.A.x"), (Action::Read, "p.A.LIMIT")]);
    let others = [(Action::Read, "p.A.LIMIT"), (Action::Write, "p.A.x"), (Action::Write, "p.A.y")];
    let mut after = steps("one", Moment::After, &[(Action::Read, "p.A.LIMIT"), (Action::Write, "p.A.x")]);
    after[0].moment = Moment::Pause;
    let told = telling_steps(&before, &steps("two", Moment::Meanwhile, &others), &after);
    assert_eq!(
        Vec::from_iter(told.iter().map(ThreadStep::to_string)),
        ["one reads A.x", "one is paused before it reads A.LIMIT", "Meanwhile, two writes A.x", "Then one writes A.x"]
    );
}
