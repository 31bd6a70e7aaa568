//! At which date does a test run? Today, unless it has expired or will. Then it is pinned to the date of its fix.

use jiff::{SignedDuration, Timestamp};

use super::{
    prober::{Prober, TestSelection, if_built},
    triggering::TriggeringTest,
};
use crate::{
    model::{Conditions, Verdict, Version, Versions},
    probe::{Flakiness, JvmKind, ProbeError},
};

/// 2096-02-29 at noon: a leap day, and after a count of seconds has outgrown an `int`.
const LEAP_DAY: Timestamp = Timestamp::constant(3_981_355_200, 0);
/// 2199-12-29 at 23:00: a Sunday in the first week of the next year, and after certificates for a century have expired.
const FAR_FUTURE: Timestamp = Timestamp::constant(7_257_942_000, 0);
const FUTURE_RUNS: [(Version, Timestamp); 4] =
    [(Version::Rfc, FAR_FUTURE), (Version::Rfc, LEAP_DAY), (Version::Wc, FAR_FUTURE), (Version::Buggy, FAR_FUTURE)];
/// A test that compares the clock with the times of files passes only at the real time. It must not be pinned to that.
const AWAY_FROM_NOW: SignedDuration = SignedDuration::from_hours(24);

/// Whether a test does something else at another date. A message may name the date, so it does not count.
pub(super) fn differs(one: &Verdict, other: &Verdict) -> bool {
    one.name() != other.name() || one.way(false) != other.way(false)
}

/// The date to pin tests to that behave today and would not in the future: that of their fix or, if they do not pass
/// then, tomorrow. None if they need no date, or if no date helps.
pub(super) fn date_against_expiry<P: Prober>(
    prober: &mut P,
    builds: &Versions<P::Build>,
    test: &TriggeringTest,
    flakiness: Flakiness,
    jvm: JvmKind,
) -> Result<Option<Timestamp>, ProbeError> {
    let written = prober.date_of(&test.source, test.rfc);
    let mut behaves = |version: Version, date: Timestamp| {
        // It is the package that must not expire, and that runs without the build tool.
        let without_tool = if flakiness.is_observed() { None } else { if_built(prober.rebuild(&builds[version]))? };
        let build = prober.under(without_tool.as_ref().unwrap_or(&builds[version]), Conditions::at(Some(date)))?;
        let runs = prober.run(&build, TestSelection::All, jvm, test.timeouts.search())?;
        Ok::<_, ProbeError>(runs.iter().all(|run| version.expects(&run.verdict)))
    };
    // One run says nothing about a race, and a hang is too expensive to repeat.
    let can_tell = |version: Version| !version.has_bug() || !flakiness.is_race() && !flakiness.is_slow();
    for (version, future) in FUTURE_RUNS.into_iter().filter(|(version, _)| can_tell(*version)) {
        // A test that fails at random must not look as if it had expired.
        if behaves(version, future)? || behaves(version, future)? {
            continue;
        }
        for date in [written, Timestamp::now() + AWAY_FROM_NOW] {
            if behaves(version, date)? && (version == Version::Rfc || behaves(Version::Rfc, date)?) {
                return Ok(Some(date));
            }
        }
        break;
    }
    Ok(None)
}
