//! Where did a test go from passing to failing? A state machine that knows only the commit graph: ask for
//! the next step, and report what was seen.
//!
//! It walks back from a failing commit along every parent, newest first, and does not bisect: a feature
//! that was absent, then worked for two commits, then broke, is what bisection jumps over.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    git::{CommitIndex, CommitSet, History},
    model::{Verdict, Versions},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Seen {
    Pass,
    Fail,
    /// The test cannot be run there.
    Unknown,
}

impl Seen {
    pub fn of(verdict: &Verdict) -> Self {
        match verdict {
            Verdict::Pass => Self::Pass,
            verdict if verdict.shows_bug() => Self::Fail,
            _ => Self::Unknown,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum SearchStep {
    Probe(CommitIndex),
    Found(Culprit),
    /// The test passes at no ancestor.
    Exhausted,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Culprit {
    pub ric: CommitIndex,
    pub wc: CommitIndex,
    /// The commits between the two on which the test cannot be run, any of which may be the true culprit.
    pub hidden: Vec<CommitIndex>,
}

impl Culprit {
    /// The commits of the regression that `rfc` fixes.
    pub fn versions(&self, history: &History, rfc: CommitIndex) -> Versions<CommitIndex> {
        Versions { wc: self.wc, ric: self.ric, buggy: history.parents(rfc)[0], rfc }
    }
}

pub(super) struct CulpritSearch<'h> {
    history: &'h History,
    start: CommitIndex,
    seen: BTreeMap<CommitIndex, Seen>,
    /// Commits not yet seen whose children failed or could not tell.
    open: BTreeSet<CommitIndex>,
    /// Passing commits and their ancestors. A break among these was fixed, so it is not the one we look for.
    cleared: Option<CommitSet>,
    /// The failing commits that lead back from the start without meeting a pass. Kept only once there is one.
    failing: Vec<CommitIndex>,
}

/// What lies beyond a failing commit, looking through those that could not tell.
#[derive(Default)]
struct Beyond {
    passes: Vec<CommitIndex>,
    unknown: BTreeSet<CommitIndex>,
    /// Whether the failure may have been inherited along another path.
    goes_on: bool,
}

impl<'h> CulpritSearch<'h> {
    /// The test fails at `start`.
    pub fn new(history: &'h History, start: CommitIndex) -> Self {
        let seen = BTreeMap::from([(start, Seen::Fail)]);
        let open = history.parents(start).iter().copied().collect();
        Self { history, start, seen, open, cleared: None, failing: Vec::new() }
    }

    pub fn report(&mut self, commit: CommitIndex, seen: Seen) {
        self.seen.insert(commit, seen);
        if seen == Seen::Pass {
            let passes = self.seen.iter().filter(|(_, seen)| **seen == Seen::Pass).map(|(commit, _)| *commit);
            self.cleared = Some(self.history.ancestors(passes));
        }
        if self.cleared.is_some() {
            self.retrace();
        } else {
            self.open.remove(&commit);
            self.open.extend(self.history.parents(commit).iter().filter(|parent| !self.seen.contains_key(parent)));
        }
    }

    pub fn step(&self) -> SearchStep {
        let mut fallback = None;
        for &ric in &self.failing {
            let beyond = self.beyond(ric);
            let direct = self.history.parents(ric).iter().find(|parent| beyond.passes.contains(parent));
            let Some(&wc) = direct.or(beyond.passes.iter().min()) else { continue };
            let culprit = Culprit { ric, wc, hidden: beyond.unknown.into_iter().collect() };
            if !beyond.goes_on {
                return SearchStep::Found(culprit);
            }
            // A merge with a failing parent is the culprit only if no break is found on that parent's side.
            fallback.get_or_insert(culprit);
        }
        match (self.open.first(), fallback) {
            (Some(&commit), _) => SearchStep::Probe(commit),
            (None, Some(culprit)) => SearchStep::Found(culprit),
            (None, None) => SearchStep::Exhausted,
        }
    }

    fn is_cleared(&self, commit: CommitIndex) -> bool {
        self.cleared.as_ref().is_some_and(|cleared| cleared.contains(commit))
    }

    fn retrace(&mut self) {
        let mut open = BTreeSet::new();
        let mut failing = Vec::new();
        let mut queue = BTreeSet::from([self.start]);
        while let Some(commit) = queue.pop_first() {
            match self.seen.get(&commit).copied() {
                None => drop(open.insert(commit)),
                Some(Seen::Pass) => {}
                Some(Seen::Fail) if self.is_cleared(commit) => {}
                Some(seen) => {
                    failing.extend((seen == Seen::Fail).then_some(commit));
                    queue.extend(self.history.parents(commit));
                }
            }
        }
        self.open = open;
        self.failing = failing;
    }

    fn beyond(&self, failing: CommitIndex) -> Beyond {
        let mut beyond = Beyond::default();
        let mut queue: BTreeSet<CommitIndex> = self.history.parents(failing).iter().copied().collect();
        while let Some(commit) = queue.pop_first() {
            match self.seen.get(&commit).copied() {
                Some(Seen::Pass) => beyond.passes.push(commit),
                Some(Seen::Fail) => beyond.goes_on |= !self.is_cleared(commit),
                None => beyond.goes_on = true,
                Some(Seen::Unknown) => {
                    beyond.unknown.extend((!self.is_cleared(commit)).then_some(commit));
                    queue.extend(self.history.parents(commit));
                }
            }
        }
        beyond
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;
    use crate::mine::fake::{self, parents_on_line as line};

    /// `truth` has a letter for each commit, newest first: pass, fail or unknown.
    fn search(parents: &[Vec<usize>], truth: &str) -> Option<Culprit> {
        let history = fake::graph(parents);
        let mut search = CulpritSearch::new(&history, CommitIndex(0));
        for _ in 0..=truth.len() {
            let commit = match search.step() {
                SearchStep::Probe(commit) => commit,
                SearchStep::Found(culprit) => return Some(culprit),
                SearchStep::Exhausted => return None,
            };
            let seen = match truth.as_bytes()[commit.0] {
                b'p' => Seen::Pass,
                b'f' => Seen::Fail,
                _ => Seen::Unknown,
            };
            search.report(commit, seen);
        }
        panic!("no commit is asked for twice");
    }

    fn on_line(truth: &str) -> Option<Culprit> {
        search(&line(truth.len()), truth)
    }

    fn exact(ric: usize, wc: usize) -> Option<Culprit> {
        Some(culprit(ric, wc, 0..0))
    }

    fn culprit(ric: usize, wc: usize, hidden: std::ops::Range<usize>) -> Culprit {
        Culprit { ric: CommitIndex(ric), wc: CommitIndex(wc), hidden: hidden.map(CommitIndex).collect() }
    }

    #[test]
    fn a_feature_that_worked_for_one_commit_is_found() {
        assert_eq!(on_line("fffffffpfffuuuu"), exact(6, 7));
    }

    #[test]
    fn what_never_worked_is_no_regression() {
        assert_eq!(on_line("ffuffuu"), None);
    }

    #[test]
    fn of_two_breaks_the_latest_is_found() {
        assert_eq!(on_line("ffppffpp"), exact(1, 2));
    }

    #[test]
    fn commits_that_cannot_be_built_are_all_candidates() {
        assert_eq!(on_line("fufuupp"), Some(culprit(2, 5, 3..5)));
    }

    /// 1 merges the branch 2, 4 into the line 3, 5; both come from 6, which comes from 7.
    fn on_merge(truth: &str) -> Option<Culprit> {
        let parents = [vec![1], vec![3, 2], vec![4], vec![5], vec![6], vec![6], vec![7], vec![]];
        search(&parents, truth)
    }

    #[test]
    fn a_break_on_either_side_of_a_merge_is_found_there() {
        assert_eq!(on_merge("fffpfppp"), exact(4, 6));
        assert_eq!(on_merge("ffpfpfpp"), exact(5, 6));
    }

    #[test]
    fn a_merge_of_two_passing_parents_is_the_culprit() {
        assert_eq!(on_merge("ffpppppp"), exact(1, 3));
    }

    #[test]
    fn a_merge_that_brings_back_a_fixed_bug_is_the_culprit() {
        assert_eq!(on_merge("fffpfffp"), exact(1, 3));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn on_a_line_it_agrees_with_looking_at_every_commit(truth in "f[ffuup]{0,30}") {
            let expected = truth.find('p').map(|wc| {
                let ric = truth[..wc].rfind('f').unwrap();
                culprit(ric, wc, ric + 1..wc)
            });
            prop_assert_eq!(on_line(&truth), expected);
        }

        #[test]
        fn in_any_graph_a_pass_that_can_be_reached_gives_a_sound_culprit(
            truth in "f[fffuup]{1,24}",
            jumps in prop::collection::vec(0..6usize, 25),
        ) {
            let parents = fake::parents_with_jumps(truth.len(), &jumps);
            let found = search(&parents, &truth);
            prop_assert_eq!(found.is_some(), truth.contains('p'));
            if let Some(Culprit { ric: CommitIndex(ric), wc: CommitIndex(wc), hidden }) = found {
                let at = |commit: usize| truth.as_bytes()[commit];
                prop_assert!(at(ric) == b'f' && at(wc) == b'p' && ric < wc && hidden.iter().all(|commit| at(commit.0) == b'u'));
                prop_assert!(!hidden.is_empty() || parents[ric].contains(&wc) || truth[ric..wc].contains('u'));
            }
        }
    }
}
