//! What people say of a regression.

use jiff::Timestamp;

use super::{Service, ServiceError};
use crate::{
    critical::Subject,
    model::{Annotation, Control, Entry, ErrorKind, OnChange, RegressionId, Remark},
};

const MAX_TEXT_CHARS: usize = 4000;

#[derive(Debug, thiserror::Error)]
pub enum AnnotationError {
    #[error("the {0} must have 1 to {MAX_TEXT_CHARS} characters")]
    BadText(&'static str),
    #[error("{0:?} cannot be a tag; use one word of up to 40 letters, digits and dashes")]
    BadTag(String),
    #[error("{0} does not have the tag {1:?}, so there is nothing to dispute")]
    NotTagged(RegressionId, String),
    #[error("a check is the result of a probe, and cannot be written; ask for one instead")]
    WrittenCheck,
}

impl AnnotationError {
    pub fn kind(&self) -> ErrorKind {
        ErrorKind::BadInput
    }
}

impl Service {
    /// Adds all of the remarks, or none.
    pub fn annotate(
        &self,
        id: &str,
        author: &str,
        remarks: Vec<Remark>,
        control: &Control,
    ) -> Result<Entry, ServiceError> {
        let author = checked("author", author)?;
        let mut sound = Vec::new();
        for remark in remarks {
            match remark {
                Remark::Withdraw { reason } => sound.push(Remark::Withdraw { reason: checked("reason", &reason)? }),
                Remark::Reinstate => sound.push(remark),
                Remark::ConfirmChange(it) => sound.extend(self.located(id, it, control)?.map(Remark::ConfirmChange)),
                Remark::RejectChange(it) => sound.extend(self.located(id, it, control)?.map(Remark::RejectChange)),
                Remark::AddChange(it) => sound.extend(self.located(id, it, control)?.map(Remark::AddChange)),
                Remark::Check { .. } => return Err(AnnotationError::WrittenCheck.into()),
                Remark::AddTag { tag: name } => sound.push(Remark::AddTag { tag: tag(&name)? }),
                Remark::DisputeTag { tag: name } => {
                    let (record, tag) = (self.regression(id)?.record, tag(&name)?);
                    if !record.tags.contains(&tag) {
                        return Err(AnnotationError::NotTagged(record.id, tag).into());
                    }
                    sound.push(Remark::DisputeTag { tag });
                }
                Remark::Comment { text } => sound.push(Remark::Comment { text: checked("comment", &text)? }),
            }
        }
        self.append(self.regression(id)?.record.id, &author, &sound)
    }

    pub(super) fn append(&self, id: RegressionId, author: &str, remarks: &[Remark]) -> Result<Entry, ServiceError> {
        let stored = self.store()?.update_regression(id, |stored| {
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

    /// With the whole path and the commit, if the lines are indeed changed there.
    fn located(
        &self,
        id: &str,
        named: OnChange,
        control: &Control,
    ) -> Result<impl Iterator<Item = OnChange> + use<>, ServiceError> {
        let (replay, of) = (self.replay(id, control)?, named.of);
        let change = self.change_of(&Subject::new(&replay, of), &self.regression(id)?, of)?;
        let commit = Some(replay.record.commit(of.target()));
        Ok(change.resolve(of, &named.change)?.into_iter().map(move |change| OnChange { of, change, commit }))
    }
}

pub(super) fn checked(what: &'static str, text: &str) -> Result<String, AnnotationError> {
    let text = text.trim();
    let fits = (1..=MAX_TEXT_CHARS).contains(&text.chars().count());
    fits.then(|| text.into()).ok_or(AnnotationError::BadText(what))
}

fn tag(text: &str) -> Result<String, AnnotationError> {
    let tag = crate::store::search::tag_name(text);
    let fits = (1..=40).contains(&tag.chars().count()) && tag.chars().all(|c| c.is_alphanumeric() || c == '-');
    fits.then_some(tag).ok_or_else(|| AnnotationError::BadTag(text.chars().take(100).collect()))
}
