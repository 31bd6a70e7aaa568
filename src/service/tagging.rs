//! A regression's tags, from what its tests run and from its critical changes.

use super::{Service, ServiceError, locks, regressions, replay};
use crate::{
    java,
    model::{Control, Versions},
    package::Replay,
    probe::{Compile, EngineChoice, Executor, ProbeError},
    store::{REGRESSIONS, StoredRegression, Table},
    tags::{self, Observation, Observed},
};

/// In its only row, the rules that all tags in the store have been brought up to.
const TAG_RULES: Table<String> = Table::new("tag-rules", 1);

/// What the tests ran at each version, if that has been observed.
pub fn observation(service: &Service, stored: &StoredRegression) -> Result<Option<Observation>, ServiceError> {
    stored.analysis.observation.map(|blob| Ok(service.store()?.blobs().get_json(blob)?)).transpose()
}

/// Computes a regression's tags, after observing its tests if that has not been done.
pub(super) fn retag(
    service: &Service,
    replay: &Replay,
    executor: &mut Executor,
    control: &Control,
) -> Result<StoredRegression, ServiceError> {
    let id = replay.record.id;
    let _lock = locks::acquire(service, format!("{id}-tags"), control)?;
    let observation = match observation(service, &regressions::get(service, id)?)? {
        Some(observation) => observation,
        None => Versions::try_from_fn(|version| {
            replay.provide_jars(version, &executor.engine)?;
            match executor.build(&replay.runnable(version), Compile::Transient, EngineChoice::Auto, control) {
                Ok(prepared) => tags::observe(executor, &prepared, &replay.record.verdicts[version], control),
                Err(error) => error.into_failure().map(|_| Observed::default()),
            }
        })?,
    };
    update_tags(service, replay, &observation)
}

/// Computes tags again from the stored observations, if the rules have changed since the store was last used. This runs
/// no test, and costs one look-up if they have not.
pub fn follow_rules(service: &Service, control: &Control) -> Result<(), ServiceError> {
    let Some(store) = service.existing_store()? else { return Ok(()) };
    let current = tags::current_rules();
    if store.get(&TAG_RULES, "")?.as_deref() == Some(current) {
        return Ok(());
    }
    for row in store.iter(&REGRESSIONS, "") {
        control.check()?;
        let (_, stored) = row?;
        if stored.analysis.observation.is_none() || stored.record.tag_rules.as_deref() == Some(current) {
            continue;
        }
        let id = stored.record.id;
        let update = || -> Result<_, ServiceError> {
            let _lock = locks::acquire(service, format!("{id}-tags"), control)?;
            let Some(seen) = observation(service, &stored)? else { return Ok(()) };
            update_tags(service, &replay::load_stored(service, id)?, &seen).map(drop)
        };
        if let Err(error) = update() {
            control.check()?;
            control.note(format!("{id} keeps the tags of older rules: {error}"));
        }
    }
    Ok(store.put(&TAG_RULES, "", &current.to_owned())?)
}

/// Stores the tags that follow from an observation, and the methods of new critical changes.
/// The caller holds the lock on the tags.
fn update_tags(service: &Service, replay: &Replay, seen: &Observation) -> Result<StoredRegression, ServiceError> {
    let store = service.store()?;
    let id = replay.record.id;
    let mut record = regressions::get(service, id)?.record;
    let files = Versions::from_fn(|version| replay.files(version));
    let evidence = tags::score(&record, seen, &files)?;
    if record.lacks_methods() {
        java::name_methods(&mut record, &files).map_err(ProbeError::from)?;
    }
    let blob = store.keep_json(seen)?;
    Ok(store.update_regression(id, |stored| {
        stored.record.take_methods(&record);
        stored.record.set_evidence(evidence.clone());
        stored.record.tag_rules = tags::rules_applied_to(seen);
        stored.analysis.observation = Some(blob);
    })?)
}
