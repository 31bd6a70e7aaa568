//! The first use of a catalogued regression: its project is cloned, and its four versions are confirmed.

use super::{Service, ServiceError, error::VerificationError, locks, regressions, sources};
use crate::{
    dataset::catalogue,
    git::Repo,
    mine::{ConfirmingRuns, EntryCheck, Mining, Options, Rigour, verify_entry},
    model::{
        CandidateReport, CommitId, Control, ErrorKind, Mark, MaybeUnknown, Record, RegressionId, Status, StatusEvent,
        Versions,
    },
    store::{REGRESSIONS, StoredRegression},
};

/// What came of checking an entry.
enum EntryOutcome {
    /// The regression that it stands for, as it is stored now. It has no runs if its fix had to be mined.
    Found(Box<Record>, Option<Box<Versions<ConfirmingRuns>>>),
    Broken(String),
}

/// Gives the regression a bundle, unless it has one. Its id changes if mining puts its ric elsewhere. If its four versions
/// were confirmed as the entry names them, this gives their runs.
pub(super) fn verify_catalogued(
    service: &Service,
    id: RegressionId,
    rigour: Rigour,
    control: &Control,
) -> Result<Option<Versions<ConfirmingRuns>>, ServiceError> {
    if regressions::get(service, id)?.bundle.is_some() {
        return Ok(None);
    }
    let _lock = locks::acquire(service, id, control)?;
    let store = service.store()?;
    let stored = regressions::get(service, id)?;
    if stored.bundle.is_some() {
        return Ok(None);
    }
    let claimed = stored.record;
    if claimed.status == Status::Broken {
        return Err(VerificationError::Broken { id, reason: claimed.status_reason.unwrap_or_default() }.into());
    }
    control.note(format!("Verifying {id} by building it from {}; this is done once.", claimed.project));
    let (mut found, runs) = match check_entry(service, &claimed, rigour, control)? {
        EntryOutcome::Found(found, runs) => (*found, runs),
        EntryOutcome::Broken(reason) => {
            store.update_regression(id, |stored| stored.record.apply(StatusEvent::NotConfirmed(reason.clone())))?;
            return Err(VerificationError::Broken { id, reason }.into());
        }
    };
    if found.id != id {
        let ric = found.ric.short();
        let rfc = found.rfc.short();
        control.note(format!(
            "Its ric is {ric} and its rfc {rfc}, so it is now {}. The old id still leads to it.",
            found.id
        ));
    }
    // Tags without evidence are the catalogue's own word.
    if claimed.evidence.is_empty() {
        found.tags.extend(claimed.tags.iter().filter(|tag| !found.tags.contains(tag)).cloned().collect::<Vec<_>>());
    }
    store.put_regression(&found, None, None, Some(id).filter(|id| *id != found.id).as_slice())?;
    Ok(runs.map(|runs| *runs))
}

/// Lets the next use of a catalogued regression try again, if an earlier one marked it as broken.
pub(super) fn reopen(service: &Service, id: RegressionId) -> Result<(), ServiceError> {
    let StoredRegression { record, bundle, .. } = regressions::get(service, id)?;
    if bundle.is_none() && record.status == Status::Broken {
        service.store()?.update_regression(record.id, |stored| stored.record.apply(StatusEvent::Reopened))?;
    }
    Ok(())
}

/// Lets a mined regression take the place of the row that listed its fix without a ric.
pub(super) fn replace_listed(service: &Service, mined: &Record) -> Result<(), ServiceError> {
    let store = service.store()?;
    let id = RegressionId::of(mined.rfc, CommitId::UNKNOWN);
    if store.get(&REGRESSIONS, id)?.is_some_and(|listed| catalogue::means(&listed.record, mined)) {
        store.put_regression(mined, None, None, &[id])?;
    }
    Ok(())
}

fn check_entry(
    service: &Service,
    entry: &Record,
    rigour: Rigour,
    control: &Control,
) -> Result<EntryOutcome, ServiceError> {
    if entry.marks.contains(&Mark::ModelWrittenTest) {
        let reason = "a model wrote its test, so the test is not in the project; import its package";
        return Ok(EntryOutcome::Broken(reason.into()));
    }
    let mut repo = sources::clone_of(service, entry.repository.as_deref(), &entry.project, control)?;
    // A mirror's folder and remote must not rename the project, as its bug numbers go by that name.
    repo.project = entry.project.clone();
    repo.url = entry.repository.clone().or(repo.url);
    match verify_entry(entry, rigour, &repo, &service.engine()?, &service.store()?, control)? {
        EntryCheck::Confirmed(runs) => {
            Ok(EntryOutcome::Found(regressions::get(service, entry.id)?.record.into(), Some(runs)))
        }
        EntryCheck::FailsOtherwise(difference) => Ok(EntryOutcome::Broken(difference)),
        EntryCheck::StayedHidden(version) => Err(VerificationError::Inconclusive { id: entry.id, version }.into()),
        EntryCheck::NotConfirmed => mine_fix_of(service, entry, repo, control),
    }
}

/// Mines the fix of an entry that does not say where its tests broke, or is wrong about it.
fn mine_fix_of(service: &Service, entry: &Record, repo: Repo, control: &Control) -> Result<EntryOutcome, ServiceError> {
    let fixes = vec![entry.rfc.to_string()];
    let mining = match Mining::new(repo, Options { fixes, expected_tests: entry.tests.clone(), ..Options::default() }) {
        Err(error) if error.kind() == ErrorKind::BadInput => return Ok(EntryOutcome::Broken(error.to_string())),
        mining => mining?,
    };
    let tally = mining.run(&service.engine()?, &service.store()?, control)?;
    let found = tally.regressions.iter().map(|&id| regressions::get(service, id).map(|stored| stored.record));
    let found = found.collect::<Result<Vec<_>, _>>()?;
    let meant = found.iter().filter(|record| catalogue::means(entry, record));
    Ok(match (meant.min_by_key(|record| record.id != entry.id), found.first()) {
        (Some(record), _) => EntryOutcome::Found(record.clone().into(), None),
        (None, Some(other)) => {
            EntryOutcome::Broken(format!("its fix belongs to another regression, {}, with other tests", other.id))
        }
        (None, None) => {
            EntryOutcome::Broken(tally.reports.first().and_then(why_dropped).unwrap_or("no test shows its fix".into()))
        }
    })
}

fn why_dropped(report: &CandidateReport) -> Option<String> {
    let furthest = report.drop_reason()?;
    let detail = report.drop_detail().and_then(|detail| detail.lines().next()).map(|line| format!(" ({line})"));
    Some(format!("{}{}", furthest.describe(), detail.unwrap_or_default()))
}
