//! Which commit does a test probe next? A pure policy: ask for the next step, and report what was seen.
//!
//! The answer always comes from a `CulpritSearch`, which leaves out no commit. `Guesses` only tell whether that is worth
//! starting now. So the answer depends on what the test does at each commit, and on nothing else.

use std::rc::Rc;

use super::{
    culprit::{CulpritSearch, SearchStep, Seen},
    guesses::{Guesses, Known},
};
use crate::{
    git::{CommitIndex, CommitSet, History},
    model::Verdict,
};

/// How far a search goes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Depth {
    /// Its guesses and, if the test passes at one, every commit up to the latest break.
    Coarse,
    /// Every commit, until the test passes.
    Fine,
}

/// How a search comes to its answer. Only a sweep is sure to find the latest break.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Strategy {
    Sweep,
    /// Guesses, and bisects from the first pass. It sweeps if no guess passes.
    GuessAndBisect,
    /// RegMiner's, for measuring what it would find.
    PlainBisection,
}

pub(super) struct HistorySearch<'h> {
    history: &'h History,
    start: CommitIndex,
    ancestors: CommitSet,
    known: Known,
    guesses: Guesses,
    /// It is told only the verdicts that it asks for, and in its own order.
    walk: CulpritSearch<'h>,
    walk_step: SearchStep,
    has_passed: bool,
    pub strategy: Strategy,
}

impl<'h> HistorySearch<'h> {
    /// For a test that gives `failure` at `start`. It tries the parents of `suspects` first.
    pub fn new(history: &'h History, start: CommitIndex, failure: Verdict, suspects: &[CommitIndex]) -> Self {
        let walk = CulpritSearch::new(history, start);
        Self {
            history,
            start,
            ancestors: history.ancestors([start]),
            known: Known::from([(start, failure.into())]),
            guesses: Guesses::new(history, start, suspects),
            walk_step: walk.step(),
            walk,
            has_passed: false,
            strategy: Strategy::Sweep,
        }
    }

    /// None if the search has gone as far as `depth` goes, and has no answer.
    pub fn step(&self, depth: Depth) -> Option<SearchStep> {
        let guess = || self.guesses.next(&self.known).map(SearchStep::Probe);
        let walk = self.walk_step.clone();
        match self.strategy {
            Strategy::PlainBisection => Some(self.bisection_step().unwrap_or(SearchStep::Exhausted)),
            Strategy::GuessAndBisect if self.has_passed => self.bisection_step().or(Some(walk)),
            Strategy::GuessAndBisect => guess().or(Some(walk)),
            Strategy::Sweep if depth == Depth::Fine || self.has_passed || walk == SearchStep::Exhausted => Some(walk),
            Strategy::Sweep => guess(),
        }
    }

    /// A verdict may replace an earlier one of the same commit.
    pub fn report(&mut self, commit: CommitIndex, verdict: Rc<Verdict>) {
        let seen = Seen::of(&verdict);
        self.has_passed |= seen == Seen::Pass;
        if self.known.insert(commit, verdict).is_some_and(|before| Seen::of(&before) != seen) {
            self.has_passed = self.known.values().any(|verdict| verdict.is_pass());
            self.walk = CulpritSearch::new(self.history, self.start);
        }
        self.walk_step = catch_up(&mut self.walk, &self.known);
    }

    /// Makes a commit at which another test has passed the next guess.
    pub fn suggest(&mut self, commit: CommitIndex) {
        if self.ancestors.contains(commit) {
            self.guesses.suggest(commit);
        }
    }

    pub fn start(&self) -> CommitIndex {
        self.start
    }

    /// Newest first.
    pub fn known(&self) -> &Known {
        &self.known
    }

    /// How many earlier commits have no verdict.
    pub fn commits_left(&self) -> usize {
        self.ancestors.count().saturating_sub(self.known.len())
    }

    /// None if bisection has ended without a pass.
    fn bisection_step(&self) -> Option<SearchStep> {
        match self.guesses.bisect(&self.known) {
            Ok(commit) => Some(SearchStep::Probe(commit)),
            Err(failing) => failing.map(|it| catch_up(&mut CulpritSearch::new(self.history, it), &self.known)),
        }
    }
}

