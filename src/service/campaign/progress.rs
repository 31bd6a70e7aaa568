//! How far a campaign is with one repository, and what the end of a slice means for it.

use std::{
    path::PathBuf,
    time::{Duration, Instant},
};

use super::{
    row::{ROWS, SourceRow, SourceState},
    schedule::Contender,
};
use crate::{
    build::plan::PlanError,
    mine::{MineError, Tally},
    model::{CpuSeconds, ErrorKind, Unfinished},
    probe::ProbeError,
    service::{ServiceError, error::SourceError, mining, target::Target},
    store::{Store, StoreError},
};

pub(super) struct SourceProgress {
    pub target: Target,
    pub row: SourceRow,
    /// Whether it may get another slice in this run.
    pub is_open: bool,
    /// Whether the repository could be opened in this run.
    pub is_opened: bool,
    /// The error that ended its latest slice.
    pub error: Option<ServiceError>,
    /// How often it has ended with an error in this run, and when it last did.
    pub failures: u32,
    pub failed_at: Option<Instant>,
    /// What is left of its own budget.
    pub budget: Option<Duration>,
    pub warnings: Vec<String>,
    pub build_warning: Option<String>,
    pub logs: Vec<PathBuf>,
    pub cpu_seconds: CpuSeconds,
    /// The key of its row.
    id: String,
}

impl SourceProgress {
    /// Goes on from the repository's row, if the store has one.
    pub fn load(target: Target, store: Option<&Store>) -> Result<Self, StoreError> {
        let id = target.id();
        let stored = store.map(|store| store.get(&ROWS, &id)).transpose()?.flatten().unwrap_or_default();
        let request = Some(target.request());
        let is_continued = stored.request == request && !target.repeats_work();
        let row =
            if is_continued { stored } else { SourceRow { request, spent: stored.spent, ..SourceRow::default() } };
        Ok(Self {
            budget: target.options.budget,
            target,
            row,
            is_open: true,
            is_opened: false,
            error: None,
            failures: 0,
            failed_at: None,
            warnings: Vec::new(),
            build_warning: None,
            logs: Vec::new(),
            cpu_seconds: CpuSeconds::default(),
            id,
        })
    }

    pub fn save(&self, store: &Store) -> Result<(), StoreError> {
        store.put(&ROWS, &self.id, &self.row)
    }

    /// Saves the row as it will stand if the process dies in the next slice. A repository that exhausts the machine
    /// thus comes last after a restart.
    pub fn save_as_attempted(&self, store: &Store) -> Result<(), StoreError> {
        let attempts = self.row.attempts + 1;
        store.put(&ROWS, &self.id, &SourceRow { attempts, state: SourceState::Unfinished, ..self.row.clone() })
    }

    pub fn contender(&self) -> Contender {
        Contender {
            failures: self.row.attempts,
            recent: self.row.recent,
            was_done: self.row.state == SourceState::Done,
            scan_time: self.row.scan_time,
        }
    }

    /// Takes in a slice of mining, and says whether it got any further.
    pub fn count(&mut self, project: &str, tally: Tally, time: Duration) -> bool {
        let Tally { funnel, reports, regressions, cpu_seconds, expected, found, .. } = tally;
        self.build_warning = mining::build_warning(project, &reports).or(self.build_warning.take());
        self.target.options.finished.extend(reports.iter().map(|report| report.commit));
        self.cpu_seconds.add(cpu_seconds);
        self.budget = self.budget.map(|budget| budget.saturating_sub(time));
        let row = &mut self.row;
        let before =
            row.funnel.as_ref().map_or((funnel.candidates, Unfinished::default()), |it| (it.pending, it.unfinished));
        let has_advanced = funnel.pending < before.0 || funnel.commits > 0 && funnel.unfinished != before.1;
        row.state = if funnel.pending == 0 { SourceState::Done } else { SourceState::Unfinished };
        row.scan_time = row.scan_time.max(Duration::from_secs_f64(cpu_seconds.candidates));
        row.recent = Some(row.recent.unwrap_or_default().after(found, expected, time));
        row.regressions = regressions;
        // A slice that failed before the end of its scan knows less than the one before.
        row.funnel = Some(funnel).filter(|funnel| funnel.commits > 0 || row.funnel.is_none()).or(row.funnel.take());
        has_advanced
    }

    /// Ends a slice that had no error. `has_time_run_out` tells whether more time would have finished more.
    pub fn succeed(&mut self, has_time_run_out: bool) {
        self.error = None;
        self.failed_at = None;
        self.row.error = None;
        self.row.attempts = 0;
        self.is_open = has_time_run_out && self.row.state != SourceState::Done && self.may_go_on();
    }

    /// Ends a slice with an error. The repository stays open if another of its `attempts` may help.
    pub fn fail(&mut self, error: ServiceError, attempts: u32, has_advanced: bool) {
        // A long repository may have one bad candidate in each of its slices.
        self.failures = if has_advanced { 1 } else { self.failures + 1 };
        self.failed_at = Some(Instant::now());
        self.is_open = self.failures < attempts && may_pass(&error) && (!self.is_opened || self.may_go_on());
        let has_only_candidates_failed = matches!(error, ServiceError::Mine(MineError::Unfinished { .. }));
        self.row.state = if has_only_candidates_failed { SourceState::Unfinished } else { SourceState::Failed };
        self.row.attempts = if has_advanced { 1 } else { self.row.attempts + 1 };
        self.row.error = Some(error.to_string());
        self.error = Some(error);
    }

    fn may_go_on(&self) -> bool {
        self.budget != Some(Duration::ZERO)
    }
}

/// Whether the same work may succeed later.
fn may_pass(error: &ServiceError) -> bool {
    let is_lasting = matches!(
        error,
        ServiceError::Mine(MineError::Probe(ProbeError::Plan(PlanError::TimedOut(_))))
            | ServiceError::Source(SourceError::NotMirrored { .. })
    );
    error.kind() == ErrorKind::Environment && !is_lasting
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{mine::Options, model::Funnel};

    const MINUTE: Duration = Duration::from_secs(60);

    #[test]
    fn slices_follow_each_other_until_the_repositorys_own_budget_is_spent() {
        let options = Options { budget: Some(2 * MINUTE), ..Options::default() };
        let mut source = SourceProgress::load(Target::new("a/b".into(), options), None).unwrap();
        for (pending, is_open) in [(2, true), (1, false)] {
            let funnel = Funnel { commits: 3, candidates: 3, pending, ..Funnel::default() };
            assert!(source.count("a/b", Tally { funnel, ..Tally::default() }, MINUTE));
            source.succeed(true);
            assert_eq!(source.is_open, is_open);
        }
        assert_eq!(source.row.state, SourceState::Unfinished);
    }

    #[test]
    fn a_later_slice_does_not_retry_what_an_earlier_one_has_finished() {
        let options = Options { again: true, ..Options::default() };
        let mut source = SourceProgress::load(Target::new("a/b".into(), options), None).unwrap();
        let report = serde_json::json!({ "commit": "1".repeat(40), "tests": [], "potential": 0 });
        let reports = vec![serde_json::from_value(report).unwrap()];
        let funnel = Funnel { commits: 2, candidates: 2, pending: 1, ..Funnel::default() };
        source.count("a/b", Tally { funnel, reports, ..Tally::default() }, MINUTE);
        source.succeed(true);
        assert!(source.is_open);
        assert_eq!(source.target.options.finished, ["1".repeat(40).parse().unwrap()].into());
    }
}
