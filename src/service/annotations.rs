//! What people say of a regression.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::{
    Service, ServiceError, critical_changes, engines, error::AnnotationError, jobs::JobHandler, regressions, replay,
};
use crate::{
    critical::{Edited, Subject},
    model::{Annotation, Control, Effect, Entry, OnChange, RegressionId, Remark, Side, Verdict},
    probe::Executor,
};

const MAX_TEXT_CHARS: usize = 4000;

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
        }
    }
    // Locating lines may have verified a catalogued entry, and so moved it to another id.
    append(service, regressions::get(service, id)?.record.id, &author, &valid)
}

fn append(service: &Service, id: RegressionId, author: &str, remarks: &[Remark]) -> Result<Entry, ServiceError> {
    let stored = service.store()?.update_regression(id, |stored| {
        for remark in remarks {
            // It must come last, though an imported annotation may be dated by a clock that runs ahead.
            let last = stored.curation.annotations.last().map(|last| last.time.as_microsecond().saturating_add(1));
            let time = last.and_then(|last| Timestamp::from_microsecond(last).ok()).unwrap_or_default();
            let time = time.max(Timestamp::now());
            stored.curation.annotations.insert(Annotation { time, author: author.into(), remark: remark.clone() });
        }
    })?;
    Ok(stored.entry())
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
    #[serde(flatten)]
    pub edited: Edited,
}

/// Probes the edited changes, and adds the result to the annotations.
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
    let (effect, outcome) =
        subject.check(&change, std::slice::from_ref(&edited.units), &mut executor, control)?.remove(0);
    let commit = replay.record.commit(of.target());
    append(
        service,
        replay.record.id,
        &author,
        &[Remark::Check { of: *of, commit, changes: edited.changes.clone(), effect }],
    )?;
    Ok(Checked { effect, outcome, edited })
}
