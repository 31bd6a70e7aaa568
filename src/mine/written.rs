//! Tests that the project never had: written by a model, before mining or during it.

use std::sync::Arc;

use super::{
    MineError,
    candidates::{Candidate, Suspect},
    site::Site,
};
use crate::{
    model::{CandidateReport, CommitId, DropReason, Obstacle},
    reproduce::{Injected, Inquiry, Manner, ModelError, Replies, Report, ReproduceError, Tracker, Workshop},
};

/// How many of the tests for one fix are followed. They may lead to different commits, as each uses other features.
const MAX_TESTS: usize = 3;

#[derive(Debug, Clone, Default)]
pub enum Written {
    #[default]
    None,
    /// For the named fix, best first, in the test classes of `at`.
    Given { at: CommitId, tests: Vec<Injected> },
    /// For each fix that has no test of its own.
    OnDemand(Arc<Synthesis>),
}

#[derive(Debug)]
pub struct Synthesis {
    pub model: Replies,
    pub manner: Manner,
    pub tracker: Option<Tracker>,
}

impl Written {
    /// Whether a candidate that is finished deserves another look, now that it can have a test.
    pub(super) fn reopens(&self, report: &CandidateReport) -> bool {
        match (self, &report.obstacle) {
            (Self::Given { .. }, _) => true,
            (Self::OnDemand(synthesis), Some(Obstacle { reason: DropReason::NotReproduced, detail })) => {
                !detail.starts_with(&synthesis.label())
            }
            (Self::OnDemand(_), _) => {
                report.tests.is_empty()
                    && matches!(report.drop_reason(), Some(DropReason::NoTest | DropReason::NotTriedQuickly))
            }
            (Self::None, _) => false,
        }
    }

    /// `has_leads` says that one of the project's own tests shows the fix.
    pub(super) fn suspects(
        &self,
        site: &mut Site,
        candidate: &Candidate,
        has_leads: bool,
    ) -> Result<Result<Vec<Suspect>, Obstacle>, MineError> {
        let is_testless_fix = candidate.suspects.is_empty() && candidate.message_score > 0.0;
        let (origin, tests) = match self {
            Self::Given { at, tests } => (site.history.number(*at), tests.clone()),
            Self::OnDemand(synthesis) if !has_leads && (is_testless_fix || candidate.is_named) => {
                match synthesis.tests_for(site, candidate.commit)? {
                    Ok(tests) => (Some(site.history.parents[candidate.commit][0]), tests),
                    Err(obstacle) => return Ok(Err(obstacle)),
                }
            }
            _ => (None, Vec::new()),
        };
        Ok(Ok(tests.into_iter().take(MAX_TESTS).filter_map(|test| Some(Suspect::written(test, origin?))).collect()))
    }
}

impl Synthesis {
    /// Opens the detail of a failure, which thus holds only for this way of asking.
    fn label(&self) -> String {
        let Manner { samples, with_class, repair, .. } = self.manner;
        let aids =
            [(with_class, ", with the class"), (repair, ", with repairs"), (self.tracker.is_some(), ", with reports")];
        let aids: String = aids.into_iter().filter_map(|(is_on, aid)| is_on.then_some(aid)).collect();
        format!("{}, asked {samples} times{aids}: ", self.model.name())
    }

    fn tests_for(&self, site: &mut Site, fix: usize) -> Result<Result<Vec<Injected>, Obstacle>, MineError> {
        let obstacle = |reason, detail: String| Ok(Err(Obstacle { reason, detail }));
        let fixed = match site.stage(fix, None)? {
            Ok(stage) => stage,
            Err(refusal) => return obstacle(DropReason::FixUnbuildable, refusal.verdict.to_string()),
        };
        let buggy = match site.stage(site.history.parents[fix][0], Some(fixed.plan.jdk))? {
            Ok(stage) => stage,
            Err(refusal) => return obstacle(DropReason::ParentUnbuildable, refusal.verdict.to_string()),
        };
        let (message, control) = (site.repo.message(site.history.commits[fix].id)?, site.control);
        let reproduced = Workshop::new(&mut site.bench, &buggy, Some(&fixed), control).and_then(|mut workshop| {
            let linked = self.tracker.as_ref().map(|tracker| tracker.linked(&message, control)).transpose()?;
            let report = Report::of_fix(&message, linked.flatten());
            Inquiry { report: &report, manner: self.manner, ready_made: None, model: Some(&self.model) }
                .run(&mut workshop, control)
        });
        match reproduced {
            Ok(found) if found.selected => Ok(Ok(found.injected)),
            Ok(found) => obstacle(DropReason::NotReproduced, self.label() + &found.counts.describe()),
            Err(ReproduceError::Unbuildable(cause)) => obstacle(DropReason::ParentUnbuildable, cause),
            Err(error @ (ReproduceError::NoHost | ReproduceError::Model(ModelError::TooLong(_)))) => {
                obstacle(DropReason::NotReproduced, format!("{}{error}", self.label()))
            }
            Err(error) => Err(error.into()),
        }
    }
}
