//! One lead on its way through the history: what it has seen, and when a run can be spared.

use std::time::{Duration, Instant};

use super::{
    MineError,
    lead::Lead,
    quick,
    search::{Search, Seen, Step},
    site::Site,
    stride::Stride,
};
use crate::{
    impact::{Footprint, State},
    model::{Basis, Phase, Record, Verdict},
    probe::{Carrier, Memory},
};

/// One for each branch that the sweep alternates between, as a rule.
const MEMORIES: usize = 4;

pub(super) struct Trail<'g> {
    pub lead: Lead,
    pub search: Search<'g>,
    has_skipped_quickly: bool,
    is_quick: bool,
    carrier: Carrier,
    memories: Vec<Memory>,
    stride: Stride,
    /// Of the newest footprint, at the last commit that was left out.
    skipped_state: Option<State>,
}

pub(super) fn seen(verdict: &Verdict) -> Seen {
    match verdict {
        Verdict::Pass => Seen::Pass,
        verdict if verdict.shows_bug() => Seen::Fail,
        _ => Seen::Unknown,
    }
}

impl<'g> Trail<'g> {
    pub fn new(lead: Lead, carrier: Carrier, parents: &'g [Vec<usize>], is_quick: bool) -> Self {
        let search = Search::new(parents, parents[lead.rfc][0]);
        let (memories, stride) = (Vec::new(), Stride::default());
        Self { lead, search, has_skipped_quickly: false, is_quick, carrier, memories, stride, skipped_state: None }
    }

    pub fn step(&self) -> Step {
        let doubtful = self.stride.doubtful().filter(|_| !self.is_out_of_time());
        doubtful.map_or_else(|| self.search.step(), |commit| Step::Probe { commit, is_optional: false })
    }

    /// Whether it has left out a commit, or a gap, for being quick.
    pub fn was_hurried(&self) -> bool {
        self.has_skipped_quickly || self.is_out_of_time()
    }

    fn is_out_of_time(&self) -> bool {
        self.is_quick && self.stride.spent() > quick::TIME_FOR_SWEEP
    }

    /// After a fresh JVM has contradicted one of them, none is trusted.
    pub fn forget(&mut self) {
        self.memories.clear();
        self.carrier.start_over();
    }

    pub fn visit(&mut self, site: &mut Site, commit: usize, is_optional: bool) -> Result<(), MineError> {
        let is_milestone = quick::is_milestone(commit, self.lead.rfc, site.history.commits.len());
        // A sweep goes straight to a claimed break, and never strides over it.
        let claimed = self.lead.claimed;
        let is_optional = is_optional && claimed.is_none_or(|edge| commit != edge.ric && commit != edge.wc);
        let is_on_the_way = claimed.is_some_and(|edge| commit < edge.wc);
        let outcome = if is_optional && (is_on_the_way || !site.sweeps_from(self.lead.origin)) {
            None
        } else if is_optional && (self.is_quick && !is_milestone || self.is_out_of_time()) {
            self.has_skipped_quickly = true;
            self.stride.leave_out(commit, true);
            None
        } else {
            self.probe(site, commit, is_optional)?
        };
        let Some((verdict, basis, log)) = outcome else {
            self.search.report(commit, Seen::Skipped);
            return Ok(());
        };
        site.count_probe();
        self.stride.report(commit, &verdict);
        self.search.report(commit, seen(&verdict));
        self.lead.note(site, commit, (Phase::Sweep, basis), verdict, &log);
        Ok(())
    }

    fn probe(
        &mut self,
        site: &mut Site,
        commit: usize,
        is_optional: bool,
    ) -> Result<Option<(Verdict, Basis, String)>, MineError> {
        let prepared = match site.fit(&mut self.carrier, commit, self.lead.jdk)? {
            Ok((_, fitted)) => fitted.prepared,
            Err(refusal) => return Ok(Some((refusal.verdict.clone(), Basis::Probed, refusal.log()))),
        };
        let mut newest = None;
        for memory in &self.memories {
            let state = memory.state_at(&prepared);
            if site.shortcuts.skipping && memory.holds_for(&prepared, state) {
                return Ok(Some((memory.verdict.clone(), Basis::Inferred, String::new())));
            }
            newest.get_or_insert(state);
        }
        if is_optional
            && newest.is_some()
            && self.stride.skips(commit, std::mem::replace(&mut self.skipped_state, newest) != newest)
        {
            return Ok(None);
        }

        let (mut footprint, mut verdicts, mut log, mut cost) =
            (Footprint::default(), Vec::new(), String::new(), Duration::ZERO);
        let chances =
            if self.lead.claimed.is_some_and(|edge| edge.ric == commit) { Record::CHANCES_OF_RACE } else { 1 };
        while verdicts.len() < self.lead.clean_runs.saturating_mul(chances) as usize
            && verdicts.iter().all(Verdict::is_pass)
        {
            let start = Instant::now();
            let test = prepared.recipe.test_names[0].as_str();
            let run = site.bench.run(&prepared, &[test], self.lead.jvm, self.lead.limit(), site.control)?.remove(0);
            // What it takes to start a JVM counts only against a test that uses one up.
            cost += if run.trial.spent || run.trial.touched.is_none() {
                start.elapsed()
            } else {
                Duration::from_millis(run.trial.millis)
            };
            footprint.add(run.trial.touched.as_ref());
            log = run.log();
            verdicts.push(run.verdict);
        }
        self.stride.spend(cost);

        let verdict = Verdict::of_runs(&verdicts);
        self.memories.truncate(MEMORIES - 1);
        self.memories.insert(0, Memory::new(footprint, &prepared, verdict.clone()));
        Ok(Some((verdict, Basis::Probed, log)))
    }
}
