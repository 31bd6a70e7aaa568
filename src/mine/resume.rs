//! Takes up a candidate where its journal has left it.

use std::io;

use super::{
    MineError, Options, blame::Blame, candidates::Candidate, context::WorkerContext, effort::Effort, fix::Fix,
    journal::Journal, saved::Extent, selection::validate_candidate, triggering::Validated,
};
use crate::{
    git::History,
    model::{CandidateReport, Digest},
    store::{REGRESSIONS, Store},
};

const VALIDATED: &str = "validated";
const ERROR: &str = "error";

pub(super) type RealFix<'a> = Fix<'a, WorkerContext<'a>>;

/// How far earlier runs got with a candidate.
pub(super) struct Resumed<'a> {
    /// None unless they have validated it.
    pub fix: Option<RealFix<'a>>,
    pub had_error: bool,
}

/// The journals of one repository's candidates, for one set of options.
pub(super) struct Journals<'a> {
    pub store: &'a Store,
    pub history: &'a History,
    pub blame: Blame<'a>,
    pub options: &'a Options,
    /// Of the Maven repositories in use.
    pub repositories: Digest,
}

impl<'a> Journals<'a> {
    pub fn resume(&self, candidate: &Candidate) -> io::Result<Resumed<'a>> {
        let mut journal = self.open(candidate)?;
        let had_error = journal.has(ERROR);
        let fix = self.validated(candidate, &mut journal).map(|validated| self.follow(validated, journal));
        Ok(Resumed { fix, had_error })
    }

    pub fn note_error(&self, candidate: &Candidate) -> io::Result<()> {
        self.open(candidate)?.add(ERROR, &())
    }

    /// A candidate that is no real fix comes back finished.
    pub fn resume_or_validate(
        &self,
        context: &mut WorkerContext,
        candidate: &Candidate,
    ) -> Result<RealFix<'a>, MineError> {
        let mut journal = self.open(candidate)?;
        if let Some(validated) = self.validated(candidate, &mut journal) {
            return Ok(self.follow(validated, journal));
        }
        let span = tracing::info_span!("candidate", commit = self.history[candidate.commit].id.short()).entered();
        let mut validated = validate_candidate(context, &mut journal, candidate, self.options)?;
        for tests in validated.triggering.chunk_by_mut(|one, other| one.rfc == other.rfc) {
            let suspects = self.blame.suspects(tests[0].rfc, &context.executor.engine.classes.sources)?;
            tests.iter_mut().for_each(|test| test.suspects.clone_from(&suspects));
        }
        if !validated.triggering.is_empty() {
            tracing::info!(tests = validated.triggering.len(), "a real fix");
            journal.restart_with(VALIDATED, &validated.save_since(Extent::default(), self.history)?)?;
        }
        drop(span);
        Ok(self.follow(validated, journal))
    }

    /// A journal is named after all that decides its results, so that a run with other settings begins its own.
    fn open(&self, candidate: &Candidate) -> io::Result<Journal> {
        let Options { quick, engine, build, shortcuts, written, expected_tests, .. } = self.options;
        let tests = candidate.tests.iter().chain(&candidate.later).map(|it| (&it.test, self.history[it.origin].id));
        let settings = format!("{quick} {engine:?} {build:?} {shortcuts:?} {}", written.identity());
        let tests = (candidate.is_named, Vec::from_iter(tests), expected_tests);
        let name = Digest::of_json(&(CandidateReport::REVISION, settings, self.repositories, tests));
        Journal::open(self.store.unfinished_dir(self.history[candidate.commit].id).join(format!("{name:.16}")))
    }

    fn validated(&self, candidate: &Candidate, journal: &mut Journal) -> Option<Validated> {
        let mut validated = Validated::new(candidate, self.history, Effort::new(self.options.quick));
        validated.restore(journal.take(VALIDATED)?, self.history).then_some(validated)
    }

    fn follow(&self, validated: Validated, journal: Journal) -> RealFix<'a> {
        let is_stored = |id| self.store.get(&REGRESSIONS, id).is_ok_and(|stored| stored.is_some());
        Fix::new(self.history, validated, self.options.shortcuts, journal, is_stored)
    }
}
