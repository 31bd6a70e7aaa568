//! Does rfc fix what ric broke?

use super::{
    case::Case,
    faulty::Faulty,
    transplant::{Extent, Transplant},
};
use crate::{
    java,
    model::{Finding, Mark, Record, Side, Trial, Version},
    probe::ProbeError,
};

/// An assertion's message with one of these would be the same whatever had gone wrong.
const EMPTY_WORDS: [&str; 6] = ["<true>", "<false>", "<null>", "[true]", "[false]", "nothing was thrown"];

pub(super) fn check(case: &mut Case, faulty: &Faulty) -> Result<Finding, ProbeError> {
    for side in Side::ALL {
        if !case.critical(side).is_reduced && has_no_effect(case, side)? {
            let sources = |version| case.replay.migrated(version).filter(java::is_test_path);
            let is_migrated_alike = sources(side.base()) == sources(side.target());
            return Ok(match is_migrated_alike {
                true => Finding::ChangeHasNoEffect { of: side },
                false => Finding::MigrationHasEffect { of: side },
            });
        }
    }
    let Some(undoing_ric) = obstacle(case, Side::Ric)? else { return Ok(Finding::UndoingRicPasses) };
    let Some(fix_at_ric) = obstacle(case, Side::Rfc)? else { return Ok(Finding::FixPassesAtRic) };
    Ok(without_pass(&case.replay.record, faulty.ric_lives_on, [undoing_ric, fix_at_ric]))
}

/// What the failures and the changes say, where no experiment has given a pass.
fn without_pass(record: &Record, ric_lives_on: bool, [undoing_ric, fix_at_ric]: [Trial; 2]) -> Finding {
    let signatures = record.verdicts.ric.signature().zip(record.verdicts.buggy.signature());
    // The code that throws may have moved to another method.
    let has_same_message = signatures.is_some_and(|(ric, buggy)| {
        let is_telling = !ric.message.is_empty() && !EMPTY_WORDS.iter().any(|words| ric.message.contains(words));
        is_telling && (&ric.exception, &ric.message) == (&buggy.exception, &buggy.message)
    });
    let is_fixed_in_place =
        record.fixing.critical_methods.iter().any(|it| record.inducing.critical_methods.contains(it));
    if record.marks.contains(&Mark::DifferentSignature) && !has_same_message {
        Finding::FailureChanges { undoing_ric, fix_at_ric }
    } else if ric_lives_on {
        Finding::CauseLivesOn { undoing_ric, fix_at_ric }
    } else if has_same_message || is_fixed_in_place {
        Finding::CauseIsRewritten { undoing_ric, fix_at_ric }
    } else {
        Finding::CauseIsGone { undoing_ric, fix_at_ric }
    }
}

/// Whether the test still does what it does before a change, once the whole change is applied and nothing else differs.
fn has_no_effect(case: &mut Case, side: Side) -> Result<bool, ProbeError> {
    let files = case.files[side.target()].clone();
    Ok(case.verdict_with(side.base(), &files)?.is_some_and(|verdict| side.base().expects(&verdict)))
}

/// Undoes ric's critical change at buggy, or applies rfc's at ric. None if the test then passes.
fn obstacle(case: &mut Case, side: Side) -> Result<Option<Trial>, ProbeError> {
    let version = if side == Side::Ric { Version::Buggy } else { Version::Ric };
    let mut tried = case.files[version].clone();
    let mut trial = Trial::DoesNotApply;
    for extent in [Extent::Whole, Extent::WhatFits] {
        let transplant = Transplant::new(side, &case.files, &case.files[version]);
        let Some(files) = transplant.apply(&case.critical(side).changes, extent)? else { continue };
        if files == tried || files == case.files[version] {
            continue;
        }
        match case.verdict_with(version, &files)? {
            Some(verdict) if verdict.is_pass() => return Ok(None),
            Some(_) => return Ok(Some(Trial::StillFails)),
            None => trial = Trial::DoesNotCompile,
        }
        tried = files;
    }
    Ok(Some(trial))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        dataset::catalogue,
        model::{CommitId, Signature, Verdict},
    };

    #[test]
    fn rewritten_lines_are_no_doubt_under_a_telling_message_or_with_a_fix_in_their_method() {
        let is_doubt = |messages: [&str; 2], has_other_signature: bool, fixed_method: &str| {
            let commit = CommitId([1; 20]);
            let mut record = catalogue::listed(String::new(), String::new(), commit, Some(commit), Vec::new());
            [record.verdicts.ric, record.verdicts.buggy] = messages
                .map(|it| Verdict::Fail { signature: Signature { message: it.into(), ..Signature::default() } });
            record.marks.extend(has_other_signature.then_some(Mark::DifferentSignature));
            record.inducing.critical_methods = vec!["A.broken".into()];
            record.fixing.critical_methods = vec![fixed_method.into()];
            without_pass(&record, false, [Trial::DoesNotApply; 2]).doubt().is_some()
        };
        assert!(!is_doubt(["was:<7>"; 2], false, "A.other") && !is_doubt(["was:<7>"; 2], true, "A.other"));
        assert!(!is_doubt([""; 2], false, "A.broken"));
        assert!(is_doubt([""; 2], false, "A.other") && is_doubt(["was: <false>"; 2], false, "A.other"));
        assert!(is_doubt(["was:<7>", "was:<8>"], true, "A.broken"));
    }
}
