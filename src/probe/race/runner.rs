//! Runs schedules and profiles in real JVMs.

use std::{collections::HashMap, time::Duration};

use super::{
    candidates::{Candidates, CodeChange, Focus, Profile},
    trial::ScheduleRunner,
};
use crate::{
    jvm::{CoverageKind, JvmKind, RunSpec, VisitedSite},
    model::{AnchoredSite, Control, Schedule, Site},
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
    let mut visits = |schedule: Option<&Schedule>| -> Result<_, ProbeError> {
        let scheduled = executor.with_schedule(prepared, schedule, control)?;
        let run = executor.run(&scheduled, &prepared.test_names()[..1], &spec, control)?.remove(0);
        let threads = run.report.recording.filter(|it| it.starts_threads).and_then(|it| it.threads);
        Ok(threads.map(|threads| threads.sites))
    };
    let Some(natural) = visits(None)? else { return Ok(Candidates::default()) };
    let mut reached = Reached::default();
    reached.add(natural, &production)?;
    let focus = Focus::of(changes, &reached.sources)?;
    for detour in Profile::new(&reached.sites, &focus).detours(hint, |site| reached.anchor(site)) {
        reached.add(visits(Some(&detour))?.unwrap_or_default(), &production)?;
    }
    let focus = Focus::of(changes, &reached.sources)?;
    Ok(Profile::new(&reached.sites, &focus).candidates(hint, |site| reached.anchor(site)))
}

/// The sites of production code that some runs came to.
#[derive(Default)]
struct Reached {
    sites: Vec<VisitedSite>,
    /// By their paths.
    sources: HashMap<String, CodeLines>,
}

impl Reached {
    fn add(&mut self, sites: Vec<VisitedSite>, production: &ProductionSources) -> Result<(), ProbeError> {
        // Runs take different times to get going.
        let start = sites.iter().flat_map(|it| it.threads.values().flatten()).copied().min().unwrap_or(0);
        for mut visited in sites {
            visited.threads.values_mut().flatten().for_each(|time| *time -= start);
            let Some((path, file)) = production.get(&visited.site.class) else { continue };
            if !self.sources.contains_key(path) {
                self.sources.insert(path.to_owned(), CodeLines::of(&file.read()?));
            }
            visited.site.path = path.into();
            self.sites.push(visited);
        }
        merge_visits(&mut self.sites);
        Ok(())
    }

    fn anchor(&self, site: &Site) -> AnchoredSite {
        self.sources[&site.path].anchor(site.clone())
    }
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
