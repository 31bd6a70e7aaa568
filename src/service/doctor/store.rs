//! Is the store whole, and does its index agree with it?

use std::collections::BTreeSet;

use super::{CheckResult, CheckState, DoctorMode, listed};
use crate::{
    model::Control,
    service::{Service, ServiceError, regressions::parse_query, snapshots},
    store::{REGRESSIONS, search::SearchRequest},
};

pub(super) fn contents(service: &Service, mode: DoctorMode, control: &Control) -> CheckResult {
    let Some(store) = service.existing_store()? else {
        return Ok((CheckState::Ok, format!("{} holds none yet", service.data().display())));
    };
    let examine = || -> Result<_, ServiceError> {
        let mut damage = store.damage(control)?;
        let mut snapshots = snapshots::list(service)?;
        snapshots.retain(|snapshot| !store.blobs().contains(snapshot.digest));
        damage.blobs.extend(snapshots.iter().map(|snapshot| snapshot.digest));
        Ok((damage, snapshots))
    };
    let (mut damage, mut snapshots) = examine()?;
    if damage.blobs.is_empty() {
        return Ok((CheckState::Ok, format!("its regressions and {} blobs are intact", damage.sound_blobs)));
    }
    let mut messages = vec![format!("blobs are damaged or missing ({})", damage.blobs.len())];
    if let DoctorMode::Repair(Some(backup)) = mode {
        messages.push(format!("the backup had {}", store.take_from(backup, &damage.blobs, control)?));
        (damage, snapshots) = examine()?;
        // A bundle that is back names contents which may be missing too.
        if store.take_from(backup, &damage.blobs, control)? > 0 {
            (damage, snapshots) = examine()?;
        }
    }
    let unreplayable: Vec<_> = damage.regressions.iter().filter(|(_, lacks)| **lacks).map(|(id, _)| id).collect();
    let has_any = !unreplayable.is_empty();
    let ids = listed(unreplayable.into_iter());
    if mode == DoctorMode::CheckOnly {
        messages.extend(has_any.then(|| format!("{ids} cannot be replayed")));
        messages.push("run `regminer doctor --repair`, with --from if you have a backup".into());
    } else {
        store.do_without(&damage)?;
        messages
            .extend(has_any.then(|| format!("{ids} will be mined again on first use, unless a package is imported")));
    }
    let names = listed(snapshots.iter().map(|snapshot| &snapshot.name));
    messages.extend((!snapshots.is_empty()).then(|| format!("import the file of the snapshot {names} again")));
    let is_repaired = mode != DoctorMode::CheckOnly && snapshots.is_empty();
    Ok((if is_repaired { CheckState::Repaired } else { CheckState::Problem }, messages.join("; ")))
}

pub(super) fn index(service: &Service, mode: DoctorMode) -> CheckResult {
    let Some(store) = service.existing_store()? else { return Ok((CheckState::Ok, "there is none yet".into())) };
    let everything = SearchRequest::all(parse_query("withdrawn:yes OR -withdrawn:yes")?);
    let stored = || -> Result<BTreeSet<_>, ServiceError> {
        store.iter(&REGRESSIONS, "").map(|row| Ok(row?.1.record.id)).collect()
    };
    // Another process may be adding or replacing regressions.
    let before = stored()?;
    let found = store.search(&everything);
    let after = stored()?;
    let agrees = found.is_ok_and(|found| {
        let ids = BTreeSet::from_iter(found.ids);
        ids.len() == found.total && (&before & &after).is_subset(&ids) && ids.is_subset(&(&before | &after))
    });
    Ok(match mode {
        _ if agrees => (CheckState::Ok, format!("it finds all {} regressions", after.len())),
        DoctorMode::CheckOnly => {
            (CheckState::Problem, "it does not agree with the store; run `regminer doctor --repair`".into())
        }
        DoctorMode::Repair(_) => store.reindex().map(|()| (CheckState::Repaired, "it has been rebuilt".into()))?,
    })
}
