//! What does the test do on a tree with a part of the change?

use std::sync::Arc;

use super::{attempts::Judgement, endpoints::Endpoints, expected::Expected};
use crate::{
    git::Tree,
    impact::SourceCoverage,
    jvm::CompileError,
    model::{Control, Effect, Record, Side, Verdict, Version},
    probe::{
        BuildError, BuildFailure, Compile, CoverageKind, EngineChoice, Executor, Flakiness, JvmKind, Prepared,
        ProbeError, Run, RunSpec, RunnableVersion, Sampler, Timeouts,
        race::{self, CodeChange, ExecutorRunner, Exposure},
    },
};

/// How trees are built and run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum ProbeMode {
    /// Each from the last, and in a resident JVM.
    Quick,
    /// For a test that does not behave in a class loader of ours.
    Fresh,
    /// As a regression is confirmed.
    Thorough,
    BuildTool,
}

pub(super) struct Oracle<'a> {
    pub endpoints: &'a Endpoints<'a>,
    pub mode: ProbeMode,
    record: &'a Record,
    side: Side,
    executor: &'a mut Executor,
    /// What the test does without the change, and with it.
    before: Expected,
    after: Expected,
    /// Known once the test has passed.
    timeouts: Option<Timeouts>,
    /// Under the build tool, it tells the project's classes from those of libraries.
    whole: Option<Prepared>,
}

/// What the test did on one tree.
pub(super) struct TreeResult {
    pub judgement: Judgement,
    /// Of the run that decided.
    pub verdict: Verdict,
    pub ran: Option<SourceCoverage>,
}

impl<'a> Oracle<'a> {
    pub fn new(
        endpoints: &'a Endpoints,
        record: &'a Record,
        side: Side,
        mode: ProbeMode,
        executor: &'a mut Executor,
    ) -> Self {
        let [before, after] = [side.base(), side.target()].map(|it| Expected::new(&record.verdicts[it], record));
        Self { endpoints, mode, record, side, executor, before, after, timeouts: None, whole: None }
    }

    /// Tries a tree that is to do what the whole change does. That shows which parts of the failure have to match.
    pub fn calibrate(&mut self, files: &Tree, control: &Control) -> Result<TreeResult, ProbeError> {
        // The failure may come from a class that only this tree has.
        self.whole = None;
        let mut seen = self.try_tree(files, true, control)?;
        if seen.judgement.effect != Effect::DoesNotCompile {
            self.after.calibrate(&seen.verdict);
            seen.judgement.effect = self.effect(&seen.verdict);
        }
        Ok(seen)
    }

    pub fn try_tree(&mut self, files: &Tree, watches: bool, control: &Control) -> Result<TreeResult, ProbeError> {
        let mut failure = None;
        match self.endpoints.runnable(files, &self.executor.engine, control) {
            Err(error) => failure = Some(error.into_failure()?),
            Ok(versions) => {
                for version in versions {
                    let refused = match self.try_version(version, watches, control) {
                        Ok(seen) => return Ok(seen),
                        Err(error) => error.into_failure()?,
                    };
                    let is_final = refused.is_unbuildable();
                    failure.get_or_insert(refused);
                    if is_final {
                        break;
                    }
                }
            }
        }
        let BuildFailure { verdict, errors, .. } = failure.unwrap_or_else(|| BuildFailure::unbuildable(String::new()));
        Ok(TreeResult { judgement: Judgement { effect: Effect::DoesNotCompile, errors }, verdict, ran: None })
    }

    fn try_version(
        &mut self,
        version: RunnableVersion,
        watches: bool,
        control: &Control,
    ) -> Result<TreeResult, BuildError> {
        let mut prepared = match self.whole.take() {
            Some(whole) => whole,
            None => {
                let compile = if self.mode == ProbeMode::Thorough { Compile::Clean } else { Compile::Transient };
                self.executor.build(&version, compile, EngineChoice::Auto, control)?
            }
        };
        if self.mode != ProbeMode::BuildTool {
            return self.run(&prepared, watches, control);
        }
        prepared.use_build_tool(version);
        let seen = self.run(&prepared, false, control);
        self.whole = Some(prepared);
        seen
    }

    /// A race is run until it fails, or as often as it takes to trust a pass.
    fn run(&mut self, prepared: &Prepared, watches: bool, control: &Control) -> Result<TreeResult, BuildError> {
        // Only the first test's signature is on record.
        let count = if self.side == Side::Ric { 1 } else { usize::MAX };
        let tests: Vec<_> = prepared.recipe.test_names.iter().take(count).map(|test| test.as_str()).collect();
        let recorded = Timeouts::recorded(&prepared.recipe);
        let timeouts = self.timeouts.filter(|_| matches!(self.mode, ProbeMode::Quick | ProbeMode::Fresh));
        let limit = timeouts.map_or(recorded, |timeouts| recorded.min(timeouts.search()));
        let jvm = if self.mode == ProbeMode::Quick { JvmKind::Resident } else { JvmKind::Fresh };
        let plain = RunSpec::new(jvm, limit);
        let with_lines = plain.clone().with_coverage(CoverageKind::Lines);
        let lines_of =
            |runs: &[Run]| SourceCoverage::of(runs.iter().map(|run| run.report.recording.as_ref()), &prepared.tests);
        let mut ran = None;
        // The agent may be why this test needs a fresh JVM, so its lines come from a run that decides nothing.
        if watches && self.mode == ProbeMode::Fresh {
            ran = lines_of(&self.executor.run(prepared, &tests, &with_lines, control)?);
        }
        let mut needs_lines = watches && self.mode == ProbeMode::Quick;
        let sample = Sampler::replaying(self.side.target(), Flakiness::of(self.record)).run(|| {
            let runs = self.executor.run(prepared, &tests, if needs_lines { &with_lines } else { &plain }, control)?;
            if std::mem::take(&mut needs_lines) {
                ran = lines_of(&runs);
            }
            if runs.iter().all(|run| run.verdict.is_pass()) {
                let times = runs.iter().map(|run| Timeouts::for_passing_time(run.time()));
                self.timeouts = self.timeouts.max(times.max());
            }
            Ok::<_, ProbeError>(runs)
        })?;
        let mut verdict = sample.deciding_run().verdict.clone();
        let has_bug = if self.side == Side::Ric { Version::Ric } else { Version::Buggy };
        if let Some(known) = Exposure::recorded(self.record, has_bug).filter(|_| self.mode != ProbeMode::BuildTool) {
            let [old, new] = self.endpoints.ends.each_ref().map(|end| end.files.clone());
            let changes = [CodeChange { old, new }];
            let mut runner = ExecutorRunner { executor: self.executor, changes: &changes, jvm, limit, control };
            verdict = race::verdict_of_edited(&mut runner, prepared, &known, sample.deciding_run())?;
        }
        let mut seen = TreeResult { judgement: Effect::OtherFailure.into(), verdict, ran };
        if let Verdict::Unbuildable { reason } | Verdict::Unfit { reason } = &seen.verdict {
            let errors = Arc::new(vec![CompileError::general(reason.clone())]);
            return Err(BuildFailure { verdict: seen.verdict, errors, tool_log: Default::default() }.into());
        }
        seen.judgement.effect = self.effect(&seen.verdict);
        Ok(seen)
    }

    fn effect(&self, verdict: &Verdict) -> Effect {
        match (self.after.matches(verdict), self.before.matches(verdict)) {
            (true, _) => Effect::Reproduces,
            (_, true) => Effect::NoEffect,
            _ => Effect::OtherFailure,
        }
    }
}
