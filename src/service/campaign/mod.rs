//! Mining any number of repositories with nobody watching. The command line, the server and the cluster's workers all
//! mine through a [`Campaign`].
//!
//! Its time is given out in slices. `schedule` picks the repository for the next one, `slice` mines it, and `progress`
//! decides whether it gets another. A `row` in the store carries that over a restart.

mod outcome_file;
mod progress;
mod row;
mod schedule;
mod slice;
mod summary;

use std::{
    collections::HashSet,
    sync::{Arc, Weak},
    time::{Duration, Instant},
};

use parking_lot::Mutex;

pub use self::{outcome_file::OutcomeFile, row::SourceState, summary::Mined};
use self::{progress::SourceProgress, slice::Slice};
use super::{
    Service, ServiceError,
    disk::{self, DiskBudget},
    engines,
    sources::SAMPLE,
    target::Target,
};
use crate::{
    mine::{MineError, Mining},
    model::{Control, ErrorKind, Event, Scope},
    store::Store,
};

/// How often a repository is tried in one run, if its errors may pass.
const ATTEMPTS: u32 = 3;
/// Before another attempt, a campaign waits for a tenth of the time that it has run, but no longer than this.
const LONGEST_PAUSE: Duration = Duration::from_secs(10 * 60);
/// With less free space, the disk is taken for the cause of an error.
const FULL_DISK_BYTES: u64 = 64 << 20;

pub struct Campaign<'a> {
    service: &'a Service,
    sources: Vec<SourceProgress>,
    total_budget: Option<Duration>,
    outcomes: Option<OutcomeFile>,
    attempts: u32,
    /// `None` until a repository could be opened, so that bad input leaves no store behind.
    store: Option<Store>,
    disk_bytes: Option<u64>,
    disk: Option<Arc<Mutex<DiskBudget>>>,
    start: Instant,
}

impl<'a> Campaign<'a> {
    /// Mines the targets, each once however it is spelled.
    ///
    /// The errors of a repository are in the result. Only an error that no repository could escape ends the campaign,
    /// and so does that of a sole target that cannot be opened.
    pub fn mine(
        service: &'a Service,
        targets: Vec<Target>,
        total_budget: Option<Duration>,
        outcomes: Option<OutcomeFile>,
        control: &Control,
    ) -> Result<Mined, ServiceError> {
        let campaign = Self { total_budget, outcomes, ..Self::new(service, targets, service.existing_store()?)? };
        Mined::with_records(service, campaign.run(control)?, control)
    }

    /// Makes one attempt, for a caller that retries by itself. The store need not hold the regressions of its reports,
    /// so the result has no records.
    pub fn attempt(
        service: &'a Service,
        target: Target,
        store: Store,
        control: &Control,
    ) -> Result<Mined, ServiceError> {
        let campaign = Self { attempts: 1, ..Self::new(service, vec![target], Some(store))? };
        Ok(Mined::of(campaign.run(control)?))
    }

    fn new(service: &'a Service, mut targets: Vec<Target>, store: Option<Store>) -> Result<Self, ServiceError> {
        let mut seen = HashSet::new();
        targets.retain(|target| seen.insert(target.id()));
        let sources = targets.into_iter().map(|target| SourceProgress::load(target, store.as_ref()));
        Ok(Self {
            service,
            sources: sources.collect::<Result<_, _>>()?,
            total_budget: None,
            outcomes: None,
            attempts: ATTEMPTS,
            store,
            disk_bytes: disk::configured_bytes()?,
            disk: None,
            start: Instant::now(),
        })
    }

    fn run(mut self, control: &Control) -> Result<Vec<SourceProgress>, ServiceError> {
        loop {
            control.check()?;
            let open: Vec<_> = (0..self.sources.len()).filter(|place| self.sources[*place].is_open).collect();
            let contenders: Vec<_> = open.iter().map(|place| self.sources[*place].contender()).collect();
            let Some((next, time)) = schedule::next_slice(&contenders, self.time_left()) else { break };
            self.pause_after_failure(open[next], contenders.len(), control)?;
            self.take_slice(open[next], time, control)?;
        }
        if let [only] = &mut self.sources[..]
            && !only.is_opened
            && let Some(error) = only.error.take()
        {
            return Err(error);
        }
        if let Some(store) = &self.store {
            // They may have failed before there was a store.
            let mut unopened = self.sources.iter().filter(|source| !source.is_opened && source.error.is_some());
            unopened.try_for_each(|source| source.save(store))?;
        }
        self.keep_to_disk_budget(control)?;
        Ok(self.sources)
    }

    fn time_left(&self) -> Option<Duration> {
        self.total_budget.map(|budget| budget.saturating_sub(self.start.elapsed()))
    }

