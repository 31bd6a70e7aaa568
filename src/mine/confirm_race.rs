//! Confirms a race by schedules, so that it need not be run until it shows by itself.

use super::{
    prober::{Build, Prober, TestSelection},
    scheduled::ProberRunner,
    triggering::TriggeringTest,
};
use crate::{
    model::{Reproduction, RunCounts, Verdict, Version, Versions},
    probe::{
        Flakiness, ProbeError, Sample, Sampler,
        race::{self, Acceptance, KnownRace, Measured},
    },
};

pub(super) enum RaceConfirmation {
    Scheduled(Box<Versions<ScheduledVersion>>),
    /// The race has been seen to show by itself, or is said to, so statistics may still confirm it.
    NoSchedule,
    Contradicted(Version, Verdict, String),
}

pub(super) struct ScheduledVersion {
    pub measured: Measured,
    pub natural: RunCounts,
}

/// `clean` holds the versions, compiled from their sources. `flakiness` takes in the natural rates.
pub(super) fn confirm_race<P: Prober>(
    runner: &mut ProberRunner<P>,
    clean: &Versions<P::Build>,
    test: &TriggeringTest,
    flakiness: &mut Flakiness,
) -> Result<RaceConfirmation, ProbeError> {
    let is_ric_buggy = clean.ric.is_same_as(&clean.buggy);
    let builds =
        Versions::from_fn(
            |version| if version == Version::Ric && is_ric_buggy { &clean.buggy } else { &clean[version] },
        );
    if let Some(entry) = test.entry()
        && let Some(Reproduction { scheduled: Some(accepted), natural, .. }) = &entry.reproduction
        && let Some(measured) = race::replay_accepted(runner, &builds, accepted, &entry.verdicts)?
    {
        let versions = measured.map(|version, measured| ScheduledVersion { measured, natural: natural[version] });
        return Ok(RaceConfirmation::Scheduled(versions.into()));
    }
    let race = test.entry().filter(|entry| entry.is_race());
    let expected = race.map(|entry| &entry.verdicts.buggy).filter(|it| it.shows_bug());
    let at_buggy = natural_sample(runner, builds.buggy, Version::Buggy, *flakiness)?;
    let buggy_runs = [at_buggy.runs_of_first_test(), &test.runs_at_buggy].concat();
    let is_expected = |run: &&Verdict| expected.is_none_or(|expected| run.fails_like(expected));
    let failures: Vec<_> = buggy_runs.iter().filter(|run| run.shows_bug()).filter(is_expected).cloned().collect();
    let natural = (!failures.is_empty()).then(|| Verdict::of_runs(&failures));

    let known = KnownRace {
        natural: natural.clone(),
        is_frequent: RunCounts { failures: failures.len() as u32, ..RunCounts::of(&buggy_runs) }.is_frequent(),
        exposure: test.exposure.clone(),
        expected: expected.cloned(),
    };
    // Statistics would need thousands of runs for a race that only a schedule has shown.
    let is_hidden = natural.is_none() && (test.exposure.is_some() || expected.is_none());
    let measured = match race::accept(runner, &builds, known)? {
        Acceptance::Accepted(measured) => *measured,
        Acceptance::Rejected(version, run) if is_hidden => {
            return Ok(RaceConfirmation::Contradicted(version, run.verdict.clone(), run.log()));
        }
        Acceptance::Rejected(..) | Acceptance::NotFound => return Ok(RaceConfirmation::NoSchedule),
    };
    flakiness.observe(&Verdict::of_runs(&buggy_runs));
    let mut counts = Vec::new();
    for version in Version::ALL {
        let own;
        let sample = if std::ptr::eq(builds[version], builds.buggy) {
            &at_buggy
        } else {
            own = natural_sample(runner, builds[version], version, *flakiness)?;
            &own
        };
        let verdicts = sample.verdicts();
        if let Some(verdict) = verdicts.iter().find(|verdict| !version.has_bug() && !verdict.is_pass()) {
            return Ok(RaceConfirmation::Contradicted(version, verdict.clone(), sample.deciding_run().log()));
        }
        // The schedule was made for the first test, and the others have to show the bug too.
        let mut tests = verdicts.iter().zip(&measured[version].have_failed);
        if version.has_bug() && tests.any(|(natural, has_failed)| !natural.shows_bug() && !has_failed) {
            return Ok(match is_hidden {
                true => RaceConfirmation::Contradicted(version, Verdict::Pass, String::new()),
                false => RaceConfirmation::NoSchedule,
            });
        }
        counts.push(RunCounts::of(if version == Version::Buggy { &buggy_runs } else { sample.runs_of_first_test() }));
    }
    let versions = measured.map(|version, measured| ScheduledVersion { measured, natural: counts[version as usize] });
    Ok(RaceConfirmation::Scheduled(versions.into()))
}

fn natural_sample<P: Prober>(
    runner: &mut ProberRunner<P>,
    build: &P::Build,
    version: Version,
    flakiness: Flakiness,
) -> Result<Sample, ProbeError> {
    Sampler::natural_rate(version, flakiness).run(|| runner.run_as_built(build, TestSelection::All, runner.jvm))
}
