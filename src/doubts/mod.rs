//! Is it a regression? A test that passes, fails and passes again is not enough, so each doubt gets an experiment.
//!
//! | File | Asks |
//! |---|---|
//! | `cause` | Does rfc fix what ric broke? It moves each critical change to the other's version, by `transplant`. |
//! | `passes` | Does the test do the same at wc as at rfc, and always? |
//! | `intent` | Did ric's author change a test to expect this behaviour? |
//! | `faulty` | Which lines of buggy are at fault? |
//!
//! All of them build and run through a `Case`, and follow `lines` from one version to another.

mod case;
mod cause;
mod faulty;
mod intent;
mod lines;
mod passes;
mod transplant;

use self::case::Case;
use crate::{
    critical::CriticalError,
    model::{Checks, Control, FaultyLines, Finding, Mark, Record, Reduction, Side, Sides},
    package::Replay,
    probe::Executor,
};

/// The most lines that a fix's critical change may add and remove, if a study is to isolate it.
const LARGEST_FIX: u32 = 80;

/// What a record gains by being checked.
pub struct Checked {
    pub checks: Checks,
    pub faulty_lines: Vec<FaultyLines>,
}

/// Checks a regression. A change that has no reduction could not be reduced, and is taken whole.
pub fn check(
    replay: &Replay,
    reductions: &Sides<Reduction>,
    executor: &mut Executor,
    control: &Control,
) -> Result<Checked, CriticalError> {
    let control = &control.without_console();
    let case = &mut Case::new(replay, reductions, executor, control)?;
    let mut faulty = faulty::locate(case)?;
    // In this order, each tree is compiled from one that is near it.
    let mut findings = intent::check(case)?;
    let cause = cause::check(case, &faulty)?;
    if cause.doubt().is_some() {
        faulty.lines.retain(|lines| lines.of == Side::Rfc);
    }
    findings.insert(0, cause);
    findings.extend(passes::check(case, &faulty.lines)?);
    let fix = replay.record.critical.rfc.as_ref().map_or_else(|| case.critical(Side::Rfc).lines(), |it| it.lines);
    findings.extend(without_experiment(&replay.record, fix));
    Ok(Checked { checks: Checks { revision: Checks::REVISION, findings }, faulty_lines: faulty.lines })
}

/// What mining and the reductions have shown already.
fn without_experiment(record: &Record, lines_of_fix: u32) -> impl Iterator<Item = Finding> {
    let findings = [
        record.marks.contains(&Mark::ExpectationChanged).then_some(Finding::ExpectationChanged),
        (lines_of_fix > LARGEST_FIX).then_some(Finding::LargeFix { lines: lines_of_fix }),
        (!record.ric_exact).then_some(Finding::SeveralCandidates { commits: record.ric_candidates.len() as u32 }),
    ];
    findings.into_iter().flatten()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        dataset::catalogue,
        model::{CommitId, Doubt},
    };

    #[test]
    fn a_large_fix_a_flipped_expectation_and_several_candidates_are_doubts() {
        let doubts = |record: &Record, fix| Vec::from_iter(without_experiment(record, fix).filter_map(|it| it.doubt()));
        let commit = CommitId([1; 20]);
        let mut record = catalogue::listed(String::new(), String::new(), commit, Some(commit), Vec::new());
        assert_eq!(doubts(&record, LARGEST_FIX), []);
        record.marks.push(Mark::ExpectationChanged);
        record.ric_exact = false;
        assert_eq!(doubts(&record, LARGEST_FIX + 1), [Doubt::Deliberate, Doubt::Rewrite, Doubt::Inexact]);
    }
}
