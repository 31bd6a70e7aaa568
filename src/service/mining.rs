//! One run of mining, and asking what became of a commit.

use std::{path::PathBuf, sync::Arc};

use serde::Serialize;

use super::{
    Service, ServiceError,
    error::{ProjectError, SourceError},
    run_log,
    sources::{self, SAMPLE},
    target::Target,
    verification,
};
use crate::{
    git::Source,
    mine::{Mining, Options, Tally},
    model::{CandidateReport, Control, DropReason, Funnel, Record, RegressionId},
    probe::Engine,
    store::Store,
};

const MAX_SOURCE_BYTES: usize = 2000;

/// What became of one commit.
#[derive(Debug, Serialize)]
pub struct Explanation {
    #[serde(flatten)]
    pub report: CandidateReport,
    /// The whole output of the build tool or the compiler, if it was dropped because a build failed.
    pub build_log: Option<String>,
}

/// Mines at once, outside any campaign, and gives the regressions. This is for a few named fixes.
pub fn mine(service: &Service, mining: &Mining, control: &Control) -> Result<Vec<Record>, ServiceError> {
    records(service, run_alone(service, mining, control)?.regressions, control)
}

fn run_alone(service: &Service, mining: &Mining, control: &Control) -> Result<Tally, ServiceError> {
    let mut tally = Tally::default();
    run_logged(service, &service.engine()?, mining, &service.store()?, &mut tally, control).0?;
    Ok(tally)
}

/// What became of a commit. One that mining has not reached is mined now.
pub fn explain(service: &Service, source: &str, commit: &str, control: &Control) -> Result<Explanation, ServiceError> {
    let options = Options { fixes: vec![commit.to_owned()], ..Options::default() };
    let (mining, _) = Target::new(source.to_owned(), options).open(service, control)?;
    let commit = mining.repo.resolve(commit)?;
    let report = match service.existing_store()?.map(|store| store.report(commit)).transpose()?.flatten() {
        Some(report) => report,
        None => run_alone(service, &mining, control)?.reports.remove(0),
    };
    Ok(Explanation { report, build_log: service.store()?.build_log(commit)? })
}

/// The records of mined regressions, without those that are withdrawn.
pub(super) fn records(
    service: &Service,
    ids: impl IntoIterator<Item = RegressionId>,
    control: &Control,
) -> Result<Vec<Record>, ServiceError> {
    let mut records = Vec::new();
    for id in ids {
        let stored = service.store()?.regression(&id.into())?;
        verification::replace_listed(service, &stored.record)?;
        match stored.curation.withdrawal() {
            Some(reason) => control.note(format!("{id} stays withdrawn: {reason}")),
            None => records.push(stored.record),
        }
    }
    Ok(records)
}

/// One run of mining, and its log file.
pub(super) fn run_logged(
    service: &Service,
    engine: &Arc<Engine>,
    mining: &Mining,
    store: &Store,
    tally: &mut Tally,
    control: &Control,
) -> (Result<(), ServiceError>, Option<PathBuf>) {
    run_log::with_log(service, &mining.repo.project, control, |control| {
        engine.planner.start_run();
        mining.run_into(tally, engine, store, control)?;
        let Funnel { candidates, pending, regressions, .. } = tally.funnel;
        tracing::info!(candidates, pending, regressions, "mining ended");
        Ok(())
    })
}

/// A warning if much of a project does not build, so that it is never taken for one without regressions.
pub(super) fn build_warning(project: &str, reports: &[CandidateReport]) -> Option<String> {
    let unbuilt: Vec<_> =
        reports.iter().filter(|report| report.drop_reason().is_some_and(DropReason::is_failed_build)).collect();
    let total = reports.iter().filter(|report| report.drop_reason() != Some(DropReason::NotTriedQuickly)).count();
    let example = unbuilt.iter().min_by_key(|report| report.commit).filter(|_| unbuilt.len() * 4 >= total)?;
    let detail = example.drop_detail()?;
    let count = unbuilt.len();
    let commit = example.commit.short();
    Some(format!(
        "regminer could not build {project} at {count} of {total} candidates, so regressions may have been missed. At {commit}: {detail}"
    ))
}

/// Refuses what a request must not name, without using the network.
pub(super) fn check_source(service: &Service, target: &Target) -> Result<(), ServiceError> {
    let named = &target.source;
    if !(1..=MAX_SOURCE_BYTES).contains(&named.len()) || named.contains(char::is_control) {
        return Err(ProjectError::BadSource(MAX_SOURCE_BYTES).into());
    }
    let source = Source::parse(named);
    match &source {
        _ if named == SAMPLE => {}
        _ if Source::has_credentials(named) => return Err(SourceError::Credentials.into()),
        Source::Url(_) => sources::admit(service, &source)?,
        // A mistake in a path can be told at once.
        Source::Path(_) => drop(target.open(service, &Control::silent())?),
    }
    Ok(())
}
