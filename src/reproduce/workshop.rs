//! Compiles and runs candidates: each cut down to what it needs, in the resident JVMs.

use std::{collections::HashMap, time::Duration};

use super::{Candidate, Injected, ReproduceError, hosts::Hosts, inject::inject};
use crate::{
    git::Tree,
    model::{Control, Event, Verdict},
    probe::{Bench, Breadth, Carrier, Jvm, Stage, TestIndex},
};

/// A candidate that takes longer hangs.
const LIMIT: Duration = crate::probe::Timeouts::SCREENING;

#[derive(Debug, Clone)]
pub struct Tried {
    pub candidate: Candidate,
    pub injected: Injected,
    pub verdict: Verdict,
    /// The compiler's errors, or the stack trace.
    pub log: String,
    /// If there is a fix, and the test fails before it.
    pub at_fix: Option<Verdict>,
}

impl Tried {
    pub fn compiles(&self) -> bool {
        !matches!(self.verdict, Verdict::Unfit { .. } | Verdict::Unbuildable { .. })
    }
}

pub struct Workshop<'a> {
    bench: &'a mut Bench,
    buggy: &'a Stage,
    fixed: Option<&'a Stage>,
    pub(super) hosts: Hosts,
    /// By their identities.
    seen: HashMap<Vec<String>, Tried>,
}

impl<'a> Workshop<'a> {
    /// Fails if no test could be run, so that no model is asked in vain.
    pub fn new(
        bench: &'a mut Bench,
        buggy: &'a Stage,
        fixed: Option<&'a Stage>,
        control: &Control,
    ) -> Result<Self, ReproduceError> {
        for stage in [buggy].into_iter().chain(fixed) {
            if let Some(first) = stage.plan.modules.iter().find(|module| stage.has_code(module)) {
                let base = stage.base(bench, first, control)?;
                base.map_err(|refusal| ReproduceError::Unbuildable(refusal.verdict.to_string()))?;
            }
        }
        let hosts = Hosts::of(buggy, &bench.engine.classes.sources)?;
        Ok(Self { bench, buggy, fixed, hosts, seen: HashMap::new() })
    }

    pub(super) fn has_fix(&self) -> bool {
        self.fixed.is_some()
    }

    pub(super) fn tree(&self) -> &Tree {
        &self.buggy.checkout.tree
    }

    pub fn try_all(&mut self, candidates: &[Candidate], control: &Control) -> Result<Vec<Tried>, ReproduceError> {
        let tried = candidates.iter().zip(1..).map(|(candidate, done)| {
            let tried = self.try_one(candidate, control);
            control.emit(Event::Transfer { what: "Running candidates".into(), done, total: candidates.len() as u64 });
            tried
        });
        tried.collect()
    }

    /// A duplicate gets the result of its first.
    pub(super) fn try_one(&mut self, candidate: &Candidate, control: &Control) -> Result<Tried, ReproduceError> {
        let identity = candidate.identity();
        if let Some(first) = self.seen.get(&identity) {
            return Ok(first.clone());
        }
        let (injected, buggy) = (inject(candidate, &self.hosts)?, self.buggy);
        let module = &buggy.plan.modules[injected.module];
        let (mut at_fix, control) = (None, &control.without_console());
        let (verdict, log) = match buggy.base(self.bench, module, control)? {
            Err(refusal) => (refusal.verdict.clone(), refusal.log()),
            Ok(base) => {
                let parsed = &self.bench.engine.classes.sources;
                let index = TestIndex::with(&module.tests, &buggy.tree, (&injected.path, &injected.file), parsed)?;
                let tests = std::slice::from_ref(&injected.test);
                let carrier = Carrier::new(buggy, module, &base, &index, tests, &Breadth::Narrow)?;
                let mut carrier = carrier.ok_or(ReproduceError::NoHost)?;
                // What is shown as a patch has to work as it stands.
                carrier.stop_adapting();
                let before = self.run(&mut carrier, buggy, control)?;
                if let Some(fixed) = self.fixed.filter(|_| before.0.shows_bug()) {
                    at_fix = Some(self.run(&mut carrier, fixed, control)?.0);
                }
                before
            }
        };
        let tried = Tried { candidate: candidate.clone(), injected, verdict, log, at_fix };
        Ok(self.seen.entry(identity).or_insert(tried).clone())
    }

    fn run(
        &mut self,
        carrier: &mut Carrier,
        stage: &Stage,
        control: &Control,
    ) -> Result<(Verdict, String), ReproduceError> {
        let prepared = match carrier.fit(self.bench, stage, control)? {
            Ok(fitted) => fitted.prepared,
            Err(refusal) => return Ok((refusal.verdict.clone(), refusal.log())),
        };
        let test = prepared.recipe.test_names[0].as_str();
        let run = self.bench.run(&prepared, &[test], Jvm::Resident, LIMIT, control)?.remove(0);
        Ok((run.verdict, run.trial.traces))
    }
}
