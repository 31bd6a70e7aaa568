//! The first use of a catalogued regression: its project is cloned, and its fix mined.

use super::{Service, ServiceError};
use crate::{
    dataset::catalogue,
    mine::{Claim, Mining, Options},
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
        control.note(format!("Verifying {id} by mining its fix in {}; this is done once.", claimed.project));
        let mut found = match self.mine_claim(&claimed, control)? {
            Ok(found) => found,
            Err(reason) => {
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

    /// The mined regression that the record stands for, or why there is none.
    fn mine_claim(&self, claimed: &Record, control: &Control) -> Result<Result<Record, String>, ServiceError> {
        if claimed.marks.contains(&Mark::ModelWrittenTest) {
            return Ok(Err("a model wrote its test, which the project therefore lacks; import its package".into()));
        }
        let mut repo = self.clone_of(claimed.repository.as_deref(), &claimed.project, control)?;
        // A mirror's folder and remote must not rename the project, as its bug numbers go by that name.
        (repo.project, repo.url) = (claimed.project.clone(), claimed.repository.clone().or(repo.url));
        let (fixes, claim) = (vec![claimed.rfc.to_string()], Claim::of(claimed));
        let mining = match Mining::new(repo, Options { fixes, claim, ..Options::default() }) {
            Err(error) if error.kind() == ErrorKind::BadInput => return Ok(Err(error.to_string())),
            mining => mining?,
        };
        let tally = mining.run(&self.engine()?, &self.store()?, control)?;
        let found = tally.regressions.iter().map(|id| self.regression(&id.to_string()).map(|stored| stored.record));
        let found = found.collect::<Result<Vec<_>, _>>()?;
        let meant = found.iter().filter(|record| catalogue::means(claimed, record));
        Ok(match (meant.min_by_key(|record| record.id != claimed.id), found.first()) {
            (Some(record), _) => Ok(record.clone()),
            (None, Some(other)) => Err(format!("its fix mends another regression, {}, with other tests", other.id)),
            (None, None) => Err(tally.reports.first().and_then(why_dropped).unwrap_or("its fix mends nothing".into())),
        })
    }
}

fn why_dropped(report: &CandidateReport) -> Option<String> {
    let furthest = report.drop_reason()?;
    let detail = report.drop_detail().and_then(|detail| detail.lines().next()).map(|line| format!(" ({line})"));
    Some(format!("{}{}", furthest.describe(), detail.unwrap_or_default()))
}
