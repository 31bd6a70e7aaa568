//! Writes a confirmed regression to the store: its record, its timeline, and all that its package needs.

use std::{
    collections::{BTreeSet, HashMap},
    io,
};

use parking_lot::Mutex;

use super::{
    MineError,
    changes::is_production,
    confirm::{Confirmed, ConfirmedVersion},
    context::{CommitBuild, WorkerContext},
    journal::Journal,
    listings::ListingWriter,
    onset,
    prober::Build,
    triggering::ProbeResult,
};
use crate::{
    git::{self, CommitIndex, File, History, Tree},
    java,
    model::{
        Bundle, CandidateReport, Change, CommitId, CommitSummary, Digest, EngineKind, Event, Mark, Phase, Record,
        RegressionId, Repair, Reproduction, ReproductionKind, ScheduledRuns, Snapshot, Status, StatusEvent, SummaryBy,
        TestFate, TestId, Timeline, Verdict, Versions,
    },
    probe::race::{self, Explanation},
    store::{REGRESSIONS, Store, StoredRegression},
    tags,
};

pub(super) type Regression<'a> = Confirmed<WorkerContext<'a>>;
type VersionResult = ConfirmedVersion<CommitBuild>;

/// A submodule or a size filter can leave out thousands of files. The record names this many.
const MAX_MISSING_FILES: usize = 20;

/// Whether a regression replaces a mined one with the same id.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Overwrite {
    Always,
    /// A merge and the fix on its branch may lead to one regression. The fix makes the record, whichever comes first.
    Never,
}

pub(super) struct Recorder<'a> {
    store: &'a Store,
    listings: ListingWriter<'a>,
    /// Held while a record is written.
    writing: Mutex<()>,
}

impl<'a> Recorder<'a> {
    pub fn new(store: &'a Store) -> Self {
        Self { store, listings: ListingWriter::new(store.blobs()), writing: Mutex::default() }
    }

    pub fn record(
        &self,
        context: &mut WorkerContext,
        journal: &mut Journal,
        confirmed: Regression,
        overwrite: Overwrite,
    ) -> Result<(), MineError> {
        let versions = &confirmed.versions;
        let mut record = describe(context, &confirmed)?;
        let timeline = timeline(context.history, &confirmed);
        record.failure_since = onset::in_timeline(&record, &timeline, context.history);
        if let Some(reproduction) = &mut record.reproduction {
            let VersionResult { build, verdict, .. } = &versions.buggy;
            let explain = || race::explain(&mut context.executor, &build.migrated.prepared, verdict, context.control);
            // Such a race may have hidden from the runs that were to explain it.
            let may_lack = |it: &Reproduction| it.kind == ReproductionKind::Statistical && it.stuck.is_empty();
            let known = confirmed.tests[0].known_reproduction();
            let known = known.filter(|it| it.scheduled == reproduction.scheduled && !may_lack(it));
            let Explanation { interleaving, stuck } = match known.cloned() {
                Some(Reproduction { interleaving, stuck, .. }) => Explanation { interleaving, stuck },
                None if !confirmed.flakiness.starts_threads() => Explanation::default(),
                None => journal.once(&format!("explain {}", build.key()), explain)?,
            };
            reproduction.interleaving = interleaving;
            reproduction.stuck = stuck;
        }
        let observation = Versions::try_from_fn(|version| {
            let VersionResult { build, verdict, .. } = &versions[version];
            let observe = || tags::observe(&mut context.executor, &build.migrated.prepared, verdict, context.control);
            journal.once(&format!("observe {}", build.key()), observe)
        })?;
        let files = Versions::from_fn(|version| versions[version].build.planned.checkout.tree.clone());
        // Critical changes that are known already make for better tags.
        let mut known = self.store.get(&REGRESSIONS, record.id)?.unwrap_or_else(|| record.clone().into());
        known.replace_record(record.clone());
        java::name_methods(&mut known.record, &files)?;
        record.inducing.clone_from(&known.record.inducing);
        record.fixing.clone_from(&known.record.fixing);
        record.set_evidence(tags::score(&known.record, &observation, &files)?);
        record.tag_rules = tags::rules_applied_to(&observation);
        let written = &confirmed.migrator.test_migrator.written;
        let bundle = Bundle {
            versions: Versions::try_from_fn(|version| self.snapshot(context, &versions[version], written))?,
            inducing_diff: self.put(&git::diff(&files.wc, &files.ric)?)?,
            fixing_diff: self.put(&git::diff(&files.buggy, &files.rfc)?)?,
        };
        let _writing = self.writing.lock();
        let is_mined = |stored: StoredRegression| stored.bundle.is_some() && !stored.is_imported;
        if overwrite == Overwrite::Never && self.store.get(&REGRESSIONS, record.id)?.is_some_and(is_mined) {
            return Ok(());
        }
        self.store.put_regression(&record, Some(&bundle), Some(&timeline), &[])?;
        let observation = self.store.keep_json(&observation)?;
        self.store.update_regression(record.id, |stored| stored.analysis.observation = Some(observation))?;
        tracing::info!(id = %record.id, ric = record.ric.short(), rfc = record.rfc.short(), "regression stored");
        context.control.emit(Event::Found { id: record.id });
        Ok(())
    }

