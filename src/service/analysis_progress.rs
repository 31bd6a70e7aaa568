//! How far a server's background analysis is with one regression.

use super::{
    Service, ServiceError, analysis,
    job_request::JobRequest,
    jobs::{Job, JobState, Jobs},
};
use crate::model::{AnalysisStage, Event, RegressionId};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum AnalysisProgress {
    /// It lacks an analysis, but no job is going to reach it. The next one may.
    Due,
    /// The last job ended with an error, and has not finished this one.
    Failed,
    /// The job has finished `done` of `total` regressions, and has not come to this one.
    Waiting { done: u64, total: u64 },
    /// `probes` are those of this stage so far.
    Running { stage: AnalysisStage, probes: u32 },
}

/// `None` if the regression lacks nothing that is computed unasked.
pub fn of(
    service: &Service,
    jobs: &Jobs<JobRequest>,
    id: RegressionId,
) -> Result<Option<AnalysisProgress>, ServiceError> {
    if analysis::awaiting(service, &format!("id:{id}"))?.is_empty() {
        return Ok(None);
    }
    let is_analysis = |job: &Job| job.request["kind"] == "analyse";
    let Some(job) = jobs.unfinished().into_iter().find(is_analysis) else {
        let has_failed = jobs.latest(is_analysis, 1)?.iter().any(|job| job.state == JobState::Failed);
        return Ok(Some(if has_failed { AnalysisProgress::Failed } else { AnalysisProgress::Due }));
    };
    let feed = jobs.subscribe(&job.id)?;
    Ok(Some(read(feed.borrow().events(), id)))
}

fn read<'a>(events: impl Iterator<Item = &'a Event>, wanted: RegressionId) -> AnalysisProgress {
    use AnalysisProgress::{Due, Running, Waiting};
    events.fold(Waiting { done: 0, total: 0 }, |progress, event| match (event, progress) {
        (&Event::Analysing { id, stage }, _) if id == wanted => Running { stage, probes: 0 },
        (Event::Analysing { .. }, Running { .. }) => Due,
        (Event::Reducing { number, .. }, Running { stage, .. }) => Running { stage, probes: number + 1 },
        (Event::Transfer { what, done, total }, Waiting { .. }) if what == analysis::PROGRESS => {
            Waiting { done: *done, total: *total }
        }
        _ => progress,
    })
}

#[cfg(test)]
mod tests {
    use super::{AnalysisProgress::*, *};
    use crate::model::{Effect, Side, Step};

    #[test]
    fn a_regression_waits_runs_and_is_passed_over_and_the_probes_of_another_are_not_its_own() {
        let [first, wanted, last] = [1, 2, 3].map(|byte| RegressionId([byte; 8]));
        let begun = |id| Event::Analysing { id, stage: AnalysisStage::Ric };
        let step = Step { kept: Vec::new(), effect: Effect::NoEffect };
        let probe = |number| Event::Reducing { of: Side::Ric, units: 9, number, step: step.clone() };
        let counted = Event::Transfer { what: analysis::PROGRESS.into(), done: 0, total: 3 };
        let events = [counted, begun(first), probe(6), begun(wanted), probe(1), begun(last)];
        let seen = [3, 5, 6].map(|count| read(events[..count].iter(), wanted));
        assert_eq!(seen, [Waiting { done: 0, total: 3 }, Running { stage: AnalysisStage::Ric, probes: 2 }, Due]);
    }
}
