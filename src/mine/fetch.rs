//! Reads the messages, diffs and files of catalogued entries from a clone. Nothing is built or run.

use std::collections::HashMap;

use super::{MineError, listings::ListingWriter, record::commits_between};
use crate::{
    git::{self, CommitIndex, GitError, History, Repo, Tree},
    java,
    model::{Basis, CommitId, Digest, MaybeUnknown, Phase, Point, Record, Side, Timeline, Version, Versions},
    store::{Blobs, Fetched, StoredRegression},
};

/// What a clone tells of one entry. Its blobs are stored, and not yet behind a barrier.
pub struct FetchedEntry {
    record: Record,
    fetched: Fetched,
    timeline: Option<Digest>,
}

impl FetchedEntry {
    /// Adds it to the entry, unless that has been verified or replaced meanwhile.
    pub fn add_to(&self, stored: &mut StoredRegression) {
        let record = &mut stored.record;
        if stored.bundle.is_some() || record.wc != self.record.wc {
            return;
        }
        record.buggy = self.record.buggy;
        record.dates = self.record.dates.clone();
        record.author_dates = self.record.author_dates.clone();
        for side in Side::ALL {
            record.change_mut(side).message.clone_from(&self.record.change(side).message);
            record.change_mut(side).paths.clone_from(&self.record.change(side).paths);
        }
        record.take_methods(&self.record);
        stored.fetched = Some(self.fetched.clone());
        stored.timeline = stored.timeline.or(self.timeline);
    }
}

/// Fetches the entries of one project, which share most of their files.
pub struct Fetcher<'a> {
    repo: &'a Repo,
    blobs: &'a Blobs,
    history: History,
    writer: ListingWriter<'a>,
    listings: HashMap<CommitId, Digest>,
}

impl<'a> Fetcher<'a> {
    /// `fixes` are those of the entries.
    pub fn new(repo: &'a Repo, blobs: &'a Blobs, fixes: impl Iterator<Item = CommitId>) -> Result<Self, MineError> {
        let present: Vec<_> = fixes.filter(|fix| repo.resolve(&fix.to_string()).is_ok()).collect();
        let history = History::read(repo, &present)?;
        Ok(Self { repo, blobs, history, writer: ListingWriter::new(blobs), listings: HashMap::new() })
    }

    pub fn fetch(&mut self, mut record: Record) -> Result<FetchedEntry, MineError> {
        let commits = self.commits(&record)?;
        let mut fetched = Fetched::default();
        let trees = Versions::try_from_fn(|version| {
            let Some(commit) = commits[version].map(|index| self.history[index].id) else { return Ok(Tree::default()) };
            let tree = self.repo.checkout(commit)?.tree;
            fetched.files.insert(version, self.listing(commit, &tree)?);
            Ok::<_, MineError>(tree)
        })?;
        record.buggy = commits.buggy.map_or(record.buggy, |buggy| self.history[buggy].id);
        let known = Versions::from_fn(|version| record.commit(version).known());
        record.dates = Versions::try_from_fn(|it| known[it].map_or(Ok(record.dates[it]), |id| self.repo.date(id)))?;
        record.author_dates =
            Versions::try_from_fn(|it| known[it].map_or(Ok(record.author_dates[it]), |id| self.repo.author_date(id)))?;
        for side in Side::ALL {
            let Some(commit) = known[side.target()] else { continue };
            let [old, new] = [side.base(), side.target()].map(|version| &trees[version]);
            fetched.diffs[side] = Some(self.blobs.put(&git::diff(old, new)?)?);
            let change = record.change_mut(side);
            change.message = Some(self.repo.message(commit)?);
            change.paths = old.differences(new).into_iter().map(ToString::to_string).collect();
        }
        if record.lacks_methods() {
            java::name_methods(&mut record, &trees)?;
        }
        let timeline = self.timeline(&record, &commits).map(|timeline| self.blobs.put_json(&timeline)).transpose()?;
        Ok(FetchedEntry { record, fetched, timeline })
    }

    /// A row of a list names neither wc nor buggy, so the first parents stand in for them.
    fn commits(&self, record: &Record) -> Result<Versions<Option<CommitIndex>>, GitError> {
        let find = |commit: CommitId| {
            let unknown =
                || GitError::UnknownRevision { project: record.project.clone(), revision: commit.to_string() };
            self.history.index_of(commit).ok_or_else(unknown)
        };
        let mut commits = Versions::try_from_fn(|version| record.commit(version).known().map(find).transpose())?;
        let parent = |commit: Option<CommitIndex>| self.history.parents(commit?).first().copied();
        commits.wc = commits.wc.or(parent(commits.ric));
        commits.buggy = commits.buggy.or(parent(commits.rfc));
        Ok(commits)
    }

    fn listing(&mut self, commit: CommitId, tree: &Tree) -> Result<Digest, MineError> {
        if let Some(listing) = self.listings.get(&commit) {
            return Ok(*listing);
        }
        let listing = self.blobs.put_json(&self.writer.store(tree)?)?;
        self.listings.insert(commit, listing);
        Ok(listing)
    }

    /// The four versions with the verdicts of the catalogue, and the commits between the break and the fix.
    fn timeline(&self, record: &Record, commits: &Versions<Option<CommitIndex>>) -> Option<Timeline> {
        let point = |version: Version| {
            let commit = &self.history[self.history.index_of(record.commit(version))?];
            Some(Point {
                commit: commit.id,
                date: commit.date,
                subject: commit.subject.clone(),
                phase: Phase::Confirm,
                basis: Basis::Catalogued,
                outcome: record.verdicts[version].clone(),
                log: String::new(),
            })
        };
        let between = commits.ric.zip(commits.rfc).map(|(ric, rfc)| commits_between(&self.history, ric, rfc));
        Some(Timeline {
            test: record.tests.first()?.clone(),
            points: Version::ALL.into_iter().filter_map(point).collect(),
            between: between.unwrap_or_default(),
        })
    }
}