    /// Stores what became of a candidate. A regression from an earlier run gives way only if every one of its tests now
    /// leads to another.
    pub fn finish(&self, report: &CandidateReport) -> Result<(), MineError> {
        let now_leads_to = |test: &TestId| {
            report.tests.iter().find_map(|it| match it.fate {
                TestFate::Regression { id, .. } if it.test == *test => Some(id),
                _ => None,
            })
        };
        let earlier = self.store.report(report.commit)?;
        let earlier: BTreeSet<_> = earlier.iter().flat_map(CandidateReport::regressions).collect();
        for old in earlier.into_iter().filter(|old| report.regressions().all(|id| id != *old)) {
            let Some(stored) = self.store.get(&REGRESSIONS, old)? else { continue };
            let heirs: Option<Vec<_>> = stored.record.tests.iter().map(now_leads_to).collect();
            if let Some(&heir) = heirs.iter().flatten().next() {
                let heir = self.store.regression(&heir.into())?;
                self.store.put_regression(&heir.record, None, None, &[old])?;
            }
        }
        self.store.put_reports(std::slice::from_ref(report))?;
        Ok(self.store.forget_unfinished(report.commit)?)
    }

    fn snapshot(&self, context: &WorkerContext, tried: &VersionResult, written: &Tree) -> Result<Snapshot, MineError> {
        let recipe = tried.build.migrated.prepared.recipe.clone();
        for jar in recipe.jars().filter(|jar| !self.store.blobs().contains(jar.sha256)) {
            self.store.blobs().put_file(&context.executor.engine.jvms.jars.path(jar))?;
        }
        let sources = tried.build.migrated.files.filter(|path| recipe.test_files.iter().any(|file| file == path));
        Ok(Snapshot {
            files: self.listings.store(&tried.build.planned.checkout.tree)?,
            generated: self.listings.store(&tried.build.planned.plan.generated)?,
            migrated: self.listings.store(&tried.build.migrated.files)?,
            migration_diff: self.put(&git::diff(written, &sources)?)?,
            recipe,
        })
    }

    fn put(&self, bytes: &[u8]) -> Result<Digest, MineError> {
        Ok(self.store.blobs().put(bytes)?)
    }
}

fn timeline(history: &History, confirmed: &Regression) -> Timeline {
    let Versions { ric, rfc, .. } = &confirmed.versions;
    let mut test = confirmed.tests[0].clone();
    for (_, VersionResult { commit, verdict, log, .. }) in confirmed.versions.iter() {
        test.note(&history[*commit], Phase::Confirm, ProbeResult::probed(verdict.clone(), log.clone()));
    }
    let between = commits_between(history, ric.commit, rfc.commit);
    Timeline { test: test.source.candidate.test, points: test.points, between }
}

