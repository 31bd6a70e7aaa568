//! Mining repositories, and asking what became of a commit.

use std::{path::PathBuf, sync::Arc};

use schemars::JsonSchema;
use serde::Serialize;
use utoipa::ToSchema;

use super::{
    Service, ServiceError, engines,
    error::{ProjectError, SourceError},
    run_log,
    sources::{self, SAMPLE},
    verification,
};
use crate::{
    build::plan::BuildTool,
    git::Source,
    mine::{Mining, Options, Tally},
    model::{CandidateReport, Control, CpuSeconds, DropReason, Funnel, Record, Scope},
    probe::{Engine, ProbeError},
    store::Store,
};

/// The class cache is trimmed when mining starts, if it has grown past this.
const CLASS_CACHE_BYTES: u64 = 4 << 30;
const MAX_SOURCE_BYTES: usize = 2000;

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
    /// The whole output of the build tool or the compiler, if it was dropped because a build failed.
    pub build_log: Option<String>,
}

/// What one mining run of one repository gave.
pub struct MiningRun {
    pub tally: Tally,
    /// A warning, if much of the project does not build.
    pub warning: Option<String>,
    pub log: Option<PathBuf>,
}

/// Checks a request, cloning its source if need be, without touching the store.
pub fn prepare(service: &Service, source: &str, options: Options, control: &Control) -> Result<Mining, ServiceError> {
    Ok(Mining::new(sources::open_source(service, source, control)?, options)?)
}

pub fn mine(service: &Service, minings: &[Mining], control: &Control) -> Result<Mined, ServiceError> {
    mine_with(service, |tool| service.engine_preferring(tool), minings, control)
}

pub fn mine_sample(service: &Service, options: Options, control: &Control) -> Result<Mined, ServiceError> {
    mine_with(
        service,
        |_| engines::for_sample(service),
        &[Mining::new(sources::sample_repo(service)?, options)?],
        control,
    )
}

/// What became of a commit. One that mining has not reached is mined now.
pub fn explain(service: &Service, source: &str, commit: &str, control: &Control) -> Result<Explanation, ServiceError> {
    let mining = prepare(service, source, Options { fixes: vec![commit.to_owned()], ..Options::default() }, control)?;
    let commit = mining.repo.resolve(commit)?;
    let report = match service.existing_store()?.map(|store| store.report(commit)).transpose()?.flatten() {
        Some(report) => report,
        None => mine_one(service, &service.engine()?, &mining, &service.store()?, control)?.tally.reports.remove(0),
    };
    Ok(Explanation { report, build_log: service.store()?.build_log(commit)? })
}

/// Mines into a store that need not hold the regressions of its reports.
pub fn mine_into(
    service: &Service,
    mining: &Mining,
    store: &Store,
    control: &Control,
) -> Result<MiningRun, ServiceError> {
    mine_one(service, &service.engine_preferring(mining.options.build)?, mining, store, control)
}

fn mine_with(
    service: &Service,
    engine_for: impl Fn(BuildTool) -> Result<Arc<Engine>, ServiceError>,
    minings: &[Mining],
    control: &Control,
) -> Result<Mined, ServiceError> {
    let engines = minings.iter().map(|mining| engine_for(mining.options.build)).collect::<Result<Vec<_>, _>>()?;
    let store = service.store()?;
    let mut mined = Mined::default();
    let mut errors = Vec::new();
    for (mining, engine) in minings.iter().zip(&engines) {
        let MiningRun { tally, warning, log } = match mine_one(service, engine, mining, &store, control) {
            Err(ServiceError::Mine(error)) if error.scope() != Scope::Machine => {
                errors.push(error);
                continue;
            }
            result => result?,
        };
        for id in tally.regressions {
            let stored = store.regression(&id.into())?;
            verification::replace_listed(service, &stored.record)?;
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
    service: &Service,
    engine: &Arc<Engine>,
    mining: &Mining,
    store: &Store,
    control: &Control,
) -> Result<MiningRun, ServiceError> {
    let (tally, log) = run_log::with_log(service, &mining.repo.project, control, |control| {
        engine.classes.trim(CLASS_CACHE_BYTES).map_err(ProbeError::from)?;
        let tally = mining.run(engine, store, control)?;
        let Funnel { candidates, pending, regressions, .. } = tally.funnel;
        tracing::info!(candidates, pending, regressions, "mining ended");
        Ok(tally)
    })?;
    let warning = build_warning(&mining.repo.project, &tally.reports);
    Ok(MiningRun { tally, warning, log })
}

/// A warning if much of a project does not build, so that it is never taken for one without regressions.
fn build_warning(project: &str, reports: &[CandidateReport]) -> Option<String> {
    let unbuilt: Vec<_> =
        reports.iter().filter(|report| report.drop_reason().is_some_and(DropReason::is_failed_build)).collect();
    let total = reports.iter().filter(|report| report.drop_reason() != Some(DropReason::NotTriedQuickly)).count();
    let example = unbuilt.iter().min_by_key(|report| report.commit).filter(|_| unbuilt.len() * 4 >= total)?;
    let detail = example.drop_detail()?;
    let count = unbuilt.len();
    let commit = example.commit.short();
    Some(format!(
        "{project} does not build at {count} of {total} candidates, so regressions may have been missed. At {commit}: {detail}"
    ))
}

/// Refuses what a request must not name, without using the network.
pub(super) fn check_source(service: &Service, named: &str) -> Result<Source, ServiceError> {
    if !(1..=MAX_SOURCE_BYTES).contains(&named.len()) || named.contains(char::is_control) {
        return Err(ProjectError::BadSource(MAX_SOURCE_BYTES).into());
    }
    let source = Source::parse(named);
    match &source {
        _ if named == SAMPLE => {}
        _ if Source::has_credentials(named) => return Err(SourceError::Credentials.into()),
        Source::Url(_) => sources::admit(service, &source)?,
        // A mistake in a path can be told at once.
        Source::Path(_) => drop(prepare(service, named, Options::default(), &Control::silent())?),
    }
    Ok(source)
}
