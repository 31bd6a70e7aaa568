//! Writes a confirmed regression to the store: its record, its timeline, and all that its package needs.

use std::{
    collections::{BTreeSet, HashMap},
    io,
    sync::{Mutex, PoisonError},
};

use super::{
    MineError,
    candidates::is_production,
    confirm::{Confirmed, Tried},
    lead::Lead,
    search::Culprit,
    site::Site,
};
use crate::{
    git::{self, ContentId, File, History, Tree},
    model::{
        Basis, Bundle, Change, CommitId, CommitSummary, Digest, EngineKind, Event, FileRef, Listing, Mark, Phase,
        Record, RegressionId, Repair, Snapshot, Status, TestFate, Timeline, Verdict, Versions,
    },
    store::{REGRESSIONS, Store},
    tags,
};

/// A submodule or a size filter can leave out thousands of files. The record names this many.
const MAX_MISSING_FILES: usize = 20;

pub(super) struct Recorder<'a> {
    store: &'a Store,
    /// The contents stored so far, which most of the next regression's are too.
    stored: Mutex<HashMap<ContentId, Digest>>,
}

impl<'a> Recorder<'a> {
    pub fn new(store: &'a Store) -> Self {
        Self { store, stored: Mutex::default() }
    }

    /// `candidate` is the commit that led to it.
    pub fn record(
        &self,
        site: &Site,
        candidate: CommitId,
        leads: &[&Lead],
        culprit: &Culprit,
        confirmed: &Confirmed,
    ) -> Result<(), MineError> {
        let mut record = describe(site, leads, culprit, confirmed)?;
        let observation = Versions::from_fn(|version| confirmed.versions[version].observed.clone());
        let files = Versions::from_fn(|version| confirmed.versions[version].stage.checkout.tree.clone());
        // Critical changes that are known already make for better tags.
        let mut known = self.store.get(&REGRESSIONS, record.id)?.unwrap_or_else(|| record.clone().into());
        known.replace_record(record.clone());
        record.set_evidence(tags::weigh(&known.record, &observation, &files)?);
        let Versions { wc, ric, buggy, rfc } = &confirmed.versions;
        let diff = |old: &Tried, new: &Tried| self.put(&git::diff(&old.stage.checkout.tree, &new.stage.checkout.tree)?);
        let bundle = Bundle {
            versions: Versions::try_from_fn(|version| {
                self.snapshot(site, &confirmed.versions[version], &confirmed.written)
            })?,
            inducing_diff: diff(wc, ric)?,
            fixing_diff: diff(buggy, rfc)?,
        };
        let mut lead = leads[0].clone();
        for (_, tried) in confirmed.versions.iter() {
            lead.note(site, tried.commit, (Phase::Confirm, Basis::Probed), tried.verdict.clone(), &tried.log);
        }
        // An earlier search may have put the same tests' ric elsewhere.
        let earlier = self.store.report(candidate)?.into_iter().flat_map(|report| report.tests);
        let superseded =
            earlier.filter(|report| record.tests.contains(&report.test)).filter_map(|report| match report.fate {
                TestFate::Regression { id, .. } => Some(id).filter(|id| *id != record.id),
                TestFate::Dropped { .. } => None,
            });
        let timeline =
            Timeline { test: lead.test, points: lead.points, between: between(site.history, ric.commit, rfc.commit) };
        self.store.put_regression(&record, Some(&bundle), Some(&timeline), &superseded.collect::<Vec<_>>())?;
        let observation = self.store.keep_json(&observation)?;
        self.store.update_regression(record.id, |stored| stored.analysis.observation = Some(observation))?;
        site.control.emit(Event::Found { id: record.id });
        Ok(())
    }

    fn snapshot(&self, site: &Site, tried: &Tried, written: &Tree) -> Result<Snapshot, MineError> {
        let recipe = tried.fitted.prepared.recipe.clone();
        for jar in recipe.jars().filter(|jar| !self.store.blobs().contains(jar.sha256)) {
            self.store.blobs().put_file(&site.bench.engine.jvms.jars.path(jar))?;
        }
        let sources = tried.fitted.migrated.filter(|path| recipe.test_files.iter().any(|file| file == path));
        Ok(Snapshot {
            files: self.listing(&tried.stage.checkout.tree)?,
            generated: self.listing(&tried.stage.plan.generated)?,
            migrated: self.listing(&tried.fitted.migrated)?,
            migration_diff: self.put(&git::diff(written, &sources)?)?,
            recipe,
        })
    }

    fn listing(&self, tree: &Tree) -> Result<Listing, MineError> {
        let mut stored = self.stored.lock().unwrap_or_else(PoisonError::into_inner);
        let entries = tree.iter().map(|(path, file)| {
            let sha256 = match stored.get(&file.id) {
                Some(digest) => *digest,
                None => self.put(&file.read()?)?,
            };
            stored.insert(file.id, sha256);
            Ok((path.to_string(), FileRef { sha256, mode: file.mode }))
        });
        entries.collect()
    }

    fn put(&self, bytes: &[u8]) -> Result<Digest, MineError> {
        Ok(self.store.blobs().put(bytes)?)
    }
}

fn between(history: &History, ric: usize, rfc: usize) -> Vec<CommitSummary> {
    let (leads_to_fix, mut has_bug) = (history.ancestors(rfc), vec![false; history.commits.len()]);
    git::mark_ancestors(&history.children, ric, &mut has_bug);
    let commits =
        (rfc + 1..ric).filter(|commit| leads_to_fix[*commit] && has_bug[*commit]).map(|it| &history.commits[it]);
    commits.map(|it| CommitSummary { commit: it.id, date: it.date, subject: it.subject.clone() }).collect()
}

