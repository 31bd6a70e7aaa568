//! Mining repositories, and asking what became of a commit.

use std::{path::PathBuf, sync::Arc};

use schemars::JsonSchema;
use serde::Serialize;
use utoipa::ToSchema;

use super::{Service, ServiceError, unbuilt};
use crate::{
    build::plan::BuildTool,
    git::Repo,
    mine::{Mining, Options, Tally, sample},
    model::{CandidateReport, Control, CpuSeconds, DropReason, Funnel, Record, Scope},
    probe::{Engine, ProbeError},
    sandbox::{Isolation, SandboxError},
    store::Store,
};

/// The class cache is trimmed when mining starts, if it has grown past this.
const CLASS_CACHE_BYTES: u64 = 4 << 30;

#[derive(Debug, Default, Serialize, JsonSchema, ToSchema)]
pub struct Mined {
    /// Of this run and of earlier ones over the same commits, newest fix first, without those withdrawn.
    pub regressions: Vec<Record>,
    pub funnel: Funnel,
    /// Of this run alone.
    pub cpu_seconds: CpuSeconds,
    /// What kept much of a project from being mined, such as a build that does not work.
    pub warnings: Vec<String>,
    /// The log file of each source, in the data folder.
    #[schema(value_type = Vec<String>)]
    pub logs: Vec<PathBuf>,
}

/// What became of one commit.
#[derive(Debug, Serialize)]
pub struct Explanation {
    #[serde(flatten)]
    pub report: CandidateReport,
    /// If it was dropped because a build failed, all that the build tool or the compiler said.
    pub build_log: Option<String>,
}

/// What one mining run of one repository gave.
pub struct MiningRun {
    pub tally: Tally,
    /// Set if much of the project does not build.
    pub warning: Option<String>,
    pub log: Option<PathBuf>,
}

impl Service {
    /// Checks a request, cloning its source if need be, without touching the store.
    pub fn prepare_mining(&self, source: &str, options: Options, control: &Control) -> Result<Mining, ServiceError> {
        Ok(Mining::new(self.open_source(source, control)?, options)?)
    }

    pub fn mine(&self, minings: &[Mining], control: &Control) -> Result<Mined, ServiceError> {
        self.mine_with(|tool| self.engine_preferring(tool), minings, control)
    }

    pub fn mine_sample(&self, options: Options, control: &Control) -> Result<Mined, ServiceError> {
        self.mine_with(|_| self.engine_for_sample(), &[Mining::new(self.sample()?, options)?], control)
    }

    pub(super) fn sample(&self) -> Result<Repo, ServiceError> {
        Ok(Repo::open(&sample::create(&self.settings().cache.join("sample"))?)?)
    }

    /// The sample is our own code, so it alone may run where there is no sandbox.
    pub fn engine_for_sample(&self) -> Result<Arc<Engine>, ServiceError> {
        match self.engine() {
            Err(ServiceError::Probe(ProbeError::Sandbox(SandboxError::Unavailable(_)))) => {
                Ok(Engine::new(&crate::probe::Settings { isolation: Isolation::None, ..self.engine_settings() })?)
            }
            other => other,
        }
    }

    /// What became of a commit. One that mining has not reached is mined now.
    pub fn explain(&self, source: &str, commit: &str, control: &Control) -> Result<Explanation, ServiceError> {
        let mining =
            self.prepare_mining(source, Options { fixes: vec![commit.to_owned()], ..Options::default() }, control)?;
        let commit = mining.repo.resolve(commit)?;
        let report = match self.existing_store()?.map(|store| store.report(commit)).transpose()?.flatten() {
            Some(report) => report,
            None => self.mine_one(&self.engine()?, &mining, &self.store()?, control)?.tally.reports.remove(0),
        };
        Ok(Explanation { report, build_log: self.store()?.build_log(commit)? })
    }

    /// Into a store that need not hold the regressions of its reports.
    pub fn mine_into(&self, mining: &Mining, store: &Store, control: &Control) -> Result<MiningRun, ServiceError> {
        self.mine_one(&self.engine_preferring(mining.options.build)?, mining, store, control)
    }

    fn mine_with(
        &self,
        engine_for: impl Fn(BuildTool) -> Result<Arc<Engine>, ServiceError>,
        minings: &[Mining],
        control: &Control,
    ) -> Result<Mined, ServiceError> {
        let engines = minings.iter().map(|mining| engine_for(mining.options.build)).collect::<Result<Vec<_>, _>>()?;
        let store = self.store()?;
        let mut mined = Mined::default();
        let mut errors = Vec::new();
        for (mining, engine) in minings.iter().zip(&engines) {
            let repositories = engine.planner.repositories();
            unbuilt::reopen(&store, mining.commits()?, repositories)?;
            let MiningRun { tally, warning, log } = match self.mine_one(engine, mining, &store, control) {
                Err(ServiceError::Mine(error)) if error.scope() != Scope::Machine => {
                    errors.push(error);
                    continue;
                }
                result => result?,
            };
            unbuilt::note(&store, &tally.reports, repositories)?;
            for id in tally.regressions {
                let stored = store.regression(&id.into())?;
                self.absorb_listed(&stored.record)?;
                match stored.curation.withdrawal() {
                    Some(reason) => control.note(format!("{id} stays withdrawn: {reason}")),
                    None => mined.regressions.push(stored.record),
                }
            }
            mined.warnings.extend(warning);
            mined.logs.extend(log);
            mined.funnel.add(&tally.funnel);
            mined.cpu_seconds.add(tally.cpu_seconds);
        }
        if let Some(last) = errors.pop() {
            errors.iter().for_each(|error| control.note(format!("error: {error}")));
            return Err(last.into());
        }
        mined.regressions.sort_by_key(|record| (std::cmp::Reverse(record.dates.rfc), record.id));
        mined.regressions.dedup_by_key(|record| record.id);
        Ok(mined)
    }

    fn mine_one(
        &self,
        engine: &Arc<Engine>,
        mining: &Mining,
        store: &Store,
        control: &Control,
    ) -> Result<MiningRun, ServiceError> {
        let (tally, log) = self.logged(&mining.repo.project, control, |control| {
            engine.classes.trim(CLASS_CACHE_BYTES).map_err(ProbeError::from)?;
            let tally = mining.run(engine, store, control)?;
            let Funnel { candidates, pending, regressions, .. } = tally.funnel;
            tracing::info!(candidates, pending, regressions, "mining ended");
            Ok(tally)
        })?;
        let warning = build_warning(&mining.repo.project, &tally.reports);
        Ok(MiningRun { tally, warning, log })
    }
}

/// So that a project which does not build is never taken for one without regressions.
fn build_warning(project: &str, reports: &[CandidateReport]) -> Option<String> {
    let unbuilt: Vec<_> =
        reports.iter().filter(|report| report.drop_reason().is_some_and(DropReason::is_failed_build)).collect();
    let total = reports.iter().filter(|report| report.drop_reason() != Some(DropReason::NotTriedQuickly)).count();
    let example = unbuilt.iter().min_by_key(|report| report.commit).filter(|_| unbuilt.len() * 4 >= total)?;
    let detail = example.drop_detail()?;
    let (count, commit) = (unbuilt.len(), example.commit.short());
    Some(format!(
        "{project} does not build at {count} of {total} candidates, so regressions may have been missed. At {commit}: {detail}"
    ))
}
