//! When does a version get another JDK than its first choice?
//!
//! A commit's own JDK is the planner's business, and depends on the commit alone. Every departure from it is here.

use std::{collections::VecDeque, rc::Rc};

use super::{BuildError, Engine, PlannedTree, ProbeError};
use crate::model::{Control, ErrorKind, Recipe};

/// Builds a tree on the first of these JDKs that works:
///
/// 1. `preferred`, which tests bring from another commit, so that a change of JDK is not taken for a change of the code;
/// 2. the tree's own;
/// 3. the oldest for its language level, if its own is newer only for the sake of a library.
///
/// `plan` plans the tree for a JDK, or else for its own. Tests from another commit that do not compile are no reason to
/// go on. If no JDK works, the first failure is given.
pub fn build_on_first_that_works<C, T>(
    context: &mut C,
    preferred: Option<u32>,
    plan: impl Fn(&mut C, Option<u32>) -> Result<Rc<PlannedTree>, BuildError>,
    mut build: impl FnMut(&mut C, Rc<PlannedTree>) -> Result<T, BuildError>,
) -> Result<T, BuildError> {
    let mut requests: VecDeque<_> = preferred.map(Some).into_iter().chain([None]).collect();
    let mut tried = Vec::new();
    let mut first_failure = None;
    while let Some(request) = requests.pop_front() {
        let planned = plan(context, request);
        if let Ok(PlannedTree { plan, .. }) = planned.as_deref() {
            if request.is_none() {
                requests.extend(plan.older_jdk().map(Some));
            }
            if tried.contains(&plan.jdk) {
                continue;
            }
            tried.push(plan.jdk);
        }
        match planned.and_then(|planned| build(context, planned)) {
            Err(BuildError::Failed(failure)) if failure.is_unbuildable() || preferred.is_none() => {
                first_failure.get_or_insert(failure);
            }
            built => return built,
        }
    }
    Err(first_failure.expect("the first request is always tried").into())
}

/// The JDKs to try for the whole suite of a recorded version, in order. The recorded one has only run the regression's
/// tests, and the others may use libraries that it cannot load.
pub fn for_whole_suite(recipe: &Recipe, engine: &Engine) -> Vec<u32> {
    let mut jdks = vec![engine.planner.jdk_for_libraries(recipe), recipe.jdk];
    jdks.dedup();
    jdks
}

/// The JDK to replay with: the recorded one or, where that can be neither found nor installed, the nearest later one
/// that is installed. The answer depends on the machine, so it is only for results that name their JDK.
pub fn for_replay(recorded: u32, engine: &Engine, control: &Control) -> Result<u32, ProbeError> {
    let error = match engine.jvms.jdk(recorded, control) {
        Ok(_) => return Ok(recorded),
        Err(error) if error.kind() == ErrorKind::Cancelled => return Err(error.into()),
        Err(error) => error,
    };
    let installed = engine.jvms.installed_jdks().into_iter().map(|jdk| jdk.major);
    let Some(other) = installed.filter(|major| *major > recorded).min() else { return Err(error.into()) };
    control.note(format!("Using JDK {other} for the recorded JDK {recorded}, so verdicts may differ: {error}"));
    Ok(other)
}
