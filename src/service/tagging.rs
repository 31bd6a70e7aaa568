//! A regression's tags, from what its tests run and from its critical changes.

use super::{
    Service, ServiceError, locks,
    regressions::{self, parse_query},
    replay,
};
use crate::{
    model::{Control, Versions},
    package::Replay,
    probe::{Compile, EngineChoice, Executor},
    store::StoredRegression,
    tags::{self, Observation, Observed},
};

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

/// Computes the tags of the matches again from their stored observations, as the rules may be another release's.
pub fn retag_all(service: &Service, query: &str, control: &Control) -> Result<(), ServiceError> {
    let ids = regressions::ids_by_fix(service, &parse_query(query)?.narrowed("status:verified"))?;
    for stored in regressions::load(service, ids)? {
        let stored = stored?;
        let id = stored.record.id;
        let update = || -> Result<_, ServiceError> {
            let Some(seen) = observation(service, &stored)? else { return Ok(()) };
            let replay = replay::load(service, id, control)?;
            let _lock = locks::acquire(service, format!("{id}-tags"), control)?;
            update_tags(service, &replay, &seen).map(drop)
        };
        if let Err(error) = update() {
            control.check()?;
            control.note(format!("{id}: {error}"));
        }
    }
    Ok(())
}

/// Stores the tags that follow from an observation. The caller holds the lock on the tags.
fn update_tags(service: &Service, replay: &Replay, seen: &Observation) -> Result<StoredRegression, ServiceError> {
    let store = service.store()?;
    let id = replay.record.id;
    let record = regressions::get(service, id)?.record;
    let evidence = tags::score(&record, seen, &Versions::from_fn(|version| replay.files(version)))?;
    let blob = store.keep_json(seen)?;
    Ok(store.update_regression(id, |stored| {
        stored.record.set_evidence(evidence.clone());
        stored.analysis.observation = Some(blob);
    })?)
}
