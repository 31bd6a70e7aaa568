//! Shortcuts only propose. Here the four versions are compiled from their sources, with no cache, and run in
//! fresh JVMs, from the very files and recipes that go into the package. A test that may end otherwise from run to run
//! also gets a series of cheap runs at each. A catalogued entry has been through this, and may be spared a part: see
//! [`Rigour`].

use std::collections::BTreeMap;

use super::{
    calendar::date_against_expiry,
    confirm_race::{RaceConfirmation, ScheduledVersion, confirm_race},
    culprit::Culprit,
    journal::Journal,
    prober::{Build, Prober, TestSelection},
    scheduled::ProberRunner,
    triggering::{ProbeResult, Rigour, TriggeringTest},
};
use crate::{
    git::CommitIndex,
    model::{Conditions, ReproductionKind, RunCounts, ScheduledRuns, Verdict, Version, Versions},
    probe::{BuildError, Flakiness, JvmKind, ProbeError, Sample, Sampler, Timeouts},
};

/// The versions with the bug go first, as their rates decide how many clean runs the others need. rfc comes before wc,
/// or a test that fails at random everywhere would be sent from one wc to the next.
const ORDER_OF_RUNS: [Version; 4] = [Version::Ric, Version::Buggy, Version::Rfc, Version::Wc];

pub(super) enum Confirmation<P: Prober> {
    Confirmed(Box<Confirmed<P>>),
    Contradicted(Contradiction),
}

/// A regression whose four versions have done what they should.
pub(super) struct Confirmed<P: Prober> {
    pub tests: Vec<TriggeringTest>,
    pub culprit: Culprit,
    pub versions: Versions<ConfirmedVersion<P::Build>>,
    pub migrator: P::Migrator,
    pub flakiness: Flakiness,
}

impl<P: Prober> Confirmed<P> {
    /// For its record. A catalogued entry's were decided by more runs than verifying makes.
    pub fn runs_needed(&self) -> u32 {
        let catalogued = self.tests[0].entry().map_or(1, |entry| entry.runs_needed);
        self.flakiness.runs_for_record().max(catalogued)
    }
}

pub(super) struct ConfirmedVersion<B> {
    pub commit: CommitIndex,
    pub build: B,
    /// Of the first test.
    pub verdict: Verdict,
    pub runs: Vec<Verdict>,
    pub log: String,
    /// Its runs without a schedule.
    pub natural: RunCounts,
    /// If this is set, `verdict` and `runs` are those under the schedule, which `build` has too.
    pub scheduled: Option<ScheduledRuns>,
}

/// A version did not do what it should.
pub(super) struct Contradiction {
    pub version: Version,
    pub commit: CommitIndex,
    pub result: ProbeResult,
}

/// `tests` share their rfc, and the commit and module where they were written.
pub(super) fn confirm<P: Prober>(
    prober: &mut P,
    journal: &mut Journal,
    tests: Vec<TriggeringTest>,
    culprit: &Culprit,
    commits: &Versions<CommitIndex>,
) -> Result<Confirmation<P>, ProbeError> {
    match confirm_versions(prober, journal, tests, culprit, commits) {
        Ok(confirmed) => Ok(Confirmation::Confirmed(confirmed.into())),
        Err(Failure::Error(error)) => Err(error),
        Err(Failure::At(version, result)) => {
            tracing::info!(%version, verdict = %result.verdict, "not confirmed");
            Ok(Confirmation::Contradicted(Contradiction { version, commit: commits[version], result: *result }))
        }
    }
}

enum Failure {
    At(Version, Box<ProbeResult>),
    Error(ProbeError),
}

impl<E: Into<ProbeError>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::Error(error.into())
    }
}

fn require<T>(built: Result<T, BuildError>, version: Version) -> Result<T, Failure> {
    built.or_else(|error| Err(Failure::At(version, ProbeResult::not_built(&error.into_failure()?).into())))
}

