//! One attempt at one repository: it is mined into a scratch store, from which each finished candidate is uploaded.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use backon::ConstantBuilder;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::{ClusterError, Dataset};
use crate::{
    model::{CancelOnDrop, CandidateReport, CommitId, Control, Event, MiningProgress, RegressionId},
    probe::{Executor, ProbeError},
    service::{
        Service,
        analysis::{Batch, Redo},
        campaign::{Campaign, Mined},
        disk::free_bytes,
        doctor::ENOUGH_BYTES,
        packages,
        project_spec::ProjectSpec,
        project_state::FOUND_KEPT,
    },
};

const UPLOAD_INTERVAL: Duration = Duration::from_secs(2);
/// How long a dataset server is waited for, once there is nothing else to do.
const OUTAGE: Duration = Duration::from_secs(10 * 60);

/// A workflow's input. Temporal keeps it, so its fields are a promise.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Assignment {
    #[serde(rename = "order")]
    pub spec: ProjectSpec,
    /// Whether the worker also computes critical changes.
    pub critical: bool,
    pub attempts: u32,
    /// How long a worker may be silent before the repository goes to another.
    pub patience: Duration,
}

/// How far a run is: the details of each heartbeat, and in the end the workflow's result.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct RunProgress {
    /// The latest progress of mining. Its `seconds_spent` are those of all attempts.
    pub progress: Option<MiningProgress>,
    /// The latest regressions that the dataset server has, newest first.
    pub found: Vec<RegressionId>,
    pub warning: Option<String>,
}

/// A process that mines assignments, and uploads the results to a dataset server.
pub struct Worker {
    pub service: Service,
    pub dataset: Dataset,
    pub jobs: usize,
}

impl Worker {
    /// Checks that it can work. One that cannot must leave, or it would use up the attempts of every repository.
    pub fn check(&self) -> Result<(), ClusterError> {
        self.service.engine()?;
        if free_bytes(&self.service.settings().cache) < ENOUGH_BYTES {
            return Err(ClusterError::NoSpace);
        }
        self.dataset.check()
    }

    /// Mines a repository. `state` is as the earlier attempts have left it, and is kept up to date.
    pub fn attempt(
        &self,
        assignment: &Assignment,
        state: &Arc<Mutex<RunProgress>>,
        control: &Control,
    ) -> Result<(), ClusterError> {
        let start = Instant::now();
        let earlier = state.lock().progress.as_ref().map_or(0, |it| it.seconds_spent);
        let mut target = assignment.spec.target()?;
        target.options.jobs = self.jobs;
        target.options.budget = target.options.budget.map(|budget| budget.saturating_sub(Duration::from_secs(earlier)));
        let (mining, _) = target.open(&self.service, control)?;
        // A work folder is removed even after a kill, by the next process that uses the cache.
        let engine = self.service.engine()?;
        let folder = engine.jvms.sandbox.folder().map_err(ProbeError::from)?;
        let scratch = self.service.in_folder(folder.home());
        let store = scratch.store()?.with_unfinished_in(self.service.data());
        let commits = mining.commits()?;

        let mut known = retry_during_outage(control, || self.dataset.reports(&commits))?;
        known.retain(|report| mining.is_final(report, &engine));
        store.put_reports(&known)?;
        let project = mining.repo.project.clone();
        // The campaign can free disk space only while nobody holds an engine.
        drop((mining, engine));
        control.note(format!("Mining {project}, of which {} candidates are finished.", known.len()));
        let mut uploader = Uploader {
            dataset: &self.dataset,
            scratch,
            state,
            analyses: assignment.critical,
            executor: None,
            refused: 0,
            uploaded: known.iter().map(|report| (report.commit, report.clone())).collect(),
        };
        known.iter().for_each(|report| uploader.count(report));

        let shared = state.clone();
        let listener = control.clone();
        let mining_control = control.heard_by(move |event| {
            if let Event::Mining { progress } = &event {
                let seconds_spent = earlier + start.elapsed().as_secs();
                shared.lock().progress = Some(MiningProgress { seconds_spent, ..progress.clone() });
            }
            listener.emit(event);
        });
        let mined = thread::scope(|scope| {
            let upload_control = CancelOnDrop(control.child());
            let uploader = &mut uploader;
            let until_mined = upload_control.0.clone();
            let mining_control = &mining_control;
            let uploading = scope.spawn(move || {
                while until_mined.pause(UPLOAD_INTERVAL).is_ok() {
                    match uploader.upload(control) {
                        // Mining goes on meanwhile, and nothing is lost while this worker lives.
                        Ok(()) | Err(ClusterError::Silent { .. }) => {}
                        Err(error) => return Err(error).inspect_err(|_| mining_control.cancel()),
                    }
                }
                Ok(())
            });
            let mined = Campaign::attempt(&self.service, target, store, mining_control);
            drop(upload_control);
            uploading.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)).map(|()| mined)
        })?;
        retry_during_outage(control, || uploader.upload(control))?;

        let Mined { funnel, warnings, .. } = mined?.check()?;
        let mut state = state.lock();
        let probes = state.progress.as_ref().map_or(0, |it| it.probes);
        let seconds_spent = earlier + start.elapsed().as_secs();
        state.progress = Some(MiningProgress { project, funnel, probes, seconds_spent, seconds_left: None });
        state.warning = state.warning.take().or(warnings.into_iter().next());
        Ok(())
    }
}

