//! Does rfc fix what ric broke?

use super::{
    case::Case,
    faulty::Faulty,
    transplant::{Extent, Transplant},
};
use crate::{
    java,
    model::{Finding, Mark, Side, Trial, Version},
    probe::ProbeError,
};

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
    Ok(if case.replay.record.marks.contains(&Mark::DifferentSignature) {
        Finding::FailureChanges { undoing_ric, fix_at_ric }
    } else if faulty.ric_lives_on {
        Finding::CauseLivesOn { undoing_ric, fix_at_ric }
    } else {
        Finding::CauseIsGone { undoing_ric, fix_at_ric }
    })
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
