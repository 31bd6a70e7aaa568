//! Which commit broke a test that fails now, and has no fix? The same search and confirmation as for a fix, from the
//! working copy back.

use std::{
    collections::HashMap,
    io::{self, Cursor, Read},
    sync::{Arc, atomic::AtomicU64},
};

use super::{
    MineError, Options,
    candidates::CandidateTest,
    confirm::{Confirmation, confirm},
    context::{CommitBuild, WorkerContext},
    culprit::SearchStep,
    error::BisectError,
    fallback,
    fix::MAX_RESUMPTIONS,
    followed::FollowedTest,
    history_search::{Depth, Strategy},
    journal::Journal,
    prober::{Prober, Setback, TestSelection, TestSource, if_built},
    record::{Regression, describe},
    triggering::{ProbeResult, TriggeringTest},
};
use crate::{
    git::{self, CommitIndex, File, History, Repo, Tree},
    java,
    model::{Bundle, CommitId, Control, Digest, Event, FileRef, Phase, Snapshot, TestId, Verdict, Versions},
    package::{Contents, Replay},
    probe::{Breadth, BuildError, Engine, EngineChoice, Flakiness, JvmKind, ProbeError, Sample, Sampler, Timeouts},
};

/// The commit that the search starts from is the newest of its history.
const START: CommitIndex = CommitIndex(0);

pub enum Bisected {
    /// As a regression whose fix is the return to wc. It is in no store.
    Broken(Box<Replay>),
    /// With what was seen.
    NeverPassed(String),
}

pub struct Bisection<'a> {
    pub repo: &'a Repo,
    /// The commit at which the test fails.
    pub start: CommitId,
    /// Its class may lack its package.
    pub test: &'a TestId,
    /// Decides between classes of one name.
    pub dir: &'a str,
    pub good: Option<CommitId>,
    /// Whether to leave out commits, at the risk of naming a break that was repaired later.
    pub quick: bool,
}

impl Bisection<'_> {
    pub fn run(&self, engine: &Arc<Engine>, control: &Control) -> Result<Bisected, MineError> {
        let history = &History::read(self.repo, &[self.start])?;
        let earlier = |good| history.index_of(good).filter(|it| *it != START).ok_or(BisectError::NotAnAncestor(good));
        let good = self.good.map(earlier).transpose()?;
        let test = self.locate(engine)?;
        let probes = AtomicU64::new(0);
        let control = &control.without_console();
        let context = &mut WorkerContext::new(engine, self.repo, history, EngineChoice::Auto, &probes, control)?;
        let module = context.module_of(&test).map_err(not_built)?;
        let jdk = module.ok_or_else(|| BisectError::NoClass(test.test.class().into()))?.jdk;
        let source = on_suitable_jdk(context, TestSource::new(test, jdk))?;

        let strategy = if self.quick { Strategy::GuessAndBisect } else { Strategy::Sweep };
        let first = search(context, &source, JvmKind::Resident, strategy, good);
        let is_open = |result: &_| matches!(result, Ok(Bisected::NeverPassed(_)) | Err(MineError::Bisect(_)));
        if !is_open(&first) {
            return first;
        }
        if let Some(settings) = context.other_settings(&source, Setback::NoPassAtFix)? {
            let second = search(context, &TestSource { settings, ..source.clone() }, JvmKind::Fresh, strategy, good);
            if !is_open(&second) {
                return second;
            }
        }
        // With no pass to go by, only the test as it was written can show that our shortcuts are not to blame.
        match widened(context, &source)? {
            Some(source) => search(context, &source, JvmKind::Fresh, strategy, good),
            None => first,
        }
    }

    fn locate(&self, engine: &Engine) -> Result<CandidateTest, MineError> {
        let class = self.test.class();
        let file = java::source_file_of(class);
        let tree = self.repo.checkout(self.start)?.tree;
        let mut found = Vec::new();
        for (path, content) in tree.iter().filter(|(path, _)| git::split(path).1 == git::split(&file).1) {
            let package = &engine.classes.sources.get(content)?.package;
            if java::package_of(class) == package {
                found.push((path, class.to_owned()));
            } else if java::package_of(class).is_empty() {
                found.push((path, java::qualify(package, class)));
            }
        }
        found.sort_by_key(|(path, _)| git::relative(self.dir, path).is_none());
        let is_near = |path: &str| git::relative(self.dir, path).is_some();
        match &found[..] {
            [] => Err(BisectError::NoClass(class.into()).into()),
            [(one, _), (other, _), ..] if is_near(one) == is_near(other) => {
                Err(BisectError::AmbiguousClass(one.to_string(), other.to_string()).into())
            }
            [(path, class), ..] => Ok(CandidateTest::new(self.test.in_class(class), path, START, None)),
        }
    }
}

