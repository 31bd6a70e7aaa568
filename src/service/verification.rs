//! The first use of a catalogued regression: its project is cloned, and its four versions are confirmed.

use super::{Service, ServiceError};
use crate::{
    dataset::catalogue,
    git::Repo,
    mine::{EntryCheck, Mining, Options, verify_entry},
    model::{CandidateReport, CommitId, Control, ErrorKind, Mark, MaybeUnknown, Record, RegressionId, Status},
    store::{REGRESSIONS, StoredRegression},
};

#[derive(Debug, thiserror::Error)]
pub enum VerificationError {
    #[error("{id} could not be verified, and is marked as broken: {reason}; `regminer verify {id}` tries again")]
    Broken { id: RegressionId, reason: String },
}

impl VerificationError {
    pub fn kind(&self) -> ErrorKind {
        ErrorKind::BadInput
    }
}

/// What came of checking an entry.
enum Checked {
    /// The regression that it stands for, as it is stored now.
    Found(Box<Record>),
    Broken(String),
}

impl Service {
    /// Gives the regression a bundle. Its id changes if mining puts its ric elsewhere.
    pub(super) fn verify_catalogued(&self, id: RegressionId, control: &Control) -> Result<(), ServiceError> {
        let _turn = self.turn(id, control)?;
        let (store, stored) = (self.store()?, self.regression(&id.to_string())?);
        if stored.bundle.is_some() {
            return Ok(());
        }
        let claimed = stored.record;
        if claimed.status == Status::Broken {
            return Err(VerificationError::Broken { id, reason: claimed.status_reason.unwrap_or_default() }.into());
        }
        control.note(format!("Verifying {id} by building it from {}; this is done once.", claimed.project));
        let mut found = match self.check_entry(&claimed, control)? {
            Checked::Found(found) => *found,
            Checked::Broken(reason) => {
                store.update_regression(id, |stored| {
                    (stored.record.status, stored.record.status_reason) = (Status::Broken, Some(reason.clone()));
                })?;
                return Err(VerificationError::Broken { id, reason }.into());
            }
        };
        if found.id != id {
            let (ric, rfc) = (found.ric.short(), found.rfc.short());
            control.note(format!(
                "Its ric is {ric} and its rfc {rfc}, so it is now {}. The old id still leads to it.",
                found.id
            ));
        }
        // Tags without evidence are the catalogue's own word.
        if claimed.evidence.is_empty() {
            found.tags.extend(claimed.tags.iter().filter(|tag| !found.tags.contains(tag)).cloned().collect::<Vec<_>>());
        }
        Ok(store.put_regression(&found, None, None, Some(id).filter(|id| *id != found.id).as_slice())?)
    }

    /// Lets the next use of a catalogued regression try again, if an earlier one marked it as broken.
    pub fn reopen(&self, id: &str) -> Result<(), ServiceError> {
        let StoredRegression { record, bundle, .. } = self.regression(id)?;
        if bundle.is_none() && record.status == Status::Broken {
            self.store()?.update_regression(record.id, |stored| {
                (stored.record.status, stored.record.status_reason) = (Status::Catalogued, None);
            })?;
        }
        Ok(())
    }

    /// A mined regression takes the place of the row that listed its fix without a ric.
    pub(super) fn absorb_listed(&self, mined: &Record) -> Result<(), ServiceError> {
        let (store, id) = (self.store()?, RegressionId::of(mined.rfc, CommitId::UNKNOWN));
        if store.get(&REGRESSIONS, id)?.is_some_and(|listed| catalogue::means(&listed.record, mined)) {
            store.put_regression(mined, None, None, &[id])?;
        }
        Ok(())
    }

    fn check_entry(&self, entry: &Record, control: &Control) -> Result<Checked, ServiceError> {
        if entry.marks.contains(&Mark::ModelWrittenTest) {
            let reason = "a model wrote its test, which the project therefore lacks; import its package";
            return Ok(Checked::Broken(reason.into()));
        }
        let mut repo = self.clone_of(entry.repository.as_deref(), &entry.project, control)?;
        // A mirror's folder and remote must not rename the project, as its bug numbers go by that name.
        repo.project = entry.project.clone();
        repo.url = entry.repository.clone().or(repo.url);
        match verify_entry(entry, &repo, &self.engine()?, &self.store()?, control)? {
            EntryCheck::Confirmed => Ok(Checked::Found(self.regression(&entry.id.to_string())?.record.into())),
            EntryCheck::FailsOtherwise(difference) => Ok(Checked::Broken(difference)),
            EntryCheck::NotConfirmed => self.mine_fix_of(entry, repo, control),
        }
    }

    /// For an entry that does not say where its tests broke, or is wrong about it.
    fn mine_fix_of(&self, entry: &Record, repo: Repo, control: &Control) -> Result<Checked, ServiceError> {
        let fixes = vec![entry.rfc.to_string()];
        let mining =
            match Mining::new(repo, Options { fixes, expected_tests: entry.tests.clone(), ..Options::default() }) {
                Err(error) if error.kind() == ErrorKind::BadInput => return Ok(Checked::Broken(error.to_string())),
                mining => mining?,
            };
        let tally = mining.run(&self.engine()?, &self.store()?, control)?;
        let found = tally.regressions.iter().map(|id| self.regression(&id.to_string()).map(|stored| stored.record));
        let found = found.collect::<Result<Vec<_>, _>>()?;
        let meant = found.iter().filter(|record| catalogue::means(entry, record));
        Ok(match (meant.min_by_key(|record| record.id != entry.id), found.first()) {
            (Some(record), _) => Checked::Found(record.clone().into()),
            (None, Some(other)) => {
                Checked::Broken(format!("its fix is that of another regression, {}, with other tests", other.id))
            }
            (None, None) => {
                Checked::Broken(tally.reports.first().and_then(why_dropped).unwrap_or("no test shows its fix".into()))
            }
        })
    }
}

fn why_dropped(report: &CandidateReport) -> Option<String> {
    let furthest = report.drop_reason()?;
    let detail = report.drop_detail().and_then(|detail| detail.lines().next()).map(|line| format!(" ({line})"));
    Some(format!("{}{}", furthest.describe(), detail.unwrap_or_default()))
}
