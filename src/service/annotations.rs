//! What people say of a regression.

use std::{collections::BTreeMap, path::Path};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::{
    Service, ServiceError, critical_changes, engines, error::AnnotationError, jobs::JobHandler, regressions, replay,
};
use crate::{
    critical::{CheckedUnits, Edited, Subject},
    dataset::{Document, summaries},
    model::{Annotation, Control, Curation, Effect, Entry, OnChange, RegressionId, Remark, Side, SummaryBy, Verdict},
    probe::Executor,
    store::{REGRESSIONS, StoreError},
};

const MAX_TEXT_CHARS: usize = 4000;
const MAX_SUMMARY_CHARS: usize = 400;

/// Adds all of the remarks, or none.
pub fn annotate(
    service: &Service,
    id: RegressionId,
    author: &str,
    remarks: Vec<Remark>,
    control: &Control,
) -> Result<Entry, ServiceError> {
    let author = checked("author", author)?;
    let mut valid = Vec::new();
    for remark in remarks {
        match remark {
            Remark::Withdraw { reason } => valid.push(Remark::Withdraw { reason: checked("reason", &reason)? }),
            Remark::Reinstate | Remark::AddDoubt { .. } => valid.push(remark),
            Remark::DismissDoubt { doubt } => {
                let record = regressions::get(service, id)?.record;
                if !record.doubts.contains(&doubt) {
                    return Err(AnnotationError::NotDoubted(record.id, doubt).into());
                }
                valid.push(remark);
            }
            Remark::ConfirmChange(it) => valid.extend(locate(service, id, it, control)?.map(Remark::ConfirmChange)),
            Remark::RejectChange(it) => valid.extend(locate(service, id, it, control)?.map(Remark::RejectChange)),
            Remark::AddChange(it) => valid.extend(locate(service, id, it, control)?.map(Remark::AddChange)),
            Remark::Check { .. } => return Err(AnnotationError::WrittenCheck.into()),
            Remark::AddTag { tag: name } => valid.push(Remark::AddTag { tag: tag(&name)? }),
            Remark::DisputeTag { tag: name } => {
                let record = regressions::get(service, id)?.record;
                let tag = tag(&name)?;
                if !record.tags.contains(&tag) {
                    return Err(AnnotationError::NotTagged(record.id, tag).into());
                }
                valid.push(Remark::DisputeTag { tag });
            }
            Remark::Comment { text } => valid.push(Remark::Comment { text: checked("comment", &text)? }),
            Remark::Summary { text, by } => valid.push(summary(&text, by)?),
        }
    }
    // Locating lines may have verified a catalogued entry, and so moved it to another id.
    append(service, regressions::get(service, id)?.record.id, &author, &valid)
}

/// Gives each regression that a file names its summary, or none of them. Returns those whose summary has changed.
pub fn summarise(
    service: &Service,
    file: &Path,
    author: &str,
    by: SummaryBy,
) -> Result<Vec<RegressionId>, ServiceError> {
    let author = checked("author", author)?;
    let file = Document::read(file)?;
    let mut remarks = BTreeMap::new();
    for row in summaries::read(&file)? {
        let id = regressions::resolve(service, &row.id).map_err(|error| file.fault_at(row.line, error))?;
        let remark = summary(&row.summary, by).map_err(|error| file.fault_at(row.line, error))?;
        if remarks.insert(id, remark.clone()).is_some_and(|earlier| earlier != remark) {
            return Err(file.fault_at(row.line, format!("{id} has another summary above; keep one")).into());
        }
    }
    let store = service.store()?;
    store.transact(|transaction| {
        let mut changed = Vec::new();
        for (&id, remark) in &remarks {
            let mut stored = store.watch(transaction, &REGRESSIONS, id)?.ok_or(StoreError::UnknownId(id.into()))?;
            if !matches!(remark, Remark::Summary { text, .. } if *text == stored.record.summary) {
                add_last(&mut stored.curation, &author, remark);
                transaction.put_regression(&stored);
                changed.push(id);
            }
        }
        Ok(changed)
    })
}

fn append(service: &Service, id: RegressionId, author: &str, remarks: &[Remark]) -> Result<Entry, ServiceError> {
    let add = |curation: &mut Curation| remarks.iter().for_each(|remark| add_last(curation, author, remark));
    Ok(service.store()?.update_regression(id, |stored| add(&mut stored.curation))?.entry())
}

