//! Where the failure changes between ric and buggy: from which commit on does the test fail as it does at buggy?

use std::{collections::HashMap, convert::Infallible};

use crate::{
    git::{CommitIndex, History},
    model::{CommitId, Mark, Phase, Record, Timeline, Verdict},
};

/// The answer from the probes of a sweep. None if the failure does not change, or if there was no sweep.
pub(super) fn in_timeline(record: &Record, timeline: &Timeline, history: &History) -> Option<CommitId> {
    timeline.points.iter().find(|point| point.phase == Phase::Sweep)?;
    let points = timeline.points.iter().filter(|point| point.phase != Phase::Confirm);
    let known = points.filter_map(|point| Some((history.index_of(point.commit)?, point.outcome.clone())));
    let Ok(onset) = search(record, history, known.collect(), |_| Ok::<_, Infallible>(None));
    onset
}

/// Halves the commits between the two. `probe` is asked for a verdict that is not `known`, and gives None if there is
/// none. If the failure came, went and came again between known verdicts, the answer may be its earlier coming.
pub(super) fn search<E>(
    record: &Record,
    history: &History,
    known: HashMap<CommitIndex, Verdict>,
    probe: impl FnMut(CommitIndex) -> Result<Option<Verdict>, E>,
) -> Result<Option<CommitId>, E> {
    let ends = history.index_of(record.ric).zip(history.index_of(record.buggy));
    let Some((ric, buggy)) = ends.filter(|_| record.marks.contains(&Mark::DifferentSignature)) else { return Ok(None) };
    let mut verdicts = Verdicts { known, probe };
    let recorded = &record.verdicts.buggy;
    // A message that does not repeat even at buggy tells nothing.
    let with_message =
        !record.is_race() && verdicts.at(buggy)?.is_none_or(|seen| seen.as_detailed_as(recorded) == *recorded);
    let way = |verdict: &Verdict| verdict.as_detailed_as(recorded).way(with_message).ok_or(verdict.name());
    if way(&record.verdicts.ric) == way(recorded) {
        return Ok(None);
    }
    let is_same = |verdict: &Verdict| way(verdict) == way(recorded);
    let after_ric = history.descendants(ric);
    let parents = |commit| history.parents(commit).iter().copied().filter(|parent| after_ric.contains(*parent));
    let mut start = buggy;
    loop {
        let line = std::iter::successors(Some(start), |commit| parents(*commit).next()).collect();
        let oldest = verdicts.oldest_same(line, is_same)?;
        // A merge may have the failure from another of its parents.
        let mut other_parent = None;
        for parent in parents(oldest).skip(1).filter(|parent| *parent != ric) {
            other_parent = other_parent.or(verdicts.at(parent)?.filter(is_same).map(|_| parent));
        }
        match other_parent {
            Some(parent) => start = parent,
            None => return Ok(Some(history[oldest].id)),
        }
    }
}

struct Verdicts<P> {
    known: HashMap<CommitIndex, Verdict>,
    probe: P,
}

impl<E, P: FnMut(CommitIndex) -> Result<Option<Verdict>, E>> Verdicts<P> {
    /// None where the test does not run.
    fn at(&mut self, commit: CommitIndex) -> Result<Option<Verdict>, E> {
        let verdict = self.known.get(&commit).cloned().map_or_else(|| (self.probe)(commit), |it| Ok(Some(it)))?;
        Ok(verdict.filter(has_run))
    }

    /// `line` leads from a commit with the failure, parent by parent, to one without it.
    fn oldest_same(
        &mut self,
        mut line: Vec<CommitIndex>,
        is_same: impl Fn(&Verdict) -> bool,
    ) -> Result<CommitIndex, E> {
        let differs = |commit: &CommitIndex| self.known.get(commit).is_some_and(|it| has_run(it) && !is_same(it));
        line.truncate(line.iter().skip(1).position(differs).map_or(line.len(), |place| place + 2));
        while line.len() > 2 {
            let middle = line.len() / 2;
            match self.at(line[middle])? {
                Some(verdict) if is_same(&verdict) => drop(line.drain(..middle)),
                Some(_) => line.truncate(middle + 1),
                None => _ = line.remove(middle),
            }
        }
        Ok(line[0])
    }
}

fn has_run(verdict: &Verdict) -> bool {
    verdict.is_pass() || verdict.shows_bug()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        dataset::catalogue,
        git::Commit,
        model::{MaybeUnknown, Signature},
    };

    /// `failures` has a letter for each commit from buggy back to ric, and `-` where the test cannot run. Each commit is
    /// the child of the next, unless `parents` says otherwise. Gives the answer when all is known, and when nothing is.
    fn onset(failures: &str, parents: &[(usize, &[usize])]) -> [Option<usize>; 2] {
        let id = |place: usize| CommitId([place as u8 + 1; 20]);
        let commit = |place: usize| {
            let own = parents.iter().find(|it| it.0 == place).map_or(vec![place + 1], |it| it.1.to_vec());
            let about = Commit { id: id(place), date: MaybeUnknown::UNKNOWN, subject: String::new() };
            (about, own.into_iter().map(id).collect())
        };
        let history = History::new((0..failures.len()).map(commit).collect());
        let verdict = |commit: CommitIndex| match &failures[commit.0..=commit.0] {
            "-" => Verdict::Unfit { reason: String::new() },
            letter => Verdict::Fail { signature: Signature { message: letter.into(), ..Signature::default() } },
        };
        let last = failures.len() - 1;
        let mut record = catalogue::listed(String::new(), String::new(), id(99), Some(id(last)), Vec::new());
        record.buggy = id(0);
        record.marks = vec![Mark::DifferentSignature];
        record.verdicts.buggy = verdict(CommitIndex(0));
        record.verdicts.ric = verdict(CommitIndex(last));
        [history.indices().map(|commit| (commit, verdict(commit))).collect(), HashMap::new()].map(|known| {
            let Ok(found) = search(&record, &history, known, |commit| Ok::<_, Infallible>(Some(verdict(commit))));
            Some(history.index_of(found?)?.0)
        })
    }

    #[test]
    fn the_onset_is_the_oldest_commit_of_the_failure_that_lasts_until_buggy() {
        assert_eq!(onset("bbb-aaca", &[]), [Some(2); 2]);
        assert_eq!(onset("b--ba", &[]), [Some(3); 2]);
        assert_eq!(onset("ba", &[]), [Some(0); 2]);
        assert_eq!(onset("bbabbbbba", &[])[0], Some(1));
        // Commit 1 merges a branch of 3 and 4 into 2.
        assert_eq!(onset("bbabaa", &[(1, &[2, 3]), (2, &[5])]), [Some(3); 2]);
    }
}
