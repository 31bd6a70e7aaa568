//! Compiles and runs candidates: each cut down to what it needs, in the resident JVMs.

use std::{collections::HashMap, time::Duration};

use super::{Injected, ReproduceError, TestCandidate, hosts::HostClasses, inject::inject};
use crate::{
    git::Tree,
    model::{Control, Event, Verdict},
    probe::{Breadth, BuildError, Executor, PlannedTree, RunSpec, TestIndex, TestMigrator},
};

/// The time limit of a candidate. One that takes longer counts as hanging.
const LIMIT: Duration = crate::probe::Timeouts::SCREENING;

/// What happened when a candidate was compiled and run.
#[derive(Debug, Clone)]
pub struct CandidateResult {
    pub candidate: TestCandidate,
    pub injected: Injected,
    pub verdict: Verdict,
    /// The compiler's errors, or the stack trace.
    pub log: String,
    /// If there is a fix, and the test fails before it.
    pub at_fix: Option<Verdict>,
}

impl CandidateResult {
    pub fn compiles(&self) -> bool {
        !matches!(self.verdict, Verdict::Unfit { .. } | Verdict::Unbuildable { .. })
    }
}

/// Runs candidates at the buggy commit and, if there is one, at the fix.
pub struct CandidateRunner<'a> {
    executor: &'a mut Executor,
    buggy: &'a PlannedTree,
    fixed: Option<&'a PlannedTree>,
    pub(super) hosts: HostClasses,
    /// By their identities.
    seen: HashMap<Vec<String>, CandidateResult>,
}

impl<'a> CandidateRunner<'a> {
    /// Makes a runner. Fails if no test could be run, so that no model is asked in vain.
    pub fn new(
        executor: &'a mut Executor,
        buggy: &'a PlannedTree,
        fixed: Option<&'a PlannedTree>,
        control: &Control,
    ) -> Result<Self, ReproduceError> {
        for planned in [buggy].into_iter().chain(fixed) {
            planned.check(executor, control).map_err(ReproduceError::building)?;
        }
        let hosts = HostClasses::of(buggy, &executor.engine.classes.sources)?;
        Ok(Self { executor, buggy, fixed, hosts, seen: HashMap::new() })
    }

    pub(super) fn has_fix(&self) -> bool {
        self.fixed.is_some()
    }

    pub(super) fn tree(&self) -> &Tree {
        &self.buggy.checkout.tree
    }

    pub fn run_all(
        &mut self,
        candidates: &[TestCandidate],
        control: &Control,
    ) -> Result<Vec<CandidateResult>, ReproduceError> {
        let tried = candidates.iter().zip(1..).map(|(candidate, done)| {
            let tried = self.run_one(candidate, control);
            control.emit(Event::Transfer { what: "Running candidates".into(), done, total: candidates.len() as u64 });
            tried
        });
        tried.collect()
    }

    /// Injects, compiles and runs a candidate. A duplicate gets the result of the first like it.
    pub(super) fn run_one(
        &mut self,
        candidate: &TestCandidate,
        control: &Control,
    ) -> Result<CandidateResult, ReproduceError> {
        let identity = candidate.identity();
        if let Some(first) = self.seen.get(&identity) {
            return Ok(first.clone());
        }
        let injected = inject(candidate, &self.hosts)?;
        let buggy = self.buggy;
        let module = &buggy.plan.modules[injected.module];
        let mut at_fix = None;
        let control = &control.without_console();
        let (verdict, log) = match buggy.base(self.executor, module, control) {
            Err(error) => verdict_and_log(error)?,
            Ok(base) => {
                let parsed = &self.executor.engine.classes.sources;
                let index = TestIndex::with(&module.tests, &buggy.tree, (&injected.path, &injected.file), parsed)?;
                let tests = std::slice::from_ref(&injected.test);
                let migrator = TestMigrator::new(buggy, module, &base, &index, tests, &Breadth::Narrow)?;
                let mut migrator = migrator.ok_or(ReproduceError::NoHost)?;
                // What is shown as a patch has to work as it stands.
                migrator.stop_adapting();
                let before = self.run(&mut migrator, buggy, control)?;
                if let Some(fixed) = self.fixed.filter(|_| before.0.shows_bug()) {
                    at_fix = Some(self.run(&mut migrator, fixed, control)?.0);
                }
                before
            }
        };
        let tried = CandidateResult { candidate: candidate.clone(), injected, verdict, log, at_fix };
        Ok(self.seen.entry(identity).or_insert(tried).clone())
    }

    fn run(
        &mut self,
        migrator: &mut TestMigrator,
        planned: &PlannedTree,
        control: &Control,
    ) -> Result<(Verdict, String), ReproduceError> {
        let prepared = match migrator.migrate(self.executor, planned, control) {
            Ok(migrated) => migrated.prepared,
            Err(error) => return verdict_and_log(error),
        };
        let test = prepared.recipe.test_names[0].as_str();
        let run = self.executor.run(&prepared, &[test], &RunSpec::resident(LIMIT), control)?.remove(0);
        Ok((run.verdict, run.report.traces))
    }
}

fn verdict_and_log(error: BuildError) -> Result<(Verdict, String), ReproduceError> {
    let failure = error.into_failure()?;
    Ok((failure.verdict.clone(), failure.log()))
}