/// Repeats a request while the server is silent. Failing for a mere restart would lose all that waits to be uploaded.
fn retry_during_outage<T>(control: &Control, ask: impl FnMut() -> Result<T, ClusterError>) -> Result<T, ClusterError> {
    let mut silent_since = None;
    let is_outage = |error: &ClusterError| {
        matches!(error, ClusterError::Silent { .. }) && silent_since.get_or_insert_with(Instant::now).elapsed() < OUTAGE
    };
    let backoff = ConstantBuilder::new().with_delay(UPLOAD_INTERVAL).without_max_times();
    control.retry(backoff, ask, is_outage, |_, delay| delay)
}

/// Sends the finished candidates of a scratch store to the dataset server.
struct Uploader<'a> {
    dataset: &'a Dataset,
    scratch: Service,
    state: &'a Mutex<RunProgress>,
    analyses: bool,
    executor: Option<Executor>,
    refused: usize,
    /// A candidate that has gained a test is mined again, and then has another report.
    uploaded: HashMap<CommitId, CandidateReport>,
}

impl Uploader<'_> {
    fn upload(&mut self, control: &Control) -> Result<(), ClusterError> {
        for report in self.scratch.store()?.all_reports()? {
            if self.uploaded.get(&report.commit) == Some(&report) {
                continue;
            }
            match self.upload_candidate(&report, control) {
                // It would be refused for ever, and must not keep the other candidates back.
                Err(refusal @ ClusterError::Refused(_)) => {
                    self.refused += 1;
                    let count = self.refused;
                    let commit = report.commit.short();
                    self.state.lock().warning =
                        Some(format!("Candidates not stored: {count}. At {commit}, {refusal}."));
                }
                uploaded => uploaded.map(|()| self.count(&report))?,
            }
            self.uploaded.insert(report.commit, report);
        }
        Ok(())
    }

    /// Sends a candidate's packages and then its report, which marks it as finished. A package may arrive twice.
    fn upload_candidate(&mut self, report: &CandidateReport, control: &Control) -> Result<(), ClusterError> {
        for id in report.regressions().collect::<HashSet<_>>() {
            if self.analyses {
                let batch = Batch { budget: crate::critical::DEFAULT_BUDGET, jobs: 1, redo: Redo::Nothing };
                batch.analyse(&self.scratch, id, &mut self.executor, control)?;
            }
            self.dataset.import(&packages::scratch_package(&self.scratch, id, control)?.file)?;
        }
        self.dataset.put_report(report)
    }

    fn count(&self, report: &CandidateReport) {
        let found = &mut self.state.lock().found;
        for id in report.regressions() {
            found.retain(|known| *known != id);
            found.insert(0, id);
        }
        found.truncate(FOUND_KEPT);
    }
}
