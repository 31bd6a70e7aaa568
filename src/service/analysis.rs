//! Critical changes, and the tags that follow from them.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::{Service, ServiceError, annotations, jobs::Work, regressions::parse_query};
use crate::{
    critical::{Change, CriticalError, DEFAULT_BUDGET, Edited, Method, Subject},
    model::{Control, Effect, Event, Reduction, RegressionId, Remark, Side, Verdict, Versions},
    package::Replay,
    probe::{Compile, EngineChoice, Executor},
    store::StoredRegression,
    tags::{self, Observation, Observed},
};

/// The job of reducing one change.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CriticalRequest {
    pub regression: RegressionId,
    pub of: Side,
    #[serde(flatten)]
    pub method: Method,
    pub budget: Duration,
    /// Even if a minimal result is stored.
    pub again: bool,
}

impl Work for CriticalRequest {
    fn run(&self, service: &Service, control: &Control) -> Result<Value, ServiceError> {
        let reduction = service.critical(self, control)?;
        control.check()?;
        Ok(json!(reduction))
    }
}

/// The job of probing a change as its annotations have edited it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CheckRequest {
    pub regression: RegressionId,
    pub of: Side,
    pub author: String,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Checked {
    pub effect: Effect,
    pub outcome: Verdict,
    #[serde(flatten)]
    pub edited: Edited,
}

impl Work for CheckRequest {
    fn run(&self, service: &Service, control: &Control) -> Result<Value, ServiceError> {
        Ok(json!(service.check(self, control)?))
    }
}

/// The job that follows mining: it analyses whatever waits for that.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct AnalyseAll {}

impl Work for AnalyseAll {
    fn run(&self, service: &Service, control: &Control) -> Result<Value, ServiceError> {
        Ok(json!({ "analysed": service.analyse_all("", DEFAULT_BUDGET, control)? }))
    }
}

impl Service {
    /// The stored result, unless it was cut short or another is asked for. If `control` is cancelled during the
    /// search, the best so far is stored and given.
    pub fn critical(&self, request: &CriticalRequest, control: &Control) -> Result<Reduction, ServiceError> {
        let (replay, side) = (self.replay(&request.regression.to_string(), control)?, request.of);
        let id = replay.record.id;
        let _turn = self.turn(format!("{id}-{side}"), control)?;
        let known = self.store()?.reduction(&self.regression(&id.to_string())?, side)?;
        if let Some(known) = known.filter(|it| it.is_final() && !request.again && request.method == Method::default()) {
            return Ok(known);
        }
        let mut executor = Executor::new(&self.engine_for(&replay)?)?;
        let reduction = Subject::new(&replay, side).reduce(request.method, request.budget, &mut executor, control)?;
        self.keep_reduction(id, &reduction)?;
        if control.check().is_ok() {
            self.retag(&replay, &mut executor, control)?;
        }
        Ok(reduction)
    }

    /// Analyses the matches that wait for it, also those that come meanwhile. Gives their ids.
    pub fn analyse_all(
        &self,
        query: &str,
        budget: Duration,
        control: &Control,
    ) -> Result<Vec<RegressionId>, ServiceError> {
        let (mut done, mut executor, mut failure) = (Vec::new(), None, None);
        loop {
            let waiting = self.awaiting_analysis(query)?;
            let waiting: Vec<_> = waiting.into_iter().filter(|id| !done.contains(id)).collect();
            let total = (done.len() + waiting.len()) as u64;
            if waiting.is_empty() {
                return failure.map_or(Ok(done), Err);
            }
            for id in waiting {
                control.emit(Event::Transfer {
                    what: "Finding critical changes".into(),
                    done: done.len() as u64,
                    total,
                });
                // One that cannot be analysed must not keep the later ones waiting.
                if let Err(error) = self.analyse(id, budget, &mut executor, control) {
                    control.check()?;
                    control.note(format!("{id}: {error}"));
                    failure.get_or_insert(error);
                }
                done.push(id);
            }
        }
    }

    /// Imported code is not run unasked before someone has verified it. Project by project, and in the order of their
    /// fixes, so that each is compiled from a neighbour.
    pub fn awaiting_analysis(&self, query: &str) -> Result<Vec<RegressionId>, ServiceError> {
        let query = parse_query(query)?.narrowed("status:verified analysed:no");
        self.ids_by_fix(&query)
    }

    /// Computes what a regression lacks of its critical changes, each within the budget, and then its tags.
    /// `executor` keeps the JVMs for the next one.
    pub fn analyse(
        &self,
        id: RegressionId,
        budget: Duration,
        executor: &mut Option<Executor>,
        control: &Control,
    ) -> Result<StoredRegression, ServiceError> {
        let replay = self.replay(&id.to_string(), control)?;
        let engine = self.engine_for(&replay)?;
        let own = executor.take().filter(|executor| std::sync::Arc::ptr_eq(&executor.engine, &engine));
        let executor = executor.insert(own.map_or_else(|| Executor::new(&engine), Ok)?);
        for side in Side::ALL {
            let _turn = self.turn(format!("{id}-{side}"), control)?;
            if self.regression(&id.to_string())?.is_analysed(side) {
                continue;
            }
            let reduced = Subject::new(&replay, side).reduce(Method::default(), budget, executor, control);
            // Stopped and not out of time, it is left for the next start.
            control.check()?;
            match reduced {
                Ok(reduction) => self.keep_reduction(id, &reduction)?,
                Err(error) => {
                    control.note(format!("{id}: {error}"));
                    if !matches!(error, CriticalError::Probe(_)) {
                        let obstacle = Some(error.to_string());
                        self.store()?
                            .update_regression(id, |stored| stored.analysis.obstacles[side].clone_from(&obstacle))?;
                    }
                }
            }
        }
        self.retag(&replay, executor, control)
    }

