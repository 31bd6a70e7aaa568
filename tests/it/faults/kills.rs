//! `kill -9` in mid-work, at seeded moments. `REGMINER_KILLS` says how often each kind of work is killed.
//!
//! No moment is a time. Work that runs Java is killed while it stands at a gate. Work that only writes is too quick for
//! that, so `strace` kills it as it is about to make one of its system calls.

use std::fs;

use fastrand::Rng;
use rustix::process::Signal;
use serde_json::Value;

use super::{doctor, gated};
use crate::support::{Gate, Regminer, calculator, descendants, eventually};

/// For each round, one of so many moments.
fn seeded_moments(moments: usize) -> impl Iterator<Item = usize> {
    let rounds = std::env::var("REGMINER_KILLS").map_or(1, |rounds| rounds.parse().unwrap());
    let mut random = Rng::with_seed(9);
    (0..rounds).map(move |_| random.usize(..moments))
}

/// Runs a command to its end, and gives what it prints and how many gates it passes.
fn counting_gates(regminer: &Regminer, args: &[&str]) -> (Value, usize) {
    let mut gates = 0;
    let run = regminer.start(args).finish_with(|gate| {
        gates += 1;
        gate.open();
    });
    (run.exits(0).json(), gates)
}

/// Nothing that the command started outlives it, and the store stays sound.
fn kill_after_gates(regminer: &Regminer, args: &[&str], gates: usize) {
    let mut command = regminer.start(args);
    command.hold_after(gates);
    let started = descendants(command.id());
    let is_alive = |process| fs::read(format!("/proc/{process}/cmdline")).is_ok_and(|line| !line.is_empty());
    assert!(started.iter().any(is_alive));
    assert_eq!(command.end_by(Signal::KILL).code, None, "it had ended by itself");
    eventually(|| (!started.iter().any(is_alive)).then_some(()));
    doctor(regminer, &[], 0);
}

/// A system call by which the main thread makes a write last.
#[derive(Debug)]
struct SystemCall {
    name: String,
    /// Among the calls of its name, from 1.
    number: usize,
}

impl SystemCall {
    /// Runs a command to its end. Its last call is the one that flushes its transaction to the disk.
    fn all_of(regminer: &Regminer, args: &[&str]) -> Vec<Self> {
        regminer.run_after(r#"set -- strace -o calls -e trace=fsync,fdatasync,/^rename "$@""#, args).exits(0);
        let trace = fs::read_to_string(regminer.path("calls")).unwrap();
        let names: Vec<_> = trace.lines().filter_map(|line| Some(line.split_once('(')?.0)).collect();
        let flush = names.iter().rposition(|name| *name == "fdatasync").expect("it flushes the store");
        let number = |at: usize| names[..=at].iter().filter(|name| **name == names[at]).count();
        (0..=flush).map(|at| Self { name: names[at].to_owned(), number: number(at) }).collect()
    }

    /// The last call, and then a seeded one for each round.
    fn chosen(calls: &[Self]) -> impl Iterator<Item = &Self> {
        calls.last().into_iter().chain(seeded_moments(calls.len() - 1).map(|at| &calls[at]))
    }

    /// Kills a command that is about to make this call. The store stays sound.
    fn kill(&self, regminer: &Regminer, args: &[&str]) {
        let Self { name, number } = self;
        let strace = format!(r#"set -- strace -e trace={name} -e inject={name}:signal=KILL:when={number} "$@""#);
        let run = regminer.run_after(&strace, args).says("killed by SIGKILL");
        assert_eq!(run.stdout, "", "it had answered before {self:?}");
        doctor(regminer, &[], 0);
    }
}

#[test]
fn mining_and_reduction_that_are_killed_and_repeated_end_as_unbroken_runs() {
    let project = gated().project;
    let unbroken = Regminer::new();
    let mine = ["mine", project.source()];
    let (mined, gates_of_mining) = counting_gates(&unbroken, &mine);
    let dump_after_mining = unbroken.dump("");
    let id = mined["regressions"][0]["id"].as_str().unwrap();
    let reduce = ["critical", id];
    let (reduced, gates_of_reduction) = counting_gates(&unbroken, &reduce);

    for (in_mining, in_reduction) in seeded_moments(gates_of_mining).zip(seeded_moments(gates_of_reduction)) {
        let regminer = Regminer::new();
        let finish = |args: &[&str]| regminer.start(args).finish_with(Gate::open).exits(0).json();

        kill_after_gates(&regminer, &mine, in_mining);
        assert_eq!(regminer.total(""), 0, "mining was done after {in_mining} gates");
        finish(&mine);
        assert_eq!(regminer.dump(""), dump_after_mining, "killed after {in_mining} gates");

        kill_after_gates(&regminer, &reduce, in_reduction);
        assert_eq!(regminer.dump(""), dump_after_mining, "the reduction was done after {in_reduction} gates");
        assert_eq!(finish(&reduce), reduced, "killed after {in_reduction} gates");
        assert_eq!(regminer.dump(""), unbroken.dump(""), "killed after {in_reduction} gates");
    }
}

#[test]
fn an_import_that_is_killed_is_there_whole_or_not_at_all() {
    let unbroken = calculator().packed("CalcTest", "bug.tar.zst");
    let import = ["import", &unbroken.path("bug.tar.zst")];
    let calls = SystemCall::all_of(&unbroken, &import);
    let whole = unbroken.dump("");
    for (round, call) in SystemCall::chosen(&calls).enumerate() {
        let regminer = Regminer::new();
        call.kill(&regminer, &import);
        let found = if regminer.total("") == 0 { Vec::new() } else { regminer.dump("") };
        // Only at the last call has the transaction been written.
        assert_eq!(found, if round == 0 { &whole[..] } else { &[] }, "{call:?}");
        regminer.json(&import);
        assert_eq!(regminer.dump(""), whole, "{call:?}");
    }
}

#[test]
fn no_acknowledged_annotation_is_lost_to_a_later_kill() {
    let regminer = calculator().copy();
    let id = calculator().id("CalcTest");
    let annotate = ["annotate", &id, "--author", "tester", "--comment"];
    let mut acknowledged = vec!["first".to_owned(), "second".to_owned()];
    // Opening a store takes other calls after a write than after a read, so each traced command follows a write.
    regminer.json(&[&annotate[..], &["first"]].concat());
    let calls = SystemCall::all_of(&regminer, &[&annotate[..], &["second"]].concat());
    for (round, call) in SystemCall::chosen(&calls).enumerate() {
        let comment = format!("round{round}");
        regminer.json(&[&annotate[..], &[&comment]].concat());
        acknowledged.push(comment);
        call.kill(&regminer, &[&annotate[..], &["killed"]].concat());
        for comment in &acknowledged {
            assert_eq!(regminer.total(&format!("comment:{comment}")), 1, "{comment} after {call:?}");
        }
    }
}