/// The remark must come last, though an imported annotation may be dated by a clock that runs ahead.
fn add_last(curation: &mut Curation, author: &str, remark: &Remark) {
    let last = curation.annotations.last().map(|last| last.time.as_microsecond().saturating_add(1));
    let time = last.and_then(|last| Timestamp::from_microsecond(last).ok()).unwrap_or_default();
    let time = time.max(Timestamp::now());
    curation.annotations.insert(Annotation { time, author: author.into(), remark: remark.clone() });
}

/// A summary is a title, so it is put on one line.
fn summary(text: &str, by: SummaryBy) -> Result<Remark, AnnotationError> {
    let text = Vec::from_iter(text.split_whitespace()).join(" ");
    if !(1..=MAX_SUMMARY_CHARS).contains(&text.chars().count()) {
        return Err(AnnotationError::BadText { what: "summary", limit: MAX_SUMMARY_CHARS });
    }
    if by == SummaryBy::Facts { Err(AnnotationError::WrittenFacts) } else { Ok(Remark::Summary { text, by }) }
}

/// The named lines with their whole path and their commit. Fails unless the commit changes them.
fn locate(
    service: &Service,
    id: RegressionId,
    named: OnChange,
    control: &Control,
) -> Result<impl Iterator<Item = OnChange> + use<>, ServiceError> {
    let replay = replay::load(service, id, control)?;
    let of = named.of;
    let change = critical_changes::change_of(service, &Subject::new(&replay, of), &regressions::get(service, id)?, of)?;
    let commit = Some(replay.record.commit(of.target()));
    Ok(change.resolve(of, &named.change)?.into_iter().map(move |change| OnChange { of, change, commit }))
}

/// The text without surrounding space, unless it is empty or too long.
fn checked(what: &'static str, text: &str) -> Result<String, AnnotationError> {
    let text = text.trim();
    let fits = (1..=MAX_TEXT_CHARS).contains(&text.chars().count());
    fits.then(|| text.into()).ok_or(AnnotationError::BadText { what, limit: MAX_TEXT_CHARS })
}

fn tag(text: &str) -> Result<String, AnnotationError> {
    let tag = crate::store::search::tag_name(text);
    let fits = (1..=40).contains(&tag.chars().count()) && tag.chars().all(|c| c.is_alphanumeric() || c == '-');
    fits.then_some(tag).ok_or_else(|| AnnotationError::BadTag(text.chars().take(100).collect()))
}

/// The job of probing a change as its annotations have edited it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CheckRequest {
    pub regression: RegressionId,
    pub of: Side,
    pub author: String,
}

impl JobHandler for CheckRequest {
    fn run(&self, service: &Service, control: &Control) -> Result<Value, ServiceError> {
        Ok(json!(check_edited(service, self, control)?))
    }
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Checked {
    pub effect: Effect,
    pub outcome: Verdict,
    /// If it does not compile, the first errors, each with its line of code.
    pub errors: Vec<String>,
    #[serde(flatten)]
    pub edited: Edited,
}

/// Probes the edited changes, and adds the result to the annotations, unless nothing was edited.
pub fn check_edited(
    service: &Service,
    CheckRequest { regression, of, author }: &CheckRequest,
    control: &Control,
) -> Result<Checked, ServiceError> {
    let id = *regression;
    let author = checked("author", author)?;
    let replay = replay::load(service, id, control)?;
    let stored = regressions::get(service, id)?;
    let subject = Subject::new(&replay, *of);
    let change = critical_changes::change_of(service, &subject, &stored, *of)?;
    let edited = change.edited(&stored.record, &stored.curation, *of)?;
    let mut executor = Executor::new(&engines::for_replay(service, &replay)?)?;
    let CheckedUnits { effect, verdict, errors } =
        subject.check(&change, std::slice::from_ref(&edited.units), &mut executor, control)?.remove(0);
    if edited.is_annotated {
        let commit = replay.record.commit(of.target());
        let check = Remark::Check { of: *of, commit, changes: edited.changes.clone(), effect, errors: errors.clone() };
        append(service, replay.record.id, &author, &[check])?;
    } else {
        control.note("Nothing has been edited, so the result is not stored.");
    }
    Ok(Checked { effect, outcome: verdict, errors, edited })
}