fn confirm_versions<P: Prober>(
    prober: &mut P,
    journal: &mut Journal,
    tests: Vec<TriggeringTest>,
    culprit: &Culprit,
    commits: &Versions<CommitIndex>,
) -> Result<Confirmed<P>, Failure> {
    let sources: Vec<_> = tests.iter().map(|test| &test.source).collect();
    let mut migrator = require(prober.migrator(&sources), Version::Rfc)?;
    let timeouts = tests.iter().map(|test| test.timeouts).fold(tests[0].timeouts, Ord::max);
    let mut builds = Versions::try_from_fn(|version| {
        // ric goes on from wc's migration, so that the two differ in nothing else if that is possible.
        if version != Version::Ric {
            prober.reset(&mut migrator);
        }
        let mut build = require(prober.build(&mut migrator, commits[version]), version)?;
        build.set_timeout(timeouts.confirmation());
        Ok::<_, Failure>(build)
    })?;

    let mut flakiness = tests.iter().map(|test| test.flakiness).fold(tests[0].flakiness, Flakiness::combined);
    let needs_fresh_jvm = tests.iter().any(|test| test.jvm == JvmKind::Fresh);
    let cheap_jvm = if needs_fresh_jvm { JvmKind::Fresh } else { JvmKind::Resident };
    // A bisection has no fix, and makes no package.
    let is_pinned = tests.iter().any(|test| test.source.date.is_some());
    let is_date_known = is_pinned || tests[0].known_reproduction().is_some();
    if flakiness.may_read_date() && !is_date_known && commits.rfc != commits.wc {
        let find = || date_against_expiry(prober, &builds, &tests[0], flakiness, cheap_jvm);
        if let Some(date) = journal.once(&format!("expiry {}", builds.wc.key()), find)? {
            builds = Versions::try_from_fn(|version| prober.under(&builds[version], Conditions::at(Some(date))))?;
        }
    }
    let changes = vec![[commits.buggy, commits.rfc], [commits.wc, commits.ric]];
    let runner = &mut ProberRunner { prober, journal, changes, jvm: cheap_jvm, timeouts };
    let was_race = flakiness.wants_schedule() || tests[0].exposure.is_some();
    let mut scheduled = None;
    if was_race {
        scheduled = by_schedule(runner, &builds, &tests[0], &mut flakiness, commits)?;
    }
    let versions = match scheduled {
        Some(versions) => versions,
        None => {
            let steady = tests[0].known_reproduction().filter(|it| it.kind == ReproductionKind::Deterministic);
            let is_brief = tests[0].catalogued.as_ref().is_some_and(|it| it.rigour == Rigour::Brief);
            let needs_series = steady.is_none() && (!is_brief || flakiness.is_race() || flakiness.starts_threads());
            let results = by_statistics(runner, &builds, &mut flakiness, needs_series)?;
            // Only the series of the confirmation may have shown that it is a race.
            if !was_race && flakiness.wants_schedule() {
                scheduled = by_schedule(runner, &builds, &tests[0], &mut flakiness, commits)?;
            }
            scheduled.unwrap_or_else(|| {
                builds.map(|version, build| {
                    let VersionRuns { verdicts: mut runs, log } = results[&version].clone();
                    if version == Version::Buggy && flakiness.is_race() {
                        runs.extend(tests[0].runs_at_buggy.iter().cloned());
                    }
                    let verdict = Verdict::of_runs(&runs);
                    let natural = match steady {
                        Some(steady) if !flakiness.is_race() => steady.natural[version],
                        _ => RunCounts::of(&runs),
                    };
                    ConfirmedVersion { commit: commits[version], build, verdict, runs, log, natural, scheduled: None }
                })
            })
        }
    };
    Ok(Confirmed { tests, culprit: culprit.clone(), versions, migrator, flakiness })
}

/// None if no schedule is accepted.
fn by_schedule<P: Prober>(
    runner: &mut ProberRunner<P>,
    builds: &Versions<P::Build>,
    test: &TriggeringTest,
    flakiness: &mut Flakiness,
    commits: &Versions<CommitIndex>,
) -> Result<Option<Versions<ConfirmedVersion<P::Build>>>, Failure> {
    let clean = Versions::try_from_fn(|version| require(runner.prober.rebuild(&builds[version]), version))?;
    let versions = match confirm_race(runner, &clean, test, flakiness)? {
        RaceConfirmation::Scheduled(versions) => versions,
        RaceConfirmation::NoSchedule => return Ok(None),
        RaceConfirmation::Contradicted(version, verdict, log) => {
            return Err(Failure::At(version, ProbeResult::probed(verdict, log).into()));
        }
    };
    let confirmed = Versions::try_from_fn(|version| {
        let ScheduledVersion { measured, natural } = &versions[version];
        Ok::<_, ProbeError>(ConfirmedVersion {
            commit: commits[version],
            build: runner.prober.with_schedule(&builds[version], &measured.scheduled.schedule)?,
            verdict: Verdict::of_runs(&measured.runs),
            runs: measured.runs.clone(),
            log: measured.log.clone(),
            natural: *natural,
            scheduled: Some(measured.scheduled.clone()),
        })
    });
    Ok(Some(confirmed?))
}

