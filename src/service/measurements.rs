//! What is measured of a regression's suite. Each thing is measured once, and kept.

use serde::{Serialize, de::DeserializeOwned};

use super::{Service, ServiceError, locks};
use crate::{
    build::plan::PlanError,
    export::Failure,
    grading::{self, Baseline},
    model::{Control, Digest, Recipe, Version},
    package::Replay,
    probe::{Executor, ProbeError},
    store::Table,
    workspace::{self, Suite, SuiteSetup},
};

/// The blob of each result, by the digest of a bundle and of what was measured of it.
const MEASUREMENTS: Table<Digest> = Table::new("measurements", 1);

/// Part of the key of every measurement. Raise it when the same bundle would be measured or stored differently.
const MEASURING_RULES: u32 = 3;

pub(super) fn suite_setup(
    service: &Service,
    replay: &Replay,
    version: Version,
    control: &Control,
) -> Result<SuiteSetup, ServiceError> {
    let recipe = recipe_with_test_patterns(service, replay, version, control)?;
    measure_once(service, replay, ("tests", version, &recipe), control, |executor| {
        Ok(workspace::choose_suite(replay, version, &recipe, executor, service.store()?.blobs(), control)?)
    })
}

/// The version's recipe. An older one does not say which classes the build runs as tests, so the build is asked.
fn recipe_with_test_patterns(
    service: &Service,
    replay: &Replay,
    version: Version,
    control: &Control,
) -> Result<Recipe, ServiceError> {
    let recipe = replay.recipe(version).clone();
    if recipe.test_patterns.is_some() {
        return Ok(recipe);
    }
    let asked = measure_once(service, replay, ("test patterns", version), control, |executor| {
        Ok(replay.runnable(version).test_patterns(&executor.engine, control)?)
    });
    let test_patterns = match asked {
        // A package has to work offline. The next command asks again.
        Err(ServiceError::Probe(ProbeError::Plan(
            PlanError::Network(_) | PlanError::Toolchain(_) | PlanError::Gateway(_),
        ))) => {
            control.check()?;
            None
        }
        asked => asked?,
    };
    if test_patterns.is_none() {
        control
            .note(format!("The build of {version} cannot be asked which test classes it runs, so all of them count."));
    }
    Ok(Recipe { test_patterns, ..recipe })
}

pub(super) fn baseline(
    service: &Service,
    replay: &Replay,
    buggy: &SuiteSetup,
    control: &Control,
) -> Result<Baseline, ServiceError> {
    measure_once(service, replay, ("baseline", buggy), control, |executor| {
        control.note(format!("Running the suite of {} before and after its fix; this is done once.", replay.record.id));
        Ok(grading::measure(replay, buggy, executor, control)?)
    })
}

/// Measures something of a version's whole suite once, and keeps the result.
pub(super) fn of_suite<T: Serialize + DeserializeOwned>(
    service: &Service,
    replay: &Replay,
    version: Version,
    what: &str,
    control: &Control,
    measure: impl FnOnce(&Suite, &mut Executor) -> Result<T, ProbeError>,
) -> Result<T, ServiceError> {
    let suite_setup = suite_setup(service, replay, version, control)?;
    measure_once(service, replay, (what, version, &suite_setup), control, |executor| {
        let suite = suite_setup.suite(replay, version, executor, control)?;
        control
            .note(format!("Running the suite of {} at {version} to find {what}; this is done once.", replay.record.id));
        Ok(measure(&suite, executor)?)
    })
}

/// How each of the regression's tests fails at buggy. A race that stays hidden is not among them.
pub(super) fn failures(
    service: &Service,
    replay: &Replay,
    buggy: &SuiteSetup,
    control: &Control,
) -> Result<Vec<Failure>, ServiceError> {
    measure_once(service, replay, ("failures", buggy), control, |executor| {
        let suite = buggy.suite(replay, Version::Buggy, executor, control)?;
        Ok(Failure::observe(&replay.record, &suite, executor, control)?)
    })
}

/// Measures `what` of a regression once, and keeps the result. Processes that want the same thing wait for the
/// first, so all of them work from one result.
pub(super) fn measure_once<T: Serialize + DeserializeOwned>(
    service: &Service,
    replay: &Replay,
    what: impl Serialize,
    control: &Control,
    measure: impl FnOnce(&mut Executor) -> Result<T, ServiceError>,
) -> Result<T, ServiceError> {
    keep(service, replay, what, false, control, || measure(&mut Executor::new(&service.engine()?)?))
}

/// As [`measure_once`], for a caller that has an executor. With `again`, an earlier result is replaced.
pub(super) fn keep<T: Serialize + DeserializeOwned>(
    service: &Service,
    replay: &Replay,
    what: impl Serialize,
    again: bool,
    control: &Control,
    measure: impl FnOnce() -> Result<T, ServiceError>,
) -> Result<T, ServiceError> {
    let store = service.store()?;
    let key = Digest::of_json(&(MEASURING_RULES, &replay.bundle, what));
    let _lock = locks::acquire(service, key, control)?;
    // One whose blob is lost is made again.
    let blob = store.get(&MEASUREMENTS, key)?.filter(|_| !again);
    if let Some(known) = blob.and_then(|blob| store.blobs().get_json(blob).ok()) {
        return Ok(known);
    }
    let result = measure()?;
    store.put(&MEASUREMENTS, key, &store.keep_json(&result)?)?;
    Ok(result)
}
