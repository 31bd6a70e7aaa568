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
    findings.extend(without_experiment(&replay.record));
    Ok(Checked { checks: Checks { revision: Checks::REVISION, findings }, faulty_lines: faulty.lines })
}

/// What mining and the reductions have shown already.
fn without_experiment(record: &Record) -> impl Iterator<Item = Finding> {
    let fix = record.critical.rfc.as_ref().map(|critical| critical.lines);
    let findings = [
        record.marks.contains(&Mark::ExpectationChanged).then_some(Finding::ExpectationChanged),
        fix.filter(|lines| *lines > LARGEST_FIX).map(|lines| Finding::LargeFix { lines }),
        (!record.ric_exact).then_some(Finding::SeveralCandidates { commits: record.ric_candidates.len() as u32 }),
    ];
    findings.into_iter().flatten()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        dataset::catalogue,
        model::{CommitId, Critical, Doubt},
    };

    #[test]
    fn a_large_fix_a_flipped_expectation_and_several_candidates_are_doubts() {
        let doubts = |record: &Record| Vec::from_iter(without_experiment(record).filter_map(|it| it.doubt()));
        let fix_of = |lines| Some(Critical { changes: Vec::new(), lines, minimal: true });
        let commit = CommitId([1; 20]);
        let mut record = catalogue::listed(String::new(), String::new(), commit, Some(commit), Vec::new());
        record.critical.rfc = fix_of(LARGEST_FIX);
        assert_eq!(doubts(&record), []);
        record.critical.rfc = fix_of(LARGEST_FIX + 1);
        record.marks.push(Mark::ExpectationChanged);
        record.ric_exact = false;
        assert_eq!(doubts(&record), [Doubt::Deliberate, Doubt::Rewrite, Doubt::Inexact]);
    }
}
