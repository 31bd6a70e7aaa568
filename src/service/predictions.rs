//! Grading a file of predictions.

use std::{collections::BTreeMap, path::Path};

use serde::Serialize;

use super::{Service, ServiceError, grades, measurements, numbers::FixOrder, parallel, regressions, replay};
use crate::{
    dataset::predictions::{self, Prediction},
    grading::{Grade, GradeOutcome, GradeTests},
    model::{Control, Digest, Event, RegressionId, Version, spelling},
    probe::Executor,
};

/// How predictions are graded.
#[derive(Debug, Clone, Copy)]
pub struct GradingOptions {
    pub tests: GradeTests,
    pub jobs: usize,
    /// Whether the stored grades of the same patches are replaced.
    pub again: bool,
}

#[derive(Debug, Default, Serialize)]
pub struct GradingReport {
    /// In the order of the file.
    pub results: Vec<GradedPrediction>,
    pub total: Tally,
    pub projects: BTreeMap<String, Tally>,
    /// By tag. A regression counts for each of its tags, or else as `other`, or `unexamined` if they were never computed.
    pub kinds: BTreeMap<String, Tally>,
    pub models: BTreeMap<String, Tally>,
    /// Why some rows have no grade.
    #[serde(skip)]
    pub errors: Vec<ServiceError>,
}

#[derive(Debug, Serialize)]
pub struct GradedPrediction {
    pub instance_id: String,
    pub model_name_or_path: Option<String>,
    pub id: Option<RegressionId>,
    /// Whether the outcome is `fixes`, in SWE-bench's word.
    pub resolved: bool,
    #[serde(flatten)]
    pub result: RowResult,
}

#[derive(Debug, Serialize)]
#[serde(untagged)]
pub enum RowResult {
    Graded(Grade),
    /// Its `outcome` is `error`, which says nothing about the patch.
    Error {
        outcome: &'static str,
        detail: String,
    },
}

impl RowResult {
    pub fn detail(&self) -> &str {
        match self {
            Self::Graded(Grade { detail, .. }) | Self::Error { detail, .. } => detail,
        }
    }

    pub fn outcome(&self) -> String {
        match self {
            Self::Graded(grade) => spelling(&grade.outcome),
            Self::Error { outcome, .. } => (*outcome).into(),
        }
    }
}

#[derive(Debug, Default, Serialize)]
pub struct Tally {
    pub predictions: usize,
    pub resolved: usize,
    /// How many predictions had each outcome.
    pub outcomes: BTreeMap<String, usize>,
}

impl Tally {
    fn add(&mut self, prediction: &GradedPrediction) {
        self.predictions += 1;
        self.resolved += usize::from(prediction.resolved);
        *self.outcomes.entry(prediction.result.outcome()).or_default() += 1;
    }
}

/// A row that names a stored regression.
struct Submission {
    /// The place of the row in its file.
    place: usize,
    id: RegressionId,
    patch: String,
}

/// Grades every row that can be graded. Each grade is stored as it comes, so a run that was stopped goes on from there.
pub fn grade(
    service: &Service,
    path: &Path,
    options: GradingOptions,
    control: &Control,
) -> Result<GradingReport, ServiceError> {
    let predictions = predictions::read(path)?;
    service.source_store()?;
    service.engine()?;
    let mut names = Vec::new();
    let mut grades = BTreeMap::new();
    let mut submissions = Vec::new();
    for (place, Prediction { instance_id, model, content }) in predictions.into_iter().enumerate() {
        let found =
            content.map_err(ServiceError::from).and_then(|(id, patch)| Ok((regressions::get(service, id)?, patch)));
        names.push((instance_id, model, found.as_ref().ok().map(|(stored, _)| stored.record.id)));
        match found {
            Ok((stored, patch)) => {
                submissions.push((FixOrder::of(&stored.record), Submission { place, id: stored.record.id, patch }));
            }
            Err(error) => drop(grades.insert(place, Err(error))),
        }
    }
    // Neighbours in history share most of their classes.
    submissions.sort_by(|a, b| a.0.cmp(&b.0));
    let graded = parallel::map(&submissions, options.jobs, "Grading", control, |(_, submission), executor| {
        (submission.place, grade_once(service, submission, options, executor, control))
    })?;
    grades.extend(graded);

    let mut report = GradingReport::default();
    for ((instance_id, model_name_or_path, id), grade) in names.into_iter().zip(grades.into_values()) {
        let record = id.map(|id| regressions::get(service, id)).transpose()?.map(|stored| stored.record);
        let resolved = grade.as_ref().is_ok_and(|grade| grade.outcome == GradeOutcome::Fixes);
        let result = grade.map(RowResult::Graded).unwrap_or_else(|error| {
            let detail = error.to_string();
            report.errors.push(error);
            RowResult::Error { outcome: "error", detail }
        });
        let id = record.as_ref().map(|record| record.id);
        let prediction = GradedPrediction { instance_id, model_name_or_path, id, resolved, result };
        report.total.add(&prediction);
        if let Some(model) = &prediction.model_name_or_path {
            report.models.entry(model.clone()).or_default().add(&prediction);
        }
        if let Some(record) = record {
            let no_tag = if record.is_examined() { "other" } else { "unexamined" };
            let kinds = if record.tags.is_empty() { vec![no_tag.into()] } else { record.tags };
            kinds.into_iter().for_each(|kind| report.kinds.entry(kind).or_default().add(&prediction));
            report.projects.entry(record.project).or_default().add(&prediction);
        }
        report.results.push(prediction);
    }
    Ok(report)
}

fn grade_once(
    service: &Service,
    Submission { id, patch, .. }: &Submission,
    GradingOptions { tests, again, .. }: GradingOptions,
    executor: &mut Option<Executor>,
    control: &Control,
) -> Result<Grade, ServiceError> {
    let replay = replay::load(service, *id, control)?;
    // Another release may grade in another way.
    let what = ("grade", env!("CARGO_PKG_VERSION"), Digest::of(patch), tests);
    let loud = control.clone();
    // The steps of hundreds of grades, several at a time, would tell nobody anything.
    let quiet = control.heard_by(move |event| {
        if matches!(event, Event::Transfer { .. }) {
            loud.emit(event);
        }
    });
    measurements::keep(service, &replay, what, again, control, || {
        measurements::suite_setup(service, &replay, Version::Buggy, control)?;
        // An executor that met an error is not used again.
        let mut own = executor.take().map_or_else(|| Ok::<_, ServiceError>(Executor::new(&service.engine()?)?), Ok)?;
        let grade = grades::grade_with(service, &replay, patch.as_bytes(), tests, &mut own, &quiet)?;
        *executor = Some(own);
        Ok(grade)
    })
}