/// Answers the walk from what is known, and gives its first step that cannot be answered.
fn catch_up(walk: &mut CulpritSearch, known: &Known) -> SearchStep {
    loop {
        match walk.step() {
            SearchStep::Probe(commit) if known.contains_key(&commit) => walk.report(commit, Seen::of(&known[&commit])),
            step => return step,
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::{Strategy, *};
    use crate::mine::fake;

    /// `truth` has a letter for each commit, newest first. Gives the last step, and how many probes it took.
    fn search(search: &mut HistorySearch, truth: &str, depth: Depth) -> (Option<SearchStep>, usize) {
        let mut probes = 0;
        while let Some(SearchStep::Probe(commit)) = search.step(depth) {
            search.report(commit, fake::verdict(truth.as_bytes()[commit.0]).into());
            probes += 1;
        }
        (search.step(depth), probes)
    }

    fn coarse_ric(truth: &str, suspects: &[usize]) -> (Option<usize>, usize) {
        let history = fake::line(truth.len());
        let suspects = Vec::from_iter(suspects.iter().copied().map(CommitIndex));
        let mut coarse = HistorySearch::new(&history, CommitIndex(0), fake::verdict(b'f'), &suspects);
        match search(&mut coarse, truth, Depth::Coarse) {
            (Some(SearchStep::Found(culprit)), probes) => (Some(culprit.ric.0), probes),
            (_, probes) => (None, probes),
        }
    }

    #[test]
    fn guessing_costs_a_few_probes_and_a_pass_leads_to_the_latest_break() {
        let (ric, probes) = coarse_ric(&"f".repeat(2000), &[]);
        assert!(ric.is_none() && probes <= 24, "{probes}");
        let twice = format!("{}p{}{}", "f".repeat(100), "f".repeat(300), "p".repeat(600));
        assert_eq!(coarse_ric(&twice, &[]).0, Some(99));
    }

    #[test]
    fn one_pass_is_guessed_before_a_suspect_or_between_two_kinds_of_failure() {
        for place in 1..200 {
            let truth = |older: &str| format!("{}p{}", "f".repeat(place), older.repeat(100));
            assert_eq!(coarse_ric(&truth("h"), &[]).0, Some(place - 1));
            assert_eq!(coarse_ric(&truth("f"), &[place - 1]).0, Some(place - 1));
        }
    }

    #[test]
    fn plain_bisection_finds_one_break_and_jumps_over_a_short_stretch() {
        let ends = ["ffffpppppp", "fpffffffff"].map(|truth| {
            let history = fake::line(truth.len());
            let mut bisection = HistorySearch::new(&history, CommitIndex(0), fake::verdict(b'f'), &[]);
            bisection.strategy = Strategy::PlainBisection;
            search(&mut bisection, truth, Depth::Fine).0
        });
        assert!(matches!(&ends, [Some(SearchStep::Found(it)), Some(SearchStep::Exhausted)] if it.ric.0 == 3));
    }

    #[test]
    fn guessing_and_bisecting_finds_a_far_break_in_few_probes_and_sweeps_if_it_must() {
        let far = format!("{}{}{}", "f".repeat(1000), "p".repeat(600), "u".repeat(3000));
        let brief = format!("{}p{}", "f".repeat(41), "f".repeat(23));
        for (truth, ric, most) in [(far, 999, 35), (brief, 40, 60)] {
            let history = fake::line(truth.len());
            let mut quick = HistorySearch::new(&history, CommitIndex(0), fake::verdict(b'f'), &[]);
            quick.strategy = Strategy::GuessAndBisect;
            let (end, probes) = search(&mut quick, &truth, Depth::Fine);
            assert!(
                matches!(&end, Some(SearchStep::Found(it)) if it.ric.0 == ric) && probes <= most,
                "{end:?} {probes}"
            );
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn guesses_never_change_the_answer_and_only_a_full_search_ends_without_one(
            truth in "f[fffffffhup]{1,39}",
            jumps in prop::collection::vec(0..8usize, 40),
            suspect in 0..40usize,
        ) {
            let history = fake::graph(&fake::parents_with_jumps(truth.len(), &jumps));
            let new = |suspects: &[CommitIndex]| HistorySearch::new(&history, CommitIndex(0), fake::verdict(b'f'), suspects);
            let (expected, _) = search(&mut new(&[]), &truth, Depth::Fine);
            let mut guessing = new(&[CommitIndex(suspect % truth.len())]);
            let (coarse, first) = search(&mut guessing, &truth, Depth::Coarse);
            prop_assert!(coarse.is_none() || coarse == expected);
            let (fine, second) = search(&mut guessing, &truth, Depth::Fine);
            prop_assert_eq!(&fine, &expected);
            prop_assert!(first + second < truth.len(), "no commit is probed twice");
            prop_assert_eq!(fine == Some(SearchStep::Exhausted), !truth.contains('p'));
            prop_assert!(truth.contains('p') || guessing.commits_left() == 0);
        }
    }
}
