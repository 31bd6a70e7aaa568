//! Checks a catalogued regression by building its four known versions. The history is not searched. Its verdicts are
//! confirmed by runs of our own, and only a race without a schedule has its rates measured again.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, atomic::AtomicU64},
    thread,
};

use super::{
    MineError,
    at_fix::{FixRunner, Rejection},
    candidates::{CandidateTest, NEIGHBOURS, Scanner},
    changes::Changes,
    confirm::{Confirmation, Confirmed, ConfirmedVersion, confirm},
    context::WorkerContext,
    culprit::Culprit,
    effort::Effort,
    journal::Journal,
    onset,
    prober::{Prober, TestSelection, TestSource, if_built},
    race_progress::RaceProgress,
    record::{Overwrite, Recorder},
    triggering::{Catalogued, Rigour, TriggeringTest},
};
use crate::{
    git::{self, CommitIndex, History, Repo},
    java,
    jvm::JvmKind,
    model::{CandidateReport, CommitId, Conditions, Control, Mark, MaybeUnknown, Record, TestId, Version, Versions},
    probe::{Compile, Engine, EngineChoice, Flakiness, Sampler, race::Exposure},
    store::Store,
};

#[derive(Debug)]
pub enum EntryCheck {
    /// It is stored with its files, under the entry's id.
    Confirmed(Box<Versions<ConfirmingRuns>>),
    /// The tests fail where they should, but not as the entry says. This says how.
    FailsOtherwise(String),
    /// It is a race, and did not show at this version. That says nothing against the entry.
    StayedHidden(Version),
    /// The entry lacks a commit or a test, or is wrong about one. Mining its fix may find the right ones.
    NotConfirmed,
}

/// The runs in fresh JVMs that confirmed one version.
#[derive(Debug)]
pub struct ConfirmingRuns {
    pub count: u32,
    /// Of a failure, if there was one.
    pub log: String,
}

/// Each run is kept in a journal until there is a result, so an interrupted check goes on where it stopped.
pub fn verify_entry(
    entry: &Record,
    rigour: Rigour,
    repo: &Repo,
    engine: &Arc<Engine>,
    store: &Store,
    control: &Control,
) -> Result<EntryCheck, MineError> {
    let open = |rigour: Rigour| {
        let name = format!("verify-{}-{rigour:?}-{}", entry.id, CandidateReport::REVISION);
        Journal::open(store.unfinished_dir(entry.rfc).join(name))
    };
    let mut journal = open(rigour)?;
    let catalogued = Catalogued { entry: entry.clone(), rigour }.into();
    let check = thread::scope(|scope| {
        // Our agent is compiled while the build tool is asked. The first run meets any error of that again.
        let compile = |jdk| engine.jvms.agent_jars(&engine.jvms.jdk(jdk, control)?, &Conditions::default(), control);
        scope.spawn(move || entry.jdk.rfc.known().map(compile));
        check_entry(&catalogued, repo, engine, store, &mut journal, control)
    })?;
    open(if rigour == Rigour::Brief { Rigour::Thorough } else { Rigour::Brief })?.discard();
    journal.discard();
    Ok(check)
}

fn check_entry(
    catalogued: &Arc<Catalogued>,
    repo: &Repo,
    engine: &Arc<Engine>,
    store: &Store,
    journal: &mut Journal,
    control: &Control,
) -> Result<EntryCheck, MineError> {
    let entry = &catalogued.entry;
    let Ok(rfc) = repo.resolve(&entry.rfc.to_string()) else { return Ok(EntryCheck::NotConfirmed) };
    // The tests may come from a commit after the fix.
    let history = &History::read(repo, &[vec![rfc], repo.tips()?].concat())?;
    let Some(fix) = history.index_of(rfc) else { return Ok(EntryCheck::NotConfirmed) };
    let Some(culprit) = culprit_of(entry, fix, history).filter(|_| !entry.tests.is_empty()) else {
        return Ok(EntryCheck::NotConfirmed);
    };
    let probes = AtomicU64::new(0);
    let control = control.without_console();
    let mut context = WorkerContext::new(engine, repo, history, EngineChoice::Auto, &probes, &control)?;
    let commits = culprit.versions(history, fix);
    context.race_progress = entry.is_race().then(|| RaceProgress::new(commits.clone(), &control));
    if catalogued.rigour == Rigour::Brief {
        context.rebuilding = Compile::Cached;
    }

    for origin in [TestOrigin::Fix, TestOrigin::LaterCommit] {
        let Some(tests) = find_tests(entry, fix, origin, &context)? else { continue };
        let Some(mut tests) = pass_at_fix(&mut context, journal, fix, tests, entry)? else { continue };
        tests.iter_mut().for_each(|test| test.catalogued = Some(catalogued.clone()));
        let confirmed = match confirm(&mut context, journal, tests.clone(), &culprit, &commits)? {
            Confirmation::Confirmed(confirmed) => confirmed,
            Confirmation::Contradicted(it) if entry.is_race() && it.result.verdict.is_pass() => {
                return Ok(EntryCheck::StayedHidden(it.version));
            }
            Confirmation::Contradicted(_) => continue,
        };
        if let Some(difference) = other_failure(&mut context, entry, &confirmed)? {
            return Ok(EntryCheck::FailsOtherwise(difference));
        }
        if !are_untestable(&mut context, &tests, &culprit)? {
            break;
        }
        let runs = Versions::from_fn(|version| {
            let ConfirmedVersion { runs, log, .. } = &confirmed.versions[version];
            ConfirmingRuns { count: runs.len() as u32, log: log.clone() }
        });
        Recorder::new(store).record(&mut context, journal, *confirmed, Overwrite::Always)?;
        return Ok(EntryCheck::Confirmed(runs.into()));
    }
    Ok(EntryCheck::NotConfirmed)
}