fn by_statistics<P: Prober>(
    ProberRunner { prober, journal, jvm, timeouts, .. }: &mut ProberRunner<P>,
    builds: &Versions<P::Build>,
    flakiness: &mut Flakiness,
    needs_series: bool,
) -> Result<BTreeMap<Version, VersionRuns>, Failure> {
    let mut results = BTreeMap::<Version, VersionRuns>::new();
    for version in ORDER_OF_RUNS {
        // Where the fix follows the break at once, ric is buggy.
        let same = results.iter().find(|(other, _)| builds[**other].is_same_as(&builds[version]));
        let runs = match same.filter(|(other, _)| other.has_bug() == version.has_bug()) {
            Some((_, runs)) => runs.clone(),
            None => CleanVersion {
                prober: &mut **prober,
                journal,
                version,
                build: &builds[version],
                clean: None,
                timeouts: *timeouts,
                needs_series,
            }
            .check(flakiness, *jvm)?,
        };
        results.insert(version, runs);
    }
    Ok(results)
}

#[derive(Clone)]
struct VersionRuns {
    /// Of the first test.
    verdicts: Vec<Verdict>,
    /// Of a failure, if there was one.
    log: String,
}

/// One version, which is compiled from its sources when the first run is not in the journal.
struct CleanVersion<'a, P: Prober> {
    prober: &'a mut P,
    journal: &'a mut Journal,
    version: Version,
    build: &'a P::Build,
    clean: Option<P::Build>,
    timeouts: Timeouts,
    needs_series: bool,
}