/// The commits that descend from ric and lead to rfc, newest first.
pub(super) fn commits_between(history: &History, ric: CommitIndex, rfc: CommitIndex) -> Vec<CommitSummary> {
    let leads_to_fix = history.ancestors([rfc]);
    let after_ric = history.descendants(ric);
    let between = after_ric.iter().filter(|it| leads_to_fix.contains(*it) && ![ric, rfc].contains(it));
    let between = between.map(|commit| &history[commit]);
    between.map(|it| CommitSummary { commit: it.id, date: it.date, subject: it.subject.clone() }).collect()
}

pub(super) fn describe(context: &WorkerContext, confirmed: &Regression) -> Result<Record, MineError> {
    let culprit = &confirmed.culprit;
    let versions = &confirmed.versions;
    let Versions { wc, ric, buggy, rfc } = versions;
    let id = |commit: CommitIndex| context.history[commit].id;
    let change = |old: &VersionResult, new: &VersionResult| -> Result<Change, MineError> {
        let paths = old
            .build
            .planned
            .checkout
            .tree
            .differences(&new.build.planned.checkout.tree)
            .into_iter()
            .map(|path| path.to_string());
        Ok(Change { message: Some(context.repo.message(id(new.commit))?), paths: paths.collect(), ..Change::default() })
    };
    let is_missing_file = |repair: &Repair| matches!(repair, Repair::FileMissing { .. });
    let repairs: BTreeSet<_> = versions.iter().flat_map(|(_, tried)| tried.build.planned.repairs()).collect();
    let (missing, mut repairs): (Vec<_>, Vec<_>) = repairs.into_iter().partition(is_missing_file);
    repairs.extend(missing.into_iter().take(MAX_MISSING_FILES));
    let migrations: BTreeSet<_> =
        versions.iter().flat_map(|(_, tried)| tried.build.migrated.migrations.iter().cloned()).collect();
    let is_by_tool = versions.iter().any(|(_, tried)| tried.build.planned.engine == EngineKind::BuildTool);
    let mut ric_candidates: Vec<_> = [&ric.commit].into_iter().chain(&culprit.hidden).map(|&it| id(it)).collect();
    ric_candidates.extend(lender_of_other_libraries(wc, ric));
    Ok(Record {
        id: RegressionId::of(id(rfc.commit), id(ric.commit)),
        summary: String::new(),
        summary_by: SummaryBy::Facts,
        project: context.repo.project.clone(),
        repository: context.repo.url.clone(),
        license: rfc.build.planned.plan.license.clone(),
        module: confirmed.migrator.module_dir.clone(),
        tests: confirmed.tests.iter().map(|test| test.source.test().clone()).collect(),
        rfc: id(rfc.commit),
        buggy: id(buggy.commit),
        ric: id(ric.commit),
        wc: id(wc.commit),
        ric_exact: ric_candidates.len() == 1,
        ric_candidates,
        dates: Versions::from_fn(|version| context.history[versions[version].commit].date),
        author_dates: Versions::try_from_fn(|version| context.repo.author_date(id(versions[version].commit)))?,
        inducing: change(wc, ric)?,
        fixing: change(buggy, rfc)?,
        verdicts: Versions::from_fn(|version| versions[version].verdict.clone()),
        failure_since: None,
        runs_needed: confirmed.runs_needed(),
        reproduction: Some(reproduction(confirmed)),
        jdk: Versions::from_fn(|version| versions[version].build.planned.plan.jdk),
        engine: if is_by_tool { EngineKind::BuildTool } else { EngineKind::Resident },
        marks: marks(confirmed)?,
        repairs,
        migrations: migrations.into_iter().collect(),
        tags: Vec::new(),
        evidence: Vec::new(),
        tag_rules: None,
        critical: Default::default(),
        faulty_lines: Vec::new(),
        quality: Default::default(),
        doubts: Vec::new(),
        checks: None,
        status: Status::INITIAL,
        status_reason: None,
    }
    .after(StatusEvent::Confirmed))
}