fn not_built(error: BuildError) -> MineError {
    error.into_failure().map_or_else(MineError::from, |failure| BisectError::NotBuilt(failure.cause()).into())
}

fn build_at_start(context: &mut WorkerContext, source: &TestSource) -> Result<CommitBuild, BuildError> {
    let mut migrator = context.migrator(&[source])?;
    context.build(&mut migrator, START)
}

/// The test on its own JDK or, if only a newer one compiles it, on that.
fn on_suitable_jdk(context: &mut WorkerContext, source: TestSource) -> Result<TestSource, ProbeError> {
    let Err(error) = build_at_start(context, &source) else { return Ok(source) };
    let log = error.into_failure()?.log();
    Ok(fallback::on_newer_jdk(context, &source, START, &log, |_, _| Ok(true))?.unwrap_or(source))
}

fn provoke(context: &mut WorkerContext, build: &CommitBuild, jvm: JvmKind) -> Result<Sample, MineError> {
    Ok(Sampler::provoking().run(|| context.run(build, TestSelection::One(0), jvm, Timeouts::UNTIMED))?)
}

/// The test with all that its class uses, unless it fails as written in a fresh JVM just as it does when cut out.
fn widened(context: &mut WorkerContext, source: &TestSource) -> Result<Option<TestSource>, MineError> {
    let Some(cut) = if_built(build_at_start(context, source))? else {
        return Ok(Some(TestSource { breadth: Breadth::Wide(Vec::new()), ..source.clone() }));
    };
    let Some(uncut) = if_built(context.build_uncut(source, &cut))? else { return Ok(None) };
    let mut once =
        |build, jvm| context.run(build, TestSelection::One(0), jvm, Timeouts::UNTIMED).map(|mut it| it.remove(0));
    let way = |verdict: Verdict| (verdict.name(), verdict.way(false));
    if way(once(&cut, JvmKind::Resident)?.verdict) == way(once(&uncut, JvmKind::Fresh)?.verdict) {
        return Ok(None);
    }
    Ok(fallback::widened(source, &uncut, once(&uncut, JvmKind::Resident)?))
}

/// Runs the test in the working copy until it is known how, and how often, it fails there.
fn failing_test(context: &mut WorkerContext, source: &TestSource, jvm: JvmKind) -> Result<TriggeringTest, MineError> {
    context.only_failure = None;
    let build = build_at_start(context, source).map_err(not_built)?;
    let sample = provoke(context, &build, jvm)?;
    let verdict = sample.verdict();
    if !verdict.shows_bug() {
        return Err(BisectError::NotFailing(verdict, sample.counts().runs).into());
    }
    let mut flakiness = Flakiness::NONE;
    flakiness.observe(&verdict);
    flakiness.observe_run(sample.deciding_run());
    let runs = sample.runs_of_first_test();
    let usual = runs.iter().max_by_key(|run| runs.iter().filter(|other| other == run).count());
    context.only_failure = usual.filter(|_| flakiness.may_be_unsteady() && !flakiness.is_race()).cloned();
    let mut test = TriggeringTest {
        source: source.clone(),
        rfc: START,
        jvm,
        timeouts: Timeouts::for_failing_test((!runs.contains(&Verdict::Hang)).then(|| sample.deciding_run().time())),
        flakiness,
        runs_at_buggy: Vec::new(),
        exposure: None,
        catalogued: None,
        suspects: Vec::new(),
        points: Vec::new(),
    };
    test.note(&context.history[START], Phase::Validate, ProbeResult::probed(verdict, sample.deciding_run().log()));
    Ok(test)
}