impl<P: Prober> CleanVersion<'_, P> {
    fn check(mut self, flakiness: &mut Flakiness, cheap_jvm: JvmKind) -> Result<VersionRuns, Failure> {
        let version = self.version;
        let mut verdicts = Vec::new();
        let mut is_doubted = false;
        // The rate of a known race has to be that of fresh JVMs, as in a replay.
        let series = Sampler::steadiness(version, *flakiness).filter(|_| !version.has_bug() || !flakiness.is_race());
        if let Some(series) = series.filter(|_| self.needs_series) {
            let sample = self.sample(series, "series", cheap_jvm)?;
            flakiness.observe_run(sample.first_run());
            for (place, verdict) in sample.verdicts().into_iter().enumerate() {
                // A test that always does otherwise in a resident JVM says nothing about a fresh one.
                is_doubted |= !version.expects(&verdict);
                if matches!(verdict, Verdict::Flaky { .. }) {
                    self.judge(verdict, &sample, flakiness)?;
                    verdicts.extend(sample.runs_of_first_test().iter().filter(|_| place == 0).cloned());
                }
            }
        }
        let sample = self.sample(Sampler::confirming(version, *flakiness, is_doubted), "fresh", JvmKind::Fresh)?;
        sample.verdicts().into_iter().try_for_each(|verdict| self.judge(verdict, &sample, flakiness))?;
        verdicts.splice(..0, sample.runs_of_first_test().iter().cloned());
        Ok(VersionRuns { verdicts, log: sample.deciding_run().log() })
    }

    fn judge(&self, verdict: Verdict, sample: &Sample, flakiness: &mut Flakiness) -> Result<(), Failure> {
        if !self.version.expects(&verdict) {
            return Err(Failure::At(self.version, ProbeResult::probed(verdict, sample.deciding_run().log()).into()));
        }
        flakiness.observe(&verdict);
        Ok(())
    }

    fn sample(&mut self, sampler: Sampler, purpose: &str, jvm: JvmKind) -> Result<Sample, Failure> {
        let Self { prober, journal, version, build, clean, timeouts, .. } = self;
        let key = format!("{purpose} {version} {}", build.key());
        let limit = if jvm == JvmKind::Fresh { timeouts.confirmation() } else { timeouts.search() };
        sampler.run(|| {
            journal.run(&key, || {
                let built = clean.take().map_or_else(|| require(prober.rebuild(build), *version), Ok)?;
                Ok(prober.run(clean.insert(built), TestSelection::All, jvm, limit)?)
            })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        dataset::catalogue,
        mine::{fake::FakeProber, triggering::Catalogued},
        model::{CommitId, Record, Reproduction},
    };

    /// In a history of rfc, buggy, ric and wc.
    fn confirmation(prober: &mut FakeProber) -> Confirmation<FakeProber> {
        let test = prober.validate().triggering.remove(0);
        let culprit = Culprit { ric: CommitIndex(2), wc: CommitIndex(3), hidden: Vec::new() };
        prober.runs.clear();
        let commits = culprit.versions(&prober.history(), test.rfc);
        confirm(prober, &mut Journal::default(), vec![test], &culprit, &commits).unwrap()
    }

    #[test]
    fn each_version_of_a_steady_test_is_compiled_afresh_and_run_once_in_a_fresh_jvm() {
        let mut prober = FakeProber::new(&[("a", "pffp")]);
        assert!(matches!(confirmation(&mut prober), Confirmation::Confirmed(_)));
        assert!(prober.runs.iter().all(|run| run.is_clean && run.jvm == JvmKind::Fresh));
        assert_eq!(Vec::from_iter(prober.runs.iter().map(|run| run.commit.0)), [2, 1, 0, 3]);
    }

    #[test]
    fn a_test_with_threads_that_seldom_passes_at_ric_or_buggy_is_a_race() {
        // The fake race passes every fortieth run.
        for timeline in ["pofp", "pfop"] {
            let mut prober = FakeProber::new(&[("a", timeline)]).using_chance();
            let Confirmation::Confirmed(confirmed) = confirmation(&mut prober) else { panic!("it was not confirmed") };
            assert!(confirmed.flakiness.is_race(), "{timeline}");
        }
    }

    /// Of a test that uses chance, with the number of runs that it took.
    fn verification(entry: Record, rigour: Rigour) -> (Confirmed<FakeProber>, usize) {
        let mut prober = FakeProber::new(&[("a", "pffp")]).using_chance();
        let mut test = prober.validate().triggering.remove(0);
        test.catalogued = Some(Catalogued { entry, rigour }.into());
        let culprit = Culprit { ric: CommitIndex(2), wc: CommitIndex(3), hidden: Vec::new() };
        prober.runs.clear();
        let commits = culprit.versions(&prober.history(), test.rfc);
        let confirmed = confirm(&mut prober, &mut Journal::default(), vec![test], &culprit, &commits).unwrap();
        let Confirmation::Confirmed(confirmed) = confirmed else { panic!("it was not confirmed") };
        (*confirmed, prober.runs.len())
    }

    fn entry_without_rates() -> Record {
        catalogue::listed(String::new(), String::new(), CommitId([1; 20]), None, Vec::new())
    }

    #[test]
    fn an_entry_without_rates_whose_test_uses_chance_gets_its_series_only_in_a_thorough_verification() {
        let runs = |rigour| verification(entry_without_rates(), rigour).1;
        assert_eq!([Rigour::Brief, Rigour::Thorough].map(runs), [4, 4 + 2 * 45 + 2 * 44]);
    }

    #[test]
    fn a_catalogued_test_that_was_steady_gets_no_series_and_keeps_its_counts() {
        let mut entry = entry_without_rates();
        entry.reproduction = Some(Reproduction {
            kind: ReproductionKind::Deterministic,
            natural: Versions::from_fn(|it| RunCounts { runs: 45, failures: if it.has_bug() { 45 } else { 0 } }),
            scheduled: None,
            date: None,
            interleaving: Vec::new(),
            stuck: Vec::new(),
        });
        entry.runs_needed = 2;
        let (confirmed, runs) = verification(entry, Rigour::Thorough);
        assert_eq!((runs, confirmed.versions.ric.natural.failures, confirmed.runs_needed()), (4, 45, 2));
    }

    #[test]
    fn any_version_that_does_otherwise_in_a_fresh_jvm_is_a_contradiction() {
        use Version::{Buggy, Rfc, Ric, Wc};
        for (fresh, version) in [("fffp", Rfc), ("ppfp", Buggy), ("pfpp", Ric), ("pfup", Ric), ("pfff", Wc)] {
            match confirmation(&mut FakeProber::new(&[("a", "pffp")]).in_fresh_jvms(&[("a", fresh)])) {
                Confirmation::Contradicted(contradiction) => assert_eq!(contradiction.version, version, "{fresh}"),
                Confirmation::Confirmed(_) => panic!("{fresh} was confirmed"),
            }
        }
    }

    #[test]
    fn passes_that_validation_saw_still_count_when_every_fresh_run_fails() {
        let mut prober = FakeProber::new(&[("a", "prrp")]).in_fresh_jvms(&[("a", "pffp")]);
        let Confirmation::Confirmed(confirmed) = confirmation(&mut prober) else { panic!("it was not confirmed") };
        assert!(matches!(confirmed.versions.buggy.verdict, Verdict::Flaky { failures: 30, runs: 40, .. }));
        assert_eq!(confirmed.flakiness.runs_needed(), 7);
        assert_eq!(confirmed.versions.wc.runs.len(), 7);
    }
}
