//! Which tests are tried for a candidate, and in what order? Its own come first, and the others only if they are needed.

use std::{collections::BTreeSet, slice};

use super::{
    MineError, Options,
    candidates::{Candidate, CandidateTest},
    context::WorkerContext,
    effort::Effort,
    existing::{self, UnchangedTests},
    journal::Journal,
    triggering::Validated,
    validate::Validator,
    written::{Written, WrittenTests},
};
use crate::{java, model::DropReason};

pub(super) fn validate_candidate(
    context: &mut WorkerContext,
    journal: &mut Journal,
    candidate: &Candidate,
    options: &Options,
) -> Result<Validated, MineError> {
    let history = context.history;
    let mut validator = Validator::new(context, journal, history, candidate, Effort::new(options.quick));
    if let Some(twin) = candidate.twin_of {
        validator.obstruct(DropReason::Duplicate, format!("see {}", history[twin].id));
        return Ok(validator.validated);
    }
    if let Some(path) = candidate.other_languages.first() {
        let language = java::other_language(path).unwrap_or_default();
        validator.obstruct(DropReason::OtherLanguage, format!("{path} is written in {language}, and was not run"));
    }
    let mut tried = BTreeSet::new();
    let mut untried = |mut tests: Vec<CandidateTest>| {
        tests.retain(|test| tried.insert(test.test.clone()));
        tests
    };
    validator.validate(&untried(candidate.tests.clone()))?;

    let points_to_some = !candidate.existing.named_after.is_empty() || !candidate.existing.using.is_empty();
    let needs_any = candidate.is_named && !matches!(options.written, Written::Given { .. });
    for reach in [points_to_some.then_some(UnchangedTests::PointedTo), needs_any.then_some(UnchangedTests::Nearest)]
        .into_iter()
        .flatten()
    {
        if !validator.validated.triggering.is_empty() {
            break;
        }
        if options.quick && !candidate.is_named {
            validator.obstruct(DropReason::NotTriedQuickly, "no unchanged test was run");
            break;
        }
        match existing::tests(validator.prober(), candidate, reach) {
            Ok(tests) => validator.validate(&untried(tests))?,
            Err(error) => {
                let failure = error.into_failure()?;
                validator.keep_log(DropReason::FixUnbuildable, &failure);
                validator.obstruct(DropReason::FixUnbuildable, failure.verdict);
            }
        }
    }

    let mut triggering = validator.validated.triggering.iter().map(|test| test.source.test());
    if !triggering.any(|test| options.expected_tests.iter().any(|expected| expected.is_same_method(test))) {
        // What was tried so far may have been an older form of the test.
        validator.validate(&candidate.later)?;
    }

    let has_own_test = !validator.validated.triggering.is_empty();
    match options.written.tests(validator.prober(), candidate, has_own_test)? {
        // Each has a version of its class of its own.
        WrittenTests::Some(tests) => tests.iter().try_for_each(|test| validator.validate(slice::from_ref(test)))?,
        WrittenTests::None(obstacle) => validator.validated.report.obstacle = Some(obstacle),
    }
    Ok(validator.validated)
}