fn search(
    context: &mut WorkerContext,
    source: &TestSource,
    jvm: JvmKind,
    strategy: Strategy,
    good: Option<CommitIndex>,
) -> Result<Bisected, MineError> {
    let history = context.history;
    let test = failing_test(context, source, jvm)?;
    let mut followed = FollowedTest::new(history, test, START, Options::default().shortcuts);
    followed.search.strategy = strategy;
    let journal = &mut Journal::default();
    if let Some(good) = good {
        let result = followed.probe(context, journal, good)?;
        if !result.verdict.is_pass() {
            return Err(BisectError::NotGood(result.verdict).into());
        }
        followed.note(good, Phase::Sweep, result);
    }
    let control = context.control;
    let total = good.map_or(history.commits.len(), |good| good.0) as u64;
    let progress = |done: u64| control.emit(Event::Transfer { what: "Searching the history".into(), done, total });
    let mut resumptions = 0;
    loop {
        let culprit = match followed.step(Depth::Fine) {
            Some(SearchStep::Probe(commit)) => {
                progress((commit.0 as u64).min(total - 1));
                let result = followed.probe(context, journal, commit)?;
                followed.note(commit, Phase::Sweep, result);
                continue;
            }
            Some(SearchStep::Found(culprit)) => culprit,
            Some(SearchStep::Exhausted) | None => {
                progress(total);
                return Ok(Bisected::NeverPassed(followed.never_passed().1));
            }
        };
        progress(total);
        let commits = Versions { wc: culprit.wc, ric: culprit.ric, buggy: culprit.ric, rfc: culprit.wc };
        match confirm(context, journal, vec![followed.for_confirmation(&culprit)], &culprit, &commits)? {
            Confirmation::Confirmed(confirmed) => return Ok(Bisected::Broken(replay(context, &confirmed)?.into())),
            Confirmation::Contradicted(it) if it.commit == START || resumptions == MAX_RESUMPTIONS => {
                return Err(
                    BisectError::NotConfirmed { commit: history[it.commit].id, verdict: it.result.verdict }.into()
                );
            }
            Confirmation::Contradicted(it) => followed.note(it.commit, Phase::Confirm, it.result),
        }
        resumptions += 1;
    }
}

/// Files that stay where they are. Each goes by its id in place of a digest, so none has to be read.
#[derive(Default)]
struct FilesInPlace(HashMap<Digest, File>);

impl Contents for FilesInPlace {
    fn open(&self, digest: Digest) -> io::Result<Box<dyn Read>> {
        Ok(Box::new(Cursor::new(self.0.get(&digest).ok_or(io::ErrorKind::NotFound)?.read()?)))
    }
}

fn replay(context: &WorkerContext, confirmed: &Regression) -> Result<Replay, MineError> {
    let mut contents = FilesInPlace::default();
    let mut listing = |tree: &Tree| {
        let entries = tree.iter().map(|(path, file)| {
            let sha256 = Digest(std::array::from_fn(|place| file.id.0.get(place).copied().unwrap_or(0)));
            contents.0.insert(sha256, file.clone());
            (path.to_string(), FileRef { sha256, mode: file.mode })
        });
        entries.collect()
    };
    let no_diff = Digest::of([]);
    let versions = Versions::from_fn(|version| {
        let CommitBuild { planned, migrated, .. } = &confirmed.versions[version].build;
        Snapshot {
            files: listing(&planned.checkout.tree),
            generated: listing(&planned.plan.generated),
            migrated: listing(&migrated.files),
            migration_diff: no_diff,
            recipe: migrated.prepared.recipe.clone(),
        }
    });
    let bundle = Bundle { versions, inducing_diff: no_diff, fixing_diff: no_diff };
    Ok(Replay { record: describe(context, confirmed)?, bundle, contents: Arc::new(contents) })
}
