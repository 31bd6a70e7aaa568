//! Regressions as instances of SWE-bench.

use std::collections::HashSet;

use serde::Serialize;

use super::{Service, ServiceError, dump::Dump, error::VerificationError, measurements, regressions, replay};
use crate::{
    dataset::JsonLinesWriter,
    git,
    model::{CommitId, Control, Event, FileSet, RegressionId, Version},
    package::Replay,
    workspace::WorkspaceError,
};

/// One instance. As in the published dataset, every field is a string, and lists are JSON within one.
#[derive(Serialize)]
struct Instance {
    instance_id: String,
    repo: String,
    base_commit: CommitId,
    environment_setup_commit: CommitId,
    patch: String,
    test_patch: String,
    problem_statement: String,
    hints_text: String,
    created_at: String,
    version: String,
    #[serde(rename = "FAIL_TO_PASS")]
    fail_to_pass: String,
    #[serde(rename = "PASS_TO_PASS")]
    pass_to_pass: String,
    regminer_id: RegressionId,
    ric: CommitId,
    marks: String,
}

/// What came of converting a regression.
enum Conversion {
    Instance(Box<Instance>),
    /// It cannot be an instance, for this reason.
    LeftOut(String),
}

/// The matches as instances. A regression that cannot be one is left out, with a note that says why.
pub fn dump(service: &Service, query: &str, control: &Control) -> Result<Dump, ServiceError> {
    service.source_store()?;
    let mut instances = JsonLinesWriter::new(&service.settings().cache);
    let mut written = HashSet::new();
    let mut left_out = 0;
    let ids = regressions::ids_by_fix(service, query)?;
    for (done, id) in ids.iter().enumerate() {
        control.emit(Event::Transfer { what: "Measuring".into(), done: done as u64, total: ids.len() as u64 });
        let conversion = match replay::load(service, *id, control).and_then(|it| instance(service, &it, control)) {
            Err(
                error @ (ServiceError::Verification(VerificationError::Broken { .. })
                | ServiceError::Workspace(WorkspaceError::Unbuildable { .. })),
            ) => Conversion::LeftOut(error.to_string()),
            conversion => conversion?,
        };
        match conversion {
            // Two rows of a list may turn out to be one regression.
            Conversion::Instance(instance) if !written.insert(instance.regminer_id) => {}
            Conversion::Instance(instance) => instances.push(&instance)?,
            Conversion::LeftOut(cause) => {
                control.note(format!("Left out {id}: {cause}."));
                left_out += 1;
            }
        }
    }
    Ok(Dump { left_out, ..Dump::of_lines(instances)? })
}

fn instance(service: &Service, replay: &Replay, control: &Control) -> Result<Conversion, ServiceError> {
    let record = &replay.record;
    let recipe = replay.recipe(Version::Buggy);
    let suite_setup = measurements::suite_setup(service, replay, Version::Buggy, control)?;
    let baseline = measurements::baseline(service, replay, &suite_setup, control)?;
    if !recipe.test_names.iter().all(|test| baseline.fail_to_pass.contains(test)) {
        return Ok(Conversion::LeftOut("its tests do not run unchanged both before and after the fix".into()));
    }
    let buggy = replay.files(Version::Buggy);
    let fixed = replay.files(Version::Rfc);
    let with_tests = suite_setup.runnable(replay, Version::Buggy).files;
    let tests = buggy.differences(&with_tests);
    let is_fix = |path: &str| {
        let is_in = |set: &FileSet| git::relative(&set.dir, path).is_some();
        !tests.iter().any(|test| &***test == path) && !recipe.tests.sources.iter().any(is_in)
    };
    let patch = String::from_utf8(git::diff(&buggy.filter(is_fix), &fixed.filter(is_fix))?);
    let (Ok(patch), Ok(test_patch)) = (patch, String::from_utf8(git::diff(&buggy, &with_tests)?)) else {
        return Ok(Conversion::LeftOut("its diffs are not UTF-8, so JSON cannot hold them".into()));
    };
    // The message of the fix would give the fix away.
    let tests: String = recipe.test_names.iter().map(|test| format!("- {test}\n")).collect();
    let outcome = record.verdicts.buggy.signature().map_or(record.verdicts.buggy.to_string(), |signature| {
        format!("{}: {}", signature.exception, signature.message).trim_end_matches([':', ' ']).to_owned()
    });
    let instance = Instance {
        instance_id: format!("{}-{}", record.project.replace('/', "__"), record.id),
        repo: record.project.clone(),
        base_commit: record.buggy,
        environment_setup_commit: record.buggy,
        patch,
        test_patch,
        problem_statement: format!(
            "A change broke behaviour that used to work. These tests show it:\n\n{tests}\nThey end with:\n\n{outcome}\n"
        ),
        hints_text: String::new(),
        created_at: record.dates.rfc.to_string(),
        version: format!("jdk{}", suite_setup.recipe.jdk),
        fail_to_pass: serde_json::json!(baseline.fail_to_pass).to_string(),
        pass_to_pass: serde_json::json!(baseline.pass_to_pass).to_string(),
        regminer_id: record.id,
        ric: record.ric,
        marks: serde_json::json!(record.marks).to_string(),
    };
    Ok(Conversion::Instance(instance.into()))
}
