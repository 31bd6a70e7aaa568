//! Brings the messages, diffs and files of catalogued entries, without running any of their code.

use std::{cmp::Reverse, collections::BTreeMap, thread};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Service, ServiceError, browsing, jobs::JobHandler, origins, parallel, regressions, sources};
use crate::{
    java,
    mine::{Fetcher, MineError},
    model::{CommitId, Control, ErrorKind, Event, RegressionId, Version, Versions},
    store::{REGRESSIONS, StoredRegression},
};

/// How many entries are written at once. Each write waits for the disk, and stopping loses the entries since the last.
const BATCH: usize = 50;

#[derive(Debug, Default, Serialize)]
pub struct FetchReport {
    /// The regressions that have their messages, diffs and files now.
    pub fetched: Vec<RegressionId>,
    /// Those that had them already.
    pub kept: Vec<RegressionId>,
    pub failed: Vec<FetchFailure>,
}

/// Regressions that could not be fetched for one reason.
#[derive(Debug, Serialize)]
pub struct FetchFailure {
    pub ids: Vec<RegressionId>,
    pub reason: String,
    #[serde(skip)]
    pub error: ServiceError,
}

/// The job of fetching the matches of a query.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct FetchRequest {
    pub query: String,
}

impl JobHandler for FetchRequest {
    fn run(&self, service: &Service, control: &Control) -> Result<Value, ServiceError> {
        Ok(json!(fetch(service, &self.query, control)?))
    }
}

/// Work that is done on one thread.
enum Task {
    /// The entries of one project, with their fixes.
    Clone { project: String, repository: Option<String>, entries: Vec<(RegressionId, CommitId)> },
    /// Entries whose packages can be downloaded.
    Download(Vec<RegressionId>),
    /// A regression that has its files, and may lack the names of methods.
    NameMethods(RegressionId),
}

/// One project that cannot be cloned does not keep the others from being fetched.
pub fn fetch(service: &Service, query: &str, control: &Control) -> Result<FetchReport, ServiceError> {
    let mut report = FetchReport::default();
    let mut projects = BTreeMap::<_, (Option<String>, Vec<_>)>::new();
    let mut downloads = Vec::new();
    let mut unnamed = Vec::new();
    for stored in regressions::all_matching(service, query)? {
        let stored = stored?;
        let is_fetched = stored.has_files();
        let StoredRegression { record, origin, .. } = stored;
        if is_fetched {
            report.kept.push(record.id);
            unnamed.extend(record.lacks_methods().then_some(Task::NameMethods(record.id)));
        } else if origin.is_some() {
            downloads.push(record.id);
        } else {
            let key = (record.project, record.repository.as_deref().map(sources::place));
            projects.entry(key).or_insert((record.repository, Vec::new())).1.push((record.id, record.rfc));
        }
    }
    let mut projects = Vec::from_iter(projects);
    projects.sort_by_key(|(_, (_, entries))| Reverse(entries.len()));
    let clones =
        projects.into_iter().map(|((project, _), (repository, entries))| Task::Clone { project, repository, entries });
    let downloads = (!downloads.is_empty()).then_some(Task::Download(downloads));
    let tasks: Vec<_> = downloads.into_iter().chain(clones).chain(unnamed).collect();

    let jobs = thread::available_parallelism().map_or(1, usize::from);
    for part in parallel::map(&tasks, jobs, "Fetching", control, |task, (): &mut ()| task.run(service, control))? {
        report.fetched.extend(part.fetched);
        report.failed.extend(part.failed);
    }
    Ok(report)
}

impl FetchReport {
    fn fail(&mut self, ids: Vec<RegressionId>, error: ServiceError) {
        self.failed.push(FetchFailure { ids, reason: error.to_string(), error });
    }
}

impl Task {
    fn run(&self, service: &Service, control: &Control) -> FetchReport {
        let mut report = FetchReport::default();
        match self {
            Self::Clone { project, repository, entries } => {
                if let Err(error) = from_clone(service, project, repository.as_deref(), entries, &mut report, control) {
                    let has_failed = |id| report.failed.iter().any(|failure| failure.ids.contains(&id));
                    let left =
                        entries.iter().map(|(id, _)| *id).filter(|id| !report.fetched.contains(id) && !has_failed(*id));
                    report.fail(left.collect(), error);
                }
            }
            Self::Download(ids) => from_packages(service, ids, &mut report, control),
            Self::NameMethods(id) => name_methods(service, *id).unwrap_or_else(|error| report.fail(vec![*id], error)),
        }
        report
    }
}

fn from_packages(service: &Service, ids: &[RegressionId], report: &mut FetchReport, control: &Control) {
    for (done, &id) in ids.iter().enumerate() {
        match origins::download(service, id, control) {
            Ok(()) => report.fetched.push(id),
            Err(error) if error.kind() == ErrorKind::Cancelled => return,
            Err(error) => report.fail(vec![id], error),
        }
        control.emit(Event::Transfer { what: "Packages".into(), done: done as u64 + 1, total: ids.len() as u64 });
    }
}

fn from_clone(
    service: &Service,
    project: &str,
    repository: Option<&str>,
    entries: &[(RegressionId, CommitId)],
    report: &mut FetchReport,
    control: &Control,
) -> Result<(), ServiceError> {
    let store = service.store()?;
    let repo = sources::clone_of(service, repository, project, control)?;
    let mut fetcher = Fetcher::new(&repo, store.blobs(), entries.iter().map(|(_, fix)| *fix))?;
    let mut done = 0;
    for batch in entries.chunks(BATCH) {
        let mut fetched = Vec::new();
        let records = store.regressions(&Vec::from_iter(batch.iter().map(|(id, _)| *id)))?;
        for StoredRegression { record, .. } in records.into_iter().take_while(|_| control.check().is_ok()) {
            let id = record.id;
            match fetcher.fetch(record) {
                Ok(entry) => fetched.push((id, entry)),
                Err(error) => report.fail(vec![id], error.into()),
            }
            done += 1;
            control.emit(Event::Transfer { what: project.into(), done, total: entries.len() as u64 });
        }
        store.blobs().barrier()?;
        store.transact(|transaction| {
            for (id, entry) in &fetched {
                let Some(mut stored) = store.watch(transaction, &REGRESSIONS, id)? else { continue };
                entry.add_to(&mut stored);
                transaction.put_regression(&stored);
            }
            Ok::<_, ServiceError>(())
        })?;
        report.fetched.extend(fetched.iter().map(|(id, _)| id));
        control.check()?;
    }
    Ok(())
}

fn name_methods(service: &Service, id: RegressionId) -> Result<(), ServiceError> {
    let stored = regressions::get(service, id)?;
    let files = Versions::try_from_fn(|version: Version| browsing::project_files(service, &stored, version))?;
    let mut record = stored.record.clone();
    java::name_methods(&mut record, &files).map_err(MineError::from)?;
    if record != stored.record {
        service.store()?.update_regression(record.id, |stored| stored.record.take_methods(&record))?;
    }
    Ok(())
}
