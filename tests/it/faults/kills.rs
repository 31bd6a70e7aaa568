//! `kill -9` at seeded moments. `REGMINER_KILLS` says how often each kind of work is killed.

use std::{
    fs,
    process::Stdio,
    thread,
    time::{Duration, Instant},
};

use fastrand::Rng;

use super::{descendants, doctor};
use crate::support::{Regminer, calculator};

/// Each with the share of the work's time after which it is killed.
fn rounds() -> impl Iterator<Item = (usize, f64)> {
    let (count, mut random) = (std::env::var("REGMINER_KILLS").map_or(1, |it| it.parse().unwrap()), Rng::with_seed(9));
    (0..count).map(move |round| (round, random.f64()))
}

/// Quick work is also killed well after its end, and then once more before it.
fn with_a_late_round() -> impl Iterator<Item = (usize, f64)> {
    rounds().map(|(_, share)| share).chain([4.0, 0.4]).enumerate()
}

fn timed(regminer: &Regminer, args: &[&str]) -> Duration {
    let start = Instant::now();
    regminer.json(args);
    start.elapsed()
}

/// Whether the command had ended well by then. Nothing that it started outlives it, and the store stays sound.
fn kill_after(regminer: &Regminer, args: &[&str], time: Duration) -> bool {
    let mut child = regminer.command(args).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    thread::sleep(time);
    let mut started = descendants(&child.id().to_string());
    child.kill().unwrap();
    let (is_acknowledged, patience) = (child.wait().unwrap().success(), Instant::now() + Duration::from_secs(60));
    while !started.is_empty() {
        started.retain(|id| fs::read(format!("/proc/{id}/cmdline")).is_ok_and(|line| !line.is_empty()));
        assert!(Instant::now() < patience, "{started:?} outlive {args:?}");
        thread::sleep(Duration::from_millis(10));
    }
    doctor(regminer, &[], 0);
    is_acknowledged
}

#[test]
fn mining_that_is_killed_and_resumed_ends_as_an_unbroken_run() {
    let (unbroken, mine) = (Regminer::new(), ["mine", calculator().repository.to_str().unwrap()]);
    let time = timed(&unbroken, &mine);
    for (round, share) in rounds() {
        let regminer = Regminer::new();
        kill_after(&regminer, &mine, time.mul_f64(share));
        regminer.json(&mine);
        assert_eq!(regminer.dump(""), unbroken.dump(""), "round {round}");
    }
}

#[test]
fn an_import_that_is_killed_is_there_whole_or_not_at_all() {
    let (source, unbroken) = (calculator().copy(), Regminer::new());
    let file = source.path("bug.tar.zst");
    source.json(&["pack", &calculator().id("CalcTest"), "-o", &file]);
    let time = timed(&unbroken, &["import", &file]);
    for (round, share) in with_a_late_round() {
        let regminer = Regminer::new();
        let is_acknowledged = kill_after(&regminer, &["import", &file], time.mul_f64(1.2 * share));
        let found = if regminer.total("") == 0 { Vec::new() } else { regminer.dump("") };
        assert!(found == unbroken.dump("") || found.is_empty() && !is_acknowledged, "round {round}");
        regminer.json(&["import", &file]);
        assert_eq!(regminer.dump(""), unbroken.dump(""), "round {round}");
    }
}

#[test]
fn no_acknowledged_annotation_is_lost_to_a_later_kill() {
    let (regminer, id) = (calculator().copy(), calculator().id("CalcTest"));
    let time = timed(&regminer, &["annotate", &id, "--author", "tester", "--comment", "first"]);
    let mut acknowledged = vec!["first".to_owned()];
    for (round, share) in with_a_late_round() {
        let comment = format!("round{round}");
        let annotate = ["annotate", &id, "--author", "tester", "--comment", &comment];
        acknowledged.extend(kill_after(&regminer, &annotate, time.mul_f64(1.5 * share)).then_some(comment));
        for comment in &acknowledged {
            assert_eq!(regminer.total(&format!("comment:{comment}")), 1, "{comment}");
        }
    }
}

#[test]
fn a_reduction_that_is_killed_gives_the_same_result_next_time() {
    let (unbroken, id) = (calculator().copy(), calculator().id("CalcTest"));
    let time = timed(&unbroken, &["critical", &id]);
    for (round, share) in rounds() {
        let regminer = calculator().copy();
        kill_after(&regminer, &["critical", &id], time.mul_f64(share));
        assert_eq!(regminer.json(&["critical", &id]), unbroken.json(&["critical", &id]), "round {round}");
        assert_eq!(regminer.dump(""), unbroken.dump(""), "round {round}");
    }
}