    /// A worse result does not replace a better one.
    fn keep_reduction(&self, id: RegressionId, reduction: &Reduction) -> Result<(), ServiceError> {
        let (store, side) = (self.store()?, reduction.of);
        let known = store.reduction(&self.regression(&id.to_string())?, side)?;
        if known.is_none_or(|known| reduction.is_as_good_as(&known)) {
            let blob = store.keep_json(reduction)?;
            store.update_regression(id, |stored| {
                stored.record.critical[side] = Some(reduction.critical.clone());
                (stored.analysis.reductions[side], stored.analysis.obstacles[side]) = (Some(blob), None);
            })?;
        }
        Ok(())
    }

    /// None if the regression has not been watched.
    pub fn observation(&self, stored: &StoredRegression) -> Result<Option<Observation>, ServiceError> {
        stored.analysis.observation.map(|blob| Ok(self.store()?.blobs().get_json(blob)?)).transpose()
    }

    fn retag(
        &self,
        replay: &Replay,
        executor: &mut Executor,
        control: &Control,
    ) -> Result<StoredRegression, ServiceError> {
        let id = replay.record.id;
        let _turn = self.turn(format!("{id}-tags"), control)?;
        let observation = match self.observation(&self.regression(&id.to_string())?)? {
            Some(observation) => observation,
            None => Versions::try_from_fn(|version| {
                replay.provide_jars(version, &executor.engine)?;
                match executor.build(&replay.runnable(version), Compile::Transient, EngineChoice::Auto, control) {
                    Ok(prepared) => tags::observe(executor, &prepared, &replay.record.verdicts[version], control),
                    Err(error) => error.into_failure().map(|_| Observed::default()),
                }
            })?,
        };
        self.weigh(replay, &observation)
    }

    /// Weighs again what was seen of the matches, as the rules may be another release's.
    pub fn retag_all(&self, query: &str, control: &Control) -> Result<(), ServiceError> {
        for stored in self.load(self.ids_by_fix(&parse_query(query)?.narrowed("status:verified"))?)? {
            let stored = stored?;
            let id = stored.record.id;
            let weigh = || -> Result<_, ServiceError> {
                let Some(seen) = self.observation(&stored)? else { return Ok(()) };
                let replay = self.replay(&id.to_string(), control)?;
                let _turn = self.turn(format!("{id}-tags"), control)?;
                self.weigh(&replay, &seen).map(drop)
            };
            if let Err(error) = weigh() {
                control.check()?;
                control.note(format!("{id}: {error}"));
            }
        }
        Ok(())
    }

    /// The caller holds the turn at its tags.
    fn weigh(&self, replay: &Replay, seen: &Observation) -> Result<StoredRegression, ServiceError> {
        let (store, id) = (self.store()?, replay.record.id);
        let record = self.regression(&id.to_string())?.record;
        let evidence = tags::weigh(&record, seen, &Versions::from_fn(|version| replay.files(version)))?;
        let blob = store.keep_json(seen)?;
        Ok(store.update_regression(id, |stored| {
            stored.record.set_evidence(evidence.clone());
            stored.analysis.observation = Some(blob);
        })?)
    }

    /// Cut into the same units as for the stored result.
    pub(super) fn change_of(
        &self,
        subject: &Subject,
        stored: &StoredRegression,
        side: Side,
    ) -> Result<Change, ServiceError> {
        Ok(subject.change(self.store()?.reduction(stored, side)?.is_some_and(|it| it.verbatim))?)
    }

    /// The recommended changes as annotations have edited them.
    pub fn edited(&self, id: &str, side: Side, control: &Control) -> Result<Edited, ServiceError> {
        let (replay, stored) = (self.replay(id, control)?, self.regression(id)?);
        Ok(self.change_of(&Subject::new(&replay, side), &stored, side)?.edited(
            &stored.record,
            &stored.curation,
            side,
        )?)
    }

    /// Probes the edited changes, and adds the result to the annotations.
    pub fn check(
        &self,
        CheckRequest { regression, of, author }: &CheckRequest,
        control: &Control,
    ) -> Result<Checked, ServiceError> {
        let (id, author) = (regression.to_string(), annotations::checked("author", author)?);
        let (replay, stored) = (self.replay(&id, control)?, self.regression(&id)?);
        let subject = Subject::new(&replay, *of);
        let change = self.change_of(&subject, &stored, *of)?;
        let edited = change.edited(&stored.record, &stored.curation, *of)?;
        let mut executor = Executor::new(&self.engine_for(&replay)?)?;
        let (effect, outcome) =
            subject.check(&change, std::slice::from_ref(&edited.units), &mut executor, control)?.remove(0);
        let commit = replay.record.commit(of.target());
        self.append(
            replay.record.id,
            &author,
            &[Remark::Check { of: *of, commit, changes: edited.changes.clone(), effect }],
        )?;
        Ok(Checked { effect, outcome, edited })
    }
}
