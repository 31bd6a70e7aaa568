//! Where might a test have passed? A few commits, the likeliest first. They decide only how soon a regression is found,
//! and never which.

use std::{collections::BTreeMap, rc::Rc};

use crate::{
    git::{CommitIndex, History},
    model::Verdict,
};

/// How many milestones there are each time that the distance from the failing commit doubles.
const MILESTONES: usize = 1;
/// A test that does not compile at this many milestones in a row will hardly do so at an older one.
const UNFIT_IN_A_ROW: usize = 2;
/// No gap is halved once this many commits have a verdict.
const MAX_GUESSES: usize = 32;

/// The verdicts of one test so far.
pub(super) type Known = BTreeMap<CommitIndex, Rc<Verdict>>;

pub(super) struct Guesses {
    /// The failing commit, its first parent, and so on.
    line: Vec<CommitIndex>,
    suggested: Vec<CommitIndex>,
    milestones: Vec<CommitIndex>,
}

impl Guesses {
    /// The test fails at `start`, and one of `suspects` may be why.
    pub fn new(history: &History, start: CommitIndex, suspects: &[CommitIndex]) -> Self {
        let line = Vec::from_iter(std::iter::successors(Some(start), |it| history.parents(*it).first().copied()));
        // Counted from the oldest commit, so that the tests of all fixes stop at the same ones, and few are built.
        let is_milestone =
            |distance: &usize| (line.len() - 1 - distance).is_multiple_of(1 << (distance / MILESTONES).max(1).ilog2());
        let milestones = (1..line.len()).filter(is_milestone).map(|distance| line[distance]).collect();
        let suggested = suspects.iter().filter_map(|suspect| history.parents(*suspect).first().copied()).collect();
        Self { line, suggested, milestones }
    }

    /// Puts a commit first.
    pub fn suggest(&mut self, commit: CommitIndex) {
        self.suggested.insert(0, commit);
    }

    pub fn next(&self, known: &Known) -> Option<CommitIndex> {
        let suggested = self.suggested.iter().copied().find(|commit| !known.contains_key(commit));
        suggested.or_else(|| self.milestone(known)).or_else(|| self.middle_of_gap(known))
    }

    fn milestone(&self, known: &Known) -> Option<CommitIndex> {
        let mut unfit = 0;
        for commit in &self.milestones {
            match known.get(commit).map(|verdict| &**verdict) {
                None => return Some(*commit),
                Some(Verdict::Unfit { .. }) if unfit + 1 == UNFIT_IN_A_ROW => break,
                Some(Verdict::Unfit { .. }) => unfit += 1,
                Some(_) => unfit = 0,
            }
        }
        None
    }

    /// Something happened between two commits at which the test fails in different ways, or where it begins to run.
    /// The widest such gap is halved.
    fn middle_of_gap(&self, known: &Known) -> Option<CommitIndex> {
        if known.len() >= MAX_GUESSES {
            return None;
        }
        let on_line: Vec<_> = self.on_line(known).collect();
        let differ = |newer: &Verdict, older: &Verdict| newer.shows_bug() && newer != older;
        let gaps = on_line.windows(2).filter(|pair| differ(pair[0].1, pair[1].1));
        let (newer, older) = gaps.map(|pair| (pair[0].0, pair[1].0)).max_by_key(|(newer, older)| older - newer)?;
        (older - newer > 1).then(|| self.line[usize::midpoint(newer, older)])
    }

    /// One step of plain bisection, for which whatever is no pass is bad. Its end is the last failure before the pass
    /// that it has come upon, if any.
    pub fn bisect(&self, known: &Known) -> Result<CommitIndex, Option<CommitIndex>> {
        let good = self.on_line(known).find(|(_, verdict)| verdict.is_pass()).map(|(place, _)| place);
        let end = good.unwrap_or(self.line.len());
        let bad: Vec<_> = self.on_line(known).take_while(|(place, _)| *place < end).collect();
        match bad.last().map_or(0, |(place, _)| *place) {
            last if end - last > 1 => Ok(self.line[usize::midpoint(last, end)]),
            _ => {
                let failure = bad.iter().rfind(|(_, verdict)| verdict.shows_bug()).map_or(0, |(place, _)| *place);
                Err(good.map(|_| self.line[failure]))
            }
        }
    }

    /// The verdicts on the line, each with its distance from the start.
    fn on_line<'k>(&self, known: &'k Known) -> impl Iterator<Item = (usize, &'k Verdict)> {
        known.iter().filter_map(|(commit, verdict)| Some((self.line.binary_search(commit).ok()?, &**verdict)))
    }
}