    /// Gives an outage time to pass, so that it does not use up the attempts of all repositories at once.
    fn pause_after_failure(&self, place: usize, open: usize, control: &Control) -> Result<(), ServiceError> {
        let source = &self.sources[place];
        let Some(failed_at) = source.failed_at else { return Ok(()) };
        let pause = (self.start.elapsed() / 10).min(LONGEST_PAUSE).saturating_sub(failed_at.elapsed());
        // Under a total budget, the others would pay for the pause.
        let pause = self.time_left().map_or(pause, |left| if open > 1 { Duration::ZERO } else { pause.min(left / 2) });
        if source.is_opened || self.sources.len() > 1 {
            control.note(format!("Trying {} again in {} s.", source.target.shown_source(), pause.as_secs()));
        }
        Ok(control.pause(pause)?)
    }

    fn take_slice(&mut self, place: usize, time: Option<Duration>, control: &Control) -> Result<(), ServiceError> {
        let start = Instant::now();
        let source = &mut self.sources[place];
        let opened = slice::contain(|| source.target.open(self.service, control));
        match opened {
            Ok((mining, warnings)) => {
                source.warnings = warnings;
                source.is_opened = true;
                self.mine_slice(place, mining, time, control)?;
            }
            Err(error) => {
                control.check()?;
                source.fail(error, self.attempts, false);
            }
        }
        let is_alone = self.sources.len() == 1;
        let source = &mut self.sources[place];
        source.row.spent += start.elapsed();
        self.store.iter().try_for_each(|store| source.save(store))?;
        control.check()?;
        if let Some(error) = source.error.take_if(|error| stops_everything(self.service, error)) {
            return Err(error);
        }
        if let Some(error) = source.error.as_ref().filter(|_| !is_alone) {
            control.note(format!("Warning: {}: {error}", source.target.shown_source()));
        }
        Ok(())
    }

    fn mine_slice(
        &mut self,
        place: usize,
        mut mining: Mining,
        time: Option<Duration>,
        control: &Control,
    ) -> Result<(), ServiceError> {
        let service = self.service;
        let is_sample = self.sources[place].target.source == SAMPLE;
        let build = mining.options.build;
        let engine = || if is_sample { engines::for_sample(service) } else { service.engine_preferring(build) };
        if self.store.is_none() {
            // Without a sandbox, no store is left behind either.
            engine()?;
        }
        let store = self.store.take().map_or_else(|| service.store(), Ok)?;
        let store = self.store.insert(store).clone();
        self.disk.get_or_insert_with(|| Arc::new(Mutex::new(DiskBudget::new(service, &store, self.disk_bytes))));
        self.keep_to_disk_budget(control)?;
        let engine = engine()?;

        let source = &self.sources[place];
        source.save_as_attempted(&store)?;
        let budget = [time, self.time_left(), source.budget].into_iter().flatten().min();
        mining.options.budget = budget;
        let watched = self.watched(control);
        let start = Instant::now();
        let slice = slice::contain(|| Ok(slice::run(service, &engine, &mining, &store, &watched)));
        let elapsed = start.elapsed();

        let source = &mut self.sources[place];
        let (error, has_advanced) = match slice {
            Ok(Slice { tally, error, log }) => {
                source.logs.extend(log);
                self.outcomes.iter().try_for_each(|file| file.add(&mining.repo.project, &tally.reports))?;
                (error, source.count(&mining.repo.project, tally, elapsed))
            }
            Err(error) => (Some(error), false),
        };
        // By the user, or to free disk space.
        let is_stopped = watched.check().is_err();
        self.disk.iter().for_each(|disk| disk.lock().end_slice(is_stopped && !has_advanced));
        match error {
            None => source.succeed(budget.is_some_and(|budget| elapsed >= budget)),
            Some(_) if is_stopped => {
                source.row.state = SourceState::Unfinished;
                source.is_open = source.budget != Some(Duration::ZERO);
            }
            Some(error) => source.fail(error, self.attempts, has_advanced),
        }
        Ok(())
    }

    /// A control that stops a slice when the disk budget is exceeded, as nothing can be deleted while it runs.
    fn watched(&self, control: &Control) -> Control {
        // A resident build tool keeps the control, and must not keep its own engine alive through it.
        let disk = self.disk.as_ref().map_or_else(Weak::new, Arc::downgrade);
        let stoppable = control.child();
        let listener = stoppable.clone();
        stoppable.heard_by(move |event| {
            if matches!(event, Event::Mining { .. }) && disk.upgrade().is_some_and(|disk| disk.lock().is_exceeded()) {
                listener.cancel();
            }
            listener.emit(event);
        })
    }

    fn keep_to_disk_budget(&self, control: &Control) -> Result<(), ServiceError> {
        let Some(mut disk) = self.disk.as_ref().map(|disk| disk.lock()) else { return Ok(()) };
        if disk.is_exceeded() { disk.clean(control) } else { Ok(()) }
    }
}

/// Whether every other repository would meet this error too.
fn stops_everything(service: &Service, error: &ServiceError) -> bool {
    let is_of_model =
        matches!(error, ServiceError::Mine(error @ MineError::Reproduce(_)) if error.scope() == Scope::Machine);
    is_of_model
        || matches!(error, ServiceError::Store(_) | ServiceError::Mine(MineError::Store(_)))
        || error.kind() == ErrorKind::Environment && disk::free_bytes(&service.settings().cache) < FULL_DISK_BYTES
}