/// The commit from which on a regression's test fails as it does at buggy, found by halving the history.
pub fn find_onset(
    record: &Record,
    repo: &Repo,
    engine: &Arc<Engine>,
    control: &Control,
) -> Result<Option<CommitId>, MineError> {
    let history = &History::read(repo, &[vec![repo.resolve(&record.rfc.to_string())?], repo.tips()?].concat())?;
    let Some(fix) = history.index_of(record.rfc) else { return Ok(None) };
    let probes = AtomicU64::new(0);
    let control = control.without_console();
    let mut context = WorkerContext::new(engine, repo, history, EngineChoice::Auto, &probes, &control)?;
    for origin in [TestOrigin::Fix, TestOrigin::LaterCommit] {
        let Some(mut tests) = find_tests(record, fix, origin, &context)? else { continue };
        tests.truncate(1);
        let passed = pass_at_fix(&mut context, &mut Journal::default(), fix, tests, record)?;
        let Some(test) = passed.and_then(|mut it| it.pop()) else { continue };
        let Some(mut migrator) = if_built(context.migrator(&[&test.source]))? else { continue };
        return onset::search(record, history, HashMap::new(), |commit| {
            context.reset(&mut migrator);
            let Some(mut build) = if_built(context.build(&mut migrator, commit))? else { return Ok(None) };
            if let Some(exposure) = &test.exposure {
                build = context.with_schedule(&build, &exposure.schedule)?;
            }
            let run = || context.run(&build, TestSelection::One(0), test.jvm, test.timeouts.search());
            let sample = Sampler::replaying(Version::Buggy, Flakiness::of(record)).run(run)?;
            // A race that stays hidden does not say how it would fail.
            Ok(Some(sample.deciding_run().verdict.clone()).filter(|verdict| !record.is_race() || !verdict.is_pass()))
        });
    }
    Ok(None)
}

/// None unless the entry's commits lie in the history as it says: ric before the fix, and between wc and ric nothing
/// but its other candidates.
fn culprit_of(entry: &Record, fix: CommitIndex, history: &History) -> Option<Culprit> {
    let ric = history.index_of(entry.ric)?;
    let wc = history.index_of(entry.wc)?;
    let others = entry.ric_candidates.iter().filter(|commit| !entry.ric_exact && **commit != entry.ric);
    let hidden: Vec<_> = others.map(|commit| history.index_of(*commit)).collect::<Option<_>>()?;
    let is_before_fix = history.ancestors(history.parents(fix).first().copied()).contains(ric);
    let before_wc = history.ancestors([wc]);
    let is_parent = |commit: &CommitIndex| history.parents(*commit).contains(&wc);
    let leads_to_wc = hidden.iter().chain([&ric]).any(is_parent);
    let before_ric = history.ancestors([ric]);
    let are_between = hidden.iter().all(|commit| before_ric.contains(*commit) && !before_wc.contains(*commit));
    (is_before_fix && leads_to_wc && are_between).then_some(Culprit { ric, wc, hidden })
}

/// Where an entry's tests are taken from.
#[derive(Clone, Copy, PartialEq, Eq)]
enum TestOrigin {
    /// The fix, or a commit next to it.
    Fix,
    /// The next commit that changes them.
    LaterCommit,
}

