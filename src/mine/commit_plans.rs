//! The plans of a history's commits, as one mining thread asks for them.

use std::{
    collections::{HashMap, VecDeque},
    rc::Rc,
    sync::Arc,
};

use crate::{
    git::{CommitIndex, History, Repo},
    model::Control,
    probe::{BuildError, BuildFailure, Engine, EngineChoice, Focus, Lender, PlannedTree, Planning, ProbeError},
};

/// Enough for a fix, its parent, and the heads of the branches that a sweep alternates between.
const TREES_KEPT: usize = 8;

pub(super) struct CommitPlans<'a> {
    engine: Arc<Engine>,
    repo: &'a Repo,
    history: &'a History,
    choice: EngineChoice,
    control: &'a Control,
    /// Newest first.
    recent: VecDeque<PlannedCommit>,
    /// For commits with no usable build, and the paths in focus, the nearest later commit that has one.
    lenders: HashMap<(CommitIndex, Vec<String>), Option<CommitIndex>>,
}

struct PlannedCommit {
    commit: CommitIndex,
    /// The JDK that was asked for.
    jdk: Option<u32>,
    focus: Focus,
    planned: Result<Rc<PlannedTree>, BuildFailure>,
}

impl<'a> CommitPlans<'a> {
    pub fn new(
        engine: Arc<Engine>,
        repo: &'a Repo,
        history: &'a History,
        choice: EngineChoice,
        control: &'a Control,
    ) -> Self {
        Self { engine, repo, history, choice, control, recent: VecDeque::new(), lenders: HashMap::new() }
    }

    /// Plans a commit for `jdk`, or else for its own.
    pub fn get(&mut self, commit: CommitIndex, jdk: Option<u32>, focus: &Focus) -> Result<Rc<PlannedTree>, BuildError> {
        self.control.check()?;
        let serves = |known: &&PlannedCommit| {
            let planned = known.planned.as_ref().ok();
            known.commit == commit
                && (known.jdk == jdk || planned.is_some_and(|planned| Some(planned.plan.jdk) == jdk))
                && known.focus.takes_other_build == focus.takes_other_build
                && (known.focus == *focus || planned.is_some_and(|planned| !planned.depends_on_focus))
        };
        if let Some(known) = self.recent.iter().find(serves) {
            return Ok(known.planned.clone()?);
        }
        let planned = match self.plan(commit, jdk, focus) {
            Ok(planned) => Ok(Rc::new(planned)),
            Err(error) => Err(error.into_failure()?),
        };
        self.recent.truncate(TREES_KEPT - 1);
        self.recent.push_front(PlannedCommit { commit, jdk, focus: focus.clone(), planned: planned.clone() });
        Ok(planned?)
    }

    pub fn has_two_builds(&self, commit: CommitIndex) -> Result<bool, ProbeError> {
        Ok(!self.engine.planner.preferred_build_files(&self.repo.checkout(self.history[commit].id)?.tree).is_empty())
    }

    fn plan(&mut self, commit: CommitIndex, jdk: Option<u32>, focus: &Focus) -> Result<PlannedTree, BuildError> {
        let id = self.history[commit].id;
        let failure = match self.planning(commit, jdk, focus).plan(self.repo.checkout(id)?) {
            Ok(planned) => return Ok(planned),
            Err(error) => error.into_failure()?,
        };
        if self.choice == EngineChoice::BuildTool || self.has_usable_build(commit, focus)? {
            return Err(failure.into());
        }
        let Some(lender) = self.lender(commit, focus)? else { return Err(failure.into()) };
        let lender = &self.history[lender];
        let lender = Lender { commit: lender.id, tree: self.repo.checkout(lender.id)?.tree, date: lender.date };
        self.planning(commit, jdk, focus).borrow(self.repo.checkout(id)?, failure, &lender)
    }

    /// The nearest later commit with a usable build, as that was written for these sources. Failing that, the parent.
    fn lender(&mut self, commit: CommitIndex, focus: &Focus) -> Result<Option<CommitIndex>, ProbeError> {
        let mut borrowers = vec![commit];
        let later = loop {
            let last = borrowers[borrowers.len() - 1];
            if let Some(known) = self.lenders.get(&(last, focus.paths.clone())) {
                break *known;
            }
            match self.history.children(last).iter().max() {
                Some(&child) if !self.has_usable_build(child, focus)? => borrowers.push(child),
                child => break child.copied(),
            }
        };
        self.lenders.extend(borrowers.into_iter().map(|borrower| ((borrower, focus.paths.clone()), later)));
        Ok(match self.history.parents(commit).first() {
            Some(&parent) if later.is_none() && self.has_usable_build(parent, focus)? => Some(parent),
            _ => later,
        })
    }

    fn has_usable_build(&self, commit: CommitIndex, focus: &Focus) -> Result<bool, ProbeError> {
        self.control.check()?;
        self.planning(commit, None, focus).has_usable_build(&self.repo.checkout(self.history[commit].id)?.tree)
    }

    fn planning<'p>(&'p self, commit: CommitIndex, jdk: Option<u32>, focus: &'p Focus) -> Planning<'p> {
        let date = self.history[commit].date;
        Planning { engine: &self.engine, date, jdk, choice: self.choice, focus, control: self.control }
    }
}