/// The commit whose build files ric has borrowed, if they give it other libraries than wc has. The break may then be there.
fn lender_of_other_libraries(wc: &VersionResult, ric: &VersionResult) -> Option<CommitId> {
    let lender = |tried: &VersionResult| {
        tried.build.planned.plan.repairs.iter().find_map(|repair| match repair {
            Repair::BorrowedPlan { commit } => Some(*commit),
            _ => None,
        })
    };
    let [old, new] = [wc, ric].map(|tried| BTreeSet::from_iter(tried.build.migrated.prepared.recipe.jars()));
    lender(ric).filter(|commit| lender(wc) != Some(*commit) && old != new)
}

/// Without what the threads do, which takes another run.
fn reproduction(confirmed: &Regression) -> Reproduction {
    let versions = &confirmed.versions;
    let scheduled = Versions::try_from_fn(|version| {
        let VersionResult { build, scheduled, .. } = &versions[version];
        // The recipe has the sites at the lines of its own version.
        let schedule = build.migrated.prepared.recipe.conditions.schedule.clone().ok_or(())?;
        Ok::<_, ()>(ScheduledRuns { schedule, ..scheduled.clone().ok_or(())? })
    });
    Reproduction {
        kind: match scheduled {
            Ok(_) => ReproductionKind::Scheduled,
            Err(()) if confirmed.flakiness.is_race() => ReproductionKind::Statistical,
            Err(()) => ReproductionKind::Deterministic,
        },
        natural: Versions::from_fn(|version| versions[version].natural),
        scheduled: scheduled.ok(),
        date: versions.rfc.build.date(),
        interleaving: Vec::new(),
        stuck: Vec::new(),
    }
}

fn marks(confirmed: &Regression) -> io::Result<Vec<Mark>> {
    let Versions { wc, ric, buggy, rfc } = &confirmed.versions;
    let setting = |tried: &VersionResult| {
        // Raising a language level changes no behaviour, and a SNAPSHOT's stand-in differs with the SNAPSHOT.
        let repairs = tried.build.planned.plan.repairs.iter().filter(|it| {
            matches!(
                it,
                Repair::DependencyDropped { .. } | Repair::PluginSkipped { .. } | Repair::StatementSkipped { .. }
            )
        });
        (tried.build.planned.plan.jdk, repairs.cloned().collect::<Vec<_>>(), tried.build.migrated.sources.clone())
    };
    let failure = |verdict: &Verdict| verdict.way(!confirmed.flakiness.is_race()).ok_or(verdict.name());
    let broke = changed_lines(wc, ric)?;
    let fixed = changed_lines(buggy, rfc)?;
    let marks = [
        (Mark::Flaky, confirmed.flakiness.is_race()),
        (Mark::Confounded, setting(wc) != setting(ric)),
        (Mark::DifferentSignature, failure(&ric.verdict) != failure(&buggy.verdict)),
        (Mark::Revert, !fixed.is_empty() && fixed.iter().all(|(line, count)| broke.get(line) == Some(&-count))),
    ];
    let marks_of_tests: BTreeSet<_> = confirmed.tests.iter().map(|test| test.source.candidate.mark).collect();
    let shared = marks_of_tests.first().copied().flatten().filter(|_| marks_of_tests.len() == 1);
    Ok(marks.into_iter().filter(|(_, holds)| *holds).map(|(mark, _)| mark).chain(shared).collect())
}

/// For each line of production code, without its white space, how many more of it there are than before.
fn changed_lines(old: &VersionResult, new: &VersionResult) -> io::Result<HashMap<Vec<u8>, i32>> {
    let [old, new] = [old, new].map(|version| &version.build.planned.checkout.tree);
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
