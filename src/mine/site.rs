//! One mining thread's view of the history: any commit as a stage, and any test as something to carry.

use std::{
    collections::{HashSet, VecDeque},
    rc::Rc,
    sync::atomic::{AtomicU64, Ordering},
};

use super::{MineError, Shortcuts};
use crate::{
    build::plan::Module,
    git::{File, History, Repo},
    model::{Control, EngineKind, TestId},
    probe::{Base, Bench, Breadth, Carrier, Fitted, Refusal, Stage, TestIndex},
};

/// Enough for a fix, its parent, and the heads of the branches that a sweep alternates between.
const STAGES_KEPT: usize = 8;

type Staged = Result<Rc<Stage>, Refusal>;

pub(super) struct Site<'a> {
    pub bench: Bench,
    pub repo: &'a Repo,
    pub history: &'a History,
    pub shortcuts: Shortcuts,
    pub control: &'a Control,
    probes: &'a AtomicU64,
    stages: VecDeque<((usize, Option<u32>), Staged)>,
    /// The commits that were staged for the build tool.
    dear: HashSet<usize>,
}

/// A module at the commit from which tests are taken.
pub(super) struct Origin {
    pub commit: usize,
    pub stage: Rc<Stage>,
    pub module: Module,
    pub base: Rc<Base>,
    pub index: TestIndex,
}

impl Origin {
    pub fn jdk(&self) -> u32 {
        self.stage.plan.jdk
    }
}

impl<'a> Site<'a> {
    pub fn new(
        bench: Bench,
        repo: &'a Repo,
        history: &'a History,
        shortcuts: Shortcuts,
        probes: &'a AtomicU64,
        control: &'a Control,
    ) -> Self {
        Self { bench, repo, history, shortcuts, control, probes, stages: VecDeque::new(), dear: HashSet::new() }
    }

    pub fn count_probe(&self) {
        self.probes.fetch_add(1, Ordering::Relaxed);
    }

    /// Whether a test from this commit visits every commit. One that the build tool runs is too dear, and bisects.
    pub fn sweeps_from(&self, origin: usize) -> bool {
        self.shortcuts.sweeping && !self.dear.contains(&origin)
    }

    pub fn stage(&mut self, commit: usize, jdk: Option<u32>) -> Result<Staged, MineError> {
        self.control.check()?;
        let fits = |(key, staged): &&((usize, Option<u32>), Staged)| {
            *key == (commit, jdk) || key.0 == commit && staged.as_ref().is_ok_and(|stage| Some(stage.plan.jdk) == jdk)
        };
        if let Some((_, staged)) = self.stages.iter().find(fits) {
            return Ok(staged.clone());
        }
        let about = &self.history.commits[commit];
        let staged =
            Stage::new(&self.bench, self.repo.checkout(about.id)?, about.date, jdk, self.control)?.map(Rc::new);
        self.dear.extend(staged.as_ref().is_ok_and(|stage| stage.engine == EngineKind::BuildTool).then_some(commit));
        self.stages.truncate(STAGES_KEPT - 1);
        self.stages.push_front(((commit, jdk), staged.clone()));
        Ok(staged)
    }

    /// The module that `choose` picks at a commit, compiled. None if it picks none.
    pub fn origin(
        &mut self,
        commit: usize,
        jdk: Option<u32>,
        choose: &dyn Fn(&Stage) -> Option<&Module>,
    ) -> Result<Result<Option<Origin>, Refusal>, MineError> {
        let stage = match self.stage(commit, jdk)? {
            Ok(stage) => stage,
            Err(refusal) => return Ok(Err(refusal)),
        };
        let Some(module) = choose(&stage).cloned() else { return Ok(Ok(None)) };
        match stage.base(&mut self.bench, &module, self.control)? {
            Ok(base) => {
                let index = TestIndex::new(&module.tests, &stage.tree, &self.bench.engine.classes.sources)?;
                Ok(Ok(Some(Origin { commit, stage, module, base, index })))
            }
            Err(refusal) => match stage.plan.older_jdk(&module) {
                Some(older) if jdk.is_none() => self.origin(commit, Some(older), choose),
                _ => Ok(Err(refusal)),
            },
        }
    }

    /// The module that has the test file `path`, which `written` takes the place of. None if it does not build.
    pub fn origin_of(
        &mut self,
        commit: usize,
        jdk: Option<u32>,
        path: &str,
        written: Option<&File>,
    ) -> Result<Option<Origin>, MineError> {
        let mut origin = self.origin(commit, jdk, &|stage| stage.module_testing(path))?.ok().flatten();
        if let Some((origin, file)) = origin.as_mut().zip(written) {
            let sources = &self.bench.engine.classes.sources;
            origin.index = TestIndex::with(&origin.module.tests, &origin.stage.tree, (path, file), sources)?;
        }
        Ok(origin)
    }

    pub fn carrier(&self, origin: &Origin, tests: &[TestId], breadth: &Breadth) -> Result<Option<Carrier>, MineError> {
        let mut carrier = Carrier::new(&origin.stage, &origin.module, &origin.base, &origin.index, tests, breadth)?;
        if !self.shortcuts.migration {
            carrier.iter_mut().for_each(Carrier::stop_adapting);
        }
        Ok(carrier)
    }

    /// Fits the tests to a commit under `jdk`, so that a change of JDK is never taken for a change of the
    /// code; only if the commit cannot be built under it, under its own.
    pub fn fit(
        &mut self,
        carrier: &mut Carrier,
        commit: usize,
        jdk: u32,
    ) -> Result<Result<(Rc<Stage>, Fitted), Refusal>, MineError> {
        let mut refused = None;
        for wish in [Some(jdk), None] {
            let refusal = match self.stage(commit, wish)? {
                Ok(stage) if wish.is_none() && stage.plan.jdk == jdk => break,
                Ok(stage) => match carrier.fit(&mut self.bench, &stage, self.control)? {
                    Ok(mut fitted) => {
                        fitted.prepared.errand = stage.errand(&fitted.migrated);
                        return Ok(Ok((stage, fitted)));
                    }
                    Err(refusal) => refusal,
                },
                Err(refusal) => refusal,
            };
            if !refusal.is_unbuildable() {
                return Ok(Err(refusal));
            }
            refused.get_or_insert(refusal);
        }
        Ok(Err(refused.unwrap_or_else(|| Refusal::unbuildable(String::new()))))
    }
}
