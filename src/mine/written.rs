//! Tests that the project never had: written by a model, before mining or during it.

use std::sync::Arc;

use super::{
    MineError,
    candidates::{Candidate, CandidateTest},
    context::WorkerContext,
};
use crate::{
    git::CommitIndex,
    model::{CandidateReport, CommitId, DropReason, Mark, Obstacle},
    probe::Focus,
    reproduce::{
        BugReport, CandidateRunner, GenerationOptions, Injected, ModelError, Replies, ReproduceError, Reproducer,
        Tracker,
    },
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
    pub generation: GenerationOptions,
    pub tracker: Option<Tracker>,
}

impl Written {
    /// The same for two that give the same tests.
    pub(super) fn identity(&self) -> String {
        match self {
            Self::None => String::new(),
            Self::Given { at, tests } => format!("{at} {:?}", Vec::from_iter(tests.iter().map(|it| it.file.id))),
            Self::OnDemand(synthesis) => synthesis.label(),
        }
    }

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

    /// `has_own_test` says that one of the project's own tests shows the fix.
    pub(super) fn tests(
        &self,
        context: &mut WorkerContext,
        candidate: &Candidate,
        has_own_test: bool,
    ) -> Result<WrittenTests, MineError> {
        let is_testless_fix = candidate.tests.is_empty() && candidate.message_score > 0.0;
        match self {
            Self::Given { at, tests } => {
                let origin = context.history.index_of(*at);
                Ok(origin.map_or(WrittenTests::Some(Vec::new()), |origin| WrittenTests::of(tests.clone(), origin)))
            }
            Self::OnDemand(synthesis) if !has_own_test && (is_testless_fix || candidate.is_named) => {
                synthesis.tests_for(context, candidate.commit)
            }
            _ => Ok(WrittenTests::Some(Vec::new())),
        }
    }
}

pub(super) enum WrittenTests {
    Some(Vec<CandidateTest>),
    /// A model was asked, or should have been, and this is why it gave none.
    None(Obstacle),
}

impl WrittenTests {
    fn of(tests: Vec<Injected>, origin: CommitIndex) -> Self {
        let candidate_test = |Injected { test, path, file, .. }| {
            CandidateTest::new(test, &path, origin, Some(Mark::ModelWrittenTest)).in_file(file)
        };
        Self::Some(tests.into_iter().take(MAX_TESTS).map(candidate_test).collect())
    }
}

impl Synthesis {
    /// Opens the detail of a failure, which thus holds only for this way of asking.
    fn label(&self) -> String {
        let GenerationOptions { samples, with_class, repair, .. } = self.generation;
        let aids =
            [(with_class, ", with the class"), (repair, ", with repairs"), (self.tracker.is_some(), ", with reports")];
        let aids: String = aids.into_iter().filter_map(|(is_on, aid)| is_on.then_some(aid)).collect();
        format!("{}, asked {samples} times{aids}: ", self.model.name())
    }

    fn tests_for(&self, context: &mut WorkerContext, fix: CommitIndex) -> Result<WrittenTests, MineError> {
        let obstacle = |reason, detail: String| Ok(WrittenTests::None(Obstacle { reason, detail }));
        let parent = context.history.parents(fix)[0];
        let fixed = match context.plans.get(fix, None, &Focus::default()) {
            Ok(planned) => planned,
            Err(error) => return obstacle(DropReason::FixUnbuildable, error.into_failure()?.verdict.to_string()),
        };
        let buggy = match context.plans.get(parent, Some(fixed.plan.jdk), &Focus::default()) {
            Ok(planned) => planned,
            Err(error) => return obstacle(DropReason::ParentUnbuildable, error.into_failure()?.verdict.to_string()),
        };
        let message = context.repo.message(context.history[fix].id)?;
        let control = context.control;
        let reproduced =
            CandidateRunner::new(&mut context.executor, &buggy, Some(&fixed), control).and_then(|mut runner| {
                let linked = self.tracker.as_ref().map(|tracker| tracker.linked(&message, control)).transpose()?;
                let report = BugReport::of_fix(&message, linked.flatten());
                Reproducer { report: &report, generation: self.generation, ready_made: None, model: Some(&self.model) }
                    .run(&mut runner, control)
            });
        match reproduced {
            Ok(found) if found.selected => Ok(WrittenTests::of(found.injected, parent)),
            Ok(found) => obstacle(DropReason::NotReproduced, self.label() + &found.counts.describe()),
            Err(ReproduceError::Unbuildable(cause)) => obstacle(DropReason::ParentUnbuildable, cause),
            Err(error @ (ReproduceError::NoHost | ReproduceError::Model(ModelError::TooLong(_)))) => {
                obstacle(DropReason::NotReproduced, format!("{}{error}", self.label()))
            }
            Err(error) => Err(error.into()),
        }
    }
}
