//! Shortcuts only propose. Here the four versions are compiled from their sources, with no cache, and run in
//! fresh JVMs, from the very files and recipes that go into the package.

use std::{collections::BTreeMap, time::Duration};

use super::{
    culprit::Culprit,
    prober::{Build, Prober, TestSelection},
    triggering::{ProbeResult, TriggeringTest},
};
use crate::{
    git::{CommitIndex, History},
    model::{Verdict, Version, Versions},
    probe::{BuildError, Flakiness, JvmKind, ProbeError, Sampler},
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

pub(super) struct ConfirmedVersion<B> {
    pub commit: CommitIndex,
    pub build: B,
    /// Of the first test.
    pub verdict: Verdict,
    pub runs: Vec<Verdict>,
    pub log: String,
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
    history: &History,
    tests: &[&TriggeringTest],
    culprit: &Culprit,
) -> Result<Confirmation<P>, ProbeError> {
    let rfc = tests[0].rfc;
    let commits = Versions { wc: culprit.wc, ric: culprit.ric, buggy: history.parents(rfc)[0], rfc };
    match confirm_versions(prober, tests, culprit, &commits) {
        Ok(confirmed) => Ok(Confirmation::Confirmed(confirmed.into())),
        Err(Failure::Error(error)) => Err(error),
        Err(Failure::At(version, result)) => {
            tracing::info!(%version, verdict = %result.verdict, "not confirmed");
            Ok(Confirmation::Contradicted(Contradiction { version, commit: commits[version], result }))
        }
    }
}

enum Failure {
    At(Version, ProbeResult),
    Error(ProbeError),
}

impl From<ProbeError> for Failure {
    fn from(error: ProbeError) -> Self {
        Self::Error(error)
    }
}

fn require<T>(built: Result<T, BuildError>, version: Version) -> Result<T, Failure> {
    built.or_else(|error| Err(Failure::At(version, ProbeResult::not_built(&error.into_failure()?))))
}

fn confirm_versions<P: Prober>(
    prober: &mut P,
    tests: &[&TriggeringTest],
    culprit: &Culprit,
    commits: &Versions<CommitIndex>,
) -> Result<Confirmed<P>, Failure> {
    let sources: Vec<_> = tests.iter().map(|test| &test.source).collect();
    let mut migrator = require(prober.migrator(&sources), Version::Rfc)?;
    let limit = tests.iter().map(|test| test.timeouts).fold(tests[0].timeouts, Ord::max).confirmation();
    let builds = Versions::try_from_fn(|version| {
        // ric goes on from wc's migration, so that the two differ in nothing else if that is possible.
        if version != Version::Ric {
            prober.reset(&mut migrator);
        }
        let mut build = require(prober.build(&mut migrator, commits[version]), version)?;
        build.set_timeout(limit);
        Ok::<_, Failure>(build)
    })?;

    let mut flakiness = tests.iter().map(|test| test.flakiness).fold(Flakiness::NONE, Flakiness::combined);
    let mut results = BTreeMap::<Version, FreshRuns>::new();
    for version in ORDER_OF_RUNS {
        // Where the fix follows the break at once, ric is buggy.
        let runs = if version == Version::Buggy && builds.buggy.is_same_as(&builds.ric) {
            results[&Version::Ric].clone()
        } else {
            run_afresh(prober, &builds[version], version, limit, &mut flakiness)?
        };
        results.insert(version, runs);
    }
    let versions = builds.map(|version, build| {
        let FreshRuns { mut verdicts, log } = results[&version].clone();
        if version == Version::Buggy && flakiness.is_race() {
            verdicts.extend(tests[0].runs_at_buggy.iter().cloned());
        }
        let verdict = Verdict::of_runs(&verdicts);
        ConfirmedVersion { commit: commits[version], build, verdict, runs: verdicts, log }
    });
    let tests = tests.iter().map(|test| (*test).clone()).collect();
    Ok(Confirmed { tests, culprit: culprit.clone(), versions, migrator, flakiness })
}

#[derive(Clone)]
struct FreshRuns {
    /// Of the first test.
    verdicts: Vec<Verdict>,
    /// Of a failure, if there was one.
    log: String,
}

fn run_afresh<P: Prober>(
    prober: &mut P,
    build: &P::Build,
    version: Version,
    limit: Duration,
    flakiness: &mut Flakiness,
) -> Result<FreshRuns, Failure> {
    let clean = require(prober.rebuild(build), version)?;
    let sample = Sampler::confirming(version, *flakiness)
        .run(|| prober.run(&clean, TestSelection::All, JvmKind::Fresh, limit))?;
    let log = sample.deciding_run().log();
    for verdict in sample.verdicts() {
        if !version.expects(&verdict) {
            return Err(Failure::At(version, ProbeResult::probed(verdict, log)));
        }
        flakiness.observe(&verdict);
    }
    Ok(FreshRuns { verdicts: sample.runs_of_first_test().to_vec(), log })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mine::fake::FakeProber;

    /// In a history of rfc, buggy, ric and wc.
    fn confirmation(prober: &mut FakeProber) -> Confirmation<FakeProber> {
        let test = prober.validate().triggering.remove(0);
        let culprit = Culprit { ric: CommitIndex(2), wc: CommitIndex(3), hidden: Vec::new() };
        prober.runs.clear();
        confirm(prober, &prober.history(), &[&test], &culprit).unwrap()
    }

    #[test]
    fn each_version_is_compiled_afresh_and_run_three_times_in_fresh_jvms() {
        let mut prober = FakeProber::new(&[("a", "pffp")]);
        assert!(matches!(confirmation(&mut prober), Confirmation::Confirmed(_)));
        assert!(prober.runs.iter().all(|run| run.is_clean && run.jvm == JvmKind::Fresh));
        assert_eq!(Vec::from_iter(prober.runs.iter().map(|run| run.commit.0)), [2, 2, 2, 1, 1, 1, 0, 0, 0, 3, 3, 3]);
    }

    #[test]
    fn any_version_that_does_otherwise_in_a_fresh_jvm_is_a_contradiction() {
        use Version::{Buggy, Rfc, Ric, Wc};
        for (fresh, version) in
            [("fffp", Rfc), ("rffp", Rfc), ("ppfp", Buggy), ("pfpp", Ric), ("pfup", Ric), ("pffr", Wc)]
        {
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
