//! One attempt at one repository: it is mined into a scratch store, from which each finished candidate is shipped.

use std::{
    collections::HashSet,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    thread,
    time::{Duration, Instant},
};

use backon::ConstantBuilder;
use serde::{Deserialize, Serialize};

use super::{ClusterError, Dataset};
use crate::{
    model::{CancelOnDrop, CandidateReport, CommitId, Control, Event, MiningProgress, RegressionId},
    probe::{Executor, ProbeError},
    service::{
        Service,
        doctor::{ENOUGH_BYTES, free_bytes},
        mining::MiningRun,
        projects::{FINDS_KEPT, Order},
    },
};

const SHIPPING_INTERVAL: Duration = Duration::from_secs(2);
/// How long a dataset server is waited for, once there is nothing else to do.
const OUTAGE: Duration = Duration::from_secs(10 * 60);

/// A workflow's input. Temporal keeps it, so its fields are a promise.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Assignment {
    pub order: Order,
    /// Whether the worker also computes critical changes.
    pub critical: bool,
    pub attempts: u32,
    /// How long a worker may be silent before the repository goes to another.
    pub patience: Duration,
}

/// How far a run is: the details of each heartbeat, and in the end the workflow's result.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Standing {
    /// Its `seconds_spent` are those of all attempts.
    pub progress: Option<MiningProgress>,
    /// The latest that the dataset server has, newest first.
    pub found: Vec<RegressionId>,
    pub warning: Option<String>,
}

/// What a worker works with.
pub struct Hand {
    pub service: Service,
    pub dataset: Dataset,
    pub jobs: usize,
}

impl Hand {
    /// A worker that cannot work must leave, or it would use up the attempts of every repository.
    pub fn check(&self) -> Result<(), ClusterError> {
        self.service.engine()?;
        if free_bytes(&self.service.settings().cache) < ENOUGH_BYTES {
            return Err(ClusterError::NoSpace);
        }
        self.dataset.check()
    }

    /// `standing` is where the attempts before have left it, and is kept up to date.
    pub fn attempt(
        &self,
        assignment: &Assignment,
        standing: &Arc<Mutex<Standing>>,
        control: &Control,
    ) -> Result<(), ClusterError> {
        let (start, earlier) = (Instant::now(), lock(standing).progress.as_ref().map_or(0, |it| it.seconds_spent));
        let mut mining = self.service.prepare_order(&assignment.order, control)?;
        mining.options.jobs = self.jobs;
        mining.options.budget = mining.options.budget.map(|budget| budget.saturating_sub(Duration::from_secs(earlier)));
        // A work folder is removed even after a kill, by the next process that uses the cache.
        let folder = self.service.engine()?.jvms.sandbox.folder().map_err(ProbeError::from)?;
        let scratch = self.service.in_folder(folder.home());
        let (store, commits) = (scratch.store()?, mining.commits()?);

        let mut known = patiently(control, || self.dataset.reports(&commits))?;
        known.retain(|report| assignment.order.quick || !report.quick);
        store.put_reports(&known)?;
        control.note(format!("Mining {}, of which {} candidates are finished.", mining.repo.project, known.len()));
        let mut shipper = Shipper {
            dataset: &self.dataset,
            scratch,
            standing,
            analyses: assignment.critical,
            executor: None,
            refused: 0,
            shipped: known.iter().map(|report| report.commit).collect(),
        };
        known.iter().for_each(|report| shipper.count(report));

        let (shared, listener) = (standing.clone(), control.clone());
        let digging = control.heard_by(move |event| {
            if let Event::Mining { progress } = &event {
                let seconds_spent = earlier + progress.seconds_spent;
                lock(&shared).progress = Some(MiningProgress { seconds_spent, ..progress.clone() });
            }
            listener.emit(event);
        });
        let mined = thread::scope(|scope| {
            let beside = CancelOnDrop(control.child());
            let (shipper, until_mined, digging) = (&mut shipper, beside.0.clone(), &digging);
            let shipping = scope.spawn(move || {
                while until_mined.pause(SHIPPING_INTERVAL).is_ok() {
                    match shipper.ship(control) {
                        // Mining goes on meanwhile, and nothing is lost while this worker lives.
                        Ok(()) | Err(ClusterError::Silent { .. }) => {}
                        Err(error) => return Err(error).inspect_err(|_| digging.cancel()),
                    }
                }
                Ok(())
            });
            let mined = self.service.mine_into(&mining, &store, digging);
            drop(beside);
            shipping.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)).map(|()| mined)
        })?;
        patiently(control, || shipper.ship(control))?;

        let MiningRun { tally, warning, .. } = mined?;
        let mut standing = lock(standing);
        let (project, probes) = (mining.repo.project, standing.progress.as_ref().map_or(0, |it| it.probes));
        let seconds_spent = earlier + start.elapsed().as_secs();
        standing.progress =
            Some(MiningProgress { project, funnel: tally.funnel, probes, seconds_spent, seconds_left: None });
        standing.warning = standing.warning.take().or(warning);
        Ok(())
    }
}

pub(super) fn lock(standing: &Mutex<Standing>) -> MutexGuard<'_, Standing> {
    standing.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Failing the attempt for a server that is only restarting would lose all that waits to be shipped.
fn patiently<T>(control: &Control, ask: impl FnMut() -> Result<T, ClusterError>) -> Result<T, ClusterError> {
    let mut silent_since = None;
    let is_outage = |error: &ClusterError| {
        matches!(error, ClusterError::Silent { .. }) && silent_since.get_or_insert_with(Instant::now).elapsed() < OUTAGE
    };
    let backoff = ConstantBuilder::new().with_delay(SHIPPING_INTERVAL).without_max_times();
    control.retry(backoff, ask, is_outage, |_, delay| delay)
}

struct Shipper<'a> {
    dataset: &'a Dataset,
    scratch: Service,
    standing: &'a Mutex<Standing>,
    analyses: bool,
    executor: Option<Executor>,
    refused: usize,
    shipped: HashSet<CommitId>,
}

impl Shipper<'_> {
    fn ship(&mut self, control: &Control) -> Result<(), ClusterError> {
        for report in self.scratch.store()?.all_reports()? {
            if self.shipped.contains(&report.commit) {
                continue;
            }
            match self.ship_candidate(&report, control) {
                // It would be refused for ever, and must not keep the other candidates back.
                Err(refusal @ ClusterError::Refused(_)) => {
                    self.refused += 1;
                    let (count, commit) = (self.refused, report.commit.short());
                    lock(self.standing).warning =
                        Some(format!("Candidates not stored: {count}. At {commit}, {refusal}."));
                }
                shipped => shipped.map(|()| self.count(&report))?,
            }
            self.shipped.insert(report.commit);
        }
        Ok(())
    }

    /// The report goes last, as it says that the candidate needs no more work. A package may well arrive twice.
    fn ship_candidate(&mut self, report: &CandidateReport, control: &Control) -> Result<(), ClusterError> {
        for id in report.regressions().collect::<HashSet<_>>() {
            if self.analyses {
                self.scratch.analyse(id, crate::critical::DEFAULT_BUDGET, &mut self.executor, control)?;
            }
            self.dataset.import(&self.scratch.download(&id.to_string(), control)?.file)?;
        }
        self.dataset.put_report(report)
    }

    fn count(&self, report: &CandidateReport) {
        let found = &mut lock(self.standing).found;
        for id in report.regressions() {
            found.retain(|known| *known != id);
            found.insert(0, id);
        }
        found.truncate(FINDS_KEPT);
    }
}