fn describe(site: &Site, leads: &[&Lead], culprit: &Culprit, confirmed: &Confirmed) -> Result<Record, MineError> {
    let versions = &confirmed.versions;
    let Versions { wc, ric, buggy, rfc } = versions;
    let id = |commit: usize| site.history.commits[commit].id;
    let change = |old: &Tried, new: &Tried| -> Result<Change, MineError> {
        let paths =
            old.stage.checkout.tree.differences(&new.stage.checkout.tree).into_iter().map(|path| path.to_string());
        Ok(Change { message: Some(site.repo.message(id(new.commit))?), paths: paths.collect() })
    };
    let is_missing_file = |repair: &Repair| matches!(repair, Repair::FileMissing { .. });
    let repairs: BTreeSet<_> = versions.iter().flat_map(|(_, tried)| tried.stage.repairs()).collect();
    let (missing, mut repairs): (Vec<_>, Vec<_>) = repairs.into_iter().partition(is_missing_file);
    repairs.extend(missing.into_iter().take(MAX_MISSING_FILES));
    let migrations: BTreeSet<_> =
        versions.iter().flat_map(|(_, tried)| tried.fitted.migrations.iter().cloned()).collect();
    let is_by_tool = versions.iter().any(|(_, tried)| tried.stage.engine == EngineKind::BuildTool);
    Ok(Record {
        id: RegressionId::of(id(rfc.commit), id(ric.commit)),
        project: site.repo.project.clone(),
        repository: site.repo.url.clone(),
        license: rfc.stage.plan.license.clone(),
        module: confirmed.module.clone(),
        tests: leads.iter().map(|lead| lead.test.clone()).collect(),
        rfc: id(rfc.commit),
        buggy: id(buggy.commit),
        ric: id(ric.commit),
        wc: id(wc.commit),
        ric_exact: culprit.hidden.is_empty(),
        ric_candidates: [&ric.commit].into_iter().chain(&culprit.hidden).map(|&commit| id(commit)).collect(),
        dates: Versions::from_fn(|version| site.history.commits[versions[version].commit].date),
        inducing: change(wc, ric)?,
        fixing: change(buggy, rfc)?,
        verdicts: Versions::from_fn(|version| versions[version].verdict.clone()),
        runs_needed: confirmed.runs_needed,
        jdk: Versions::from_fn(|version| versions[version].stage.plan.jdk),
        engine: if is_by_tool { EngineKind::BuildTool } else { EngineKind::Resident },
        marks: marks(leads, confirmed)?,
        repairs,
        migrations: migrations.into_iter().collect(),
        tags: Vec::new(),
        evidence: Vec::new(),
        critical: Default::default(),
        status: Status::Verified,
        status_reason: None,
    })
}

fn marks(leads: &[&Lead], confirmed: &Confirmed) -> io::Result<Vec<Mark>> {
    let Versions { wc, ric, buggy, rfc } = &confirmed.versions;
    let setting = |tried: &Tried| {
        // Raising a language level changes no behaviour, and a SNAPSHOT's stand-in differs with the SNAPSHOT.
        let repairs = tried
            .stage
            .plan
            .repairs
            .iter()
            .filter(|it| matches!(it, Repair::DependencyDropped { .. } | Repair::PluginSkipped { .. }));
        (tried.stage.plan.jdk, repairs.cloned().collect::<Vec<_>>(), tried.fitted.sources.clone())
    };
    let failure = |verdict: &Verdict| verdict.way(confirmed.runs_needed == 1).ok_or(verdict.name());
    let (broke, fixed) = (changed_lines(wc, ric)?, changed_lines(buggy, rfc)?);
    let marks = [
        (Mark::Flaky, confirmed.runs_needed > 1),
        (Mark::Confounded, setting(wc) != setting(ric)),
        (Mark::DifferentSignature, failure(&ric.verdict) != failure(&buggy.verdict)),
        (Mark::Revert, !fixed.is_empty() && fixed.iter().all(|(line, count)| broke.get(line) == Some(&-count))),
    ];
    let shared = leads[0].mark.filter(|mark| leads.iter().all(|lead| lead.mark == Some(*mark)));
    Ok(marks.into_iter().filter(|(_, holds)| *holds).map(|(mark, _)| mark).chain(shared).collect())
}

/// For each line of production code, without its white space, how many more of it there are than before.
fn changed_lines(old: &Tried, new: &Tried) -> io::Result<HashMap<Vec<u8>, i32>> {
    let (old, new) = (&old.stage.checkout.tree, &new.stage.checkout.tree);
    let mut lines = HashMap::new();
    for path in old.differences(new).into_iter().filter(|path| is_production(path)) {
        for (tree, sign) in [(old, -1), (new, 1)] {
            for line in tree.get(path).map(File::read).transpose()?.unwrap_or_default().split(|byte| *byte == b'\n') {
                *lines.entry(line.iter().copied().filter(|byte| !byte.is_ascii_whitespace()).collect()).or_insert(0) +=
                    sign;
            }
        }
    }
    // Braces come and go with any change.
    lines.retain(|line: &Vec<u8>, count| *count != 0 && line.iter().any(u8::is_ascii_alphanumeric));
    Ok(lines)
}
