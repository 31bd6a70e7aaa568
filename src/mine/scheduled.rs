//! A prober as something that runs schedules.

use super::{
    journal::Journal,
    prober::{Build, Prober, TestSelection},
};
use crate::{
    git::CommitIndex,
    model::Schedule,
    probe::{
        JvmKind, ProbeError, Run, Timeouts,
        race::{Candidates, ScheduleRunner},
    },
};

/// Runs the tests of a prober's builds under schedules. A search that was stopped goes on from its journal.
pub(super) struct ProberRunner<'a, P> {
    pub prober: &'a mut P,
    pub journal: &'a mut Journal,
    /// The commits before and after each change near which schedules are looked for, the most telling first.
    pub changes: Vec<[CommitIndex; 2]>,
    /// The cheapest JVM that the tests work in.
    pub jvm: JvmKind,
    pub timeouts: Timeouts,
}

impl<P: Prober> ProberRunner<'_, P> {
    /// Runs a build under the conditions that it has.
    pub fn run_as_built(
        &mut self,
        build: &P::Build,
        tests: TestSelection,
        jvm: JvmKind,
    ) -> Result<Vec<Run>, ProbeError> {
        let limit = if jvm == JvmKind::Fresh { self.timeouts.confirmation() } else { self.timeouts.search() };
        self.journal
            .run(&format!("race {tests:?} {jvm:?} {}", build.key()), || self.prober.run(build, tests, jvm, limit))
    }
}

impl<P: Prober> ScheduleRunner for ProberRunner<'_, P> {
    type Build = P::Build;

    fn run(&mut self, build: &P::Build, schedule: &Schedule) -> Result<Run, ProbeError> {
        let build = self.prober.with_schedule(build, schedule)?;
        Ok(self.run_as_built(&build, TestSelection::One(0), self.jvm)?.remove(0))
    }

    fn replay(&mut self, build: &P::Build, schedule: &Schedule) -> Result<Vec<Run>, ProbeError> {
        let build = self.prober.with_schedule(build, schedule)?;
        self.run_as_built(&build, TestSelection::All, JvmKind::Fresh)
    }

    fn candidates(&mut self, build: &P::Build, hint: Option<&Schedule>) -> Result<Candidates, ProbeError> {
        let profile = || self.prober.schedules(build, &self.changes, hint, self.jvm);
        self.journal.once(&format!("profile {}", build.key()), profile)
    }
}
