//! Runs schedules and profiles in real JVMs.

use std::{collections::HashMap, time::Duration};

use super::{
    candidates::{Candidates, CodeChange, Focus, Profile},
    trial::ScheduleRunner,
};
use crate::{
    jvm::{CoverageKind, JvmKind, RunSpec, VisitedSite},
    model::{Control, Schedule},
    probe::{
        Executor, Prepared, ProbeError, Run, Timeouts,
        sites::{CodeLines, ProductionSources},
    },
};

/// Runs schedules on versions that are already compiled.
pub struct ExecutorRunner<'a> {
    pub executor: &'a mut Executor,
    /// The changes near which schedules are looked for, the most telling first.
    pub changes: &'a [CodeChange],
    /// The cheapest JVM that the test works in.
    pub jvm: JvmKind,
    pub limit: Duration,
    pub control: &'a Control,
}

impl ScheduleRunner for ExecutorRunner<'_> {
    type Build = Prepared;

    fn run(&mut self, build: &Prepared, schedule: &Schedule) -> Result<Run, ProbeError> {
        let scheduled = self.executor.with_schedule(build, Some(schedule), self.control)?;
        let spec = RunSpec::new(self.jvm, self.limit);
        Ok(self.executor.run(&scheduled, &build.test_names()[..1], &spec, self.control)?.remove(0))
    }

    fn replay(&mut self, build: &Prepared, schedule: &Schedule) -> Result<Vec<Run>, ProbeError> {
        let scheduled = self.executor.with_schedule(build, Some(schedule), self.control)?;
        self.executor.run_recipe(&scheduled, self.control)
    }

    fn candidates(&mut self, build: &Prepared, hint: Option<&Schedule>) -> Result<Candidates, ProbeError> {
        candidates_for(self.executor, build, self.changes, hint, self.jvm, self.control)
    }
}

/// Profiles the first test, and ranks schedules for it. There are none if it starts no thread.
pub fn candidates_for(
    executor: &mut Executor,
    prepared: &Prepared,
    changes: &[CodeChange],
    hint: Option<&Schedule>,
    jvm: JvmKind,
    control: &Control,
) -> Result<Candidates, ProbeError> {
    let production = ProductionSources::of(&prepared.tests);
    let spec = RunSpec::new(jvm, Timeouts::PROFILE).with_coverage(CoverageKind::Sites);
    let mut sites = Vec::<VisitedSite>::new();
    let mut sources = HashMap::new();
    let mut candidates = Candidates::default();
    // The second run is delayed, and so may get to code that a thread has no time for in the first.
    for _ in 0..2 {
        let delayed = candidates.schedules.iter().find(|schedule| schedule.delay.is_some());
        let scheduled = executor.with_schedule(prepared, delayed, control)?;
        let run = executor.run(&scheduled, &prepared.test_names()[..1], &spec, control)?.remove(0);
        let recording = run.report.recording.filter(|recording| recording.starts_threads);
        let Some(threads) = recording.and_then(|recording| recording.threads) else { break };
        for mut visited in threads.sites {
            let Some((path, file)) = production.get(&visited.site.class) else { continue };
            if !sources.contains_key(path) {
                sources.insert(path.to_owned(), CodeLines::of(&file.read()?));
            }
            visited.site.path = path.into();
            sites.push(visited);
        }
        merge_visits(&mut sites);
        let focus = Focus::of(changes, &sources)?;
        candidates = Profile::new(&sites, &focus).candidates(hint, |site| sources[&site.path].anchor(site.clone()));
        if candidates.schedules.is_empty() {
            break;
        }
    }
    Ok(candidates)
}

/// Leaves one entry for each site, in the place of its first.
fn merge_visits(sites: &mut Vec<VisitedSite>) {
    let mut places = HashMap::new();
    for visited in std::mem::take(sites) {
        let place = *places.entry(visited.site.clone()).or_insert(sites.len());
        match sites.get_mut(place) {
            Some(first) if visited.threads.len() > first.threads.len() => first.threads = visited.threads,
            Some(_) => {}
            None => sites.push(visited),
        }
    }
}
