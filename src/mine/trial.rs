//! Does a fix's own test run at the fix? This measures which builds we can use, apart from any search.

use std::sync::{Arc, atomic::AtomicU64};

use serde::Serialize;

use super::{
    MineError,
    at_fix::{FixRunner, Rejection},
    candidates::{CandidateTest, Scanner},
    changes::Changes,
    context::WorkerContext,
    effort::Effort,
    journal::Journal,
    prober::Prober,
};
use crate::{
    git::{CommitIndex, History, Repo},
    java::Sources,
    model::{Control, DropReason, Obstacle, TestId},
    probe::{Engine, EngineChoice},
};

/// The fixes of a history.
pub struct Fixes<'a> {
    repo: &'a Repo,
    pub history: History,
    changes: Changes,
}

/// A test that a fix adds or changes.
pub struct OwnTest(CandidateTest);

/// What became of an [`OwnTest`] at its fix.
#[derive(Debug, Serialize)]
pub struct Trial {
    pub test: TestId,
    /// None if the project does not build.
    pub jdk: Option<u32>,
    /// None if it passed.
    pub obstacle: Option<Obstacle>,
}

impl<'a> Fixes<'a> {
    pub fn read(repo: &'a Repo, control: &Control) -> Result<Self, MineError> {
        let history = History::read(repo, &[repo.head()?])?;
        Ok(Self { changes: Changes::read(repo, &history, control)?, repo, history })
    }

    /// The first test of a commit. None unless it has one, changes production code, and is named or speaks of a fix.
    pub fn own_test(
        &self,
        commit: CommitIndex,
        is_named: bool,
        sources: &Sources,
    ) -> Result<Option<OwnTest>, MineError> {
        let Self { repo, history, changes } = self;
        let candidate = Scanner { repo, history, changes, sources, expected: &[] }.candidate(commit, is_named)?;
        let fix = candidate.filter(|it| (is_named || it.message_score > 0.0) && !it.production.is_empty());
        Ok(fix.and_then(|fix| fix.tests.into_iter().find(|test| test.mark.is_none())).map(OwnTest))
    }

    /// Runs the test as validation does.
    pub fn try_at_fix(
        &self,
        OwnTest(test): OwnTest,
        engine: &Arc<Engine>,
        control: &Control,
    ) -> Result<Trial, MineError> {
        let probes = AtomicU64::new(0);
        let context = &mut WorkerContext::new(engine, self.repo, &self.history, EngineChoice::Auto, &probes, control)?;
        let not_tried =
            |reason, detail| Trial { test: test.test.clone(), jdk: None, obstacle: Some(Obstacle { reason, detail }) };
        let module = match context.module_of(&test) {
            Ok(module) => module.filter(|module| !module.runners.is_empty()),
            Err(error) => return Ok(not_tried(DropReason::FixUnbuildable, error.into_failure()?.verdict.to_string())),
        };
        let Some(module) = module else {
            return Ok(not_tried(DropReason::NotRunAtFix, "no module of the build runs this test".into()));
        };
        let name = test.test.in_class(&module.runners[0]);
        let source = module.source(&test, name.clone());
        let journal = &mut Journal::default();
        let (reason, detail) =
            match FixRunner::new(context, journal, test.origin, Effort::Full).pass_in_any_form(source) {
                Ok(passed) => return Ok(Trial { test: name, jdk: Some(passed.source.jdk), obstacle: None }),
                Err(Rejection::Dropped { reason, detail }) => (reason, detail),
                Err(Rejection::NotBuilt { reason, failure }) => (reason, failure.verdict.to_string()),
                Err(Rejection::TryInstead(_)) => unreachable!("every form has been tried"),
                Err(Rejection::Error(error)) => return Err(error.into()),
            };
        Ok(Trial { test: name, jdk: Some(module.jdk), obstacle: Some(Obstacle { reason, detail }) })
    }
}
