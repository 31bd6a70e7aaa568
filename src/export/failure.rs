//! How a regression's tests fail at buggy.

use serde::{Deserialize, Serialize};

use crate::{
    java::Name,
    model::{Control, Record, TestId, Version},
    probe::{CoverageKind, Executor, Flakiness, ProbeError, Run, Sampler},
    workspace::Suite,
};

/// One failing run of a test.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Failure {
    pub test: TestId,
    /// The stack trace without the frames of the test framework, or the thread dump of a hang.
    pub trace: String,
    pub millis: u64,
    /// The lines that it ran, each as its class and its number.
    pub lines: Vec<(Name, u32)>,
}

impl Failure {
    /// Runs each of the regression's tests by itself, and a race until it shows. One that stays hidden is left out.
    pub fn observe(
        record: &Record,
        buggy: &Suite,
        executor: &mut Executor,
        control: &Control,
    ) -> Result<Vec<Self>, ProbeError> {
        let prepared = buggy.prepared();
        let limit = buggy.method_limit();
        let expected = &record.verdicts.buggy;
        let mut failures = Vec::new();
        for test in &prepared.recipe.test_names {
            let run =
                || executor.run_for_coverage(prepared, &[test.as_str()], CoverageKind::Lines, limit, expected, control);
            let Run { verdict, report } =
                Sampler::replaying(Version::Buggy, Flakiness::of(record)).run(run)?.into_deciding_run();
            if verdict.shows_bug() {
                failures.push(Self {
                    test: test.clone(),
                    trace: if report.traces.trim().is_empty() { verdict.to_string() } else { report.traces },
                    millis: report.millis,
                    lines: report.recording.iter().flat_map(|recording| recording.spectrum.lines()).collect(),
                });
            }
        }
        Ok(failures)
    }
}
