//! What a campaign reports at its end.

use std::{cmp::Reverse, path::PathBuf};

use schemars::JsonSchema;
use serde::Serialize;
use utoipa::ToSchema;

use super::{progress::SourceProgress, row::SourceState};
use crate::{
    model::{Control, CpuSeconds, Funnel, Record},
    service::{Service, ServiceError, error::ProjectError, mining},
};

#[derive(Debug, Default, Serialize, JsonSchema, ToSchema)]
pub struct Mined {
    /// Of this run and of earlier ones over the same commits, newest fix first, without those withdrawn.
    pub regressions: Vec<Record>,
    pub funnel: Funnel,
    /// What became of each repository, and of each row of a list that could not be read.
    pub sources: Vec<MinedSource>,
    /// Of this run alone.
    pub cpu_seconds: CpuSeconds,
    /// What kept much of a project from being mined, such as a build that does not work.
    pub warnings: Vec<String>,
    /// The log files of the sources, in the data folder.
    #[schema(value_type = Vec<String>)]
    pub logs: Vec<PathBuf>,
    /// The errors of the sources, in their order.
    #[serde(skip)]
    pub errors: Vec<ServiceError>,
}

#[derive(Debug, Serialize, JsonSchema, ToSchema)]
pub struct MinedSource {
    pub source: String,
    pub state: SourceState,
    pub error: Option<String>,
    /// Null if its history has not been scanned.
    pub funnel: Option<Funnel>,
    /// The time that all runs have spent on it.
    pub seconds_spent: u64,
}

impl Mined {
    /// The summary without the records of the regressions.
    pub(super) fn of(sources: Vec<SourceProgress>) -> Self {
        let mut mined = Self::default();
        let has_mined_any = sources.iter().any(|source| source.is_opened);
        for SourceProgress { target, row, error, warnings, build_warning, logs, cpu_seconds, .. } in sources {
            row.funnel.iter().for_each(|funnel| mined.funnel.add(funnel));
            mined.cpu_seconds.add(cpu_seconds);
            mined.warnings.extend(build_warning.into_iter().chain(warnings));
            mined.logs.extend(logs);
            // A listed commit that a clone lacks is worth only a warning, even if it is the only one of its repository.
            let is_mild = |error: &ServiceError| matches!(error, ServiceError::Project(ProjectError::NoListedFix(_)));
            mined.errors.extend(error.filter(|error| !(has_mined_any && is_mild(error))));
            mined.sources.push(MinedSource {
                source: target.shown_source(),
                state: row.state,
                error: row.error,
                funnel: row.funnel,
                seconds_spent: row.spent.as_secs(),
            });
        }
        mined
    }

    /// The summary with the records, which must be in the service's store.
    pub(super) fn with_records(
        service: &Service,
        sources: Vec<SourceProgress>,
        control: &Control,
    ) -> Result<Self, ServiceError> {
        let ids = sources.iter().flat_map(|source| source.row.regressions.iter().copied());
        let mut regressions = mining::records(service, ids, control)?;
        regressions.sort_by_key(|record| (Reverse(record.dates.rfc), record.id));
        regressions.dedup_by_key(|record| record.id);
        Ok(Self { regressions, ..Self::of(sources) })
    }

    /// Adds a row of a list that names nothing that could be mined.
    pub fn add_bad_row(&mut self, place: String, error: ServiceError) {
        let state = SourceState::Failed;
        let message = Some(error.to_string());
        self.sources.push(MinedSource { source: place, state, error: message, funnel: None, seconds_spent: 0 });
        self.errors.push(error);
    }

    /// Fails with the error of a source, if there is one.
    pub fn check(mut self) -> Result<Self, ServiceError> {
        self.errors.pop().map_or(Ok(self), Err)
    }
}