/// None unless one commit has all the entry's tests. Only the diffs of the commits that may have them are read.
fn find_tests(
    entry: &Record,
    fix: CommitIndex,
    origin: TestOrigin,
    context: &WorkerContext,
) -> Result<Option<Vec<CandidateTest>>, MineError> {
    let WorkerContext { repo, history, control, .. } = *context;
    let mut wanted = HashSet::from([fix]);
    for _ in 0..NEIGHBOURS {
        let links = wanted.iter().flat_map(|commit| [history.parents(*commit), history.children(*commit)]);
        wanted.extend(links.flatten().copied().collect::<Vec<_>>());
    }
    if origin == TestOrigin::LaterCommit {
        wanted.extend(history.descendants(fix).iter());
    }
    let changes = &Changes::read_some(repo, history, |commit| wanted.contains(&commit), control)?;
    let sources = &context.executor.engine.classes.sources;
    let scanner = Scanner { repo, history, changes, sources, expected: &entry.tests };
    let Some(candidate) = scanner.candidate(fix, true)? else { return Ok(None) };
    let files = repo.checkout(entry.rfc)?.tree;
    // The class that runs a test may inherit it.
    let changed = |test: &TestId| {
        let namesakes = || candidate.tests.iter().filter(|it| it.test.method() == test.method());
        let found = namesakes().find(|it| it.test.is_same_method(test)).or_else(|| namesakes().next())?;
        Some(found.named(test.clone()))
    };
    let unchanged = |test: &TestId| {
        let file = java::source_file_of(test.class());
        let mut paths = files.iter().map(|(path, _)| path).filter(|path| java::is_test_path(path));
        let path = paths.find(|path| path.ends_with(&file) && git::relative(&entry.module, path).is_some())?;
        Some(CandidateTest::new(test.clone(), path, fix, Some(Mark::ExistingTest)))
    };
    let later = |test: &TestId| {
        let found = candidate.later.iter().find(|it| it.test.is_same_method(test))?;
        Some(found.named(test.clone()))
    };
    let tests: Option<Vec<_>> = match origin {
        TestOrigin::Fix => entry.tests.iter().map(|test| changed(test).or_else(|| unchanged(test))).collect(),
        TestOrigin::LaterCommit => entry.tests.iter().map(later).collect(),
    };
    Ok(tests.filter(|tests| tests.iter().all(|test| test.origin == tests[0].origin)))
}

/// Finds how each test has to be cut and how long it takes. None if one does not pass.
fn pass_at_fix(
    context: &mut WorkerContext,
    journal: &mut Journal,
    fix: CommitIndex,
    tests: Vec<CandidateTest>,
    entry: &Record,
) -> Result<Option<Vec<TriggeringTest>>, MineError> {
    let mut passed = Vec::new();
    for test in tests {
        let Some(module) = if_built(context.module_of(&test))?.flatten() else { return Ok(None) };
        let mut runner = FixRunner::new(context, journal, fix, Effort::Full);
        let date = entry.reproduction.as_ref().and_then(|reproduction| reproduction.date);
        let mut test = match runner.pass_in_any_form(TestSource { date, ..module.source(&test, test.test.clone()) }) {
            Ok(test) => test,
            Err(Rejection::Error(error)) => return Err(error.into()),
            Err(_) => return Ok(None),
        };
        if entry.is_race() {
            test.flakiness = test.flakiness.combined(Flakiness::needing(entry.runs_needed));
            test.exposure = Exposure::recorded(entry, Version::Buggy);
        }
        passed.push(test);
    }
    Ok(Some(passed))
}

/// Whether the tests really cannot run at the commits that the entry names as other candidates for ric.
fn are_untestable(context: &mut WorkerContext, tests: &[TriggeringTest], culprit: &Culprit) -> Result<bool, MineError> {
    let Some(mut migrator) = if_built(context.migrator(&[&tests[0].source]))? else { return Ok(false) };
    for &commit in &culprit.hidden {
        let Some(build) = if_built(context.build(&mut migrator, commit))? else { continue };
        let verdict =
            context.run(&build, TestSelection::One(0), tests[0].jvm, tests[0].timeouts.search())?.remove(0).verdict;
        if verdict.is_pass() || verdict.shows_bug() {
            return Ok(false);
        }
    }
    Ok(true)
}

/// How a version fails, if it does not fail as the entry says. A race may fail in several ways, so it gets the runs of
/// a replay to show the recorded one.
fn other_failure<P: Prober>(
    prober: &mut P,
    entry: &Record,
    confirmed: &Confirmed<P>,
) -> Result<Option<String>, MineError> {
    for version in [Version::Ric, Version::Buggy] {
        let claimed = &entry.verdicts[version];
        let seen = &confirmed.versions[version];
        if !claimed.shows_bug() || seen.runs.iter().any(|run| run.fails_like(claimed)) {
            continue;
        }
        let limit = confirmed.tests[0].timeouts.confirmation();
        let sampler = Sampler::replaying(version, confirmed.flakiness).until_failure_like(claimed);
        let run = || prober.run(&seen.build, TestSelection::One(0), JvmKind::Fresh, limit);
        if !sampler.run(run)?.has_failed_like(claimed) {
            return Ok(Some(format!("{version} gave {} where the record has {claimed}", seen.verdict)));
        }
    }
    Ok(None)
}
